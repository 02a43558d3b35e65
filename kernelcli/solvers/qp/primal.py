"""An opening for SMO where K = ΦΦᵀ has far fewer columns than rows, and SMO alone would crawl.

It is the augmented Lagrangian method. With u = Φw + b + p and multipliers β, each round minimises over (w, b)
a smoothed hinge loss whose slope is

    β⁺ = clip(β − u·range/width, lower, upper),

by Newton's method; then β becomes β⁺ and the width narrows. Only rows inside that width have curvature, so the
Hessian is a sum over few rows. A fixed point solves the problem of problem.py exactly, with no smoothing left.
"""

import numpy as np

from kernelcli.arrays import Floats, Ints
from kernelcli.solvers.budget import Budget, Progress
from kernelcli.solvers.linear.conjugate import conjugate_gradients
from kernelcli.solvers.linear.features import Features
from kernelcli.solvers.linear.preconditioner import MOST_COLUMNS, adjoint, penalised, sampled_inverse
from kernelcli.solvers.qp.problem import Problem

# It starts from a sample's solution when there are more rows than this, for each column and in all.
_SAMPLED_FROM_ROWS_EACH = 40
_SAMPLED_FROM_ROWS = 16_000
_ROUNDS = 25
_NEWTON_STEPS = 60
_NARROWING = 5
_NEGLIGIBLE = 1e-3
_LINE_TOLERANCE = 0.02
_SHORTEST_STEP = 1e-12
# The tolerance and the most steps of conjugate gradients, by how good the preconditioner is.
_EXACT = (1e-8, 3)
_SAMPLED = (0.1, 4)
_UNPRECONDITIONED = (1e-3, 300)


def can_solve(problem: Problem) -> bool:
    """It needs a finite box, and one sum, which is zero."""
    return problem.start is None and problem.box.is_bounded


def solve(problem: Problem, budget: Budget, progress: Progress) -> tuple[Floats, int]:
    """Feasible multipliers at or near the optimum, and the Newton steps that it took."""
    phi = problem.matrix.features
    box = problem.box
    assert phi is not None
    width = float(np.abs(problem.linear - np.median(problem.linear)).mean()) or 1.0
    with np.errstate(all="ignore"):
        rows = _from_a_sample(phi, problem.linear, box.lower, box.upper, width, budget)
        for number in range(1, _ROUNDS):
            rows.minimise_near_the_margin()
            rows.beta = rows.slopes()
            progress(0.9 * (1 - 0.7**number))
            if box.violation(rows.beta, rows.u) < budget.tol / 2 or rows.is_out_of_budget():
                break
            rows.width = max(rows.width / _NARROWING, min(budget.tol, 1e-4 * width))
    return _balanced(rows.beta, box.lower, box.upper), rows.steps


