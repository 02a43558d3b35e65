"""One phase of sequential minimal optimisation (SMO), in one precision. problem.py states the problem.

Two multipliers move at a time (Platt, "Sequential Minimal Optimization", 1998), chosen by second-order
information (Fan, Chen and Lin, "Working Set Selection Using Second Order Information for Training Support Vector
Machines", 2005). They move inside a working set, and variables far from violating are shrunk (Joachims, "Making
Large-Scale SVM Learning Practical", 1999).

This is the reference implementation of backends/native/solver.pxi, and runs where the core is not compiled.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Literal, get_args

import numpy as np

from kernelcli import backends
from kernelcli.arrays import Floats, Ints
from kernelcli.solvers.budget import Budget, Progress
from kernelcli.solvers.method import Method
from kernelcli.solvers.qp.problem import Box, Iterate, Problem, Strip
from kernelcli.solvers.qp.working_set import select, set_size, solve_block, violations

# "optimal" is only what this phase's own gradient says. "in_the_noise" is a gap below float32's likely rounding.
Ending = Literal["optimal", "in_the_noise", "no_gain", "unbounded", "max_iterations", "max_seconds"]
ENDINGS: tuple[Ending, ...] = get_args(Ending)

AIM = 0.9  # A block is solved to this share of tol, which leaves room for its rounding.
CUT_A_ROUND = 0.1  # Until then, a working set is solved to this share of the gap.
PROGRESS_SHARE = 0.9  # A gap below this share of the least so far shows progress.
_FLOAT32_ROUNDOFF = 2.0**-24
_LEAST_STEP_LIMIT = 20_000_000
_STEP_LIMIT_EACH = 1000

SHRINK_FROM_ROUND = 3
SHRINK_WITHIN_TOLS = 30  # A warm start this near the optimum shrinks at once.
SHRINK_FROM_VARIABLES = 512
SHRINK_MARGIN = 0.01  # A variable is shrunk when it misses violating by this share of the gap.
SHRINK_TO_SHARE = 0.7  # Shrinking fewer is not worth the copying.

# objective ≥ 1/(2·margin²), so past this no margin is wider than a millionth of the data's extent.
UNBOUNDED = 1e12


def step_limits(budget: Budget, sizes: Ints) -> Ints:
    if budget.max_iterations:
        return np.full(len(sizes), min(budget.max_iterations, 2**62))
    return np.maximum(_LEAST_STEP_LIMIT, _STEP_LIMIT_EACH * sizes)


def run_phase(
    problem: Problem, method: Method, budget: Budget, iterate: Iterate, progress: Progress
) -> Ending:
    """Improve `iterate` in place, with its gradient and that gradient's error bound."""
    phase = _Phase(problem, method, budget, iterate)
    ending = phase.run(progress)
    phase.unshrink()
    iterate.widen_error(problem.matrix, phase.travel, phase.additions, phase.first_gradient)
    return ending


class _Plateau:
    """The rounds since the gap last fell.

    A block's own account of its gain is always positive, even as rounding leads it in circles. So the gain is
    measured between states, and about rho, which keeps the digits.
    """

    def __init__(self, box: Box, beta: Floats, gradient: Floats) -> None:
        self.rho = box.spread(box.rho(beta, gradient))
        self.beta = beta.copy()
        self.residual = gradient - self.rho
        self.gain = 0.0

    def gains(self, beta: Floats, gradient: Floats) -> bool:
        """Whether the objective has risen since it was last asked."""
        before = self.gain
        self.gain = float(-0.5 * (beta - self.beta) @ (gradient - self.rho + self.residual))
        return self.gain > before


