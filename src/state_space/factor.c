#include "factor.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "simd/loops.h"

#define INLINE static inline __attribute__((always_inline))

enum { MAX_SIZE = MAX_STATE_COUNT + MAX_AR_ORDER, BLOCK_SIZE = 128 };

typedef struct {
    int state_count, error_count, size;
} Shape;

typedef double Matrix[MAX_SIZE][MAX_SIZE];

/* Expands to a call of `function` with a constant Shape in the common cases, so that its loops unroll. */
#define DISPATCH(function, factor, ...)                                                               \
    ((factor)->whitening.order ? function((Shape){(factor)->state_count, (factor)->whitening.order,   \
                                                  (factor)->state_count + (factor)->whitening.order}, \
                                          factor, __VA_ARGS__)                                        \
     : (factor)->state_count == 2 ? function((Shape){2, 0, 2}, factor, __VA_ARGS__)                   \
                                  : function((Shape){3, 0, 3}, factor, __VA_ARGS__))

/* z = T z on the states of the process. */
INLINE void advance_process(int state_count, const Transition *step, double *z) {
    double last = state_count == 3 ? z[2] : 0;
    z[0] = step->decay * (z[0] + step->time * (z[1] + 0.5 * step->time * last));
    z[1] = step->decay * (z[1] + step->time * last);
    if (state_count == 3) z[2] *= step->decay;
}

/* r = T' r on the states of the process. */
INLINE void retract_process(int state_count, const Transition *step, double *r) {
    if (state_count == 3) r[2] = step->decay * (r[2] + step->time * (r[1] + 0.5 * step->time * r[0]));
    r[1] = step->decay * (r[1] + step->time * r[0]);
    r[0] *= step->decay;
}

INLINE const double *get_filter(const StateSpaceFactor *factor, ptrdiff_t row) {
    return factor->whitening.filter[row < factor->whitening.order ? row : factor->whitening.order];
}

/* The transition of all states into `row`, with `step` for the process. */
INLINE void advance(Shape shape, const StateSpaceFactor *factor, ptrdiff_t row, const Transition *step,
                    double *z) {
    advance_process(shape.state_count, step, z);
    if (!shape.error_count) return;
    const double *filter = get_filter(factor, row);
    double *errors = z + shape.state_count, sum = 0;
    for (int lag = shape.error_count; lag > 0; lag--) {
        sum -= filter[lag] * errors[lag - 1];
        if (lag < shape.error_count) errors[lag] = errors[lag - 1];
    }
    errors[0] = sum / filter[0];
}

/* The transpose of `advance`. */
INLINE void retract(Shape shape, const StateSpaceFactor *factor, ptrdiff_t row, const Transition *step,
                    double *r) {
    retract_process(shape.state_count, step, r);
    if (!shape.error_count) return;
    const double *filter = get_filter(factor, row);
    double *errors = r + shape.state_count, first = errors[0] / filter[0];
    for (int lag = 1; lag <= shape.error_count; lag++)
        errors[lag - 1] = (lag < shape.error_count ? errors[lag] : 0) - filter[lag] * first;
}

/* The part of y[row] that the states z determine. */
INLINE double observe(Shape shape, const StateSpaceFactor *factor, ptrdiff_t row, const double *z) {
    return shape.error_count ? z[0] + factor->deviations[row] * z[shape.state_count] : z[0];
}

/* The transpose of `observe`, added to r. */
INLINE void add_observation(Shape shape, const StateSpaceFactor *factor, ptrdiff_t row, double value,
                            double *r) {
    r[0] += value;
    if (shape.error_count) r[shape.state_count] += factor->deviations[row] * value;
}

INLINE double dot(int size, const double *a, const double *b) {
    double sum = 0;
    for (int i = 0; i < size; i++) sum += a[i] * b[i];
    return sum;
}

INLINE void transpose(int size, Matrix matrix) {
    for (int i = 0; i < size; i++)
        for (int j = 0; j < i; j++) {
            double value = matrix[i][j];
            matrix[i][j] = matrix[j][i], matrix[j][i] = value;
        }
}

INLINE void store_matrix(int size, Matrix matrix, double *out) {
    for (int i = 0; i < size; i++)
        for (int j = 0; j < size; j++) out[i * size + j] = matrix[i][j];
}

/* z += Q r on the states of the process, where Q is the covariance of the transition noise. */
INLINE void add_noise_product(int state_count, const Transition *step, const double *r, double *z) {
    for (int i = 0; i < state_count; i++)
        for (int j = 0; j < state_count; j++) z[i] += step->noise[PACKED(i, j)] * r[j];
}

