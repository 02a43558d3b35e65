"""Loaded data, the record of how it was read, and its folds."""

import math
from functools import cached_property
from typing import Any, Literal

import numpy as np
from msgspec import Struct, field, structs

from kernelcli.datasets.label_types import LABEL_TYPES
from kernelcli.datasets.spec import DateOrder, DecimalMark, Missing
from kernelcli.objects.column import OBJECT_KINDS, Heading, ObjectColumn
from kernelcli.system.arrays import Bools, Floats, Ints, Matrix, RowForm, is_sparse, to_dense
from kernelcli.system.errors import warn
from kernelcli.system.wording import listed, quoted

_MAX_NAMED_MATRIX_COLUMNS = 1000
_VECTOR_KINDS = ("number", "category", "ordinal", "date", "bits")

Direction = Literal["rising", "falling", "unordered"]


class Feature(Struct, frozen=True, omit_defaults=True):
    """One input column of a table."""

    name: str
    position: int  # Among all the columns of the training file, from 0.
    kind: str = "number"  # One of _VECTOR_KINDS, or the name of a kind of object.
    # The categories, or the ordered levels. If "" is among the categories, a missing value is a category too.
    levels: list[str] = []
    date_order: DateOrder | None = None
    date_format: str | None = None  # A format for strptime, if the training file declared one.
    unit: str | None = None  # The text that followed each number in the training file.
    n_bits: int | None = None  # The length of each fingerprint, in a column of the kind "bits".


class Layout(Struct, frozen=True, kw_only=True):
    """Everything that is needed to read new data in the way that the training data was read."""

    format: str
    n_inputs: int
    features: list[Feature] = []  # Empty for a bare matrix, whose columns are known by position alone.
    file_columns: list[str] = []
    header: list[str] | None = None  # The file's own header, before `dataset.names` replaced it.
    target: str | None = None
    target_position: int | None = None
    target_unit: str | None = None
    classes: list[str] | None = None
    anomaly: str | None = None  # The label of the rows that a one-class model should flag.
    sparse: bool = False
    index_base: int | None = None
    decimal: DecimalMark | None = None
    missing: Missing = "impute"
    missing_values: list[str] | None = None
    merge_labels: bool = True
    # The inputs that have a missing value in some row of the training file.
    incomplete_inputs: list[int] = field(default_factory=list, name="gaps")
    precomputed: bool = False  # Whether the rows hold kernel values. Model files store `row_form` as this.
    # The serial numbers of the rows of a LIBSVM kernel file, unless they are 1, 2, 3...
    serials: list[int] | None = None
    # Whether a duration is read in its file's own unit and not in seconds, as older models read it.
    raw_durations: bool = False
    # The NumPy type of the classes, if they were given in memory and not as strings. No hash depends on it.
    label_type: str | None = None
    # Whether an empty SMILES is a missing value. Older models read it as a molecule without atoms.
    empty_smiles_is_missing: bool = False

    def __post_init__(self) -> None:
        """Refuse an inconsistent layout, which a damaged model file may hold."""
        positions = [feature.position for feature in self.features]
        if self.target_position is not None:
            positions.append(self.target_position)
        if (
            self.n_inputs < 1
            or len(self.features) not in (0, self.n_inputs)
            or not all(0 <= position < len(self.file_columns) for position in positions)
            or (self.header is not None and len(self.header) != len(self.file_columns))
            or not all(one.kind in _VECTOR_KINDS or one.kind in OBJECT_KINDS for one in self.features)
            or any((feature.kind == "bits") != ((feature.n_bits or 0) > 0) for feature in self.features)
            or any(feature.kind == "ordinal" and not feature.levels for feature in self.features)
            or self.label_type not in (None, *LABEL_TYPES)
            or self.index_base not in (None, 0, 1)
            or (self.serials is not None and min(self.serials, default=0) < 1)
        ):
            raise ValueError("the description of the columns is inconsistent")

    @property
    def row_form(self) -> RowForm:
        return "kernel_values" if self.precomputed else "vectors"

    @property
    def has_features(self) -> bool:
        """Whether the rows hold features, which can be scaled, drawn and paired, and not kernel values."""
        return self.row_form == "vectors"

    @property
    def objects(self) -> dict[int, Heading]:
        """The heading of each input that holds objects, such as texts or graphs, by the input's index."""
        return {
            at: Heading(feature.name, feature.position, feature.kind)
            for at, feature in enumerate(self.features)
            if feature.kind not in _VECTOR_KINDS
        }

    @property
    def fingerprints(self) -> dict[int, Feature]:
        """Each input that holds a whole fingerprint in a cell, by the input's index."""
        return {at: feature for at, feature in enumerate(self.features) if feature.kind == "bits"}

    @property
    def ordinals(self) -> dict[int, list[str]]:
        """The levels of each input that is read as the position of its level, by the input's index."""
        return {at: feature.levels for at, feature in enumerate(self.features) if feature.kind == "ordinal"}

    @property
    def lone_kind(self) -> type[ObjectColumn] | None:
        """The class of the objects, if there is a single input and it holds objects."""
        return OBJECT_KINDS[self.objects[0].kind] if self.n_inputs == 1 and self.objects else None

    @property
    def n_position_columns(self) -> int:
        """The number of columns of `Dataset.x` before the inputs. A row of kernel values starts with its position."""
        return int(self.row_form == "kernel_values")

    @property
    def columns(self) -> list[str]:
        """The names of the input features; none for a kernel matrix or a very wide bare matrix."""
        if self.features:
            return [feature.name for feature in self.features]
        if not self.has_features or self.n_inputs > _MAX_NAMED_MATRIX_COLUMNS:
            return []
        return [self.column_name(column) for column in range(self.n_inputs)]

    @property
    def has_given_names(self) -> bool:
        """Whether the training columns had names other than x1, x2 and so on, which are made up from positions."""
        return any(name != matrix_column_name(at, None) for at, name in enumerate(self.file_columns))

    def column_name(self, column: int) -> str:
        if column < len(self.features):
            return self.features[column].name
        return matrix_column_name(column, self.index_base)

    def column_title(self, column: int) -> str:
        """Return the words by which a message refers to an input column."""
        return f"column {quoted(self.column_name(column)) if self.has_features else column}"

    @property
    def width(self) -> int:
        """The number of columns in `Dataset.x`."""
        return self.n_position_columns + self.n_inputs

    @property
    def has_numbered_features(self) -> bool:
        """Whether the data is a bare matrix of features, whose columns are known only by their numbers."""
        return self.has_features and not self.features


