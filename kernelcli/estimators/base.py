"""What the estimators share. Each is a dataclass, whose fields scikit-learn finds in its `__init__`."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from msgspec import structs
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from kernelcli import backends
from kernelcli.api.calls import relayed_warnings, resources_of
from kernelcli.api.model import Model
from kernelcli.api.rows import new_rows
from kernelcli.arrays import Floats, Matrix
from kernelcli.config import Config, Draft
from kernelcli.datasets import Dataset, dataset_of
from kernelcli.datasets.cells import Place, RawMatrix
from kernelcli.datasets.columns.precomputed import new_kernel, training_kernel
from kernelcli.errors import InputError, KernelcliWarning, SettingError, collect_warnings
from kernelcli.estimators.arrays import checked_weights, is_clean
from kernelcli.estimators.frames import with_names, with_times_as_numbers
from kernelcli.estimators.functions import KernelFunction, function_of
from kernelcli.estimators.objects import kernel_for, may_hold_objects, object_rows, with_targets
from kernelcli.estimators.overrides import overridden
from kernelcli.experiment.advice import warn_if_indefinite, warn_of_status
from kernelcli.experiment.fitting import fit_model
from kernelcli.experiment.preparation import prepare
from kernelcli.kernels import Kernel
from kernelcli.kernels.rows import as_matrix
from kernelcli.models import KINDS, TrainedModel
from kernelcli.models.outputs import Predictions
from kernelcli.resources import Resources
from kernelcli.schema import keys_of, to_tree, under

# The parameters that are not named as their config keys are.
_PARAMETERS = {"lambda": "alpha", "components": "n_components", "seed": "random_state"}

KernelParameter = str | Kernel | Mapping[str, Any] | Callable[..., Any]


class NotConvergedWarning(ConvergenceWarning, KernelcliWarning):
    """A filter for either library's warnings catches it."""


