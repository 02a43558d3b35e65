/* Passes over tiles of a kernel matrix, for one precision. reference.py says what each computes. */

INLINE VEC N(gaussian_at)(const REAL *dots, REAL left, const REAL *right, REAL scale, size_t count) {
    return N(decay)((N(load)(dots, count) - left - N(load)(right, count)) * scale);
}

static void N(gaussian)(size_t n, size_t m, const REAL *dots, const REAL *left, const REAL *right, double scale,
                        REAL *out) {
    for (size_t i = 0; i < n; i++, dots += m, out += m) {
        size_t j = 0;
        for (; j + 4 * LANES <= m; j += 4 * LANES) {
            VEC run[4];
            UNROLL for (size_t v = 0; v < 4; v++)
                run[v] = N(gaussian_at)(dots + j + v * LANES, left[i], right + j + v * LANES, scale, LANES);
            UNROLL for (size_t v = 0; v < 4; v++) AT(out + j + v * LANES) = run[v];
        }
        for (; j < m; j += LANES) N(store)(out + j, N(gaussian_at)(dots + j, left[i], right + j, scale, m - j), m - j);
    }
}

/* out[j] += sum of weights[i] * entry(i, j). Only four terms meet in REAL; the running sum is a double. */
#define ADD_FOUR_ROWS(ENTRY, count) do { \
        VEC sum = {0}; \
        UNROLL for (size_t r = 0; r < 4; r++) sum += weight[r] * (ENTRY(count)); \
        for (size_t lane = 0; lane < (count); lane++) out[j + lane] += sum[lane]; \
    } while (0)
#define SUM_ROWS(ROW_NUMBER, ENTRY) \
    for (size_t first = 0; first < n; first += 4) { \
        size_t number[4], j = 0; \
        REAL weight[4]; \
        for (size_t r = 0; r < 4; r++) { \
            const size_t i = MIN(first + r, n - 1); \
            number[r] = ROW_NUMBER; \
            weight[r] = first + r < n ? weights[i] : 0; \
        } \
        for (; j + LANES <= m; j += LANES) ADD_FOUR_ROWS(ENTRY, LANES); \
        if (j < m) ADD_FOUR_ROWS(ENTRY, m - j); \
    }

static void N(add_gaussian_rows)(size_t n, size_t m, const REAL *dots, const REAL *left, const REAL *right,
                                 double scale, const double *weights, double *restrict out) {
#define GAUSSIAN(count) N(gaussian_at)(dots + number[r] * m + j, left[number[r]], right + j, scale, count)
    SUM_ROWS(i, GAUSSIAN)
}

static void N(add_rows)(size_t n, size_t m, const REAL *table, const int64_t *rows, const double *weights,
                        double *restrict out) {
#define STORED(count) N(load)(table + number[r] * m + j, count)
    SUM_ROWS(rows[i], STORED)
}

static void N(gather)(size_t n, size_t m, const REAL *table, size_t width, const int64_t *rows,
                      const int64_t *columns, REAL *restrict out) {
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < m; j++) out[i * m + j] = table[rows[i] * width + columns[j]];
}

/* Dot products of CSR rows. A panel of right-hand rows is scattered over just the columns that it uses;
   every other column maps to slot 0, which stays zero. Returns -1 without memory. */
static int N(sparse_dots)(size_t n, const int32_t *starts, const int32_t *columns, const REAL *values, size_t m,
                          const int32_t *right_starts, const int32_t *right_columns, const REAL *right_values,
                          size_t width, REAL *out) {
    const size_t panel_rows = 8 * LANES;
    size_t most = 0;
    for (size_t j = 0; j < m; j += panel_rows)
        most = MAX(most, (size_t)(right_starts[MIN(j + panel_rows, m)] - right_starts[j]));
    int32_t *slot = (int32_t *)calloc(width + 1, sizeof(int32_t));
    REAL *panel = (REAL *)aligned_alloc(64, (MIN(most, width) + 1) * panel_rows * sizeof(REAL));
    const int failed = !slot || !panel;
    for (size_t first = 0; first < m && !failed; first += panel_rows) {
        const size_t count = MIN(panel_rows, m - first);
        int32_t used = 0;
        memset(panel, 0, panel_rows * sizeof(REAL));
        for (size_t j = 0; j < count; j++)
            for (int32_t e = right_starts[first + j]; e < right_starts[first + j + 1]; e++) {
                int32_t *place = slot + right_columns[e];
                if (!*place) memset(panel + (*place = ++used) * panel_rows, 0, panel_rows * sizeof(REAL));
                panel[*place * panel_rows + j] = right_values[e];
            }
        for (size_t i = 0; i < n; i++) {
            VEC sums[8] = {{0}};
            for (int32_t e = starts[i]; e < starts[i + 1]; e++) {
                const REAL *line = panel + slot[columns[e]] * panel_rows;
                UNROLL for (size_t v = 0; v < 8; v++) sums[v] += values[e] * AT(line + v * LANES);
            }
            UNROLL for (size_t v = 0; v < 8; v++)
                if (v * LANES < count) N(store)(out + i * m + first + v * LANES, sums[v], count - v * LANES);
        }
        for (int32_t e = right_starts[first]; e < right_starts[first + count]; e++) slot[right_columns[e]] = 0;
    }
    free(slot);
    free(panel);
    return -failed;
}

INLINE VEC N(term)(int metric, VEC x, VEC z) {
    VEC gap = x - z;
    switch (metric) {
    case SQUARED: return gap * gap;
    case ABSOLUTE: return N(larger)(gap, -gap);
    case CHI2: return N(pick)(x + z > 0, gap * gap / (x + z), (VEC){0});
    default: return N(smaller)(x, z);
    }
}

/* Sums of a term over columns. `right` is transposed, and padded to a multiple of 32 rows. */
INLINE void N(sum_terms)(int metric, size_t n, size_t m, size_t width, const REAL *left, const REAL *right, REAL *out) {
    const size_t stride = (m + 31) / 32 * 32;
    for (size_t j = 0; j < m; j += 4 * LANES)
        for (size_t i = 0; i < n; i++) {
            VEC sums[4] = {{0}};
            for (size_t d = 0; d < width; d++)
                UNROLL for (size_t v = 0; v < 4; v++)
                    sums[v] += N(term)(metric, N(splat)(left[i * width + d]), AT(right + d * stride + j + v * LANES));
            UNROLL for (size_t v = 0; v < 4; v++)
                if (j + v * LANES < m) N(store)(out + i * m + j + v * LANES, sums[v], m - j - v * LANES);
        }
}

static void N(column_sums)(int metric, size_t n, size_t m, size_t width, const REAL *left, const REAL *right, REAL *out) {
    /* A constant metric in each call takes the switch out of the inner loop. */
    if (metric == SQUARED) N(sum_terms)(SQUARED, n, m, width, left, right, out);
    else if (metric == ABSOLUTE) N(sum_terms)(ABSOLUTE, n, m, width, left, right, out);
    else if (metric == CHI2) N(sum_terms)(CHI2, n, m, width, left, right, out);
    else N(sum_terms)(MINIMUM, n, m, width, left, right, out);
}
