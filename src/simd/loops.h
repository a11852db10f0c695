/* The dispatch table of the SIMD loops. loops.c defines one table per SIMD level. */
#pragma once

#include "banded/types.h"
#include "kernel.h"
#include "state_space/types.h"

typedef struct {
    const char *level;
    /* k(x_i, z_j) for the m rows of x and the n rows of z. Returns 0, or -1 if an allocation fails. */
    int (*compute_kernel_block)(const Kernel *, const double *x, ptrdiff_t m, const double *z, ptrdiff_t n,
                                const KernelOutput *);
    /* Accumulates the pairs whose smaller index is in [start, stop). */
    void (*add_gradient_terms)(const GradientPass *, ptrdiff_t start, ptrdiff_t stop);

    /* Adds sorted points, which must lie on the grid, to the sums. */
    void (*accumulate_points)(const Grid *, const Point *, ptrdiff_t count, GridSums *);
    /* Each cell's polynomial for a linear combination of the Gaussians at the nodes, or the midpoints. */
    void (*expand_nodes)(const double *coefficients, ptrdiff_t cell_count, double *polynomials);
    void (*expand_midpoints)(const double *coefficients, ptrdiff_t cell_count, double *polynomials);
    /* out[i] = offset + the value at x[i * stride] of its cell's polynomial. */
    void (*evaluate_piecewise)(const Grid *, const double *polynomials, const double *x, ptrdiff_t stride,
                               ptrdiff_t count, double offset, double *out);
    /* The SUPPORT_NODE_COUNT features at x, or their derivatives. Returns the node index of the first. */
    ptrdiff_t (*evaluate_features)(const Grid *, double x, int derivative, double *features);
    int (*accumulate_bins)(const Rows *, BinTable *);
    /* Adds rows, which must be sorted by x, to zero-initialized normal equations. */
    void (*accumulate_whitened_rows)(const Grid *, const Rows *, const Whitening *, NormalEquations *);
    /* Factorizes H on the nodes in [start, stop), for GAMMA_BATCH_SIZE values of gamma. */
    void (*eliminate_batch)(const GridSums *, ptrdiff_t start, ptrdiff_t stop, const double *gammas,
                            EliminationResult *);
    void (*invert_band)(const double *factor, ptrdiff_t diagonal_count, ptrdiff_t node_count,
                        ptrdiff_t half_width, double *inverse);
    /* out[i][k] = f(x[i])' inv(H) f(x[i + k]) for k < lag_count. Returns -1 if `half_width` is too small.
     * `workspace` holds lag_count (SUPPORT_NODE_COUNT + 1) + 2 half_width values. */
    int (*compute_covariances)(const Grid *, const double *inverse, ptrdiff_t half_width, const double *x,
                               ptrdiff_t count, int derivative, ptrdiff_t lag_count, double *workspace,
                               double *out);

    /* Negative times count as zero. */
    void (*compute_transitions)(int state_count, const double *times, ptrdiff_t count, Transition *);
    void (*apply_warp)(const Focus *, int focus_count, const double *x, ptrdiff_t count, double *out);
    void (*filter_models)(const Bins *, ModelStructure, const Model *, int model_count, FilterSums *);

    /* `count` points, from index `start`, of the lattice sequence with the generating vector z. */
    void (*generate_lattice)(const uint32_t *z, ptrdiff_t d, uint32_t start, ptrdiff_t count, double *out);
} SimdDispatchTable;

extern const SimdDispatchTable *simd;

/* Sets `simd` to the table of the highest level that the processor supports and the environment variable
 * STATLSSVM_SIMD allows. Returns -1 if that variable is not the name of a level. */
int select_simd_level(void);
