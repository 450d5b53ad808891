# Writes the made-up R files beside this script: Rscript write_r_files.R
trials <- data.frame(
  subject = factor(c("René", "René", "007", NA), levels = c("unused", "René", "007")),
  level = factor(c(10, 2, 2, 10), ordered = TRUE),
  correct = c(TRUE, NA, FALSE, TRUE),
  block = c(1L, NA, 2L, 2L),
  rt = c(0.5, NA, NaN, 0.1234567890123),
  key = c("f", NA, "j", "f"),
  day = as.Date("2024-03-01"),
  wait = as.difftime(c(1, 2, 3, 4), units = "mins")
)
trials$rating <- structure(c(1, 99, 2, -1), na_values = 99, na_range = c(-5, -1),
                           class = c("haven_labelled_spss", "haven_labelled"))
trials$noise <- matrix(1:8, 4)
trials$presses <- list(0.5, c(0.25, 0.75), NULL, 1)
class(trials) <- c("tbl_df", "tbl", "data.frame")
saveRDS(trials, "trials.rds", compress = "xz")

confusions <- matrix(c(9, 2, 1, 8), 2, dimnames = list(c("a", "b"), c("a", "b")))
study <- list(practice = trials[1:2, 1:3], seed = 1)
double <- function(x) 2 * x
save(trials, confusions, study, double, file = "workspace.RData", compress = "bzip2")
