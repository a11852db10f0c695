"""Correlated errors in a long series, at far less than a search on all its rows.

Two windows decide whether the errors are correlated, and one model on all the rows measures them.
The rest of the model is then chosen on bins, whose errors are nearly independent.
"""

from statlssvm_fast._compiled.banded import Series
from statlssvm_fast._data.binned import BinnedRows, make_binned_data
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._noise.autoregression import Autoregression
from statlssvm_fast._noise.local_scale import is_noise_free
from statlssvm_fast._solvers import Parameters
from statlssvm_fast._tuning.binned_models import (
    ALL_POINTS,
    BinnedModels,
    Candidate,
    make_binned_models,
)

WINDOW_SIZE = 2000
_MIN_WINDOW_GAIN = 4.0
_MIN_BIN_COUNT = 200
_CORRELATION_LENGTHS_PER_BIN = 4


def _fit_window(rows: BinnedModels, start: int) -> tuple[float, Parameters]:
    """Return the gain in deviance from correlated errors, and the model with them."""
    table = rows.table[:, start : start + WINDOW_SIZE]
    window = BinnedModels(table, BinnedRows(table.shape[1], 0.0), max_rate=table.shape[1] / 2)
    independent = window.optimize_from_scan(window.make_default_start())
    correlated = window.add_correlation(independent)
    return independent.deviance - correlated.deviance, window.decode(correlated)


def fit_correlated_rows(series: Series) -> tuple[BinnedModels, Candidate] | None:
    """Return all the rows and an optimum with correlated errors, if two windows favor those."""
    rows = make_binned_models(series, ALL_POINTS)
    if series.is_binned or rows.count < WINDOW_SIZE or is_noise_free(*rows.table[:2]):
        return None
    for fraction in (0.25, 0.75):
        gain, parameters = _fit_window(rows, int(fraction * (rows.count - WINDOW_SIZE)))
        if gain < _MIN_WINDOW_GAIN:
            return None
    start = rows.encode(parameters)
    return rows, rows.optimize_from_scan(start)


def get_variance_inflation(correlation: Autoregression) -> float:
    """Return the variance of a long mean of the errors, over that of independent ones."""
    return float(correlation.filters[-1].sum() ** -2)


def count_independent_bins(row_count: int, correlation: Autoregression) -> int:
    length = _CORRELATION_LENGTHS_PER_BIN * max(get_variance_inflation(correlation), 1)
    return max(_MIN_BIN_COUNT, int(row_count / length))


def decorrelate(series: Series, correlation: Autoregression, noise_variance: float) -> TrainingData:
    """Return bins with independent errors, on which a smooth curve has the same evidence."""
    table, _, _ = series.make_bins(count_independent_bins(series.row_count, correlation))
    table[2] /= get_variance_inflation(correlation)
    added_count = 30 * table.shape[1]  # so many rows fix the noise variance, which is known
    source = BinnedRows(table.shape[1] + added_count, noise_variance * added_count)
    return make_binned_data(table, source, series.center)
