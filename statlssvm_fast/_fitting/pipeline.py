"""Tuning and the final solve, for squared loss."""

from typing import NamedTuple

import numpy as np

from statlssvm_fast._fitting.options import Options
from statlssvm_fast._fitting.problem import assign_folds, find_duplicate_groups
from statlssvm_fast._noise import correlation
from statlssvm_fast._noise.autoregression import Autoregression
from statlssvm_fast._solvers import Parameters, Predictor, SolverDispatcher, SolverSpec
from statlssvm_fast._tuning import tune
from statlssvm_fast._tuning.config import (
    TuningConfig,
    make_constant_fit_parameters,
    make_initial_parameters,
)
from statlssvm_fast._tuning.objective import TuningResult


class Solution(NamedTuple):
    options: Options
    """With the lag and the autoregression that were found."""
    parameters: Parameters
    spec: SolverSpec
    predictor: Predictor
    converged: bool


def select_lag(solvers: SolverDispatcher, config: TuningConfig) -> int:
    training, lag = solvers.training, config.criterion.lag
    if lag is not None:
        if 2 * lag + 1 >= len(training):
            raise ValueError(
                f"lag={lag} needs at least {2 * lag + 2} rows, but n = {len(training)}."
            )
        return lag
    if training.is_degenerate:
        return 0
    if training.feature_count == 1:
        return correlation.estimate_lag(training.X[:, 0], training.y)
    pilot = tune_and_solve(solvers, TuningConfig.for_kernel(config.kernels[0]), Options())
    residuals = training.y - pilot.predictor.predict(training.X)
    return correlation.find_first_insignificant_lag(training.standardize(residuals))


def _select_parameters(
    solvers: SolverDispatcher, config: TuningConfig, options: Options
) -> TuningResult:
    training = solvers.training
    if not (config.tunable.names or config.choices):
        if options.folds is not None:  # only to report invalid folds before the score is read
            assign_folds(training, options, find_duplicate_groups(solvers, options))
        return TuningResult(make_initial_parameters(training, config))
    groups = find_duplicate_groups(solvers, options)
    if options.criterion == "kfold":
        training = assign_folds(training, options, groups)
    distinct = training if groups is None else training.merge_duplicates(groups)
    # Two rows have one contrast, which determines the scale and leaves nothing to tune by.
    if training.is_degenerate or len(distinct.y) < 3:
        return TuningResult(make_constant_fit_parameters(training, config))
    if distinct is solvers.training:
        return tune(solvers, config)
    return tune(SolverDispatcher(distinct, solvers.spec), config).discard_predictor()


def tune_and_solve(solvers: SolverDispatcher, config: TuningConfig, options: Options) -> Solution:
    if options.criterion == "block":
        options = options._replace(lag=select_lag(solvers, config))
        config = config._replace(criterion=config.criterion._replace(lag=options.lag))
    parameters, _, converged, predictor, spec, _ = _select_parameters(solvers, config, options)
    if parameters.correlation and not options.is_sequential:  # the evidence has chosen it
        options = options._replace(correlated=True)
        solvers = solvers.with_training(solvers.training.sort_by_x())
    if options.is_correlated and options.autoregression is None:
        # The coefficients define the model, so that `Fit.params` reproduces it exactly.
        found = parameters.correlation
        options = options._replace(autoregression=found.coefficients if found else np.zeros(0))
        parameters = parameters._replace(
            correlation=found and Autoregression.from_coefficients(options.autoregression)
        )
    if not (predictor and spec and options.solver in ("auto", spec.name)):
        factorization = solvers.factorize(parameters)
        spec, predictor = factorization.solver.spec, factorization.make_predictor()
    return Solution(options, parameters, spec, predictor, converged)
