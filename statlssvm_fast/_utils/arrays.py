"""Small array operations that every layer uses."""

import copy
import sys
from typing import Any, TypeVar

import numpy as np

from statlssvm_fast._utils.typing import Array, Indices

T = TypeVar("T")


def realign(value: T) -> T:
    """Return a deep copy. Dask unpickles arrays at any address; compiled loops need alignment."""
    return copy.deepcopy(value)


class RealignOnUnpickleMixin:
    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(realign(state))


def is_dask_array(value: object) -> bool:
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(value, module.Array)


def argsort_stable(values: Array) -> Indices:
    """Return a stable ``argsort``. The unstable one is vectorized, and equal without ties."""
    order = np.argsort(values)
    ordered = values[order]
    return np.argsort(values, kind="stable") if (ordered[1:] == ordered[:-1]).any() else order


def compute_median(values: Array) -> float:
    """Faster than ``np.median``, which partitions at two ranks and so is not vectorized."""
    half = len(values) // 2
    values = np.partition(values, half)
    return float(values[half] if len(values) % 2 else (values[half] + values[:half].max()) / 2)


def make_read_only(array: Array) -> Array:
    array.setflags(write=False)
    return array
