"""Optional abilities of a model.

A model offers an ability by inheriting from its class, and a caller asks for it with `isinstance`. One more ability,
`HasDecisionRule`, is in deciding.py.
"""

import math
import time
from collections.abc import Sequence
from typing import Annotated, ClassVar, Self, TypeGuard

import numpy as np
from msgspec import Struct, structs

from kernelcli.datasets import Dataset, Task
from kernelcli.datasets.columns.levels import find_level
from kernelcli.evaluation.metrics import CLASSIFICATION, Metrics, Scores, score_classes
from kernelcli.matrices.pairing import Pairing
from kernelcli.matrices.tiled import Gram
from kernelcli.models.base import Model, Training
from kernelcli.models.fit import Fit
from kernelcli.models.outputs import Predictions, by_sign
from kernelcli.solvers.budget import Budget, Status
from kernelcli.solvers.linear.features import Features
from kernelcli.system.arrays import Bools, Floats, Matrix
from kernelcli.system.resources import Resources
from kernelcli.system.schema import Count, NonNegative, Positive, about

ANOMALY_LABELS = ["-1", "1"]  # Outlier and inlier, as in LIBSVM.
# At most this many left-out errors are stored. They measure a coverage of 90% to within a percentage point.
LEFT_OUT_ROWS = 2000
_GRACE_SHARE = 0.1
_LEAST_GRACE_SECONDS = 0.2


def grace_seconds(time_limit: float) -> float:
    """Return how long past its time limit a fit may run in order to finish the step under way."""
    return max(_GRACE_SHARE * time_limit, _LEAST_GRACE_SECONDS)


class Remedy(Struct, frozen=True):
    """Why a solver stopped without converging, and what the user can do about it."""

    cause: str
    key_to_raise: str | None = None  # A key of the config's `model` block.
    advice: str | None = None  # Any other advice, in words.


class Iterative(Model, frozen=True, kw_only=True):
    """A model with an iterative solver, which has a tolerance and limits, and to which `--verify` applies."""

    # These replace the general remedies of experiment/advice.py, for statuses where those do not fit.
    remedies: ClassVar[dict[Status, Remedy]] = {}
    tol: Annotated[Positive, about("Stop when the optimality conditions hold to within this.")] = 1e-3
    max_seconds: Annotated[Positive | None, about("Stop a fit, kernel matrix included, after this long.")] = (
        None
    )
    max_iterations: Annotated[Count | None, about("Stop each problem after this many steps.")] = None

    @property
    def time_limit(self) -> float:
        return self.max_seconds or math.inf

    def budget(self, training: Training) -> Budget:
        """Return the solver's limits. Its deadline allows for the time that preparing the fit has already taken."""
        deadline = time.monotonic() + self.time_limit - training.spent
        return Budget(self.tol, self.max_iterations, deadline, deadline + grace_seconds(self.time_limit))


class FitsFeatures(Model, frozen=True, kw_only=True):
    """A model that can be fitted on explicit features, which the config's `approximation` requires."""

    def fit_features(self, training: Training, phi: Features) -> Fit:
        """Fit on the features Φ of a Gram matrix ΦΦᵀ. The result's coefficients are weights on the columns of Φ."""
        raise NotImplementedError


class LabelsBySign(Model, frozen=True, kw_only=True):
    """A model whose labels depend only on which side of a threshold each decision value lies.

    Its labels can be predicted in float32, with float64 kept for the rows that lie too near the threshold.
    """

    @property
    def labels_by_sign(self) -> bool:
        """Whether the ability holds with these settings."""
        return True

    def has_clear_label(self, fit: Fit, decision: Floats, error: Floats) -> Bools:
        """Return a mask of the rows whose label would not change if each decision value were off by `error`."""
        raise NotImplementedError


class PredictsDeviation(Model, frozen=True, kw_only=True):
    """A regression model that gives each prediction a standard deviation, and so has intervals of its own.

    In these methods, `support` is the Gram matrix of the fit's support vectors.
    """

    # Its intervals are checked on inner folds when the rows are in groups or in time order.
    makes_inner_splits: ClassVar[bool] = True

    def deviation(self, fit: Fit, support: Gram, pairing: Pairing, x: Matrix, resources: Resources) -> Floats:
        """Return the standard deviation of the fitted function, without the noise, at the preprocessed rows `x`."""
        raise NotImplementedError

    def observation_deviation(self, fit: Fit, std: Floats, weights: Floats | float = 1.0) -> Floats:
        """Return the standard deviation of a new observation, which adds the noise to the function's `std`."""
        raise NotImplementedError

    def left_out_errors(
        self, fit: Fit, support: Gram, resources: Resources
    ) -> tuple[Floats | None, Floats | None]:
        """Return the absolute errors on left-out training rows, in standard deviations, and those rows' predictions.

        Either is None if it is unknown.
        """
        raise NotImplementedError

    def with_left_out_errors(self, fit: Fit, errors: Floats) -> Fit:
        """Return a copy of the fit that stores these errors for `left_out_errors`, and no predictions."""
        raise NotImplementedError


