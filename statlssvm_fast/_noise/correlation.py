"""Model-free estimators of the errors' variance and autocorrelation."""

import math
from functools import partial

import numpy as np

from statlssvm_fast._compiled import banded
from statlssvm_fast._utils import progress
from statlssvm_fast._utils.arrays import argsort_stable
from statlssvm_fast._utils.typing import Array

# Leaving out a block costs its size cubed, for each row.
MAX_ESTIMATED_LAG = 50


def estimate_hall_variance(x: Array, y: Array) -> float:
    """Σ (0.809yᵢ − 0.5yᵢ₊₁ − 0.309yᵢ₊₂)² / (n − 2), in order of x."""
    y = y[argsort_stable(x)]
    differences = 0.809 * (y[:-2] - y[1:-1]) + 0.309 * (y[1:-1] - y[2:])
    return float(np.mean(np.square(differences)))


def smooth_bimodal(x: Array, y: Array, bandwidth: float | None = None) -> Array:
    """Nadaraya–Watson with the kernel u² exp(−u²). x takes at least two values."""
    on_trial = partial(progress.report_step, "tuning the bimodal smoother")
    return banded.bimodal_smooth(np.ascontiguousarray(x), y, bandwidth or 0.0, on_trial)


def compute_autocorrelation(values: Array, lag: int) -> float:
    """Return the autocorrelation at `lag`, without centering: the values are residuals."""
    return float(
        np.einsum("i,i", values[lag:], values[:-lag]) / (np.einsum("i,i", values, values) or 1.0)
    )


def find_first_insignificant_lag(
    residuals: Array, level: float = 0.95, max_lag: int = MAX_ESTIMATED_LAG
) -> int:
    """Return the first lag whose autocorrelation is insignificant at `level`, up to `max_lag`."""
    from statistics import NormalDist

    threshold = NormalDist().inv_cdf((1 + level) / 2) / math.sqrt(len(residuals))
    max_lag = min(max_lag, (len(residuals) - 2) // 2)
    for lag in range(1, max_lag):
        if abs(compute_autocorrelation(residuals, lag)) <= threshold:
            return lag
    return max_lag


def estimate_lag(x: Array, y: Array, level: float = 0.95, most: int = MAX_ESTIMATED_LAG) -> int:
    residuals = y - smooth_bimodal(x, y)
    return find_first_insignificant_lag(residuals[argsort_stable(x)], level, most)
