/* The C interface declared in statlssvm.h: argument validation and buffer management around the core. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "banded/bimodal.h"
#include "banded/system.h"
#include "check.h"
#include "data/duplicates.h"
#include "data/weights.h"
#include "dense/dense.h"
#include "lapack.h"
#include "search/criteria.h"
#include "search/search.h"
#include "simd/lattice_vector.h"
#include "simd/loops.h"

static int check_kernel(int kernel, const double *bandwidth, ptrdiff_t d) {
    if (kernel < STATLSSVM_RBF || kernel > STATLSSVM_ADDITIVE)
        return set_error(STATLSSVM_BAD_ARGUMENT,
                         "kernel must be one of STATLSSVM_RBF to STATLSSVM_ADDITIVE, but is %d.", kernel);
    RETURN_IF_ERROR(check_count("d", d, 1));
    return check_positive("bandwidth", bandwidth, d);
}

static int check_system(int kernel, const double *bandwidth, ptrdiff_t d, const Rows *rows, double gamma) {
    RETURN_IF_ERROR(check_kernel(kernel, bandwidth, d));
    if (kernel == STATLSSVM_GAUSS4 && d > 3)
        return set_error(STATLSSVM_BAD_ARGUMENT, "gauss4 is not positive semi-definite for d = %td > 3.", d);
    RETURN_IF_ERROR(check_positive("gamma", &gamma, 1));
    return check_rows(rows->x, rows->y, rows->weights, rows->count, d);
}

static Status evaluate_kernel(int kernel, const double *bandwidth, ptrdiff_t d, const double *X, ptrdiff_t m,
                              const double *Z, ptrdiff_t n, KernelOutput output) {
    static const KernelType types[] = {RBF, MATERN32, MATERN52, GAUSS4, ADDITIVE};
    double *inverse_bandwidth = malloc(2 * d * sizeof(double));
    if (!inverse_bandwidth) return OUT_OF_MEMORY;
    double *amplitude = inverse_bandwidth + d, offset = output.upper ? SUBNORMAL_GUARD : 0;
    for (ptrdiff_t k = 0; k < d; k++) inverse_bandwidth[k] = 1 / bandwidth[k], amplitude[k] = 1;
    Kernel parameters = {types[kernel], d, inverse_bandwidth, amplitude, .scale = 1, .offset = offset};
    int failed = m && n && simd->compute_kernel_block(&parameters, X, m, Z, n, &output);
    free(inverse_bandwidth);
    return failed ? OUT_OF_MEMORY : OK;
}

static int compute_kernel_matrix(int kernel, const double *bandwidth, ptrdiff_t d, const double *X,
                                 ptrdiff_t m, const double *Z, ptrdiff_t n, double *out) {
    RETURN_IF_ERROR(check_kernel(kernel, bandwidth, d));
    RETURN_IF_ERROR(check_count("m", m, 0));
    RETURN_IF_ERROR(check_count("n", n, 0));
    RETURN_IF_ERROR(check_finite("X", X, m * d));
    RETURN_IF_ERROR(check_finite("Z", Z, n * d));
    RETURN_IF_ERROR(check_buffer("out", out, m * n));
    KernelOutput output = {.values = out, .stride = n};
    return translate_status(evaluate_kernel(kernel, bandwidth, d, X, m, Z, n, output));
}

static int predict_rows(int kernel, const double *bandwidth, ptrdiff_t d, const double *X,
                        const double *alpha, ptrdiff_t n, double intercept, const double *Z, ptrdiff_t m,
                        double *out) {
    RETURN_IF_ERROR(check_kernel(kernel, bandwidth, d));
    RETURN_IF_ERROR(check_count("m", m, 0));
    RETURN_IF_ERROR(check_rows(X, alpha, NULL, n, d));
    RETURN_IF_ERROR(check_finite("intercept", &intercept, 1));
    RETURN_IF_ERROR(check_finite("Z", Z, m * d));
    RETURN_IF_ERROR(check_buffer("out", out, m));
    for (ptrdiff_t i = 0; i < m; i++) out[i] = intercept;
    KernelOutput output = {.values = out, .stride = 1, .coefficients = alpha};
    return translate_status(evaluate_kernel(kernel, bandwidth, d, Z, m, X, n, output));
}

static double get_weight(const Rows *rows, ptrdiff_t i) { return rows->weights ? rows->weights[i] : 1; }

/* Each row's residual when the rows within `lag` of it are left out. `matrix` holds the Cholesky factor. */
static Status compute_dense_held_out(double *matrix, int n, const double *alpha, const double *solved_ones,
                                     double ones_form, ptrdiff_t lag, double *out) {
    ptrdiff_t width = 2 * lag + 1;
    double *band = calloc((n + width + 1) * width, sizeof(double));
    if (!band) return OUT_OF_MEMORY;
    int info;
    scipy_lapack.dpotri("L", &n, matrix, &n, &info);
    for (ptrdiff_t i = 0; i < n; i++)
        for (ptrdiff_t k = 0; k < width && i + k < n; k++)
            band[i * width + k] = matrix[i * n + i + k] - solved_ones[i] * solved_ones[i + k] / ones_form;
    info = info || compute_block_residuals(band, alpha, n, lag, 0, n, band + n * width, out);
    free(band);
    return info ? NOT_POSITIVE_DEFINITE : OK;
}

