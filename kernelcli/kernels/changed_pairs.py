"""The quantities of `Pairs` after a few columns of the right rows change, at the cost of those columns alone."""

from collections.abc import Callable, Hashable

import numpy as np

from kernelcli.arrays import Floats, Ints, Matrix, is_sparse
from kernelcli.kernels.pairs import Pairs
from kernelcli.kernels.points import Points, squared_norms

# A sum that has shrunk by more than this factor holds too much of its old rounding, and is computed afresh.
MOST_SHRINKAGE = 1e4


class ChangedPairs(Pairs):
    """Dense float64 pairs that differ from `before` only in these `columns` of the right rows.

    Dot products, distances and column sums add up over columns, so each is that of `before` with those columns'
    terms exchanged. A formula that reads anything else sees the right rows as they are, so any kernel may be used.
    """

    def __init__(self, before: Pairs, right: Points, columns: Ints) -> None:
        super().__init__(before.left, right)
        self._before = before
        self._columns = columns
        self._old, self._new = before.right.x[:, columns], right.x[:, columns]
        right.derived("half_norms", self._changed_half_norms)

    def _like(self, left: Points, right: Points) -> Pairs:
        return Pairs(left, right)

    def mapped(self, key: Hashable, transform: Callable[[Matrix], Matrix]) -> Pairs:
        def compute() -> Pairs:
            before, right = self._before.mapped(key, transform), self.right.mapped(key, transform)
            if is_sparse(right.x):
                return Pairs(before.left, right)
            columns = np.flatnonzero((before.right.x != right.x).any(axis=0))
            return ChangedPairs(before, right, columns) if len(columns) else before

        return self._once(key, compute)

    def _changed_half_norms(self, right: Points) -> Floats:
        centre = 0.0 if right.centre is None else right.centre[self._columns]
        before = self._before.right.half_norms
        norms = before + (squared_norms(self._new - centre) - squared_norms(self._old - centre)) / 2
        if len(rows := _shrunk(before, norms)):
            norms[rows] = self.left.beside(right.x[rows]).half_norms
        return norms

    def _product(self) -> Floats:
        def compute() -> Floats:
            products = np.dot(self.left.coordinates[:, self._columns], (self._new - self._old).T)
            products += self._before._product()
            if len(rows := _shrunk(self._before.right.half_norms, self.right.half_norms)):
                products[:, rows] = self._afresh(rows)._product()
            return products

        return self._once("product", compute)

    def _column_sums(self, term: str) -> Floats:
        left = Points(self.left.x[:, self._columns])
        sums = Pairs(left, left.beside(self._new)).column_sums(term)
        sums -= Pairs(left, left.beside(self._old)).column_sums(term)
        before = self._before.column_sums(term)
        sums += before
        if len(rows := _shrunk(before, sums)):
            sums[:, rows] = self._afresh(rows).column_sums(term)
        return sums

    def _afresh(self, rows: Ints) -> Pairs:
        return Pairs(self.left, self.left.beside(self.right.x[rows]))


def _shrunk(before: Floats, after: Floats) -> Ints:
    """The right rows for which some sum of non-negative terms has lost too many digits."""
    is_accurate = np.atleast_2d(before <= MOST_SHRINKAGE * after)
    return np.flatnonzero(~is_accurate.all(axis=0))
