"""Runs of outliers along one feature: rows that leave the curve by a jump and return by another.

A peak of the curve may be as high and as narrow as a run, but its flanks are continuous.
"""

import math
from typing import NamedTuple

import numpy as np

from statlssvm_fast._noise.robust_profile import estimate_scale_profile
from statlssvm_fast._utils.arrays import compute_median
from statlssvm_fast._utils.typing import Array, Indices

MIN_RUN_LENGTH = 4
"""Also the row count on each side of a tested jump."""
_MIN_JUMP_GAIN = 4.0  # in deviance, over a continuous model
_MAX_RUN_FRACTION = 1 / 8  # of all rows; a longer displacement is part of the curve
_MAX_END_RUN_FRACTION = 1 / 50
_MIN_END_JUMP_SIZE = 7.0  # in noise scales: twice the outlier threshold
_MAX_JUMP_RATIO = 3.0

_OFFSETS = np.arange(-MIN_RUN_LENGTH, MIN_RUN_LENGTH)
_STEP = np.sign(_OFFSETS + 0.5) / math.sqrt(len(_OFFSETS))
_LINE = (_OFFSETS + 0.5) / np.linalg.norm(_OFFSETS + 0.5)
_DETRENDED_STEP = (_STEP - (_STEP @ _LINE) * _LINE) / math.sqrt(1 - (_STEP @ _LINE) ** 2)


class Jump(NamedTuple):
    row: int
    """The first row after the jump."""
    size: float
    scale: float
    """Of the noise at the jump."""
    gain: float
    """In deviance, over a continuous model."""


def _orthonormalize(vectors: Array, basis: list[Array]) -> Array:
    """One Gram-Schmidt step in each row. A row in the span of `basis` becomes zero."""
    vectors = vectors - vectors.mean(axis=1, keepdims=True)
    for other in basis:
        vectors = vectors - np.einsum("ij,ij->i", vectors, other)[:, None] * other
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors / np.where(norms > 1e-7, norms, np.inf)


def _test_jumps(x: Array, y: Array, min_square: float) -> tuple[Array, Array]:
    """Return the deviance that a jump in the middle of each window gains, and the jump's size.

    `y` has unit noise. A step competes with a line; for steep curves, a line with a step also
    competes with a cubic. The step's squared z-score must exceed `min_square`, and its gain
    the misfit that it leaves.
    """
    x = x - x.mean(axis=1, keepdims=True)
    x /= np.maximum(x[:, -1:] - x[:, :1], np.finfo(float).tiny)
    polynomials: list[Array] = []
    for power in (x, x * x, x * x * x):
        polynomials.append(_orthonormalize(power, polynomials))
    sloped_step = _orthonormalize(np.broadcast_to(_STEP, x.shape), polynomials[:1])
    line, quadratic, cubic, sloped = (
        np.einsum("ij,ij->i", y, v) for v in (*polynomials, sloped_step)
    )
    step = y @ _STEP
    total = y.var(axis=1) * len(_OFFSETS)

    def compute_gains(jump: Array, continuous: Array, shared: Array | float) -> Array:
        gains, misfit = jump**2 - continuous, total - shared - jump**2 - len(_OFFSETS)
        return np.where((jump**2 > min_square) & (gains > misfit), gains, 0)

    level_gains = compute_gains(step, line**2, 0.0)
    sloped_gains = compute_gains(sloped, quadratic**2 + cubic**2, line**2)
    differences = y[:, MIN_RUN_LENGTH] - y[:, MIN_RUN_LENGTH - 1]
    sizes = np.where(level_gains > _MIN_JUMP_GAIN, step * 2 * _STEP[-1], differences)
    return np.maximum(level_gains, sloped_gains), sizes


