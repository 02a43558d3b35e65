"""Data frames of numbers: the names of their columns, and the times among them."""

from typing import Any

import numpy as np
from msgspec import structs

from kernelcli.api.rows import column_names
from kernelcli.datasets import Dataset
from kernelcli.datasets.cells import Place, make_table, seconds_of
from kernelcli.datasets.dataset import Feature


def _time_columns(X: Any) -> dict[int, str]:
    """The columns of a pandas frame that hold durations, of NumPy's kind m, or dates, of its kind M."""
    kinds = (dtype.kind for dtype in X.dtypes) if hasattr(X, "isetitem") else ()
    return {at: kind for at, kind in enumerate(kinds) if kind in "mM"}


def with_times_as_numbers(X: Any) -> Any:
    """Seconds, and days since 1970, as in a file. scikit-learn would count in whatever unit they are stored in."""
    if not (times := _time_columns(X)):
        return X
    X = X.copy()
    for at, kind in times.items():
        column = X.iloc[:, at]
        if kind == "m":
            X.isetitem(at, seconds_of(column.to_numpy(f"m8[{column.dt.unit}]")))
        else:
            moments = column.to_numpy(f"M8[{column.dt.unit}]")
            X.isetitem(at, seconds_of(moments - np.datetime64(0, "s")) / 86400)
    return X


def with_names(rows: Dataset, X: Any, y: Any) -> Dataset:
    """If X is a frame, its model matches new data by name, as one that was trained on a file does."""
    if (keys := column_names(X)) is None:
        return rows
    header = [str(key) for key in keys]
    names = [field.name for field in make_table("csv", Place("X"), [[]] * len(header), header).fields]
    features = [Feature(name, at) for at, name in enumerate(names)]
    for at, kind in _time_columns(X).items():
        features[at] = structs.replace(features[at], **({"unit": "s"} if kind == "m" else {"kind": "date"}))
    target = getattr(y, "name", None)
    return rows.with_layout(
        features=features,
        file_columns=names,
        # A row of data could be taken for a header of numbers, such as a frame's own 0, 1, 2.
        header=header if all(isinstance(key, str) for key in keys) else None,
        target=target if rows.layout.target and isinstance(target, str) and target else rows.layout.target,
    )
