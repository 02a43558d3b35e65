"""Predictions, and the ways of turning decision values into labels that several models share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct, structs

from kernelcli.datasets.prepare.log_target import from_log
from kernelcli.system.arrays import Floats, Ints


class Predictions(Struct, frozen=True, kw_only=True):
    """A model's predictions for some rows. Each array has an entry, or a row, for each of them."""

    values: Any  # Class codes, or numbers.
    # This has a column for each output. With more than two classes, it has none unless they were asked for.
    decision: Floats
    # This has a column for each class, and higher is likelier. It is a SpilledTable if too large for memory.
    scores: Any = None
    probabilities: Floats | None = None
    std: Floats | None = None
    log_std: Floats | None = None  # The standard deviation of the logarithm, under a log target.
    lower: Floats | None = None  # The ends of a prediction interval.
    upper: Floats | None = None

    def take(self, index: Ints) -> "Predictions":
        """Return the predictions for the rows at `index`."""
        return self.mapped(lambda array: array[index])

    def mapped(self, change: Callable[..., Any]) -> "Predictions":
        """Return the predictions with `change` applied to each array."""
        arrays = structs.asdict(self)
        return Predictions(**{name: change(array) for name, array in arrays.items() if array is not None})

    def from_log(self) -> "Predictions":
        """Convert predictions of a target's logarithm to the target's own units. The decision values stay as they are.

        A normal distribution becomes a log-normal one, with `values` as its median and `std` as its deviation.
        """
        std = None
        if self.std is not None:
            variance = self.std**2
            std = from_log(self.values + variance) * np.sqrt(-np.expm1(-variance))
        lower, upper = (None if end is None else from_log(end) for end in (self.lower, self.upper))
        values = from_log(self.values)
        return structs.replace(self, values=values, std=std, log_std=self.std, lower=lower, upper=upper)

    def to_log(self) -> "Predictions":
        """Undo `from_log`, for predictions that have no intervals yet."""
        return structs.replace(self, values=self.decision[:, 0], std=self.log_std, log_std=None)


class Rule(Struct, frozen=True, omit_defaults=True):
    """How a classifier's scores become labels, if the highest score does not simply win.

    A threshold takes precedence over costs. The rule is stored in the model file, so that a stored model's labels
    never change.
    """

    # The threshold applies to the positive class's probability if there is one, and otherwise to f(x).
    threshold: float | None = None
    # These multiply the probabilities. Each is a class's cost, divided by any class weight that they include.
    costs: list[float] | None = None
    # An SVM with class weights labels by its votes, since its calibrated probabilities leave the weights out.
    by_votes: bool = False

    def apply(self, found: Predictions) -> Predictions:
        """Return the predictions with the labels that this rule's threshold or costs give."""
        if self.threshold is not None:
            return structs.replace(found, values=(positive_scores(found) > self.threshold).astype(np.int64))
        if self.costs is not None:
            assert found.probabilities is not None
            return structs.replace(found, values=(found.probabilities * self.costs).argmax(axis=1))
        return found

    @property
    def cut(self) -> float | None:
        """The threshold, or the threshold that the costs of two classes amount to."""
        if self.threshold is None and self.costs is not None and len(self.costs) == 2:
            return self.costs[0] / sum(self.costs)
        return self.threshold


def positive_scores(found: Predictions) -> Floats:
    """Return the values that a threshold applies to: the positive class's probabilities, or else f(x)."""
    return found.decision[:, 0] if found.probabilities is None else found.probabilities[:, 1]


def by_sign(decision: Floats) -> Predictions:
    """Predict the second of two classes where the decision value is positive."""
    positive = (decision[:, 0] > 0).astype(np.int64)
    return Predictions(values=positive, decision=decision, scores=np.hstack([-decision, decision]))


def by_largest(decision: Floats) -> Predictions:
    """Predict the class with the largest decision value, or go by the sign if there is only one column."""
    if decision.shape[1] == 1:
        return by_sign(decision)
    return Predictions(values=decision.argmax(axis=1), decision=decision, scores=decision)


def by_probability(decision: Floats, probabilities: Floats) -> Predictions:
    """Predict the most probable class."""
    likeliest = probabilities.argmax(axis=1)
    return Predictions(values=likeliest, decision=decision, scores=probabilities, probabilities=probabilities)


def sigmoid(logits: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -logits))
