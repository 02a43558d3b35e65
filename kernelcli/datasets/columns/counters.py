"""Finds row numbers among the features of a table that was sorted by its target, which they then give away."""

import numpy as np

from kernelcli.arrays import Floats, Ints
from kernelcli.datasets.columns.times import has_time_name
from kernelcli.datasets.dataset import Dataset

_FEWEST_ROWS = 6
_MANY_ROWS = 20  # In fewer, a real feature may be a shuffled or broken count by chance.
_FIRST_ROWS = 64
_SMOOTH = 0.2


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
        and _is_sorted(y := train.y[np.argsort(train.x[:, at])], train.classes)
        and not _is_measurement(features[at].name, train.x[:, at], y if train.classes is None else None)
    ]
    return found if len(found) < len(features) else []


@np.errstate(all="ignore")
def _numbers_rows(values: Floats) -> bool:
    """Whether the values count up or down; or did from 0 or 1, before the rows were shuffled."""
    steps = np.diff(values) * np.sign(values[-1] - values[0])
    if len(values) <= _MANY_ROWS:
        return bool((steps == 1).all())
    was_shuffled = values.min() in (0, 1) and (np.diff(np.sort(values)) == 1).all()
    # Some rows may have been removed.
    return bool(was_shuffled or ((steps >= 1).all() and np.median(steps) == 1))


@np.errstate(all="ignore")
def _is_measurement(name: str, values: Floats, quantity: Floats | Ints | None) -> bool:
    """Whether the count may truly decide the target, as a year or a dose does. `quantity` is in the count's order."""
    if quantity is None:
        return has_time_name(name) and values.min() > 1
    # A response changes smoothly. Between sorted random values, one step differs from the next by half their sum.
    steps = np.abs(np.diff(quantity[~np.isnan(quantity)]))
    roughness = np.nan_to_num(np.abs(np.diff(steps)) / (steps[1:] + steps[:-1]), nan=1.0)
    return has_time_name(name) or bool(np.median(roughness) < _SMOOTH)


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
