"""Rows held in memory, read by the same rules as a file to predict."""

from typing import Any

import numpy as np

from kernelcli.datasets import Dataset, Layout
from kernelcli.datasets.cells import Cells, Place, RawMatrix, Table, make_table
from kernelcli.datasets.loading import load_cells
from kernelcli.errors import InputError
from kernelcli.kernels.base import as_matrix
from kernelcli.wording import counted, listed

_PLACE = Place("data")


def new_rows(data: Any, layout: Layout) -> Dataset:
    is_named = hasattr(data, "keys") and not hasattr(data, "tocsr")  # A dict of columns, or a data frame.
    raw = _named_table(data) if is_named else _positional(data, layout)
    if not raw.n_rows:
        raise InputError("data: has no rows")
    return load_cells(raw, layout)


def _named_table(data: Any) -> Table:
    """Its cells are typed as those of a CSV file are."""
    keys = list(data.keys())
    columns = [_array(data[key]) for key in keys]
    if len({column.shape for column in columns}) != 1 or columns[0].ndim != 1:
        raise InputError("data: each name needs a list of values, one a row, and all of the same length")
    return make_table("csv", _PLACE, [_cells(column) for column in columns], [str(key) for key in keys])


def _positional(data: Any, layout: Layout) -> Table | RawMatrix:
    sparse = hasattr(data, "tocsr")
    x = data if sparse else _array(data)
    if x.ndim == 1 and layout.n_inputs == 1 and not sparse:
        x = x[:, None]
    if x.ndim != 2 or x.shape[1] != layout.n_inputs:
        names = f" ({listed(layout.columns, 8)})" if layout.columns else ""
        raise InputError(
            f"data: has the shape {x.shape}, but the model takes rows of {counted(layout.n_inputs, 'value')}"
            f"{names}; give a list of such rows, even for one"
        )
    if x.dtype.kind in "iuf" or sparse:
        # Gaps are marked in place, so the caller's array must not be the one that is read.
        return RawMatrix(format="npy", place=_PLACE, x=as_matrix(x).copy(), is_single=x.dtype == np.float32)
    return make_table("csv", _PLACE, [_cells(column) for column in x.T], None)


def _array(values: Any) -> np.ndarray:
    """Lists stay objects, since NumPy would turn the numbers of a mixed row into text."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError("data: its rows differ in length; write None for a missing value") from None
    return np.asarray(values, object) if array.dtype.kind == "U" else array


def _cells(column: np.ndarray) -> Cells:
    if column.dtype.kind in "iuf":
        return column.astype(np.float32 if column.dtype == np.float32 else np.float64)
    if column.dtype.kind == "M":
        return np.where(np.isnat(column), "", np.datetime_as_string(column, "s")).tolist()
    values = column.tolist()
    if all(value is None or _is_number(value) for value in values):
        return np.array(values, np.float64)
    return ["" if _is_gap(value) else str(value) for value in values]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and not isinstance(value, bool)


def _is_gap(value: Any) -> bool:
    return value is None or (isinstance(value, float) and np.isnan(value))
