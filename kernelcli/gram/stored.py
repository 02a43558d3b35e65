"""A Gram matrix small enough to keep, in float64, shared by every pair, fold and setting that uses it."""

import threading
from contextlib import nullcontext
from typing import Any

import numpy as np

from kernelcli import backends
from kernelcli.arrays import Floats, Ints, Precision
from kernelcli.gram.tiled import Gram, TiledMatrix
from kernelcli.gram.tiles import EXPENSIVE_ENTRY, Blocks, Tiles, slices, square
from kernelcli.kernels.rounding import Rounding
from kernelcli.resources import Resources
from kernelcli.solvers.qp.problem import Strip, SymmetricMatrix

_ENTRIES_AT_ONCE = 1_000_000


class StoredGram(Gram):
    """It is computed whole at once, or else a row is when it is first read, and only then is its memory touched.

    The table has its rows and columns in `order`. With a class's rows together, a pair reads little else.
    """

    places: Ints

    def __init__(self, tiled: Gram, resources: Resources, at_once: bool, order: Ints) -> None:
        super().__init__(tiled.kernel, tiled.x, tiled.points)
        self.places = order.argsort()
        self._ordered = points = self.points["float64"][order]
        self._tiles = Tiles(self.kernel, points, resources)
        self._lock = threading.Lock()
        self._is_whole = at_once
        self._is_stored = np.full(len(self), at_once)
        if at_once and self.entry_cost >= EXPENSIVE_ENTRY and not points.frame.keeps_products:
            self.table = square(self.kernel, points, resources)
            return
        self.table = np.empty((len(self), len(self)))
        if at_once:
            self._tiles.fill(points, self.table)

    def store(self, places: Ints) -> None:
        if self._is_whole:
            return
        with self._lock:
            new = np.unique(places[~self._is_stored[places]])
            for span in slices(len(new), 1 + _ENTRIES_AT_ONCE // len(self)):
                some = new[span]
                self.table[some] = self._tiles.fill(self._ordered[some], np.empty((len(some), len(self))))
            self._is_stored[new] = True

    def gather(self, rows: Ints, columns: Ints) -> Floats:
        self.store(self.places[rows])
        out = np.empty((len(rows), len(columns)))
        backends.core.gather(self.table, self.places[rows], self.places[columns], out)
        return out

    def table_matrix(self) -> Any:
        return backends.core.TableMatrix(self.table, self._is_stored, self.store)

    def compiled(self, resources: Resources, is_eager: bool) -> Any:
        return nullcontext(self.table_matrix())

    def rounding(self, precision: Precision) -> Rounding | None:
        """Where the kernel states none, its values count as exact, and the table itself bounds their sizes."""
        if super().rounding(precision) is None and precision == "float64":
            self.store(np.arange(len(self)))
            largest = np.maximum(self.table.max(axis=1), -self.table.min(axis=1))[self.places]
            self._roundings[precision] = Rounding(np.sqrt(largest), np.zeros(len(self)), np.float64).final()
        return self._roundings[precision]

    def add_blocks(
        self, rows: Ints, columns: Ints, blocks: Blocks, out: Floats, resources: Resources
    ) -> None:
        for piece in slices(len(rows), 1 + _ENTRIES_AT_ONCE // max(len(columns), 1)):
            # The table is symmetric, and reading the fewer rows is quicker; but only a fit's own may be stored.
            values = (
                self.gather(rows[piece], columns).T if self._is_whole else self.gather(columns, rows[piece])
            )
            for span, outputs in blocks.each():
                out[outputs, piece] += blocks.weights[span].T @ values[span]

    def _matrix(self, rows: Ints, resources: Resources, precision: Precision) -> SymmetricMatrix:
        return _StoredMatrix(self, rows, resources, "float64")


class _StoredMatrix(TiledMatrix):
    gram: StoredGram

    def block(self, rows: Ints) -> Floats:
        return self.gram.gather(self.rows[rows], self.rows[rows])

    def strip(self, rows: Ints) -> Strip:
        targets = self.gram.places[self.rows[rows]]

        def product(columns: Ints, weights: Floats) -> Floats:
            sources = self.gram.places[self.rows[columns]]
            sums = np.zeros(len(self.gram))
            self.gram.store(sources)
            backends.core.add_rows(self.gram.table, sources, weights, sums)
            return sums[targets]

        return product

    def compiled(self, is_eager: bool) -> Any:
        return nullcontext((self.gram.table_matrix(), self.gram.places[self.rows]))
