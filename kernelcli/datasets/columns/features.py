"""Decides whether each feature of a training table is a number, a date or a category, or is of no use."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelcli.arrays import Bools, Floats
from kernelcli.datasets.cells import IDENTIFIER, Field, FieldIndex, Table
from kernelcli.datasets.columns.dates import holds_dates, read_dates
from kernelcli.datasets.columns.levels import code_values, fit_levels, present_spellings
from kernelcli.datasets.columns.numbers import NumberReader, has_stray_words, not_a_number
from kernelcli.datasets.columns.objects import heading_of, most_telling, requested
from kernelcli.datasets.columns.units import mixed_units
from kernelcli.datasets.dataset import Feature
from kernelcli.datasets.kinds import is_content, kind_unless_category
from kernelcli.datasets.parsing import GAPS_IN_TEXT
from kernelcli.datasets.spec import DataSpec
from kernelcli.errors import InputError, warn
from kernelcli.objects.column import Kind
from kernelcli.objects.request import Needs, suggested_kernel
from kernelcli.wording import listed, quoted

_WORD_ADVICE = (
    "correct it, list it under dataset.missing_values, or list the column under dataset.categorical"
)
_ID_WORDS = {"id", "uuid", "guid", "identifier"}
_ID_NAMES = {"index", "idx", "row", "rownames", "rownumber", "key", "no", "nr", "serial"}
_ID_NAMES |= {f"{thing}id" for thing in ("row", "user", "customer", "patient", "passenger", "sample")}
_INDEX_NAME = r"Unnamed: 0(\.\d+)*|\.\.\.1"  # What pandas and readr call a row index that they read back.
_FREE_TEXT = "free text (most of its values are distinct)"
_NOT_READ = "not read by the kernel"
_FEW_ROWS = 20
_LEAST_BLANK_SHARE = 0.05
_STACKED_ROWS = 4096


def is_empty(field: Field) -> bool:
    if isinstance(field.cells, list):
        gaps = {""} if field.marks_gaps else GAPS_IN_TEXT - field.levels
        return all(cell.strip() in gaps for cell in field.cells)
    return _is_all_nan(field.cells)


def _is_all_nan(values: NDArray[np.floating[Any]]) -> bool:
    return bool(np.isnan(values[0]) and np.isnan(values).all())  # The first value usually settles it.


def _has_index_name(field: Field, table: Table) -> bool:
    if not field.named:  # Data frames write their row index first, under an empty name.
        return table.header is not None and field.position == 0
    return bool(re.fullmatch(_INDEX_NAME, field.name))


def _has_id_name(field: Field) -> bool:
    name = field.name.casefold()
    if "".join(filter(str.isalnum, name)) in _ID_NAMES or name == "#":
        return True
    if "id" not in name:
        return False
    words = [word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", field.name)]
    return bool(words) and (words[0] in _ID_WORDS or words[-1] in _ID_WORDS)


def is_unused(field: Field, table: Table, is_kept: bool) -> bool:
    may_be_id = not is_kept and (_has_index_name(field, table) or _has_id_name(field))
    return bool(field.aside) or is_empty(field) or (may_be_id and len(set(field.texts())) == len(field.cells))


def _are_distinct_integers(values: Floats) -> bool:
    present = np.sort(values[np.isfinite(values)])
    are_whole = (present == np.floor(present)).all()
    return bool(len(present) > 1 and are_whole and (present[1:] > present[:-1]).all())


def _is_index_with_repeats(values: Floats) -> bool:
    """As joining or resampling data frames leaves it."""
    if len(values) < 4 or not (values == np.floor(values)).all():
        return False
    with np.errstate(invalid="ignore"):
        steps = int((np.diff(values) == 1).sum())
    return 2 * max(steps, len(set(values.tolist()))) > len(values)


def is_free_text(field: Field, spec: DataSpec) -> bool:
    counts = present_spellings(field, spec.missing_values)
    return counts.total() > _FEW_ROWS and 2 * len(counts) > counts.total()


class FeatureFitter:
    """Types the candidate columns, and leaves out those that cannot help a model."""

    def __init__(self, table: Table, spec: DataSpec, numbers: NumberReader) -> None:
        self._table = table
        self._spec = spec
        self._numbers = numbers
        index = FieldIndex(table.fields)
        self._categorical = {index.require("categorical", reference) for reference in spec.categorical}
        self.kept = self._categorical | {index.require("keep", reference) for reference in spec.keep}
        self.guesses: dict[str, str] = {}
        self.left_out: dict[str, str] = {}

    def fit(self, candidates: list[Field], needs: Needs) -> tuple[list[Feature], Floats]:
        """A column of objects gets the number of each row, and whoever calls this reads the objects."""
        origin = self._table.place.origin
        objects, reads_others = self._objects(candidates, needs)
        outcomes: dict[Field, tuple[Feature, Floats] | str] = {}
        for field in candidates:
            if field in objects:
                outcomes[field] = (
                    Feature(field.name, field.position, objects[field]),
                    np.arange(len(field.cells), dtype=float),
                )
            elif reads_others:
                outcomes[field] = self._type(field, field in self.kept)
            elif not field.aside:
                self._pass_over(field, needs.is_default)
        if all(isinstance(outcome, str) for outcome in outcomes.values()):
            outcomes = {field: self._type(field, keep=True) for field in candidates}
        typed = [outcome for outcome in outcomes.values() if not isinstance(outcome, str)]
        if not typed:
            raise InputError(
                f"{origin}: has no column left to use as a feature; check dataset.delimiter, dataset.target "
                "and dataset.ignore"
            )
        for field, reason in outcomes.items():
            if isinstance(reason, str):
                self.left_out[field.key] = reason
                if not (objects and reason == field.aside):
                    warn(f"{origin}: left out {field.title}, which is {reason}{_advice(field, reason)}")
        return [feature for feature, _ in typed], stack_columns([values for _, values in typed])

    def _objects(self, candidates: list[Field], needs: Needs) -> tuple[dict[Field, Kind], bool]:
        """Those that the kernel asks for, and whether it reads the other columns too.

        With no kernel named, they are the columns that look most like texts, sequences or molecules.
        """
        if needs.requests:
            return requested(candidates, needs.requests), needs.vectors
        kinds = {}
        has_others = False
        for field in candidates:
            if is_unused(field, self._table, field in self.kept):
                continue
            if field not in self._categorical and (kind := kind_unless_category(field)):
                kinds[field] = kind
            elif not needs.is_default:
                return {}, True
            else:
                has_others = True
        if has_others:  # Only what is clearly more than a name is worth reading beside numbers.
            content = {field: kind for field, kind in kinds.items() if is_content(field, kind)}
            return most_telling(content), True
        kinds = most_telling(kinds)
        if kinds and not needs.is_default:
            self._warn_of_vector_kernel(kinds)
        return (kinds, not kinds) if needs.is_default else ({}, True)

    def _pass_over(self, field: Field, is_default_kernel: bool) -> None:
        """Only another kernel can use it, whatever dataset.keep says."""
        self.left_out[field.key] = _NOT_READ
        if field in self.kept or (is_default_kernel and not is_unused(field, self._table, is_kept=False)):
            advice = _to_add(field, None if field in self._categorical else kind_unless_category(field))
            warn(f"{self._table.place.origin}: left out {field.title}, which is {_NOT_READ}{advice}")

    def _warn_of_vector_kernel(self, kinds: dict[Field, Kind]) -> None:
        origin = self._table.place.origin
        advice = f"use --kernel '{suggested_kernel([heading_of(*pair) for pair in kinds.items()])}'"
        if "graph" in kinds.values():
            raise InputError(f"{origin}: holds graphs, which this kernel cannot read; {advice}")
        warn(
            f"{origin}: this kernel takes each whole string of {next(iter(kinds)).title} as a category, "
            f"so it can learn nothing about new ones; {advice}"
        )

    def _type(self, field: Field, keep: bool) -> tuple[Feature, Floats] | str:
        """The feature and its values, or the reason to leave the column out."""
        if is_empty(field):
            return "empty"
        if field.aside and not keep:
            return field.aside
        may_be_index = not keep and _has_index_name(field, self._table)
        may_be_id = may_be_index or (not keep and _has_id_name(field))
        if field in self._categorical or field.declared == "category":
            if may_be_id and len(set(field.texts())) == len(field.cells) > 1:
                return IDENTIFIER
            return _FREE_TEXT if not keep and is_free_text(field, self._spec) else self._as_category(field)
        if field.declared == "date":
            return self._as_date(field)
        values, words = self._numbers.read(field)
        if not words:
            if _is_all_nan(values):  # Words such as "none", and no number.
                return self._as_category(field)
            if may_be_id and _are_distinct_integers(values):
                return IDENTIFIER
            if may_be_index and _is_index_with_repeats(values):
                return IDENTIFIER
            if self._may_hold_ticks(field) and _are_ones_and_gaps(values):
                return self._as_ticks(field, ["1"], values - 1)
            unit = self._numbers.units.get(field) if field.raw_durations is None else "s"
            return Feature(field.name, field.position, unit=unit), values
        counts = present_spellings(field, self._spec.missing_values)
        if may_be_id and len(counts) == counts.total() > 1:
            return IDENTIFIER
        if field.declared == "number" or has_stray_words(field, values, words):
            raise not_a_number(field, words, _WORD_ADVICE)
        if holds_dates(field):
            return self._as_date(field)
        mostly_numbers = np.count_nonzero(~np.isnan(values)) > len(words)
        if units := mixed_units(list(counts)):
            warn(
                f"{field.place.origin}, {field.title}: mixes the units {listed(units)}, so it is read as text; "
                "convert it to one unit"
            )
        if not keep and is_free_text(field, self._spec):
            mixed = f", with numbers and words such as {quoted(field.texts()[words[0]])}"
            return _FREE_TEXT + (mixed if mostly_numbers else "")
        if mostly_numbers:
            warn(
                f"{field.at(words[0])}: {quoted(field.texts()[words[0]])} is not a number, so the column is "
                "read as categories; if that is right, list it under dataset.categorical"
            )
        return self._as_category(field)

    def _as_category(self, field: Field) -> tuple[Feature, Floats] | str:
        levels, codes = fit_levels(field, self._spec.merge_labels, self._spec.missing_values)
        if not levels:
            return "empty"
        if (
            self._may_hold_ticks(field)
            and len(set(map(str.casefold, levels))) == 1
            and _are_blanks(codes < 0)
        ):
            return self._as_ticks(field, levels, code_values(codes))
        return Feature(field.name, field.position, "category", levels), code_values(codes)

    def _may_hold_ticks(self, field: Field) -> bool:
        is_filled = self._spec.missing in ("indicate", "impute")
        return is_filled and len(field.levels) < 2 and field.declared != "number"

    def _as_ticks(self, field: Field, levels: list[str], codes: Floats) -> tuple[Feature, Floats]:
        """Imputing would make the column a constant."""
        if self._spec.missing == "impute":
            warn(
                f"{field.place.origin}, {field.title}: holds only {quoted(levels[0])} and gaps, so a gap is read "
                "as a category; if the gaps are unknown values, set dataset.missing to drop"
            )
        return Feature(field.name, field.position, "category", ["", *levels]), np.nan_to_num(codes + 1)

    def _as_date(self, field: Field) -> tuple[Feature, Floats]:
        days, order = read_dates(field, self._spec.date_order, None, self._spec.missing_values)
        if order and not self._spec.date_order:
            self.guesses["date_order"] = order
        return Feature(field.name, field.position, "date", [], order, field.date_format), days


def _advice(field: Field, reason: str) -> str:
    if reason == "empty":
        return ""
    kind = kind_unless_category(field) if reason == _FREE_TEXT else None
    if kind and is_content(field, kind):
        return _to_add(field, kind)
    return "; list it under dataset.keep to use it"


def _to_add(field: Field, kind: Kind | None) -> str:
    term = suggested_kernel([heading_of(field, kind)], with_names=True) if kind else "rbf"
    return f"; add {term} to the kernel to use it"


def _are_ones_and_gaps(values: Floats) -> bool:
    if len(values) < 4 or not (values[0] == 1 or np.isnan(values[0])):
        return False
    gaps = np.isnan(values)
    return _are_blanks(gaps) and bool((gaps | (values == 1)).all())


def _are_blanks(gaps: Bools) -> bool:
    """A stray gap in a constant column is only an unknown value."""
    return bool(gaps.mean() >= _LEAST_BLANK_SHARE)


def stack_columns(columns: list[Floats]) -> Floats:
    """Columns are often strided views of one block, so copy a cache-sized band of rows at a time."""
    x = np.empty((len(columns[0]), len(columns)))
    for start in range(0, len(x), _STACKED_ROWS):
        band = slice(start, start + _STACKED_ROWS)
        for at, column in enumerate(columns):
            x[band, at] = column[band]
    return x
