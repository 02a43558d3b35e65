"""The estimators that predict a quantity."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
from msgspec import structs
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import check_array

from kernelcli.arrays import Floats
from kernelcli.config import Config
from kernelcli.errors import InputError
from kernelcli.estimators.base import Approximable, KernelEstimator, KernelParameter
from kernelcli.estimators.dense import BaseDense
from kernelcli.estimators.many_targets import ManyTargets
from kernelcli.estimators.svm import BaseSvm
from kernelcli.wording import counted


class BaseRegressor(RegressorMixin, KernelEstimator):
    def _targets(self, y: Any, weights: Floats | None) -> tuple[Floats, None]:
        return check_array(y, ensure_2d=False, dtype=np.float64, copy=True, input_name="y"), None

    def predict(self, X: Any) -> Any:
        return self._predictions(X).values


@dataclass(kw_only=True, repr=False, eq=False)
class SVR(BaseRegressor, BaseSvm, Approximable):
    """Support vector regression."""

    _machine: ClassVar = {"type": "svr"}
    C: float = 1.0
    epsilon: float = 0.1


@dataclass(kw_only=True, repr=False, eq=False)
class NuSVR(BaseRegressor, BaseSvm):
    """Support vector regression with a share `nu` of the rows outside the tube."""

    _machine: ClassVar = {"type": "nu_svr"}
    C: float = 1.0
    nu: float = 0.5


@dataclass(kw_only=True, repr=False, eq=False)
class KernelRidge(BaseRegressor, BaseDense):
    """Kernel ridge regression. `y` may have a column for each of several targets, and `alpha` a value for each."""

    _machine: ClassVar = {"type": "ridge", "task": "regression", "loo": False}
    _takes_many_targets: ClassVar = True
    kernel: KernelParameter = "linear"
    alpha: ArrayLike = field(default=1.0, kw_only=False)
    intercept: bool = False

    def _targets(self, y: Any, weights: Floats | None) -> tuple[Floats, None]:
        values, _ = super()._targets(y, weights)
        self._target_shape = values.shape[1:]
        return values[:, 0] if self._target_shape == (1,) else values, None

    def _model_keys(self) -> dict[str, Any]:
        return super()._model_keys() | {"lambda": self._penalties()[0]}

    def _penalties(self) -> list[Any]:
        """One for each target."""
        count = max(self._target_shape, default=1)
        given = np.ravel(self.alpha).tolist()
        if len(given) not in (1, count):
            targets = counted(count, "target")
            raise InputError(f"alpha: has {len(given)} values for {targets}; give one, or one each")
        return given if len(given) == count else given * count

    def _config(self) -> Config:
        config = super()._config()
        if len(penalties := self._penalties()) == 1:
            return config
        machine = ManyTargets(**structs.asdict(config.model), alpha=tuple(penalties))
        return structs.replace(config, model=machine)

    def predict(self, X: Any) -> Floats:
        return super().predict(X).reshape(-1, *self._target_shape)

    @property
    def dual_coef_(self) -> Floats:
        return self._coefficients("dual_coef_").reshape(-1, *self._target_shape)

    @property
    def intercept_(self) -> Any:
        bias = self._model.fit.bias
        return bias.copy() if self._target_shape else float(bias[0])


@dataclass(kw_only=True, repr=False, eq=False)
class GaussianProcess(BaseRegressor, Approximable):
    """Gaussian process regression."""

    _machine: ClassVar = {"type": "gp"}
    noise: float | Literal["learn"] = 0.01
    optimize: bool = False

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The means; with `return_std`, also the standard deviations, which leave the noise out."""
        found = self._predictions(X, std=return_std)
        if return_std and found.std is None:
            raise InputError(
                "return_std: needs K(x, x), which a precomputed matrix or a function's lacks; "
                "pass the kernel by name, or as a CustomKernel"
            )
        return (found.values, found.std) if return_std else found.values