class _Phase:
    def __init__(self, problem: Problem, method: Method, budget: Budget, iterate: Iterate) -> None:
        self.problem = problem
        self.matrix = problem.matrix
        self.method = method
        self.budget = budget
        self.iterate = iterate
        self.everyone = np.arange(len(iterate.beta))
        self.step_limit = int(step_limits(budget, problem.box.spans.sizes)[0])
        self.is_bounded = problem.box.is_bounded
        self.objective = float(-0.5 * iterate.beta @ (iterate.gradient + problem.linear))
        self.extent = 0.0  # The largest squared distance seen in feature space.
        self.lengths = np.sqrt(np.abs(self.matrix.diagonal))

        # What the gradient's rounding grows with: how far each variable has moved, and in how many terms.
        self.first_beta = iterate.beta.copy()
        self.first_gradient = np.abs(iterate.gradient)
        self.travel = np.zeros(len(iterate.beta))
        self.additions = 0

        # Shrunk rows, each lot with the multipliers that its gradient still reflects.
        self.shrunk: list[tuple[Ints, Floats]] = []
        self.least_gap = math.inf
        self.plateau: _Plateau | None = None
        self.strip: Callable[[], Strip]
        self.whole_block: Callable[[], Floats]
        self._activate(self.everyone, self.everyone[:0])

    def run(self, progress: Progress) -> Ending:
        tol = self.budget.tol
        first_gap = 0.0
        rounds = 0
        while True:
            # 1. Measure the gap of the most violating pair, and stop if it is time to.
            beta = self.iterate.beta[self.index]
            gradient = self.iterate.gradient[self.index]
            rise, fall = violations(self.box, beta, gradient)
            gap = float(rise.max())
            if gap < tol and self.shrunk:
                self.unshrink()
                continue
            if ending := self._reason_to_stop(gap):
                return ending
            rounds += 1
            first_gap = max(first_gap, gap)
            progress(math.log(first_gap / gap) / math.log(2 * first_gap / tol))

            # 2. Shrink the variables that are far from violating.
            may_shrink = rounds >= SHRINK_FROM_ROUND or gap < SHRINK_WITHIN_TOLS * tol
            if may_shrink and self._shrink(np.maximum(rise, fall), gap):
                continue
            if not self._is_gaining(beta, gradient, gap):
                return "no_gain"

            # 3. Choose a working set, solve for it, and update the gradient.
            free = self.box.free(beta)
            size = set_size(self.method, len(beta), int(free.sum()))
            chosen = (
                select(rise, fall, free, self.previous, size) if size < len(beta) else np.arange(len(beta))
            )
            if ending := self._solve_for(chosen, gap):
                return ending

    def _reason_to_stop(self, gap: float) -> Ending | None:
        if gap < self.budget.tol:
            return "optimal"
        if self.iterate.iterations >= self.step_limit:
            return "max_iterations"
        if self.budget.is_past_deadline:
            return "max_seconds"
        if not math.isfinite(gap):
            return "no_gain"
        if self.matrix.precision == "float32":
            # An estimate, which only saves steps. The certifier uses the bound.
            pulls = (self.iterate.beta - self.first_beta) * self.lengths
            if gap < _FLOAT32_ROUNDOFF * math.sqrt(pulls @ pulls) * self.lengths.max():
                return "in_the_noise"
        return None

    def _is_gaining(self, beta: Floats, gradient: Floats, gap: float) -> bool:
        """While the gap does not fall, every round must raise the objective."""
        if gap < PROGRESS_SHARE * self.least_gap:
            self.least_gap = gap
            self.plateau = None
        elif self.plateau is None:
            self.plateau = _Plateau(self.box, beta, gradient)
        else:
            return self.plateau.gains(beta, gradient)
        return True

    def _solve_for(self, chosen: Ints, gap: float) -> Ending | None:
        """One round on these places among the active variables."""
        iterate = self.iterate
        is_whole = len(chosen) == len(self.active)
        rows = self.active[chosen]
        block = self.whole_block() if is_whole else self.matrix.block(rows)
        box = self.box[chosen]
        beta = iterate.beta[rows]
        before = iterate.gradient[rows]

        # Measuring from a violator keeps the digits that matter when the block works in float32.
        offset = before[np.argmin(np.where(beta < box.upper, before, np.inf))]
        after = before - offset
        target = max(AIM * self.budget.tol, 0 if is_whole else CUT_A_ROUND * gap, 1e-15 * abs(offset))
        iterate.iterations += solve_block(
            block, after, beta, box, target, self.step_limit - iterate.iterations
        )

        change = beta - iterate.beta[rows]
        self.objective += float(-0.5 * change @ (before - offset + after))
        if not math.isfinite(self.objective) or (not self.is_bounded and self._is_unbounded(block)):
            return "unbounded"
        moved = np.flatnonzero(change)
        if not len(moved):
            return "no_gain"
        if is_whole:
            backends.core.add_rows(block, moved, change[moved], before)
            iterate.gradient[rows] = before
        else:
            iterate.gradient[self.index] += self.strip()(rows[moved], change[moved])
        iterate.beta[rows] = beta
        self.travel[rows] += np.abs(change)
        self.additions += len(moved) + 1
        self.previous = chosen
        return None

    def _is_unbounded(self, block: Floats) -> bool:
        diagonal = block.diagonal()
        self.extent = max(self.extent, float(np.abs(diagonal + diagonal[0] - 2 * block[0]).max()))
        return self.extent == 0 or self.objective * self.extent > UNBOUNDED

    def _shrink(self, worst: Floats, gap: float) -> bool:
        keep = worst > -SHRINK_MARGIN * gap
        if len(keep) <= SHRINK_FROM_VARIABLES or keep.sum() > SHRINK_TO_SHARE * len(keep):
            return False
        self.shrunk.append((self.active[~keep], self.iterate.beta.copy()))
        new_places = np.cumsum(keep) - 1
        self._activate(self.active[keep], new_places[self.previous[keep[self.previous]]])
        return True

    def unshrink(self) -> None:
        """Bring the shrunk variables' gradients up to date, and make all active."""
        beta = self.iterate.beta
        for rows, then in self.shrunk:
            moved = np.flatnonzero(beta != then)
            self.iterate.gradient[rows] += self.matrix.strip(rows)(moved, beta[moved] - then[moved])
        self.shrunk = []
        self.least_gap = math.inf
        self._activate(self.everyone, self.active[self.previous])

    def _activate(self, rows: Ints, previous: Ints) -> None:
        is_all = rows is self.everyone
        self.active = rows
        self.index = slice(None) if is_all else rows  # A slice spares the copies.
        self.box: Box = self.problem.box if is_all else self.problem.box[rows]
        self.previous = previous  # The last working set, as places among the active.
        self.strip = cache(partial(self.matrix.strip, rows))
        self.whole_block = cache(partial(self.matrix.block, rows))
        self.plateau = None