/* `out` receives alpha if lag < 0, and otherwise the held-out residuals. */
static int fit_dense(int kernel, const double *bandwidth, ptrdiff_t d, const Rows *rows, double gamma,
                     ptrdiff_t lag, double *out, double *intercept) {
    int n = (int)rows->count, info;
    if (n > MAX_SYRK_ORDER)
        return set_error(STATLSSVM_TOO_LARGE, "The dense solver accepts at most %d rows, but n = %d.",
                         MAX_SYRK_ORDER, n);
    double *matrix = malloc(((ptrdiff_t)n + 2) * n * sizeof(double));
    if (!matrix) return translate_status(OUT_OF_MEMORY);
    double *alpha = matrix + (ptrdiff_t)n * n, *solved_ones = alpha + n;
    KernelOutput output = {.values = matrix, .stride = n, .upper = 1};
    Status status = evaluate_kernel(kernel, bandwidth, d, rows->x, n, rows->x, n, output);
    if (!status) {
        for (ptrdiff_t i = 0; i < n; i++) matrix[i * n + i] += 1 / (gamma * get_weight(rows, i));
        scipy_lapack.dpotrf("L", &n, matrix, &n, &info);
        if (info) status = NOT_POSITIVE_DEFINITE;
    }
    if (!status) {
        DenseSolution solution = solve_dense(matrix, n, rows->y, rows->y[0], alpha, solved_ones);
        *intercept = solution.intercept;
        if (lag < 0) memcpy(out, alpha, n * sizeof(double));
        else status = compute_dense_held_out(matrix, n, alpha, solved_ones, solution.ones_form, lag, out);
    }
    free(matrix);
    return translate_status(status);
}

/* Converts `residuals` to leave-one-out residuals: divides each by 1 - S_ii. */
static Status compute_banded_held_out(const BandedSystem *system, const Rows *rows, double *residuals) {
    ptrdiff_t n = rows->count, node_count = system->node_count, width = 2 * SUPPORT_NODE_COUNT + 1;
    double *inverse = calloc(node_count * (width + 3) + DIAGONAL_COUNT + 2 * n, sizeof(double));
    if (!inverse) return OUT_OF_MEMORY;
    double *coefficients = inverse + node_count * width, *midpoints = coefficients + node_count;
    double *variances = midpoints + 2 * node_count + DIAGONAL_COUNT, *ones_residuals = variances + n;
    simd->invert_band(system->factor, system->diagonal_count, node_count, SUPPORT_NODE_COUNT, inverse);
    add_variance_coefficients(system, inverse, SUPPORT_NODE_COUNT, midpoints);
    compute_intercept_residual(system, coefficients);
    Status status = evaluate_system(system, midpoints, 1, 0, rows->x, n, variances);
    if (!status) status = evaluate_system(system, coefficients, 0, 1, rows->x, n, ones_residuals);
    for (ptrdiff_t i = 0; i < n; i++) {
        double intercept_variance = ones_residuals[i] * ones_residuals[i] / system->profile.intercept_weight;
        residuals[i] /= fmax(1 - get_weight(rows, i) * (variances[i] + intercept_variance), 1e-15);
    }
    free(inverse);
    return status;
}

