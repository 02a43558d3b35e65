"""Kernel rows kept after their first use, for solvers that come back to them."""

import threading
from functools import cached_property

import numpy as np

from kernelcli import backends
from kernelcli.arrays import Floats, Ints, Precision
from kernelcli.gram.tiled import Gram, TiledMatrix
from kernelcli.gram.tiles import DeviceTiles, Tiles
from kernelcli.resources import Resources
from kernelcli.solvers.qp.problem import Strip, SymmetricMatrix


class RowCache:
    """Whole rows of one matrix, first come first kept. Memory is touched only as rows arrive."""

    def __init__(self, matrix: TiledMatrix, capacity: int) -> None:
        size = len(matrix.rows)
        self.matrix = matrix
        self.table = np.empty((min(capacity, size), size), matrix.precision)
        self.slots = np.full(size, -1)
        self._used = 0
        self._lock = threading.Lock()

    @cached_property
    def _tiles(self) -> Tiles | DeviceTiles:
        return self.matrix.tiles(np.arange(len(self.slots)))

    def fetch(self, rows: Ints) -> Ints:
        """Each row's slot, computing those that are new; −1 for any that find no room."""
        if (self.slots[rows] < 0).any():
            with self._lock:
                new = np.unique(rows[self.slots[rows] < 0])[: len(self.table) - self._used]
                if len(new):
                    self._tiles.fill(self.matrix.points(new), self.table[self._used : self._used + len(new)])
                    self.slots[new] = np.arange(self._used, self._used + len(new))
                    self._used += len(new)
        return self.slots[rows]

    def gather(self, slots: Ints, columns: Ints) -> Floats:
        out = np.empty((len(slots), len(columns)), self.table.dtype)
        backends.core.gather(self.table, slots, columns, out)
        return out

    def product(self, targets: Ints, sources: Ints, weights: Floats) -> Floats:
        slots = self.fetch(sources)
        kept, out = slots >= 0, np.zeros(len(targets))
        if len(targets) * 10 < len(self.slots):  # Otherwise every cache line is read anyway.
            backends.core.add_rows(
                self.gather(slots[kept], targets), np.arange(kept.sum()), weights[kept], out
            )
        else:
            whole = np.zeros(len(self.slots))
            backends.core.add_rows(self.table, slots[kept], weights[kept], whole)
            out = whole[targets]
        return out if kept.all() else out + self.matrix.strip(targets)(sources[~kept], weights[~kept])


class CachedMatrix(TiledMatrix):
    """For one problem whose entries are expensive: a row is computed once, when its multiplier first moves."""

    gram: "CachedGram"

    @cached_property
    def cache(self) -> RowCache:
        row_bytes = np.dtype(self.precision).itemsize * len(self.rows)
        return RowCache(self._plain(), self.gram.cache_bytes // row_bytes)

    def block(self, rows: Ints) -> Floats:
        slots = self.cache.slots[rows]
        kept, new = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
        if not len(kept):
            return super().block(rows)
        # The block in the order kept, new is put together by symmetry, and then shuffled back.
        order, count = np.concatenate([kept, new]), len(kept)
        ordered = np.empty((len(rows), len(rows)), self.precision)
        backends.core.gather(self.cache.table, slots[kept], rows[order], ordered[:count])
        if len(new):
            ordered[count:, :count], ordered[count:, count:] = (
                ordered[:count, count:].T,
                super().block(rows[new]),
            )
        out, back = np.empty_like(ordered), np.argsort(order)
        backends.core.gather(ordered, back, back, out)
        return out

    def strip(self, rows: Ints) -> Strip:
        return lambda columns, weights: self.cache.product(rows, columns, weights)

    def bounded_product(self, rows: Ints, columns: Ints, weights: Floats) -> tuple[Floats, Floats]:
        if "cache" in vars(self):
            return super().bounded_product(rows, columns, weights)
        return self._plain().bounded_product(rows, columns, weights)  # One product does not repay a cache.

    def _plain(self) -> TiledMatrix:
        return TiledMatrix(self.gram, self.rows, self.resources, self.precision)


class CachedGram(Gram):
    def __init__(self, tiled: Gram, cache_bytes: int) -> None:
        """`cache_bytes` is for each problem."""
        super().__init__(tiled.kernel, tiled.x, tiled.points)
        self.cache_bytes = cache_bytes

    def _matrix(self, rows: Ints, resources: Resources, precision: Precision) -> SymmetricMatrix:
        return CachedMatrix(self, rows, resources, precision)
