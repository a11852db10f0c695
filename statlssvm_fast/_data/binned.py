"""The bins of one feature as training data, on which a solver is independent of the row count."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statlssvm_fast._compiled.banded import Series
from statlssvm_fast._data.source import DataSource, StatisticKind
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._utils.typing import Array


@dataclass(eq=False)
class BinnedRows(DataSource):
    """The source of training data whose rows are the weighted means of bins, sorted by x."""

    row_count: float
    """One less for each bin whose slope has been removed from `within_square_sum`."""
    within_square_sum: float
    log_weight_sum: float = 0.0

    is_binned = True

    def get_within_square_sum(self) -> float:
        return self.within_square_sum

    def count_rows(self, training: Any) -> int:
        return int(self.row_count)

    def sum_log_weights(self, training: Any) -> float:
        return self.log_weight_sum

    def supports(self, statistic: StatisticKind | None) -> bool:
        return statistic == "bins"

    def make_series(self, training: Any) -> Series:
        center, weights = training.center, training.weights
        points = np.empty((len(weights), 3))
        points[:, 0], points[:, 1] = training.X[:, 0], weights
        points[:, 2] = weights * (y := training.y - center)
        square_sum = np.einsum("i,i", points[:, 2], y) + self.within_square_sum
        totals = np.array([self.row_count, training.weight_sum, points[:, 2].sum(), square_sum])
        return Series.from_points(
            points, totals, points[:0], np.zeros(4), 0, center, 0, 0, self.log_weight_sum
        )

    def sum_squared_residuals(self, factorization: Any) -> float:
        return super().sum_squared_residuals(factorization) + self.within_square_sum


def make_binned_data(table: Array, source: BinnedRows, center: float = 0.0) -> TrainingData:
    """`table` holds x, y − `center` and the weights as rows."""
    return TrainingData(table[0][:, None], table[1] + center, table[2], source=source)
