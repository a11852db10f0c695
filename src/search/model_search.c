#include "model_search.h"

#include <math.h>
#include <string.h>

#include "search.h"
#include "simd/loops.h"

#define MIN_LOG_RATE -4.0
#define MIN_LOG_SHARE -4.0
#define MAX_LOG_SHARE 7.0
#define MAX_LOGIT 5.0
#define BOUND_PENALTY 50.0 /* in deviance, at a distance of 1 beyond a bound */
#define GRADIENT_STEP 1e-3
#define CURVATURE_STEP 0.05
#define MAX_STEP 1.5

enum { BATCH_SIZE = 8, MAX_ITERATION_COUNT = 40, MAX_RESTART_COUNT = 8 };

typedef double Vector[MAX_PARAMETER_COUNT];

static double clamp(double value, double lower, double upper) { return fmin(fmax(value, lower), upper); }
static double get_range(const Bins *bins) { return bins->x[bins->count - 1] - bins->x[0]; }

void decode_model(const ModelSpace *space, const double *parameters, Model *model) {
    const Bins *bins = &space->bins;
    double length = get_range(bins);
    for (int k = 0; k < space->structure.focus_count; k++) {
        const double *focus = parameters + FIRST_FOCUS + k * FOCUS_SIZE;
        double width = exp(focus[LOG_WIDTH]), added_length = get_range(bins) * exp(focus[LOG_SHARE]);
        Focus unit = {focus[CENTER], width, get_range(bins)};
        double ends[] = {bins->x[0], bins->x[bins->count - 1]};
        simd->apply_warp(&unit, 1, ends, 2, ends);
        double asinh_range = fmax((ends[1] - ends[0]) / get_range(bins) - 1, 1e-9);
        model->foci[k] = (Focus){focus[CENTER], width, added_length / asinh_range};
        length += added_length;
    }
    model->rate = exp(parameters[LOG_RATE]) / length;
    model->gamma = exp(parameters[LOG_GAMMA]);
    model->correlation = 0;
    if (space->structure.has_correlation)
        model->correlation = MAX_CORRELATION / (1 + exp(-parameters[CORRELATION_LOGIT]));
}

/* The distance between bins near `center`, interpolated so that it is continuous. */
static double get_local_spacing(const Bins *bins, double center) {
    const double *x = bins->x;
    ptrdiff_t left = 0, last = bins->count - 1;
    for (ptrdiff_t right = last; right - left > 1;) {
        ptrdiff_t middle = (left + right) / 2;
        *(x[middle] <= center ? &left : &right) = middle;
    }
    double gap = x[left + 1] - x[left], fraction = clamp((center - x[left]) / gap, 0, 1);
    double before = left ? (x[left + 1] - x[left - 1]) / 2 : gap;
    double after = left + 2 <= last ? (x[left + 2] - x[left]) / 2 : gap;
    return before + fraction * (after - before);
}

static double penalize(double value, double lower, double upper) {
    double excess = value - clamp(value, lower, upper);
    return BOUND_PENALTY * excess * excess;
}

static double compute_penalty(const ModelSpace *space, const double *parameters) {
    const Bins *bins = &space->bins;
    double penalty = penalize(parameters[CORRELATION_LOGIT], -MAX_LOGIT, MAX_LOGIT);
    double min_log_rate = MIN_LOG_RATE,
           typical_log_gamma = space->max_log_gamma - log(MAX_SCALED_GAMMA / bins->row_count);
    if (space->has_noise_prior) penalty += log1p(exp(parameters[LOG_GAMMA] - typical_log_gamma));
    if (space->tunes_gamma)
        penalty += penalize(parameters[LOG_GAMMA], space->min_log_gamma, space->max_log_gamma);
    for (int k = space->fixed_focus_count; k < space->structure.focus_count; k++) {
        const double *focus = parameters + FIRST_FOCUS + k * FOCUS_SIZE;
        min_log_rate = space->min_warped_log_rate;
        double min_width = fmax(get_local_spacing(bins, focus[CENTER]) / 4, 1e-300);
        penalty += penalize(20 * (focus[CENTER] - bins->x[0]) / get_range(bins), 0, 20);
        penalty += penalize(focus[LOG_WIDTH], log(min_width), log(get_range(bins) / 2));
        penalty += penalize(focus[LOG_SHARE], MIN_LOG_SHARE, MAX_LOG_SHARE);
    }
    if (space->tunes_rate) penalty += penalize(parameters[LOG_RATE], min_log_rate, space->max_log_rate);
    return penalty;
}

/* The center of a focus is determined to about its width. So the evidence, integrated over the center, is
 * lower than its maximum by the factor width / range. */
