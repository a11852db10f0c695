"""Conversions from the manual's names and constants to the core's."""

import math
from typing import Any

import numpy as np

from statlssvm_fast._fitting.options import WEIGHT_FUNCTIONS
from statlssvm_fast._utils.typing import Array
from statlssvm_fast._utils.validation import check_bandwidth, check_choice

KERNELS = {
    "gauss_kernel": "rbf",
    "RBF_kernel": "rbf",
    "gauss4_kernel": "gauss4",
    "gaussadd_kernel": "additive",
    "lin_kernel": "linear",
}
WEIGHTS = {f"w{name}": name for name in WEIGHT_FUNCTIONS}


def given(value: Any, default: Any = None) -> Any:
    """Return `value`, or `default` if it is None or empty."""
    if isinstance(value, list | tuple):
        return value or default
    return default if value is None or (isinstance(value, np.ndarray) and not value.size) else value


def choice(argument: str, value: Any, choices: Any, default: str) -> Any:
    value = given(value, default)
    check_choice(argument, value, choices)
    return value


def get_kernel_constant(kernel: str, feature_count: int) -> float:
    """Return the ratio of the manual's kernel to the core's, which rescales gamma and alpha."""
    if kernel in ("RBF_kernel", "lin_kernel"):
        return 1.0
    return (2 * math.pi) ** (-(1 if kernel == "gaussadd_kernel" else feature_count) / 2)


def resolve_bandwidth(kernel: str, h: Any) -> Array | float:
    if kernel == "lin_kernel":
        return 1.0
    if given(h) is None:
        raise ValueError(f"{kernel} needs a bandwidth h, but h is empty.")
    return check_bandwidth(h, "h")
