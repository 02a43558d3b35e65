"""The estimators that predict a quantity."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import check_array

from kernelcli.arrays import Floats
from kernelcli.errors import InputError
from kernelcli.estimators.base import Approximable, IterativeEstimator, KernelEstimator


class BaseRegressor(RegressorMixin, KernelEstimator):
    def _targets(self, y: Any, weights: Floats | None) -> tuple[Floats, None]:
        return check_array(y, ensure_2d=False, dtype=np.float64, copy=True, input_name="y"), None

    def predict(self, X: Any) -> Any:
        return self._predictions(X).values


@dataclass(kw_only=True, repr=False, eq=False)
class SVR(BaseRegressor, IterativeEstimator, Approximable):
    """Support vector regression."""

    _machine: ClassVar = {"type": "svr"}
    C: float = 1.0
    epsilon: float = 0.1


@dataclass(kw_only=True, repr=False, eq=False)
class NuSVR(BaseRegressor, IterativeEstimator):
    """Support vector regression with a share `nu` of the rows outside the tube."""

    _machine: ClassVar = {"type": "nu_svr"}
    C: float = 1.0
    nu: float = 0.5


@dataclass(kw_only=True, repr=False, eq=False)
class KernelRidge(BaseRegressor, Approximable):
    """Kernel ridge regression."""

    _machine: ClassVar = {"type": "ridge", "task": "regression", "loo": False}
    alpha: float = 1.0
    intercept: bool = True


@dataclass(kw_only=True, repr=False, eq=False)
class GaussianProcess(BaseRegressor, Approximable):
    """Gaussian process regression."""

    _machine: ClassVar = {"type": "gp"}
    noise: float = 0.01
    optimize: bool = False

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The means; with `return_std`, also the standard deviations, which leave the noise out."""
        found = self._predictions(X, std=return_std)
        if return_std and found.std is None:
            raise InputError(
                "return_std: needs K(x, x), which a precomputed matrix lacks; pass the kernel itself"
            )
        return (found.values, found.std) if return_std else found.values