@dataclass(kw_only=True, repr=False, eq=False)
class KernelEstimator(BaseEstimator):
    """`gamma`, `degree` and `coef0` override the kernel's own values, so that a search can vary them."""

    _machine: ClassVar[dict[str, Any]]
    _takes_many_targets: ClassVar[bool] = False
    # For each kernel that scikit-learn's class knows by name, the values that it gives to parameters left as None.
    _named_kernels: ClassVar[dict[str, dict[str, Any]]] = {}

    kernel: KernelParameter = "rbf"
    gamma: float | str | None = None
    degree: int | None = None
    coef0: float | None = None
    random_state: int | np.random.RandomState | None = 0
    threads: int | None = None
    memory: int | str | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = self._takes_many_targets
        # scikit-learn asks at every call, and before `fit` may refuse a bad kernel, so nothing is parsed.
        name = self.kernel.get("type") if isinstance(self.kernel, Mapping) else self.kernel
        tags.input_tags.pairwise = isinstance(name, str) and name.strip().casefold() == "precomputed"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self.__dict__.pop("model_", None)  # A refused fit must not pair the old model with the new classes.
        resources = self._resources()
        inputs = self._object_rows(X)
        x, targets = self._training_data(X, y) if inputs is None else self._stand_in(inputs, y)
        weights = None if sample_weight is None else checked_weights(sample_weight, x.shape[0])
        rows = dataset_of(as_matrix(x), *self._targets(targets, weights), weights)
        config = self._config()
        if inputs is not None:
            rows = with_targets(inputs, rows)
        elif config.kernel.row_form == "vectors":
            rows = with_names(rows, X, y)
        else:
            layout = structs.replace(rows.layout, precomputed=True, sparse=False)
            rows = structs.replace(rows, x=training_kernel(self._points(rows.x))[0], layout=layout)

        with relayed_warnings():
            backends.warn_if_not_as_expected()
            config.model.check_rows(rows)
            prepared = prepare(config, rows, resources)
            warn_if_indefinite(prepared)
            self._fitted = fit_model(config, prepared, resources)
        self.model_ = Model(self._fitted)
        self.status_ = self._fitted.fit.status
        with collect_warnings() as messages:
            warn_of_status(self._fitted)
        for message in messages:
            advice = message.replace("model.", "").replace("--scale standard", "StandardScaler")
            warnings.warn(advice, NotConvergedWarning, stacklevel=2)
        self._finish(x, weights)
        return self

    def _finish(self, x: Any, weights: Floats | None) -> None:
        """What a subclass does after a fit, given the checked X; or the matrix, if the kernel is a function."""

    def _object_rows(self, X: Any) -> Dataset | None:
        """X as a table, if the kernel reads texts, sequences, molecules or graphs."""
        if not may_hold_objects(X) or function_of(self.kernel) is not None:
            return None
        with under("kernel"):
            needs = Kernel.from_tree(self._kernel_keys()).needs
        if not needs.requests:
            return None
        with relayed_warnings():
            return object_rows(X, needs)

    def _stand_in(self, inputs: Dataset, y: Any) -> tuple[Any, Any]:
        """Numbers in place of the objects, so that scikit-learn can check y."""
        self._function: KernelFunction | None = None
        checked = self._checked_training_data(np.zeros((len(inputs), 1)), y)
        del self.n_features_in_
        return checked

    def _training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        """X and y, checked. If the kernel is a function, its matrix takes the place of X."""
        function = function_of(self.kernel)
        if function is not None:
            return self._training_matrix(function, X, y)
        self._function = None
        try:
            return self._checked_training_data(with_times_as_numbers(X), y)
        except (TypeError, ValueError) as error:
            if kernel := kernel_for(X):
                raise InputError(
                    f'X: holds strings or graphs, and this kernel reads numbers; use kernel="{kernel}"'
                ) from error
            raise

    def _training_matrix(self, function: Callable[..., Any], X: Any, y: Any) -> tuple[Floats, Any]:
        """The function takes two whole sets of rows as they were given, which may be texts or graphs."""
        self._function = KernelFunction(function, X)
        matrix, y = self._checked_training_data(self._function.against(X), y)
        del self.n_features_in_
        if len(getattr(X, "shape", ())) == 2:
            validate_data(self, X, skip_check_array=True)
        return matrix, y

    def _checked_training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        if is_clean(X) and type(y) is np.ndarray and y.shape == X.shape[:1] and y.dtype.kind in "iub":
            self.n_features_in_ = X.shape[1]
            if hasattr(self, "feature_names_in_"):
                del self.feature_names_in_
            return X, y
        many = self._takes_many_targets
        return validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, multi_output=many)

    def _targets(self, y: Any, weights: Floats | None) -> tuple[Any, list[str] | None]:
        """Class codes and their labels, or values and None."""
        raise NotImplementedError

    def _resources(self) -> Resources:
        return resources_of(self.threads, self.memory)

    def _model_keys(self) -> dict[str, Any]:
        """The config's `model` block: each parameter that the machine has a key for."""
        names = ((key, _PARAMETERS.get(key, key)) for key in keys_of(KINDS[self._machine["type"]]))
        return self._machine | {key: getattr(self, name) for key, name in names if hasattr(self, name)}

    def _kernel_keys(self) -> Any:
        if function_of(self.kernel) is not None:
            return "precomputed"
        given = {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        values = {key: value for key, value in given.items() if value is not None}
        usual = self._named_kernels.get(self.kernel, {}) if isinstance(self.kernel, str) else {}
        with under("kernel"):
            return overridden(to_tree(self.kernel), usual | values)

    def _config(self) -> Config:
        seed: Any = self.random_state
        tree = {
            "dataset": {"scale": "none", "missing": "impute"},
            "kernel": self._kernel_keys(),
            "approximation": getattr(self, "approximation", None),
            "model": self._model_keys(),
            "seed": seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1),
        }
        try:
            return Draft(tree).build()
        except SettingError as error:
            key = error.key.removeprefix("model.")
            raise SettingError(_PARAMETERS.get(key, key), error.problem) from None

    @property
    def _model(self) -> TrainedModel:
        """Before a fit this raises NotFittedError, which `hasattr` takes for a missing attribute."""
        if not hasattr(self, "model_"):
            check_is_fitted(self)
        return self._fitted

    def _exact_model(self, attribute: str) -> TrainedModel:
        """For an attribute that describes the training rows."""
        if self._model.approximation:
            raise AttributeError(f"{attribute}: a fit with an approximation keeps no training rows")
        return self._fitted

    def _points(self, x: Matrix) -> RawMatrix:
        return RawMatrix(format="npy", place=Place("X" if self._function is None else "kernel"), x=x)

    def _checked_rows(self, X: Any) -> Any:
        if is_clean(X) and X.shape[1] == self.n_features_in_ and not hasattr(self, "feature_names_in_"):
            return X
        X = with_times_as_numbers(X) if self._function is None else X
        return validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)

    def _new_matrix(self, function: KernelFunction, X: Any) -> Floats:
        if hasattr(self, "n_features_in_"):
            validate_data(self, X, skip_check_array=True, reset=False)
        return function.against(X)

    def _predictions(self, X: Any, **options: Any) -> Predictions:
        """`options` are those of TrainedModel.predict."""
        if not hasattr(self, "model_"):
            check_is_fitted(self)
        model = self._fitted
        if model.layout.objects:
            with relayed_warnings():
                return model.predict(new_rows(X, model.layout), self._resources(), **options)
        function = self._function
        x = self._checked_rows(X) if function is None else self._new_matrix(function, X)
        return self._predictions_of(as_matrix(x), **options)

    def _predictions_of(self, x: Matrix, **options: Any) -> Predictions:
        model = self._fitted
        rows = Dataset(
            x=x if model.layout.has_features else new_kernel(self._points(x), model.layout),
            layout=model.layout,
            row_numbers=np.arange(1, x.shape[0] + 1),
        )
        return model.predict(rows, self._resources(), **options)


@dataclass(kw_only=True, repr=False, eq=False)
class IterativeEstimator(KernelEstimator):
    tol: float = 1e-3
    max_iterations: int | None = None
    max_seconds: float | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class Approximable(KernelEstimator):
    approximation: Mapping[str, Any] | None = None
