"""What a fit keeps of out-of-core data. This module does not import Dask."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from statlssvm_fast._compiled.banded import Series
from statlssvm_fast._data.binned import BinnedRows, make_binned_data
from statlssvm_fast._data.source import DataSource, StatisticKind
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels import Kernel
from statlssvm_fast._solvers.lowrank.features import FeatureMap
from statlssvm_fast._solvers.lowrank.moments import Moments
from statlssvm_fast._utils.typing import Array, Indices


class LoadedChunks(DataSource):
    """Dask arrays that were small enough to load. Their size must not change the fit's members."""

    has_row_results = False


class AggregatedPoints(NamedTuple):
    values: Array
    """Rows of x, weight and weighted y, sorted by x."""
    totals: Array
    """The number of rows that they represent, and their sums of v, vy and vy²."""


class Bins(NamedTuple):
    """One feature, for any bandwidth from `min_bandwidth` up. y is measured from `center`."""

    points: AggregatedPoints
    probe: AggregatedPoints
    min_bandwidth: float
    center: float
    span: float
    spacing: float = 0.0
    """A search stops at half of this bandwidth."""


@dataclass(eq=False)
class SufficientStatistics(DataSource):
    """Sums over all the rows. The training data that refer to it are a subsample."""

    row_count: int
    weight_sum: float
    log_weight_sum: float
    bins: Bins | None = None
    moments: list[tuple[FeatureMap, Moments]] = field(default_factory=list)
    """For the fit's own kernel, and then for that of its bands."""

    has_row_results = False
    supports_reweighting = False

    def count_rows(self, training: TrainingData) -> int:
        return self.row_count

    def sum_weights(self, training: TrainingData) -> float:
        return self.weight_sum

    def sum_log_weights(self, training: TrainingData) -> float:
        return self.log_weight_sum

    def supports(self, statistic: StatisticKind | None) -> bool:
        return statistic == ("bins" if self.bins else "moments")

    def make_series(self, training: TrainingData) -> Series:
        assert self.bins
        (values, totals), probe, min_bandwidth, center, span, spacing = self.bins
        if self.row_count != totals[0]:  # duplicates count once
            totals = np.append(self.row_count, totals[1:])
            probe = probe._replace(totals=np.append(len(probe.values), probe.totals[1:]))
        return Series.from_points(
            values, totals, *probe, min_bandwidth, center, span, spacing, self.log_weight_sum
        )

    def aggregate(self, training: TrainingData) -> TrainingData:
        if not self.bins:
            raise ValueError(
                "warp and trend need every row in memory for several inputs, and Dask arrays are "
                "only summed. Omit that option, or call .compute() on the arrays."
            )
        series = self.make_series(training)
        table, row_count, square_sum = series.make_bins(series.point_count)
        log_weight_sum = self.log_weight_sum * row_count / self.row_count
        source = BinnedRows(row_count, square_sum, log_weight_sum)
        return make_binned_data(table, source, series.center)

    def find_moments(self, kernel: Kernel) -> tuple[FeatureMap, Moments] | None:
        for features, moments in self.moments:
            is_same = np.allclose(features.kernel.bandwidth, kernel.bandwidth, rtol=1e-12, atol=0)
            if is_same and features.kernel.name == kernel.name:
                return features, moments
        return None

    def get_moments(self, compute: Callable, kernel: Kernel, training: Any, *rest: Any) -> Any:
        if match := self.find_moments(kernel):
            return match
        stored = [features.kernel.bandwidth.tolist() for features, _ in self.moments]
        raise ValueError(
            f"No sufficient statistics are stored for bandwidth={kernel.bandwidth.tolist()}; "
            f"stored bandwidths: {stored}. Refit from the Dask arrays."
        )

    def merge_duplicates(self, training: TrainingData, groups: Indices) -> TrainingData:
        """Merging duplicates changes no sum, so only the row count has to be estimated."""
        first_rows = np.unique(groups, return_index=True)[1]
        if len(first_rows) > 0.99 * len(training):
            return training
        # A distinct row is in the subsample if its key is below the sampled fraction.
        fraction = len(training) / self.row_count
        sampled_count = np.count_nonzero(training.tied_subsample_keys[first_rows] <= fraction)
        # A lower confidence limit, since every excess row would count as a noise-free replicate.
        estimate = int((sampled_count - 3 * sampled_count**0.5) / fraction)
        row_count = min(max(estimate, len(first_rows)), self.row_count)
        return replace(training, source=replace(self, row_count=row_count))

    def sum_squared_residuals(self, factorization: Any) -> float:
        """It is the derivative of yᵀα in gamma."""
        derivative = factorization.differentiate_in_gamma(lambda other: other.evidence_terms[0])
        return float(max(derivative, 0) / factorization.parameters.gamma)

    def select_band_bandwidth(self, requested: Array) -> Array:
        return requested if self.bins else self.moments[-1][0].kernel.bandwidth
