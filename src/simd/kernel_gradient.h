/* Derivatives of the kernel matrix in all log bandwidths, from one pass over the pairs and without an
 * n x n x d array. See GradientPass. */
#pragma once

#include "kernel_profile.h"

enum { CHUNK_SIZE = 256 };

/* Accumulates row i, columns [column, column + count), of the derivative in `parameter`. Its entries are
 * `factors`, times the squared differences of `coordinates` unless that is NULL. */
INLINE void add_derivative_row(const GradientPass *pass, ptrdiff_t parameter, const double *coordinates,
                               const double *factors, const double *weights, ptrdiff_t i, ptrdiff_t column,
                               ptrdiff_t count) {
    double *product = pass->products + parameter * (pass->row_count + GRADIENT_PADDING);
    const double *vector = pass->vector;
    double vector_i = vector[i], coordinate_i = coordinates ? coordinates[i] : 0;
    vec trace = {0}, row_sum = {0};
    for (ptrdiff_t j = 0; j < count; j += LANE_COUNT) {
        vec entry = load(factors + j);
        if (coordinates) {
            vec difference = coordinate_i - load(coordinates + column + j);
            entry = entry * difference * difference;
        }
        trace += entry * load(weights + j);
        row_sum += entry * load(vector + column + j);
        store(product + column + j, load(product + column + j) + entry * vector_i);
    }
    pass->traces[parameter] += 2 * vec_sum(trace);
    product[i] += vec_sum(row_sum);
}

/* `values` holds the squared distances on entry. */
INLINE void evaluate_profiles(KernelType type, ptrdiff_t d, ptrdiff_t count, double *values, double *slopes) {
    for (ptrdiff_t j = 0; j < count; j += LANE_COUNT) {
        KernelProfile k = evaluate_profile(type, d, load(values + j));
        store(values + j, k.value);
        store(slopes + j, k.slope);
    }
}

static void add_gradient_terms(const GradientPass *pass, ptrdiff_t start, ptrdiff_t stop) {
    ptrdiff_t n = pass->row_count, d = pass->feature_count, stride = n + GRADIENT_PADDING;
    _Alignas(64) double values[CHUNK_SIZE], slopes[CHUNK_SIZE], padded_weights[CHUNK_SIZE];
    /* The loop over chunks of columns is outermost, so that their inputs and products stay in cache. */
    for (ptrdiff_t chunk_start = (start + 1) & -CHUNK_SIZE; chunk_start < n; chunk_start += CHUNK_SIZE) {
        ptrdiff_t chunk_stop = chunk_start + CHUNK_SIZE < n ? chunk_start + CHUNK_SIZE : n;
        for (ptrdiff_t i = start; i < stop && i + 1 < chunk_stop; i++) {
            ptrdiff_t column = chunk_start > i ? chunk_start : i + 1, count = chunk_stop - column;
            for (ptrdiff_t j = 0; j < count; j += LANE_COUNT) {
                vec q = {0};
                for (const double *u = pass->scaled_x; u < pass->scaled_x + d * stride; u += stride) {
                    vec difference = u[i] - load(u + column + j);
                    q += difference * difference;
                }
                store(values + j, q);
            }
            DISPATCH_KERNEL_TYPE(pass->type, evaluate_profiles, d, count, values, slopes);
            const double *weights = pass->matrix + i * n + column;
            if (count % LANE_COUNT) {
                weights = memcpy(padded_weights, weights, count * sizeof(double));
                for (ptrdiff_t j = count; j % LANE_COUNT; j++) values[j] = slopes[j] = padded_weights[j] = 0;
            }
            for (ptrdiff_t k = 0; k < d; k++)
                add_derivative_row(pass, k, pass->scaled_x + k * stride, slopes, weights, i, column, count);
            add_derivative_row(pass, d, NULL, values, weights, i, column, count);
        }
    }
}
