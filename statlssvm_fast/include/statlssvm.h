/* The C interface of statlssvm_fast: the same compiled code that Python calls.
 *
 *     const StatLSSVM *ls = statlssvm_import();   // once, holding the GIL
 *     if (ls->smooth(x, y, NULL, n, &bandwidth, &gamma, x, n, fitted)) puts(ls->message());
 *
 * The functions do not need the GIL, and are thread-safe. Each runs on the calling thread, except
 * for LAPACK's internal threads. The caller owns every buffer; matrices are row-major, with one
 * point per row; outputs must not overlap inputs. `weights` are positive, or NULL. */
#ifndef STATLSSVM_H
#define STATLSSVM_H

#include <stddef.h>

/* The ABI version: incremented whenever callers must be recompiled. */
#define STATLSSVM_VERSION 1

enum {
    STATLSSVM_OK,
    STATLSSVM_BAD_ARGUMENT,
    STATLSSVM_TOO_LARGE, /* for the solver, or for the available memory */
    STATLSSVM_SINGULAR   /* gamma is too large for double precision */
};

/* The additive kernel's amplitudes are all one. */
enum { STATLSSVM_RBF, STATLSSVM_MATERN32, STATLSSVM_MATERN52, STATLSSVM_GAUSS4, STATLSSVM_ADDITIVE };

typedef struct {
    int version;

    /* The error message of the calling thread's last failed call. */
    const char *(*message)(void);

    /* out (m, n) = k(X, Z), for X (m, d), Z (n, d) and d bandwidths. */
    int (*kernel_matrix)(int kernel, const double *bandwidth, ptrdiff_t d, const double *X,
                         ptrdiff_t m, const double *Z, ptrdiff_t n, double *out);

    /* Computes alpha (n) and the intercept, in O(n) time for the rbf kernel with d = 1. Otherwise
     * it takes O(n^3) time, and n must be at most 10,000. */
    int (*fit)(int kernel, const double *bandwidth, ptrdiff_t d, const double *X, const double *y,
               const double *weights, ptrdiff_t n, double gamma, double *alpha, double *intercept);

    /* out (m) = k(Z, X) alpha + intercept, in O(m n) time. */
    int (*predict)(int kernel, const double *bandwidth, ptrdiff_t d, const double *X,
                   const double *alpha, ptrdiff_t n, double intercept, const double *Z, ptrdiff_t m,
                   double *out);

    /* out (n) = each row's residual when rows i - lag to i + lag are left out. With lag = 0 the
     * complexity is that of `fit`; otherwise it takes O(n^3) time. */
    int (*held_out)(int kernel, const double *bandwidth, ptrdiff_t d, const double *X,
                    const double *y, const double *weights, ptrdiff_t n, double gamma,
                    ptrdiff_t lag, double *out);

    /* out (m) = the rbf fit on one input, evaluated at x_new, in linear time. A `bandwidth` or
     * `gamma` of 0 is tuned by the evidence, and overwritten; for a constant x or y it remains 0. */
    int (*smooth)(const double *x, const double *y, const double *weights, ptrdiff_t n,
                  double *bandwidth, double *gamma, const double *x_new, ptrdiff_t m, double *out);

    /* out (n) = the bimodal-kernel smoother at x. A `bandwidth` of 0 is tuned, and overwritten. */
    int (*bimodal)(const double *x, const double *y, ptrdiff_t n, double *bandwidth, double *out);

    /* out (n, d) = n points of the base-2 lattice sequence, from index `start`. */
    int (*lattice)(ptrdiff_t n, ptrdiff_t d, ptrdiff_t start, double *out);
} StatLSSVM;

#ifdef Py_PYTHON_H /* statlssvm_import is defined only if Python.h is included first */
/* Returns NULL, with ImportError set, if the installed package has a different ABI version. */
static inline const StatLSSVM *statlssvm_import(void) {
    PyObject *module = PyImport_ImportModule("statlssvm_fast._compiled.api");
    PyObject *capsule = module ? PyObject_GetAttrString(module, "table") : NULL;
    const StatLSSVM *table = capsule ? (const StatLSSVM *)PyCapsule_GetPointer(capsule, "statlssvm") : NULL;
    Py_XDECREF(capsule);
    Py_XDECREF(module);
    if (!table || table->version == STATLSSVM_VERSION) return table;
    PyErr_Format(PyExc_ImportError,
                 "This code was compiled against version %d of statlssvm.h, but version %d is "
                 "installed. Compile it again.", STATLSSVM_VERSION, table->version);
    return NULL;
}
#endif

#endif
