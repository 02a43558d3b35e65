"""The ranks that `scale: rank` uses: a piecewise linear map from each column's values to its standardised mid-ranks."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import Struct

from kernelcli.datasets.prepare.statistics import ROUNDING, relative_weights
from kernelcli.system.arrays import Bools, Floats, Ints

MAX_KNOTS = 256
_QUARTILE = math.sqrt(3) / 2  # The standardised rank of the upper quartile of a column without ties.


class Ranks(Struct, frozen=True, eq=False):
    """The knots of the ranked `columns`, one column after another. Those of `columns[i]` stop at `ends[i]`.

    A knot is a training value and its standardised mid-rank. Ranks are interpolated between the knots, and are
    constant beyond them.
    """

    columns: Any
    ends: Any
    values: Any
    ranks: Any

    @classmethod
    def fit(cls, x: Floats, weights: Floats | None, columns: Ints) -> tuple["Ranks", Floats]:
        """Return the ranks of these columns, and their medians. Each column must have a value in some row."""
        values: list[Floats] = [np.empty(0)]
        ranks: list[Floats] = [np.empty(0)]
        medians = []
        weights = None if weights is None else relative_weights(weights)
        total = len(x) if weights is None else weights.sum()
        for column in columns.tolist():
            distinct, cumulative = _distribution(x[:, column], weights)
            mass = cumulative[-1]
            lower, upper = (distinct[cumulative.searchsorted(mass / 2, side)] for side in ("left", "right"))
            medians.append(lower / 2 + upper / 2)
            shares = cumulative / mass
            shares[1:] = shares[1:] - shares[:-1]
            centred = cumulative / mass - shares / 2 - 0.5
            # As in the deviation of the values, a missing value counts as the mean.
            deviation = math.sqrt((shares * centred * centred).sum() * mass / total)
            is_knot = _choose_knots(centred)
            values.append(distinct[is_knot])
            ranks.append(centred[is_knot] / (deviation or 1))
        ends = np.cumsum([len(each) for each in values], dtype=np.int64)[1:]
        return cls(columns, ends, np.concatenate(values), np.concatenate(ranks)), np.array(medians)

    def _knots(self) -> Iterator[tuple[int, Floats, Floats]]:
        """Yield each ranked column with the values and the ranks of its knots."""
        ends = self.ends.tolist()
        for column, start, end in zip(self.columns.tolist(), [0, *ends], ends, strict=False):
            yield column, self.values[start:end], self.ranks[start:end]

    def blend(self, standardised: Floats, x: Floats) -> None:
        """Replace each ranked column of `standardised` by its mean with the ranks of that column of `x`."""
        for column, values, ranks in self._knots():
            standardised[:, column] = (standardised[:, column] + np.interp(x[:, column], values, ranks)) / 2

    def slope(self, column: int) -> float | None:
        """Return the rise in rank per unit across the middle half of a column's rows, or None if it is not ranked."""
        slot = int(self.columns.searchsorted(column))
        if slot == len(self.columns) or self.columns[slot] != column:
            return None
        span = slice(self.ends[slot - 1] if slot else 0, self.ends[slot])
        values, ranks = self.values[span], self.ranks[span]
        low = max(ranks.searchsorted(-_QUARTILE, "right") - 1, 0)
        high = min(ranks.searchsorted(_QUARTILE), len(ranks) - 1)
        return float((ranks[high] - ranks[low]) / (values[high] - values[low])) if high > low else 0.0

    def is_consistent(self, n_columns: int) -> bool:
        """Return whether the knots are valid for so many columns. They may come from a damaged model file."""
        arrays = self.columns, self.ends, self.values, self.ranks
        return (
            all(isinstance(array, np.ndarray) and array.ndim == 1 for array in arrays)
            and [array.dtype for array in arrays] == [np.int64, np.int64, np.float64, np.float64]
            and len(self.columns) == len(self.ends)
            and len(self.values) == len(self.ranks) == self.ends[-1:].sum()
            and all(np.isfinite(array).all() for array in arrays)
            and bool((np.diff(self.columns, prepend=-1, append=n_columns) > 0).all())
            and bool((np.diff(self.ends, prepend=0) > 0).all())
            and all((values[1:] > values[:-1]).all() for _, values, _ in self._knots())
        )


def _distribution(column: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Return a column's distinct values in ascending order, and the weight of the rows up to and including each.

    Values that differ only by rounding, as 0.3 and 0.1 + 0.2 do, are tied.
    """
    is_counted = ~np.isnan(column) if weights is None else ~np.isnan(column) & (weights > 0)
    values = column[is_counted]
    if weights is None:
        values.sort()
        cumulative = np.arange(1.0, len(values) + 1)
    else:
        order = values.argsort(kind="stable")
        values = values[order]
        cumulative = weights[is_counted][order].cumsum()
    is_last = np.ones(len(values), np.bool_)
    is_last[:-1] = values[1:] - values[:-1] > ROUNDING * np.abs(values[1:])
    return values[is_last], cumulative[is_last]


def _choose_knots(ranks: Floats) -> Bools:
    """Choose at most `MAX_KNOTS` of these ascending ranks, which span less than 1, as knots.

    The ranks are divided into equal steps, and the first of each step is a knot. So is the last, if a jump follows it,
    as it does beside a value that many rows share. No training value's rank is then off by more than two steps.
    """
    is_knot = np.ones(len(ranks), np.bool_)
    if len(ranks) > MAX_KNOTS:
        positions = (ranks - ranks[0]) * (MAX_KNOTS // 2)
        steps = positions.astype(np.int64)
        is_knot[1:-1] = (steps[1:-1] > steps[:-2]) | (positions[2:] - positions[1:-1] > 1)
    return is_knot
