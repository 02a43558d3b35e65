"""A sweep's scores laid out over its one or two longest axes, for the screen and the plot alike."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Floats
from kernelcli.report.naming import metric_title
from kernelcli.report.text import number_column, shorten
from kernelcli.sweep.records import Record
from kernelcli.sweep.settings import setting_text
from kernelcli.sweep.standings import Standings

_SPLIT_TITLES = {"cv": "cross-validated", "test": "test", "train": "training"}


class ScoreGrid(Struct, frozen=True):
    """Scores over one or two swept paths, with the others as in the best cell. NaN marks a missing cell."""

    paths: list[str]
    values: list[list[Any]]
    scores: Floats
    best: tuple[int, ...]


def score_grid(standings: Standings) -> ScoreGrid | None:
    """None for a search, whose cells lie on no one grid."""
    if (best := standings.best) is None or standings.is_search:
        return None
    comparable = [record for record in standings.records if _family(record) == _family(best)]
    tried = _values_tried(list(best.settings), comparable)
    longest = sorted(tried, key=lambda path: -len(tried[path]))[:2]
    paths = sorted(longest, reverse=True)
    if not paths:
        return None
    # A block that holds one of the axes varies with it, so it cannot be held fixed.
    held = [path for path in best.settings if not any(f"{axis}.".startswith(f"{path}.") for axis in paths)]

    def position(record: Record) -> tuple[int, ...]:
        return tuple(tried[path].index(record.settings[path]) for path in paths)

    scores = np.full([len(tried[path]) for path in paths], np.nan)
    for record in reversed(comparable):
        if all(record.settings[path] == best.settings[path] for path in held):
            scores[position(record)] = standings.score(record)
    return ScoreGrid(paths, [tried[path] for path in paths], scores, position(best))


def _family(record: Record) -> tuple[str, str, list[str]]:
    return record.config["kernel"]["type"], record.config["model"]["type"], sorted(record.settings)


def _values_tried(paths: list[str], records: list[Record]) -> dict[str, list[Any]]:
    """For each path that can be an axis, its values: numbers in order, and then words."""
    tried = {}
    for path in paths:
        values = [record.settings[path] for record in records]
        if not any(isinstance(value, dict | list) for value in values) and len(set(values)) > 1:
            tried[path] = sorted(set(values), key=lambda value: (isinstance(value, str), value or 0))
    return tried


def tick_texts(values: list[Any], cut: Callable[[str, int], str] = shorten) -> list[str]:
    """As powers of two where they all are and some would be long."""
    if all(isinstance(value, int | float) and value > 0 for value in values):
        powers = np.log2(values)
        if (powers == np.round(powers)).all() and (powers.min() < -2 or powers.max() > 10):
            return [f"2^{power:.0f}" for power in powers]
        return number_column(values, 3, of_each=True)
    return [cut(setting_text(value), 12) for value in values]


def score_title(standings: Standings) -> str:
    return f"{_SPLIT_TITLES[standings.split]} {metric_title(standings.metric)}"
