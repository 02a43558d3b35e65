"""Loaded data, and the record of how it was read."""

import math
from functools import cached_property
from typing import Any, Literal

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Floats, Ints, Matrix, RowForm, is_sparse, to_dense
from kernelcli.datasets.spec import DateOrder, DecimalMark, Missing
from kernelcli.errors import warn
from kernelcli.objects.column import Heading, Kind, ObjectColumn
from kernelcli.wording import listed, quoted

_MAX_NAMED_MATRIX_COLUMNS = 1000

Direction = Literal["rising", "falling", "unordered"]


class Feature(Struct, frozen=True, omit_defaults=True):
    """One input column of a table."""

    name: str
    position: int  # Among all the columns of the training file, from 0.
    kind: Literal["number", "category", "date"] | Kind = "number"
    levels: list[str] = []  # With "" among them, a gap is a category too.
    date_order: DateOrder | None = None
    date_format: str | None = None  # For strptime, where the training file declared one.
    unit: str | None = None  # As it followed each number in the training file.


class Layout(Struct, frozen=True, kw_only=True):
    """All that is needed to read new data as the training data was read."""

    format: str
    n_inputs: int
    features: list[Feature] = []  # Empty for a bare matrix, whose columns are known by position alone.
    file_columns: list[str] = []
    header: list[str] | None = None  # As the file had it, before `names` replaced it.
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
    gaps: list[int] = []  # The inputs that lack a value in some row of the training file.
    precomputed: bool = False  # The model file's key for `row_form`.
    serials: list[int] | None = None  # Of a LIBSVM kernel file whose rows are not numbered 1, 2, 3...
    raw_durations: bool = False  # Older models read a duration in its file's own unit, and not in seconds.

    def __post_init__(self) -> None:
        """A layout comes back from model files, which may be damaged."""
        positions = [feature.position for feature in self.features]
        if self.target_position is not None:
            positions.append(self.target_position)
        if (
            self.n_inputs < 1
            or len(self.features) not in (0, self.n_inputs)
            or not all(0 <= position < len(self.file_columns) for position in positions)
            or (self.header is not None and len(self.header) != len(self.file_columns))
            or self.index_base not in (None, 0, 1)
            or (self.serials is not None and min(self.serials, default=0) < 1)
        ):
            raise ValueError("the description of the columns is inconsistent")

    @property
    def row_form(self) -> RowForm:
        return "kernel_values" if self.precomputed else "vectors"

    @property
    def has_features(self) -> bool:
        """Whether a row is a point, which can be scaled, drawn, and paired with itself."""
        return self.row_form == "vectors"

    @property
    def objects(self) -> dict[int, Heading]:
        """The inputs that hold texts, sequences, molecules or graphs."""
        return {
            at: Heading(feature.name, feature.position, feature.kind)
            for at, feature in enumerate(self.features)
            if feature.kind != "number" and feature.kind != "category" and feature.kind != "date"
        }

    @property
    def lone_kind(self) -> Kind | None:
        """What the only input holds, if that is objects."""
        return self.objects[0].kind if self.n_inputs == 1 and self.objects else None

    @property
    def n_position_columns(self) -> int:
        """The columns of `Dataset.x` before the inputs. A row of kernel values starts with its position."""
        return int(self.row_form == "kernel_values")

    @property
    def columns(self) -> list[str]:
        """The names of the input features; none for a kernel matrix or a very wide bare matrix."""
        if self.features:
            return [feature.name for feature in self.features]
        if not self.has_features or self.n_inputs > _MAX_NAMED_MATRIX_COLUMNS:
            return []
        return [self.column_name(column) for column in range(self.n_inputs)]

    def column_name(self, column: int) -> str:
        if column < len(self.features):
            return self.features[column].name
        return matrix_column_name(column, self.index_base)

    def column_title(self, column: int) -> str:
        return f"column {quoted(self.column_name(column)) if self.has_features else column}"

    @property
    def width(self) -> int:
        """The columns of `Dataset.x`."""
        return self.n_position_columns + self.n_inputs

    @property
    def has_numbered_features(self) -> bool:
        return self.has_features and not self.features


def matrix_column_name(column: int, index_base: int | None) -> str:
    return f"x{column + (1 if index_base is None else index_base)}"


class Written(Struct, frozen=True, eq=False):
    """Some columns of a whole file, as it spells them."""

    row_numbers: Ints
    columns: dict[str, list[str]]

    def of(self, row_numbers: Ints) -> dict[str, list[str]]:
        places = np.searchsorted(self.row_numbers, row_numbers).tolist()
        return {name: [cells[place] for place in places] for name, cells in self.columns.items()}


