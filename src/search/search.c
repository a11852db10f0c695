#include "search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "banded/grid.h"
#include "banded/system.h"
#include "criteria.h"
#include "residual_test.h"
#include "simd/loops.h"

#define LOG_BANDWIDTH_STEP 0.5      /* between consecutive trials of the scan */
#define DEVIANCE_TOLERANCE 2e-3     /* a smaller change of deviance is negligible */
#define REFINEMENT_MARGIN 4.0       /* a local minimum this close to the best may be better once refined */
#define MIN_DEVIANCE_REDUCTION 10.0 /* over a constant fit; noise reaches it once in a few hundred fits */
#define MAX_NODE_COUNT 8000000      /* limits the memory of the final fit to about 3 GiB */

/* This many outermost nodes on each side add less than 1e-16 to any kernel value between rows. */
enum { TRIMMED_NODE_COUNT = MARGIN_CELL_COUNT + 4 };
enum { MAX_REFINEMENT_COUNT = 16, LAST_LANE = GAMMA_BATCH_SIZE - 1 };

typedef struct {
    Series *series;
    Search *search;
    double min_log_gamma, max_log_gamma;
    Trial best;
    Status status; /* once nonzero, every further trial fails immediately */
} SearchState;

static double clamp(double value, double lower, double upper) { return fmin(fmax(value, lower), upper); }

/* Minimizes the polynomial that interpolates the `values` of all lanes, near `best_lane`. Sets `minimum`,
 * and returns the minimizer as a fractional lane index. */
static double interpolate_minimum(const double *values, int best_lane, double *minimum) {
    double differences[GAMMA_BATCH_SIZE], t = best_lane;
    memcpy(differences, values, sizeof differences);
    for (int order = 1; order < GAMMA_BATCH_SIZE; order++)
        for (int k = LAST_LANE; k >= order; k--)
            differences[k] = (differences[k] - differences[k - 1]) / order;
    for (int iteration = 0;; iteration++) {
        double value = 0, slope = 0, curvature = 0;
        for (int k = LAST_LANE; k >= 0; k--) {
            curvature = curvature * (t - k) + 2 * slope;
            slope = slope * (t - k) + value;
            value = value * (t - k) + differences[k];
        }
        if (!(curvature > 0) || iteration == 3) {
            *minimum = value < values[best_lane] ? value : values[best_lane];
            return value < values[best_lane] ? t : best_lane;
        }
        t = clamp(t - slope / curvature, fmax(best_lane - 1, 0), fmin(best_lane + 1, LAST_LANE));
    }
}

static double compute_deviance(const Series *series, const EliminationResult *result, int lane,
                               double gamma) {
    double n = (double)series->full.totals.row_count;
    InterceptProfile profile =
        profile_intercept(&series->full.totals, series->log_weight_sum, result, lane, gamma);
    return n * compute_evidence(n, profile.quadratic_form, profile.log_determinant);
}

/* Sets deviances[lane] to the deviance at log gamma = start + lane step. Returns the best lane. */
static int evaluate_gamma_batch(const SearchState *state, const GridSums *sums, double start, double step,
                                double *deviances) {
    double gammas[GAMMA_BATCH_SIZE];
    for (int lane = 0; lane < GAMMA_BATCH_SIZE; lane++) gammas[lane] = exp(start + lane * step);
    EliminationResult result;
    simd->eliminate_batch(sums, TRIMMED_NODE_COUNT, sums->node_count - TRIMMED_NODE_COUNT, gammas, &result);
    int best_lane = 0;
    for (int lane = 0; lane < GAMMA_BATCH_SIZE; lane++) {
        double deviance = compute_deviance(state->series, &result, lane, gammas[lane]);
        deviances[lane] = isnan(deviance) ? INFINITY : deviance;
        if (deviances[lane] < deviances[best_lane] - 1e-9) best_lane = lane;
    }
    return best_lane;
}

/* Shifts a window of log gammas with spacing `final_step` until the best lane is at least two lanes from
 * either end, or the window is at a bound. */
