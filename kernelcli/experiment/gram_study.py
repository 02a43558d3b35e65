"""A Gram matrix to look at: a corner of it, its diagnostics, and all of it in blocks."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from kernelcli.arrays import Floats, Ints, format_bytes
from kernelcli.config import Config
from kernelcli.errors import InputError, warn
from kernelcli.experiment.advice import warn_of_learning
from kernelcli.experiment.defaults import load_data
from kernelcli.experiment.preparation import prepare_for_analysis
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
    """With `whole`, centring uses every row; otherwise it uses the sample, so that no more is built."""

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
    ) -> None:
        self.resources = resources
        self.centred = centre and not distances  # Distances ignore the origin.
        self.distances = distances
        config, self.data = load_data(config, "analysis")
        self.config = config
        rows = self.data.train
        if sort and rows.y is None:
            warn("--sort has no labels to sort by; name their column with --target")
        elif sort and rows.y is not None:
            rows = rows.take(np.argsort(rows.y, kind="stable"))
        self.rows = rows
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
        rows = np.arange(min(count, len(self.rows)))
        if (needed := _BYTES_TO_SHOW * len(rows) ** 2) > self.resources.memory:
            raise InputError(
                f"showing {len(rows):,} rows needs {format_bytes(needed)}; write them with --out K.npy"
            )
        block = exact_block(self.kernel, self.prepared.x, rows)
        return self._viewed(block, 0, self._offsets(rows, block.diagonal()))

    def row_blocks(self, progress: Progress = no_progress) -> Iterator[Floats]:
        if len(self.rows) <= len(self.sample):
            yield self.corner(len(self.rows))
            return
        offsets = self._offsets(np.arange(len(self.rows)), self._gram.diagonal)
        start = 0
        for block in self._gram.row_blocks(self.resources):
            np.fill_diagonal(block[:, start:], self._gram.diagonal[start : start + len(block)])
            yield self._viewed(block, start, offsets)
            start += len(block)
            progress(start / len(self.rows))

    def _offsets(self, rows: Ints, diagonal: Floats) -> Floats:
        """Centring and distances both subtract one number for the row and one for the column."""
        if self.centred:
            return self._means(rows) - self._means(self.centred_on).mean() / 2
        return diagonal / 2

    def _viewed(self, block: Floats, start: int, offsets: Floats) -> Floats:
        if not self.centred and not self.distances:
            return block
        block = block - offsets[start : start + len(block), None] - offsets
        return np.sqrt(np.maximum(-2 * block, 0)) + 0.0 if self.distances else block
