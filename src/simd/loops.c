/* Compiled once per SIMD level, with LEVEL defined as the name of the level. */
#include "loops.h"

#include "banded_matrix.h"
#include "cells.h"
#include "covariances.h"
#include "kernel_block.h"
#include "kernel_gradient.h"
#include "lattice.h"
#include "state_space.h"
#include "whitening.h"

/* Two levels of macros each, so that LEVEL is expanded before # and ## apply. */
#define STRINGIFY(name) #name
#define LEVEL_STRING(level) STRINGIFY(level)
#define CONCATENATE(prefix, name) prefix##name
#define TABLE_NAME(level) CONCATENATE(simd_, level)

const SimdDispatchTable TABLE_NAME(LEVEL) = {
    .level = LEVEL_STRING(LEVEL),
    .compute_kernel_block = compute_kernel_block,
    .add_gradient_terms = add_gradient_terms,
    .accumulate_points = accumulate_points,
    .expand_nodes = expand_nodes,
    .expand_midpoints = expand_midpoints,
    .evaluate_piecewise = evaluate_piecewise,
    .evaluate_features = evaluate_features,
    .accumulate_bins = accumulate_bins,
    .accumulate_whitened_rows = accumulate_whitened_rows,
    .eliminate_batch = eliminate_batch,
    .invert_band = invert_band,
    .compute_covariances = compute_covariances,
    .compute_transitions = compute_transitions,
    .apply_warp = apply_warp,
    .filter_models = filter_models,
    .generate_lattice = generate_lattice,
};
