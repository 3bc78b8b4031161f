# Rscript fit_glmnet.R FOLDER PENALTY FAMILY METHOD: the counterpart of fit.py.
suppressMessages({library(glmnet); library(doParallel)})
arguments <- commandArgs(TRUE)
read_all <- function(name, type = "double", size = 8) {
  path <- file.path(arguments[1], name)
  readBin(path, type, file.size(path) / size)
}
y <- read_all("y")
folds <- read_all("folds", "integer", 4) + 1
lambdas <- read_all("lambdas")
ratio <- c(lasso = 1, elastic_net = 0.5, ridge = 0)[[arguments[2]]]
scales <- 1
if (file.exists(file.path(arguments[1], "values"))) {
  x <- sparseMatrix(read_all("rows", "integer", 4), p = read_all("starts", "integer", 4), x = read_all("values"), index1 = FALSE)
  scales <- read_all("scales")
} else {
  x <- matrix(read_all("x"), length(y))
}
registerDoParallel(cores = 2)
cat("loaded\n")
times <- c()
while (sum(times) < ifelse(length(times) == 1, 5, 2) && length(times) < 50) {
  parallel <- length(times) %% 2 == 0
  times <- c(times, system.time(
    fit <- cv.glmnet(x, y, family = arguments[3], relax = arguments[4] == "relaxed",
                     alpha = ratio, lambda = lambdas, foldid = folds, parallel = parallel)
  )[["elapsed"]])
}
cat(min(times), "\n")
invisible(readLines(file("stdin"), 1))
coefs <- as.matrix(fit$glmnet.fit$beta)
intercepts <- fit$glmnet.fit$a0 + as.vector(colMeans(x) %*% coefs)
writeBin(as.vector(rbind(intercepts, coefs * scales)), file.path(arguments[1], "path"))
