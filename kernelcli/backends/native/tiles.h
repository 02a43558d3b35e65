/* Loops over rows and tiles of a kernel matrix that are already in memory. */

/* Compute reference.gaussian on n rows of m dot products. */
static void N(gaussian)(size_t n, size_t m, const void *products, const void *left_halves, const void *right_halves,
                        double scale, void *values) {
    const REAL rate = scale * LOG2_E;
    const REAL *right = right_halves;
    for (size_t i = 0; i < n; i++) {
        const REAL left = ((const REAL *)left_halves)[i];
        const REAL *dots = (const REAL *)products + i * m;
        REAL *out = (REAL *)values + i * m;
        VEC run[4];
        size_t j = 0;
        for (; j + PANEL <= m; j += PANEL) {
            UNROLL for (size_t v = 0; v < 4; v++)
                run[v] = (AT(dots + j + v * LANES) - left - AT(right + j + v * LANES)) * rate;
            N(exp2)(run, 4);
            UNROLL for (size_t v = 0; v < 4; v++) AT(out + j + v * LANES) = run[v];
        }
        for (; j < m; j += LANES) {
            run[0] = (N(load)(dots + j, m - j) - left - N(load)(right + j, m - j)) * rate;
            N(exp2)(run, 1);
            N(store)(out + j, run[0], m - j);
        }
    }
}

/* Load the next eight rows and weights. If fewer are left, the last row is repeated with a weight of 0. */
INLINE void N(next_rows)(void **rows, const double *weights, size_t left, const REAL **row, REAL *weight) {
    for (size_t r = 0; r < SUMMED_AT_ONCE; r++) {
        row[r] = rows[MIN(r, left - 1)];
        weight[r] = r < left ? weights[r] : 0;
    }
}

/* Add the weighted rows to `out`, from column `start` to `stop`. Only eight terms at a time are summed in REAL. */
static void N(add_rows)(void **rows, const double *weights, size_t count, size_t start, size_t stop,
                        double *restrict out) {
    for (size_t first = 0; first < count; first += SUMMED_AT_ONCE) {
        const REAL *row[SUMMED_AT_ONCE];
        REAL weight[SUMMED_AT_ONCE];
        N(next_rows)(rows + first, weights + first, count - first, row, weight);
        for (size_t j = start; j < stop; j++) {
            REAL sum = 0;
            UNROLL for (size_t r = 0; r < SUMMED_AT_ONCE; r++) sum += weight[r] * row[r][j];
            out[j] += sum;
        }
    }
}

/* Do what add_rows does for the m columns `picks`, whose sums are out[0] to out[m - 1]. */
static void N(add_picked)(void **rows, const double *weights, size_t count, const int64_t *picks, size_t m,
                          double *restrict out) {
    for (size_t first = 0; first < count; first += SUMMED_AT_ONCE) {
        const REAL *row[SUMMED_AT_ONCE];
        REAL weight[SUMMED_AT_ONCE];
        N(next_rows)(rows + first, weights + first, count - first, row, weight);
        for (size_t j = 0; j < m; j++) {
            REAL sum = 0;
            UNROLL for (size_t r = 0; r < SUMMED_AT_ONCE; r++) sum += weight[r] * row[r][picks[j]];
            out[j] += sum;
        }
    }
}

/* Copy the m columns `picks` of one row. */
static void N(pick)(const void *row, const int64_t *picks, size_t m, void *restrict out) {
    for (size_t j = 0; j < m; j++) ((REAL *)out)[j] = ((const REAL *)row)[picks[j]];
}

/* Return one column's term, as in reference.TERMS. */
INLINE VEC N(term)(int term, VEC x, VEC z) {
    const VEC gap = x - z;
    if (term == SQUARED) return gap * gap;
    if (term == ABSOLUTE) return N(larger)(gap, -gap);
    if (term == CHI2) return N(blend)(x + z > 0, gap * gap / (x + z), (VEC){0});
    return N(smaller)(x, z);
}

/* Sum a term over the columns, for each pair of n left and m right rows. `right` is transposed, and its `stride` is
   a whole number of panels. */
