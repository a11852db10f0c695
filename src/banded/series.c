#include "series.h"

#include <math.h>
#include <stdlib.h>

#include "simd/loops.h"
#include "sort.h"

enum { MAX_SORTED_ROW_COUNT = 16384, MAX_SUBSAMPLE_SIZE = 32768, BINS_PER_SPAN = 512, MIN_SLOT_COUNT = 4096 };
enum { SPAN_SAMPLE_SIZE = 1024 }; /* rows from which the span of a long series is estimated */

/* Approximate Chebyshev points, in units of 1/64 so that the positions are exactly representable. */
static const double bin_nodes[BIN_TERM_COUNT] = {0, 3, 12, 25, 39, 52, 61, 64};

Status sort_rows(const Rows *rows, const ptrdiff_t *indices, ptrdiff_t count, AggregatedPoints *out) {
    free(out->points);
    Point *points = malloc((count + 1) * sizeof(Point));
    *out = (AggregatedPoints){.points = points};
    if (!points) return OUT_OF_MEMORY;
    double total_weight = 0, y_sum = 0, y_square_sum = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        ptrdiff_t row = indices ? indices[i] : i;
        double weight = rows->weights ? rows->weights[row] : 1, y = rows->y[row] - rows->y_center;
        points[i] = (Point){rows->x[row], weight, weight * y};
        total_weight += weight;
        y_sum += weight * y;
        y_square_sum += weight * y * y;
    }
    Status status = sort_points(points, count);
    ptrdiff_t distinct_count = count > 0;
    for (ptrdiff_t i = 1; i < count; i++) {
        if (points[i].x == points[distinct_count - 1].x) {
            points[distinct_count - 1].weight += points[i].weight;
            points[distinct_count - 1].y_sum += points[i].y_sum;
        } else {
            points[distinct_count++] = points[i];
        }
    }
    *out = (AggregatedPoints){points, distinct_count, {count, total_weight, y_sum, y_square_sum}};
    return status;
}

/* The median distance between points whose indices differ by `lag`, over PAIR_COUNT evenly spaced pairs. */
static double estimate_median_distance(const AggregatedPoints *data, ptrdiff_t lag) {
    enum { PAIR_COUNT = 15 };
    Point distances[PAIR_COUNT];
    for (ptrdiff_t pair = 0; pair < PAIR_COUNT; pair++) {
        const Point *left = data->points + (data->count - lag) * (2 * pair + 1) / (2 * PAIR_COUNT);
        distances[pair] = (Point){.x = left[lag].x - left->x};
    }
    sort_points(distances, PAIR_COUNT);
    return distances[PAIR_COUNT / 2].x;
}

void measure_spacing(const AggregatedPoints *data, double *span, double *spacing) {
    ptrdiff_t gap_count = data->count - 1, long_lag = gap_count / 8 + 1;
    ptrdiff_t short_lag = long_lag < 4 ? long_lag : 4, row_count = data->totals.row_count;
    *span = gap_count ? estimate_median_distance(data, long_lag) / long_lag * gap_count : 0;
    *spacing = gap_count ? estimate_median_distance(data, short_lag) / short_lag : 0;
    if (row_count == data->count) return;
    /* Noise-free replicates determine the value at each x, so the closest pair must be resolved. */
    double pure_error = data->totals.y_square_sum, min_gap = *spacing; /* a sum of squares within ties */
    for (const Point *point = data->points; point <= data->points + gap_count; point++) {
        pure_error -= point->y_sum / point->weight * point->y_sum;
        if (point > data->points) min_gap = fmin(min_gap, point->x - point[-1].x);
    }
    if (row_count >= 2 * data->count && pure_error < 1e-12 * data->totals.y_square_sum)
        *spacing = min_gap / 2;
}

/* Sets lagrange[i] to the coefficients of the polynomial that is 1 at bin node i and 0 at the others. */
static void compute_lagrange_basis(double lagrange[BIN_TERM_COUNT][BIN_TERM_COUNT]) {
    for (int i = 0; i < BIN_TERM_COUNT; i++) {
        long double product[BIN_TERM_COUNT] = {1};
        for (int j = 0; j < BIN_TERM_COUNT; j++) {
            if (j == i) continue;
            double root = bin_nodes[j] / 64 - 0.5, denominator = (bin_nodes[i] - bin_nodes[j]) / 64;
            for (int k = BIN_TERM_COUNT - 1; k >= 0; k--)
                product[k] = ((k ? product[k - 1] : 0) - root * product[k]) / denominator;
        }
        for (int k = 0; k < BIN_TERM_COUNT; k++) lagrange[i][k] = (double)product[k];
    }
}

