"""The encoding of a column of any type as float64, reusable for later input."""

import datetime as dt
import numbers
import time
from decimal import Decimal
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from statlssvm_fast._utils.typing import Array

Kind: TypeAlias = Literal["number", "date", "duration"]

_MAX_EXACT_INTEGER = 2**53
_SECOND = np.timedelta64(1, "s")


class FitInputs(np.ndarray):
    """Inputs that a fit returned and accepts again, which a plain array would leave ambiguous.

    Dates are in UTC. In a float matrix, dates are seconds since 1970 and durations are seconds.
    """

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if return_scalar:
            return array[()]
        return array.view(FitInputs if array.dtype == self.dtype else np.ndarray)


class ColumnEncoding(NamedTuple):
    """How a column became float64: seconds or plain numbers, counted from ``origin``.

    The origin keeps the digits of nanoseconds and of large integers.
    """

    kind: Kind = "number"
    origin: int = 0
    zone: str | None = None

    def decode(self, values: Array) -> Any:
        """Return `values` in the column's original type. Dates with a time zone are in UTC."""
        if self.kind == "number":
            return values + self.origin if self.origin else values
        unit, ticks = ("ns", 1e9) if _is_in_nanosecond_range(values, self.origin) else ("ms", 1e3)
        offsets = np.round(values * ticks).astype(f"m8[{unit}]")  # NaN becomes NaT
        start = np.datetime64 if self.kind == "date" else np.timedelta64
        times = start(self.origin, "s") + offsets
        return times.view(FitInputs) if self.zone else times


PLAIN = ColumnEncoding()


def _is_in_nanosecond_range(seconds: Array, origin: int) -> bool:
    return bool(np.nanmax(np.abs(seconds), initial=0) + abs(origin) < 9e9)


class Column(NamedTuple):
    """Values before encoding. Dates that had a time zone are in UTC."""

    values: np.ndarray
    zone: str | None = None


_CONVERSIONS = {
    "date": "to dates with pandas.to_datetime",
    "duration": "to durations with pandas.to_timedelta",
    "number": "to numbers with pandas.to_numeric",
}
_ONE_HOT_ADVICE = "use one-hot encoding (such as pandas.get_dummies)"
_NESTED_ADVICE = "Give each field its own column, such as with polars' unnest or to_struct"


def make_type_error(label: str, actual: str, advice: str = "Convert it") -> ValueError:
    return ValueError(f"{label} holds {actual}, and the fit needs numbers or dates. {advice}.")


def make_categorical_error(label: str) -> ValueError:
    return make_type_error(label, "categorical values", f"For categories, {_ONE_HOT_ADVICE}")


def make_nested_error(label: str, actual: str) -> ValueError:
    return make_type_error(label, actual, _NESTED_ADVICE)


def _describe_text_conversion(expected: Kind | None) -> str:
    if expected:
        return f"Convert it {_CONVERSIONS[expected]}"
    conversions = f"{_CONVERSIONS['date']} or {_CONVERSIONS['number']}"
    return f"Convert it {conversions}; for categories, {_ONE_HOT_ADVICE}"


def get_zone_name(zone: Any) -> str:
    """Return "UTC" for every spelling of that time zone, and otherwise the zone as text."""
    name = str(zone)
    aliases = ("utc", "etc/utc", "z", "+00:00", "utc+00:00", "tzutc()")
    if name.lower() in aliases or (name == "tzlocal()" and time.tzname == ("UTC", "UTC")):
        return "UTC"
    return name


def _is_missing(item: object) -> bool:
    if item is None or item is np.ma.masked or type(item).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(item, float | np.datetime64 | np.timedelta64) and bool(item != item)


def _convert_to_numpy_time(item: Any) -> np.datetime64 | np.timedelta64:
    if hasattr(item, "to_numpy"):  # pandas' own types, which carry nanoseconds
        return item.to_numpy()
    if getattr(item, "tzinfo", None) is not None:
        item = item.astimezone(dt.UTC).replace(tzinfo=None)
    is_date = isinstance(item, dt.date | np.datetime64)
    return np.datetime64(item) if is_date else np.timedelta64(item)


def _infer_kind(item: object, label: str, row: int, expected: Kind | None) -> Kind:
    if isinstance(item, dt.date | np.datetime64):
        return "date"
    if isinstance(item, dt.timedelta | np.timedelta64):
        return "duration"
    if isinstance(item, numbers.Real | Decimal | np.bool_):
        return "number"
    if isinstance(item, numbers.Complex):
        raise ValueError(f"{label} holds the complex number {item} in row {row}.")
    example = f"({str(item)[:40]!r} in row {row})"
    if isinstance(item, str | bytes):
        raise make_type_error(label, f"text {example}", _describe_text_conversion(expected))
    make_error = make_nested_error if np.iterable(item) else make_type_error
    raise make_error(label, f"a {type(item).__name__} {example}")


