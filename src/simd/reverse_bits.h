#pragma once

#include <stdint.h>

static inline uint32_t reverse_bits(uint32_t k) {
    k = (k >> 1 & 0x55555555) | (k & 0x55555555) << 1;
    k = (k >> 2 & 0x33333333) | (k & 0x33333333) << 2;
    k = (k >> 4 & 0x0f0f0f0f) | (k & 0x0f0f0f0f) << 4;
    return __builtin_bswap32(k);
}
