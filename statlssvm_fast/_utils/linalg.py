"""Dense linear algebra on lower triangles of column-major matrices.

Large factorizations run panel by panel, so that Ctrl-C is handled and the progress bar updates.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np

from statlssvm_fast._compiled import lapack
from statlssvm_fast._utils import progress, threads
from statlssvm_fast._utils.typing import Array

_FLOPS_PER_PANEL = 4e10
_MIN_PARALLEL_MATRIX_SIZE = 1400**2  # in elements

Routine = TypeVar("Routine", bound=Callable[..., Any])


def _parallelize_large_calls(routine: Routine) -> Routine:
    """Wrap a BLAS or LAPACK routine so that it runs on several threads if a matrix is large."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        for argument in arguments[:3]:
            if type(argument) is np.ndarray and argument.size >= _MIN_PARALLEL_MATRIX_SIZE:
                with threads.use_parallel_blas():
                    return routine(*arguments, **keywords)
        return routine(*arguments, **keywords)

    return cast(Routine, call)


gemm = _parallelize_large_calls(lapack.gemm)
lauum = _parallelize_large_calls(lapack.lauum)
potrf = _parallelize_large_calls(lapack.potrf)
pstrf = _parallelize_large_calls(lapack.pstrf)
symm = _parallelize_large_calls(lapack.symm)
syr2k = _parallelize_large_calls(lapack.syr2k)
syrk = _parallelize_large_calls(lapack.syrk)
apply_triangular = _parallelize_large_calls(lapack.apply_triangular)


def iterate_panels(size: int, width: int, backwards: bool = False) -> Iterator[tuple[slice, slice]]:
    """Yield the slice of each panel, and the slice of the indices after it."""
    for start in range(0, size, width)[:: -1 if backwards else 1]:
        yield slice(start, start + width), slice(start + width, size)
        progress.refresh()


def get_panel_width(size: int) -> int:
    return max(64, int(_FLOPS_PER_PANEL / size**2) // 64 * 64)


def factorize_cholesky(a: Array) -> None:
    """Overwrites a with L, where LLᵀ = a."""
    if len(a) <= get_panel_width(len(a)):
        return potrf(a)
    for panel, rest in iterate_panels(len(a), min(384, get_panel_width(len(a)))):
        potrf(a[panel, panel])
        apply_triangular(a[panel, panel], a[rest, panel], True, transposed=True, on_right=True)
        syrk(a[rest, panel], a[rest, rest], -1, 1)


def invert_factor(a: Array) -> None:
    """Overwrites L with L⁻¹."""
    # Up to 2,000 rows these widths are also up to three times faster than one call of dtrtri.
    width = 64 if len(a) < 700 else min(256, get_panel_width(len(a)))
    for panel, rest in iterate_panels(len(a), width, backwards=True):
        lapack.trtri(a[panel, panel])
        apply_triangular(a[rest, rest], a[rest, panel], False)
        apply_triangular(a[panel, panel], a[rest, panel], False, on_right=True, alpha=-1)


def invert(a: Array) -> None:
    """Overwrites L with (LLᵀ)⁻¹."""
    invert_factor(a)
    if len(a) <= get_panel_width(len(a)):
        return lauum(a)
    for panel, rest in iterate_panels(len(a), min(384, get_panel_width(len(a)))):
        before = slice(panel.start)
        apply_triangular(a[panel, panel], a[panel, before], False, transposed=True)
        lauum(a[panel, panel])
        gemm(a[rest, panel].T, a[rest, before], a[panel, before], 1, 1)
        syrk(a[rest, panel].T, a[panel, panel], 1, 1)


def solve_triangular(factor: Array, b: Array, transposed: bool = False) -> Array:
    """L⁻¹b or L⁻ᵀb, for a vector or a matrix b."""
    solution = np.array(b, order="F")
    apply_triangular(factor, solution if b.ndim == 2 else solution[:, None], True, transposed)
    return solution


def solve_cholesky(factor: Array, b: Array) -> Array:
    """(LLᵀ)⁻¹b."""
    return solve_triangular(factor, solve_triangular(factor, b), transposed=True)


def multiply(a: Array, b: Array) -> Array:
    """a @ b, for a vector or a matrix b."""
    result = np.zeros((len(a), *b.shape[1:]), order="F")
    if b.ndim == 1:
        gemm(a, b[:, None], result[:, None])
    else:
        gemm(a, b, result)
    return result


def multiply_symmetric(a: Array, b: Array) -> Array:
    """a @ b, where only the lower triangle of a is read."""
    result = np.empty(b.shape, order="F")
    symm(a, np.asfortranarray(b), result)
    return result


def symmetrize(a: Array) -> None:
    """Copies the lower triangle to the upper."""
    for panel, rest in iterate_panels(len(a), 128):
        square = a[panel, panel]
        square[...] = np.where(np.tri(len(square), dtype=bool), square, square.T)
        a[panel, rest] = a[rest, panel].T


def get_diagonal(a: Array) -> Array:
    """A writable view of the diagonal."""
    return np.einsum("ii->i", a)
