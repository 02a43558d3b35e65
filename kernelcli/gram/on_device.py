"""A Gram matrix on a GPU, in float64: whole if it fits the card, and otherwise in tiles."""

from functools import cached_property
from typing import Any

import numpy as np

from kernelcli.arrays import Floats, Ints, Precision
from kernelcli.gram.tiled import Gram, TiledMatrix, point_sets
from kernelcli.gram.tiles import DeviceTiles, device_tile_entries, slices
from kernelcli.resources import Resources
from kernelcli.solvers.qp.problem import Strip, SymmetricMatrix


class DeviceGram(Gram):
    """Tiles go to the card by themselves, through `tiles_for`. Dense rows stay dense, which suits it."""

    def __init__(self, tiled: Gram) -> None:
        super().__init__(tiled.kernel, tiled.x, point_sets(tiled.kernel, tiled.x))


class StoredDeviceGram(DeviceGram):
    def __init__(self, tiled: Gram, resources: Resources) -> None:
        super().__init__(tiled)
        self._resources = resources

    @cached_property
    def table(self) -> Any:
        return whole_on_card(self, np.arange(len(self)), self._resources)

    def _matrix(self, rows: Ints, resources: Resources, precision: Precision) -> SymmetricMatrix:
        return _StoredDeviceMatrix(self, rows, resources, precision)


def whole_on_card(gram: Gram, rows: Ints, resources: Resources) -> Any:
    """K[rows, rows], as a new array on the card."""
    points = gram.points["float64"][rows]
    return DeviceTiles(gram.kernel, points, resources).on_card(points)


class _StoredDeviceMatrix(TiledMatrix):
    gram: StoredDeviceGram

    def block(self, rows: Ints) -> Floats:
        out = np.empty((len(rows), len(rows)))
        for span in self._pieces(rows, len(rows)):
            out[span] = self.resources.device.get(self._gathered(rows[span], rows))
        return out

    def strip(self, rows: Ints) -> Strip:
        device = self.resources.device

        def product(columns: Ints, weights: Floats) -> Floats:
            out = device.xp.zeros(len(rows))
            for span in self._pieces(columns, len(rows)):
                out += device.put(weights[span]) @ self._gathered(columns[span], rows)
            return device.get(out)

        return product

    def _pieces(self, rows: Ints, width: int) -> list[slice]:
        """Of a tile's size each, so that gathering stays within the budget."""
        return slices(len(rows), max(1, device_tile_entries(self.resources.device) // max(width, 1)))

    def _gathered(self, rows: Ints, columns: Ints) -> Any:
        put = self.resources.device.put
        return self.gram.table[put(self.rows[rows])[:, None], put(self.rows[columns])]
