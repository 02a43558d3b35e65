"""Finds the table among a file's rows: the titles above it, its header, and the notes below it."""

from collections.abc import Iterable
from itertools import pairwise

from msgspec import Struct

from kernelcli.datasets.cells import TARGET_NAMES, fold_name
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.parsing import is_gap, looks_like_date, looks_numeric, parse_number
from kernelcli.datasets.readers.dialect import COMMENT_MARKS, NumberedRow, has_several_columns, usual_width
from kernelcli.datasets.spec import DataSpec
from kernelcli.errors import InputError, warn
from kernelcli.limits import MAX_COLUMNS
from kernelcli.wording import counted, listed, quoted

SAMPLE_ROWS = 100
_ROWS_TYPED = 12
_COLUMNS_TYPED = 200


class Frame(Struct, frozen=True):
    header: list[str] | None
    width: int
    start: int  # How many records lie above the first row of data.
    guesses: dict[str, str]


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _reach(row: list[str]) -> int:
    """The row's width without the empty cells at its end."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)


def _is_value(cell: str) -> bool:
    return looks_numeric(cell) or looks_like_date(cell)


def _is_note(row: list[str], width: int) -> bool:
    """A lone piece of text, which a spreadsheet pads to the table's width."""
    text = "".join(row)
    stands_out = width > 2 or (width == 2 and len(row) == 1)
    return stands_out and _filled(row) == 1 and not looks_numeric(text) and not is_gap(text)


def _value_columns(rows: list[list[str]], width: int) -> list[int]:
    """The columns that hold mostly numbers or dates."""
    columns = []
    for at in range(min(width, _COLUMNS_TYPED)):
        cells = [row[at] for row in rows[-_ROWS_TYPED:] if at < len(row) and not is_gap(row[at])]
        if 2 * sum(map(_is_value, cells)) > len(cells):
            columns.append(at)
    return columns


def _is_header(row: list[str], below: list[list[str]], layout: Layout | None) -> bool:
    """A header has words above columns of values, or names that do not recur in the columns below them."""
    cells = [cell.strip() for cell in row]
    if layout and layout.file_columns:
        known = {fold_name(name) for name in layout.header or layout.file_columns if not looks_numeric(name)}
        if 2 * sum(fold_name(cell) in known for cell in cells if cell) > len(cells) or cells == layout.header:
            return True
    valued = _value_columns(below, len(row))
    texts = [at for at in range(min(len(row), _COLUMNS_TYPED)) if at not in valued and cells[at]]
    columns = {at: {fold_name(other[at]) for other in below if at < len(other)} for at in texts}
    recurring = sum(fold_name(cells[at]) in columns[at] for at in texts)
    categorical = sum(2 * len(columns[at]) < len(below) for at in texts)
    heads = [cells[at] for at in valued if not is_gap(cells[at])]
    if words := sum(not _is_value(head) for head in heads):
        # A few words among numbers are a mistake in a row of data, unless the numbers run in order.
        numbers = [value for head in heads if (value := parse_number(head)) is not None]
        in_order = numbers in (sorted(set(numbers)), sorted(set(numbers), reverse=True))
        like_names = in_order and (len(numbers) > 3 or all(number.is_integer() for number in numbers))
        return 2 * words > len(heads) or (like_names and not recurring)
    if not valued:
        if layout and any(cell in feature.levels for feature in layout.features for cell in cells[:20]):
            return False
        odd_ones = categorical - recurring
        return (not recurring or odd_ones > recurring) and not any(map(_is_value, cells))
    if recurring:
        return False
    # Numbers can be names too: years, wavelengths, or the 0, 1, 2 of a data frame.
    if any(cells[at].casefold() in TARGET_NAMES[:3] for at in texts):
        return True
    names = [cell for cell in cells if cell]
    if len(names) > 1 and names == [str(count) for count in range(len(names))]:
        fractional = all("." in "".join(other) for other in below)
        return not cells[0] or (len(names) > 2 and fractional)
    return _are_ascending_names(cells, below, valued) and categorical == len(texts)


