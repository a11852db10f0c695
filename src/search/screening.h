/* Starting values for the model search, and a quick test of whether that search can beat the rbf kernel. */
#pragma once

#include "model_search.h"
#include "search.h"

enum { END_FOCUS_COUNT = 4 };

/* Sets the rate and gamma at which a model of 3 states has about the fit of the rbf kernel. */
void convert_rbf(const ModelSpace *, double bandwidth, double gamma, double *parameters);

/* Writes foci as parameters: one between each pair of `count` + 1 quantiles of the bins, and END_FOCUS_COUNT
 * at the ends. Returns their number, which is lower if the bins are few. */
int make_grid_foci(const Bins *, int count, double *foci);

/* Adds correlated errors to `parameters`, which are an optimum without them, by the best of a few trials.
 * The space must have correlated errors. Returns the deviance. */
double scan_correlations(const ModelSpace *, double *parameters);

/* Whether the errors can be modeled as correlated along x. Within ties the order of the rows is arbitrary. */
int can_be_correlated(const Series *);

/* Whether the rbf kernel is narrow enough to have fitted correlated errors as signal. */
int may_hide_correlation(const Series *, double bandwidth);

/* `optimum` is the result of search_series. Sets `is_plain` if, on a few bins, x is even and neither a Matern
 * kernel nor a focus, a trend or correlated errors come close to it. */
Status screen_series(const Series *, const Search *optimum, int *is_plain);
