"""The one entry point."""

from typing import Literal, Never

import numpy as np
from numpy.typing import ArrayLike

from statlssvm_fast._data.dataset import read_column
from statlssvm_fast._data.tables import Table, read_table
from statlssvm_fast._fitting import fit_problem
from statlssvm_fast._fitting.options import Options, check_options
from statlssvm_fast._fitting.problem import collect_lazy_inputs, make_problem
from statlssvm_fast._result import Fit
from statlssvm_fast._utils.arrays import is_dask_array
from statlssvm_fast._utils.progress import Progress
from statlssvm_fast._utils.threads import limit_threads
from statlssvm_fast._utils.typing import (
    BandwidthLike,
    CriterionName,
    KernelName,
    Loss,
    SolverName,
    Switch,
    TableLike,
    WarpLike,
    WeightFunctionName,
)


def fit(
    X: TableLike,
    y: TableLike,
    *,
    kernel: KernelName | Literal["auto"] = "auto",
    bandwidth: BandwidthLike | Literal["shared", "isotropic"] | None = None,
    amplitude: ArrayLike | None = None,
    gamma: float | None = None,
    criterion: CriterionName | Literal["auto"] = "auto",
    loss: Loss | None = None,
    folds: ArrayLike | None = None,
    lag: int | None = None,
    warp: WarpLike = "auto",
    trend: Switch = "auto",
    correlated: Switch | Literal["date"] = "auto",
    autoregression: ArrayLike | None = None,
    robust: WeightFunctionName | None = None,
    robust_constant: float | None = None,
    weights: ArrayLike | None = None,
    missing: Literal["raise", "drop"] = "raise",
    solver: SolverName | Literal["auto"] = "auto",
    rank: int | None = None,
    search: Literal["auto", "annealing"] = "auto",
    seed: "int | np.random.Generator" = 0,
    threads: int | None = None,
    progress: bool | None = None,
    **unknown: Never,
) -> Fit:
    """Tunes and fits f(x) = k(x)ᵀα + b, minimising ½‖f‖² + (γ/2) Σ vᵢ(yᵢ − f(xᵢ))².

    Time and memory are linear in n for one input, for additive models, and for the rbf kernel
    on two or three inputs. Otherwise they are n³ and n² up to 8,000 rows, and beyond that the
    fit is approximate.

    Parameters
    ----------
    X : (n,) or (n, d)
        Arrays, lists or data frames of numbers, dates or durations. Dask arrays may be larger
        than memory.
    y : (n,) or (n, 1)
    kernel : {"auto", "rbf", "matern32", "matern52", "gauss4", "additive", "linear"}
        "auto" lets the criterion choose between "rbf" and the Matérn kernels. It is "rbf" if
        ``bandwidth`` is given, or for one input with a fixed ``gamma`` or another criterion.
    bandwidth : None, "shared", "isotropic", number or (d,)
        None tunes one per input, "shared" one multiple of the inputs' standard deviations, and
        "isotropic" one number for all. Numbers fix it, in the units of X; infinity leaves an
        input out.
    amplitude : (d,), optional
        The weight of each additive term. Tuned if ``bandwidth`` is None, else ones.
    gamma : float, optional
        Larger follows the data more closely. None tunes it.
    criterion : {"auto", "evidence", "loo", "gcv", "kfold", "block"}
        "auto" is "evidence", unless ``lag``, ``folds`` or ``loss`` calls for "block", "kfold" or
        "loo".
    loss : {"mse", "mae", "huber", "linf"} or function, optional
        Of the held-out residuals. "mse" by default, or "mae" for a robust fit.
    folds : int or (n,), optional
        For "kfold": a count, 10 by default, or a label for each row.
    lag : int, optional
        For "block": so many rows on each side are left out with a row. None estimates it.
    warp : "auto", bool or sequence of Focus
        A monotone transform of one input, or of additive terms, so that the bandwidth varies along
        it. True searches for one, and the value of ``Fit.warp`` fixes it.
    trend : "auto" or bool
        Adds a straight line, which gaps and forecasts then follow.
    correlated : "auto", bool or "date"
        Models the errors as autoregressive along the rows: in order of x for one input. With
        several, True follows the rows as given, and "date" and "auto" the only date column.

        For these three, "auto" lets the evidence decide. It is False if ``kernel`` names a shape,
        ``bandwidth``, ``gamma`` or ``rank`` is given, or the criterion is not the evidence.
    autoregression : up to 3 numbers, optional
        Fixes the coefficients of that model.
    robust : {"huber", "hampel", "logistic", "myriad"}, optional
        Tunes without the outliers, then down-weights them by this function.
    robust_constant : float, optional
        Huber's β, 1.345 by default, or Myriad's δ, 2.385.
    weights : (n,), optional
        Precision weights v. Zero leaves a row out.
    missing : {"raise", "drop"}
    solver : {"auto", "dense", "banded", "state_space", "lowrank", "iterative", "neighbours"}
        "auto" is exact up to 8,000 rows, and beyond if the structure allows. See ``Fit.exact``.
    rank : int, optional
        Caps the low-rank solver's rank, which makes it Nyström's approximation.
    search : {"auto", "annealing"}
        For cross-validation. "auto" anneals only for "linf" and for a loss that is a function.
    seed : int or Generator
        For folds, subsamples and annealing. The same call gives the same fit.
    threads : int, optional
        By default, the CPUs that this process may use, capped by ``OMP_NUM_THREADS``.
    progress : bool, optional
        By default, a bar on a terminal or in a notebook once the work has run for 2 s.

    Returns
    -------
    Fit

    Examples
    --------
    >>> import statlssvm_fast as ls
    >>> x = np.linspace(0, 1, 200)
    >>> y = np.sin(6 * x) + np.random.default_rng(0).normal(0, 0.1, 200)
    >>> ls.fit(x, y).predict([0.25]).round(1)
    array([1.])
    """
    keywords = locals() | unknown
    del keywords["X"], keywords["y"], keywords["unknown"]
    options = check_options(keywords)
    with limit_threads(options.threads), Progress(progress):
        X, y, options = collect_lazy_inputs(X, y, options)
        if is_dask_array(X) or is_dask_array(y):
            from statlssvm_fast._dask.fitting import fit_chunks

            return Fit(fit_chunks(X, y, options))
        return fit_tables(read_table(X, "X"), read_column(y, "y"), options)


def fit_tables(X: Table, y: Table, options: Options) -> Fit:
    return Fit(fit_problem(make_problem(X, y, options)))
