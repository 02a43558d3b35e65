"""Finds the table among a file's rows: the titles above it, its header, and the notes below it."""

from collections.abc import Iterable
from itertools import pairwise

from msgspec import Struct, structs

from kernelcli.datasets.cells import Place
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.parsing import is_gap, is_value, looks_numeric
from kernelcli.datasets.readers.dialect import COMMENT_MARKS, NumberedRow, has_several_columns, usual_width
from kernelcli.datasets.readers.header import (
    COLUMNS_TYPED,
    heads_categories,
    is_header,
    value_columns,
    warn_if_in_doubt,
)
from kernelcli.datasets.readers.orange import Declaration, find_declarations
from kernelcli.datasets.spec import DataSpec
from kernelcli.errors import InputError, warn
from kernelcli.limits import MAX_COLUMNS
from kernelcli.wording import counted, listed, quoted

SAMPLE_ROWS = 100


class Frame(Struct, frozen=True):
    header: list[str] | None
    width: int
    start: int  # How many records lie above the first row of data.
    guesses: dict[str, str]
    declarations: list[Declaration] = []


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _reach(row: list[str]) -> int:
    """The row's width without the empty cells at its end."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)


def _is_note(row: list[str], width: int) -> bool:
    """A lone piece of text, which a spreadsheet pads to the table's width."""
    text = "".join(row)
    stands_out = width > 2 or (width == 2 and len(row) == 1)
    return stands_out and _filled(row) == 1 and not looks_numeric(text) and not is_gap(text)


def find_frame(
    records: list[NumberedRow], spec: DataSpec, layout: Layout | None, origin: str, comment: list[str] | None
) -> Frame:
    """`records` are the file's first rows; `comment` is the comment just above them, split into cells."""
    if not records:
        raise InputError(f"{origin}: has no rows")
    rows = [row for _, row in records]
    usual = usual_width(rows) if has_several_columns(rows) else 1
    width = max((_reach(row) for row in rows if _reach(row) <= usual), default=usual)
    if width > MAX_COLUMNS:
        raise InputError(f"{origin}: has more than {MAX_COLUMNS:,} columns; use the LIBSVM or .npz format")

    if spec.header is not False and (declared := find_declarations(records, width)):
        declarations, start = declared
        names = [cell.strip() for cell in rows[0][:width]]
        return Frame(names, width, start, {} if spec.header else {"header": "true"}, declarations)

    def fits(row: list[str]) -> bool:
        return _reach(row) <= width <= len(row)

    start = 0
    if spec.skip_rows is None:
        start = next((at for at, row in enumerate(rows) if fits(row) and not _is_note(row, width)), 0)
        start = _skip_padded_titles(rows, start, width)
    top = records[start][0]  # The line of the table's first row, which may be its header.
    below = [row for row in rows[start + 1 :] if fits(row)]
    header = None
    if not fits(rows[start]):
        if spec.header is not False and not _mostly_values(rows[start]):
            header = _misfit_header(records[start], below, width, spec, layout, origin)
            start += 1
    elif spec.header or (spec.header is None and is_header(rows[start][:width], below, spec, layout)):
        header = [cell.strip() for cell in rows[start][:width]]
        start += 1
        if spec.header is None:
            warn_if_in_doubt(header, below, f"{origin}, line {top}", as_header=True)
        if start < len(rows) and _is_units_row(rows[start], below[1:], width):
            warn(f"{origin}, line {records[start][0]}: skipped a second header row: {listed(rows[start], 3)}")
            start += 1
    else:  # The first row that fits is data, so any header lies above it.
        while start and (_mostly_values(rows[start - 1]) or (fits(rows[start - 1]) and spec.header is False)):
            start -= 1  # A ragged row of data is no title; reading it reports it.
        if start and spec.header is None and 2 * _filled(rows[start - 1]) >= width:
            top = records[start - 1][0]
            header = _misfit_header(records[start - 1], rows[start:], width, spec, layout, origin)
        elif spec.header is None:
            if comment and fits(comment) and is_header(comment[:width], rows, spec, layout):
                header = [cell.strip() for cell in comment[:width]]
            elif layout is None or layout.header:
                warn_if_in_doubt(rows[start], below, f"{origin}, line {top}", as_header=False)

    guesses = {}
    if spec.header is None:
        guesses["header"] = "true" if header else "false"
    if spec.skip_rows is None and top > records[0][0]:
        guesses["skip_rows"] = str(top - 1)
    return Frame(header, width, start, guesses)


def _mostly_values(row: list[str]) -> bool:
    cells = row[:COLUMNS_TYPED]
    return 2 * sum(map(looks_numeric, cells)) >= _filled(cells) and looks_numeric(row[0] or "0")


def _skip_padded_titles(rows: list[list[str]], start: int, width: int) -> int:
    """Pass rows such as `Exported,2024-01-01,,` that fit the table but have a fuller header below them."""
    valued = value_columns(rows[start + 1 :], width)
    # A title in a table of two columns of words, such as texts and their labels, looks like a row with a gap.
    is_title = width == 2 and _reach(rows[start]) == 1 and len(rows) > start + 2
    if is_title and heads_categories(rows[start + 1][:width], rows[start + 2 :]):
        return start + 1
    for at in range(start + 1, min(start + 10, len(rows) - 1)):
        row = rows[at]
        if len(row) >= width and valued and not any(is_value(row[c]) or is_gap(row[c]) for c in valued):
            above = rows[start:at]
            if all(_filled(title) < _filled(row) or title[0].startswith(COMMENT_MARKS) for title in above):
                return at
    return start


