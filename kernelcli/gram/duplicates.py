"""Repeated rows, as one-hot and count data have many of. A solver can take each group as one heavier row."""

import numpy as np

from kernelcli.arrays import Floats, Ints, Matrix, is_sparse
from kernelcli.solvers.qp.spans import Spans

_LEAST_ROWS = 5000
_LEAST_SHARE = 0.05


def first_copies(x: Matrix) -> Ints | None:
    """For each row, the first that equals it; None if too few repeat to matter."""
    count = x.shape[0]
    if count < _LEAST_ROWS or x.shape[1] > 1_000_000:
        return None
    with np.errstate(all="ignore"):
        marks = x @ np.sin(np.arange(1, x.shape[1] + 1) ** 2.0)
    if len(np.unique(marks)) > (1 - _LEAST_SHARE) * count:
        return None
    _, firsts, groups = np.unique(marks, return_index=True, return_inverse=True)
    firsts = firsts[groups]
    later = np.flatnonzero(firsts != np.arange(count))
    differs = x[later] != x[firsts[later]]  # Equal marks do not prove equal rows.
    distinct = later[np.diff(differs.indptr) > 0 if is_sparse(x) else differs.any(axis=1)]
    firsts[distinct] = distinct
    return firsts


class Merged:
    """Rows with equal `keys` as one, whose weight is their sum."""

    def __init__(self, keys: Ints, weights: Floats) -> None:
        _, self.kept, self._groups = np.unique(keys, return_index=True, return_inverse=True)
        self._weights, self.weights = weights, np.bincount(self._groups, weights).astype(np.float64)

    def spread(self, beta: Floats, cost: float) -> Floats:
        """Each group's multiplier back over its rows, filling one to cost × weight before the next."""
        order = np.argsort(self._groups, kind="stable")
        groups, weights = self._groups[order], self._weights[order]
        before = Spans(np.bincount(groups)).sums_before(weights)
        sizes, limits = np.abs(beta)[groups], cost * weights
        shares = np.where(
            sizes == cost * self.weights[groups], limits, np.clip(sizes - cost * before, 0, limits)
        )
        spread = np.empty(len(order))
        spread[order] = np.copysign(shares, beta[groups]) + 0.0
        return spread
