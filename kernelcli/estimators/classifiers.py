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
        if np.count_nonzero(np.bincount(codes, weights)) < 2:
            raise InputError("y: only one class has rows with a weight above 0, and a classifier needs two")
        self.classes_ = classes
        return codes, [str(label) for label in classes.tolist()]

    def predict(self, X: Any) -> NDArray[Any]:
        codes = self._predictions(X, labels_only=True).values  # First, since it checks that there is a fit.
        return self.classes_[codes]

    def decision_function(self, X: Any) -> Floats:
        """With two classes f(x), positive for the second. With more, a column a class; the highest wins."""
        found = self._predictions(X)
        if len(self.classes_) == 2:
            return found.decision[:, 0]
        is_pairwise = self._fitted.fit.parts[0].classes is not None
        return np.asarray(found.scores) if is_pairwise else found.decision

    def _gives_probabilities(self) -> bool:
        return bool(getattr(self, "probability", self._machine["type"] == "logistic"))

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        probabilities = self._predictions(X).probabilities
        if probabilities is None:
            raise InputError("the model was fitted without probability=True; fit it again")
        return probabilities


@dataclass(kw_only=True, repr=False, eq=False)
class SVC(BaseClassifier, IterativeEstimator, Approximable):
    """Support vector classification."""

    _machine: ClassVar = {"type": "svc"}
    C: float = 1.0
    class_weight: str | Mapping[Any, float] | None = None
    probability: bool = False


@dataclass(kw_only=True, repr=False, eq=False)
class NuSVC(BaseClassifier, IterativeEstimator):
    """Support vector classification with a share `nu` of margin errors."""

    _machine: ClassVar = {"type": "nu_svc"}
    nu: float = 0.5
    class_weight: str | Mapping[Any, float] | None = None
    probability: bool = False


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
