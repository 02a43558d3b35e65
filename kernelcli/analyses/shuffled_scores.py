"""Scores a model on held-out rows in which one column has been shuffled.

The `pool` is all the held-out rows, over which a column is shuffled. A scorer scores the rows at `indices` in it.
"""

import threading
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct, structs

from kernelcli.datasets import Dataset
from kernelcli.evaluation.metrics import Scores
from kernelcli.kernels.changed_pairs import MOST_SHRINKAGE, ChangedPairs
from kernelcli.kernels.pairs import Pairs
from kernelcli.matrices.tiles import slices
from kernelcli.models import TrainedModel
from kernelcli.models.weights import Weights
from kernelcli.solvers.budget import Progress, Tally, no_progress
from kernelcli.system.arrays import Floats, Ints, Matrix, is_sparse, to_dense
from kernelcli.system.resources import Resources, single_threaded_blas

# With fewer columns, the core computes a kernel value about as fast as NumPy updates one.
_UPDATED_FROM_COLUMNS = 64
_LEAST_DENSITY = 0.1  # Sparser rows are predicted quickly as they are.
_MOST_IN_A_BATCH = 256
_TILE_ENTRIES = 100_000
_LEAST_TILE_ROWS = 16
# The copies that are alive at once: of the rows, as they are preprocessed; of a tile, for each part of the kernel;
# and of the decision values, as they become probabilities and votes.
_ROW_COPIES = 4
_TILE_COPIES = 10
_DECISION_COPIES = 10


class Shuffle(Struct, frozen=True):
    """One permutation of one input column."""

    column: int
    donors: Ints  # For each scored row, the row of the pool whose value it takes.


class PredictingScorer:
    """Scores each shuffle by predicting the changed rows from scratch, which works for any model."""

    batch_size = 1

    def __init__(self, model: TrainedModel, pool: Dataset, indices: Ints, resources: Resources) -> None:
        self._model = model
        self._rows = pool.take(indices)
        self._resources = resources
        self._pool = pool.x.tocsc() if is_sparse(pool.x) else pool.x
        self._x = self._rows.x.tocsc() if is_sparse(pool.x) else self._rows.x.copy()

    def unshuffled(self) -> Scores | None:
        return self._model.score(self._rows, self._resources)

    def scores(self, batch: Sequence[Shuffle], progress: Progress) -> Iterator[Scores | None]:
        for shuffle in batch:
            column = shuffle.column
            values = to_dense(self._pool[:, column : column + 1])[shuffle.donors, 0]
            x = _with_column(self._x, column, values)
            yield self._model.score(structs.replace(self._rows, x=x), self._resources, progress)
            if not is_sparse(x):
                x[:, column] = self._rows.x[:, column]


def _with_column(x: Matrix, column: int, values: Floats) -> Matrix:
    """Return `x` with one column replaced. A dense matrix is changed in place; a CSC matrix is copied into CSR."""
    if not is_sparse(x):
        x[:, column] = values
        return x
    rows = np.flatnonzero(values).astype(x.indices.dtype)
    start, stop = x.indptr[column : column + 2]
    starts = x.indptr.copy()
    starts[column + 1 :] += len(rows) - (stop - start)
    data = np.concatenate([x.data[:start], values[rows], x.data[stop:]])
    indices = np.concatenate([x.indices[:start], rows, x.indices[stop:]])
    return type(x)((data, indices, starts), x.shape).tocsr()


