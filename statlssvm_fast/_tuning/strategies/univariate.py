"""The evidence's optimum for the rbf kernel on one feature, from the compiled search."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels import RbfKernel
from statlssvm_fast._solvers import Parameters, SolverDispatcher
from statlssvm_fast._tuning.config import Search, TuningConfig
from statlssvm_fast._tuning.criteria import compute_constant_deviance, compute_deviance
from statlssvm_fast._tuning.objective import TuningResult, count_evaluations
from statlssvm_fast._utils import progress
from statlssvm_fast._utils.typing import Array

# With fewer rows, the search ends before Ctrl-C or a progress bar could matter.
_MIN_INTERRUPTIBLE_ROW_COUNT = 50_000


def search_series(
    solvers: SolverDispatcher, bandwidth: float, gamma: float, trials: list | None = None
) -> TuningResult:
    """A `bandwidth` or `gamma` of 0 is tuned."""
    callback: Callable[[], None] | None = None
    if (row_count := len(solvers.training.y)) >= _MIN_INTERRUPTIBLE_ROW_COUNT:
        callback = partial(progress.report_step, f"tuning rbf on {row_count:,} rows")
    bandwidth, gamma, converged = solvers.series.search(bandwidth, gamma, callback, trials)
    count_evaluations(1)
    return TuningResult(Parameters(RbfKernel(np.array([bandwidth])), gamma), converged=converged)


def tune_rbf(
    solvers: SolverDispatcher, config: TuningConfig, trials: list | None = None
) -> TuningResult:
    bandwidth = 0.0 if "bandwidth" in config.tunable.names else config.kernels[0].bandwidth[0]
    return search_series(solvers, bandwidth, config.gamma or 0.0, trials)


def scan_bandwidth_grid(solvers: SolverDispatcher, config: TuningConfig) -> list[Parameters]:
    """Return bandwidths from wide to narrow, each with its best gamma."""
    trials: list[tuple[float, float, float]] = []
    best = tune_rbf(solvers, config, trials).parameters
    return [Parameters(RbfKernel(np.array([h])), gamma) for h, gamma, _ in trials] or [best]


class UnivariateFit(NamedTuple):
    bandwidth: float
    gamma: float
    deviance_reduction: float
    """Relative to a constant."""
    fitted: Array


def fit_univariate(
    training: TrainingData, axis: int, values: Array, max_bandwidth: float = np.inf
) -> UnivariateFit:
    """Tune and fit a curve of `values` against one feature."""
    column = training.columns[axis]
    if np.ptp(column[training.extremes[:, axis]]) == 0:
        return UnivariateFit(min(max_bandwidth, 1.0), 1 / training.weight_sum, 0.0, 0 * values)
    solvers = SolverDispatcher(TrainingData(column[:, None], values, training.weights))
    parameters = search_series(solvers, 0, 0).parameters
    if parameters.kernel.bandwidth[0] > max_bandwidth:
        parameters = search_series(solvers, max_bandwidth, 0).parameters
    factorization = solvers.factorize(parameters)
    reduction = compute_constant_deviance(solvers.training) - compute_deviance(factorization)
    fitted = factorization.make_predictor().predict(solvers.training.X)
    return UnivariateFit(parameters.kernel.bandwidth[0], parameters.gamma, reduction, fitted)


def is_applicable(solvers: SolverDispatcher, config: TuningConfig) -> bool:
    return (
        config.criterion.name == "evidence"
        and solvers.spec.rank is None
        and not config.has_correlated_errors
        and solvers.has_compiled_search(config.kernels[0])
    )


def run(solvers: SolverDispatcher, config: TuningConfig, search: Search) -> list[TuningResult]:
    return [tune_rbf(solvers, config)]
