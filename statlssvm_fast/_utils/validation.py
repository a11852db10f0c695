"""Checks of scalar and per-feature arguments. Each error names the argument and its value."""

import numbers
from collections.abc import Collection
from typing import Any

import numpy as np

from statlssvm_fast._utils.typing import Array


def check_choice(argument: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        valid = ", ".join(map(repr, choices))
        raise ValueError(f"{argument}={value!r} is not known; choose from {valid}.")


def is_integer(value: object) -> bool:
    return type(value) is int or isinstance(value, np.integer)


def check_count(argument: str, value: Any, minimum: int) -> int:
    if not is_integer(value) or value < minimum:
        raise ValueError(f"{argument} must be an integer of at least {minimum}, but is {value!r}.")
    return int(value)


def check_threads(threads: Any) -> int | None:
    return None if threads is None else check_count("threads", threads, 1)


def check_level(level: Any, argument: str = "level", example: float = 0.95) -> float:
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        raise ValueError(
            f"{argument} must be between 0 and 1, such as {example}, but is {level!r}."
        )
    return float(level)


def check_derivative(derivative: Any) -> None:
    if not is_integer(derivative) or derivative not in (0, 1, 2):
        raise ValueError(f"derivative must be 0, 1 or 2, but is {derivative!r}.")


def check_numbers(argument: str, value: Any, expected: str) -> Array:
    """Return a real scalar or a non-empty real vector as float64."""
    array = np.asarray(value)
    if array.dtype == object and all(isinstance(item, numbers.Real) for item in array.flat):
        array = array.astype(float)
    if array.dtype.kind not in "iuf" or array.ndim > 1 or not array.size:
        raise ValueError(f"{argument} must be {expected}, but is {value!r}.")
    return array.astype(float)


def check_positive(argument: str, number: Any) -> float:
    value = check_numbers(argument, number, "a positive number")
    if value.size != 1 or not 1e-150 < value.item() < 1e150:
        raise ValueError(
            f"{argument} must be a positive number, from 1e-150 to 1e150, but is {number!r}."
        )
    return value.item()


def _convert_to_seconds(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_convert_to_seconds(item) for item in value]
    if hasattr(value, "total_seconds"):
        return value.total_seconds()
    return value / np.timedelta64(1, "s") if np.asarray(value).dtype.kind == "m" else value


def check_bandwidth(bandwidth: Any, argument: str = "bandwidth") -> Array:
    """Return one number, or one per feature. Durations become seconds; infinity is allowed."""
    expected = "a positive number, or one for each input"
    values = check_numbers(argument, _convert_to_seconds(bandwidth), expected)
    if not (values > 1e-300).all():
        raise ValueError(f"{argument} must be {expected}, but is {bandwidth!r}.")
    return values


def broadcast_to_features(argument: str, values: Array, feature_count: int) -> Array:
    if values.ndim and len(values) not in (1, feature_count):
        raise ValueError(f"{argument} has shape {values.shape}, but X has {feature_count} columns.")
    return np.full(feature_count, values)
