"""The first inliers of a robust fit of one feature, found without any fit.

A running median finds isolated outliers, but it follows a long run of them and truncates a
narrow peak. Both are corrected here, by whether the rows join the curve continuously.
"""

from typing import NamedTuple

import numpy as np

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._noise import robust
from statlssvm_fast._noise.outlier_runs import MIN_RUN_LENGTH, find_jumps, find_runs
from statlssvm_fast._noise.robust_profile import estimate_scale_profile
from statlssvm_fast._utils.typing import Array, Indices, Mask

_MEDIAN_WINDOW = 15
_ISOLATION_WINDOW = 2 * MIN_RUN_LENGTH - 1
_MAX_CHANCE_LENGTH = 3  # of adjacent outliers with about equal values
_MAX_EDGE_FRACTION = 0.75
_MIN_JUMP_SCALE = 0.1  # relative to the scale of the residuals from the median


class Screening(NamedTuple):
    is_inlier: Mask
    is_run: Mask
    """The rows in runs of outliers."""
    is_peak: Mask
    """The rows of narrow peaks, where a large residual is the model's misfit."""
    is_plausible: Mask
    """The rows that agree with their neighbors, and are in no run."""


def _compute_running_median(x: Array, y: Array) -> Array:
    half_window = _MEDIAN_WINDOW // 2
    stride = 3 if len(x) < 2000 else _MEDIAN_WINDOW  # the medians in between are interpolated
    windows = np.lib.stride_tricks.sliding_window_view(y, _MEDIAN_WINDOW)[::stride]
    medians = np.sort(windows, axis=1)[:, half_window]
    return np.interp(x, x[half_window::stride][: len(medians)], medians)


