"""Rows as explicit features, for the solvers that work on w and not on multipliers."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from kernelcli.arrays import Floats, Ints, Matrix, to_dense

_ROWS_AT_ONCE = 2000


class Features(Protocol):
    """A matrix Φ that need not be held. `w` and `weights` have a column for each output."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def take(self, rows: Ints) -> "Features": ...

    def times(self, w: Floats) -> Floats:
        """Φ @ w"""

    def transposed_times(self, weights: Floats) -> Floats:
        """Φᵀ @ weights"""

    def second_moment(self, weights: Floats) -> Floats:
        """Φᵀ diag(weights) Φ, for weights ≥ 0."""

    def held(self) -> Matrix:
        """Φ itself."""


class HeldFeatures:
    def __init__(self, phi: Matrix) -> None:
        self.phi, self.shape = phi, phi.shape

    def take(self, rows: Ints) -> "HeldFeatures":
        return (
            self
            if len(rows) == self.shape[0] and (np.diff(rows) == 1).all()
            else HeldFeatures(self.phi[rows])
        )

    def times(self, w: Floats) -> Floats:
        return self.phi @ w

    def transposed_times(self, weights: Floats) -> Floats:
        return self.phi.T @ weights

    def second_moment(self, weights: Floats) -> Floats:
        total = np.zeros((self.shape[1],) * 2)
        for scaled in self._scaled(np.sqrt(weights)):
            total += scaled.T @ scaled
        return total

    def _scaled(self, factors: Floats) -> Iterator[Floats]:
        for start in range(0, self.shape[0], _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            yield to_dense(self.phi[rows]) * factors[rows, None]

    def held(self) -> Matrix:
        return self.phi
