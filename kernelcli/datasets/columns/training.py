"""Gives each column of a training file its role and type, and records them in a Layout."""

import os

import numpy as np
from msgspec import structs

from kernelcli.datasets.cells import POSSIBLE_TARGET, TARGET_NAMES, Field, Raw, RawMatrix, Table, fold_name
from kernelcli.datasets.columns.counters import leaking_counters
from kernelcli.datasets.columns.features import FeatureFitter
from kernelcli.datasets.columns.numbers import NumberReader, blank_missing_values
from kernelcli.datasets.columns.roles import Roles, assign_roles, names_labels, outside_roles
from kernelcli.datasets.columns.targets import (
    fit_target,
    is_regression_target,
    leading_class_column,
    read_groups,
    read_weights,
)
from kernelcli.datasets.dataset import Data, Dataset, Layout
from kernelcli.datasets.fingerprints import read_fingerprints
from kernelcli.datasets.kinds import read_objects
from kernelcli.datasets.parsing import parse_number
from kernelcli.datasets.spec import DataSpec, Task
from kernelcli.objects.request import Needs
from kernelcli.system.arrays import Matrix, is_sparse
from kernelcli.system.errors import InputError, SettingError
from kernelcli.system.wording import listed

_WIDE_TABLE = 10
_FEW_CLASSES = 10


def fit_features(raw: Raw, labels: Field | None, spec: DataSpec, task: Task, needs: Needs) -> Data:
    """Read every row of `raw`, keeping missing values. `labels` are any that were given apart from the file."""
    if isinstance(raw, Table):
        return _fit_table(raw, _outside_roles(raw, labels, spec), spec, task, needs)
    if key := _key_that_needs_columns(raw, spec):
        table = raw.as_table_for(key, spec.names, "; only `qid` can be the group" if key == "group" else "")
        return _fit_table(table, _outside_roles(raw, labels, spec), spec, task, needs)
    blank_missing_values(raw.x, spec.missing_values)
    n_inputs = raw.x.shape[1]
    layout = Layout(format=raw.format, n_inputs=n_inputs, sparse=is_sparse(raw.x), index_base=raw.index_base)
    return fit_matrix(raw, labels, layout, spec, task)


def fit_matrix(raw: RawMatrix, labels: Field | None, layout: Layout, spec: DataSpec, task: Task) -> Data:
    """Read a matrix's target, weights and groups. The matrix itself is taken as it is."""
    roles = _outside_roles(raw, labels, spec)
    for key in ("weight", "group"):
        if getattr(spec, key) and not getattr(roles, key):
            raise SettingError(f"dataset.{key}", f"{raw.place.origin} has no column of that name")
    numbers = NumberReader([roles.target] if roles.target else [], spec, spec.missing_values)
    train = _fit_roles(raw, raw.x, layout, roles, spec, task, numbers)
    return Data(train=train, name=os.path.basename(raw.place.origin), guesses=raw.guesses | numbers.guesses)


def _fit_table(table: Table, outside: Roles, spec: DataSpec, task: Task, needs: Needs) -> Data:
    """Read a table. If a feature turns out to be a row counter that leaks the target, read it again without that."""
    numbers = NumberReader(table.fields, spec, spec.missing_values, table.delimiter)
    roles = assign_roles(table, outside, spec, task, numbers, needs)
    fitter = FeatureFitter(table, spec, numbers)
    features, x = fitter.fit(roles.candidates, needs)
    target = roles.target if roles.target in table.fields else None
    layout = Layout(
        format=table.format,
        n_inputs=len(features),
        features=features,
        file_columns=[field.name for field in table.fields],
        header=table.header,
        target_position=target.position if target else None,
        decimal=numbers.decimal,
    )
    train = _fit_roles(table, x, layout, roles, spec, task, numbers)
    objects = {
        at: read_objects(table.fields[each.position], each.kind) for at, each in layout.objects.items()
    }
    fingerprints = {
        at: read_fingerprints(table.fields[each.position], each.n_bits, spec.missing_values)
        for at, each in layout.fingerprints.items()
    }
    train = structs.replace(train, objects=objects, levels=train.levels | fingerprints)
    # Inline points are a hand-made example, in which a coordinate may well count 1, 2, 3.
    counters = [] if table.format == "inline" else [table.fields[at] for at in leaking_counters(train)]
    counters = [field for field in counters if field not in fitter.kept]
    if counters:
        for field in counters:
            field.aside = "a row number in a table sorted by its target"
        return _fit_table(table, outside, spec, task, needs)
    if target and spec.target is None and task in ("classification", "guess", "suggest"):
        _refuse_doubtful_target(table, target, train)
    guesses = table.guesses | fitter.guesses
    if target and spec.target is None and table.format not in ("builtin", "fasta", "tu"):
        guesses["target"] = target.key
    name = os.path.basename(table.place.origin)
    return Data(train=train, name=name, guesses=guesses | numbers.guesses, left_out=fitter.left_out)


