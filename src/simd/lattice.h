/* Point k of the base-2 lattice sequence is frac(bitreverse32(k) z / 2^32), which is exact in wrapping
 * 32-bit arithmetic. */
#pragma once

#include "reverse_bits.h"
#include "simd.h"

static void generate_lattice(const uint32_t *z, ptrdiff_t d, uint32_t start, ptrdiff_t count, double *out) {
    /* An aligned batch of 2^m points is the first such batch plus a shift. Tables of that batch and of z
     * repeated give the inner loop a large trip count for any d. */
    enum { TABLE_SIZE = 2048 };
    uint32_t batch_size = 1, first_batch[TABLE_SIZE], repeated_z[TABLE_SIZE];
    while (2 * batch_size * d <= TABLE_SIZE && batch_size < count) batch_size *= 2;
    for (uint32_t k = 0; k < batch_size; k++)
        for (ptrdiff_t j = 0; j < d; j++) {
            first_batch[k * d + j] = reverse_bits(k) * z[j];
            repeated_z[k * d + j] = z[j];
        }
    for (uint32_t k = start, stop = start + (uint32_t)count; k < stop;) {
        uint32_t batch_start = k & -batch_size;
        uint32_t batch_stop = batch_start + batch_size < stop ? batch_start + batch_size : stop;
        uint32_t shift = reverse_bits(batch_start);
        /* Conversion to double is faster from a signed integer. */
        for (ptrdiff_t i = (k - batch_start) * d; i < (batch_stop - batch_start) * d; i++)
            *out++ = (int32_t)((first_batch[i] + shift * repeated_z[i]) ^ 0x80000000) * 0x1p-32 + 0.5;
        k = batch_stop;
    }
}
