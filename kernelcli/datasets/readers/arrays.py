"""NumPy's .npy and .npz files, and SciPy's sparse .npz. Nothing is ever unpickled."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelcli.arrays import Matrix
from kernelcli.datasets.cells import Cells, Field, Place, Raw, RawMatrix, make_table
from kernelcli.errors import InputError
from kernelcli.input_file import InputFile
from kernelcli.limits import MAX_FEATURE_INDEX
from kernelcli.wording import listed

_MAPPED_FROM_BYTES = 1_000_000


def load_array(file: InputFile) -> NDArray[Any]:
    with file.decoding(".npy file of numbers or text"), file.open() as stream:
        if file.path_on_disk and file.size > _MAPPED_FROM_BYTES:
            return np.asarray(np.load(file.path_on_disk, mmap_mode="r", allow_pickle=False))
        return np.lib.format.read_array(stream, allow_pickle=False)


def read_npy(file: InputFile) -> Raw:
    array = load_array(file)
    if array.dtype.names and array.ndim == 1 and len(array):
        names = list(array.dtype.names)
        columns = [cells_of(array[name], f"{file.origin}, {name}") for name in names]
        return make_table("npy", Place(file.origin), columns, names)
    return RawMatrix("npy", Place(file.origin), _matrix_of(array, file.origin))


def read_npz(file: InputFile, wanted: list[str]) -> RawMatrix:
    """`X` and `y`, and those of the `wanted` arrays that the file has."""
    place = Place(file.origin)
    with file.decoding(".npz file of numbers or text"), file.open() as stream, np.load(stream) as archive:
        names = {name.casefold(): name for name in archive.files}
        if {"format", "shape", "data"} <= names.keys():
            x = _sparse_matrix(file)
        elif "x" in names or len(names) == 1:
            x = _matrix_of(archive[names.get("x", archive.files[0])], file.origin)
        else:
            held = listed(archive.files)
            raise InputError(f"{file.origin}: holds {held} but no X; use np.savez(file, X=X, y=y)")
        fields = {}
        others = names.keys() - {"x"} if len(names) > 1 else set()
        for key in others & {"y", *map(str.casefold, wanted)}:
            cells = cells_of(archive[names[key]], f"{file.origin}, {names[key]}")
            if len(cells) != x.shape[0]:
                raise InputError(f"{file.origin}: X has {x.shape[0]:,} rows but {key} has {len(cells):,}")
            fields[key] = Field(names[key], cells, place)
    return RawMatrix(format="npz", place=place, x=x, labels=fields.pop("y", None), extras=fields)


def _sparse_matrix(file: InputFile) -> Matrix:
    from scipy import sparse

    with file.open() as stream:
        stored = sparse.load_npz(stream)
    if stored.ndim != 2 or max(stored.shape) > MAX_FEATURE_INDEX or 0 in stored.shape:
        raise InputError(f"{file.origin}: rows and columns must each number 1 to {MAX_FEATURE_INDEX:,}")
    if stored.dtype.kind not in "biuf":
        raise InputError(f"{file.origin}: holds {stored.dtype} values; save real numbers")
    if hasattr(stored, "check_format"):
        stored.check_format(full_check=True)
    x = sparse.csr_array(stored, dtype=np.float64)
    x.sum_duplicates()
    return x


def _matrix_of(array: NDArray[Any], origin: str) -> Matrix:
    """Rows by features. A vector is one feature, and images are flattened."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"{origin}: holds {array.dtype} values; save the features as real numbers")
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"{origin}: has no rows of features (its shape is {array.shape})")
    with np.errstate(all="ignore"):
        return np.ascontiguousarray(array, dtype=np.float64).reshape(len(array), -1)


def cells_of(array: NDArray[Any], origin: str) -> Cells:
    if array.ndim == 0 or array.size != len(array):
        raise InputError(f"{origin}: needs one value a row, but its shape is {array.shape}")
    array = array.reshape(-1)
    if array.dtype.kind == "f" and array.dtype.itemsize >= 8:
        return array.astype(np.float64)
    if array.dtype.kind == "S":
        return [cell.decode(errors="replace") for cell in array.tolist()]
    if array.dtype.kind not in "biufUM":
        raise InputError(f"{origin}: holds {array.dtype} values; save numbers or text")
    # Through text, so that a float32 0.1 is the label 0.1 and long integers stay distinct.
    spelled: list[str] = array.astype(str).tolist()
    return [cell.removesuffix(".0") for cell in spelled] if array.dtype.kind == "f" else spelled
