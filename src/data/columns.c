#include "columns.h"

#include <math.h>

/* Extends [min, max] to contain the column. Returns whether all its entries are finite. */
static int update_bounds(const double *column, ptrdiff_t count, ptrdiff_t stride, double *min, double *max) {
    /* Four accumulators each, so that no comparison depends on the preceding one. */
    double minima[4] = {*min, *min, *min, *min}, maxima[4] = {*max, *max, *max, *max}, zeros[4] = {0};
    for (ptrdiff_t start = 0; start < count; start += 4)
        for (int lane = 0; lane < 4; lane++) {
            double value = column[(start + lane < count ? start + lane : count - 1) * stride];
            minima[lane] = minima[lane] < value ? minima[lane] : value;
            maxima[lane] = maxima[lane] > value ? maxima[lane] : value;
            zeros[lane] += value - value; /* NaN unless `value` is finite */
        }
    *min = minima[0], *max = maxima[0];
    for (int lane = 1; lane < 4; lane++)
        *min = minima[lane] < *min ? minima[lane] : *min, *max = maxima[lane] > *max ? maxima[lane] : *max;
    return zeros[0] + zeros[1] + zeros[2] + zeros[3] == 0;
}

int compute_column_bounds(const double *table, ptrdiff_t row_count, ptrdiff_t column_count, double *minima,
                          double *maxima) {
    enum { CHUNK_SIZE = 512 }; /* rows that stay in cache while their columns are read one at a time */
    int is_finite = 1;
    for (ptrdiff_t k = 0; k < column_count; k++) minima[k] = INFINITY, maxima[k] = -INFINITY;
    for (ptrdiff_t start = 0, count; start < row_count; start += count, table += count * column_count) {
        count = row_count - start < CHUNK_SIZE ? row_count - start : CHUNK_SIZE;
        for (ptrdiff_t k = 0; k < column_count; k++)
            is_finite &= update_bounds(table + k, count, column_count, minima + k, maxima + k);
    }
    return is_finite;
}

int is_all_finite(const double *values, ptrdiff_t count) {
    long long has_nonfinite = 0;
    for (ptrdiff_t i = 0; i < count; i++) has_nonfinite |= !(values[i] - values[i] == 0);
    return !has_nonfinite;
}
