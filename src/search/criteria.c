#include "criteria.h"

#include <float.h>
#include <math.h>
#include <string.h>

double compute_evidence(double n, double quadratic_form, double log_determinant) {
    /* `quadratic_form` is 0 for a constant y; the lower bound keeps the result finite. */
    return ((n - 1) * log(fmax(quadratic_form, DBL_MIN)) + log_determinant) / n;
}

void compute_evidence_gradient(double n, double quadratic_form, ptrdiff_t count, const double *traces,
                               const double *derivative_forms, const double *products, double *gradient,
                               double *information) {
    for (ptrdiff_t i = 0; i < count; i++) {
        double ratio = derivative_forms[i] / quadratic_form;
        gradient[i] = (traces[i] - (n - 1) * ratio) / n;
        for (ptrdiff_t j = 0; j < count; j++)
            information[i * count + j] =
                (n - 1) / n * (products[i * count + j] - ratio * derivative_forms[j]) / quadratic_form;
    }
}

double compute_gcv(double n, double loss, double residual_dof) {
    return loss * (n / residual_dof) * (n / residual_dof);
}

static double compute_linf_loss(const double *residuals, ptrdiff_t n, double *gradient) {
    ptrdiff_t max_index = 0;
    for (ptrdiff_t i = 0; i < n; i++) {
        gradient[i] = 0;
        if (fabs(residuals[i]) > fabs(residuals[max_index])) max_index = i;
    }
    gradient[max_index] = copysign(1, residuals[max_index]);
    return fabs(residuals[max_index]);
}

double compute_loss(LossType type, const double *residuals, const double *weights, ptrdiff_t n,
                    double huber_delta, double *gradient) {
    if (type == LINF) return compute_linf_loss(residuals, n, gradient);
    double sum = 0, total_weight = 0;
    for (ptrdiff_t i = 0; i < n; i++) {
        double e = residuals[i], magnitude = fabs(e), weight = weights ? weights[i] : 1;
        double clipped = magnitude < huber_delta ? magnitude : huber_delta;
        double value = type == MSE ? e * e : type == MAE ? magnitude : clipped * (magnitude - clipped / 2);
        double derivative = type == MSE ? 2 * magnitude : type == MAE ? 1 : clipped;
        sum += weight * value;
        total_weight += weight;
        gradient[i] = copysign(weight * derivative, e);
    }
    for (ptrdiff_t i = 0; i < n; i++) gradient[i] *= 1 / total_weight;
    return sum / total_weight;
}

int compute_block_residuals(const double *band, const double *alpha, ptrdiff_t n, ptrdiff_t lag,
                            ptrdiff_t start, ptrdiff_t stop, double *workspace, double *out) {
    /* The blocks are so small that the overhead of a LAPACK call would exceed the cost of elimination. */
    ptrdiff_t width = 2 * lag + 1;
    double *rhs = workspace + width * width;
    for (ptrdiff_t i = start; i < stop; i++) {
        ptrdiff_t first_row = i > lag ? i - lag : 0, size = (i + lag < n ? i + lag + 1 : n) - first_row;
        memcpy(workspace, band + first_row * width, size * width * sizeof(double));
        memcpy(rhs, alpha + first_row, size * sizeof(double));
        for (ptrdiff_t j = 0; j < size; j++) {
            const double *pivot_row = workspace + j * width;
            if (!(pivot_row[0] > 0)) return -1;
            double inverse_pivot = 1 / pivot_row[0];
            for (ptrdiff_t k = 1; j + k < size; k++) {
                double multiplier = pivot_row[k] * inverse_pivot, *restrict row = workspace + (j + k) * width;
                for (ptrdiff_t m = 0; j + k + m < size; m++) row[m] -= multiplier * pivot_row[k + m];
                rhs[j + k] -= multiplier * rhs[j];
            }
        }
        for (ptrdiff_t j = size - 1; j >= i - first_row; j--) {
            for (ptrdiff_t k = 1; j + k < size; k++) rhs[j] -= workspace[j * width + k] * rhs[j + k];
            rhs[j] /= workspace[j * width];
        }
        out[i - start] = rhs[i - first_row];
    }
    return 0;
}
