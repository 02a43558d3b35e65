"""Weighted column statistics of dense or sparse rows, computed without a second copy of the rows.

A missing value counts as the column's mean, which is what it will be imputed with.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from kernelcli import backends
from kernelcli.system.arrays import Bools, Floats, Ints, Matrix, is_sparse

_BAND_CELLS = 1 << 17
_MAX_COUNTED_WIDTH = 1 << 22
# A relative difference that covers the rounding of a long sum, and of the 15 digits that spreadsheets write.
ROUNDING = 64 * np.finfo(np.float64).eps
_NOT_ASKED = np.empty(0)


class Statistics(Struct, frozen=True, eq=False):
    """The statistics of the listed `columns`. In sparse data, all other columns hold only zeros.

    A statistic that was not asked for is an empty array, but dense data always has its ranges.
    """

    columns: Ints
    mean: Floats = _NOT_ASKED
    low: Floats = _NOT_ASKED
    high: Floats = _NOT_ASKED
    deviation: Floats = _NOT_ASKED

    @property
    def is_constant(self) -> Bools:
        """Whether each column's values differ only by rounding, as 0.3 and 0.1 + 0.2 do.

        Whole numbers are taken as exact, however large they are.
        """
        with np.errstate(over="ignore"):
            is_close = self.high - self.low <= ROUNDING * np.maximum(-self.low, self.high)
        are_whole = (self.low == np.floor(self.low)) & (self.high == np.floor(self.high))
        return np.where(are_whole, self.low == self.high, is_close)


@np.errstate(all="ignore")
def column_statistics(x: Matrix, weights: Floats | None, *, extremes: bool, deviation: bool) -> Statistics:
    """Return each column's mean, and its range if `extremes`. `deviation` then adds its standard deviation."""
    weights = np.ones(x.shape[0]) if weights is None else relative_weights(weights)
    compute = _of_sparse if is_sparse(x) else _of_dense
    return compute(x, weights, extremes, deviation)


def relative_weights(weights: Floats) -> Floats:
    """Divide the weights by a power of two, which guards their sums against overflow, and rounds nothing."""
    return np.ldexp(weights, -np.frexp(weights.max())[1])


def row_bands(x: Floats, weights: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Yield a few rows at a time with their weights, leaving out the rows of weight 0."""
    step = max(1, _BAND_CELLS // max(x.shape[1], 1))
    for start in range(0, len(x), step):
        band = x[start : start + step]
        band_weights = weights[start : start + step]
        if band_weights.all():
            yield band, band_weights
        elif band_weights.any():
            yield band[band_weights > 0], band_weights[band_weights > 0]


def _weighted_sums(weights: Floats, band: Floats) -> Floats:
    """Return `weights @ band` without BLAS, whose rounding depends on its number of threads."""
    return np.einsum("i,ij->j", weights, band)


def _of_dense(x: Floats, weights: Floats, extremes: bool, deviation: bool) -> Statistics:
    width = x.shape[1]
    total, mass = np.zeros((2, width))
    ends = np.array([[np.inf], [-np.inf]]).repeat(width, axis=1)
    for band, band_weights in row_bands(x, weights):
        sums = np.zeros(width)
        backends.core.summarise_columns(np.ascontiguousarray(band, np.float64), band_weights, sums, *ends)
        if np.isnan(sums).any():
            total += _weighted_sums(band_weights, np.nan_to_num(band))
            mass += _weighted_sums(band_weights, 1.0 - np.isnan(band))
        else:
            total += sums
            mass += band_weights.sum()
    mean = np.where(mass > 0, total / mass, 0)
    low, high = np.where(ends[0] <= ends[1], ends, 0)
    if not extremes:
        return Statistics(np.arange(width), mean, low, high)
    mean = np.clip(mean, low, high)
    spread = _NOT_ASKED
    if deviation:
        # Values are divided by the range, so that squares neither overflow nor vanish.
        unit = np.where(high > low, high - low, 1)
        squares = np.zeros(width)
        for band, band_weights in row_bands(x, weights):
            centred = (band - mean) / unit
            centred[np.isnan(centred)] = 0
            squares += _weighted_sums(band_weights, centred * centred)
        spread = unit * np.sqrt(squares / weights.sum())
    return Statistics(np.arange(width), mean, low, high, spread)


def _of_sparse(x: Matrix, weights: Floats, extremes: bool, deviation: bool) -> Statistics:
    if not weights.all():
        x = x[np.flatnonzero(weights)]
        weights = weights[weights > 0]
    # Counting is faster than sorting, but needs memory for every column.
    if x.shape[1] <= _MAX_COUNTED_WIDTH:
        occupied = np.bincount(x.indices, minlength=x.shape[1]) > 0
        columns = np.flatnonzero(occupied)
        slots = (np.cumsum(occupied) - 1)[x.indices]
    else:
        columns, slots = np.unique(x.indices, return_inverse=True)
    values = x.data
    entry_weights = np.repeat(weights, np.diff(x.indptr))

    def sums(terms: Floats) -> Floats:
        return np.bincount(slots, entry_weights * terms, len(columns)).astype(np.float64)

    is_missing = np.isnan(values)
    mass = weights.sum() - (sums(is_missing.astype(np.float64)) if is_missing.any() else 0)
    mean = np.where(mass > 0, sums(np.where(is_missing, 0, values)) / mass, 0)
    if not extremes:
        return Statistics(columns.astype(np.int64), mean)
    values = np.where(is_missing, mean[slots], values)
    has_zeros = np.bincount(slots, minlength=len(columns)) < x.shape[0]
    low = np.where(has_zeros, 0, np.inf)
    high = np.where(has_zeros, 0, -np.inf)
    np.minimum.at(low, slots, values)
    np.maximum.at(high, slots, values)
    spread = _NOT_ASKED
    if deviation:
        unit = np.where(high > low, high - low, 1)
        zero_mass = np.where(has_zeros, np.maximum(weights.sum() - sums(np.ones(len(values))), 0), 0)
        squares = sums(((values - mean[slots]) / unit[slots]) ** 2) + zero_mass * (mean / unit) ** 2
        spread = unit * np.sqrt(squares / weights.sum())
    return Statistics(columns.astype(np.int64), mean, low, high, spread)