static double compute_center_penalty(const ModelSpace *space, const double *parameters) {
    double penalty = 0;
    for (int k = space->fixed_focus_count; k < space->structure.focus_count; k++)
        penalty += 2 * (log(get_range(&space->bins)) - parameters[FIRST_FOCUS + k * FOCUS_SIZE + LOG_WIDTH]);
    return penalty;
}

/* The intercept is profiled out. The prior variance of a trend's slope is at its optimum. */
static ModelScore compute_score(const ModelSpace *space, const FilterSums *sums) {
    const double *forms = sums->forms, n = space->bins.row_count, ones = forms[PACKED(0, 0)];
    double x_form = forms[PACKED(1, 1)] - forms[PACKED(1, 0)] / ones * forms[PACKED(1, 0)];
    double cross_form = forms[PACKED(2, 1)] - forms[PACKED(1, 0)] / ones * forms[PACKED(2, 0)];
    double y_form = forms[PACKED(2, 2)] - forms[PACKED(2, 0)] / ones * forms[PACKED(2, 0)];
    y_form = fmax(y_form, 1e-15 * forms[PACKED(2, 2)]) + space->bins.within_square_sum;
    double explained = cross_form / x_form * cross_form, remainder = fmax(y_form - explained, 1e-14 * y_form);
    ModelScore score = {.slope = cross_form / x_form / get_range(&space->bins),
                        .slope_z_square = explained / remainder * (n - 2)};
    int uses_trend = space->has_trend && score.slope_z_square > 1;
    score.deviance = (n - 1) * log(uses_trend ? remainder * (n - 1) / (n - 2) : y_form) +
                     sums->log_determinant + log(uses_trend ? ones * score.slope_z_square : ones);
    if (!isfinite(score.deviance)) score.deviance = INFINITY;
    return score;
}

static void score_densities(const ModelSpace *space, const double *parameters, int count,
                            ModelScore *scores) {
    for (int start = 0; start < count; start += BATCH_SIZE) {
        Model models[BATCH_SIZE];
        FilterSums sums[BATCH_SIZE];
        int size = count - start < BATCH_SIZE ? count - start : BATCH_SIZE;
        for (int i = 0; i < size; i++)
            decode_model(space, parameters + (start + i) * MAX_PARAMETER_COUNT, models + i);
        simd->filter_models(&space->bins, space->structure, models, size, sums);
        for (int i = 0; i < size; i++) {
            ModelScore *score = scores + start + i;
            *score = compute_score(space, sums + i);
            score->penalized =
                score->deviance + compute_penalty(space, parameters + (start + i) * MAX_PARAMETER_COUNT);
        }
    }
}

void score_models(const ModelSpace *space, const double *parameters, int count, ModelScore *scores) {
    score_densities(space, parameters, count, scores);
    for (int i = 0; i < count; i++) {
        double penalty = compute_center_penalty(space, parameters + i * MAX_PARAMETER_COUNT);
        scores[i].deviance += penalty, scores[i].penalized += penalty;
    }
}

/* Directions in the parameters along which the deviance has roughly equal, uncorrelated curvatures. */
typedef struct {
    int count;
    Vector directions[MAX_PARAMETER_COUNT];
} Basis;

static void make_basis(const ModelSpace *space, const double *parameters, Basis *basis) {
    Vector *direction = basis->directions;
    memset(direction, 0, (FIRST_FOCUS + FOCUS_SIZE * space->structure.focus_count) * sizeof(Vector));
    if (space->tunes_gamma) (*direction++)[LOG_GAMMA] = 1;
    if (space->tunes_rate) { /* the data determine gamma rate^(2 nu) far better than either factor */
        (*direction)[LOG_GAMMA] = space->tunes_gamma ? -0.5 * (2 * space->structure.state_count - 1.5) : 0;
        (*direction++)[LOG_RATE] = 0.5;
    }
    if (space->structure.has_correlation) { /* at a constant variance of the errors' mean */
        double correlation = MAX_CORRELATION / (1 + exp(-parameters[CORRELATION_LOGIT]));
        (*direction)[LOG_GAMMA] = space->tunes_gamma ? -correlation * (1 - correlation) : 0;
        (*direction++)[CORRELATION_LOGIT] = 1;
    }
    for (int k = space->fixed_focus_count; k < space->structure.focus_count; k++) {
        int index = FIRST_FOCUS + k * FOCUS_SIZE;
        (*direction++)[index + CENTER] =
            fmin(exp(parameters[index + LOG_WIDTH]), get_range(&space->bins) / 8);
        (*direction++)[index + LOG_WIDTH] = 1;
        (*direction++)[index + LOG_SHARE] = 1;
    }
    basis->count = (int)(direction - basis->directions);
}

