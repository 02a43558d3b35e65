"""The base class of every model, and the inputs of a fit."""

import math
from collections.abc import Container, Hashable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from msgspec import Struct, structs

from kernelcli.datasets import Dataset, Splitter, Task
from kernelcli.evaluation.metrics import (
    REGRESSION,
    Scores,
    interval_metrics,
    probability_metrics,
    score_classes,
    score_values,
)
from kernelcli.kernels import Kernel
from kernelcli.matrices.tiled import Gram
from kernelcli.matrices.tiles import slices
from kernelcli.models.fit import Details, Fit, FoldFits, SeparateFits
from kernelcli.models.outputs import Predictions, by_largest
from kernelcli.solvers.budget import Progress, no_progress
from kernelcli.solvers.method import Method
from kernelcli.system.arrays import Floats, Ints
from kernelcli.system.registry import Registry
from kernelcli.system.resources import Resources
from kernelcli.system.schema import LEARN, Variant, fields_of

KINDS: Registry[type["Model"]] = Registry()

# Folds are scored together until their scores by class and their confusion matrices hold this many numbers.
_NUMBERS_SCORED_AT_ONCE = 20_000
_LARGEST_CENTRE = 6  # A grid of C is centred on at most this power of 4.


class Training(Struct, frozen=True, kw_only=True):
    """The inputs of one fit. Rows of weight 0 take no part, so a fold is just a set of weights."""

    gram: Gram
    method: Method = Method()
    y: Any  # Class codes, values, or None.
    logs_target: bool = False  # Whether the values are logarithms, from which reported errors are converted.
    classes: list[str] | None
    weights: Floats
    resources: Resources
    seed: int = 0
    splitter: Splitter  # It makes the folds of a model that holds rows out while it fits.
    verify: bool = False
    # Whether the fit is wanted only for its predictions, as a fold is. It then needs no likelihood, deviations or
    # leave-one-out error.
    only_predicts: bool = False
    progress: Progress = no_progress
    # The seconds spent on preparing the rows and the matrix, which count toward the time limit.
    spent: float = 0.0
    # The noise that `model.optimize` found, in standardised units. Converting it to a setting and back would round it.
    optimised_noise: float | None = None
    # A cache for warm starts and factorisations, shared by a sweep's fits on these rows, and its allowed size.
    # Only folds that share a Gram matrix have one.
    memo: dict[Any, Any] | None = None
    memo_bytes: int = 0

    @property
    def rows(self) -> Ints:
        """The indices of the rows that take part in the fit."""
        return self.weights.nonzero()[0]

    @property
    def n_classes(self) -> int:
        return len(self.classes or ())

    def restricted_to(self, rows: Ints) -> "Training":
        """Return a copy in which all other rows have weight 0, and which reuses nothing from the memo."""
        weights = np.zeros(len(self.weights))
        weights[rows] = self.weights[rows]
        return structs.replace(self, weights=weights, memo=None)


class GridScale(Struct, frozen=True):
    """The figures of a kernel and a data set to which `Model.scaled_grid` scales its grid."""

    diagonal: float  # The mean of K(x,x).
    spread: float  # The standard deviation of a regression target, or 1 for classes.
    # If the kernel was learned, these are the noise as a share of the kernel's variance, and the RMSE of left-out rows.
    noise_ratio: float | None = None
    error: float | None = None

    def costs(self, unit: float = 1.0) -> list[float]:
        """Return six values of C in steps of 4, round the one whose penalty 1/C matches the noise ratio."""
        centre = (
            2 if self.noise_ratio is None else min(1 - round(math.log(self.noise_ratio, 4)), _LARGEST_CENTRE)
        )
        return [float(f"{4.0**power * unit / self.diagonal:.2g}") for power in range(centre - 3, centre + 3)]