INLINE Status filter_covariances(Shape shape, StateSpaceFactor *factor, double *covariances) {
    Matrix covariance = {0};
    double product = 1, log_determinant = 0;
    for (ptrdiff_t row = 0; row < factor->row_count; row++) {
        const Transition *step = factor->transitions + row;
        for (int i = 0; i < shape.size; i++) advance(shape, factor, row, step, covariance[i]);
        transpose(shape.size, covariance);
        for (int i = 0; i < shape.size; i++) advance(shape, factor, row, step, covariance[i]);
        for (int i = 0; i < shape.state_count; i++)
            for (int j = 0; j < shape.state_count; j++) covariance[i][j] += step->noise[PACKED(i, j)];
        if (shape.error_count)
            covariance[shape.state_count][shape.state_count] += pow(*get_filter(factor, row), -2);

        double cross[MAX_SIZE], *gains = factor->gains + row * (shape.size + 1);
        for (int i = 0; i < shape.size; i++) cross[i] = observe(shape, factor, row, covariance[i]);
        double noise = shape.error_count ? 0 : factor->deviations[row] * factor->deviations[row];
        double variance = observe(shape, factor, row, cross) + noise, precision = 1 / variance;
        if (!(variance > 0 && variance < INFINITY)) return NOT_POSITIVE_DEFINITE;
        for (int i = 0; i < shape.size; i++) {
            gains[i] = cross[i] * precision;
            for (int j = i; j < shape.size; j++) covariance[j][i] = covariance[i][j] -= gains[i] * cross[j];
        }
        /* This form does not cancel where the noise is small. */
        for (int i = 0; i < shape.size && !shape.error_count; i++)
            covariance[0][i] = covariance[i][0] = gains[i] * noise;
        gains[shape.size] = sqrt(precision);
        if (covariances) store_matrix(shape.size, covariance, covariances + row * shape.size * shape.size);
        if (product < 1e-100 || product > 1e100 || variance < 1e-100 || variance > 1e100)
            log_determinant += log(product), product = 1;
        product *= variance;
    }
    factor->log_determinant = log_determinant + log(product);
    return OK;
}

Status factorize_rows(StateSpaceFactor *factor, double *covariances) {
    for (ptrdiff_t start = 0; start < factor->row_count; start += BLOCK_SIZE) {
        double times[BLOCK_SIZE];
        ptrdiff_t count = factor->row_count - start < BLOCK_SIZE ? factor->row_count - start : BLOCK_SIZE;
        for (ptrdiff_t i = 0, row = start; i < count; i++, row++)
            times[i] = row ? factor->rate * (factor->x[row] - factor->x[row - 1]) : INFINITY;
        simd->compute_transitions(factor->state_count, times, count, factor->transitions + start);
    }
    return DISPATCH(filter_covariances, factor, covariances);
}

INLINE void filter_values(Shape shape, const StateSpaceFactor *factor, const double *values, double *out) {
    double z[MAX_SIZE] = {0};
    for (ptrdiff_t row = 0; row < factor->row_count; row++) {
        const double *gains = factor->gains + row * (shape.size + 1);
        advance(shape, factor, row, factor->transitions + row, z);
        double innovation = values[row] - observe(shape, factor, row, z);
        for (int i = 0; i < shape.size; i++) z[i] += gains[i] * innovation;
        out[row] = innovation * gains[shape.size];
    }
}

void compute_innovations(const StateSpaceFactor *factor, const double *values, double *out) {
    DISPATCH(filter_values, factor, values, out);
}

INLINE void smooth_values(Shape shape, const StateSpaceFactor *factor, const double *innovations,
                          double *alpha, double *coefficients) {
    const int count = shape.state_count;
    double r[MAX_SIZE] = {0}, z[MAX_STATE_COUNT] = {0};
    for (ptrdiff_t row = factor->row_count;; row--) {
        if (row < factor->row_count) {
            const double *gains = factor->gains + row * (shape.size + 1);
            alpha[row] = innovations[row] * gains[shape.size] - dot(shape.size, gains, r);
            add_observation(shape, factor, row, alpha[row], r);
        }
        for (int i = 0; i < count; i++) coefficients[(2 * row + 1) * count + i] = r[i];
        if (!row) break;
        if (row < factor->row_count) retract(shape, factor, row, factor->transitions + row, r);
    }
    for (ptrdiff_t row = 0;; row++) {
        for (int i = 0; i < count; i++) coefficients[2 * row * count + i] = z[i];
        if (row == factor->row_count) break;
        advance_process(count, factor->transitions + row, z);
        add_noise_product(count, factor->transitions + row, coefficients + (2 * row + 1) * count, z);
    }
}

