"""What every machine is: settings that turn a Gram matrix and targets into coefficients."""

import math
import time
from collections.abc import Container, Hashable, Mapping, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Struct, structs

from kernelcli import metrics
from kernelcli.arrays import Bools, Floats, Ints, Matrix
from kernelcli.datasets import Dataset, Splitter, Task
from kernelcli.gram.pairing import Pairing
from kernelcli.gram.tiled import Gram
from kernelcli.kernels import Kernel
from kernelcli.metrics import Scores, score_classes, score_values
from kernelcli.models.fit import Details, Fit, SolverReport
from kernelcli.models.outputs import Predictions
from kernelcli.resources import Resources
from kernelcli.schema import Count, Positive, Variant, about
from kernelcli.solvers.budget import Budget, Progress, Status, no_progress
from kernelcli.solvers.linear.features import Features
from kernelcli.solvers.method import Method

KINDS: dict[str, type["Machine"]] = {}

_LARGEST_CENTRE = 6
# After `max_seconds`, the step under way may take this share of it more, and at least so many seconds.
_GRACE_SHARE = 0.1
_LEAST_GRACE = 0.2


class Training(Struct, frozen=True, kw_only=True):
    """What a machine learns from. Rows of weight 0 take no part, so a fold is just a set of weights."""

    gram: Gram
    method: Method = Method()
    y: Any  # Class codes, values, or None.
    classes: list[str] | None
    weights: Floats
    resources: Resources
    seed: int = 0
    splitter: Splitter | None = None  # Of all the rows, for a model that holds some out while it fits.
    verify: bool = False
    progress: Progress = no_progress
    spent: float = 0.0  # The seconds that preparing the rows and the matrix took, which count as the fit's.
    # Lasts over the fits of one sweep on these same rows: warm starts, factorisations.
    memo: dict[Any, Any] | None = None
    memo_bytes: int = 0

    @property
    def rows(self) -> Ints:
        return np.flatnonzero(self.weights)

    @property
    def n_classes(self) -> int:
        return len(self.classes or ())

    def restricted_to(self, rows: Ints) -> "Training":
        """The same fit on some of its rows. The others get weight 0, and nothing is reused from the memo."""
        weights = np.zeros(len(self.weights))
        weights[rows] = self.weights[rows]
        return structs.replace(self, weights=weights, memo=None)


class Magnitudes(Struct, frozen=True):
    """What a grid is scaled by."""

    diagonal: float  # The mean of K(x,x).
    spread: float  # The deviation of a quantity; 1 for classes.
    # Where the kernel was learned: the noise's share of the targets' variance, and its ratio to the kernel's own.
    noise: float | None = None
    noise_ratio: float | None = None

    def costs(self, unit: float = 1.0) -> list[float]:
        """Values of C, in steps of 4. A penalty of 1/C plays the part of that ratio."""
        centre = (
            2 if self.noise_ratio is None else min(round(-math.log(self.noise_ratio, 4)), _LARGEST_CENTRE)
        )
        return [float(f"{4.0**power * unit / self.diagonal:.2g}") for power in range(centre - 3, centre + 3)]


