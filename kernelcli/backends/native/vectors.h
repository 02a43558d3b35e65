/* SIMD helpers for one precision, on the vector extensions of GCC and Clang. See core.h. */

typedef REAL N(vec) __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));
typedef BITS N(mask) __attribute__((vector_size(VECTOR_BYTES)));

INLINE VEC N(splat)(REAL value) { return value - (VEC){0}; }
INLINE VEC N(pick)(MASK where, VEC yes, VEC no) { return (VEC)((where & (MASK)yes) | (~where & (MASK)no)); }

/* Compilers do not find the one-instruction forms of these two by themselves. */
INLINE VEC N(larger)(VEC a, VEC b) {
#ifdef __AVX2__
    return (VEC)N(AVX_MAX)(a, b);
#else
    return N(pick)(a > b, a, b);
#endif
}
INLINE VEC N(smaller)(VEC a, VEC b) {
#ifdef __AVX2__
    return (VEC)N(AVX_MIN)(a, b);
#else
    return N(pick)(a < b, a, b);
#endif
}

/* The next LANES values, or as many as are left with zeros after them. */
INLINE VEC N(load)(const REAL *from, size_t left) {
    if (left >= LANES) return AT(from);
    VEC part = {0};
    for (size_t lane = 0; lane < left; lane++) part[lane] = from[lane];
    return part;
}
INLINE void N(store)(REAL *to, VEC values, size_t left) {
    if (left >= LANES) AT(to) = values;
    else for (size_t lane = 0; lane < left; lane++) to[lane] = values[lane];
}

/* exp(min(x, 0)) to about one unit in the last place; zero where subnormals would slow later sums. */
INLINE VEC N(decay)(VEC x) {
    static const REAL taylor[] = {
        1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880,
        1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
    const int single = sizeof(REAL) == 4, degree = single ? 7 : 13, mantissa = single ? 23 : 52;
    const REAL rounder = 1.5 * ((int64_t)1 << mantissa);  /* adding it leaves an integer in the low bits */
    const REAL ln2_high = single ? 0.693359375 : 0.693145751953125;
    const REAL ln2_low = single ? -2.1219444005469057e-4 : 1.4286068203094173e-6;

    MASK matters = x > (REAL)(single ? -60 : -690);
    x = N(smaller)(x, (VEC){0});
    VEC shifted = x * (REAL)1.4426950408889634 + rounder, twos = shifted - rounder;
    VEC rest = x - twos * ln2_high - twos * ln2_low, sum = N(splat)(taylor[degree]);
    UNROLL for (int k = degree - 1; k >= 0; k--) sum = sum * rest + taylor[k];
    return (VEC)(((MASK)sum + ((MASK)shifted << mantissa)) & matters);
}
