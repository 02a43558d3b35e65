"""The quadratic program behind every support vector machine.

    minimise ½ βᵀKβ + pᵀβ   subject to   lower ≤ β ≤ upper,   with the sum of β fixed in each group

β is the signed multiplier y·α, so labels appear only in `p` and the bounds. With the gradient g = Kβ + p,
β is optimal when, in each group, no variable that can fall has a larger g than one that can rise. These are the
Karush-Kuhn-Tucker (KKT) conditions.
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from msgspec import Struct

from kernelcli.arrays import FLOAT64_ROUNDOFF, Bools, Floats, Ints, Precision
from kernelcli.solvers.linear.features import Features

# Gives K[rows, columns] @ weights for the rows that it was made for.
Strip = Callable[[Ints, Floats], Floats]


class OnCard(Struct, frozen=True):
    """A matrix that a GPU holds: variable i is row and column `places[i]` of `table`."""

    device: Any
    table: Any
    places: Ints
    check_cancelled: Callable[[], None]


class SymmetricMatrix(Protocol):
    """K as a solver sees it. It never sees a kernel."""

    @property
    def diagonal(self) -> Floats: ...

    @property
    def precision(self) -> Precision: ...

    @property
    def features(self) -> Features | None:
        """Φ with K = ΦΦᵀ, where that is known."""

    @property
    def on_card(self) -> OnCard | None: ...

    def block(self, rows: Ints) -> Floats:
        """K[rows, rows]"""

    def strip(self, rows: Ints) -> Strip:
        """For many products on the same rows."""

    def error_bound(self, rows: Ints, columns: Ints, weights: Floats, additions: int) -> Floats:
        """The most that rounding can put into a strip's product, or into several with so many terms in all."""

    def bounded_product(self, rows: Ints, columns: Ints, weights: Floats) -> tuple[Floats, Floats]:
        """K[rows, columns] @ weights, once and with care; and its error bound."""

    def in_precision(self, precision: Precision) -> "SymmetricMatrix": ...


class Box(Struct, frozen=True):
    """The constraints. `group` holds a uint8 0 or 1 for each variable; only the nu machines use 1."""

    lower: Floats
    upper: Floats
    group: Ints

    def __getitem__(self, index: Ints | Bools) -> "Box":
        return Box(self.lower[index], self.upper[index], self.group[index])

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.upper - self.lower).all())

    def free(self, beta: Floats) -> Bools:
        return (beta > self.lower) & (beta < self.upper)

    def memberships(self) -> list[Bools]:
        second = self.group.view(np.bool_)
        return [~second, second] if second.any() else [~second]

    def violations(self, beta: Floats, gradient: Floats) -> tuple[Floats, Floats]:
        """Each variable's violation with its best partner if it rises, and if it falls; −inf where it cannot."""
        rising = np.where(beta < self.upper, gradient, np.inf)
        falling = np.where(beta > self.lower, gradient, -np.inf)
        if not self.group.any():
            return falling.max() - rising, falling - rising.min()
        members = self.memberships()
        highest = np.array([falling.max(where=member, initial=-np.inf) for member in members])
        lowest = np.array([rising.min(where=member, initial=np.inf) for member in members])
        return highest[self.group] - rising, falling - lowest[self.group]

    def violation(self, beta: Floats, gradient: Floats, error: Floats | float = 0.0) -> float:
        """The gap of the most violating pair, if each gradient may be off by `error`. It is inf for a NaN."""
        falling = np.where(beta > self.lower, gradient + error, -np.inf)
        rising = np.where(beta < self.upper, gradient - error, np.inf)
        worst = 0.0
        for member in self.memberships():
            highest = float(falling.max(where=member, initial=-np.inf))
            lowest = float(rising.min(where=member, initial=np.inf))
            if np.isnan(highest) or np.isnan(lowest):
                return np.inf
            worst = max(worst, highest - lowest)
        return worst

    def rho(self, beta: Floats, gradient: Floats) -> Floats:
        """Each group's multiplier: the mean gradient of its free variables, else the middle of its interval."""
        rho = []
        for member in self.memberships():
            if (free := member & self.free(beta)).any():
                rho.append(gradient[free].mean())
                continue
            highest = gradient.max(where=member & (beta > self.lower), initial=-np.inf)
            lowest = gradient.min(where=member & (beta < self.upper), initial=np.inf)
            ends = [end for end in (highest, lowest) if np.isfinite(end)]
            rho.append(np.mean(ends) if ends else 0.0)
        return np.array(rho)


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

    def objective(self, beta: Floats, gradient: Floats) -> float:
        """The dual objective as maximised: the negative of the minimised one."""
        return float(-0.5 * beta @ (gradient + self.linear)) + 0.0

    def duality_gap(self, beta: Floats, gradient: Floats) -> float:
        """Primal minus dual objective. Infinite when an unbounded variable violates its constraint."""
        residual = gradient - self.box.rho(beta, gradient)[self.box.group]
        room = np.where(residual > 0, beta - self.box.lower, self.box.upper - beta)
        return float(np.abs(residual[residual != 0]) @ room[residual != 0])
