"""A Gram matrix that is never held whole: any block or product is computed in cache-sized tiles."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from kernelcli.arrays import Floats, Ints, Matrix, is_sparse
from kernelcli.gram.repeats import first_copies
from kernelcli.gram.tiles import DEAR_ENTRY, DeviceTiles, Tiles, entry_cost, spans, square, tiles_for
from kernelcli.kernels import Kernel, Pairs
from kernelcli.kernels.points import Points, to_sparse
from kernelcli.resources import Resources
from kernelcli.solvers.problem import Problem, Strip, SymmetricMatrix
from kernelcli.solvers.smo import Budget

_FLOAT64_UP_TO_ROWS = 1000
_SAMPLED_ROWS = 96


def quickest_form(kernel: Kernel, x: Matrix) -> Matrix:
    """Large dense data that is mostly zeros, such as one-hot columns, multiplies faster as sparse."""
    if (
        is_sparse(x)
        or x.shape[0] < 4000
        or x.shape[1] < 32
        or x.size >= 2**31
        or "entries" in kernel.all_reads()
    ):
        return x
    sample = x[:: len(x) // 200]
    return to_sparse(x) if np.count_nonzero(sample) < 0.2 * sample.size else x


def block_limit(resources: Resources) -> int:
    """A block, its products and Newton's few float64 copies take about 48 bytes an entry."""
    return max(8, int((resources.memory / 48) ** 0.5))


def points_for(kernel: Kernel, x: Matrix) -> dict[str, Points]:
    """The rows in both precisions. They suit any kernel that reads the same quantities."""
    compact = quickest_form(kernel, x)
    return {name: kernel.points(compact, name) for name in ("float32", "float64")}


class Gram:
    """The kernel matrix of a set of rows, in both precisions. `matrix` gives a solver its view of it."""

    def __init__(self, kernel: Kernel, x: Matrix, points: dict[str, Points] | None = None) -> None:
        self.kernel = kernel
        self.x = x
        self.points = points or points_for(kernel, x)
        self.diagonal = kernel.diagonal(self.points["float64"])

    def __len__(self) -> int:
        return len(self.diagonal)

    @cached_property
    def float32_rounding(self) -> float:
        """Measured against float64, on a spread of rows and on those farthest out, which round worst."""
        rows = np.linspace(0, len(self) - 1, _SAMPLED_ROWS).astype(np.int64)
        with np.errstate(all="ignore"):
            farthest = np.argpartition(self.points["float32"].half_norms, -8)[-8:] if len(self) > 8 else rows
            rows = np.union1d(rows, farthest)
            single, double = (self.kernel.evaluate(Pairs(p[rows], p[rows])) for p in self.points.values())
            lengths = np.sqrt(np.abs(self.diagonal[rows])) + 1e-150
            worst = float((np.abs(single - double) / lengths / lengths[:, None]).max())
        representable = 1e-20 < np.abs(self.diagonal).max() < 1e20
        return max(worst, 2**-24) if representable and worst < 1e-3 else np.inf

    @cached_property
    def first_copies(self) -> Ints | None:
        return first_copies(self.points["float64"].x)

    def starting_precision(self) -> str:
        return "float32" if len(self) > _FLOAT64_UP_TO_ROWS and self.float32_rounding < np.inf else "float64"

    def matrix(self, rows: Ints, resources: Resources, precision: str | None = None) -> SymmetricMatrix:
        return KernelMatrix(self, rows, resources, precision or self.starting_precision())

    def head_start(self, problem: Problem, budget: Budget, start: Any, watch: Callable[[float], None]) -> Any:
        """A better start for `solve`, where there is a quicker way to one than `solve` itself."""
        return start

    def products(
        self, targets: Ints, sources: Ints, weights: Floats, resources: Resources, precision: str
    ) -> Floats:
        """K[targets, sources] @ weights"""
        points = self.points[precision]
        return tiles_for(self.kernel, points[targets], resources).products(points[sources], weights)

    def whole(self, rows: Ints, resources: Resources) -> Floats:
        """K[rows, rows] in float64, as a new array."""
        points = self.points["float64"][rows]
        matrix = tiles_for(self.kernel, points, resources).fill(points, np.empty((len(rows), len(rows))))
        np.fill_diagonal(matrix, self.diagonal[rows])
        self.kernel.finite(
            matrix if not self.kernel.psd else matrix.diagonal()
        )  # A valid kernel peaks there.
        return matrix

    def row_blocks(self, resources: Resources) -> Iterator[Floats]:
        """The whole matrix in float64, a few rows at a time."""
        points = self.points["float64"]
        tiles = tiles_for(self.kernel, points, resources)
        for span in spans(len(self), max(1, min(resources.memory // 4, 50_000_000) // (8 * len(self)))):
            yield self.kernel.finite(tiles.fill(points[span], np.empty((span.stop - span.start, len(self)))))


class KernelMatrix:
    """Some rows and the same columns of a Gram matrix, as a solvers.problem.SymmetricMatrix."""

    features = None

    def __init__(self, gram: Gram, rows: Ints, resources: Resources, precision: str) -> None:
        self.gram, self.rows, self.resources, self.precision = gram, rows, resources, precision
        self.diagonal = gram.diagonal[rows]
        self.rounding = gram.float32_rounding if precision == "float32" else 2.0**-52
        x = gram.points[precision].x
        self.is_cheap = entry_cost(x) < DEAR_ENTRY
        # Wide sparse rows are nearly orthogonal, so most become support vectors and the whole is needed anyway.
        self.whole_limit = (
            2500 if is_sparse(x) and not self.is_cheap else min(1400, int(1e4 / entry_cost(x) ** 0.5))
        )
        self.block_limit = block_limit(resources)

    def points(self, rows: Ints) -> Points:
        return self.gram.points[self.precision][self.rows[rows]]

    def tiles(self, rows: Ints) -> Tiles | DeviceTiles:
        return tiles_for(self.gram.kernel, self.points(rows), self.resources)

    def block(self, rows: Ints) -> Floats:
        points = self.points(rows)
        if not self.is_cheap and len(rows) > 600 and is_sparse(points.frame.x):
            return square(self.gram.kernel, points, self.resources)
        with np.errstate(all="ignore"):
            return np.ascontiguousarray(self.gram.kernel.evaluate(Pairs(points, points)))

    def strip(self, rows: Ints) -> Strip:
        tiles = self.tiles(rows)
        return lambda columns, weights: tiles.weighted_sums(self.points(columns), weights)

    def in_float64(self) -> SymmetricMatrix:
        return self.gram.matrix(self.rows, self.resources, "float64")