/* As fit_dense, for lag <= 0. */
static int fit_banded(double bandwidth, const Rows *rows, double gamma, ptrdiff_t lag, double *out,
                      double *intercept) {
    Series series;
    BandedSystem system = {0};
    ptrdiff_t n = rows->count;
    Status status = make_series(rows->x, rows->y, rows->weights, n, &series);
    if (!status) status = solve_system(&series, bandwidth, gamma, NULL, &system);
    *intercept = series.rows.y_center + system.profile.intercept;
    if (!status) status = evaluate_system(&system, system.coefficients, 0, *intercept, rows->x, n, out);
    for (ptrdiff_t i = 0; !status && i < n; i++)
        out[i] = (rows->y[i] - out[i]) * (lag < 0 ? gamma * get_weight(rows, i) : 1);
    if (!status && lag == 0) status = compute_banded_held_out(&system, rows, out);
    free_system(&system);
    free_series(&series);
    return translate_status(status);
}

/* Replaces extreme weights in `rows` by a capped copy, which the caller frees through `buffer`. */
static Status cap_weights(Rows *rows, double gamma, double **buffer) {
    *buffer = NULL;
    if (!rows->weights) return OK;
    double cap = compute_weight_cap(rows->weights, rows->count, gamma);
    ptrdiff_t row = 0;
    while (row < rows->count && rows->weights[row] <= cap) row++;
    if (row == rows->count) return OK;
    if (!(*buffer = malloc(rows->count * sizeof(double)))) return OUT_OF_MEMORY;
    for (row = 0; row < rows->count; row++) (*buffer)[row] = fmin(rows->weights[row], cap);
    rows->weights = *buffer;
    return OK;
}

static int dispatch_fit(int kernel, const double *bandwidth, ptrdiff_t d, Rows rows, double gamma,
                        ptrdiff_t lag, double *out, double *intercept) {
    RETURN_IF_ERROR(check_system(kernel, bandwidth, d, &rows, gamma));
    RETURN_IF_ERROR(check_buffer(lag < 0 ? "alpha" : "out", out, 1));
    RETURN_IF_ERROR(check_buffer("intercept", intercept, 1));
    double *capped_weights;
    RETURN_IF_ERROR(translate_status(cap_weights(&rows, gamma, &capped_weights)));
    int status = kernel == STATLSSVM_RBF && d == 1 && lag <= 0
                     ? fit_banded(*bandwidth, &rows, gamma, lag, out, intercept)
                     : fit_dense(kernel, bandwidth, d, &rows, gamma, lag, out, intercept);
    free(capped_weights);
    return status;
}

static int fit_rows(int kernel, const double *bandwidth, ptrdiff_t d, const double *X, const double *y,
                    const double *weights, ptrdiff_t n, double gamma, double *alpha, double *intercept) {
    return dispatch_fit(kernel, bandwidth, d, (Rows){X, y, weights, n, 0}, gamma, -1, alpha, intercept);
}

static int compute_held_out(int kernel, const double *bandwidth, ptrdiff_t d, const double *X,
                            const double *y, const double *weights, ptrdiff_t n, double gamma, ptrdiff_t lag,
                            double *out) {
    RETURN_IF_ERROR(check_count("lag", lag, 0));
    RETURN_IF_ERROR(check_count("n", n, 2 * lag + 2));
    double intercept;
    return dispatch_fit(kernel, bandwidth, d, (Rows){X, y, weights, n, 0}, gamma, lag, out, &intercept);
}

static int is_constant(const double *values, ptrdiff_t n) {
    for (ptrdiff_t i = 1; i < n; i++)
        if (values[i] != values[0]) return 0;
    return 1;
}

static int check_tunable(const char *name, const double *value) {
    RETURN_IF_ERROR(check_buffer(name, value, 1));
    return *value == 0 ? STATLSSVM_OK : check_positive(name, value, 1);
}

/* Runs the search on one row per group, with the group's total weight. */
static Status search_merged_rows(const Rows *rows, const ptrdiff_t *groups, ptrdiff_t group_count,
                                 Search *search) {
    double *x = calloc(3 * group_count, sizeof(double));
    if (!x) return OUT_OF_MEMORY;
    double *y = x + group_count, *weights = y + group_count;
    for (ptrdiff_t i = 0; i < rows->count; i++)
        x[groups[i]] = rows->x[i], y[groups[i]] = rows->y[i], weights[groups[i]] += get_weight(rows, i);
    Series merged;
    Status status = make_series(x, y, weights, group_count, &merged);
    if (!status) status = search_series(&merged, search);
    free_series(&merged);
    free(x);
    return status;
}