static Status convert_bins_to_points(const BinTable *bins, ptrdiff_t row_count, AggregatedPoints *out) {
    free(out->points);
    Point *points = malloc(bins->bin_count * BIN_TERM_COUNT * sizeof(Point));
    *out = (AggregatedPoints){points, bins->bin_count * BIN_TERM_COUNT,
                              {row_count, 0, 0, bins->y_square_sum}};
    if (!points) return OUT_OF_MEMORY;
    /* Sort the bins as points with x = bin index and weight = slot; then expand them in place, last first. */
    for (ptrdiff_t slot = 0, bin = 0; slot < bins->slot_count; slot++)
        if (bins->keys[slot]) points[bin++] = (Point){.x = bins->keys[slot] - BIN_KEY_OFFSET, .weight = slot};
    if (sort_points(points, bins->bin_count)) return OUT_OF_MEMORY;
    double lagrange[BIN_TERM_COUNT][BIN_TERM_COUNT];
    compute_lagrange_basis(lagrange);
    for (ptrdiff_t bin = bins->bin_count - 1; bin >= 0; bin--) {
        double bin_index = points[bin].x;
        const double *moments = bins->moments + (ptrdiff_t)points[bin].weight * 2 * BIN_TERM_COUNT;
        out->totals.weight += moments[0];
        out->totals.y_sum += moments[BIN_TERM_COUNT];
        for (int node = 0; node < BIN_TERM_COUNT; node++) {
            Point point = {.x = (bin_index + bin_nodes[node] / 64) / bins->bins_per_unit};
            for (int k = 0; k < BIN_TERM_COUNT; k++) {
                point.weight += lagrange[node][k] * moments[k];
                point.y_sum += lagrange[node][k] * moments[BIN_TERM_COUNT + k];
            }
            points[bin * BIN_TERM_COUNT + node] = point;
        }
    }
    return OK;
}

/* Bins as aggregate_rows does, with a fixed `slot_count`. If the rows need more than `slot_count` / 2
 * bins, or a bin index overflows, sets `is_binned` to 0 and writes neither `full` nor `subsample`. */
static Status bin_rows(const Rows *rows, double bin_width, double subsample_fraction, ptrdiff_t slot_count,
                       AggregatedPoints *full, AggregatedPoints *subsample, int *is_binned) {
    BinTable bins = {1 / bin_width, slot_count, .subsample_fraction = subsample_fraction,
                     .subsample_capacity = (ptrdiff_t)(4 * subsample_fraction * rows->count) + 16};
    /* Memory pages of these arrays to which no row maps are never touched. */
    char *moment_buffer = calloc(slot_count * 2 * BIN_TERM_COUNT * sizeof(double) + 64, 1);
    bins.keys = calloc(slot_count, sizeof(int64_t));
    bins.subsample_indices = malloc((bins.subsample_capacity + 1) * sizeof(ptrdiff_t));
    Status status = moment_buffer && bins.keys && bins.subsample_indices ? OK : OUT_OF_MEMORY;
    if (!status) {
        bins.moments = (double *)(moment_buffer + -(uintptr_t)moment_buffer % 64);
        if ((*is_binned = simd->accumulate_bins(rows, &bins) == 0)) {
            status = convert_bins_to_points(&bins, rows->count, full);
            if (!status) status = sort_rows(rows, bins.subsample_indices, bins.subsample_size, subsample);
        }
    }
    free(moment_buffer);
    free(bins.keys);
    free(bins.subsample_indices);
    return status;
}