INLINE void N(sum_terms)(int term, size_t n, size_t m, size_t width, const REAL *left, const REAL *right,
                         size_t stride, REAL *out) {
    for (size_t j = 0; j < m; j += PANEL)
        for (size_t i = 0; i < n; i++) {
            VEC sums[4] = {{0}};
            for (size_t d = 0; d < width; d++)
                UNROLL for (size_t v = 0; v < 4; v++)
                    sums[v] += N(term)(term, N(splat)(left[i * width + d]), AT(right + d * stride + j + v * LANES));
            UNROLL for (size_t v = 0; v < 4; v++)
                if (j + v * LANES < m) N(store)(out + i * m + j + v * LANES, sums[v], m - j - v * LANES);
        }
}

/* A constant term in each call takes the choice out of the inner loop. */
static void N(column_sums)(int term, size_t n, size_t m, size_t width, const void *left, const void *right,
                           size_t stride, void *out) {
    if (term == SQUARED) N(sum_terms)(SQUARED, n, m, width, left, right, stride, out);
    else if (term == ABSOLUTE) N(sum_terms)(ABSOLUTE, n, m, width, left, right, stride, out);
    else if (term == CHI2) N(sum_terms)(CHI2, n, m, width, left, right, stride, out);
    else N(sum_terms)(MINIMUM, n, m, width, left, right, stride, out);
}

/* Compute reference.add_absolute_differences for n left and m right rows. `right` is transposed. */
static void N(add_absolute_differences)(size_t n, size_t m, size_t width, const void *left, const void *right,
                                        const void *weights, double *out) {
    for (size_t d = 0; d < width; d++) {
        const REAL *column = (const REAL *)right + d * m;
        VEC sums[4] = {{0}};
        for (size_t i = 0; i < n; i++) {
            const REAL *row = (const REAL *)weights + i * m;
            const VEC x = N(splat)(((const REAL *)left)[i * width + d]);
            size_t j = 0;
            for (; j + PANEL <= m; j += PANEL)
                UNROLL for (size_t v = 0; v < 4; v++)
                    sums[v] += AT(row + j + v * LANES) * N(term)(ABSOLUTE, x, AT(column + j + v * LANES));
            for (; j < m; j += LANES)
                sums[0] += N(load)(row + j, m - j) * N(term)(ABSOLUTE, x, N(load)(column + j, m - j));
        }
        for (size_t lane = 0; lane < LANES; lane++)
            out[d] += sums[0][lane] + sums[1][lane] + sums[2][lane] + sums[3][lane];
    }
}

/* Set rows[j][i] = rows[i][j], for j from `start` to `stop` and i from `stop` to `count`. Unless `stop` is `count`,
   the range of j must be a whole number of vectors. */
static void N(mirror)(void **rows, size_t start, size_t stop, size_t count) {
    for (size_t i = stop; i < count; i += LANES)
        for (size_t j = start; j < stop; j += LANES) {
            VEC square[LANES];
            UNROLL for (size_t r = 0; r < LANES; r++) square[r] = AT((REAL *)rows[MIN(i + r, count - 1)] + j);
            N(transpose)(square);
            UNROLL for (size_t r = 0; r < LANES; r++) N(store)((REAL *)rows[j + r] + i, square[r], count - i);
        }
}

/* Complete the `new` rows of a symmetric block, from new[start] to before new[stop]. Each holds only its values
   against the other new rows, packed at its front. The `known` rows are already complete. */
static void N(complete)(void **rows, const int64_t *new, size_t n_new, const int64_t *known, size_t n_known,
                        size_t start, size_t stop) {
    for (size_t i = start; i < stop; i++) {
        REAL *row = rows[new[i]];
        for (size_t j = n_new; j-- > 0;) row[new[j]] = row[j]; /* backwards, since it spreads in place */
    }
    for (size_t j = 0; j < n_known; j++)
        for (size_t i = start; i < stop; i++)
            ((REAL *)rows[new[i]])[known[j]] = ((const REAL *)rows[known[j]])[new[i]];
}
