# pROC's answers for rows.csv. From this folder: Rscript proc.R
suppressMessages(library(pROC))
rows <- read.csv("rows.csv")
curve <- function(part, model) roc(part$label, part[[model]], levels = c(0, 1), direction = "<")
answers <- lapply(split(rows, rows$case), function(part) {
  old <- curve(part, "old")
  test <- roc.test(curve(part, "new"), old, method = "delong", paired = TRUE)
  partial <- function(corrected) as.numeric(auc(old, partial.auc = c(1, 0.8), partial.auc.correct = corrected))
  limits <- c(ci.auc(old, method = "delong"), ci.auc(old, method = "delong", conf.level = 0.8))
  data.frame(
    case = part$case[1], auc = limits[2], low = limits[1], high = limits[3], low80 = limits[4], high80 = limits[6],
    p = test$p.value, difference_low = test$conf.int[1], difference_high = test$conf.int[2],
    partial = partial(FALSE), standardized = partial(TRUE), version = as.character(packageVersion("pROC"))
  )
})
write.csv(do.call(rbind, answers), "proc.csv", row.names = FALSE, quote = FALSE)
