"""A Gram matrix that is never held whole: any block or product is computed in cache-sized tiles."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from kernelcli.arrays import Floats, Ints, Matrix, is_sparse
from kernelcli.kernels import Kernel, Pairs
from kernelcli.kernels.points import Points, to_sparse
from kernelcli.resources import Resources
from kernelcli.solvers.problem import Strip, SymmetricMatrix

_TILE_BYTES = 1_000_000
_TILE_ROWS = 256
# A thread is worth waking for about this many multiply-adds.
_WORK_FOR_A_THREAD = 10_000_000
_FLOAT64_UP_TO_ROWS = 1000
_SAMPLED_ROWS = 96


def spans(count: int, most: int, multiple_of: int = 1) -> list[slice]:
    """Nearly equal slices of at most `most` items; their number is a multiple of `multiple_of` if it can be."""
    pieces = -(-count // (most * multiple_of)) * multiple_of
    step = max(1, -(-count // max(pieces, 1)))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def entry_cost(x: Matrix) -> float:
    """Roughly the multiply-adds in one kernel entry, counting the exponential as 25."""
    return 25 + (3 * x.nnz / max(x.shape[0], 1) if is_sparse(x) else x.shape[1])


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


class Tiles:
    """Fixed target rows, cut up once, to be paired with many sets of source rows."""

    def __init__(self, kernel: Kernel, targets: Points, resources: Resources) -> None:
        self.kernel, self.resources, self.count = kernel, resources, len(targets)
        tile_bytes = min(_TILE_BYTES, resources.memory // (16 * resources.threads))
        columns = max(16, tile_bytes // (_TILE_ROWS * targets.dtype.itemsize))
        lanes = resources.threads if len(targets) >= 256 * resources.threads else 1
        self.pieces = [(span, targets[span]) for span in spans(len(targets), columns, lanes)]
        self.cost = entry_cost(targets.frame.x)

    def _each(self, sources: Points, work: Any) -> None:
        """Call work(pairs, source span, target span) on every tile; a target span stays on one thread."""
        parts = [(span, sources[span]) for span in spans(len(sources), _TILE_ROWS)]

        def strip(piece: tuple[slice, Points], share: Resources) -> None:
            with np.errstate(all="ignore"):
                for span, part in parts:
                    share.check_cancelled()
                    work(Pairs(part, piece[1]), span, piece[0])

        if len(sources) * self.count * self.cost < 2 * _WORK_FOR_A_THREAD:
            for piece in self.pieces:
                strip(piece, self.resources)
        else:
            self.resources.map(strip, self.pieces)

    def weighted_sums(self, sources: Points, weights: Floats) -> Floats:
        """weights @ K(sources, targets), in float64."""
        out = np.zeros(self.count)
        self._each(sources, lambda pairs, rows, span: self.kernel.add_rows(pairs, weights[rows], out[span]))
        return out

    def products(self, sources: Points, weights: Floats) -> Floats:
        """K(targets, sources) @ weights, for a matrix of weights."""
        if weights.shape[1] == 1:
            return self.weighted_sums(sources, np.ascontiguousarray(weights[:, 0]))[:, None]
        out = np.zeros((self.count, weights.shape[1]))

        def add(pairs: Pairs, rows: slice, span: slice) -> None:
            out[span] += self.kernel.evaluate(pairs).T @ weights[rows]

        self._each(sources, add)
        return out

    def fill(self, sources: Points, out: Floats) -> Floats:
        """Write K(sources, targets) into `out`."""
        self._each(sources, lambda pairs, rows, span: np.copyto(out[rows, span], self.kernel.evaluate(pairs)))
        return out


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

    def starting_precision(self) -> str:
        return "float32" if len(self) > _FLOAT64_UP_TO_ROWS and self.float32_rounding < np.inf else "float64"

    def matrix(self, rows: Ints, resources: Resources, precision: str | None = None) -> SymmetricMatrix:
        return KernelMatrix(self, rows, resources, precision or self.starting_precision())

    def products(
        self, targets: Ints, sources: Ints, weights: Floats, resources: Resources, precision: str
    ) -> Floats:
        """K[targets, sources] @ weights"""
        points = self.points[precision]
        return Tiles(self.kernel, points[targets], resources).products(points[sources], weights)

    def whole(self, rows: Ints, resources: Resources) -> Floats:
        """K[rows, rows] in float64, as a new array."""
        points = self.points["float64"][rows]
        matrix = Tiles(self.kernel, points, resources).fill(points, np.empty((len(rows), len(rows))))
        np.fill_diagonal(matrix, self.diagonal[rows])
        self.kernel.finite(
            matrix if not self.kernel.psd else matrix.diagonal()
        )  # A valid kernel peaks there.
        return matrix

    def row_blocks(self, resources: Resources) -> Iterator[Floats]:
        """The whole matrix in float64, a few rows at a time."""
        points = self.points["float64"]
        tiles = Tiles(self.kernel, points, resources)
        for span in spans(len(self), max(1, min(resources.memory // 4, 50_000_000) // (8 * len(self)))):
            yield self.kernel.finite(tiles.fill(points[span], np.empty((span.stop - span.start, len(self)))))


class KernelMatrix:
    """Some rows and the same columns of a Gram matrix, as a solvers.problem.SymmetricMatrix."""

    features = None

    def __init__(self, gram: Gram, rows: Ints, resources: Resources, precision: str) -> None:
        self.gram, self.rows, self.resources, self.precision = gram, rows, resources, precision
        self.diagonal = gram.diagonal[rows]
        self.rounding = gram.float32_rounding if precision == "float32" else 2.0**-52
        self.entry_cost = entry_cost(gram.points[precision].x)
        self.block_limit = block_limit(resources)

    def points(self, rows: Ints) -> Points:
        return self.gram.points[self.precision][self.rows[rows]]

    def tiles(self, rows: Ints) -> Tiles:
        return Tiles(self.gram.kernel, self.points(rows), self.resources)

    def block(self, rows: Ints) -> Floats:
        points = self.points(rows)
        with np.errstate(all="ignore"):
            return np.ascontiguousarray(self.gram.kernel.evaluate(Pairs(points, points)))

    def strip(self, rows: Ints) -> Strip:
        tiles = self.tiles(rows)
        return lambda columns, weights: tiles.weighted_sums(self.points(columns), weights)

    def in_float64(self) -> SymmetricMatrix:
        return self.gram.matrix(self.rows, self.resources, "float64")
