"""Decides whether each column of a training table is read as numbers, dates, levels, bits or objects, or not."""

import re
from collections.abc import Sequence

import numpy as np

from kernelcli.datasets.cells import IDENTIFIER, POSSIBLE_TARGET, Column, Field, FieldIndex, Table
from kernelcli.datasets.columns.dates import holds_dates, read_dates
from kernelcli.datasets.columns.levels import code_values, fit_levels, present_spellings
from kernelcli.datasets.columns.numbers import NumberReader, has_stray_words, mixed_units, not_a_number
from kernelcli.datasets.columns.ordinal import read_ordinal, stated_orders
from kernelcli.datasets.dataset import Feature
from kernelcli.datasets.deferred import CONVERTED_ROWS
from kernelcli.datasets.fingerprints import FINGERPRINT_KERNEL, count_bits, holds_fingerprints
from kernelcli.datasets.kinds import (
    is_content,
    kernel_for_fields,
    kind_unless_category,
    requested,
    without_outranked,
)
from kernelcli.datasets.parsing import MISSING_IN_TEXT
from kernelcli.datasets.spec import DataSpec
from kernelcli.objects.column import Kind
from kernelcli.objects.request import Needs, on_column
from kernelcli.system.arrays import Bools, Floats
from kernelcli.system.errors import InputError, warn
from kernelcli.system.wording import listed, quoted

_WORD_ADVICE = (
    "correct it, list it under dataset.missing_values, or list the column under dataset.categorical"
)
_ID_WORDS = {"id", "uuid", "guid", "identifier"}
_ID_NAMES = {"index", "idx", "row", "rownames", "rownumber", "key", "no", "nr", "serial"}
_ID_NAMES |= {f"{thing}id" for thing in ("row", "user", "customer", "patient", "passenger", "sample")}
# The names that pandas and readr give to a row index that they read back from a file.
_INDEX_NAME = r"Unnamed: 0(\.\d+)*|\.\.\.1"
_FREE_TEXT = "free text (most of its values are distinct)"
_NOT_READ = "not read by the kernel"
_FEW_ROWS = 20
_LEAST_BLANK_SHARE = 0.05
_STACKED_ROWS = 4096


def is_empty(field: Field) -> bool:
    """Return whether every cell of the column is a missing value."""
    if isinstance(field.cells, list):
        missing = {""} if field.only_empty_is_missing else MISSING_IN_TEXT - field.levels
        return all(cell.strip() in missing for cell in field.cells)
    return _is_all_nan(field.cells)


def _is_all_nan(values: Column) -> bool:
    # Testing the first value usually saves a pass over the column.
    return bool(np.isnan(values[0]) and np.isnan(values).all())


def _has_index_name(field: Field, table: Table) -> bool:
    if not field.named:  # Data frames write their row index first, under an empty name.
        return table.header is not None and field.position == 0
    return bool(re.fullmatch(_INDEX_NAME, field.name))


