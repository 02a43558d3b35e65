"""Delimited text: CSV and its relatives."""

import math
from collections import defaultdict
from collections.abc import Callable
from itertools import count, islice

import numpy as np

from kernelcli.arrays import Floats
from kernelcli.datasets.cells import TARGET_NAMES, Cells, Place, Table, fold_name, make_table
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.parsing import is_gap, looks_numeric, may_be_continental
from kernelcli.datasets.readers.dialect import COMMENT_MARKS, Dialect, NumberedRow, guess_dialect
from kernelcli.datasets.readers.frame import SAMPLE_ROWS, Frame, body_rows, find_frame, place_of, widened
from kernelcli.datasets.readers.orange import declare
from kernelcli.datasets.readers.prose import holds_strings, suited_to_prose, with_empty_strings
from kernelcli.datasets.spec import DataSpec
from kernelcli.errors import InputError
from kernelcli.input_file import TextFile

BULK_BYTES = 100_000  # From this size, NumPy's parser repays the work of setting it up.


def read_delimited(
    text: TextFile, head: list[str], spec: DataSpec, layout: Layout | None, verbatim: bool
) -> Table:
    skip = spec.skip_rows or 0
    dialect, guesses = suited_to_prose(*guess_dialect(head, spec), text, head, spec, layout)
    blank_lines: list[int] = []
    bare_lines: list[int] = []
    records = dialect.records(
        islice(text.lines(), skip, None), skip + 1, text.origin, blank_lines, bare_lines
    )
    sample = list(islice(records, SAMPLE_ROWS))
    above = head[: sample[0][0] - skip - 1] if sample else []
    comment = next((dialect.split(line.lstrip("#%/ ")) for line in reversed(above) if line.strip()), None)
    frame = find_frame(sample, spec, layout, text.origin, comment)
    heading = sample[: frame.start]
    sample = sample[frame.start :]
    columns = None
    place = Place(text.origin)
    if text.file.size > BULK_BYTES and sample and not verbatim and not (layout and blank_lines):
        columns = _read_in_bulk(text, dialect, frame, sample, spec, layout)
    if columns is None:
        body = [*sample, *records]
        frame = widened(frame, heading, body)
        if frame.width == 1 and body and (blank_lines or bare_lines) and holds_strings(body, layout):
            top = heading[-1][0] if heading else 0
            inner = [line for line in bare_lines if line < body[-1][0]]  # Editors leave some at the end.
            body = with_empty_strings(body, [line for line in blank_lines + inner if line > top], text.origin)
            blank_lines.clear()
        rows, lines = body_rows(body, frame, text.origin, dialect.delimiter == "\t")
        columns = [list(cells) for cells in zip(*rows, strict=True)]
        place = place_of(text.origin, lines, blank_lines if layout else [], heading)
    table = make_table("csv", place, columns, frame.header)
    declare(table, frame.declarations)
    table.delimiter = dialect.delimiter
    table.guesses = guesses | frame.guesses
    return table


def _float_or_gap(cell: str) -> float:
    if "_" not in cell:
        try:
            return float(cell)
        except ValueError:
            if is_gap(cell):
                return math.nan
    raise ValueError(cell)


def _is_plain(cells: list[str]) -> bool:
    """Whether the cells are numbers as Python writes them, or gaps, and not gaps alone."""
    try:
        return not np.isnan([_float_or_gap(cell) for cell in cells]).all()
    except ValueError:
        return False


def _spelled_columns(frame: Frame, rows: list[list[str]], spec: DataSpec, layout: Layout | None) -> set[int]:
    """The columns that may hold labels, categories or groups, whose spelling must survive."""
    names = spec.names if spec.names and len(spec.names) == frame.width else frame.header or []
    positions = {f"{word}{at + 1}": at for at in range(frame.width) for word in ("", "column ")}
    positions |= {fold_name(name): at for at, name in enumerate(names)}
    references = [spec.group or "", *spec.categorical]
    if layout:
        references += [feature.name for feature in layout.features if feature.kind != "number"]
    targets = [spec.target] if spec.target else [*TARGET_NAMES, str(frame.width)]

    def find(wanted: list[str]) -> set[int]:
        return {positions[name] for name in map(fold_name, wanted) if name in positions}

    labels = {at for at in find(targets) if 2 * len({row[at] for row in rows}) <= len(rows)}
    return find(references) | labels


def _read_in_bulk(
    text: TextFile,
    dialect: Dialect,
    frame: Frame,
    sample: list[NumberedRow],
    spec: DataSpec,
    layout: Layout | None,
) -> list[Cells] | None:
    """Stream a regular file through NumPy's parser. None if anything in it needs the careful reader."""
    rows = [row for _, row in sample]
    width = len(rows[0])
    if width < frame.width or any(len(row) != width for row in rows):
        return None
    columns = [list(cells) for cells in zip(*rows, strict=True)]
    plain = {at for at in range(frame.width) if _is_plain(columns[at])}
    worded = (cell for at in range(width) if at not in plain for cell in columns[at])
    has_continental = any(may_be_continental(cell) and looks_numeric(cell) for cell in worded)
    if has_continental or spec.decimal_mark == "," or (layout and layout.decimal == ","):
        return None
    plain -= _spelled_columns(frame, rows, spec, layout)
    if not plain:  # With no number to fail on, comments and notes would pass as rows.
        return None

    # A column with gaps needs a converter, which is slow, so only those seen to have one get it at first.
    for lenient in ({at for at in plain if any(map(is_gap, columns[at]))}, plain):
        levels = {at: defaultdict[str, int](count().__next__) for at in range(width) if at not in plain}
        converters: dict[int | str, Callable[[str], float]] = dict.fromkeys(lenient, _float_or_gap)
        converters |= {at: codes.__getitem__ for at, codes in levels.items()}
        try:
            block = np.loadtxt(
                islice(text.lines(), sample[0][0] - 1, None),
                delimiter=None if dialect.delimiter == " " else dialect.delimiter,
                quotechar=dialect.quote,
                comments=None,
                converters=converters,
                ndmin=2,
            )
        except InputError:
            raise
        except ValueError:
            continue
        spellings = {at: [cell.lstrip(" ") for cell in codes] for at, codes in levels.items()}
        if block.shape[1] != width or _needs_care(spellings, dialect, frame.width):
            return None
        if lenient and _has_blank_row(block, spellings):
            return None
        return [_decoded(block[:, at], spellings.get(at)) for at in range(frame.width)]
    return None


def _decoded(values: Floats, spellings: list[str] | None) -> Cells:
    """NumPy's parser gives only numbers, so a column of text passes through it as codes."""
    return values if spellings is None else [spellings[code] for code in values.astype(int).tolist()]


def _needs_care(spellings: dict[int, list[str]], dialect: Dialect, width: int) -> bool:
    """Whether the text columns show something that the two parsers would read differently."""
    for at, cells in spellings.items():
        joined = "".join(cells)
        if "\n" in joined or (at >= width and joined.strip()):
            return True
        suspect = (dialect.quote or "\n", "\ufeff", *(COMMENT_MARKS if at == 0 else ()))
        if any(cell.startswith(suspect) for cell in cells):
            return True
    return False


def _has_blank_row(block: Floats, spellings: dict[int, list[str]]) -> bool:
    blank = np.ones(len(block), dtype=bool)
    for at in range(block.shape[1]):
        if at in spellings:
            blank &= np.array([not cell.strip() for cell in spellings[at]])[block[:, at].astype(int)]
        else:
            blank &= np.isnan(block[:, at])
    return bool(blank.any())
