"""The robust scale of the noise along one feature, relative to its typical value."""

import numpy as np

from statlssvm_fast._utils.typing import Array

_MIN_BLOCK_SIZE = 10
_MIN_BLOCK_COUNT = 5
_MAX_BLOCK_COUNT = 48
_LOG_MEDIAN_VARIANCE = 1.36  # m × var(log median |e|), for m normal errors
_MIN_DEVIANCE_REDUCTION = 10.0  # over a constant scale
_MIN_RELATIVE_SCALE = 0.05
_NOISE_FACTORS = 2 ** np.arange(0, 4, 0.5)
_SIGNAL_RATIOS = np.append(0, 2.0 ** np.arange(0, 22))


def _smooth_blocks(values: Array, variance: float) -> Array | None:
    """Return the posterior mean under a random walk prior, or None if a constant is adequate.

    The evidence chooses the walk's variance, and the noise variance from `variance` upwards.
    The cosine basis diagonalizes the prior.
    """
    count = len(values)
    frequencies = np.pi * np.arange(1, count) / count
    basis = np.sqrt(2 / count) * np.cos(np.outer(frequencies, np.arange(count) + 0.5))
    coefficients = basis @ values
    ratios = np.outer(
        _SIGNAL_RATIOS, np.square(np.sin(frequencies[0] / 2) / np.sin(frequencies / 2))
    )
    variances = variance * _NOISE_FACTORS[:, None]
    deviances = (
        (np.square(coefficients) / (1 + ratios)).sum(axis=1) / variances
        + np.log1p(ratios).sum(axis=1)
        + (count - 1) * np.log(variances)
    )
    # Isolated outliers raise the variance of a block's median by up to the second factor.
    is_significant = deviances.min() < deviances[:2, 0].min() - _MIN_DEVIANCE_REDUCTION
    if not (is_significant and (best := ratios[deviances.min(axis=0).argmin()]).any()):
        return None
    return (coefficients * best / (1 + best)) @ basis


def estimate_scale_profile(x: Array, magnitudes: Array, points: Array) -> Array | None:
    """Return the relative scale at `points`, or None if it does not vary significantly.

    `x` is sorted, and `magnitudes` are the absolute residuals at `x`. The logarithms of their
    block medians are smoothed. One or two blocks far above their neighbors count as outliers.
    """
    count = min(len(x) // _MIN_BLOCK_SIZE, _MAX_BLOCK_COUNT)
    if count < _MIN_BLOCK_COUNT:
        return None
    size = len(x) // count
    starts = np.arange(count) * (len(x) - size) // (count - 1)
    blocks = np.lib.stride_tricks.sliding_window_view(magnitudes, size)[starts]
    medians = np.partition(blocks, size // 2, axis=1)[:, size // 2]
    if not (typical := np.sort(medians)[count // 2]):
        return None
    logs = np.log(np.maximum(medians / typical, _MIN_RELATIVE_SCALE))
    variance = _LOG_MEDIAN_VARIANCE / size
    windows = np.clip(np.arange(count) - 2, 0, count - 5)[:, None] + np.arange(5)
    neighbors = np.sort(logs[windows], axis=1)[:, 2]
    logs = np.where(logs > neighbors + np.log(4), neighbors, logs)
    if (smoothed := _smooth_blocks(logs, variance)) is None:
        return None
    return np.interp(points, x[starts + size // 2], np.exp(smoothed))
