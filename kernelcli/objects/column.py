"""The objects of one column. A row of a data set holds only its object's place here, so rows move cheaply."""

from collections.abc import Callable, Hashable
from typing import Any, Literal, TypeAlias

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Ints
from kernelcli.errors import InputError
from kernelcli.objects.graphs import Graphs

# A "string" looks like none of the others, and is read as one because a kernel asks for it.
Kind: TypeAlias = Literal["text", "sequence", "smiles", "string", "graph"]

_MOST_KEPT = 8


class Heading(Struct, frozen=True):
    """A column, as a kernel's `columns` may refer to it."""

    name: str
    position: int  # Among all the columns of the training file, from 0.
    kind: Kind


class ObjectColumn:
    def __init__(
        self, items: list[str] | Graphs, kind: Kind, where: Callable[[int], str], rows: Ints | None = None
    ) -> None:
        """`where` names a row of the source in messages, and `rows` are those that the items came from."""
        self.items = items
        self.kind = kind
        self._where = where
        self._rows = np.arange(len(items)) if rows is None else rows
        self._kept: dict[Hashable, Any] = {}
        self.estimates: dict[Hashable, int] = {}  # The bytes that each encoder needs for the items.

    def __len__(self) -> int:
        return len(self.items)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}

    @property
    def strings(self) -> list[str]:
        assert isinstance(self.items, list)
        return self.items

    @property
    def graphs(self) -> Graphs:
        assert isinstance(self.items, Graphs)
        return self.items

    @property
    def has_node_labels(self) -> bool | None:
        """None for strings."""
        return self.items.labels is not None if isinstance(self.items, Graphs) else None

    def take(self, index: Ints) -> "ObjectColumn":
        items = self.items
        taken = items.take(index) if isinstance(items, Graphs) else [items[at] for at in index.tolist()]
        return ObjectColumn(taken, self.kind, self._where, self._rows[index])

    def shown(self, index: int) -> str:
        items = self.items
        return items.take(np.array([index])).summaries()[0] if isinstance(items, Graphs) else items[index]

    def content(self) -> tuple[object, ...]:
        """All that decides a kernel's values, for a hash."""
        items = self.items
        if isinstance(items, list):
            return (items,)
        structure = items.starts, items.adjacency.indptr, items.adjacency.indices
        return *(array.astype(np.int64) for array in structure), items.labels, items.label_names

    def kept(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        """Computed once for all the folds and settings that ask for it."""
        kept = self._kept
        if key not in kept:  # A new dict each time, since other threads may be reading the old one.
            kept = dict([*list(kept.items())[1 - _MOST_KEPT :], (key, compute())])
            self._kept = kept
        return kept[key]

    def has_kept(self, key: Hashable) -> bool:
        return key in self._kept

    def refusal(self, index: int, problem: str) -> InputError:
        return InputError(f"{self._where(int(self._rows[index]))}: {problem}")

    @property
    def sizes(self) -> Ints:
        """Each item's letters, or nodes."""
        items = self.items
        return items.sizes if isinstance(items, Graphs) else np.fromiter(map(len, items), np.int64)

    def check_sizes(self, most: int, kernel: str) -> None:
        """Refuse an item with more letters, or nodes, than `most`."""
        sizes = self.sizes
        if sizes.max(initial=0) > most:
            index = int(np.argmax(sizes > most))
            size = f"{sizes[index]:,} {'nodes' if isinstance(self.items, Graphs) else 'characters'}"
            problem = f"has {size}, and the limit for the {kernel} kernel is {most:,}"
            raise self.refusal(index, f"{problem}; cut it short, or leave the row out")
