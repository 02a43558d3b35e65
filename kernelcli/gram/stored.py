"""A Gram matrix small enough to keep, shared by every fold and setting that uses it."""

import threading

import numpy as np

from kernelcli.arrays import Floats, Ints, Precision
from kernelcli.gram.cached import RowCache
from kernelcli.gram.tiled import Gram, TiledMatrix
from kernelcli.resources import Resources
from kernelcli.solvers.qp.problem import Strip, SymmetricMatrix

BYTES_AN_ENTRY = 4 + 8  # It may come to be held in both precisions.


class StoredGram(Gram):
    def __init__(self, tiled: Gram, resources: Resources) -> None:
        super().__init__(tiled.kernel, tiled.x, tiled.points)
        # The caches refer to this and not to `self`, so that no cycle delays the freeing of their memory.
        self._tiled = tiled
        self._resources = resources
        self._caches: dict[Precision, RowCache] = {}
        self._lock = threading.Lock()

    def cache(self, precision: Precision) -> RowCache:
        with self._lock:
            if precision not in self._caches:
                whole = TiledMatrix(self._tiled, np.arange(len(self)), self._resources, precision)
                self._caches[precision] = RowCache(whole, len(self))
        return self._caches[precision]

    def _matrix(self, rows: Ints, resources: Resources, precision: Precision) -> SymmetricMatrix:
        return _StoredMatrix(self, rows, resources, precision)


class _StoredMatrix(TiledMatrix):
    gram: StoredGram

    def block(self, rows: Ints) -> Floats:
        cache = self.gram.cache(self.precision)
        places = self.rows[rows]
        return cache.gather(cache.fetch(places), places)

    def strip(self, rows: Ints) -> Strip:
        cache = self.gram.cache(self.precision)
        targets = self.rows[rows]
        return lambda columns, weights: cache.product(targets, self.rows[columns], weights)
