"""The sample of training rows that learning uses, with its targets as standardised columns."""

from collections import Counter

import numpy as np
from msgspec import Struct, structs

from kernelcli.config.learning import LearningSettings
from kernelcli.datasets import CvSpec, Dataset, Splitter
from kernelcli.system.arrays import Floats, Ints, Matrix, is_sparse

_SPANS_OF_TIME = 10
# Rows count as copies if this share of them is repeated, although some column has so many distinct values.
_LEAST_SHARE_OF_COPIES = 0.4
_LEAST_DISTINCT_VALUES = 20


class Sample(Struct, frozen=True):
    """Preprocessed training rows to learn from."""

    x: Matrix
    targets: Floats  # They are standardised, and have a column for each output.
    weights: Floats
    classes: Ints | None = None  # Each row's class, if the targets stand for classes.
    groups: Ints | None = None  # Rows that have the same number here are left out together.

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: Ints) -> "Sample":
        arrays = self.x, self.targets, self.weights, self.classes, self.groups
        return Sample(*(None if array is None else array[rows] for array in arrays))  # type: ignore[arg-type]


def draw_sample(
    rows: Dataset, x: Matrix, weights: Floats, most: int, settings: LearningSettings
) -> tuple[Ints, Sample, float]:
    """Return the indices of up to `most` random rows, those rows as a sample, and the unit of its targets.

    The targets are centred, and have a mean variance of 1. Classes become an indicator column each, except that two
    classes share a single column.
    """
    assert rows.y is not None
    y = rows.y.reshape(len(rows), -1)
    if rows.classes is not None:
        y = y == (np.arange(len(rows.classes)) if len(rows.classes) > 2 else 1)
    centred = y - np.average(y, axis=0, weights=weights)
    unit = float(np.sqrt(np.average(centred**2, axis=0, weights=weights).mean())) or 1.0
    classes = None if rows.classes is None else rows.y.astype(np.int64)
    groups = _spans_of_time(rows) if settings.is_in_time and rows.groups is None else rows.groups
    chosen = Splitter(rows, CvSpec(), settings.seed).sample(np.flatnonzero(weights), most)
    sample = Sample(x, centred / unit, weights, classes, groups)[chosen]
    if groups is None and settings.objective == "loo":
        sample = structs.replace(sample, groups=_copies(sample))
    return chosen, sample, unit


def _copies(sample: Sample) -> Ints | None:
    """Give equal rows the same number, if many rows are copies, as after oversampling or a join.

    A row would be predicted from its copy, and so the best kernel would be one that only memorises. Where every column
    has few values, rows are equal by chance, and new rows will be too.
    """
    if is_sparse(sample.x):
        return None
    whole = np.hstack([sample.x, sample.targets])
    counts = np.array(list(Counter(row.tobytes() for row in whole).values()))
    if counts[counts > 1].sum() < _LEAST_SHARE_OF_COPIES * len(sample):
        return None
    if all(len(np.unique(column)) < _LEAST_DISTINCT_VALUES for column in sample.x.T):
        return None
    return np.unique(sample.x, axis=0, return_inverse=True)[1].ravel()


def _spans_of_time(rows: Dataset) -> Ints:
    """Number the rows by the span of time that they fall in. The spans hold about equally many rows.

    A single row would be predicted from its neighbours in time, which a forecast does not have.
    """
    times = np.arange(len(rows)) if rows.times is None else rows.times
    return np.sort(times).searchsorted(times) * _SPANS_OF_TIME // len(rows)
