"""Solves a RidgeSystem from products with the kernel matrix, by preconditioned conjugate gradients."""

import math

import numpy as np
from msgspec import Struct

from kernelcli.solvers.budget import Budget, Progress, Status
from kernelcli.solvers.linear import vecchia
from kernelcli.solvers.linear.conjugate import Operator, conjugate_steps
from kernelcli.solvers.linear.pivoted import (
    INDEFINITE_FROM,
    LEAST_SHIFT,
    PivotedCholesky,
    ProductMatrix,
    factoring_cost,
)
from kernelcli.solvers.linear.ridge_system import RidgeSystem
from kernelcli.system.arrays import FLOAT64_ROUNDOFF, Floats
from kernelcli.system.resources import until

_MOST_STEPS = 2000
_VECTORS = 16  # The solver and a product hold about this many arrays of the targets' size.
_SHARE_OF_FACTOR = 0.2  # The share of the progress bar that the preconditioner gets.
_JUDGED_FROM_STEPS = 8
# Rounding alone leaves a residual of about roundoff · √rows · the largest diagonal entry · ‖x‖. The recurrence aims
# at the first of these multiples of that, and the true residual may be the second.
_ROUNDINGS_AIMED_AT = 0.25
_ROUNDINGS_ALLOWED = 8
_MOST_ROUNDING = 1e-4  # A relative residual above this is never converged, even if rounding accounts for it.


class RidgeSolution(Struct, kw_only=True):
    """The coefficients and the intercept that `solve_kernel_ridge` found, and how it ended."""

    a: Floats
    bias: Floats
    status: Status
    steps: int = 0
    # The true relative residual, unless the time ran out before it was computed.
    residual: float | None = None
    is_indefinite: bool = False  # Whether K + penalty/weight turned out to have a negative eigenvalue.


def solve_kernel_ridge(
    matrix: ProductMatrix,
    system: RidgeSystem,
    budget: Budget,
    seed: int,
    progress: Progress,
    may_factor: bool,
) -> RidgeSolution | None:
    """Solve the system to a relative residual of `budget.tol`, or as nearly as float64 can tell.

    With `may_factor`, return None as soon as factoring the matrix looks quicker, or if the iteration fails.
    """
    count, outputs = system.targets.shape
    mean = system.bias_for(system.targets)
    found = RidgeSolution(a=np.zeros((count, outputs)), bias=mean, status="max_seconds")
    most_cost = factoring_cost(count) if may_factor else math.inf
    memory = matrix.resources.memory - _VECTORS * system.targets.nbytes
    column_means: Floats = np.zeros(count)
    with until(budget.deadline):
        # The sparse preconditioner takes a while, and gives nothing until it is whole.
        for_sparse = vecchia.bytes_needed(count, matrix.resources.threads)
        may_be_sparse = (
            not may_factor
            and budget.deadline == math.inf
            and for_sparse <= memory
            and not matrix.resources.device
        )
        low_rank = PivotedCholesky(matrix, np.sqrt(system.weights), seed)
        if not low_rank.grow(
            system.penalty,
            outputs,
            memory,
            may_factor,
            budget.deadline,
            lambda share: progress(_SHARE_OF_FACTOR * share),
            give_up_at=vecchia.RANK if may_be_sparse else math.inf,
        ):
            return None
        pace = _Pace(
            judged_from=max(_JUDGED_FROM_STEPS, float(low_rank.expected_steps(system.penalty)) / 2),
            affordable=most_cost / low_rank.step_cost(len(low_rank.factor), outputs, memory),
            progress=progress,
        )
        if low_rank.is_hopeless and not low_rank.is_indefinite:
            matrix.keep_within(memory - for_sparse)
            shift = max(system.penalty, LEAST_SHIFT * low_rank.trace)
            inverse = vecchia.vecchia_inverse(matrix, system.roots[:, 0], low_rank.factor, shift, seed)
        else:
            inverse = low_rank.inverse(system.penalty)
        precondition = _constrained(inverse, system)
        if system.intercept and budget.deadline < math.inf:  # There may be no time for a product at the end.
            column_means = matrix.times(system.weights[:, None] / system.weights.sum())[:, 0]
        found.status = _iterate(matrix, system, precondition, budget, pace, found)
    if found.status == "max_seconds":
        found.bias = mean - column_means @ found.a
    return None if may_factor and found.status == "stalled" else found


