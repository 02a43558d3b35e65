"""Turns a file's cells into training rows, and records how in a Layout."""

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import is_sparse
from kernelcli.datasets.cells import Field, FieldIndex, RawMatrix, Table, make_fields, name_fields
from kernelcli.datasets.columns.features import FeatureFitter, Roles, assign_roles, wants_no_target
from kernelcli.datasets.columns.numbers import NumberReader, parse_number
from kernelcli.datasets.columns.targets import fit_target, read_groups, read_weights
from kernelcli.datasets.dataset import Dataset, Layout
from kernelcli.datasets.prepare.gaps import drop_unlabelled_rows, settle_gaps
from kernelcli.datasets.spec import DataSpec, Task
from kernelcli.errors import InputError, SettingError
from kernelcli.wording import counted


class Training(Struct, frozen=True):
    dataset: Dataset
    guesses: dict[str, str]
    left_out: dict[str, str]


def build_training(
    raw: Table | RawMatrix, labels: Field | None, spec: DataSpec, task: Task, precomputed: bool
) -> Training:
    """`labels` are those given apart from the file."""
    if isinstance(raw, Table) and spec.names is not None:
        _rename(raw, spec.names)
    if precomputed and isinstance(raw, Table):
        from kernelcli.datasets.columns.precomputed import kernel_points

        raw = kernel_points(raw, spec, None)
    extras: dict[str, Field] = {}
    if isinstance(raw, RawMatrix):
        labels, extras = labels or raw.labels, raw.extras
        if not precomputed and (key := _key_that_needs_columns(raw, spec)):
            raw = _as_table(raw, spec, key)
    guesses, left_out = dict(raw.guesses), {}
    weight, group = (extras.get((name or "").casefold()) for name in (spec.weight, spec.group))
    if wants_no_target(spec):
        labels = None

    if isinstance(raw, Table):
        numbers = NumberReader(raw.fields, spec, spec.missing_values, raw.delimiter)
        roles = _roles(raw, labels, weight, group, spec, task, numbers)
        fitter = FeatureFitter(raw, spec, numbers)
        features, x = fitter.fit(roles.candidates)
        labels, weight, group, left_out = roles.target, roles.weight, roles.group, fitter.left_out
        guesses |= fitter.guesses
        layout = Layout(
            format=raw.format,
            n_inputs=len(features),
            features=features,
            file_columns=[field.name for field in raw.fields],
            header=raw.header,
            target_position=labels.position if labels and labels in raw.fields else None,
            decimal=numbers.decimal,
        )
        if labels and labels in raw.fields and spec.target is None and raw.format != "builtin":
            guesses["target"] = labels.key
    else:
        numbers = NumberReader([labels] if labels else [], spec, spec.missing_values)
        for key, found in (("weight", weight), ("group", group)):
            if getattr(spec, key) and not found:
                raise SettingError(f"dataset.{key}", f"{raw.place.origin} has no column of that name")
        x, serials = raw.x, None
        if precomputed:
            from kernelcli.datasets.columns.precomputed import training_kernel

            x, serials = training_kernel(raw)
        else:
            blank_missing_values(raw, spec.missing_values)
        layout = Layout(
            format=raw.format,
            n_inputs=x.shape[1] - precomputed,
            sparse=is_sparse(x),
            index_base=raw.index_base,
            precomputed=precomputed,
            serials=serials,
        )

    y, classes = fit_target(labels, spec, task, numbers) if labels else (None, None)
    if task == "unlabelled" and classes == []:
        labels, y, classes = None, None, None
    if labels is None and task not in ("unlabelled", "suggest"):
        raise _no_target(raw, spec)
    if spec.positive is not None and classes is None and task != "unlabelled":
        raise SettingError("dataset.positive", "applies to classes, and this target is read as a quantity")
    layout = structs.replace(
        layout,
        target=None if labels is None else labels.name if labels.named else labels.title,
        target_position=layout.target_position if labels else None,
        classes=classes,
        missing=spec.missing,
        missing_values=spec.missing_values,
        merge_labels=spec.merge_labels,
    )
    dataset = Dataset(
        x=x,
        layout=layout,
        row_numbers=np.arange(1, raw.n_rows + 1),
        y=y,
        classes=classes,
        weights=read_weights(weight, numbers) if weight else None,
        groups=read_groups(group, spec) if group else None,
        levels={at: feature.levels for at, feature in enumerate(layout.features) if feature.levels},
    )
    dataset, gaps = settle_gaps(drop_unlabelled_rows(dataset, raw.place), raw.place)
    dataset = structs.replace(dataset, layout=structs.replace(layout, gaps=gaps))
    return Training(_without_empty_classes(dataset), guesses | numbers.guesses, left_out)


