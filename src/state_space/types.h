/* The state-space solver: an exact, linear-time solver for the Matern kernels on one input.
 *
 * In the time t = rate x, with rate = sqrt(2 nu) / bandwidth, a Matern process f with nu = S - 1/2 is
 * Markov in the S states z_k = (d/dt + 1)^k f. In this basis the transition matrix is exp(-t) times the
 * upper triangular matrix of t^k / k!, and the transition noise consists of incomplete gamma functions.
 *
 *   factor.c                 the Kalman filter and smoother at one set of parameters
 *   bins.c                   points -> fewer bins, on which a search is fast
 *   simd/state_space.h       the transitions, and the filter for one model per vector lane
 *   search/model_search.c    optimization and sampling of the model's parameters
 */
#pragma once

#include <stddef.h>

enum { MAX_STATE_COUNT = 3, MAX_FOCUS_COUNT = 8 };

/* After this time the state is independent of its past. */
#define MAX_TRANSITION_TIME 700.0

typedef struct {
    double time, decay;
    double noise[MAX_STATE_COUNT * (MAX_STATE_COUNT + 1) / 2]; /* a covariance, indexed by PACKED */
} Transition;

#define PACKED(i, j) ((i) > (j) ? (i) * ((i) + 1) / 2 + (j) : (j) * ((j) + 1) / 2 + (i))

/* The spectral density of the white noise that drives the last state, for f of variance 1. */
#define DRIVING_NOISE(state_count) ((state_count) == 2 ? 4.0 : 16.0 / 3)

/* A warp maps x to x plus the sum over its foci of strength * asinh((x - center) / width). */
typedef struct {
    double center, width, strength;
} Focus;

typedef struct {
    double rate, gamma; /* the rate is per unit of the warped x */
    double correlation; /* of the errors in consecutive bins */
    Focus foci[MAX_FOCUS_COUNT];
} Model;

/* What the models of a batch have in common. */
typedef struct {
    int state_count, focus_count, has_correlation;
} ModelStructure;

/* Weighted means of runs of rows, sorted by x. */
typedef struct {
    ptrdiff_t count;
    double *x, *y, *weights;
    double row_count;         /* less one for each bin whose slope has been removed */
    double within_square_sum; /* of the rows' weighted residuals about the line in their bin */
} Bins;

/* With A = gamma K + the errors' covariance: log det of A times the weights, and u' inv(A) v for u and v
 * among 1, the normalized x and y, indexed by PACKED. */
typedef struct {
    double log_determinant, forms[6];
} FilterSums;
