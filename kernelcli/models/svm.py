"""What the support vector machines share: budgets, the call to SMO, and its report."""

import math
import time
from collections.abc import Hashable
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from kernelcli.arrays import Floats, Ints
from kernelcli.models.base import Machine, Part, Progress, SolverReport, Training
from kernelcli.models.multiclass import Solved
from kernelcli.schema import Count, Positive, about
from kernelcli.solvers.problem import Box, Problem
from kernelcli.solvers.smo import Budget, Solution, solve

_SHARE_UP_TO_ROWS = 1000

Nu = Annotated[
    float, Meta(gt=0, le=1), about("At most this share are errors, and at least this share support vectors.")
]


class Iterative(Machine, frozen=True, kw_only=True):
    tol: Annotated[Positive, about("Stop when the optimality conditions hold to within this.")] = 1e-3
    max_seconds: Annotated[Positive | None, about("Stop a fit after this long.")] = None
    max_iterations: Annotated[Count | None, about("Stop each problem after this many steps.")] = None

    def budget(self) -> Budget:
        """Starts the clock."""
        return Budget(self.tol, self.max_iterations, time.monotonic() + (self.max_seconds or math.inf))


def signed_box(signs: Floats, costs: Floats, group: Ints | None = None) -> Box:
    """0 ≤ α ≤ cost, for β = sign·α."""
    group = np.zeros(len(signs), np.uint8) if group is None else group
    return Box(np.where(signs > 0, 0.0, -costs), np.where(signs > 0, costs, 0.0), group)


def filled(limits: Floats, total: float, seed: int) -> Floats:
    """A start for the nu machines: rows at their limit, in a seeded order, until the sum is `total`."""
    order, start = np.random.default_rng(seed).permutation(len(limits)), np.empty(len(limits))
    start[order] = np.clip(total - (np.cumsum(limits[order]) - limits[order]), 0, limits[order])
    return np.where(start > 1e-13 * total, start, 0)


class Dual(Struct):
    """A solved problem."""

    problem: Problem
    beta: Floats
    gradient: Floats
    report: SolverReport

    @property
    def levels(self) -> Floats:
        return self.problem.box.levels(self.beta, self.gradient)

    @property
    def squared_norm(self) -> float:
        """‖w‖²"""
        return float(self.beta @ (self.gradient - self.problem.linear))

    def solved(self, rows: Ints, bias: float, scale: float = 1.0) -> Solved:
        """The machine f = bias + Σ scale·β·K. Variables past the number of rows are second copies of them."""
        at_bound = ((self.beta != 0) & ~self.problem.box.free(self.beta)).reshape(-1, len(rows)).any(axis=0)
        beta = scale * self.beta.reshape(-1, len(rows)).sum(axis=0)
        squared_norm = scale * scale * self.squared_norm
        part = Part(
            solver=self.report,
            n_support_vectors=int(np.count_nonzero(beta)),
            n_at_bound=int(np.count_nonzero(at_bound & (beta != 0))),
            margin=squared_norm**-0.5 if squared_norm > 0 else None,
        )
        return Solved(rows, beta, float(bias) + 0.0, at_bound, part)


def solve_dual(
    problem: Problem,
    training: Training,
    budget: Budget,
    weights: Floats,
    progress: Progress,
    *,
    key: Hashable = None,
    start: Floats | None = None,
) -> Dual:
    """`weights` has one entry a variable. `key` names the problem among those of one fit."""
    memo, key = training.memo if start is None else None, (key, budget.max_iterations)
    warm = _warm_start(problem, *memo[key]) if memo and key in memo else start
    solution = solve(problem, budget, training.gram.head_start(problem, budget, warm, progress), progress)
    beta, gradient = solution.beta.copy(), solution.gradient
    if memo is not None and solution.status == "converged":
        memo[key] = problem.box, problem.linear, solution  # Not the matrix, which may hold a large cache.
    if np.count_nonzero(training.weights) <= _SHARE_UP_TO_ROWS:
        _share_among_twins(problem, beta, gradient, weights)
    if training.verify or solution.status == "stalled":  # A stalled gradient is mostly rounding.
        gradient = problem.gradient_in_float64(beta)
    report = SolverReport(
        status=solution.status,
        iterations=solution.iterations,
        objective=problem.objective(beta, gradient),
        kkt_violation=problem.box.violation(beta, gradient),
        duality_gap=problem.duality_gap(beta, gradient),
        precision=solution.precision,
    )
    return Dual(problem, beta, gradient, report)


def _warm_start(problem: Problem, before: Box, linear: Floats, last: Solution) -> Solution | None:
    """The solution for a smaller C on the same rows; stretched to the new bounds if much of it lay on the old."""
    box, beta = problem.box, last.beta
    if len(beta) != len(problem.linear) or ((beta < box.lower) | (beta > box.upper)).any():
        return None
    stretch, free = 1.0, before.free(beta)
    bounded = (beta != 0) & ~free
    if 2 * bounded.sum() > free.sum():
        limits = np.where(beta > 0, box.upper, box.lower)
        ratios = limits[beta != 0] / np.where(beta > 0, before.upper, before.lower)[beta != 0]
        if np.isfinite(ratios[0]) and np.ptp(ratios) <= 1e-14 * ratios[0]:
            stretch = float(ratios[0])
            beta = np.where(bounded, limits, np.clip(beta * stretch, box.lower, box.upper))
    gradient = stretch * (last.gradient - linear) + problem.linear
    return Solution(beta, gradient, last.status, 0, last.precision)


def _share_among_twins(problem: Problem, beta: Floats, gradient: Floats, weights: Floats) -> None:
    """Rows that coincide in feature space have no unique multipliers: share their sum by weight, in place."""
    order = np.argsort(gradient)
    close = np.diff(gradient[order]) <= 1e-11 * (
        1 + np.abs(gradient[order][1:])
    )  # Twins have equal gradients.
    runs = np.split(order, np.flatnonzero(~close) + 1) if close.any() else []
    side = problem.box.upper > 0
    for run in runs:
        if len(run) < 2 or not beta[run].any():
            continue
        block, unseen = problem.matrix.in_float64().block(run), np.ones(len(run), np.bool_)
        for first in np.flatnonzero(beta[run]):
            alike = np.flatnonzero(
                unseen & (side[run] == side[run[first]]) & _equal(block[first], block[first, first])
            )
            alike = alike[_equal(block[alike], block[first]).all(axis=1)]
            alike = alike[problem.linear[run[alike]] == problem.linear[run[first]]]
            twins, unseen[alike] = run[alike], False
            limits = np.where(side[twins], problem.box.upper[twins], problem.box.lower[twins])
            if len(twins) > 1 and (beta[twins] != limits).any():
                shares = beta[twins].sum() * (weights[twins] / weights[twins].sum())
                beta[twins] = np.clip(shares, problem.box.lower[twins], problem.box.upper[twins])


def _equal(values: Floats, others: Floats) -> Floats:
    return np.abs(values - others) <= 1e-15 * np.abs(others)  # type: ignore[return-value]
