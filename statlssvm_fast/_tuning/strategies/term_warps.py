"""The warps of additive terms: each is found on its partial residuals, and all are then retuned."""

import math

import numpy as np

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels.warp import Focus, Warp
from statlssvm_fast._solvers import SolverDispatcher
from statlssvm_fast._tuning.config import Search, TuningConfig
from statlssvm_fast._tuning.criteria import compute_deviance
from statlssvm_fast._tuning.model_search import ModelChoices, ModelSearch
from statlssvm_fast._tuning.objective import TuningResult
from statlssvm_fast._tuning.strategies.univariate import search_series

_MIN_DISTINCT_COUNT = 5
_MIN_GAIN = 20.0  # in deviance; a smaller gain does not repay tuning all the terms again


def _find_foci(training: TrainingData, axis: int, residuals: np.ndarray) -> tuple[Focus, ...]:
    solvers = SolverDispatcher(
        TrainingData(training.columns[axis][:, None], residuals, training.weights)
    )
    if solvers.series.point_count < _MIN_DISTINCT_COUNT:
        return ()
    rbf = search_series(solvers, 0, 0).parameters
    if solvers.series.is_plain(rbf.kernel.bandwidth[0], rbf.gamma):
        return ()
    search = ModelSearch(solvers.series, rbf, ModelChoices(frozenset(["warp"])))
    search.run()
    best = min(search.results, key=lambda result: (not result.rbf, result.score))
    # A search that rebins for a narrow focus has found a large gain, and keeps no other score.
    gain = search.results[0].score - best.score if search.results[0].rbf is rbf else math.inf
    if not (best.rbf and best.rbf.warp and gain > _MIN_GAIN):
        return ()
    return tuple(focus._replace(input=axis) for focus in best.rbf.warp.foci)


def is_applicable(solvers: SolverDispatcher, config: TuningConfig) -> bool:
    return bool(config.choices) and len(config.kernels[0].amplitude) > 0


def run(solvers: SolverDispatcher, config: TuningConfig, search: Search) -> list[TuningResult]:
    training, config = solvers.training, config._replace(choices=frozenset())
    plain = search(solvers, config)[0]
    if training.is_subsample or config.has_correlated_errors:
        return [plain]
    predictor = plain.predictor or solvers.factorize(plain.parameters).make_predictor()
    residuals = training.y - predictor.predict(training.X)
    foci: list[Focus] = []
    for axis in range(training.feature_count):
        foci += _find_foci(training, axis, residuals + predictor.evaluate_term_at_rows(axis))
    if not foci:
        return [plain]
    warped = search(solvers, config._replace(warp=Warp(tuple(foci))))[0]
    deviances = [
        compute_deviance(solvers.factorize(result.parameters)) for result in (plain, warped)
    ]
    return [warped if deviances[1] < deviances[0] - _MIN_GAIN else plain]
