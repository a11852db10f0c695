/* The duplicate-row rule, for Python and the C interface.
 *
 * Rows that are equal in both X and y imply zero noise, so the evidence drives gamma to its upper
 * bound. That is correct for replicates of an exact function of a discrete X, and incorrect for
 * accidental duplicates of noisy rows, which tuning must count once. */
#pragma once

#include <stddef.h>

#include "status.h"

/* If the rows have accidental duplicates, sets `group_count` to the number of distinct rows and
 * groups[i] to the index of row i's group, in order of first occurrence. Otherwise sets
 * `group_count` to 0. X is (row_count, feature_count), row-major. */
Status find_duplicate_groups(const double *X, const double *y, ptrdiff_t row_count,
                             ptrdiff_t feature_count, ptrdiff_t *groups, ptrdiff_t *group_count);
