"""Least squares on any basis, with the minimum-norm solution if it is rank-deficient."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from statlssvm_fast._data.dataset import read_curve
from statlssvm_fast._data.tables import Schema, read_complete
from statlssvm_fast._utils import memory
from statlssvm_fast._utils.arrays import RealignOnUnpickleMixin, make_read_only
from statlssvm_fast._utils.typing import Array, TableLike
from statlssvm_fast.approximation._bases import Basis, Functions

MAX_FUNCTION_COUNT = 10_000


@dataclass(frozen=True, eq=False)
class Approximation(RealignOnUnpickleMixin):
    """The function Σ uₖPₖ(x), as `lsa` and `msa` return it.

    Attributes
    ----------
    coefficients : (q,) ndarray
        The uₖ.

    Examples
    --------
    >>> from statlssvm_fast.approximation import Splines, lsa
    >>> lsa(x, y, Splines(8)).coefficients.shape
    (8,)
    """

    coefficients: Array
    _functions: Functions
    _schema: Schema

    def predict(self, x: TableLike) -> Array:
        """Evaluate the approximation.

        Parameters
        ----------
        x : (m,) table

        Returns
        -------
        (m,) ndarray

        Examples
        --------
        >>> from statlssvm_fast.approximation import Splines, lsa
        >>> lsa(x, x**2, Splines(4)).predict([0.5]).round(6).tolist()
        [0.25]
        """
        points = read_complete(x, "x", self._schema).values[:, 0]
        return self._functions.combine(points, self.coefficients)


@dataclass(eq=False)
class _CallableBasis(Functions):
    """The caller's function. It receives all the points in one call, in the caller's order."""

    function: Callable[[Array], Any]
    origin: float
    count: int = 0

    def matrix(self, x: Array) -> Array:
        values = read_complete(self.function(x + self.origin), "The basis's matrix").values
        if len(values) != len(x) or self.count not in (0, values.shape[1]):
            raise ValueError(
                f"basis must return shape ({len(x)}, {self.count or 'q'}), "
                f"but returned {values.shape}."
            )
        return values

    def combine(self, x: Array, coefficients: Array) -> Array:
        return self.matrix(x) @ coefficients if len(x) else np.zeros(0)


def _compute_r_factor(matrix: Array) -> Array:
    """Return R of the QR factorization, skipping the zero columns of a local basis."""
    used = np.flatnonzero(matrix.any(axis=0))
    factor = np.zeros((min(len(matrix), len(used)), matrix.shape[1]))
    factor[:, used] = np.linalg.qr(matrix[:, used], mode="r")
    return factor


def _solve_blockwise(blocks: Iterator[Array], row_count: int) -> Array:
    """Solve from row blocks of [P y]. Only their R factors are stored: q² memory, not n q."""
    factors: list[Array] = []
    for block in blocks:
        factors.append(_compute_r_factor(block))
        if sum(map(len, factors)) > 3 * block.shape[1]:
            factors = [_compute_r_factor(np.vstack(factors))]
    stacked = np.vstack([*factors, np.zeros(block.shape[1])])
    cutoff = np.finfo(float).eps * max(row_count, block.shape[1])
    return scipy.linalg.lstsq(stacked[:, :-1], stacked[:, -1], cutoff, check_finite=False)[0]


def in_order(x: Array, y: Array) -> tuple[Array, Array]:
    if (x[1:] < x[:-1]).any():
        order = np.argsort(x)
        x, y = x[order], y[order]
    if not len(x) or x[0] == x[-1]:
        raise ValueError("x must take at least 2 different values, but is constant.")
    return x, y


def lsa(x: TableLike, y: TableLike, basis: Basis | Callable[[Array], Any]) -> Approximation:
    """Find the u of minimum norm among those that minimize ‖Pu − y‖.

    Time is n q², or n for splines, and memory is q².

    Parameters
    ----------
    x, y : (n,) table
    basis : Splines, Fourier, Gaussians, Wavelets or callable
        A callable maps x to the matrix P, of shape (n, q).

    Returns
    -------
    Approximation

    Examples
    --------
    >>> from statlssvm_fast.approximation import lsa
    >>> lsa(x, 2 * x + 1, lambda x: np.vander(x, 2)).coefficients.round(6).tolist()
    [2.0, 1.0]
    """
    if not (isinstance(basis, Basis) or (callable(basis) and not isinstance(basis, type))):
        raise TypeError(
            "basis must be Splines(count), Fourier(harmonics), Gaussians(count), "
            f"Wavelets(wavelet, level) or a function of x, but is {basis!r}."
        )
    dataset = read_curve(x, y, least=2)
    x, y = dataset.X[:, 0], dataset.training.y
    functions: Functions
    if isinstance(basis, Basis):
        x, y = in_order(x, y)
        functions = basis.placed(x)
        coefficients = functions.quick_fit(x, y)
    else:
        functions = _CallableBasis(basis, float(dataset.schema.encodings[0].origin))
        coefficients = None
        supplied = functions.matrix(x)
        functions.count = supplied.shape[1]
    if coefficients is None:
        count, operation = functions.count, f"Least squares on {functions.count:,} functions"
        value_count = 12 * count * min(count, len(x))
        if min(count, len(x)) > MAX_FUNCTION_COUNT or not memory.fits_in_memory(value_count):
            raise memory.make_memory_error(
                value_count, operation, f"Use fewer, and at most {MAX_FUNCTION_COUNT:,}."
            )

        def make_block(rows: slice) -> Array:
            matrix = functions.matrix(x[rows]) if isinstance(basis, Basis) else supplied[rows]
            return np.column_stack([matrix, y[rows]])

        block_size = max(2 * count, 2**17 // count)
        coefficients = _solve_blockwise(
            (make_block(slice(k, k + block_size)) for k in range(0, len(x), block_size)), len(x)
        )
    return Approximation(make_read_only(coefficients * dataset.unit), functions, dataset.schema)
