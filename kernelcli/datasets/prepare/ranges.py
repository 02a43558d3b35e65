"""Records each column's range in the training rows, and finds new rows that lie far outside it."""

from typing import Any

import numpy as np
from msgspec import Struct

from kernelcli.datasets.prepare.statistics import Statistics
from kernelcli.system.arrays import Floats, Ints, Matrix, is_sparse

_MAX_SPARSE_COLUMNS = 1000
_FAR = 2.0  # A value is far outside a range if it is beyond it by this many times the range's width.
# This rate holds even for a file in which every column has tails as heavy as a Cauchy distribution's.
_FALSE_ALARM_RATE = 0.01
# Where a scaled column's range ends, in divisors from its shift. At least 15 rows in 16 lie within four standard
# deviations of the mean.
_ENDS_IN_DIVISORS = {
    "standard": (-4, 4),
    "rank": (-4, 4),
    "maxabs": (-1, 1),
    "minmax": (0, 1),
    "symmetric": (0, 2),
}


class Ranges(Struct, frozen=True, eq=False):
    """The lowest and highest value of each column. A column whose ends are both 0 is never checked.

    Wide sparse data has one range for all its columns, which keeps its models small.
    """

    low: Any
    high: Any
    # The number of training rows. Where it is not known, the low default gives fewer warnings.
    n_rows: int = 16

    @classmethod
    def of(cls, x: Matrix, weights: Floats | None, statistics: Statistics, categories: list[int]) -> "Ranges":
        """Measure the ranges of `x`. Rows of weight 0 are left out, and the columns in `categories` get no range."""
        weights = np.ones(x.shape[0]) if weights is None else weights
        ends = _sparse_extremes(x, weights) if is_sparse(x) else np.array([statistics.low, statistics.high])
        if categories:
            ends[:, categories] = 0
        return cls(ends[0], ends[1], int(np.count_nonzero(weights)))

    @classmethod
    def from_scaling(cls, scale: str, shift: Floats, divisor: Floats) -> "Ranges":
        """Estimate the ranges from each column's shift and divisor."""
        low, high = _ENDS_IN_DIVISORS[scale]
        return cls(shift + low * divisor, shift + high * divisor)

    def is_consistent(self, n_columns: int) -> bool:
        """Return whether the ranges are valid for so many columns. They may come from a damaged model file."""
        return (
            all(isinstance(end, np.ndarray) and end.dtype == np.float64 for end in (self.low, self.high))
            and self.low.shape == self.high.shape in ((1,), (n_columns,))
            and bool((self.low <= self.high).all())
            and 0 < self.n_rows < 2**63
        )

    @np.errstate(all="ignore")
    def far_outside(self, x: Matrix, n_columns: int) -> tuple[list[int], int]:
        """Return the columns with more far values than a heavy tail explains, and how many rows have those values."""
        width = np.where(self.high > self.low, self.high - self.low, np.abs(self.low))
        margin = np.where(width > 0, _FAR * width, np.inf)
        rows, columns, values = _entries_outside(x, n_columns, self.low - margin, self.high + margin)
        if not len(rows):
            return [], 0
        own = _range_index(columns, self.low)
        distances = np.maximum(self.low[own] - values, values - self.high[own]) / width[own]
        order = np.lexsort((-distances, columns))
        rows, columns, distances = rows[order], columns[order], distances[order]
        # About one new row in n lies beyond the extreme of n training rows. Even with Cauchy tails, only 1 in 1 + d
        # of those lies d widths beyond it. `chances` is thus about the probability of `counts` values so far out.
        counts = np.arange(len(rows)) - columns.searchsorted(columns) + 1
        expected = x.shape[0] / (self.n_rows * (1 + distances))
        chances = (expected / (1 + expected)) ** counts
        found = np.unique(columns[chances * len(self.low) < _FALSE_ALARM_RATE])
        return found.tolist(), len(np.unique(rows[np.isin(columns, found)]))


def _sparse_extremes(x: Matrix, weights: Floats) -> Floats:
    """Return the minima and maxima as two rows. Each range includes 0, and wide data gets a single range."""
    x = x if weights.all() else x[np.flatnonzero(weights)]
    if x.shape[1] > _MAX_SPARSE_COLUMNS:
        return np.array([[np.fmin.reduce(x.data, initial=0)], [np.fmax.reduce(x.data, initial=0)]])
    ends = np.zeros((2, x.shape[1]))
    np.fmin.at(ends[0], x.indices, x.data)
    np.fmax.at(ends[1], x.indices, x.data)
    return ends


def _range_index(columns: Ints, ends: Floats) -> Ints:
    """Return each column's index in `ends`, which may hold a single range for all columns."""
    return np.minimum(columns, len(ends) - 1)


def _entries_outside(x: Matrix, n_columns: int, low: Floats, high: Floats) -> tuple[Ints, Ints, Floats]:
    """Return the rows, columns and values of the entries below `low` or above `high`.

    Columns past `n_columns`, which a new LIBSVM file may have, are left out.
    """
    if not is_sparse(x):
        x = x[:, :n_columns]
        rows, columns = np.nonzero((x < low) | (x > high))
        return rows, columns, x[rows, columns]
    own = _range_index(x.indices, low)
    entries = np.flatnonzero(((x.data < low[own]) | (x.data > high[own])) & (x.indices < n_columns))
    return x.indptr.searchsorted(entries, side="right") - 1, x.indices[entries], x.data[entries]
