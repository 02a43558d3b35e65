"""A finished model: preprocessing, kernel, support vectors and coefficients, ready for new rows."""

from typing import Any

import numpy as np
from msgspec import Struct

from kernelcli import metrics
from kernelcli.arrays import Floats, Ints, Matrix, is_sparse, to_dense
from kernelcli.datasets import Dataset, Layout, Preprocessor
from kernelcli.gram.blocks import Tiles, quickest_form, spans
from kernelcli.kernels import Kernel
from kernelcli.kernels.features import NoFeatureMapError
from kernelcli.kernels.points import to_sparse
from kernelcli.models.base import Fit, Machine, Predictions, Progress, no_progress
from kernelcli.resources import Resources, single_threaded_blas

_MOST_FEATURES_FOR_W = 200


class Scores(Struct, frozen=True):
    metrics: metrics.Metrics
    confusion: Ints | None = None
    classes: list[str] | None = None


class Model(Struct, frozen=True, kw_only=True, eq=False):
    machine: Machine
    kernel: Kernel
    fit: Fit
    vectors: Matrix  # The support vectors, preprocessed.
    row_numbers: Ints  # Theirs, in the training file.
    labels: Any  # Theirs: class codes, values, or None.
    layout: Layout
    preprocessor: Preprocessor

    @property
    def classes(self) -> list[str] | None:
        return self.layout.classes if self.fit.n_classes else None

    def predict(
        self, dataset: Dataset, resources: Resources, progress: Progress = no_progress
    ) -> Predictions:
        rows_at_once = max(256, min(resources.memory // 4, 100_000_000) // (8 * self._row_size(dataset)))
        pieces = []
        for span in spans(len(dataset), rows_at_once):
            x = self.preprocessor.transform(dataset.take(span), memory=resources.memory)
            pieces.append(self.predict_rows(x, resources))
            progress(span.stop / len(dataset))
        if len(pieces) == 1:
            return pieces[0]
        fields = (name for name in Predictions.__struct_fields__ if getattr(pieces[0], name) is not None)
        return Predictions(
            **{name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in fields}
        )

    def predict_rows(self, x: Matrix, resources: Resources) -> Predictions:
        """For rows that are already preprocessed."""
        return self.machine.interpret(self.fit, self.decide(x, resources))

    def _row_size(self, dataset: Dataset) -> int:
        stays_sparse = is_sparse(dataset.x) and is_sparse(self.vectors)
        return len(self.fit.bias) + (
            dataset.x.nnz // len(dataset) if stays_sparse else self.preprocessor.n_features
        )

    def decide(self, x: Matrix, resources: Resources) -> Floats:
        """The decision values of preprocessed rows."""
        sources = self.kernel.points(quickest_form(self.kernel, self.vectors_beside(x)))
        with single_threaded_blas():
            tiles = Tiles(self.kernel, sources.beside(x), resources)
            decision = self.fit.decide(
                x.shape[0], lambda span, weights: tiles.products(sources[span], weights)
            )
        return self.kernel.finite(decision)

    def vectors_beside(self, x: Matrix) -> Matrix:
        """The support vectors, with zeros for any features that only the new rows have."""
        vectors, extra = self.vectors, x.shape[1] - self.vectors.shape[1]
        if not extra or self.layout.precomputed:
            return vectors
        if not is_sparse(vectors) and not is_sparse(x):
            return np.pad(vectors, ((0, 0), (0, extra)))
        vectors = vectors if is_sparse(vectors) else to_sparse(vectors)
        return type(vectors)((vectors.data, vectors.indices, vectors.indptr), (vectors.shape[0], x.shape[1]))

    def feature_weights(self) -> Floats | None:
        """w = Σ coefficientᵢ·Φ(xᵢ), a column an output: for the linear kernel, and wherever Φ is small."""
        if self.kernel.name == "linear" and self.kernel.columns is None:
            return to_dense(self.vectors.T @ self.fit.by_output())
        try:
            phi = self.kernel.feature_map(self.vectors.shape[1])
        except NoFeatureMapError:
            return None
        if phi.dimension > _MOST_FEATURES_FOR_W and self.kernel.name != "linear":
            return None
        if not len(self.row_numbers):
            return np.zeros((phi.dimension, len(self.fit.bias)))
        with np.errstate(all="ignore"):
            return phi.build(self.vectors).T @ self.fit.by_output()


def score(predictions: Predictions, dataset: Dataset, ranking: bool = True) -> Scores | None:
    """Metrics over the rows that have a target; None if none has."""
    if dataset.y is None:
        return None
    truth: Any = dataset.y
    known = truth >= 0 if dataset.classes is not None else ~np.isnan(truth)
    if not known.any():
        return None
    if dataset.classes is None:
        return Scores(metrics.regression_metrics(truth[known], predictions.values[known]))
    assert predictions.scores is not None
    confusion = metrics.confusion_matrix(truth[known], predictions.values[known], len(dataset.classes))
    found = metrics.label_metrics(confusion, binary=predictions.scores.shape[1] == 2)
    if ranking:
        found |= metrics.ranking_metrics(truth[known], predictions.scores[known])
    if predictions.probabilities is not None:
        found |= metrics.probability_metrics(truth[known], predictions.probabilities[known])
    return Scores(found, confusion, dataset.classes)
