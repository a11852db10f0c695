/* The Kalman filter and smoother: a factorization of A = K + D in linear time. */
#pragma once

#include "banded/types.h"
#include "types.h"

/* The state is that of the process, followed by the last `whitening.order` errors. */
typedef struct {
    int state_count;
    Whitening whitening;
    double rate;
    ptrdiff_t row_count;
    const double *x;          /* sorted */
    const double *deviations; /* of each row's error */
    /* Set by factorize_rows, in the caller's memory: */
    Transition *transitions; /* into each row */
    double *gains;           /* per row: one for each state, and then 1 / sqrt(the innovation's variance) */
    double log_determinant;
} StateSpaceFactor;

/* The posterior mean of the process. Row k + 1 of `coefficients` holds its states at x[k]; row k holds,
 * after the states, the adjoint states at x[k]. */
typedef struct {
    int state_count;
    double rate;
    ptrdiff_t row_count;
    const double *x, *coefficients;
} StateCurve;

/* If `covariances` is not NULL, it receives the state's covariance matrix after each row. Returns
 * NOT_POSITIVE_DEFINITE if rounding has made an innovation's variance nonpositive. */
Status factorize_rows(StateSpaceFactor *, double *covariances);

/* out = inv(L) values, where A = L L'. */
void compute_innovations(const StateSpaceFactor *, const double *values, double *out);

/* From the innovations of some values: alpha = inv(A) values, and the coefficients of their StateCurve. */
void smooth_innovations(const StateSpaceFactor *, const double *innovations, double *alpha,
                        double *coefficients);

/* Returns tr(inv(A) D). If `adjoint_covariances` is not NULL, it receives a matrix for each row. */
double compute_adjoint_covariances(const StateSpaceFactor *, double *adjoint_covariances);

/* Below, intervals[i] is the number of rows whose x is at most points[i]. */

void evaluate_curve(const StateCurve *, const double *points, const ptrdiff_t *intervals, ptrdiff_t count,
                    int derivative, double *out);

/* out[i][k] is the posterior covariance of the derivative at points i and i + k, for k < lag_count and
 * within the same group of `group_size` consecutive points. Other entries are not written. */
Status compute_state_covariances(const StateSpaceFactor *, const double *covariances,
                                 const double *adjoint_covariances, const double *points,
                                 const ptrdiff_t *intervals, ptrdiff_t count, ptrdiff_t group_size,
                                 ptrdiff_t lag_count, int derivative, double *out);
