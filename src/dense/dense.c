#include "dense.h"

#include <math.h>

#include "lapack.h"

static void solve_triangular(const double *factor, int n, char *transpose_flag, double *vector) {
    scipy_lapack.dtrsv("L", transpose_flag, "N", &n, (double *)factor, &n, vector, &(int){1});
}

DenseSolution solve_dense(const double *factor, int n, const double *y, double y_center, double *alpha,
                          double *solved_ones) {
    for (int i = 0; i < n; i++) solved_ones[i] = 1, alpha[i] = y[i] - y_center;
    solve_triangular(factor, n, "N", solved_ones);
    solve_triangular(factor, n, "N", alpha);
    DenseSolution solution = {0};
    double cross_form = 0;
    for (int i = 0; i < n; i++) {
        solution.ones_form += solved_ones[i] * solved_ones[i];
        cross_form += solved_ones[i] * alpha[i];
        solution.log_determinant += 2 * log(factor[(ptrdiff_t)i * n + i]);
    }
    double centered_intercept = cross_form / solution.ones_form;
    for (int i = 0; i < n; i++) {
        alpha[i] -= centered_intercept * solved_ones[i];
        solution.quadratic_form += alpha[i] * alpha[i];
    }
    solve_triangular(factor, n, "T", solved_ones);
    solve_triangular(factor, n, "T", alpha);
    solution.intercept = y_center + centered_intercept;
    solution.log_determinant += log(solution.ones_form);
    return solution;
}
