"""The outer loop of SMO: working sets, shrinking, precision and stopping. problem.py states the problem."""

import math
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Literal

import numpy as np
from msgspec import Struct

from kernelcli import backends
from kernelcli.arrays import Floats, Ints
from kernelcli.solvers.newton import newton_walk
from kernelcli.solvers.problem import Problem
from kernelcli.solvers.working_set import select, solve_block

Status = Literal["converged", "max_iterations", "max_seconds", "stalled", "not_separable"]

_SMALLEST_SET, _USUAL_SET, _LARGEST_SET = 256, 1024, 2048
_DEAR_SET = 128  # The smallest set where a wasted row costs much.
_POLISHED_ROWS = 100
_PROBED_ROWS = 32
_IDLE_ROUNDS = 20
# objective ≥ 1/(2·margin²), so past this no margin is wider than a millionth of the data's extent.
_UNBOUNDED = 1e12


class Budget(Struct, frozen=True):
    tol: float = 1e-3
    max_iterations: int | None = None
    deadline: float = math.inf  # on time.monotonic()


class Solution(Struct):
    beta: Floats
    gradient: Floats
    status: Status
    iterations: int
    precision: str


def default_iterations(variables: int) -> int:
    return max(20_000_000, 1000 * variables)


def solve(
    problem: Problem,
    budget: Budget,
    start: Floats | Solution | None = None,
    watch: Callable[[float], None] = lambda share_done: None,
) -> Solution:
    """Solve from the feasible point `start`, by default zero; a Solution brings its gradient and its steps along.

    `watch` is called once a round."""
    with np.errstate(all="ignore"):
        solver = _Solver(problem, budget, start)
        status = solver.run(watch)
    return Solution(solver.beta, solver.gradient, status, solver.iterations, solver.matrix.precision)


