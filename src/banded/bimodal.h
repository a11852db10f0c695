#pragma once

#include "types.h"

/* The Nadaraya-Watson estimate with the kernel u^2 exp(-u^2) at each x; at least two x must differ. The
 * kernel is zero at the origin, so a row does not contribute to its own estimate. A `bandwidth` of 0 is
 * replaced by the one that minimizes the squared error. `is_interrupted` may be NULL. */
Status smooth_bimodal(const double *x, const double *y, ptrdiff_t n, double *bandwidth,
                      InterruptCallback is_interrupted, void *context, double *out);
