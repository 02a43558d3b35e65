"""Regression has two multipliers for each row, so its matrix is [[K, K], [K, K]]."""

from functools import cached_property

import numpy as np

from kernelcli import backends
from kernelcli.arrays import Floats, Ints
from kernelcli.solvers.features import Features
from kernelcli.solvers.problem import Strip, SymmetricMatrix


class Doubled:
    """Each kernel value is computed once, whichever copies ask for it."""

    def __init__(self, matrix: SymmetricMatrix) -> None:
        self.single, self.size = matrix, len(matrix.diagonal)
        self.diagonal = np.tile(matrix.diagonal, 2)
        self.precision, self.rounding = matrix.precision, matrix.rounding
        self.is_cheap, self.whole_limit, self.block_limit = (
            matrix.is_cheap,
            matrix.whole_limit,
            matrix.block_limit,
        )

    @cached_property
    def features(self) -> Features | None:
        return self.single.features and self.single.features.take(np.tile(np.arange(self.size), 2))

    def block(self, rows: Ints) -> Floats:
        distinct, places = np.unique(rows % self.size, return_inverse=True)
        if len(distinct) == len(rows):
            return self.single.block(rows % self.size)
        out = np.empty((len(rows), len(rows)), self.precision)
        backends.core.gather(self.single.block(distinct), places, places, out)
        return out

    def strip(self, rows: Ints) -> Strip:
        distinct, places = np.unique(rows % self.size, return_inverse=True)
        strip = self.single.strip(distinct)

        def product(columns: Ints, weights: Floats) -> Floats:
            merged = np.bincount(columns % self.size, weights, self.size).astype(np.float64)
            used = np.flatnonzero(merged)
            return strip(used, merged[used])[places]

        return product

    def in_float64(self) -> "Doubled":
        return Doubled(self.single.in_float64())
