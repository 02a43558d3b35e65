"""The covariance of some rows' targets, amplitude·K + noise/weight, which both objectives factor and differentiate."""

from collections.abc import Callable, Hashable

import numpy as np

from kernelcli.kernels.gradients import Gradients
from kernelcli.kernels.pairs import CachingPairs
from kernelcli.kernels.parameters import with_values
from kernelcli.learning.starts import SearchSpace
from kernelcli.matrices.tiles import slices
from kernelcli.solvers.linear.dense import Cholesky, cholesky_with_jitter
from kernelcli.system.arrays import Floats, Matrix
from kernelcli.system.resources import check_deadline

_TILE_ROWS = 200
_RECALLED_UP_TO_ROWS = 1500  # With more rows, tiles are not kept, and are computed again for the gradient.
_RECALLED_COPIES = 3  # The kept tiles take this many whole matrices of memory for each part of the kernel.
# Float32 is used for a large matrix whose condition number is known to be below this limit.
_FLOAT32_FROM_ROWS = 400
_FLOAT32_CONDITION = 1e6
_FLOAT32_FLOOR = 1e-10  # Adding this share of the noise to every entry keeps slow subnormal numbers out.


class Covariance:
    """The covariance at one point of a search space at a time. Only the tiles of its upper triangle are formed."""

    def __init__(self, space: SearchSpace, x: Matrix, weights: Floats, memory: int) -> None:
        self._space = space
        self._weights = weights
        self._gradients = Gradients(space.parameters)
        self._points = space.kernel.points(x)
        count = len(weights)
        pieces = slices(count, _TILE_ROWS)
        self._tiles = [(rows, columns) for at, rows in enumerate(pieces) for columns in pieces[at:]]
        # Every step reuses this memory, since fresh memory is slow to touch.
        self._memory = np.zeros(count * count)
        recalled_bytes = self._memory.nbytes * (2 + _RECALLED_COPIES * sum(1 for _ in space.kernel.walk()))
        self._recalls = count <= _RECALLED_UP_TO_ROWS and recalled_bytes <= memory
        # The parts of the kernel that have no free parameter are evaluated once, for all steps.
        self._fixed = frozenset(self._gradients.fixed_parts(space.kernel) if self._recalls else ())
        self._fixed_values: list[dict[Hashable, Floats]] = [{} for _ in self._tiles]
        self._recalled: dict[int, CachingPairs] = {}

    def factor_at(self, point: Floats, may_round: bool = False) -> Cholesky:
        """Move to this point, and return the covariance's factor. With `may_round`, that may be in float32."""
        *values, self._amplitude, noise = self._space.values_at(point)
        self._kernel = kernel = with_values(self._space.kernel, self._space.parameters, values)
        self._points = self._points.for_another_kernel()
        self._variances = noise / self._weights
        count, least = len(self._weights), self._variances.min()
        is_rounded = (
            may_round
            and count >= _FLOAT32_FROM_ROWS
            and self._amplitude * kernel.diagonal(self._points).sum() <= _FLOAT32_CONDITION * least
        )
        entries = self._memory.view(np.float32) if is_rounded else self._memory
        matrix = entries[: count * count].reshape(count, count)

        def upper_triangle() -> Floats:
            for tile, spans in enumerate(self._tiles):
                check_deadline()
                # Freeing one tile at a time lets the next reuse its memory.
                self._recalled.pop(tile, None)
                np.multiply(kernel.finite(kernel.evaluate(self._pairs(tile))), self._amplitude, matrix[spans])
                if is_rounded:
                    matrix[spans] += np.float32(_FLOAT32_FLOOR * least)
            return matrix

        return cholesky_with_jitter(upper_triangle, self._variances)[0]

    def inverse(self, factor: Cholesky) -> Floats:
        """Return the whole inverse of the covariance. This overwrites its factor."""
        matrix = factor.upper_of_inverse()
        for rows, columns in self._tiles:
            tile = matrix[rows, columns]
            matrix[columns, rows] = np.triu(tile) + np.triu(tile, 1).T if rows == columns else tile.T
        return matrix

    def gradient(self, derivative: Callable[[slice, slice], Floats], in_scale: float) -> Floats:
        """Return an objective's gradient at the current point, from its derivative with respect to the covariance.

        `derivative` returns a tile of that symmetric matrix. `in_scale` is the objective's derivative with respect
        to the logarithm of a factor on the whole covariance, which is known without the matrix.
        """
        gradient = np.zeros(self._space.size)
        for tile, (rows, columns) in enumerate(self._tiles):
            if rows != columns and not self._space.parameters:
                continue
            weights = derivative(rows, columns)
            if rows == columns:
                gradient[-1] += weights.diagonal() @ self._variances[rows]
            factor = self._amplitude * (1 if rows == columns else 2)
            weights = np.multiply(weights, factor, dtype=np.float64)
            self._gradients.add(self._kernel, self._pairs(tile), weights, gradient)
        gradient[-2] = in_scale - gradient[-1]
        return gradient * self._space.steps * self._space.is_free

    def _pairs(self, tile: int) -> CachingPairs:
        if (pairs := self._recalled.get(tile)) is None:
            left, right = (self._points[span] for span in self._tiles[tile])
            pairs = CachingPairs(left, right, self._fixed, self._fixed_values[tile])
        return self._recalled.setdefault(tile, pairs) if self._recalls else pairs
