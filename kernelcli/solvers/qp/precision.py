"""Solves one problem by iterative refinement: SMO runs in a cheap precision until the certifier accepts the result.

Each phase of SMO starts from the gradient that the certifier has just made accurate, and adds only the effect
of its own steps. It therefore solves for a correction, and its rounding error is proportional to that
correction instead of to β.
"""

import math

import numpy as np
from msgspec import Struct, structs

from kernelcli import backends
from kernelcli.solvers.budget import Budget, Progress, Status, no_progress
from kernelcli.solvers.method import Method
from kernelcli.solvers.qp import compiled, primal, smo
from kernelcli.solvers.qp.certify import certify, recompute
from kernelcli.solvers.qp.problem import Iterate, Problem
from kernelcli.solvers.qp.tidy import tidy
from kernelcli.system.resources import check_deadline, until

# A phase is useful if it brings the violation below this fraction of its lowest value so far.
_USEFUL_REDUCTION = 0.5
_USELESS_FLOAT64_PHASES = 3
# The factor by which tol is tightened when the error bounds alone prevent a certificate.
_TIGHTER_TOL = 0.1


class Solution(Struct, frozen=True):
    """The last iterate of one quadratic program, and why the solver stopped there."""

    iterate: Iterate
    status: Status


@np.errstate(all="ignore")
def solve(
    problem: Problem,
    method: Method,
    budget: Budget,
    warm: Iterate | None = None,
    progress: Progress = no_progress,
    *,
    verify: bool = False,
) -> Solution:
    """Solve the problem, and return the last iterate with its status.

    `warm` is a feasible iterate to start from, and is changed in place. With `verify`, the whole gradient is
    recomputed before each check of convergence, so that no row is accepted on its error bound alone.
    """
    iterate = _primal_start(problem, method, budget, warm, progress) or warm
    zeros = np.zeros(len(problem.linear))
    with until(budget.cutoff):
        start = zeros if problem.start is None else problem.start
        iterate = iterate or problem.iterate_at(start)
        status = _refine(problem, method, budget, iterate, progress, verify)
        # After a stall, the incrementally updated gradient is mostly rounding error.
        if status == "stalled":
            recompute(problem, iterate, np.arange(len(iterate.beta)))
        check_deadline()
        return Solution(iterate, status)
    # The cutoff interrupted the block. The multipliers are kept, but the gradient may be out of date, so
    # its error is unbounded.
    iterate = iterate or problem.iterate_at(zeros)
    iterate.error[:] = np.inf
    return Solution(iterate, "max_seconds")


def _primal_start(
    problem: Problem, method: Method, budget: Budget, warm: Iterate | None, progress: Progress
) -> Iterate | None:
    """Return the primal solver's result as a starting point for SMO, or None if that solver does not apply.

    Only its multipliers are used. The gradient is computed again from them.
    """
    is_planned = method.solver == "primal" and len(problem.linear) >= method.primal_from_rows
    if not is_planned or not primal.can_solve(problem):
        return None
    beta, steps = primal.solve(problem, budget, progress)
    iterate = problem.iterate_at(beta)
    iterate.iterations = steps + (warm.iterations if warm else 0)
    return iterate


def _refine(
    problem: Problem, method: Method, budget: Budget, iterate: Iterate, progress: Progress, verify: bool
) -> Status:
    """Alternate phases of SMO with certification, switching from float32 to float64 when progress stops."""
    all_rows = np.arange(len(iterate.beta))
    working = structs.replace(problem, matrix=problem.matrix.in_precision(iterate.precision))
    least_violation = problem.box.violation(iterate.beta, iterate.gradient)
    useless_phases = 0
    aim = budget
    run_phase = method.run_phase or (compiled.run_phase if backends.is_compiled() else smo.run_phase)
    while True:
        ending = run_phase(working, method, aim, iterate, progress)
        if ending == "optimal":
            tidy(working, method, iterate)
        if verify:
            recompute(working, iterate, all_rows)
        if ending in ("max_iterations", "max_seconds"):
            return ending
        if ending != "unbounded" and certify(working, iterate, budget.tol):
            return "converged"

        violation = problem.box.violation(iterate.beta, iterate.gradient)
        # β meets tol, but the error bounds use up the rest of the 2·tol, so aim for a smaller gap.
        if violation < budget.tol:
            aim = structs.replace(budget, tol=_TIGHTER_TOL * budget.tol)
        was_useful = violation < _USEFUL_REDUCTION * least_violation
        least_violation = min(least_violation, violation)
        if iterate.precision == "float32":
            if not was_useful or ending in ("no_gain", "unbounded"):
                working = structs.replace(problem, matrix=problem.matrix.in_precision("float64"))
                _reset_gradient(working, iterate)
                least_violation = math.inf
        elif ending == "unbounded":
            return "stalled" if problem.box.is_bounded else "not_separable"
        elif not was_useful:
            useless_phases += 1
            if useless_phases == _USELESS_FLOAT64_PHASES:
                return "stalled"


def _reset_gradient(problem: Problem, iterate: Iterate) -> None:
    """Recompute the gradient in the problem's precision, which removes the rounding errors of float32."""
    fresh = problem.iterate_at(iterate.beta)
    iterate.gradient = fresh.gradient
    iterate.error = fresh.error
    iterate.precision = fresh.precision
