"""The estimators that predict classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from kernelcli.arrays import Floats
from kernelcli.errors import InputError
from kernelcli.estimators.base import Approximable, IterativeEstimator, KernelEstimator
from kernelcli.estimators.svm import BaseSvm
from kernelcli.models.class_weights import balancing_factors, class_factors
from kernelcli.models.fit import Fit
from kernelcli.models.outputs import Predictions
from kernelcli.models.svm.one_vs_one import tally
from kernelcli.models.svm.svc import sigmoids_of


class BaseClassifier(ClassifierMixin, KernelEstimator):
    def _targets(self, y: Any, weights: Floats | None) -> tuple[Any, list[str]]:
        is_integer = y.dtype.kind in "iub"
        if not is_integer:
            check_classification_targets(y)
        classes = np.unique(y)
        # That check is slow, and has a warning for integers only when most are distinct.
        if is_integer and 2 * len(classes) > len(y):
            check_classification_targets(y)
        codes = classes.searchsorted(y)
        self._class_totals = np.bincount(codes, weights)
        if np.count_nonzero(self._class_totals) < 2:
            raise InputError("y: only one class has rows with a weight above 0, and a classifier needs two")
        self.classes_ = classes
        return codes, [str(label) for label in classes.tolist()]

    def _model_keys(self) -> dict[str, Any]:
        keys = super()._model_keys()
        given = keys.get("class_weight")
        # Where every class has a weight, another label is no slip: it is a class that this fold lacks.
        if isinstance(given, Mapping) and all(label in given for label in self.classes_.tolist()):
            keys["class_weight"] = {label: given[label] for label in self.classes_.tolist()}
        return keys

    def predict(self, X: Any) -> NDArray[Any]:
        # First, since it checks that there is a fit.
        codes = self._predictions(X, labels_only=True, wanted="labels").values
        return self.classes_[codes]

    def decision_function(self, X: Any) -> Floats:
        """With two classes f(x), positive for the second. With more, a column a class; the highest wins."""
        decision = self._predictions(X).decision
        return decision[:, 0] if len(self.classes_) == 2 else decision

    def _gives_probabilities(self) -> bool:
        return self._machine["type"] == "logistic"

    @available_if(lambda self: self._gives_probabilities())
    def predict_proba(self, X: Any) -> Floats:
        probabilities = self._predictions(X, wanted="labels").probabilities
        if probabilities is None:
            raise InputError("the model was fitted without probability=True; fit it again")
        return probabilities

    @available_if(lambda self: self._gives_probabilities())
    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


@dataclass(kw_only=True, repr=False, eq=False)
class BaseSvc(BaseClassifier, BaseSvm):
    """With `break_ties=None` the labels are the model's own, which `model_` and a saved file give too."""

    class_weight: str | Mapping[Any, float] | None = None
    probability: bool | str = False
    decision_function_shape: str = "ovr"
    break_ties: bool | None = False

    def _model_keys(self) -> dict[str, Any]:
        self._check_outputs()
        keys = super()._model_keys()
        if self.probability == "deprecated":  # scikit-learn's own default, which means False.
            keys["probability"] = False
        return keys

    def _check_outputs(self) -> None:
        """These two may be changed after a fit."""
        if (shape := self.decision_function_shape) not in ("ovr", "ovo"):
            raise InputError(f"decision_function_shape: expected 'ovr' or 'ovo', got {shape!r}")
        if self.break_ties not in (None, True, False):
            raise InputError(f"break_ties: expected True, False or None, got {self.break_ties!r}")

    def _gives_probabilities(self) -> bool:
        return bool(self.probability) and self.probability != "deprecated"

    def predict(self, X: Any) -> NDArray[Any]:
        if self.break_ties is None:
            return super().predict(X)
        self._check_outputs()
        interpret = _by_votes_and_sums if self.break_ties else _by_votes
        codes = self._predictions(X, labels_only=True, wanted="labels", interpret=interpret).values
        return self.classes_[codes]

    def decision_function(self, X: Any) -> Floats:
        """With two classes f(x), positive for the second. With more, a column for each class or each pair."""
        self._check_outputs()
        if self._model.fit.n_classes == 2:
            return super().decision_function(X)
        if self.decision_function_shape == "ovo":
            return self._sign * super().decision_function(X)
        return self._predictions(X, wanted="scores", interpret=_by_votes_and_sums).scores

    @property
    def class_weight_(self) -> Floats:
        given = getattr(self._model.machine, "class_weight", None)
        if given == "balanced":
            return balancing_factors(self._class_totals)
        return class_factors(self._fitted.classes or [], given or {})

    @property
    def probA_(self) -> Floats:
        """The earlier class of a pair has the probability 1 / (1 + exp(A·f + B)), where f is positive for it."""
        sigmoids = sigmoids_of(self._model.fit)
        return np.empty(0) if sigmoids is None else -sigmoids[:, 0]

    @property
    def probB_(self) -> Floats:
        sigmoids = sigmoids_of(self._model.fit)
        return np.empty(0) if sigmoids is None else sigmoids[:, 1].copy()


def _by_votes(fit: Fit, decision: Floats) -> Predictions:
    """A tie goes to the earlier class."""
    return Predictions(values=tally(decision, fit.n_classes)[0].argmax(axis=1), decision=decision)


def _by_votes_and_sums(fit: Fit, decision: Floats) -> Predictions:
    """A class's score is its votes, plus its summed decision values squeezed to within a third of a vote."""
    votes, sums = tally(decision, fit.n_classes)
    scores = votes + sums / (np.abs(sums) + 1) / 3
    return Predictions(values=scores.argmax(axis=1), decision=decision, scores=scores)


@dataclass(kw_only=True, repr=False, eq=False)
class SVC(BaseSvc, Approximable):
    """Support vector classification."""

    _machine: ClassVar = {"type": "svc"}
    C: float = 1.0


@dataclass(kw_only=True, repr=False, eq=False)
class NuSVC(BaseSvc):
    """Support vector classification with a share `nu` of margin errors."""

    _machine: ClassVar = {"type": "nu_svc"}
    nu: float = 0.5


@dataclass(kw_only=True, repr=False, eq=False)
class KernelLogistic(BaseClassifier, IterativeEstimator, Approximable):
    """Kernel logistic regression."""

    _machine: ClassVar = {"type": "logistic"}
    C: float = 1.0
    class_weight: str | Mapping[Any, float] | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class KernelRidgeClassifier(BaseClassifier, Approximable):
    """Kernel ridge regression on targets of ±1, each class against the rest."""

    _machine: ClassVar = {"type": "ridge", "task": "classification", "loo": False}
    alpha: float = 1.0
    intercept: bool = True
