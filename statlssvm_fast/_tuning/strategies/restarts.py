"""Restart points at narrower bandwidths, where the residuals are significantly autocorrelated."""

from collections.abc import Iterator

import numpy as np

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels import RbfKernel
from statlssvm_fast._solvers import Parameters
from statlssvm_fast._tuning.config import compute_typical_gamma
from statlssvm_fast._tuning.objective import TuningResult
from statlssvm_fast._tuning.search_space import TunableFlags
from statlssvm_fast._tuning.strategies.univariate import fit_univariate
from statlssvm_fast._utils.typing import Array

_MIN_DEVIANCE_REDUCTION = 16.0
_MIN_AXIS_Z_SCORE = 2.3
_MIN_NEIGHBOR_Z_SCORE = 3.5
_MAX_NEIGHBOR_COUNT = 4000


def _compute_autocorrelation_z_score(products: Array) -> Array:
    """Return the z-score of the sum of the products of neighboring residuals."""
    return products.sum(axis=0) / np.sqrt(np.square(products).sum(axis=0) + 1e-300)


def _find_autocorrelated_axes(training: TrainingData, standardized: Array) -> np.ndarray:
    """Return the axes along which sums of 3ᵏ consecutive residuals are autocorrelated, for a k."""
    runs = standardized[np.argsort(training.X, axis=0)]
    is_significant = np.zeros(training.feature_count, bool)
    while len(runs) >= 10:
        is_significant |= _compute_autocorrelation_z_score(runs[1:] * runs[:-1]) > _MIN_AXIS_Z_SCORE
        runs = runs[: len(runs) // 3 * 3].reshape(-1, 3, training.feature_count).sum(axis=1)
    return np.flatnonzero(is_significant)


def _find_nearest_neighbors(training: TrainingData) -> tuple[np.ndarray, np.ndarray, float]:
    """Return nearest-neighbor pairs of the central rows, and their median scaled distance."""
    scaled = (training.X - training.medians) / training.spreads
    rows = np.argsort(np.abs(scaled).max(axis=1), kind="stable")[:_MAX_NEIGHBOR_COUNT]
    points = scaled[rows]
    kernel = RbfKernel(np.full(training.feature_count, np.sqrt(training.feature_count)))
    nearest, size = np.empty(len(rows), np.intp), min(256, len(rows) // 2 + 1)
    for start in range(0, len(rows), size):
        similarity = kernel.compute_matrix(points[start : start + size], points)
        np.fill_diagonal(similarity[:, start:], -1)
        nearest[start : start + size] = similarity.argmax(axis=1)
    distances = np.linalg.norm(points - points[nearest], axis=1)
    indices = np.arange(len(rows))
    is_unique = (distances > 0) & ((nearest[nearest] != indices) | (indices < nearest))
    median = float(np.sort(distances[is_unique])[is_unique.sum() // 2]) if is_unique.any() else 0.0
    return rows[is_unique], rows[nearest[is_unique]], median


def generate_narrower_starts(
    training: TrainingData, optimum: TuningResult, tunable: TunableFlags
) -> Iterator[Parameters]:
    """Yield a start for autocorrelation along single axes, then for that between neighbors."""
    kernel, gamma, *_ = optimum.parameters
    assert optimum.predictor is not None
    residuals = training.y - optimum.predictor.predict(training.X)
    if tunable.has("gamma"):
        gamma = compute_typical_gamma(training)
    standardized = residuals * np.sqrt(training.row_weights)
    standardized /= np.abs(standardized).max() or 1.0

    factors = np.ones(training.feature_count)
    for axis in _find_autocorrelated_axes(training, standardized):
        univariate = fit_univariate(training, axis, residuals)
        if univariate.deviance_reduction > _MIN_DEVIANCE_REDUCTION:
            factors[axis] = min(1.0, univariate.bandwidth / float(kernel.bandwidth[axis]))
    if factors.min() < 0.7:
        narrowed = kernel.bandwidth * (factors.min() if tunable.tied else factors)
        yield Parameters(kernel.with_values(bandwidth=narrowed), gamma)

    rows, neighbors, distance = _find_nearest_neighbors(training)
    z_score = _compute_autocorrelation_z_score(standardized[rows] * standardized[neighbors])
    if z_score > _MIN_NEIGHBOR_Z_SCORE:
        scales = kernel.bandwidth if tunable.tied else training.spreads
        narrowed = scales * (3 * distance * (training.spreads / scales).min())
        yield Parameters(kernel.with_values(bandwidth=narrowed), gamma)
