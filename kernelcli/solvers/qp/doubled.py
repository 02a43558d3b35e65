"""Regression has two multipliers for each row, so its matrix is [[K, K], [K, K]]."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from kernelcli import backends
from kernelcli.arrays import Floats, Ints, Precision
from kernelcli.solvers.linear.features import Features
from kernelcli.solvers.qp.problem import Strip, SymmetricMatrix


class Doubled:
    """Each kernel value is computed once, whichever copies ask for it."""

    def __init__(self, matrix: SymmetricMatrix) -> None:
        self.single = matrix
        self.size = len(matrix.diagonal)
        self.diagonal = np.tile(matrix.diagonal, 2)
        self.precision = matrix.precision

    @cached_property
    def features(self) -> Features | None:
        return self.single.features and self.single.features.take(np.tile(np.arange(self.size), 2))

    def block(self, rows: Ints) -> Floats:
        distinct, places = self._distinct(rows)
        if len(distinct) == len(rows):
            return self.single.block(rows % self.size)
        out = np.empty((len(rows), len(rows)), self.precision)
        backends.core.gather(self.single.block(distinct), places, places, out)
        return out

    def strip(self, rows: Ints) -> Strip:
        distinct, places = self._distinct(rows)
        strip = self.single.strip(distinct)
        return lambda columns, weights: strip(*self._merged(columns, weights))[places]

    def bounded_product(self, rows: Ints, columns: Ints, weights: Floats) -> tuple[Floats, Floats]:
        distinct, places = self._distinct(rows)
        sums, error = self.single.bounded_product(distinct, *self._merged(columns, weights))
        return sums[places], error[places]

    def error_bound(self, rows: Ints, columns: Ints, weights: Floats, additions: int) -> Floats:
        return self.single.error_bound(rows % self.size, columns % self.size, weights, additions)

    def in_precision(self, precision: Precision) -> "Doubled":
        return self if precision == self.precision else Doubled(self.single.in_precision(precision))

    @contextmanager
    def compiled(self, is_eager: bool) -> Iterator[tuple[Any, Ints]]:
        with self.single.compiled(is_eager) as (matrix, rows):
            yield matrix, np.tile(rows, 2)

    def _distinct(self, rows: Ints) -> tuple[Ints, Ints]:
        return np.unique(rows % self.size, return_inverse=True)

    def _merged(self, columns: Ints, weights: Floats) -> tuple[Ints, Floats]:
        merged = np.bincount(columns % self.size, weights, self.size).astype(np.float64)
        used = np.flatnonzero(merged)
        return used, merged[used]
