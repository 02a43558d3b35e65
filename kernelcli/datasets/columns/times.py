"""The column that puts rows in time order. It may be a feature too, or an ignored one."""

import numpy as np

from kernelcli.arrays import Floats
from kernelcli.datasets.cells import FieldIndex, Raw, Table
from kernelcli.datasets.columns.dates import holds_dates, read_dates
from kernelcli.datasets.columns.numbers import NumberReader
from kernelcli.datasets.spec import DataSpec
from kernelcli.errors import InputError, SettingError
from kernelcli.wording import counted


def read_times(raw: Raw, spec: DataSpec) -> Floats:
    """One for each row of `raw`: its number, or its date in days."""
    assert spec.order is not None
    table = raw if isinstance(raw, Table) else _as_table(raw, spec)
    field = FieldIndex(table.fields).require("order", spec.order)
    field.check_readable()
    if field.declared == "date" or (isinstance(field.cells, list) and holds_dates(field)):
        times, _ = read_dates(field, spec.date_order, None, spec.missing_values)
    else:
        numbers = NumberReader(table.fields, spec, spec.missing_values, table.delimiter)
        times = numbers.require(field, "the rows are put in order by a column of numbers or dates")
    if absent := np.flatnonzero(~np.isfinite(times)).tolist():
        count = counted(len(absent), "such row")
        raise InputError(f"{field.at(absent[0])}: no time to put it in order by ({count}); give each row one")
    return np.array(times, np.float64)


def _as_table(matrix: Raw, spec: DataSpec) -> Table:
    assert not isinstance(matrix, Table)
    if matrix.has_sparse_format:
        problem = f"does not apply to {matrix.place.origin}, which is sparse data"
        raise SettingError("dataset.order", f"{problem}; sort the file by time, and leave this key out")
    table = matrix.as_table()
    if spec.names is not None:
        table.rename(spec.names)
    return table
