/* The landmark features of the low-rank solver. */
#pragma once

#include "simd/kernel.h"

/* out (rank, count) = inverse k(landmarks, x), differentiated in x as `kernel` specifies. `inverse` is
 * column-major and lower triangular; x (count, feature_count) has the byte strides `x_strides`.
 * `deficits` needs the size of x, as it is also the workspace. Its first `count` entries receive
 * 1 - |column of out|^2 / prior_variance. Returns the number of deficits above `tolerance`, or -1 if an
 * allocation fails. */
ptrdiff_t compute_features(const Kernel *kernel, const double *landmarks, const double *inverse, int rank,
                           const char *x, const ptrdiff_t *x_strides, int count, double prior_variance,
                           double tolerance, double *deficits, double *out);