class _Rows:
    """Some rows at a point `w`, whose last entry is b."""

    def __init__(self, phi: Features, u: Floats, lower: Floats, upper: Floats, width: float, budget: Budget):
        self.phi = phi
        self.u = u
        self.lower = lower
        self.upper = upper
        self.width = width
        self.budget = budget
        self.w: Floats = np.zeros((phi.shape[1] + 1, 1))
        self.beta: Floats = np.zeros(len(u))
        self.steps = 0
        self._pull: Floats = np.zeros_like(self.w)
        self._pulled_at: Floats = np.zeros(len(u))

    def is_out_of_budget(self) -> bool:
        return self.budget.is_past_deadline or self.steps >= (self.budget.max_iterations or np.inf)

    def slopes(self, u: Floats | None = None, rows: Ints | slice = slice(None)) -> Floats:
        """β⁺"""
        lower = self.lower[rows]
        upper = self.upper[rows]
        shift = (self.u if u is None else u) * ((upper - lower) / self.width)
        return np.clip(self.beta[rows] - shift, lower, upper)

    def pull(self) -> Floats:
        """[Φ 1]ᵀβ⁺, updated from the rows whose slope has changed."""
        slopes = self.slopes()
        changed = np.flatnonzero(slopes != self._pulled_at)
        self._pull = self._pull + adjoint(self.phi.take(changed), (slopes - self._pulled_at)[changed, None])
        self._pulled_at = slopes
        return self._pull

    def move(self, step: Floats, change: Floats) -> None:
        self.w = self.w + step
        self.u = self.u + change

    def descend(self, step: Floats) -> bool:
        """A line search by bisection. Returns whether the whole step changed no row's piece of the loss."""
        change = self.phi.times(step[:-1])[:, 0] + step[-1, 0]
        before = self.slopes()
        after = self.slopes(self.u + change)
        crosses = any(((before == bound) != (after == bound)).any() for bound in (self.lower, self.upper))
        moving = np.flatnonzero(before != after)
        u, rate, start = (values[moving] for values in (self.u, change, before))
        first_slope = np.vdot(step, penalised(self.w)) - change @ before
        curvature = np.vdot(step[:-1], step[:-1])

        def slope(length: float) -> float:
            of_loss = rate @ (self.slopes(u + length * rate, moving) - start)
            return float(first_slope + length * curvature - of_loss)

        low, high = 0.0, 1.0
        if crosses and slope(high) > 0:
            while high - low > _LINE_TOLERANCE * high and high > _SHORTEST_STEP:
                middle = (low + high) / 2
                low, high = (low, middle) if slope(middle) > 0 else (middle, high)
        self.move(high * step, high * change)
        return not crosses

    def newton_step(self) -> tuple[Floats, bool]:
        """The step, and whether it is exact."""
        columns = self.phi.shape[1]
        slopes = self.slopes()
        inside = np.flatnonzero((slopes > self.lower) & (slopes < self.upper))
        phi = self.phi.take(inside)
        stiffness = (self.upper - self.lower)[inside] / self.width
        # Keeps b's step finite.
        intercept_ridge = 0.0 if len(inside) else float((self.upper - self.lower).mean())

        def hessian(v: Floats) -> Floats:
            return penalised(v) + intercept_ridge * (v - penalised(v)) + phi.normal_times(v, stiffness)

        descent = self.pull() - penalised(self.w)
        if columns > MOST_COLUMNS:
            return conjugate_gradients(hessian, descent, np.copy, *_UNPRECONDITIONED)[0], False
        sample = 10 * columns + 5000
        preconditioner = sampled_inverse(phi, stiffness, 1.0, sample, intercept_ridge=intercept_ridge)
        is_exact = len(inside) <= sample
        return conjugate_gradients(hessian, descent, preconditioner, *(_EXACT if is_exact else _SAMPLED))[
            0
        ], is_exact

    def minimise(self) -> None:
        for _ in range(_NEWTON_STEPS):
            step, is_exact = self.newton_step()
            self.steps += 1
            start = self.u
            is_at_minimum = self.descend(step) and is_exact
            has_moved = np.abs(self.u - start).max() > _NEGLIGIBLE * self.width
            if is_at_minimum or not has_moved or self.is_out_of_budget():
                return

    def minimise_near_the_margin(self) -> None:
        """Rows far from their kink keep their slope, so Newton runs on the rest; then all rows are checked."""
        reach = 4 * self.width
        while not self.is_out_of_budget():
            expected = self.slopes()
            near = np.flatnonzero((np.abs(self.u) < reach) | (expected != self.beta) & (self.beta != 0))
            if not 0 < len(near) <= len(self.u) // 2:
                self.minimise()
                return
            few = self.only(near)
            few.minimise()
            self.steps = few.steps
            expected[near] = few.slopes()
            self.descend(few.w - self.w)
            if np.abs(self.slopes() - expected).sum() <= _NEGLIGIBLE * (self.upper - self.lower).mean():
                return
            reach *= 3

    def only(self, rows: Ints) -> "_Rows":
        """These rows, with the pull of the others held as it is."""
        few = _Rows(
            self.phi.take(rows), self.u[rows], self.lower[rows], self.upper[rows], self.width, self.budget
        )
        few.w = self.w
        few.beta = self.beta[rows]
        few.steps = self.steps
        few._pull = self.pull()
        few._pulled_at = self._pulled_at[rows]
        return few


def _from_a_sample(
    phi: Features, linear: Floats, lower: Floats, upper: Floats, width: float, budget: Budget
) -> _Rows:
    """Starts at the solution for a quarter of the rows, each standing for four, where passes are expensive."""
    rows = _Rows(phi, linear, lower, upper, width, budget)
    if phi.shape[0] > max(_SAMPLED_FROM_ROWS_EACH * phi.shape[1], _SAMPLED_FROM_ROWS):
        some = np.sort(np.random.default_rng(0).permutation(phi.shape[0])[::4])
        sample = _from_a_sample(phi.take(some), linear[some], 4 * lower[some], 4 * upper[some], width, budget)
        sample.minimise_near_the_margin()
        rows.move(sample.w, phi.times(sample.w[:-1])[:, 0] + sample.w[-1, 0])
        rows.steps = sample.steps
    return rows


def _balanced(beta: Floats, lower: Floats, upper: Floats) -> Floats:
    """Σβ = 0 holds only as well as Newton converged; share out the rest, among free variables if they have room."""
    if not np.isfinite(beta).all():
        return np.zeros(len(beta))
    excess = beta.sum()
    room = beta - lower if excess > 0 else upper - beta
    for movable in ((beta > lower) & (beta < upper), beta * excess > 0):
        if (total := room[movable].sum()) >= abs(excess) > 0:
            return np.clip(beta - excess * movable * room / total, lower, upper)
    return beta