def _is_units_row(row: list[str], below: list[list[str]], width: int) -> bool:
    cells = [row[at] for at in value_columns(below, min(width, len(row))) if not is_gap(row[at])]
    return len(cells) > 1 and not any(map(is_value, cells))


def _misfit_header(
    record: NumberedRow,
    below: list[list[str]],
    width: int,
    spec: DataSpec,
    layout: Layout | None,
    origin: str,
) -> list[str] | None:
    """A header of the wrong width is an error, unless the names come from elsewhere or R wrote it."""
    line = record[0]
    names = [cell.strip() for cell in record[1][: _reach(record[1])]]
    if spec.names is not None or (layout and layout.header is None):
        return None
    # R writes no name over its row names.
    if 1 < len(names) == width - 1 and len(below) > 1:
        firsts = [row[0].strip() for row in below]
        numbers = [int(first) for first in firsts if first.isdecimal() and len(first) < 10]
        ascends = len(numbers) == len(firsts) and all(a < b for a, b in pairwise(numbers))
        # A subset keeps its rows' old numbers.
        numbers_rows = ascends and numbers[-1] <= (5 if len(numbers) > 4 else 1) * len(numbers)
        if numbers_rows or (len(set(firsts)) == len(firsts) and not any(map(is_value, firsts))):
            return ["", *names]
    raise InputError(
        f"{origin}, line {line}: the header has {counted(len(names), 'name')} but the rows have "
        f"{counted(width, 'column')}; name all {width} in the config, as in `names: [a, b, ...]` under "
        f"`dataset`, or set dataset.skip_rows to {line} if that line is a title"
        + (", or dataset.delimiter to tab if there is just one column" if len(names) == 1 else "")
    )


def widened(frame: Frame, heading: list[NumberedRow], body: list[NumberedRow]) -> Frame:
    """With the columns under a header's trailing separators that only rows past the sample fill."""
    written = len(heading[-1][1]) if heading else 0
    if frame.header is None or frame.declarations or written <= frame.width:
        return frame
    width = max([frame.width, *(_reach(row) for _, row in body if len(row) == written)])
    if any(len(row) < width for _, row in body):
        return frame
    return structs.replace(frame, width=width, header=frame.header + [""] * (width - frame.width))


def body_rows(
    records: Iterable[NumberedRow], frame: Frame, origin: str, tabbed: bool = False
) -> tuple[list[list[str]], list[int]]:
    """The rows of data, all of the frame's width, and their line numbers."""
    width = frame.width
    body = list(records)
    end = len(body)
    while end > 1 and len(body) - end < 10 and _is_footnote(body[end - 1][1], body[0][1], width):
        end -= 1
    if end < len(body):
        line, note = body[end]
        warn(f"{origin}, line {line}: skipped the note below the table: {quoted(''.join(note).strip())}")
    rows = []
    lines = []
    for line, row in body[:end]:
        if len(row) != width:
            row = _fit_row(row, width, tabbed, f"{origin}, line {line}")
        if row == frame.header and not all(map(looks_numeric, row)):
            warn(f"{origin}, line {line}: skipped a repeat of the header")
            continue
        rows.append(row)
        lines.append(line)
    if not rows:
        raise InputError(f"{origin}: has a header but no rows; set dataset.header to false if it is data")
    return rows, lines


def place_of(origin: str, lines: list[int], blank_lines: list[int], above: list[NumberedRow]) -> Place:
    """For new data, whose predictions must line up with its rows. `above` are the records above the data."""
    blank_lines = [line for line in blank_lines if not above or line > above[-1][0]]
    if blank_lines:
        more = f", and {len(blank_lines) - 1:,} more like it" if len(blank_lines) > 1 else ""
        warn(f"{origin}, line {blank_lines[0]}: skipped a row whose cells are all empty{more}")
    return Place(origin, lines, blank_lines)


def _is_footnote(row: list[str], first: list[str], width: int) -> bool:
    """A note, unless it could as well be a row cut short or left empty after its first cell."""
    text = row[0].strip()
    is_prose = is_value(first[0]) or " " in text
    return _is_note(row, width) and bool(text) and is_prose and not is_value(text)


def _fit_row(row: list[str], width: int, tabbed: bool, where: str) -> list[str]:
    if _reach(row) <= width < len(row):
        return row[:width]
    if tabbed and _filled(row) == width:  # Tabs doubled to line the columns up.
        return [cell for cell in row if cell.strip()]
    advice = (
        "quote any cell that holds the delimiter" if len(row) > width else "write every gap as an empty cell"
    )
    raise InputError(
        f"{where}: has {counted(len(row), 'cell')} but the table has {counted(width, 'column')}; "
        f"{advice}, or set dataset.delimiter"
    )
