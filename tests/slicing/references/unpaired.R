# pROC's unpaired DeLong test of each case of rows.csv against the case "even". From this folder: Rscript unpaired.R
suppressMessages(library(pROC))
rows <- read.csv("../../statistics/references/rows.csv")
curves <- lapply(split(rows, rows$case), function(part) roc(part$label, part$old, levels = c(0, 1), direction = "<"))
answers <- lapply(setdiff(names(curves), "even"), function(case) {
  test <- roc.test(curves[[case]], curves$even, method = "delong", paired = FALSE)
  data.frame(
    case = case, gap = test$estimate[[1]] - test$estimate[[2]], statistic = test$statistic[[1]],
    freedom = test$parameter[[1]], p = test$p.value, version = as.character(packageVersion("pROC"))
  )
})
write.csv(do.call(rbind, answers), "unpaired.csv", row.names = FALSE, quote = FALSE)
