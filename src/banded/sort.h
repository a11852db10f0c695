#pragma once

#include "types.h"

/* Sorts `points` by x, in linear time for all but extreme distributions. */
Status sort_points(Point *points, ptrdiff_t count);
