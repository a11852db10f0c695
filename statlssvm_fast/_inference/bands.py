"""A band is a center, plus and minus a critical value times a standard error."""

from typing import NamedTuple, get_args

import numpy as np

from statlssvm_fast._data.subsampling import MAX_SUBSAMPLE_SIZE
from statlssvm_fast._data.training_data import select_spread_rows
from statlssvm_fast._fitting.model import FittedModel
from statlssvm_fast._inference.curve_posterior import CurvePosteriors
from statlssvm_fast._inference.double_smoothing import DoubleSmoothing
from statlssvm_fast._inference.laplace import make_laplace_posterior
from statlssvm_fast._inference.noise import NoiseModel, fit_noise_model
from statlssvm_fast._inference.posterior import Posterior
from statlssvm_fast._inference.prediction import estimate_error_quantiles
from statlssvm_fast._inference.tube import (
    compute_pointwise_critical_value,
    compute_simultaneous_critical_value,
)
from statlssvm_fast._solvers import Factorization, Predictor
from statlssvm_fast._solvers.selection import require_smoother
from statlssvm_fast._utils.caching import cached_property
from statlssvm_fast._utils.typing import Array, BandKind
from statlssvm_fast._utils.validation import check_choice, check_derivative, check_level

_MIN_INTERPOLATED_POINT_COUNT = 8000
_MIN_GRID_SIZE = 2000
_GRID_POINTS_PER_BIN = 8


class Interval(NamedTuple):
    center: Array
    below: Array
    above: Array
    """The distances of the limits from the center."""


class Uncertainty:
    """What all the bands of a fit share, for one value of their option `variance`."""

    def __init__(self, model: FittedModel, variance: str) -> None:
        self.model, self.noise = model, fit_noise_model(model, variance)
        self._posteriors: dict[int, Posterior] = {}

    @cached_property
    def _curve_posteriors(self) -> CurvePosteriors | None:
        training, kernel, options = (
            self.noise.training,
            self.model.parameters.kernel,
            self.model.options,
        )
        is_curve = (
            training.feature_count == 1 and kernel.is_stationary and not len(kernel.amplitude)
        )
        if (
            not (is_curve and training.source.supports("bins"))
            or training.is_degenerate
            or len(training) < 3
        ):
            return None
        return CurvePosteriors(self.noise, options.correlated is not False and not options.robust)

    def get_posterior(self, derivative: int = 0) -> Posterior:
        curves = self._curve_posteriors
        if (key := derivative if curves else 0) not in self._posteriors:
            posterior = curves.make_posterior(key) if curves else make_laplace_posterior(self.noise)
            self._posteriors[key] = posterior
        return self._posteriors[key]

    def compute_errors(self, X: Array, derivative: int = 0) -> tuple[list[Array], list[Array]]:
        """Return the fit and its standard error: one of each, or one per derivative."""
        axes, posterior = range(X.shape[1] if derivative else 1), self.get_posterior(derivative)
        centers = [self.model.predictor.predict(X, derivative, axis) for axis in axes]
        if (grid := self._make_grid(posterior, X)) is None:
            return centers, posterior.compute_errors(X, centers, derivative)
        points = grid[:, None]
        (errors,) = posterior.compute_errors(
            points, [self.model.predictor.predict(points, derivative)], derivative
        )
        return centers, [np.interp(X[:, 0], grid, errors)]

    def _make_grid(self, posterior: Posterior, X: Array) -> Array | None:
        """Return far fewer points than X, between which a curve's standard error is linear."""
        if not self._curve_posteriors or len(X) < _MIN_INTERPOLATED_POINT_COUNT:
            return None
        bins = posterior.training.X[:, 0]
        count = max(_MIN_GRID_SIZE, _GRID_POINTS_PER_BIN * len(bins))
        grid = np.interp(np.linspace(0, len(bins) - 1, count), np.arange(len(bins)), bins)
        is_resolved = self.model.parameters.kernel.bandwidth[0] > 4 * np.median(np.diff(grid))
        if 2 * count > len(X) or not is_resolved:
            return None
        x = X[:, 0]
        return np.union1d(grid, x[(x < bins[0]) | (x > bins[-1])])


class BandSpec(NamedTuple):
    kind: str
    level: float
    derivative: int
    variance: str
    bias: str

    def check(self, model: FittedModel) -> None:
        check_level(self.level)
        check_choice("kind", self.kind, get_args(BandKind))
        check_choice("variance", self.variance, ("auto", "constant", "local"))
        check_choice("bias", self.bias, ("auto", "double"))
        check_derivative(self.derivative)
        if self.kind == "simultaneous" or self.bias == "double":
            alternative = 'Use kind="pointwise" or "prediction" with bias="auto", or fit'
            require_smoother(model.spec, "a simultaneous band or double smoothing", alternative)
        if self.bias == "double":
            model.dataset.training.source.require_rows('bias="double"')
        if self.derivative and self.kind == "prediction":
            raise ValueError('kind="prediction" is for new rows, so it takes no derivative.')
        kernel = model.parameters.kernel
        has_smoother_models = len(kernel.bandwidth) == 1 and self.bias == "auto"
        if self.derivative > kernel.smoothness and not has_smoother_models:
            raise ValueError(
                f"Under the {kernel.name} kernel, derivative={self.derivative} has no finite band. "
                'Fit with kernel="matern52" or "rbf".'
            )

    def compute_critical_value(self, factorization: Factorization, dof: float, axis: int) -> float:
        if self.kind != "simultaneous":
            return compute_pointwise_critical_value(self.level, dof)
        return compute_simultaneous_critical_value(
            factorization, self.level, dof, self.derivative, axis
        )