def matrix_column_name(column: int, index_base: int | None) -> str:
    """Return the name of a bare matrix's column, such as x1. The numbers start at `index_base`, or else at 1."""
    return f"x{column + (1 if index_base is None else index_base)}"


class RawColumns(Struct, frozen=True, eq=False):
    """Some columns of a whole file, as the text that the file holds."""

    row_numbers: Ints
    columns: dict[str, list[str]]

    def of(self, row_numbers: Ints) -> dict[str, list[str]]:
        """Return each column's cells in the rows that have these numbers."""
        indices = np.searchsorted(self.row_numbers, row_numbers).tolist()
        return {name: [cells[at] for at in indices] for name, cells in self.columns.items()}


class Dataset(Struct, frozen=True, kw_only=True, eq=False):
    """Rows before preprocessing.

    In `x` a missing value is NaN, a date is days since 1970, a category or a fingerprint is its index in
    `levels[column]`, and an object such as a text or a graph is its index in `objects[column]`. An ordered level is
    its index in the layout's levels, and is from then on a number like any other.

    `levels` holds both categories and fingerprints. For a column of categories, it has the layout's, and then any
    that training never saw. For a column of fingerprints, it has each row's as 0s and 1s, or "" if it is missing.
    """

    x: Matrix
    layout: Layout
    row_numbers: Ints
    y: Ints | Floats | None = None
    classes: list[str] | None = None
    weights: Floats | None = None
    groups: Ints | None = None
    times: Floats | None = None  # The values of the column that gives the rows' order, if there is one.
    levels: dict[int, list[str]] = {}
    objects: dict[int, ObjectColumn] = {}
    raw_columns: RawColumns | None = None
    # Which rows to predict have a missing molecule, and so get no prediction. None if no row has.
    lacks_molecule: Bools | None = None

    def __len__(self) -> int:
        return len(self.row_numbers)

    def take(self, index: Ints | list[int] | slice) -> "Dataset":
        """Return the rows at `index`. They share this dataset's columns of objects."""
        names = "x", "row_numbers", "y", "weights", "groups", "times", "lacks_molecule"
        per_row = {name: getattr(self, name) for name in names}
        taken = {name: rows[index] for name, rows in per_row.items() if rows is not None}
        return structs.replace(self, **taken)

    def with_own_objects(self) -> "Dataset":
        """Return a copy whose columns of objects hold only the objects of its own rows."""
        if not self.objects:
            return self
        objects = {at: column.take(self.x[:, at].astype(np.int64)) for at, column in self.objects.items()}
        x = self.x.copy()
        x[:, list(objects)] = np.arange(len(self))[:, None]
        return structs.replace(self, x=x, objects=objects)

    @property
    def usable_weights(self) -> Floats | None:
        """The weights, or None if there are none or all are 0."""
        return self.weights if self.weights is not None and self.weights.any() else None

    def class_totals(self) -> Floats:
        """Return the total weight of each class, or its number of rows if there are no usable weights."""
        assert self.y is not None
        totals = np.bincount(self.y.astype(np.int64), self.usable_weights, len(self.classes or ()))
        return totals.astype(np.float64)

    def without_features(self) -> "Dataset":
        """Return a copy with no columns in `x`. Taking rows from it is cheap, where only their targets matter."""
        return structs.replace(self, x=np.empty((len(self), 0)))

    def with_layout(self, **changes: Any) -> "Dataset":
        return structs.replace(self, layout=structs.replace(self.layout, **changes))

    def fingerprint(self) -> str:
        """Return a hash of the content, which does not depend on the file's name or dialect."""
        x = self.x
        stored = (x.data, x.indices.astype(np.int64), x.indptr.astype(np.int64)) if is_sparse(x) else (x,)
        levels = sorted(self.levels.items())
        objects = [part for column in self.objects.values() for part in column.hash_parts()]
        return content_hash(
            x.shape, *stored, self.y, self.classes, self.weights, self.groups, levels, *objects
        )

    def hash(self) -> str:
        """Return a hash of the content and the columns' names. Journal keys depend on it, so it must never change."""
        return content_hash(self.fingerprint(), self.layout.columns)

    def raw_points(self, index: Ints | list[int] | slice) -> list[list[float | str]]:
        """Return rows in the data's own units. Categories, dates and objects are text, and a missing value is `?`."""
        x = to_dense(self.take(index).x)
        rows = x[:, self.layout.n_position_columns :].tolist()
        dates = {column for column, feature in enumerate(self.layout.features) if feature.kind == "date"}
        levels = self.levels | self.layout.ordinals

        def shown(column: int, value: float) -> float | str:
            if math.isnan(value):
                return "?"
            if column in self.objects:
                return self.objects[column].take(np.array([int(value)])).texts()[0]
            if column in dates:
                moment = np.datetime64(round(value * 86400), "s")
                return str(moment).removesuffix("T00:00:00")
            return levels[column][int(value)] if column in levels else value

        return [[shown(column, value) for column, value in enumerate(row)] for row in rows]


