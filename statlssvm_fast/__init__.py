"""Nonparametric regression with least-squares support vector machines, tuned in one call.

>>> import statlssvm_fast as ls
>>> fit = ls.fit(x, y)                  # doctest: +SKIP
>>> fit.predict(x_new)                  # doctest: +SKIP
"""

import importlib
import os
import pkgutil
from types import ModuleType

# At the root of a checkout this directory shadows the installed one, which has the compiled core.
__path__ = pkgutil.extend_path(__path__, __name__)

try:
    from statlssvm_fast._compiled.kernels import SIMD_LEVEL
except ModuleNotFoundError as error:
    raise ImportError(
        "The compiled core of statlssvm_fast is not built. Run `pip install .` in the checkout."
    ) from error

from statlssvm_fast._api import fit
from statlssvm_fast._band import Band
from statlssvm_fast._batch import fit_columns, fit_many
from statlssvm_fast._fit_data import FitData
from statlssvm_fast._functions import bimodal_smooth, correlation_lag, kernel_matrix, noise_variance
from statlssvm_fast._kernels.warp import Focus
from statlssvm_fast._result import Fit, load
from statlssvm_fast._utils.lattice import lattice
from statlssvm_fast._utils.memory import TooLargeError

__version__ = "0.2.0"

__all__ = [
    "SIMD_LEVEL",
    "Band",
    "Fit",
    "FitData",
    "Focus",
    "TooLargeError",
    "bimodal_smooth",
    "correlation_lag",
    "fit",
    "fit_columns",
    "fit_many",
    "get_include",
    "kernel_matrix",
    "lattice",
    "load",
    "noise_variance",
]


# Pickles and reprs name the public path, which outlives a move of the private module.
Band.__module__ = Fit.__module__ = Focus.__module__ = TooLargeError.__module__ = __name__

_SUBMODULES = ("approximation", "capi", "datasets", "plotting", "sklearn", "toolbox")


def get_include() -> str:
    """Return the include directory for a C or Cython extension.

    Returns
    -------
    str
        The directory of ``statlssvm.h`` and ``statlssvm.pxd``.

    Examples
    --------
    >>> import os
    >>> os.path.isfile(os.path.join(ls.get_include(), "statlssvm.h"))
    True
    """
    return os.path.join(os.path.dirname(__file__), "include")


def __getattr__(name: str) -> ModuleType:
    """Import a submodule on first access, since each has slow imports of its own."""
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