class UpdatingScorer:
    """Scores each shuffle by updating only the shuffled column's terms in the kernel's sums over columns.

    The other columns then add nothing to the cost of a shuffle. Preprocessing treats each column separately, so the
    pool is preprocessed once, and a shuffle moves the features that came from its column.
    """

    def __init__(self, model: TrainedModel, pool: Dataset, indices: Ints, resources: Resources) -> None:
        self._model = model
        self._rows = pool.without_features().take(indices)
        self._resources = resources
        preprocessor = model.preprocessor
        self._pool = to_dense(preprocessor.transform(pool, memory=resources.memory))
        self._indices = indices
        self._sources = model.kernel.points(to_dense(model.vectors_as_wide_as(self._pool)))
        # An indicator of missing values moves with its column.
        self._inputs = np.append(np.arange(preprocessor.n_inputs), preprocessor.indicated)[
            preprocessor.feature_inputs()
        ]
        shuffle_bytes = 8 * len(indices) * (len(model.fit.bias) + 1)  # Its decision values and its donors.
        self.batch_size = max(1, min(resources.memory // 4 // shuffle_bytes, _MOST_IN_A_BATCH))

    @staticmethod
    def suits(model: TrainedModel, pool: Dataset, indices: Ints, resources: Resources) -> bool:
        """Return whether this scorer applies: the rows must be wide vectors that fit in memory as a dense array."""
        x, n_vectors = pool.x, model.vectors.shape[0]
        if pool.objects or model.uses_fourier_features or resources.device or not n_vectors:
            return False
        if x.shape[1] < _UPDATED_FROM_COLUMNS or (
            is_sparse(x) and x.nnz < _LEAST_DENSITY * len(pool) * x.shape[1]
        ):
            return False
        width = model.preprocessor.width + x.shape[1] - model.preprocessor.n_inputs
        outputs = len(model.fit.bias)
        numbers = (
            _ROW_COPIES * (len(pool) + n_vectors) * width
            + (_DECISION_COPIES * len(indices) + width) * outputs
        )
        # Half of the memory is for these arrays, a quarter for the tiles, and a quarter for a batch's decision values.
        return (
            8 * numbers <= resources.memory // 2
            and _LEAST_TILE_ROWS * _tile_row_bytes(model) <= resources.memory // 4
        )

    def unshuffled(self) -> Scores | None:
        """Score the unchanged rows by the same arithmetic as a shuffle, so that an unused column loses exactly 0."""
        return next(self.scores([Shuffle(0, self._indices)], no_progress))

    def scores(self, batch: Sequence[Shuffle], progress: Progress) -> Iterator[Scores | None]:
        model = self._model
        with single_threaded_blas(), np.errstate(all="ignore"):
            decisions = (
                self._linear_decisions(batch)
                if model.kernel.is_plainly_linear
                else self._kernel_decisions(batch, progress)
            )
        for decision in decisions:
            predictions = model.spec.interpret(model.fit, model.kernel.finite(decision))
            yield model.spec.score(model.in_target_units(predictions), self._rows)

    def _features_of(self, shuffle: Shuffle) -> Ints:
        return np.flatnonzero(self._inputs == shuffle.column)

    def _linear_decisions(self, batch: Sequence[Shuffle]) -> list[Floats]:
        """Return the decision values for each shuffle, by updating w·x + b."""
        fit = self._model.fit
        w = Weights.of(fit, self._sources.x).values
        x = self._pool[self._indices]
        before = x @ w + fit.bias
        decisions = []
        for shuffle in batch:
            features = self._features_of(shuffle)
            values = self._pool[np.ix_(shuffle.donors, features)]
            decision = before + (values - x[:, features]) @ w[features]
            # An update that cancels most of a value leaves mostly rounding error, so those rows are recomputed.
            shrunk = np.flatnonzero((np.abs(before) > MOST_SHRINKAGE * np.abs(decision)).any(axis=1))
            recomputed = x[shrunk]
            recomputed[:, features] = values[shrunk]
            decision[shrunk] = recomputed @ w + fit.bias
            decisions.append(decision)
        return decisions

    def _kernel_decisions(self, batch: Sequence[Shuffle], progress: Progress) -> list[Floats]:
        """Return the decision values for each shuffle, by updating kernel values.

        The rows are taken a tile at a time, and a tile's sums over all columns are computed once for the batch.
        """
        fit, sources = self._model.fit, self._sources
        decisions = [np.tile(fit.bias, (len(self._indices), 1)) for _ in batch]
        blocks = list(fit.blocks.each())
        row_bytes = _tile_row_bytes(self._model)
        tile_rows = max(_LEAST_TILE_ROWS, _TILE_ENTRIES // len(sources))
        resources = self._resources.with_memory(self._resources.memory // 4)
        tiles = slices(len(self._indices), min(tile_rows, resources.memory // row_bytes))
        tally = Tally(len(tiles), progress)
        lock = threading.Lock()

        def decide(tile: int, share: Resources) -> None:
            span = tiles[tile]
            before = Pairs(sources, sources.beside(self._pool[self._indices[span]]))
            x = before.right.x.copy()
            for done, (shuffle, decision) in enumerate(zip(batch, decisions, strict=True), 1):
                share.check_cancelled()
                features = self._features_of(shuffle)
                x[:, features] = self._pool[np.ix_(shuffle.donors[span], features)]
                with np.errstate(all="ignore"):
                    values = self._model.kernel.evaluate(ChangedPairs(before, sources.beside(x), features))
                    for vectors, outputs in blocks:
                        decision[span, outputs] += values[vectors].T @ fit.coefficients[vectors]
                x[:, features] = before.right.x[:, features]
                with lock:
                    tally.advance(tile, done / len(batch))

        resources.map(decide, range(len(tiles)), least_memory=tile_rows * row_bytes)
        return decisions


def _tile_row_bytes(model: TrainedModel) -> int:
    """Return the working memory that one row of a tile takes."""
    return 8 * _TILE_COPIES * sum(model.vectors.shape) * sum(1 for _ in model.kernel.walk())


def scorer_for(
    model: TrainedModel, pool: Dataset, indices: Ints, resources: Resources
) -> PredictingScorer | UpdatingScorer:
    """Return the faster `UpdatingScorer` where it applies, and otherwise a `PredictingScorer`."""
    kind = UpdatingScorer if UpdatingScorer.suits(model, pool, indices, resources) else PredictingScorer
    return kind(model, pool, indices, resources)
