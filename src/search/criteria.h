/* The formulas of the tuning criteria, shared by all solvers and searches. */
#pragma once

#include <stddef.h>

typedef enum { MSE, MAE, HUBER, LINF } LossType;

/* [(n - 1) log(y'alpha) + log det A + log s] / n, for n rows, where `quadratic_form` is y'alpha. */
double compute_evidence(double n, double quadratic_form, double log_determinant);

/* The gradient of the evidence and its average information, an estimate of the Hessian that needs no
 * further factorization. With u = dA alpha for each of `count` parameters: `traces` is tr(P dA),
 * `derivative_forms` is alpha'u, and `products` is the count x count matrix u'Pu. */
void compute_evidence_gradient(double n, double quadratic_form, ptrdiff_t count, const double *traces,
                               const double *derivative_forms, const double *products, double *gradient,
                               double *information);

/* loss / (1 - tr S / n)^2, where `residual_dof` is n - tr S. */
double compute_gcv(double n, double loss, double residual_dof);

/* The weighted loss of n residuals; `gradient` receives its derivative in each residual. `weights` may
 * be NULL; the Huber loss is linear for residuals larger than `huber_delta`. */
double compute_loss(LossType, const double *residuals, const double *weights, ptrdiff_t n, double huber_delta,
                    double *gradient);

/* For each row i in [start, stop): its residual when the block B of rows i - lag to i + lag is left out,
 * which is its entry of inv(P_BB) alpha_B. band[i][k] is P[i][i + k], for k up to 2 lag. `workspace`
 * holds (2 lag + 1)(2 lag + 2) values. Returns -1 if rounding has made a block indefinite. */
int compute_block_residuals(const double *band, const double *alpha, ptrdiff_t n, ptrdiff_t lag,
                            ptrdiff_t start, ptrdiff_t stop, double *workspace, double *out);
