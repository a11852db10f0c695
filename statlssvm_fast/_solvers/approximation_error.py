"""Error estimates that select a linear-time approximation, from the kernel and X alone."""

from typing import NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._solvers.base import Parameters, SolverSpec
from statlssvm_fast._solvers.lowrank.solver import LowRankSolver
from statlssvm_fast._solvers.neighbors import NEIGHBOR_COUNT, Neighborhoods, NeighborSolver
from statlssvm_fast._utils import linalg, memory
from statlssvm_fast._utils.typing import Array, Indices

_RANKS = np.array([250, 500, 1000, 1500, 2000])
_PROBE_COUNT = 100
_VALIDATION_ROW_COUNT = 4000
_VALIDATION_RANK = 400
_WORK_BUDGET = 2e11  # in rows × rank²; a few seconds


class Approximation(NamedTuple):
    spec: SolverSpec
    loss: float
    """The estimated relative increase of the squared prediction error."""


def _estimate_low_rank_errors(
    training: TrainingData, parameters: Parameters, ranks: np.ndarray
) -> np.ndarray:
    """Return, for each rank, the ratio of the unexplained prior variance to the noise variance."""
    kernel, gamma, *_ = parameters
    points = training.X[training.subsample_order[: ranks[-1] + _PROBE_COUNT]]
    factor = kernel.compute_triangle(points)
    linalg.get_diagonal(factor)[:] *= 1 + 1e-12
    linalg.factorize_cholesky(factor)
    explained = np.square(factor[ranks[-1] :, : ranks[-1]]).mean(axis=0).cumsum()
    unexplained = (kernel.get_prior_variance() - explained[ranks - 1]).clip(0)
    # Least squares on the landmarks' features does better than interpolating between them.
    return gamma * training.weight_sum / len(training) * unexplained / 2


def select_approximation(training: TrainingData, parameters: Parameters) -> Approximation:
    n = len(training)
    ranks = _RANKS[[r + _PROBE_COUNT <= n and memory.fits_in_memory(12 * r**2) for r in _RANKS]]
    if not parameters.kernel.is_local or not len(ranks):
        return Approximation(SolverSpec("lowrank", int(_RANKS[2])), np.inf)
    errors = _estimate_low_rank_errors(training, parameters, ranks)
    # A rank suffices if its error is small relative to the estimation error of its coefficients.
    is_sufficient = errors < 0.05 * ranks / n
    is_sufficient |= (errors < 1e-3) & (n * ranks**2 > _WORK_BUDGET)
    best = int(is_sufficient.argmax()) if is_sufficient.any() else -1
    low_rank = Approximation(SolverSpec("lowrank", int(ranks[best])), float(errors[best]))
    if is_sufficient.any():
        return low_rank

    rows, local = training.subsample_order[: _PROBE_COUNT // 2], Neighborhoods(training, parameters)
    variance, reference = (
        np.mean(local.fit_at(training.X[rows], 0, without=rows, count=count)[1])
        * (training.weight_sum / n)
        for count in (NEIGHBOR_COUNT, 4 * NEIGHBOR_COUNT)
    )
    # Four times as many neighbors remove about two thirds of the excess variance.
    loss = float(1.5 * (variance - reference) / (1 + reference))
    return Approximation(SolverSpec("neighbours"), loss) if loss < low_rank.loss else low_rank


def compute_validation_errors(
    training: TrainingData, parameters: Parameters, subsample: Indices
) -> Array:
    """Return weighted squared held-out errors of rows from `subsample`, in linear time.

    They are those of the better of a nearest-neighbor fit and a low-rank fit to the other rows.
    """
    rows, others = np.split(subsample, [min(_VALIDATION_ROW_COUNT, len(subsample) // 2)])
    validation = training.take(rows)
    try:
        local = NeighborSolver(training).factorize(parameters)
        low_rank = LowRankSolver(training.take(others), rank=_VALIDATION_RANK).factorize(parameters)
        predictions = (
            local.local.fit_at(validation.X, local.make_predictor().intercept, without=rows)[0],
            low_rank.make_predictor().predict(validation.X),
        )
    except LinAlgError:
        return np.full(len(rows), 1e100)
    errors = (validation.row_weights * np.square(validation.y - values) for values in predictions)
    return min(errors, key=np.sum)
