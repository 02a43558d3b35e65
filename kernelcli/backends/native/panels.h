/* Dot products of sparse or narrow rows, for one precision. PANEL right-hand rows at a time are transposed
   into a panel, so that a left-hand row meets them all in eight registers. */

typedef struct {
    size_t count;
    const int32_t *starts, *columns;  /* as in CSR; both NULL for dense rows */
    const REAL *values;
} N(rows);

typedef struct {
    size_t width;
    int32_t *slot;  /* Sparse panels hold only the columns in use. The others map to line 0, which stays zero. */
    REAL *lines;
} N(panel);

static int N(open_panel)(N(panel) *panel, N(rows) right, size_t width) {
    size_t most = right.starts ? 0 : width;
    for (size_t j = 0; right.starts && j < right.count; j += PANEL)
        most = MAX(most, (size_t)(right.starts[MIN(j + PANEL, right.count)] - right.starts[j]));
    panel->width = width;
    panel->slot = (int32_t *)calloc(right.starts ? width + 1 : 1, sizeof(int32_t));
    panel->lines = (REAL *)aligned_alloc(64, (MIN(most, width) + 1) * PANEL * sizeof(REAL));
    return panel->slot && panel->lines;
}

INLINE void N(fill_panel)(N(panel) *panel, N(rows) right, size_t first, size_t count, REAL scale) {
    const size_t line_bytes = PANEL * sizeof(REAL);
    if (!right.starts) {
        if (count < PANEL) memset(panel->lines, 0, panel->width * line_bytes);
        for (size_t j = 0; j < count; j++)
            for (size_t d = 0; d < panel->width; d++)
                panel->lines[d * PANEL + j] = scale * right.values[(first + j) * panel->width + d];
        return;
    }
    if (first)
        for (int32_t e = right.starts[first - PANEL]; e < right.starts[first]; e++) panel->slot[right.columns[e]] = 0;
    int32_t used = 0;
    memset(panel->lines, 0, line_bytes);
    for (size_t j = 0; j < count; j++)
        for (int32_t e = right.starts[first + j]; e < right.starts[first + j + 1]; e++) {
            int32_t *slot = panel->slot + right.columns[e];
            if (!*slot) memset(panel->lines + (*slot = ++used) * PANEL, 0, line_bytes);
            panel->lines[*slot * PANEL + j] = scale * right.values[e];
        }
}

INLINE void N(add_dots)(VEC *sums, const N(panel) *panel, N(rows) left, size_t i) {
    if (!left.starts)
        for (size_t d = 0; d < panel->width; d++)
            UNROLL for (size_t v = 0; v < 8; v++)
                sums[v] += left.values[i * panel->width + d] * AT(panel->lines + d * PANEL + v * LANES);
    else
        for (int32_t e = left.starts[i]; e < left.starts[i + 1]; e++) {
            const REAL *line = panel->lines + panel->slot[left.columns[e]] * PANEL;
            UNROLL for (size_t v = 0; v < 8; v++) sums[v] += left.values[e] * AT(line + v * LANES);
        }
}

/* Both return -1 without memory. */
static int N(sparse_dots)(N(rows) left, N(rows) right, size_t width, REAL *out) {
    N(panel) panel;
    const int opened = N(open_panel)(&panel, right, width);
    for (size_t first = 0; opened && first < right.count; first += PANEL) {
        const size_t count = MIN(PANEL, right.count - first);
        N(fill_panel)(&panel, right, first, count, 1);
        for (size_t i = 0; i < left.count; i++) {
            VEC sums[8] = {{0}};
            N(add_dots)(sums, &panel, left, i);
            UNROLL for (size_t v = 0; v < 8; v++)
                if (v * LANES < count) N(store)(out + i * right.count + first + v * LANES, sums[v], count - v * LANES);
        }
    }
    free(panel.slot);
    free(panel.lines);
    return opened - 1;
}

static int N(add_gaussian_sums)(N(rows) left, N(rows) right, size_t width, const REAL *left_halves,
                                const REAL *right_halves, double scale, const double *weights, double *out) {
    N(panel) panel;
    const int opened = N(open_panel)(&panel, right, width);
    const REAL rate = scale * LOG2_E;
    for (size_t first = 0; opened && first < right.count; first += PANEL) {
        const size_t count = MIN(PANEL, right.count - first);
        _Alignas(64) REAL offsets[PANEL] = {0}, recent[PANEL] = {0};
        double totals[PANEL] = {0};
        N(fill_panel)(&panel, right, first, count, rate);
        for (size_t j = 0; j < count; j++) offsets[j] = -rate * right_halves[first + j];
        for (size_t i = 0; i < left.count; i++) {
            VEC sums[8];
            UNROLL for (size_t v = 0; v < 8; v++) sums[v] = AT(offsets + v * LANES) - rate * left_halves[i];
            N(add_dots)(sums, &panel, left, i);
            N(decay)(sums, 4);
            N(decay)(sums + 4, 4);
            UNROLL for (size_t v = 0; v < 8; v++) AT(recent + v * LANES) += (REAL)weights[i] * sums[v];
            if (i % 8 == 7 || i + 1 == left.count)  /* Only a few terms meet in REAL. */
                for (size_t j = 0; j < PANEL; j++) totals[j] += recent[j], recent[j] = 0;
        }
        for (size_t j = 0; j < count; j++) out[first + j] += totals[j];
    }
    free(panel.slot);
    free(panel.lines);
    return opened - 1;
}
