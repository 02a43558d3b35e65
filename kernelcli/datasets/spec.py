"""The `dataset` and `cv` blocks of a config. The config layer reads these annotations at run time."""

import math
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct, structs

from kernelcli.datasets.in_memory import is_in_memory
from kernelcli.system.errors import SettingError
from kernelcli.system.limits import MAX_GENERATED_ROWS
from kernelcli.system.schema import about

# How the target is read. "auto" reads any numeric target as a regression target. "guess" decides between classes
# and regression from the target's values. "suggest" does too, and also accepts no target or only one class.
Task: TypeAlias = Literal["classification", "regression", "auto", "unlabelled", "guess", "suggest"]
Scale: TypeAlias = Literal["none", "standard", "rank", "minmax", "symmetric", "maxabs"]
Missing: TypeAlias = Literal["indicate", "impute", "drop", "error"]
DecimalMark: TypeAlias = Literal[".", ","]
DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]
# One value of an inline point. NaN and infinity are accepted, as missing values.
Entry: TypeAlias = Annotated[float, Meta(extra={"missing": True})]
Source: TypeAlias = str | dict[str, str]  # A path, or a path for each class.

PATH_KEYS = ("train", "test", "labels", "test_labels")

GENERATED_SETS = {
    "moons": "two interleaved half circles (generated)",
    "circles": "one circle inside another (generated)",
    "spirals": "two interleaved spirals (generated)",
    "checkerboard": "a 4 x 4 board of alternating classes (generated)",
    "sine": "one period of a sine wave, for regression (generated)",
}
BUILTIN_SETS = {
    "xor": "4 points that no line separates",
    "iris": "150 flowers, 4 measurements, 3 species (Fisher)",
    "wine": "178 wines, 13 measurements, 3 cultivars (Forina and others)",
    "breast_cancer": "569 biopsies, 30 features, 2 classes (Wolberg, Street, Mangasarian)",
    "digits": "1,797 images of 8 x 8 pixels, 10 digits (Alpaydin, Kaynak)",
    "diabetes": "442 patients, 10 features, for regression (Efron and others)",
    **GENERATED_SETS,
}
REGRESSION_SETS = ("diabetes", "sine")

DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}
_MARKS: dict[str, DecimalMark] = {"point": ".", ".": ".", "comma": ",", ",": ","}

# The keys that describe a file, and the formats that each one applies to.
FORMATS_OF_KEY = {
    "delimiter": ("csv",),
    "quote": ("csv",),
    "decimal": ("csv", "xlsx", "parquet"),
    "thousands": ("csv", "xlsx", "parquet"),
    "header": ("csv", "xlsx"),
    "skip_rows": ("csv", "xlsx", "libsvm"),
    "encoding": ("csv", "arff", "libsvm", "fasta"),
    "date_order": ("csv", "xlsx", "arff", "parquet"),
    "sheet": ("xlsx",),
    "index_base": ("libsvm",),
}
# The formats of data in memory, with and without column names, and those of the keys above that apply to its text.
MEMORY_FORMATS = ("frame", "array")
_KEYS_OF_TEXT = ("decimal", "thousands", "date_order")

GROUPS_IN_TIME = (
    "goes by time, and so cannot keep groups whole; move the column from dataset.group to dataset.ignore"
)


