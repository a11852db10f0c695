"""Every module that uses the SIMD loops or LAPACK calls `initialize_core` once, on import."""

from scipy.linalg cimport cython_blas, cython_lapack


cdef extern from "simd/loops.h" nogil:
    int select_simd_level()

cdef extern from "banded/grid.h" nogil:
    void initialize_gaussian_tables()

cdef extern from "lapack.h" nogil:
    ctypedef struct LapackTable:
        void (*dpbtrf)(char *, int *, int *, double *, int *, int *) noexcept nogil
        void (*dtbsv)(char *, char *, char *, int *, int *, double *, int *, double *, int *) noexcept nogil
        void (*dpotrf)(char *, int *, double *, int *, int *) noexcept nogil
        void (*dpotri)(char *, int *, double *, int *, int *) noexcept nogil
        void (*dtrsv)(char *, char *, char *, int *, double *, int *, double *, int *) noexcept nogil
        void (*dtrmm)(char *, char *, char *, char *, int *, int *, double *, double *, int *, double *,
                      int *) noexcept nogil
        double (*ddot)(int *, double *, int *, double *, int *) noexcept nogil

    LapackTable scipy_lapack


cdef inline int initialize_core() except -1:
    if select_simd_level():
        raise ImportError("STATLSSVM_SIMD must be 'baseline', 'avx2' or 'avx512', or be unset.")
    initialize_gaussian_tables()
    scipy_lapack.dpbtrf, scipy_lapack.dtbsv = cython_lapack.dpbtrf, cython_blas.dtbsv
    scipy_lapack.dpotrf, scipy_lapack.dpotri = cython_lapack.dpotrf, cython_lapack.dpotri
    scipy_lapack.dtrsv, scipy_lapack.dtrmm = cython_blas.dtrsv, cython_blas.dtrmm
    scipy_lapack.ddot = cython_blas.ddot
    return 0
