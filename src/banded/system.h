/* The solution at one bandwidth and gamma. */
#pragma once

#include "series.h"

/* The intercept and the terms of the evidence, after elimination of the feature coefficients. */
typedef struct {
    double intercept_weight; /* s / gamma */
    double intercept;        /* for centered y */
    double quadratic_form;   /* y'alpha */
    double log_determinant;  /* log det A + log s */
} InterceptProfile;

typedef struct {
    Grid grid;
    ptrdiff_t node_count, diagonal_count;
    double *factor;       /* the Cholesky factor L of H, with `diagonal_count` entries per column */
    double *coefficients; /* of the features in the fit */
    double *solved_ones;  /* inv(L) F'V1 */
    InterceptProfile profile;
} BandedSystem;

InterceptProfile profile_intercept(const Totals *, double log_weight_sum, const EliminationResult *, int lane,
                                   double gamma);

/* The Whitening is NULL for independent errors. Call free_system regardless of the status. */
Status solve_system(Series *, double bandwidth, double gamma, const Whitening *, BandedSystem *);
void free_system(BandedSystem *);

/* Overwrites `vector` with inv(L) vector, or with inv(L') vector if `transposed`. */
void solve_factor(const BandedSystem *, int transposed, double *vector);

/* Sets `coefficients` to those of the features in 1 - f(x)' inv(H) F'V1, without the constant 1. */
void compute_intercept_residual(const BandedSystem *, double *coefficients);

/* Adds the coefficients of the midpoint Gaussians in f(x)' inv(H) f(x) to `out`, which has
 * 2 node_count + DIAGONAL_COUNT entries. `inverse` holds `half_width` diagonals of inv(H) on each side. */
void add_variance_coefficients(const BandedSystem *, const double *inverse, ptrdiff_t half_width,
                               double *out);

/* The trace of the smoother matrix: the number of unknowns, minus the shrinkage of each by the penalty.
 * `inverse` is as above; `workspace` holds node_count values. */
double compute_dof(const BandedSystem *, const double *inverse, ptrdiff_t half_width, double gamma,
                   double *workspace);

/* out = offset + a linear combination of the Gaussians at the nodes, or at the midpoints. */
Status evaluate_system(const BandedSystem *, const double *coefficients, int at_midpoints, double offset,
                       const double *x, ptrdiff_t count, double *out);
