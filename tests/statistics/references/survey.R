# A made-up stratified sample, and the standard errors that the survey package gives it. From this folder: Rscript survey.R
suppressMessages(library(survey))
options(survey.lonely.psu = "adjust")
set.seed(1)
# The last stratum has one row, and the one before it one cluster.
sizes <- c(90, 60, 45, 4, 1)
stratum <- rep(seq_along(sizes), sizes)
n <- length(stratum)
rows <- data.frame(stratum, cluster = 100 * stratum + ifelse(stratum < 4, sample(9, n, TRUE), 1))
rows$weight <- round(c(1, 4, 12, 7, 3)[stratum] * runif(n, 0.8, 1.25), 3)
rows$label <- rbinom(n, 1, c(0.8, 0.4, 0.1, 0.5, 0.5)[stratum])
rows$called <- ifelse(runif(n) < 0.8, rows$label, 1 - rows$label)
rows$rival <- ifelse(runif(n) < 0.7, rows$label, 1 - rows$label)
rows$amount <- round(rlnorm(n), 2)
rows$part <- sample(c("a", "b"), n, TRUE)
write.csv(rows, "stratified.csv", row.names = FALSE, quote = FALSE)

rows <- transform(rows, hit = label * called, right = 1 * (label == called), gain = (label == rival) - (label == called))
answers <- list()
for (units in c("rows", "clusters")) for (part in c("all", "a")) {
  design <- svydesign(if (units == "rows") ~1 else ~cluster, strata = ~stratum, weights = ~weight, data = rows)
  if (part != "all") design <- design[rows$part == part, , drop = FALSE]
  found <- list(
    accuracy = svymean(~right, design),
    recall = svyratio(~hit, ~label, design),
    precision = svyratio(~hit, ~called, design),
    f1 = svyratio(~I(2 * hit), ~I(label + called), design),
    caught = svyratio(~I(hit * amount), ~I(label * amount), design),
    gain = svymean(~gain, design)
  )
  answers[[paste(units, part)]] <- data.frame(
    units, part, metric = names(found), value = sapply(found, coef), error = sapply(found, SE),
    version = as.character(packageVersion("survey"))
  )
}
write.csv(do.call(rbind, answers), "survey.csv", row.names = FALSE, quote = FALSE)
