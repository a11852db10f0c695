"""The noise about a fit: its variance, constant or changing with X, and its correlation."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._fitting.irls import run_irls
from statlssvm_fast._fitting.model import FittedModel
from statlssvm_fast._fitting.problem import find_duplicate_groups
from statlssvm_fast._kernels import RbfKernel, make_additive_kernel
from statlssvm_fast._noise.robust import compute_scale_floor
from statlssvm_fast._noise.variance import MAX_VARIANCE_RATIO, LogVarianceLikelihood
from statlssvm_fast._solvers import (
    SOLVERS,
    Factorization,
    Parameters,
    Predictor,
    SolverDispatcher,
    SolverSpec,
    cost_model,
)
from statlssvm_fast._tuning import tune
from statlssvm_fast._tuning.config import TuningConfig
from statlssvm_fast._tuning.criteria import compute_constant_deviance, compute_deviance
from statlssvm_fast._utils.typing import Array

_MIN_DOF_FOR_LOCAL_VARIANCE = 20
_MIN_RELATIVE_VARIANCE = 0.01


class VarianceProfile(NamedTuple):
    """The noise variance over its mean. The floor bounds the weight of a constant stretch of y."""

    log_predictor: Predictor
    floor: float

    def evaluate(self, X: Array) -> Array:
        return np.exp(self.log_predictor.predict(X)) + self.floor


class NoiseModel(NamedTuple):
    """Training data whose weights describe the errors, and the parameters that suit them.

    A new row at x has variance ``variance / typical_weight × profile.evaluate(x)``.
    """

    training: TrainingData
    spec: SolverSpec
    parameters: Parameters
    variance: float
    dof: float
    typical_weight: float
    residual_dof: float
    profile: VarianceProfile | None = None
    standardized_residuals: Array | None = None

    @property
    def posterior_dof(self) -> float:
        """A mixture's components estimate a constant variance from all the rows, but the rougher
        ones rest on fewer residuals. This is the geometric mean of the two counts.
        """
        row_dof = max(self.training.total_row_count - 2, self.dof)
        return self.dof if self.profile else (row_dof * self.dof) ** 0.5

    def make_solvers(self) -> SolverDispatcher:
        return SolverDispatcher(self.training, self.spec)

    def compute_row_variance(self, X: Array) -> Array | float:
        level = self.variance / self.typical_weight
        return level * self.profile.evaluate(X) if self.profile else level

    def check_weights(self) -> None:
        """Raise if the noise is uneven and the source could not be reweighted for it."""
        if self.profile and not self.training.source.supports_reweighting:
            low, high = np.quantile(self.profile.evaluate(self.training.X), [0.02, 0.98])
            if high > 1.5 * low:
                raise ValueError(
                    "The noise changes with X, and a fit of Dask arrays cannot be reweighted for "
                    'that. Fit with weights=, or ask for kind="prediction" or variance="constant".'
                )


def _smooth(training: TrainingData) -> Factorization:
    """Fit an additive model, which takes linear time for any number of features."""
    make_kernel = RbfKernel if training.feature_count == 1 else make_additive_kernel
    solvers = SolverDispatcher(training)
    config = TuningConfig.for_kernel(make_kernel(training.ranges))
    parameters = tune(solvers, config).parameters
    # Squared residuals are so skewed that a few large ones can mimic a short scale.
    min_bandwidth = training.extents * min(0.1, 10 / len(training) ** 0.85)
    if (parameters.kernel.bandwidth < min_bandwidth).any():
        kernel = parameters.kernel.with_values(
            bandwidth=np.maximum(parameters.kernel.bandwidth, min_bandwidth)
        )
        parameters = tune(
            solvers, TuningConfig((kernel,), config.tunable.only("gamma"), "fixed")
        ).parameters
    return solvers.factorize(parameters)


def _fit_log_variance(X: Array, squares: Array) -> Factorization:
    """Fisher scoring from the smooth of the logarithms. The last step keeps the tuning."""
    likelihood = LogVarianceLikelihood(squares)
    training = TrainingData(X, likelihood.make_initial_response())
    tuned = run_irls(
        training, likelihood, _smooth(training).make_predictor().predict(X), _smooth, 2
    )
    parameters = tuned.factorization.parameters
    return run_irls(
        training,
        likelihood,
        tuned.fitted,
        lambda working: SolverDispatcher(working).factorize(parameters),
        1,
    ).factorization


def _scale_to_unit_variance(residuals: Array) -> Array:
    return residuals / (np.sqrt(np.square(residuals).mean()) or 1.0)


def _make_constant_model(factorization: Factorization, spec: SolverSpec) -> NoiseModel:
    training = factorization.training
    dof = max(factorization.compute_noise_dof(), 1.0)
    return NoiseModel(
        training, spec, factorization.parameters, factorization.estimate_noise_variance(), dof,
        1.0 if training.weights is None else float(np.median(training.weights)), dof,
    )  # fmt: skip


def _factorize_inliers(model: FittedModel) -> Factorization:
    """Without outliers or duplicates. The errors of a block fit get an autoregressive model."""
    training, parameters = model.select_inliers(), model.parameters
    solvers = SolverDispatcher(training, model.refit_spec)
    is_tunable = model.predictor.is_exact and not training.is_degenerate and len(training) > 2
    if model.options.criterion == "block" and is_tunable:
        config = TuningConfig.for_model(parameters)
        parameters = tune(
            solvers, config._replace(tunable=config.tunable.adding("correlation"))
        ).parameters
    elif (groups := find_duplicate_groups(solvers, model.options)) is not None:
        solvers = SolverDispatcher(training.merge_duplicates(groups), solvers.spec)
    return solvers.factorize(parameters)


def fit_noise_model(model: FittedModel, variance: str) -> NoiseModel:
    """`variance` is "constant", "local", or "auto": local if the evidence favors that."""
    factorization = _factorize_inliers(model)
    training = factorization.training
    constant = _make_constant_model(factorization, model.refit_spec)
    has_few_dof = constant.dof < (4 if variance == "local" else _MIN_DOF_FOR_LOCAL_VARIANCE)
    if has_few_dof or training.is_degenerate or not constant.variance:
        return constant

    probe, squares = factorization.compute_squared_residuals()
    residuals = np.copysign(np.sqrt(squares), factorization.residuals)
    if factorization.parameters.correlation:  # the squares are those of the innovations
        residuals = probe.standardize(factorization.residuals)
    constant = constant._replace(standardized_residuals=_scale_to_unit_variance(residuals))
    if variance == "constant":
        return constant
    del factorization  # frees a dense matrix before the next one is allocated
    squared = TrainingData(probe.X, squares)
    if training.feature_count > 1 and len(probe) > cost_model.MAX_REFINEMENT_ROW_COUNT:
        squared = squared.take(probe.subsample_order[: cost_model.MAX_REFINEMENT_ROW_COUNT])
    X, squares = squared.X, squared.y / squared.y.mean()
    if variance == "auto":
        ratios = TrainingData(X, np.minimum(squares, MAX_VARIANCE_RATIO))
        if (
            compute_constant_deviance(ratios) - compute_deviance(_smooth(ratios))
            < 2 * training.feature_count
        ):
            return constant

    log_variance = _fit_log_variance(X, squares)
    profile_dof = max(log_variance.compute_dof(), 1.0)
    # By the rule of three, m equal values of a discrete y leave a variance of 3 step²/m plausible.
    step_variance = (2 * compute_scale_floor(training)) ** 2 * constant.typical_weight
    floor = 3 * step_variance * profile_dof / (len(X) * constant.variance)
    profile = VarianceProfile(
        log_variance.make_predictor(), min(max(floor, _MIN_RELATIVE_VARIANCE), 0.3)
    )
    residuals = _scale_to_unit_variance(residuals / np.sqrt(profile.evaluate(probe.X)))
    constant = constant._replace(standardized_residuals=residuals)
    if not training.source.supports_reweighting:  # the variance of a new row is still known
        return constant._replace(profile=profile)
    weighted = replace(training, weights=training.row_weights / profile.evaluate(training.X))
    solvers, parameters = SolverDispatcher(weighted, constant.spec), constant.parameters
    is_linear_time = SOLVERS[model.spec.name].statistic is not None
    if model.predictor.is_exact and (
        is_linear_time or len(training) <= cost_model.MAX_FULLY_TUNED_ROW_COUNT
    ):
        config = TuningConfig.for_model(parameters)
        parameters = tune(solvers, config._replace(initial=parameters)).parameters
    local = _make_constant_model(solvers.factorize(parameters), constant.spec)
    # Rows at the floor lower the mean of the weighted squares, so the profile keeps its own scale.
    # The variance at a point rests on about n over the profile's degrees of freedom.
    dof = max(local.dof / profile_dof, min(local.dof, 4.0))
    return local._replace(
        variance=max(local.variance, constant.variance),
        dof=dof,
        typical_weight=constant.typical_weight,
        profile=profile,
        standardized_residuals=residuals,
    )