static void add_multiple(const double *origin, double factor, const double *direction, double *out) {
    for (int i = 0; i < MAX_PARAMETER_COUNT; i++) out[i] = origin[i] + factor * direction[i];
}

/* Scores `parameters`, and the points `step` away along each direction; with `is_central`, on both sides. */
static void score_stencil(const ModelSpace *space, const Basis *basis, const double *parameters, double step,
                          int is_central, ModelScore *scores) {
    Vector points[1 + 2 * MAX_PARAMETER_COUNT];
    int count = 1 + (1 + is_central) * basis->count;
    memcpy(points[0], parameters, sizeof(Vector));
    for (int i = 1; i < count; i++)
        add_multiple(parameters, i <= basis->count ? step : -step, basis->directions[(i - 1) % basis->count],
                     points[i]);
    score_models(space, points[0], count, scores);
}

static void update_inverse_hessian(int count, const double *step, const double *change, Vector *inverse) {
    double curvature = 0, form = 0, product[MAX_PARAMETER_COUNT] = {0};
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < count; j++) product[i] += inverse[i][j] * change[j];
        curvature += step[i] * change[i];
        form += change[i] * product[i];
    }
    for (int i = 0; i < count; i++)
        for (int j = 0; j < count; j++)
            if (curvature > 1e-9)
                inverse[i][j] += ((1 + form / curvature) * step[i] * step[j] - step[i] * product[j] -
                                  product[i] * step[j]) / curvature;
            else
                inverse[i][j] *=
                    2; /* the deviance is concave along the step, so the next one may be longer */
}

/* BFGS on forward differences, which fill the vector lanes. Returns whether a new basis could gain more. */
static int run_bfgs(const ModelSpace *space, double tolerance, double *parameters, ModelScore *best) {
    Basis basis;
    make_basis(space, parameters, &basis);
    const int count = basis.count;
    ModelScore scores[1 + 2 * MAX_PARAMETER_COUNT];
    Vector gradient, step, trial, inverse[MAX_PARAMETER_COUNT];
    score_stencil(space, &basis, parameters, CURVATURE_STEP, 1, scores);
    *best = scores[0];
    for (int i = 0; i < count; i++) {
        double up = scores[1 + i].penalized - best->penalized,
               down = scores[1 + count + i].penalized - best->penalized;
        gradient[i] = (up - down) / (2 * CURVATURE_STEP);
        memset(inverse[i], 0, sizeof(Vector));
        inverse[i][i] = 1 / fmax(fabs(up + down) / (CURVATURE_STEP * CURVATURE_STEP), 0.3);
    }
    double initial_value = best->penalized, last_reduction = INFINITY, limit = MAX_STEP;
    int has_foci = space->structure.focus_count > space->fixed_focus_count;
    for (int iteration = 0; iteration < MAX_ITERATION_COUNT; iteration++) {
        double slope = 0, length = 0;
        for (int i = 0; i < count; i++) {
            step[i] = 0;
            for (int j = 0; j < count; j++) step[i] -= inverse[i][j] * gradient[j];
            slope += step[i] * gradient[i];
            length = fmax(length, fabs(step[i]));
        }
        if (!(slope < -tolerance / 8) || (-slope < tolerance && last_reduction < tolerance) ||
            limit < 2 * GRADIENT_STEP)
            return has_foci && initial_value - best->penalized > 20 * tolerance;
        double factor = fmin(1, limit / length);
        memcpy(trial, parameters, sizeof trial);
        for (int i = 0; i < count; i++) add_multiple(trial, step[i] *= factor, basis.directions[i], trial);
        score_stencil(space, &basis, trial, GRADIENT_STEP, 0, scores);
        double reduction = best->penalized - scores[0].penalized;
        Vector change;
        for (int i = 0; i < count; i++)
            change[i] = (scores[1 + i].penalized - scores[0].penalized) / GRADIENT_STEP - gradient[i];
        if (reduction > 10 * slope * factor) update_inverse_hessian(count, step, change, inverse);
        if (!(reduction > 0)) {
            limit = factor * length / 3;
            continue;
        }
        for (int i = 0; i < count; i++) gradient[i] += change[i];
        memcpy(parameters, trial, sizeof trial);
        *best = scores[0];
        last_reduction = reduction;
        limit = fmin(MAX_STEP, 3 * limit);
    }
    return initial_value - best->penalized > 20 * tolerance;
}

