"""The quadratic program behind every support vector machine.

    minimise ½ βᵀKβ + pᵀβ   subject to   lower ≤ β ≤ upper,   with the sum of β fixed in each group

β is the signed multiplier y·α, so labels appear only in `p` and the bounds. With the gradient g = Kβ + p,
β is optimal when, in each group, no variable that can fall has a larger g than one that can rise.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Bools, Floats, Ints
from kernelcli.solvers.features import Features

# Gives K[rows, columns] @ weights for the rows that it was made for.
Strip = Callable[[Ints, Floats], Floats]


class SymmetricMatrix(Protocol):
    @property
    def diagonal(self) -> Floats: ...

    @property
    def precision(self) -> str: ...

    @property
    def rounding(self) -> float:
        """The error of an entry, as a share of √(KᵢᵢKⱼⱼ)."""

    @property
    def is_cheap(self) -> bool:
        """Whether entries cost so little that fewer, larger rounds are worth a few wasted ones."""

    @property
    def whole_limit(self) -> int:
        """Up to this many rows, one block of everything is quicker than working sets."""

    @property
    def block_limit(self) -> int:
        """The side of the largest block that the memory budget allows."""

    @property
    def features(self) -> Features | None:
        """Φ with K = ΦΦᵀ, where that is known."""

    def block(self, rows: Ints) -> Floats: ...

    def strip(self, rows: Ints) -> Strip: ...

    def in_float64(self) -> "SymmetricMatrix": ...


class Box(Struct, frozen=True):
    """The constraints. `group` holds a uint8 0 or 1 for each variable; only the nu machines use 1."""

    lower: Floats
    upper: Floats
    group: Ints

    def __getitem__(self, index: Ints | Bools) -> "Box":
        return Box(self.lower[index], self.upper[index], self.group[index])

    def free(self, beta: Floats) -> Bools:
        return (beta > self.lower) & (beta < self.upper)

    def memberships(self) -> list[Bools]:
        second = self.group.view(np.bool_)
        return [~second, second] if second.any() else [~second]

    def pressures(self, beta: Floats, gradient: Floats) -> tuple[Floats, Floats]:
        """How hard each variable pulls up and down: its violation with its best partner; −inf if it cannot."""
        rising = np.where(beta < self.upper, gradient, np.inf)
        falling = np.where(beta > self.lower, gradient, -np.inf)
        if not self.group.any():
            return falling.max() - rising, falling - rising.min()
        members = self.memberships()
        highest = np.array([falling.max(where=member, initial=-np.inf) for member in members])
        lowest = np.array([rising.min(where=member, initial=np.inf) for member in members])
        return highest[self.group] - rising, falling - lowest[self.group]

    def violation(self, beta: Floats, gradient: Floats, doubt: Floats | float = 0.0) -> float:
        """The gap of the most violating pair, if each gradient may be wrong by `doubt`."""
        gaps = (
            np.max(gradient + doubt, where=member & (beta > self.lower), initial=-np.inf)
            - np.min(gradient - doubt, where=member & (beta < self.upper), initial=np.inf)
            for member in self.memberships()
        )
        return max(float(max(gaps)), 0.0)

    def levels(self, beta: Floats, gradient: Floats) -> Floats:
        """Each group's multiplier: the mean gradient of its free variables, else the middle of its interval."""
        levels = []
        for member in self.memberships():
            if (free := member & self.free(beta)).any():
                levels.append(gradient[free].mean())
                continue
            highest = gradient.max(where=member & (beta > self.lower), initial=-np.inf)
            lowest = gradient.min(where=member & (beta < self.upper), initial=np.inf)
            ends = [end for end in (highest, lowest) if np.isfinite(end)]
            levels.append(np.mean(ends) if ends else 0.0)
        return np.array(levels)


class Problem(Struct, frozen=True):
    matrix: SymmetricMatrix
    linear: Floats
    box: Box

    def gradient_in_float64(self, beta: Floats) -> Floats:
        used = np.flatnonzero(beta)
        return self.linear + self.matrix.in_float64().strip(np.arange(len(beta)))(used, beta[used])

    def objective(self, beta: Floats, gradient: Floats) -> float:
        """The dual objective as maximised: the negative of the minimised one."""
        return float(-0.5 * beta @ (gradient + self.linear)) + 0.0

    def duality_gap(self, beta: Floats, gradient: Floats) -> float:
        """Primal minus dual objective. Infinite when an unbounded variable violates its constraint."""
        residual = gradient - self.box.levels(beta, gradient)[self.box.group]
        room = np.where(residual > 0, beta - self.box.lower, self.box.upper - beta)
        return float(np.abs(residual[residual != 0]) @ room[residual != 0])
