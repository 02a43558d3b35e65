"""Labels, categories and groups: which spellings mean the same thing, and the code of each."""

import math
import re
from collections import Counter
from collections.abc import Collection
from typing import TypeAlias

import numpy as np

from kernelcli.arrays import Floats, Ints
from kernelcli.datasets.cells import Field, fold_name
from kernelcli.datasets.parsing import GAPS_IN_TEXT, parse_number
from kernelcli.errors import warn
from kernelcli.wording import listed, quoted

Key: TypeAlias = str | float

_SCIENTIFIC = r"[-+]?\d\.\d+[eE][-+]\d+"
_CLOCK_TIME = r"(.*\d\d:\d\d:\d\d)(?:\.(\d*?)0*)?(\D.*)?"


def _number(cell: str) -> float | None:
    """Whole numbers stay exact, since long identifiers differ beyond a float's last digit."""
    text = cell.strip()
    if text.isdecimal() and len(text) < 100:
        return int(text)
    value = parse_number(text, "," if "," in text else ".", "")
    return None if value is None or math.isnan(value) else value


def _keys(spellings: list[str], merge: bool, numeric: bool) -> list[Key]:
    """Spellings with equal keys are one level. Single letters keep their case."""

    def key(cell: str) -> Key:
        if numeric and (value := _number(cell)) is not None:
            return value
        if not merge:
            return cell
        return cell.strip() if len(cell.strip()) == 1 else fold_name(cell)

    return [key(cell) for cell in spellings]


def _all_numbers(spellings: list[str]) -> bool:
    return all(_number(cell) is not None for cell in spellings)


def find_level(levels: list[str], label: str, merge: bool = True) -> int | None:
    """The index of `label` among `levels`, however it is spelled."""
    if label in levels:
        return levels.index(label)
    *keys, wanted = _keys([*levels, label], merge, _all_numbers(levels))
    return keys.index(wanted) if wanted in keys else None


def _gap_marks(missing_values: list[str] | None, values: Collection[str]) -> Collection[str]:
    """`values` are spellings that are known to be no gaps, unless the config says so."""
    if missing_values is None:
        return GAPS_IN_TEXT.difference(values) | {""}
    return {"", *(gap.strip() for gap in missing_values)}


def present_spellings(field: Field, missing_values: list[str] | None) -> Counter[str]:
    """How often each spelling occurs in a training column, gaps aside."""
    return _counts(field, _gap_marks(missing_values, GAPS_IN_TEXT if field.marks_gaps else field.levels))


def _counts(field: Field, gaps: Collection[str]) -> Counter[str]:
    counts = Counter(field.texts())
    for cell in [cell for cell in counts if cell.strip() in gaps]:
        del counts[cell]
    return counts


def _codes(field: Field, code_of: dict[str, int]) -> Ints:
    return np.array([code_of.get(cell, -1) for cell in field.texts()], dtype=np.int64)


def code_values(codes: Ints) -> Floats:
    """Codes as a column of features, in which a gap is NaN."""
    return np.where(codes < 0, np.nan, codes)


def fit_levels(field: Field, merge: bool, missing_values: list[str] | None) -> tuple[list[str], Ints]:
    """The sorted levels, each in its commonest spelling, and every row's code (-1 for a gap)."""
    spellings = [cell for cell, _ in present_spellings(field, missing_values).most_common()]
    if field.levels.issuperset(spellings):
        levels = _in_order(spellings)
        return levels, _codes(field, {level: code for code, level in enumerate(levels)})
    numeric = _all_numbers(spellings)
    variants: dict[Key, list[str]] = {}
    for key, cell in zip(_keys(spellings, merge, numeric), spellings, strict=True):
        variants.setdefault(key, []).append(cell)
    merged = [cells for cells in variants.values() if len(cells) > 1]
    if merged and not numeric:
        more = f", and likewise for {len(merged) - 1:,} more" if len(merged) > 1 else ""
        warn(
            f"{field.place.origin}, {field.title}: {listed(merged[0])} differ only by spaces or letter case "
            f"and are read as {quoted(merged[0][0].strip())}{more}; set dataset.merge_labels to false to "
            "keep them apart"
        )
    names = {key: cells[0].strip() if merge or numeric else cells[0] for key, cells in variants.items()}
    if numeric:  # NumPy and MATLAB save the label 1 as 1.0000000e+00.
        names |= {key: f"{key:.15g}" for key, name in names.items() if re.fullmatch(_SCIENTIFIC, name)}
    _warn_of_stray_punctuation(field, list(names.values()))
    ordered = sorted(variants) if numeric else sorted(variants, key=names.__getitem__)
    code_of = {cell: code for code, key in enumerate(ordered) for cell in variants[key]}
    return [names[key] for key in ordered], _codes(field, code_of)


def codes_as_written(field: Field, strip: bool, missing_values: list[str] | None) -> Ints:
    """Every row's code (-1 for a gap), where each spelling is a name of its own. `strip` drops the spaces round it."""
    name_of = {cell: cell.strip() if strip else cell for cell in present_spellings(field, missing_values)}
    code_of = {name: code for code, name in enumerate(_in_order(list(set(name_of.values()))))}
    return _codes(field, {cell: code_of[name] for cell, name in name_of.items()})


def _in_order(spellings: list[str]) -> list[str]:
    numeric = _all_numbers(spellings)
    return sorted(spellings, key=lambda cell: (_number(cell) if numeric else 0, cell))


def _warn_of_stray_punctuation(field: Field, levels: list[str]) -> None:
    """These are not merged, since a full stop or a quote can mean something."""
    known = set(levels)
    for level in levels:
        if (bare := level.strip(".,;\"'")) != level and bare in known:
            warn(
                f"{field.place.origin}, {field.title}: {quoted(level)} and {quoted(bare)} are kept apart; "
                "correct the file if they mean the same"
            )
            return


def _clock_time(cell: str) -> tuple[str, ...] | None:
    """A time or a timestamp without the zeros that end its seconds, whose number depends on the stored unit."""
    match = re.fullmatch(_CLOCK_TIME, cell.strip()) if ":" in cell and len(cell) < 50 else None
    return match.groups("") if match else None


def match_levels(
    field: Field, known: list[str], merge: bool, missing_values: list[str] | None
) -> tuple[list[str], Ints]:
    """`known` followed by the levels that it lacks, and every row's code (-1 for a gap)."""
    spellings = list(_counts(field, _gap_marks(missing_values, known)))
    numeric = _all_numbers(list(filter(None, known)))
    levels = list(known)
    code_of_key = {key: code for code, key in enumerate(_keys(known, merge, numeric))}
    if numeric and not isinstance(field.cells, list) and field.cells.dtype != np.float64:
        # Training may have seen the same float32 values with all their digits.
        with np.errstate(over="ignore"):
            for code, level in enumerate(known):
                code_of_key.setdefault(float(str(np.float32(_number(level)))), code)
    code_of = {level: code for code, level in enumerate(known)}  # Declared levels may share a key.
    code_of_time = {time: code for code, level in enumerate(known) if (time := _clock_time(level))}
    for key, cell in zip(_keys(spellings, merge, numeric), spellings, strict=True):
        if key not in code_of_key and (time := _clock_time(cell)) in code_of_time:
            code_of_key[key] = code_of_time[time]
        if cell not in code_of and key not in code_of_key:
            code_of_key[key] = len(levels)
            levels.append(cell.strip() if merge else cell)
        code_of.setdefault(cell, code_of_key[key])
    codes = _codes(field, {cell: code_of[cell] for cell in spellings})
    return levels, np.where(codes < 0, code_of.get("", -1), codes)
