"""Decides whether the columns need scaling. docs/performance.md measures where that starts to pay."""

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Floats, Ints, is_sparse
from kernelcli.config import Choice
from kernelcli.datasets import Dataset
from kernelcli.datasets.prepare.statistics import column_statistics
from kernelcli.wording import quoted

_DEVIATION_RATIO = 5
# Pixels, indicators and the output of svm-scale share a range, though the rarely used ones deviate little.
_RANGE_RATIO = 3
_SPARSE_RANGE_RATIO = 15  # The counts or weights of words differ about this much by nature.
_MANY_COLUMNS = 50
_MOST_ROWS = 20_000
_SPARSE_UP_TO_SHARE = 0.25


class Spreads(Struct, frozen=True):
    """Statistics of the columns that vary. A category counts as the indicators that it becomes."""

    columns: Ints
    means: Floats
    deviations: Floats
    ranges: Floats

    @classmethod
    def of(cls, rows: Dataset) -> "Spreads":
        sample = slice(None, None, 1 + len(rows) // _MOST_ROWS)
        weights = None if rows.weights is None or not rows.weights[sample].any() else rows.weights[sample]
        found = column_statistics(rows.x[sample], weights, extremes=True, deviation=True)
        varies = ~found.is_constant & ~np.isin(found.columns, list(rows.objects))
        is_category = np.isin(found.columns, list(rows.levels))
        with np.errstate(over="ignore"):
            ranges = np.where(is_category, 1.0, found.high - found.low)
        means, deviations = np.where(is_category, 0.5, [found.mean, found.deviation])
        return cls(found.columns[varies], means[varies], deviations[varies], ranges[varies])

    @property
    def range_ratio(self) -> float:
        return _contrast(self.ranges)[0]


def choose_scale(rows: Dataset) -> Choice:
    if not rows.layout.has_features or len((spreads := Spreads.of(rows)).columns) < 2:
        return Choice("dataset.scale", "none")

    def described(sizes: Floats, verb: str) -> str:
        ratio, *places = _contrast(sizes)
        wide, narrow = (quoted(rows.layout.column_name(int(spreads.columns[at]))) for at in places)
        return f"{wide} {verb} {float(f'{ratio:.2g}'):,g} times as much as {narrow}"

    if _is_mostly_zeros(rows):
        if spreads.range_ratio >= _SPARSE_RANGE_RATIO:
            return Choice("dataset.scale", "maxabs", described(spreads.ranges, "spans"))
    elif _contrast(spreads.deviations)[0] >= _DEVIATION_RATIO and spreads.range_ratio >= _RANGE_RATIO:
        return Choice("dataset.scale", "standard", described(spreads.deviations, "varies"))
    elif _are_far_apart(spreads):
        return Choice("dataset.scale", "standard", "the columns' means differ by far more than their spreads")
    return Choice("dataset.scale", "none")


def _is_mostly_zeros(rows: Dataset) -> bool:
    """A small LIBSVM file is held dense, and should be scaled as a large one of the same kind would be."""
    if is_sparse(rows.x):
        return True
    return rows.layout.format == "libsvm" and np.count_nonzero(rows.x) < _SPARSE_UP_TO_SHARE * rows.x.size


@np.errstate(all="ignore")
def _contrast(sizes: Floats) -> tuple[float, int, int]:
    """The largest size over the smallest, and the places of those two.

    Among many columns, such as pixels or words, some are always nearly constant, so the lower quartile stands in
    for the smallest.
    """
    if not len(sizes):
        return 1.0, 0, 0
    order = np.argsort(sizes, kind="stable")
    wide, narrow = order[-1], order[len(order) // 4 if len(order) > _MANY_COLUMNS else 0]
    return float(sizes[wide] / sizes[narrow]), int(wide), int(narrow)


@np.errstate(all="ignore")
def _are_far_apart(spreads: Spreads) -> bool:
    """`gamma: scale` goes by the variance of all entries, so distant means make the kernel nearly constant."""
    unit = spreads.deviations.max()
    within = np.sqrt(np.square(spreads.deviations / unit).mean())
    return bool((spreads.means / unit).std() >= _DEVIATION_RATIO * within)
