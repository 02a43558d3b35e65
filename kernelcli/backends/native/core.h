/* The types and macros of the vector loops. loops.h is included twice at the end: once for float, with names that
   end in _32, and once for double, with names that end in _64.

   A kernel matrix is computed between left-hand rows and right-hand rows. The loops use these terms:
   - A pack is a set of right-hand rows, copied into a layout that suits products (packs.h).
   - A panel is PANEL rows of a pack, which fill four vectors.
   - A line is one column of a panel.
   - A tile is the kernel values between up to TILE_ROWS left-hand rows and one panel (formulas.h). */

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "platform.h"
#include "crew.h"

#if defined(__AVX512F__)
#include <immintrin.h>
#define VECTOR_BYTES 64
#define X86(name) JOIN(_mm512_##name, SUFFIX)
#elif defined(__AVX2__)
#include <immintrin.h>
#define VECTOR_BYTES 32
#define X86(name) JOIN(_mm256_##name, SUFFIX)
#else
#define VECTOR_BYTES 16
#endif

/* The number of left rows that are multiplied with a panel at once. Each needs four registers for its sums, and the
   processor has 32 or 16. */
#if defined(__AVX512F__) || defined(__aarch64__)
#define ROWS_AT_ONCE 6
#elif defined(__AVX2__)
#define ROWS_AT_ONCE 3
#else
#define ROWS_AT_ONCE 2 /* without fused multiply-adds, the products need registers too */
#endif

#define INLINE static inline __attribute__((always_inline))
/* A hot loop in a function of its own has all the registers to itself. */
#define NOINLINE static __attribute__((noinline))
/* The count must cover the longest loop over sums, 4 * ROWS_AT_ONCE, or GCC keeps the sums in memory. */
#define UNROLL _Pragma("GCC unroll 32")
#undef MIN
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ROUND_UP(count, unit) (((count) + (unit) - 1) / (unit) * (unit))
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define VEC N(vec)
#define MASK N(mask)
#define AT(pointer) (*(VEC *)(pointer))
#define LANES (VECTOR_BYTES / sizeof(REAL))
#define PANEL (4 * LANES)
#define LOG2_E 1.4426950408889634

/* These follow reference.TERMS, reference.SHAPES and reference.DEPTH. */
enum { SQUARED, ABSOLUTE, CHI2, MINIMUM };
enum { DOT, POLYNOMIAL, GAUSSIAN, GAUSSIAN_OF_DIFFERENCES };
enum { DEPTH = 64 };

/* The C form of reference.Formula. */
typedef struct {
    int shape, degree;
    double gamma, coef0;
} Formula;

/* The C form of reference.Rows. `starts` and `columns` are CSR's arrays, and are NULL for dense rows. */
typedef struct {
    size_t width;
    const int32_t *starts, *columns;
    const void *values, *half_norms;
    const int64_t *places;
} Rows;

/* Where a sparse pack keeps one column: in `line`, or else in the inverted index from position `first` on. */
typedef struct {
    int32_t key, line, first, count; /* key is the column plus 1, and 0 marks an empty cell */
} Cell;

/* Right-hand rows, laid out for products (see packs.h). Its owner zeroes it first, and frees `memory` at the end. */
typedef struct {
    size_t count, n_lines, n_cells, width, bytes;
    void *memory, *lines, *half_norms, *posted_values;
    int32_t *posted_rows;
    Cell *cells;
} Pack;

/* The destination of kernel values. Row i is stored at rows[i] + offset. If `rows` is NULL, the values are instead
   weighted by each column of `weights` and added to sums[column] + offset. If `right_weights` is not NULL, the dot
   product of row i with right_weights + offset is also added to left_sums[i]. */
typedef struct {
    size_t offset, n_outputs;
    void **rows;
    const double *weights;
    double **sums;
    const void *right_weights;
    double *left_sums;
} Output;

/* A working set and its block of the matrix. rows[i] is NULL until fetch(owner, i) points it at a row that is padded
   with zeros. */
typedef struct {
    size_t count;
    double *gradient, *beta, *lower, *upper, *diagonal;
    uint8_t *group;
    void **rows, *owner;
    int (*fetch)(void *owner, size_t i);
    void *scratch; /* room for 7 padded rows */
} Block;

/* The loops of one precision, as a table, so that their callers need to be written only once. */
typedef struct {
    size_t itemsize;
    int64_t (*smo)(Block *, double, int64_t);
    int (*pack)(Pack *, const Rows *, const int64_t *, size_t);
    int (*evaluate)(const Formula *, const Rows *, const int64_t *, size_t, const Pack *, const Output *);
    void (*gaussian)(size_t, size_t, const void *, const void *, const void *, double, void *);
    void (*add_rows)(void **, const double *, size_t, size_t, size_t, double *);
    void (*add_picked)(void **, const double *, size_t, const int64_t *, size_t, double *);
    void (*pick)(const void *, const int64_t *, size_t, void *);
    void (*column_sums)(int, size_t, size_t, size_t, const void *, const void *, size_t, void *);
    void (*add_absolute_differences)(size_t, size_t, size_t, const void *, const void *, const void *, double *);
    void (*mirror)(void **, size_t, size_t, size_t);
    void (*complete)(void **, const int64_t *, size_t, const int64_t *, size_t, size_t, size_t);
} Loops;

/* These are indexed by a variable's CAN_RISE and CAN_FALL bits. An entry is infinite if the variable cannot move in
   that direction, so adding it replaces a branch. They are not set from Cython, because GCC 12.2 compiles such a
   copy wrongly for AVX-512. */
static const double RISE_BARRIER[4] = {INFINITY, 0, INFINITY, 0};
static const double FALL_BARRIER[4] = {INFINITY, INFINITY, 0, 0};

#define REAL float
#define BITS int32_t
#define SUFFIX _ps
#define N(name) name##_32
#include "loops.h"

#define REAL double
#define BITS int64_t
#define SUFFIX _pd
#define N(name) name##_64
#include "loops.h"

/* y += factor·x, on doubles that are padded to whole cache lines. */
INLINE void add_padded(size_t padded, double factor, const double *x, double *y) {
    for (size_t k = 0; k < padded; k += VECTOR_BYTES / sizeof(double))
        *(vec_64 *)(y + k) += factor * *(const vec_64 *)(x + k);
}
