"""Tells columns of text, sequences and SMILES from categories."""

import re
from collections.abc import Callable
from functools import partial

from kernelcli.datasets.cells import Field
from kernelcli.datasets.parsing import is_gap, is_value, split_unit
from kernelcli.objects.column import Kind

_SAMPLED_CELLS = 200
_FEW_ROWS = 20
_MANY_LEVELS = 50
_NEARLY_ALL = 0.9

_SMILES = r"(?:\[[^\]\s]+\]|Br|Cl|[BCNOPSFIbcnops*()=#$:/\\.%\-0-9])+"
_SMILES_SIGN = r"[CNO][(=#]|[cn]1|\[\w"  # A code such as B12 is made of the same letters.
_BASES = r"(?i)[ACGTUN\-]+"


def kind_of(field: Field) -> Kind | None:
    """By the look of a sample of its cells. None for numbers and dates."""
    if field.holds or not isinstance(field.cells, list) or field.declared in ("number", "date"):
        return field.holds
    cells = _sample(field)
    if not cells or _share(may_be_number, cells) > 0.5:
        return None
    length = sum(map(len, cells)) / len(cells)
    is_varied = 2 * len(set(cells)) > len(cells)
    if "smiles" in field.name.casefold() or (
        _share(partial(re.fullmatch, _SMILES), cells) >= _NEARLY_ALL
        and _share(partial(re.search, _SMILES_SIGN), cells) >= 0.25
    ):
        return "smiles"
    if _share(partial(re.fullmatch, r"[A-Za-z*\-]+"), cells) >= _NEARLY_ALL:
        are_bases = _share(partial(re.fullmatch, _BASES), cells) > 0.5
        are_peptides = is_varied and _share(str.isupper, cells) >= _NEARLY_ALL
        # Shorter ones are codes, with too few of the 5-mers that a sequence is read by.
        if length >= (8 if are_bases or are_peptides else 20):
            return "sequence"
    return "text" if mean_words(field) >= (2 if is_varied else 4) else "string"


def may_be_smiles(cell: str) -> bool:
    return bool(re.fullmatch(_SMILES, cell)) and (cell[0].isalpha() or cell[0] in "[*")


def may_be_number(cell: str) -> bool:
    return is_value(cell) or is_gap(cell) or split_unit(cell) is not None


def _sample(field: Field) -> list[str]:
    cells = field.texts()
    return [cell for cell in map(str.strip, cells[:: 1 + len(cells) // _SAMPLED_CELLS]) if cell]


def _share(test: Callable[[str], object], cells: list[str]) -> float:
    return sum(bool(test(cell)) for cell in cells) / len(cells)


def mean_words(field: Field) -> float:
    """Numbers are no words, and a long text counts as one of about fifty."""
    cells = _sample(field)
    return sum(any(map(str.isalpha, word)) for cell in cells for word in cell.split(None, 50)) / max(
        len(cells), 1
    )


def kind_unless_category(field: Field) -> Kind | None:
    """None also where the values repeat so much that one-hot encoding can learn from them."""
    kind = kind_of(field)
    if kind is None or field.holds:
        return kind
    cells = list(filter(None, field.texts()))
    levels = len(set(cells))
    if kind == "string":
        return kind if 2 * levels > len(cells) > _FEW_ROWS else None
    if kind == "text" and len(cells) <= _FEW_ROWS and mean_words(field) < 3:  # Such as New York.
        return None
    is_long = kind != "text" or mean_words(field) >= 4
    return kind if 2 * levels > len(cells) or (is_long and levels > _MANY_LEVELS) else None


def is_content(field: Field, kind: Kind) -> bool:
    """Whether its strings are clearly more than names."""
    if kind == "text":
        return mean_words(field) >= 3 and not re.search("name|address", field.name.casefold())
    return kind != "string"
