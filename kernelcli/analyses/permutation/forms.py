"""Quadratic forms of Gram matrices, which are computed a strip of rows at a time and never stored."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np

from kernelcli.kernels import Kernel
from kernelcli.matrices.low_rank import Approximation
from kernelcli.matrices.low_rank.base import BasisRows
from kernelcli.matrices.tiles import slices, tiles_for
from kernelcli.system.arrays import Floats, Matrix
from kernelcli.system.resources import Resources

# Returns the explicit features of a span of rows.
FeatureMap: TypeAlias = Callable[[slice], Floats]

_STRIP_ROWS = 256
_FEATURE_ROWS = 2048
_BYTES_FOR_A_FEATURE_ROW = 50_000
_ROUNDING = 1e-13  # A variance of this share of the mean square is no more than rounding.


class ExactForms:
    """One kernel's exact Gram matrix. Only the strips on and above the diagonal are computed."""

    def __init__(self, kernel: Kernel, x: Matrix, resources: Resources) -> None:
        self._kernel, self._points, self._resources = kernel, kernel.points(x), resources
        self._count = x.shape[0]

    def _strips(self) -> Iterator[tuple[slice, Floats]]:
        """Yield each span of rows, and its kernel values with itself and all later rows."""
        height = max(1, min(_STRIP_ROWS, self._resources.memory // (80 * self._count)))
        for span in slices(self._count, height):
            tiles = tiles_for(self._kernel, self._points[span.start :], self._resources)
            strip = np.empty((span.stop - span.start, self._count - span.start))
            yield span, tiles.fill(self._points[span], strip)

    def times(self, weights: Floats) -> Floats:
        """Return K @ weights."""
        tiles = tiles_for(self._kernel, self._points, self._resources)
        return self._kernel.finite(tiles.symmetric_sums(weights))

    def forms(self, vectors: Floats, advance: Callable[[float], None]) -> Floats:
        """Return vᵀKv for each row v of `vectors`, as one row. `advance` is told each share of the work."""
        total = np.zeros(len(vectors))
        for span, strip in self._strips():
            strip[:, : len(strip)] /= 2
            with self._resources.blas():
                total += np.einsum("ij,ij->i", vectors[:, span.start :] @ strip.T, vectors[:, span])
            advance(len(strip) * (strip.shape[1] - len(strip) / 2) * 2 / self._count**2)
        return 2 * total[None]

    @cached_property
    def _offsets(self) -> Floats:
        """Centring subtracts one of these for the row and one for the column."""
        means = self.times(np.full(self._count, 1 / self._count))
        return means - means.mean() / 2

    @cached_property
    def diagonals(self) -> Floats:
        """The diagonal of the centred matrix, as one row."""
        return (self._kernel.diagonal(self._points) - 2 * self._offsets)[None]

    @property
    def is_constant(self) -> bool:
        return bool(np.abs(self.diagonals).max() <= _ROUNDING * np.abs(self._offsets).max())

    def hsic(self, other: "ExactForms") -> tuple[float, float]:
        """Return the HSIC and the CKA of this matrix and another one on the same rows."""
        sums = np.zeros(3)
        for (span, first), (_, second) in zip(self._strips(), other._strips(), strict=True):
            for strip, offsets in ((first, self._offsets), (second, other._offsets)):
                strip -= offsets[span, None]
                strip -= offsets[span.start :]
                strip[:, : len(strip)] *= 0.5**0.5  # The rest of the strip stands for its mirror image too.
            sums += np.vdot(first, second), np.vdot(first, first), np.vdot(second, second)
        return 2 * sums[0] / self._count**2, sums[0] / np.sqrt(sums[1]) / np.sqrt(sums[2])


class FactoredForms:
    """Several Gram matrices ΦΦᵀ, each given by a map to its features Φ. All their features share each product.

    With `normalised`, each matrix is divided by its entry in `norms`, so that their statistics can be compared.
    """

    def __init__(
        self, maps: Sequence[FeatureMap], count: int, resources: Resources, normalised: bool = False
    ) -> None:
        self._maps, self._count, self._resources, self._normalised = maps, count, resources, normalised
        self._spans = slices(count, min(_FEATURE_ROWS, resources.memory // _BYTES_FOR_A_FEATURE_ROW))

    @cached_property
    def _means(self) -> list[Floats]:
        return [
            sum(one(span).sum(axis=0) for span in self._spans) / np.array(self._count) for one in self._maps
        ]

    def _centred(self, index: int) -> Iterator[Floats]:
        return (self._maps[index](span) - self._means[index] for span in self._spans)

    def _covariance(self, index: int) -> Floats:
        return sum(block.T @ block for block in self._centred(index)) / np.array(self._count)

    @cached_property
    def norms(self) -> Floats:
        """The root mean square of the entries of each centred matrix, or 0 if the matrix is constant."""
        norms = np.array([np.linalg.norm(self._covariance(index)) for index in range(len(self._maps))])
        return np.where(norms > [_ROUNDING * mean @ mean for mean in self._means], norms, 0.0)

    def _scaled(self, rows: Floats) -> Floats:
        return rows / np.where(self.norms > 0, self.norms, np.inf)[:, None] if self._normalised else rows

    def times(self, weights: Floats) -> Floats:
        """Return K @ weights for the first matrix."""
        features = self._maps[0]
        total = sum(weights[span] @ features(span) for span in self._spans)
        return np.concatenate([features(span) @ total for span in self._spans])

    def forms(self, vectors: Floats, advance: Callable[[float], None]) -> Floats:
        """Return vᵀKv, with a row for each matrix and a column for each row v of `vectors`."""
        starts = np.cumsum([0, *map(len, self._means)])
        sums = np.zeros((starts[-1], len(vectors)))
        with self._resources.blas():
            for span in self._spans:
                sums += np.hstack([one(span) for one in self._maps]).T @ vectors[:, span].T
                advance(1 / len(self._spans))
        return self._scaled(np.add.reduceat(np.square(sums, out=sums), starts[:-1]))

    @cached_property
    def diagonals(self) -> Floats:
        """The diagonal of each centred matrix."""
        rows = [
            np.concatenate([np.einsum("ij,ij->i", block, block) for block in self._centred(index)])
            for index in range(len(self._maps))
        ]
        return self._scaled(np.array(rows))

    @property
    def is_constant(self) -> bool:
        return not self.norms.any()

    def principal_components(self, most: int, least_share: float) -> Floats:
        """Return the rows' leading components under the first matrix, with a row for each component.

        A component is left out if its variance is under `least_share` of the first one's.
        """
        variances, directions = np.linalg.eigh(self._covariance(0))
        kept = directions[:, variances >= least_share * variances[-1]][:, -most:]
        return np.hstack([kept.T @ block.T for block in self._centred(0)])


Forms: TypeAlias = ExactForms | FactoredForms


def approximate_features(
    approximation: Approximation, kernel: Kernel, rows: BasisRows, resources: Resources
) -> FeatureMap:
    """Return the features of a low-rank approximation. It never sees what the rows are tested against."""
    basis = approximation.basis(kernel, rows, resources)
    return lambda span: kernel.finite(basis.features(rows.x[span]))