static void tune_gamma(const SearchState *state, const GridSums *sums, double final_step, Trial *trial) {
    double deviances[GAMMA_BATCH_SIZE], step = final_step;
    if (state->search->gamma) {
        trial->log_gamma = log(state->search->gamma);
        trial->deviance = deviances[evaluate_gamma_batch(state, sums, trial->log_gamma, 0, deviances)];
        return;
    }
    for (int iteration = 0; iteration < 12; iteration++) {
        double width = LAST_LANE * step, max_start = state->max_log_gamma - width;
        double start = clamp(trial->log_gamma - width / 2, state->min_log_gamma, max_start);
        int best_lane = evaluate_gamma_batch(state, sums, start, step, deviances);
        trial->log_gamma = start + step * interpolate_minimum(deviances, best_lane, &trial->deviance);
        int should_decrease = best_lane < 2 && start > state->min_log_gamma;
        int should_increase = best_lane > LAST_LANE - 2 && start < max_start;
        if (!should_decrease && !should_increase && step == final_step) return;
        if ((should_decrease && best_lane == 0) || (should_increase && best_lane == LAST_LANE)) {
            step = fmin(2.5 * step, 2.5);
            trial->log_gamma += (should_decrease ? -2.5 : 2.5) * step;
        } else if (trial->deviance > state->best.deviance + 10 * REFINEMENT_MARGIN) {
            return; /* the deviance is so far above the best that it need not be precise */
        } else {
            step = final_step;
        }
    }
}

/* Evaluates one bandwidth. `log_gamma` is the initial value for tune_gamma, and `step` its final_step. */
static Trial run_trial(SearchState *state, double log_bandwidth, double log_gamma, double step) {
    Trial trial = {log_bandwidth, log_gamma, INFINITY, 0};
    const Search *search = state->search;
    if (!state->status && search->is_interrupted && search->is_interrupted(search->context))
        state->status = INTERRUPTED;
    if (!state->status) state->status = prepare_series(state->series, exp(log_bandwidth));
    if (state->status) return trial;
    const AggregatedPoints *data = &state->series->full;
    Grid grid;
    GridSums sums;
    state->status = make_grid(data->points, data->count, exp(log_bandwidth), &grid);
    if (!state->status && (search->bandwidth || count_nodes(&grid) <= MAX_NODE_COUNT) &&
        !(state->status = compute_grid_sums(&grid, data->points, data->count, &sums))) {
        tune_gamma(state, &sums, step, &trial);
        free(sums.midpoints);
    }
    free_grid(&grid);
    /* Keep the earlier trial in a tie, so that the result does not depend on rounding. */
    if (trial.deviance < state->best.deviance - 1e-6) state->best = trial;
    return trial;
}

/* Brent's method on the log bandwidth, from a bracket of three trials with `best` in the middle. */
static void refine_minimum(SearchState *state, Trial lower, Trial best, Trial upper) {
    Trial second = lower.deviance < upper.deviance ? lower : upper;
    Trial third = lower.deviance < upper.deviance ? upper : lower;
    for (int iteration = 0; !state->status; iteration++) {
        double second_offset = second.log_bandwidth - best.log_bandwidth;
        double third_offset = third.log_bandwidth - best.log_bandwidth;
        double slope = (second.deviance - best.deviance) / second_offset;
        double third_slope = (third.deviance - best.deviance) / third_offset;
        double curvature = (third_slope - slope) / (third_offset - second_offset);
        double step = (second_offset - slope / curvature) / 2;
        double min_step = lower.log_bandwidth - best.log_bandwidth;
        double max_step = upper.log_bandwidth - best.log_bandwidth;
        double deviance_range = fmax(lower.deviance, upper.deviance) - best.deviance;
        if (deviance_range < DEVIANCE_TOLERANCE || max_step - min_step < 1e-3) return;
        if (!(curvature > 0 && step > min_step && step < max_step)) {
            step = 0.382 * (max_step > -min_step ? max_step : min_step);
        } else if (curvature * step * step < DEVIANCE_TOLERANCE) {
            /* A parabola through distant trials is accepted only after a trial close to `best`. */
            if (fabs(second_offset * third_offset) < 0.04) return;
            step = max_step > -min_step ? fmin(0.06, max_step / 2) : fmax(-0.06, min_step / 2);
        }
        if (iteration == MAX_REFINEMENT_COUNT) {
            if (best.deviance <= state->best.deviance) state->search->converged = 0;
            return;
        }
        Trial *endpoint = step > 0 ? &upper : &lower;
        double shift = (endpoint->log_gamma - best.log_gamma) * step / (step > 0 ? max_step : min_step);
        Trial trial = run_trial(state, best.log_bandwidth + step, best.log_gamma + shift, 0.7);
        if (trial.deviance < best.deviance) {
            *(step > 0 ? &lower : &upper) = best;
            third = second, second = best, best = trial;
        } else {
            *endpoint = trial;
            if (trial.deviance < second.deviance) third = second, second = trial;
            else third = trial;
        }
    }
}

