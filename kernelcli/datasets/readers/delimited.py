"""Reads delimited text, such as CSV and TSV.

A large regular file goes through NumPy's parser. Any other file goes through the csv module, row by row.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from itertools import count, islice

import numpy as np

from kernelcli.datasets.cells import TARGET_NAMES, Cells, Place, Table, fold_name, make_table
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.fingerprints import are_bit_strings
from kernelcli.datasets.parsing import is_missing, looks_numeric, may_have_decimal_comma
from kernelcli.datasets.readers.bounds import (
    SAMPLE_ROWS,
    TableBounds,
    body_rows,
    find_bounds,
    place_of_rows,
    widen_to_late_columns,
)
from kernelcli.datasets.readers.comments import rows_among, starts_with_text, warn_of_comments
from kernelcli.datasets.readers.dialect import COMMENT_MARKS, Dialect, NumberedRow, guess_dialect
from kernelcli.datasets.readers.orange import apply_declarations
from kernelcli.datasets.readers.prose import holds_strings, suited_to_prose, with_empty_strings
from kernelcli.datasets.spec import DataSpec
from kernelcli.system.arrays import Floats
from kernelcli.system.errors import InputError
from kernelcli.system.input_file import TextFile

# Above this size, NumPy's parser repays the work of setting it up.
BULK_BYTES = 100_000


def read_delimited(
    text: TextFile, head: list[str], spec: DataSpec, layout: Layout | None, verbatim: bool
) -> Table:
    """Read delimited text as a table.

    `head` holds the file's first lines. `layout` is None for training data. With `verbatim`, every cell stays
    text, so that numbers keep their spelling.
    """
    skip = spec.skip_rows or 0
    dialect, guesses = suited_to_prose(*guess_dialect(head, spec), text, head, spec, layout)
    blank_lines: list[int] = []
    bare_lines: list[int] = []
    comments: list[NumberedRow] = []
    records = dialect.records(
        islice(text.lines(), skip, None), skip + 1, text.origin, blank_lines, bare_lines, comments
    )
    sample = list(islice(records, SAMPLE_ROWS))
    # A comment just above the first row may be the header, unless every line is a text.
    are_texts = dialect.width == 1 and starts_with_text(sample, None, layout)
    above = head[: sample[0][0] - skip - 1] if sample and not are_texts else []
    comment = next((dialect.split(line.lstrip("#%/ ")) for line in reversed(above) if line.strip()), None)
    bounds = find_bounds(sample, spec, layout, text.origin, comment)
    leading_rows = sample[: bounds.start]
    has_text_first = starts_with_text(sample[bounds.start :], bounds.header, layout)
    # Comments above the table's first line are not among its rows, unless they may be its first texts.
    if leading_rows or bounds.header or not has_text_first:
        first_line = sample[max(bounds.start - 1, 0)][0]
        comments[:] = [(line, row) for line, row in comments if line > first_line]
    sample = sample[bounds.start :]
    columns = None
    place = Place(text.origin)
    is_irregular = (layout and blank_lines) or (has_text_first and comments)
    if text.file.size > BULK_BYTES and sample and not verbatim and not is_irregular:
        columns = _read_in_bulk(text, dialect, bounds, sample, spec, layout)
    if columns is None:
        body = [*sample, *records]
        if has_text_first and (marked := dict(rows_among(comments, body, bounds.width, layout))):
            body = sorted([*body, *marked.items()])
            comments = [(line, row) for line, row in comments if line not in marked]
        bounds = widen_to_late_columns(bounds, leading_rows, body)
        if bounds.width == 1 and body and (blank_lines or bare_lines) and holds_strings(body, layout):
            top = leading_rows[-1][0] if leading_rows else 0
            # Empty lines after the last row are not rows, since editors leave them there.
            inner = [line for line in bare_lines if line < body[-1][0]]
            body = with_empty_strings(body, [line for line in blank_lines + inner if line > top], text.origin)
            blank_lines.clear()
        rows, lines = body_rows(body, bounds, text.origin, dialect.delimiter == "\t")
        columns = [list(cells) for cells in zip(*rows, strict=True)]
        place = place_of_rows(text.origin, lines, blank_lines if layout else [], leading_rows)
    warn_of_comments([line for line, _ in comments], text.origin)
    table = make_table("csv", place, columns, bounds.header)
    apply_declarations(table, bounds.declarations)
    table.delimiter = dialect.delimiter
    table.guesses = guesses | bounds.guesses
    return table


def _float_or_nan(cell: str) -> float:
    """Parse a plain number, or return NaN for a missing value. Raise ValueError for anything else."""
    if "_" not in cell:
        try:
            return float(cell)
        except ValueError:
            if is_missing(cell):
                return math.nan
    raise ValueError(cell)


def _are_plain_numbers(cells: list[str]) -> bool:
    """Return whether each cell is a number in Python's syntax or a missing value, and some cell is a number."""
    try:
        return not np.isnan([_float_or_nan(cell) for cell in cells]).all()
    except ValueError:
        return False


