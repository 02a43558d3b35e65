"""Numbers as people write them: decimal commas, thousands separators, currency, and marks for a gap."""

import math
import re
from functools import cache
from itertools import islice
from typing import Literal, TypeAlias

import numpy as np

from kernelcli.arrays import Floats
from kernelcli.datasets.cells import Field
from kernelcli.datasets.spec import DataSpec
from kernelcli.errors import InputError, warn
from kernelcli.wording import quoted

Mark: TypeAlias = Literal[".", ","]

GAPS_IN_TEXT = frozenset(["", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N"])
# Words such as "none" and "-" are ordinary categories, but among numbers they can only be gaps.
GAPS_AMONG_NUMBERS = frozenset(
    [gap.casefold() for gap in GAPS_IN_TEXT]
    + ["none", "nil", "missing", "nat", "n.a.", ".", "..", "-", "--", "–", "—"]
    + ["#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"]
)

_SEPARATORS = {"comma": ",", "point": ".", "space": " \xa0\u202f\u2009", "apostrophe": "'’", "none": ""}
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("%"), ord("9") + 1)}
_PLAIN = {**_FULL_WIDTH, **str.maketrans("−–", "--", "$€£¥₹")}
_CELLS_WEIGHED = 2000


def is_gap(cell: str) -> bool:
    return cell.strip().casefold() in GAPS_AMONG_NUMBERS


@cache
def _number_pattern(decimal: Mark, separators: str) -> re.Pattern[str]:
    whole = "[0-9]*"
    if separators:
        mark = f"[{separators}]"
        in_threes = rf"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+"
        in_lakhs = rf"[1-9][0-9]?(?:{mark}[0-9]{{2}})+{mark}[0-9]{{3}}"
        whole = f"{in_threes}|{in_lakhs}|{whole}"
    return re.compile(
        rf"([-+]?) ?({whole})(?:[{decimal}]([0-9]*))?(?:(?:[eE]|[dD](?=[-+]))([-+]?[0-9]{{1,4}}))?"
    )


def parse_number(cell: str, decimal: Mark = ".", separators: str | None = None) -> float | None:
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
        separators = ("," if decimal == "." else ".") + _SEPARATORS["space"] + _SEPARATORS["apostrophe"]
    match = _number_pattern(decimal, separators).fullmatch(text.removesuffix("%").rstrip())
    if not match or not (match[2] or match[3]):
        return None
    exponent = int(match[4] or 0) - 2 * text.endswith("%")
    return float(f"{match[1]}{''.join(filter(str.isdigit, match[2]))}.{match[3] or 0}e{exponent}")


def may_be_continental(cell: str) -> bool:
    """Whether a number spelled so could come from a file with decimal commas."""
    return "," in cell or cell.count(".") > 1