static void refine_local_minima(SearchState *state) {
    for (int i = state->search->trial_count - 2; i > 0; i--) {
        Trial *trial = state->search->trials + i;
        double neighbor_deviance = fmin(trial[-1].deviance, trial[1].deviance);
        if (trial->is_refined || trial->deviance > neighbor_deviance) continue;
        double depth = neighbor_deviance - trial->deviance;
        if (trial->deviance > state->best.deviance + REFINEMENT_MARGIN + depth / 4) continue;
        trial->is_refined = 1;
        refine_minimum(state, trial[1], *trial, trial[-1]);
    }
}

/* Appends a trial at the next smaller bandwidth. Returns 0 if the scan cannot continue, as when that
 * bandwidth is less than half the spacing of the points. */
static int add_narrower_trial(SearchState *state) {
    Search *search = state->search;
    const Trial *last = search->trials + search->trial_count - 1;
    double log_bandwidth = last->log_bandwidth - LOG_BANDWIDTH_STEP;
    if (state->status || search->trial_count == MAX_TRIAL_COUNT) return 0;
    if (!search->gamma && isinf(last->deviance)) return 0;
    if (exp(log_bandwidth) < fmax(0.5 * state->series->spacing, 1e-300)) return 0;
    /* The gamma of a constant fit does not predict that of the next trial, which may be a local minimum. */
    double initial_log_gamma = fmax(last->log_gamma - 1, state->min_log_gamma + 12);
    search->trials[search->trial_count++] = run_trial(state, log_bandwidth, initial_log_gamma, 1);
    return 1;
}

/* Prepends trials at larger bandwidths while the deviance decreases. The limit is a linear fit. */
static void add_wider_trials(SearchState *state) {
    Search *search = state->search;
    Trial *first = search->trials;
    for (double step = LOG_BANDWIDTH_STEP; search->trial_count < MAX_TRIAL_COUNT; step = fmin(2 * step, 2)) {
        if (search->trial_count > 1 && !(first->deviance < first[1].deviance - 5 * DEVIANCE_TOLERANCE))
            return;
        if (state->status || first->log_bandwidth > 700) return;
        Trial trial = run_trial(state, first->log_bandwidth + step, first->log_gamma + 2 * step, 1);
        memmove(first + 1, first, search->trial_count++ * sizeof(Trial));
        *first = trial;
    }
}

/* Whether neither of the last two trials has reduced the best deviance by more than 1. */
static int has_stalled(const Search *search) {
    int best_index = 0;
    for (int i = 1; i < search->trial_count; i++)
        if (search->trials[i].deviance < search->trials[best_index].deviance - 1) best_index = i;
    return search->trial_count - 1 - best_index >= 2;
}

/* The log bandwidth of the scan that is closest to the span. The scan is aligned to the standard
 * deviation of x which, unlike the span of a long series, does not depend on the order of the rows. */