Status aggregate_rows(const Rows *rows, double bin_width, double subsample_fraction, AggregatedPoints *full,
                      AggregatedPoints *subsample) {
    ptrdiff_t max_slot_count = bin_width && rows->count ? MIN_SLOT_COUNT + 8 * rows->count : 0;
    int is_binned = 0;
    for (ptrdiff_t slot_count = MIN_SLOT_COUNT; slot_count <= max_slot_count; slot_count *= 4) {
        Status status =
            bin_rows(rows, bin_width, subsample_fraction, slot_count, full, subsample, &is_binned);
        if (status || is_binned) return status;
    }
    return sort_rows(rows, NULL, rows->count, full);
}

/* Uses bins no wider than `max_bin_width`. Leaves `min_bandwidth` at 0 if binning would save no time. */
static Status bin_series(Series *series, double max_bin_width) {
    ptrdiff_t n = series->rows.count, slot_count = MIN_SLOT_COUNT;
    double bin_width = ldexp(1, ilogb(max_bin_width)); /* division by a power of two is exact */
    while (slot_count < n / 16) slot_count *= 2;
    if (series->span / bin_width > slot_count / 2) return OK;
    int is_binned = 0;
    Status status = bin_rows(&series->rows, bin_width, fmin(n / 16, MAX_SUBSAMPLE_SIZE) / n, slot_count,
                             &series->full, &series->subsample, &is_binned);
    if (is_binned) series->min_bandwidth = BINS_PER_BANDWIDTH * bin_width;
    return status;
}

static Status aggregate_series(Series *series, double max_bin_width) {
    series->min_bandwidth = 0;
    Status status = max_bin_width > 1e-300 ? bin_series(series, max_bin_width) : OK;
    if (!status && !series->min_bandwidth) {
        status = sort_rows(&series->rows, NULL, series->rows.count, &series->full);
        if (!status) measure_spacing(&series->full, &series->span, &series->spacing);
    }
    if (status) series->min_bandwidth = INFINITY; /* so that the next prepare_series retries */
    return status;
}

static double compute_weighted_mean(const Rows *rows, const ptrdiff_t *indices, ptrdiff_t count) {
    double total_weight = 0, sum = 0; /* relative to y[0], so that the mean of a constant is exact */
    for (ptrdiff_t i = 0; i < count; i++) {
        ptrdiff_t row = indices ? indices[i] : i;
        double weight = rows->weights ? rows->weights[row] : 1;
        total_weight += weight;
        sum += weight * (rows->y[row] - rows->y[0]);
    }
    return rows->y[0] + sum / total_weight;
}

Status make_series(const double *x, const double *y, const double *weights, ptrdiff_t count, Series *series) {
    *series = (Series){.rows = {x, y, weights, count, 0}};
    for (ptrdiff_t i = 0; weights && i < count; i++) series->log_weight_sum += log(weights[i]);
    if (count <= MAX_SORTED_ROW_COUNT) {
        series->rows.y_center = compute_weighted_mean(&series->rows, NULL, count);
        return aggregate_series(series, 0);
    }
    ptrdiff_t indices[SPAN_SAMPLE_SIZE]; /* golden-ratio steps do not alias with any period of the rows */
    for (int i = 0; i < SPAN_SAMPLE_SIZE; i++) indices[i] = fmod(i * 0.6180339887498949, 1) * count;
    series->rows.y_center = compute_weighted_mean(&series->rows, indices, SPAN_SAMPLE_SIZE);
    if (sort_rows(&series->rows, indices, SPAN_SAMPLE_SIZE, &series->subsample)) return OUT_OF_MEMORY;
    measure_spacing(&series->subsample, &series->span, &series->spacing);
    /* A sample with this many distinct x misses most of the distinct x, so the spacing is unknown. */
    if (series->subsample.count > SPAN_SAMPLE_SIZE / 4) series->spacing = 0;
    return aggregate_series(series, series->span / BINS_PER_SPAN);
}

void free_series(Series *series) {
    free(series->full.points);
    free(series->subsample.points);
    *series = (Series){0};
}

Status prepare_series(Series *series, double bandwidth) {
    if (bandwidth >= series->min_bandwidth) return OK;
    series->rejected_bandwidth = bandwidth;
    if (!series->rows.x) return BINS_TOO_WIDE;
    /* Bins 4 times narrower than required, since the search is likely to request smaller bandwidths. */
    return aggregate_series(series, bandwidth / (4 * BINS_PER_BANDWIDTH));
}
