/* The hot loops, compiled once for float (names ending _32) and once for double (_64). */

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __AVX2__
#include <immintrin.h>
#define VECTOR_BYTES 32
#define AVX_MAX_32 _mm256_max_ps
#define AVX_MAX_64 _mm256_max_pd
#define AVX_MIN_32 _mm256_min_ps
#define AVX_MIN_64 _mm256_min_pd
#else
#define VECTOR_BYTES 16
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#undef MIN
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define VEC N(vec)
#define MASK N(mask)
#define LANES (VECTOR_BYTES / sizeof(REAL))
#define PANEL (8 * LANES)
#define LOG2_E 1.4426950408889634
#define AT(pointer) (*(VEC *)(pointer))

enum { SQUARED, ABSOLUTE, CHI2, MINIMUM };  /* in the order of reference.TERMS */

static int has_avx2(void) {
#if defined(__x86_64__)
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
    return 0;
#endif
}

#define REAL float
#define BITS int32_t
#define N(name) name##_32
#include "vectors.h"
#include "smo.h"
#include "tiles.h"
#include "panels.h"
#undef REAL
#undef BITS
#undef N

#define REAL double
#define BITS int64_t
#define N(name) name##_64
#include "vectors.h"
#include "smo.h"
#include "tiles.h"
#include "panels.h"
#undef REAL
#undef BITS
#undef N

/* Lets the bindings write each call once: PICK(smo, pointer) is smo_32 or smo_64. */
#define PICK(name, pointer) _Generic(*(pointer), float: name##_32, double: name##_64)
#define smo_any(n, block, ...) PICK(smo, block)(n, block, __VA_ARGS__)
#define gaussian_any(n, m, dots, ...) PICK(gaussian, dots)(n, m, dots, __VA_ARGS__)
#define add_rows_any(n, m, table, ...) PICK(add_rows, table)(n, m, table, __VA_ARGS__)
#define gather_any(n, m, table, ...) PICK(gather, table)(n, m, table, __VA_ARGS__)
#define column_sums_any(metric, n, m, width, left, ...) PICK(column_sums, left)(metric, n, m, width, left, __VA_ARGS__)
