"""Encodes labels, categories and groups: decides which spellings mean the same level, and gives each level a code."""

import math
import re
from collections import Counter
from collections.abc import Collection
from typing import TypeAlias

import numpy as np

from kernelcli.datasets.cells import Field, fold_name, spell_numbers
from kernelcli.datasets.parsing import MISSING_IN_TEXT, parse_date, parse_number
from kernelcli.system.arrays import Floats, Ints
from kernelcli.system.wording import listed, quoted

Key: TypeAlias = str | float

_SCIENTIFIC = r"[-+]?\d\.\d+[eE][-+]\d+"
_CLOCK_TIME = r"(.*\d\d:\d\d:\d\d)(?:\.(\d*?)0*)?(\D.*)?"


def _exact_number(cell: str) -> float | None:
    """Parse a number, or return None. Whole numbers stay exact, since long identifiers can round to one float."""
    text = cell.strip()
    if text.removeprefix("-").isdecimal() and len(text) < 100:
        return int(text)
    value = parse_number(text, "," if "," in text else ".", "")
    return None if value is None or math.isnan(value) else value


def _key(cell: str, merge: bool, numeric: bool) -> Key:
    """Return a spelling's key. Spellings with equal keys are one level.

    Numbers are compared by value if `numeric` is set. With `merge`, spaces and letter case are ignored,
    except that single letters keep their case.
    """
    if numeric and (value := _exact_number(cell)) is not None:
        return value
    if not merge:
        return cell
    return cell.strip() if len(cell.strip()) == 1 else fold_name(cell)


def _all_numbers(spellings: list[str]) -> bool:
    return all(_exact_number(cell) is not None for cell in spellings)


def find_level(levels: list[str], label: str, merge: bool = True) -> int | None:
    """Return the index of `label` among `levels`, however it is spelled, or None if it is not there."""
    if label in levels:
        return levels.index(label)
    numeric = _all_numbers(levels)
    wanted = _key(label, merge, numeric)
    return next((at for at, level in enumerate(levels) if _key(level, merge, numeric) == wanted), None)


def repeated_level(levels: list[str], merge: bool) -> str | None:
    """Return the first level that is the same as an earlier one, however it is spelled, or None if there is none."""
    numeric = _all_numbers(levels)
    first: dict[Key, int] = {}
    return next(
        (one for at, one in enumerate(levels) if first.setdefault(_key(one, merge, numeric), at) < at), None
    )


def present_spellings(field: Field, missing_values: list[str] | None) -> Counter[str]:
    """Count each spelling in a training column, leaving out the missing values."""
    if isinstance(field.cells, list):
        counts = Counter(field.cells)
    else:
        values, sizes = np.unique(field.cells, return_counts=True)
        counts = Counter(dict(zip(spell_numbers(values), sizes.tolist(), strict=True)))
    return _without_missing(
        counts, missing_values, MISSING_IN_TEXT if field.only_empty_is_missing else field.levels
    )


def _without_missing(
    counts: Counter[str], missing_values: list[str] | None, known: Collection[str]
) -> Counter[str]:
    """Return the counts of the spellings that are not missing values.

    The config's `missing_values` replace the usual marks. Without them, a spelling in `known` is a real value
    even if it is a usual mark, such as NA.
    """
    marks = MISSING_IN_TEXT.difference(known) if missing_values is None else map(str.strip, missing_values)
    missing = {"", *marks}
    return Counter({cell: count for cell, count in counts.items() if cell.strip() not in missing})


def _codes(field: Field, code_of: dict[str, int]) -> Ints:
    """Return each row's code, or -1 if `code_of` lacks the row's spelling."""
    if isinstance(field.cells, list):
        return np.array([code_of.get(cell, -1) for cell in field.cells], dtype=np.int64)
    values = np.unique(field.cells)
    codes = np.array([code_of.get(cell, -1) for cell in spell_numbers(values)], dtype=np.int64)
    return codes[np.searchsorted(values, field.cells)]


def code_values(codes: Ints) -> Floats:
    """Convert codes to a column of features, with NaN for a missing value."""
    return np.where(codes < 0, np.nan, codes)


