"""Finds and reads the column that puts rows in time order. It may also be a feature, or be ignored as one."""

import re
from contextlib import suppress

import numpy as np

from kernelcli.datasets.cells import Field, FieldIndex, Raw, Table
from kernelcli.datasets.columns.dates import holds_dates, read_dates
from kernelcli.datasets.columns.numbers import NumberReader
from kernelcli.datasets.dataset import Dataset, Direction, TimeColumn
from kernelcli.datasets.spec import DataSpec
from kernelcli.system.arrays import Floats
from kernelcli.system.errors import InputError, collect_warnings
from kernelcli.system.wording import counted

_TIME_NAME = r"(?i)(?<![a-z])(date|datetime|timestamp|time|year|month|week|day|hour|t)(?![a-z])"
# Stricter than _TIME_NAME, which also matches measurements such as `response_time` and `hours-per-week`.
_CALENDAR_NAME = r"(?i)year|quarter|month|week|day|(.*[^a-z])?(date|datetime|timestamp)"
_CLOCK_OR_DURATION = ("time", "t", "period")
_LEAST_EPOCH_SECONDS = 1e9
_LEAST_CHANGES = 10


def has_time_name(name: str) -> bool:
    """Return whether a column's name contains a word such as date, year or t."""
    return bool(re.search(_TIME_NAME, name))


def read_times(raw: Raw, spec: DataSpec) -> Floats:
    """Return each row's time from the column that `dataset.order` names. A date is in days since 1970."""
    assert spec.order is not None
    advice = f"; sort the {'rows' if raw.place.in_memory else 'file'} by time, and leave this key out"
    table = raw if isinstance(raw, Table) else raw.as_table_for("order", spec.names, advice)
    field = FieldIndex(table.fields).require("order", spec.order)
    field.check_readable()
    times = _time_values(field, table, spec)
    if _direction(times) in ("rising", "falling"):
        return _interpolate_missing(times)
    if absent := np.flatnonzero(~np.isfinite(times)).tolist():
        count = counted(len(absent), "such row")
        raise InputError(f"{field.at(absent[0])}: no time to put it in order by ({count}); give each row one")
    return times


def find_time_column(table: Table, rows: Dataset, spec: DataSpec) -> TimeColumn | None:
    """Return the first column of times by which the rows are sorted, or else the first unsorted one, or None.

    `rows` must be all the rows of `table`. The column need not be a feature.
    """
    features = {feature.position: (at, feature.kind) for at, feature in enumerate(rows.layout.features)}
    unordered = None
    for field in table.fields:
        at, kind = features.get(field.position, (None, None))
        if field.position == rows.layout.target_position or field.unreadable or field.holds:
            continue
        is_date = kind == "date" or (kind is None and _is_date_column(field))
        if not is_date and (field.aside or kind not in ("number", None) or not has_time_name(field.name)):
            continue
        # A column that is not used may hold anything, so its errors and warnings are discarded.
        with suppress(InputError), collect_warnings():
            times = _time_values(field, table, spec) if at is None else rows.x[:, at].copy()
            direction = _direction(times)
            if direction == "unordered":
                unordered = unordered or TimeColumn(field.key, direction, None)
            elif direction is not None:
                return TimeColumn(field.key, direction, _interpolate_missing(times))
    return unordered


def calendar_columns(table: Table, spec: DataSpec) -> dict[Field, Floats]:
    """Return the times of each column that says when its row was recorded: dates, or one named such as `month`.

    Words, such as the names of months, are numbered in the order in which they first appear.
    """
    found = {}
    for field in table.fields:
        if field.unreadable or field.holds:
            continue
        is_certain = _is_date_column(field) or re.fullmatch(_CALENDAR_NAME, field.name)
        if not is_certain and field.name.casefold() not in _CLOCK_OR_DURATION:
            continue
        try:
            with collect_warnings():
                times = _time_values(field, table, spec)
        except InputError:
            codes = {cell: code for code, cell in enumerate(dict.fromkeys(field.texts()))}
            times = np.array([codes[cell] for cell in field.texts()], np.float64)
        if is_certain or _is_clock(times):
            found[field] = times
    return found


def _is_clock(times: Floats) -> bool:
    """Return whether the values are epoch times or advance in equal steps, unlike durations such as survival times."""
    known = times[np.isfinite(times)]
    steps = np.diff(known)
    steps = steps[steps != 0]
    if len(steps) < _LEAST_CHANGES:
        return False
    return bool(
        known.min() >= _LEAST_EPOCH_SECONDS or np.isclose(steps, np.median(steps), atol=0).mean() > 0.8
    )


def are_in_order(times: Floats) -> bool:
    """Return whether the times only rise or only fall, and change often enough to be a series."""
    return _direction(times) in ("rising", "falling")


def _direction(times: Floats) -> Direction | None:
    """Return whether the times rise, fall or are unordered, or None if they change too seldom to be a series."""
    known = times[np.isfinite(times)]
    rises, falls = int((known[1:] > known[:-1]).sum()), int((known[1:] < known[:-1]).sum())
    if rises + falls < _LEAST_CHANGES:
        return None
    if rises and falls:
        return "unordered"
    return "rising" if rises else "falling"


def _interpolate_missing(times: Floats) -> Floats:
    """Give a row with no time one between those of its neighbours. The rows must be in time order."""
    known = np.flatnonzero(np.isfinite(times))
    return times if len(known) == len(times) else np.interp(np.arange(len(times)), known, times[known])


def _is_date_column(field: Field) -> bool:
    return field.declared == "date" or (isinstance(field.cells, list) and holds_dates(field))


def _time_values(field: Field, table: Table, spec: DataSpec) -> Floats:
    if _is_date_column(field):
        return read_dates(field, spec.date_order, None, spec.missing_values)[0]
    numbers = NumberReader(table.fields, spec, spec.missing_values, table.delimiter)
    advice = "the rows are put in order by a column of numbers or dates"
    return np.array(numbers.require(field, advice), np.float64)