def looks_numeric(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return parse_number(cell) is not None or (
        may_be_continental(cell) and parse_number(cell, ",") is not None
    )


def stated_decimal(spec: DataSpec) -> Mark | None:
    if spec.decimal:
        return "," if spec.decimal in ("comma", ",") else "."
    if spec.thousands in ("point", "."):
        return ","
    return "." if spec.thousands in ("comma", ",") else None


class NumberReader:
    """Reads the numeric columns of one file.

    1,234 and 1.234 each have two readings. The config settles them, else the other cells of the column,
    else the other columns, else the training file.
    """

    def __init__(
        self,
        fields: list[Field],
        spec: DataSpec,
        missing_values: list[str] | None,
        delimiter: str | None = None,
        trained: Mark | None = None,
    ) -> None:
        self.guesses: dict[str, str] = {}
        self._stated = stated_decimal(spec)
        self._separators = _SEPARATORS.get(spec.thousands, spec.thousands) if spec.thousands else None
        self._gaps = {gap.strip() for gap in missing_values or ()}
        self._gap_values = [value for gap in self._gaps if (value := parse_number(gap)) is not None]
        self._delimiter = delimiter
        self._marks: dict[Field, Mark | None] = {}
        self.decimal: Mark | None = self._stated
        if self._stated:
            return
        texts = [(field, field.cells) for field in fields if isinstance(field.cells, list)]
        if (
            trained == ","
            or delimiter == ";"
            or any(map(may_be_continental, (c for _, cells in texts for c in cells)))
        ):
            self._marks = {field: _proven_decimal(cells) for field, cells in texts}
            proven = {mark for mark in self._marks.values() if mark}
            if len(proven) == 1:
                self.decimal = proven.pop()
            elif not proven:
                self.decimal = trained

    def read(self, field: Field) -> tuple[Floats, list[int]]:
        """The column's values, with NaN for each gap and word, and the rows that hold the words."""
        values, words = (field.cells, []) if isinstance(field.cells, np.ndarray) else self._parse(field)
        if self._gap_values:
            values = np.where(np.isin(values, self._gap_values), np.nan, values)
        return values, words

    def require(self, field: Field, advice: str) -> Floats:
        values, words = self.read(field)
        if words:
            raise not_a_number(field, words, advice)
        return values

    def _parse(self, field: Field) -> tuple[Floats, list[int]]:
        cells = field.texts()
        decimal = self._stated or self._marks.get(field) or self.decimal or self._assume_decimal(field)
        joined = "".join(cells)
        if decimal == "." and "_" not in joined:
            try:
                return np.array(cells, dtype=np.float64), []
            except ValueError:
                pass
        parsed = {cell: parse_number(cell, decimal, self._separators) for cell in set(cells)}
        others = {cell for cell, value in parsed.items() if value is None}
        words = {cell for cell in others if not is_gap(cell) and cell.strip() not in self._gaps}
        if not words:
            self._note_marks(joined if not others else "".join(parsed.keys() - others), decimal)
        parsed.update(dict.fromkeys(others, math.nan))
        values = np.array([parsed[cell] for cell in cells], dtype=np.float64)
        return values, [row for row, cell in enumerate(cells) if cell in words] if words else []

    def _note_marks(self, numbers: str, decimal: Mark) -> None:
        if decimal == "," and "," in numbers and not self._stated:
            self.guesses["decimal"] = "comma"
        if self._separators is None:
            for name, pattern in (("comma", ","), ("point", "."), ("apostrophe", "'"), ("space", "\xa0")):
                if pattern != decimal and pattern in numbers:
                    self.guesses["thousands"] = name

    def _assume_decimal(self, field: Field) -> Mark:
        """Nothing in the file proves the mark, so go by the delimiter where that is telling."""
        if field not in self._marks:
            return "."
        cells = field.texts()
        if not _mostly_numeric(cells):
            return "."
        for row, cell in enumerate(cells):
            if "," in cell and looks_numeric(cell):
                doubt = f"{field.at(row)}: the comma in {quoted(cell)} may mark decimals or thousands"
                if self._delimiter not in (",", ";"):
                    raise InputError(f"{doubt}; set dataset.decimal to comma or point")
                decimal: Mark = "," if self._delimiter == ";" else "."
                taken, other = ("decimals", "point") if decimal == "," else ("thousands", "comma")
                warn(f"{doubt}; read as {taken} (otherwise set dataset.decimal to {other})")
                return decimal
        dotted = [row for row, cell in enumerate(cells) if "." in cell and looks_numeric(cell)]
        if dotted and self._delimiter == ";":
            warn(
                f"{field.at(dotted[0])}: the point in {quoted(cells[dotted[0]])} may mark decimals or "
                "thousands; read as decimals (otherwise set dataset.decimal to comma)"
            )
        return "."


def _mostly_numeric(cells: list[str]) -> bool:
    sample = [cell for cell in islice(dict.fromkeys(cells), 50) if not is_gap(cell)]
    return 2 * sum(map(looks_numeric, sample)) > len(sample)


def _proven_decimal(cells: list[str]) -> Mark | None:
    """The decimal mark that more of the cells need in order to be numbers at all."""
    if not _mostly_numeric(cells):
        return None
    marked = islice((cell for cell in cells if "," in cell or "." in cell), _CELLS_WEIGHED)
    votes = sum((parse_number(cell, ",") is None) - (parse_number(cell, ".") is None) for cell in marked)
    return None if votes == 0 else "." if votes > 0 else ","


def not_a_number(field: Field, words: list[int], advice: str) -> InputError:
    cell = field.texts()[words[0]].strip()
    if looks_numeric(cell):
        advice = (
            "its marks differ from the column's; correct it, or set dataset.decimal and dataset.thousands"
        )
    others = f" (nor are {len(words) - 1:,} more of its cells)" if len(words) > 1 else ""
    return InputError(f"{field.at(words[0])}: {quoted(cell)} is not a number{others}; {advice}")


def has_stray_words(field: Field, values: Floats, words: list[int]) -> bool:
    """Whether this is a column of numbers with mistakes in it, rather than a column of text."""
    numbers = values[~np.isnan(values)]
    cells = field.texts()
    distinct_words = {cells[row] for row in words}
    if len(numbers) >= 19 * len(words) or all(map(looks_numeric, distinct_words)):
        return True
    # Short columns cannot reach 95%, and one word may stand for many gaps among measurements.
    distinct = len(set(numbers[:1000].tolist()))
    if len(words) == 1:
        return distinct >= 4
    return len(numbers) > len(words) and len(distinct_words) <= 3 and distinct > 20
