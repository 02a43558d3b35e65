"""Arrays as scikit-learn gives and takes them."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config
from sklearn.utils import check_array

from kernelcli.arrays import Floats
from kernelcli.datasets.prepare.gaps import is_all_finite
from kernelcli.errors import InputError


def is_clean(X: Any) -> bool:
    """Whether scikit-learn's checks would change nothing. They take as long as a small fit."""
    return type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size > 0 and is_all_finite(X)


def checked_weights(sample_weight: Any, count: int) -> Floats:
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


def sparse_result(values: Any) -> Any:
    """A copy, in the sparse class that scikit-learn is set to return."""
    kind = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
    return kind(values, copy=True)


class OneNumber(np.ndarray):
    """An array of shape (1,) that also converts and prints as a float does."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Any result but a single float is a plain array."""
        if return_scalar:
            return array[()]
        return array.view(OneNumber if array.shape == (1,) and array.dtype == float else np.ndarray)

    def __float__(self) -> float:
        return float(self.item())

    def __round__(self, digits: int | None = None) -> float:
        return round(float(self), digits)

    def __format__(self, spec: str) -> str:
        return format(float(self), spec)
