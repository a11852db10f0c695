/* The widest vector of doubles that the translation unit's compiler flags allow, and its arithmetic. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#include <immintrin.h>
#define LANE_COUNT 8
#define X86_INTRINSIC(operation) _mm512_##operation##_pd
#elif defined(__AVX2__)
#include <immintrin.h>
#define LANE_COUNT 4
#define X86_INTRINSIC(operation) _mm256_##operation##_pd
#elif defined(__SSE2__)
#include <emmintrin.h>
#define LANE_COUNT 2
#define X86_INTRINSIC(operation) _mm_##operation##_pd
#else
#define LANE_COUNT 2
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")

typedef double vec __attribute__((vector_size(8 * LANE_COUNT)));
typedef uint64_t uint_vec __attribute__((vector_size(8 * LANE_COUNT)));
typedef double unaligned_vec __attribute__((vector_size(8 * LANE_COUNT), aligned(8)));

INLINE vec load(const double *source) { return *(const unaligned_vec *)source; }
INLINE void store(double *destination, vec value) { *(unaligned_vec *)destination = value; }
INLINE vec broadcast(double value) { return value - (vec){0}; }
INLINE ptrdiff_t round_up(ptrdiff_t count, ptrdiff_t unit) { return (count + unit - 1) / unit * unit; }

/* `value` in the lanes where `comparison` is true, and zero in the others. */
#define MASK_LANES(comparison, value) ((vec)((uint_vec)(comparison) & (uint_vec)(value)))

INLINE vec vec_min(vec a, vec b) {
#ifdef X86_INTRINSIC
    return X86_INTRINSIC(min)(a, b);
#else
    return (vec)((uint_vec)MASK_LANES(a < b, a) | (uint_vec)MASK_LANES(~(a < b), b));
#endif
}

INLINE vec vec_max(vec a, vec b) { return -vec_min(-a, -b); }

INLINE vec vec_sqrt(vec value) {
#ifdef X86_INTRINSIC
    return X86_INTRINSIC(sqrt)(value);
#else
    for (int lane = 0; lane < LANE_COUNT; lane++) value[lane] = sqrt(value[lane]);
    return value;
#endif
}

INLINE double vec_sum(vec value) {
#if LANE_COUNT == 8
    return X86_INTRINSIC(reduce_add)(value);
#elif LANE_COUNT == 4
    return (value[0] + value[2]) + (value[1] + value[3]);
#else
    return value[0] + value[1];
#endif
}

/* exp(-x) for finite x >= 0, to within the rounding of x itself. Returns zero for x >= 700, where
 * the result is close to subnormal. With exp(-x) = 2^exponent exp(r), `coefficients` is a Chebyshev fit
 * of (exp(r) - 1 - r) / r^2. AVX-512 looks up 2^(k / 16) in `exp2_table`, and so needs fewer terms. */
INLINE vec vec_exp_negative(vec x) {
#if LANE_COUNT == 8
    const double rounding_bias = 0x1.8p48;
    static const double exp2_table[] = {
        1.0, 1.0442737824274138, 1.0905077326652577, 1.1387886347566916,
        1.189207115002721, 1.241857812073484, 1.2968395546510096, 1.3542555469368927,
        1.4142135623730951, 1.4768261459394993, 1.5422108254079407, 1.6104903319492543,
        1.681792830507429, 1.7562521603732995, 1.8340080864093424, 1.9152065613971474,
    };
    static const double coefficients[] = {
        0.0013889034377693012, 0.008333449724528355, 0.041666666664959766, 0.16666666665301144,
        0.5,
    };
#else
    const double rounding_bias = 0x1.8p52 + 1023;
    static const double coefficients[] = {
        2.510038549551032e-08, 2.7620088445409746e-07, 2.7557268459997064e-06, 2.4801521295954376e-05,
        0.00019841269863053618, 0.0013888888917213717, 0.008333333333330062, 0.04166666666662413,
        0.16666666666666669, 0.5000000000000001,
    };
#endif
    /* Adding `rounding_bias` rounds the exponent, and leaves it in the low mantissa bits. */
    vec shifted = rounding_bias - x * 1.4426950408889634, exponent = shifted - rounding_bias;
    vec r = exponent * -0.6931471805599453 - x, sum = broadcast(coefficients[0]);
    UNROLLED for (size_t k = 1; k < sizeof coefficients / sizeof *coefficients; k++)
        sum = sum * r + coefficients[k];
    sum = (sum * r + 1) * r + 1;
#if LANE_COUNT == 8
    sum *= _mm512_permutex2var_pd(load(exp2_table), (__m512i)shifted, load(exp2_table + 8));
    return _mm512_maskz_scalef_pd(_mm512_cmp_pd_mask(x, broadcast(700), _CMP_LT_OQ), sum, exponent);
#else
    return MASK_LANES(x < 700, sum * (vec)((uint_vec)shifted << 52));
#endif
}

/* log(x) for normal x > 0. With x = 2^exponent m and s = (m - 1) / (m + 1), log m is 2 atanh s. */
INLINE vec vec_log(vec x) {
    const uint64_t one = 0x3ff0000000000000, sqrt_half = 0x3fe6a09e667f3bcd;
    uint_vec biased_exponent = ((uint_vec)x + (one - sqrt_half)) >> 52;
    vec mantissa = (vec)((uint_vec)x + one - (biased_exponent << 52));
    vec exponent = (vec)(biased_exponent | 0x4330000000000000) - (0x1p52 + 1023);
    vec s = (mantissa - 1) / (mantissa + 1), square = s * s, sum = broadcast(2.0 / 19);
    UNROLLED for (int k = 17; k > 0; k -= 2) sum = sum * square + 2.0 / k;
    return exponent * 0.6931471805599453 + s * sum;
}

/* asinh(x), to a relative error of 1e-14. Near zero it is a series, since the logarithm cancels. */
INLINE vec vec_asinh(vec x) {
    uint_vec sign = (uint_vec)x & (uint64_t)1 << 63;
    vec size = vec_min((vec)((uint_vec)x ^ sign), broadcast(1e150));
    vec square = size * size, small = vec_min(square, broadcast(1));
    vec series = size * (1 + small * (-1.0 / 6 + small * (3.0 / 40 - small * (15.0 / 336))));
    vec result =
        MASK_LANES(size < 0.02, series) + MASK_LANES(size >= 0.02, vec_log(size + vec_sqrt(square + 1)));
    return (vec)((uint_vec)result ^ sign);
}
