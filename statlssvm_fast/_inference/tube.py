"""The critical value of a simultaneous band, by the volume-of-tube formula (Sun and Loader 1994).

The smoother's normalised rows T(x) = l(x)/‖l(x)‖ trace a manifold on the unit sphere, and the
probability of non-coverage depends on that manifold's volumes in each dimension.
"""

import math

import numpy as np
from numpy.polynomial.hermite_e import herme2poly
from scipy import special

from statlssvm_fast._compiled.lattice import MAX_DIMENSION_COUNT
from statlssvm_fast._solvers.base import Factorization
from statlssvm_fast._utils.lattice import lattice
from statlssvm_fast._utils.typing import Array

_POINTS_PER_BANDWIDTH = 6
_MIN_POINT_COUNT = 96
_MAX_DIMENSION = 30  # in the expansion, whose higher terms are lost to rounding


def compute_pointwise_critical_value(level: float, dof: float) -> float:
    return float(special.stdtrit(dof, (1 + level) / 2))


def _convert_to_correlations(covariances: Array) -> Array:
    deviations = np.sqrt(np.maximum(np.einsum("mgg->mg", covariances), 1e-300))
    bounds = deviations[:, :, None] * deviations[:, None, :]
    return np.clip(covariances, -bounds, bounds) / bounds


def _make_path(x: Array, bandwidth: float) -> Array:
    """Return a grid over the range of x that skips wide gaps between the rows."""
    low, high, step = x.min(), x.max(), bandwidth / _POINTS_PER_BANDWIDTH
    if (count := (high - low) / step) < max(2000, len(x)):
        return np.linspace(low, high, max(_MIN_POINT_COUNT, int(count)))
    # Across a wide gap the fit is its intercept, so T is constant.
    ordered = np.sort(x)
    gaps = np.flatnonzero(np.diff(ordered) > 8 * bandwidth)
    starts = np.append(low, ordered[gaps + 1] - 3 * bandwidth)
    ends = np.append(ordered[gaps] + 3 * bandwidth, high)
    min_counts = np.diff([0, *gaps + 1, len(x)]).clip(2, _MIN_POINT_COUNT)
    counts = np.maximum((ends - starts) / step, min_counts).astype(int)
    return np.concatenate([np.linspace(*piece) for piece in zip(starts, ends, counts, strict=True)])


def _compute_arc_length(factorization: Factorization, derivative: int) -> float:
    """κ = ∫‖T′(x)‖dx, as the sum of the angles between neighbouring points."""
    X, (kernel, *_, warp, _) = factorization.training.X, factorization.parameters
    path = _make_path(
        (warp.apply(X) if warp else X)[:, 0], kernel.bandwidth[0] / kernel.relative_bandwidth
    )
    if warp:
        path = warp.invert(path, X.min(), X.max())
    pairs = np.column_stack([path[:-1], path[1:]])[:, :, None]
    covariances = factorization.compute_sampling_covariance(pairs, derivative)
    return float(np.arccos(_convert_to_correlations(covariances)[:, 0, 1]).sum())


def _compute_volumes(factorization: Factorization, derivative: int, axis: int) -> Array:
    """The manifold's volumes in dimensions 0 to d, averaged over the lattice on the data's box.

    At each point the manifold is taken as a box whose sides are the singular values of T's
    Jacobian. That is exact in dimension d, and an approximation for the boundary terms.
    """
    training, d = factorization.training, factorization.training.feature_count
    low = np.take_along_axis(training.X, training.extremes, axis=0)[0]
    # With an extreme outlier, nearly all of the box is empty, and T is constant there.
    sides = training.extents
    low = np.where(sides < training.ranges, np.maximum(low, training.medians - sides / 2), low)
    count = 256 if d < 4 else 64
    unit = lattice(count, min(d, MAX_DIMENSION_COUNT))[:, np.arange(d) % MAX_DIMENSION_COUNT]
    steps = 0.03 * np.minimum(factorization.parameters.kernel.bandwidth, sides / 3)
    offsets = np.vstack([np.zeros(d), np.diag(steps)])
    groups = (low + (unit + 0.5 / count) * sides)[:, None] + offsets
    covariances = factorization.compute_sampling_covariance(groups, derivative, axis)
    R = _convert_to_correlations(covariances)
    scales = np.outer(sides / steps, sides / steps)
    metric = (R[:, 1:, 1:] - R[:, :1, 1:] - R[:, 1:, :1] + R[:, :1, :1]) * scales
    volumes = np.zeros((count, min(d, _MAX_DIMENSION) + 1))
    volumes[:, 0] = 1
    for lengths in np.sqrt(np.linalg.eigvalsh(metric).clip(0)).T:
        volumes[:, 1:] += volumes[:, :-1] * lengths[:, None]
    return volumes.mean(axis=0)


def compute_exceedance_probability(c: Array, volumes: Array, dof: float) -> Array:
    """The expected Euler characteristic of where |error| exceeds c estimated standard errors."""
    hermite = volumes[1:] * (2 * math.pi) ** (-np.arange(2, len(volumes) + 1) / 2)
    coefficients = herme2poly(hermite) if len(hermite) > 1 else hermite
    k = np.arange(len(coefficients))[:, None]
    # E[(cs)^k exp(−c²s²/2)], where s² is χ²/dof.
    moments = np.exp(
        k * np.log(c * math.sqrt(2 / dof))
        + special.gammaln((dof + k) / 2)
        - math.lgamma(dof / 2)
        - (dof + k) / 2 * np.log1p(c * c / dof)
    )
    return 2 * (special.stdtr(dof, -c) + coefficients @ moments)


def compute_simultaneous_critical_value(
    factorization: Factorization, level: float, dof: float, derivative: int = 0, axis: int = 0
) -> float:
    training, pointwise = factorization.training, compute_pointwise_critical_value(level, dof)
    is_stationary = factorization.parameters.kernel.is_stationary
    if not is_stationary and (training.feature_count > 1 or derivative):
        rank = 1 if derivative else training.feature_count + 1  # Scheffé's band
        return math.sqrt(rank * special.fdtri(rank, dof, level))
    if training.feature_count == 1:
        volumes = np.array([1, _compute_arc_length(factorization, derivative)])
    else:
        volumes = _compute_volumes(factorization, derivative, axis)
    # The expansion holds in the tail, so use the last crossing of 1 − level.
    trials = pointwise * np.exp(np.append(np.linspace(0, 1.5, 150), np.linspace(1.55, 12, 50)))
    probabilities = np.maximum(compute_exceedance_probability(trials, volumes, dof), 1e-300)
    above = np.flatnonzero(probabilities[:-1] > 1 - level)
    if not len(above):
        return pointwise
    pair = slice(above[-1] + 1, above[-1] - 1 if above[-1] else None, -1)
    return float(np.interp(math.log(1 - level), np.log(probabilities[pair]), trials[pair]))
