"""The noise variance along one feature, from second differences, and so without any fit."""

import numpy as np

from statlssvm_fast._utils.typing import Array

_MIN_ROW_COUNT = 40
_MAX_NOISE_FREE_SIGN_CHANGE_RATE = 0.1  # it is 0.5 for a random walk
_BLOCK_SIZE = 16
_MAX_BLOCK_COUNT = 32
_MIN_RELATIVE_VARIANCE = 0.01
_OUTLIER_WINDOW = 7
_MAX_WINDOW_RATIO = 5.0  # which normal noise exceeds in about one window of 1,000


def _compute_differences(x: Array, y: Array, weights: Array) -> Array:
    """Return each inner row's distance from the line through its neighbors, standardized.

    `x` is strictly increasing.
    """
    left = (x[2:] - x[1:-1]) / (x[2:] - x[:-2])
    right = 1 - left
    variances = 1 / weights[1:-1] + left * left / weights[:-2] + right * right / weights[2:]
    return (y[1:-1] - left * y[:-2] - right * y[2:]) / np.sqrt(variances)


def is_noise_free(x: Array, y: Array) -> bool:
    """Return whether the second differences mostly keep their sign or vanish, as no noise's do."""
    differences = _compute_differences(x, y, np.ones(len(x)))
    signs = np.sign(differences) * (np.abs(differences) > 1e-12 * np.ptp(y))
    return len(x) > 3 and bool(
        np.mean(signs[1:] * signs[:-1] < 0) < _MAX_NOISE_FREE_SIGN_CHANGE_RATE
    )


def estimate_noise_profile(x: Array, y: Array, weights: Array) -> Array | None:
    """Return each row's variance relative to the typical one, or None if all are typical.

    The variances of blocks of rows are shrunk towards their mean, by their sampling variance.
    Rows near an outlier get the variance that it implies.
    """
    if len(x) < _MIN_ROW_COUNT:
        return None
    squares = np.square(_compute_differences(x, y, weights))
    squares = np.concatenate([squares[:1], squares, squares[-1:]])
    size = max(_BLOCK_SIZE, len(x) // _MAX_BLOCK_COUNT)
    count = len(x) // size
    starts = np.linspace(0, len(x) - size, count).astype(np.intp)
    blocks = np.sort(squares[starts[:, None] + np.arange(size)], axis=1)
    # An outlier or a jump raises three squares. This trimmed mean has the expectation σ²/2.
    variances = 2 * blocks[:, : size - max(3, size // 6)].mean(axis=1)
    if not (typical := variances.mean()):
        return None
    logs = np.log(variances / typical + _MIN_RELATIVE_VARIANCE)
    sampling_variance = 5.5 / size
    threshold = sampling_variance * (1 + 2 * np.sqrt(2 / count))
    spread = logs.var() * count / (count - 1)
    profile = np.ones(len(x))
    if is_uneven := spread > threshold:
        shrunk = np.exp((1 - sampling_variance / spread) * logs)
        profile = np.interp(np.arange(len(x)), starts + size / 2, shrunk / shrunk.mean())
    windows = np.convolve(squares, np.ones(_OUTLIER_WINDOW), "same")
    excess = windows / (_OUTLIER_WINDOW * _MAX_WINDOW_RATIO * typical * profile)
    if not is_uneven and excess.max() <= 1:
        return None
    return profile * np.where(excess > 1, _MAX_WINDOW_RATIO * excess - _MAX_WINDOW_RATIO + 1, 1)
