"""Where the rows of a fit are: in memory, in Dask chunks, or reduced to stored statistics."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, TypeAlias, TypeVar

import numpy as np

from statlssvm_fast._compiled.banded import Series
from statlssvm_fast._utils.typing import Array, Indices

StatisticKind: TypeAlias = Literal["bins", "moments"]
T = TypeVar("T")


class DataSource:
    """The operations that need every row. This base class is for rows that are all in memory.

    Each method takes the `TrainingData` that refers to this source. For an out-of-core source,
    that holds only a subsample.
    """

    has_row_results: ClassVar[bool] = True
    supports_reweighting: ClassVar[bool] = True
    is_binned: ClassVar[bool] = False

    def get_within_square_sum(self) -> float:
        """Return the weighted sum of squares of y within the training rows, if they are bins."""
        return 0.0

    def aggregate(self, training: Any) -> Any:
        """Return training data in memory that represent all the rows: these, or their bins."""
        return training

    def count_rows(self, training: Any) -> int:
        return len(training.y)

    def sum_weights(self, training: Any) -> float:
        return training.weight_sum

    def sum_log_weights(self, training: Any) -> float:
        return 0.0 if training.weights is None else float(np.log(training.weights).sum())

    def supports(self, statistic: StatisticKind | None) -> bool:
        """Return whether a solver that reads this statistic can run. None means the rows."""
        return True

    def make_series(self, training: Any) -> Series:
        return Series(training.X, training.y, training.weights)

    def get_moments(self, compute: Callable[..., T], kernel: Any, training: Any, *rest: Any) -> T:
        """Return a feature map and its moments. `compute` produces them from rows in memory."""
        return compute(kernel, training, *rest)

    def merge_duplicates(self, training: Any, groups: Indices) -> Any:
        """Return training data in which each group of duplicate rows counts once."""
        distinct = training.take(np.unique(groups, return_index=True)[1])
        distinct.weights = np.bincount(groups, training.row_weights).astype(float)
        return distinct

    def sum_squared_residuals(self, factorization: Any) -> float:
        residuals = factorization.residuals
        return float(np.einsum("i,i", factorization.apply_precision(residuals), residuals))

    def select_band_bandwidth(self, requested: Array) -> Array:
        """Return the bandwidth nearest to `requested` at which bands can refit."""
        return requested

    def require_rows(self, result: str) -> None:
        """Raise if the per-row `result` is unavailable."""
        if not self.has_row_results:
            raise ValueError(
                f"A fit of Dask arrays has no per-row results, and so no {result}. Use "
                "predict(X), which is lazy for a Dask array, or band(X)."
            )


IN_MEMORY = DataSource()
