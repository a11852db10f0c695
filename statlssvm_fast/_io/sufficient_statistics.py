"""The entries of a model file that hold the sums of a fit to Dask arrays."""

import numpy as np

from statlssvm_fast._dask.sufficient_statistics import (
    AggregatedPoints,
    Bins,
    LoadedChunks,
    SufficientStatistics,
)
from statlssvm_fast._data.source import IN_MEMORY, DataSource
from statlssvm_fast._kernels import Kernel
from statlssvm_fast._solvers.lowrank.features import FeatureMap, TermFeatures
from statlssvm_fast._solvers.lowrank.moments import Moments
from statlssvm_fast._utils.typing import Array

_PREFIX = "sums_"


def make_entries(source: DataSource) -> dict[str, Array]:
    if not isinstance(source, SufficientStatistics):
        return {}
    entries = {"totals": np.array([source.row_count, source.weight_sum, source.log_weight_sum])}
    if source.bins:
        (values, totals), _, *measures, _ = source.bins
        entries |= {"points": values, "bins": np.append(totals, measures)}
    for k, (features, moments) in enumerate(source.moments):
        scalars = [features.capped, moments.weight, moments.mean_y, moments.squares]
        entries |= {
            f"{k}_scalars": np.array(scalars),
            f"{k}_bandwidth": features.kernel.bandwidth,
            f"{k}_moments": np.vstack([moments.gram, moments.means, moments.cross]),
        }
        for index, term in enumerate(features.terms):
            entries[f"{k}_term_{index}"] = np.hstack([term.inverse, term.landmarks])
    return {_PREFIX + name: array for name, array in entries.items()}


def pop_entries(entries: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    names = [name for name in entries if name.startswith(_PREFIX)]
    return {name.removeprefix(_PREFIX): entries.pop(name) for name in names}


def restore_source(
    entries: dict[str, np.ndarray], kernel: Kernel, has_row_results: bool
) -> DataSource:
    """Compiled loops trust these arrays, so every shape is checked."""
    if not entries:
        return IN_MEMORY if has_row_results else LoadedChunks()

    def read(name: str, *shape: int | None) -> Array:
        array = entries[name]
        matches = array.ndim == len(shape) and all(
            map(lambda a, b: b in (a, None), array.shape, shape)
        )
        if not (
            array.dtype == np.float64 and matches and array.size and np.abs(array).max() < 1e300
        ):
            raise ValueError(f'entry "{_PREFIX}{name}" is not finite float64 of shape {shape}')
        return np.require(array, requirements=["C", "A"])

    row_count, weight_sum, log_weight_sum = read("totals", 3)
    if not (2 <= row_count < 2**53 and weight_sum > 0):
        raise ValueError(f'entry "{_PREFIX}totals" has {row_count} rows of weight {weight_sum}')
    source = SufficientStatistics(int(row_count), weight_sum, log_weight_sum)
    if "points" in entries:
        values, bins = read("points", None, 3), read("bins", 7)
        if not (np.diff(values[:, 0]) >= 0).all() or bins[0] != row_count or not bins[4] >= 0:
            raise ValueError(f'entries "{_PREFIX}points" and "{_PREFIX}bins" are inconsistent')
        no_probe = AggregatedPoints(values[:0], np.zeros(4))
        source.bins = Bins(AggregatedPoints(values, bins[:4]), no_probe, *bins[4:])
    while f"{(k := len(source.moments))}_scalars" in entries:
        is_capped, weight, mean_y, squares = read(f"{k}_scalars", 4)
        stored = kernel.with_values(bandwidth=read(f"{k}_bandwidth", len(kernel.bandwidth)))
        terms = []
        for index, term in enumerate(stored.terms):
            rank = len(entries[f"{k}_term_{index}"])
            table = read(f"{k}_term_{index}", rank, rank + len(term.kernel.bandwidth))
            terms.append(
                TermFeatures(term, table[:, rank:].copy(), table[:, :rank].copy(order="F"))
            )
        features = FeatureMap(stored, terms, bool(is_capped))
        table = read(f"{k}_moments", features.rank + 2, features.rank)
        moments = Moments(weight, table[-2], mean_y, table[:-2].copy(order="F"), table[-1], squares)
        source.moments.append((features, moments))
    return source
