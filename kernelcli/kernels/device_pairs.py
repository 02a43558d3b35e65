"""The quantities of `Pairs` on a GPU. NumPy's functions pass CuPy's arrays on to CuPy, so formulas are shared."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from kernelcli.arrays import Floats, Matrix, is_sparse, to_dense
from kernelcli.backends.reference import TERMS
from kernelcli.kernels.pairs import Pairs
from kernelcli.kernels.points import Points

_MOST_BYTES_MADE_DENSE = 10**9
# Of the card's memory for work. The last block is still held as the next is made.
_SHARE_FOR_COPIED_ROWS = 1 / 8


class DevicePairs(Pairs):
    def __init__(self, left: Points, right: Points, device: Any) -> None:
        super().__init__(left, right)
        self.device = device

    def _like(self, left: Points, right: Points) -> Pairs:
        return DevicePairs(left, right, self.device)

    def _column_blocks(self, name: str) -> Iterator[tuple[Any, Any]]:
        """An attribute of both sides, on the card. It is one block of columns, unless the rows are very wide."""
        room = int(_SHARE_FOR_COPIED_ROWS * self.device.budget.for_work)
        step = max(1, room // (8 * max(sum(self.shape), 1)))
        width = self.right.width
        for start in range(0, max(width, 1), step):
            columns = slice(start, min(start + step, width))
            yield self._on_card(self.left, name, columns), self._on_card(self.right, name, columns)

    def _on_card(self, side: Points, name: str, columns: slice) -> Any:
        """The whole set is sent once if the budget has room for it, and subsets are then taken on the card."""
        whole, places = side.origin()
        values = getattr(whole, name)

        def upload(rows: Matrix) -> Any:
            return self.device.put(np.ascontiguousarray(to_dense(rows), self.dtype))

        kept = self.device.budget.kept(whole, name, 8 * len(whole) * whole.width, lambda: upload(values))
        if kept is None:
            return upload(values[places, columns])
        if len(places) and (np.diff(places) == 1).all():
            return kept[int(places[0]) : int(places[-1]) + 1, columns]
        return kept[self.device.put(places), columns]

    def _is_wide_and_sparse(self) -> bool:
        """Such rows, as of text, are never made dense."""
        rows = sum(len(side.origin()[0]) for side in (self.left, self.right))
        most_bytes = min(self.device.memory // 8, _MOST_BYTES_MADE_DENSE)
        return is_sparse(self.left.frame.x) and 8 * rows * self.left.width > most_bytes

    def values_of(self, kernel: Hashable, compute: Callable[[], Floats]) -> Floats:
        return self.device.put(compute())  # A precomputed or custom kernel works on the host.

    def placed(self, array: Floats) -> Floats:
        return self.device.put(array)

    def filled(self, value: float) -> Floats:
        return self.device.xp.full(self.shape, value, self.dtype)

    def each(self, key: Hashable, function: Callable[[Points], Floats]) -> tuple[Floats, Floats]:
        left, right = super().each(key, function)
        return self.device.put(left), self.device.put(right)

    def _half_norms(self) -> tuple[Floats, Floats]:
        return self.device.put(self.left.half_norms), self.device.put(self.right.half_norms)

    def gaussian(self, gamma: float) -> Floats:
        return self.exponential(self.squared_distance(gamma), gamma)

    def exponential(self, distances: Floats, rate: float) -> Floats:
        scaled = distances * -rate
        return np.exp(scaled, out=scaled)

    def _product(self) -> Floats:
        def multiply() -> Floats:
            if self._is_wide_and_sparse():
                return self.device.put(self.left.products_with(self.right))
            return self._dot_products("coordinates")

        return self._once("product", multiply)

    def leading_dot(self) -> Floats:
        return self._dot_products("x")

    def _dot_products(self, name: str) -> Floats:
        products = (left @ right.T for left, right in self._column_blocks(name))
        total = next(products)
        for product in products:
            total += product
        return total

    def _column_sums(self, term: str) -> Floats:
        if self._is_wide_and_sparse():
            return self.device.put(super()._column_sums(term))
        out = self.filled(0.0)
        for left, right in self._column_blocks("x"):
            self.device.add_column_sums(out, list(TERMS).index(term), left, right)
        return out
