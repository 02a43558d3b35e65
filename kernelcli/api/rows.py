"""Rows held in memory, read by the same rules as a file to predict."""

from datetime import timedelta
from typing import Any

import numpy as np

from kernelcli.datasets import Dataset, Layout
from kernelcli.datasets.cells import Cells, Place, Raw, RawMatrix, Table, make_table, seconds_of
from kernelcli.datasets.loading import load_cells
from kernelcli.errors import InputError
from kernelcli.kernels.rows import as_matrix
from kernelcli.objects.graphs import Graph, Graphs
from kernelcli.wording import counted, listed

_PLACE = Place("data")


def new_rows(data: Any, layout: Layout) -> Dataset:
    raw: Raw
    if layout.objects:
        raw = table_of(data)
    else:
        raw = _named_table(data, _PLACE) if _is_named(data) else _positional(data, layout)
    if not raw.n_rows:
        raise InputError("data: has no rows")
    return load_cells(raw, layout)


def table_of(data: Any, origin: str = "data") -> Table:
    """For a kernel on objects: named columns, a list of rows, or a list of strings or graphs."""
    if _is_named(data):
        table = _named_table(data, Place(origin))
    else:
        rows = _array(data)
        if rows.ndim not in (1, 2):
            raise InputError(f"{origin}: expected a list of strings, of graphs or of rows, even for one")
        table = _table(list(rows.T) if rows.ndim == 2 else [rows], Place(origin), None)
    if not table.fields or not table.n_rows:
        raise InputError(f"{origin}: has no rows")
    return table


def column_names(data: Any) -> list[Any] | None:
    """Of a dict of columns, a frame of pandas or Polars, or a table of Arrow. None for anything else."""
    if hasattr(data, "tocsr") or getattr(data, "ndim", 2) == 1:  # These may have keys too.
        return None
    if hasattr(data, "keys"):
        return list(data.keys())
    names = getattr(data, "column_names", None) or getattr(data, "columns", None)
    return None if names is None else list(names)


def _is_named(data: Any) -> bool:
    return column_names(data) is not None


def _table(columns: list[np.ndarray], place: Place, header: list[str] | None) -> Table:
    table = make_table("csv", place, [[] for _ in columns], header)
    for field, column in zip(table.fields, columns, strict=True):
        if len(column) and isinstance(column[0], Graph):
            field.graphs = Graphs.of(column.tolist(), place.origin)
            field.holds = "graph"
        field.cells = _cells(column) if field.graphs is None else field.graphs.summaries()
        if (durations := _durations(column)) is not None:
            field.raw_durations = field.cells
            field.cells = seconds_of(durations)
    return table


def _named_table(data: Any, place: Place) -> Table:
    """Its cells are typed as those of a CSV file are."""
    keys = column_names(data) or []
    columns = [_array(data[key]) for key in keys]
    if len({column.shape for column in columns}) != 1 or columns[0].ndim != 1:
        raise InputError(
            f"{place.origin}: each name needs a list of values, one a row, and all of the same length"
        )
    return _table(columns, place, [str(key) for key in keys])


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
    return _table(list(x.T), _PLACE, None)


def _array(values: Any) -> np.ndarray:
    """Lists stay objects, since NumPy would turn the numbers of a mixed row into text."""
    if isinstance(values, list | tuple) and all(isinstance(value, str) for value in values):
        return np.asarray(values, object)  # An array of text pads each one to the longest.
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


def _durations(column: np.ndarray) -> np.ndarray | None:
    """The column as NumPy's durations, if it holds those or Python's."""
    if column.dtype.kind != "O":
        return column if column.dtype.kind == "m" else None
    is_duration = (isinstance(value, timedelta | np.timedelta64) for value in column if not _is_gap(value))
    if next(is_duration, False) and all(is_duration):
        return np.array([None if _is_gap(value) else value for value in column], "m8[us]")
    return None


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and not isinstance(value, bool)


def _is_gap(value: Any) -> bool:
    return value is None or (isinstance(value, float) and np.isnan(value))
