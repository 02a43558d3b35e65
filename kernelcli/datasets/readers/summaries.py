"""Rows of totals and averages at the foot of a table."""

import math
import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from kernelcli.arrays import Floats
from kernelcli.datasets.cells import Field, Table, fold_name, spell_number
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.parsing import is_gap, looks_numeric, parse_number, split_unit
from kernelcli.datasets.spec import DecimalMark
from kernelcli.errors import warn
from kernelcli.wording import counted, quoted

_SUMS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totaal", "totale", "somme", "suma"}
_MEANS = {"mean", "average", "avg", "mittelwert", "moyenne"}
_EITHER = {"all", "overall"}
# These are also names and states, so they go only beside a row of sums or means.
_WORDS = _SUMS | _MEANS | _EITHER | {"median", "min", "max", "sd", "std", "stdev", "count"}
_TOTAL_TITLE = r"(\S+ )?(sub-?)?totals?"
_TITLE_COLUMNS = 3
_MOST_ROWS = 8
_COLUMNS_SUMMED = 20
_FEWEST_ADDENDS = 5  # With fewer, a row of data may be the sum of the others by chance.
_FINE_SHARE = 0.05  # Of a column's deviation, that the rounding of its mean may be.
_TOLERANCE = 0.005  # The addends may have been rounded for display.


def drop_summary_rows(table: Table, layout: Layout | None) -> None:
    """It takes a word such as Total that is no category of the training `layout`, and numbers that bear it out."""
    n_rows = table.n_rows
    texts = [field.cells for field in table.fields if isinstance(field.cells, list)]
    known = {_word(label) for label in _training_labels(layout)}
    end = n_rows
    while end > max(2, n_rows - _MOST_ROWS) and _word(_title(texts, end - 1)) not in {"", *known}:
        end -= 1
    proven = [row for row in range(end, n_rows) if _summarises(table, row, end, _word(_title(texts, row)))]
    if not proven and n_rows > _FEWEST_ADDENDS and _is_bare_total(table):
        end = n_rows - 1
    elif not proven:
        _warn_of_totals(table, texts[:_TITLE_COLUMNS])
        return
    title = _title(texts, end)
    named = f" ({quoted(title)})" if title else ""
    warn(
        f"{table.place.row(end)}: left out {counted(n_rows - end, 'row')} of totals or averages{named}; "
        "if that is data, move it above another row"
    )
    for field in table.fields:
        field.cells = field.cells[:end]


def _training_labels(layout: Layout | None) -> list[str]:
    if layout is None:
        return []
    return [*(layout.classes or []), *(level for feature in layout.features for level in feature.levels)]


def _warn_of_totals(table: Table, texts: list[list[str]]) -> None:
    """Subtotals, and totals that lie elsewhere or do not add up."""
    for cells in texts:
        for cell, count in Counter(cells).items():
            if count == 1 and "otal" in cell.lower() and re.fullmatch(_TOTAL_TITLE, _word(cell)):
                where = table.place.row(cells.index(cell))
                warn(
                    f"{where}: the row {quoted(cell.strip())} is read as data; remove it if it sums up others"
                )


def _word(cell: str) -> str:
    return fold_name(cell).partition("(")[0].strip(" :.")


def _title(texts: list[list[str]], row: int) -> str:
    """The row's word for a summary, unless that is one of the categories above it."""
    titles = (cells[row] for cells in texts if _word(cells[row]) in _WORDS and cells.index(cells[row]) == row)
    return next(titles, "").strip()


def _cell(field: Field, row: int) -> str:
    """Without any unit."""
    cell = (
        field.cells[row].strip() if isinstance(field.cells, list) else spell_number(float(field.cells[row]))
    )
    return (split_unit(cell) or (cell,))[0]


def _readings(field: Field, row: int, end: int) -> list[tuple[float, Floats]]:
    """The row's number and those above `end`, under each decimal mark that the column may have."""
    if not isinstance(field.cells, list):
        above = field.cells[:end].astype(np.float64)
        return [(float(field.cells[row]), above[np.isfinite(above)])]
    readings: list[tuple[float, Floats]] = []
    marks: list[DecimalMark] = [".", ","] if any("," in cell for cell in field.cells) else ["."]
    for mark in marks:
        if (stated := parse_number(_cell(field, row), mark)) is not None:
            numbers = {cell: _number(cell, mark) for cell in set(field.cells[:end])}
            above = np.array([numbers[cell] for cell in field.cells[:end]], dtype=np.float64)
            readings.append((stated, above[np.isfinite(above)]))
    return readings


def _number(cell: str, mark: DecimalMark) -> float | None:
    value = parse_number(cell, mark)
    if value is None and (parts := split_unit(cell)):
        return parse_number(parts[0], mark)
    return value


def _numeric_fields(table: Table, row: int) -> list[Field]:
    fields = table.fields[:_COLUMNS_SUMMED]
    return [field for field in fields if not is_gap(cell := _cell(field, row)) and looks_numeric(cell)]


@np.errstate(all="ignore")
def _summarises(table: Table, row: int, end: int, word: str) -> bool:
    """Whether the row's numbers are what its word says: half of them for sums, and all for means.

    An ordinary row lies near the means, so a mean also needs digits enough that it would seldom match by chance.
    """

    def agrees(field: Field, statistic: Callable[[Floats], float], may_be_coarse: bool = True) -> bool:
        rounding = 0.5 * 0.1 ** len(_cell(field, row).replace(",", ".").partition(".")[2])
        return any(
            math.isclose(stated, statistic(above), rel_tol=_TOLERANCE, abs_tol=rounding)
            for stated, above in _readings(field, row, end)
            if np.count_nonzero(above) > 1 and (may_be_coarse or rounding < _FINE_SHARE * above.std())
        )

    fields = _numeric_fields(table, row)
    if word in _SUMS | _EITHER and 2 * sum(agrees(field, np.sum) for field in fields) >= len(fields) > 0:
        return True
    are_means = word in _MEANS | _EITHER and all(agrees(field, np.mean) for field in fields)
    return are_means and any(agrees(field, np.mean, may_be_coarse=False) for field in fields)


@np.errstate(all="ignore")
def _is_bare_total(table: Table) -> bool:
    """With a title in any language, or none, the last row needs several numbers that are all sums."""
    row = table.n_rows - 1

    def is_sum(field: Field) -> bool:
        return any(
            np.count_nonzero(above) >= _FEWEST_ADDENDS
            and abs(stated) > np.abs(above).max()
            and math.isclose(stated, above.sum(), rel_tol=_TOLERANCE)
            for stated, above in _readings(field, row, row)
        )

    fields = _numeric_fields(table, row)
    if table.header and not table.header[0]:  # A row index goes on counting.
        fields = [field for field in fields if field.position]
    return len(fields) > 1 and all(map(is_sum, fields))
