/* Passes over tiles of a kernel matrix, for one precision. reference.py says what each computes. */

static void N(gaussian)(size_t n, size_t m, const REAL *dots, const REAL *left, const REAL *right, double scale,
                        REAL *out) {
    const REAL rate = scale * LOG2_E;
    for (size_t i = 0; i < n; i++, dots += m, out += m) {
        VEC run[4];
        size_t j = 0;
        for (; j + 4 * LANES <= m; j += 4 * LANES) {
            UNROLL for (size_t v = 0; v < 4; v++)
                run[v] = (AT(dots + j + v * LANES) - left[i] - AT(right + j + v * LANES)) * rate;
            N(decay)(run, 4);
            UNROLL for (size_t v = 0; v < 4; v++) AT(out + j + v * LANES) = run[v];
        }
        for (; j < m; j += LANES) {
            run[0] = (N(load)(dots + j, m - j) - left[i] - N(load)(right + j, m - j)) * rate;
            N(decay)(run, 1);
            N(store)(out + j, run[0], m - j);
        }
    }
}

INLINE void N(add_four)(const REAL **row, const REAL *weight, size_t j, size_t count, double *restrict out) {
    VEC sum = {0};
    UNROLL for (size_t r = 0; r < 4; r++) sum += weight[r] * N(load)(row[r] + j, count);
    for (size_t lane = 0; lane < count; lane++) out[j + lane] += sum[lane];
}

/* Only four terms meet in REAL; the running sum is a double. */
static void N(add_rows)(size_t n, size_t m, const REAL *table, const int64_t *rows, const double *weights,
                        double *restrict out) {
    for (size_t first = 0; first < n; first += 4) {
        const REAL *row[4];
        REAL weight[4];
        for (size_t r = 0; r < 4; r++) {
            row[r] = table + rows[MIN(first + r, n - 1)] * m;
            weight[r] = first + r < n ? weights[first + r] : 0;
        }
        size_t j = 0;
        for (; j + LANES <= m; j += LANES) N(add_four)(row, weight, j, LANES, out);
        if (j < m) N(add_four)(row, weight, j, m - j, out);
    }
}

static void N(gather)(size_t n, size_t m, const REAL *table, size_t width, const int64_t *rows,
                      const int64_t *columns, REAL *restrict out) {
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < m; j++) out[i * m + j] = table[rows[i] * width + columns[j]];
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