def _refuse_doubtful_target(table: Table, target: Field, train: Dataset) -> None:
    """Refuse to take the last column as the target if it looks like a measurement and the first like the classes.

    A header shows the user which column was taken, so a table with one is refused only if it is wide and its last
    column looks like a numeric target.
    """
    is_certain = target.is_target or table.format == "builtin" or fold_name(target.name) in TARGET_NAMES
    if is_certain or (table.header is not None and len(table.fields) < _WIDE_TABLE):
        return
    if train.classes is not None:
        values = np.array([parse_number(label) for label in train.classes], np.float64)
        if len(values) <= _FEW_CLASSES or np.isnan(values).any() or target.declared == "category":
            return
        codes = np.asarray(train.y, np.int64)
        if table.header is not None and not is_regression_target(values[codes[codes >= 0]], None):
            return
    if feature := leading_class_column(train):
        first = table.fields[feature.position]
        choices = [
            f"target={field.key!r}" if table.place.in_memory else f"--target {field.position + 1}"
            for field in (first, target)
        ]
        raise InputError(
            f"{table.place.origin}: the target is ambiguous: {first.title} looks like classes, and "
            f"{target.title} is the last; choose with {' or '.join(choices)}"
        )


def _fit_roles(
    raw: Raw, x: Matrix, layout: Layout, roles: Roles, spec: DataSpec, task: Task, numbers: NumberReader
) -> Dataset:
    """Return the Dataset of the rows `x`, with their target, weights and groups."""
    target = roles.target
    objects = [*layout.objects, *layout.fingerprints]
    has_numbers = layout.has_features and not is_sparse(x) and len(objects) < layout.n_inputs
    features = (np.delete(x, objects, axis=1) if objects else x) if has_numbers else None
    y, classes = fit_target(target, spec, task, numbers, features) if target else (None, None)
    if task == "unlabelled" and classes == []:  # The column is empty.
        target = y = classes = None
    if target is None and task not in ("unlabelled", "suggest"):
        raise _no_target(raw, spec)
    if spec.positive is not None and classes is None and task != "unlabelled":
        raise SettingError(
            "dataset.positive", "applies to classes, and this target is read as a regression target"
        )
    layout = structs.replace(
        layout,
        target=_target_name(target) if target else None,
        target_position=layout.target_position if target else None,
        target_unit=numbers.units.get(target) if target and classes is None else None,
        classes=classes,
        label_type=target.label_type if target and classes else None,
        anomaly=spec.anomaly,
        missing=spec.missing,
        missing_values=spec.missing_values,
        merge_labels=spec.merge_labels,
    )
    return Dataset(
        x=x,
        layout=layout,
        row_numbers=np.arange(1, raw.n_rows + 1),
        y=y,
        classes=classes,
        weights=read_weights(roles.weight, numbers) if roles.weight else None,
        groups=read_groups(roles.group, spec) if roles.group else None,
        levels={
            at: feature.levels for at, feature in enumerate(layout.features) if feature.kind == "category"
        },
    )


def _target_name(target: Field) -> str:
    return target.name if target.named else target.title


def _outside_roles(raw: Raw, labels: Field | None, spec: DataSpec) -> Roles:
    roles = outside_roles(raw, labels, spec)
    return structs.replace(roles, target=None) if spec.wants_no_target else roles


def _key_that_needs_columns(matrix: RawMatrix, spec: DataSpec) -> str | None:
    """Return a config key that refers to a column of the matrix, if any does. The matrix is then read as a table."""
    for key in ("ignore", "keep", "categorical", "ordinal", "names"):
        if getattr(spec, key):
            return key
    if spec.target is not None and not spec.wants_no_target and not names_labels(spec.target, matrix.labels):
        return "target"
    for key in ("weight", "group"):
        if (reference := getattr(spec, key)) is not None and reference.casefold() not in matrix.extras:
            return key
    return None


def _no_target(raw: Raw, spec: DataSpec) -> InputError:
    """Return the error for data without a target, with advice that suits its format."""
    if spec.wants_no_target:
        return SettingError("dataset.target", "is none, but this model needs a target; name its column")
    fields = raw.fields if isinstance(raw, Table) else []
    if names := [field.name for field in fields if field.aside == POSSIBLE_TARGET]:
        return InputError(
            f"{raw.place.origin}: has several possible targets ({listed(names)}); choose one with --target, "
            "by its name or by its column's number"
        )
    advice = "add `y`, one label a row" if raw.format == "inline" else "set dataset.labels to a file of them"
    if raw.place.in_memory:
        advice = "give the pair (X, y), or name their column as the target"
    elif raw.format == "fasta":
        advice = (
            f"start each header with its label, {advice}, or give dataset.train a file for each class "
            "(headers that nearly all differ are taken as names; if they are the target, set dataset.target to "
            "header, or to one field, such as header.2)"
        )
    elif raw.format not in ("inline", "libsvm", "tu"):
        advice += ", or dataset.target to their column"
    return InputError(f"{raw.place.origin}: has no labels, and this model needs them; {advice}")
