"""Robust weights: with r a residual over the robust scale, a row gets the weight V(r)."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from statlssvm_fast._data.training_data import TrainingData, select_spread_rows
from statlssvm_fast._noise.correlation import compute_autocorrelation
from statlssvm_fast._noise.robust_profile import estimate_scale_profile
from statlssvm_fast._utils.arrays import compute_median
from statlssvm_fast._utils.typing import Array, Indices, Mask

DEFAULT_CONSTANTS = {"huber": 1.345, "myriad": 2.385}
OUTLIER_THRESHOLD = 3.5  # in robust scales
_MIN_CYCLE_ITERATION_COUNT = 10
_MIN_CONSTANT_FRACTION = 0.8


def compute_robust_scale(residuals: Array) -> float:
    """Return 1.4826 times the median absolute deviation: σ, for normal residuals."""
    return 1.4826 * compute_median(np.abs(residuals - compute_median(residuals)))


class WeightFunction(NamedTuple):
    """`constant` replaces the default one of the Huber or Myriad function."""

    name: str
    constant: float | None = None

    def evaluate(self, magnitudes: Array) -> Array:
        """Return V(r) for |r| from 1e-9 to 1e30."""
        if self.name == "hampel":
            return np.clip((3 - magnitudes) / (3 - 2.5), 0, 1)
        if self.name == "logistic":
            return np.tanh(magnitudes) / magnitudes
        constant = self.constant or DEFAULT_CONSTANTS[self.name]
        if self.name == "huber":
            return constant / np.maximum(magnitudes, constant)
        return constant**2 / (constant**2 + magnitudes * magnitudes)


def _varies_with_inputs(training: TrainingData, indicator: Mask) -> bool:
    """Return whether `indicator` has significant lag-1 autocorrelation along any feature."""
    centered = indicator - indicator.mean()
    for column in training.columns:
        ordered = centered[np.lexsort((training.subsample_keys, column))]
        if compute_autocorrelation(ordered, 1) * len(training) ** 0.5 > 4:
            return True
    return False


def compute_scale_floor(training: TrainingData) -> float:
    """Return half the rounding step of a discrete y, or 0 if y is continuous.

    Residuals smaller than the rounding error cannot indicate outliers, and their MAD may be zero.
    A y that is constant apart from a minority of isolated rows has no rounding step.
    """
    y = np.sort(training.y[select_spread_rows(len(training), 4096)])
    starts = np.flatnonzero(np.append(True, y[1:] != y[:-1]))
    counts = np.diff(starts, append=len(y))
    is_common = counts >= max(2, len(y) / 200)
    if is_common.sum() < 2 or counts[is_common].sum() < len(y) / 2:
        return 0.0
    mode, is_constant = y[starts[counts.argmax()]], counts.max() > _MIN_CONSTANT_FRACTION * len(y)
    if is_constant and not _varies_with_inputs(training, training.y != mode):
        return 0.0
    return float(np.sort(np.abs(y[starts[is_common]] - mode))[1] / 2)


def sort_rows(training: TrainingData) -> Indices | None:
    """Return the order of a single feature, with ties in a pseudorandom order; else None."""
    if training.feature_count > 1:
        return None
    order = np.argsort(x := training.columns[0])
    return order if np.diff(x[order]).all() else np.lexsort((training.subsample_keys, x))


def estimate_profile(training: TrainingData, fitted: Array, rows: Indices) -> Array | None:
    """Return each row's relative scale, or None for even noise. `rows` are in order of x."""
    x, magnitudes = training.columns[0], np.abs(training.standardize(training.y - fitted))
    return estimate_scale_profile(x[rows], magnitudes[rows], x)


def scale_residuals(
    training: TrainingData, fitted: Array, min_scale: float, profile: Array | None = None
) -> tuple[Array, float]:
    """Return each |r|, and the robust scale in a row of mean weight where `profile` is one.

    Besides `min_scale`, the scale has a floor at the rounding error of y, since the MAD is zero
    where most of y is one value.
    """
    y, root_weight = training.y, np.sqrt(training.weight_sum / len(training))
    standardized = training.standardize(y - fitted)
    spread = compute_robust_scale(standardized if profile is None else standardized / profile)
    floor = min_scale * root_weight
    if max(spread, floor) <= 1e-5 * root_weight * (largest := max(y.max(), -y.min())):
        floor = max(floor, root_weight * (1e-5 * compute_robust_scale(y) or 1e-13 * largest or 1.0))
    magnitudes = np.abs(standardized)
    magnitudes /= np.maximum(spread if profile is None else spread * profile, floor)
    return np.clip(magnitudes, 1e-9, 1e30, out=magnitudes), max(spread, floor) / root_weight


def select_small_magnitudes(magnitudes: Array) -> Mask:
    """Mark the rows with |r| below `OUTLIER_THRESHOLD`, and at least the smaller half."""
    is_inlier = magnitudes < OUTLIER_THRESHOLD
    if np.count_nonzero(is_inlier) < (min_count := max(2, len(magnitudes) // 2)):
        return magnitudes <= np.partition(magnitudes, min_count - 1)[min_count - 1]
    return is_inlier


def find_inliers(
    training: TrainingData, fitted: Array, min_scale: float, profile: Array | None = None
) -> Mask:
    return select_small_magnitudes(scale_residuals(training, fitted, min_scale, profile)[0])


@dataclass
class RobustLikelihood:
    """An M-estimator for the IRLS loop. It converges when no value moves by `tolerance` scales."""

    training: TrainingData
    weight_function: WeightFunction
    min_scale: float
    tolerance: float = 2e-3
    profile: Array | None = None
    """Each row's relative scale."""
    is_rejectable: Mask | None = None
    """The rows that get zero weight while they are outliers, whatever the weight function."""
    is_protected: Mask | None = None
    """The rows that keep their full weight."""
    _scales: list[float] = field(default_factory=list, init=False)
    _is_scale_fixed: bool = field(default=False, init=False)

    def _update_scale(self, scale: float) -> None:
        """Fix a local scale once it alternates between two values, so that the weights converge.

        A single scale is always updated, as in the toolbox.
        """
        if not self._is_scale_fixed:
            self.scale = scale
            if self.profile is not None and len(self._scales) >= _MIN_CYCLE_ITERATION_COUNT:
                earlier, previous = self._scales[-2:]
                self._is_scale_fixed = abs(scale - earlier) < abs(scale - previous) / 10
            self._scales.append(scale)

    def linearize(self, fitted: Array) -> tuple[Array, Array]:
        magnitudes, scale = scale_residuals(self.training, fitted, self.min_scale, self.profile)
        self._update_scale(scale)
        if self._is_scale_fixed:
            magnitudes *= scale / self.scale
        weights = self.weight_function.evaluate(magnitudes)
        if self.is_rejectable is not None:
            weights[self.is_rejectable & (magnitudes >= OUTLIER_THRESHOLD)] = 0
        if self.is_protected is not None:
            weights[self.is_protected] = 1
        if np.count_nonzero(weights) < 2:
            weights = WeightFunction("huber").evaluate(magnitudes)
        if self.training.weights is not None:
            weights *= self.training.weights
        return self.training.y, weights

    def has_converged(self, change: float) -> bool:
        return change < self.tolerance * self.scale
