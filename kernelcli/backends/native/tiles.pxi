# The compiled forms of the functions in reference.py, which says what each computes. Each one checks the
# types, shapes and indices of its arrays.


def kernel_values(formula, left, right, out):
    cdef Space space = Space()
    cdef Output *output = <Output *> space.zeros(1, sizeof(Output))
    require(out.shape == (len(left.places), len(right.places)), "a value for each pair of rows")
    output.rows = space.rows_of(out, left.x.dtype.itemsize, space.numbers(0, len(out)), len(out))
    cdef int64_t end = len(out)
    evaluate_blocks(formula, left, right, &end, output, 1)


def add_kernel_sums(formula, left, right, weights, block_ends, block_outputs, out):
    cdef Space space = Space()
    cdef Py_ssize_t k, start = 0, n_blocks = len(block_ends), width = weights.shape[1]
    cdef const int64_t *ends = indices(block_ends, len(left.places) + 1)
    cdef const double *first_weight = doubles(weights, len(left.places) * width)
    cdef const int64_t *numbers = indices(block_outputs, len(out), n_blocks * width)
    require(out.shape[1] == len(right.places), "a sum for each right-hand row")
    cdef double **sums = <double **> space.rows_of(out, 8, numbers, n_blocks * width)
    cdef Output *outputs = <Output *> space.zeros(n_blocks, sizeof(Output))
    for k in range(n_blocks):
        require(ends[k] >= start, "blocks in order")
        outputs[k].n_outputs = width
        outputs[k].weights = first_weight + start * width
        outputs[k].sums = sums + k * width
        start = ends[k]
    evaluate_blocks(formula, left, right, ends, outputs, n_blocks)


def add_symmetric_sums(formula, rows, Py_ssize_t width, weights, out):
    cdef Space space = Space()
    cdef Py_ssize_t count = len(rows.places)
    require(0 <= width <= count and rows.x.dtype == np.float64, "a strip within rows of float64")
    cdef const double *factors = doubles(weights, count)
    cdef double *sums = doubles(out, count)
    # The square on the diagonal is computed whole. The rest of the strip also serves as its transpose.
    cdef int64_t *ends = [width, count]
    cdef Output *outputs = <Output *> space.zeros(2, sizeof(Output))
    outputs[0].n_outputs = outputs[1].n_outputs = 1
    outputs[0].sums = outputs[1].sums = &sums
    outputs[0].weights = factors
    outputs[1].weights = factors + width
    outputs[1].right_weights = memcpy(space.zeros(width + WIDEST_PANEL), factors, width * sizeof(double))
    outputs[1].left_sums = sums + width
    evaluate_blocks(formula, rows, rows[:width], ends, outputs, 2)


cdef evaluate_blocks(formula, left_rows, right_rows, const int64_t *ends, Output *outputs, Py_ssize_t n_blocks):
    """Evaluate every block of the left rows against the right rows. Each chunk of right rows is packed only once."""
    cdef const Loops *loops = loops_for(left_rows.x.dtype)
    cdef Formula shape = formula_of(formula)
    cdef PinnedRows left = PinnedRows(left_rows), right = PinnedRows(right_rows)
    require(left_rows.x.dtype == right_rows.x.dtype, "rows of one precision")
    require(left_rows.x.shape[1] == right_rows.x.shape[1], "rows of one width")
    require((left.rows.starts == NULL) == (right.rows.starts == NULL), "rows that are all dense or all sparse")
    cdef Space space = Space()
    cdef const int64_t *numbers = space.numbers(0, max(left.count, right.count))
    cdef Py_ssize_t piece, first, k, start, chunk = right.largest_chunk
    cdef Pack pack
    memset(&pack, 0, sizeof(Pack))
    try:
        with nogil:
            for piece in range(pieces_of(right.count, chunk)):
                first = piece * chunk
                checked(loops.pack(&pack, &right.rows, numbers + first, min(chunk, right.count - first)))
                for k in range(n_blocks):
                    start = ends[k - 1] if k else 0
                    outputs[k].offset = first
                    checked(loops.evaluate(&shape, &left.rows, numbers + start, ends[k] - start, &pack, &outputs[k]))
    finally:
        release(&pack)


def gaussian(dots, left, right, double scale, out):
    cdef const Loops *loops = loops_for(dots.dtype)
    cdef size_t n = dots.shape[0], m = dots.shape[1]
    cdef void *products = data(dots, loops.itemsize)
    cdef void *left_halves = data(left, loops.itemsize, "f", n)
    cdef void *right_halves = data(right, loops.itemsize, "f", m)
    cdef void *values = data(out, loops.itemsize, "f", n * m)
    with nogil:
        loops.gaussian(n, m, products, left_halves, right_halves, scale, values)


def add_rows(table, rows, weights, out):
    cdef const Loops *loops = loops_for(table.dtype)
    cdef Space space = Space()
    cdef size_t count = len(rows), width = table.shape[1]
    cdef void **starts = space.rows_of(table, loops.itemsize, indices(rows, len(table)), count)
    cdef const double *factors = doubles(weights, count)
    cdef double *sums = doubles(out, width)
    with nogil:
        loops.add_rows(starts, factors, count, 0, width, sums)


def gather(table, rows, columns, out):
    cdef const Loops *loops = loops_for(table.dtype)
    cdef Space space = Space()
    cdef size_t k, count = len(rows), width = len(columns)
    cdef void **starts = space.rows_of(table, loops.itemsize, indices(rows, len(table)), count)
    cdef const int64_t *picks = indices(columns, table.shape[1])
    cdef char *first = <char *> data(out, loops.itemsize, "f", count * width)
    with nogil:
        for k in range(count):
            loops.pick(starts[k], picks, width, first + k * width * loops.itemsize)


def column_sums(out, int term, left, right):
    cdef const Loops *loops = loops_for(out.dtype)
    cdef size_t n = len(left), m = len(right), width = left.shape[1]
    cdef size_t stride = pieces_of(m, WIDEST_PANEL) * WIDEST_PANEL
    padded = np.zeros((width, stride), right.dtype)
    padded[:, :m] = right.T
    cdef void *rows = data(left, loops.itemsize)
    cdef void *transposed = data(padded, loops.itemsize)
    cdef void *sums = data(out, loops.itemsize, "f", n * m)
    with nogil:
        loops.column_sums(term, n, m, width, rows, transposed, stride, sums)


def add_absolute_differences(left, right, weights, out):
    cdef const Loops *loops = loops_for(weights.dtype)
    cdef size_t n = len(left), m = len(right), width = left.shape[1]
    transposed = np.ascontiguousarray(right.T)
    cdef void *rows = data(left, loops.itemsize, "f", n * width)
    cdef void *columns = data(transposed, loops.itemsize, "f", m * width)
    cdef void *factors = data(weights, loops.itemsize, "f", n * m)
    cdef double *sums = doubles(out, width)
    with nogil:
        loops.add_absolute_differences(n, m, width, rows, columns, factors, sums)


def summarise_columns(x, weights, sums, low, high):
    cdef Py_ssize_t i, j, count = len(x), width = x.shape[1]
    cdef const double *row = doubles(x, count * width)
    cdef const double *factors = doubles(weights, count)
    cdef double *totals = doubles(sums, width)
    cdef double *lowest = doubles(low, width)
    cdef double *highest = doubles(high, width)
    cdef double value, factor
    with nogil:
        for i in range(count):
            factor = factors[i]
            for j in range(width):
                value = row[j]
                totals[j] += factor * value
                lowest[j] = value if value < lowest[j] else lowest[j]
                highest[j] = value if value > highest[j] else highest[j]
            row += width
