"""Weighted column statistics of dense or sparse rows, without a second copy of them.

A gap counts as the column's mean, which is what it will be imputed with.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from kernelcli.arrays import Floats, Ints, Matrix, is_sparse

_BAND_CELLS = 1 << 17
_MAX_COUNTED_WIDTH = 1 << 22
_ROUNDING = 64 * np.finfo(np.float64).eps  # Covers a long sum, and the 15 digits that spreadsheets write.
_NOT_ASKED = np.empty(0)


class Statistics(Struct, frozen=True, eq=False):
    """Of the listed `columns`; in sparse data the others are all zero. What was not asked for is empty."""

    columns: Ints
    mean: Floats = _NOT_ASKED
    low: Floats = _NOT_ASKED
    high: Floats = _NOT_ASKED
    deviation: Floats = _NOT_ASKED

    @property
    def is_constant(self) -> NDArray[np.bool_]:
        """Apart from rounding, as 0.3 and 0.1 + 0.2 are. Whole numbers are exact, however large."""
        with np.errstate(over="ignore"):
            is_close = self.high - self.low <= _ROUNDING * np.maximum(-self.low, self.high)
        are_whole = (self.low == np.floor(self.low)) & (self.high == np.floor(self.high))
        return np.where(are_whole, self.low == self.high, is_close)


@np.errstate(all="ignore")
def column_statistics(x: Matrix, weights: Floats | None, *, extremes: bool, deviation: bool) -> Statistics:
    # Dividing by a power of two guards the sums against huge weights, and rounds nothing.
    weights = np.ones(x.shape[0]) if weights is None else np.ldexp(weights, -np.frexp(weights.max())[1])
    compute = _of_sparse if is_sparse(x) else _of_dense
    return compute(x, weights, extremes, deviation)


def _bands(x: Floats, weights: Floats) -> Iterator[tuple[Floats, Floats]]:
    step = max(1, _BAND_CELLS // max(x.shape[1], 1))
    for start in range(0, len(x), step):
        band = x[start : start + step]
        band_weights = weights[start : start + step]
        if band_weights.all():
            yield band, band_weights
        elif band_weights.any():
            yield band[band_weights > 0], band_weights[band_weights > 0]


def _weighted_sums(weights: Floats, band: Floats) -> Floats:
    """Not by BLAS, whose rounding depends on how many threads it has."""
    return np.einsum("i,ij->j", weights, band)


def _of_dense(x: Floats, weights: Floats, extremes: bool, deviation: bool) -> Statistics:
    width = x.shape[1]
    total, mass = np.zeros((2, width))
    low, high = np.full((2, width), np.nan)
    for band, band_weights in _bands(x, weights):
        sums = _weighted_sums(band_weights, band)
        if np.isnan(sums).any():
            total += _weighted_sums(band_weights, np.nan_to_num(band))
            mass += _weighted_sums(band_weights, 1.0 - np.isnan(band))
        else:
            total += sums
            mass += band_weights.sum()
        if extremes:
            low = np.fmin(low, np.fmin.reduce(band))
            high = np.fmax(high, np.fmax.reduce(band))
    mean = np.where(mass > 0, total / mass, 0)
    if not extremes:
        return Statistics(np.arange(width), mean)
    low, high = np.nan_to_num([low, high])
    mean = np.clip(mean, low, high)
    spread = _NOT_ASKED
    if deviation:
        # In units of the range, so that squares neither overflow nor vanish.
        unit = np.where(high > low, high - low, 1)
        squares = np.zeros(width)
        for band, band_weights in _bands(x, weights):
            centred = (band - mean) / unit
            centred[np.isnan(centred)] = 0
            squares += _weighted_sums(band_weights, centred * centred)
        spread = unit * np.sqrt(squares / weights.sum())
    return Statistics(np.arange(width), mean, low, high, spread)


def _of_sparse(x: Matrix, weights: Floats, extremes: bool, deviation: bool) -> Statistics:
    if not weights.all():
        x = x[np.flatnonzero(weights)]
        weights = weights[weights > 0]
    if x.shape[1] <= _MAX_COUNTED_WIDTH:  # Counting is quicker than sorting, but needs a slot a column.
        occupied = np.bincount(x.indices, minlength=x.shape[1]) > 0
        columns = np.flatnonzero(occupied)
        slots = (np.cumsum(occupied) - 1)[x.indices]
    else:
        columns, slots = np.unique(x.indices, return_inverse=True)
    values = x.data
    entry_weights = np.repeat(weights, np.diff(x.indptr))

    def sums(terms: Floats) -> Floats:
        return np.bincount(slots, entry_weights * terms, len(columns)).astype(np.float64)

    gaps = np.isnan(values)
    mass = weights.sum() - (sums(gaps.astype(np.float64)) if gaps.any() else 0)
    mean = np.where(mass > 0, sums(np.where(gaps, 0, values)) / mass, 0)
    if not extremes:
        return Statistics(columns.astype(np.int64), mean)
    values = np.where(gaps, mean[slots], values)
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
