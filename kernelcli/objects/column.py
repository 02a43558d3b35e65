"""`ObjectColumn`, the base class of every kind of object, and the registry of those kinds."""

from collections.abc import Callable, Collection, Hashable
from functools import cached_property
from typing import Any, ClassVar, Self, TypeAlias
from unicodedata import normalize

import numpy as np
from msgspec import Struct

from kernelcli.system.arrays import Ints
from kernelcli.system.errors import InputError
from kernelcli.system.registry import Registry

# The name of a kind of object, such as "text" or "smiles". Model files store it.
Kind: TypeAlias = str

OBJECT_KINDS: Registry[type["ObjectColumn"]] = Registry()

_MAX_CACHED = 8
_SAMPLED_CELLS = 200
_MAX_CATEGORIES = 50


class Heading(Struct, frozen=True):
    """The name, position and kind of a column of objects, by which a kernel chooses it."""

    name: str
    position: int  # Among all the columns of the training file, from 0.
    kind: Kind


class ColumnProfile:
    """The statistics of a column of strings from which its kind is recognised. Each is computed on first use."""

    def __init__(self, name: str, cells: list[str]) -> None:
        self.name = name
        self._cells = cells
        # A sample of stripped, non-empty cells, spread evenly over the column.
        self.sample = [cell for cell in map(str.strip, cells[:: 1 + len(cells) // _SAMPLED_CELLS]) if cell]

    def share(self, test: Callable[[str], object]) -> float:
        """Return the fraction of the sampled cells that pass `test`."""
        return sum(bool(test(cell)) for cell in self.sample) / len(self.sample)

    @property
    def is_varied(self) -> bool:
        """Whether more than half of the sampled cells are distinct."""
        return 2 * len(set(self.sample)) > len(self.sample)

    @cached_property
    def mean_words(self) -> float:
        """The mean number of words in a sampled cell. Numbers do not count, and counting stops at about fifty."""
        words = [word for cell in self.sample for word in cell.split(None, 50)]
        return sum(any(map(str.isalpha, word)) for word in words) / max(len(self.sample), 1)

    @cached_property
    def n_filled(self) -> int:
        """The number of non-empty cells in the whole column."""
        return len(self._cells) - self._cells.count("")

    @cached_property
    def n_distinct(self) -> int:
        """The number of distinct non-empty cells in the whole column."""
        return len(set(self._cells) - {""})


class ObjectColumn:
    """The objects of one column. A row of a data set holds only its object's index here, so rows are cheap to move.

    Each kind of object is a subclass, which registers itself under its `kind`. A kind that is written as a string
    in a table's cell needs only `kind`, `plural`, `kernels` and `recognises`. A kind whose items are not strings
    also overrides `form` and the members that handle items, as `GraphColumn` does.
    """

    kind: ClassVar[Kind]
    # What messages call the contents, as in "'review' holds text".
    plural: ClassVar[str]
    # The expressions of the kernels that `--kernel auto` tries. The first is the default kernel. In each, `{}`
    # stands for the argument `columns=[...]`.
    kernels: ClassVar[tuple[str, ...]]
    # A column is offered to the kinds in falling order of priority, so the kinds with the loosest tests come last.
    priority: ClassVar[int] = 10
    # The kinds that most often hold mere names when they are in a table with this kind, and are not read by default.
    outranks: ClassVar[tuple[Kind, ...]] = ("string",)
    # The characters that separate the parts of one object. In new data for a model that reads only this column,
    # they are never guessed to be the file's delimiter.
    separators: ClassVar[str] = ""
    # Whether an item may hold any characters, so that a line of new data can look like FASTA or LIBSVM by chance.
    is_free_form: ClassVar[bool] = False

    # What the items are. A kernel can read any column that has the same form as the kinds that it suits.
    # Only strings can be typed after --point, or copied to the output by --keep.
    form: ClassVar[str] = "strings"
    # What `sizes` counts.
    size_unit: ClassVar[str] = "characters"
    # The end of the message for a kernel that finds no column of this form.
    if_absent: ClassVar[str] = "the data has no column of them beside the target; check dataset.target"
    # For items that hold something which only some kernels use: the kind that they are without it, and the warning
    # that it was left out. A data set's hash then covers only what the kernel reads.
    plain_kind: ClassVar[Kind | None] = None
    if_read_as_plain: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            OBJECT_KINDS[cls.kind] = cls

    def __init__(self, items: Any, where: Callable[[int], str], rows: Ints | None = None) -> None:
        """Hold `items`, which came from the given `rows` of a source. `where` names such a row in messages."""
        self.items = items
        self._where = where
        self._rows = np.arange(len(items)) if rows is None else rows
        self._cache: dict[Hashable, Any] = {}
        self.estimates: dict[Hashable, int] = {}  # The bytes that each encoder needs to count the items.
        # The result of parsing each distinct item. The columns that are taken from this one share it.
        self.parsed: dict[str, Any] = {}

    def __len__(self) -> int:
        return len(self.items)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": {}, "parsed": {}}

    # Recognising the kind in a table.

    @classmethod
    def recognises(cls, profile: ColumnProfile) -> bool:
        """Return whether a column of strings looks like this kind. Its sample is not empty, nor mostly numbers."""
        return False

    @classmethod
    def is_categorical(cls, profile: ColumnProfile) -> bool:
        """Return whether a column of this kind repeats so few values that it is one-hot encoded by default."""
        return 2 * profile.n_distinct <= profile.n_filled and profile.n_distinct <= _MAX_CATEGORIES

    @classmethod
    def is_content(cls, profile: ColumnProfile) -> bool:
        """Return whether a column of this kind clearly holds more than names, and is worth reading beside numbers."""
        return True

    # Reading the items, and handling them.

    @classmethod
    def from_cells(cls, cells: list[str], where: Callable[[int], str], origin: str) -> Self:
        """Read the cells of a table's column. An empty cell is an empty string."""
        # NFC makes an accented letter equal to the letter and combining accent that macOS writes.
        return cls([normalize("NFC", cell.strip()) for cell in cells], where)

    @classmethod
    def from_values(cls, values: Any, where: Callable[[int], str]) -> Self | None:
        """Read a non-empty list or array of this kind's own Python class. Return None for any other values."""
        return None

    @classmethod
    def kind_for(cls, suited: Collection[Kind]) -> Kind:
        """Return the kind as which the items are read for kernels that suit these kinds."""
        return cls.kind if cls.kind in suited else cls.plain_kind or cls.kind

    def as_kind(self, kind: Kind) -> "ObjectColumn":
        """Return the items as a kind of the same `form`, or refuse them if they lack something that it has."""
        return self

    def take(self, index: Ints) -> Self:
        taken = type(self)(self._items_at(index), self._where, self._rows[index])
        taken.parsed = self.parsed
        return taken

    def joined(self, other: Self, where: Callable[[int], str]) -> "ObjectColumn":
        """Return a column of these items followed by the other's. `where` names its rows in messages."""
        return type(self)([*self.items, *other.items], where)

    def _items_at(self, index: Ints) -> Any:
        return [self.items[at] for at in index.tolist()]

    def texts(self) -> list[str]:
        """Return the text that a table shows for each item."""
        return self.items

    def hash_parts(self) -> tuple[object, ...]:
        """Return everything that determines a kernel's values. Journal keys hash it, so it must never change."""
        return (self.items,)

    @property
    def sizes(self) -> Ints:
        """The size of each item, in `size_unit`."""
        return np.fromiter(map(len, self.items), np.int64)

    # Choosing kernels.

    @property
    def suited_kernels(self) -> tuple[str, ...]:
        """The kind's `kernels`, or others that suit these items better. The first is the default kernel."""
        return self.kernels

    def candidate_kernels(self) -> list[str]:
        """Return the kernels that `--kernel auto` tries on these items, written as in `kernels`."""
        default, *others = self.suited_kernels
        return [default, *self.extra_default_kernels(), *others]

    def extra_default_kernels(self) -> list[str]:
        """Return the kernels to add to the default one when the table has no other column of objects."""
        return []

    # Checking the items.

    @property
    def has_node_labels(self) -> bool | None:
        """Whether the items' nodes have labels, or None for items without nodes. Model files store it."""
        return None

    def check_like_training(self, has_node_labels: bool | None) -> None:
        """Refuse new items that differ in structure from the training items, as the model recorded them."""

    def warn_of_ignored_case(self, name: str) -> None:
        """Warn if the column called `name` loses meaning under a kernel that ignores letter case."""

    def check_sizes(self, limit: int, kernel: str) -> None:
        """Refuse the first item that is larger than the named kernel's `limit`."""
        sizes = self.sizes
        if sizes.max(initial=0) > limit:
            index = int(np.argmax(sizes > limit))
            raise self.error_at(
                index,
                f"has {sizes[index]:,} {self.size_unit}, and the limit for the {kernel} kernel is {limit:,}; "
                "cut it short, or leave the row out",
            )

    def error_at(self, index: int, problem: str) -> InputError:
        """Return an error that names the file and row of an item."""
        return InputError(f"{self._where(int(self._rows[index]))}: {problem}")

    # Caching what is computed from the items.

    def cached(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        """Return `compute()`, computed once for all folds and settings. Only the newest few results are kept."""
        cache = self._cache
        if key not in cache:
            # The dict is replaced and not changed, because other threads may be reading it.
            newest = list(cache.items())[1 - _MAX_CACHED :]
            cache = self._cache = dict(newest) | {key: compute()}
        return cache[key]

    def is_cached(self, key: Hashable) -> bool:
        return key in self._cache


def column_of_values(values: Any, where: Callable[[int], str]) -> ObjectColumn | None:
    """Read Python objects, such as `Graph`s, as the kind that they belong to. Return None for strings and numbers."""
    columns = (kind.from_values(values, where) for kind in OBJECT_KINDS.values() if len(values))
    return next((column for column in columns if column is not None), None)
