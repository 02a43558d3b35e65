"""Kernel values between two sets of rows, a tile at a time, on threads or on a GPU."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kernelcli.arrays import Floats, Matrix, is_sparse
from kernelcli.kernels import Kernel, Pairs
from kernelcli.kernels.device_pairs import DevicePairs
from kernelcli.kernels.points import Points
from kernelcli.resources import Resources

_TILE_BYTES = 1_000_000
_TILE_ROWS = 256
# A thread is worth waking for about this many multiply-adds.
_WORK_FOR_A_THREAD = 10_000_000
_DEVICE_TILE_ENTRIES = 2**25


def spans(count: int, most: int, multiple_of: int = 1) -> list[slice]:
    """Nearly equal slices of at most `most` items; their number is a multiple of `multiple_of` if it can be."""
    pieces = -(-count // (most * multiple_of)) * multiple_of
    step = max(1, -(-count // max(pieces, 1)))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def entry_cost(x: Matrix) -> float:
    """Roughly the multiply-adds in one kernel entry, counting the exponential as 25."""
    return 25 + (3 * x.nnz / max(x.shape[0], 1) if is_sparse(x) else x.shape[1])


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


class DeviceTiles:
    """The same on a GPU, where tiles are large. Arguments and results are on the host."""

    def __init__(self, kernel: Kernel, targets: Points, resources: Resources) -> None:
        self.kernel, self.targets, self.resources, self.device = kernel, targets, resources, resources.device

    def _tiles(self, sources: Points) -> Iterator[tuple[Any, slice, slice]]:
        entries = device_tile_entries(self.device)
        columns = max(1, min(len(self.targets), int(entries**0.5)))
        for span in spans(len(self.targets), columns):
            for rows in spans(len(sources), entries // columns):
                self.resources.check_cancelled()
                with np.errstate(all="ignore"):
                    yield (
                        self.kernel.evaluate(DevicePairs(sources[rows], self.targets[span], self.device)),
                        rows,
                        span,
                    )

    def weighted_sums(self, sources: Points, weights: Floats) -> Floats:
        return self.products(sources, weights[:, None])[:, 0]

    def products(self, sources: Points, weights: Floats) -> Floats:
        out, weights = self.device.xp.zeros((len(self.targets), weights.shape[1])), self.device.put(weights)
        for tile, rows, span in self._tiles(sources):
            out[span] += tile.T @ weights[rows]
        return self.device.get(out)

    def fill(self, sources: Points, out: Floats) -> Floats:
        for tile, rows, span in self._tiles(sources):
            out[rows, span] = self.device.get(tile)
        return out

    def on_card(self, sources: Points) -> Any:
        out = self.device.xp.empty((len(sources), len(self.targets)))
        for tile, rows, span in self._tiles(sources):
            out[rows, span] = tile
        return out


def device_tile_entries(device: Any) -> int:
    return max(256, min(_DEVICE_TILE_ENTRIES, device.memory // 512))


def tiles_for(kernel: Kernel, targets: Points, resources: Resources) -> Tiles | DeviceTiles:
    return (DeviceTiles if resources.device else Tiles)(kernel, targets, resources)
