"""A model's weights on explicit features: w = Σ coefficientᵢ·Φ(xᵢ)."""

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Floats, Ints, Matrix, on_columns, without_empty_columns
from kernelcli.models.fit import Fit


class Weights(Struct, frozen=True):
    """`values` has a column for each output. Its rows are those `features`, if given; the other features have 0."""

    dimension: int
    values: Floats
    features: Ints | None

    @classmethod
    def of(cls, fit: Fit, phi: Matrix) -> "Weights":
        """`phi` holds the features of the support rows."""
        used, features = without_empty_columns(phi)
        values = np.zeros((used.shape[1], len(fit.bias)))
        with np.errstate(all="ignore"):
            for span, outputs in fit.blocks.each():
                values[:, outputs] += used[span].T @ fit.coefficients[span]
        return cls(phi.shape[1], values, features)

    def dense(self, output: int) -> Floats:
        if self.features is None:
            return self.values[:, output]
        w = np.zeros(self.dimension)
        w[self.features] = self.values[:, output]
        return w

    def nonzero(self, output: int) -> tuple[Ints, Floats]:
        """The features that have a weight, and their weights."""
        places = np.flatnonzero(self.values[:, output])
        return places if self.features is None else self.features[places], self.values[places, output]

    def decide(self, phi: Matrix) -> Floats:
        """Φ @ w. Features that only these rows have count for nothing."""
        if self.features is not None:
            return on_columns(phi, self.features) @ self.values
        return (phi if phi.shape[1] == self.dimension else phi[:, : self.dimension]) @ self.values