class ClassFiles(dict[str, str]):
    """A mapping from each class to the path of its file. It is hashable, as a single path is."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.items()))


def paths_of(source: Source | None) -> list[str]:
    """Return the paths of a source: none, one, or one for each class."""
    return list(source.values()) if isinstance(source, dict) else [source] if source else []


class DataSpec(Struct, frozen=True, kw_only=True):
    """Where the data is and how to read it. A key left unset is guessed from the file."""

    train: Annotated[
        Source | None,
        about(
            "Training data: a file, a folder of graphs, a built-in set, - for stdin, or a FASTA file a class."
        ),
    ] = None
    test: Annotated[Source | None, about("Test data, in the same forms.")] = None
    test_size: Annotated[
        float | None, about("The fraction of rows to hold out, in a seeded stratified split.")
    ] = None
    split: Annotated[
        Literal["random", "last"] | None,
        about("Which rows `test_size` holds out; by default the last if they are in time order."),
    ] = None
    order: Annotated[
        str | None, about("The column of times that says which rows are last; by default `cv.order`.")
    ] = None
    x: Annotated[list[list[Entry]] | None, about("Inline points, one list a row.")] = None
    y: Annotated[list[str] | None, about("Inline labels or values, one a row.")] = None
    labels: Annotated[
        str | None, about("A file of labels, one a row, for training data that holds none.")
    ] = None
    test_labels: Annotated[
        str | None, about("A file of labels, one a row, for test data that holds none.")
    ] = None
    target: Annotated[str | None, about("The column to predict: its name, its number from 1, or none.")] = (
        None
    )
    positive: Annotated[
        str | None,
        about("The positive class of two; by default a rare one, or else the later in sorted order."),
    ] = None
    anomaly: Annotated[
        str | None, about("For one_class: the label of the anomalies, which the scores then describe.")
    ] = None
    ignore: Annotated[list[str], about("Columns to leave out, by name or number.")] = []
    keep: Annotated[list[str], about("Columns to use although they look like identifiers or free text.")] = []
    categorical: Annotated[
        list[str], about("Columns to one-hot encode although they hold numbers or dates.")
    ] = []
    ordinal: Annotated[
        dict[str, list[str]] | None,
        about("Columns to read as one number, each with its levels in order, as in {size: [small, large]}."),
    ] = None
    names: Annotated[
        list[str] | None, about("Names for all columns, where the header is absent or wrong.")
    ] = None
    weight: Annotated[str | None, about("The column of row weights.")] = None
    group: Annotated[
        str | None,
        about("The column of groups, whose rows never straddle a split or a fold; or scaffold, for SMILES."),
    ] = None
    scale: Annotated[
        Scale | Literal["auto"],
        about("Scaling of numeric columns; auto scales them if their spreads differ."),
    ] = "auto"
    target_transform: Annotated[
        Literal["none", "log"] | None,
        about("log fits a positive target's logarithm; predictions and scores stay in its own units."),
    ] = None
    missing: Annotated[
        Missing, about("What to do with a missing feature; indicate imputes it and adds an indicator column.")
    ] = "indicate"
    missing_values: Annotated[
        list[str] | None, about("Cells that mean 'missing', such as -999, in place of NA and ?.")
    ] = None
    merge_labels: Annotated[
        bool, about("Merge labels and categories that differ only by spaces or letter case.")
    ] = True
    rows: Annotated[int | None, about("How many rows a generated set has.")] = None
    noise: Annotated[float | None, about("Standard deviation of a generated set's noise.")] = None
    format: Annotated[
        Literal["csv", "libsvm", "arff", "npy", "npz", "mat", "xlsx", "parquet", "fasta"] | None,
        about("The file format; csv stands for any delimited text."),
    ] = None
    encoding: Annotated[str | None, about("The text encoding, such as utf-8 or cp1250.")] = None
    delimiter: Annotated[
        str | None, about("comma, semicolon, tab, pipe, space (any run of it), or one character.")
    ] = None
    quote: Annotated[Literal["double", "single", "none"] | None, about("The marks around quoted cells.")] = (
        None
    )
    decimal: Annotated[Literal["point", "comma", ".", ","] | None, about("The decimal mark.")] = None
    thousands: Annotated[
        Literal["comma", "point", "space", "apostrophe", "none", ",", "."] | None,
        about("The thousands separator."),
    ] = None
    header: Annotated[bool | None, about("Whether the table's first row names its columns.")] = None
    skip_rows: Annotated[int | None, about("How many lines lie above the table.")] = None
    date_order: Annotated[
        DateOrder | None, about("The order of day, month and year in dates such as 01/02/2024.")
    ] = None
    sheet: Annotated[str | None, about("The sheet of a workbook: its name or number.")] = None
    index_base: Annotated[int | None, about("The index of the first feature in a LIBSVM file: 0 or 1.")] = (
        None
    )
    hash: Annotated[
        str | None, about("The hash of the data that this config was written for; other data gets a warning.")
    ] = None

    def __post_init__(self) -> None:
        self._check_sources()
        self._check_split()
        self._check_inline_points()
        self._check_generator()
        self._check_ordinal()
        self._check_dialect()

    @property
    def wants_no_target(self) -> bool:
        """Whether the config says `target: none`."""
        return self.target is not None and self.target.casefold() == "none"

    @property
    def logs_target(self) -> bool:
        return self.target_transform == "log"

    @property
    def references(self) -> list[str]:
        """The names and numbers by which this block's keys refer to columns."""
        single = [None if self.wants_no_target else self.target, self.weight, self.group, self.order]
        return [*filter(None, single), *self.ignore, *self.keep, *self.categorical, *(self.ordinal or ())]

    @property
    def decimal_mark(self) -> DecimalMark | None:
        """The decimal mark that `decimal` states or `thousands` implies, if any."""
        if self.decimal:
            return _MARKS[self.decimal]
        if self.thousands in _MARKS:
            return "," if _MARKS[self.thousands] == "." else "."
        return None

    def check_keys_apply(self, formats: list[str]) -> None:
        """Refuse a key that applies to none of the files' formats. The training file's comes first in `formats`."""
        found = "in memory" if formats[0] in MEMORY_FORMATS else formats[0]
        for key, applicable in FORMATS_OF_KEY.items():
            in_memory = MEMORY_FORMATS if key in _KEYS_OF_TEXT else ()
            if getattr(self, key) is not None and set(formats).isdisjoint((*applicable, *in_memory)):
                problem = f"applies to {' and '.join(applicable)} files, and this data is {found}"
                raise SettingError(f"dataset.{key}", f"{problem}; remove it")

    def _check_sources(self) -> None:
        for key in ("train", "test"):
            if isinstance(files := getattr(self, key), dict):
                if not files or {"", "-"} & set(files.values()):
                    raise SettingError(
                        key, "needs a FASTA file for each class, as in {bound: a.fa, unbound: b.fa}"
                    )
                structs.force_setattr(self, key, ClassFiles(files))
        for key in PATH_KEYS:
            if getattr(self, key) == "":
                raise SettingError(key, "is empty; give a path")
        on_stdin = [key for key in PATH_KEYS if getattr(self, key) == "-"]
        if len(on_stdin) > 1:
            raise SettingError(on_stdin[1], f"stdin is already taken by `{on_stdin[0]}`")
        if self.test_size is not None and self.test is not None:
            raise SettingError("test_size", "give either `test` or `test_size`, not both")
        if self.test_size is not None and not 0 < self.test_size < 1:
            raise SettingError("test_size", f"must be between 0 and 1, as in 0.25, not {self.test_size:g}")
        if self.test_labels is not None and self.test is None:
            raise SettingError("test_labels", "needs a `test` file")
        if self.anomaly is not None and self.positive is not None:
            raise SettingError(
                "anomaly", "give either `positive`, the inliers' label, or `anomaly`, not both"
            )
        if self.y is not None and self.labels is not None:
            raise SettingError("labels", "give either `y` or `labels`, not both")
        for key in ("y", "labels"):
            if getattr(self, key) is None:
                continue
            if self.train in BUILTIN_SETS:
                raise SettingError(key, f"does not apply: the built-in set {self.train} has its own labels")
            if self.target is not None and not self.wants_no_target:
                raise SettingError("target", f"does not apply when the labels come from `{key}`")

    def _check_split(self) -> None:
        if self.split == "last" and self.test_size is None and self.test is None:
            raise SettingError("split", "needs `test_size`, the share of the rows to hold out")
        if self.split == "last" and self.test is None and self.group is not None:
            raise SettingError("split", f"last {GROUPS_IN_TIME}")

    def _check_inline_points(self) -> None:
        if self.x is None:
            return
        if self.train is not None:
            raise SettingError("x", "give either `train` or inline points, not both")
        if not self.x or not self.x[0]:
            raise SettingError("x", "has no rows; write points as in [[1, 1], [2, 2]]")
        for number, row in enumerate(self.x, 1):
            if len(row) != len(self.x[0]):
                raise SettingError("x", f"row {number} has {len(row)} values, but row 1 has {len(self.x[0])}")
        if self.y is not None and len(self.y) != len(self.x):
            raise SettingError("y", f"has {len(self.y)} labels for {len(self.x)} rows of x")

    def _check_generator(self) -> None:
        for key in ("rows", "noise"):
            if getattr(self, key) is not None and self.train not in GENERATED_SETS:
                raise SettingError(key, f"applies only to the generated sets: {', '.join(GENERATED_SETS)}")
        if self.rows is not None and not 2 <= self.rows <= MAX_GENERATED_ROWS:
            raise SettingError("rows", f"must be from 2 to {MAX_GENERATED_ROWS:,}, not {self.rows}")
        if self.noise is not None and not 0 <= self.noise < math.inf:
            raise SettingError("noise", f"must be a finite number, 0 or more, not {self.noise:g}")

    def _check_ordinal(self) -> None:
        for column, levels in (self.ordinal or {}).items():
            if len(levels) < 2:
                raise SettingError(
                    f"ordinal.{column}", "needs two or more levels, as in [small, medium, large]"
                )
            if not all(level.strip() for level in levels):
                raise SettingError(f"ordinal.{column}", "has a blank level; a blank cell is a missing value")

    def _check_dialect(self) -> None:
        if (self.x is not None or self.train in BUILTIN_SETS) and self.test is None:
            for key in ("format", *FORMATS_OF_KEY):
                if getattr(self, key) is not None:
                    raise SettingError(key, "applies only to data read from a file")
        if is_in_memory(self.train) and (self.test is None or is_in_memory(self.test)):
            for key in ("format", *FORMATS_OF_KEY):
                if getattr(self, key) is not None and key not in _KEYS_OF_TEXT:
                    raise SettingError(key, "applies only to a file, and this data is in memory; remove it")
        if self.delimiter is not None:
            mark = DELIMITER_NAMES.get(self.delimiter, self.delimiter)
            if len(mark) != 1 or mark in "\"'\r\n\0":
                raise SettingError("delimiter", "must be comma, semicolon, tab, pipe, space or one character")
        if self.decimal and self.thousands and _MARKS[self.decimal] == _MARKS.get(self.thousands):
            raise SettingError("thousands", "must differ from `decimal`")
        if self.skip_rows is not None and not 0 <= self.skip_rows < 2**31:
            raise SettingError("skip_rows", f"must be a count of lines, 0 or more, not {self.skip_rows}")
        if self.index_base not in (None, 0, 1):
            raise SettingError("index_base", f"must be 0 or 1, not {self.index_base}")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                problem = f"{self.encoding!r} is not a text encoding; try utf-8, utf-16 or cp1252"
                raise SettingError("encoding", problem) from None


