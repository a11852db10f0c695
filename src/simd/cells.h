/* Accumulation of rows into per-cell moments, and evaluation of per-cell polynomials. */
#pragma once

#include "banded/grid.h"
#include "simd.h"

enum { TERM_VECTOR_COUNT = TERM_COUNT / LANE_COUNT, BIN_VECTOR_COUNT = BIN_TERM_COUNT / LANE_COUNT };

/* Writes t^0, t^1, ... to the `count` vectors of `powers`. */
INLINE void compute_powers(double t, vec *powers, int count) {
    static const double lane_has_bit[3][8] = {
        {0, 1, 0, 1, 0, 1, 0, 1}, {0, 0, 1, 1, 0, 0, 1, 1}, {0, 0, 0, 0, 1, 1, 1, 1}};
    vec square = broadcast(t), product;
    UNROLLED for (int bit = 0; 1 << bit < LANE_COUNT; bit++) {
        vec mask = load(lane_has_bit[bit]), factor = square * mask + (1 - mask);
        product = bit ? product * factor : factor;
        square *= square;
    }
    UNROLLED for (int v = 0; v < count; v++) {
        powers[v] = product;
        product *= square;
    }
}

/* out += vector' matrix, for a row-major `matrix` of shape (m, n). */
INLINE void add_product(const double *vector, const double *matrix, int m, int n, double *out) {
    vec sums[MIDPOINT_COUNT / LANE_COUNT] = {{0}};
    for (int row = 0; row < m; row++)
        UNROLLED for (int v = 0; v < n / LANE_COUNT; v++)
            sums[v] += vector[row] * load(matrix + row * n + v * LANE_COUNT);
    UNROLLED for (int v = 0; v < n / LANE_COUNT; v++)
        store(out + v * LANE_COUNT, load(out + v * LANE_COUNT) + sums[v]);
}

/* Converts a cell's TERM_COUNT `moments` into sums of its features, and adds these to `out`. */
INLINE void add_feature_sums(const double *moments, double *out) {
    add_product(moments, *gaussians.feature, TERM_COUNT, SUPPORT_NODE_COUNT, out);
}

static void accumulate_points(const Grid *grid, const Point *point, ptrdiff_t count, GridSums *sums) {
    const Point *end = point + count;
    for (ptrdiff_t segment = 0; point < end;) {
        while (segment + 1 < grid->segment_count && point->x >= grid->origins[segment + 1]) segment++;
        double origin = grid->origins[segment], scale = grid->cells_per_unit;
        ptrdiff_t offset = (ptrdiff_t)((point->x - origin) * scale);
        double center = offset + 0.5, t = (point->x - origin) * scale - center;
        vec weight_sums[TERM_VECTOR_COUNT] = {{0}}, y_sums[TERM_VECTOR_COUNT] = {{0}};
        vec powers[TERM_VECTOR_COUNT];
        do {
            compute_powers(t, powers, TERM_VECTOR_COUNT);
            UNROLLED for (int v = 0; v < TERM_VECTOR_COUNT; v++) {
                weight_sums[v] += point->weight * powers[v];
                y_sums[v] += point->y_sum * powers[v];
            }
        } while (++point < end && (t = (point->x - origin) * scale - center) < 0.5);

        double weight_moments[TERM_COUNT], y_moments[TERM_COUNT];
        memcpy(weight_moments, weight_sums, sizeof weight_sums);
        memcpy(y_moments, y_sums, sizeof y_sums);
        ptrdiff_t cell = grid->bounds[segment] + MARGIN_CELL_COUNT + offset;
        add_product(weight_moments, *gaussians.midpoint, TERM_COUNT, MIDPOINT_COUNT,
                    sums->midpoints + 2 * cell + MIDPOINT_OFFSET);
        add_feature_sums(weight_moments, sums->rhs_ones + cell);
        add_feature_sums(y_moments, sums->rhs_y + cell);
    }
}

static void expand_nodes(const double *coefficients, ptrdiff_t cell_count, double *polynomials) {
    memset(polynomials, 0, cell_count * TERM_COUNT * sizeof(double));
    for (ptrdiff_t cell = 0; cell < cell_count; cell++)
        add_product(coefficients + cell, *gaussians.feature_by_node, SUPPORT_NODE_COUNT, TERM_COUNT,
                    polynomials + cell * TERM_COUNT);
}

static void expand_midpoints(const double *coefficients, ptrdiff_t cell_count, double *polynomials) {
    memset(polynomials, 0, cell_count * TERM_COUNT * sizeof(double));
    for (ptrdiff_t cell = 0; cell < cell_count; cell++)
        add_product(coefficients + 2 * cell + MIDPOINT_OFFSET, *gaussians.midpoint_by_node, MIDPOINT_COUNT,
                    TERM_COUNT, polynomials + cell * TERM_COUNT);
}

