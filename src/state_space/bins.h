/* Reduction of sorted points to bins, on which the evidence of a model is nearly that on the rows. */
#pragma once

#include "banded/series.h"
#include "types.h"

/* Merges `data` into about `max_count` bins at most, never splitting one of its groups of `group_size`
 * points. Half of the bins follow the number of points, and half the warped x. The arrays of `out` must hold
 * max_count + 1 values. */
void merge_points(const AggregatedPoints *data, ptrdiff_t group_size, ptrdiff_t max_count, const Focus *,
                  int focus_count, Bins *out);
