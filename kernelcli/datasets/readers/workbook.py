"""Workbooks, through calamine."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelcli.datasets.cells import Cells, Table, make_table, spell_number
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.readers.dialect import NumberedRow
from kernelcli.datasets.readers.extent import cell_name, sheet_extent
from kernelcli.datasets.readers.frame import SAMPLE_ROWS, body_rows, find_frame, place_of
from kernelcli.datasets.readers.optional import library
from kernelcli.datasets.readers.orange import declare
from kernelcli.datasets.spec import DataSpec
from kernelcli.errors import SettingError, suggestion, warn
from kernelcli.input_file import InputFile
from kernelcli.wording import listed, quoted


class _Stored(str):
    """The spelling of a cell that the workbook stores as a number, so that no decimal mark is in doubt."""


def _spelled(cell: object) -> str:
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return _Stored(spell_number(float(cell)))
    return "" if cell is None else str(cell)


def _column(cells: Sequence[str]) -> Cells:
    if all(isinstance(cell, _Stored) or not cell for cell in cells):
        return np.array([cell or "nan" for cell in cells], dtype=np.float64)
    return [str(cell) for cell in cells]


def read_workbook(file: InputFile, spec: DataSpec, layout: Layout | None) -> Table:
    calamine = library("python_calamine", file, "a workbook")
    with file.decoding("workbook"), file.open() as stream:
        book = calamine.CalamineWorkbook.from_filelike(stream)
        name = _choose_sheet(book, spec.sheet, file)
        if extent := sheet_extent(file, name):
            extent.check(f"{file.origin}, sheet {quoted(name)}")
        grid = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    spelled = (
        (line, [_spelled(cell) for cell in row])
        for line, row in enumerate(grid, 1)
        if row.count("") < len(row)
    )
    records = [(line, row) for line, row in spelled if line > (spec.skip_rows or 0) and "".join(row).strip()]
    records = _without_outlying_notes(records, file.origin)
    frame = find_frame(records[:SAMPLE_ROWS], spec, layout, file.origin, comment=None)
    rows, lines = body_rows(records[frame.start :], frame, file.origin)
    header = frame.header and [str(cell) for cell in frame.header]
    columns = [_column(cells) for cells in zip(*rows, strict=True)]
    blank_lines = sorted(set(range(records[0][0], lines[-1])) - set(dict(records))) if layout else []
    table = make_table(
        "xlsx", place_of(file.origin, lines, blank_lines, records[: frame.start]), columns, header
    )
    declare(table, frame.declarations)
    table.guesses = frame.guesses if spec.sheet else {"sheet": name, **frame.guesses}
    return table


def _without_outlying_notes(records: list[NumberedRow], origin: str) -> list[NumberedRow]:
    """Drop each cell that is alone in its row, and lies to the right of every fuller row."""
    lone = {}
    reach = 0
    for line, row in records:
        if len(row) - row.count("") == 1:
            lone[line] = row.index(max(row))
        else:
            reach = max(reach, next(at for at in reversed(range(len(row))) if row[at]))
    notes = {line: at for line, at in lone.items() if at > reach > 0}
    if notes:
        names = (cell_name(line, at) for line, at in notes.items())
        warn(f"{origin}: skipped the note outside the table in {listed(names)}")
    return [record for record in records if record[0] not in notes]


def _choose_sheet(book: Any, wanted: str | None, file: InputFile) -> str:
    origin = file.origin
    names: list[str] = book.sheet_names
    if wanted is None:
        others = names if len(names) > 1 else []
        filled = [name for name in others if sheet_extent(file, name) or book.get_sheet_by_name(name).height]
        filled = filled or names
        if len(filled) > 1:
            warn(f"{origin}: read the sheet {quoted(filled[0])}; set dataset.sheet for {listed(filled[1:])}")
        return filled[0]
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    choices = numbered | {name.casefold(): name for name in names}
    if wanted.casefold() not in choices:
        problem = f"{origin} has no sheet {quoted(wanted)}; {suggestion(wanted, names)}"
        raise SettingError("dataset.sheet", problem)
    return choices[wanted.casefold()]
