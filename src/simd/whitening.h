/* The banded normal equations under autoregressive errors.
 *
 * A whitened row whose predecessors are in the same cell is still a linear combination of that cell's
 * powers of t, so such rows are summed as TERM_COUNT x TERM_COUNT moments and expanded once per cell.
 * The other rows are expanded individually. */
#pragma once

#include "cells.h"

typedef struct {
    ptrdiff_t cell;
    double sqrt_weight, y;     /* y is centered, and multiplied by sqrt_weight */
    double powers[TERM_COUNT]; /* of t, multiplied by sqrt_weight */
} ScaledRow;

typedef struct {
    ptrdiff_t cell; /* -1 while empty */
    double products[TERM_COUNT][TERM_COUNT], rhs_ones[TERM_COUNT], rhs_y[TERM_COUNT];
} CellMoments;

INLINE void add_multiple(double factor, const double *terms, double *out) {
    UNROLLED for (int k = 0; k < TERM_COUNT; k += LANE_COUNT)
        store(out + k, load(out + k) + factor * load(terms + k));
}

/* Adds `moments` to `equations`, and resets it. */
static void flush_moments(CellMoments *moments, NormalEquations *equations) {
    ptrdiff_t cell = moments->cell;
    if (cell < 0) return;
    double partial_product[TERM_COUNT][SUPPORT_NODE_COUNT] = {{0}};
    for (int k = 0; k < TERM_COUNT; k++) add_feature_sums(moments->products[k], partial_product[k]);
    for (int j = 0; j < SUPPORT_NODE_COUNT; j++) {
        double row[SUPPORT_NODE_COUNT] = {0};
        add_product(gaussians.feature_by_node[j], *partial_product, TERM_COUNT, SUPPORT_NODE_COUNT, row);
        for (int k = j; k < SUPPORT_NODE_COUNT; k++)
            equations->gram[(cell + j) * equations->diagonal_count + k - j] += row[k];
    }
    add_feature_sums(moments->rhs_ones, equations->rhs_ones + cell);
    add_feature_sums(moments->rhs_y, equations->rhs_y + cell);
    *moments = (CellMoments){.cell = -1};
}

/* Adds one whitened row that spans several cells. lagged[k] is the row at lag k. */
static void expand_row(const ScaledRow *const *lagged, const double *filter, int order, double whitened_one,
                       double whitened_y, NormalEquations *equations) {
    /* Adjacent rows are at most two margins apart, plus a few cells if they were binned. */
    double features[SUPPORT_NODE_COUNT + MAX_AR_ORDER * (2 * MARGIN_CELL_COUNT + 8)];
    ptrdiff_t first_node = lagged[order]->cell, count = lagged[0]->cell - first_node + SUPPORT_NODE_COUNT;
    memset(features, 0, count * sizeof(double));
    for (int lag = 0; lag <= order; lag++) {
        double terms[TERM_COUNT] = {0};
        add_multiple(filter[lag], lagged[lag]->powers, terms);
        add_feature_sums(terms, features + lagged[lag]->cell - first_node);
    }
    for (ptrdiff_t j = 0; j < count; j++) {
        double *restrict column = equations->gram + (first_node + j) * equations->diagonal_count;
        for (ptrdiff_t k = 0; k < count - j; k++) column[k] += features[j] * features[j + k];
        equations->rhs_ones[first_node + j] += whitened_one * features[j];
        equations->rhs_y[first_node + j] += whitened_y * features[j];
    }
}

static void accumulate_whitened_rows(const Grid *grid, const Rows *rows, const Whitening *whitening,
                                     NormalEquations *equations) {
    ScaledRow ring[MAX_AR_ORDER + 1];
    CellMoments moments = {.cell = -1};
    Totals totals = {.row_count = rows->count};
    for (ptrdiff_t i = 0; i < rows->count; i++) {
        ScaledRow *row = ring + i % (MAX_AR_ORDER + 1);
        double t;
        vec powers[TERM_VECTOR_COUNT];
        row->cell = find_cell(grid, rows->x[i], &t);
        row->sqrt_weight = rows->weights ? sqrt(rows->weights[i]) : 1;
        row->y = row->sqrt_weight * (rows->y[i] - rows->y_center);
        compute_powers(t, powers, TERM_VECTOR_COUNT);
        UNROLLED for (int v = 0; v < TERM_VECTOR_COUNT; v++)
            store(row->powers + v * LANE_COUNT, row->sqrt_weight * powers[v]);

        int order = i < whitening->order ? (int)i : whitening->order;
        const double *filter = whitening->filter[order];
        const ScaledRow *lagged[MAX_AR_ORDER + 1];
        double whitened_one = 0, whitened_y = 0, terms[TERM_COUNT] = {0};
        for (int lag = 0; lag <= order; lag++) {
            lagged[lag] = ring + (i - lag) % (MAX_AR_ORDER + 1);
            whitened_one += filter[lag] * lagged[lag]->sqrt_weight;
            whitened_y += filter[lag] * lagged[lag]->y;
            add_multiple(filter[lag], lagged[lag]->powers, terms);
        }
        totals.weight += whitened_one * whitened_one;
        totals.y_sum += whitened_one * whitened_y;
        totals.y_square_sum += whitened_y * whitened_y;

        if (lagged[order]->cell != row->cell) {
            expand_row(lagged, filter, order, whitened_one, whitened_y, equations);
            continue;
        }
        if (moments.cell != row->cell) flush_moments(&moments, equations);
        moments.cell = row->cell;
        UNROLLED for (int k = 0; k < TERM_COUNT; k++) add_multiple(terms[k], terms, moments.products[k]);
        add_multiple(whitened_one, terms, moments.rhs_ones);
        add_multiple(whitened_y, terms, moments.rhs_y);
    }
    flush_moments(&moments, equations);
    equations->totals = totals;
}
