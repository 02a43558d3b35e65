"""Rows as explicit features, for the solvers that work on w and not on multipliers."""

from typing import Protocol

import numpy as np

from kernelcli.arrays import Floats, Ints, Matrix, is_sparse, to_dense
from kernelcli.resources import Resources

_ENTRIES_AT_ONCE = 2_000_000
_SPARSE_UP_TO_DENSITY = 0.03  # Denser rows multiply faster as dense blocks.


class Features(Protocol):
    """A matrix Φ that need not be held. `w` has a column for each output."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def entry_cost(self) -> float:
        """Roughly the multiply-adds that a pass spends on getting each entry."""

    @property
    def amplification(self) -> float:
        """How many times larger the rounding of a product can be than it is with Φ held."""

    def take(self, rows: Ints, resources: Resources | None = None) -> "Features": ...

    def times(self, w: Floats) -> Floats:
        """Φ @ w"""

    def transposed_times(self, weights: Floats) -> Floats:
        """Φᵀ @ weights, with a column of weights for each output."""

    def normal_times(self, w: Floats, weights: Floats) -> Floats:
        """[Φ 1]ᵀ diag(weights) [Φ 1] @ w, in one pass."""

    def second_moment(self, weights: Floats, precise: bool = False) -> Floats:
        """Φᵀ diag(weights) Φ, for weights ≥ 0. Unless `precise`, good enough only to precondition."""

    def held(self) -> Matrix:
        """Φ itself."""


class HeldFeatures:
    entry_cost = 15.0  # Reading memory is that much slower than multiplying.
    amplification = 1.0

    def __init__(self, phi: Matrix) -> None:
        self.phi = phi
        self.shape = phi.shape

    def take(self, rows: Ints, resources: Resources | None = None) -> "HeldFeatures":
        everyone = len(rows) == self.shape[0] and (np.diff(rows) == 1).all()
        return self if everyone else HeldFeatures(self.phi[rows])

    def times(self, w: Floats) -> Floats:
        return self.phi @ w

    def transposed_times(self, weights: Floats) -> Floats:
        return self.phi.T @ weights

    def normal_times(self, w: Floats, weights: Floats) -> Floats:
        outputs = (self.phi @ w[:-1] + w[-1]) * weights[:, None]
        return np.vstack([self.phi.T @ outputs, outputs.sum(axis=0)])

    def second_moment(self, weights: Floats, precise: bool = False) -> Floats:
        rows, columns = self.shape
        if is_sparse(self.phi) and self.phi.nnz < _SPARSE_UP_TO_DENSITY * rows * columns:
            return to_dense(self.phi.T @ self.phi.multiply(weights[:, None]).tocsr())
        total = np.zeros((columns, columns))
        step = max(1, _ENTRIES_AT_ONCE // columns)
        for start in range(0, rows, step):
            scaled = to_dense(self.phi[start : start + step]) * np.sqrt(weights[start : start + step, None])
            total += scaled.T @ scaled
        return total

    def held(self) -> Matrix:
        return self.phi