def dataset_of(
    x: Matrix, y: Ints | Floats | None = None, classes: list[str] | None = None, weights: Floats | None = None
) -> Dataset:
    """Wrap clean arrays in a Dataset, with the layout that they would have in an .npz file.

    If `classes` is given, `y` holds indices into it.
    """
    target = None if y is None else "y"
    layout = Layout(format="npz", n_inputs=x.shape[1], target=target, classes=classes, sparse=is_sparse(x))
    row_numbers = np.arange(1, x.shape[0] + 1)
    return Dataset(x=x, layout=layout, row_numbers=row_numbers, y=y, classes=classes, weights=weights)


class Fold(Struct, frozen=True, eq=False):
    """The row indices that one fold holds out and trains on. `repeat` and `number` count from 1."""

    repeat: int
    number: int
    held_out: Ints
    n_rows: int
    # The training rows of a forward fold. None means every row that is not held out.
    past: Ints | None = None

    @property
    def train(self) -> Ints:
        """The sorted training rows. They are not stored, since leave-one-out folds would need n² indices."""
        if self.past is not None:
            return np.sort(self.past)
        return np.delete(np.arange(self.n_rows), self.held_out)

    @property
    def n_train(self) -> int:
        return self.n_rows - len(self.held_out) if self.past is None else len(self.past)


class TimeColumn(Struct, frozen=True, eq=False):
    """A column of many dates or times that was found in the training file, and whether it rises or falls by row."""

    key: str
    direction: Direction
    times: Floats | None  # One for each row, before any split. None if they are unordered.


class Data(Struct, frozen=True, kw_only=True, eq=False, dict=True):
    """The rows of one experiment, and what was decided while reading them."""

    train: Dataset
    test: Dataset | None = None
    name: str
    origin: str = ""  # The training file, as messages name it.
    guesses: dict[str, str]  # Config key -> the value guessed for it.
    left_out: dict[str, str] = {}  # Column -> why it is not a feature.
    hash_before_split: str | None = None
    checksum: str | None = None  # For data in memory, which has no path to tell it from other data.
    time_column: TimeColumn | None = None  # It is looked for only if `dataset.order` names no column.

    @cached_property
    def hash(self) -> str:
        """A hash of all the training file's rows, which does not depend on the rows that a seed holds out."""
        return self.hash_before_split or self.train.hash()

    @property
    def layout(self) -> Layout:
        return self.train.layout


def warn_of_new_categories(origin: str, column: str, unseen: list[str]) -> None:
    if unseen:
        message = f"{origin}: no training row has {listed(unseen)} in column {column!r}; encoded as all zeros"
        warn(message, code="new_categories", file=origin, column=column)


def content_hash(*parts: object) -> str:
    """Return a hash of arrays, by their type, shape and bytes, and of other values, by their `ascii` text."""
    import hashlib

    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).reshape(-1).data)
        else:
            digest.update(ascii(part).encode())
    return digest.hexdigest()[:32]