class Machine(Variant, frozen=True, kw_only=True):
    """To add a machine, subclass this with a `name`, fields for its settings, `fit` and `interpret`."""

    title: ClassVar[str]
    details_type: ClassVar[type[Details]] = Details
    # Whether a coefficient is y·α with α ≥ 0, so that reports show α.
    sign_is_label: ClassVar[bool] = False
    # What to say of a status, where the usual advice does not fit.
    remedies: ClassVar[dict[Status, str]] = {}
    # What its predictions mean, where they are not the data's own labels.
    legend: ClassVar[str | None] = None
    can_verify: ClassVar[bool] = False
    has_deviation: ClassVar[bool] = False
    # The keys that are measured in the target's units. Their defaults and grids are multiples of its deviation.
    in_target_units: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            KINDS[cls.name] = cls

    @classmethod
    def kinds(cls) -> Mapping[str, type["Machine"]]:
        return KINDS

    @classmethod
    def expand(cls, tree: Any) -> Any:
        if isinstance(tree, Mapping) and tree.get("type") is None:
            return {**tree, "type": "svc"}
        return super().expand(tree)

    @property
    def data_task(self) -> Task:
        raise NotImplementedError

    def metrics(self, n_classes: int) -> tuple[str, ...]:
        """The metrics that it can be scored by, the usual one first. A quantity has 0 classes."""
        raise NotImplementedError

    @property
    def all_metrics(self) -> tuple[str, ...]:
        """Those for classes or for a quantity. A machine with none predicts nothing that could be scored."""
        return tuple(dict.fromkeys(self.metrics(n_classes=2) + self.metrics(n_classes=0)))

    def check_kernel(self, kernel: Kernel) -> None:
        """Refuse a kernel that it cannot work with."""

    def check_rows(self, rows: Dataset) -> None:
        """Refuse settings that these training rows rule out."""

    def problem_sizes(self, y: Any, weights: Floats) -> Ints:
        """The variables in each quadratic program that a fit solves; none for a machine that solves otherwise."""
        return np.zeros(0, np.int64)

    def least_memory(self, rows: int) -> int:
        """The bytes that an exact fit cannot do without."""
        return 0

    def check_memory(self, rows: Dataset, resources: Resources) -> None:
        """Refuse an exact fit on these rows if it cannot have its `least_memory`."""

    @property
    def time_limit(self) -> float:
        """The seconds that a fit may take, with all that is computed for it."""
        return math.inf

    @property
    def grace(self) -> float:
        """The seconds past `time_limit` in which a fit may finish what it has begun."""
        return max(_GRACE_SHARE * self.time_limit, _LEAST_GRACE)

    @property
    def changes_kernel(self) -> bool:
        return False

    @property
    def learns(self) -> bool:
        """Whether any of its own numbers is left to `learn`."""
        return False

    @property
    def learned_by_default(self) -> tuple[str, ...]:
        """The keys that are learned if the user states none of them."""
        return ()

    @property
    def takes_part_in_learning(self) -> bool:
        """Whether its settings change what a kernel learns."""
        return False

    def for_learning(self, stated: Container[str]) -> "Machine":
        """Beside a kernel that learns. It may leave more to `learn`, but for the `stated` config paths."""
        return self

    def scaled_grid(self, magnitudes: Magnitudes) -> dict[str, Any]:
        """A short grid for one kernel on one data set."""
        return self.default_grid()

    @property
    def tunes_threshold(self) -> bool:
        return False

    @property
    def makes_inner_splits(self) -> bool:
        """Whether a fit holds out training rows: to calibrate, to tune a threshold, or to check intervals."""
        return self.tunes_threshold or self.has_deviation

    def costs_of(self, classes: list[str]) -> Floats:
        """Of misclassifying a row of each class."""
        return np.ones(len(classes))

    def with_rule(self, fit: Fit, training: Training) -> Fit:
        """A new fit, with the rule by which these settings turn its scores into labels."""
        return fit

    def output_classes(self, classes: list[str] | None) -> list[str] | None:
        """The labels that it predicts, given those of the training rows."""
        return classes

    def scored_classes(self, rows: Dataset) -> list[str] | None:
        """Those that decide which metrics these held-out rows have."""
        return rows.layout.classes

    def score(self, predictions: Predictions, rows: Dataset) -> Scores | None:
        if rows.y is None:
            return None
        if rows.classes is None:
            return _score_quantity(predictions, rows.y)
        found = predictions
        return score_classes(rows.y, rows.classes, found.values, found.scores, found.probabilities)

    @property
    def scoring(self) -> Hashable:
        """Equal for machines whose baselines score alike."""
        return type(self), self.all_metrics

    def baseline(self, rows: Dataset) -> Predictions:
        """For one row, from the targets of the training rows alone: their mean, or their commonest class."""
        assert rows.y is not None
        if rows.classes is None:
            mean = np.average(rows.y, weights=rows.usable_weights, keepdims=True)
            return Predictions(values=mean, decision=mean[:, None])
        totals = rows.class_totals()[None, :]
        has_probabilities = "log_loss" in self.metrics(len(rows.classes))
        return Predictions(
            values=totals.argmax(axis=1),
            decision=np.empty((1, 0)),
            scores=np.zeros(totals.shape),  # It ranks no row above another, in whichever fold.
            probabilities=totals / totals.sum() if has_probabilities else None,
        )

    def tuned(self, training: Training) -> "tuple[Machine, Kernel, SolverReport] | None":
        """For a machine that `changes_kernel`: the settings to approximate with, fitted on a sample."""
        return None

    def deviation(
        self, fit: Fit, support: Gram, pairing: Pairing, x: Matrix, resources: Resources
    ) -> Floats | None:
        """The standard deviation of its predictions for the preprocessed rows `x`, if it `has_deviation`."""
        return None

    def reach(self, fit: Fit, support: Gram, std: Floats, level: float, resources: Resources) -> Floats:
        """If it `has_deviation`: how far each interval for a new observation extends to either side."""
        raise NotImplementedError

    def widening(self, fit: Fit, support: Gram, level: float, resources: Resources) -> float:
        """If it `has_deviation`: how many times wider its intervals are than the deviations alone imply."""
        raise NotImplementedError

    def fit(self, training: Training) -> Fit:
        raise NotImplementedError

    def fit_all(self, trainings: Sequence[Training]) -> list[Fit]:
        """The folds of one cross-validation, which some machines solve together."""
        return [self.fit(training) for training in trainings]

    def fit_features(self, training: Training, phi: Features) -> Fit:
        """On a Gram matrix that is ΦΦᵀ; the result's coefficients are w, on the columns of Φ."""
        raise NotImplementedError

    def accepts(self, fit: Fit) -> bool:
        """Whether a fit read from a file has the shape that `interpret` needs."""
        raise NotImplementedError

    @property
    def labels_by_sign(self) -> bool:
        """Whether its labels depend only on which side of a threshold each decision value lies."""
        return False

    def has_clear_label(self, fit: Fit, decision: Floats, error: Floats) -> Bools:
        """If `labels_by_sign`: the rows whose label no error up to this bound could change."""
        raise NotImplementedError

    def interpret(self, fit: Fit, decision: Floats) -> Predictions:
        raise NotImplementedError