def find_jumps(x: Array, y: Array, min_scale: float) -> list[Jump]:
    """Return the jumps of a series that is sorted by `x` and has no isolated outliers.

    The noise scale is that of the step contrasts themselves, and so allows for correlation.
    """
    steps, detrended = (np.abs(np.correlate(y, v)) for v in (_STEP, _DETRENDED_STEP))
    centers = x[MIN_RUN_LENGTH : len(steps) + MIN_RUN_LENGTH]
    profile = estimate_scale_profile(centers, detrended, centers)
    profile = np.ones(len(steps)) if profile is None else profile
    scales = np.maximum(1.4826 * compute_median(detrended / profile) * profile, min_scale)
    min_square = 2 * math.log(len(y))
    # At a jump the detrended contrast has half the size of the plain one, and a local maximum.
    is_candidate = detrended > scales * math.sqrt(min_square) / 2
    is_candidate &= np.maximum(steps, detrended) > scales * math.sqrt(min_square)
    is_candidate[1:] &= detrended[1:] >= detrended[:-1]
    is_candidate[:-1] &= detrended[:-1] >= detrended[1:]
    if not is_candidate.any():
        return []
    rows, scales = np.flatnonzero(is_candidate) + MIN_RUN_LENGTH, scales[is_candidate]
    windows = rows[:, None] + _OFFSETS
    gains, sizes = _test_jumps(
        x[windows], (y[windows] - y[rows, None]) / scales[:, None], min_square
    )
    jumps: list[Jump] = []
    for index in np.flatnonzero(gains > _MIN_JUMP_GAIN):
        if jumps and rows[index] - jumps[-1].row < MIN_RUN_LENGTH:
            if gains[index] <= jumps[-1].gain:
                continue
            jumps.pop()
        jumps.append(
            Jump(int(rows[index]), sizes[index] * scales[index], scales[index], gains[index])
        )
    return jumps


def _is_displaced(y: Array, first: Jump, second: Jump) -> bool:
    """Return whether the jumps cancel, and the rows between them stay away from their flanks.

    The jumps must gain the BIC penalty of a run's start, stop and height.
    """
    if first.gain + second.gain < 3 * math.log(len(y)):
        return False
    if not 1 / _MAX_JUMP_RATIO < -second.size / (first.size or math.inf) < _MAX_JUMP_RATIO:
        return False
    before = compute_median(y[first.row - MIN_RUN_LENGTH : first.row])
    flanks = (before + compute_median(y[second.row : second.row + MIN_RUN_LENGTH])) / 2
    return (compute_median(y[first.row : second.row]) - flanks) / (first.size - second.size) > 1 / 4


def _changes_level(y: Array, jump: Jump) -> bool:
    """Return whether `jump` alone is evidence of a run: it is large, and shifts the median."""
    before, after = y[: jump.row][-2 * MIN_RUN_LENGTH :], y[jump.row :][: 2 * MIN_RUN_LENGTH]
    shift = compute_median(after) - compute_median(before)
    is_large = abs(jump.size) > _MIN_END_JUMP_SIZE * jump.scale
    return is_large and shift * jump.size > jump.size**2 / 2


def _pair_jumps(y: Array, jumps: list[Jump]) -> list[tuple[int, int]]:
    """Return the row ranges of the runs, and remove their jumps from the list.

    A run has at most half the mean length of the adjacent segments, so a square wave has none.
    """
    runs: list[tuple[int, int]] = []
    while True:
        edges: Indices = np.array([0, *(jump.row for jump in jumps), len(y)])
        lengths = np.diff(edges)
        limits = np.minimum((lengths[:-2] + lengths[2:]) / 4, _MAX_RUN_FRACTION * len(y))
        candidates = np.flatnonzero(lengths[1:-1] <= limits)
        paired: set[int] = set()
        for index in candidates[np.argsort(lengths[candidates + 1], kind="stable")].tolist():
            if paired.isdisjoint((index, index + 1)) and _is_displaced(
                y, *jumps[index : index + 2]
            ):
                paired.update((index, index + 1))
                runs.append((jumps[index].row, jumps[index + 1].row))
        if not paired:
            return runs
        jumps[:] = [jump for index, jump in enumerate(jumps) if index not in paired]


def find_runs(y: Array, jumps: list[Jump]) -> list[tuple[int, int]]:
    """Return the row ranges of the runs that `jumps` delimit.

    A run at an end has only one jump, like a change of level. It counts as a run if it is very
    short, or at most twice as long as another run.
    """
    jumps = jumps.copy()
    runs = _pair_jumps(y, jumps) if len(jumps) > 1 else []
    max_length = max(
        [_MAX_END_RUN_FRACTION * len(y), *(2 * (stop - start) for start, stop in runs)]
    )
    max_length = min(max_length, _MAX_RUN_FRACTION * len(y))
    jumps = [jump for jump in jumps if _changes_level(y, jump)]
    if jumps and jumps[0].row <= max_length:
        runs.append((0, jumps[0].row))
    if jumps and len(y) - jumps[-1].row <= max_length:
        runs.append((jumps[-1].row, len(y)))
    return runs
