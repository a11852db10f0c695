"""Robust fits: tuning on the inliers, and then reweighting of all rows."""

from typing import NamedTuple

import numpy as np

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._fitting.irls import IrlsResult, run_irls
from statlssvm_fast._fitting.model import FittedModel
from statlssvm_fast._fitting.options import Options
from statlssvm_fast._fitting.pipeline import Solution, tune_and_solve
from statlssvm_fast._fitting.problem import Problem
from statlssvm_fast._noise import robust
from statlssvm_fast._noise.robust import RobustLikelihood, WeightFunction
from statlssvm_fast._noise.screening import Screening, screen_curve
from statlssvm_fast._solvers import Parameters, SolverDispatcher, SolverSpec, cost_model
from statlssvm_fast._solvers.selection import make_rank_limited_spec
from statlssvm_fast._tuning.config import TuningConfig, make_initial_parameters
from statlssvm_fast._utils.arrays import compute_median
from statlssvm_fast._utils.typing import Array, Indices

_MIN_MEDIAN_START_ROW_COUNT = 60
_MAX_ROUND_COUNT = 8
_MAX_SCALE_FLOOR_COUNT = 5


class InlierFit(NamedTuple):
    solution: Solution
    fitted: Array
    """At all rows."""
    profile: Array | None
    """Each row's relative scale, if the noise is uneven."""
    screening: Screening


def reweight(
    likelihood: RobustLikelihood, parameters: Parameters, spec: SolverSpec, fitted: Array
) -> IrlsResult:
    return run_irls(
        likelihood.training,
        likelihood,
        fitted,
        lambda working: SolverDispatcher(working, spec).factorize(parameters),
    )


def _fit_pilot(solvers: SolverDispatcher, config: TuningConfig, min_scale: float) -> Array:
    """Return the values of an untuned fit that resists outliers. A constant would erase a peak."""
    training, spec = solvers.training, solvers.spec
    is_large = len(training) > cost_model.MAX_EXACT_ROBUST_START_ROW_COUNT
    if is_large and training.feature_count > 1 and solvers.may_approximate:
        spec = make_rank_limited_spec(max(300, 20 * training.feature_count))
    parameters = make_initial_parameters(training, config._replace(gamma=None, correlation=None))
    likelihood = RobustLikelihood(training, WeightFunction("huber"), min_scale, tolerance=0.2)
    constant = np.full(len(training), compute_median(training.y))
    return reweight(likelihood, parameters, spec, constant).fitted


def _screen_rows(
    solvers: SolverDispatcher, config: TuningConfig, order: Indices | None, min_scale: float
) -> Screening:
    training = solvers.training
    screening = None if order is None else screen_curve(training, order, min_scale)
    if screening and len(training) >= _MIN_MEDIAN_START_ROW_COUNT:
        return screening
    is_inlier = robust.find_inliers(training, _fit_pilot(solvers, config, min_scale), min_scale)
    if screening is None:
        return Screening(is_inlier, *np.zeros((3, len(training)), bool))
    return screening._replace(is_inlier=is_inlier & ~screening.is_run | screening.is_peak)


def _compute_relative_variances(
    solution: Solution, used: TrainingData, omitted: TrainingData
) -> Array:
    """Return the variance of the fit at each omitted row, over that of the row's noise."""
    factorization = SolverDispatcher(used, solution.spec).factorize(solution.parameters)
    return factorization.compute_variance(omitted.X) * omitted.row_weights


def tune_on_inliers(
    training: TrainingData, config: TuningConfig, options: Options, min_scale: float
) -> InlierFit:
    """Tune on the inliers of the last fit until they repeat.

    With nothing to tune, the fit is the toolbox's M-estimator, which has one scale for all rows.
    """
    order, profile = robust.sort_rows(training), None
    screening = _screen_rows(
        SolverDispatcher(training, options.solver_spec), config, order, min_scale
    )
    is_tuned, history = bool(config.tunable.names or config.choices), [screening.is_inlier]
    for _ in range(_MAX_ROUND_COUNT):
        used = training.take(np.flatnonzero(history[-1]))
        solution = tune_and_solve(SolverDispatcher(used, options.solver_spec), config, options)
        fitted = solution.predictor.predict(training.X)
        if is_tuned and order is not None:
            profile = robust.estimate_profile(training, fitted, order[~screening.is_run[order]])
        magnitudes = robust.scale_residuals(training, fitted, min_scale, profile)[0]
        is_inlier = robust.select_small_magnitudes(magnitudes) | screening.is_peak
        # An omitted row's residual includes the fit's error, which is large at an end or in a gap.
        rows = np.flatnonzero(screening.is_plausible & ~(is_inlier | history[-1]))
        has_new_influential_row = False
        if is_tuned and len(rows):
            variances = _compute_relative_variances(solution, used, training.take(rows))
            is_inlier[rows] = magnitudes[rows] ** 2 < robust.OUTLIER_THRESHOLD**2 * (1 + variances)
            has_new_influential_row = bool((is_inlier[rows] & (variances > 1)).any())
        # Rows at the threshold alternate between rounds, and are too few to move a parameter.
        tolerance = 0 if has_new_influential_row else len(training) // 250
        if any(np.count_nonzero(is_inlier != earlier) <= tolerance for earlier in history):
            return InlierFit(solution, fitted, profile, screening)
        history.append(is_inlier)
    return InlierFit(solution._replace(converged=False), fitted, profile, screening)


def fit_robustly(problem: Problem, config: TuningConfig) -> FittedModel:
    """Fit with the smallest scale floor at which the fit stays near the range of y.

    Where the scale is far below the model's misfit, as at a step in noise-free data, the rows
    that would constrain the fit are rejected, and it oscillates between the remaining rows.
    """
    (dataset, options), training = problem, problem.dataset.training
    function = WeightFunction(options.robust or "", options.robust_constant)
    next_floor = robust.compute_scale_floor(training)
    for _ in range(_MAX_SCALE_FLOOR_COUNT):
        min_scale = next_floor
        solution, fitted, profile, screening = tune_on_inliers(training, config, options, min_scale)
        parameters = solution.parameters
        scale = robust.scale_residuals(training, fitted, min_scale, profile)[1]
        likelihood = RobustLikelihood(training, function, min_scale, profile=profile)
        # Small weights add up over a run, and whitening spreads an outlier to its neighbors.
        is_correlated = parameters.correlation is not None
        likelihood.is_rejectable = screening.is_run | is_correlated
        likelihood.is_protected = screening.is_peak
        spec = options.solver_spec if solution.predictor.is_exact else solution.spec
        factorization, fitted, weights, converged = reweight(likelihood, parameters, spec, fitted)
        if max(training.y.min() - fitted.min(), fitted.max() - training.y.max()) <= 3 * scale:
            break
        next_floor = max(4 * scale, np.ptp(training.y) / 100)
    return FittedModel(
        dataset, dataset.with_weights(weights), solution.options, parameters,
        factorization.solver.spec, factorization.make_predictor(),
        solution.converged and converged, min_scale,
    )  # fmt: skip
