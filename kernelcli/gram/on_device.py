"""A Gram matrix on a GPU, in float64: whole if it fits the card, and otherwise in tiles."""

import threading
from typing import Any

import numpy as np

from kernelcli.arrays import Floats, Ints, Precision
from kernelcli.gram.tiled import Gram, TiledMatrix, point_sets
from kernelcli.gram.tiles import DeviceTiles, slices
from kernelcli.resources import Resources
from kernelcli.solvers.qp.problem import OnCard, Strip, SymmetricMatrix

_GATHERED_ENTRIES = 4_000_000


class DeviceGram(Gram):
    """Tiles go to the card by themselves, through `tiles_for`. Dense rows stay dense, which suits it."""

    def __init__(self, tiled: Gram) -> None:
        super().__init__(tiled.kernel, tiled.x, point_sets(tiled.kernel, tiled.x))


class StoredDeviceGram(DeviceGram):
    def __init__(self, tiled: Gram, resources: Resources) -> None:
        super().__init__(tiled)
        self._resources = resources
        self._table: Any = None
        self._lock = threading.Lock()

    @property
    def table(self) -> Any:
        with self._lock:
            if self._table is None:
                self._table = whole_on_card(self, np.arange(len(self)), self._resources)
        return self._table

    def _matrix(self, rows: Ints, resources: Resources, precision: Precision) -> SymmetricMatrix:
        return _StoredDeviceMatrix(self, rows, resources, precision)


def whole_on_card(gram: Gram, rows: Ints, resources: Resources) -> Any:
    """K[rows, rows], as a new array on the card."""
    points = gram.points["float64"][rows]
    return DeviceTiles(gram.kernel, points, resources).on_card(points)


class _StoredDeviceMatrix(TiledMatrix):
    gram: StoredDeviceGram

    @property
    def on_card(self) -> OnCard:
        return OnCard(self.resources.device, self.gram.table, self.rows, self.resources.check_cancelled)

    def block(self, rows: Ints) -> Floats:
        return self.resources.device.get(self._gathered(rows, rows))

    def strip(self, rows: Ints) -> Strip:
        device = self.resources.device

        def product(columns: Ints, weights: Floats) -> Floats:
            out = device.xp.zeros(len(rows))
            for span in slices(len(columns), max(1, _GATHERED_ENTRIES // len(rows))):
                out += device.put(weights[span]) @ self._gathered(columns[span], rows)
            return device.get(out)

        return product

    def _gathered(self, rows: Ints, columns: Ints) -> Any:
        put = self.resources.device.put
        return self.gram.table[put(self.rows[rows])[:, None], put(self.rows[columns])]
