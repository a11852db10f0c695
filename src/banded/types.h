/* The banded solver: an exact, linear-time solver for the rbf kernel on one input.
 *
 * A Gaussian is the convolution of two narrower ones, and the trapezoid rule on that integral is
 * exact to rounding on nodes z_j with spacing h / 2.75. So K = F F' with the features
 * F_ij = c exp(-(x_i - z_j)^2 / h^2), and the fit is ridge regression on F with an intercept.
 * G = F'VF is banded, and G_jk is a function of k - j times a Gauss transform of the weights at
 * the midpoint of z_j and z_k. In a cell (the interval between two nodes), every such Gaussian is a
 * polynomial to rounding: rows are accumulated as per-cell moments, and results are evaluated as
 * per-cell polynomials. V is the diagonal matrix of the weights v, and H = G + I / gamma.
 *
 *   series.c                 rows -> sorted points, or far fewer points with the same moments
 *   grid.c                   points -> cells -> G and F'Vy; coefficients -> polynomials
 *   system.c                 the solution at one bandwidth and gamma
 *   bimodal.c                the bimodal smoother, on the same grid
 *   search/search.c          optimization of the evidence over the bandwidth and gamma
 *   search/residual_test.c   a test of the residuals for signal at a shorter length scale
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "status.h"

#define NODES_PER_BANDWIDTH 2.75

enum {
    TERM_COUNT = 16,         /* per cell polynomial, in the local coordinate t from -1/2 to 1/2 */
    SUPPORT_NODE_COUNT = 32, /* cell c contributes to this many nodes, starting at node c */
    MIDPOINT_COUNT = 48,     /* and to this many midpoints, starting at 2 c + MIDPOINT_OFFSET */
    MIDPOINT_OFFSET = SUPPORT_NODE_COUNT - 1 - MIDPOINT_COUNT / 2,
    DIAGONAL_COUNT = 24,     /* of G: the main diagonal and the subdiagonals */
    MARGIN_CELL_COUNT = 24,  /* empty cells on each side of a segment; beyond them the kernel is zero */
    GAMMA_BATCH_SIZE = 8,    /* values of gamma that are factorized together, one per lane */
    BIN_TERM_COUNT = 8,      /* moments stored per bin of a binned series */
    MAX_AR_ORDER = 3,        /* of autoregressive errors */
};

typedef struct {
    double x, weight, y_sum; /* y_sum is the weight times the centered y */
} Point;

typedef struct {
    const double *x, *y, *weights; /* weights may be NULL */
    ptrdiff_t count;
    double y_center;
} Rows;

/* Transforms autoregressive errors, along rows sorted by x, into independent ones: row i becomes the
 * sum over `lag` of filter[min(i, order)][lag] times row i - lag, each row scaled by sqrt(weight). */
typedef struct {
    int order;
    double filter[MAX_AR_ORDER + 1][MAX_AR_ORDER + 1];
    double log_determinant; /* of the errors' correlation matrix */
} Whitening;

typedef struct {
    ptrdiff_t row_count;
    double weight, y_sum, y_square_sum; /* the sums of v, v y and v y^2 */
} Totals;

/* G = F'VF with `diagonal_count` entries per column, and the right-hand sides F'V1 and F'Vy, for any V. */
typedef struct {
    ptrdiff_t diagonal_count;
    double *gram, *rhs_ones, *rhs_y;
    Totals totals;
} NormalEquations;

/* Cells exist only near the data: a wide gap starts a new segment, and so needs no cells. */
typedef struct {
    double cells_per_unit;
    ptrdiff_t segment_count;
    double *origins;   /* the first x of each segment, which is at the start of a cell */
    ptrdiff_t *bounds; /* segment s has the cells in [bounds[s], bounds[s + 1]) */
} Grid;

/* The Gaussians that overlap a cell, as polynomials in t. */
typedef struct {
    _Alignas(64) double feature[TERM_COUNT][SUPPORT_NODE_COUNT];
    double midpoint[TERM_COUNT][MIDPOINT_COUNT];
    double feature_by_node[SUPPORT_NODE_COUNT][TERM_COUNT];
    double midpoint_by_node[MIDPOINT_COUNT][TERM_COUNT];
    double decay[DIAGONAL_COUNT]; /* G[j + k][j] = decay[k] * GridSums.midpoints[2 j + k] */
} GaussianTables;

/* The Gauss transforms of the points on a grid. */
typedef struct {
    ptrdiff_t node_count;
    double *midpoints;        /* of the weights: 2 node_count + DIAGONAL_COUNT values */
    double *rhs_ones, *rhs_y; /* F'V1 and F'Vy */
} GridSums;

/* The result of forward elimination on H = G + I / gamma, for each gamma of a batch. */
typedef struct {
    double log_determinant[GAMMA_BATCH_SIZE]; /* of gamma H; NaN where H is not positive definite */
    double ones_form[GAMMA_BATCH_SIZE];       /* 1'VF inv(H) F'V1 */
    double cross_form[GAMMA_BATCH_SIZE];      /* 1'VF inv(H) F'Vy */
    double y_form[GAMMA_BATCH_SIZE];          /* y'VF inv(H) F'Vy */
} EliminationResult;

/* A hash table of the nonempty bins, which have equal width, keyed by the bin index. */
typedef struct {
    double bins_per_unit;
    ptrdiff_t slot_count, bin_count; /* slot_count is a power of two */
    int64_t *keys;                   /* the bin index plus BIN_KEY_OFFSET; zero in an empty slot */
    double *moments;                 /* per slot: BIN_TERM_COUNT moments of v, then as many of v y */
    double y_square_sum;             /* the sum of v y^2, for centered y */
    double subsample_fraction;       /* rows in this fraction of each bin's width are also kept unbinned */
    ptrdiff_t subsample_capacity, subsample_size, *subsample_indices;
} BinTable;

#define BIN_KEY_OFFSET ((int64_t)1 << 46)
