"""Columns of numbers, whose decimal mark is settled for a whole column at once."""

import math
from contextlib import suppress
from itertools import chain, islice

import numpy as np

from kernelcli.arrays import Floats, Matrix, is_sparse
from kernelcli.datasets.cells import Field
from kernelcli.datasets.columns.units import find_unit, without_unit
from kernelcli.datasets.parsing import (
    SEPARATORS,
    is_gap,
    looks_numeric,
    may_be_continental,
    mostly,
    parse_number,
)
from kernelcli.datasets.spec import DataSpec, DecimalMark
from kernelcli.errors import InputError, warn
from kernelcli.wording import quoted

_CELLS_WEIGHED = 2000
_MARKS_ADVICE = "its marks differ from the column's; correct it, or set dataset.decimal and dataset.thousands"


class NumberReader:
    """Reads the numeric columns of one file.

    1,234 and 1.234 each have two readings. The config settles them, else the other cells of the column,
    else the other columns, else the training file. `units` are those of training; without them they are found.
    """

    def __init__(
        self,
        fields: list[Field],
        spec: DataSpec,
        missing_values: list[str] | None,
        delimiter: str | None = None,
        trained: DecimalMark | None = None,
        units: dict[Field, str] | None = None,
    ) -> None:
        self.guesses: dict[str, str] = {}
        self._stated = spec.decimal_mark
        self._separators = SEPARATORS.get(spec.thousands, spec.thousands) if spec.thousands else None
        self._gaps = {gap.strip() for gap in missing_values or ()}
        self._gap_values = _numbers_among(missing_values)
        self._delimiter = delimiter
        self._marks: dict[Field, DecimalMark | None] = {}
        self.decimal: DecimalMark | None = self._stated
        texts = {field: field.cells for field in fields if isinstance(field.cells, list)}
        if units is None:
            units = {field: unit for field, cells in texts.items() if (unit := find_unit(cells, self._gaps))}
        self.units = units
        texts |= {field: without_unit(texts[field], unit) for field, unit in units.items() if field in texts}
        self._texts = texts
        if self._stated:
            return
        if trained == "," or delimiter == ";" or any(map(may_be_continental, chain(*texts.values()))):
            self._marks = {field: _proven_decimal(cells) for field, cells in texts.items()}
            proven = {mark for mark in self._marks.values() if mark}
            if len(proven) == 1:
                self.decimal = proven.pop()
            elif not proven:
                self.decimal = trained

    def read(self, field: Field) -> tuple[Floats, list[int]]:
        """The column's values, with NaN for each gap and word, and the rows that hold the words."""
        values, words = (field.cells, []) if isinstance(field.cells, np.ndarray) else self._parse(field)
        if self._gap_values:
            with np.errstate(over="ignore"):
                values = np.where(np.isin(values, np.array(self._gap_values, values.dtype)), np.nan, values)
        return values.astype(np.float64, copy=False), words

    def require(self, field: Field, advice: str) -> Floats:
        values, words = self.read(field)
        if words:
            unit = self.units.get(field)
            raise not_a_number(
                field, words, f"give it in {unit}, as the rest of the column" if unit else advice
            )
        return values

    def _parse(self, field: Field) -> tuple[Floats, list[int]]:
        cells = self._texts.get(field) or field.texts()
        decimal = self._stated or self._marks.get(field) or self.decimal or self._assume_decimal(field, cells)
        joined = "".join(cells)
        if decimal == "." and "_" not in joined:
            with suppress(ValueError):
                return np.array(cells, dtype=np.float64), []
        parsed = {cell: parse_number(cell, decimal, self._separators) for cell in set(cells)}
        others = {cell for cell, value in parsed.items() if value is None}
        words = {cell for cell in others if not is_gap(cell) and cell.strip() not in self._gaps}
        if not words:
            self._note_marks(joined if not others else "".join(parsed.keys() - others), decimal)
        parsed.update(dict.fromkeys(others, math.nan))
        values = np.array([parsed[cell] for cell in cells], dtype=np.float64)
        return values, [row for row, cell in enumerate(cells) if cell in words] if words else []

    def _note_marks(self, numbers: str, decimal: DecimalMark) -> None:
        if decimal == "," and "," in numbers and not self._stated:
            self.guesses["decimal"] = "comma"
        if self._separators is None:
            for name, pattern in (("comma", ","), ("point", "."), ("apostrophe", "'"), ("space", "\xa0")):
                if pattern != decimal and pattern in numbers:
                    self.guesses["thousands"] = name

    def _assume_decimal(self, field: Field, cells: list[str]) -> DecimalMark:
        """Nothing in the file proves the mark, so go by the delimiter where that is telling."""
        if field not in self._marks or not mostly(looks_numeric, cells):
            return "."
        for row, cell in enumerate(cells):
            if "," in cell and looks_numeric(cell):
                ambiguity = f"{field.at(row)}: the comma in {quoted(cell)} may mark decimals or thousands"
                if self._delimiter == ";":
                    warn(f"{ambiguity}; read as decimals (otherwise set dataset.decimal to point)")
                    return ","
                if self._delimiter == ",":
                    warn(f"{ambiguity}; read as thousands (otherwise set dataset.decimal to comma)")
                    return "."
                raise InputError(f"{ambiguity}; set dataset.decimal to comma or point")
        dotted = [row for row, cell in enumerate(cells) if "." in cell and looks_numeric(cell)]
        if dotted and self._delimiter == ";":
            warn(
                f"{field.at(dotted[0])}: the point in {quoted(cells[dotted[0]])} may mark decimals or "
                "thousands; read as decimals (otherwise set dataset.decimal to comma)"
            )
        return "."


def _proven_decimal(cells: list[str]) -> DecimalMark | None:
    """The decimal mark that more of the cells need in order to be numbers at all."""
    if not mostly(looks_numeric, cells):
        return None
    marked = islice((cell for cell in cells if "," in cell or "." in cell), _CELLS_WEIGHED)
    votes = sum((parse_number(cell, ",") is None) - (parse_number(cell, ".") is None) for cell in marked)
    if votes == 0:
        return None
    return "." if votes > 0 else ","


def blank_missing_values(x: Matrix, missing_values: list[str] | None) -> None:
    """Turn the numbers that stand for a gap into NaN, in place."""
    if codes := _numbers_among(missing_values):
        values = x.data if is_sparse(x) else x
        values[np.isin(values, codes)] = np.nan


def _numbers_among(marks: list[str] | None) -> list[float]:
    return [value for mark in marks or () if (value := parse_number(mark)) is not None]


def not_a_number(field: Field, words: list[int], advice: str) -> InputError:
    cell = field.texts()[words[0]].strip()
    if looks_numeric(cell):
        advice = _MARKS_ADVICE
    others = f" (nor are {len(words) - 1:,} more of its cells)" if len(words) > 1 else ""
    return InputError(f"{field.at(words[0])}: {quoted(cell)} is not a number{others}; {advice}")


def has_stray_words(field: Field, values: Floats, words: list[int]) -> bool:
    """Whether this is a column of numbers with mistakes in it, rather than a column of text."""
    numbers = values[~np.isnan(values)]
    cells = field.texts()
    distinct_words = {cells[row] for row in words}
    if len(numbers) >= 19 * len(words) or all(map(looks_numeric, distinct_words)):  # 95% are numbers.
        return True
    # Short columns cannot reach 95%, and one word may stand for many gaps among measurements.
    distinct = len(set(numbers[:1000].tolist()))
    if len(words) == 1:
        return distinct >= 4
    return len(numbers) > len(words) and len(distinct_words) <= 3 and distinct > 20
