"""The scaling functions of one level of an orthogonal wavelet, with periodic boundaries."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statlssvm_fast._data.dataset import read_curve
from statlssvm_fast._utils.arrays import make_read_only
from statlssvm_fast._utils.caching import cached_property
from statlssvm_fast._utils.typing import Array, TableLike
from statlssvm_fast._utils.validation import check_count
from statlssvm_fast.approximation._bases import Basis, Functions
from statlssvm_fast.approximation._least_squares import Approximation, in_order

_BOUNDARY_MODE = "periodization"


def _import_pywt() -> Any:
    try:
        import pywt
    except ModuleNotFoundError as error:
        raise ImportError("Wavelets need PyWavelets: run `pip install PyWavelets`.") from error
    return pywt


@dataclass(frozen=True)
class Wavelets(Basis):
    """The n / 2^level scaling functions of an orthogonal wavelet.

    They are sampled at n evenly spaced points over the range of x, and interpolated linearly.

    Parameters
    ----------
    wavelet : str
        Its name in PyWavelets, such as "db4".
    level : int

    Examples
    --------
    >>> from statlssvm_fast.approximation import Wavelets, lsa
    >>> lsa(x, y, Wavelets("db4", 3)).coefficients.shape
    (25,)
    """

    wavelet: str
    level: int

    def __post_init__(self) -> None:
        check_count("level", self.level, 0)
        name = self.wavelet
        is_known = isinstance(name, str) and name in _import_pywt().wavelist(kind="discrete")
        if not is_known or not _import_pywt().Wavelet(name).orthogonal:
            raise ValueError(
                'wavelet must name an orthogonal wavelet, such as "haar", "db4", "sym8" or '
                f'"coif2", but is {self.wavelet!r}.'
            )

    def placed(self, x: Array) -> "_ScalingFunctions":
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
        >>> ls.approximation.Wavelets("haar", 1).placed(np.arange(10.0)).count
        5
        """
        if self.level > (max_level := len(x).bit_length() - 1):
            raise ValueError(
                f"level must be at most {max_level} for n = {len(x)}, but is {self.level}."
            )
        count = -(-len(x) // 2**self.level)
        return _ScalingFunctions(count, self, x[0], (x[-1] - x[0]) / (len(x) - 1))


@dataclass(eq=False)
class _ScalingFunctions(Functions):
    count: int
    basis: Wavelets
    origin: float
    spacing: float

    @property
    def period(self) -> int:
        """In samples."""
        return self.count << self.basis.level

    def analyze(self, samples: Array) -> Array:
        for _ in range(self.basis.level):
            samples, _ = _import_pywt().dwt(samples, self.basis.wavelet, _BOUNDARY_MODE)
        return samples

    def _synthesize(self, coefficients: Array) -> Array:
        samples = coefficients.copy()  # PyWavelets cannot take a read-only array
        for _ in range(self.basis.level):
            samples = _import_pywt().idwt(samples, None, self.basis.wavelet, _BOUNDARY_MODE)
        return samples

    def _interpolate(self, samples: Array, positions: Array) -> Array:
        left, fraction = np.divmod(positions % self.period, 1)
        below, above = (samples.take(left.astype(np.intp) + k, mode="wrap") for k in (0, 1))
        return below + fraction * (above - below)

    def compute_positions(self, x: Array) -> Array:
        return (x - self.origin) / self.spacing

    @cached_property
    def _prototype(self) -> Array:
        return self._synthesize(np.eye(1, self.count)[0])

    def matrix(self, x: Array) -> Array:
        shifts = np.arange(self.count) << self.basis.level
        return self._interpolate(self._prototype, self.compute_positions(x)[:, None] - shifts)

    def combine(self, x: Array, coefficients: Array) -> Array:
        return self._interpolate(self._synthesize(coefficients), self.compute_positions(x))


def msa(x: TableLike, y: TableLike, wavelet: str, level: int) -> Approximation:
    """Project evenly spaced samples onto the scaling functions of one level, in linear time.

    That is the discrete wavelet transform with the details of levels 1 to `level` set to zero.

    Parameters
    ----------
    x, y : (n,) table
        In any order. y is padded by reflection to a multiple of 2^level.
    wavelet : str
        An orthogonal wavelet's name in PyWavelets, such as "db4".
    level : int

    Returns
    -------
    Approximation

    Examples
    --------
    >>> from statlssvm_fast.approximation import msa
    >>> msa([0, 1, 2, 3], [1, 3, 5, 7], "haar", 1).predict([0, 3]).round(6).tolist()
    [2.0, 6.0]
    """
    basis, dataset = Wavelets(wavelet, level), read_curve(x, y, least=2)
    x, y = in_order(dataset.X[:, 0], dataset.training.y)
    functions = basis.placed(x)
    # A tolerance of 0.1 steps accepts calendar months and rounded times, but no missing sample.
    if (deviation := np.abs(functions.compute_positions(x) - np.arange(len(x))).max()) > 0.1:
        raise ValueError(
            f"msa needs evenly spaced x, but a point is {deviation:.2g} steps off the grid. "
            "Use lsa(x, y, Wavelets(wavelet, level))."
        )
    coefficients = functions.analyze(np.pad(y, (0, functions.period - len(y)), "symmetric"))
    return Approximation(make_read_only(coefficients * dataset.unit), functions, dataset.schema)