def _convert_objects(objects: np.ndarray, label: str, expected: Kind | None) -> Column:
    """Convert an object array to a typed column, with missing values masked."""
    is_missing = np.fromiter(map(_is_missing, objects), bool, len(objects))
    rows, present = np.flatnonzero(~is_missing), objects[~is_missing]
    examples = {type(item): row for row, item in zip(rows[::-1], present[::-1], strict=True)}
    kinds = {_infer_kind(objects[row], label, row, expected) for row in sorted(examples.values())}
    if len(kinds) > 1:
        raise ValueError(f"{label} mixes {' and '.join(sorted(f'{kind}s' for kind in kinds))}.")
    zones = set()
    if kinds <= {"number"}:
        typed = np.array(present.tolist())
        if typed.dtype == object:
            try:
                typed = present.astype(float)
            except OverflowError:
                raise ValueError(f"{label} holds a number too large for float64.") from None
    else:
        # dateutil's zones are not hashable.
        tzinfos = (getattr(item, "tzinfo", None) for item in present)
        zones = {None if zone is None else get_zone_name(zone) for zone in tzinfos}
        if None in zones and len(zones) > 1:
            raise ValueError(f"{label} mixes dates with and without a time zone.")
        typed = np.array([_convert_to_numpy_time(item) for item in present])
    values = np.ma.masked_array(np.zeros(len(objects), typed.dtype), is_missing)
    values.data[rows] = typed
    return Column(values, min(filter(None, zones), default=None))


def _check_compatible(encoding: ColumnEncoding, kind: Kind, zone: str | None, label: str) -> None:
    if kind != encoding.kind:
        raise ValueError(f"{label} holds {kind}s, but the fit was made on {encoding.kind}s.")
    # Dates without a zone count as UTC only where the other side is in UTC too.
    if (zone is None) != (encoding.zone is None) and get_zone_name(zone or encoding.zone) != "UTC":
        raise ValueError(
            f"{label} has time zone {zone}, but the fit was made with time zone {encoding.zone}. "
            "Give both a zone, or neither."
        )


def _subtract_origin(values: np.ndarray, origin: int) -> Array:
    """Return `values` − `origin` with one rounding, for integers of either sign and any size."""
    high, low = np.divmod(values.astype(np.uint64 if values.dtype.kind == "u" else np.int64), 2**32)
    return (high - float(origin >> 32)) * 2.0**32 + (low - float(origin & (2**32 - 1)))


def encode(
    column: Column, label: str, encoding: ColumnEncoding | None = None
) -> tuple[Array, ColumnEncoding]:
    """Return the column as float64 with NaN for missing values, and its given or new encoding."""
    if column.values.dtype.kind in "OUSTc":
        objects = np.ma.filled(column.values.astype(object), np.nan)
        column = _convert_objects(objects, label, encoding and encoding.kind)
    values, is_missing = np.ma.getdata(column.values), np.ma.getmaskarray(column.values)
    code = values.dtype.kind
    if code not in "biufMm":
        raise make_type_error(label, f"values of type {values.dtype}")
    kind: Kind = "date" if code == "M" else "duration" if code == "m" else "number"
    fraction: Array | float = 0.0
    if kind != "number":
        is_missing = is_missing | np.isnat(values)
        integers = values.astype(f"{code}8[s]")
        if np.datetime_data(values.dtype)[0] not in ("Y", "M"):
            fraction = (values - integers) / _SECOND
        values = integers.astype(np.int64)

    present = values[~is_missing] if is_missing.any() else values
    if encoding is None:
        origin = 0
        if code in "iuMm" and len(present):
            minimum, maximum = int(present.min()), int(present.max())
            if kind == "date" or minimum > _MAX_EXACT_INTEGER or maximum < -_MAX_EXACT_INTEGER:
                origin = int(np.partition(present, len(present) // 2)[len(present) // 2])
        encoding = ColumnEncoding(kind, origin, column.zone)
    elif len(present):
        _check_compatible(encoding, kind, column.zone, label)

    if encoding.origin and values.dtype.kind in "iu":
        encoded = _subtract_origin(values, encoding.origin) + fraction
    else:
        with np.errstate(over="ignore"):  # a long double that overflows is reported as infinite
            encoded = values.astype(np.float64) - float(encoding.origin) + fraction
    encoded[is_missing] = np.nan
    return encoded, encoding
