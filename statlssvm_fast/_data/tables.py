"""Conversion of any container of columns to a newly allocated float64 matrix."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from statlssvm_fast._compiled.columns import is_all_finite
from statlssvm_fast._data.columns import (
    PLAIN,
    Column,
    ColumnEncoding,
    FitInputs,
    encode,
    get_zone_name,
    make_categorical_error,
    make_nested_error,
)
from statlssvm_fast._data.containers import convert_container, get_row_index, is_instance_of
from statlssvm_fast._utils.typing import Array, Mask


class Schema(NamedTuple):
    """The names and encodings of a table's columns, with which later input is read."""

    names: tuple[str, ...] | None
    encodings: tuple[ColumnEncoding, ...]

    @property
    def origins(self) -> Array:
        """The offset that was subtracted from each column."""
        return np.array([float(encoding.origin) for encoding in self.encodings])


class Table(NamedTuple):
    argument: str
    values: Array
    """(n, d), C-contiguous, NaN where missing."""
    schema: Schema
    row_index: Any = None
    """pandas' row index, if there was one."""

    def describe(self, column: int) -> str:
        return _describe_column(self.argument, self.schema.names, column, self.values.shape[1])

    def find_missing_rows(self, allowed: bool, advice: str = "") -> Mask:
        """Mark the rows with NaN. Raise for infinity, and for NaN unless `allowed` is true."""
        mask = np.isinf(self.values)
        kind = "infinite"
        if not mask.any():
            mask, kind = np.isnan(self.values), "missing (NaN, None, NaT or masked)"
            if allowed or not mask.any():
                return np.asarray(mask.any(axis=1))
        else:
            advice = ""
        column = int(mask.any(axis=0).argmax())
        count = int(mask[:, column].sum())
        raise ValueError(
            f"{self.describe(column)} has {count} {kind} value{'s' * (count > 1)}, the first in "
            f"row {mask[:, column].argmax()} (counting from 0).{advice}"
        )


def _describe_column(argument: str, names: Sequence[str] | None, column: int, width: int) -> str:
    if names:
        return f"Column {names[column]!r} of {argument}"
    return argument if width == 1 else f"Column {column} of {argument}"


def _is_plain(array: Any) -> bool:
    """Return whether `array` is a plain numeric array that float64 represents exactly."""
    if type(array) not in (np.ndarray, np.memmap):
        return False
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind in "iu" and size == 8:
        return not array.size or max(-int(array.min()), int(array.max())) <= 2**53
    return kind in "biuf" and size <= 8


