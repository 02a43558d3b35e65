"""The quadratic program behind every support vector machine.

    minimise ½ βᵀKβ + pᵀβ   subject to   lower ≤ β ≤ upper,   with the sum of β fixed in each group

β is the signed multiplier y·α, so labels appear only in `p` and the bounds. With the gradient g = Kβ + p,
β is optimal when, in each group, no variable that can fall has a larger g than one that can rise. These are the
Karush-Kuhn-Tucker (KKT) conditions.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np
from msgspec import Struct

from kernelcli.arrays import FLOAT64_ROUNDOFF, Bools, Floats, Ints, Precision
from kernelcli.solvers.linear.features import Features
from kernelcli.solvers.qp.spans import Spans

# Gives K[rows, columns] @ weights for the rows that it was made for.
Strip = Callable[[Ints, Floats], Floats]


class SymmetricMatrix(Protocol):
    """K as a solver sees it. It never sees a kernel."""

    @property
    def diagonal(self) -> Floats: ...

    @property
    def precision(self) -> Precision: ...

    @property
    def features(self) -> Features | None:
        """Φ with K = ΦΦᵀ, where that is known."""

    def block(self, rows: Ints) -> Floats:
        """K[rows, rows]"""

    def strip(self, rows: Ints) -> Strip:
        """For many products on the same rows."""

    def error_bound(self, rows: Ints, columns: Ints, weights: Floats, additions: int) -> Floats:
        """The most that rounding can put into a strip's product, or into several with so many terms in all."""

    def bounded_product(self, rows: Ints, columns: Ints, weights: Floats) -> tuple[Floats, Floats]:
        """K[rows, columns] @ weights, once and with care; and its error bound."""

    def in_precision(self, precision: Precision) -> "SymmetricMatrix": ...

    def compiled(self, is_eager: bool) -> AbstractContextManager[tuple[Any, Ints]]:
        """A matrix of the compiled core, and each row's number in it. An eager one computes whole blocks."""


class Box(Struct, frozen=True):
    """The constraints of one problem, or of several end to end.

    `group` holds a uint8 0 or 1 for each variable; only the nu machines use 1.
    """

    lower: Floats
    upper: Floats
    group: Ints
    spans: Spans

    def __getitem__(self, index: Ints | slice) -> "Box":
        """Some variables, as one problem."""
        group = self.group[index]
        return Box(self.lower[index], self.upper[index], group, Spans([len(group)]))

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.upper - self.lower).all())

    def free(self, beta: Floats) -> Bools:
        return (beta > self.lower) & (beta < self.upper)

    def memberships(self) -> list[Bools]:
        second = self.group.view(np.bool_)
        return [~second, second] if second.any() else [~second]

    def extremes(self, beta: Floats, gradient: Floats, error: Floats | None = None) -> tuple[Floats, Floats]:
        """The highest gradient that can fall and the lowest that can rise, if each may be off by `error`.

        Both have a row for each group and a column for each problem.
        """
        falling = np.where(beta > self.lower, gradient if error is None else gradient + error, -np.inf)
        rising = np.where(beta < self.upper, gradient if error is None else gradient - error, np.inf)
        if not self.group.any():
            return self.spans.max(falling)[None], self.spans.min(rising)[None]
        members = self.memberships()
        highest = [self.spans.max(np.where(member, falling, -np.inf)) for member in members]
        lowest = [self.spans.min(np.where(member, rising, np.inf)) for member in members]
        return np.array(highest), np.array(lowest)

    def gaps(self, beta: Floats, gradient: Floats, error: Floats | None = None) -> Floats:
        """Each problem's violation: the gap of its most violating pair. It is inf for a NaN."""
        highest, lowest = self.extremes(beta, gradient, error)
        return np.fmin(np.maximum((highest - lowest).max(axis=0), 0), np.inf)

    def violation(self, beta: Floats, gradient: Floats, error: Floats | None = None) -> float:
        return float(self.gaps(beta, gradient, error).max())

    def rho(self, beta: Floats, gradient: Floats) -> Floats:
        """Each group's multiplier, in each problem: the mean gradient of its free variables, if it has any, and
        otherwise the middle of its interval."""
        free = self.free(beta)
        members = [free & member for member in self.memberships()] if self.group.any() else [free]
        counts = np.array([self.spans.sum(member) for member in members])
        totals = np.array([self.spans.sum(np.where(member, gradient, 0)) for member in members])
        if counts.all():
            return totals / counts
        ends = np.array(self.extremes(beta, gradient))
        is_finite = np.isfinite(ends)
        middles = np.where(is_finite, ends, 0).sum(axis=0) / np.maximum(is_finite.sum(axis=0), 1)
        return np.where(counts, totals / np.maximum(counts, 1), middles)

    def spread(self, values: Floats) -> Floats:
        """A value for each group and problem, as one for each variable."""
        first = self.spans.spread(values[0])
        return first if len(values) == 1 else np.where(self.group, self.spans.spread(values[1]), first)


class Iterate(Struct):
    """Multipliers on the way to a solution. Each entry of `gradient` is within its `error` of the true one."""

    beta: Floats
    gradient: Floats
    error: Floats
    iterations: int = 0
    precision: Precision = "float64"  # Of the steps that led here.

    def moved(self, beta: Floats, matrix: SymmetricMatrix) -> None:
        """Go to `beta`, and update the gradient and its bound."""
        columns = np.flatnonzero(beta != self.beta)
        if len(columns):
            rows = np.arange(len(beta))
            change = beta[columns] - self.beta[columns]
            self.beta = beta
            self.gradient = self.gradient + matrix.strip(rows)(columns, change)
            self.error = self.error + matrix.error_bound(rows, columns, change, len(columns))
            self.error += FLOAT64_ROUNDOFF * np.abs(self.gradient)

    def widen_error(
        self, matrix: SymmetricMatrix, travel: Floats, additions: int, first_sizes: Floats
    ) -> None:
        """After steps that moved each variable this far in all, from a gradient with entries of these sizes.

        Each step added a rounded product, so together they are bounded as one product with the travel.
        """
        moved = np.flatnonzero(travel)
        if len(moved):
            self.error += matrix.error_bound(np.arange(len(travel)), moved, travel[moved], additions)
            self.error += additions * FLOAT64_ROUNDOFF * first_sizes


class Problem(Struct, frozen=True):
    matrix: SymmetricMatrix
    linear: Floats  # p
    box: Box
    weights: Floats  # Of each variable's row. Duplicate rows share their multipliers in this proportion.
    start: Floats | None = None  # A feasible point, which fixes the sums; by default zero.

    def iterate_at(self, beta: Floats, matrix: SymmetricMatrix) -> Iterate:
        """With the gradient computed afresh."""
        zeros = np.zeros(len(beta))
        iterate = Iterate(zeros, self.linear.copy(), zeros.copy(), precision=matrix.precision)
        iterate.moved(beta.copy(), matrix)
        return iterate
