"""Array types shared by every layer. SciPy is slow to import, so nothing here imports it."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Random: TypeAlias = "np.random.Generator"  # Quoted, since NumPy imports `random` only on first use.

# Rows by features: a C-ordered float64 ndarray, or a float64 scipy.sparse.csr_array without duplicates.
Matrix: TypeAlias = Any
# What a row holds: a vector of features, or its position and then its values against every training row.
RowForm: TypeAlias = Literal["vectors", "kernel_values"]

# longdouble is slow, and only settles what float64's own rounding leaves open. Some platforms make it float64.
Precision: TypeAlias = Literal["float32", "float64", "longdouble"]
FLOAT64_ROUNDOFF = 2.0**-53


def is_sparse(x: Matrix) -> bool:
    return not isinstance(x, np.ndarray)


def to_dense(x: Matrix) -> Floats:
    return x.toarray() if is_sparse(x) else x


def bytes_of(x: Matrix) -> int:
    return 12 * x.nnz if is_sparse(x) else x.nbytes


def format_bytes(count: float) -> str:
    """Decimal units, as `--memory` reads them."""
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} PB"
