# The solver's entry: many problems on one matrix, each to its end, in one call without the GIL.

# As in solvers/qp/tidy.py.
cdef double EQUAL_GRADIENTS = 1e-11
cdef double EQUAL_VALUES = 1e-12


def solve_batch(Matrix matrix, job, queue, Rules rules, double seconds, report):
    """Work on a solvers.qp.compiled.Job until the queue is empty. Several threads may, each with its own matrix."""
    box = job.box
    cdef Solver solver = Solver(matrix, rules, box.spans.sizes.max() // job.copies, job.copies, seconds, report)
    cdef Problem *problem = &solver.problem
    cdef Py_ssize_t copies = job.copies, count = len(queue.problems), polished_up_to = job.polished_up_to
    cdef bint finds_duplicates = job.finds_duplicates
    cdef int64_t *tickets = integers(queue.taken)
    cdef const int64_t *numbers = integers(queue.problems)

    # One item for each problem.
    cdef const int64_t *starts = integers(box.spans.starts)
    cdef const int64_t *sizes = integers(box.spans.sizes)
    cdef const double *tols = doubles(job.tols)
    cdef const int64_t *step_limits = integers(job.step_limits)
    cdef int64_t *iterations = integers(job.iterations)
    cdef int64_t *additions = integers(job.additions)
    cdef int64_t *endings = integers(job.endings)
    cdef uint8_t *has_duplicates = <uint8_t *> data(job.has_duplicates, 1)

    # One item for each variable, the problems end to end.
    cdef const int64_t *rows = integers(job.rows)
    cdef const double *diagonal = doubles(job.diagonal)
    cdef const double *linear = doubles(job.linear)
    cdef const double *lower = doubles(box.lower)
    cdef const double *upper = doubles(box.upper)
    cdef const uint8_t *group = <uint8_t *> data(box.group, 1)
    cdef const double *start = doubles(job.start)
    cdef double *beta = doubles(job.beta)
    cdef double *gradient = doubles(job.gradient)
    cdef double *travel = doubles(job.travel)

    cdef Py_ssize_t ticket, number, at
    solver.share_each = 1.0 / count
    with nogil:
        while True:
            ticket = take_ticket(tickets)
            if ticket >= count:
                break
            number = numbers[ticket]
            at = starts[number]
            problem[0] = Problem(
                size=sizes[number], n_rows=sizes[number] // copies, rows=rows + at, diagonal=diagonal + at,
                linear=linear + at, lower=lower + at, upper=upper + at, group=group + at, tol=tols[number],
                step_limit=step_limits[number], beta=beta + at, gradient=gradient + at, travel=travel + at,
                iterations=iterations[number], additions=0)
            solver.share_before = ticket * solver.share_each
            endings[number] = solver.run(start + at if start else NULL)
            if endings[number] == OPTIMAL and problem.size <= polished_up_to:
                polish(solver)
            if endings[number] == OPTIMAL and finds_duplicates:
                has_duplicates[number] = has_duplicate_rows(solver)
            iterations[number] = problem.iterations
            additions[number] = problem.additions


cdef int polish(Solver solver) except -1 nogil:
    """Go to the exact answer, where Newton's step finds it."""
    solver.choose_all()
    solver.load_working_set(0)
    cdef double before = solver.working.gap()
    solver.working.newton.walk()
    solver.working.newton.walk()
    if solver.working.gap() < before:
        solver.accept_working_set()
    return 0


cdef int has_duplicate_rows(Solver solver) except -1 nogil:
    """Whether a support vector seems to coincide with another row in feature space, so that tidy.py has work."""
    cdef Problem *problem = &solver.problem
    cdef const Loops *loops = solver.matrix.loops
    cdef Py_ssize_t i, j, ties
    cdef double own, near
    for i in range(problem.size):
        if problem.beta[i] == 0:
            continue
        near = EQUAL_GRADIENTS * (1 + fabs(problem.gradient[i]))
        ties = 0
        for j in range(problem.size):
            ties += fabs(problem.gradient[j] - problem.gradient[i]) <= near
        if ties < 2:
            continue
        if problem.size > solver.working.capacity:
            return True
        solver.choose_all()
        solver.working.fetch(i)
        own = entry(loops, solver.working.block.rows[i], i)
        for j in range(problem.size):
            if j != i and problem.linear[j] == problem.linear[i] and fabs(problem.gradient[j] - problem.gradient[i]) <= near:
                if fabs(entry(loops, solver.working.block.rows[i], j) - own) <= EQUAL_VALUES * fabs(own):
                    return True
    return False
