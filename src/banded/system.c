#include "system.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "grid.h"
#include "lapack.h"
#include "simd/loops.h"

/* Nodes at each end to which no row contributes, even if rounding moves the row one cell outward. */
enum { EMPTY_NODE_COUNT = MARGIN_CELL_COUNT - 1 };

InterceptProfile profile_intercept(const Totals *totals, double log_weight_sum,
                                   const EliminationResult *elimination, int lane, double gamma) {
    /* Each term is a difference of sums, so it is bounded below by its rounding error. */
    double weight = fmax(totals->weight - elimination->ones_form[lane], 1e-16 * totals->weight);
    double cross_term = totals->y_sum - elimination->cross_form[lane];
    double square_sum = totals->y_square_sum - elimination->y_form[lane] - cross_term / weight * cross_term;
    return (InterceptProfile){
        .intercept_weight = weight,
        .intercept = cross_term / weight,
        .quadratic_form = gamma * fmax(square_sum, 1e-16 * totals->y_square_sum),
        .log_determinant = elimination->log_determinant[lane] + log(gamma * weight) -
                           totals->row_count * log(gamma) - log_weight_sum,
    };
}

void solve_factor(const BandedSystem *system, int transposed, double *vector) {
    int n = (int)system->node_count, stride = (int)system->diagonal_count, subdiagonal_count = stride - 1;
    scipy_lapack.dtbsv("L", transposed ? "T" : "N", "N", &n, &subdiagonal_count, system->factor, &stride,
                       vector, &(int){1});
}

/* Assembles the normal equations for independent errors. */
static Status assemble_equations(const Series *series, const Grid *grid, NormalEquations *equations) {
    GridSums sums;
    if (compute_grid_sums(grid, series->full.points, series->full.count, &sums)) return OUT_OF_MEMORY;
    for (ptrdiff_t j = 0; j < sums.node_count; j++)
        for (int k = 0; k < DIAGONAL_COUNT; k++)
            equations->gram[j * DIAGONAL_COUNT + k] = gaussians.decay[k] * sums.midpoints[2 * j + k];
    memcpy(equations->rhs_ones, sums.rhs_ones, sums.node_count * sizeof(double));
    memcpy(equations->rhs_y, sums.rhs_y, sums.node_count * sizeof(double));
    equations->totals = series->full.totals;
    free(sums.midpoints);
    return OK;
}

/* A whitened row combines the features of its `order` predecessors, at any distance in cells. */
static ptrdiff_t count_whitened_diagonals(const Rows *rows, const Grid *grid, int order) {
    ptrdiff_t max_cell_distance = 1;
    double t;
    for (ptrdiff_t i = 1; i < rows->count; i++) {
        double lagged_x = rows->x[i > order ? i - order : 0];
        if ((rows->x[i] - lagged_x) * grid->cells_per_unit < max_cell_distance - 0.01) continue;
        ptrdiff_t cell_distance = find_cell(grid, rows->x[i], &t) - find_cell(grid, lagged_x, &t);
        if (cell_distance > max_cell_distance) max_cell_distance = cell_distance;
    }
    return SUPPORT_NODE_COUNT + max_cell_distance;
}

static Status factorize_system(double gamma, BandedSystem *system) {
    double *factor = system->factor;
    int stride = (int)system->diagonal_count, subdiagonal_count = stride - 1, info;
    for (ptrdiff_t j = 0; j < system->node_count; j++) factor[j * stride] += 1 / gamma;
    /* H is diagonal in the outer margins, so LAPACK factorizes only the n inner nodes. */
    int n = (int)system->node_count - 2 * EMPTY_NODE_COUNT;
    scipy_lapack.dpbtrf("L", &n, &subdiagonal_count, factor + EMPTY_NODE_COUNT * stride, &stride, &info);
    for (ptrdiff_t j = 0; j < EMPTY_NODE_COUNT; j++)
        factor[j * stride] = factor[(system->node_count - 1 - j) * stride] = 1 / sqrt(gamma);
    return info ? NOT_POSITIVE_DEFINITE : OK;
}

