"""The columns that are not features: the target, the row weights and the groups."""

from typing import TypeAlias

import numpy as np

from kernelcli.arrays import Floats, Ints
from kernelcli.datasets.cells import Field
from kernelcli.datasets.columns.levels import codes_as_written, find_level, fit_levels, match_levels
from kernelcli.datasets.columns.numbers import NumberReader, has_stray_words, not_a_number
from kernelcli.datasets.columns.target_type import is_quantity
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.spec import DataSpec, Task
from kernelcli.errors import InputError, SettingError, suggestion
from kernelcli.wording import counted, quoted

# Class codes (-1 for a gap) and the classes, or else values (NaN for a gap) and None.
Target: TypeAlias = tuple[Ints | Floats, list[str] | None]

_NUMBER_ADVICE = "regression needs a numeric target, so correct it, or choose a classifier or another target"
_LABEL_ADVICE = "the other labels are, so correct it, or list the column under dataset.categorical"


def _finite(values: Floats, field: Field) -> Floats:
    if np.isinf(values).any():
        row = int(np.isinf(values).argmax())
        raise InputError(f"{field.at(row)}: the target is infinite; correct the row")
    return np.ascontiguousarray(values)


def fit_target(
    field: Field, spec: DataSpec, task: Task, numbers: NumberReader, features: Floats | None
) -> Target:
    """`features` are the rows' dense numbers, which help to tell a quantity from the codes of classes."""
    if task == "regression":
        return _finite(numbers.require(field, _NUMBER_ADVICE), field), None
    if field.declared != "category":
        values, words = numbers.read(field)
        if words and has_stray_words(field, values, words):
            raise not_a_number(field, words, _LABEL_ADVICE)
        has_classes = task == "classification" or spec.anomaly is not None
        may_be_quantity = not has_classes and not words and not np.isnan(values).all()
        is_plain = task == "auto" and field not in numbers.units  # 5 mg and 10 mg may well be classes.
        if may_be_quantity and (is_plain or is_quantity(values, features)):
            return _finite(values, field), None
    classes, codes = fit_levels(field, spec.merge_labels, spec.missing_values)
    if spec.positive is not None and _positive_index(classes, spec.positive, spec.merge_labels) == 0:
        # The positive class must be the later one.
        return np.where(codes < 0, codes, 1 - codes), classes[::-1]
    return codes, classes


def _positive_index(classes: list[str], positive: str, merge: bool) -> int:
    index = find_level(classes, positive, merge)
    if index is None:
        problem = f"{quoted(positive)} is not a label in the data; {suggestion(positive, classes)}"
        raise SettingError("dataset.positive", problem)
    if len(classes) > 2:
        raise SettingError("dataset.positive", f"applies to two classes, and the data has {len(classes):,}")
    return index if len(classes) == 2 else 1


def match_target(field: Field, layout: Layout, numbers: NumberReader) -> Target:
    if layout.classes is None:
        return _finite(numbers.require(field, "the model's target is numeric, so correct it"), field), None
    classes, codes = match_levels(field, layout.classes, layout.merge_labels, layout.missing_values)
    return codes, classes


def class_index(layout: Layout, label: str) -> int | None:
    """The position of a label in `layout.classes`, matched as the cells of a data file are."""
    return find_level(layout.classes or [], label, layout.merge_labels)


def read_weights(field: Field, numbers: NumberReader) -> Floats:
    weights = np.ascontiguousarray(numbers.require(field, "every row needs a numeric weight"))
    invalid = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if len(invalid):
        weight = weights[invalid[0]]
        fault = "negative" if weight < 0 else "infinite"
        problem = "missing" if np.isnan(weight) else f"{fault} ({weight:g})"
        raise InputError(f"{field.at(int(invalid[0]))}: the weight is {problem}; give a number, 0 or more")
    return weights


def read_groups(field: Field, spec: DataSpec) -> Ints:
    """A group's name is an identifier, so `c1ccccc1` is not `C1CCCCC1`, and 1.1 is not 1.10."""
    codes = codes_as_written(field, spec.merge_labels and not field.levels, spec.missing_values)
    if absent := np.flatnonzero(codes < 0).tolist():
        count = counted(len(absent), "such row")
        raise InputError(f"{field.at(absent[0])}: no group ({count}); give each row one")
    return codes