def fit_levels(field: Field, merge: bool, missing_values: list[str] | None) -> tuple[list[str], Ints]:
    """Return the sorted levels, each in its commonest spelling, and each row's code (-1 for a missing value)."""
    spellings = [cell for cell, _ in present_spellings(field, missing_values).most_common()]
    if field.levels.issuperset(spellings):
        levels = _sorted_levels(spellings)
        return levels, _codes(field, {level: code for code, level in enumerate(levels)})
    numeric = _all_numbers(spellings)
    variants: dict[Key, list[str]] = {}
    for cell in spellings:
        variants.setdefault(_key(cell, merge, numeric), []).append(cell)
    merged = [cells for cells in variants.values() if len(cells) > 1]
    if merged and not numeric:
        more = f", and likewise for {len(merged) - 1:,} more" if len(merged) > 1 else ""
        field.warn(
            f"{field.place.origin}, {field.title}: {listed(merged[0])} differ only by spaces or letter case "
            f"and are read as {quoted(merged[0][0].strip())}{more}; set dataset.merge_labels to false to "
            "keep them apart",
            "spellings_merged",
            cause="several levels" if more else "one level",
        )
    names = {key: cells[0].strip() if merge or numeric else cells[0] for key, cells in variants.items()}
    if numeric and not field.label_type:  # NumPy and MATLAB save the label 1 as 1.0000000e+00.
        names |= {key: f"{key:.15g}" for key, name in names.items() if re.fullmatch(_SCIENTIFIC, name)}
    _warn_of_stray_punctuation(field, list(names.values()))
    ordered = sorted(variants) if numeric else sorted(variants, key=names.__getitem__)
    code_of = {cell: code for code, key in enumerate(ordered) for cell in variants[key]}
    return [names[key] for key in ordered], _codes(field, code_of)


def codes_as_written(field: Field, strip: bool, missing_values: list[str] | None) -> Ints:
    """Return each row's code (-1 for a missing value), with no spellings merged.

    With `strip`, the spaces around a spelling are ignored.
    """
    name_of = {cell: cell.strip() if strip else cell for cell in present_spellings(field, missing_values)}
    code_of = {name: code for code, name in enumerate(_sorted_levels(list(set(name_of.values()))))}
    return _codes(field, {cell: code_of[name] for cell, name in name_of.items()})


def _sorted_levels(spellings: list[str]) -> list[str]:
    """Sort the spellings by value if they are all numbers, and otherwise as text."""
    numeric = _all_numbers(spellings)
    return sorted(spellings, key=lambda cell: (_exact_number(cell) if numeric else 0, cell))


def _warn_of_stray_punctuation(field: Field, levels: list[str]) -> None:
    """Warn of two levels that differ only by a full stop or the like. It may be meant, so they are not merged."""
    known = set(levels)
    for level in levels:
        if (bare := level.strip(".,;\"'")) != level and bare in known:
            field.warn(
                f"{field.place.origin}, {field.title}: {quoted(level)} and {quoted(bare)} are kept apart; "
                f"correct the {'data' if field.place.in_memory else 'file'} if they mean the same",
                "spellings_kept_apart",
            )
            return


def _clock_time(cell: str) -> tuple[str, ...] | None:
    """Return a key for a time or timestamp, or None for any other cell.

    The key leaves out the trailing zeros of the seconds, since their number depends on the unit of storage.
    """
    match = re.fullmatch(_CLOCK_TIME, cell.strip()) if ":" in cell and len(cell) < 50 else None
    return match.groups("") if match else None


def match_levels(
    field: Field, known: list[str], merge: bool, missing_values: list[str] | None
) -> tuple[list[str], Ints]:
    """Encode a column of new data with the `known` levels of training.

    Return `known` followed by any new levels, and each row's code. A missing value gets -1, unless the blank
    is itself a known level.
    """
    spellings = list(_without_missing(Counter(field.texts()), missing_values, known))
    numeric = _all_numbers(list(filter(None, known)))
    levels = list(known)
    code_of_key = {_key(level, merge, numeric): code for code, level in enumerate(known)}
    if numeric and not isinstance(field.cells, list) and field.cells.dtype != np.float64:
        # Training may have seen the same float32 values with all their digits.
        with np.errstate(over="ignore"):
            for code, level in enumerate(known):
                code_of_key.setdefault(float(str(np.float32(_exact_number(level)))), code)
    code_of = {level: code for code, level in enumerate(known)}  # Declared levels may share a key.
    code_of_time = {time: code for code, level in enumerate(known) if (time := _clock_time(level))}
    if field.days is not None:  # A date from memory has no spelling of its own, so its value is matched.
        code_of_day = {parse_date(level, "ymd"): code for code, level in enumerate(known)}
        days = {cell: day for cell in spellings if (day := parse_date(cell, "ymd")) is not None}
        code_of = {cell: code_of_day[day] for cell, day in days.items() if day in code_of_day} | code_of
    for cell in spellings:
        if cell in code_of:
            continue
        key = _key(cell, merge, numeric)
        if key not in code_of_key and (time := _clock_time(cell)) in code_of_time:
            code_of_key[key] = code_of_time[time]
        if key not in code_of_key:
            code_of_key[key] = len(levels)
            levels.append(cell.strip() if merge else cell)
        code_of[cell] = code_of_key[key]
    codes = _codes(field, {cell: code_of[cell] for cell in spellings})
    return levels, np.where(codes < 0, code_of.get("", -1), codes)
