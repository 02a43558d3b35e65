"""A trained model, which holds everything that is needed to predict new rows."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct, structs

from kernelcli.datasets import Dataset, Layout, Preprocessor
from kernelcli.evaluation.metrics import Scores
from kernelcli.kernels import Kernel
from kernelcli.kernels.features import NoFeatureMapError, feature_map
from kernelcli.kernels.points import Points
from kernelcli.kernels.rows import TrainingRows
from kernelcli.matrices.cross import with_width_of
from kernelcli.matrices.factored import is_large_and_linear
from kernelcli.matrices.low_rank import Approximation
from kernelcli.matrices.low_rank.base import Basis
from kernelcli.matrices.pairing import Pairing
from kernelcli.matrices.tiled import Gram, PointSets, point_sets, quickest_layout
from kernelcli.models.abilities import PredictsDeviation
from kernelcli.models.base import Model
from kernelcli.models.fit import Fit
from kernelcli.models.outputs import Predictions
from kernelcli.models.prediction import decide
from kernelcli.models.spread import Spread
from kernelcli.models.streaming import Wanted, in_pieces
from kernelcli.models.weights import Weights
from kernelcli.solvers.budget import Progress, no_progress
from kernelcli.system.arrays import Floats, Ints, Matrix, Precision, is_sparse
from kernelcli.system.resources import Resources

_MOST_FEATURES_FOR_W = 200


def training_rows(x: Matrix, weights: Floats | None, preprocessor: Preprocessor) -> TrainingRows:
    """Describe preprocessed rows in the form that `Kernel.resolve` takes."""
    locate = preprocessor.locate if preprocessor.encodings else None
    units = None if preprocessor.scale == "none" else preprocessor.even_units
    return TrainingRows(x, weights, preprocessor.feature_names, locate, preprocessor.n_vector_features, units)


class Provenance(Struct, frozen=True, kw_only=True):
    """Where a model came from. It plays no part in predicting, and older or imported models lack some fields."""

    version: str | None = None  # The version of kernelcli that trained the model.
    dataset: dict[str, Any] = {}
    config: dict[str, Any] | None = None
    metrics: dict[str, dict[str, float | None]] | None = None


class TrainedModel(Struct, frozen=True, kw_only=True, eq=False, dict=True):
    """A model's settings (`spec`) together with its preprocessing, kernel, support vectors and coefficients."""

    spec: Model
    kernel: Kernel
    fit: Fit
    vectors: Matrix  # The support vectors, preprocessed.
    row_numbers: Ints  # The support vectors' row numbers in the training file.
    labels: Any  # The support vectors' targets: class codes, values, or None.
    layout: Layout
    preprocessor: Preprocessor
    approximation: Approximation | None = None  # If there is one, the vectors are its basis.
    basis: Basis | None = None  # Only a newly fitted model has this. A model file needs just the vectors.
    provenance: Provenance = Provenance()
    residuals: Floats | None = None  # A regression's absolute errors on held-out folds, for intervals.
    spread: Spread | None = None  # How those errors vary with the prediction, if they do.
    stops_at_zero: bool = False  # Whether intervals stop at 0, because no training target was negative.
    # Whether it was fitted to the target's logarithm. Its decision values and residuals are then on that scale.
    logs_target: bool = False

    @property
    def evaluator(self) -> Kernel:
        """The kernel to evaluate between the vectors and new rows. It differs from `kernel` for Fourier features."""
        return self.approximation.evaluator(self.kernel) if self.approximation else self.kernel

    @property
    def uses_fourier_features(self) -> bool:
        """Whether each vector is a Fourier feature, and so holds a frequency and a phase."""
        return self.evaluator is not self.kernel

    @property
    def sign_is_label(self) -> bool:
        return self.spec.sign_is_label and not self.approximation

    @property
    def has_support_vectors(self) -> bool:
        """Whether the vectors are the support vectors of an exact SVM."""
        return self.fit.parts[0].n_at_bound is not None and not self.approximation

    @property
    def holds_training_rows(self) -> bool:
        """Whether the vectors are training rows, and not Fourier features, cluster centres or matrix indices."""
        are_centres = getattr(self.approximation, "landmarks", None) in ("kmeans", "k-means")
        return (
            self.layout.has_features
            and len(self.row_numbers) > 0
            and not (self.uses_fourier_features or are_centres)
        )

    @property
    def classes(self) -> list[str] | None:
        return self.spec.output_classes(self.layout.classes)

    def predict(
        self,
        dataset: Dataset,
        resources: Resources,
        progress: Progress = no_progress,
        *,
        std: bool = False,
        labels_only: bool = False,
        wanted: Wanted = "decisions",
        interpret: Callable[[Fit, Floats], Predictions] | None = None,
    ) -> Predictions:
        """Preprocess and predict the rows of a data set, a few at a time.

        `std` adds standard deviations if the model has them. With `labels_only` the labels are the same, but
        decision values far from 0 may have only float32's accuracy. `interpret` replaces the model's own method of
        that name.
        """

        def predict_span(span: slice) -> Predictions:
            rows = dataset if span.stop - span.start == len(dataset) else dataset.take(span)
            x = self.preprocessor.transform(rows, memory=resources.memory)
            return self._predict_piece(x, resources, std, labels_only, interpret)

        row_size = self.preprocessor.row_size(dataset) if dataset.objects else self._row_size(dataset.x)
        return in_pieces(predict_span, len(dataset), row_size, self.fit, resources.memory, wanted, progress)

    def predict_rows(
        self,
        x: Matrix,
        resources: Resources,
        *,
        std: bool = False,
        wanted: Wanted = "decisions",
    ) -> Predictions:
        """Predict rows that are already preprocessed, a few at a time."""

        def predict_span(span: slice) -> Predictions:
            return self._predict_piece(x[span], resources, std)

        return in_pieces(predict_span, x.shape[0], self._row_size(x), self.fit, resources.memory, wanted)

    @property
    def has_own_intervals(self) -> bool:
        """Whether the model gives standard deviations. They need K(x,x), which precomputed kernel values lack."""
        return isinstance(self.spec, PredictsDeviation) and self.layout.has_features

    @property
    def has_intervals(self) -> bool:
        """Whether the model has intervals of its own, or residuals to make them from."""
        return self.has_own_intervals or self.residuals is not None

    def _predict_piece(
        self,
        x: Matrix,
        resources: Resources,
        std: bool,
        labels_only: bool = False,
        interpret: Callable[[Fit, Floats], Predictions] | None = None,
    ) -> Predictions:
        found = (interpret or self.spec.interpret)(self.fit, self.decide(x, resources, labels_only))
        if std and isinstance(self.spec, PredictsDeviation) and self.has_own_intervals:
            support = Gram(self.kernel, self.vectors)
            found = structs.replace(
                found, std=self.spec.deviation(self.fit, support, self._pairing(x), x, resources)
            )
        return self.in_target_units(found)

    def in_target_units(self, found: Predictions) -> Predictions:
        """Convert predictions from the scale that the model was fitted on."""
        return found.from_log() if self.logs_target else found

    def score(
        self, dataset: Dataset, resources: Resources, progress: Progress = no_progress
    ) -> Scores | None:
        """Predict the rows and score the predictions. Return None if there is nothing to score."""
        predictions = self.predict(dataset, resources, progress, labels_only=True, wanted="metrics")
        return self.spec.score(predictions, dataset)

    def _row_size(self, x: Matrix) -> int:
        stays_sparse = is_sparse(x) and is_sparse(self.vectors)
        return x.nnz // x.shape[0] if stays_sparse else self.preprocessor.n_features

    def decide(self, x: Matrix, resources: Resources, labels_only: bool = False) -> Floats:
        """Return the decision values of preprocessed rows."""
        if self._decides_by_w(x, resources):
            with np.errstate(all="ignore"):
                return self.kernel.finite(self._linear_weights.decide(x) + self.fit.bias)
        return self.kernel.finite(decide(self.spec, self.fit, self._pairing(x), resources, labels_only))

    def _decides_by_w(self, x: Matrix, resources: Resources) -> bool:
        """Return whether to predict through w: the kernel is linear, the job is large, and w fits in memory."""
        if not (is_large_and_linear(self.kernel, x) or is_large_and_linear(self.kernel, self.vectors)):
            return False
        features = min(self.vectors.shape[1], self.vectors.size)  # A sparse matrix's size is its entries.
        return 8 * features * len(self.fit.bias) <= resources.memory // 4

    @cached_property
    def _linear_weights(self) -> Weights:
        return Weights.of(self.fit, self.vectors)

    @cached_property
    def _sources(self) -> PointSets:
        return self._point_sets(self.vectors)

    def _point_sets(self, vectors: Matrix) -> PointSets:
        return point_sets(self.evaluator, quickest_layout(self.evaluator, vectors))

    def _pairing(self, x: Matrix) -> Pairing:
        vectors = self.vectors_as_wide_as(x)
        sources = self._sources if vectors is self.vectors else self._point_sets(vectors)

        def targets(precision: Precision, rows: Ints | None) -> Points:
            return self.evaluator.beside(sources[precision], x if rows is None else x[rows])

        return Pairing(self.evaluator, sources, targets, x.shape[0])

    def vectors_as_wide_as(self, x: Matrix) -> Matrix:
        """Return the support vectors, with zeros for any features that only the rows `x` have."""
        if not self.layout.has_features or self.uses_fourier_features:
            return self.vectors
        return with_width_of(self.vectors, x)

    def feature_weights(self) -> Weights | None:
        """Return the weights w on explicit features, or None unless the kernel is linear or has few features."""
        if self.kernel.is_plainly_linear:
            # With encoded objects, the last column of the vectors may not be a term, and is then left out.
            if self.preprocessor.encodings:
                return Weights.of(self.fit, self.vectors[:, : self.preprocessor.n_features])
            return self._linear_weights
        try:
            phi = feature_map(self.kernel, self.vectors.shape[1])
        except NoFeatureMapError:
            return None
        if phi.dimension > _MOST_FEATURES_FOR_W and not self.kernel.is_linear:
            return None
        with np.errstate(all="ignore"):
            features = phi.build(self.vectors) if len(self.row_numbers) else np.zeros((0, phi.dimension))
        return Weights.of(self.fit, features)
