/* Tests the residuals of a fit for remaining signal. If it is significant, the search tries smaller
 * bandwidths. */
#pragma once

#include "banded/series.h"

Status test_residual_autocorrelation(Series *, double bandwidth, double gamma, int *is_significant);
