"""What a reader returns: the cells of a file, before any is given a type or a role."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Floats, Matrix
from kernelcli.errors import SettingError, suggestion, warn
from kernelcli.wording import listed, quoted

Cells: TypeAlias = Floats | list[str]

TARGET_NAMES = ("target", "label", "class", "y")


class Place(Struct, frozen=True):
    """Names a file and its rows in messages."""

    origin: str
    lines: Sequence[int] | None = None

    def row(self, index: int) -> str:
        if self.lines is None:
            return f"{self.origin}, row {index + 1}"
        return f"{self.origin}, line {self.lines[index]} (row {index + 1})"


class Field(Struct, eq=False):
    """One column of a file."""

    name: str
    cells: Cells
    place: Place
    named: bool = True
    position: int = 0
    declared: Literal["number", "category"] | None = None

    @property
    def title(self) -> str:
        return f"column {quoted(self.name)}" if self.named else f"column {self.position + 1}"

    @property
    def key(self) -> str:
        """How a config refers to this column."""
        return self.name if self.named else str(self.position + 1)

    def at(self, row: int) -> str:
        return f"{self.place.row(row)}, {self.title}"

    def texts(self) -> list[str]:
        if isinstance(self.cells, list):
            return self.cells
        values, codes = np.unique(self.cells, return_inverse=True)
        spelled = [spell_number(value) for value in values.tolist()]
        return [spelled[code] for code in codes.tolist()]


class Table(Struct, kw_only=True, eq=False):
    """Columns that may each hold numbers, text or dates."""

    format: str
    place: Place
    fields: list[Field]
    header: list[str] | None = None
    delimiter: str | None = None
    guesses: dict[str, str] = {}

    @property
    def n_rows(self) -> int:
        return len(self.fields[0].cells)


class RawMatrix(Struct, kw_only=True, eq=False):
    """A matrix of numbers, with its labels and any other per-row arrays beside it."""

    format: str
    place: Place
    x: Matrix
    labels: Field | None = None
    extras: dict[str, Field] = {}
    index_base: int | None = None
    guesses: dict[str, str] = {}

    @property
    def n_rows(self) -> int:
        return self.x.shape[0]


def make_fields(columns: Sequence[Cells], names: Sequence[str] | None, place: Place) -> list[Field]:
    fields = [Field(f"x{at + 1}", cells, place, False, at) for at, cells in enumerate(columns)]
    if names is not None:
        name_fields(fields, names)
    return fields


def name_fields(fields: list[Field], names: Sequence[str]) -> None:
    """Give each field a distinct name. A blank name leaves the field known by its number."""
    taken: set[str] = set()
    repeated = []
    for field, written in zip(fields, names, strict=True):
        name = " ".join(written.split())
        if name in taken:
            repeated.append(name)
            name = f"{name} ({field.position + 1})"
        if name:
            taken.add(name)
            field.name, field.named = name, True
    if repeated:
        warn(
            f"{fields[0].place.origin}: more than one column is called {listed(dict.fromkeys(repeated))}; "
            "the later ones have their column number added to the name"
        )


def fold_name(name: str) -> str:
    if not name.isascii():
        from unicodedata import normalize

        name = normalize("NFKC", name)
    return " ".join(name.split()).casefold()


class FieldIndex:
    """Finds columns by name: an exact match first, then one that ignores spaces and letter case."""

    def __init__(self, fields: list[Field]) -> None:
        self.fields = fields
        self._exact = {field.name: field for field in fields if field.named}
        self._folded = {fold_name(field.name): field for field in reversed(fields) if field.named}

    def named(self, name: str) -> Field | None:
        return self._exact.get(name) or self._folded.get(fold_name(name))

    def usual_target(self) -> Field | None:
        return next((field for name in TARGET_NAMES if (field := self.named(name))), None)

    def require(self, key: str, reference: str) -> Field:
        """The column that the config's `key` refers to, by name or by number."""
        if field := self.named(reference):
            return field
        origin, count = self.fields[0].place.origin, len(self.fields)
        if reference.strip().isdecimal() and len(reference) < 20:
            if 1 <= int(reference) <= count:
                return self.fields[int(reference) - 1]
            raise SettingError(
                f"dataset.{key}", f"{origin} has columns 1 to {count}, so no column {reference}"
            )
        for field in self.fields:
            if field.name == reference:
                return field
        advice = (
            suggestion(reference, self._exact)
            if self._exact
            else f"it has no header, so give a number from 1 to {count}, or set dataset.names"
        )
        raise SettingError(f"dataset.{key}", f"{origin} has no column {quoted(reference)}; {advice}")


def spell_number(value: float) -> str:
    if value != value:
        return ""
    return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)
