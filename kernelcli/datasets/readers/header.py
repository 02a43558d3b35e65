"""Tells a header from a first row of data."""

import re
from itertools import pairwise

from kernelcli.datasets.cells import TARGET_NAMES, column_number, fold_name
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.parsing import counts_rows, is_gap, is_value, looks_numeric, parse_number, split_unit
from kernelcli.datasets.spec import DataSpec
from kernelcli.errors import warn
from kernelcli.wording import listed

COLUMNS_TYPED = 200
_ROWS_TYPED = 12
_USUAL_NAMES = (*TARGET_NAMES[:3], "text", "message", "sequence", "smiles")
_LONG_RUN = 6  # So many numbers seldom lie in order by chance.


def value_columns(rows: list[list[str]], width: int) -> list[int]:
    """The columns that hold mostly numbers or dates."""
    columns = []
    for at in range(min(width, COLUMNS_TYPED)):
        cells = [row[at] for row in rows[-_ROWS_TYPED:] if at < len(row) and not is_gap(row[at])]
        if 2 * sum(map(is_value, cells)) > len(cells):
            columns.append(at)
    return columns


class _Columns:
    """A first row, set against the columns beneath it."""

    def __init__(self, row: list[str], below: list[list[str]]) -> None:
        self.cells = [cell.strip() for cell in row]
        self.below = below
        self.valued = value_columns(below, len(row))
        self.headed = [at for at in self.valued if not is_gap(self.cells[at])]
        texts = [at for at in range(min(len(row), COLUMNS_TYPED)) if at not in self.valued and self.cells[at]]
        self.levels = {at: set(map(fold_name, self.beneath(at))) for at in texts}
        self.recurring = sum(fold_name(self.cells[at]) in levels for at, levels in self.levels.items())

    def beneath(self, at: int) -> list[str]:
        return [row[at] for row in self.below if at < len(row)]

    def numbers(self, row: list[str]) -> list[float]:
        cells = (row[at] for at in self.headed if at < len(row))
        return [value for cell in cells if (value := _number(cell)) is not None]

    def has_odd_label(self, rows_a_level: int) -> bool:
        """Whether it has words that occur nowhere else, above columns of a few categories."""
        sizes = [len(levels) for levels in self.levels.values()]
        return bool(sizes) and not self.recurring and rows_a_level * min(sizes) <= len(self.below)

    @property
    def has_index(self) -> bool:
        """Data frames write their row index first, under an empty name."""
        firsts = [cell.strip() for cell in self.beneath(0)]
        are_names = not any(is_gap(cell) or (looks_numeric(cell) and not cell.isdecimal()) for cell in firsts)
        return not self.cells[0] and are_names and 2 * len(set(firsts)) > len(firsts) > 0


def is_header(row: list[str], below: list[list[str]], spec: DataSpec, layout: Layout | None) -> bool:
    """A header has words above columns of values, or names that do not recur in the columns below them."""
    columns = _Columns(row, below)
    cells = columns.cells
    if (layout and _has_training_names(cells, below, layout)) or _has_stated_name(columns, spec):
        return True
    if words := sum(not is_value(cells[at]) for at in columns.headed):
        # A few words among numbers are a mistake in a row of data, unless the numbers run in order.
        numbers = columns.numbers(cells)
        like_names = _in_order(numbers) and (len(numbers) > 3 or all(map(float.is_integer, numbers)))
        return 2 * words > len(columns.headed) or (like_names and not columns.recurring)
    if _has_frame_names(columns):
        return True
    has_two_indexes = not any(cells[:2]) and all(cells[2:]) and columns.has_odd_label(2)
    if not columns.valued or (not columns.headed and (columns.has_index or has_two_indexes)):
        return _heads_words(columns, layout)
    if columns.recurring:
        return False
    return any(cells[at].casefold() in TARGET_NAMES[:3] for at in columns.levels) or _has_axis_names(columns)


def heads_categories(row: list[str], below: list[list[str]]) -> bool:
    """Whether none of its words recurs below, though some column there has only a few."""
    columns = _Columns(row, below)
    return not columns.valued and all(columns.cells) and columns.has_odd_label(5)


def warn_if_in_doubt(row: list[str], below: list[list[str]], where: str, as_header: bool) -> None:
    columns = _Columns(row, below)
    numbers = [cell for cell in columns.cells if looks_numeric(cell)]
    if as_header and numbers and not (columns.has_index and counts_rows(numbers)):
        warn(
            f"{where}: read as the header although it holds numbers ({listed(numbers, 3)}); "
            "set dataset.header to false if it is data"
        )
    elif not as_header and len(numbers) > 1 and not columns.recurring:
        counts = numbers[0] == "0" and counts_rows(numbers) and len(below) >= _LONG_RUN
        if counts or (columns.has_odd_label(10) and _in_order(columns.numbers(row))):
            warn(
                f"{where}: read as data although it may name the columns ({listed(columns.cells, 4)}); "
                "set dataset.header to true or false"
            )


def _number(cell: str) -> float | None:
    value = parse_number(cell)
    return parse_number(cell, ",") if value is None else value


