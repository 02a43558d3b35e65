"""Dates and times, as days since 1970-01-01."""

import math
import re
from datetime import UTC, datetime, timedelta

import numpy as np

from kernelcli.arrays import Floats
from kernelcli.datasets.cells import Field
from kernelcli.datasets.columns.numbers import is_gap
from kernelcli.datasets.spec import DateOrder
from kernelcli.errors import InputError
from kernelcli.wording import quoted

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTHS = "january february march april may june july august september october november december"
_TIME = (
    r"(?:(?:,? +|T)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? *([ap]m)? *(?:Z|UTC|GMT|([-+])(\d\d):?(\d\d)?)?)?"
)
_DAY = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DATE = rf"(?ia){_WEEKDAY}{_DAY}([-/., ] ?){_DAY}(?:[-/., ] ?(\d{{1,4}}))?{_TIME}"


def _month_number(word: str) -> int:
    """From 1; 0, which no date accepts, for a word that is no month."""
    return next((at for at, name in enumerate(_MONTHS.split(), 1) if name.startswith(word.lower())), 0)


def _year_month_day(first: str, second: str, third: str | None, mark: str, order: DateOrder) -> list[str]:
    if third is None:
        if len(first) == 4 and first.isdigit() and (second.isalpha() or (len(second) == 2 and mark in "-/")):
            return [first, second, "1"]
        return [second, first, "1"] if first.isalpha() and len(second) == 4 else []
    if first.isalpha():
        return [third, first, second]
    if len(first) == 4:
        return [first, second, third]
    if second.isalpha():
        return [third, second, first]
    if mark.strip() in ("", ",") or (
        mark == "." and len(first + second + third) < 6
    ):  # As in version 1.2.10.
        return []
    return {"dmy": [third, second, first], "mdy": [third, first, second], "ymd": [first, second, third]}[
        order
    ]


def parse_date(cell: str, order: DateOrder) -> float | None:
    """The moment that the cell names, or None. `order` matters only where digits alone leave it open."""
    cell = cell.strip()
    if len(cell) < 6 or not any(map(str.isdigit, cell[-8:])) or not (match := re.fullmatch(_DATE, cell)):
        return None
    first, mark, second, third, hour, minute, seconds, half, sign, zone_hours, zone_minutes = match.groups()
    parts = _year_month_day(first, second, third, mark, order)
    if not parts or len(parts[0]) not in (2, 4):
        return None
    try:
        year = int(parts[0])
        if len(parts[0]) == 2:
            year += 2000 if year < 69 else 1900
        month = _month_number(parts[1]) if parts[1].isalpha() else int(parts[1])
        hours = int(hour or 0)
        if half:
            hours = hours % 12 + 12 * (half.lower() == "pm")
        moment = datetime(year, month, int(parts[2]), hours, int(minute or 0), tzinfo=UTC)
    except ValueError:
        return None
    zone = timedelta(hours=int(zone_hours or 0), minutes=int(zone_minutes or 0)) * (-1 if sign == "-" else 1)
    return ((moment - _EPOCH - zone).total_seconds() + float((seconds or "0").replace(",", "."))) / 86400


def looks_like_date(cell: str) -> bool:
    return parse_date(cell, "dmy") is not None or parse_date(cell, "mdy") is not None


def holds_dates(cells: list[str]) -> bool:
    sample = [cell for cell in list(dict.fromkeys(cells))[:50] if not is_gap(cell)]
    return 2 * sum(map(looks_like_date, sample)) > len(sample)


def read_dates(
    field: Field, stated: DateOrder | None, trained: DateOrder | None, gaps: list[str] | None
) -> tuple[Floats, DateOrder | None]:
    """The column in days, and the order that it was read in if that mattered."""
    cells = field.texts()
    distinct = [
        cell for cell in dict.fromkeys(cells) if not is_gap(cell) and cell.strip() not in (gaps or ())
    ]
    orders: list[DateOrder] = [stated] if stated else ["dmy", "mdy"]
    if trained == "ymd" and not stated:
        orders.append(trained)
    readings = {order: [parse_date(cell, order) for cell in distinct] for order in orders}
    fewest = min(reading.count(None) for reading in readings.values())
    best = [order for order in orders if readings[order].count(None) == fewest]
    order = trained if trained and trained in best else best[0]
    reading = readings[order]
    if fewest:
        cell = distinct[reading.index(None)]
        raise InputError(
            f"{field.at(cells.index(cell))}: {quoted(cell.strip())} is not a date like the column's others; "
            "correct it, set dataset.date_order, or list the column under dataset.categorical"
        )
    if len(best) > 1 and order != trained:
        for cell, one, other in zip(distinct, readings["dmy"], readings["mdy"], strict=True):
            if one != other and cell.count(".") < 2:  # Nobody writes the month first with points.
                raise InputError(
                    f"{field.at(cells.index(cell))}: in {quoted(cell.strip())} the day could come first or "
                    "second; set dataset.date_order to dmy or mdy"
                )
    days = dict(zip(distinct, reading, strict=True))
    mattered = stated or readings["dmy"] != readings["mdy"]
    return np.array(
        [days.get(cell, math.nan) for cell in cells], dtype=np.float64
    ), order if mattered else None
