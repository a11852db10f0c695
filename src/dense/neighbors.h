/* The LS-SVM on the nearest rows of a point, without an intercept: one small dense system per point. */
#pragma once

#include "simd/kernel.h"
#include "status.h"

/* For each row of `points`: w = inv(K + D) k on its neighbors in X, and the explained variance k'w. Only k
 * is differentiated as `kernel` specifies; D has the diagonal `noise`. `neighbors` and `weights` are
 * (point_count, max_count), and a row of `neighbors` may be padded with -1. `weights` and
 * `explained_variances` are zero on entry. */
Status compute_local_weights(const Kernel *kernel, const double *X, const double *noise, const double *points,
                             ptrdiff_t point_count, const ptrdiff_t *neighbors, int max_count,
                             double *weights, double *explained_variances);
