/* The dense solution, from the Cholesky factor of A = K + D. */
#pragma once

#include <stddef.h>

/* OpenBLAS's threaded dsyrk overruns its buffer from about 15,000 rows, and LAPACK's Cholesky routines
 * call it. With several threads, none of them may be passed a matrix of a larger order than this. */
enum { MAX_SYRK_ORDER = 10000 };

/* Adding a constant to the kernel does not change the fit. This constant keeps the Cholesky fill-in out
 * of the subnormal range, where some processors are a hundred times slower. */
#define SUBNORMAL_GUARD 1e-40

typedef struct {
    double intercept;
    double ones_form;       /* s = 1' inv(A) 1 */
    double quadratic_form;  /* y' alpha */
    double log_determinant; /* log det A + log s */
} DenseSolution;

/* `factor` is column-major and lower triangular. `solved_ones` receives inv(A) 1. A `y_center` near the
 * mean of y avoids cancellation. */
DenseSolution solve_dense(const double *factor, int n, const double *y, double y_center, double *alpha,
                          double *solved_ones);
