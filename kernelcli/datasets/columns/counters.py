"""Finds row numbers among the features of a table that was sorted by its target, which they then give away."""

import numpy as np

from kernelcli.arrays import Floats
from kernelcli.datasets.columns.times import has_time_name
from kernelcli.datasets.dataset import Dataset

_FEWEST_ROWS = 6
_MANY_ROWS = 20  # In fewer, a real feature may be a shuffled or broken count by chance.
_FIRST_ROWS = 64


def leaking_counters(train: Dataset) -> list[int]:
    """Their positions in the file. None is reported unless another feature would be left."""
    if train.y is None or len(train) < _FEWEST_ROWS:
        return []
    firsts = np.sort(train.x[:_FIRST_ROWS], axis=0)
    possible = (firsts == np.floor(firsts)).all(axis=0) & (firsts[1:] > firsts[:-1]).all(axis=0)
    features = train.layout.features
    found = [
        features[at].position
        for at in np.flatnonzero(possible)
        if features[at].kind == "number"
        and _numbers_rows(train.x[:, at])
        # Years go up one by one too, and may truly decide the target.
        and not (has_time_name(features[at].name) and train.x[:, at].min() > 1)
        and _is_sorted(train.y[np.argsort(train.x[:, at])], train.classes)
    ]
    return found if len(found) < len(features) else []


@np.errstate(all="ignore")
def _numbers_rows(values: Floats) -> bool:
    """Whether the values count up or down; or did, before the rows were shuffled or some were removed."""
    steps = np.diff(values) * np.sign(values[-1] - values[0])
    if len(values) <= _MANY_ROWS:
        return bool((steps == 1).all())
    return bool((np.diff(np.sort(values)) == 1).all() or ((steps >= 1).all() and np.median(steps) == 1))


def _is_sorted(y: np.ndarray, classes: list[str] | None) -> bool:
    if classes is None:
        y = y[~np.isnan(y)]
        return (
            len(y) > _MANY_ROWS and y[0] != y[-1] and bool((y[1:] >= y[:-1]).all() or (y[1:] <= y[:-1]).all())
        )
    y = y[y >= 0]
    if not 1 < len(classes) <= len(y) / 2:
        return False
    changes = np.count_nonzero(y[1:] != y[:-1])
    by_chance = len(y) - np.square(np.bincount(y)).sum() / len(y)
    return bool(changes == len(classes) - 1 or changes <= by_chance / 5)
