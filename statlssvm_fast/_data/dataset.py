"""A validated copy of the caller's data, and its mapping to and from the training data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statlssvm_fast._compiled.columns import compute_ranges, is_all_finite
from statlssvm_fast._compiled.rows import compute_weight_cap
from statlssvm_fast._data.containers import collect_together
from statlssvm_fast._data.tables import Schema, Table, check_aligned, read_complete, read_numbers
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._utils.typing import Array, Indices, Mask

_DROP_ADVICE = ' Fill them in, or pass missing="drop" to leave those rows out.'
_NEGLIGIBLE_WEIGHT = 1e-100  # relative to the largest; the inverse of a smaller one may overflow


@dataclass(eq=False)
class Dataset:
    """All the caller's rows, in their order and units.

    `complete` marks the rows with no missing value, `used` lists those of positive weight in
    training order, and `active` marks the features that the fit uses. Each is None if it would
    select everything. The training y is divided by `unit`, a power of two that is 1 unless
    squares of y would overflow or underflow.
    """

    X: Array
    y: Array
    weights: Array | None
    schema: Schema
    response: str | None
    complete: Mask | None
    used: Indices | None
    active: Mask | None
    unit: float
    training: TrainingData

    @property
    def names(self) -> tuple[str, ...]:
        width = self.X.shape[1]
        return self.schema.names or (("x",) if width == 1 else tuple(f"x{k}" for k in range(width)))

    def take(self, rows: Indices) -> "Dataset":
        """Return a copy whose training data are the training rows `rows`, in that order."""
        used = rows if self.used is None else self.used[rows]
        return replace(self, used=used, training=self.training.take(rows))

    def with_weights(self, weights: Array) -> "Dataset":
        """Return a copy with `weights` on the training rows."""
        weights = np.where(weights > _NEGLIGIBLE_WEIGHT * weights.max(), weights, 0.0)
        result = replace(
            self,
            weights=self.expand_used_rows(weights),
            training=replace(self.training, weights=weights),
        )
        return result if weights.all() else result.take(np.flatnonzero(weights))

    def read_points(self, X: Any, argument: str = "X") -> Array:
        """Return new rows with all features, encoded as `self.X` is."""
        return read_complete(X, argument, self.schema).values

    def select_active(self, X: Array) -> Array:
        """Return the active columns of `X`."""
        return select_active_columns(X, self.active)

    def select_active_values(self, values: Array) -> Array:
        if self.active is None:
            return values
        return values[self.active] if self.active.any() else np.ones(1)

    def expand_features(self, values: Array, inactive: float) -> Array:
        """Expand the last axis from the active features to all, filling with `inactive`."""
        if self.active is None:
            return values.copy()
        result = np.full((*values.shape[:-1], len(self.active)), inactive)
        result[..., self.active] = values[..., : self.active.sum()]
        return result

    def stack_derivatives(self, derivatives: Sequence[Array]) -> Array:
        """Stack one (m,) array per active feature into (m, d), or (m,) for one feature."""
        values = self.expand_features(np.stack(derivatives, axis=1), 0.0)
        return values[:, 0] if values.shape[1] == 1 else values

    def expand_used_rows(self, values: Array) -> Array:
        """Expand the last axis from the training rows to the caller's, filling with zero."""
        if self.used is None:
            return values
        result = np.zeros((*values.shape[:-1], len(self.y)))
        result[..., self.used] = values
        return result

    def select_used(self, values: Any) -> Any:
        """Select the training rows from the caller's, along the first axis."""
        return values if self.used is None else values[self.used]

    @property
    def complete_X(self) -> Array:
        return self.X if self.complete is None else self.X[self.complete]

    def mask_dropped_rows(self, values: Array) -> Array:
        return values if self.complete is None else np.where(self.complete, values, np.nan)

    def expand_complete_rows(self, values: Array) -> Array:
        """Expand the first axis from the complete rows to the caller's, filling with NaN."""
        if self.complete is None:
            return values
        result = np.full((len(self.y), *values.shape[1:]), np.nan)
        result[self.complete] = values
        return result


def select_active_columns(X: Array, active: Mask | None) -> Array:
    if active is None:
        return X
    # With no active feature, substitute a constant one, for which every solver fits the mean.
    return np.ascontiguousarray(X[:, active]) if active.any() else np.zeros((len(X), 1))


def read_column(data: Any, argument: str) -> Table:
    table = read_numbers(data, argument)
    if table.values.shape[1] != 1:
        advice = " To fit each column by itself, use fit_columns." * (argument == "y")
        raise ValueError(
            f"{argument} must have shape (n,) or (n, 1), but has {table.values.shape}.{advice}"
        )
    return table


