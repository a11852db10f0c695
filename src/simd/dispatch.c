/* Selects the SIMD level at run time. */
#include <stdlib.h>
#include <string.h>

#include "lapack.h"
#include "loops.h"

extern const SimdDispatchTable simd_baseline, simd_avx2, simd_avx512;

const SimdDispatchTable *simd = &simd_baseline;
LapackTable scipy_lapack;

int select_simd_level(void) {
    const char *max_level = getenv("STATLSSVM_SIMD");
    int allows_avx512 = !max_level || !*max_level || !strcmp(max_level, "avx512");
    int allows_avx2 = allows_avx512 || !strcmp(max_level, "avx2");
    if (!allows_avx2 && strcmp(max_level, "baseline")) return -1;
#ifdef __x86_64__
    if (allows_avx2 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) simd = &simd_avx2;
    if (allows_avx512 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        simd = &simd_avx512;
#endif
    return 0;
}
