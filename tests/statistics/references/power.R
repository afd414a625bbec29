# The positives that pROC's power.roc.test asks for. From this folder: Rscript power.R
suppressMessages(library(pROC))
rows <- read.csv("rows.csv")
curve <- function(part, model) roc(part$label, part[[model]], levels = c(0, 1), direction = "<")
# Under the null hypothesis it gives both curves the variance of the first, so the order matters.
paired <- lapply(split(rows, rows$case), function(part) {
  needed <- function(first, second) {
    power.roc.test(curve(part, first), curve(part, second), power = 0.8, method = "delong")$ncases
  }
  data.frame(case = part$case[1], old_first = needed("old", "new"), new_first = needed("new", "old"))
})
write.csv(do.call(rbind, paired), "power_paired.csv", row.names = FALSE, quote = FALSE)
alone <- expand.grid(auc = c(0.6, 0.7, 0.8), kappa = c(1, 4))
alone$positives <- mapply(
  function(auc, kappa) power.roc.test(auc = auc, kappa = kappa, power = 0.9)$ncases, alone$auc, alone$kappa
)
write.csv(alone, "power_alone.csv", row.names = FALSE, quote = FALSE)
