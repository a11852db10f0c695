#include "grid.h"

#include <math.h>
#include <stdlib.h>

#include "simd/loops.h"

GaussianTables gaussians;

/* Approximates scale exp(-rate (t - center)^2) on |t| <= 1/2 by TERM_COUNT `coefficients`: a longer
 * Taylor series, economized with the Chebyshev polynomial of degree TERM_COUNT. */
static void approximate_gaussian(long double scale, long double rate, long double center,
                                 double *coefficients) {
    enum { TAYLOR_TERM_COUNT = TERM_COUNT + 6 };
    long double taylor[TAYLOR_TERM_COUNT], chebyshev[TERM_COUNT + 1] = {[TERM_COUNT] = 1};
    taylor[0] = scale * expl(-rate * center * center);
    for (int k = 1; k < TAYLOR_TERM_COUNT; k++)
        taylor[k] = 2 * rate * (center * taylor[k - 1] - (k > 1 ? taylor[k - 2] : 0)) / k;
    for (int k = TERM_COUNT - 2; k >= 0; k -= 2)
        chebyshev[k] = -chebyshev[k + 2] * (k + 2) * (k + 1) / (4 * (TERM_COUNT * TERM_COUNT - k * k));
    for (int degree = TAYLOR_TERM_COUNT - 1; degree >= TERM_COUNT; degree--)
        for (int k = 0; k < TERM_COUNT; k++) taylor[degree - TERM_COUNT + k] -= taylor[degree] * chebyshev[k];
    for (int k = 0; k < TERM_COUNT; k++) coefficients[k] = (double)taylor[k];
}

void initialize_gaussian_tables(void) {
    long double rate = 1.0L / (NODES_PER_BANDWIDTH * NODES_PER_BANDWIDTH);
    long double squared_scale = sqrtl(2 / acosl(-1)) / NODES_PER_BANDWIDTH, scale = sqrtl(squared_scale);
    for (int j = 0; j < SUPPORT_NODE_COUNT; j++) {
        approximate_gaussian(scale, rate, j - (SUPPORT_NODE_COUNT - 1) / 2.0, gaussians.feature_by_node[j]);
        for (int k = 0; k < TERM_COUNT; k++) gaussians.feature[k][j] = gaussians.feature_by_node[j][k];
    }
    for (int j = 0; j < MIDPOINT_COUNT; j++) {
        approximate_gaussian(1, 2 * rate, (j - MIDPOINT_COUNT / 2) / 2.0, gaussians.midpoint_by_node[j]);
        for (int k = 0; k < TERM_COUNT; k++) gaussians.midpoint[k][j] = gaussians.midpoint_by_node[j][k];
    }
    for (int k = 0; k < DIAGONAL_COUNT; k++) gaussians.decay[k] = squared_scale * expl(-rate * k * k / 2);
}

/* Returns the index of the last point of the segment that contains point `index`. A galloping search
 * skips index ranges that are too short in x to contain a gap wider than `max_gap`. */
static ptrdiff_t find_segment_end(const Point *points, ptrdiff_t index, ptrdiff_t count, double max_gap) {
    for (ptrdiff_t step = count - 1 - index; step > 0;) {
        if (points[index + step].x - points[index].x > max_gap) {
            step /= 2;
        } else {
            index += step;
            step = 2 * step < count - 1 - index ? 2 * step : count - 1 - index;
        }
    }
    return index;
}

Status make_grid(const Point *points, ptrdiff_t count, double bandwidth, Grid *grid) {
    *grid = (Grid){.cells_per_unit = NODES_PER_BANDWIDTH / bandwidth};
    double max_gap = 2 * MARGIN_CELL_COUNT / grid->cells_per_unit;
    ptrdiff_t max_segment_count = (ptrdiff_t)fmin(count, (points[count - 1].x - points[0].x) / max_gap + 2);
    grid->origins = malloc(max_segment_count * sizeof(double));
    ptrdiff_t *bounds = grid->bounds = malloc((max_segment_count + 1) * sizeof(ptrdiff_t));
    if (!grid->origins || !bounds) return OUT_OF_MEMORY;
    bounds[0] = 0;
    for (ptrdiff_t first = 0, last; first < count; first = last + 1, grid->segment_count++) {
        last = find_segment_end(points, first, count, max_gap);
        ptrdiff_t cell_count = (ptrdiff_t)((points[last].x - points[first].x) * grid->cells_per_unit) + 1;
        grid->origins[grid->segment_count] = points[first].x;
        bounds[grid->segment_count + 1] = bounds[grid->segment_count] + cell_count + 2 * MARGIN_CELL_COUNT;
    }
    return OK;
}

void free_grid(Grid *grid) {
    free(grid->origins);
    free(grid->bounds);
    *grid = (Grid){0};
}

Status compute_grid_sums(const Grid *grid, const Point *points, ptrdiff_t count, GridSums *sums) {
    ptrdiff_t node_count = count_nodes(grid), midpoint_count = 2 * node_count + DIAGONAL_COUNT;
    double *buffer = calloc(midpoint_count + 2 * node_count, sizeof(double));
    if (!buffer) return OUT_OF_MEMORY;
    *sums = (GridSums){node_count, buffer, buffer + midpoint_count, buffer + midpoint_count + node_count};
    simd->accumulate_points(grid, points, count, sums);
    return OK;
}
