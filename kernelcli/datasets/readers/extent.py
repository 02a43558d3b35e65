"""How far the cells of an .xlsx sheet reach. calamine fills the whole rectangle before it can be asked."""

import re
from functools import reduce

from msgspec import Struct

from kernelcli.errors import InputError
from kernelcli.input_file import InputFile

_FILLED_CELL = rb"""<(?:\w+:)?c\s(?:[^<>]*?\s)??r=["']([A-Z]{1,3})(\d{1,10})["'][^<>]*+(?<!/)>\s*+<(?!/)"""
_RELATIONS = "xl/_rels/workbook.xml.rels"
_ALWAYS_READ_CELLS = 1_000_000
_MOST_EMPTY_TO_A_FILLED = 100


class Extent(Struct, frozen=True):
    n_filled: int
    area: int
    farthest: str  # A cell's name.

    def check(self, where: str) -> None:
        if self.area > max(_ALWAYS_READ_CELLS, _MOST_EMPTY_TO_A_FILLED * self.n_filled):
            raise InputError(
                f"{where}: the cell {self.farthest} lies far from the rest, and stretches {self.n_filled:,} "
                f"filled cells over {self.area:,}; delete it, or copy the table to a new sheet"
            )


def cell_name(line: int, column: int) -> str:
    """`column` is from 0."""
    letters = ""
    column += 1
    while column:
        column, letter = divmod(column - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{line}"


def sheet_extent(file: InputFile, sheet: str) -> Extent | None:
    """None for the other kinds of workbook, and where the cells do not state their places."""
    import zipfile
    from xml.etree.ElementTree import fromstring

    if _RELATIONS not in file.members:
        return None
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        targets = {link.get("Id"): link.get("Target", "") for link in fromstring(archive.read(_RELATIONS))}
        sheets = fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        entry = next(entry for entry in sheets if entry.get("name") == sheet)
        target = next(targets[value] for key, value in entry.items() if key.endswith("}id"))
        member = "xl/" + target.removeprefix("/").removeprefix("xl/")
        cells = re.findall(_FILLED_CELL, archive.read(member)) if member in file.members else []
    if not cells:
        return None
    columns = {letters: reduce(lambda n, code: 26 * n + code - 64, letters, 0) for letters in dict(cells)}
    lowest = max(cells, key=lambda cell: int(cell[1]))
    rightmost = max(cells, key=lambda cell: columns[cell[0]])
    height = int(lowest[1])
    width = columns[rightmost[0]]
    usual = cells[len(cells) // 2]
    farthest = lowest if height * columns[usual[0]] >= width * int(usual[1]) else rightmost
    return Extent(len(cells), height * width, b"".join(farthest).decode())
