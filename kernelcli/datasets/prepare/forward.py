"""Test splits and folds in time order. Rows with the same time stay on one side of every cut."""

import math

import numpy as np

from kernelcli.arrays import Ints
from kernelcli.datasets.dataset import Dataset
from kernelcli.datasets.prepare.folds import Fold
from kernelcli.datasets.spec import CvSpec
from kernelcli.errors import SettingError, warn
from kernelcli.wording import counted, listed


def _in_time_order(dataset: Dataset) -> tuple[Ints, Ints]:
    """The rows from first to last, and the places in that order where a new time starts."""
    if dataset.times is None:
        return np.arange(len(dataset)), np.arange(len(dataset))
    order = np.argsort(dataset.times, kind="stable")
    return order, np.flatnonzero(np.diff(dataset.times[order], prepend=-np.inf))


def _cut_before(starts: Ints, places: Ints) -> Ints:
    """Each place, moved back to the first row of its time."""
    return starts[np.searchsorted(starts, places.clip(0), side="right") - 1]


def split_last(dataset: Dataset, test_size: float) -> tuple[Ints, Ints]:
    """Sorted training and test rows."""
    order, starts = _in_time_order(dataset)
    if len(starts) < 2:
        raise SettingError("dataset.split", "last needs rows of at least two different times")
    wanted = len(dataset) - math.ceil(round(test_size * len(dataset), 9))
    cut = starts[1 + np.abs(starts[1:] - wanted).argmin()]
    _warn_of_late_classes(dataset, order[:cut], "the training rows")
    return np.sort(order[:cut]), np.sort(order[cut:])


def forward_folds(dataset: Dataset, cv: CvSpec) -> list[Fold]:
    """As scikit-learn's TimeSeriesSplit: the held-out spans are equal, and the first past takes the remainder."""
    order, starts = _in_time_order(dataset)
    if len(starts) <= cv.folds:
        units = "rows" if dataset.times is None else "different times"
        problem = f"{cv.folds} forward folds need {cv.folds + 1} {units}, and the data has {len(starts)}"
        raise SettingError("cv", f"{problem}; use fewer")
    cuts = _cut_before(starts, _even_cuts(len(order), cv.folds))
    if not np.diff(cuts, prepend=0).all():  # One time holds more than a fold's share of the rows.
        cuts = starts[_even_cuts(len(starts), cv.folds)]
    ends = _cut_before(starts, cuts - min(cv.gap or 0, len(order)))
    if not ends[0]:
        problem = (
            f"leaves the first fold nothing to train on, since it has a past of {counted(cuts[0], 'row')}"
        )
        raise SettingError("cv.gap", f"{problem}; use a smaller gap or fewer folds")
    _warn_of_late_classes(dataset, order[: ends[0]], "the first fold's training rows")
    spans = zip(np.split(order, cuts)[1:], ends, strict=True)
    return [
        Fold(1, number, np.sort(held_out), len(order), past=order[:end])
        for number, (held_out, end) in enumerate(spans, 1)
    ]


def _even_cuts(count: int, folds: int) -> Ints:
    return count - count // (folds + 1) * np.arange(folds, 0, -1)


def _warn_of_late_classes(dataset: Dataset, past: Ints, title: str) -> None:
    if dataset.classes is None or dataset.y is None:
        return
    late = np.setdiff1d(dataset.y, dataset.y[past]).tolist()
    if late:
        labels = listed(dataset.classes[code] for code in late)
        warn(f"class {labels} first occurs after {title}, which cannot teach it; are the rows in time order?")
