/* The grid for one bandwidth, and the sums of the points on it. */
#pragma once

#include "types.h"

extern GaussianTables gaussians;
void initialize_gaussian_tables(void); /* call once, before any other function of the solver */

Status make_grid(const Point *sorted_points, ptrdiff_t count, double bandwidth, Grid *);
void free_grid(Grid *);

/* On success, free(sums->midpoints) releases all three arrays. */
Status compute_grid_sums(const Grid *, const Point *sorted_points, ptrdiff_t count, GridSums *);

static inline ptrdiff_t count_cells(const Grid *grid) { return grid->bounds[grid->segment_count]; }
static inline ptrdiff_t count_nodes(const Grid *grid) { return count_cells(grid) + SUPPORT_NODE_COUNT - 1; }

/* Returns the index of the cell of `segment` that contains x, and sets `t` to the local coordinate.
 * An x far from the data is clamped to the outer edge of a margin. */
static inline ptrdiff_t find_segment_cell(const Grid *grid, ptrdiff_t segment, double x, double *t) {
    double position = (x - grid->origins[segment]) * grid->cells_per_unit + MARGIN_CELL_COUNT;
    double max_position = (double)(grid->bounds[segment + 1] - grid->bounds[segment]) - 0.5;
    position = position > 0 ? position : 0;
    position = position < max_position ? position : max_position;
    int offset = (int)position; /* a system has fewer than 2^31 nodes */
    *t = position - offset - 0.5;
    return grid->bounds[segment] + offset;
}

/* As find_segment_cell, after a binary search for the segment. */
static inline ptrdiff_t find_cell(const Grid *grid, double x, double *t) {
    ptrdiff_t segment = 0;
    for (ptrdiff_t length = grid->segment_count; length > 1; length -= length / 2)
        if ((x - grid->origins[segment + length / 2]) * grid->cells_per_unit >= -MARGIN_CELL_COUNT)
            segment += length / 2;
    return find_segment_cell(grid, segment, x, t);
}
