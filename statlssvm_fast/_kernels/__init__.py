"""The kernels, and the registry that builds one from its name."""

from collections.abc import Callable

from statlssvm_fast._kernels.base import Kernel
from statlssvm_fast._kernels.linear import LinearKernel
from statlssvm_fast._kernels.stationary import (
    Gauss4Kernel,
    Matern32Kernel,
    Matern52Kernel,
    RbfKernel,
)
from statlssvm_fast._kernels.sums import make_additive_kernel
from statlssvm_fast._utils.typing import Array

KERNELS: dict[str, Callable[[Array], Kernel]] = {
    "rbf": RbfKernel,
    "matern32": Matern32Kernel,
    "matern52": Matern52Kernel,
    "gauss4": Gauss4Kernel,
    "additive": make_additive_kernel,
    "linear": LinearKernel,
}
"""Each builds a kernel from one bandwidth per feature."""

AUTOMATIC_KERNELS = ("rbf", "matern52", "matern32")
"""The candidates of ``kernel="auto"``, from smooth to rough."""
