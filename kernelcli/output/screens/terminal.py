"""The building blocks of screens: headings, labelled lines, tables and bars.

A line keeps its styles apart from its text, so a user's own text is never read as markup. Headings, facts and
the rows of tables are subclasses of `Line`, from which a web page gets its structure.
"""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import zip_longest
from typing import TYPE_CHECKING, TextIO

from rich.cells import cell_len

from kernelcli.output.text import safe, shorten

if TYPE_CHECKING:
    from rich.text import Text


class Line:
    """One line of a screen, joined from strings, other lines, and pairs of a string and its rich style.

    It becomes a rich Text only to be shown in colour, because importing that class takes longer than a small fit.
    """

    def __init__(self, *parts: "str | tuple[str, str] | Line") -> None:
        self.pieces: list[tuple[str, str]] = []
        for part in parts:
            if isinstance(part, Line):
                self.pieces += part.pieces
            else:
                self.pieces.append((part, "") if isinstance(part, str) else part)
        self.plain = "".join([text for text, _ in self.pieces])
        self.cell_len = cell_len(self.plain)


class Heading(Line):
    """A title, and a note on it."""


class Fact(Line):
    """A line of two pieces: a label, which is blank if the line continues the one before, and a text."""


class TableRow(Line):
    """A row of a table, which also keeps its cells without their padding."""

    def __init__(self, padded: Line, cells: list[Line], left: Sequence[int], is_header: bool) -> None:
        super().__init__(padded)
        self.cells, self.left, self.is_header = cells, left, is_header


Cell = str | Line
Lines = list[Line]

BAR_STYLES = ("dark_orange", "dodger_blue1")  # For negative and for positive amounts.

# Blue and orange can be told apart under every common kind of colour blindness.
_POSITIVE = (8, 81, 156)
_NEGATIVE = (200, 80, 0)


_is_for_page = ContextVar("is_for_page", default=False)


@contextmanager
def without_terminal() -> Iterator[None]:
    """Build the block's screens for a browser to lay out, with nothing wrapped, cut to fit or put side by side."""
    token = _is_for_page.set(True)
    try:
        yield
    finally:
        _is_for_page.reset(token)


def width() -> int:
    if _is_for_page.get():
        return sys.maxsize
    return max(shutil.get_terminal_size().columns, 40) if sys.stdout.isatty() else 80


def _is_terminal() -> bool:
    return not _is_for_page.get() and sys.stdout.isatty()


def wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def line(text: Cell = "", style: str = "") -> Line:
    return text if isinstance(text, Line) else Line((safe(text), style))


def to_fit(text: str, longest: int) -> str:
    """Shorten `text` if stdout is a terminal. A pipe has no width, and its reader may need the whole text."""
    return shorten(text, longest) if _is_terminal() else text


def wrapped(text: str, longest: int) -> list[str]:
    """Wrap `text` into lines if stdout is a terminal. For a pipe, return it as one line."""
    return textwrap.wrap(text, longest, break_on_hyphens=False) if _is_terminal() else [text]


def heading(title: str, note: str = "") -> Line:
    return Heading(line(title, "bold"), line(f" {note}" if note else "", "dim"))


def fact(label: str, text: str, style: str = "", indent: int = 10) -> Lines:
    """Return `label` followed by `text`, which wraps with a hanging indent."""
    wrapped = textwrap.wrap(safe(text), width() - indent, break_on_hyphens=False) or [""]
    pairs = zip_longest([f"{label} "], wrapped, fillvalue="")
    return [Fact((lead.ljust(indent), "bold"), (piece, style)) for lead, piece in pairs]


def table(
    header: Sequence[Cell], rows: Iterable[Sequence[Cell]], left: Sequence[int] = (), gap: int = 2
) -> Lines:
    """Return a table whose columns are right-aligned, except those in `left`.

    Unlike rich's Table, it never truncates a number.
    """
    cells = [[line(cell, "dim") for cell in header]] if header else []
    cells += [[line(cell) for cell in row] for row in rows]
    widths = [max(cell.cell_len for cell in column) for column in zip_longest(*cells, fillvalue=Line())]
    lines: Lines = []
    for row in cells:
        parts: list[Cell] = []
        for column, cell in enumerate(row):
            padding = " " * (widths[column] - cell.cell_len)
            parts.append(" " * gap if column else "")
            if column not in left:
                parts += [padding, cell]
            else:
                parts += [cell, padding if column < len(row) - 1 else ""]
        lines.append(TableRow(Line(*parts), row, left, is_header=bool(header) and not lines))
    return lines


def width_of(lines: Lines) -> int:
    return max((text.cell_len for text in lines), default=0)


def fits(lines: Lines) -> bool:
    return width_of(lines) <= width()


def side_by_side(first: Lines, second: Lines) -> Lines:
    """Place two blocks side by side if they fit, and otherwise one under the other."""
    offset = width_of(first) + 4
    if not first or not second or _is_for_page.get() or offset + width_of(second) > width():
        return paragraphs(first, second)
    pairs = zip_longest(first, second, fillvalue=Line())
    return [
        Line(left, " " * (offset - left.cell_len), right) if right.plain else left for left, right in pairs
    ]


def paragraphs(*blocks: Lines) -> Lines:
    """Join the blocks that are not empty, with a blank line between them."""
    return [text for block in blocks if block for text in (Line(), *block)][1:]


def shaded(text: str, strength: float, cell_width: int) -> Line:
    """Return a cell whose background runs from white at a strength of 0 to blue at 1, or to orange at −1."""
    level = min(abs(strength), 1) if strength == strength else 0
    shade = (round(247 + (end - 247) * level) for end in (_NEGATIVE if strength < 0 else _POSITIVE))
    ink = "#ffffff" if level > 0.6 else "#000000"
    return Line((text.rjust(cell_width), f"{ink} on rgb({','.join(map(str, shade))})"))


def bar(share: float, half_width: int, cut: int = 0) -> Line:
    """Return a bar to the left or right of an axis, for a share from −1 to 1, without its first `cut` cells."""
    blocks = "█" * round(abs(share) * half_width)
    left, right = (blocks, "") if share < 0 else ("", blocks)
    return Line((left.rjust(half_width)[cut:], BAR_STYLES[0]), ("│", "dim"), (right, BAR_STYLES[1]))


def plain_text(lines: Lines) -> str:
    return "\n".join(text.plain.rstrip() for text in lines)


def rich_text(lines: Lines) -> "Text":
    from rich.text import Text

    return Text("\n").join(Text.assemble(*text.pieces) for text in lines)


def render(lines: Lines) -> str:
    """Return the lines as one string, in colour if stdout is a terminal that wants it."""
    if not wants_colour(sys.stdout):
        return plain_text(lines) + "\n"
    from rich.console import Console

    console = Console(force_terminal=True, soft_wrap=True, highlight=False)
    if console.legacy_windows:  # Such a console would show the escape codes as text.
        return plain_text(lines) + "\n"
    with console.capture() as captured:
        console.print(rich_text(lines))
    return captured.get()
