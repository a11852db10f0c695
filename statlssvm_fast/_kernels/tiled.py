"""Kernels that the compiled loops evaluate tile by tile, on the thread pool."""

from typing import Any

import numpy as np

from statlssvm_fast._compiled import kernels as compiled
from statlssvm_fast._kernels.base import Kernel
from statlssvm_fast._utils import threads
from statlssvm_fast._utils.typing import Array

WORK_PER_EXP = 16  # in multiply-adds
_MIN_MIRRORED_WORK = 28  # below this work per entry, computing an entry is faster than copying it
_MAX_PENDING_PART_COUNT = 64  # keeps the partial sums of `apply_square` in linear memory


class TiledKernel(Kernel):
    """A stationary kernel whose `name` the compiled loops implement."""

    @property
    def _work_per_pair(self) -> int:
        return len(self.bandwidth) + WORK_PER_EXP * (len(self.amplitude) or 1)

    def _fill_block(self, *arguments: Any, **options: Any) -> None:
        amplitude = self.amplitude if len(self.amplitude) else None
        compiled.fill_block(self.name, 1 / self.bandwidth, amplitude, *arguments, **options)

    def _fill_rows(self, X: Array, Z: Array, out: Array, *arguments: Any, scale: float = 1) -> None:
        threads.run_parallel(
            lambda rows: self._fill_block(X[rows], Z, out[rows], *arguments, scale=scale),
            threads.split_rows(len(X), len(Z) * self._work_per_pair),
        )

    def _fill_upper_triangle(self, X: Array, out: Array, **options: Any) -> Array:
        def fill(rows: slice) -> None:
            rest = slice(rows.start, None)
            self._fill_block(X[rows], X[rest], out[rest, rest], upper=True, **options)

        threads.run_parallel(fill, threads.split_triangle(len(X), self._work_per_pair))
        return out

    def fill(
        self, X: Array, Z: Array, out: Array, derivative: int = 0, axis: int = 0, scale: float = 1
    ) -> None:
        self._fill_rows(X, Z, out, None, derivative, axis, scale=scale)

    def apply(
        self, X: Array, Z: Array, coefficients: Array, derivative: int = 0, axis: int = 0
    ) -> Array:
        result = np.zeros(len(X))
        self._fill_rows(X, Z, result[:, None], coefficients, derivative, axis)
        return result

    def compute_square(self, X: Array, out: Array | None = None, scale: float = 1.0) -> Array:
        """The result is exactly symmetric."""
        if self._work_per_pair < _MIN_MIRRORED_WORK:
            return self.compute_matrix(X, X, out, scale=scale)
        out = np.empty((len(X), len(X))) if out is None else out
        return self._fill_upper_triangle(X, out, mirrored=True, scale=scale)

    def compute_triangle(self, X: Array) -> Array:
        out = np.empty((len(X), len(X)))
        return self._fill_upper_triangle(X, out, offset=compiled.SUBNORMAL_GUARD).T

    def apply_square(self, X: Array, coefficients: Array) -> Array:
        """Each pair of rows is evaluated once."""

        def multiply(rows: slice) -> Array:
            rest, sums = slice(rows.start, None), np.zeros((len(X) - rows.start, 1))
            self._fill_block(X[rows], X[rest], sums, coefficients[rest], upper=True, mirrored=True)
            return sums[:, 0]

        result = self.compute_diagonal(X) * coefficients
        parts = threads.split_triangle(len(X), self._work_per_pair)
        for first in range(0, len(parts), _MAX_PENDING_PART_COUNT):
            for sums in threads.run_parallel(multiply, parts[first:][:_MAX_PENDING_PART_COUNT]):
                result[-len(sums) :] += sums
        return result