/* Estrin's scheme, four coefficients at a time. */
INLINE double evaluate_polynomial(const double *coefficients, double t) {
    typedef double vec4 __attribute__((vector_size(32), aligned(8)));
    const vec4 *groups = (const vec4 *)coefficients;
    double t2 = t * t, t4 = t2 * t2;
    vec4 sum = (groups[0] + t4 * groups[1]) + t4 * t4 * (groups[2] + t4 * groups[3]);
    return (sum[0] + t2 * sum[2]) + t * (sum[1] + t2 * sum[3]);
}

static void evaluate_piecewise(const Grid *shared_grid, const double *polynomials, const double *x,
                               ptrdiff_t stride, ptrdiff_t count, double offset, double *restrict out) {
    /* Two loops per batch: a fused loop would have a long dependency chain, which stalls the pipeline. */
    enum { BATCH_SIZE = 128 };
    Grid grid = *shared_grid;
    for (ptrdiff_t start = 0; start < count; start += BATCH_SIZE) {
        ptrdiff_t size = count - start < BATCH_SIZE ? count - start : BATCH_SIZE, cells[BATCH_SIZE];
        double t[BATCH_SIZE];
        if (grid.segment_count == 1 && stride == 1) /* the compiler can vectorize this case */
            for (ptrdiff_t i = 0; i < size; i++) cells[i] = find_segment_cell(&grid, 0, x[start + i], t + i);
        else
            for (ptrdiff_t i = 0; i < size; i++) cells[i] = find_cell(&grid, x[(start + i) * stride], t + i);
        for (ptrdiff_t i = 0; i < size; i++)
            out[start + i] = evaluate_polynomial(polynomials + cells[i] * TERM_COUNT, t[i]) + offset;
    }
}

static ptrdiff_t evaluate_features(const Grid *grid, double x, int derivative, double *features) {
    double t, monomials[TERM_COUNT] = {0}, power = 1;
    ptrdiff_t cell = find_cell(grid, x, &t);
    for (int k = 0; k < derivative; k++) power *= grid->cells_per_unit;
    for (int k = derivative; k < TERM_COUNT; k++, power *= t)
        monomials[k] = power * (derivative == 0 ? 1 : derivative == 1 ? k : k * (k - 1));
    memset(features, 0, SUPPORT_NODE_COUNT * sizeof(double));
    add_feature_sums(monomials, features);
    return cell;
}

/* Returns 0, or -1 if the rows need more than slot_count / 2 bins or a bin index overflows its key. */
static int accumulate_bins(const Rows *shared_rows, BinTable *shared_bins) {
    Rows rows = *shared_rows;
    BinTable bins = *shared_bins;
    for (ptrdiff_t i = 0; i < rows.count; i++) {
        double position = rows.x[i] * bins.bins_per_unit;
        if (!(fabs(position) < BIN_KEY_OFFSET - 1)) return -1;
        int64_t bin_index = (int64_t)position;
        bin_index -= position < (double)bin_index;
        int64_t key = bin_index + BIN_KEY_OFFSET;
        ptrdiff_t slot = key & (bins.slot_count - 1);
        while (__builtin_expect(bins.keys[slot] != key, 0)) {
            if (bins.keys[slot]) {
                /* Adjacent bins occupy adjacent slots, so double hashing resolves a collision. */
                slot = (slot + (((uint64_t)key * 0x9e3779b97f4a7c15u >> 32) | 1)) & (bins.slot_count - 1);
            } else {
                if (2 * ++bins.bin_count > bins.slot_count) return -1;
                bins.keys[slot] = key;
            }
        }
        double t = position - (double)bin_index - 0.5, y = rows.y[i] - rows.y_center;
        double weight = rows.weights ? rows.weights[i] : 1;
        double *moments = bins.moments + slot * 2 * BIN_TERM_COUNT;
        vec powers[BIN_VECTOR_COUNT];
        compute_powers(t, powers, BIN_VECTOR_COUNT);
        UNROLLED for (int v = 0; v < BIN_VECTOR_COUNT; v++, moments += LANE_COUNT) {
            store(moments, load(moments) + weight * powers[v]);
            store(moments + BIN_TERM_COUNT, load(moments + BIN_TERM_COUNT) + weight * y * powers[v]);
        }
        bins.y_square_sum += weight * y * y;
        /* The subsampled interval avoids the bin's center and edges, where rounded x values cluster. */
        bins.subsample_indices[bins.subsample_size] = i;
        bins.subsample_size +=
            (fabs(t - 0.17) < bins.subsample_fraction / 2) & (bins.subsample_size < bins.subsample_capacity);
    }
    *shared_bins = bins;
    return 0;
}
