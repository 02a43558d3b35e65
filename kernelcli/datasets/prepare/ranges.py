"""The range of each column in training, and the new rows that lie far outside it."""

from typing import Any

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Bools, Floats, Ints, Matrix, is_sparse

_MOST_SPARSE_COLUMNS = 1000
_FAR = 2.0  # A value is far outside a range if it is beyond it by this many times the range's width.
_FALSE_ALARM_RATE = 0.01  # For a file whose every column has tails as heavy as Cauchy's.
_BAND_CELLS = 1 << 17
# Counted from the shift. Four standard deviations take in at least 15 rows of 16.
_ENDS_IN_DIVISORS = {"standard": (-4, 4), "maxabs": (-1, 1), "minmax": (0, 1), "symmetric": (0, 2)}


class Ranges(Struct, frozen=True, eq=False):
    """The lowest and highest value of each column. A column whose ends are both 0 is never checked.

    Wide sparse data has one range for all its columns, which keeps its models small.
    """

    low: Any
    high: Any
    # How many rows they are of. Where that is not known, a low figure gives fewer warnings.
    n_rows: int = 16

    @classmethod
    def of(cls, x: Matrix, weights: Floats | None, categories: list[int]) -> "Ranges":
        """Rows of weight 0 take no part, and columns of `categories` have no range."""
        is_used = None if weights is None or weights.all() else weights > 0
        ends = _sparse_extremes(x, is_used) if is_sparse(x) else _dense_extremes(x, is_used)
        ends[np.isnan(ends)] = 0
        if categories:
            ends[:, categories] = 0
        return cls(ends[0], ends[1], x.shape[0] if is_used is None else int(is_used.sum()))

    @classmethod
    def from_scaling(cls, scale: str, shift: Floats, divisor: Floats) -> "Ranges":
        """An estimate from the numbers that each column was scaled by."""
        low, high = _ENDS_IN_DIVISORS[scale]
        return cls(shift + low * divisor, shift + high * divisor)

    def is_consistent(self, n_columns: int) -> bool:
        """They come back from model files, which may be damaged."""
        return (
            all(isinstance(end, np.ndarray) and end.dtype == np.float64 for end in (self.low, self.high))
            and self.low.shape == self.high.shape in ((1,), (n_columns,))
            and bool((self.low <= self.high).all())
            and 0 < self.n_rows < 2**63
        )

    @np.errstate(all="ignore")
    def far_outside(self, x: Matrix, n_columns: int) -> tuple[list[int], int]:
        """The columns with more far values than a heavy tail explains, and how many rows have such a value."""
        width = np.where(self.high > self.low, self.high - self.low, np.abs(self.low))
        margin = np.where(width > 0, _FAR * width, np.inf)
        rows, columns, values = _entries_outside(x, n_columns, self.low - margin, self.high + margin)
        if not len(rows):
            return [], 0
        own = _own_range(columns, self.low)
        distances = np.maximum(self.low[own] - values, values - self.high[own]) / width[own]
        order = np.lexsort((-distances, columns))
        rows, columns, distances = rows[order], columns[order], distances[order]
        # One new row in n passes the end of n training rows. Even with Cauchy's tails, only 1 in 1 + d of those is d
        # widths beyond it. So this is about the chance of a column's having `counts` values so far out.
        counts = np.arange(len(rows)) - columns.searchsorted(columns) + 1
        expected = x.shape[0] / (self.n_rows * (1 + distances))
        chances = (expected / (1 + expected)) ** counts
        found = np.unique(columns[chances * len(self.low) < _FALSE_ALARM_RATE])
        return found.tolist(), len(np.unique(rows[np.isin(columns, found)]))


def _dense_extremes(x: Floats, is_used: Bools | None) -> Floats:
    """NaN for a column that has only gaps."""
    ends = np.full((2, x.shape[1]), np.nan)
    step = max(1, _BAND_CELLS // max(x.shape[1], 1))
    for start in range(0, len(x), step):
        band = x[start : start + step]
        band = band if is_used is None else band[is_used[start : start + step]]
        if len(band):
            np.fmin(ends[0], np.fmin.reduce(band), out=ends[0])
            np.fmax(ends[1], np.fmax.reduce(band), out=ends[1])
    return ends


def _sparse_extremes(x: Matrix, is_used: Bools | None) -> Floats:
    """Each range includes 0."""
    x = x if is_used is None else x[np.flatnonzero(is_used)]
    if x.shape[1] > _MOST_SPARSE_COLUMNS:
        return np.array([[np.fmin.reduce(x.data, initial=0)], [np.fmax.reduce(x.data, initial=0)]])
    ends = np.zeros((2, x.shape[1]))
    np.fmin.at(ends[0], x.indices, x.data)
    np.fmax.at(ends[1], x.indices, x.data)
    return ends


def _own_range(columns: Ints, ends: Floats) -> Ints:
    """Each column's place in `ends`, which may have one range for all."""
    return np.minimum(columns, len(ends) - 1)


def _entries_outside(x: Matrix, n_columns: int, low: Floats, high: Floats) -> tuple[Ints, Ints, Floats]:
    """Their rows, columns and values. A LIBSVM file may have more columns than training did, which are left out."""
    if not is_sparse(x):
        x = x[:, :n_columns]
        rows, columns = np.nonzero((x < low) | (x > high))
        return rows, columns, x[rows, columns]
    own = _own_range(x.indices, low)
    entries = np.flatnonzero(((x.data < low[own]) | (x.data > high[own])) & (x.indices < n_columns))
    return x.indptr.searchsorted(entries, side="right") - 1, x.indices[entries], x.data[entries]
