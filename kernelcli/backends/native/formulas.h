/* Kernel values between left-hand rows and a pack. A tile is some left rows by one panel, four vectors a row. It is
   filled with products, turned into kernel values, and stored or summed, all without leaving the first-level cache. */

#ifndef TILE_ROWS
#define TILE_ROWS 48
#define SUMMED_AT_ONCE 8
#endif

/* Dot products, or squared distances, of `count` dense rows. Summing DEPTH columns at a time limits the rounding. */
INLINE void N(multiply)(const int count, const int subtract, const REAL **left, size_t width, const REAL *lines,
                        VEC *tile) {
    size_t start = 0;
    do {
        const size_t stop = MIN(start + DEPTH, width);
        VEC sums[ROWS_AT_ONCE][4];
        UNROLL for (int r = 0; r < count; r++)
            UNROLL for (int v = 0; v < 4; v++) sums[r][v] = (VEC){0};
        for (size_t d = start; d < stop; d++)
            UNROLL for (int r = 0; r < count; r++)
                UNROLL for (int v = 0; v < 4; v++) {
                    const VEC line = AT(lines + d * PANEL + v * LANES);
                    sums[r][v] += subtract ? (line - left[r][d]) * (line - left[r][d]) : line * left[r][d];
                }
        if (start)
            UNROLL for (int k = 0; k < 4 * count; k++) sums[k / 4][k % 4] += tile[k];
        UNROLL for (int k = 0; k < 4 * count; k++) tile[k] = sums[k / 4][k % 4];
        start = stop;
    } while (start < width);
}

/* Each call of `multiply` has constant arguments, so that its sums stay in registers. */
static void N(dense_tile)(int subtract, const REAL **left, size_t count, size_t width, const REAL *lines, VEC *tile) {
    size_t r = 0;
    if (subtract) {
        for (; r < count; r++) N(multiply)(1, 1, left + r, width, lines, tile + 4 * r);
        return;
    }
    for (; r + ROWS_AT_ONCE <= count; r += ROWS_AT_ONCE)
        N(multiply)(ROWS_AT_ONCE, 0, left + r, width, lines, tile + 4 * r);
    for (; r + 2 <= count; r += 2) N(multiply)(2, 0, left + r, width, lines, tile + 4 * r);
    if (r < count) N(multiply)(1, 0, left + r, width, lines, tile + 4 * r);
}

/* Sparse left rows, matched with a pack: their entries that meet lines, and their products with all the postings. */
typedef struct {
    size_t ends[TILE_ROWS + 1];
    int32_t *lines;
    REAL *values, *posted_dots;
} N(Matched);

/* Match `count` rows. `matched` has room for their entries, and for a padded row of products each. */
static void N(match)(N(Matched) *matched, const Rows *left, const int64_t *which, size_t count, const Pack *pack) {
    const size_t padded = ROUND_UP(pack->count, PANEL);
    size_t kept = 0;
    matched->ends[0] = 0;
    for (size_t r = 0; r < count; r++) {
        REAL *dots = memset(matched->posted_dots + r * padded, 0, padded * sizeof(REAL));
        const int32_t *start = left->starts + left->places[which[r]];
        for (int32_t e = start[0]; e < start[1]; e++) {
            const Cell cell = *cell_of(pack, left->columns[e]);
            const REAL value = ((const REAL *)left->values)[e];
            matched->lines[kept] = cell.line;
            matched->values[kept] = value;
            kept += cell.line >= 0;
            for (int32_t p = cell.first; p < cell.first + cell.count; p++)
                dots[pack->posted_rows[p]] += value * ((const REAL *)pack->posted_values)[p];
        }
        matched->ends[r + 1] = kept;
    }
}

/* Dot products of matched rows with the panel that starts at row `first` of the pack. */
static void N(sparse_tile)(const N(Matched) *matched, size_t count, const Pack *pack, size_t first, VEC *tile) {
    const REAL *lines = N(entry_of)(pack, first, 0);
    for (size_t r = 0; r < count; r++) {
        const REAL *dots = matched->posted_dots + r * ROUND_UP(pack->count, PANEL) + first;
        VEC sums[4];
        UNROLL for (int v = 0; v < 4; v++) sums[v] = AT(dots + v * LANES);
        for (size_t e = matched->ends[r]; e < matched->ends[r + 1]; e++) {
            const REAL *line = lines + matched->lines[e] * PANEL;
            UNROLL for (int v = 0; v < 4; v++) sums[v] += matched->values[e] * AT(line + v * LANES);
        }
        UNROLL for (int v = 0; v < 4; v++) tile[4 * r + v] = sums[v];
    }
}

/* Raise four vectors to a whole power, by repeated squaring. */
INLINE void N(raise)(VEC *x, int degree) {
    const VEC base[4] = {x[0], x[1], x[2], x[3]};
    for (int bit = 30 - __builtin_clz(degree); bit >= 0; bit--)
        UNROLL for (int v = 0; v < 4; v++) x[v] = degree >> bit & 1 ? x[v] * x[v] * base[v] : x[v] * x[v];
}

