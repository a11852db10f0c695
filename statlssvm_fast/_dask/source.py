"""Dask arrays as a data source: each statistic takes one pass over their chunks."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed

from statlssvm_fast._compiled.banded import BINS_PER_BANDWIDTH
from statlssvm_fast._dask import chunks
from statlssvm_fast._dask.sufficient_statistics import Bins, SufficientStatistics
from statlssvm_fast._data.dataset import read_column
from statlssvm_fast._data.tables import check_aligned, read_table
from statlssvm_fast._kernels import Kernel
from statlssvm_fast._solvers.lowrank.features import FeatureMap
from statlssvm_fast._solvers.lowrank.moments import Pass
from statlssvm_fast._utils import progress
from statlssvm_fast._utils.arrays import realign
from statlssvm_fast._utils.typing import Array

_MERGE_FAN_IN = 8
_PROBE_ROW_COUNT = 32_768
# The tasks of the shuffle methods whose output order differs between executions.
_UNORDERED_SHUFFLE = re.compile("diskshuffle|p2pshuffle|hashjoinp2p|shuffle-barrier")


def _check_row_order(arrays: dict[str, da.Array]) -> None:
    """Reject arrays that come from separate shuffles of a frame, whose row orders differ."""
    shuffles = {
        name: {
            layer
            for key in array.__dask_graph__()
            if _UNORDERED_SHUFFLE.match(layer := str(key[0] if isinstance(key, tuple) else key))
        }
        for name, array in arrays.items()
    }
    for name, layers in shuffles.items():
        if layers != shuffles["X"]:
            raise ValueError(
                f"X and {name} come from separate shuffles of a Dask frame, so their rows would be "
                "paired at random. Call frame = frame.persist() first, or slice both from one "
                "frame.to_dask_array()."
            )


class ChunkReader:
    """The chunks of X, y and the weights, split at the same rows."""

    def __init__(self, X: Any, y: Any, weights: Any, drop_missing: bool) -> None:
        inputs = {"X": X, "y": y} | ({} if weights is None else {"weights": weights})
        tables = {
            name: read_table(data, name) if name == "X" else read_column(data, name)
            for name, data in inputs.items()
            if not isinstance(data, da.Array)
        }
        for table, other in pairwise(tables.values()):
            check_aligned(table, other)
        arrays = [
            da.from_array(tables[name].values) if name in tables else data
            for name, data in inputs.items()
        ]
        _check_row_order(dict(zip(inputs, arrays, strict=True)))
        arrays = [a.copy().compute_chunk_sizes() if np.isnan(a.size) else a for a in arrays]
        for name, array in zip(inputs, arrays, strict=True):
            if array.ndim not in (1, 2) or len(array) != len(arrays[0]):
                raise ValueError(
                    f"X has shape {arrays[0].shape} and {name} has shape {array.shape}: they "
                    "need one or two axes, and the same number of rows."
                )
        reference = next(k for k, name in enumerate(inputs) if name not in tables)
        sizes = arrays[reference].chunks[0]
        blocks = [a.rechunk((sizes, -1)[: a.ndim]).to_delayed().ravel() for a in arrays]
        blocks += [[None] * len(sizes)] * (weights is None)
        self.schema = (tables.get("X") or read_table(arrays[0][:1000].compute(), "X")).schema
        self.response_names = tables["y"].schema.names if "y" in tables else None
        self.weight_cap = np.inf
        self.chunks = [
            [*chunk, int(start), self.schema, "X" in tables, drop_missing]
            for *chunk, start in zip(*blocks, np.cumsum([0, *sizes[:-1]]), strict=True)
        ]

    def reduce(
        self, compute: Callable[..., Any], merge: Callable[..., Any], *arguments: Any
    ) -> Any:
        """Run one pass. Results merge in a fixed tree, so a retried task changes nothing."""
        progress.report_step("passing over the chunks")
        shared = [delayed(argument, traverse=False) for argument in arguments]
        parts = [
            delayed(chunks.reduce_chunk)(compute, [*chunk, self.weight_cap], *shared)
            for chunk in self.chunks
        ]
        while len(parts) > 1:
            groups = range(0, len(parts), _MERGE_FAN_IN)
            parts = [delayed(merge)(parts[k : k + _MERGE_FAN_IN]) for k in groups]
        return realign(parts[0].compute())


@dataclass(eq=False, kw_only=True)
class DaskSource(SufficientStatistics):
    """Computes the statistics that a solver asks for, while the chunks are available."""

    reader: ChunkReader
    preprocessing: chunks.Preprocessing

    def compute_bins(self, width: float, span: float, spacing: float) -> Bins:
        """Replace the bins. With a `width` of 0, collect the distinct x themselves."""
        width = width and 2.0 ** np.floor(np.log2(width))  # a power of two divides x exactly
        probe_fraction = min(_PROBE_ROW_COUNT / self.row_count, 1 / 16)
        merge = partial(chunks.merge_bins, is_binned=bool(width))
        points, probe = self.reader.reduce(
            chunks.compute_bins, merge, self.preprocessing, width, probe_fraction
        )
        self.bins = Bins(
            points, probe, BINS_PER_BANDWIDTH * width, self.preprocessing.center, span, spacing
        )
        return self.bins

    def select_band_bandwidth(self, requested: Array) -> Array:
        return requested

    def get_moments(self, compute: Callable, kernel: Kernel, training: Any, *rest: Any) -> Any:
        # Uncovered points, which are indexed after the subsample.
        extra_points: dict[tuple[float, ...], int] = {}

        def get_index(point: Array) -> int:
            return len(training) + extra_points.setdefault(tuple(point), len(extra_points))

        def run_pass(features: FeatureMap, *_: Any) -> Pass:
            sums, tables = self.reader.reduce(
                chunks.compute_moments, chunks.merge_moments, self.preprocessing, features
            )
            uncovered = [
                (np.array([get_index(row[:-1]) for row in table], np.intp), table[:, -1])
                for table in tables
            ]
            points = np.reshape(list(extra_points), (-1, training.feature_count))
            return np.array(sums, order="F"), np.vstack([training.X, points]), uncovered

        if not (moments := self.find_moments(kernel)):
            moments = compute(kernel, training, *rest, run_pass)
            self.moments = [*self.moments[-1:], moments]
        return moments
