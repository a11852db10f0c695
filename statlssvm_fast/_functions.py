"""Public functions that need no fit."""

from typing import Any

import numpy as np

from statlssvm_fast._data.dataset import read_curve
from statlssvm_fast._data.tables import Table, read_complete
from statlssvm_fast._kernels import KERNELS
from statlssvm_fast._noise import correlation
from statlssvm_fast._utils import memory
from statlssvm_fast._utils import threads as thread_pool
from statlssvm_fast._utils.typing import Array, BandwidthLike, KernelName, TableLike
from statlssvm_fast._utils.validation import (
    broadcast_to_features,
    check_bandwidth,
    check_choice,
    check_level,
    check_threads,
)


def _check_out(out: Any, shape: tuple[int, int]) -> None:
    if not (isinstance(out, np.ndarray) and out.dtype == np.float64 and out.shape == shape):
        actual = f"{out.dtype} of shape {out.shape}" if isinstance(out, np.ndarray) else type(out)
        raise ValueError(f"out must be a float64 array of shape {shape}, but is {actual}.")
    if not out.flags.writeable:
        raise ValueError("out is read-only.")


def kernel_matrix(
    X: TableLike,
    Z: TableLike | None = None,
    *,
    kernel: KernelName = "rbf",
    bandwidth: BandwidthLike = 1.0,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Compute the matrix of k(xᵢ, zⱼ), in m n d time.

    Parameters
    ----------
    X : (m,) or (m, d) table
    Z : (n,) or (n, d) table, optional
        X itself by default.
    kernel : {"rbf", "matern32", "matern52", "gauss4", "additive", "linear"}
    bandwidth : float or (d,)
        In the units of X.
    out : (m, n) float64 ndarray, optional
        Receives the result. It is written directly if it is C-contiguous.
    threads : int, optional
        As for `fit`.

    Returns
    -------
    (m, n) ndarray

    Examples
    --------
    >>> ls.kernel_matrix([0.0], [0.0, 1.0]).round(3).tolist()
    [[1.0, 0.607]]
    """
    check_choice("kernel", kernel, KERNELS)
    left = read_complete(X, "X")
    right = None if Z is None else read_complete(Z, "Z", left.schema)
    with thread_pool.limit_threads(check_threads(threads)):
        return compute_table_matrix(left, right, kernel, check_bandwidth(bandwidth), out=out)


def compute_table_matrix(
    left: Table,
    right: Table | None,
    kernel: str,
    bandwidth: Any,
    scale: float = 1.0,
    out: Any = None,
) -> Array:
    """Return `scale` times the kernel matrix of two validated tables."""
    rows, columns = left.values, (right or left).values
    bandwidths = broadcast_to_features("bandwidth", np.asarray(bandwidth), rows.shape[1])
    kernel_function = KERNELS[kernel](bandwidths).with_origin(-left.schema.origins)
    shape = len(rows), len(columns)
    if out is not None:
        _check_out(out, shape)
    is_direct = out is not None and out.flags.c_contiguous and out.flags.aligned
    if not is_direct:
        memory.require_memory(
            shape[0] * shape[1], f"A kernel matrix of shape {shape}", "Take the rows in blocks."
        )
    target = out if is_direct else None
    if right is None:
        result = kernel_function.compute_square(rows, target, scale)
    else:
        result = kernel_function.compute_matrix(rows, columns, target, scale=scale)
    if out is not None and not is_direct:
        out[...] = result
    return result if out is None else out


def _read_series(
    x: Any, y: Any, min_row_count: int, requires_variation: bool = True
) -> tuple[Array, Array, float]:
    """Return one feature, the response divided by `Dataset.unit`, and that unit."""
    dataset = read_curve(x, y, min_row_count)
    if requires_variation and dataset.active is not None:
        raise ValueError("x must take at least 2 different values, but is constant.")
    return dataset.X[:, 0], dataset.training.y, dataset.unit


def bimodal_smooth(x: TableLike, y: TableLike, bandwidth: BandwidthLike | None = None) -> Array:
    """Compute the Nadaraya–Watson estimate with the kernel (2/√π) u² exp(−u²), in linear time.

    The kernel is zero at the origin, so the estimate does not absorb correlated errors.

    Parameters
    ----------
    x, y : (n,) table
    bandwidth : float, optional
        By default it minimizes the leave-one-out error, between range/(2√n) and the range of x.

    Returns
    -------
    (n,) ndarray
        The estimate at x.

    Examples
    --------
    >>> ls.bimodal_smooth(x, y).shape
    (200,)
    """
    x, y, unit = _read_series(x, y, 2)
    if bandwidth is not None:
        bandwidth = broadcast_to_features("bandwidth", check_bandwidth(bandwidth), 1).item()
    return correlation.smooth_bimodal(x, y, bandwidth) * unit


def correlation_lag(x: TableLike, y: TableLike, level: float = 0.95) -> int:
    """Estimate l for leave-(2l+1)-out cross-validation.

    Parameters
    ----------
    x, y : (n,) table
    level : float
        An autocorrelation is insignificant within Φ⁻¹((1 + level)/2)/√n of zero.

    Returns
    -------
    int
        The first lag at which the autocorrelation of `bimodal_smooth`'s residuals is
        insignificant; at most 1,000.

    Examples
    --------
    >>> 1 <= ls.correlation_lag(x, y) < 20
    True
    """
    x, y, _ = _read_series(x, y, 4)
    return correlation.estimate_lag(x, y, check_level(level), most=1000)


def noise_variance(x: TableLike, y: TableLike) -> float:
    """Compute Hall's estimate, Σ (0.809yᵢ − 0.5yᵢ₊₁ − 0.309yᵢ₊₂)² / (n − 2), with y in order of x.

    Parameters
    ----------
    x, y : (n,) table

    Returns
    -------
    float

    Examples
    --------
    >>> round(ls.noise_variance(x, y) ** 0.5, 1)
    0.1
    """
    x, y, unit = _read_series(x, y, 3, requires_variation=False)
    return correlation.estimate_hall_variance(x, y) * unit * unit
