"""The estimators that need no target."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OutlierMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from kernelcli.api.calls import resources_of
from kernelcli.arrays import Floats, Ints, is_sparse
from kernelcli.errors import InputError
from kernelcli.estimators.arrays import OneNumber
from kernelcli.estimators.base import KernelEstimator, KernelParameter
from kernelcli.estimators.dense import BaseDense
from kernelcli.estimators.regressors import KernelRidge
from kernelcli.estimators.svm import BaseSvm
from kernelcli.kernels.rows import as_matrix
from kernelcli.models.dense.pca import Components
from kernelcli.resources import Resources


class BaseUnsupervised(KernelEstimator):
    def _checked_training_data(self, X: Any, y: Any) -> tuple[Any, None]:
        return validate_data(self, X, accept_sparse="csr", dtype=np.float64), None

    def _targets(self, y: Any, weights: Floats | None) -> tuple[None, None]:
        return None, None


@dataclass(kw_only=True, repr=False, eq=False)
class OneClassSVM(OutlierMixin, BaseUnsupervised, BaseSvm):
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
        return self.decision_function(X) - self.intercept_

    @property
    def intercept_(self) -> Floats:
        return self._model.fit.bias + self._allowance()

    @property
    def offset_(self) -> OneNumber:
        """scikit-learn's is an array, and scripts written for kernelcli use it as a float."""
        return (-self.intercept_).view(OneNumber)

    def _allowance(self) -> float:
        """A row on the boundary is an inlier, and the solver places it only to within its tolerance."""
        return getattr(self._fitted.machine, "tol", 0.0)


@dataclass(kw_only=True, repr=False, eq=False)
class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseUnsupervised, BaseDense):
    """Kernel principal component analysis. `n_components=None` keeps all that have some variance."""

    _machine: ClassVar = {"type": "pca"}
    n_components: int | None = field(default=None, kw_only=False)
    kernel: KernelParameter = "linear"
    remove_zero_eig: bool = False
    fit_inverse_transform: bool = False
    alpha: float = 1.0
    n_jobs: int | None = None
    # These change nothing: the eigenvectors are always found in full precision, and X is always copied.
    eigen_solver: str = "auto"
    tol: float = 0
    max_iter: int | None = None
    iterated_power: int | str = "auto"
    copy_X: bool = True

    def _model_keys(self) -> dict[str, Any]:
        keys = super()._model_keys()
        return keys | {"components": "all"} if self.n_components is None else keys

    def _resources(self) -> Resources:
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs):
            raise InputError(f"n_jobs: expected a whole number other than 0, or None, got {self.n_jobs!r}")
        if self.n_jobs is None or self.threads is not None:
            return super()._resources()
        every = super()._resources().threads
        return resources_of(self.n_jobs if self.n_jobs > 0 else max(every + 1 + self.n_jobs, 1), self.memory)

    def _checked_training_data(self, X: Any, y: Any) -> tuple[Any, None]:
        x, _ = super()._checked_training_data(X, y)
        if self.fit_inverse_transform and (is_sparse(x) or self.__sklearn_tags__().input_tags.pairwise):
            raise InputError("fit_inverse_transform: needs dense rows, and not sparse or precomputed ones")
        return x, None

    def _finish(self, x: Any, weights: Floats | None) -> None:
        super()._finish(x, weights)
        components = self._fitted.fit.details
        assert isinstance(components, Components)
        values = np.array(components.eigenvalues)
        drops_zeros = self.remove_zero_eig or self.n_components is None
        self.eigenvalues_ = values[values > 0] if drops_zeros else values
        self._inverse: KernelRidge | None = None
        if self.fit_inverse_transform and self._fitted.layout.objects:
            raise InputError("fit_inverse_transform: needs rows of numbers, and not strings or graphs")
        if self.fit_inverse_transform:
            self._inverse = self._fitted_inverse(x, weights)

    def _fitted_inverse(self, x: Floats, weights: Floats | None) -> KernelRidge:
        """A ridge regression from the components back to the rows, with the kernel as it was resolved."""
        resources = self._resources()
        ridge = KernelRidge(
            self.alpha,
            intercept=False,
            kernel=self._fitted.kernel if self._function is None else self.kernel,
            kernel_params=self.kernel_params,
            approximation=self.approximation,
            random_state=self.random_state,
            threads=resources.threads,
            memory=resources.memory,
        )
        components = self._predictions_of(as_matrix(x)).values[:, : self._n_features_out]
        return ridge.fit(components, x if self._function is None else self._function.rows, weights)

    def transform(self, X: Any) -> Floats:
        return self._predictions(X).values[:, : self._n_features_out]

    def inverse_transform(self, X: Any) -> Floats:
        return self._way_back.predict(np.asarray(X))

    @property
    def _way_back(self) -> KernelRidge:
        if (ridge := getattr(self, "_inverse", None)) is None:
            raise NotFittedError("the inverse transform needs a fit with fit_inverse_transform=True")
        return ridge

    @property
    def dual_coef_(self) -> Floats:
        return self._way_back.dual_coef_

    @property
    def X_transformed_fit_(self) -> Floats:
        return self._way_back.X_fit_

    @property
    def eigenvectors_(self) -> Floats:
        """Of the centred Gram matrix; a column of zeros where the eigenvalue is 0."""
        return self._coefficients("eigenvectors_")[:, : self._n_features_out] * np.sqrt(self.eigenvalues_)

    @property
    def gamma_(self) -> Any:
        """The kernel's own. For a kernel that has none, what scikit-learn would report."""
        unused = self.gamma or 1 / self._model.layout.n_inputs
        return getattr(self._model.kernel, "gamma", unused)

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)
