"""A pseudorandom order of the rows that depends only on their values.

It is invariant to the input order, the units and the chunking, and so is a fit on a subsample
taken from the start of it.
"""

import numpy as np

from statlssvm_fast._utils.typing import Array, Indices

MAX_SUBSAMPLE_SIZE = 20_000
"""No subsample for tuning, landmarks or probing is larger."""
_MAX_TIE_COUNT = 16


def compute_keys(X: Array, y: Array, low: Array, high: Array) -> Array:
    """Return a key in [0, 1) per row. `low` and `high` bound each feature, then y, globally."""
    total = np.zeros(len(y))
    for k, column in enumerate([*X.T, y]):
        if margin := 1e-12 * (high[k] - low[k]):
            # Log odds keep the keys distinct even if an outlier dominates the range.
            odds = (column - low[k] + margin) / (high[k] - column + margin)
            total += np.log(odds, out=odds) * (997 * (2 + k) ** 0.501)
    return total - np.floor(total)


def break_ties(keys: Array) -> Array:
    """Return `keys` with pseudorandom replacements after `_MAX_TIE_COUNT` occurrences of a value.

    Equal rows have equal keys. A subsample of discrete data would otherwise hold many
    occurrences of few distinct rows. Short ties remain, so that duplicates can be detected.
    """
    ordered = np.sort(keys)
    if not (ordered[_MAX_TIE_COUNT:] == ordered[:-_MAX_TIE_COUNT]).any():
        return keys
    occurrence = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    replacements = (ordered * 997 + occurrence * (0.6180339887498949 + ordered / 1000)) % 1
    result = np.empty_like(keys)
    result[np.argsort(keys)] = np.where(occurrence < _MAX_TIE_COUNT, ordered, replacements)
    return result


def select_smallest(values: Array, count: int) -> Indices:
    """Return the indices of the `count` smallest values, in ascending order of value."""
    rows = np.argpartition(values, count)[:count] if count < len(values) else np.arange(len(values))
    return rows[np.argsort(values[rows], kind="stable")]
