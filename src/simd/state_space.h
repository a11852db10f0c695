/* The vector loops of the state-space solver; state_space/types.h describes the method. */
#pragma once

#include "simd.h"
#include "state_space/types.h"

typedef struct {
    vec time, decay, noise[6];
} VectorTransition;

INLINE VectorTransition compute_transition(const int state_count, vec time) {
    const int last = state_count - 1, order = 2 * last;
    VectorTransition result = {.time = vec_min(vec_max(time, broadcast(0)), broadcast(MAX_TRANSITION_TIME))};
    result.decay = vec_exp_negative(result.time);
    /* integrals[k] is the regularized lower incomplete gamma function P(k + 1, x), and terms[k] the Poisson
     * probability of k. The highest one is a series for small x, where its closed form cancels. */
    vec x = 2 * result.time, terms[6], integrals[5], series = broadcast(1), closed_form = broadcast(1);
    terms[0] = MASK_LANES(x < 600, result.decay) * result.decay;
    UNROLLED for (int k = 0; k <= order; k++) {
        closed_form -= terms[k];
        terms[k + 1] = terms[k] * (x * (1.0 / (k + 1)));
    }
    double coefficient = 1;
    vec power = broadcast(1), small_x = vec_min(x, broadcast(0.5));
    UNROLLED for (int k = 1; k <= 10; k++) series += (coefficient /= order + 1 + k) * (power *= small_x);
    integrals[order] = MASK_LANES(x < 0.5, series * terms[order + 1]) + MASK_LANES(x >= 0.5, closed_form);
    UNROLLED for (int k = order; k > 0; k--) integrals[k - 1] = integrals[k] + terms[k];
    static const double factorials[] = {1, 1, 2, 6, 24};
    UNROLLED for (int i = 0; i <= last; i++) UNROLLED for (int j = 0; j <= i; j++) {
        int k = order - i - j;
        double scale = factorials[k] / (factorials[last - i] * factorials[last - j] * (2 << k));
        result.noise[PACKED(i, j)] = DRIVING_NOISE(state_count) * scale * integrals[k];
    }
    return result;
}

/* Loads up to LANE_COUNT values, and repeats the last one in the remaining lanes. */
INLINE vec load_partial(const double *source, ptrdiff_t count) {
    if (count >= LANE_COUNT) return load(source);
    vec value = broadcast(source[count - 1]);
    for (int lane = 0; lane < count; lane++) value[lane] = source[lane];
    return value;
}

INLINE void store_transitions(const int state_count, const double *times, ptrdiff_t count, Transition *out) {
    for (ptrdiff_t i = 0; i < count; i += LANE_COUNT) {
        VectorTransition block = compute_transition(state_count, load_partial(times + i, count - i));
        for (int lane = 0; lane < LANE_COUNT && i + lane < count; lane++) {
            out[i + lane].time = block.time[lane];
            out[i + lane].decay = block.decay[lane];
            UNROLLED for (int k = 0; k < PACKED(state_count, 0); k++)
                out[i + lane].noise[k] = block.noise[k][lane];
        }
    }
}

static void compute_transitions(int state_count, const double *times, ptrdiff_t count, Transition *out) {
    if (state_count == 2) store_transitions(2, times, count, out);
    else store_transitions(3, times, count, out);
}

static void apply_warp(const Focus *foci, int focus_count, const double *x, ptrdiff_t count, double *out) {
    for (ptrdiff_t i = 0; i < count; i += LANE_COUNT) {
        vec value = load_partial(x + i, count - i), warped = value;
        for (const Focus *focus = foci; focus < foci + focus_count; focus++)
            warped += focus->strength * vec_asinh((value - focus->center) * (1 / focus->width));
        for (int lane = 0; lane < LANE_COUNT && i + lane < count; lane++) out[i + lane] = warped[lane];
    }
}

/* Multiplies the states by the transition matrix, but for its factor `decay`. */
INLINE void shear_states(const int state_count, vec time, vec half_square, vec *states) {
    states[0] += time * states[1];
    if (state_count == 2) return;
    states[0] += half_square * states[2];
    states[1] += time * states[2];
}

enum { FILTER_BLOCK_SIZE = 8 }; /* a product of this many innovation variances cannot overflow */

