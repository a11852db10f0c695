"""The 33 functions of the MATLAB toolbox StatLSSVM, on this library's core.

As in MATLAB, a function returns a new model and leaves its argument as it was. ``None`` or ``[]``
is "unset", a cell array is a tuple or a list, and positions count from 0. ``docs/matlab.md`` lists
every difference.
"""

from statlssvm_fast.toolbox._functions import (
    bimodNW,
    bitreverse32,
    csa,
    cvl,
    hall,
    huber,
    kernel_matrix,
    kernel_matrix2,
    latticeseq_b2,
    linf,
    mae,
    mse,
    progress,
    rsimplex,
    simplex,
    weightingscheme,
)
from statlssvm_fast.toolbox._model import Model, changelssvm, initlssvm
from statlssvm_fast.toolbox._training import (
    cilssvm,
    lssvmMATLAB,
    plotlssvm,
    plotlssvmadd,
    robustlssvm,
    simlssvm,
    smootherlssvm,
    tbform,
    trainlssvm,
)
from statlssvm_fast.toolbox._tuning import (
    crossval,
    crossval2lp1,
    gcrossval,
    leaveoneout,
    rcrossval,
    tunelssvm,
)

Model.__module__ = __name__  # for pickles

__all__ = [
    "Model", "bimodNW", "bitreverse32", "changelssvm", "cilssvm", "crossval", "crossval2lp1", "csa",
    "cvl", "gcrossval", "hall", "huber", "initlssvm", "kernel_matrix", "kernel_matrix2",
    "latticeseq_b2", "leaveoneout", "linf", "lssvmMATLAB", "mae", "mse", "plotlssvm",
    "plotlssvmadd", "progress", "rcrossval", "robustlssvm", "rsimplex", "simlssvm", "simplex",
    "smootherlssvm", "tbform", "trainlssvm", "tunelssvm", "weightingscheme",
]  # fmt: skip
