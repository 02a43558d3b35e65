"""Kernel rows kept after their first use, for solvers that come back to them."""

import threading
from functools import cached_property

import numpy as np

from kernelcli import backends
from kernelcli.arrays import Floats, Ints, Matrix
from kernelcli.gram.blocks import Gram, KernelMatrix, points_for
from kernelcli.gram.tiles import DEAR_ENTRY, DeviceTiles, Tiles, entry_cost
from kernelcli.kernels import Kernel
from kernelcli.kernels.points import Points
from kernelcli.resources import Resources
from kernelcli.solvers.problem import Strip, SymmetricMatrix


class RowCache:
    """Whole rows of one matrix, first come first kept. Memory is touched only as rows arrive."""

    def __init__(self, matrix: KernelMatrix, capacity: int) -> None:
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


class CachedMatrix(KernelMatrix):
    """For one problem whose entries are dear: a row is computed once, when its multiplier first moves."""

    @cached_property
    def cache(self) -> RowCache:
        plain = KernelMatrix(self.gram, self.rows, self.resources, self.precision)
        return RowCache(
            plain, self.resources.memory // (2 * np.dtype(self.precision).itemsize * len(self.rows))
        )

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
        if len(rows) < len(self.rows) // 50 and "cache" not in vars(self):  # Only a probe.
            return super().strip(rows)
        return lambda columns, weights: self.cache.product(rows, columns, weights)


class CachingGram(Gram):
    def matrix(self, rows: Ints, resources: Resources, precision: str | None = None) -> SymmetricMatrix:
        return CachedMatrix(self, rows, resources, precision or self.starting_precision())


def exact_gram(kernel: Kernel, x: Matrix, points: dict[str, Points] | None = None) -> Gram:
    points = points or points_for(kernel, x)
    return (CachingGram if entry_cost(points["float64"].x) >= DEAR_ENTRY else Gram)(kernel, x, points)


class StoredGram(Gram):
    """A Gram matrix small enough to keep, shared by every fit of a sweep that uses it."""

    BYTES_AN_ENTRY = 4 + 8

    def __init__(
        self, kernel: Kernel, x: Matrix, resources: Resources, points: dict[str, Points] | None
    ) -> None:
        super().__init__(kernel, x, points)
        # The caches refer to this and not to `self`, so that no cycle delays the freeing of their memory.
        self._plain, self._resources = Gram(kernel, x, self.points), resources
        self._caches: dict[str, RowCache] = {}
        self._lock = threading.Lock()

    def cache(self, precision: str) -> RowCache:
        with self._lock:
            if precision not in self._caches:
                whole = KernelMatrix(self._plain, np.arange(len(self)), self._resources, precision)
                self._caches[precision] = RowCache(whole, len(self))
        return self._caches[precision]

    def matrix(self, rows: Ints, resources: Resources, precision: str | None = None) -> SymmetricMatrix:
        return _StoredMatrix(self, rows, resources, precision or self.starting_precision())

    def products(
        self, targets: Ints, sources: Ints, weights: Floats, resources: Resources, precision: str
    ) -> Floats:
        if weights.shape[1] > 1:
            return super().products(targets, sources, weights, resources, precision)
        return self.cache(precision).product(targets, sources, np.ascontiguousarray(weights[:, 0]))[:, None]


class _StoredMatrix(KernelMatrix):
    gram: StoredGram

    def block(self, rows: Ints) -> Floats:
        cache, places = self.gram.cache(self.precision), self.rows[rows]
        return cache.gather(cache.fetch(places), places)

    def strip(self, rows: Ints) -> Strip:
        cache, targets = self.gram.cache(self.precision), self.rows[rows]
        return lambda columns, weights: cache.product(targets, self.rows[columns], weights)
