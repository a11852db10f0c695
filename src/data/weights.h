/* The cap on extreme weights, for Python and the C interface.
 *
 * A few rows with far larger weights than the rest act as constraints: the fit interpolates them.
 * A larger weight does not change the fit further, but the contributions of the other rows are then
 * lost to rounding in the normal equations. */
#pragma once

#include <stddef.h>

/* The cap depends only on this many of the largest weights. */
enum { RANKED_WEIGHT_COUNT = 61 };

/* The largest weight that may be passed to a solver. `gamma` is 0 if it is to be tuned. */
double compute_weight_cap(const double *weights, ptrdiff_t count, double gamma);
