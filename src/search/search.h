/* Optimization of the evidence over the bandwidth and gamma, for the banded solver.
 *
 * The evidence has local minima, so log bandwidths are scanned from wide to narrow, each with its
 * optimal gamma, and every local minimum that could be the global one is refined. The scan stops
 * shortly after the best trial, unless the residuals have signal at a shorter length scale. */
#pragma once

#include "banded/series.h"

/* Bounds on gamma times the total weight: from a constant fit to the limit of double precision. */
#define MIN_SCALED_GAMMA 1e-4
#define MAX_SCALED_GAMMA 1e12

enum { MAX_TRIAL_COUNT = 128 };

typedef struct {
    double log_bandwidth, log_gamma;
    double deviance; /* n times the evidence */
    int is_refined;
} Trial;

typedef struct {
    double bandwidth, gamma;          /* in: a fixed value, or 0 to tune it; out: the optimum */
    InterruptCallback is_interrupted; /* may be NULL */
    void *context;
    Trial trials[MAX_TRIAL_COUNT];    /* out: the scan, from wide to narrow */
    int trial_count;
    double deviance;                  /* out: at the optimum */
    int converged;                    /* out: 0 if an iteration limit ended the search */
    int has_residual_signal;          /* out: whether the last test of the residuals was significant */
} Search;

Status search_series(Series *, Search *);
