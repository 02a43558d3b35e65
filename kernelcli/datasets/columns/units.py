"""Columns whose numbers are each followed by a unit, as in 42.5 mm."""

from collections import Counter
from collections.abc import Collection

from kernelcli.datasets.parsing import is_gap, looks_numeric, split_unit

_FIRST_CELLS = 5
_QUANTITIES_TO_A_STRAY = 20


def find_unit(cells: list[str], gaps: Collection[str]) -> str | None:
    """The unit that the column's cells share, apart from a few mistakes among many measurements."""

    def is_present(cell: str) -> bool:
        return not is_gap(cell) and cell.strip() not in gaps

    firsts = (cell for cell, _ in zip(filter(is_present, cells), range(_FIRST_CELLS), strict=False))
    if not any(split_unit(cell) for cell in firsts if not looks_numeric(cell)):
        return None
    distinct = list(filter(is_present, dict.fromkeys(cells)))
    worded = [cell for cell in distinct if not looks_numeric(cell)]
    [(unit, count)] = Counter(parts[1] for parts in map(split_unit, worded) if parts).most_common(1)
    is_shared = 2 * count > len(distinct) and _QUANTITIES_TO_A_STRAY * (len(worded) - count) <= count
    # A whole number with one letter run on, as in 12A or 4G, is a code.
    are_codes = (
        len(unit) == 1
        and unit.isalpha()
        and 2 * sum(cell.strip()[:-1].isdecimal() for cell in worded) > len(worded)
    )
    return unit if is_shared and not are_codes else None


def without_unit(cells: list[str], unit: str) -> list[str]:
    """A cell in another unit stays as it is, and so is no number."""
    numbers = {cell: parts[0] for cell in set(cells) if (parts := split_unit(cell)) and parts[1] == unit}
    return [numbers.get(cell, cell) for cell in cells]


def mixed_units(spellings: list[str]) -> list[str]:
    """The units of a column of measurements that has more than one. Codes such as 12A have no space."""
    units = set()
    for cell in spellings:
        if " " not in cell.strip() or not (parts := split_unit(cell)):
            return []
        units.add(parts[1])
    return sorted(units) if 1 < len(units) <= len(spellings) / 2 else []
