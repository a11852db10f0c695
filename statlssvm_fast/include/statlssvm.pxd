"""The C interface of statlssvm_fast, for Cython. statlssvm.h documents each function."""

cdef extern from "statlssvm.h":
    enum:
        STATLSSVM_VERSION
        STATLSSVM_OK, STATLSSVM_BAD_ARGUMENT, STATLSSVM_TOO_LARGE, STATLSSVM_SINGULAR
        STATLSSVM_RBF, STATLSSVM_MATERN32, STATLSSVM_MATERN52, STATLSSVM_GAUSS4, STATLSSVM_ADDITIVE

    ctypedef struct StatLSSVM:
        int version
        const char *message() noexcept nogil
        int kernel_matrix(
            int kernel, const double *bandwidth, Py_ssize_t d, const double *X, Py_ssize_t m,
            const double *Z, Py_ssize_t n, double *out) noexcept nogil
        int fit(
            int kernel, const double *bandwidth, Py_ssize_t d, const double *X, const double *y,
            const double *weights, Py_ssize_t n, double gamma, double *alpha,
            double *intercept) noexcept nogil
        int predict(
            int kernel, const double *bandwidth, Py_ssize_t d, const double *X, const double *alpha,
            Py_ssize_t n, double intercept, const double *Z, Py_ssize_t m,
            double *out) noexcept nogil
        int held_out(
            int kernel, const double *bandwidth, Py_ssize_t d, const double *X, const double *y,
            const double *weights, Py_ssize_t n, double gamma, Py_ssize_t lag,
            double *out) noexcept nogil
        int smooth(
            const double *x, const double *y, const double *weights, Py_ssize_t n,
            double *bandwidth, double *gamma, const double *x_new, Py_ssize_t m,
            double *out) noexcept nogil
        int bimodal(
            const double *x, const double *y, Py_ssize_t n, double *bandwidth,
            double *out) noexcept nogil
        int lattice(Py_ssize_t n, Py_ssize_t d, Py_ssize_t start, double *out) noexcept nogil

    const StatLSSVM *statlssvm_import() except NULL