def _find_used_rows(weights: Array | None, complete: Mask | None) -> Indices | None:
    usable = complete
    if weights is not None:
        if (negative := np.flatnonzero(weights < 0)).size:
            row = negative[0]
            raise ValueError(f"weights must not be negative, but is {weights[row]} in row {row}.")
        usable = weights > 0 if complete is None else (weights > 0) & complete
        if len(weights) and not np.any(weights > 0):
            raise ValueError("weights are all zero: at least 2 must be positive.")
        largest = np.max(weights, initial=1e-100, where=usable)
        if usable.any() and not 1e-100 < largest < 1e100:
            raise ValueError(
                "The largest of the weights must be from 1e-100 to 1e100: rescale them."
            )
        usable &= weights > _NEGLIGIBLE_WEIGHT * largest
    return None if usable is None or usable.all() else np.flatnonzero(usable)


def clean_rows(X: Table, y: Table, weights: Table | None, drop_missing: bool) -> TrainingData:
    """Return the complete rows of positive weight. The result may be empty."""
    tables = [X, y] if weights is None else [X, y, weights]
    training = TrainingData(
        X.values, y.values[:, 0], None if weights is None else weights.values[:, 0]
    )
    is_finite = all(is_all_finite(table.values) for table in tables)
    complete = None if is_finite else _find_complete_rows(tables, drop_missing)
    if training.weights is not None and not np.nan_to_num(training.weights).any():
        return training.take(np.zeros(0, np.intp))
    used = _find_used_rows(training.weights, complete)
    return training if used is None else training.take(used)


def _find_complete_rows(tables: list[Table], drop_missing: bool) -> Mask:
    masks = [table.find_missing_rows(drop_missing, _DROP_ADVICE) for table in tables]
    return ~np.any(masks, axis=0)


def _check_ranges(table: Table, spans: list[float]) -> None:
    for column, span in enumerate(spans):
        if span > 1e290 or 0 < span < 1e-290:
            raise ValueError(
                f"{table.describe(column)} has a range of {span:g}, too near the limits of "
                "float64: rescale it."
            )


def make_dataset(
    X: Table,
    y: Table,
    weights: Table | None,
    drop_missing: bool,
    ignored: Mask | None = None,
    gamma: float | None = None,
) -> Dataset:
    """Validate the tables against each other. `ignored` marks features to treat as constant.

    A fixed ``gamma`` raises the cap on extreme weights.
    """
    check_aligned(X, y)
    spans, y_span = compute_ranges(X.values), compute_ranges(y.values)
    is_finite = spans is not None and y_span is not None
    tables, weight_values = [X, y], None
    if weights is not None:
        for table in tables:
            check_aligned(table, weights)
        tables.append(weights)
        weight_values = weights.values[:, 0]
        is_finite = is_finite and is_all_finite(weights.values)
    complete = None if is_finite else _find_complete_rows(tables, drop_missing)

    used = _find_used_rows(weight_values, complete)
    if weight_values is not None:
        positive = weight_values if used is None else weight_values[used]
        if len(positive) and (cap := compute_weight_cap(positive, gamma or 0)) < positive.max():
            weight_values = np.minimum(weight_values, cap)
    training = TrainingData(X.values, y.values[:, 0], weight_values)
    if used is not None:
        training = training.take(used)
        spans, y_span = compute_ranges(training.X), compute_ranges(training.y[:, None])
    if len(training) < 2:
        qualifier = "" if used is None else " that are complete and of positive weight"
        raise ValueError(f"A fit needs at least 2 rows{qualifier}, but got n = {len(training)}.")
    assert spans is not None
    assert y_span is not None
    _check_ranges(X, spans)
    _check_ranges(y, y_span)

    active = None
    if ignored is not None or 0 in spans:
        active = np.greater(spans, 0) & (True if ignored is None else ~ignored)
        training.X = select_active_columns(training.X, active)
    unit, size = 1.0, y_span[0]
    if size and not 1e-30 < size < 1e30:
        unit = 2.0 ** round(math.log2(size))
        training.y = training.y / unit
    training.is_degenerate = not size or (active is not None and not active.any())
    response = y.schema.names[0] if y.schema.names else None
    return Dataset(
        X.values, y.values[:, 0], weight_values, X.schema, response,
        complete, used, active, unit, training,
    )  # fmt: skip


def read_curve(x: Any, y: Any, least: int) -> Dataset:
    """Read one feature and its response, with no missing values and at least `least` rows."""
    x, y = collect_together({"x": x, "y": y})
    table = read_complete(x, "x")
    if table.values.shape[1] != 1:
        raise ValueError(f"x must be one input, but has shape {table.values.shape}.")
    if len(table.values) < least:
        raise ValueError(f"At least {least} rows are needed, but n = {len(table.values)}.")
    response = read_column(y, "y")
    if not is_all_finite(response.values):
        response.find_missing_rows(allowed=False)
    return make_dataset(table, response, None, drop_missing=False)
