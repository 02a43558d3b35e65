"""What a reader returns: the cells of a file, before any is given a type or a role."""

import math
from bisect import bisect
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias
from unicodedata import normalize

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from kernelcli.arrays import Floats, Matrix, is_sparse
from kernelcli.errors import InputError, SettingError, suggestion, warn
from kernelcli.objects.column import Kind
from kernelcli.objects.graphs import Graphs
from kernelcli.wording import counted, listed, quoted

# Numbers keep the precision that they were stored in.
Cells: TypeAlias = NDArray[np.floating[Any]] | list[str]

TARGET_NAMES = ("target", "label", "class", "y")
IDENTIFIER = "an identifier"


class Place(Struct, frozen=True):
    """Names a file and its rows in messages."""

    origin: str
    lines: Sequence[int] | None = None
    blank_lines: Sequence[int] = ()  # Rows of empty cells that were passed over, but count in the numbering.

    def number(self, index: int) -> int:
        return index + 1 + (bisect(self.blank_lines, self.lines[index]) if self.lines else 0)

    def row(self, index: int) -> str:
        if self.lines is None:
            return f"{self.origin}, row {index + 1}"
        return f"{self.origin}, line {self.lines[index]} (row {self.number(index)})"


class Field(Struct, eq=False):
    """One column of a file."""

    name: str
    cells: Cells
    place: Place
    named: bool = True  # Otherwise `name` is made up: x1, x2...
    position: int = 0
    alias: str | None = None  # Its key, where the usual one would mean something else.
    # The rest is what the format itself states, which outranks any guess.
    declared: Literal["number", "category", "date"] | None = None
    levels: frozenset[str] = frozenset()  # Categories that are each meant exactly as spelled.
    marks_gaps: bool = False  # Every gap is an empty cell, so NA and ? are values.
    date_format: str | None = None  # For strptime.
    # Where the cells are durations in seconds: as they are stored, which is how older models read them.
    raw_durations: Cells | None = None
    is_target: bool = False
    aside: str | None = None  # Why it is no feature.
    unreadable: str | None = None  # Its type, if that is neither number nor text. The cells are then empty.
    holds: Kind | None = None  # Sequences or graphs, in a format made for them.
    graphs: Graphs | None = None  # The cells then only describe them.

    @property
    def title(self) -> str:
        return f"column {quoted(self.name)}" if self.named else f"column {self.position + 1}"

    @property
    def key(self) -> str:
        """How a config refers to this column."""
        return self.alias or (self.name if self.named else str(self.position + 1))

    def at(self, row: int) -> str:
        return f"{self.place.row(row)}, {self.title}"

    def texts(self) -> list[str]:
        if isinstance(self.cells, list):
            return self.cells
        values, codes = np.unique(self.cells, return_inverse=True)
        if values.dtype != np.float64:  # Through text, so that a float32 0.1 is the label 0.1.
            values = values.astype(str).astype(np.float64)
        spelled = [spell_number(value) for value in values.tolist()]
        return [spelled[code] for code in codes.tolist()]

    def check_readable(self) -> None:
        if self.unreadable:
            raise InputError(
                f"{self.place.origin}: {self.title} holds {self.unreadable}; save one number or word a cell, "
                "or list the column under dataset.ignore"
            )


class Table(Struct, kw_only=True, eq=False):
    """Columns that may each hold numbers, text or dates."""

    format: str
    place: Place
    fields: list[Field]
    header: list[str] | None = None
    delimiter: str | None = None
    weights: Field | None = None  # Where the format states them.
    guesses: dict[str, str] = {}

    @property
    def n_rows(self) -> int:
        return len(self.fields[0].cells)

    def rename(self, names: list[str]) -> None:
        if len(names) != len(self.fields):
            columns = f"{self.place.origin} has {len(self.fields)} columns"
            raise SettingError("dataset.names", f"has {counted(len(names), 'name')}, but {columns}")
        _name_fields(self.fields, names)


class RawMatrix(Struct, eq=False):
    """A matrix of numbers, with its labels and any other per-row arrays beside it."""

    format: str
    place: Place
    x: Matrix
    labels: Field | None = None
    extras: dict[str, Field] = {}
    index_base: int | None = None
    is_single: bool = False  # The file holds float32.
    guesses: dict[str, str] = {}

    @property
    def n_rows(self) -> int:
        return self.x.shape[0]

    @property
    def has_sparse_format(self) -> bool:
        """Even where it is held as a dense array, as small LIBSVM data is."""
        return self.format == "libsvm" or is_sparse(self.x)

    def as_table(self) -> Table:
        x = self.x.astype(np.float32) if self.is_single else self.x
        table = make_table(self.format, self.place, list(x.T), None)
        table.guesses = self.guesses
        return table


Raw: TypeAlias = Table | RawMatrix


def make_table(format: str, place: Place, columns: Sequence[Cells], header: list[str] | None) -> Table:
    fields = [Field(f"x{at + 1}", cells, place, named=False, position=at) for at, cells in enumerate(columns)]
    if header is not None:
        _name_fields(fields, header)
    return Table(format=format, place=place, fields=fields, header=header)


def _name_fields(fields: list[Field], names: Sequence[str]) -> None:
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
            field.name = name
            field.named = True
    folded = {fold_name(field.name) for field in fields if field.named}
    for field in fields:
        field.alias = None
        if field.key in folded if not field.named else field.name.casefold() == "none":
            field.alias = f"column {field.position + 1}"
        if not field.named and field.name in folded:
            field.name = field.title
    if repeated:
        warn(
            f"{fields[0].place.origin}: more than one column is called {listed(dict.fromkeys(repeated))}; "
            "the later ones have their column number added to the name"
        )


def fold_name(name: str) -> str:
    return " ".join(normalize("NFKC", name).split()).casefold()


def column_number(reference: str) -> int | None:
    """Of `3`, or of `column 3`, which serves where another column is called 3."""
    digits = fold_name(reference).removeprefix("column ")
    return int(digits) if digits.isdecimal() and len(digits) < 20 else None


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
        origin = self.fields[0].place.origin
        count = len(self.fields)
        number = column_number(reference)
        numbered = self.fields[number - 1] if number and number <= count else None
        if field := self.named(reference):
            if numbered and numbered is not field and not numbered.name.isdecimal():
                warn(
                    f"dataset.{key}: {reference} is taken as the name of column {field.position + 1}; "
                    f"write 'column {number}' for the column of that number"
                )
            return field
        if numbered:
            return numbered
        if number is not None:
            problem = f"{origin} has columns 1 to {count}, so no column {number}"
            raise SettingError(f"dataset.{key}", problem)
        for field in self.fields:
            if field.name == reference:
                return field
        if self._exact:
            advice = suggestion(reference, self._exact)
        else:
            advice = f"it has no header, so give a number from 1 to {count}, or set dataset.names"
        raise SettingError(f"dataset.{key}", f"{origin} has no column {quoted(reference)}; {advice}")


def seconds_of(durations: NDArray[Any]) -> Floats:
    """Durations of any unit, with NaN for a gap. Whole seconds are split off first, so that all units round alike."""
    second = np.timedelta64(1, "s")
    is_gap = np.isnat(durations)
    whole, rest = np.divmod(np.where(is_gap, 0 * second, durations), second)
    return np.where(is_gap, np.nan, whole + rest / second)


def spell_number(value: float) -> str:
    if math.isnan(value):
        return ""
    return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)
