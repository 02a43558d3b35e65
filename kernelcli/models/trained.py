"""A finished model: preprocessing, kernel, support vectors and coefficients, ready for new rows."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Floats, Ints, Matrix, Precision, is_sparse
from kernelcli.datasets import Dataset, Layout, Preprocessor
from kernelcli.errors import InputError
from kernelcli.gram.cross import with_width_of
from kernelcli.gram.factored import is_large_and_linear
from kernelcli.gram.low_rank import Approximation
from kernelcli.gram.low_rank.base import Basis
from kernelcli.gram.pairing import Pairing
from kernelcli.gram.tiled import Gram, PointSets, point_sets, quickest_layout
from kernelcli.kernels import Kernel
from kernelcli.kernels.features import NoFeatureMapError
from kernelcli.kernels.points import Points
from kernelcli.kernels.rows import TrainingRows
from kernelcli.metrics import Scores
from kernelcli.models.base import Machine
from kernelcli.models.fit import Fit
from kernelcli.models.intervals import residual_reach, too_few_residuals, with_reach
from kernelcli.models.outputs import Predictions
from kernelcli.models.prediction import decide
from kernelcli.models.streaming import Wanted, in_pieces
from kernelcli.models.weights import Weights
from kernelcli.resources import Resources
from kernelcli.solvers.budget import Progress, no_progress

_MOST_FEATURES_FOR_W = 200


def training_rows(x: Matrix, weights: Floats | None, preprocessor: Preprocessor) -> TrainingRows:
    """Preprocessed rows, as a kernel is resolved against them."""
    locate = preprocessor.locate if preprocessor.encodings else None
    units = None if preprocessor.scale == "none" else preprocessor.units
    return TrainingRows(x, weights, preprocessor.feature_names, locate, preprocessor.n_vector_features, units)


class Provenance(Struct, frozen=True, kw_only=True):
    """Where a model came from. It plays no part in predicting, and older files and imported models lack some."""

    version: str | None = None  # Of the kernelcli that trained it.
    dataset: dict[str, Any] = {}
    config: dict[str, Any] | None = None
    metrics: dict[str, dict[str, float | None]] | None = None


class TrainedModel(Struct, frozen=True, kw_only=True, eq=False, dict=True):
    machine: Machine
    kernel: Kernel
    fit: Fit
    vectors: Matrix  # The support vectors, preprocessed.
    row_numbers: Ints  # Theirs, in the training file.
    labels: Any  # Theirs: class codes, values, or None.
    layout: Layout
    preprocessor: Preprocessor
    approximation: Approximation | None = None  # With one, the vectors are its basis.
    basis: Basis | None = None  # Only a new fit has it; a model file needs just the vectors.
    provenance: Provenance = Provenance()
    residuals: Floats | None = None  # A quantity's absolute errors on held-out folds, for intervals.

    @property
    def evaluator(self) -> Kernel:
        return self.approximation.evaluator(self.kernel) if self.approximation else self.kernel

    @property
    def sums_waves(self) -> bool:
        """Whether its terms are Fourier features, whose vectors hold a frequency and a phase."""
        return self.evaluator is not self.kernel

    @property
    def sign_is_label(self) -> bool:
        return self.machine.sign_is_label and not self.approximation

    @property
    def has_support_vectors(self) -> bool:
        """Whether the vectors are the few rows that an SMO solution rests on."""
        return self.fit.parts[0].n_at_bound is not None and not self.approximation

    @property
    def holds_training_rows(self) -> bool:
        """Whether the vectors are training rows, and not waves, centres of clusters or places in a matrix."""
        are_centres = getattr(self.approximation, "landmarks", None) in ("kmeans", "k-means")
        return self.layout.has_features and len(self.row_numbers) > 0 and not (self.sums_waves or are_centres)

    @property
    def classes(self) -> list[str] | None:
        return self.machine.output_classes(self.layout.classes)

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
        interval: float | None = None,
    ) -> Predictions:
        """With `labels_only`, labels are the same, but decision values far from 0 may have only float32's accuracy.

        `interpret` reads the decision values in place of the machine. `interval` is the level of one.
        """
        if interval is not None:
            self.check_interval(interval)

        def predict_span(span: slice) -> Predictions:
            rows = dataset if span.stop - span.start == len(dataset) else dataset.take(span)
            x = self.preprocessor.transform(rows, memory=resources.memory)
            if interpret:
                return interpret(self.fit, self.decide(x, resources, labels_only))
            found = self._predict_at_once(x, resources, std or bool(interval), labels_only)
            return self._with_interval(found, interval, resources)

        row_size = self.preprocessor.row_size(dataset) if dataset.objects else self._row_size(dataset.x)
        return in_pieces(predict_span, len(dataset), row_size, self.fit, resources.memory, wanted, progress)

    def predict_rows(
        self,
        x: Matrix,
        resources: Resources,
        *,
        std: bool = False,
        wanted: Wanted = "decisions",
        interval: float | None = None,
    ) -> Predictions:
        """For rows that are already preprocessed."""

        def predict_span(span: slice) -> Predictions:
            found = self._predict_at_once(x[span], resources, std or bool(interval), labels_only=False)
            return self._with_interval(found, interval, resources)

        return in_pieces(predict_span, x.shape[0], self._row_size(x), self.fit, resources.memory, wanted)

    @property
    def has_own_intervals(self) -> bool:
        return self.machine.has_deviation and self.layout.has_features

    @property
    def has_intervals(self) -> bool:
        return self.has_own_intervals or self.residuals is not None

    def check_interval(self, level: float) -> None:
        if self.classes is not None or not self.machine.all_metrics:
            raise InputError(
                f"intervals apply to quantities, and this {self.machine.name} model does not predict one"
            )
        if self.has_own_intervals:
            return
        if self.residuals is None:
            raise InputError(
                "this model has no intervals, since they come from its errors on held-out folds; "
                "train it again with --cv 5, or with --interval"
            )
        if residual_reach(self.residuals, level) is None:
            raise too_few_residuals(len(self.residuals), level)

    def widening(self, level: float, resources: Resources) -> float:
        if not self.has_own_intervals:
            return 1.0
        return self.machine.widening(self.fit, Gram(self.kernel, self.vectors), level, resources)

    def _with_interval(self, found: Predictions, level: float | None, resources: Resources) -> Predictions:
        if level is None:
            return found
        if found.std is not None:
            support = Gram(self.kernel, self.vectors)
            return with_reach(found, self.machine.reach(self.fit, support, found.std, level, resources))
        assert self.residuals is not None
        return with_reach(found, residual_reach(self.residuals, level) or 0.0)

    def _predict_at_once(self, x: Matrix, resources: Resources, std: bool, labels_only: bool) -> Predictions:
        found = self.machine.interpret(self.fit, self.decide(x, resources, labels_only))
        if not std or not self.layout.has_features:  # A deviation needs K(x,x), which kernel values lack.
            return found
        support = Gram(self.kernel, self.vectors)
        return structs.replace(
            found, std=self.machine.deviation(self.fit, support, self._pairing(x), x, resources)
        )

    def score(
        self, dataset: Dataset, resources: Resources, progress: Progress = no_progress
    ) -> Scores | None:
        predictions = self.predict(dataset, resources, progress, labels_only=True, wanted="metrics")
        return self.machine.score(predictions, dataset)

    def _row_size(self, x: Matrix) -> int:
        stays_sparse = is_sparse(x) and is_sparse(self.vectors)
        return x.nnz // x.shape[0] if stays_sparse else self.preprocessor.n_features

    def decide(self, x: Matrix, resources: Resources, labels_only: bool = False) -> Floats:
        """The decision values of preprocessed rows."""
        if self._decides_by_w(x, resources):
            with np.errstate(all="ignore"):
                return self.kernel.finite(self._linear_weights.decide(x) + self.fit.bias)
        return self.kernel.finite(decide(self.machine, self.fit, self._pairing(x), resources, labels_only))

    def _decides_by_w(self, x: Matrix, resources: Resources) -> bool:
        """Forming w pays for many rows or many support vectors, if it is small enough to hold."""
        if not (is_large_and_linear(self.kernel, x) or is_large_and_linear(self.kernel, self.vectors)):
            return False
        features = min(self.vectors.shape[1], self.vectors.size)  # A sparse matrix's size is its entries.
        return 8 * features * len(self.fit.bias) <= resources.memory // 4

    @cached_property
    def _linear_weights(self) -> Weights:
        return Weights.of(self.fit, self.vectors)

    @cached_property
    def _sources(self) -> PointSets:
        return self._prepared(self.vectors)

    def _prepared(self, vectors: Matrix) -> PointSets:
        return point_sets(self.evaluator, quickest_layout(self.evaluator, vectors))

    def _pairing(self, x: Matrix) -> Pairing:
        vectors = self.vectors_beside(x)
        sources = self._sources if vectors is self.vectors else self._prepared(vectors)

        def targets(precision: Precision, rows: Ints | None) -> Points:
            return self.evaluator.beside(sources[precision], x if rows is None else x[rows])

        return Pairing(self.evaluator, sources, targets, x.shape[0])

    def paired(self, x: Matrix, exact: bool = False) -> tuple[Points, Points]:
        """The vectors and the preprocessed rows `x`, ready for the evaluator."""
        sources = self.evaluator.points(self.vectors_beside(x), exact=exact)
        return sources, self.evaluator.beside(sources, x)

    def vectors_beside(self, x: Matrix) -> Matrix:
        """The support vectors, with zeros for any features that only the new rows have."""
        if not self.layout.has_features or self.sums_waves:
            return self.vectors
        return with_width_of(self.vectors, x)

    def feature_weights(self) -> Weights | None:
        """For the linear kernel, and wherever Φ is small."""
        if self.kernel.is_plainly_linear and self.preprocessor.encodings:  # The last feature may be no term.
            return Weights.of(self.fit, self.vectors[:, : self.preprocessor.n_features])
        if self.kernel.is_plainly_linear:
            return self._linear_weights
        try:
            phi = self.kernel.feature_map(self.vectors.shape[1])
        except NoFeatureMapError:
            return None
        if phi.dimension > _MOST_FEATURES_FOR_W and not self.kernel.is_linear:
            return None
        if not len(self.row_numbers):
            return Weights.of(self.fit, np.zeros((0, phi.dimension)))
        with np.errstate(all="ignore"):
            return Weights.of(self.fit, phi.build(self.vectors))