def _in_order(numbers: list[float]) -> bool:
    return numbers in (sorted(set(numbers)), sorted(set(numbers), reverse=True))


def _has_training_names(cells: list[str], below: list[list[str]], layout: Layout) -> bool:
    known = {fold_name(name) for name in layout.header or layout.file_columns if not looks_numeric(name)}
    if 2 * sum(fold_name(cell) in known for cell in cells if cell) > len(cells) or cells == layout.header:
        return True
    needed = {layout.header[feature.position] for feature in layout.features} if layout.header else set()
    return len(needed) > 1 and bool(below) and needed <= set(cells)


def _has_stated_name(columns: _Columns, spec: DataSpec) -> bool:
    """Whether the config refers to a column by a name in this row."""
    width = len(columns.cells)
    names = {fold_name(name) for name in spec.references if not 1 <= (column_number(name) or 0) <= width}
    if spec.names or not names:
        return False
    return any(
        name in names and name not in map(fold_name, columns.beneath(at))
        for at, name in enumerate(map(fold_name, columns.cells))
    )


def _has_frame_names(columns: _Columns) -> bool:
    """Whether it is a data frame's: an empty name above a count of the rows, or the names 0, 1, 2...

    Those names could be a row of data, so they need a sign: an index beside them, words beneath one of them,
    fractions in every other row, or other rows that are in no order.
    """
    if columns.recurring:
        return False
    cells = columns.cells
    if columns.has_index and counts_rows(columns.beneath(0)) and (len(columns.below) > 2 or all(cells[1:])):
        return columns.below[0][0].strip() == "0" or _in_order(columns.numbers(cells))
    numbers = [cell for cell in cells if looks_numeric(cell)]
    if not counts_rows(numbers) or numbers[0] != "0":
        return False
    if columns.has_index or (not cells[0] and numbers == cells[1:] and len(numbers) > 1):
        return True
    if len(numbers) > 1 and any(
        looks_numeric(cells[at]) and levels - {""} for at, levels in columns.levels.items()
    ):
        return True  # A number above words.
    if numbers != cells or not columns.below or len(cells) < 2:
        return False
    fractional = all("." in "".join(row) for row in columns.below)
    is_unlikely = len(cells) > 3 and not any(_is_run(columns.numbers(row)) for row in columns.below[:2])
    return (len(cells) > 2 and fractional) or is_unlikely


def _heads_words(columns: _Columns, layout: Layout | None) -> bool:
    """For a table with no column of values."""
    cells = columns.cells
    if layout and any(cell in feature.levels for feature in layout.features for cell in cells[:20] if cell):
        return False
    if layout and layout.objects:  # Any text could be a row, so only a usual name makes a header.
        return any(fold_name(cell) in _USUAL_NAMES for cell in cells)
    if len(cells) == 1 and (len(cells[0].split()) > 3 or re.fullmatch("(?i)[ACGTUN]{8,}", cells[0])):
        return False
    for at in columns.levels:
        units = {
            parts[1] if parts else None for parts in map(split_unit, [cells[at], *columns.beneath(at)[:1]])
        }
        if len(units) == 1 and None not in units:
            return False
    categorical = sum(2 * len(levels) < len(columns.below) for levels in columns.levels.values())
    odd_ones = categorical - columns.recurring
    return (not columns.recurring or odd_ones > columns.recurring) and not any(map(is_value, cells))


def _has_axis_names(columns: _Columns) -> bool:
    """Numbers in order can be names too, as years and wavelengths are. It takes two more signs.

    The signs are a word that the rows lack (`kind,900,902`), even steps that they lack (`2019,2020,2021`), and
    values far from theirs (`900` above `0.1`).
    """
    numbers = columns.numbers(columns.cells)
    has_names = columns.has_odd_label(2) or columns.has_index
    if len(numbers) < 2 or not _in_order(numbers) or len(columns.below) < (3 if has_names else 5):
        return False
    rows = [columns.numbers(row) for row in columns.below[:_ROWS_TYPED]]
    is_lone_run = _is_run(numbers) and 2 * sum(map(_is_run, rows)) <= len(rows)
    stands_apart = all(_stands_apart(columns.cells[at], columns.beneath(at)) for at in columns.headed)
    return has_names + is_lone_run + stands_apart >= 2 or (
        stands_apart and _is_run(numbers) and numbers[0] > 99
    )


def _is_run(numbers: list[float]) -> bool:
    steps = {round(after - before, 6) for before, after in pairwise(numbers)}
    return _in_order(numbers) and len(numbers) > 2 and (len(steps) == 1 or len(numbers) >= _LONG_RUN)


def _stands_apart(head: str, cells: list[str]) -> bool:
    """Whether the number lies far outside those beneath it, or is the only one written without a fraction."""
    number = _number(head)
    values = [value for cell in cells if not is_gap(cell) and (value := _number(cell)) is not None]
    if number is None or not values:
        return False
    if head.isdecimal() and not any(map(float.is_integer, values)):
        return True
    margin = (max(values) - min(values)) / 2
    return not min(values) - margin <= number <= max(values) + margin