/* Runs the search with accidental duplicates counted once. */
static Status search_distinct_rows(Series *series, Search *search) {
    if (!has_ties(series)) return search_series(series, search);
    const Rows *rows = &series->rows;
    ptrdiff_t group_count = 0, *groups = malloc(rows->count * sizeof(ptrdiff_t));
    if (!groups) return OUT_OF_MEMORY;
    Status status = find_duplicate_groups(rows->x, rows->y, rows->count, 1, groups, &group_count);
    if (!status && group_count) status = search_merged_rows(rows, groups, group_count, search);
    else if (!status) status = search_series(series, search);
    free(groups);
    return status;
}

static int run_rbf_smoother(const double *x, const double *y, const double *weights, ptrdiff_t n,
                            double *bandwidth, double *gamma, const double *x_new, ptrdiff_t m, double *out) {
    RETURN_IF_ERROR(check_count("n", n, 3));
    RETURN_IF_ERROR(check_rows(x, y, weights, n, 1));
    RETURN_IF_ERROR(check_tunable("bandwidth", bandwidth));
    RETURN_IF_ERROR(check_tunable("gamma", gamma));
    RETURN_IF_ERROR(check_count("m", m, 0));
    if (x_new != x || m > n) RETURN_IF_ERROR(check_finite("x_new", x_new, m));
    RETURN_IF_ERROR(check_buffer("out", out, m));
    Rows rows = {x, y, weights, n, 0};
    double *capped_weights;
    RETURN_IF_ERROR(translate_status(cap_weights(&rows, *gamma, &capped_weights)));
    Series series;
    BandedSystem system = {0};
    Search search = {.bandwidth = *bandwidth, .gamma = *gamma};
    Status status = make_series(x, y, rows.weights, n, &series);
    if (!status && (is_constant(x, n) || is_constant(y, n))) {
        double mean = series.rows.y_center + series.full.totals.y_sum / series.full.totals.weight;
        for (ptrdiff_t i = 0; i < m; i++) out[i] = mean;
    } else if (!status) {
        if (!*bandwidth || !*gamma) status = search_distinct_rows(&series, &search);
        if (!status) status = solve_system(&series, search.bandwidth, search.gamma, NULL, &system);
        double intercept = series.rows.y_center + system.profile.intercept;
        if (!status) status = evaluate_system(&system, system.coefficients, 0, intercept, x_new, m, out);
        if (!status) *bandwidth = search.bandwidth, *gamma = search.gamma;
    }
    free_system(&system);
    free_series(&series);
    free(capped_weights);
    return translate_status(status);
}

static int run_bimodal_smoother(const double *x, const double *y, ptrdiff_t n, double *bandwidth,
                                double *out) {
    RETURN_IF_ERROR(check_rows(x, y, NULL, n, 1));
    RETURN_IF_ERROR(check_tunable("bandwidth", bandwidth));
    RETURN_IF_ERROR(check_buffer("out", out, n));
    if (is_constant(x, n))
        return set_error(STATLSSVM_BAD_ARGUMENT, "x must have at least 2 distinct values.");
    return translate_status(smooth_bimodal(x, y, n, bandwidth, NULL, NULL, out));
}

static int fill_lattice_points(ptrdiff_t n, ptrdiff_t d, ptrdiff_t start, double *out) {
    RETURN_IF_ERROR(check_count("n", n, 0));
    RETURN_IF_ERROR(check_count("d", d, 1));
    RETURN_IF_ERROR(check_count("start", start, 0));
    if (d > LATTICE_DIMENSION_COUNT || start + n > LATTICE_POINT_COUNT)
        return set_error(STATLSSVM_TOO_LARGE,
                         "The lattice has %d dimensions and %d points, but d = %td and start + n = %td.",
                         LATTICE_DIMENSION_COUNT, LATTICE_POINT_COUNT, d, start + n);
    RETURN_IF_ERROR(check_buffer("out", out, n));
    simd->generate_lattice(lattice_vector, d, (uint32_t)start, n, out);
    return STATLSSVM_OK;
}

const StatLSSVM statlssvm_table = {
    STATLSSVM_VERSION, get_error_message, compute_kernel_matrix, fit_rows, predict_rows, compute_held_out,
    run_rbf_smoother, run_bimodal_smoother, fill_lattice_points,
};
