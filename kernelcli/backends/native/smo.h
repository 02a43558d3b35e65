/* SMO steps on one block, for one precision. reference.smo states the same algorithm in NumPy. */

typedef struct { size_t index; REAL value; } N(choice);

INLINE N(choice) N(best_lane)(VEC values, VEC starts) {
    N(choice) best = {(size_t)starts[0], values[0]};
    for (size_t lane = 1; lane < LANES; lane++) {
        int better = values[lane] > best.value;
        best.index = better ? (size_t)starts[lane] + lane : best.index;
        best.value = better ? values[lane] : best.value;
    }
    return best;
}

/* Apply a step to the gradient, then find the variable that most wants to rise, and the gap.
   The barriers are 0 where a variable may move that way and infinite where not, so nothing branches. */
INLINE N(choice) N(step_and_scan)(size_t size, REAL *gradient, const REAL *row_i, const REAL *row_j, REAL step,
                                  const REAL *rise_barrier, const REAL *fall_barrier) {
    VEC rise = N(splat)(-INFINITY), fall = rise, start = {0}, rise_start = {0};
    for (size_t k = 0; k < size; k += LANES, start += (REAL)LANES) {
        VEC g = AT(gradient + k) += step * (AT(row_i + k) - AT(row_j + k));
        VEC wish = -g - AT(rise_barrier + k);
        rise_start = N(larger)(rise_start, (VEC)((wish > rise) & (MASK)start));
        rise = N(larger)(wish, rise);
        fall = N(larger)(g - AT(fall_barrier + k), fall);
    }
    N(choice) best = N(best_lane)(rise, rise_start);
    best.value += N(best_lane)(fall, start).value;
    return best;
}

/* Second-order selection: the partner of i whose unclipped step gains most. */
INLINE N(choice) N(best_partner)(size_t size, size_t i, const REAL *gradient, const REAL *row_i,
                                 const REAL *diagonal, const REAL *flat, const REAL *fall_barrier) {
    VEC best = {0}, start = {0}, best_start = {0};
    for (size_t k = 0; k < size; k += LANES, start += (REAL)LANES) {
        VEC slope = N(larger)(AT(gradient + k) - gradient[i] - AT(fall_barrier + k), (VEC){0});
        VEC curvature = N(larger)(AT(diagonal + k) + diagonal[i] - 2 * AT(row_i + k), AT(flat + k) + flat[i]);
        VEC gain = slope * slope / curvature;
        best_start = N(larger)(best_start, (VEC)((gain > best) & (MASK)start));
        best = N(larger)(gain, best);
    }
    return N(best_lane)(best, best_start);
}

/* Whole vectors read past the end of a row, which is harmless except at the end of the block. */
INLINE const REAL *N(padded_row)(const REAL *block, size_t n, size_t size, size_t i, REAL *spare) {
    return i * n + size <= n * n ? block + i * n : (const REAL *)memcpy(spare, block + i * n, n * sizeof(REAL));
}

/* Returns the number of steps taken, or -1 without memory. */
static int64_t N(smo)(size_t n, const REAL *block, double *gradient_io, double *beta, const double *lower,
                      const double *upper, const uint8_t *group, double target, int64_t max_steps) {
    const size_t size = (n + LANES - 1) / LANES * LANES;
    REAL *space = (REAL *)calloc(9 * size + LANES, sizeof(REAL));
    if (!space) return -1;
    REAL *gradient = space + (-(uintptr_t)space % VECTOR_BYTES) / sizeof(REAL);
    REAL *diagonal = gradient + size, *flat = diagonal + size, *spare = flat + size;
    REAL *rise_barrier = spare + 2 * size, *fall_barrier = rise_barrier + 2 * size;  /* a row a group */
#define SET_BARRIERS(k) \
    rise_barrier[group[k] * size + k] = beta[k] < upper[k] ? 0 : INFINITY; \
    fall_barrier[group[k] * size + k] = beta[k] > lower[k] ? 0 : INFINITY

    int two_groups = 0;
    for (size_t k = 0; k < 4 * size; k++) rise_barrier[k] = INFINITY;
    for (size_t k = 0; k < n; k++) {
        gradient[k] = gradient_io[k];
        diagonal[k] = block[k * n + k];
        flat[k] = sizeof(REAL) == 4 ? FLT_EPSILON * fabs(diagonal[k]) + 1e-30 : DBL_EPSILON * fabs(diagonal[k]) + 1e-100;
        two_groups |= group[k];
        SET_BARRIERS(k);
    }

    const REAL *row_i = spare, *row_j = spare;
    double step = 0;
    int64_t steps = 0;
    for (;; steps++) {
        N(choice) first = N(step_and_scan)(size, gradient, row_i, row_j, step, rise_barrier, fall_barrier);
        if (two_groups) {
            N(choice) other = N(step_and_scan)(size, gradient, row_i, row_i, 0, rise_barrier + size, fall_barrier + size);
            if (other.value > first.value) first = other;
        }
        if (!(first.value > target) || steps == max_steps) break;
        const size_t i = first.index;
        row_i = N(padded_row)(block, n, size, i, spare);
        N(choice) second = N(best_partner)(size, i, gradient, row_i, diagonal, flat, fall_barrier + group[i] * size);
        if (!(second.value > 0)) break;
        const size_t j = second.index;
        row_j = N(padded_row)(block, n, size, j, spare + size);

        const double room_i = upper[i] - beta[i], room_j = beta[j] - lower[j];
        const double curvature = MAX((double)diagonal[i] + diagonal[j] - 2.0 * row_i[j], flat[i] + flat[j]);
        step = MIN(((double)gradient[j] - gradient[i]) / curvature, MIN(room_i, room_j));
        beta[i] = step == room_i ? upper[i] : MIN(beta[i] + step, upper[i]);
        beta[j] = step == room_j ? lower[j] : MAX(beta[j] - step, lower[j]);
        SET_BARRIERS(i);
        SET_BARRIERS(j);
    }
#undef SET_BARRIERS
    for (size_t k = 0; k < n; k++) gradient_io[k] = gradient[k];
    free(space);
    return steps;
}
