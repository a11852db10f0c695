"""R's smoothing splines and mgcv. They are timed inside R, without start-up or file reading."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from problems import Problem

AVAILABLE = shutil.which("Rscript") is not None

# A 95% simultaneous band, as lower and upper values on make_grid, from 2,000 posterior draws.
_BAND = """
run <- function(d) {
  fit <- %s
  basis <- predict(fit, data.frame(x1=seq(min(d$x1), max(d$x1), length=200)), type="lpmatrix")
  covariance <- vcov(fit, unconditional=TRUE)
  se <- sqrt(rowSums((basis %%*%% covariance) * basis))
  draws <- abs(basis %%*%% t(rmvn(2000, numeric(ncol(basis)), covariance))) / se
  half <- quantile(apply(draws, 2, max), 0.95) * se
  center <- basis %%*%% coef(fit)
  c(center - half, center + half)
}"""

# Each defines run(d), where the data frame d has the columns y, x1, x2 and so on.
METHODS = {
    "smooth.spline": """
        run <- function(d) predict(smooth.spline(d$x1, d$y, keep.data=FALSE), d$x1)$y""",
    "gam": 'run <- function(d) fitted(gam(model, data=d, method="REML"))',
    "gam adaptive": """
        run <- function(d) fitted(gam(y ~ s(x1, bs="ad", k=40), data=d, method="REML"))""",
    "bam": "run <- function(d) fitted(bam(model, data=d, discrete=TRUE))",
    "gam band": _BAND % 'gam(model, data=d, method="REML")',
    "bam band": _BAND % "bam(model, data=d, discrete=TRUE)",
}

_SCRIPT = """
suppressMessages(library(mgcv))
set.seed(1)
table <- matrix(readBin("in", "double", {size}), ncol={feature_count} + 1, byrow=TRUE)
colnames(table) <- c("y", paste0("x", 1:{feature_count}))
frames <- lapply(1:{count}, function(k) as.data.frame(table[(k - 1) * {n} + 1:{n}, ]))
model <- reformulate(sprintf('s(x%d, bs="cr", k={basis})', 1:{feature_count}), "y")
{method}
invisible(run(frames[[1]]))
before <- sum(gc(reset=TRUE)[, 2])
seconds <- c()
repeat {{
  start <- Sys.time()
  results <- lapply(frames, run)
  seconds <- c(seconds, as.numeric(Sys.time() - start, units="secs"))
  if (length(seconds) == 1) megabytes <- sum(gc()[, 6]) - before
  if (sum(seconds) > {budget} || length(seconds) == 300) break
}}
writeBin(c(median(seconds), megabytes * 2^20, unlist(results, use.names=FALSE)), "out")
"""


class Run(NamedTuple):
    seconds: float
    peak_bytes: float
    results: np.ndarray
    """One row per problem."""


def run(method: str, problems: Sequence[Problem], seconds: float = 1.5) -> Run:
    """Repeat a loop over problems of one shape for `seconds`, and report its median time."""
    table = np.vstack([np.column_stack([problem.y, problem.X]) for problem in problems])
    feature_count = table.shape[1] - 1
    script = _SCRIPT.format(
        size=table.size,
        feature_count=feature_count,
        count=len(problems),
        n=len(problems[0].y),
        basis=30 if feature_count == 1 else 20,
        method=METHODS[method],
        budget=seconds,
    )
    # Debian's OpenBLAS is older than NumPy's, and may not detect a recent processor.
    core = os.environ.get("R_OPENBLAS_CORETYPE")
    environment = os.environ | ({"OPENBLAS_CORETYPE": core} if core else {})
    with tempfile.TemporaryDirectory() as directory:
        table.tofile(Path(directory, "in"))
        Path(directory, "run.R").write_text(script)
        subprocess.run(["Rscript", "run.R"], cwd=directory, env=environment, check=True)
        out = np.fromfile(Path(directory, "out"))
    return Run(out[0], out[1], out[2:].reshape(len(problems), -1))
