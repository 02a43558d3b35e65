"""Orange's header of three rows: the columns' names, their types, and flags such as `class`."""

import re
from typing import Literal

from msgspec import Struct

from kernelcli.datasets.cells import Table
from kernelcli.datasets.parsing import is_gap, looks_numeric, mostly
from kernelcli.datasets.readers.dialect import NumberedRow

_TYPES: dict[str, Literal["number", "category"] | None] = {
    "continuous": "number",
    "discrete": "category",
    "string": None,
    "text": None,
    "time": None,
}
_TYPE_WORDS = {"c": "continuous", "d": "discrete", "s": "string", "t": "time", "": "text"}
_FLAG_WORDS = {"c": "class", "m": "meta", "i": "ignore", "w": "weight"}


class Declaration(Struct, frozen=True):
    kind: str
    flags: set[str]


def find_declarations(records: list[NumberedRow], width: int) -> tuple[list[Declaration], int] | None:
    """Each column's, and how many records the header takes: a blank row is no record."""
    if len(records) < 3 or len(records[0][1]) < width:
        return None
    top = records[0][0]
    rows = {line - top: row for line, row in records[:3] if line - top < 3}
    start = len(rows)
    types = _padded(rows.get(1, []), width)
    flags = _padded(rows.get(2, []), width)
    declarations = []
    is_proven = False  # Single letters could be data.
    for at, (written, marks) in enumerate(zip(types, flags, strict=True)):
        cells = [row[at].strip() for _, row in records[start:] if at < len(row)]
        kind = _TYPE_WORDS.get(written, written)
        values = _words(written)
        if " " in written and all(cell in values or is_gap(cell) for cell in cells):
            kind = "discrete"  # Given as a list of its values.
        words = [word for word in _words(marks) if "=" not in word]
        declaration = Declaration(kind, {_FLAG_WORDS.get(word, word) for word in words})
        if kind not in _TYPES or not declaration.flags.issubset(_FLAG_WORDS.values()):
            return None
        is_proven |= written in ("continuous", "discrete") or "class" in words
        is_proven |= kind == "continuous" and mostly(looks_numeric, cells)
        declarations.append(declaration)
    return (declarations, start) if is_proven else None


def _words(cell: str) -> list[str]:
    """Spaces separate them, and a space inside one has a backslash before it."""
    return [word.replace("\\ ", " ") for word in re.split(r"(?<!\\)\s+", cell) if word]


def _padded(row: list[str], width: int) -> list[str]:
    return [cell.strip() for cell in row[:width]] + [""] * (width - len(row))


def declare(table: Table, declarations: list[Declaration]) -> None:
    for field, declaration in zip(table.fields, declarations, strict=False):
        field.declared = _TYPES[declaration.kind]
        field.is_target = "class" in declaration.flags
        if "weight" in declaration.flags:
            table.weights = field
        if declaration.flags or declaration.kind == "string":
            field.aside = f"marked as {min(declaration.flags, default='string')} in the file"
