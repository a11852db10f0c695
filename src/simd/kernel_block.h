/* A block of kernel values, computed tile by tile: the squared distances are written to a buffer in the
 * L1 cache, and the kernel profile maps that buffer to the output.
 *
 * Distances are computed from direct differences, never from |x|^2 - 2 x.z + |z|^2, to avoid
 * cancellation far from the origin. If the points are within MAX_PRESCALED_DISTANCE bandwidths of each
 * other, they are shifted and scaled in advance, which saves a multiplication per feature; otherwise
 * the original coordinates are subtracted. */
#pragma once

#include <stdlib.h>

#include "kernel_profile.h"

enum { TILE_HEIGHT = LANE_COUNT == 8 ? 8 : 4, TILE_WIDTH = 256, PANEL_WIDTH = 2 * LANE_COUNT };
enum { MAX_PRESCALED_DISTANCE = 128 };

/* `columns` is packed as [panel][feature][PANEL_WIDTH], and `rows` as [TILE_HEIGHT][feature]. */
typedef struct {
    const Kernel *kernel;
    int is_prescaled;
    const double *origin;
    double *columns, *rows;
} Tile;

/* Whether all n rows of z are within MAX_PRESCALED_DISTANCE bandwidths of the first, in every feature. */
static int can_prescale(const Kernel *kernel, const double *z, ptrdiff_t n) {
    ptrdiff_t d = kernel->feature_count, exceeds_limit = 0;
    const double *scale = kernel->inverse_bandwidth;
#define EXCEEDS_LIMIT(j, k) !(fabs(z[j * d + k] - z[k]) * scale[k] <= MAX_PRESCALED_DISTANCE)
    if (d >= LANE_COUNT) /* the compiler vectorizes the inner loop, so that should be the longer one */
        for (ptrdiff_t j = 0; j < n; j++)
            for (ptrdiff_t k = 0; k < d; k++) exceeds_limit |= EXCEEDS_LIMIT(j, k);
    else
        for (ptrdiff_t k = 0; k < d; k++)
            for (ptrdiff_t j = 0; j < n; j++) exceeds_limit |= EXCEEDS_LIMIT(j, k);
#undef EXCEEDS_LIMIT
    return !exceeds_limit;
}

/* The last panel is padded with copies of the last point, so that every lane holds a valid value. */
static void pack_columns(Tile tile, const double *z, ptrdiff_t count) {
    ptrdiff_t d = tile.kernel->feature_count;
    for (ptrdiff_t j = 0; j < count; j += PANEL_WIDTH)
        for (ptrdiff_t k = 0; k < d; k++) {
            double *restrict out = tile.columns + j * d + k * PANEL_WIDTH;
            double origin = tile.is_prescaled ? tile.origin[k] : 0;
            double scale = tile.is_prescaled ? tile.kernel->inverse_bandwidth[k] : 1;
            if (j + PANEL_WIDTH <= count)
                for (int i = 0; i < PANEL_WIDTH; i++) out[i] = (z[(j + i) * d + k] - origin) * scale;
            else
                for (int i = 0; i < PANEL_WIDTH; i++)
                    out[i] = (z[(j + i < count ? j + i : count - 1) * d + k] - origin) * scale;
        }
}

static void pack_rows(Tile tile, const double *x, ptrdiff_t count) {
    ptrdiff_t d = tile.kernel->feature_count;
    const double *origin = tile.origin, *inverse_bandwidth = tile.kernel->inverse_bandwidth;
    for (ptrdiff_t i = 0; i < TILE_HEIGHT; i++) {
        const double *point = x + (i < count ? i : count - 1) * d;
        double *restrict out = tile.rows + i * d;
        if (tile.is_prescaled)
            for (ptrdiff_t k = 0; k < d; k++) out[k] = (point[k] - origin[k]) * inverse_bandwidth[k];
        else
            memcpy(out, point, d * sizeof(double));
    }
}

/* (x_i - z_j) / bandwidth in feature k, for the LANE_COUNT columns starting at j. */
INLINE vec compute_difference(const Tile *tile, int is_prescaled, ptrdiff_t i, ptrdiff_t j, ptrdiff_t k) {
    ptrdiff_t d = tile->kernel->feature_count, lane = j & (PANEL_WIDTH - 1);
    vec difference = tile->rows[i * d + k] - load(tile->columns + (j - lane) * d + k * PANEL_WIDTH + lane);
    return is_prescaled ? difference : difference * tile->kernel->inverse_bandwidth[k];
}

