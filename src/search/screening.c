#include "screening.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "state_space/bins.h"

/* A focus on the grid has not been optimized, so it may be this far above the deviance without it. */
#define FOCUS_MARGIN 2.0
#define MATERN_MARGIN -1.5 /* a smaller lead of the Matern kernel does not reduce the error */
#define CORRELATION_MARGIN 0.0
#define MAX_SLOPE_Z_SQUARE 6.0
#define MAX_UNEVENNESS 0.17

enum { MIN_BIN_COUNT = 48, BINS_PER_RBF_BANDWIDTH = 5, GRID_FOCUS_COUNT = 12 };
enum { MIN_CORRELATED_ROW_COUNT = 30, MIN_UNCORRELATED_ROWS_PER_BANDWIDTH = 25 };

typedef double Vector[MAX_PARAMETER_COUNT];

void convert_rbf(const ModelSpace *space, double bandwidth, double gamma, double *parameters) {
    double range = space->bins.x[space->bins.count - 1] - space->bins.x[0];
    double weak_log_gamma = space->max_log_gamma + log(10 / MAX_SCALED_GAMMA);
    parameters[LOG_RATE] = fmin(fmax(log(range / bandwidth), -2), space->max_log_rate);
    parameters[LOG_GAMMA] = fmax(log(1.5 * gamma), weak_log_gamma);
}

int make_grid_foci(const Bins *bins, int count, double *foci) {
    const double *x = bins->x;
    ptrdiff_t last = bins->count - 1;
    if (count > last) count = (int)last;
    for (int k = 0; k < count; k++) {
        double left = x[k * last / count], right = x[(k + 1) * last / count];
        memcpy(foci + k * FOCUS_SIZE, (double[]){left / 2 + right / 2, log((right - left) / 2), -0.7},
               FOCUS_SIZE * sizeof(double));
    }
    for (int k = 0; k < END_FOCUS_COUNT; k++) {
        double log_width = foci[(k < 2 ? 0 : count - 1) * FOCUS_SIZE + LOG_WIDTH] + (k % 2 ? 0.7 : -1.1);
        memcpy(foci + (count + k) * FOCUS_SIZE, (double[]){x[k < 2 ? 0 : last], log_width, 0.3},
               FOCUS_SIZE * sizeof(double));
    }
    return count + END_FOCUS_COUNT;
}

static int find_lowest_deviance(const ModelScore *scores, int count) {
    int best = 0;
    for (int i = 1; i < count; i++)
        if (scores[i].deviance < scores[best].deviance - 1e-6) best = i;
    return best;
}

double scan_correlations(const ModelSpace *space, double *parameters) {
    enum { COUNT = 8 };
    Vector trials[COUNT];
    ModelScore scores[COUNT];
    /* Under independence, correlated errors are fitted as signal, so smoother models are tried too. */
    for (int i = 0; i < COUNT; i++) {
        double correlation = i % 2 ? 0.7 : 0.3;
        memcpy(trials[i], parameters, sizeof(Vector));
        trials[i][LOG_RATE] -= i / 2 * fmax(parameters[LOG_RATE] - 1, 1) / 3;
        trials[i][LOG_GAMMA] -= 2 * correlation;
        trials[i][CORRELATION_LOGIT] = log(correlation / (MAX_CORRELATION - correlation));
    }
    score_models(space, trials[0], COUNT, scores);
    int best = find_lowest_deviance(scores, COUNT);
    memcpy(parameters, trials[best], sizeof(Vector));
    return scores[best].deviance;
}

int can_be_correlated(const Series *series) {
    const AggregatedPoints *unbinned = series->min_bandwidth ? &series->subsample : &series->full;
    return series->full.totals.row_count >= MIN_CORRELATED_ROW_COUNT &&
           unbinned->count >= 0.9 * unbinned->totals.row_count;
}

int may_hide_correlation(const Series *series, double bandwidth) {
    return bandwidth / series->span * series->full.totals.row_count < MIN_UNCORRELATED_ROWS_PER_BANDWIDTH;
}

/* Whether the bins have no gap of a bandwidth, and their weight is nearly uniform in x. */
static int is_even(const Bins *bins, double total_weight, double bandwidth) {
    double range = bins->x[bins->count - 1] - bins->x[0], weight = 0;
    for (ptrdiff_t i = 0; i < bins->count; weight += bins->weights[i++]) {
        double rank = (weight + bins->weights[i] / 2) / total_weight;
        if (fabs(rank - (bins->x[i] - bins->x[0]) / range) > MAX_UNEVENNESS) return 0;
        if (i && bins->x[i] - bins->x[i - 1] > bandwidth) return 0;
    }
    return 1;
}