int optimize_model(const ModelSpace *space, double tolerance, double *parameters, ModelScore *score) {
    for (int restart = 0; restart < MAX_RESTART_COUNT; restart++)
        if (!run_bfgs(space, tolerance, parameters, score)) return 1;
    return 0;
}

/* The log share of a focus has a logistic prior, with these location and scale. */
#define PRIOR_LOG_SHARE -0.5
#define PRIOR_LOG_SHARE_SCALE 1.0

static double logit(double p) { return log((p + 1e-12) / (1 - p + 1e-12)); }

/* Twice the negative log density of the standard logistic distribution. */
static double compute_logistic_deviance(double z) { return 2 * fabs(z) + 4 * log1p(exp(-fabs(z))); }

/* The correlation is uniform. A rate near the number of bins, at which the process resembles noise, is
 * penalized. The other parameters are uniform between their bounds. */
static double compute_prior_deviance(const ModelSpace *space, const double *parameters) {
    double sum =
        space->structure.has_correlation ? compute_logistic_deviance(parameters[CORRELATION_LOGIT]) : 0;
    sum += 8 * exp(parameters[LOG_RATE]) / space->bins.count;
    for (int k = space->fixed_focus_count; k < space->structure.focus_count; k++) {
        double log_share = parameters[FIRST_FOCUS + k * FOCUS_SIZE + LOG_SHARE];
        sum += compute_logistic_deviance((log_share - PRIOR_LOG_SHARE) / PRIOR_LOG_SHARE_SCALE);
    }
    return sum;
}

/* A draw from the prior of a focus. Its center follows the bins, with some mass at each end. */
static void draw_focus(const Bins *bins, const double *uniforms, double *focus) {
    double position = clamp(1.25 * uniforms[0] - 0.125, 0, 1 - 1e-9) * (bins->count - 1);
    const double *left = bins->x + (ptrdiff_t)position;
    focus[CENTER] = left[0] + fmod(position, 1) * (left[1] - left[0]);
    double lower = log(fmax(get_local_spacing(bins, focus[CENTER]) / 4, 1e-300)),
           upper = log(get_range(bins) / 2);
    focus[LOG_WIDTH] = lower + uniforms[1] * (upper - lower);
    focus[LOG_SHARE] = PRIOR_LOG_SHARE + PRIOR_LOG_SHARE_SCALE * logit(uniforms[2]);
}

/* Returns the change in the prior's deviance that the acceptance probability must include. */
static double propose_move(const ModelSpace *space, const double *current, const double *uniforms,
                           double *out) {
    const double jump_probability = space->structure.focus_count > space->fixed_focus_count ? 0.25 : 0;
    memcpy(out, current, sizeof(Vector));
    if (uniforms[0] < jump_probability) {
        double *focus = out + FIRST_FOCUS + (space->structure.focus_count - 1) * FOCUS_SIZE;
        draw_focus(&space->bins, uniforms + 1, focus);
        return 0;
    }
    /* A random walk along two directions. No direction depends on a parameter that it changes much. */
    Basis basis;
    make_basis(space, current, &basis);
    for (int move = 0; move < 2 && basis.count; move++) {
        double choice = move ? uniforms[3] : (uniforms[0] - jump_probability) / (1 - jump_probability);
        double scale = exp(0.3 - 2.5 * fmod(choice * basis.count, 1));
        add_multiple(out, scale * logit(uniforms[1 + move]), basis.directions[(int)(choice * basis.count)],
                     out);
    }
    return compute_prior_deviance(space, out) - compute_prior_deviance(space, current);
}

void advance_chains(const ModelSpace *space, const double *uniforms, int step_count, double *parameters) {
    Vector proposals[CHAIN_COUNT], *states = (Vector *)parameters;
    ModelScore current[CHAIN_COUNT], proposed[CHAIN_COUNT];
    score_densities(space, parameters, CHAIN_COUNT, current);
    for (int step = 0; step < step_count; step++) {
        double thresholds[CHAIN_COUNT];
        for (int chain = 0; chain < CHAIN_COUNT; chain++, uniforms += UNIFORMS_PER_STEP)
            thresholds[chain] = current[chain].penalized - 2 * log(uniforms[UNIFORMS_PER_STEP - 1] + 1e-300) -
                                propose_move(space, states[chain], uniforms, proposals[chain]);
        score_densities(space, proposals[0], CHAIN_COUNT, proposed);
        for (int chain = 0; chain < CHAIN_COUNT; chain++)
            if (proposed[chain].penalized < thresholds[chain]) {
                current[chain] = proposed[chain];
                memcpy(states[chain], proposals[chain], sizeof(Vector));
            }
    }
}