class LearnsHyperparameters(Iterative, frozen=True, kw_only=True):
    """A model of targets whose covariance is amplitude·K + noise/weight.

    The `learning` package fits such a covariance whenever it learns a kernel. A model with this ability keeps the
    noise and amplitude that are found, whereas any other model keeps only the kernel. It is Iterative because a
    class can inherit fields along only one line of bases.
    """

    learnable: ClassVar = ("noise", "amplitude")
    noise: Annotated[
        NonNegative,
        about("The noise variance, as a share of the targets'; learned unless it or amplitude is stated."),
    ] = 0.01
    optimize: Annotated[bool, about("Fit the noise and the kernel's parameters by marginal likelihood.")] = (
        False
    )
    amplitude: Annotated[
        Positive | None, about("A factor on the kernel, which is then the prior covariance; 1 by default.")
    ] = None

    @property
    def learned_by_default(self) -> tuple[str, ...]:
        """The keys that are learned if the user states none of them."""
        return () if self.optimize else self.learnable

    def without_learning(self) -> Self:
        """Return these settings with the default in place of each `learn`, and with nothing to optimise."""
        return structs.replace(super().without_learning(), optimize=False)

    def standardise(self, training: Training) -> tuple[Floats, float, float, float]:
        """Return the standardised targets, their mean, their unit, and the noise variance in that unit.

        The unit is the targets' population standard deviation times √amplitude, which makes the amplitude 1.
        """
        y = training.y[training.rows]
        weights = training.weights[training.rows]
        mean = float(np.average(y, weights=weights)) if np.ptp(y) else float(y[0])
        deviation = math.sqrt(np.average((y - mean) ** 2, weights=weights)) or 1.0
        root = math.sqrt(self.amplitude or 1)
        return (y - mean) / deviation / root, mean, deviation * root, self.noise / root**2

    def as_fitted(self, fit: Fit) -> Self:
        """Return these settings with the noise that the fit used, and with nothing left to optimise."""
        return structs.replace(self, noise=fit.details.figures()["noise"], optimize=False)


class DetectsAnomalies(Model, frozen=True, kw_only=True):
    """A model that is trained without labels, and predicts class code 1 for an inlier and 0 for an anomaly."""

    data_task: ClassVar[Task] = "unlabelled"

    def metrics(self, n_classes: int) -> tuple[str, ...]:
        return (*(CLASSIFICATION if n_classes == 2 else ()), "inlier_share")

    def output_classes(self, classes: list[str] | None) -> list[str]:
        return ANOMALY_LABELS

    def baseline(self, rows: Dataset) -> Predictions:
        """Return the prediction that a row is an inlier."""
        return by_sign(np.ones((1, 1)))

    def scored_classes(self, rows: Dataset) -> list[str] | None:
        """Return two classes if the labels tell inliers from other rows, even if training saw only inliers."""
        has_both = rows.y is not None and len(rows.classes or ()) > 1
        return ["outlier", "inlier"] if has_both and len(rows.layout.classes or ()) in (1, 2) else None

    def score_all(self, several: Sequence[Predictions], rows: Sequence[Dataset]) -> list[Scores]:
        return list(map(self._score, several, rows))

    def _score(self, predictions: Predictions, rows: Dataset) -> Scores:
        """Return the share of inliers, and the classification metrics too if the rows have suitable labels.

        The metrics describe the anomalies if `dataset.anomaly` names their label. Otherwise they describe the
        inliers, which are taken to be the positive class or the only class of the training rows.
        """
        share: Metrics = {"inlier_share": float(predictions.values.mean())}
        layout = rows.layout
        found = []
        if rows.y is not None and layout.anomaly is not None:
            if (code := find_level(rows.classes or [], layout.anomaly, layout.merge_labels)) is not None:
                truth = np.where(rows.y < 0, -1, rows.y == code)
                flagged = 1 - predictions.values
                found = score_classes([truth], ["normal", "anomaly"], [flagged], [-predictions.scores])
        elif rows.y is not None and (classes := self.scored_classes(rows)):
            truth = np.where(rows.y < 0, -1, rows.y == len(layout.classes or ()) - 1)
            found = score_classes([truth], classes, [predictions.values], [predictions.scores])
        return structs.replace(found[0], metrics=found[0].metrics | share) if found else Scores(share)


def optimises_kernel(model: Model) -> TypeGuard[LearnsHyperparameters]:
    """Return whether `model.optimize` is set, so that each fit changes the kernel's parameters."""
    return isinstance(model, LearnsHyperparameters) and model.optimize
