"""One cell as people write it: a number with any marks or currency, a date, or a mark for a gap."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice

from kernelcli.datasets.spec import DateOrder, DecimalMark

GAPS_IN_TEXT = frozenset(["", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N"])
# Words such as "none" and "-" are ordinary categories, but among numbers they can only be gaps.
GAPS_AMONG_NUMBERS = frozenset(
    [gap.casefold() for gap in GAPS_IN_TEXT]
    + ["none", "nil", "missing", "nat", "n.a.", ".", "..", "-", "--", "–", "—"]
    + ["#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"]
)

SEPARATORS = {"comma": ",", "point": ".", "space": " \xa0\u202f\u2009", "apostrophe": "'’", "none": ""}
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("%"), ord("9") + 1)}
_PLAIN = {**_FULL_WIDTH, **str.maketrans("−–", "--", "$€£¥₹")}

_QUANTITY = re.compile(r"(.{0,40}?\d) ?((?:[^\W\d_]|[°℃℉‰])\S{0,15})")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTHS = "january february march april may june july august september october november december"
_TIME = (
    r"(?:(?:,? +|T)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? *([ap]m)? *(?:Z|UTC|GMT|([-+])(\d\d):?(\d\d)?)?)?"
)
_DAY = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DATE = rf"(?ia){_WEEKDAY}{_DAY}([-/., ] ?){_DAY}(?:[-/., ] ?(\d{{1,4}}))?{_TIME}"


def is_gap(cell: str) -> bool:
    return cell.strip().casefold() in GAPS_AMONG_NUMBERS


@cache
def _number_pattern(decimal: DecimalMark, separators: str) -> re.Pattern[str]:
    whole = "[0-9]*"
    if separators:
        mark = f"[{separators}]"
        in_threes = rf"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+"
        in_lakhs = rf"[1-9][0-9]?(?:{mark}[0-9]{{2}})+{mark}[0-9]{{3}}"
        whole = f"{in_threes}|{in_lakhs}|{whole}"
    return re.compile(
        rf"([-+]?) ?({whole})(?:[{decimal}]([0-9]*))?(?:(?:[eE]|[dD](?=[-+]))([-+]?[0-9]{{1,4}}))?"
    )


def parse_number(cell: str, decimal: DecimalMark = ".", separators: str | None = None) -> float | None:
    """The cell's value, or None if it is no number. Any usual thousands separator is taken by default."""
    if "_" in cell:  # float() would read the category 1_2 as 12.
        return None
    if decimal == "." or "." not in cell:
        try:
            return float(cell if decimal == "." else cell.replace(",", "."))
        except ValueError:
            pass
    text = cell.strip() if cell.isascii() and "$" not in cell else cell.translate(_PLAIN).strip()
    if not text or text[0].isalpha():
        return None
    if text[0] == "(" and text[-1] == ")":  # Accounts write a debt as (5.00), or as 5.00-.
        text = "-" + text[1:-1].strip()
    elif text[-1] == "-":
        text = "-" + text[:-1]
    if separators is None:
        separators = ("," if decimal == "." else ".") + SEPARATORS["space"] + SEPARATORS["apostrophe"]
    match = _number_pattern(decimal, separators).fullmatch(text.removesuffix("%").rstrip())
    if not match or not (match[2] or match[3]):
        return None
    sign, whole, fraction, power = match.groups()
    exponent = int(power or 0) - 2 * text.endswith("%")
    return float(f"{sign}{''.join(filter(str.isdigit, whole))}.{fraction or 0}e{exponent}")


def may_be_continental(cell: str) -> bool:
    """Whether a number spelled so could come from a file with decimal commas."""
    return "," in cell or cell.count(".") > 1


def looks_numeric(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    if parse_number(cell) is not None:
        return True
    return may_be_continental(cell) and parse_number(cell, ",") is not None


def split_unit(cell: str) -> tuple[str, str] | None:
    """The number and the unit of a cell such as 42.5 mm. A plural counts as its singular."""
    cell = " ".join(cell.split())
    number, _, unit = cell.rpartition(" ")
    match = _QUANTITY.fullmatch(cell)
    if not match or looks_numeric(cell):
        return None
    if not looks_numeric(number):  # Otherwise the space shows where 1e3 mm splits.
        number, unit = match.groups()
    if not looks_numeric(number):
        return None
    return number, unit.removesuffix("s") if len(unit) > 2 else unit


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether the cells run 0, 1, 2... or 1, 2, 3..., as a data frame's row index does."""
    start = int(len(cells) > 0 and cells[0].strip() == "1")
    return len(cells) > 0 and all(cell.strip() == str(at) for at, cell in enumerate(cells, start))


def _month_number(word: str) -> int:
    """From 1; 0, which no date accepts, for a word that is no month."""
    return next((at for at, name in enumerate(_MONTHS.split(), 1) if name.startswith(word.lower())), 0)


def _year_month_day(first: str, second: str, third: str | None, mark: str, order: DateOrder) -> list[str]:
    """The parts of a date in that order, or none if they cannot be a date."""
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
    is_version = mark == "." and len(first + second + third) < 6  # As in 1.2.10.
    if is_version or mark.strip() in ("", ","):
        return []
    parts = dict(zip(order, (first, second, third), strict=True))
    return [parts["y"], parts["m"], parts["d"]]


def parse_date(cell: str, order: DateOrder) -> float | None:
    """Days since 1970-01-01, or None for no date. `order` matters only where digits alone leave it open."""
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


def parse_formatted_date(cell: str, date_format: str) -> float | None:
    """As `parse_date`, for a format of strptime's."""
    try:
        moment = datetime.strptime(cell.strip(), date_format)
    except (ValueError, re.error):
        return None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds() / 86400


def looks_like_date(cell: str) -> bool:
    return parse_date(cell, "dmy") is not None or parse_date(cell, "mdy") is not None


def is_value(cell: str) -> bool:
    return looks_numeric(cell) or looks_like_date(cell)


def mostly(test: Callable[[str], bool], cells: list[str]) -> bool:
    """Whether most of a column's first distinct cells pass the test, gaps aside."""
    sample = [cell for cell in islice(dict.fromkeys(cells), 50) if not is_gap(cell)]
    return 2 * sum(map(test, sample)) > len(sample)
