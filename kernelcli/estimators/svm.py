"""What the support vector estimators share: scikit-learn's parameters, and its view of a fit.

The attributes are worked out when they are read, so that a fit pays nothing for them.
"""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array

from kernelcli.api.calls import resources_of
from kernelcli.arrays import Floats, Ints, is_sparse
from kernelcli.errors import InputError
from kernelcli.estimators.arrays import sparse_result
from kernelcli.estimators.base import IterativeEstimator
from kernelcli.resources import LEAST_MEMORY, Resources
from kernelcli.wording import counted


@dataclass(kw_only=True, repr=False, eq=False)
class BaseSvm(IterativeEstimator):
    _named_kernels: ClassVar = {
        name: {"gamma": "scale", "degree": 3, "coef0": 0.0} for name in ("rbf", "poly", "sigmoid")
    }
    max_iter: int = -1
    cache_size: float | None = None
    shrinking: bool = True  # The solver decides for itself, and the optimum is the same.
    verbose: bool | int = False

    def _model_keys(self) -> dict[str, Any]:
        keys = super()._model_keys()
        if self.max_iter == -1:
            return keys
        if not (isinstance(self.max_iter, Integral) and self.max_iter >= 1):
            raise InputError(
                f"max_iter: expected a whole number from 1, or -1 for no limit, got {self.max_iter!r}"
            )
        if self.max_iterations not in (None, self.max_iter):
            raise InputError("max_iter: says the same as max_iterations; give only one of them")
        return keys | {"max_iterations": self.max_iter}

    def _resources(self) -> Resources:
        if self.cache_size is None:
            return super()._resources()
        if not (isinstance(self.cache_size, Real) and 0 < self.cache_size < math.inf):
            raise InputError(f"cache_size: expected a number of megabytes above 0, got {self.cache_size!r}")
        cache_bytes = max(int(self.cache_size * 2**20), LEAST_MEMORY)
        return resources_of(self.threads, cache_bytes if self.memory is None else self.memory)

    def _finish(self, x: Any, weights: Floats | None) -> None:
        rows = x if self._function is None else self._function.rows
        self.shape_fit_ = getattr(rows, "shape", x.shape[:1])
        if self.verbose:
            steps = counted(int(np.sum(self.n_iter_)), "step")
            print(f"{type(self).__name__}: {self.status_} after {steps}, with {self._fitted.kernel}")

    @property
    def _sign(self) -> float:
        """The earlier class of a pair is positive in scikit-learn, unless there are only two classes."""
        return -1.0 if self._model.fit.n_classes > 2 else 1.0

    def _order(self, attribute: str) -> Ints:
        """The support vectors by class, and then by row."""
        model = self._exact_model(attribute)
        if model.fit.n_classes:
            return np.lexsort((model.fit.support, model.labels))
        return model.fit.support.argsort()

    @property
    def support_(self) -> Ints:
        order = self._order("support_")
        return self._fitted.fit.support[order].astype(np.int32)

    @property
    def support_vectors_(self) -> Any:
        order = self._order("support_vectors_")
        if not self._fitted.layout.has_features or self._fitted.layout.objects:
            return np.empty((0, 0))
        vectors = self._fitted.vectors[order]
        return sparse_result(vectors) if is_sparse(vectors) else vectors

    @property
    def n_support_(self) -> Ints:
        model = self._exact_model("n_support_")
        if model.fit.n_classes:
            return np.bincount(model.labels, minlength=model.fit.n_classes).astype(np.int32)
        return np.array([len(model.fit.support)], np.int32)

    @property
    def dual_coef_(self) -> Any:
        """A column for each support vector, and a row for each rival of its class."""
        order = self._order("dual_coef_")
        values = np.ascontiguousarray(self._sign * self._fitted.fit.coefficients[order].T + 0.0)
        return sparse_result(values) if self._fitted.layout.sparse else values

    @property
    def intercept_(self) -> Floats:
        return self._sign * self._model.fit.bias

    @property
    def coef_(self) -> Any:
        """w, with a row for each pair of classes."""
        model = self._model
        if not model.kernel.is_plainly_linear:
            raise AttributeError(f"coef_: needs the linear kernel on all columns, and not {model.kernel}")
        fit = model.fit
        # Sparse, since with many classes a vector is in few of the pairs.
        outputs = fit.block_outputs.repeat(np.diff(fit.block_ends, prepend=0), axis=0)
        starts = np.arange(len(outputs) + 1) * outputs.shape[1]
        shape = len(outputs), len(fit.bias)
        by_output = csr_array((self._sign * fit.coefficients.ravel(), outputs.ravel(), starts), shape)
        w = by_output.T @ model.vectors
        if model.layout.objects:
            return sparse_result(w[:, : model.preprocessor.n_features])
        return sparse_result(w) if model.layout.sparse else w

    @property
    def n_iter_(self) -> Any:
        fit = self._model.fit
        steps = [part.solver.iterations for part in fit.parts]
        return np.array(steps, np.int32) if fit.n_classes else steps[0]

    @property
    def fit_status_(self) -> int:
        return int(self._model.fit.status != "converged")

    @property
    def _gamma(self) -> Any:
        """Private in scikit-learn, but the usual way to learn what "scale" came to."""
        return getattr(self._model.kernel, "gamma", 0.0)