class Dataset(Struct, frozen=True, kw_only=True, eq=False):
    """Rows before preprocessing.

    In `x` a gap is NaN, a date is days since 1970, a category is its index in `levels[column]`, and a text,
    sequence, molecule or graph is its index in `objects[column]`.
    """

    x: Matrix
    layout: Layout
    row_numbers: Ints
    y: Ints | Floats | None = None
    classes: list[str] | None = None
    weights: Floats | None = None
    groups: Ints | None = None
    times: Floats | None = None  # Where a column gives the rows' order.
    levels: dict[int, list[str]] = {}  # The layout's categories, then any that training never saw.
    objects: dict[int, ObjectColumn] = {}
    written: Written | None = None

    def __len__(self) -> int:
        return len(self.row_numbers)

    def take(self, index: Ints | list[int] | slice) -> "Dataset":
        if not isinstance(index, slice | np.ndarray):
            index = np.array(index, dtype=np.intp)
        per_row = {
            name: getattr(self, name) for name in ("x", "row_numbers", "y", "weights", "groups", "times")
        }
        taken = {name: rows[index] for name, rows in per_row.items() if rows is not None}
        return structs.replace(self, **taken)

    def with_own_objects(self) -> "Dataset":
        """Without the objects of rows that it no longer has."""
        if not self.objects:
            return self
        objects = {at: column.take(self.x[:, at].astype(np.int64)) for at, column in self.objects.items()}
        x = self.x.copy()
        x[:, list(objects)] = np.arange(len(self))[:, None]
        return structs.replace(self, x=x, objects=objects)

    @property
    def usable_weights(self) -> Floats | None:
        return self.weights if self.weights is not None and self.weights.any() else None

    def class_totals(self) -> Floats:
        assert self.y is not None
        return np.bincount(self.y.astype(np.int64), self.usable_weights, len(self.classes or ())).astype(
            np.float64
        )

    def without_features(self) -> "Dataset":
        """Cheap to take rows from, where only their targets matter."""
        return structs.replace(self, x=np.empty((len(self), 0)))

    def with_layout(self, **changes: Any) -> "Dataset":
        return structs.replace(self, layout=structs.replace(self.layout, **changes))

    def fingerprint(self) -> str:
        """A hash of the content, which does not depend on the file's name or dialect."""
        x = self.x
        stored = (x.data, x.indices.astype(np.int64), x.indptr.astype(np.int64)) if is_sparse(x) else (x,)
        levels = sorted(self.levels.items())
        objects = [part for column in self.objects.values() for part in column.content()]
        return content_hash(
            x.shape, *stored, self.y, self.classes, self.weights, self.groups, levels, *objects
        )

    def hash(self) -> str:
        """Of the content and the columns' names."""
        return content_hash(self.fingerprint(), self.layout.columns)

    def raw_points(self, index: Ints | list[int] | slice) -> list[list[float | str]]:
        """Rows in the data's own units, with categories and dates as text and `?` for a gap."""
        x = to_dense(self.take(index).x)
        rows = x[:, self.layout.n_position_columns :].tolist()
        dates = {column for column, feature in enumerate(self.layout.features) if feature.kind == "date"}

        def shown(column: int, value: float) -> float | str:
            if math.isnan(value):
                return "?"
            if column in self.objects:
                return self.objects[column].shown(int(value))
            if column in dates:
                moment = np.datetime64(round(value * 86400), "s")
                return str(moment).removesuffix("T00:00:00")
            return self.levels[column][int(value)] if column in self.levels else value

        return [[shown(column, value) for column, value in enumerate(row)] for row in rows]


def dataset_of(
    x: Matrix, y: Ints | Floats | None = None, classes: list[str] | None = None, weights: Floats | None = None
) -> Dataset:
    """Clean arrays that are already in memory. They read as an .npz file's would.

    With `classes`, `y` holds their codes.
    """
    target = None if y is None else "y"
    layout = Layout(format="npz", n_inputs=x.shape[1], target=target, classes=classes, sparse=is_sparse(x))
    row_numbers = np.arange(1, x.shape[0] + 1)
    return Dataset(x=x, layout=layout, row_numbers=row_numbers, y=y, classes=classes, weights=weights)


class TimeColumn(Struct, frozen=True, eq=False):
    """A column of many dates or times that was found in the training file, and how it runs down the rows."""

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
    time_column: TimeColumn | None = None  # Looked for only if `dataset.order` names none.

    @cached_property
    def hash(self) -> str:
        """Of the training file's rows, whichever of them a seed holds out."""
        return self.hash_before_split or self.train.hash()

    @property
    def layout(self) -> Layout:
        return self.train.layout


def warn_of_new_categories(origin: str, column: str, unseen: list[str]) -> None:
    if unseen:
        warn(f"{origin}: no training row has {listed(unseen)} in column {column!r}; encoded as all zeros")


def content_hash(*parts: object) -> str:
    import hashlib

    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).reshape(-1).data)
        else:
            digest.update(ascii(part).encode())
    return digest.hexdigest()[:32]
