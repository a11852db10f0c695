/* With g = exp(-u^2), the kernel is (g'' + 2 g) / 4, so the numerator and the denominator of the
 * estimate are Gauss transforms, which the banded solver's grid computes in linear time. */
#include "bimodal.h"

#include <math.h>
#include <stdlib.h>

#include "grid.h"
#include "series.h"
#include "simd/loops.h"

/* The estimate at point i by direct summation. Kernel weights are relative to that of the nearest
 * neighbor, since the absolute weights may all underflow. */
static double estimate_by_summation(const Point *points, ptrdiff_t count, ptrdiff_t i, double h) {
    double x = points[i].x, denominator = 0, numerator = 0;
    double nearest = fmin(i ? x - points[i - 1].x : INFINITY, i + 1 < count ? points[i + 1].x - x : INFINITY);
    for (int direction = -1; direction <= 1; direction += 2)
        for (ptrdiff_t j = i + direction; j >= 0 && j < count; j += direction) {
            double distance = fabs(points[j].x - x), ratio = fmin(distance / nearest, 1e100);
            double exponent = distance > nearest ? (distance - nearest) / h * ((distance + nearest) / h) : 0;
            if (exponent > 50) break;
            double weight = ratio * ratio * exp(-exponent);
            denominator += weight * points[j].weight;
            numerator += weight * points[j].y_sum;
        }
    return numerator / denominator;
}

/* Converts each cell's polynomial for the sum of g into the polynomial for the sum of u^2 g. */
static void convert_to_bimodal(double *polynomials, ptrdiff_t cell_count) {
    for (double *terms = polynomials; terms < polynomials + cell_count * TERM_COUNT; terms += TERM_COUNT)
        for (int k = 0; k < TERM_COUNT; k++) {
            double second_derivative = k + 2 < TERM_COUNT ? (k + 1) * (k + 2) * terms[k + 2] : 0;
            terms[k] = (terms[k] + NODES_PER_BANDWIDTH * NODES_PER_BANDWIDTH * second_derivative) / 2;
        }
}

/* Writes NaN where the transform's rounding error would be significant, as at an isolated point: where
 * the denominator is at most `min_ratio` times the sum of g. */
static Status estimate_by_transform(const Grid *grid, const Point *points, ptrdiff_t count, double min_ratio,
                                    double *out) {
    ptrdiff_t cell_count = count_cells(grid), stride = sizeof(Point) / sizeof(double);
    GridSums sums = {0};
    double *polynomials = malloc((cell_count * TERM_COUNT + 2 * count) * sizeof(double));
    Status status = polynomials ? compute_grid_sums(grid, points, count, &sums) : OUT_OF_MEMORY;
    if (!status) {
        double *gaussian_sums = polynomials + cell_count * TERM_COUNT, *denominators = gaussian_sums + count;
        simd->expand_nodes(sums.rhs_ones, cell_count, polynomials);
        simd->evaluate_piecewise(grid, polynomials, &points->x, stride, count, 0, gaussian_sums);
        convert_to_bimodal(polynomials, cell_count);
        simd->evaluate_piecewise(grid, polynomials, &points->x, stride, count, 0, denominators);
        simd->expand_nodes(sums.rhs_y, cell_count, polynomials);
        convert_to_bimodal(polynomials, cell_count);
        simd->evaluate_piecewise(grid, polynomials, &points->x, stride, count, 0, out);
        for (ptrdiff_t i = 0; i < count; i++)
            out[i] = denominators[i] > min_ratio * gaussian_sums[i] ? out[i] / denominators[i] : NAN;
    }
    free(polynomials);
    free(sums.midpoints);
    return status;
}

static Status smooth_points(const Point *points, ptrdiff_t count, double bandwidth, double *out) {
    double range = points[count - 1].x - points[0].x, min_ratio = bandwidth > range ? 1e-10 : 1e-3;
    bandwidth = fmin(bandwidth, 1000 * range); /* at this bandwidth, exp(-u^2) is 1 to six digits */
    Grid grid;
    Status status = make_grid(points, count, bandwidth / sqrt(2), &grid);
    /* With far more cells than points, each point has few neighbors within the kernel's support. */
    int is_sparse = !status && count_cells(&grid) > 2 * count + 4 * MARGIN_CELL_COUNT;
    if (!status && !is_sparse) status = estimate_by_transform(&grid, points, count, min_ratio, out);
    for (ptrdiff_t i = 0; i < count && !status; i++)
        if (is_sparse || isnan(out[i])) out[i] = estimate_by_summation(points, count, i, bandwidth);
    free_grid(&grid);
    return status;
}

/* A grid search on the log bandwidth at three successively finer resolutions. The lower bound is
 * range / (2 sqrt n): without it, correlated errors would drive the bandwidth down to the spacing of x. */
static Status select_bandwidth(const AggregatedPoints *data, InterruptCallback is_interrupted, void *context,
                               double *fitted, double *bandwidth) {
    const Point *points = data->points;
    double upper = log(points[data->count - 1].x - points[0].x);
    double lower = upper - log(2 * sqrt((double)data->totals.row_count));
    for (int level = 0, trial_count = 14; level < 3; level++, trial_count = 7) {
        double step = (upper - lower) / (trial_count - 1), min_error = INFINITY, best = lower;
        for (int trial = 0; trial < trial_count; trial++) {
            if (is_interrupted && is_interrupted(context)) return INTERRUPTED;
            if (smooth_points(points, data->count, exp(lower + trial * step), fitted)) return OUT_OF_MEMORY;
            double error = 0; /* the squared error, up to an additive constant */
            for (ptrdiff_t i = 0; i < data->count; i++)
                error += fitted[i] * (points[i].weight * fitted[i] - 2 * points[i].y_sum);
            if (error < min_error) min_error = error, best = lower + trial * step;
        }
        lower = fmax(lower, best - step), upper = fmin(upper, best + step);
        *bandwidth = exp(best);
    }
    return OK;
}

Status smooth_bimodal(const double *x, const double *y, ptrdiff_t n, double *bandwidth,
                      InterruptCallback is_interrupted, void *context, double *out) {
    Rows rows = {x, y, NULL, n, 0};
    for (ptrdiff_t i = 0; i < n; i++) rows.y_center += (y[i] - y[0]) / n;
    rows.y_center += y[0];
    AggregatedPoints data = {0};
    double *fitted = malloc(n * sizeof(double));
    Status status = fitted ? sort_rows(&rows, NULL, n, &data) : OUT_OF_MEMORY;
    if (!status && !*bandwidth) status = select_bandwidth(&data, is_interrupted, context, fitted, bandwidth);
    if (!status) status = smooth_points(data.points, data.count, *bandwidth, fitted);
    for (ptrdiff_t i = 0; i < n && !status; i++) {
        ptrdiff_t index = 0;
        for (ptrdiff_t length = data.count; length > 1; length -= length / 2)
            if (data.points[index + length / 2].x <= x[i]) index += length / 2;
        out[i] = rows.y_center + fitted[index];
    }
    free(data.points);
    free(fitted);
    return status;
}
