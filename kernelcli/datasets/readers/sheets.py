"""Workbooks and Parquet files, through the optional `tables` libraries."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from kernelcli import limits
from kernelcli.datasets.cells import Cells, Place, Table, make_table, spell_number
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.readers.frame import SAMPLE_ROWS, body_rows, find_frame
from kernelcli.datasets.spec import DataSpec
from kernelcli.errors import InputError, SettingError, missing_extra, suggestion, warn
from kernelcli.input_file import InputFile
from kernelcli.wording import listed, quoted


def _library(module: str, file: InputFile, kind: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0].replace("_", "-")
        raise missing_extra(f"{file.origin}: reading {kind}", package, "tables") from None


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
    calamine = _library("python_calamine", file, "a workbook")
    with file.decoding("workbook"), file.open() as stream:
        book = calamine.CalamineWorkbook.from_filelike(stream)
        name = _choose_sheet(book, spec.sheet, file.origin)
        grid = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    spelled = ((line, [_spelled(cell) for cell in row]) for line, row in enumerate(grid, 1))
    records = [(line, row) for line, row in spelled if line > (spec.skip_rows or 0) and "".join(row).strip()]
    frame = find_frame(records[:SAMPLE_ROWS], spec, layout, file.origin, comment=None)
    rows, lines = body_rows(records[frame.start :], frame, file.origin)
    header = frame.header and [str(cell) for cell in frame.header]
    columns = [_column(cells) for cells in zip(*rows, strict=True)]
    table = make_table("xlsx", Place(file.origin, lines), columns, header)
    table.guesses = frame.guesses if spec.sheet else {"sheet": name, **frame.guesses}
    return table


def _choose_sheet(book: Any, wanted: str | None, origin: str) -> str:
    names: list[str] = book.sheet_names
    if wanted is None:
        filled = [name for name in names if book.get_sheet_by_name(name).height] or names
        if len(filled) > 1:
            warn(f"{origin}: read the sheet {quoted(filled[0])}; set dataset.sheet for {listed(filled[1:])}")
        return filled[0]
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    choices = numbered | {name.casefold(): name for name in names}
    if wanted.casefold() not in choices:
        problem = f"{origin} has no sheet {quoted(wanted)}; {suggestion(wanted, names)}"
        raise SettingError("dataset.sheet", problem)
    return choices[wanted.casefold()]


def read_parquet(file: InputFile) -> Table:
    arrow = _library("pyarrow", file, "Parquet")
    parquet = _library("pyarrow.parquet", file, "Parquet")
    with file.decoding("Parquet file"), file.open() as stream:
        reader = parquet.ParquetFile(arrow.BufferReader(stream.read()))
        groups = (reader.metadata.row_group(at) for at in range(reader.num_row_groups))
        stated_bytes = sum(group.total_byte_size for group in groups)
        n_cells = reader.metadata.num_rows * len(reader.schema)
        limits.check_unpacked_size(file.origin, max(stated_bytes, n_cells), file.size)
        stored = reader.read(use_threads=False)
        # pandas saves its row index as a column of this name.
        kept = [at for at, name in enumerate(stored.column_names) if not name.startswith("__index_level_")]
        stored = stored.select(kept)
        if not stored.num_rows or not stored.num_columns:
            raise InputError(f"{file.origin}: has no rows")
        names = stored.column_names
        columns = [_arrow_cells(arrow, name, stored.column(at), file.origin) for at, name in enumerate(names)]
    table = make_table("parquet", Place(file.origin), columns, names)
    for field, column in zip(table.fields, stored.columns, strict=True):
        if arrow.types.is_dictionary(column.type):
            field.declared = "category"
    return table


def _arrow_cells(arrow: Any, name: str, column: Any, origin: str) -> Cells:
    kind = column.type
    if arrow.types.is_nested(kind):
        raise InputError(f"{origin}: column {quoted(name)} holds {kind}; save one number or word a cell")
    if arrow.types.is_floating(kind) or arrow.types.is_integer(kind):
        values = np.asarray(column.to_numpy(), dtype=np.float64)
        if arrow.types.is_floating(kind) or not (np.abs(values) >= 2**53).any():
            return values
    return [cell or "" for cell in column.cast(arrow.string()).to_pylist()]
