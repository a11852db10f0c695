/* Single-pass scans of row-major data, for input validation. */
#pragma once

#include <stddef.h>

/* Sets the minimum and the maximum of each column. Returns whether all entries are finite. */
int compute_column_bounds(const double *table, ptrdiff_t row_count, ptrdiff_t column_count, double *minima,
                          double *maxima);

int is_all_finite(const double *values, ptrdiff_t count);
