"""The analysis behind `gram`: a corner of the Gram matrix, its diagnostics, and the whole matrix in blocks."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from kernelcli.analyses.inputs import prepare_analysis
from kernelcli.config import KernelConfig
from kernelcli.datasets import Dataset
from kernelcli.experiment.advice import warn_of_learning
from kernelcli.kernels import Kernel
from kernelcli.matrices.cross import CrossGram
from kernelcli.matrices.diagnostics import Spectrum, degeneracy, exact_block, suitability
from kernelcli.matrices.low_rank.product import ProductOfFeatures
from kernelcli.matrices.low_rank.quality import Quality, quality
from kernelcli.matrices.tiled import Gram
from kernelcli.matrices.tiles import tiles_for
from kernelcli.solvers.budget import Progress, no_progress
from kernelcli.system.arrays import Floats, Ints, Matrix, format_bytes
from kernelcli.system.errors import InputError, MemoryLimitError, warn
from kernelcli.system.resources import Resources, block_limit

DIAGNOSED_ROWS = 1000
_LARGEST_ENTRY = 1e300  # With larger entries, sums and eigenvalues overflow.
_BYTES_TO_SHOW = 32  # Showing a matrix takes four float64 arrays of its size.


def diagnosed_matrix(kernel: Kernel, x: Matrix, sample: Ints) -> Floats:
    """Return the Gram matrix of a sample of the rows, with a warning if it is nearly constant or the identity."""
    matrix = exact_block(kernel, x, sample)
    if np.abs(matrix).max() > _LARGEST_ENTRY:
        kernel.finite(np.array(np.inf))  # Raises the kernel's own error for an overflow.
    if problem := degeneracy(matrix):
        warn(problem)
    return matrix


class GramStudy:
    """The Gram matrix of a kernel on one data set, with diagnostics from a sample of at most `sample` rows.

    `sort` orders the rows by their target. `centre` centres them in feature space, and `distances` shows their
    distances in that space in place of kernel values. The centre is the mean of all the training rows, and so takes
    every kernel value, a tile at a time. The diagnostics centre the sample on its own mean.

    With `test_rows`, the matrix is test rows × training rows if the data has test rows. The diagnostics always
    describe the training rows, since only their matrix is square.
    """

    def __init__(
        self,
        config: KernelConfig,
        resources: Resources,
        *,
        sort: bool = False,
        centre: bool = False,
        distances: bool = False,
        sample: int = DIAGNOSED_ROWS,
        test_rows: bool = True,
    ) -> None:
        self.resources = resources
        self.centred = centre and not distances  # Centring does not change distances.
        self.distances = distances
        self.config, self.data, self.prepared = prepare_analysis(config, resources, sort)
        self.rows = rows = self.data.train
        self.test = self.data.test if test_rows else None
        if self.test is not None and distances and not self.data.layout.has_features:
            raise InputError("--distances: needs K(x,x) of each test row, which a precomputed matrix lacks")
        self.kernel = self.kernel_as_used = self.prepared.kernel
        warn_of_learning(self.prepared)

        self.approximation: Quality | None = None
        if (wanted := config.approximation) is not None:
            basis = wanted.basis(self.kernel, self.prepared.source(config.seed), resources)
            self.approximation = quality(wanted, basis, self.kernel, self.prepared.x, config.seed, resources)
            self.kernel_as_used = ProductOfFeatures(_features=basis.features)

        self.sample: Ints = np.arange(len(rows))
        sample = min(sample, max(DIAGNOSED_ROWS // 10, block_limit(resources.memory)))
        if len(rows) > sample:
            # The sample is drawn by row number, so that sorting does not change it.
            chosen = np.random.default_rng(config.seed).choice(len(rows), sample, replace=False)
            self.sample = np.sort(np.argsort(rows.row_numbers)[chosen])

        plain = diagnosed_matrix(self.kernel_as_used, self.prepared.x, self.sample)
        means = plain.mean(axis=0)
        self.sample_matrix = plain - means - means[:, None] + means.mean() if centre else plain
        self.spectrum = Spectrum(self.sample_matrix, float(np.abs(plain).max()) if centre else 0.0)
        targets = self.prepared.dataset.y
        labels = None if targets is None else targets[self.sample]
        self.suitability = suitability(self.sample_matrix, labels, rows.classes is not None)
        if not self.spectrum.psd:
            warn("the Gram matrix is not positive semi-definite, so this is no valid kernel on this data")

    @property
    def matrix_rows(self) -> Dataset:
        """The data rows that are the matrix's rows. Its columns are always the training rows."""
        return self.rows if self.test is None else self.test

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.matrix_rows), len(self.rows)

    @cached_property
    def _cross(self) -> CrossGram:
        assert self.test is not None
        x = self.prepared.preprocessor.transform(self.test, memory=self.resources.memory)
        return CrossGram(self.kernel_as_used, self.prepared.x, x, self.resources)

    @cached_property
    def _gram(self) -> Gram:
        return Gram(self.kernel_as_used, self.prepared.x)

    def _means(self, rows: Ints) -> Floats:
        """Return the mean kernel value of each of these training rows with all of them."""
        points = self._gram.points["float64"]
        count = len(self.rows)
        tiles = tiles_for(self.kernel_as_used, points[rows], self.resources)
        return tiles.weighted_sums(points, np.full(count, 1 / count))

    def corner(self, count: int) -> Floats:
        """Return the first `count` rows and columns, centred or as distances if the study asks for that."""
        height, width = (min(count, size) for size in self.shape)
        if (needed := _BYTES_TO_SHOW * height * width) > self.resources.memory:
            raise InputError(
                f"showing {height:,} rows needs {format_bytes(needed)}; write them with --out K.npy"
            )
        if self.test is not None:
            return np.vstack(list(self._test_blocks(height, width)))
        rows = np.arange(height)
        block = exact_block(self.kernel_as_used, self.prepared.x, rows)
        offsets = self._offsets(rows, block.diagonal())
        return self._apply_offsets(block, offsets, offsets)

    def row_blocks(self, progress: Progress = no_progress) -> Iterator[Floats]:
        """Yield the whole matrix, a few rows at a time."""
        done = 0
        for block in self._training_blocks() if self.test is None else self._test_blocks(*self.shape):
            yield block
            done += len(block)
            progress(done / len(self.matrix_rows))

    def whole_matrix(self) -> Floats:
        """Return the whole matrix as one array, if it fits in the working memory."""
        if (needed := 8 * self.shape[0] * self.shape[1]) > self.resources.memory:
            problem = f"the whole matrix takes {format_bytes(needed)}"
            raise MemoryLimitError("", f"{problem}; raise --memory, or write it to a file with --out")
        matrix = np.empty(self.shape)
        start = 0
        for block in self.row_blocks():
            matrix[start : start + len(block)] = block
            start += len(block)
        return matrix

    def _training_blocks(self) -> Iterator[Floats]:
        if len(self.rows) <= len(self.sample):
            yield self.corner(len(self.rows))
            return
        offsets = self._offsets(np.arange(len(self.rows)), self._gram.diagonal)
        start = 0
        for block in self._gram.row_blocks(self.resources):
            np.fill_diagonal(block[:, start:], self._gram.diagonal[start : start + len(block)])
            yield self._apply_offsets(block, offsets[start : start + len(block)], offsets)
            start += len(block)

    def _test_blocks(self, height: int, width: int) -> Iterator[Floats]:
        """Yield the first `height` test rows against the first `width` training rows, in blocks.

        Test rows are centred on the mean of the training rows, as a model would centre them.
        """
        columns = np.arange(width)
        column_offsets = self._offsets(
            columns, self.kernel_as_used.diagonal(self._gram.points["float64"][columns])
        )
        for span in self._cross.spans(height, width):
            block = self._cross.block(span, width)
            if self.centred:
                row_offsets = self._cross.means(span) - self._grand_mean / 2
            else:
                row_offsets = (
                    self._cross.self_similarities(span) / 2 if self.distances else np.zeros(len(block))
                )
            yield self._apply_offsets(block, row_offsets, column_offsets)

    @cached_property
    def _grand_mean(self) -> float:
        return float(self._means(np.arange(len(self.rows))).mean())

    def _offsets(self, rows: Ints, diagonal: Floats) -> Floats:
        """Return the offset of each of these training rows for `_apply_offsets`. `diagonal` is their K(x,x)."""
        if self.centred:
            return self._means(rows) - self._grand_mean / 2
        return diagonal / 2

    def _apply_offsets(self, block: Floats, row_offsets: Floats, column_offsets: Floats) -> Floats:
        """Centre a block or turn it into distances. Both subtract one offset for the row and one for the column."""
        if not self.centred and not self.distances:
            return block
        block = block - row_offsets[:, None] - column_offsets
        return np.sqrt(np.maximum(-2 * block, 0)) + 0.0 if self.distances else block