INLINE void compute_squared_distances(const Tile *tile, int is_prescaled, ptrdiff_t start, ptrdiff_t stop,
                                      double q[TILE_HEIGHT][TILE_WIDTH]) {
    for (ptrdiff_t j = start & -PANEL_WIDTH; j < stop; j += PANEL_WIDTH) {
        vec sums[TILE_HEIGHT][2] = {{{0}}};
        for (ptrdiff_t k = 0; k < tile->kernel->feature_count; k++)
            UNROLLED for (int i = 0; i < TILE_HEIGHT; i++)
                UNROLLED for (int half = 0; half < 2; half++) {
                    vec difference = compute_difference(tile, is_prescaled, i, j + half * LANE_COUNT, k);
                    sums[i][half] += difference * difference;
                }
        UNROLLED for (int i = 0; i < TILE_HEIGHT; i++)
            UNROLLED for (int half = 0; half < 2; half++) store(&q[i][j + half * LANE_COUNT], sums[i][half]);
    }
}

INLINE void fill_value_row(KernelType type, ptrdiff_t d, const double *q, double scale, double offset,
                           ptrdiff_t start, ptrdiff_t stop, double *out) {
    for (ptrdiff_t j = start; j < stop; j += PANEL_WIDTH) {
        vec low_half = evaluate_profile(type, d, load(q + j)).value;
        vec high_half = evaluate_profile(type, d, load(q + j + LANE_COUNT)).value;
        store(out + j, low_half * scale + offset);
        store(out + j + LANE_COUNT, high_half * scale + offset);
    }
}

INLINE void fill_derivative_row(KernelType type, const Tile *tile, ptrdiff_t i, const double *q,
                                ptrdiff_t start, ptrdiff_t stop, double *out) {
    double scale = tile->kernel->inverse_bandwidth[tile->kernel->axis];
    for (ptrdiff_t j = start; j < stop; j += LANE_COUNT) {
        vec q_j = load(q + j);
        vec u = MASK_LANES(q_j < 1e6, compute_difference(tile, tile->is_prescaled, i, j, tile->kernel->axis));
        KernelProfile k = evaluate_profile(type, tile->kernel->feature_count, q_j);
        store(out + j, tile->kernel->derivative == 1 ? -k.slope * u * scale
                                                     : (k.curvature * u * u - k.slope) * scale * scale);
    }
}

static void fill_additive_row(const Tile *tile, ptrdiff_t i, ptrdiff_t start, ptrdiff_t stop, double *out) {
    for (ptrdiff_t j = start; j < stop; j += PANEL_WIDTH) {
        vec sums[2] = {broadcast(tile->kernel->offset), broadcast(tile->kernel->offset)};
        for (ptrdiff_t k = 0; k < tile->kernel->feature_count; k++)
            UNROLLED for (int half = 0; half < 2; half++) {
                vec difference = compute_difference(tile, tile->is_prescaled, i, j + half * LANE_COUNT, k);
                double amplitude = tile->kernel->scale * tile->kernel->amplitude[k];
                sums[half] += amplitude * evaluate_profile(RBF, 1, difference * difference).value;
            }
        store(out + j, sums[0]);
        store(out + j + LANE_COUNT, sums[1]);
    }
}

/* Computes row i of the tile for the columns in [start, stop), rounded up to whole panels. */
static void fill_tile_row(const Tile *tile, ptrdiff_t i, const double *q, ptrdiff_t start, ptrdiff_t stop,
                          double *out) {
    const Kernel *kernel = tile->kernel;
    if (kernel->type == ADDITIVE) {
        fill_additive_row(tile, i, start, stop, out);
    } else if (kernel->derivative) {
        DISPATCH_KERNEL_TYPE(kernel->type, fill_derivative_row, tile, i, q, start, stop, out);
    } else {
        DISPATCH_KERNEL_TYPE(kernel->type, fill_value_row, kernel->feature_count, q, kernel->scale,
                             kernel->offset, start, stop, out);
    }
}

INLINE double compute_dot(const double *a, const double *b, ptrdiff_t count) {
    vec sums = {0};
    ptrdiff_t j = 0;
    for (; j + LANE_COUNT <= count; j += LANE_COUNT) sums += load(a + j) * load(b + j);
    double sum = vec_sum(sums);
    for (; j < count; j++) sum += a[j] * b[j];
    return sum;
}

/* Copies the entries of rows [0, m) and columns [start, stop) that lie right of the diagonal to their
 * transposed positions, in square blocks one cache line wide. */
