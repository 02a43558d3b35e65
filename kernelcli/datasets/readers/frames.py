"""Reads the columns of pandas, Polars and Arrow through narwhals. It is imported only when one of those arrives."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from numpy.typing import DTypeLike

from kernelcli.datasets.cells import Cells, Field
from kernelcli.datasets.deferred import CONVERTED_ROWS, DeferredNumbers
from kernelcli.datasets.fingerprints import spell_bit_vectors
from kernelcli.datasets.label_types import as_label_type
from kernelcli.datasets.readers.values import (
    INEXACT_INTEGER,
    fill_from_array,
    fill_from_objects,
    mark_unreadable,
)


def collected(frame: Any) -> Any:
    """Return the rows of a lazy frame. Any other frame is returned as it is."""
    wrapped = nw.from_native(frame, pass_through=True)
    return wrapped.collect().to_native() if isinstance(wrapped, nw.LazyFrame) else frame


def columns_of(frame: Any, names: list[Any]) -> list[Any]:
    """Return the frame's own series, one for each of its column `names`.

    They are taken one at a time, because narwhals refuses a whole frame in which a name is repeated.
    """
    if dependencies.is_pandas_like_dataframe(frame):
        return [column for _, column in frame.items()]
    if dependencies.is_pyarrow_table(frame):
        return list(frame.columns)
    return [frame[name] for name in names]


def index_levels(frame: Any) -> dict[str, Any]:
    """Return the levels of a pandas index that have a name or hold dates. A level without a name is called index."""
    index = _index_of(frame)
    levels = {}
    for at, name in enumerate([] if index is None else index.names):
        level = index.get_level_values(at)
        if isinstance(level, dependencies.get_pandas().PeriodIndex):
            level = level.to_timestamp()
        if name is not None or level.dtype.kind == "M":
            levels["index" if name is None else str(name)] = level
    return levels


def are_in_different_orders(one: Any, other: Any) -> bool:
    """Return whether two pandas objects have the same index labels, but in different orders."""
    first, second = _index_of(one), _index_of(other)
    if first is None or second is None or first.equals(second):
        return False
    return bool(first.is_unique and first.isin(second).all())


def _index_of(data: Any) -> Any:
    is_pandas = dependencies.is_pandas_dataframe(data) or dependencies.is_pandas_series(data)
    return data.index if is_pandas else None


def as_series(values: Any) -> nw.Series[Any] | None:
    """Return a column of pandas, Polars or Arrow as a narwhals series, or None for anything else."""
    pandas, arrow = dependencies.get_pandas(), dependencies.get_pyarrow()
    if pandas and isinstance(values, pandas.Index | pandas.api.extensions.ExtensionArray):
        values = pandas.Series(values)
    elif arrow and isinstance(values, arrow.Array):
        values = arrow.chunked_array([values])
    return nw.from_native(values, series_only=True) if dependencies.is_into_series(values) else None


def fill_from_series(field: Field, series: nw.Series[Any]) -> None:
    """Give the field the cells of a series, and record what the series' type declares."""
    dtype = series.dtype
    if dtype.is_nested() and spell_bit_vectors(series.drop_nulls().head(1).to_list()) is None:
        mark_unreadable(field, f"values of the type {dtype}", len(series))
    elif dtype.is_float() or (dtype.is_integer() and _are_exact(series)):
        field.cells = _numbers(series)
    elif dtype.is_temporal() and (times := _times(series)).dtype.kind in "Mm":
        fill_from_array(field, times)
    else:
        values = series.to_list()
        for row in np.flatnonzero(series.is_null().to_numpy()).tolist():
            values[row] = None
        fill_from_objects(field, values)
    if dtype.is_float() or dtype.is_integer():
        field.label_type = as_label_type(str(dtype).lower()) or field.label_type
    elif dtype in (nw.Categorical, nw.Enum):
        _declare_categories(field, series)


def _times(series: nw.Series[Any]) -> Any:
    """Return a column of dates, times or durations as a NumPy array. Timestamps that have a zone are in UTC."""
    # narwhals would ask a pandas column that Arrow holds for its local time, which Arrow cannot tell on Windows.
    if isinstance(series.dtype, nw.Datetime) and series.dtype.time_zone and series.implementation.is_pandas():
        return series.to_native().to_numpy(f"M8[{series.dtype.time_unit}]")
    return series.to_numpy()


def _numbers(series: nw.Series[Any]) -> Cells:
    dtype = np.float32 if series.dtype == nw.Float32 else np.float64
    if len(series) <= CONVERTED_ROWS:
        return np.asarray(series.to_numpy(), dtype)
    # Slicing the library's own column is several times quicker than slicing through narwhals.
    column = series.to_native()
    if not series.implementation.is_pandas_like():
        return DeferredNumbers(column.__getitem__, len(series), dtype)
    values = column.array
    return DeferredNumbers(lambda rows: _pandas_floats(values[rows], dtype), len(series), dtype)


def _pandas_floats(values: Any, dtype: DTypeLike) -> Any:
    """Convert a pandas array to floats. A nullable one must be told what to put in place of a null."""
    is_nullable = values.dtype.na_value is not np.nan
    return values.to_numpy(dtype, na_value=np.nan) if is_nullable else values.to_numpy(dtype)


def _are_exact(integers: nw.Series[Any]) -> bool:
    """Return whether float64 holds every integer exactly."""
    if integers.dtype in (nw.Int128, nw.UInt128) or integers.null_count() == len(integers):
        return False
    return int(integers.min()) > -INEXACT_INTEGER and int(integers.max()) < INEXACT_INTEGER


def _declare_categories(field: Field, series: nw.Series[Any]) -> None:
    if field.label_type:
        stored = series.drop_nulls().head(1).to_numpy().dtype
        field.label_type = as_label_type(stored.name) or field.label_type
    if field.label_type == "float32":
        field.cells = np.asarray(field.cells, np.float32)
    field.cells = field.texts()
    field.raw_durations = None
    field.declared = "category"
    field.levels = frozenset(filter(None, field.cells))
    field.only_empty_is_missing = True
    field.order = _ordered_levels(field, series)


def _ordered_levels(field: Field, series: nw.Series[Any]) -> list[str] | None:
    """Return the levels of an ordered pandas Categorical or a Polars Enum, spelled as its cells are, or else None."""
    if not series.implementation.is_pandas():
        return list(filter(None, series.dtype.categories)) if isinstance(series.dtype, nw.Enum) else None
    dtype = series.to_native().dtype
    if not getattr(dtype, "ordered", False):
        return None
    pandas = dependencies.get_pandas()
    each_once = pandas.Categorical.from_codes(range(len(dtype.categories)), dtype.categories)
    levels = Field(field.name, [], field.place)
    fill_from_series(levels, nw.from_native(pandas.Series(each_once), series_only=True))
    return list(filter(None, levels.texts()))
