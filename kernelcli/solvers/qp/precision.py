"""Solving a problem by iterative refinement: SMO in a cheap precision, corrected until the certifier agrees.

Each phase of SMO starts from the gradient that the certifier has just made accurate, and only adds the effect of
its own steps. So it solves for a correction, whose rounding is in proportion to the correction and not to β.
"""

import math

import numpy as np
from msgspec import Struct, structs

from kernelcli import backends
from kernelcli.resources import check_deadline, until
from kernelcli.solvers.budget import Budget, Progress, Status, no_progress
from kernelcli.solvers.method import Method
from kernelcli.solvers.qp import compiled, primal, smo
from kernelcli.solvers.qp.certify import certify, recompute
from kernelcli.solvers.qp.problem import Iterate, Problem
from kernelcli.solvers.qp.tidy import tidy

_CUT = 0.5  # A phase is of use if it leaves at most this share of the least violation so far.
_USELESS_FLOAT64_PHASES = 3
_CLOSER_AIM = 0.1


class Solution(Struct, frozen=True):
    iterate: Iterate
    status: Status


def solve(
    problem: Problem,
    method: Method,
    budget: Budget,
    warm: Iterate | None = None,
    progress: Progress = no_progress,
    *,
    verify: bool = False,
) -> Solution:
    """`warm` is a feasible iterate to go on from, which is changed in place.

    With `verify` no bound is relied on to clear a row: the whole gradient is recomputed before each verdict.
    """
    with np.errstate(all="ignore"):
        iterate = _primal_opening(problem, method, budget, warm, progress) or warm
        zeros = np.zeros(len(problem.linear))
        with until(budget.cutoff):
            start = zeros if problem.start is None else problem.start
            iterate = iterate or problem.iterate_at(start, problem.matrix)
            status = _refine(problem, method, budget, iterate, progress, verify)
            if status == "stalled":  # The steps' own account of the gradient is then mostly rounding.
                recompute(problem, iterate, np.arange(len(iterate.beta)))
            check_deadline()
            return Solution(iterate, status)
        # The multipliers are kept, but the gradient may lag behind them, so it has no bound.
        iterate = iterate or problem.iterate_at(zeros, problem.matrix)
        iterate.error[:] = np.inf
        return Solution(iterate, "max_seconds")


def _primal_opening(
    problem: Problem, method: Method, budget: Budget, warm: Iterate | None, progress: Progress
) -> Iterate | None:
    """A start for SMO, where the primal solver applies. It gives only multipliers, and is trusted with nothing."""
    is_planned = method.solver == "primal" and len(problem.linear) >= method.primal_from_rows
    found = primal.solve(problem, budget, progress) if is_planned and primal.can_solve(problem) else None
    if found is None:
        return None
    beta, steps = found
    iterate = problem.iterate_at(beta, problem.matrix)
    iterate.iterations = steps + (warm.iterations if warm else 0)
    return iterate


def _refine(
    problem: Problem, method: Method, budget: Budget, iterate: Iterate, progress: Progress, verify: bool
) -> Status:
    everyone = np.arange(len(iterate.beta))
    working = structs.replace(problem, matrix=problem.matrix.in_precision(iterate.precision))
    least_violation = problem.box.violation(iterate.beta, iterate.gradient)
    useless_phases = 0
    aim = budget
    run_phase = compiled.run_phase if backends.is_compiled() else smo.run_phase
    while True:
        ending = run_phase(working, method, aim, iterate, progress)
        if ending == "optimal":
            tidy(working, method, iterate)
        if verify:
            recompute(working, iterate, everyone)
        if ending in ("max_iterations", "max_seconds"):
            return ending
        if ending != "unbounded" and certify(working, iterate, budget.tol):
            return "converged"

        violation = problem.box.violation(iterate.beta, iterate.gradient)
        if violation < budget.tol:  # The error bound takes up so much of the promise that β must do better.
            aim = structs.replace(budget, tol=_CLOSER_AIM * budget.tol)
        was_of_use = violation < _CUT * least_violation
        least_violation = min(least_violation, violation)
        if iterate.precision == "float32":
            if not was_of_use or ending in ("no_gain", "unbounded"):
                working = structs.replace(problem, matrix=problem.matrix.in_precision("float64"))
                _restart(working, iterate)
                least_violation = math.inf
        elif ending == "unbounded":
            return "stalled" if problem.box.is_bounded else "not_separable"
        elif not was_of_use:
            useless_phases += 1
            if useless_phases == _USELESS_FLOAT64_PHASES:
                return "stalled"


def _restart(problem: Problem, iterate: Iterate) -> None:
    """Drop all of float32's rounding from the gradient."""
    fresh = problem.iterate_at(iterate.beta, problem.matrix)
    iterate.gradient = fresh.gradient
    iterate.error = fresh.error
    iterate.precision = fresh.precision
