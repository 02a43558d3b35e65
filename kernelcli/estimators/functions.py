"""Kernels given as Python functions. The machine sees their values as a precomputed matrix."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelcli.arrays import Floats, is_sparse, to_dense
from kernelcli.errors import InputError
from kernelcli.kernels import Kernel, Pairs
from kernelcli.kernels.points import Points
from kernelcli.kernels.rows import as_matrix


def function_of(kernel: Any) -> Callable[..., Any] | None:
    """None for the kernels that a config can hold."""
    if isinstance(kernel, str):
        return additive_chi2 if kernel == "additive_chi2" else None
    if isinstance(kernel, type):
        raise InputError(f"kernel: got the class {kernel.__name__}; give an instance, {kernel.__name__}()")
    return kernel if callable(kernel) and not isinstance(kernel, Kernel) else None


def additive_chi2(x: Any, z: Any) -> Floats:
    """−Σ (x_d − z_d)² / (x_d + z_d). It is not positive semi-definite, so configs do not offer it."""
    left = Points(as_matrix(x))
    right = left.beside(as_matrix(z))
    if min(left.x.min(), right.x.min()) < 0:
        raise InputError("X: has negative values, which the additive_chi2 kernel does not take")
    return -Pairs(left, right).column_sums("chi2")


@dataclass(frozen=True, eq=False)
class KernelFunction:
    """A function of two sets of rows, and the training rows to pair new ones with."""

    function: Callable[..., Any]
    rows: Any

    def against(self, rows: Any) -> Floats:
        found = self.function(rows, self.rows)
        values = np.asarray(found.toarray() if hasattr(found, "toarray") else found, np.float64)
        shape = _count(rows), _count(self.rows)
        if values.shape != shape:
            raise InputError(
                f"kernel: the function gave the shape {values.shape}, but must give {shape}: "
                "a row for each row of its first argument, and a column for each row of its second"
            )
        if not np.isfinite(values).all():
            raise InputError("kernel: the function gave NaN or infinity; it must be finite for every pair")
        return values


@dataclass(frozen=True, eq=False)
class PairByPair:
    """A function of two single rows, as one of two sets."""

    function: Callable[..., Any]
    keywords: Mapping[str, Any]

    def __call__(self, x: Any, z: Any) -> Floats:
        left = _each_row(x)
        right = left if x is z else _each_row(z)
        values = np.empty((len(left), len(right)))
        for at, row in enumerate(left):
            first = at if x is z else 0  # The training matrix is symmetric, so half of the calls will do.
            values[at, first:] = [self._value(row, other) for other in right[first:]]
            values[at, :first] = values[:first, at] if first else 0
        return values

    def _value(self, row: Any, other: Any) -> float:
        value = self.function(row, other, **self.keywords)
        if isinstance(value, float):
            return value
        array = to_dense(value) if hasattr(value, "toarray") else np.asarray(value, np.float64)
        if array.size != 1:
            raise InputError(
                f"kernel: the function gave the shape {array.shape}, but this estimator calls it on two "
                "single rows and needs one number"
            )
        return array.item()


def _each_row(x: Any) -> list[Any]:
    return [x[[at]] for at in range(x.shape[0])] if is_sparse(x) else list(x)


def _count(rows: Any) -> int:
    return rows.shape[0] if hasattr(rows, "shape") else len(rows)