def _categorical_columns(
    bounds: TableBounds, rows: list[list[str]], spec: DataSpec, layout: Layout | None
) -> set[int]:
    """Return the columns that may hold labels, categories or groups, and so must keep their spelling."""
    names = spec.names if spec.names and len(spec.names) == bounds.width else bounds.header or []
    positions = {f"{word}{at + 1}": at for at in range(bounds.width) for word in ("", "column ")}
    positions |= {fold_name(name): at for at, name in enumerate(names)}
    references = [spec.group or "", *spec.categorical, *(spec.ordinal or ())]
    if layout:
        references += [feature.name for feature in layout.features if feature.kind != "number"]
    targets = [spec.target] if spec.target else [*TARGET_NAMES, str(bounds.width)]

    def find(wanted: list[str]) -> set[int]:
        return {positions[name] for name in map(fold_name, wanted) if name in positions}

    labels = {at for at in find(targets) if 2 * len({row[at] for row in rows}) <= len(rows)}
    return find(references) | labels


def _read_in_bulk(
    text: TextFile,
    dialect: Dialect,
    bounds: TableBounds,
    sample: list[NumberedRow],
    spec: DataSpec,
    layout: Layout | None,
) -> list[Cells] | None:
    """Stream a regular file through NumPy's parser. Return None if it must be read row by row instead."""
    rows = [row for _, row in sample]
    width = len(rows[0])
    if width < bounds.width or any(len(row) != width for row in rows):
        return None
    columns = [list(cells) for cells in zip(*rows, strict=True)]
    plain = {at for at in range(bounds.width) if _are_plain_numbers(columns[at])}
    worded = (cell for at in range(width) if at not in plain for cell in columns[at])
    has_decimal_commas = any(may_have_decimal_comma(cell) and looks_numeric(cell) for cell in worded)
    if has_decimal_commas or spec.decimal_mark == "," or (layout and layout.decimal == ","):
        return None
    plain -= _categorical_columns(bounds, rows, spec, layout)
    plain -= {at for at in plain if are_bit_strings(columns[at])}
    # Without a numeric column to fail on, comments and notes would be accepted as rows.
    if not plain:
        return None

    # A column with missing values needs a converter, which is slow. The first attempt gives one only to the
    # columns that have a missing value in the sample, and the second gives one to every numeric column.
    for with_missing in ({at for at in plain if any(map(is_missing, columns[at]))}, plain):
        levels = {at: defaultdict[str, int](count().__next__) for at in range(width) if at not in plain}
        converters: dict[int | str, Callable[[str], float]] = dict.fromkeys(with_missing, _float_or_nan)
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
        if block.shape[1] != width or _parsers_may_differ(spellings, dialect, bounds.width):
            return None
        if with_missing and _has_blank_row(block, spellings):
            return None
        return [_decoded(block[:, at], spellings.get(at)) for at in range(bounds.width)]
    return None


def _decoded(values: Floats, spellings: list[str] | None) -> Cells:
    """Turn a text column's codes back into its spellings. NumPy's parser gives only numbers, so text is coded."""
    return values if spellings is None else [spellings[code] for code in values.astype(int).tolist()]


def _parsers_may_differ(spellings: dict[int, list[str]], dialect: Dialect, width: int) -> bool:
    """Return whether the text columns hold something that NumPy and the csv module would read differently."""
    for at, cells in spellings.items():
        joined = "".join(cells)
        if "\n" in joined or (at >= width and joined.strip()):
            return True
        suspect = (dialect.quote or "\n", "\ufeff", *(COMMENT_MARKS if at == 0 else ()))
        if any(cell.startswith(suspect) for cell in cells):
            return True
    return False


def _has_blank_row(block: Floats, spellings: dict[int, list[str]]) -> bool:
    """Return whether some row has only empty or missing cells."""
    blank = np.ones(len(block), dtype=bool)
    for at in range(block.shape[1]):
        if at in spellings:
            blank &= np.array([not cell.strip() for cell in spellings[at]])[block[:, at].astype(int)]
        else:
            blank &= np.isnan(block[:, at])
    return bool(blank.any())
