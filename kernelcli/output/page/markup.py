"""Turns a screen's lines into HTML headings, lists and tables. All of their text is escaped."""

from collections.abc import Iterator
from html import escape
from itertools import groupby
from operator import itemgetter

from rich.style import Style

from kernelcli.output.screens.terminal import BAR_STYLES, Fact, Heading, Line, Lines, TableRow

_CLASSES = {"dim": "dim", "bold": "bold", "bold red": "bold bad"}
_EMS_A_BLOCK = 0.3


def screen_html(lines: Lines) -> str:
    """Return a screen that was built under `terminal.without_terminal`, with a section for each of its paragraphs."""
    paragraphs = (group for is_filled, group in groupby(lines, lambda line: bool(line.plain)) if is_filled)
    return "\n".join(f"<section>{''.join(_blocks(list(paragraph)))}</section>" for paragraph in paragraphs)


def _blocks(paragraph: list[Line]) -> Iterator[str]:
    kinds = list(map(type, paragraph))
    for at in range(1, len(kinds) - 1):
        if kinds[at - 1 : at + 2] == [TableRow, Line, TableRow]:  # A note on rows that are left out.
            kinds[at] = TableRow
    for kind, group in groupby(zip(kinds, paragraph, strict=True), itemgetter(0)):
        lines = [line for _, line in group]
        if kind is TableRow:
            yield f'<div class="scrolls"><table>{"".join(map(_row, lines))}</table></div>'
        elif kind is Fact:
            yield f"<dl>{''.join(map(_fact, lines))}</dl>"
        else:
            tag = "h2" if kind is Heading else "p"
            yield from (f"<{tag}>{_text(line)}</{tag}>" for line in lines)


def _fact(fact: Line) -> str:
    (label, _), text = fact.pieces
    return (f"<dt>{escape(label.strip())}</dt>" if label.strip() else "") + f"<dd>{_span(*text)}</dd>"


def _row(row: Line) -> str:
    if not isinstance(row, TableRow):
        return f'<tr><td class="left" colspan="1000">{_text(row)}</td></tr>'
    return f"<tr>{''.join(_cells(row))}</tr>"


def _cells(row: TableRow) -> Iterator[str]:
    tag = "th" if row.is_header else "td"
    for column, cell in enumerate(row.cells):
        if isinstance(cell, TableRow):  # A matrix is a table of two tables: its rows' names, and its entries.
            yield from _cells(cell)
        elif len(cell.pieces) == 1 and " on " in (style := cell.pieces[0][1]):  # The whole cell is shaded.
            yield f'<td style="{Style.parse(style).get_html_style()}">{escape(cell.plain.strip())}</td>'
        else:
            side = ' class="left"' if column in row.left else ""
            yield f"<{tag}{side}>{_text(cell)}</{tag}>"


def _text(line: Line) -> str:
    return "".join(_span(text, style) for text, style in line.pieces if text)


def _span(text: str, style: str) -> str:
    if style in BAR_STYLES:
        length = len(text.strip())
        size = f"width:{length * _EMS_A_BLOCK:.1f}em;margin-left:{(len(text) - length) * _EMS_A_BLOCK:.1f}em"
        return f'<span class="bar {style}" style="{size}"></span>'
    return f'<span class="{_CLASSES[style]}">{escape(text)}</span>' if style in _CLASSES else escape(text)