def _are_ascending_names(cells: list[str], below: list[list[str]], valued: list[int]) -> bool:
    """Evenly spaced numbers, each far above the values beneath it."""
    names = [parse_number(cells[at]) or 0 for at in valued]
    steps = {round(after - before, 6) for before, after in pairwise(names)}
    if len(names) < 3 or len(steps) != 1 or min(steps) <= 0 or len(below) < 5:
        return False
    return all(
        abs(parse_number(row[at]) or 0) < names[0] / 2 for row in below for at in valued if at < len(row)
    )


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
    elif spec.header or (spec.header is None and _is_header(rows[start][:width], below, layout)):
        header = [cell.strip() for cell in rows[start][:width]]
        start += 1
        if spec.header is None:
            _warn_of_numeric_names(header, f"{origin}, line {top}")
        if start < len(rows) and _is_units_row(rows[start], below[1:], width):
            warn(f"{origin}, line {records[start][0]}: skipped a second header row: {listed(rows[start], 3)}")
            start += 1
    else:  # The first row that fits is data, so any header lies above it.
        while start and (_mostly_values(rows[start - 1]) or (fits(rows[start - 1]) and spec.header is False)):
            start -= 1  # A ragged row of data is no title; reading it reports it.
        if start and spec.header is None and 2 * _filled(rows[start - 1]) >= width:
            top = records[start - 1][0]
            header = _misfit_header(records[start - 1], rows[start:], width, spec, layout, origin)
        elif comment and spec.header is None and fits(comment) and _is_header(comment[:width], rows, layout):
            header = [cell.strip() for cell in comment[:width]]

    guesses = {}
    if spec.header is None:
        guesses["header"] = "true" if header else "false"
    if spec.skip_rows is None and top > records[0][0]:
        guesses["skip_rows"] = str(top - 1)
    return Frame(header, width, start, guesses)


def _mostly_values(row: list[str]) -> bool:
    cells = row[:_COLUMNS_TYPED]
    return 2 * sum(map(looks_numeric, cells)) >= _filled(cells) and looks_numeric(row[0] or "0")


def _skip_padded_titles(rows: list[list[str]], start: int, width: int) -> int:
    """Pass rows such as `Exported,2024-01-01,,` that fit the table but have a fuller header below them."""
    valued = _value_columns(rows[start + 1 :], width)
    for at in range(start + 1, min(start + 10, len(rows) - 1)):
        row = rows[at]
        if len(row) >= width and valued and not any(_is_value(row[c]) or is_gap(row[c]) for c in valued):
            above = rows[start:at]
            if all(_filled(title) < _filled(row) or title[0].startswith(COMMENT_MARKS) for title in above):
                return at
    return start


def _is_units_row(row: list[str], below: list[list[str]], width: int) -> bool:
    cells = [row[at] for at in _value_columns(below, min(width, len(row))) if not is_gap(row[at])]
    return len(cells) > 1 and not any(map(_is_value, cells))


def _warn_of_numeric_names(header: list[str], where: str) -> None:
    if numbers := [name for name in header if looks_numeric(name)]:
        warn(
            f"{where}: read as the header although it holds numbers ({listed(numbers, 3)}); "
            "set dataset.header to false if it is data"
        )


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
        counts_rows = firsts == [str(number) for number in range(1, len(firsts) + 1)]
        if counts_rows or (len(set(firsts)) == len(firsts) and not any(map(_is_value, firsts))):
            return ["", *names]
    raise InputError(
        f"{origin}, line {line}: the header has {counted(len(names), 'name')} but the rows have "
        f"{counted(width, 'column')}; name all {width} in the config, as in `names: [a, b, ...]` under "
        f"`dataset`, or set dataset.skip_rows to {line} if that line is a title"
        + (", or dataset.delimiter to tab if there is just one column" if len(names) == 1 else "")
    )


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


def _is_footnote(row: list[str], first: list[str], width: int) -> bool:
    """A note, unless it could as well be a row cut short or left empty after its first cell."""
    text = row[0].strip()
    is_prose = _is_value(first[0]) or " " in text
    return _is_note(row, width) and bool(text) and is_prose and not _is_value(text)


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
