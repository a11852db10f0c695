"""For several features: whether the errors are correlated along the only date column."""

from collections.abc import Callable

import numpy as np

from statlssvm_fast._fitting.model import FittedModel
from statlssvm_fast._fitting.problem import Problem, find_date_axis
from statlssvm_fast._noise.correlation import compute_autocorrelation
from statlssvm_fast._solvers import SOLVERS, cost_model
from statlssvm_fast._tuning.criteria import compute_deviance
from statlssvm_fast._tuning.model_search import CORRELATION_PENALTY
from statlssvm_fast._utils.arrays import argsort_stable

_MIN_ROW_COUNT = 30
_MIN_DISTINCT_FRACTION = 0.9  # within ties, the order of the rows is arbitrary
_MIN_AUTOCORRELATION_Z = 2.5
_MIN_UNCORRELATED_ROWS_PER_BANDWIDTH = 25


def choose_dated_errors(
    problem: Problem, model: FittedModel, fit: Callable[[Problem], FittedModel]
) -> FittedModel:
    """Return `model`, which has independent errors, or a clearly better one from `fit`."""
    (dataset, options), training = problem, problem.dataset.training
    if (axis := find_date_axis(dataset)) is None or len(training) < _MIN_ROW_COUNT:
        return model
    is_affordable = (
        SOLVERS[model.spec.name].statistic or len(training) <= cost_model.MAX_DATED_DENSE_ROW_COUNT
    )
    if not (is_affordable and model.predictor.is_exact and training.source.has_row_results):
        return model
    order = argsort_stable(dates := training.columns[axis])
    gaps = np.diff(dates[order])
    if np.mean(gaps > 0) < _MIN_DISTINCT_FRACTION:
        return model
    residuals = training.standardize(training.y - model.predictor.predict(training.X))[order]
    if residuals.std() < 1e-3 * training.standardize(training.y - training.center).std():
        return model  # the residuals are approximation error
    z = compute_autocorrelation(residuals, 1) * len(training) ** 0.5
    kernel = model.parameters.kernel
    bandwidth = kernel.bandwidth[axis] / kernel.relative_bandwidth
    # A narrow bandwidth may have fitted the correlated errors as signal.
    if (
        z < _MIN_AUTOCORRELATION_Z
        and bandwidth > _MIN_UNCORRELATED_ROWS_PER_BANDWIDTH * gaps.mean()
    ):
        return model
    correlated = fit(Problem(dataset.take(order), options._replace(correlated="date")))
    errors = correlated.parameters.correlation
    if not errors or errors.partials[0] < 0:
        return model
    gain = compute_deviance(model.factorize()) - compute_deviance(correlated.factorize())
    return correlated if gain > CORRELATION_PENALTY + 2 * (errors.order - 1) else model