static double compute_initial_log_bandwidth(const Series *series) {
    const Point *first = series->full.points, *end = first + series->full.count;
    double range = end[-1].x - first->x, total_weight = series->full.totals.weight, mean = 0, variance = 0;
    for (const Point *point = first; point < end; point++)
        mean += point->weight * ((point->x - first->x) * (1 / range));
    mean /= total_weight;
    for (const Point *point = first; point < end; point++) {
        double deviation = (point->x - first->x) * (1 / range) - mean;
        variance += point->weight * deviation * deviation;
    }
    double origin = log(range) + log(fmax(variance / total_weight, 1e-300)) / 2 + LOG_BANDWIDTH_STEP / 2;
    return origin + LOG_BANDWIDTH_STEP * round((log(series->span) - origin) / LOG_BANDWIDTH_STEP);
}

/* Multiple-comparison guard: require a deviance reduction of MIN_DEVIANCE_REDUCTION over the constant
 * model. Otherwise select the best of the trials at or above `min_log_bandwidth`. */
static void reject_insignificant_optimum(SearchState *state, double min_log_bandwidth) {
    if (state->search->gamma || state->best.log_bandwidth >= min_log_bandwidth) return;
    double null_deviance = compute_deviance(state->series, &(EliminationResult){0}, 0, 1);
    if (null_deviance - state->best.deviance > MIN_DEVIANCE_REDUCTION) return;
    const Trial *trial = state->search->trials, *end = trial + state->search->trial_count;
    for (state->best = *trial; trial < end && trial->log_bandwidth >= min_log_bandwidth; trial++)
        if (trial->deviance < state->best.deviance - 1e-6) state->best = *trial;
}

static void search_bandwidths(SearchState *state, double initial_log_gamma) {
    Search *search = state->search;
    Series *series = state->series;
    double initial_log_bandwidth = compute_initial_log_bandwidth(series);
    search->trials[search->trial_count++] = run_trial(state, initial_log_bandwidth, initial_log_gamma, 1);
    /* Always scan down to this log bandwidth. More rows resolve shorter scales and amortize the cost. */
    double scan_limit = log(series->span / clamp(series->full.totals.row_count / 10., 2, 24));
    while (search->trials[search->trial_count - 1].log_bandwidth > scan_limit || !has_stalled(search))
        if (!add_narrower_trial(state)) break;
    add_wider_trials(state);
    for (;;) {
        refine_local_minima(state);
        int is_significant = 0;
        Trial tested = state->best;
        if (!state->status && isfinite(tested.deviance))
            state->status = test_residual_autocorrelation(series, exp(tested.log_bandwidth),
                                                          exp(tested.log_gamma), &is_significant);
        search->has_residual_signal = is_significant;
        if (!is_significant || !add_narrower_trial(state)) break;
        while (state->best.deviance > tested.deviance - 1 || !has_stalled(search))
            if (!add_narrower_trial(state)) break;
    }
    reject_insignificant_optimum(state, initial_log_bandwidth - 3.5 * LOG_BANDWIDTH_STEP);
}

Status search_series(Series *series, Search *search) {
    double log_weight = log(series->full.totals.weight);
    SearchState state = {series, search, log(MIN_SCALED_GAMMA) - log_weight,
                         log(MAX_SCALED_GAMMA) - log_weight, {.deviance = INFINITY}, OK};
    double initial_log_gamma = log(1e3 * series->full.totals.row_count) - log_weight;
    search->trial_count = search->has_residual_signal = 0;
    search->converged = 1;
    if (search->bandwidth) run_trial(&state, log(search->bandwidth), initial_log_gamma - 5, 0.7);
    else search_bandwidths(&state, initial_log_gamma);
    if (search->trial_count == MAX_TRIAL_COUNT) search->converged = 0;
    if (state.status) return state.status;
    if (isinf(state.best.deviance)) return NOT_POSITIVE_DEFINITE;
    search->deviance = state.best.deviance;
    if (!search->bandwidth) search->bandwidth = exp(state.best.log_bandwidth);
    if (!search->gamma) search->gamma = exp(state.best.log_gamma);
    return OK;
}