static void solve_coefficients(const Totals *totals, double log_weight_sum, double gamma,
                               BandedSystem *system) {
    double *solved_ones = system->solved_ones, *solved_y = system->coefficients, sqrt_gamma = sqrt(gamma);
    solve_factor(system, 0, solved_ones);
    solve_factor(system, 0, solved_y);
    EliminationResult elimination = {0};
    for (ptrdiff_t j = EMPTY_NODE_COUNT; j < system->node_count - EMPTY_NODE_COUNT; j++) {
        elimination.log_determinant[0] += 2 * log(system->factor[j * system->diagonal_count] * sqrt_gamma);
        elimination.ones_form[0] += solved_ones[j] * solved_ones[j];
        elimination.cross_form[0] += solved_ones[j] * solved_y[j];
        elimination.y_form[0] += solved_y[j] * solved_y[j];
    }
    system->profile = profile_intercept(totals, log_weight_sum, &elimination, 0, gamma);
    for (ptrdiff_t j = 0; j < system->node_count; j++)
        solved_y[j] -= system->profile.intercept * solved_ones[j];
    solve_factor(system, 1, solved_y);
}

Status solve_system(Series *series, double bandwidth, double gamma, const Whitening *whitening,
                    BandedSystem *system) {
    *system = (BandedSystem){0};
    Status status = prepare_series(series, bandwidth);
    if (!status) status = make_grid(series->full.points, series->full.count, bandwidth, &system->grid);
    if (status) return status;
    ptrdiff_t node_count = system->node_count = count_nodes(&system->grid);
    ptrdiff_t diagonal_count = system->diagonal_count =
        whitening ? count_whitened_diagonals(&series->rows, &system->grid, whitening->order) : DIAGONAL_COUNT;
    if (node_count > INT_MAX / diagonal_count) return OUT_OF_MEMORY;
    if (!(system->factor = calloc(node_count * (diagonal_count + 2), sizeof(double)))) return OUT_OF_MEMORY;
    system->coefficients = system->factor + node_count * diagonal_count;
    system->solved_ones = system->coefficients + node_count;

    NormalEquations equations = {diagonal_count, system->factor, system->solved_ones,
                                 system->coefficients, {0}};
    if (whitening) simd->accumulate_whitened_rows(&system->grid, &series->rows, whitening, &equations);
    else status = assemble_equations(series, &system->grid, &equations);
    if (!status) status = factorize_system(gamma, system);
    double log_weight_sum = series->log_weight_sum - (whitening ? whitening->log_determinant : 0);
    if (!status) solve_coefficients(&equations.totals, log_weight_sum, gamma, system);
    return status;
}

void compute_intercept_residual(const BandedSystem *system, double *coefficients) {
    for (ptrdiff_t j = 0; j < system->node_count; j++) coefficients[j] = -system->solved_ones[j];
    solve_factor(system, 1, coefficients);
}

void add_variance_coefficients(const BandedSystem *system, const double *inverse, ptrdiff_t half_width,
                               double *out) {
    const double *diagonal = inverse + half_width;
    for (ptrdiff_t j = 0; j < system->node_count; j++)
        for (int k = 0; k < DIAGONAL_COUNT; k++)
            out[2 * j + k] += (k ? 2 : 1) * gaussians.decay[k] * diagonal[j * (2 * half_width + 1) + k];
}

double compute_dof(const BandedSystem *system, const double *inverse, ptrdiff_t half_width, double gamma,
                   double *workspace) {
    compute_intercept_residual(system, workspace);
    const double *diagonal = inverse + half_width;
    double dof = 1, weight = system->profile.intercept_weight;
    for (ptrdiff_t j = 0; j < system->node_count; j++)
        dof += 1 - (diagonal[j * (2 * half_width + 1)] + workspace[j] * workspace[j] / weight) / gamma;
    return dof;
}

Status evaluate_system(const BandedSystem *system, const double *coefficients, int at_midpoints,
                       double offset, const double *x, ptrdiff_t count, double *out) {
    ptrdiff_t cell_count = count_cells(&system->grid);
    double *polynomials = malloc(cell_count * TERM_COUNT * sizeof(double));
    if (!polynomials) return OUT_OF_MEMORY;
    (at_midpoints ? simd->expand_midpoints : simd->expand_nodes)(coefficients, cell_count, polynomials);
    simd->evaluate_piecewise(&system->grid, polynomials, x, 1, count, offset, out);
    free(polynomials);
    return OK;
}

void free_system(BandedSystem *system) {
    free_grid(&system->grid);
    free(system->factor);
    *system = (BandedSystem){0};
}
