#include "weights.h"

#include <math.h>

#define MAX_WEIGHT_RATIO 1e6     /* relative to the median of the ranked weights */
#define MIN_CAPPED_PRECISION 1e9 /* gamma times the weight: prior variance over noise variance */

double compute_weight_cap(const double *weights, ptrdiff_t count, double gamma) {
    double largest[RANKED_WEIGHT_COUNT / 2 + 1] = {0}; /* in descending order */
    ptrdiff_t median_index = (count < RANKED_WEIGHT_COUNT ? count : RANKED_WEIGHT_COUNT) / 2;
    for (ptrdiff_t row = 0; row < count; row++) {
        if (weights[row] <= largest[median_index]) continue;
        ptrdiff_t index = median_index;
        for (; index > 0 && largest[index - 1] < weights[row]; index--) largest[index] = largest[index - 1];
        largest[index] = weights[row];
    }
    return fmax(MAX_WEIGHT_RATIO * largest[median_index], gamma ? MIN_CAPPED_PRECISION / gamma : 0);
}