def _correct_by_double_smoothing(
    noise: NoiseModel, X: Array, spec: BandSpec, axes: range
) -> list[Interval]:
    """A simultaneous band is widened by the largest bias; the others are recentered."""
    training, derivative, intervals = noise.training, spec.derivative, []
    has_pilot = not training.is_degenerate and len(training) >= 3
    bias = DoubleSmoothing(noise.make_solvers(), noise.parameters) if has_pilot else None
    factorization = noise.make_solvers().factorize(noise.parameters)

    def compute_variance(points: Array, axis: int) -> Array:
        covariances = factorization.compute_sampling_covariance(points[:, None], derivative, axis)
        return noise.variance * covariances[:, 0, 0].clip(0)

    for axis in axes:
        center = factorization.make_predictor().predict(X, derivative, axis)
        variance = compute_variance(X, axis)
        factor = spec.compute_critical_value(factorization, noise.dof, axis)
        if bias and spec.kind == "simultaneous":
            errors = np.sqrt(compute_variance(training.X, axis))
            sizes = np.abs(bias.evaluate(training.X, derivative, axis))
            factor += np.max(sizes / np.where(errors > 0, errors, np.inf))
        elif bias:
            center -= bias.evaluate(X, derivative, axis)
        if spec.kind == "prediction":
            variance += noise.compute_row_variance(X)
        intervals.append(Interval(center, *[factor * np.sqrt(variance)] * 2))
    return intervals


def compute_intervals(uncertainty: Uncertainty, X: Array, spec: BandSpec) -> list[Interval]:
    """Return one for the curve, or one for the derivative along each feature."""
    noise = uncertainty.noise
    if spec.kind != "prediction":
        noise.check_weights()
    if spec.bias == "double":
        return _correct_by_double_smoothing(
            noise, X, spec, range(X.shape[1] if spec.derivative else 1)
        )
    centers, errors = uncertainty.compute_errors(X, spec.derivative)
    posterior = uncertainty.get_posterior(spec.derivative)
    factors = [compute_pointwise_critical_value(spec.level, posterior.dof)] * len(centers)
    if spec.kind == "simultaneous":
        mode = posterior.factorize(posterior.components[0])
        factors = [spec.compute_critical_value(mode, posterior.dof, k) for k in range(len(centers))]
    if spec.kind != "prediction":
        return [Interval(c, f * e, f * e) for c, f, e in zip(centers, factors, errors, strict=True)]
    deviations = np.sqrt(noise.compute_row_variance(X))
    below, above = (
        np.hypot(quantile * deviations, factors[0] * errors[0])
        for quantile in estimate_error_quantiles(noise, spec.level)
    )
    return [Interval(centers[0], below, above)]


def compute_term_intervals(uncertainty: Uncertainty, X: Array, level: float) -> list[Interval]:
    """Return each term minus its mean over the rows. The centers add up to the fit itself."""
    model, noise = uncertainty.model, uncertainty.noise
    noise.check_weights()
    first = noise.training.X[0]
    baseline = noise.training.X[select_spread_rows(len(noise.training), MAX_SUBSAMPLE_SIZE)]

    def vary_column(axis: int, points: Array, row: Array) -> Array:
        """With the other features fixed at the values of `row`, only one term varies."""
        result = np.tile(row, (len(points), 1))
        result[:, axis] = points[:, axis]
        return result

    def center_term(predictor: Predictor, first_row: Array, axis: int) -> Array:
        at_rows = predictor.evaluate_term_at_rows(axis)
        changes = predictor.predict(vary_column(axis, X, first_row)) - predictor.predict(
            first_row[None]
        )
        return changes - (at_rows - at_rows[0]).mean()

    axes = range(X.shape[1])
    centers = [center_term(model.predictor, model.dataset.training.X[0], axis) for axis in axes]
    squares, posterior = np.zeros((len(axes), len(X))), uncertainty.get_posterior()
    for component in filter(lambda component: component.weight, posterior.components):
        factorization = posterior.factorize(component)
        predictor = factorization.make_predictor()
        noise_variance = component.get_noise_variance(factorization)
        for axis in axes:
            variance = factorization.compute_contrast_variance(
                vary_column(axis, X, first), vary_column(axis, baseline, first)
            )
            distance = center_term(predictor, first, axis) - centers[axis]
            squares[axis] += component.weight * (noise_variance * variance + np.square(distance))
    half_widths = compute_pointwise_critical_value(level, posterior.dof) * np.sqrt(squares)
    return list(map(Interval, centers, half_widths, half_widths))
