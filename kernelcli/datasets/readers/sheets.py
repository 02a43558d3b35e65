"""Workbooks and Parquet files, through the optional `tables` libraries."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from kernelcli import limits
from kernelcli.datasets.cells import Cells, Place, Table, make_fields, spell_number
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.readers.frame import SAMPLE_ROWS, body_rows, find_frame
from kernelcli.datasets.spec import DataSpec
from kernelcli.errors import InputError, SettingError, missing_extra, suggestion, warn
from kernelcli.input_file import InputFile
from kernelcli.wording import listed, quoted


def _library(module: str, source: InputFile, kind: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0].replace("_", "-")
        raise missing_extra(f"{source.origin}: reading {kind}", package, "tables") from None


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


def read_workbook(source: InputFile, spec: DataSpec, layout: Layout | None) -> Table:
    calamine = _library("python_calamine", source, "a workbook")
    with source.decoding("workbook"), source.open() as stream:
        book = calamine.CalamineWorkbook.from_filelike(stream)
        name = _choose_sheet(book, spec.sheet, source.origin)
        grid = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    spelled = ((line, [_spelled(cell) for cell in row]) for line, row in enumerate(grid, 1))
    records = [(line, row) for line, row in spelled if line > (spec.skip_rows or 0) and "".join(row).strip()]
    frame = find_frame(records[:SAMPLE_ROWS], spec, layout, source.origin)
    rows, lines = body_rows(records[frame.start :], frame, source.origin)
    place = Place(source.origin, lines)
    header = frame.header and [str(cell) for cell in frame.header]
    fields = make_fields([_column(cells) for cells in zip(*rows, strict=True)], header, place)
    guesses = frame.guesses if spec.sheet else {"sheet": name, **frame.guesses}
    return Table(format="xlsx", place=place, fields=fields, header=header, guesses=guesses)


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
        raise SettingError(
            "dataset.sheet", f"{origin} has no sheet {quoted(wanted)}; {suggestion(wanted, names)}"
        )
    return choices[wanted.casefold()]


def read_parquet(source: InputFile) -> Table:
    arrow = _library("pyarrow", source, "Parquet")
    parquet = _library("pyarrow.parquet", source, "Parquet")
    with source.decoding("Parquet file"), source.open() as stream:
        file = parquet.ParquetFile(arrow.BufferReader(stream.read()))
        groups = (file.metadata.row_group(at) for at in range(file.num_row_groups))
        unpacked = max(
            sum(group.total_byte_size for group in groups), file.metadata.num_rows * len(file.schema)
        )
        limits.check_unpacked_size(source.origin, unpacked, source.size)
        stored = file.read(use_threads=False)
        # pandas saves its row index as a column of this name.
        kept = [at for at, name in enumerate(stored.column_names) if not name.startswith("__index_level_")]
        stored = stored.select(kept)
        if not stored.num_rows or not stored.num_columns:
            raise InputError(f"{source.origin}: has no rows")
        place, names = Place(source.origin), stored.column_names
        columns = [
            _arrow_cells(arrow, *pair, source.origin) for pair in zip(names, stored.columns, strict=True)
        ]
    fields = make_fields(columns, names, place)
    for field, column in zip(fields, stored.columns, strict=True):
        if arrow.types.is_dictionary(column.type):
            field.declared = "category"
    return Table(format="parquet", place=place, fields=fields, header=names)


def _arrow_cells(arrow: Any, name: str, column: Any, origin: str) -> Cells:
    kind = column.type
    if arrow.types.is_nested(kind):
        raise InputError(f"{origin}: column {quoted(name)} holds {kind}; save one number or word a cell")
    if arrow.types.is_floating(kind) or arrow.types.is_integer(kind):
        values = np.asarray(column.to_numpy(), dtype=np.float64)
        if arrow.types.is_floating(kind) or not (np.abs(values) >= 2**53).any():
            return values
    return [cell or "" for cell in column.cast(arrow.string()).to_pylist()]
