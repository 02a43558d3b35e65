"""The estimators that need no target."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OutlierMixin, TransformerMixin
from sklearn.utils.validation import validate_data

from kernelcli.arrays import Floats, Ints
from kernelcli.estimators.base import Approximable, IterativeEstimator, KernelEstimator
from kernelcli.models.dense.pca import Components


class BaseUnsupervised(KernelEstimator):
    def _checked_training_data(self, X: Any, y: Any) -> tuple[Any, None]:
        return validate_data(self, X, accept_sparse="csr", dtype=np.float64), None

    def _targets(self, y: Any, weights: Floats | None) -> tuple[None, None]:
        return None, None


@dataclass(kw_only=True, repr=False, eq=False)
class OneClassSVM(OutlierMixin, BaseUnsupervised, IterativeEstimator):
    """Outlier detection: 1 is an inlier, and -1 an outlier."""

    _machine: ClassVar = {"type": "one_class"}
    nu: float = 0.5

    def predict(self, X: Any) -> Ints:
        return 2 * self._predictions(X, labels_only=True).values - 1

    def decision_function(self, X: Any) -> Floats:
        """f(x) + tol, which is negative exactly for outliers."""
        return self._predictions(X).decision[:, 0] + self._allowance()

    def score_samples(self, X: Any) -> Floats:
        """Σ αᵢK(xᵢ, x)."""
        return self.decision_function(X) + self.offset_

    @property
    def offset_(self) -> float:
        return -float(self._fitted.fit.bias[0]) - self._allowance()

    def _allowance(self) -> float:
        """A row on the boundary is an inlier, and the solver places it only to within its tolerance."""
        return getattr(self._fitted.machine, "tol", 0.0)


@dataclass(kw_only=True, repr=False, eq=False)
class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseUnsupervised, Approximable):
    """Kernel principal component analysis."""

    _machine: ClassVar = {"type": "pca"}
    n_components: int = 2

    def transform(self, X: Any) -> Floats:
        return self._predictions(X).values

    @property
    def eigenvalues_(self) -> Floats:
        components = self._fitted.fit.details
        assert isinstance(components, Components)
        return np.array(components.eigenvalues)

    @property
    def _n_features_out(self) -> int:
        return len(self._fitted.fit.bias)
