/* Aggregation of rows into the points that the solver sums.
 *
 * A short series is sorted, and rows with equal x are merged into one point. A long series is sorted
 * only for a very small bandwidth. Otherwise it is binned in one pass, and each bin is replaced by
 * BIN_TERM_COUNT points with the same moments, which is exact to rounding for any bandwidth of at
 * least BINS_PER_BANDWIDTH bin widths. */
#pragma once

#include "types.h"

enum { BINS_PER_BANDWIDTH = 8 }; /* a minimum */

typedef struct {
    Point *points; /* sorted by x */
    ptrdiff_t count;
    Totals totals; /* of the rows that the points represent */
} AggregatedPoints;

typedef struct {
    Rows rows;
    AggregatedPoints full;      /* from all rows */
    AggregatedPoints subsample; /* of a binned series: unbinned runs of rows that are adjacent in x */
    double min_bandwidth;       /* for which `full` is valid; 0 unless the series is binned */
    double span;                /* a robust range of x: the range at a uniform, median density */
    double spacing;             /* the typical distance between distinct x; 0 if not yet known */
    double log_weight_sum;
    double rejected_bandwidth;  /* the bandwidth that last caused BINS_TOO_WIDE */
} Series;

/* The series borrows the arrays. Call free_series regardless of the status. */
Status make_series(const double *x, const double *y, const double *weights, ptrdiff_t count, Series *);
void free_series(Series *);

/* Whether any rows have equal x. For a binned series, only the subsample is tested. */
static inline int has_ties(const Series *series) {
    const AggregatedPoints *unbinned = series->min_bandwidth ? &series->subsample : &series->full;
    return unbinned->count < unbinned->totals.row_count;
}

/* Sets `span` and `spacing` from unbinned points. */
void measure_spacing(const AggregatedPoints *, double *span, double *spacing);

/* Bins the rows into `full`, and keeps those in `subsample_fraction` of each bin in `subsample`.
 * `bin_width` is a power of two. Results for separate rows and equal `bin_width` can be merged by
 * adding the points with equal x. If `bin_width` is 0, or an x is so large that its bin index
 * overflows, the rows are sorted into `full` instead, and `subsample` is not written. */
Status aggregate_rows(const Rows *, double bin_width, double subsample_fraction, AggregatedPoints *full,
                      AggregatedPoints *subsample);

/* Sorts the rows in `indices` (the first `count` rows if NULL), and merges those with equal x. */
Status sort_rows(const Rows *, const ptrdiff_t *indices, ptrdiff_t count, AggregatedPoints *);

/* Aggregates the rows again if `bandwidth` is below `min_bandwidth`. That returns BINS_TOO_WIDE if the
 * series does not have its rows. */
Status prepare_series(Series *, double bandwidth);