def has_id_name(field: Field) -> bool:
    """Return whether the column's name suggests an identifier, as `id`, `row` and `PassengerId` do."""
    name = field.name.casefold()
    if "".join(filter(str.isalnum, name)) in _ID_NAMES or name == "#":
        return True
    if "id" not in name:
        return False
    words = [word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", field.name)]
    return bool(words) and (words[0] in _ID_WORDS or words[-1] in _ID_WORDS)


def is_unused(field: Field, table: Table, is_kept: bool) -> bool:
    """Return whether the column is set aside, empty or an identifier. A kept column is never an identifier."""
    may_be_id = not is_kept and (_has_index_name(field, table) or has_id_name(field))
    return bool(field.aside) or is_empty(field) or (may_be_id and len(set(field.texts())) == len(field.cells))


def _are_distinct_integers(values: Floats) -> bool:
    present = np.sort(values[np.isfinite(values)])
    are_whole = (present == np.floor(present)).all()
    return bool(len(present) > 1 and are_whole and (present[1:] > present[:-1]).all())


def _is_index_with_repeats(values: Floats) -> bool:
    """Return whether the values look like a row index after data frames were concatenated or resampled."""
    if len(values) < 4 or not (values == np.floor(values)).all():
        return False
    with np.errstate(invalid="ignore"):
        steps = int((np.diff(values) == 1).sum())
    return 2 * max(steps, len(set(values.tolist()))) > len(values)


def is_free_text(field: Field, spec: DataSpec) -> bool:
    """Return whether most of the column's values are distinct, in enough rows to tell."""
    counts = present_spellings(field, spec.missing_values)
    return counts.total() > _FEW_ROWS and 2 * len(counts) > counts.total()


class FeatureFitter:
    """Decides the type of each candidate column, and leaves out those that cannot help a model.

    After `fit`, `left_out` has the reason for each column that was left out, and `guesses` has the config
    keys whose values were guessed. `kept` holds the columns that the config insists on.
    """

    def __init__(self, table: Table, spec: DataSpec, numbers: NumberReader) -> None:
        self._table = table
        self._spec = spec
        self._numbers = numbers
        index = FieldIndex(table.fields)
        self._orders = stated_orders(index, spec)
        # The columns that the config says hold levels, whether ordered or not.
        self._categorical = {index.require("categorical", name) for name in spec.categorical} | set(
            self._orders
        )
        self.kept = self._categorical | {index.require("keep", reference) for reference in spec.keep}
        self.guesses: dict[str, str] = {}
        self.left_out: dict[str, str] = {}
        # Text that follows a column's reason for being left out. It is kept apart so that warnings can be
        # grouped by the reason alone.
        self._examples: dict[Field, str] = {}

    def fit(self, candidates: list[Field], needs: Needs) -> tuple[list[Feature], Floats]:
        """Return the features, and a matrix with a column of values for each.

        A column of objects or fingerprints holds only the index of each row. The caller reads the cells themselves.
        """
        candidates = self._without_possible_targets(candidates)
        objects, reads_others = self._object_columns(candidates, needs)
        outcomes: dict[Field, tuple[Feature, Column] | str] = {}
        for field in candidates:
            if field in objects:
                outcomes[field] = Feature(field.name, field.position, objects[field]), _row_indices(field)
            elif reads_others:
                outcomes[field] = self._read_column(field, field in self.kept)
            elif not field.aside:
                self._leave_out_unread(field, needs.is_default)
        # If every column would be left out, use even those that look like identifiers or free text.
        if all(isinstance(outcome, str) for outcome in outcomes.values()):
            outcomes = {field: self._read_column(field, keep=True) for field in candidates}
        typed = [outcome for outcome in outcomes.values() if not isinstance(outcome, str)]
        if not typed:
            place = self._table.place
            delimiter = "" if place.in_memory else "dataset.delimiter, "
            raise InputError(
                f"{place.origin}: has no column left to use as a feature; check {delimiter}"
                "dataset.target and dataset.ignore"
            )
        for field, reason in outcomes.items():
            if isinstance(reason, str):
                self.left_out[field.key] = reason + self._examples.get(field, "")
                if not (objects and reason == field.aside):
                    self._warn_of_left_out(field, reason, _left_out_advice(field, reason))
        return [feature for feature, _ in typed], stack_columns([values for _, values in typed])

    def _without_possible_targets(self, candidates: list[Field]) -> list[Field]:
        """Leave out the columns that the file gives as targets, unless they are kept. They may leak the answer."""
        for field in candidates:
            if field.aside == POSSIBLE_TARGET and field in self.kept:
                field.aside = None
            elif field.aside == POSSIBLE_TARGET:
                self.left_out[field.key] = POSSIBLE_TARGET
                advice = "; name it as the target, or list it under dataset.keep to use it as a feature"
                self._warn_of_left_out(field, POSSIBLE_TARGET, advice)
        return [field for field in candidates if field.aside != POSSIBLE_TARGET]

    def _object_columns(self, candidates: list[Field], needs: Needs) -> tuple[dict[Field, Kind], bool]:
        """Return the columns to read as objects, and whether the kernel reads the other columns too.

        If the config names no kernel, these are the columns that look most like texts, sequences or molecules.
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
        # Beside other features, strings are read as objects only if they are clearly more than names.
        if has_others:
            content = {field: kind for field, kind in kinds.items() if is_content(field, kind)}
            return without_outranked(content), True
        kinds = without_outranked(kinds)
        if kinds and not needs.is_default:
            self._warn_of_vector_kernel(kinds)
        return (kinds, not kinds) if needs.is_default else ({}, True)

    def _leave_out_unread(self, field: Field, is_default_kernel: bool) -> None:
        """Leave out a column that the kernel does not read, even if `dataset.keep` lists it."""
        self.left_out[field.key] = _NOT_READ
        # A user sees the columns of a table, but may not know that a set of graphs has any.
        is_unexpected = is_default_kernel or self._table.format == "tu"
        if field in self.kept or (is_unexpected and not is_unused(field, self._table, is_kept=False)):
            advice = _kernel_advice(
                field, None if field in self._categorical else kind_unless_category(field)
            )
            self._warn_of_left_out(field, _NOT_READ, advice)

    def _warn_of_left_out(self, field: Field, reason: str, advice: str) -> None:
        message = f"{field.place.origin}: left out {field.title}, which is {self.left_out[field.key]}{advice}"
        field.warn(message, "column_left_out", cause=reason + advice)

    def _warn_of_vector_kernel(self, kinds: dict[Field, Kind]) -> None:
        """Warn that a kernel on vectors was given only strings, or refuse objects that are not strings."""
        origin = self._table.place.origin
        advice = f"use --kernel '{kernel_for_fields(kinds)}'"
        for field in kinds:
            if field.objects is not None:
                raise InputError(
                    f"{origin}: holds {field.objects.plural}, which this kernel cannot read; {advice}"
                )
        warn(
            f"{origin}: this kernel takes each whole string of {next(iter(kinds)).title} as a category, "
            f"so it can learn nothing about new ones; {advice}",
            file=origin,
        )

    def _read_column(self, field: Field, keep: bool) -> tuple[Feature, Column] | str:
        """Return the column's feature and values, or else the reason to leave the column out."""
        if is_empty(field):
            return "empty"
        if field.objects is not None:  # Its cells only describe the objects.
            return _NOT_READ
        if field.aside and not keep:
            return field.aside
        if field in self._orders:
            return self._as_ordinal(field, self._orders[field])
        may_be_index = not keep and _has_index_name(field, self._table)
        may_be_id = may_be_index or (not keep and has_id_name(field))
        if field not in self._categorical and not may_be_id and holds_fingerprints(field):
            return Feature(field.name, field.position, "bits", n_bits=count_bits(field)), _row_indices(field)
        if field in self._categorical or field.declared == "category":
            if may_be_id and len(set(field.texts())) == len(field.cells) > 1:
                return IDENTIFIER
            if field.order and field not in self._categorical:
                return self._as_ordinal(field, field.order)
            return _FREE_TEXT if not keep and is_free_text(field, self._spec) else self._as_category(field)
        if field.declared == "date":
            return self._as_date(field)
        stored = self._numbers.stored(field)
        values, words = self._numbers.read(field) if stored is None else (stored, [])
        if not words:
            # The column has only words such as "none", and no number.
            if _is_all_nan(values):
                return self._as_category(field)
            if may_be_id and _are_distinct_integers(np.asarray(values, np.float64)):
                return IDENTIFIER
            if may_be_index and _is_index_with_repeats(np.asarray(values, np.float64)):
                return IDENTIFIER
            if self._may_be_checkbox(field) and _are_ones_and_blanks(values):
                return self._as_checkbox(field, ["1"], np.asarray(values, np.float64) - 1)
            unit = self._numbers.units.get(field) if field.raw_durations is None else "s"
            return Feature(field.name, field.position, unit=unit), values
        counts = present_spellings(field, self._spec.missing_values)
        if may_be_id and len(counts) == counts.total() > 1:
            return IDENTIFIER
        if field.declared == "number" or has_stray_words(field, np.asarray(values), words):
            raise not_a_number(field, words, _WORD_ADVICE)
        if holds_dates(field):
            return self._as_date(field)
        mostly_numbers = np.count_nonzero(~np.isnan(values)) > len(words)
        if units := mixed_units(list(counts)):
            field.warn(
                f"{field.place.origin}, {field.title}: mixes the units {listed(units)}, so it is read as text; "
                "convert it to one unit",
                "mixed_units",
            )
        if not keep and is_free_text(field, self._spec):
            if not mostly_numbers:
                return _FREE_TEXT
            self._examples[field] = f" such as {quoted(field.texts()[words[0]])}"
            return f"{_FREE_TEXT}, with numbers and words"
        if mostly_numbers:
            field.warn(
                f"{field.at(words[0])}: {quoted(field.texts()[words[0]])} is not a number, so the column is "
                "read as categories; if that is right, list it under dataset.categorical",
                "numbers_read_as_categories",
            )
        return self._as_category(field)

    def _as_category(self, field: Field) -> tuple[Feature, Floats] | str:
        levels, codes = fit_levels(field, self._spec.merge_labels, self._spec.missing_values)
        if not levels:
            return "empty"
        if (
            self._may_be_checkbox(field)
            and len(set(map(str.casefold, levels))) == 1
            and _are_deliberate_blanks(codes < 0)
        ):
            return self._as_checkbox(field, levels, code_values(codes))
        return Feature(field.name, field.position, "category", levels), code_values(codes)

    def _as_ordinal(self, field: Field, levels: list[str]) -> tuple[Feature, Floats]:
        positions = read_ordinal(field, levels, self._spec.merge_labels, self._spec.missing_values)
        return Feature(field.name, field.position, "ordinal", levels), positions

    def _may_be_checkbox(self, field: Field) -> bool:
        """Return whether the config and the file allow a blank in this column to mean "not ticked"."""
        is_filled = self._spec.missing in ("indicate", "impute")
        return is_filled and len(field.levels) < 2 and field.declared != "number"

    def _as_checkbox(self, field: Field, levels: list[str], codes: Floats) -> tuple[Feature, Floats]:
        """Read a column of one value and blanks as two categories, since imputing would make it a constant."""
        if self._spec.missing == "impute":
            field.warn(
                f"{field.place.origin}, {field.title}: holds only {quoted(levels[0])} and blanks, so a blank is "
                "read as a category; if the blanks are missing values, set dataset.missing to drop",
                "blank_read_as_category",
            )
        return Feature(field.name, field.position, "category", ["", *levels]), np.nan_to_num(codes + 1)

    def _as_date(self, field: Field) -> tuple[Feature, Floats]:
        days, order = read_dates(field, self._spec.date_order, None, self._spec.missing_values)
        if order and not self._spec.date_order:
            self.guesses["date_order"] = order
        return Feature(field.name, field.position, "date", [], order, field.date_format), days


def _row_indices(field: Field) -> Floats:
    return np.arange(len(field.cells), dtype=float)


def _left_out_advice(field: Field, reason: str) -> str:
    """Return the end of the warning about a column that was left out, which says how to use the column."""
    if reason == "empty":
        return ""
    kind = kind_unless_category(field) if reason in (_FREE_TEXT, _NOT_READ) else None
    if kind and is_content(field, kind):
        return _kernel_advice(field, kind)
    return "; list it under dataset.keep to use it"


def _kernel_advice(field: Field, kind: Kind | None) -> str:
    """Return advice that names a kernel which could read this column."""
    vector_term = on_column(FINGERPRINT_KERNEL, field.name) if holds_fingerprints(field) else "rbf"
    term = kernel_for_fields({field: kind}, with_names=True) if kind else vector_term
    return f"; add {term} to the kernel to use it"


def _are_ones_and_blanks(values: Column) -> bool:
    if len(values) < 4 or not (values[0] == 1 or np.isnan(values[0])):
        return False
    missing = np.isnan(values)
    return _are_deliberate_blanks(missing) and bool((missing | np.equal(values, 1)).all())


def _are_deliberate_blanks(missing: Bools) -> bool:
    """Return whether blanks are common enough to be a category. A rare blank is only a missing value."""
    return bool(missing.mean() >= _LEAST_BLANK_SHARE)


def stack_columns(columns: Sequence[Column]) -> Floats:
    """Join the columns into one row-major matrix.

    The columns are often strided views of one block, so they are copied in bands of rows that fit in the cache.
    """
    x = np.empty((len(columns[0]), len(columns)))
    for first in range(0, len(x), CONVERTED_ROWS):
        rows = slice(first, first + CONVERTED_ROWS)
        block, pieces = x[rows], [column[rows] for column in columns]
        for start in range(0, len(block), _STACKED_ROWS):
            band = slice(start, start + _STACKED_ROWS)
            for at, piece in enumerate(pieces):
                block[band, at] = piece[band]
    return x
