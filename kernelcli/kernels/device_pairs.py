"""The quantities of `Pairs` on a GPU. NumPy's functions pass CuPy's arrays on to CuPy, so formulas are shared."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from kernelcli.arrays import Floats, is_sparse, to_dense
from kernelcli.backends import reference
from kernelcli.kernels.pairs import Pairs
from kernelcli.kernels.points import Points


class DevicePairs(Pairs):
    def __init__(self, left: Points, right: Points, device: Any) -> None:
        super().__init__(left, right)
        self.device = device

    def _like(self, left: Points, right: Points) -> Pairs:
        return DevicePairs(left, right, self.device)

    def _uploaded(self, name: str) -> list[Any]:
        """An attribute of both sides. The whole set is sent once, and subsets are taken on the card."""

        def upload(whole: Points) -> Any:
            array = getattr(whole, name)
            return self.device.put(np.ascontiguousarray(to_dense(array), self.dtype))

        return [side.derived(("device", name), upload) for side in (self.left, self.right)]

    def _fits_dense(self) -> bool:
        rows = sum(len(side.origin()[0]) for side in (self.left, self.right))
        return 8 * rows * self.left.width <= (
            min(self.device.memory // 8, 10**9) if is_sparse(self.left.frame.x) else self.device.memory // 2
        )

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
            if not self._fits_dense():  # Wide sparse text is never made dense.
                return self.device.put(self.left.products_with(self.right))
            left, right = self._uploaded("coordinates")
            return left @ right.T

        return self._once("product", multiply)

    def _column_sums(self, term: str) -> Floats:
        if not self._fits_dense():
            return self.device.put(super()._column_sums(term))
        out = self.filled(0.0)
        reference.column_sums(out, list(reference.TERMS).index(term), *self._uploaded("x"))
        return out
