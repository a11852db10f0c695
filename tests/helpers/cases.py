"""Test cases generated from the registries of kernels and solvers."""

import numpy as np
import pytest

from statlssvm_fast._kernels import KERNELS
from statlssvm_fast._solvers import SOLVERS

KERNEL_NAMES = list(KERNELS)
STATIONARY_KERNEL_NAMES = [name for name in KERNELS if KERNELS[name](np.ones(1)).is_stationary]


def make_kernel(name, bandwidth, amplitude=None):
    kernel = KERNELS[name](bandwidth)
    return kernel if amplitude is None else kernel.with_values(amplitude=amplitude)


def parametrize_solvers(
    kernel_filter=lambda kernel: True, feature_counts=(1, 2, 3), is_accepted=True, **capabilities
):
    """Parametrize a test by `solver`, the kernel's `name` and the feature count `d`.

    The cases are the solvers whose flags equal `capabilities`, each with the kernels that pass
    `kernel_filter` and for which `Solver.accepts` returns `is_accepted`.
    """
    kernels = [(name, d, make_kernel(name, np.ones(d))) for name in KERNELS for d in feature_counts]
    cases = [
        (solver.name, name, d)
        for solver in SOLVERS.values()
        if all(getattr(solver, flag) == value for flag, value in capabilities.items())
        for name, d, kernel in kernels
        if d <= kernel.max_feature_count
        and kernel_filter(kernel)
        and solver.accepts(kernel) == is_accepted
    ]
    return pytest.mark.parametrize(("solver", "name", "d"), cases)
