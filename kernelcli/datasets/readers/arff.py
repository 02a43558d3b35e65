"""Weka's ARFF format, with dense or sparse rows. SciPy's reader takes neither strings nor sparse rows."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from kernelcli.datasets.cells import Place, Table, make_table
from kernelcli.errors import InputError
from kernelcli.wording import counted, quoted

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)"
_CELL = re.compile(rf"""\s*+((?:\d++\s++)?(?:{_QUOTED})|(?!['"])[^,%]*+)\s*+(,|%.*|$)""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class _Attribute(Struct, frozen=True):
    name: str
    declared: Literal["number", "category"] | None
    default: str  # What a sparse row means by leaving the attribute out.


def read_arff(lines: Iterable[str], origin: str) -> Table:
    content = ((at, text) for at, line in enumerate(lines, 1) if (text := line.strip()) and text[0] != "%")
    attributes = _read_attributes(content, origin)
    rows = {number: _read_row(line, attributes, f"{origin}, line {number}") for number, line in content}
    if not rows:
        raise InputError(f"{origin}: has no rows after @data")
    columns = [list(cells) for cells in zip(*rows.values(), strict=True)]
    names = [attribute.name for attribute in attributes]
    table = make_table("arff", Place(origin, list(rows)), columns, names)
    for field, attribute in zip(table.fields, attributes, strict=True):
        field.declared = attribute.declared
    return table


def _read_attributes(content: Iterator[tuple[int, str]], origin: str) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in content:
        where = f"{origin}, line {number}"
        if line.lower().startswith("@data") and attributes:
            return attributes
        if line.lower().startswith(("@relation", "#")):
            continue
        if not (match := re.fullmatch(_ATTRIBUTE, line)):
            raise InputError(f"{where}: expected `@attribute NAME TYPE`, not {quoted(line)}")
        name = _unquoted(match[1])
        kind = match[2]
        if kind.startswith("{"):
            first = _split(kind[1:].rpartition("}")[0] or kind[1:], where)[0]
            attributes.append(_Attribute(name, "category", _unquoted(first)))
        elif kind.lower().startswith(("numeric", "real", "integer")):
            attributes.append(_Attribute(name, "number", "0"))
        elif kind.lower().startswith(("string", "date")):
            attributes.append(_Attribute(name, None, ""))
        else:
            raise InputError(f"{where}: the type {quoted(kind)} is not numeric, string, date or a {{list}}")
    raise InputError(f"{origin}: has no @data line after its attributes")


def _read_row(line: str, attributes: list[_Attribute], where: str) -> list[str]:
    if line.startswith("{") and line.endswith("}"):
        row = [attribute.default for attribute in attributes]
        for entry in filter(None, _split(line[1:-1], where)):
            index, value = [*entry.split(None, 1), ""][:2]
            if not (value and index.isdecimal() and len(index) < 10 and int(index) < len(row)):
                raise InputError(f"{where}: {quoted(entry)} is not an index below {len(row)} and a value")
            row[int(index)] = _unquoted(value)
        return row
    cells = _split(line, where)
    if len(cells) == 1 < len(attributes):
        cells = re.findall(rf"{_QUOTED}|\S+", line)
    if len(cells) == len(attributes) + 1 and not cells[-1]:
        cells.pop()
    if len(cells) != len(attributes):
        raise InputError(
            f"{where}: has {counted(len(cells), 'value')} for {counted(len(attributes), 'attribute')}; "
            "write ? for a gap, and quote any value that holds a comma"
        )
    return [_unquoted(cell) for cell in cells]


def _split(text: str, where: str) -> list[str]:
    if not any(mark in text for mark in "'\"%"):
        return [cell.strip() for cell in text.split(",")]
    cells = []
    at = 0
    while match := _CELL.match(text, at):
        cells.append(match[1].strip())
        if match[2] != ",":
            return cells
        at = match.end()
    if not cells and re.fullmatch(rf"(?:(?:{_QUOTED}|[^\s'\",]++)\s*+)++", text):  # Spaces for commas.
        return [text]
    raise InputError(f"{where}: a quote is not closed, or has more text after it: {quoted(text[at:])}")


def _unquoted(cell: str) -> str:
    if len(cell) < 2 or cell[0] not in "'\"" or cell[-1] != cell[0]:
        return cell
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), cell[1:-1])