class CvSpec(Struct, frozen=True, kw_only=True):
    """Cross-validation: stratified by class with each group kept in one fold, or else forward in time.

    A journal's keys hash this block. `type`, `order` and `gap` are None unless they are given, so that
    journals without them keep their keys.
    """

    folds: Annotated[int, about("How many folds.")] = 5
    repeats: Annotated[int, about("How many times to repeat it, each with a new fold assignment.")] = 1
    shuffle: Annotated[bool, about("Assign rows to folds in a seeded random order, not the file's.")] = True
    type: Annotated[
        Literal["kfold", "forward"] | None,
        about("A forward fold trains only on the past; that is the default for rows in time order."),
    ] = None
    order: Annotated[
        str | None, about("For forward folds: the column of times; by default the file's order.")
    ] = None
    gap: Annotated[
        int | None, about("For forward folds: how many rows to leave out before the held-out ones.")
    ] = None

    @property
    def is_forward(self) -> bool:
        return self.type == "forward"

    def __post_init__(self) -> None:
        for key in ("order", "gap"):
            if getattr(self, key) and not self.is_forward:
                raise SettingError(key, "applies only to forward folds; add `type: forward`")
        if self.gap is not None and self.gap < 0:
            raise SettingError("gap", f"must be a count of rows, 0 or more, not {self.gap}")
        if self.is_forward and self.repeats > 1:
            raise SettingError("repeats", "does not apply to forward folds, which are the same each time")
        if self.folds < 2:
            raise SettingError("folds", f"must be 2 or more, not {self.folds}")
        if not 1 <= self.repeats <= 10_000:
            raise SettingError("repeats", f"must be from 1 to 10,000, not {self.repeats}")
        if self.repeats > 1 and not self.shuffle:
            raise SettingError("repeats", "needs `shuffle: true`, or every repeat would be the same")