class _Pace(Struct, frozen=True):
    """Follows the residual's fall, to report progress and to notice when factoring would be quicker."""

    judged_from: float  # The first steps gain little, so they are not held against the solver.
    affordable: float  # The steps that take as long as a factorisation.
    progress: Progress

    def is_too_slow(self, steps: int, excess: float, first_excess: float) -> bool:
        """Report progress, and return whether the steps that remain at this pace cost more than a factorisation.

        `excess` is the residual as a multiple of the one that is wanted. It started at `first_excess`.
        """
        done = math.log(first_excess / excess) / math.log(first_excess)
        self.progress(_SHARE_OF_FACTOR + (1 - _SHARE_OF_FACTOR) * done)
        return steps >= self.judged_from and steps * (1 - done) > self.affordable * max(done, 1e-9)


def _iterate(
    matrix: ProductMatrix,
    system: RidgeSystem,
    precondition: Operator,
    budget: Budget,
    pace: _Pace,
    found: RidgeSolution,
) -> Status:
    """Improve `found` in place, so that it holds the best coefficients whenever the time runs out. Return the status.

    Conjugate gradients update their residual by a recurrence, which drifts. So they only propose when to stop. The
    verdict comes from a residual computed afresh, from which they start again if it is too large.
    """
    roots, scales = system.roots, system.scales
    largest = float(np.abs(matrix.diagonal * system.weights).max())
    rounding = FLOAT64_ROUNDOFF * (math.sqrt(len(roots)) * largest + system.penalty)
    most_steps = budget.max_iterations or _MOST_STEPS

    def times(x: Floats) -> Floats:
        return system.centred(roots * matrix.times(roots * x) + system.penalty * x)

    def excess_of(sizes: Floats, roundings: float = _ROUNDINGS_ALLOWED) -> float:
        """Return the worst output's residual as a multiple of the tolerance, or of its rounding error if larger."""
        allowed = np.maximum(budget.tol * scales, roundings * rounding * _norms(found.a / roots))
        return float((sizes / allowed).max())

    residual = system.right
    first_excess = excess = excess_of(_norms(residual))
    while excess > 1:
        start, least = found.a.copy(), _norms(residual)
        for step in conjugate_steps(times, residual, precondition, _column_products):
            found.steps += 1
            found.residual = None
            least_curvature = -INDEFINITE_FROM * largest * _norms(step.direction) ** 2
            found.is_indefinite |= bool((step.curvature < least_curvature).any())
            sizes = _norms(step.residual)
            is_better = sizes < least  # The residual does not fall at every step.
            found.a[:, is_better] = (start + roots * system.centred(step.x))[:, is_better]
            least = np.where(is_better, sizes, least)
            estimate = excess_of(least, _ROUNDINGS_AIMED_AT)
            if estimate <= 1 or found.steps >= most_steps or not np.isfinite(sizes).all():
                break
            if pace.is_too_slow(found.steps, estimate, first_excess):
                return "stalled"
        found.bias, residual = system.residual(matrix.times, found.a)
        found.residual = system.relative(residual)
        last_excess, excess = excess, excess_of(_norms(residual))
        if excess > 1 and found.steps >= most_steps:
            return "max_iterations"
        if not excess <= max(last_excess / 2, 1):
            return "stalled"
    return "converged" if (found.residual or 0) <= max(budget.tol, _MOST_ROUNDING) else "stalled"


def _constrained(inverse: Operator, system: RidgeSystem) -> Operator:
    """Return the preconditioner that keeps Σa = 0 if there is an intercept, so that it needs no solve of its own."""
    if not system.intercept:
        return inverse
    roots = system.roots
    solved = inverse(roots)

    def precondition(residual: Floats) -> Floats:
        free = inverse(residual)
        return free - solved * (roots.T @ free / (roots.T @ solved))

    return precondition


def _column_products(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->j", left, right)


def _norms(vectors: Floats) -> Floats:
    return np.sqrt(_column_products(vectors, vectors))