def _read_series(series: Any, label: str) -> Column:
    if isinstance(series, Column):
        return series
    series = convert_container(series)
    if isinstance(series, FitInputs) and series.dtype.kind == "M" and series.ndim == 1:
        return Column(np.asarray(series), "UTC")
    if isinstance(getattr(series, "dtype", None), np.dtype) and series.ndim == 1:
        return Column(np.asanyarray(series))
    import narwhals as nw

    series = nw.from_native(series, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        array = _convert_to_array(series, label)
        if array.ndim != 1:
            raise ValueError(f"{label} must be one column, but has shape {array.shape}.")
        return Column(array)
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        raise make_categorical_error(label)
    if dtype.is_nested():
        raise make_nested_error(label, f"values of type {dtype}")
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        in_utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Column(in_utc.to_numpy(), get_zone_name(dtype.time_zone))
    if dtype.is_integer():  # a conversion to float would round large integers
        return Column(
            np.ma.masked_array(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
        )
    return Column(series.to_numpy())


def _convert_to_array(data: Any, argument: str) -> np.ndarray:
    sparse = sys.modules.get("scipy.sparse")
    if sparse is not None and sparse.issparse(data):
        raise ValueError(f"{argument} is a sparse matrix; pass {argument}.toarray().")
    if isinstance(data, np.ma.MaskedArray | FitInputs):
        return data
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{argument} is not a rectangular table: {error}") from None
    if array.dtype.kind in "USMm" and isinstance(data, list | tuple):
        return np.array(data, dtype=object)  # NumPy casts the numbers in a mixed list
    return array


def _get_named_columns(data: Any) -> tuple[list[Any], list[Any]] | None:
    """The names and columns of a data frame, a mapping or a structured array."""
    if isinstance(data, np.ndarray):
        names = list(data.dtype.names or ())
        return (names, [data[name] for name in names]) if names else None
    if isinstance(data, Mapping):
        return list(data), list(data.values())
    if hasattr(data, "iloc") and data.ndim == 2:
        return list(data.columns), [column for _, column in data.items()]
    if hasattr(type(data), "columns"):
        import narwhals as nw

        frame = nw.from_native(data, pass_through=True)
        frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
        if isinstance(frame, nw.DataFrame):
            return frame.columns, list(frame.iter_columns())
    return None


def _convert_to_matrix(array: np.ndarray, argument: str, like: Schema | None) -> np.ndarray:
    width = len(like.encodings) if like else 1
    if array.ndim == 0 and like and width == 1:
        return array.reshape(1, 1)
    if array.ndim == 1 and (width == 1 or len(array) in (0, width)):
        return array.reshape(-1, width)
    if array.ndim == 2 and (like is None or array.shape[1] == width):
        return array
    if like:
        raise ValueError(f"{argument} has shape {array.shape}, but shape (m, {width}) is needed.")
    actual = f"shape {array.shape}" if array.ndim else f"the single {type(array.item()).__name__}"
    raise ValueError(f"{argument} must have shape (n,) or (n, d), but got {actual}.")


def _select_columns(names: list[str], columns: list[Any], argument: str, like: Schema) -> list[Any]:
    for name in like.names or ():
        if name not in names:
            raise ValueError(f"{argument} has no column {name!r}; it has {names}.")
    return [columns[names.index(name)] for name in like.names or ()]


def _split_columns(data: Any, argument: str, like: Schema | None) -> tuple[list[str] | None, Any]:
    """Return the column names, and either a list of columns or a matrix."""
    width = len(like.encodings) if like else 1
    named = _get_named_columns(data)
    if named is None and width > 1 and like and like.names and hasattr(data, "iloc"):
        named = list(data.index), [Column(np.array([item], object)) for item in data]  # one row
    if named is not None:
        names, columns = [str(name) for name in named[0]], named[1]
        if len(set(names)) < len(names):
            repeated = max(names, key=names.count)
            raise ValueError(f"{argument} has more than one column named {repeated!r}.")
        if like and like.names:
            return list(like.names), _select_columns(names, columns, argument, like)
        if like and len(columns) != width:
            raise ValueError(f"{argument} has {len(columns)} columns, but the fit has {width}.")
        return names, columns
    if width == 1 and hasattr(data, "to_frame") and getattr(data, "nlevels", 1) == 1:
        name = getattr(data, "name", None)
        series = data.to_series() if hasattr(data, "nlevels") else data  # a pandas Index
        return (None if name is None or name == "" else [str(name)]), [series]
    if width == 1 and is_instance_of(data, "pyarrow", "ChunkedArray"):
        return None, [data]
    if type(data).__name__ == "Categorical":
        raise make_categorical_error(argument)
    return None, _convert_to_matrix(_convert_to_array(data, argument), argument, like)


def check_indexes(name: str, index: Any, other_name: str, other_index: Any) -> None:
    if not (index is None or other_index is None or index.equals(other_index)):
        raise ValueError(
            f"The indexes of {name} and {other_name} differ, so their rows may be "
            "misaligned. Align them, or pass .to_numpy() to match rows by position."
        )


def _find_row_index(data: Any, argument: str) -> Any:
    """Return the row index of a container. The columns of a mapping must all have the same."""
    if not isinstance(data, Mapping):
        return get_row_index(data)
    indexes = {f"{argument}[{name!r}]": get_row_index(column) for name, column in data.items()}
    labeled = [(name, index) for name, index in indexes.items() if index is not None]
    for other in labeled[1:]:
        check_indexes(*labeled[0], *other)
    return labeled[0][1] if labeled else None


def read_table(data: Any, argument: str, like: Schema | None = None) -> Table:
    """Read a container. If `like` is given, select its columns and apply its encodings."""
    columns: Any
    index = None
    if _is_plain(data):
        names, columns = None, _convert_to_matrix(data, argument, like)
    elif type(data) is Table:  # from an adapter that has read it
        return data
    else:
        names, columns = _split_columns(convert_container(data), argument, like)
        index = _find_row_index(data, argument)
    if isinstance(columns, FitInputs) and columns.dtype.kind == "f":
        columns = np.asarray(columns)
        if like:
            return Table(argument, np.array(columns - like.origins, order="C"), like)
    if _is_plain(columns):
        encodings = (PLAIN,) * columns.shape[1]
        if encodings and (like is None or like.encodings == encodings):
            values = np.array(columns, np.float64, order="C")
            return Table(argument, values, Schema(None, encodings), index)

    if isinstance(columns, np.ndarray):
        columns = list(columns.T)
    if not columns:
        raise ValueError(f"{argument} has no columns.")
    encoded = []
    for k, column in enumerate(columns):
        label = _describe_column(argument, names, k, len(columns))
        typed, encoding = _read_series(column, label), like.encodings[k] if like else None
        if _is_plain(typed.values) and encoding in (None, PLAIN):
            encoded.append((typed.values, PLAIN))
        else:
            encoded.append(encode(typed, label, encoding))
    arrays, encodings = zip(*encoded, strict=True)
    if len(lengths := {len(array) for array in arrays}) > 1:
        raise ValueError(f"The columns of {argument} differ in length: {sorted(lengths)}.")
    values = np.empty((len(arrays[0]), len(arrays)))
    np.stack(arrays, axis=1, out=values)
    schema = Schema(tuple(names) if names else None, encodings)
    return Table(argument, values, schema, index)


def read_complete(data: Any, argument: str, like: Schema | None = None) -> Table:
    """Read a table, and raise if any value is missing or infinite."""
    table = read_table(data, argument, like)
    if not is_all_finite(table.values):
        table.find_missing_rows(allowed=False)
    return table


def read_numbers(data: Any, argument: str) -> Table:
    """Read a table that must be numeric, such as responses or weights."""
    table = read_table(data, argument)
    for k, encoding in enumerate(table.schema.encodings):
        if encoding.kind != "number":
            raise ValueError(f"{table.describe(k)} holds {encoding.kind}s, but must hold numbers.")
        if encoding.origin:
            table.values[:, k] += encoding.origin
    return table


def check_aligned(table: Table, other: Table) -> None:
    """Raise unless both tables have the same row count and row index."""
    if len(table.values) != len(other.values):
        first, second = (
            f"{item.argument} has shape {item.values.shape[: 1 + (item.values.shape[1] > 1)]}"
            for item in (table, other)
        )
        raise ValueError(f"{first} and {second}: they need the same number of rows.")
    if table.row_index is not None:
        check_indexes(table.argument, table.row_index, other.argument, other.row_index)