void smooth_innovations(const StateSpaceFactor *factor, const double *innovations, double *alpha,
                        double *coefficients) {
    DISPATCH(smooth_values, factor, innovations, alpha, coefficients);
}

INLINE double smooth_covariances(Shape shape, const StateSpaceFactor *factor, double *out) {
    Matrix adjoint = {0};
    double trace = 0;
    for (ptrdiff_t row = factor->row_count - 1; row >= 0; row--) {
        const double *gains = factor->gains + row * (shape.size + 1);
        double products[MAX_SIZE], observation[MAX_SIZE] = {0};
        for (int i = 0; i < shape.size; i++) products[i] = dot(shape.size, adjoint[i], gains);
        double diagonal =
            gains[shape.size] * gains[shape.size] + dot(shape.size, gains, products); /* of inv(A) */
        add_observation(shape, factor, row, 1, observation);
        for (int i = 0; i < shape.size; i++) {
            add_observation(shape, factor, row, diagonal * observation[i] - products[i], adjoint[i]);
            for (int j = 0; j < shape.size && observation[i]; j++)
                adjoint[i][j] -= observation[i] * products[j];
        }
        trace += shape.error_count
                     ? adjoint[shape.state_count][shape.state_count] * pow(*get_filter(factor, row), -2)
                     : diagonal * factor->deviations[row] * factor->deviations[row];
        if (out) store_matrix(shape.size, adjoint, out + row * shape.size * shape.size);
        for (int i = 0; i < shape.size; i++)
            retract(shape, factor, row, factor->transitions + row, adjoint[i]);
        transpose(shape.size, adjoint);
        for (int i = 0; i < shape.size; i++)
            retract(shape, factor, row, factor->transitions + row, adjoint[i]);
    }
    return trace;
}

double compute_adjoint_covariances(const StateSpaceFactor *factor, double *adjoint_covariances) {
    return DISPATCH(smooth_covariances, factor, adjoint_covariances);
}

/* For each of up to BLOCK_SIZE points: the transition from the row before it, and that to the row after it.
 */
static void compute_interval_transitions(const StateCurve *curve, const double *points,
                                         const ptrdiff_t *intervals, ptrdiff_t count, Transition *out) {
    double times[2 * BLOCK_SIZE];
    for (ptrdiff_t i = 0; i < count; i++) {
        times[2 * i] = intervals[i] ? curve->rate * (points[i] - curve->x[intervals[i] - 1]) : INFINITY;
        times[2 * i + 1] =
            intervals[i] < curve->row_count ? curve->rate * (curve->x[intervals[i]] - points[i]) : 0;
    }
    simd->compute_transitions(curve->state_count, times, 2 * count, out);
}

/* The coefficients of the states in a derivative of the process with respect to x. */
static void make_functional(double rate, int derivative, double *out) {
    static const double binomials[3][3] = {{1, 0, 0}, {-1, 1, 0}, {1, -2, 1}};
    for (int i = 0; i < MAX_STATE_COUNT; i++) out[i] = binomials[derivative][i] * pow(rate, derivative);
}

void evaluate_curve(const StateCurve *curve, const double *points, const ptrdiff_t *intervals,
                    ptrdiff_t count, int derivative, double *out) {
    const int state_count = curve->state_count;
    double functional[MAX_STATE_COUNT];
    make_functional(curve->rate, derivative, functional);
    Transition steps[2 * BLOCK_SIZE];
    for (ptrdiff_t i = 0; i < count; i++) {
        if (i % BLOCK_SIZE == 0)
            compute_interval_transitions(curve, points + i, intervals + i,
                                         count - i < BLOCK_SIZE ? count - i : BLOCK_SIZE, steps);
        const Transition *before = steps + 2 * (i % BLOCK_SIZE);
        const double *source = curve->coefficients + 2 * state_count * intervals[i];
        double z[MAX_STATE_COUNT] = {source[0], source[1], source[2]};
        double r[MAX_STATE_COUNT] = {source[state_count], source[state_count + 1],
                                     source[2 * state_count - 1]};
        advance_process(state_count, before, z);
        retract_process(state_count, before + 1, r);
        if (state_count == 3) {
            add_noise_product(3, before, r, z);
        } else {
            add_noise_product(2, before, r, z);
            z[2] = DRIVING_NOISE(2) * r[1]; /* the posterior mean of the white noise */
        }
        out[i] = dot(MAX_STATE_COUNT, functional, z);
    }
}

/* Given the rows up to a point, `cross` is the covariance of the state there with the derivative there. The
 * product of `dual` and any such vector at that point is a covariance given all rows. */
typedef struct {
    double cross[MAX_SIZE], dual[MAX_SIZE];
} PointVectors;

