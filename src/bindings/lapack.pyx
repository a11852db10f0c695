"""SciPy's BLAS and LAPACK, in place on views of larger arrays, with the GIL released.

Matrices are column-major, and a triangular or symmetric one is stored in the lower triangle. The
input operands of `gemm` and `syrk` may also be row-major. Using this module keeps a loop on one BLAS
library: NumPy bundles a second one, whose threads would contend with SciPy's.
"""

from scipy.linalg cimport cython_blas as blas
from scipy.linalg cimport cython_lapack as lapack

from dispatch cimport initialize_core

import numpy as np


cdef extern from "dense/dense.h" nogil:
    enum: C_MAX_SYRK_ORDER "MAX_SYRK_ORDER"

    ctypedef struct DenseSolution:
        double intercept, ones_form, quadratic_form, log_determinant

    DenseSolution c_solve_dense "solve_dense" (
        const double *, int, const double *, double, double *, double *)


initialize_core()
MAX_SYRK_ORDER = C_MAX_SYRK_ORDER


cdef struct BlasMatrix:
    double *data
    int row_count, column_count, stride
    char transpose_flag


cdef BlasMatrix unpack_view(const double[:, :] a, bint allow_row_major=False) except *:
    cdef Py_ssize_t m = a.shape[0], n = a.shape[1]
    cdef Py_ssize_t row_stride = a.strides[0] // 8, column_stride = a.strides[1] // 8
    if max(m, n, row_stride, column_stride) >= 2**31:
        raise OverflowError(f"Shape {(m, n)} with strides {(row_stride, column_stride)} overflows int32.")
    cdef double *data = <double *>&a[0, 0]
    if m * n == 0 or (m == 1 or row_stride == 1) and (n == 1 or column_stride >= m):
        return BlasMatrix(data, m, n, max(column_stride if n > 1 else 1, m, 1), b"N")
    if allow_row_major and (n == 1 or column_stride == 1) and row_stride >= n:
        return BlasMatrix(data, m, n, row_stride, b"T")
    raise ValueError(f"Shape {(m, n)} with strides {(row_stride, column_stride)} is not column-major.")


cdef int check_info(int info, str routine) except -1:
    if info:
        raise np.linalg.LinAlgError(f"{routine} failed with info = {info}.")
    return 0


def gemm(const double[:, :] a, const double[:, :] b, double[:, :] c, double alpha=1, double beta=0):
    """c = alpha a b + beta c"""
    cdef BlasMatrix A = unpack_view(a, True), B = unpack_view(b, True), C = unpack_view(c)
    with nogil:
        blas.dgemm(&A.transpose_flag, &B.transpose_flag, &C.row_count, &C.column_count, &A.column_count,
                   &alpha, A.data, &A.stride, B.data, &B.stride, &beta, C.data, &C.stride)


def syrk(const double[:, :] a, double[:, :] c, double alpha=1, double beta=0):
    """c = alpha a a' + beta c"""
    cdef BlasMatrix A = unpack_view(a, True), C = unpack_view(c)
    if C.row_count > C_MAX_SYRK_ORDER:
        half = C.row_count // 2
        syrk(a[:half], c[:half, :half], alpha, beta)
        gemm(a[half:], np.asarray(a[:half]).T, c[half:, :half], alpha, beta)
        return syrk(a[half:], c[half:, half:], alpha, beta)
    with nogil:
        blas.dsyrk(b"L", &A.transpose_flag, &C.row_count, &A.column_count, &alpha, A.data, &A.stride,
                   &beta, C.data, &C.stride)


def syr2k(const double[:, :] a, const double[:, :] b, double[:, :] c, double alpha, double beta):
    """c = alpha (a b' + b a') + beta c"""
    cdef BlasMatrix A = unpack_view(a), B = unpack_view(b), C = unpack_view(c)
    with nogil:
        blas.dsyr2k(b"L", b"N", &C.row_count, &A.column_count, &alpha, A.data, &A.stride, B.data,
                    &B.stride, &beta, C.data, &C.stride)


def symm(const double[:, :] a, const double[:, :] b, double[:, :] c):
    """c = a b, for a symmetric a"""
    cdef BlasMatrix A = unpack_view(a), B = unpack_view(b), C = unpack_view(c)
    cdef double one = 1, zero = 0
    with nogil:
        blas.dsymm(b"L", b"L", &C.row_count, &C.column_count, &one, A.data, &A.stride, B.data, &B.stride,
                   &zero, C.data, &C.stride)


def apply_triangular(const double[:, :] factor, double[:, :] b, bint solve, bint transposed=False,
                     bint on_right=False, double alpha=1):
    """b = alpha T b, or alpha b T if `on_right`.

    T is `factor`, transposed if `transposed` and inverted if `solve`.
    """
    cdef BlasMatrix L = unpack_view(factor), B = unpack_view(b)
    cdef char side = b"R" if on_right else b"L"
    cdef char transpose_flag = b"T" if transposed else b"N"
    with nogil:
        if solve:
            blas.dtrsm(&side, b"L", &transpose_flag, b"N", &B.row_count, &B.column_count, &alpha, L.data,
                       &L.stride, B.data, &B.stride)
        else:
            blas.dtrmm(&side, b"L", &transpose_flag, b"N", &B.row_count, &B.column_count, &alpha, L.data,
                       &L.stride, B.data, &B.stride)


def potrf(double[:, :] a):
    """a = L, where L L' = a"""
    cdef BlasMatrix A = unpack_view(a)
    cdef int info = 0
    with nogil:
        lapack.dpotrf(b"L", &A.row_count, A.data, &A.stride, &info)
    check_info(info, "dpotrf")


def trtri(double[:, :] a):
    """a = inv(a), for a triangular a"""
    cdef BlasMatrix A = unpack_view(a)
    cdef int info = 0
    with nogil:
        lapack.dtrtri(b"L", b"N", &A.row_count, A.data, &A.stride, &info)
    check_info(info, "dtrtri")


def lauum(double[:, :] a):
    """a = a' a, for a triangular a"""
    cdef BlasMatrix A = unpack_view(a)
    cdef int info = 0
    with nogil:
        lapack.dlauum(b"L", &A.row_count, A.data, &A.stride, &info)
    check_info(info, "dlauum")


def pstrf(double[:, :] a, double tolerance):
    """Pivoted Cholesky in place, until no pivot exceeds `tolerance`. Returns the permutation and rank."""
    cdef BlasMatrix A = unpack_view(a)
    cdef int rank = 0, info = 0
    pivots = np.empty(A.row_count, np.intc)
    cdef int[::1] pivot_view = pivots
    cdef double[::1] workspace = np.empty(2 * A.row_count)
    with nogil:
        lapack.dpstrf(b"L", &A.row_count, A.data, &A.stride, &pivot_view[0], &rank, &tolerance,
                      &workspace[0], &info)
    check_info(min(info, 0), "dpstrf")  # info = 1 only indicates rank deficiency
    return pivots - 1, rank


def solve_dense(const double[::1, :] factor, const double[::1] y, double center):
    """alpha, inv(A) 1, the intercept, s, y'alpha, and log det A + log s, from the factor of A."""
    alpha, solved_ones = np.empty(y.shape[0]), np.empty(y.shape[0])
    cdef double[::1] alpha_view = alpha, ones_view = solved_ones
    with nogil:
        result = c_solve_dense(&factor[0, 0], y.shape[0], &y[0], center, &alpha_view[0], &ones_view[0])
    return (alpha, solved_ones, result.intercept, result.ones_form, result.quadratic_form,
            result.log_determinant)
