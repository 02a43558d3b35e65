"""The column that puts rows in time order. It may be a feature too, or an ignored one."""

import re
from contextlib import suppress

import numpy as np

from kernelcli.arrays import Floats
from kernelcli.datasets.cells import Field, FieldIndex, Raw, Table
from kernelcli.datasets.columns.dates import holds_dates, read_dates
from kernelcli.datasets.columns.numbers import NumberReader
from kernelcli.datasets.dataset import Dataset, Direction, TimeColumn
from kernelcli.datasets.spec import DataSpec
from kernelcli.errors import InputError, SettingError, collect_warnings
from kernelcli.wording import counted

_TIME_NAME = r"(?i)(?<![a-z])(date|datetime|timestamp|time|year|month|week|day|hour|t)(?![a-z])"
_LEAST_CHANGES = 10


def has_time_name(name: str) -> bool:
    return bool(re.search(_TIME_NAME, name))


def read_times(raw: Raw, spec: DataSpec) -> Floats:
    """One for each row of `raw`: its number, or its date in days."""
    assert spec.order is not None
    table = raw if isinstance(raw, Table) else _as_table(raw, spec)
    field = FieldIndex(table.fields).require("order", spec.order)
    field.check_readable()
    times = _values(field, table, spec)
    if _direction(times) in ("rising", "falling"):
        return _with_gaps_filled(times)
    if absent := np.flatnonzero(~np.isfinite(times)).tolist():
        count = counted(len(absent), "such row")
        raise InputError(f"{field.at(absent[0])}: no time to put it in order by ({count}); give each row one")
    return times


def find_time_column(table: Table, rows: Dataset, spec: DataSpec) -> TimeColumn | None:
    """The first column of times that the rows are in order of; or else the first that they are not.

    `rows` are all those of `table`. The column need not be a feature.
    """
    features = {feature.position: (at, feature.kind) for at, feature in enumerate(rows.layout.features)}
    unordered = None
    for field in table.fields:
        at, kind = features.get(field.position, (None, None))
        if field.position == rows.layout.target_position or field.unreadable or field.holds:
            continue
        is_date = kind == "date" or (kind is None and _is_date(field))
        if not is_date and (field.aside or kind not in ("number", None) or not has_time_name(field.name)):
            continue
        with suppress(InputError), collect_warnings():  # A column that is not used may hold anything.
            times = _values(field, table, spec) if at is None else rows.x[:, at].copy()
            direction = _direction(times)
            if direction == "unordered":
                unordered = unordered or TimeColumn(field.key, direction, None)
            elif direction is not None:
                return TimeColumn(field.key, direction, _with_gaps_filled(times))
    return unordered


def _direction(times: Floats) -> Direction | None:
    """How the times run down the rows; None if they change too seldom to make a series."""
    known = times[np.isfinite(times)]
    rises, falls = int((known[1:] > known[:-1]).sum()), int((known[1:] < known[:-1]).sum())
    if rises + falls < _LEAST_CHANGES:
        return None
    return "unordered" if rises and falls else "rising" if rises else "falling"


def _with_gaps_filled(times: Floats) -> Floats:
    """In a file that is in time order, a row with no time lies between its neighbours."""
    known = np.flatnonzero(np.isfinite(times))
    return times if len(known) == len(times) else np.interp(np.arange(len(times)), known, times[known])


def _is_date(field: Field) -> bool:
    return field.declared == "date" or (isinstance(field.cells, list) and holds_dates(field))


def _values(field: Field, table: Table, spec: DataSpec) -> Floats:
    if _is_date(field):
        return read_dates(field, spec.date_order, None, spec.missing_values)[0]
    numbers = NumberReader(table.fields, spec, spec.missing_values, table.delimiter)
    advice = "the rows are put in order by a column of numbers or dates"
    return np.array(numbers.require(field, advice), np.float64)


def _as_table(matrix: Raw, spec: DataSpec) -> Table:
    assert not isinstance(matrix, Table)
    if matrix.has_sparse_format:
        problem = f"does not apply to {matrix.place.origin}, which is sparse data"
        raise SettingError("dataset.order", f"{problem}; sort the file by time, and leave this key out")
    table = matrix.as_table()
    if spec.names is not None:
        table.rename(spec.names)
    return table
