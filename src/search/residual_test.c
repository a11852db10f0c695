#include "residual_test.h"

#include <math.h>
#include <stdlib.h>

#include "banded/grid.h"
#include "banded/system.h"
#include "simd/loops.h"

typedef struct {
    double residual, weight; /* the sums of v e and of v over a run of consecutive points */
} RunSum;

/* Merges every `length` consecutive runs into one, in place. Returns the new count. */
static ptrdiff_t merge_runs(RunSum *runs, ptrdiff_t count, ptrdiff_t length) {
    for (ptrdiff_t i = 0; i < count / length; i++) {
        RunSum merged = {0};
        for (const RunSum *run = runs + i * length; run < runs + (i + 1) * length; run++)
            merged = (RunSum){merged.residual + run->residual, merged.weight + run->weight};
        runs[i] = merged;
    }
    return count / length;
}

/* The z-score of the lag-1 autocorrelation of `runs`. The standard error is estimated from the products
 * themselves, so heteroscedasticity and outliers do not inflate the score. */
static double compute_autocorrelation_z_score(const RunSum *runs, ptrdiff_t count, double variance) {
    double sum = 0, square_sum = 0;
    for (ptrdiff_t i = 1; i < count; i++) {
        double product =
            runs[i].residual / variance * runs[i - 1].residual / sqrt(runs[i].weight * runs[i - 1].weight);
        sum += product;
        square_sum += product * product;
    }
    return sum / sqrt(square_sum + 1e-300);
}

/* For rows with equal x: the z-score of the groups' residuals relative to the noise within the groups. */
static double compute_lack_of_fit_z_score(const AggregatedPoints *data, const RunSum *runs) {
    double group_count = (double)data->count, within_dof = (double)(data->totals.row_count - data->count);
    if (2 * within_dof < group_count) return 0;
    double pure_error = data->totals.y_square_sum, lack_of_fit = 0; /* sums of squares */
    for (ptrdiff_t i = 0; i < data->count; i++) {
        pure_error -= data->points[i].y_sum / runs[i].weight * data->points[i].y_sum;
        lack_of_fit += runs[i].residual / runs[i].weight * runs[i].residual;
    }
    double f_statistic = lack_of_fit / group_count / (fabs(pure_error) / within_dof);
    return log(f_statistic) / sqrt(2 / group_count + 2 / within_dof);
}

/* Raises `max_z` to the largest z-score over runs of `min_length` points, 4 times as many, and so on. */
static Status compute_max_z_score(const BandedSystem *system, const double *polynomials,
                                  const AggregatedPoints *data, ptrdiff_t min_length, double *max_z) {
    ptrdiff_t count = data->count;
    if (count < 2) return OK;
    RunSum *runs = malloc(count * (sizeof(RunSum) + sizeof(double)));
    if (!runs) return OUT_OF_MEMORY;
    double *fitted = (double *)(runs + count), variance = data->totals.y_square_sum / data->totals.row_count;
    simd->evaluate_piecewise(&system->grid, polynomials, &data->points->x, sizeof(Point) / sizeof(double),
                             count, system->profile.intercept, fitted);
    for (ptrdiff_t i = 0; i < count; i++) {
        const Point *point = data->points + i;
        runs[i] = (RunSum){point->y_sum - point->weight * fitted[i], point->weight};
    }
    if (min_length == 1) *max_z = fmax(*max_z, compute_lack_of_fit_z_score(data, runs));
    else count = merge_runs(runs, count, min_length);
    for (; count >= 10; count = merge_runs(runs, count, 4))
        *max_z = fmax(*max_z, compute_autocorrelation_z_score(runs, count, variance));
    free(runs);
    return OK;
}

Status test_residual_autocorrelation(Series *series, double bandwidth, double gamma, int *is_significant) {
    BandedSystem system;
    double *polynomials = NULL, max_z = 0;
    Status status = solve_system(series, bandwidth, gamma, NULL, &system);
    int is_binned = series->min_bandwidth > 0, min_length = is_binned ? BIN_TERM_COUNT : 1;
    if (!status && !(polynomials = malloc(count_cells(&system.grid) * TERM_COUNT * sizeof(double))))
        status = OUT_OF_MEMORY;
    if (!status) {
        simd->expand_nodes(system.coefficients, count_cells(&system.grid), polynomials);
        status = compute_max_z_score(&system, polynomials, &series->full, min_length, &max_z);
    }
    if (!status && is_binned)
        status = compute_max_z_score(&system, polynomials, &series->subsample, 1, &max_z);
    /* A false positive costs only run time, but much more of it for a long (binned) series. */
    *is_significant = max_z > (is_binned ? 4.2 : 2.8);
    free(polynomials);
    free_system(&system);
    return status;
}
