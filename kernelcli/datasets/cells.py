"""The types that a reader returns: the cells of a file, before any column is given a type or a role."""

import math
from bisect import bisect
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias
from unicodedata import normalize

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from kernelcli.datasets.deferred import DeferredNumbers
from kernelcli.objects.column import Kind, ObjectColumn
from kernelcli.system.arrays import Floats, Matrix, is_sparse
from kernelcli.system.errors import InputError, SettingError, suggestion, warn
from kernelcli.system.wording import counted, listed, quoted

# The cells of one column. Numbers keep the precision that they were stored in.
Column: TypeAlias = NDArray[np.floating[Any]] | DeferredNumbers
Cells: TypeAlias = Column | list[str]

# A column with one of these names is taken as the target.
TARGET_NAMES = ("target", "label", "class", "y")
# Two of the reasons for which a column is not a feature.
IDENTIFIER = "an identifier"
POSSIBLE_TARGET = "a possible target"


class Place(Struct, frozen=True):
    """The name of a file and the line numbers of its rows, for use in messages."""

    origin: str
    # The line that each row starts on, if known.
    lines: Sequence[int] | None = None
    # The lines of rows whose cells are all empty. Such rows are skipped, but count when rows are numbered.
    blank_lines: Sequence[int] = ()
    # True for a data frame or an array, so that messages give no advice about files.
    in_memory: bool = False

    def number(self, index: int) -> int:
        """Return the number, from 1, of the row at this index, counting the skipped empty rows."""
        return index + 1 + (bisect(self.blank_lines, self.lines[index]) if self.lines else 0)

    def row(self, index: int) -> str:
        """Return the location of a row for a message, as in "a.csv, line 5 (row 4)"."""
        if self.lines is None:
            return f"{self.origin}, row {index + 1}"
        return f"{self.origin}, line {self.lines[index]} (row {self.number(index)})"


class Field(Struct, eq=False):
    """One column of a file."""

    name: str
    cells: Cells
    place: Place
    # False if the file does not name the column, so that `name` is made up: x1, x2 and so on.
    named: bool = True
    position: int = 0
    # Replaces `key` where the name or number would be ambiguous, as for a column called "none".
    alias: str | None = None
    # The remaining attributes hold what the file itself declares, which takes priority over any guess.
    declared: Literal["number", "category", "date"] | None = None
    # The declared categories. Each is meant exactly as spelled, so none is merged or read as missing.
    levels: frozenset[str] = frozenset()
    # All the levels in their order, if a data frame's type gives them one.
    order: list[str] | None = None
    # True if the format has its own mark for a missing value, so that NA and ? are ordinary values.
    only_empty_is_missing: bool = False
    # A format for strptime.
    date_format: str | None = None
    # For durations, whose cells are in seconds: the values in their stored unit, which older models read.
    raw_durations: Cells | None = None
    # For dates that were given in memory, whose cells are ISO text: the days since 1970.
    days: Floats | None = None
    # For values that were given in memory: the name of their NumPy type, unless they are text.
    label_type: str | None = None
    is_target: bool = False
    # The reason that the column is not a feature, such as IDENTIFIER.
    aside: str | None = None
    # The name of the column's type, if that is neither number nor text. The cells are then empty.
    unreadable: str | None = None
    # The kind of object in the column, if the format is made for sequences or graphs.
    holds: Kind | None = None
    # The objects of a column whose objects are not strings, such as graphs. Its cells then only describe them.
    objects: ObjectColumn | None = None

    @property
    def title(self) -> str:
        """The column as messages refer to it: "column 'age'", or "column 3" if it has no name."""
        return f"column {quoted(self.name)}" if self.named else f"column {self.position + 1}"

    @property
    def key(self) -> str:
        """The name or number by which a config refers to this column."""
        return self.alias or (self.name if self.named else str(self.position + 1))

    def at(self, row: int) -> str:
        """Return the location of a cell for a message: its file, row and column."""
        return f"{self.place.row(row)}, {self.title}"

    def warn(self, message: str, code: str, cause: str | None = None) -> None:
        """Issue a warning about this column, which can be grouped with the same warning about other columns."""
        column = self.name if self.named else self.position + 1
        warn(message, code=code, cause=cause, file=self.place.origin, column=column)

    def texts(self) -> list[str]:
        """Return the cells as strings. A missing number becomes an empty string."""
        if isinstance(self.cells, list):
            return self.cells
        values, codes = np.unique(self.cells, return_inverse=True)
        spelled = spell_numbers(values)
        return [spelled[code] for code in codes.tolist()]

    def check_readable(self) -> None:
        """Refuse a column whose values are neither numbers nor text."""
        if self.unreadable:
            verb = "give" if self.place.in_memory else "save"
            raise InputError(
                f"{self.place.origin}: {self.title} holds {self.unreadable}; {verb} one number or word a cell, "
                "or list the column under dataset.ignore"
            )