static Status score_rbf(const Bins *bins, Totals totals, const Search *optimum, Point *points,
                        double *deviance) {
    totals.row_count = (ptrdiff_t)bins->row_count;
    totals.y_square_sum = bins->within_square_sum;
    for (ptrdiff_t i = 0; i < bins->count; i++) {
        points[i] = (Point){bins->x[i], bins->weights[i], bins->weights[i] * bins->y[i]};
        totals.y_square_sum += points[i].y_sum * bins->y[i];
    }
    Series series = {.full = {points, bins->count, totals}};
    Search search;
    search.bandwidth = optimum->bandwidth, search.gamma = optimum->gamma, search.is_interrupted = NULL;
    Status status = search_series(&series, &search);
    *deviance = search.deviance;
    return status;
}

static double score_best_focus(ModelSpace space, const double *parameters) {
    double foci[GRID_FOCUS_COUNT + END_FOCUS_COUNT][FOCUS_SIZE];
    Vector trials[GRID_FOCUS_COUNT + END_FOCUS_COUNT];
    ModelScore scores[GRID_FOCUS_COUNT + END_FOCUS_COUNT];
    int count = make_grid_foci(&space.bins, GRID_FOCUS_COUNT, foci[0]);
    for (int i = 0; i < count; i++) {
        memcpy(trials[i], parameters, sizeof(Vector));
        memcpy(trials[i] + FIRST_FOCUS, foci[i], sizeof foci[i]);
    }
    space.structure.focus_count = 1;
    score_models(&space, trials[0], count, scores);
    return scores[find_lowest_deviance(scores, count)].deviance;
}

/* The bins of `space` can hold all the points of the unbinned series. */
static int favors_correlation(const Series *series, ModelSpace space, double *parameters) {
    ModelScore independent;
    merge_points(&series->full, 1, series->full.count, NULL, 0, &space.bins);
    score_models(&space, parameters, 1, &independent);
    space.structure.has_correlation = 1;
    return scan_correlations(&space, parameters) < independent.deviance + CORRELATION_MARGIN;
}

Status screen_series(const Series *series, const Search *optimum, int *is_plain) {
    const AggregatedPoints *data = &series->full;
    int tests_correlation = can_be_correlated(series) && may_hide_correlation(series, optimum->bandwidth);
    *is_plain = 0;
    if (optimum->has_residual_signal || (tests_correlation && series->min_bandwidth)) return OK;
    ptrdiff_t group_size = series->min_bandwidth ? BIN_TERM_COUNT : 1, group_count = data->count / group_size;
    ptrdiff_t count =
        fmin(group_count, fmax(MIN_BIN_COUNT, BINS_PER_RBF_BANDWIDTH * series->span / optimum->bandwidth));
    ptrdiff_t capacity = 1 + (tests_correlation ? group_count : count);
    double *values = malloc(capacity * (3 * sizeof(double) + sizeof(Point)));
    if (!values) return OUT_OF_MEMORY;
    ModelSpace space = {
        .bins = {.x = values, .y = values + capacity, .weights = values + 2 * capacity},
        .structure = {.state_count = 3},
        .tunes_rate = 1, .tunes_gamma = 1, .min_warped_log_rate = -4, .max_log_rate = log(2.0 * count),
        .min_log_gamma = log(MIN_SCALED_GAMMA / data->totals.weight),
        .max_log_gamma = log(MAX_SCALED_GAMMA / data->totals.weight),
    };
    merge_points(data, group_size, count, NULL, 0, &space.bins);
    double rbf_deviance;
    if (space.bins.count > 1 && is_even(&space.bins, data->totals.weight, optimum->bandwidth) &&
        !score_rbf(&space.bins, data->totals, optimum, (Point *)(values + 3 * capacity), &rbf_deviance)) {
        Vector parameters = {0};
        ModelScore matern;
        convert_rbf(&space, optimum->bandwidth, optimum->gamma, parameters);
        optimize_model(&space, 0.5, parameters, &matern);
        /* A focus would also serve the rbf kernel, so that keeps only half of its lead. */
        double lead = matern.deviance - rbf_deviance;
        *is_plain = lead > MATERN_MARGIN && !(matern.slope_z_square > MAX_SLOPE_Z_SQUARE) &&
                    score_best_focus(space, parameters) - matern.deviance + fmax(lead, 0) / 2 > FOCUS_MARGIN &&
                    !(tests_correlation && favors_correlation(series, space, parameters));
    }
    free(values);
    return OK;
}