/* Turn a tile of products into kernel values. `left` and `right` are half squared norms. */
static void N(apply)(Formula formula, const REAL *left, const REAL *right, size_t count, VEC *tile) {
    const REAL rate = formula.gamma * LOG2_E;
    for (size_t r = 0; r < count && formula.shape != DOT; r++, tile += 4) {
        VEC x[4];
        if (formula.shape == POLYNOMIAL) {
            UNROLL for (int v = 0; v < 4; v++) x[v] = tile[v] * (REAL)formula.gamma + (REAL)formula.coef0;
            N(raise)(x, formula.degree);
        } else if (formula.shape == GAUSSIAN) {
            UNROLL for (int v = 0; v < 4; v++) x[v] = (tile[v] - left[r] - AT(right + v * LANES)) * (2 * rate);
            N(exp2)(x, 4);
        } else {
            UNROLL for (int v = 0; v < 4; v++) x[v] = tile[v] * -rate;
            N(exp2)(x, 4);
        }
        UNROLL for (int v = 0; v < 4; v++) tile[v] = x[v];
    }
}

/* Add the weighted rows of a tile to `width` doubles. Summing in two stages limits the rounding. */
static void N(add_tile)(const VEC *tile, size_t count, const double *weights, size_t stride, size_t width,
                        double *restrict out) {
    VEC total[4] = {{0}};
    for (size_t first = 0; first < count; first += SUMMED_AT_ONCE) {
        VEC part[4] = {{0}};
        for (size_t r = first; r < MIN(first + SUMMED_AT_ONCE, count); r++)
            UNROLL for (int v = 0; v < 4; v++) part[v] += (REAL)weights[r * stride] * tile[4 * r + v];
        UNROLL for (int v = 0; v < 4; v++) total[v] += part[v];
    }
    REAL sums[PANEL];
    memcpy(sums, total, sizeof sums);
    if (width == PANEL)
        for (size_t j = 0; j < PANEL; j++) out[j] += sums[j];
    else
        for (size_t j = 0; j < width; j++) out[j] += sums[j];
}

/* Store or sum a tile of `width` columns, whose corner is at `row` and `column`. */
static void N(deliver)(const Output *output, const VEC *tile, size_t row, size_t count, size_t column, size_t width) {
    column += output->offset;
    for (size_t r = 0; output->rows && r < count; r++)
        for (size_t j = 0; j < width; j += LANES)
            N(store)((REAL *)output->rows[row + r] + column + j, tile[4 * r + j / LANES], width - j);
    for (size_t k = 0; !output->rows && k < output->n_outputs; k++) {
        const double *weights = output->weights + row * output->n_outputs + k;
        N(add_tile)(tile, count, weights, output->n_outputs, width, output->sums[k] + column);
    }
}

/* The left rows from `row` on, a tile's worth, against the whole pack. */
static void N(evaluate_strip)(const Formula *formula, const Rows *left, const int64_t *which, size_t row, size_t count,
                              const N(Matched) *matched, const Pack *pack, const Output *output) {
    _Alignas(64) VEC tile[4 * TILE_ROWS];
    const REAL *rows[TILE_ROWS];
    REAL half_norms[TILE_ROWS];
    for (size_t r = 0; r < count; r++) {
        const int64_t place = left->places[which[row + r]];
        rows[r] = matched ? NULL : (const REAL *)left->values + place * left->width;
        half_norms[r] = left->half_norms ? ((const REAL *)left->half_norms)[place] : 0;
    }
    const int subtract = formula->shape == GAUSSIAN_OF_DIFFERENCES;
    for (size_t first = 0; first < pack->count; first += PANEL) {
        if (matched) N(sparse_tile)(matched, count, pack, first, tile);
        else N(dense_tile)(subtract, rows, count, left->width, N(entry_of)(pack, first, 0), tile);
        N(apply)(*formula, half_norms, (const REAL *)pack->half_norms + first, count, tile);
        N(deliver)(output, tile, row, count, first, MIN(PANEL, pack->count - first));
    }
}

/* K(the left rows `which`, the pack). Returns -1 without memory. */
static int N(evaluate)(const Formula *formula, const Rows *left, const int64_t *which, size_t count, const Pack *pack,
                       const Output *output) {
    for (size_t row = 0; row < count; row += TILE_ROWS) {
        const size_t rows = MIN(TILE_ROWS, count - row);
        if (!left->starts) {
            N(evaluate_strip)(formula, left, which, row, rows, NULL, pack, output);
            continue;
        }
        size_t entries = 1;
        for (size_t r = row; r < row + rows; r++) {
            const int32_t *start = left->starts + left->places[which[r]];
            entries += start[1] - start[0];
        }
        const size_t dots = rows * ROUND_UP(pack->count, PANEL);
        N(Matched) matched;
        matched.posted_dots = aligned_alloc(64, ROUND_UP((dots + 2 * entries) * sizeof(REAL), 64));
        if (!matched.posted_dots) return -1;
        matched.values = matched.posted_dots + dots;
        matched.lines = (int32_t *)(matched.values + entries);
        N(match)(&matched, left, which + row, rows, pack);
        N(evaluate_strip)(formula, left, which, row, rows, &matched, pack, output);
        free(matched.posted_dots);
    }
    return 0;
}