def _take_windows(y: Array, rows: Indices, width: int) -> Array:
    return y[np.clip(rows - width // 2, 0, len(y) - width)[:, None] + np.arange(width)]


def _test_isolation(y: Array, rows: Indices) -> Mask:
    """Return whether each of `rows` is an outlier even by the spread of y in a short window."""
    windows, middle = _take_windows(y, rows, _ISOLATION_WINDOW), _ISOLATION_WINDOW // 2
    medians = np.sort(windows, axis=1)[:, middle]
    spreads = 1.4826 * np.sort(np.abs(windows - medians[:, None]), axis=1)[:, middle]
    return np.abs(y[rows] - medians) > robust.OUTLIER_THRESHOLD * spreads


def _count_in_window(mask: Mask) -> Indices:
    """Count the marked rows in the median's window around each row."""
    sums = np.cumsum(np.pad(mask, (_MEDIAN_WINDOW // 2 + 1, _MEDIAN_WINDOW // 2)))
    return sums[_MEDIAN_WINDOW:] - sums[:-_MEDIAN_WINDOW]


def _find_peaks(x: Array, y: Array, residuals: Array, is_suspect: Mask) -> Mask:
    """Mark each sequence of suspect rows with one sign that is smooth.

    At a jump, a row is half of the height away from the line through its neighbors. A sequence
    is smooth if that distance is under a quarter of its height throughout, and at its flanks.
    A wide gap in x can hide a jump from that test, so a short one must also start and end low.
    """
    is_peak = np.zeros(len(y), bool)
    if not len(rows := np.flatnonzero(is_suspect[2:-2]) + 2):
        return is_peak
    values = residuals[rows]
    is_start = np.append(True, (np.diff(rows) > 1) | np.diff(values > 0))
    starts, labels = np.flatnonzero(is_start), np.cumsum(is_start) - 1

    def compute_errors(rows: Indices) -> Array:
        spans = x[rows + 1] - x[rows - 1]
        left = np.divide(x[rows + 1] - x[rows], spans, np.full(len(rows), 0.5), where=spans > 0)
        return np.abs(y[rows] - left * y[rows - 1] - (1 - left) * y[rows + 1])

    errors = compute_errors(np.add.outer([-1, 0, 1], rows).ravel()).reshape(3, -1).max(axis=0)
    max_errors, heights = (np.maximum.reduceat(v, starts) for v in (errors, np.abs(values)))
    edges = np.maximum(np.abs(values[starts]), np.abs(values[np.append(starts[1:], len(rows)) - 1]))
    has_flanks = edges < np.maximum(_MAX_EDGE_FRACTION * heights, 2 * robust.OUTLIER_THRESHOLD)
    is_long = np.bincount(labels) > _MAX_CHANCE_LENGTH
    is_peak[rows] = ((max_errors < heights / 4) & (has_flanks | is_long))[labels]
    return is_peak


def _find_scattered_runs(is_suspect: Mask) -> Mask:
    """Mark the windows in which most rows are suspect, since their median may be an outlier."""
    return _count_in_window(_count_in_window(is_suspect) > _MEDIAN_WINDOW // 2) > 0


def _find_suspects(training: TrainingData, min_scale: float) -> tuple[Mask, Array, float]:
    """Mark the rows far from the running median. Also return the residuals and their scale."""
    x, y = training.X[:, 0], training.y
    medians = _compute_running_median(x, y)
    magnitudes, scale = robust.scale_residuals(training, medians, min_scale)
    # Where the curve is steep the median equals y, so a low local scale means nothing here.
    if (profile := estimate_scale_profile(x, magnitudes, x)) is not None:
        magnitudes /= np.maximum(profile, 1)
    # Interpolated medians miss a curved flank, so the exact median must confirm each suspect.
    residuals, rows = y - medians, np.flatnonzero(magnitudes >= robust.OUTLIER_THRESHOLD)
    windows = np.sort(_take_windows(y, rows, _MEDIAN_WINDOW), axis=1)
    exact_residuals = y[rows] - windows[:, _MEDIAN_WINDOW // 2]
    # The median is constant in the half window at each end, where the curve may have a slope.
    half_window = _MEDIAN_WINDOW // 2
    for end, direction in ((half_window, 1), (len(y) - 1 - half_window, -1)):
        if (is_beyond := (end - rows) * direction > 0).any():
            inner = end + direction * _MEDIAN_WINDOW
            slope = (medians[inner] - medians[end]) / (x[inner] - x[end])
            sloped = exact_residuals - slope * (x[rows] - x[end])
            is_nearer = is_beyond & (np.abs(sloped) < np.abs(exact_residuals))
            exact_residuals[is_nearer] = sloped[is_nearer]
    magnitudes[rows] *= np.abs(exact_residuals / residuals[rows])
    residuals[rows] = exact_residuals
    return ~robust.select_small_magnitudes(magnitudes), residuals, scale


def _screen_sorted(training: TrainingData, min_scale: float) -> Screening:
    is_suspect, residuals, scale = _find_suspects(training, min_scale)
    x, y = training.X[:, 0], training.y / scale
    is_plausible, is_peak = ~is_suspect, np.zeros(len(y), bool)
    is_plausible[is_suspect] = ~_test_isolation(y, np.flatnonzero(is_suspect))
    rows = np.flatnonzero(is_plausible)
    is_peak[rows] = _find_peaks(x[rows], y[rows], residuals[rows] / scale, is_suspect[rows])
    is_suspect &= ~is_peak

    is_run = _find_scattered_runs(is_suspect)
    # A plausible suspect beside a jump may be an outlier that hides it, or the jump's own edge.
    subsets = [is_plausible, ~is_suspect] if (is_plausible & is_suspect).any() else [is_plausible]
    for rows in map(np.flatnonzero, subsets):
        if not (jumps := find_jumps(x[rows], y[rows], max(min_scale / scale, _MIN_JUMP_SCALE))):
            break
        for start, stop in find_runs(y[rows], jumps):
            is_run[rows[start] : rows[stop - 1] + 1] = True
    if np.count_nonzero(is_suspect | is_run) > len(y) / 2:
        is_run[:] = False
    is_inlier = ~(is_suspect | is_run)
    is_peak = is_inlier & (_count_in_window(is_peak) > 0)
    return Screening(is_inlier, is_run, is_peak, is_plausible & ~is_run)


def screen_curve(training: TrainingData, order: Indices, min_scale: float) -> Screening | None:
    """`order` sorts the feature. Return None for few rows, or long ties in x."""
    if len(training) < 2 * _MEDIAN_WINDOW:
        return None
    ordered = training.take(order)
    x, half_window = ordered.X[:, 0], _MEDIAN_WINDOW // 2
    if (x[half_window:] == x[:-half_window]).any():
        return None
    ranks = np.empty(len(order), np.intp)
    ranks[order] = np.arange(len(order))
    return Screening(*(mask[ranks] for mask in _screen_sorted(ordered, min_scale)))