class Table(Struct, kw_only=True, eq=False):
    """A file's columns, each of which may hold numbers, text or dates."""

    format: str
    place: Place
    fields: list[Field]
    header: list[str] | None = None
    delimiter: str | None = None
    # The row weights, if the file declares them.
    weights: Field | None = None
    # The y of a pair (X, y).
    labels: Field | None = None
    guesses: dict[str, str] = {}

    @property
    def n_rows(self) -> int:
        return len(self.fields[0].cells)

    def keep_first(self, n_rows: int) -> None:
        """Remove the rows after the first `n_rows`, in place."""
        for field in self.fields:
            field.cells = field.cells[:n_rows]
            if field.days is not None:
                field.days = field.days[:n_rows]
            if field.raw_durations is not None:
                field.raw_durations = field.raw_durations[:n_rows]
            if field.objects is not None:
                field.objects = field.objects.take(np.arange(n_rows))

    def rename(self, names: list[str]) -> None:
        """Give the columns the names in `dataset.names`."""
        if len(names) != len(self.fields):
            columns = f"{self.place.origin} has {len(self.fields)} columns"
            raise SettingError("dataset.names", f"has {counted(len(names), 'name')}, but {columns}")
        _name_fields(self.fields, names)


class RawMatrix(Struct, eq=False):
    """A matrix of numbers from a file, with its labels and any other arrays that have one value a row."""

    format: str
    place: Place
    x: Matrix
    labels: Field | None = None
    extras: dict[str, Field] = {}
    index_base: int | None = None
    # True if the file holds float32.
    is_single: bool = False
    guesses: dict[str, str] = {}

    @property
    def n_rows(self) -> int:
        return self.x.shape[0]

    @property
    def has_sparse_format(self) -> bool:
        """Whether the file's format is sparse. Small LIBSVM data counts, although it is held as a dense array."""
        return self.format == "libsvm" or is_sparse(self.x)

    def as_table(self) -> Table:
        """Convert a dense matrix to a table of unnamed columns, without its labels."""
        x = self.x.astype(np.float32) if self.is_single else self.x
        table = make_table(self.format, self.place, list(x.T), None)
        table.guesses = self.guesses
        return table

    def as_table_for(self, key: str, names: list[str] | None, advice: str = "") -> Table:
        """Convert to a table with these column `names`, because the config's `key` refers to a column.

        Sparse data is refused, with `advice` at the end of the message.
        """
        if self.has_sparse_format:
            problem = f"does not apply to {self.place.origin}, which is sparse data"
            raise SettingError(f"dataset.{key}", problem + advice)
        table = self.as_table()
        if names is not None:
            table.rename(names)
        return table


Raw: TypeAlias = Table | RawMatrix


def make_table(format: str, place: Place, columns: Sequence[Cells], header: list[str] | None) -> Table:
    """Build a table from its columns. Without a header they are named x1, x2 and so on."""
    fields = [Field(f"x{at + 1}", cells, place, named=False, position=at) for at, cells in enumerate(columns)]
    if header is not None:
        _name_fields(fields, header)
    return Table(format=format, place=place, fields=fields, header=header)


def _name_fields(fields: list[Field], names: Sequence[str]) -> None:
    """Give each field a distinct name. A field whose name is blank stays known by its number."""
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
        # In a config, "none" means no column, and a number may be the name of another column.
        is_ambiguous = field.name.casefold() == "none" if field.named else str(field.position + 1) in folded
        field.alias = f"column {field.position + 1}" if is_ambiguous else None
        if not field.named and field.name in folded:
            field.name = field.title
    if repeated:
        warn(
            f"{fields[0].place.origin}: more than one column is called {listed(dict.fromkeys(repeated))}; "
            "the later ones have their column number added to the name",
            file=fields[0].place.origin,
        )


def fold_name(name: str) -> str:
    """Normalise a name's Unicode form, spaces and letter case, so that names can be compared loosely."""
    return " ".join(normalize("NFKC", name).split()).casefold()


def column_number(reference: str) -> int | None:
    """Return the number in a reference such as `3` or `column 3`, or None if the reference is a name.

    The longer form is for a table in which another column is called 3.
    """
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
        """Return the column that has one of the TARGET_NAMES, if there is one."""
        return next((field for name in TARGET_NAMES if (field := self.named(name))), None)

    def require(self, key: str, reference: str) -> Field:
        """Return the column that `reference` names or numbers, or raise an error about the config's `key`."""
        origin = self.fields[0].place.origin
        count = len(self.fields)
        number = column_number(reference)
        numbered = self.fields[number - 1] if number and number <= count else None
        if field := self.named(reference):
            if numbered and numbered is not field and not numbered.name.isdecimal():
                warn(
                    f"dataset.{key}: {reference} is taken as the name of column {field.position + 1}; "
                    f"write 'column {number}' for the column of that number",
                    code="number_taken_as_name",
                    cause=key,
                    column=field.position + 1,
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
            lacking = "column names" if self.fields[0].place.in_memory else "header"
            advice = f"it has no {lacking}, so give a number from 1 to {count}, or set dataset.names"
        raise SettingError(f"dataset.{key}", f"{origin} has no column {quoted(reference)}; {advice}")


def seconds_of(durations: NDArray[Any]) -> Floats:
    """Convert durations of any unit to seconds, with NaN for a missing value.

    Whole seconds are split off first, so that every unit is rounded in the same way.
    """
    second = np.timedelta64(1, "s")
    is_missing = np.isnat(durations)
    whole, rest = np.divmod(np.where(is_missing, 0 * second, durations), second)
    return np.where(is_missing, np.nan, whole + rest / second)


def spell_numbers(values: NDArray[np.floating[Any]]) -> list[str]:
    # Convert through text, so that a float32 0.1 becomes the label 0.1.
    if values.dtype != np.float64:
        values = values.astype(str).astype(np.float64)
    return [spell_number(value) for value in values.tolist()]


def spell_number(value: float) -> str:
    """Write a number as a cell would hold it: without ".0" if it is whole, and empty if it is NaN."""
    if math.isnan(value):
        return ""
    return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)
