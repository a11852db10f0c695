/* Optimization and sampling of a Matern model's parameters, by its evidence on bins.
 *
 * A parameter vector holds the entries named below. The rate is per length of the warped range of x, so that
 * a focus moves resolution along x without changing the total. */
#pragma once

#include "state_space/types.h"

enum { LOG_RATE, LOG_GAMMA, CORRELATION_LOGIT, FIRST_FOCUS };
/* For each focus. Its share is the length that it adds to the warped range, over the range of x. */
enum { CENTER, LOG_WIDTH, LOG_SHARE, FOCUS_SIZE };
enum { MAX_PARAMETER_COUNT = FIRST_FOCUS + FOCUS_SIZE * MAX_FOCUS_COUNT, CHAIN_COUNT = 8 };

/* Closer to 1, correlated errors would take the place of any curve. */
#define MAX_CORRELATION 0.9

typedef struct {
    Bins bins;
    ModelStructure structure;
    int has_trend;
    int tunes_rate, tunes_gamma;
    int has_noise_prior; /* whether the prior is uniform in the noise's deviation, and not in its log */
    int fixed_focus_count; /* these come first */
    double min_warped_log_rate; /* of a model with a focus that is not fixed */
    double max_log_rate, min_log_gamma, max_log_gamma;
} ModelSpace;

typedef struct {
    double deviance;         /* but for the sum of the rows' log weights */
    double penalized;        /* plus a penalty for parameters beyond their bounds */
    double slope, slope_z_square; /* of a straight line that is added to the model */
} ModelScore;

void decode_model(const ModelSpace *, const double *parameters, Model *);

/* Scores `count` parameter vectors, which are MAX_PARAMETER_COUNT apart. */
void score_models(const ModelSpace *, const double *parameters, int count, ModelScore *);

/* Moves `parameters` to the nearest optimum, to within `tolerance` in deviance. Returns 0 if an iteration
 * limit ended the search. */
int optimize_model(const ModelSpace *, double tolerance, double *parameters, ModelScore *);

/* Advances CHAIN_COUNT Metropolis chains by `step_count` steps. Each step of each chain consumes
 * UNIFORMS_PER_STEP of `uniforms`. Some steps redraw the last focus from its prior. */
enum { UNIFORMS_PER_STEP = 5 };
void advance_chains(const ModelSpace *, const double *uniforms, int step_count, double *parameters);