class Model(Variant, frozen=True, kw_only=True):
    """The settings of a model, with the methods that fit it and turn its decision values into predictions.

    Every model predicts from decision values f(x) = bias + Σ coefficientᵢ·K(xᵢ, x). A subclass has a `name`, a
    `title` and a field for each setting, and implements the members that raise NotImplementedError here. It offers
    anything more by also inheriting from the classes in abilities.py.
    """

    kinds: ClassVar = KINDS
    default_type: ClassVar = "svc"
    title: ClassVar[str]
    details_type: ClassVar[type[Details]] = Details
    # Whether each coefficient is y·α with α ≥ 0, in which case reports show α.
    sign_is_label: ClassVar[bool] = False
    # The keys that are in the target's units. Their defaults and grids are multiples of its standard deviation.
    in_target_units: ClassVar[tuple[str, ...]] = ()
    # The keys that accept `learn`, which is also their default beside a kernel that is learned.
    learnable: ClassVar[tuple[str, ...]] = ()
    # The keys that older journals lack, each with the value that keeps the old behaviour.
    before_added: ClassVar[dict[str, Any]] = {}

    # Fitting and predicting.

    @property
    def data_task(self) -> Task:
        """How the data's target is read for this model."""
        raise NotImplementedError

    def fit(self, training: Training) -> Fit:
        """Return the coefficients and the bias that fit the training rows."""
        raise NotImplementedError

    def fit_folds(self, trainings: Sequence[Training]) -> FoldFits:
        """Fit the folds of one cross-validation. A model overrides this if it can solve them together."""
        return SeparateFits([self.fit(training) for training in trainings])

    def interpret(self, fit: Fit, decision: Floats) -> Predictions:
        """Turn decision values, which have a column for each output, into predictions.

        By default a regression predicts its decision value, two classes go by its sign, and more go by the largest.
        """
        if not fit.n_classes:
            return Predictions(values=decision[:, 0], decision=decision)
        return fit.rule.apply(by_largest(decision))

    def accepts(self, fit: Fit) -> bool:
        """Return whether a fit that was read from a file has the outputs that `interpret` needs."""
        return len(fit.bias) == (fit.n_classes if fit.n_classes > 2 else 1)

    def part_classes(self, n_classes: int) -> Sequence[tuple[int, int] | None]:
        """Return the `classes` of each part of a fit, in order. By default there is one part, for all the rows."""
        return [None]

    def scaled_grid(self, grid_scale: GridScale) -> dict[str, Any]:
        """Return a short grid of settings that suits one kernel on one data set, for the kernel search."""
        return self.default_grid()

    # Learning.

    @classmethod
    def can_learn(cls, attribute: str) -> bool:
        return attribute.rstrip("_") in cls.learnable

    @property
    def learns(self) -> bool:
        """Whether any setting is the word `learn`."""
        return bool(self.learnable) and LEARN in structs.astuple(self)

    def without_learning(self) -> Self:
        """Return these settings with the default in place of each `learn`."""
        fields = (field for field in structs.fields(self) if getattr(self, field.name) is LEARN)
        return structs.replace(self, **{field.name: field.default for field in fields})

    def for_learned_kernel(self, stated: Container[str]) -> Self:
        """Return these settings with `learn` for each key that accepts it, unless its config path is in `stated`."""
        keys = (key for key in self.learnable if f"model.{key}" not in stated)
        attributes = {key: attribute for key, attribute, _ in fields_of(type(self))}
        return structs.replace(self, **{attributes[key]: LEARN for key in keys})

    # What a fit needs.

    def check_kernel(self, kernel: Kernel) -> None:
        """Refuse a kernel that this model cannot work with."""

    def check_rows(self, rows: Dataset) -> None:
        """Refuse settings that these training rows rule out."""

    def check_memory(self, rows: Dataset, resources: Resources) -> None:
        """Refuse an exact fit on these rows if it cannot stay within the memory."""

    def bytes_to_factor(self, rows: int) -> int:
        """Return the bytes needed to factor the Gram matrix of this many rows, or 0 if the model never does."""
        return 0

    def problem_sizes(self, y: Any, weights: Floats) -> Ints:
        """Return the number of variables in each quadratic program that a fit solves, if it solves any."""
        return np.zeros(0, np.int64)

    @property
    def time_limit(self) -> float:
        """The seconds that a fit may take, including everything that is computed for it."""
        return math.inf

    @property
    def makes_inner_splits(self) -> bool:
        """Whether a fit holds out training rows: to calibrate, to tune a threshold, or to check intervals."""
        return False

    # Scoring.

    def metrics(self, n_classes: int) -> tuple[str, ...]:
        """Return the metrics that can score this model, the default first. `n_classes` is 0 for regression."""
        raise NotImplementedError

    @property
    def all_metrics(self) -> tuple[str, ...]:
        """The metrics for either kind of target. It is empty if the model predicts nothing that can be scored."""
        return tuple(dict.fromkeys(self.metrics(n_classes=2) + self.metrics(n_classes=0)))

    def output_classes(self, classes: list[str] | None) -> list[str] | None:
        """Return the labels that this model predicts, given the labels of the training rows."""
        return classes

    def scored_classes(self, rows: Dataset) -> list[str] | None:
        """Return the classes that determine which metrics apply to these held-out rows."""
        return rows.layout.classes

    def score(self, predictions: Predictions, rows: Dataset) -> Scores | None:
        """Score the predictions against the rows' targets. Return None if no row has a target."""
        return next(iter(self.score_all([predictions], [rows])), None)

    def score_folds(self, several: Sequence[Predictions], rows: Sequence[Dataset]) -> list[Scores]:
        """Score each fold's predictions on its rows, which have targets. Folds of one size are scored together."""
        n_classes = len(rows[0].classes or ()) + 1
        by_size: dict[int, list[int]] = {}
        for at, own in enumerate(rows):
            by_size.setdefault(len(own), []).append(at)
        scores: dict[int, Scores] = {}
        for size, alike in by_size.items():
            for span in slices(len(alike), 1 + _NUMBERS_SCORED_AT_ONCE // (n_classes * (size + n_classes))):
                some = alike[span]
                found = self.score_all([several[at] for at in some], [rows[at] for at in some])
                # A confusion matrix for each of many folds would be large, and `pooled` needs none.
                scores |= {
                    at: structs.replace(own, confusion=None) for at, own in zip(some, found, strict=True)
                }
        return [scores[at] for at in range(len(rows))]

    def score_all(self, several: Sequence[Predictions], rows: Sequence[Dataset]) -> list[Scores]:
        """Score each set of predictions on its own rows. All are of one size. Return [] if no row has a target."""
        if rows[0].y is None:
            return []
        targets: list[Any] = [own.y for own in rows]
        values = [one.values for one in several]
        if rows[0].classes is None:
            found = score_values(targets, values)
        else:
            found = score_classes(targets, rows[0].classes, values, [one.scores for one in several])
        for one, y, scores in zip(several, targets, found, strict=False):
            if one.lower is not None and one.upper is not None:
                scores.metrics.update(interval_metrics(y, one.lower, one.upper))
            if one.probabilities is not None:
                scores.metrics.update(probability_metrics(y[y >= 0], one.probabilities, y >= 0))
        return found

    def baseline(self, rows: Dataset) -> Predictions:
        """Return one prediction made from the training targets alone: their mean, or their commonest class."""
        assert rows.y is not None
        if rows.classes is None:
            mean = np.average(rows.y, weights=rows.usable_weights, keepdims=True)
            return Predictions(values=mean, decision=mean[:, None])
        totals = rows.class_totals()[None, :]
        has_probabilities = "log_loss" in self.metrics(len(rows.classes))
        return Predictions(
            values=totals.argmax(axis=1),
            decision=np.empty((1, 0)),
            # Equal scores rank no row above another, even when the folds are pooled.
            scores=np.zeros(totals.shape),
            probabilities=totals / totals.sum() if has_probabilities else None,
        )

    @property
    def scoring(self) -> Hashable:
        """A key that is equal for models whose baselines get the same scores."""
        return type(self), self.all_metrics


class Regressor(Model, frozen=True, kw_only=True):
    """A model for a regression target. A subclass needs to implement only `fit`."""

    data_task: ClassVar[Task] = "regression"

    def metrics(self, n_classes: int) -> tuple[str, ...]:
        return REGRESSION
