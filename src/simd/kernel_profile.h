/* Each stationary kernel as a function of q, the squared distance in units of the bandwidth. */
#pragma once

#include "kernel.h"
#include "simd.h"

typedef struct {
    vec value;     /* k */
    vec slope;     /* -2 dk/dq */
    vec curvature; /* 4 d2k/dq2 */
} KernelProfile;

/* Inlined, so that the compiler eliminates the members that a caller does not read. */
INLINE KernelProfile evaluate_profile(KernelType type, ptrdiff_t feature_count, vec q) {
    q = vec_min(q, broadcast(1e6)); /* every kernel is zero at 1e6; an overflowed q must not stay inf */
    if (type == MATERN32) {
        vec r = vec_sqrt(3 * q), decay = vec_exp_negative(r);
        /* The curvature is always multiplied by a squared difference, which is 0 where r is 0. */
        return (KernelProfile){(1 + r) * decay, 3 * decay, 9 * decay / (r + 1e-300)};
    }
    if (type == MATERN52) {
        vec r = vec_sqrt(5 * q), decay = vec_exp_negative(r);
        return (KernelProfile){(1 + r + 5. / 3 * q) * decay, 5. / 3 * (1 + r) * decay, 25. / 3 * decay};
    }
    vec half_q = 0.5 * q, decay = vec_exp_negative(half_q);
    if (type == GAUSS4 || type == PILOT) {
        vec factor = (type == PILOT ? 1 + 0.5 * feature_count : 1.5) - half_q;
        return (KernelProfile){factor * decay, (factor + 1) * decay, (factor + 2) * decay};
    }
    return (KernelProfile){decay, decay, decay};
}

/* Calls the inlined `function` with the kernel type as a compile-time constant first argument. */
#define DISPATCH_KERNEL_TYPE(type, function, ...)          \
    switch (type) {                                        \
    case MATERN32: function(MATERN32, __VA_ARGS__); break; \
    case MATERN52: function(MATERN52, __VA_ARGS__); break; \
    case GAUSS4: function(GAUSS4, __VA_ARGS__); break;     \
    case PILOT: function(PILOT, __VA_ARGS__); break;       \
    default: function(RBF, __VA_ARGS__);                   \
    }