/* The Kalman filter on three columns, for LANE_COUNT models. A last state holds a correlated error. */
INLINE void filter_lanes(const int state_count, const int has_correlation, const Bins *bins, int focus_count,
                         const Model *models, int model_count, FilterSums *out) {
    const int size = state_count + has_correlation, error = state_count;
    vec rate, gamma, correlation, centers[MAX_FOCUS_COUNT], inverse_widths[MAX_FOCUS_COUNT];
    vec strengths[MAX_FOCUS_COUNT], previous[MAX_FOCUS_COUNT] = {0};
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        const Model *model = models + (lane < model_count ? lane : 0);
        rate[lane] = model->rate, gamma[lane] = model->gamma, correlation[lane] = model->correlation;
        for (int k = 0; k < focus_count; k++) {
            centers[k][lane] = model->foci[k].center, strengths[k][lane] = model->foci[k].strength;
            inverse_widths[k][lane] = 1 / model->foci[k].width;
        }
    }
    vec covariance[4][4] = {0}, means[3][4] = {0}, forms[6] = {0}, log_determinant = {0};
    covariance[error][error] = broadcast(1);
    const double *x = bins->x, middle = x[bins->count / 2], x_scale = 1 / (x[bins->count - 1] - x[0]);
    for (ptrdiff_t start = 0; start < bins->count; start += FILTER_BLOCK_SIZE) {
        int count = bins->count - start < FILTER_BLOCK_SIZE ? bins->count - start : FILTER_BLOCK_SIZE;
        /* These loops have no dependencies between rows, so they overlap better outside the recursion. */
        vec steps[FILTER_BLOCK_SIZE], product = broadcast(1);
        VectorTransition transitions[FILTER_BLOCK_SIZE];
        for (ptrdiff_t i = 0, row = start; i < count; i++, row++)
            steps[i] = broadcast(row ? x[row] - x[row - 1] : INFINITY);
        for (int k = 0; k < focus_count; k++)
            for (int i = 0; i < count; i++) {
                vec value = vec_asinh((x[start + i] - centers[k]) * inverse_widths[k]);
                steps[i] += strengths[k] * (value - previous[k]);
                previous[k] = value;
            }
        for (int i = 0; i < count; i++) transitions[i] = compute_transition(state_count, rate * steps[i]);

        for (ptrdiff_t row = start; row < start + count; row++) {
            const VectorTransition *step = transitions + (row - start);
            vec half_square = 0.5 * step->time * step->time, sheared[4][4], cross[4];
            UNROLLED for (int i = 0; i < size; i++)
                shear_states(state_count, step->time, half_square, covariance[i]);
            UNROLLED for (int i = 0; i < size; i++) {
                UNROLLED for (int j = 0; j < size; j++) sheared[i][j] = covariance[j][i];
                shear_states(state_count, step->time, half_square, sheared[i]);
            }
            UNROLLED for (int i = 0; i < size; i++) UNROLLED for (int j = i; j < size; j++) {
                vec scale = i == error ? correlation : step->decay;
                scale *= j == error ? correlation : step->decay;
                vec noise = j < error ? gamma * step->noise[PACKED(i, j)] : i == error ? 1 - scale : (vec){0};
                covariance[i][j] = covariance[j][i] = scale * sheared[i][j] + noise;
            }
            double weight = bins->weights[row], deviation = has_correlation ? 1 / sqrt(weight) : 0;
            UNROLLED for (int i = 0; i < size; i++)
                cross[i] =
                    has_correlation ? covariance[0][i] + deviation * covariance[error][i] : covariance[0][i];
            /* The innovation's variance, times the weight. */
            vec variance =
                has_correlation ? weight * (cross[0] + deviation * cross[error]) : weight * cross[0] + 1;
            vec precision = weight / variance, innovations[3];
            product *= vec_max(variance, broadcast(1e-30));
            const double values[] = {1, (x[row] - middle) * x_scale, bins->y[row]};
            UNROLLED for (int k = 0; k < 3; k++) {
                shear_states(state_count, step->time, half_square, means[k]);
                UNROLLED for (int i = 0; i < size; i++) means[k][i] *= i == error ? correlation : step->decay;
                innovations[k] = values[k] - means[k][0];
                if (has_correlation) innovations[k] -= deviation * means[k][error];
                vec scaled = precision * innovations[k];
                UNROLLED for (int j = 0; j <= k; j++) forms[PACKED(k, j)] += scaled * innovations[j];
                UNROLLED for (int i = 0; i < size; i++) means[k][i] += scaled * cross[i];
            }
            UNROLLED for (int i = 0; i < size; i++) UNROLLED for (int j = i; j < size; j++)
                covariance[j][i] = covariance[i][j] -= precision * cross[i] * cross[j];
        }
        log_determinant += vec_log(product);
    }
    for (int lane = 0; lane < LANE_COUNT && lane < model_count; lane++) {
        out[lane].log_determinant = log_determinant[lane];
        for (int k = 0; k < 6; k++) out[lane].forms[k] = forms[k][lane];
    }
}

static void filter_models(const Bins *bins, ModelStructure structure, const Model *models, int model_count,
                          FilterSums *out) {
    for (int i = 0; i < model_count; i += LANE_COUNT) {
#define FILTER(state_count, has_correlation)                                                             \
    filter_lanes(state_count, has_correlation, bins, structure.focus_count, models + i, model_count - i, \
                 out + i)
        if (structure.state_count == 2) structure.has_correlation ? FILTER(2, 1) : FILTER(2, 0);
        else structure.has_correlation ? FILTER(3, 1) : FILTER(3, 0);
#undef FILTER
    }
}
