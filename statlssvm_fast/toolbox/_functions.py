"""The functions that need no model."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from statlssvm_fast import _functions
from statlssvm_fast._compiled import lattice as compiled_lattice
from statlssvm_fast._data.containers import collect_together
from statlssvm_fast._data.dataset import read_column
from statlssvm_fast._data.tables import read_complete, read_table
from statlssvm_fast._fitting.options import check_options
from statlssvm_fast._fitting.pipeline import select_lag
from statlssvm_fast._fitting.problem import make_problem
from statlssvm_fast._noise import robust
from statlssvm_fast._solvers import SolverDispatcher
from statlssvm_fast._tuning.criteria import compute_named_loss
from statlssvm_fast._tuning.optimizers.annealing import run_annealing
from statlssvm_fast._tuning.optimizers.scipy_minimizers import run_nelder_mead
from statlssvm_fast._utils.lattice import lattice
from statlssvm_fast._utils.progress import get_bar_class
from statlssvm_fast._utils.typing import (
    Array,
    Indices,
    TableLike,
    ToolboxBandwidth,
    ToolboxKernel,
    ToolboxNumber,
    ToolboxWeights,
)
from statlssvm_fast._utils.validation import check_count, check_positive
from statlssvm_fast.toolbox._conventions import (
    KERNELS,
    WEIGHTS,
    choice,
    get_kernel_constant,
    given,
    resolve_bandwidth,
)


def kernel_matrix(
    X: TableLike,
    kernel: ToolboxKernel = None,
    h: ToolboxBandwidth = None,
    Xt: TableLike | None = None,
) -> Array:
    """Compute the kernel matrix Ω, with the manual's constants.

    Parameters
    ----------
    X : (n,) or (n, d) table
    kernel : {"gauss_kernel", "RBF_kernel", "gauss4_kernel", "gaussadd_kernel", "lin_kernel"}
        "gauss_kernel" by default.
    h : float or (d,)
        The bandwidth; "lin_kernel" ignores it.
    Xt : (nt,) or (nt, d) table, optional
        X by default.

    Returns
    -------
    (n, nt) ndarray

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> tb.kernel_matrix([0, 1], "gauss_kernel", 1).round(3).tolist()
    [[0.399, 0.242], [0.242, 0.399]]
    """
    name, table = choice("kernel", kernel, KERNELS, "gauss_kernel"), read_complete(X, "X")
    other = None if given(Xt) is None else read_complete(Xt, "Xt", table.schema)
    constant = get_kernel_constant(name, table.values.shape[1])
    return _functions.compute_table_matrix(
        table, other, KERNELS[name], resolve_bandwidth(name, h), constant
    )


kernel_matrix2 = kernel_matrix


def _read_vector(values: Any, argument: str) -> Array:
    table = read_column(values if np.ndim(values) else [values], argument)
    table.find_missing_rows(allowed=False)
    if not len(table.values):
        raise ValueError(f"{argument} is empty.")
    return table.values[:, 0]


def mse(e: ArrayLike) -> float:
    """Compute the mean of e².

    Parameters
    ----------
    e : (n,) array_like
        The residuals.

    Returns
    -------
    float

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> tb.mse([1, -3])
    5.0
    """
    return compute_named_loss("mse", _read_vector(e, "e"))[0]


def mae(e: ArrayLike) -> float:
    """Compute the mean of |e|.

    Parameters
    ----------
    e : (n,) array_like
        The residuals.

    Returns
    -------
    float

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> tb.mae([1, -3])
    2.0
    """
    return compute_named_loss("mae", _read_vector(e, "e"))[0]


def linf(e: ArrayLike) -> float:
    """Compute the maximum of |e|.

    Parameters
    ----------
    e : (n,) array_like
        The residuals.

    Returns
    -------
    float

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> tb.linf([1, -3])
    3.0
    """
    return compute_named_loss("linf", _read_vector(e, "e"))[0]


def huber(e: ArrayLike, c: ToolboxNumber = None) -> float:
    """Compute Huber's loss: the mean of e²/2 for |e| ≤ c, and of c|e| − c²/2 otherwise.

    Parameters
    ----------
    e : (n,) array_like
        The residuals.
    c : float, optional
        1.345 × 1.4826 × MAD(e) by default.

    Returns
    -------
    float

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> tb.huber([1, -3], 1)
    1.5
    """
    huber_delta = None if given(c) is None else check_positive("c", c)
    return compute_named_loss("huber", _read_vector(e, "e"), None, huber_delta)[0]


def weightingscheme(
    r: ArrayLike, wfun: ToolboxWeights = None, delta: ToolboxNumber = None
) -> Array:
    """Compute the robust weights V(r).

    Parameters
    ----------
    r : (n,) array_like
        The residuals divided by their scale.
    wfun : {"wmyriad", "whuber", "whampel", "wlogistic"}
        "wmyriad" by default.
    delta : float, optional
        Huber's β or Myriad's δ.

    Returns
    -------
    (n,) ndarray

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> tb.weightingscheme([0.5, 4], "whuber", 1).tolist()
    [1.0, 0.25]
    """
    name = WEIGHTS[choice("wfun", wfun, WEIGHTS, "wmyriad")]
    if given(delta) is not None and name not in robust.DEFAULT_CONSTANTS:
        raise ValueError(f"delta is for whuber or wmyriad, but wfun is {wfun!r}.")
    constant = None if given(delta) is None else check_positive("delta", delta)
    magnitudes = np.abs(_read_vector(r, "r")).clip(1e-9, 1e30)
    return robust.WeightFunction(name, constant).evaluate(magnitudes)


def hall(X: TableLike, Y: TableLike) -> float:
    """Compute Hall's estimate of the error variance, for one input.

    Parameters
    ----------
    X, Y : (n,) table

    Returns
    -------
    float

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> round(tb.hall(x, y) ** 0.5, 1)
    0.1
    """
    return _functions.noise_variance(X, Y)


def bimodNW(X: TableLike, Y: TableLike, h: ToolboxBandwidth = None) -> Array:
    """Compute the bimodal-kernel Nadaraya–Watson estimate at X.

    Parameters
    ----------
    X, Y : (n,) table
    h : float, optional
        The bandwidth; tuned if unset.

    Returns
    -------
    (n,) ndarray

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> tb.bimodNW(x, y).shape
    (200,)
    """
    return _functions.bimodal_smooth(X, Y, given(h))


def cvl(X: TableLike, Y: TableLike) -> tuple[int, list[Indices]]:
    """Estimate l for leave-(2l+1)-out cross-validation.

    Parameters
    ----------
    X : (n,) or (n, d) table
    Y : (n,) table

    Returns
    -------
    l : int
    blocks : list of ndarray
        For each row, the indices of the rows that are held out with it.

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> lag, blocks = tb.cvl(x, y)
    >>> max(map(len, blocks)) == 2 * lag + 1
    True
    """
    options = check_options({"criterion": "block", "kernel": "rbf"})
    X, Y = collect_together({"X": X, "Y": Y})
    problem = make_problem(read_table(X, "X"), read_column(Y, "Y"), options)
    dataset, solvers = problem.dataset, SolverDispatcher(problem.dataset.training)
    lag = select_lag(solvers, problem.make_tuning_config(solvers))
    order = np.arange(len(dataset.y)) if dataset.used is None else dataset.used
    return lag, [order[max(rank - lag, 0) : rank + lag + 1] for rank in np.argsort(order)]


def latticeseq_b2(s: int, n: int) -> Array:
    """Generate the first points of the base-2 lattice sequence.

    Parameters
    ----------
    s : int
        The number of dimensions.
    n : int
        The number of points.

    Returns
    -------
    (s, n) ndarray

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> tb.latticeseq_b2(1, 4).tolist()
    [[0.0, 0.5, 0.25, 0.75]]
    """
    return lattice(check_count("n", n, 0), check_count("s", s, 1)).T


def bitreverse32(k: ArrayLike) -> Any:
    """Reverse the 32 bits of each integer.

    Parameters
    ----------
    k : array_like
        Integers from 0 to 2³² − 1.

    Returns
    -------
    uint32 or ndarray of uint32
        With the shape of `k`.

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> int(tb.bitreverse32(1)) == 2**31
    True
    """
    values = np.asarray(k)
    if values.dtype.kind not in "iuf" or not np.all(
        (values >= 0) & (values < 2**32) & (values == np.floor(values))
    ):
        raise ValueError(f"k must hold whole numbers from 0 to 2**32 - 1, but is {k!r}.")
    flat = values.astype(np.uint32).ravel()
    compiled_lattice.reverse_bits_in_place(flat)
    return flat.reshape(values.shape)[()]


def progress(steps: Iterable[Any], title: str = "") -> Iterable[Any]:
    """Show a progress bar on stderr during a loop.

    Parameters
    ----------
    steps : iterable
    title : str
        The bar's label.

    Returns
    -------
    iterable
        The items of `steps`.

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> sum(tb.progress(range(4), "summing"))
    6
    """
    return get_bar_class()(steps, title, disable=sys.stderr is None)


def _require_finite(fun: Callable[[Array], Any]) -> Callable[[Array], float]:
    def evaluate(point: Array) -> float:
        if not np.isfinite(value := np.asarray(fun(point.copy()), float)).all() or value.size != 1:
            raise ValueError(f"fun must return one finite number, but gave {value} at {point}.")
        return value.item()

    return evaluate


def csa(
    fun: Callable[[Array], float],
    lower: ArrayLike,
    upper: ArrayLike,
    steps: int = 100,
    seed: int = 0,
) -> tuple[Array, float]:
    """Minimize a function in a box, by coupled simulated annealing with five chains.

    Parameters
    ----------
    fun : callable
        Maps a (d,) point to a finite number.
    lower, upper : (d,) array_like
        The bounds of the box.
    steps : int
        The number of annealing steps.
    seed : int

    Returns
    -------
    point : (d,) ndarray
    value : float

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> point, value = tb.csa(lambda p: (p[0] - 1) ** 2, [-3], [3])
    >>> point.round().tolist()
    [1.0]
    """
    low, high = _read_vector(lower, "lower"), _read_vector(upper, "upper")
    if low.shape != high.shape or not (low < high).all():
        raise ValueError(f"Each of lower must be below upper's, but they are {low} and {high}.")
    seed, steps = check_count("seed", seed, 0), check_count("steps", steps, 1)
    return run_annealing(_require_finite(fun), low, high, seed, steps)[0]


def simplex(fun: Callable[[Array], float], start: ArrayLike) -> tuple[Array, float]:
    """Minimize a function by the Nelder–Mead simplex method.

    Parameters
    ----------
    fun : callable
        Maps a (d,) point to a finite number.
    start : (d,) array_like

    Returns
    -------
    point : (d,) ndarray
    value : float

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> point, value = tb.simplex(lambda p: (p[0] - 1) ** 2, [0])
    >>> point.round(2).tolist()
    [1.0]
    """
    point = _read_vector(start, "start")
    unbounded = np.full(len(point), np.inf)
    result = run_nelder_mead(_require_finite(fun), point, -unbounded, unbounded, precision=1e4)
    return result.x, float(result.fun)


rsimplex = simplex