def _rename(table: Table, names: list[str]) -> None:
    if len(names) != len(table.fields):
        problem = (
            f"has {counted(len(names), 'name')}, but {table.place.origin} has {len(table.fields)} columns"
        )
        raise SettingError("dataset.names", problem)
    name_fields(table.fields, names)


def _key_that_needs_columns(points: RawMatrix, spec: DataSpec) -> str | None:
    """A key that picks a column of the matrix, which must then be treated as a table."""
    for key in ("ignore", "keep", "categorical", "names"):
        if getattr(spec, key):
            return key
    own = {"target": ["none", "y", "label"], "weight": list(points.extras), "group": list(points.extras)}
    for key, names in own.items():
        if (reference := getattr(spec, key)) is not None and reference.casefold() not in names:
            return key
    return None


def _as_table(points: RawMatrix, spec: DataSpec, key: str) -> Table:
    if points.format == "libsvm" or is_sparse(points.x):
        hint = "; only `qid` can be the group" if key == "group" else ""
        raise SettingError(
            f"dataset.{key}", f"does not apply to {points.place.origin}, which is sparse data{hint}"
        )
    table = table_of(points)
    if spec.names is not None:
        _rename(table, spec.names)
    return table


def table_of(points: RawMatrix) -> Table:
    fields = make_fields(list(points.x.T), None, points.place)
    return Table(format=points.format, place=points.place, fields=fields, guesses=points.guesses)


def _roles(
    table: Table,
    labels: Field | None,
    weight: Field | None,
    group: Field | None,
    spec: DataSpec,
    task: Task,
    numbers: NumberReader,
) -> Roles:
    """The table's roles, where those given as arguments come from outside its columns."""
    own_target = labels is not None and (spec.target or "y").casefold() in ("y", "label")
    rest = structs.replace(
        spec,
        target=None if own_target else spec.target,
        weight=None if weight else spec.weight,
        group=None if group else spec.group,
    )
    is_matrix = table.header is None and table.format in ("inline", "npy", "npz") and spec.names is None
    roles = assign_roles(table, rest, task, numbers, seek_target=labels is None and not is_matrix)
    index = FieldIndex(table.fields)
    if roles.target and any(index.require("categorical", name) is roles.target for name in spec.categorical):
        roles.target.declared = "category"
    return Roles(roles.target or labels, roles.weight or weight, roles.group or group, roles.candidates)


def blank_missing_values(points: RawMatrix, missing_values: list[str] | None) -> None:
    if codes := [value for text in missing_values or () if (value := parse_number(text)) is not None]:
        values = points.x.data if is_sparse(points.x) else points.x
        values[np.isin(values, codes)] = np.nan


def _no_target(raw: Table | RawMatrix, spec: DataSpec) -> InputError:
    if wants_no_target(spec):
        return SettingError("dataset.target", "is none, but this model needs a target; name its column")
    advice = "add `y`, one label a row" if raw.format == "inline" else "set dataset.labels to a file of them"
    if raw.format not in ("inline", "libsvm"):
        advice += ", or dataset.target to their column"
    return InputError(f"{raw.place.origin}: has no labels, and this model needs them; {advice}")


def _without_empty_classes(dataset: Dataset) -> Dataset:
    """Dropping incomplete rows can take a whole class with it."""
    if dataset.classes is None or dataset.y is None:
        return dataset
    codes = dataset.y.astype(np.int64, copy=False)
    present = np.bincount(codes, minlength=len(dataset.classes)) > 0
    if present.all():
        return dataset
    classes = [label for label, kept in zip(dataset.classes, present, strict=True) if kept]
    layout = structs.replace(dataset.layout, classes=classes)
    return structs.replace(dataset, y=(np.cumsum(present) - 1)[codes], classes=classes, layout=layout)
