"""What the support vector machines share: budgets, the call to SMO, and its report."""

from collections.abc import Hashable
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta, Struct, structs

from kernelcli.arrays import FLOAT64_ROUNDOFF, Floats, Ints
from kernelcli.models.base import Iterative, Training
from kernelcli.models.fit import Details, Fit, Part, SolverReport, weight_fit
from kernelcli.models.svm.one_vs_one import Solved
from kernelcli.schema import about
from kernelcli.solvers.budget import Budget, Progress
from kernelcli.solvers.linear.features import Features
from kernelcli.solvers.qp.precision import solve
from kernelcli.solvers.qp.problem import Box, Iterate, Problem

_EQUAL_RATIOS = 1e-14
_STRETCH_ROUNDINGS = 100

Nu = Annotated[
    float, Meta(gt=0, le=1), about("At most this share are errors, and at least this share support vectors.")
]


class SvmDetails(Details, frozen=True, kw_only=True):
    # Under an approximation the coefficients are on its basis, so the counts of training rows are kept here.
    n_support_vectors: int | None = None
    n_at_bound: int | None = None
    epsilon: float | None = None  # As nu_svr found it.
    sigmoids: Floats | None = None  # For probabilities: a slope and an offset for each pair of classes.
    imported_from: str | None = None  # The program that trained it, if another.


class SupportVectorMachine(Iterative, frozen=True, kw_only=True):
    details_type: ClassVar = SvmDetails

    def fit_features(self, training: Training, phi: Features) -> Fit:
        dual = self.fit(training)
        w = np.zeros((phi.shape[1], len(dual.bias)))
        for span, outputs in dual.blocks():
            w[:, outputs] += phi.take(dual.support[span]).transposed_times(dual.coefficients[span])
        counts: dict[str, Any] = {
            "n_support_vectors": len(dual.support),
            "n_at_bound": int(dual.at_bound.sum()),
        }
        details = SvmDetails(**structs.asdict(dual.details) | counts)
        fit = weight_fit(w, dual.bias, dual.parts[0], n_classes=dual.n_classes, details=details)
        return structs.replace(fit, parts=dual.parts)

    def problem_sizes(self, y: Any, weights: Floats) -> list[int]:
        return [int(np.count_nonzero(weights))]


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
    iterate: Iterate
    report: SolverReport

    @property
    def rho(self) -> Floats:
        return self.problem.box.rho(self.iterate.beta, self.iterate.gradient)

    @property
    def squared_norm(self) -> float:
        """‖w‖²"""
        return float(self.iterate.beta @ (self.iterate.gradient - self.problem.linear))

    def solved(self, rows: Ints, bias: float, scale: float = 1.0) -> Solved:
        """The machine f = bias + Σ scale·β·K. Variables past the number of rows are second copies of them."""
        variables = self.iterate.beta
        at_bound = ((variables != 0) & ~self.problem.box.free(variables)).reshape(-1, len(rows)).any(axis=0)
        beta = scale * variables.reshape(-1, len(rows)).sum(axis=0)
        squared_norm = scale * scale * self.squared_norm
        part = Part(
            solver=self.report,
            n_support_vectors=int(np.count_nonzero(beta)),
            n_at_bound=int(np.count_nonzero(at_bound & (beta != 0))),
            margin=squared_norm**-0.5 if squared_norm > 0 else None,
        )
        return Solved(rows, beta, float(bias) + 0.0, at_bound, part)


def solve_dual(
    problem: Problem, training: Training, budget: Budget, progress: Progress, warm: Iterate | None = None
) -> Dual:
    solution = solve(problem, training.method, budget, warm, progress, verify=training.verify)
    iterate = solution.iterate
    report = SolverReport(
        status=solution.status,
        iterations=iterate.iterations,
        objective=problem.objective(iterate.beta, iterate.gradient),
        kkt_violation=problem.box.violation(iterate.beta, iterate.gradient),
        duality_gap=problem.duality_gap(iterate.beta, iterate.gradient),
        precision=iterate.precision,
    )
    return Dual(problem, iterate, report)


def solve_along_costs(
    problem: Problem, training: Training, budget: Budget, progress: Progress, key: Hashable = None
) -> Dual:
    """Starts from a sweep's last solution, if there is one. `key` names the problem among those of one fit."""
    if training.memo is None:
        return solve_dual(problem, training, budget, progress)
    key = (key, budget.max_iterations)
    warm = _warm_start(problem, *training.memo[key]) if key in training.memo else None
    dual = solve_dual(problem, training, budget, progress, warm)
    if dual.report.status == "converged":
        training.memo[key] = problem.box, problem.linear, dual.iterate  # Not the matrix, with its cache.
    return dual


def _warm_start(problem: Problem, last_box: Box, last_linear: Floats, last: Iterate) -> Iterate | None:
    """The solution for a smaller C on the same rows; stretched to the new bounds if much of it lay on the old."""
    box = problem.box
    beta = last.beta.copy()
    if len(beta) != len(problem.linear) or ((beta < box.lower) | (beta > box.upper)).any():
        return None
    stretch = 1.0
    free = last_box.free(beta)
    bounded = (beta != 0) & ~free
    if 2 * bounded.sum() > free.sum():
        limits = np.where(beta > 0, box.upper, box.lower)
        ratios = limits[beta != 0] / np.where(beta > 0, last_box.upper, last_box.lower)[beta != 0]
        if np.isfinite(ratios[0]) and np.ptp(ratios) <= _EQUAL_RATIOS * ratios[0]:
            stretch = float(ratios[0])
            beta = np.where(bounded, limits, np.clip(beta * stretch, box.lower, box.upper))
    sums = stretch * (last.gradient - last_linear)
    # The stretch is exact only to _EQUAL_RATIOS, which the bound of a sum with that many terms covers.
    support = np.flatnonzero(beta)
    exact = problem.matrix.in_precision("float64")
    stretching = exact.error_bound(np.arange(len(beta)), support, beta[support], _STRETCH_ROUNDINGS)
    error = stretch * last.error + stretching + FLOAT64_ROUNDOFF * np.abs(problem.linear)
    return Iterate(beta, sums + problem.linear, error, precision=last.precision)
