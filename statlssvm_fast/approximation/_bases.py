"""Bases of functions of one input. The data determine their location and scale."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.interpolate import BSpline, make_lsq_spline

from statlssvm_fast._kernels import Kernel, RbfKernel
from statlssvm_fast._utils import threads
from statlssvm_fast._utils.typing import Array
from statlssvm_fast._utils.validation import check_count, check_positive


class Functions(ABC):
    """A basis whose location and scale are fixed."""

    count: int

    @abstractmethod
    def matrix(self, x: Array) -> Array:
        """Return the design matrix, of shape (len(x), count)."""

    def combine(self, x: Array, coefficients: Array) -> Array:
        blocks = threads.split_rows(len(x), 0, most_rows=2**20 // self.count + 1)
        return np.concatenate([[], *(self.matrix(x[rows]) @ coefficients for rows in blocks)])

    def quick_fit(self, x: Array, y: Array) -> Array | None:
        """Return the least-squares coefficients for sorted x, or None if there is no fast path."""
        return None


class Basis(ABC):
    @abstractmethod
    def placed(self, x: Array) -> Functions:
        """Return the functions for the range of `x`, which is sorted and not constant."""


@dataclass(frozen=True)
class Splines(Basis):
    """Cubic B-splines, with evenly spaced knots over the range of x.

    Parameters
    ----------
    count : int
        The number of functions, at least 4.

    Examples
    --------
    >>> from statlssvm_fast.approximation import Splines, lsa
    >>> lsa(x, y, Splines(8)).coefficients.shape
    (8,)
    """

    count: int

    def __post_init__(self) -> None:
        check_count("count", self.count, 4)

    def placed(self, x: Array) -> Functions:
        """Fix the location and scale of the basis, as `lsa` does.

        Parameters
        ----------
        x : (n,) ndarray
            Sorted, and not constant.

        Returns
        -------
        Functions

        Examples
        --------
        >>> ls.approximation.Splines(8).placed(np.arange(10.0)).count
        8
        """
        return _Splines(self.count, np.pad(np.linspace(x[0], x[-1], self.count - 2), 3, "edge"))


@dataclass(eq=False)
class _Splines(Functions):
    count: int
    knots: Array

    def matrix(self, x: Array) -> Array:
        return BSpline.design_matrix(x, self.knots, 3).toarray()

    def combine(self, x: Array, coefficients: Array) -> Array:
        return BSpline.construct_fast(self.knots, coefficients, 3)(x)

    def quick_fit(self, x: Array, y: Array) -> Array | None:
        # With a point in each quarter of each piece, the normal equations are well conditioned.
        # They are SciPy's faster method, but it rejects them where x has ties.
        quarters = np.searchsorted(x, np.linspace(x[0], x[-1], 4 * (self.count - 3) + 1))
        if not np.diff(quarters).all():
            return None
        method: Literal["qr", "norm-eq"] = "qr" if (x[1:] == x[:-1]).any() else "norm-eq"
        return make_lsq_spline(x, y, self.knots, check_finite=False, method=method).c


@dataclass(frozen=True)
class Fourier(Basis):
    """1, then the cosine and the sine of each harmonic, with phase zero at the minimum of x.

    Parameters
    ----------
    harmonics : int
    period : float, optional
        By default the range of x plus one mean spacing, as in the discrete Fourier transform.

    Examples
    --------
    >>> from statlssvm_fast.approximation import Fourier, lsa
    >>> lsa(x, y, Fourier(3)).coefficients.shape
    (7,)
    """

    harmonics: int
    period: float | None = None

    def __post_init__(self) -> None:
        check_count("harmonics", self.harmonics, 0)
        if self.period is not None:
            check_positive("period", self.period)

    def placed(self, x: Array) -> Functions:
        """Fix the location and scale of the basis, as `lsa` does.

        Parameters
        ----------
        x : (n,) ndarray
            Sorted, and not constant.

        Returns
        -------
        Functions

        Examples
        --------
        >>> ls.approximation.Fourier(3).placed(np.arange(10.0)).count
        7
        """
        period = self.period or (x[-1] - x[0]) * len(x) / (len(x) - 1)
        return _Fourier(2 * self.harmonics + 1, x[0], period)


@dataclass(eq=False)
class _Fourier(Functions):
    count: int
    origin: float
    period: float

    def matrix(self, x: Array) -> Array:
        cycles = np.outer((x - self.origin) / self.period, np.arange(self.count // 2 + 1))
        sinusoids = np.exp(2j * np.pi * (cycles % 1)).view(float)
        return np.delete(sinusoids, 1, axis=1)  # the sine of zero


@dataclass(frozen=True)
class Gaussians(Basis):
    """Gaussians, evenly spaced over the range of x, with the spacing as bandwidth.

    Parameters
    ----------
    count : int
        The number of functions, at least 2.

    Examples
    --------
    >>> from statlssvm_fast.approximation import Gaussians, lsa
    >>> lsa(x, y, Gaussians(8)).coefficients.shape
    (8,)
    """

    count: int

    def __post_init__(self) -> None:
        check_count("count", self.count, 2)

    def placed(self, x: Array) -> Functions:
        """Fix the location and scale of the basis, as `lsa` does.

        Parameters
        ----------
        x : (n,) ndarray
            Sorted, and not constant.

        Returns
        -------
        Functions

        Examples
        --------
        >>> ls.approximation.Gaussians(8).placed(np.arange(10.0)).count
        8
        """
        centers, spacing = np.linspace(x[0], x[-1], self.count, retstep=True)
        return _Gaussians(self.count, centers[:, None], RbfKernel(np.array([spacing])))


@dataclass(eq=False)
class _Gaussians(Functions):
    count: int
    centers: Array
    kernel: Kernel

    def matrix(self, x: Array) -> Array:
        return self.kernel.compute_matrix(x[:, None], self.centers)

    def combine(self, x: Array, coefficients: Array) -> Array:
        return self.kernel.apply(x[:, None], self.centers, coefficients)
