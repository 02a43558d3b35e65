"""The one budget for a card's memory."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

_KEPT_SHARE = 0.75


class CardBudget:
    """What stays on the card takes up to `for_keeping` bytes; tiles and batches, which come and go, `for_work`.

    The planner reserves room for matrices, and rows are kept in what it leaves. Each lasts as long as its owner.
    """

    def __init__(self, memory: int) -> None:
        self.for_keeping = int(_KEPT_SHARE * memory)
        self.for_work = memory - self.for_keeping
        self._reserved: WeakKeyDictionary[object, int] = WeakKeyDictionary()
        self._rows: WeakKeyDictionary[object, dict[str, Any]] = WeakKeyDictionary()

    def reserve(self, owner: object, size: int) -> None:
        """Rows give way, since they can be sent again."""
        self._reserved[owner] = size
        if self._left() < 0:
            self._rows.clear()

    def kept(self, owner: object, name: str, size: int, upload: Callable[[], Any]) -> Any:
        """An array of `size` bytes that is uploaded once; None while there is no room for it."""
        arrays = self._rows.setdefault(owner, {})
        if name not in arrays and size <= self._left():
            arrays[name] = upload()
        return arrays.get(name)

    def _left(self) -> int:
        rows = sum(array.nbytes for arrays in self._rows.values() for array in arrays.values())
        return self.for_keeping - sum(self._reserved.values()) - rows