def _score_quantity(predictions: Predictions, truth: Any) -> Scores | None:
    scores = score_values(truth, predictions.values)
    if scores is None or predictions.lower is None or predictions.upper is None:
        return scores
    covering = metrics.interval_metrics(truth, predictions.lower, predictions.upper)
    return structs.replace(scores, metrics=scores.metrics | covering)


class Iterative(Machine, frozen=True, kw_only=True):
    can_verify: ClassVar = True
    tol: Annotated[Positive, about("Stop when the optimality conditions hold to within this.")] = 1e-3
    max_seconds: Annotated[Positive | None, about("Stop a fit, kernel matrix included, after this long.")] = (
        None
    )
    max_iterations: Annotated[Count | None, about("Stop each problem after this many steps.")] = None

    @property
    def time_limit(self) -> float:
        return self.max_seconds or math.inf

    def budget(self, training: Training) -> Budget:
        """Starts the clock, with the time that is left."""
        deadline = time.monotonic() + self.time_limit - training.spent
        return Budget(self.tol, self.max_iterations, deadline, deadline + self.grace)


class Regressor(Machine, frozen=True, kw_only=True):
    @property
    def data_task(self) -> Task:
        return "regression"

    def metrics(self, n_classes: int) -> tuple[str, ...]:
        return metrics.REGRESSION

    def accepts(self, fit: Fit) -> bool:
        return len(fit.bias) == 1

    def interpret(self, fit: Fit, decision: Floats) -> Predictions:
        return Predictions(values=decision[:, 0], decision=decision)