static void mirror_triangle(double *values, ptrdiff_t stride, ptrdiff_t m, ptrdiff_t start, ptrdiff_t stop) {
    typedef double vec2 __attribute__((vector_size(16), aligned(8)));
    enum { BLOCK_SIZE = 8 };
    for (ptrdiff_t column = start; column < stop; column += BLOCK_SIZE)
        for (ptrdiff_t row = 0; row < m && row <= column; row += BLOCK_SIZE) {
            const double *source = values + row * stride + column;
            double *destination = values + column * stride + row;
            if (row + BLOCK_SIZE <= m && row + BLOCK_SIZE <= column && column + BLOCK_SIZE <= stop) {
                UNROLLED for (int j = 0; j < BLOCK_SIZE; j += 2)
                    UNROLLED for (int i = 0; i < BLOCK_SIZE; i += 2) {
                        vec2 upper = *(const vec2 *)(source + i * stride + j);
                        vec2 lower = *(const vec2 *)(source + (i + 1) * stride + j);
                        *(vec2 *)(destination + j * stride + i) = (vec2){upper[0], lower[0]};
                        *(vec2 *)(destination + (j + 1) * stride + i) = (vec2){upper[1], lower[1]};
                    }
                continue;
            }
            for (ptrdiff_t j = 0; j < BLOCK_SIZE && column + j < stop; j++)
                for (ptrdiff_t i = 0; i < BLOCK_SIZE && row + i < m && row + i < column + j; i++)
                    destination[j * stride + i] = source[i * stride + j];
        }
}

static int compute_kernel_block(const Kernel *kernel, const double *x, ptrdiff_t m, const double *z,
                                ptrdiff_t n, const KernelOutput *output) {
    ptrdiff_t d = kernel->feature_count;
    /* With many features, narrower tiles keep the packed columns in the L2 cache. */
    ptrdiff_t width = d <= 64 ? TILE_WIDTH : round_up(TILE_WIDTH * 64 / d + 1, PANEL_WIDTH);
    double *buffer = aligned_alloc(64, round_up((width + TILE_HEIGHT) * d, 8) * sizeof(double));
    if (!buffer) return -1;
    Tile tile = {kernel, can_prescale(kernel, z, n), z, buffer, buffer + width * d};
    _Alignas(64) double q[TILE_HEIGHT][TILE_WIDTH];

    /* (row, column) is the tile's position in the block; i, j, start and count are relative to it. */
    for (ptrdiff_t column = 0; column < n; column += width) {
        ptrdiff_t count = n - column < width ? n - column : width, tail_start = count & -PANEL_WIDTH;
        pack_columns(tile, z + column * d, count);
        for (ptrdiff_t row = 0; row < m; row += TILE_HEIGHT) {
            ptrdiff_t start = output->upper && row > column ? (row - column) & -PANEL_WIDTH : 0;
            if (start >= count) break;
            pack_rows(tile, x + row * d, m - row);
            if (kernel->type != ADDITIVE) {
                if (tile.is_prescaled) compute_squared_distances(&tile, 1, start, count, q);
                else compute_squared_distances(&tile, 0, start, count, q);
            }
            for (ptrdiff_t i = 0; i < TILE_HEIGHT && row + i < m; i++) {
                double *out = output->values + (row + i) * output->stride;
                if (output->column_sums) {
                    ptrdiff_t j = row + i + 1 > column ? row + i + 1 - column : 0; /* right of the diagonal */
                    double row_coefficient = output->coefficients[row + i];
                    double *restrict sums = output->column_sums + column;
                    if (j >= count) continue;
                    fill_tile_row(&tile, i, q[i], start, count, q[i]);
                    *out += compute_dot(q[i] + j, output->coefficients + column + j, count - j);
                    for (; j < count; j++) sums[j] += row_coefficient * q[i][j];
                    continue;
                }
                if (output->coefficients) {
                    fill_tile_row(&tile, i, q[i], 0, count, q[i]);
                    *out += compute_dot(q[i], output->coefficients + column, count);
                    continue;
                }
                fill_tile_row(&tile, i, q[i], start, tail_start, out + column);
                if (tail_start < count) {
                    fill_tile_row(&tile, i, q[i], tail_start, count, q[i]);
                    memcpy(out + column + tail_start, q[i] + tail_start,
                           (count - tail_start) * sizeof(double));
                }
            }
        }
        if (output->mirrored) mirror_triangle(output->values, output->stride, m, column, column + count);
    }
    free(buffer);
    return 0;
}
