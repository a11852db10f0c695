/* f(x_i)' inv(H) f(x_j) for nearby rows, with one multiplication by inv(H) per row. */
#pragma once

#include "cells.h"

/* out[j] = the sum over i of features[i] block[i][j], for `count` columns, rounded up to whole vectors. */
INLINE void multiply_block(const double *features, const double *block, ptrdiff_t stride, ptrdiff_t count,
                           double *out) {
    for (ptrdiff_t j = 0; j < count; j += LANE_COUNT) {
        vec sums[4] = {0};
        UNROLLED for (int i = 0; i < SUPPORT_NODE_COUNT; i++)
            sums[i % 4] += features[i] * load(block + i * stride + j);
        store(out + j, (sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
}

INLINE double dot_features(const double *features, const double *values) {
    vec sum = {0};
    UNROLLED for (int k = 0; k < SUPPORT_NODE_COUNT; k += LANE_COUNT)
        sum += load(features + k) * load(values + k);
    return vec_sum(sum);
}

static int compute_covariances(const Grid *grid, const double *inverse, ptrdiff_t half_width, const double *x,
                               ptrdiff_t count, int derivative, ptrdiff_t lag_count, double *workspace,
                               double *out) {
    /* A ring buffer holds a slot for each row while any pair uses it: the features, then the index of
     * their first node. SLOT(k) is that of row i + k; `next` is the first row without a slot. */
    enum { NODE_FIELD = SUPPORT_NODE_COUNT, SLOT_SIZE };
    double *product = workspace + lag_count * SLOT_SIZE;
    for (ptrdiff_t i = 0, next = 0, head = 0; i < count; i++, head = head + 1 < lag_count ? head + 1 : 0) {
        ptrdiff_t pair_count = count - i < lag_count ? count - i : lag_count;
#define SLOT(k) (workspace + (head + (k) - (head + (k) < lag_count ? 0 : lag_count)) * SLOT_SIZE)
        for (; next < i + pair_count; next++)
            SLOT(next - i)[NODE_FIELD] = evaluate_features(grid, x[next], derivative, SLOT(next - i));
        ptrdiff_t row = SLOT(0)[NODE_FIELD], min_node = row, max_node = row;
        for (ptrdiff_t k = 1; k < pair_count; k++) {
            ptrdiff_t node = SLOT(k)[NODE_FIELD];
            min_node = node < min_node ? node : min_node, max_node = node > max_node ? node : max_node;
        }
        if (row - min_node + SUPPORT_NODE_COUNT > half_width ||
            max_node - row + SUPPORT_NODE_COUNT > half_width)
            return -1;
        multiply_block(SLOT(0), inverse + row * 2 * half_width + half_width + min_node, 2 * half_width,
                       max_node - min_node + SUPPORT_NODE_COUNT, product);
        for (ptrdiff_t k = 0; k < pair_count; k++)
            out[i * lag_count + k] =
                dot_features(SLOT(k), product + ((ptrdiff_t)SLOT(k)[NODE_FIELD] - min_node));
#undef SLOT
    }
    return 0;
}
