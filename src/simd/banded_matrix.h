/* Elimination and inversion of the banded matrix H = G + I / gamma. */
#pragma once

#include "banded/grid.h"
#include "simd.h"

/* One eliminated column of H = L D L', for one gamma per lane. */
typedef struct {
    vec entries[DIAGONAL_COUNT]; /* of L D, except that entries[0] is 1 / D */
    vec solved_ones, solved_y;   /* the entries of inv(L) F'V1 and inv(L) F'Vy */
} FactorColumn;

/* The evidence needs no back substitution, so a ring buffer keeps only the last DIAGONAL_COUNT columns. */
static void eliminate_lanes(const GridSums *sums, ptrdiff_t start, ptrdiff_t stop, const double *gammas,
                            int lane, EliminationResult *out) {
    FactorColumn ring[DIAGONAL_COUNT], *unwrapped_ring[2 * DIAGONAL_COUNT];
    memset(ring, 0, sizeof ring);
    for (int k = 0; k < 2 * DIAGONAL_COUNT; k++) unwrapped_ring[k] = ring + k % DIAGONAL_COUNT;
    vec gamma = load(gammas + lane), ridge = 1 / gamma, product = broadcast(1), min_pivot = broadcast(1);
    vec log_determinant = {0}, ones_form = {0}, cross_form = {0}, y_form = {0};

    for (ptrdiff_t j = start, head = 0; j < stop; j++, head = head + 1 < DIAGONAL_COUNT ? head + 1 : 0) {
        vec entries[DIAGONAL_COUNT];
        vec solved_ones = broadcast(sums->rhs_ones[j]), solved_y = broadcast(sums->rhs_y[j]);
        UNROLLED for (int k = 0; k < DIAGONAL_COUNT; k++)
            entries[k] = gaussians.decay[k] * broadcast(sums->midpoints[2 * j + k]);
        UNROLLED for (int lag = DIAGONAL_COUNT - 1; lag > 0; lag--) {
            const FactorColumn *previous = unwrapped_ring[head + DIAGONAL_COUNT - lag];
            vec multiplier = previous->entries[lag] * previous->entries[0];
            UNROLLED for (int k = 0; k < DIAGONAL_COUNT - lag; k++)
                entries[k] -= multiplier * previous->entries[lag + k];
            solved_ones -= multiplier * previous->solved_ones;
            solved_y -= multiplier * previous->solved_y;
        }
        vec pivot = entries[0] + ridge, inverse_pivot = 1 / pivot;
        FactorColumn *column = ring + head;
        UNROLLED for (int k = 1; k < DIAGONAL_COUNT; k++) column->entries[k] = entries[k];
        column->entries[0] = inverse_pivot;
        column->solved_ones = solved_ones;
        column->solved_y = solved_y;
        ones_form += solved_ones * inverse_pivot * solved_ones;
        cross_form += solved_ones * inverse_pivot * solved_y;
        y_form += solved_y * inverse_pivot * solved_y;
        min_pivot = vec_min(min_pivot, pivot);
        product *= pivot * gamma;
        if ((j - start) % 16 == 15 || j == stop - 1) { /* take the log before `product` can overflow */
            for (int k = 0; k < LANE_COUNT; k++)
                log_determinant[k] += min_pivot[k] > 0 ? log(product[k]) : NAN;
            product = broadcast(1);
        }
    }
    store(out->log_determinant + lane, log_determinant);
    store(out->ones_form + lane, ones_form);
    store(out->cross_form + lane, cross_form);
    store(out->y_form + lane, y_form);
}

static void eliminate_batch(const GridSums *sums, ptrdiff_t start, ptrdiff_t stop, const double *gammas,
                            EliminationResult *out) {
    for (int lane = 0; lane < GAMMA_BATCH_SIZE; lane += LANE_COUNT)
        eliminate_lanes(sums, start, stop, gammas, lane, out);
}

/* Takahashi's recurrence: the entries of inv(L L') within `half_width` of the diagonal. `factor` has
 * `diagonal_count` entries per column; `inverse`, zero on entry, has 2 half_width + 1 per row; and
 * half_width >= diagonal_count - 1. */
static void invert_band(const double *factor, ptrdiff_t diagonal_count, ptrdiff_t node_count,
                        ptrdiff_t half_width, double *inverse) {
    ptrdiff_t stride = 2 * half_width + 1;
    for (ptrdiff_t j = node_count - 1; j >= 0; j--) {
        const double *column = factor + j * diagonal_count;
        double *restrict row = inverse + j * stride + half_width, scale = 1 / column[0], diagonal = scale;
        ptrdiff_t length = node_count - j < diagonal_count ? node_count - j : diagonal_count, i = 1;
        for (; i + LANE_COUNT <= half_width + 1; i += LANE_COUNT) {
            vec sum = {0};
            for (ptrdiff_t k = length - 1; k > 0; k--) sum += column[k] * load(row + k * (stride - 1) + i);
            store(row + i, -scale * sum);
        }
        for (; i <= half_width; i++)
            for (ptrdiff_t k = 1; k < length; k++) row[i] -= scale * column[k] * row[k * (stride - 1) + i];
        for (ptrdiff_t k = 1; k < length; k++) diagonal -= column[k] * row[k];
        row[0] = diagonal * scale;
        for (i = 1; i <= half_width && j + i < node_count; i++) row[i * (stride - 1)] = row[i];
    }
}
