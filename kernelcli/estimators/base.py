"""What the estimators share. Each is a dataclass, whose fields scikit-learn finds in its `__init__`."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from msgspec import structs
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from kernelcli import backends
from kernelcli.api.calls import relayed_warnings, resources_of
from kernelcli.api.model import Model
from kernelcli.arrays import Floats, Matrix
from kernelcli.config import Config, Draft
from kernelcli.datasets import Dataset, dataset_of
from kernelcli.datasets.cells import Place, RawMatrix
from kernelcli.datasets.columns.precomputed import new_kernel, training_kernel
from kernelcli.datasets.prepare.gaps import is_all_finite
from kernelcli.errors import InputError, KernelcliWarning, SettingError, collect_warnings
from kernelcli.experiment.advice import warn_if_indefinite, warn_of_status
from kernelcli.experiment.fitting import fit_model
from kernelcli.experiment.preparation import prepare
from kernelcli.kernels import Kernel
from kernelcli.kernels.base import as_matrix
from kernelcli.models.outputs import Predictions
from kernelcli.schema import to_tree

# A trailing underscore marks fitted state in scikit-learn, so `lambda_` cannot be a parameter.
_CONFIG_KEYS = {"alpha": "lambda", "n_components": "components"}


class NotConvergedWarning(ConvergenceWarning, KernelcliWarning):
    """A filter for either library's warnings catches it."""


@dataclass(kw_only=True, repr=False, eq=False)
class KernelEstimator(BaseEstimator):
    """`gamma`, `degree` and `coef0` override the kernel's own values, so that a search can vary them."""

    _machine: ClassVar[dict[str, Any]]

    kernel: str | Kernel | Mapping[str, Any] = "rbf"
    gamma: float | str | None = None
    degree: int | None = None
    coef0: float | None = None
    random_state: int | np.random.RandomState | None = 0
    threads: int | None = None
    memory: int | str | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        # scikit-learn asks at every call, and before `fit` may refuse a bad kernel, so nothing is parsed.
        name = self.kernel.get("type") if isinstance(self.kernel, Mapping) else self.kernel
        tags.input_tags.pairwise = isinstance(name, str) and name.strip().casefold() == "precomputed"
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        config, resources = self._config(), resources_of(self.threads, self.memory)
        x, y = self._checked_training_data(X, y)
        weights = None if sample_weight is None else _checked_weights(sample_weight, x.shape[0])
        rows = dataset_of(as_matrix(x), *self._targets(y, weights), weights)
        if config.kernel.row_form != "vectors":
            layout = structs.replace(rows.layout, precomputed=True, sparse=False)
            rows = structs.replace(rows, x=training_kernel(_points(rows.x))[0], layout=layout)

        with relayed_warnings():
            backends.warn_if_not_as_expected()
            config.model.check_rows(rows)
            prepared = prepare(config, rows, resources)
            warn_if_indefinite(prepared)
            self._fitted = fit_model(config, prepared, resources)
        self.model_, self.status_ = Model(self._fitted), self._fitted.fit.status
        with collect_warnings() as messages:
            warn_of_status(self._fitted)
        for message in messages:
            warnings.warn(message, NotConvergedWarning, stacklevel=2)
        return self

    def _checked_training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        if _is_clean(X) and type(y) is np.ndarray and y.shape == X.shape[:1] and y.dtype.kind in "iub":
            self.n_features_in_ = X.shape[1]
            if hasattr(self, "feature_names_in_"):
                del self.feature_names_in_
            return X, y
        return validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)

    def _targets(self, y: Any, weights: Floats | None) -> tuple[Any, list[str] | None]:
        """Class codes and their labels, or values and None."""
        raise NotImplementedError

    def _config(self) -> Config:
        shared = {field.name for field in fields(KernelEstimator)}
        own = {field.name: getattr(self, field.name) for field in fields(self) if field.name not in shared}
        seed: Any = self.random_state
        tree = {
            "kernel": to_tree(self.kernel),
            "approximation": own.pop("approximation", None),
            "model": self._machine | {_CONFIG_KEYS.get(name, name): value for name, value in own.items()},
            "seed": seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1),
        }
        draft = Draft(tree)
        for key in ("gamma", "degree", "coef0"):
            if (value := getattr(self, key)) is not None:
                draft.set(f"kernel.{key}", value, key)
        try:
            return draft.build()
        except SettingError as error:
            parameters = {f"model.{key}": name for name, key in _CONFIG_KEYS.items()} | {
                "seed": "random_state"
            }
            raise SettingError(
                parameters.get(error.key, error.key.removeprefix("model.")), error.problem
            ) from None

    def _predictions(self, X: Any, std: bool = False, labels_only: bool = False) -> Predictions:
        if not hasattr(self, "model_"):
            check_is_fitted(self, "model_")
        if not (
            _is_clean(X) and X.shape[1] == self.n_features_in_ and not hasattr(self, "feature_names_in_")
        ):
            X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        x = as_matrix(X)
        layout = self._fitted.layout
        rows = Dataset(
            x=x if layout.has_features else new_kernel(_points(x), layout),
            layout=layout,
            row_numbers=np.arange(1, x.shape[0] + 1),
        )
        return self._fitted.predict(
            rows, resources_of(self.threads, self.memory), std=std, labels_only=labels_only
        )


@dataclass(kw_only=True, repr=False, eq=False)
class IterativeEstimator(KernelEstimator):
    tol: float = 1e-3
    max_iterations: int | None = None
    max_seconds: float | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class Approximable(KernelEstimator):
    approximation: Mapping[str, Any] | None = None


def _is_clean(X: Any) -> bool:
    """Whether scikit-learn's checks would change nothing. They take as long as a small fit."""
    return type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size > 0 and is_all_finite(X)


def _points(x: Matrix) -> RawMatrix:
    return RawMatrix(format="npy", place=Place("X"), x=x)


def _checked_weights(sample_weight: Any, count: int) -> Floats:
    if np.isscalar(sample_weight):
        sample_weight = np.full(count, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight"
    )
    if weights.shape != (count,):
        raise InputError(
            f"sample_weight: has the shape {weights.shape}; give one weight for each of {count} rows"
        )
    if weights.min() < 0:
        raise InputError(f"sample_weight: {weights.min():g} is negative; give weights of 0 or more")
    if not weights.any():
        raise InputError("sample_weight: every weight is zero; give some rows a positive weight")
    return weights
