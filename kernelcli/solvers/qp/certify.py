"""The certificate of convergence: proof that the KKT conditions hold to within 2·tol, whatever the rounding.

Nothing else calls a support vector machine converged. Every gradient entry comes with an error bound. An entry
whose bound keeps it on the right side of rho needs no more work, and the others are recomputed in float64. Where
even float64's bound is too wide to tell, as with huge multipliers or a tiny tol, they are recomputed in long double.
"""

import numpy as np

from kernelcli.arrays import FLOAT64_ROUNDOFF, Bools, Floats, Ints, Precision
from kernelcli.solvers.qp.problem import Box, Iterate, Problem

PROMISED_TOLS = 2
_PRECISIONS: tuple[Precision, ...] = ("float64", "longdouble")
_MOSTLY_TRUE = 1.5  # A violation is real if its error bounds raise it by less than this factor.
_SUM_DRIFT = 1e-8  # The rounding allowed in a group's sum, as a share of Σ|β|.


def are_proven(box: Box, start: Floats | None, iterate: Iterate, tol: Floats | float) -> Bools:
    """For each problem: whether it is feasible, and keeps the promise wherever in its bounds the true gradient is."""
    beta = iterate.beta
    moved = beta if start is None else beta - start
    drift = np.abs(box.spans.sum(moved))
    if box.group.any():
        drift += np.abs(box.spans.sum(moved * box.group))
    is_inside = box.spans.min((box.lower <= beta) & (beta <= box.upper))
    is_feasible = is_inside & (drift <= _SUM_DRIFT * box.spans.sum(np.abs(beta)))
    return is_feasible & (box.gaps(beta, iterate.gradient, iterate.error) <= PROMISED_TOLS * tol)


def certify(problem: Problem, iterate: Iterate, tol: float) -> bool:
    """Whether the iterate is proven optimal. Either way, its gradient is left accurate wherever that matters."""
    box = problem.box
    for precision in _PRECISIONS:
        stale = np.ones(len(iterate.beta), np.bool_)
        while not are_proven(box, problem.start, iterate, tol)[0]:
            rows = np.flatnonzero(stale & _might_violate(problem, iterate))
            if not len(rows):
                break
            recompute(problem, iterate, rows, precision)
            stale[rows] = False
        else:
            return True
        violation = box.violation(iterate.beta, iterate.gradient)
        worst = box.violation(iterate.beta, iterate.gradient, iterate.error)
        # The fault is in β, and not in the rounding.
        if violation > tol and worst < _MOSTLY_TRUE * violation:
            return False
    return False


def recompute(problem: Problem, iterate: Iterate, rows: Ints, precision: Precision = "float64") -> None:
    """Replace these entries of the gradient, and their bounds, from scratch."""
    matrix = problem.matrix.in_precision(precision)
    support = np.flatnonzero(iterate.beta)
    sums, error = matrix.bounded_product(rows, support, iterate.beta[support])
    iterate.gradient[rows] = problem.linear[rows] + sums
    iterate.error[rows] = error + FLOAT64_ROUNDOFF * (np.abs(sums) + np.abs(iterate.gradient[rows]))
    if precision == "longdouble":
        # The model will predict in float64. An optimum that its rounding would hide is not claimed.
        lengths = np.sqrt(np.abs(matrix.diagonal))
        iterate.error[rows] += 2 * FLOAT64_ROUNDOFF * np.linalg.norm(iterate.beta * lengths) * lengths[rows]


def _might_violate(problem: Problem, iterate: Iterate) -> Bools:
    """The variables that their error bounds cannot clear, which include every free one."""
    box = problem.box
    residual = iterate.gradient - box.spread(box.rho(iterate.beta, iterate.gradient))
    need_not_fall = (iterate.beta <= box.lower) | (residual < -iterate.error)
    need_not_rise = (iterate.beta >= box.upper) | (residual > iterate.error)
    return ~(need_not_fall & need_not_rise)
