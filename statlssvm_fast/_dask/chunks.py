"""What a worker computes from one chunk of rows, and how the results of several chunks merge."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from statlssvm_fast._compiled.banded import BIN_TERMS, bin_rows
from statlssvm_fast._compiled.rows import RANKED_WEIGHT_COUNT
from statlssvm_fast._dask.sufficient_statistics import AggregatedPoints
from statlssvm_fast._data import subsampling
from statlssvm_fast._data.dataset import clean_rows, read_column, select_active_columns
from statlssvm_fast._data.subsampling import MAX_SUBSAMPLE_SIZE, select_smallest
from statlssvm_fast._data.tables import read_table
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._solvers.lowrank.features import FeatureMap
from statlssvm_fast._solvers.lowrank.moments import stream
from statlssvm_fast._utils import threads
from statlssvm_fast._utils.arrays import realign
from statlssvm_fast._utils.memory import TooLargeError
from statlssvm_fast._utils.typing import Array, Mask

MAX_POINT_COUNT = 2**23
_MAX_UNCOVERED_COUNT = 200


def reduce_chunk(compute: Callable[..., Any], chunk: Sequence[Any], *arguments: Any) -> Any:
    """Read a chunk and reduce it in one task, so that validated rows are never transferred."""
    X, y, weights, first_row, schema, is_encoded, drop_missing, weight_cap = chunk
    try:
        inputs = read_table(X, "X", None if is_encoded else schema)._replace(schema=schema)
        weights = None if weights is None else read_column(weights, "weights")
        rows = clean_rows(inputs, read_column(y, "y"), weights, drop_missing)
    except ValueError as error:
        raise ValueError(f"In the chunk that starts at row {first_row:,}: {error}") from None
    if rows.weights is not None:
        rows.weights = np.minimum(rows.weights, weight_cap)
    return compute(rows, *realign(arguments))


def collect_rows(rows: TrainingData) -> Array:
    """Return a table with the columns of X, then y, then the weight."""
    return np.column_stack([rows.X, rows.y, rows.row_weights])


class ChunkSummary(NamedTuple):
    row_count: int
    weight_sum: float
    log_weight_sum: float
    extremes: Array
    """The rows at which a feature or y is smallest or largest, as `collect_rows` lays them out."""
    largest_weights: Array


def _find_extreme_rows(columns: Sequence[Array]) -> Any:
    rows = [find(column) for column in columns if len(column) for find in (np.argmin, np.argmax)]
    return np.array(rows, np.intp)


def _select_largest(weights: Array) -> Array:
    return weights[select_smallest(-weights, RANKED_WEIGHT_COUNT)]


def summarize(rows: TrainingData) -> ChunkSummary:
    extremes = collect_rows(rows.take(_find_extreme_rows([*rows.X.T, rows.y])))
    largest = np.zeros(0) if rows.weights is None else _select_largest(rows.weights)
    return ChunkSummary(len(rows), rows.weight_sum, rows.log_weight_sum, extremes, largest)


def merge_summaries(parts: Sequence[ChunkSummary]) -> ChunkSummary:
    counts, weights, logs, tables, largest = zip(*parts, strict=True)
    table = np.vstack(tables)
    extremes = table[_find_extreme_rows(list(table.T[:-1]))]
    return ChunkSummary(
        sum(counts), sum(weights), sum(logs), extremes, _select_largest(np.concatenate(largest))
    )


def draw_subsample(rows: TrainingData, lower: Array, upper: Array) -> Array:
    """Return the rows of smallest subsample key, with the key as an extra column."""
    keys = subsampling.break_ties(subsampling.compute_keys(rows.X, rows.y, lower, upper))
    selected = select_smallest(keys, MAX_SUBSAMPLE_SIZE)
    return np.column_stack([collect_rows(rows.take(selected)), keys[selected]])


def merge_subsamples(parts: Sequence[Array]) -> Array:
    table = np.vstack(parts)
    table[:, -1] = subsampling.break_ties(table[:, -1])
    return table[select_smallest(table[:, -1], MAX_SUBSAMPLE_SIZE)]


class Preprocessing(NamedTuple):
    """From the caller's rows to training data, as `Dataset` describes it."""

    active: Mask | None
    unit: float
    center: float

    def apply(self, rows: TrainingData) -> TrainingData:
        y = rows.y if self.unit == 1 else rows.y / self.unit
        training = TrainingData(select_active_columns(rows.X, self.active), y, rows.weights)
        training.center = self.center
        return training


def compute_bins(
    rows: TrainingData, preprocessing: Preprocessing, width: float, probe_fraction: float
) -> list[AggregatedPoints]:
    """Return the points of all the rows, and of the probe."""
    training = preprocessing.apply(rows)
    parts = bin_rows(
        training.X, training.y, training.weights, training.center, width, probe_fraction
    )
    return [AggregatedPoints(*part) for part in parts]


def make_resolution_error() -> TooLargeError:
    return TooLargeError(
        f"The bandwidth is so narrow that the binned sums need over {MAX_POINT_COUNT:,} points. "
        "Give a wider bandwidth, or fit intervals of x separately."
    )


def _merge_points(parts: Sequence[AggregatedPoints], is_binned: bool) -> AggregatedPoints:
    values = np.vstack([part.values for part in parts])
    # A bin's last point shares its x with the next bin's first, and must stay separate from it.
    is_inner = [is_binned * (np.arange(1, len(part.values) + 1) % BIN_TERMS > 0) for part in parts]
    keys, indices = np.unique(values[:, 0] + 1j * np.concatenate(is_inner), return_inverse=True)
    if len(keys) > MAX_POINT_COUNT:
        raise make_resolution_error()
    sums = [np.bincount(indices, column, len(keys)) for column in values.T[1:]]
    totals = np.sum([part.totals for part in parts], axis=0)
    return AggregatedPoints(np.column_stack([keys.real, *sums]), totals)


def merge_bins(parts: Sequence[list[AggregatedPoints]], is_binned: bool) -> list[AggregatedPoints]:
    points, probes = zip(*parts, strict=True)
    return [_merge_points(points, is_binned), _merge_points(probes, is_binned=False)]


class ChunkMoments(NamedTuple):
    sums: Array
    uncovered: list[Array]
    """For each term, the worst-covered points, with the unexplained variance as an extra column."""


def compute_moments(
    rows: TrainingData, preprocessing: Preprocessing, features: FeatureMap
) -> ChunkMoments:
    if not len(rows):
        empty = np.zeros((0, len(features.kernel.bandwidth) + 1))
        return ChunkMoments(np.zeros((features.rank + 2,) * 2), [empty] * len(features.terms))
    with threads.limit_threads(1):  # there is a worker for each core
        sums, X, uncovered = stream(features, preprocessing.apply(rows))
    tables = [np.column_stack([X[indices], unexplained]) for indices, unexplained in uncovered]
    return merge_moments([ChunkMoments(sums, tables)])


def merge_moments(parts: Sequence[ChunkMoments]) -> ChunkMoments:
    tables = map(np.vstack, zip(*(part.uncovered for part in parts), strict=False))
    worst = [table[select_smallest(-table[:, -1], _MAX_UNCOVERED_COUNT)] for table in tables]
    return ChunkMoments(sum((part.sums for part in parts[1:]), parts[0].sums), worst)