class _Solver:
    def __init__(self, problem: Problem, budget: Budget, start: Floats | Solution | None) -> None:
        self.problem, self.budget, self.matrix = problem, budget, problem.matrix
        self.everyone = np.arange(len(problem.linear))
        self.lengths = np.sqrt(np.abs(self.matrix.diagonal))
        self.longest = float(self.lengths.max())
        self.has_no_ceiling = bool(np.isinf(problem.box.upper - problem.box.lower).any())
        known = start if isinstance(start, Solution) else None
        self.beta: Floats = (
            np.zeros(len(self.everyone)) if start is None else np.array(getattr(start, "beta", start))
        )
        self.iterations = known.iterations if known else 0
        self.fresh = True  # Whether the gradient was computed whole, with no update since.
        self.extent = 0.0  # The largest squared distance seen in feature space.
        self.previous: Ints = self.everyone[:0]
        self.whole_block: Floats | None = None
        # Shrunk rows, each with the multipliers that their gradient still reflects.
        self.resting: list[tuple[Ints, Floats]] = []
        if self._float32_is_spent() or (known and known.precision == "float64"):
            self.matrix = self.matrix.in_float64()
        self._restart(known.gradient.copy() if known and known.precision == self.matrix.precision else None)

    def run(self, watch: Callable[[float], None]) -> Status:
        tol = self.budget.tol
        limit = self.budget.max_iterations or default_iterations(len(self.beta))
        first_gap, best_gap, idle_rounds, rounds = 0.0, math.inf, 0, 0
        while True:
            at = slice(None) if self.active is self.everyone else self.active
            beta, gradient = self.beta[at], self.gradient[at]
            rise, fall = self.box.pressures(beta, gradient)
            gap = float(rise.max())
            if gap < tol:
                if self.resting:
                    self._restore()
                elif self._gradient_is_true():
                    return self._polish()
                elif self.fresh and self.matrix.precision == "float64":
                    return "stalled"
                else:
                    self._promote()
                continue
            if self.iterations >= limit or time.monotonic() > self.budget.deadline:
                self._restore()
                return "max_iterations" if self.iterations >= limit else "max_seconds"

            first_gap, rounds = max(first_gap, gap), rounds + 1
            watch(math.log(first_gap / gap) / math.log(2 * first_gap / tol))
            if (rounds > 2 or gap < 30 * tol) and self._shrink(np.maximum(rise, fall), gap):
                continue
            size = self._block_size(beta)
            if size < len(self.active):
                chosen = select(rise, fall, self.box.free(beta), self.previous, size)
            else:
                chosen = np.arange(len(self.active))
            gain = self._solve_for(chosen, gap, limit - self.iterations)

            if gain is None and self.matrix.precision == "float64":
                self._restore()
                return "not_separable" if self.has_no_ceiling else "stalled"
            if gap < 0.9 * best_gap:
                best_gap, idle_rounds = gap, 0
            elif self._is_noise(gain or 0.0, gap):
                idle_rounds += 1
            if self.matrix.precision == "float32":
                if not gain or idle_rounds > 2 or self._float32_is_spent():
                    self._promote()
                    best_gap = math.inf
            elif not gain or idle_rounds > _IDLE_ROUNDS:
                self._restore()
                return "stalled"

    def _block_size(self, beta: Floats) -> int:
        """Small sets waste the least on rows that end at zero, but many free variables need to move together."""
        rows, free = len(self.active), int(self.box.free(beta).sum())
        largest = min(max(rows // 20, _USUAL_SET), _LARGEST_SET)
        smallest = (
            min(max(rows // 32, _SMALLEST_SET), 2 * _SMALLEST_SET) if self.matrix.is_cheap else _DEAR_SET
        )
        size = min(max(2 * free, smallest), largest)
        if rows <= 1.5 * size or (rows <= self.matrix.whole_limit and not self.beta.any()):
            size = rows
        return min(size, self.matrix.block_limit)

    def _solve_for(self, chosen: Ints, gap: float, max_steps: int) -> float | None:
        """One round. Returns the objective's gain, or None, changing nothing, if it has no bound."""
        whole = len(chosen) == len(self.active)
        chosen = np.sort(chosen) if whole else chosen
        rows = self.active[chosen]
        block = self.whole_block if whole and self.whole_block is not None else self.matrix.block(rows)
        self.whole_block = block if whole else None
        beta, before = self.beta[rows], self.gradient[rows]
        target = max(0.9 * self.budget.tol, 0 if whole else 0.1 * gap)
        # Measuring from a violator keeps the digits that matter when the block works in float32.
        offset = before[np.argmin(np.where(beta < self.box.upper[chosen], before, np.inf))]
        after = before - offset
        target = max(target, 1e-15 * abs(offset))
        self.iterations += solve_block(block, after, beta, self.box[chosen], target, max_steps)

        change = beta - self.beta[rows]
        gain = float(-0.5 * change @ (before - offset + after))
        if not math.isfinite(gain) or (self.has_no_ceiling and self._is_unbounded(block, gain)):
            return None
        moved = np.flatnonzero(change)
        self.beta[rows] = beta
        if whole:
            backends.core.add_rows(block, moved, change[moved], before)
            self.gradient[rows] = before
        else:
            self.gradient[slice(None) if self.active is self.everyone else self.active] += self._strip()(
                rows[moved], change[moved]
            )
        self.objective += gain
        self.previous, self.fresh = chosen, self.fresh and not len(moved)
        return gain if len(moved) else 0.0

    def _is_unbounded(self, block: Floats, gain: float) -> bool:
        diagonal = block.diagonal()
        self.extent = max(self.extent, float(np.abs(diagonal + diagonal[0] - 2 * block[0]).max()))
        return self.extent == 0 or (self.objective + gain) * self.extent > _UNBOUNDED

    def _shrink(self, pressure: Floats, gap: float) -> bool:
        """Rest the rows that are far from violating, once there are enough to be worth the copying."""
        keep = pressure > -0.01 * gap
        if len(self.active) <= 2 * _SMALLEST_SET or keep.sum() > 0.7 * len(keep):
            return False
        self.resting.append((self.active[~keep], self.beta.copy()))
        previous = (np.cumsum(keep) - 1)[self.previous[keep[self.previous]]]
        self._activate(self.active[keep])
        self.previous = previous
        return True

    def _restore(self) -> None:
        for rows, then in self.resting:
            moved = np.flatnonzero(self.beta != then)
            self.gradient[rows] += self.matrix.strip(rows)(moved, self.beta[moved] - then[moved])
        self.resting = []
        previous = self.active[self.previous]
        self._activate(self.everyone)
        self.previous = previous

    def _activate(self, rows: Ints) -> None:
        self.active, self.box = rows, self.problem.box if rows is self.everyone else self.problem.box[rows]
        self._strip = cache(partial(self.matrix.strip, rows))
        self.previous, self.whole_block = rows[:0], None

    def _restart(self, gradient: Floats | None = None) -> None:
        """With every row active, and the gradient computed afresh unless it is given."""
        self.resting = []
        self._activate(self.everyone)
        self.fresh, used = gradient is None, np.flatnonzero(self.beta)
        if gradient is None:
            gradient = self.problem.linear + (self._strip()(used, self.beta[used]) if len(used) else 0.0)
        self.gradient = gradient
        self.objective = self.problem.objective(self.beta, gradient)

    def _promote(self) -> None:
        self.matrix = self.matrix.in_float64()
        self._restart()

    def _doubt(self, order: int) -> Floats:
        """Each gradient's rounding error: the likely size for order 2, and the worst case for order 1."""
        return self.matrix.rounding * np.linalg.norm(self.beta * self.lengths, order) * self.lengths

    def _is_noise(self, gain: float, gap: float) -> bool:
        if gain <= 1e-15 * abs(self.objective):
            return True
        return self.matrix.precision == "float64" and bool(gap < self._doubt(2)[self.active].min())

    def _float32_is_spent(self) -> bool:
        if self.matrix.precision != "float32":
            return False
        pulls = self.beta * self.lengths
        return not self.matrix.rounding * math.sqrt(pulls @ pulls) * self.longest < 4 * self.budget.tol

    def _gradient_is_true(self) -> bool:
        """Whether a float64 recomputation would find a violation within 2·tol."""
        tol, box = self.budget.tol, self.problem.box
        if box.violation(self.beta, self.gradient, self._doubt(1)) < 1.5 * tol:
            return True
        if self.matrix.precision == "float64":
            return self.fresh and box.violation(self.beta, self.gradient, self._doubt(2)) < 2 * tol
        # Errors that line up, as on repeated rows, outgrow the likely size. So measure them where they count.
        pressure = np.maximum(*box.pressures(self.beta, self.gradient))
        probed = min(_PROBED_ROWS, len(pressure))
        rows = np.union1d(np.argpartition(pressure, -probed)[-probed:], np.argmax(self.lengths))
        used = np.flatnonzero(self.beta)
        true = self.problem.linear[rows] + self.matrix.in_float64().strip(rows)(used, self.beta[used])
        return bool(np.abs(true - self.gradient[rows]).max() < tol / 8)

    def _polish(self) -> Status:
        """Give a problem small enough to check by hand its exact answer, where one Newton step finds it."""
        if (
            len(self.beta) <= min(_POLISHED_ROWS, self.matrix.block_limit)
            and self.matrix.precision == "float64"
        ):
            block, beta, gradient = self.matrix.block(self.everyone), self.beta.copy(), self.gradient.copy()
            for _ in range(2):
                newton_walk(block, gradient, beta, self.box)
            if self.box.violation(beta, gradient) < self.box.violation(self.beta, self.gradient):
                self.beta, self.gradient = beta, gradient
        return "converged"
