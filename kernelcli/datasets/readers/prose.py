"""Files of free text, in which quotes and commas are often only punctuation, and an empty line may be a row."""

import csv
from collections.abc import Iterator

from msgspec import structs

from kernelcli.datasets.cells import Field, Place, fold_name
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.kinds import kind_unless_category
from kernelcli.datasets.parsing import is_value, mostly
from kernelcli.datasets.readers.dialect import WHOLE_LINES, Dialect, NumberedRow
from kernelcli.datasets.spec import DataSpec
from kernelcli.errors import warn
from kernelcli.input_file import TextFile

_FEWEST_LINES = 4
_EVEN_SHARE = 0.6


def suited_to_prose(
    dialect: Dialect,
    guesses: dict[str, str],
    text: TextFile,
    head: list[str],
    spec: DataSpec,
    layout: Layout | None,
) -> tuple[Dialect, dict[str, str]]:
    if not spec.delimiter and _has_one_string_a_line(dialect, head, layout):
        dialect = Dialect(WHOLE_LINES, dialect.quote if spec.quote else '"', 1)
        guesses = {}
    if not spec.quote and dialect.delimiter in ("\t", WHOLE_LINES) and _has_stray_quotes(dialect, text):
        return structs.replace(dialect, quote=None), guesses | {"quote": "none"}
    return dialect, guesses


def holds_strings(body: list[NumberedRow], layout: Layout | None) -> bool:
    """Whether a file's only column is one of objects, and not of numbers or categories."""
    if layout:
        return bool(layout.lone_kind)
    return bool(kind_unless_category(Field("", [row[0] for _, row in body], Place(""))))


def with_empty_strings(body: list[NumberedRow], empty_lines: list[int], origin: str) -> list[NumberedRow]:
    """Each keeps its row, so that labels and predictions line up with the lines."""
    if empty_lines:
        more = f", like {len(empty_lines) - 1:,} more" if len(empty_lines) > 1 else ""
        warn(f"{origin}, line {min(empty_lines)}: is empty, and is read as an empty string{more}")
    return sorted([*body, *((line, [""]) for line in empty_lines)])


def _has_one_string_a_line(dialect: Dialect, head: list[str], layout: Layout | None) -> bool:
    if layout and not layout.lone_kind:
        return False
    rows = [dialect.split(line) for line in head if line.strip() and not dialect.is_comment(line)]
    if dialect.delimiter == "\t":
        return False
    if layout is None:
        return (
            dialect.delimiter == " "
            and not any("\t" in line for line in head)
            and _are_sentences(dialect, rows)
        )
    if dialect.width == 1:
        return True
    if dialect.delimiter == " ":  # Words, unless the strings hold no spaces, as in a .smi file.
        return layout.lone_kind == "text"
    known = {fold_name(name) for name in (layout.column_name(0), *(layout.classes or ()))}
    if any(fold_name(cell) in known for row in rows for cell in row):
        return False
    # In prose a space follows each comma, or else the lines differ in how many they have.
    mark = dialect.delimiter
    return all(line.count(mark) == line.count(f"{mark} ") for line in head) or _are_sentences(dialect, rows)


def _are_sentences(dialect: Dialect, rows: list[list[str]]) -> bool:
    """Lines of words that split so unevenly that they can be no table."""
    later = rows[len(rows) // 2 :]  # Titles come first.
    is_ragged = len(later) >= _FEWEST_LINES and len(set(map(len, later))) > 2
    is_even = sum(len(row) == dialect.width for row in later) > _EVEN_SHARE * len(later)
    return is_ragged and not is_even and not mostly(is_value, [cell for row in later for cell in row])


def _has_stray_quotes(dialect: Dialect, text: TextFile) -> bool:
    """Whether a few cells start with a quote that is part of their text. Programs that quote cells close them."""
    opening = f"{dialect.delimiter}{dialect.quote}"
    lines = quoted = 0
    for line in text.lines():
        lines += 1
        quoted += line[0] == dialect.quote or opening in line
    if not quoted or (2 * quoted > lines > 10):
        return False
    pending: list[str] = []

    def feed() -> Iterator[str]:
        for line in text.lines():
            pending.append(line)
            yield line

    try:
        for _ in dialect.rows(feed(), strict=True):
            # Two stray quotes can close each other, and swallow the whole rows between them.
            if len(pending) > 1 < dialect.width and all(
                line.count("\t") == dialect.width - 1 for line in pending
            ):
                return True
            pending.clear()
    except csv.Error:
        return True
    return False
