# R's answers on calibration and operating points, for rows.csv. From this folder: Rscript validation.R
suppressMessages(library(pROC))
library(splines)
rows <- read.csv("rows.csv")
answers <- lapply(split(rows, rows$case), function(part) {
  y <- part$label
  p <- part$new
  knots <- quantile(qlogis(p), c(0.05, 0.35, 0.65, 0.95), type = 1)
  smooth <- glm(y ~ ns(qlogis(p), knots = knots[2:3], Boundary.knots = knots[c(1, 4)]), binomial, epsilon = 1e-14, maxit = 200)
  # Where the spline separates some rows, glm has no answer.
  fits <- smooth$converged && max(abs(smooth$linear.predictors)) < 30
  at <- if (fits) predict(smooth, data.frame(p = 0.6), se.fit = TRUE) else list(fit = NaN, se.fit = NaN)
  curve <- roc(y, part$old, levels = c(0, 1), direction = "<")
  point <- function(x, input, ret) coords(curve, x, input = input, ret = ret, transpose = FALSE)[[1]]
  found <- 0.8 * sum(y)
  data.frame(
    case = part$case[1], oe_ratio = sum(y) / sum(p), scaled_brier = 1 - mean((y - p)^2) / (mean(y) * (1 - mean(y))),
    ici = if (fits) mean(abs(fitted(smooth) - p)) else NaN, curve = at$fit, curve_error = at$se.fit,
    recall = point(0.9, "specificity", "sensitivity"), specificity = point(0.75, "sensitivity", "specificity"),
    precision = found / (found + (1 - point(0.8, "sensitivity", "specificity")) * sum(1 - y)),
    version = paste(getRversion(), packageVersion("pROC"))
  )
})
write.csv(do.call(rbind, answers), "validation.csv", row.names = FALSE, quote = FALSE, na = "nan")
