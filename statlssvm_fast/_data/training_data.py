"""The rows and features that a solver receives."""

from dataclasses import dataclass, replace

import numpy as np

from statlssvm_fast._compiled.columns import compute_ranges
from statlssvm_fast._compiled.rows import find_duplicate_groups
from statlssvm_fast._data import subsampling
from statlssvm_fast._data.source import IN_MEMORY, DataSource
from statlssvm_fast._utils import memory
from statlssvm_fast._utils.arrays import argsort_stable
from statlssvm_fast._utils.caching import cached_property
from statlssvm_fast._utils.typing import Array, Indices, Mask


def select_spread_rows(n: int, count: int) -> Indices:
    """Return `count` of `n` row indices, by golden-ratio steps, which avoid aliasing."""
    if count >= n:
        return np.arange(n)
    return (np.arange(count) * 0.6180339887498949 % 1 * n).astype(np.intp)


@dataclass(eq=False)
class TrainingData:
    """Finite, C-contiguous ``X`` (n, d) and ``y`` (n,), with positive weights or none.

    `folds` numbers each row's fold from 0, where the criterion needs that.
    """

    X: Array
    y: Array
    weights: Array | None = None
    folds: Indices | None = None
    source: DataSource = IN_MEMORY
    breaks_key_ties: bool = True
    """False for a model file of format 1, whose landmarks and neighbors depend on tied keys."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def feature_count(self) -> int:
        return self.X.shape[1]

    @cached_property
    def is_degenerate(self) -> bool:
        """Whether y, or all of X, is constant."""
        return not (
            any(compute_ranges(self.y[:, None]) or ()) and any(compute_ranges(self.X) or ())
        )

    @cached_property
    def row_weights(self) -> Array:
        """The weights, as an array even if there are none."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def weight_sum(self) -> float:
        return len(self) if self.weights is None else float(self.weights.sum())

    @property
    def total_row_count(self) -> int:
        """Of the source, which exceeds ``len(self)`` if these rows are a subsample."""
        return self.source.count_rows(self)

    @property
    def is_subsample(self) -> bool:
        return self.source.count_rows(self) != len(self.y)

    @property
    def total_weight(self) -> float:
        return self.source.sum_weights(self)

    @cached_property
    def log_weight_sum(self) -> float:
        """Over all the rows of the source."""
        return self.source.sum_log_weights(self)

    def standardize(self, values: Array, rows: slice = slice(None)) -> Array:
        """V^½ values, along the first axis."""
        return values if self.weights is None else (np.sqrt(self.weights[rows]) * values.T).T

    def compute_mean(self, values: Array) -> Array:
        """The weighted mean of the rows, exact for a constant."""
        shifted = values - values[0]
        if self.weights is None:
            return values[0] + shifted.sum(axis=0) / self.weight_sum
        return values[0] + np.einsum("i,i...", self.weights, shifted) / self.weight_sum

    def sum_squares(self, values: Array) -> float:
        """Return Σ vᵢ valuesᵢ²."""
        weighted = values if self.weights is None else self.weights * values
        return float(np.einsum("i,i", weighted, values))

    @cached_property
    def center(self) -> float:
        return float(self.compute_mean(self.y))

    @cached_property
    def standard_deviations(self) -> Array:
        deviations = self.X - self.compute_mean(self.X)
        largest = np.abs(deviations).max(axis=0)  # squares of raw values could overflow
        largest[largest == 0] = 1
        result = largest * np.sqrt(self.compute_mean(np.square(deviations / largest)))
        return np.where(result > 0, result, 1.0)

    @cached_property
    def columns(self) -> Array:
        """(d, n), C-contiguous."""
        return np.ascontiguousarray(self.X.T)

    @cached_property
    def extremes(self) -> Indices:
        """(2, d): the row index of each feature's minimum, and of its maximum."""
        return np.array([self.columns.argmin(axis=1), self.columns.argmax(axis=1)])

    @cached_property
    def ranges(self) -> Array:
        minimum, maximum = np.take_along_axis(self.X, self.extremes, axis=0)
        return np.where(maximum > minimum, maximum - minimum, 1.0)

    @cached_property
    def extents(self) -> Array:
        """Each feature's approximate range, excluding extreme outliers and wide gaps."""
        ordered = np.sort(self.X[select_spread_rows(len(self), 512)], axis=0)
        steps = np.diff(ordered[np.linspace(0, len(ordered) - 1, 17).astype(int)], axis=0)
        typical = np.sort(steps, axis=0)[-4]
        return np.minimum(self.ranges, np.where(typical > 0, 24 * typical, np.inf))

    @cached_property
    def _deciles(self) -> Array:
        """The first, fifth and ninth, of each input."""
        n = len(self)
        return np.sort(self.X, axis=0)[[n // 10, n // 2, -1 - n // 10]]

    @property
    def medians(self) -> Array:
        return self._deciles[1]

    @cached_property
    def spreads(self) -> Array:
        """Each feature's standard deviation, capped at its interdecile range against outliers."""
        interdecile = self._deciles[2] - self._deciles[0]
        return np.minimum(self.standard_deviations, np.where(interdecile > 0, interdecile, np.inf))

    def take(self, rows: Indices | Mask) -> "TrainingData":
        weights = None if self.weights is None else self.weights[rows]
        folds = None if self.folds is None else self.folds[rows]
        return TrainingData(self.X[rows], self.y[rows], weights, folds)

    @cached_property
    def order_by_x(self) -> Indices:
        """The order along which the errors of one feature are correlated."""
        return argsort_stable(self.X[:, 0])

    def sort_by_x(self) -> "TrainingData":
        return replace(self.take(self.order_by_x), source=self.source)

    @cached_property
    def fold_rows(self) -> list[Indices]:
        assert self.folds is not None
        order = np.argsort(self.folds, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(self.folds[order])) + 1)

    @property
    def fold_splits(self) -> list[tuple[Indices, "TrainingData"]]:
        """Each fold's rows, and all the other rows."""
        memory.require_memory(
            len(self.fold_rows) * len(self) * (self.feature_count + 6),
            f"Cross-validation with {len(self.fold_rows):,} folds of {len(self):,} rows",
            'Use fewer folds, or criterion="loo".',
        )
        all_rows = np.arange(len(self))
        return [(rows, self.take(np.delete(all_rows, rows))) for rows in self.fold_rows]

    @cached_property
    def _order(self) -> Indices:
        return np.lexsort((self.row_weights, self.y, *self.X.T[::-1]))

    @cached_property
    def subsample_keys(self) -> Array:
        keys = self.tied_subsample_keys
        return subsampling.break_ties(keys) if self.breaks_key_ties else keys

    @property
    def tied_subsample_keys(self) -> Array:
        """The subsampling keys before ties are broken: equal rows have equal keys."""
        low, high = (np.append(bound(self.X, axis=0), bound(self.y)) for bound in (np.min, np.max))
        return subsampling.compute_keys(self.X, self.y, low, high)

    @cached_property
    def subsample_order(self) -> Indices:
        """All row indices, in the order that the module `subsampling` defines."""
        return np.argsort(self.subsample_keys)

    def shuffle_rows(self, seed: int) -> Indices:
        """Return a random permutation of the rows that does not depend on their input order."""
        return self._order[np.random.default_rng(seed).permutation(len(self))]

    def take_subsample(self, row_count: int) -> "TrainingData":
        """Return the first rows of `subsample_order`."""
        return self.take(subsampling.select_smallest(self.subsample_keys, row_count))

    def draw_subsample(self, row_count: int, seed: int) -> Indices:
        """Return random rows, which do not depend on the row order or on any chunking."""
        pool = subsampling.select_smallest(self.subsample_keys, subsampling.MAX_SUBSAMPLE_SIZE)
        return pool[np.random.default_rng(seed).permutation(len(pool))[:row_count]]

    def find_duplicate_groups(self) -> Indices | None:
        """Number the distinct rows, if duplicates among them would make noise look like signal."""
        return find_duplicate_groups(self.X, self.y)

    def merge_duplicates(self, groups: Indices | None) -> "TrainingData":
        return self if groups is None else self.source.merge_duplicates(self, groups)
