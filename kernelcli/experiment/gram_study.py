"""A Gram matrix to look at: a corner of it, its diagnostics, and all of it in blocks."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from kernelcli.arrays import Floats, Ints, format_bytes
from kernelcli.config import Config
from kernelcli.datasets import Dataset
from kernelcli.errors import InputError, warn
from kernelcli.experiment.advice import warn_of_learning
from kernelcli.experiment.defaults import load_data
from kernelcli.experiment.preparation import prepare_for_analysis
from kernelcli.gram.cross import CrossGram
from kernelcli.gram.diagnostics import Spectrum, degeneracy, exact_block, suitability
from kernelcli.gram.low_rank.quality import Quality, quality
from kernelcli.gram.tiled import Gram
from kernelcli.gram.tiles import tiles_for
from kernelcli.resources import Resources, block_limit
from kernelcli.solvers.budget import Progress, no_progress

DIAGNOSED_ROWS = 1000
_LARGEST_ENTRY = 1e300  # Beyond it, sums and eigenvalues overflow.
_BYTES_TO_SHOW = 32  # For each entry: four arrays of float64.


class GramStudy:
    """With `whole`, centring uses every row; otherwise it uses the sample, so that no more is built.

    With `test_rows`, the matrix is test rows × training rows if the data has any. The diagnostics are always those
    of the training rows, since only their matrix is square.
    """

    def __init__(
        self,
        config: Config,
        resources: Resources,
        *,
        sort: bool = False,
        centre: bool = False,
        distances: bool = False,
        sample: int = DIAGNOSED_ROWS,
        whole: bool = False,
        test_rows: bool = True,
    ) -> None:
        self.resources = resources
        self.centred = centre and not distances  # Distances ignore the origin.
        self.distances = distances
        config, self.data = load_data(config, "analysis")
        self.config = config
        rows = self.data.train
        if sort and rows.y is None:
            raise InputError("--sort: has no labels to sort by; name their column with --target")
        self.rows = rows = _by_class(rows) if sort else rows
        self.test = self.data.test if test_rows else None
        if self.test is not None and sort:
            self.test = _by_class(self.test)
        if self.test is not None and distances and not self.data.layout.has_features:
            raise InputError("--distances: needs K(x,x) of each test row, which a precomputed matrix lacks")
        self.prepared = prepare_for_analysis(config, rows, resources)
        self.kernel = self.prepared.kernel
        warn_of_learning(self.prepared)

        self.approximation: Quality | None = None
        if (wanted := config.approximation) is not None:
            basis = wanted.basis(self.kernel, self.prepared.source(config.seed), resources)
            self.approximation = quality(wanted, basis, self.kernel, self.prepared.x, config.seed, resources)

        self.sample: Ints = np.arange(len(rows))
        sample = min(sample, max(DIAGNOSED_ROWS // 10, block_limit(resources.memory)))
        if len(rows) > sample:  # Chosen by row number, so that sorting does not change it.
            chosen = np.random.default_rng(config.seed).choice(len(rows), sample, replace=False)
            self.sample = np.sort(np.argsort(rows.row_numbers)[chosen])
        self.centred_on: Ints = np.arange(len(rows)) if whole else self.sample

        plain = exact_block(self.kernel, self.prepared.x, self.sample)
        if np.abs(plain).max() > _LARGEST_ENTRY:
            self.kernel.finite(np.array(np.inf))  # Raises the kernel's own error for an overflow.
        if problem := degeneracy(plain):
            warn(problem)
        means = plain.mean(axis=0)
        self.sample_matrix = plain - means - means[:, None] + means.mean() if centre else plain
        self.spectrum = Spectrum(self.sample_matrix, float(np.abs(plain).max()) if centre else 0.0)
        labels = None if rows.y is None else rows.y[self.sample]
        self.suitability = suitability(self.sample_matrix, labels, rows.classes is not None)
        if not self.spectrum.psd:
            warn("the Gram matrix is not positive semi-definite, so this is no valid kernel on this data")

    @property
    def matrix_rows(self) -> Dataset:
        """The columns are always the training rows."""
        return self.rows if self.test is None else self.test

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.matrix_rows), len(self.rows)

    @cached_property
    def _cross(self) -> CrossGram:
        assert self.test is not None
        x = self.prepared.preprocessor.transform(self.test, memory=self.resources.memory)
        return CrossGram(self.kernel, self.prepared.x, x, self.resources)

    @cached_property
    def _gram(self) -> Gram:
        return Gram(self.kernel, self.prepared.x)

    def _means(self, rows: Ints) -> Floats:
        points = self._gram.points["float64"]
        count = len(self.centred_on)
        tiles = tiles_for(self.kernel, points[rows], self.resources)
        return tiles.weighted_sums(points[self.centred_on], np.full(count, 1 / count))

    def corner(self, count: int) -> Floats:
        """The first `count` rows and columns, centred or as distances if so asked."""
        height, width = (min(count, size) for size in self.shape)
        if (needed := _BYTES_TO_SHOW * height * width) > self.resources.memory:
            raise InputError(
                f"showing {height:,} rows needs {format_bytes(needed)}; write them with --out K.npy"
            )
        if self.test is not None:
            return np.vstack(list(self._test_blocks(height, width)))
        rows = np.arange(height)
        block = exact_block(self.kernel, self.prepared.x, rows)
        offsets = self._offsets(rows, block.diagonal())
        return self._viewed(block, offsets, offsets)

    def row_blocks(self, progress: Progress = no_progress) -> Iterator[Floats]:
        """The whole matrix, a few rows at a time."""
        done = 0
        for block in self._training_blocks() if self.test is None else self._test_blocks(*self.shape):
            yield block
            done += len(block)
            progress(done / len(self.matrix_rows))

    def _training_blocks(self) -> Iterator[Floats]:
        if len(self.rows) <= len(self.sample):
            yield self.corner(len(self.rows))
            return
        offsets = self._offsets(np.arange(len(self.rows)), self._gram.diagonal)
        start = 0
        for block in self._gram.row_blocks(self.resources):
            np.fill_diagonal(block[:, start:], self._gram.diagonal[start : start + len(block)])
            yield self._viewed(block, offsets[start : start + len(block)], offsets)
            start += len(block)

    def _test_blocks(self, height: int, width: int) -> Iterator[Floats]:
        """Test rows are centred on the mean of the training rows, as a model would see them."""
        columns = np.arange(width)
        of_columns = self._offsets(columns, self.kernel.diagonal(self._gram.points["float64"][columns]))
        for span in self._cross.spans(height, width):
            block = self._cross.block(span, width)
            if self.centred:
                of_rows = self._cross.means(span, self.centred_on) - self._grand_mean / 2
            else:
                of_rows = self._cross.self_similarities(span) / 2 if self.distances else np.zeros(len(block))
            yield self._viewed(block, of_rows, of_columns)

    @cached_property
    def _grand_mean(self) -> float:
        return float(self._means(self.centred_on).mean())

    def _offsets(self, rows: Ints, diagonal: Floats) -> Floats:
        """Centring and distances both subtract one number for the row and one for the column."""
        if self.centred:
            return self._means(rows) - self._grand_mean / 2
        return diagonal / 2

    def _viewed(self, block: Floats, of_rows: Floats, of_columns: Floats) -> Floats:
        if not self.centred and not self.distances:
            return block
        block = block - of_rows[:, None] - of_columns
        return np.sqrt(np.maximum(-2 * block, 0)) + 0.0 if self.distances else block


def _by_class(rows: Dataset) -> Dataset:
    return rows if rows.y is None else rows.take(np.argsort(rows.y, kind="stable"))
