"""A sweep's scores laid out over its one or two longest axes, for the screen and the plot alike."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct

from kernelcli.output.naming import metric_title
from kernelcli.output.text import number_column, shorten
from kernelcli.results.settings import setting_text
from kernelcli.results.table import ResultsTable, Row
from kernelcli.system.arrays import Floats

_SPLIT_TITLES = {"cv": "cross-validated", "test": "test", "train": "training"}


class ScoreGrid(Struct, frozen=True):
    """Scores over one or two swept paths. NaN marks a missing trial.

    The kernel, the model and any other paths are as in the best trial, or else in the first that has a score.
    """

    paths: list[str]
    values: list[list[Any]]
    scores: Floats
    rows: dict[tuple[int, ...], Row]  # By their position in `scores`.
    best: tuple[int, ...] | None
    kernel: str
    held: dict[str, Any]  # The other paths that vary, with the values that they have here.


def score_grid(table: ResultsTable) -> ScoreGrid | None:
    """Return the scores over the two longest axes; or None after `auto`, whose trials lie on no single grid."""
    first = next((row for row in table.rows if row.score is not None), None)
    if first is None or table.is_from_auto:
        return None
    comparable = [row for row in table.rows if _family(row) == _family(first)]
    tried = _values_tried(list(first.settings), comparable)
    longest = sorted(tried, key=lambda path: -len(tried[path]))[:2]
    paths = sorted(longest, reverse=True)
    if not paths:
        return None
    # A block that holds one of the axes varies with it, so it cannot be held fixed.
    held = [path for path in first.settings if not any(f"{axis}.".startswith(f"{path}.") for axis in paths)]

    def position(row: Row) -> tuple[int, ...]:
        return tuple(tried[path].index(row.settings[path]) for path in paths)

    rows = {
        position(row): row
        for row in reversed(comparable)
        if all(row.settings[path] == first.settings[path] for path in held)
    }
    scores = np.full([len(tried[path]) for path in paths], np.nan)
    for at, row in rows.items():
        scores[at] = row.score
    return ScoreGrid(
        paths,
        [tried[path] for path in paths],
        scores,
        rows,
        position(first) if first.is_best else None,
        first.config["kernel"]["type"],
        {path: first.settings[path] for path in held if path in tried},
    )


def _family(row: Row) -> tuple[str, str, list[str]]:
    """Return a value that is equal for two rows that can share a grid."""
    return row.config["kernel"]["type"], row.config["model"]["type"], sorted(row.settings)


def _values_tried(paths: list[str], rows: list[Row]) -> dict[str, list[Any]]:
    """Return the values of each path that can be an axis: the numbers in order, and then the words."""
    tried = {}
    for path in paths:
        values = [row.settings[path] for row in rows]
        if not any(isinstance(value, dict | list) for value in values) and len(set(values)) > 1:
            tried[path] = sorted(set(values), key=lambda value: (isinstance(value, str), value or 0))
    return tried


def tick_texts(values: list[Any], cut: Callable[[str, int], str] = shorten) -> list[str]:
    """Return labels for an axis's values. They are powers of two if all the values are, and some would be long."""
    if all(isinstance(value, int | float) and value > 0 for value in values):
        powers = np.log2(values)
        if (powers == np.round(powers)).all() and (powers.min() < -2 or powers.max() > 10):
            return [f"2^{power:.0f}" for power in powers]
        return number_column(values, 3, of_each=True)
    return [cut(setting_text(value), 12) for value in values]


def score_title(table: ResultsTable) -> str:
    return f"{_SPLIT_TITLES[table.split]} {metric_title(table.metric)}"
