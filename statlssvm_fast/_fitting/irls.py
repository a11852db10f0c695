"""Iteratively reweighted least squares, for any likelihood."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._solvers import Factorization
from statlssvm_fast._utils import progress
from statlssvm_fast._utils.typing import Array

_MAX_ITERATION_COUNT = 60


class Likelihood(Protocol):
    def linearize(self, fitted: Array) -> tuple[Array, Array | None]:
        """Return the working response and the working weights, or None for equal weights."""

    def has_converged(self, change: float) -> bool:
        """Return whether this change of the fitted values is negligible."""


class IrlsResult(NamedTuple):
    factorization: Factorization
    fitted: Array
    weights: Array
    converged: bool


def run_irls(
    training: TrainingData,
    likelihood: Likelihood,
    fitted: Array,
    solve: Callable[[TrainingData], Factorization],
    max_iteration_count: int | None = None,
) -> IrlsResult:
    """Iterate from `fitted`. `solve` gets each working problem without its zero weights."""
    for _ in range(max_iteration_count or _MAX_ITERATION_COUNT):
        progress.report_step("reweighting")
        response, weights = likelihood.linearize(fitted)
        working = replace(training, y=response, weights=weights)
        factorization = solve(
            working if weights is None or weights.all() else working.take(weights > 0)
        )
        predictor = factorization.make_predictor()
        previous, fitted = fitted, predictor.predict(training.X)
        changes = np.abs(fitted - previous)
        # An approximation has isolated jumps as the rows change, so its mean change counts.
        if converged := likelihood.has_converged(
            changes.max() if predictor.is_exact else changes.mean() / 5
        ):
            break
    return IrlsResult(factorization, fitted, working.row_weights, bool(converged))