INLINE PointVectors compute_point_vectors(Shape shape, const StateSpaceFactor *factor,
                                          const double *covariances, const double *adjoint_covariances,
                                          const double *functional, ptrdiff_t interval,
                                          const Transition *before) {
    const int size = shape.size;
    PointVectors result = {0};
    double vector[MAX_SIZE];
    if (interval) {
        for (int i = 0; i < size; i++) vector[i] = functional[i];
        retract_process(shape.state_count, before, vector);
        for (int i = 0; i < size; i++)
            result.cross[i] = dot(size, covariances + ((interval - 1) * size + i) * size, vector);
        advance_process(shape.state_count, before, result.cross);
    }
    add_noise_product(shape.state_count, before, functional, result.cross);
    if (interval < factor->row_count) {
        for (int i = 0; i < size; i++) vector[i] = result.cross[i];
        advance(shape, factor, interval, before + 1, vector);
        for (int i = 0; i < size; i++)
            result.dual[i] = dot(size, adjoint_covariances + (interval * size + i) * size, vector);
        retract(shape, factor, interval, before + 1, result.dual);
    }
    for (int i = 0; i < size; i++) result.dual[i] = functional[i] - result.dual[i];
    return result;
}

static Transition make_mean_transition(double time) {
    return (Transition){.time = fmin(time, MAX_TRANSITION_TIME),
                        .decay = time < MAX_TRANSITION_TIME ? exp(-time) : 0};
}

/* Carries `cross` from the point `start` to the point `stop`, conditioning on the rows between them. */
INLINE void propagate_cross(Shape shape, const StateSpaceFactor *factor, double start,
                            ptrdiff_t start_interval, double stop, ptrdiff_t stop_interval, double *cross) {
    for (ptrdiff_t row = start_interval; row < stop_interval; start = factor->x[row++]) {
        Transition step = row > start_interval
                              ? factor->transitions[row]
                              : make_mean_transition(factor->rate * (factor->x[row] - start));
        advance(shape, factor, row, &step, cross);
        double observed = observe(shape, factor, row, cross);
        for (int i = 0; i < shape.size; i++) cross[i] -= factor->gains[row * (shape.size + 1) + i] * observed;
    }
    if (stop == start) return;
    Transition step = make_mean_transition(factor->rate * (stop - start));
    advance_process(shape.state_count, &step, cross);
}

INLINE void fill_covariances(Shape shape, const StateSpaceFactor *factor, const double *covariances,
                             const double *adjoint_covariances, const double *points,
                             const ptrdiff_t *intervals, ptrdiff_t count, ptrdiff_t group_size,
                             ptrdiff_t lag_count, int derivative, PointVectors *recent, double *out) {
    StateCurve curve = {shape.state_count, factor->rate, factor->row_count, factor->x, NULL};
    double functional[MAX_SIZE] = {0};
    make_functional(factor->rate, derivative, functional);
    Transition steps[2 * BLOCK_SIZE];
    for (ptrdiff_t i = 0; i < count; i++) {
        if (i % BLOCK_SIZE == 0)
            compute_interval_transitions(&curve, points + i, intervals + i,
                                         count - i < BLOCK_SIZE ? count - i : BLOCK_SIZE, steps);
        PointVectors current = compute_point_vectors(shape, factor, covariances, adjoint_covariances,
                                                     functional, intervals[i], steps + 2 * (i % BLOCK_SIZE));
        out[i * lag_count] = dot(shape.size, current.cross, current.dual);
        if (lag_count == 1) continue;
        recent[i % lag_count] = current;
        for (ptrdiff_t lag = 1; lag < lag_count && lag <= i % group_size; lag++) {
            ptrdiff_t left = points[i - lag] <= points[i] ? i - lag : i, right = 2 * i - lag - left;
            PointVectors carried = recent[left % lag_count];
            propagate_cross(shape, factor, points[left], intervals[left], points[right], intervals[right],
                            carried.cross);
            out[(i - lag) * lag_count + lag] = dot(shape.size, carried.cross, recent[right % lag_count].dual);
        }
    }
}

Status compute_state_covariances(const StateSpaceFactor *factor, const double *covariances,
                                 const double *adjoint_covariances, const double *points,
                                 const ptrdiff_t *intervals, ptrdiff_t count, ptrdiff_t group_size,
                                 ptrdiff_t lag_count, int derivative, double *out) {
    PointVectors *recent = malloc(lag_count * sizeof(PointVectors));
    if (!recent) return OUT_OF_MEMORY;
    DISPATCH(fill_covariances, factor, covariances, adjoint_covariances, points, intervals, count, group_size,
             lag_count, derivative, recent, out);
    free(recent);
    return OK;
}
