"""A Gram matrix whose entries are expensive, so that the core keeps each row that it has computed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from kernelcli import backends
from kernelcli.arrays import Ints, Precision
from kernelcli.gram.tiled import Gram, TiledMatrix
from kernelcli.resources import Resources
from kernelcli.solvers.qp.problem import SymmetricMatrix


class CachedGram(Gram):
    """Given each row's class, it keeps a cache for each class's columns, which that class's pairs use in turn."""

    def __init__(self, tiled: Gram, bytes_a_column: int, classes: Ints | None = None) -> None:
        super().__init__(tiled.kernel, tiled.x, tiled.points)
        self.bytes_a_column = bytes_a_column
        self.classes = classes
        self._idle: dict[int, tuple[tuple[Precision, bytes], Any]] = {}
        self._lock = threading.Lock()

    def _matrix(self, rows: Ints, resources: Resources, precision: Precision) -> SymmetricMatrix:
        return _CachedMatrix(self, rows, resources, precision)

    def new_cache(self, columns: Ints, precision: Precision) -> Any:
        return backends.core.RowCache(len(self), len(columns), precision, self.bytes_a_column * len(columns))

    def borrow_cache(self, code: int, columns: Ints, precision: Precision) -> Any:
        """A class's cache if it is idle and has these columns; otherwise a new one."""
        with self._lock:
            key, cache = self._idle.pop(code, (None, None))
        return cache if key == (precision, columns.tobytes()) else self.new_cache(columns, precision)

    def return_cache(self, code: int, columns: Ints, precision: Precision, cache: Any) -> None:
        with self._lock:
            self._idle[code] = (precision, columns.tobytes()), cache


class _CachedMatrix(TiledMatrix):
    gram: CachedGram

    @contextmanager
    def compiled(self, is_eager: bool) -> Iterator[tuple[Any, Ints]]:
        core, gram, rows = backends.core, self.gram, self.rows
        everyone = np.arange(len(rows))
        classes: Any = [] if gram.classes is None else gram.classes[rows]
        changes = np.flatnonzero(np.diff(classes))
        if len(changes) != 1:
            with self.sources(True, 1) as (source,):
                part = core.ColumnRange(source, gram.new_cache(rows, self.precision), 0, len(rows))
                yield core.CachedMatrix([part], rows), everyone
            return

        sides = [slice(0, changes[0] + 1), slice(changes[0] + 1, len(rows))]
        caches = [gram.borrow_cache(classes[side.start], rows[side], self.precision) for side in sides]
        with self.sources(True, 2) as sources:
            each = zip(sources, caches, sides, strict=True)
            parts = [core.ColumnRange(source, cache, side.start, side.stop) for source, cache, side in each]
            yield core.CachedMatrix(parts, rows), everyone
        for cache, side, rival in zip(caches, sides, reversed(sides), strict=True):
            cache.forget(rows[rival])
            gram.return_cache(classes[side.start], rows[side], self.precision, cache)
