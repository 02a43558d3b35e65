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


def can_solve(problem: Problem) -> bool:
    """It needs a finite box, and one sum, which is zero."""
    return problem.start is None and problem.box.is_bounded


def solve(problem: Problem, budget: Budget, progress: Progress) -> tuple[Floats, int]:
    """Feasible multipliers at or near the optimum, and the Newton steps that it took."""
    phi, box = problem.matrix.features, problem.box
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
        self.phi, self.u, self.lower, self.upper, self.width, self.budget = (
            phi,
            u,
            lower,
            upper,
            width,
            budget,
        )
        self.w: Floats = np.zeros((phi.shape[1] + 1, 1))
        self.beta: Floats = np.zeros(len(u))
        self.steps = 0
        self._pull: Floats = np.zeros_like(self.w)
        self._pulled_at: Floats = np.zeros(len(u))

    def is_out_of_budget(self) -> bool:
        return self.budget.is_past_deadline or self.steps >= (self.budget.max_iterations or np.inf)

    def slopes(self, u: Floats | None = None, rows: Ints | slice = slice(None)) -> Floats:
        lower, upper = self.lower[rows], self.upper[rows]
        return np.clip(
            self.beta[rows] - (self.u if u is None else u) * ((upper - lower) / self.width), lower, upper
        )

    def pull(self) -> Floats:
        """[Φ 1]ᵀβ⁺, updated from the rows whose slope has changed."""
        slopes = self.slopes()
        changed = np.flatnonzero(slopes != self._pulled_at)
        self._pull = self._pull + adjoint(self.phi.take(changed), (slopes - self._pulled_at)[changed, None])
        self._pulled_at = slopes
        return self._pull

    def move(self, step: Floats, change: Floats) -> None:
        self.w, self.u = self.w + step, self.u + change

    def descend(self, step: Floats) -> bool:
        """An exact line search. Returns whether the whole step changed no row's piece of the loss."""
        change = self.phi.times(step[:-1])[:, 0] + step[-1, 0]
        before, after = self.slopes(), self.slopes(self.u + change)
        crossing = ((before == self.lower) != (after == self.lower)) | (
            (before == self.upper) != (after == self.upper)
        )
        moving = np.flatnonzero(before != after)
        u, rate, start = self.u[moving], change[moving], before[moving]
        first, curvature = np.vdot(step, penalised(self.w)) - change @ before, np.vdot(step[:-1], step[:-1])

        def slope(length: float) -> float:
            return float(first + length * curvature - rate @ (self.slopes(u + length * rate, moving) - start))

        low, high = 0.0, 1.0
        if crossing.any() and slope(high) > 0:
            while high - low > 0.02 * high and high > 1e-12:
                middle = (low + high) / 2
                low, high = (low, middle) if slope(middle) > 0 else (middle, high)
        self.move(high * step, high * change)
        return not crossing.any()

    def minimise(self) -> None:
        columns = self.phi.shape[1]
        for _ in range(_NEWTON_STEPS):
            gradient, slopes = penalised(self.w) - self.pull(), self.slopes()
            inside = np.flatnonzero((slopes > self.lower) & (slopes < self.upper))
            phi, stiffness = self.phi.take(inside), (self.upper - self.lower)[inside] / self.width
            phantom = (
                0.0 if len(inside) else float((self.upper - self.lower).mean())
            )  # Keeps b's step finite.
            exact = columns <= MOST_COLUMNS and len(inside) <= (sample := 10 * columns + 5000)
            ease = (
                sampled_inverse(phi, stiffness, 1.0, sample, intercept_ridge=phantom)
                if columns <= MOST_COLUMNS
                else None
            )

            def hessian(
                v: Floats, phi: Features = phi, stiffness: Floats = stiffness, phantom: float = phantom
            ) -> Floats:
                return penalised(v) + phantom * (v - penalised(v)) + phi.normal_times(v, stiffness)

            steps, tolerance = (3, 1e-8) if exact else (4, 0.1) if ease else (300, 1e-3)
            step = conjugate_gradients(hessian, -gradient, ease or np.copy, tolerance, steps)[0]
            self.steps += 1
            start = self.u
            if (
                (self.descend(step) and exact)
                or not np.abs(self.u - start).max() > 1e-3 * self.width
                or self.is_out_of_budget()
            ):
                return

    def minimise_near_the_margin(self) -> None:
        """Rows far from their kink keep their slope, so Newton runs on the rest; then all rows are checked."""
        reach = 4 * self.width
        while not self.is_out_of_budget():
            slopes = self.slopes()
            near = np.flatnonzero((np.abs(self.u) < reach) | (slopes != self.beta) & (self.beta != 0))
            if len(near) > len(self.u) // 2:
                self.minimise()
                return
            few = _Rows(
                self.phi.take(near), self.u[near], self.lower[near], self.upper[near], self.width, self.budget
            )
            few.w, few.beta, few.steps, few._pull, few._pulled_at = (
                self.w,
                self.beta[near],
                self.steps,
                self.pull(),
                slopes[near],
            )
            few.minimise()
            self.steps, expected = few.steps, slopes
            expected[near] = few.slopes()
            self.descend(few.w - self.w)
            if np.abs(self.slopes() - expected).sum() <= 1e-3 * (self.upper - self.lower).mean():
                return
            reach *= 3


def _from_a_sample(
    phi: Features, linear: Floats, lower: Floats, upper: Floats, width: float, budget: Budget
) -> _Rows:
    """Starts at the solution for a quarter of the rows, each standing for four, where passes are dear."""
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
