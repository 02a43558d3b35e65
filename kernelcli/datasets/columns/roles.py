"""Decides which columns are the target, the weights and the groups, and which may be features."""

from itertools import takewhile

import numpy as np
from msgspec import Struct

from kernelcli.datasets.cells import IDENTIFIER, TARGET_NAMES, Field, FieldIndex, Raw, Table, fold_name
from kernelcli.datasets.columns.dates import holds_dates
from kernelcli.datasets.columns.features import is_empty, is_free_text, is_unused
from kernelcli.datasets.columns.numbers import NumberReader, has_stray_words
from kernelcli.datasets.fingerprints import holds_fingerprints
from kernelcli.datasets.kinds import is_content, kind_of, kind_unless_category
from kernelcli.datasets.spec import DataSpec, Task
from kernelcli.objects.request import Needs
from kernelcli.system.errors import SettingError, warn
from kernelcli.system.wording import quoted

_FEW = 20
_NEARLY_ALL = 0.8


class Roles(Struct):
    """The columns that have a role, and the remaining `candidates`, which may become features."""

    target: Field | None
    weight: Field | None = None
    group: Field | None = None
    candidates: list[Field] = []


def outside_roles(raw: Raw, labels: Field | None, spec: DataSpec) -> Roles:
    """Return the roles that are filled from outside the columns, by separate labels or by arrays beside a matrix."""
    if isinstance(raw, Table):
        return Roles(labels or raw.labels, None if spec.weight else raw.weights)
    weight = raw.extras.get((spec.weight or "").casefold())
    group = raw.extras.get((spec.group or "").casefold())
    return Roles(labels or raw.labels, weight, group)


def names_labels(reference: str, labels: Field | None) -> bool:
    """Return whether `dataset.target` refers to the labels that are given outside the columns."""
    return fold_name(reference) in ("y", "label", fold_name(labels.name) if labels else None)


def assign_roles(
    table: Table, outside: Roles, spec: DataSpec, task: Task, numbers: NumberReader, needs: Needs
) -> Roles:
    """Give each role the column that the config names, and guess the target if it names none."""
    index = FieldIndex(table.fields)

    def stated(key: str) -> Field | None:
        reference = getattr(spec, key)
        return None if reference is None else index.require(key, reference)

    means_outside_labels = outside.target and names_labels(spec.target or "y", outside.target)
    target = None if means_outside_labels or spec.wants_no_target else stated("target")
    weight = outside.weight or stated("weight")
    group = outside.group or stated("group")
    ignored = {index.require("ignore", reference) for reference in spec.ignore}
    if target and target in (weight, group):
        key = "weight" if target is weight else "group"
        raise SettingError(f"dataset.{key}", f"{target.title} is already the target")
    if target in ignored:
        raise SettingError(
            "dataset.ignore", f"lists the target, {quoted(spec.target or '')}; remove it there"
        )

    _set_unnamed_aside(table)
    for field in table.fields:
        if field not in ignored and not field.aside:
            field.check_readable()
    taken = {target, weight, group, *ignored}
    free = [field for field in table.fields if field not in taken and (field.named or not is_empty(field))]
    is_matrix = (
        table.header is None
        and table.format in ("inline", "array", "npy", "npz", "mat")
        and spec.names is None
    )
    if free and spec.target is None and outside.target is None and not is_matrix:
        is_known = table.format == "builtin" and free[-1] is table.fields[-1]
        target = free[-1] if is_known else _default_target(free, spec, task, numbers, needs)
        if target is None and (needs.is_default or not needs.vectors) and not spec.keep:
            target = _label_of_objects(free, table)
    if target and any(index.require("categorical", name) is target for name in spec.categorical):
        target.declared = "category"
    if target and any(index.require("ordinal", name) is target for name in spec.ordinal or ()):
        problem = f"applies to features, and {target.title} is the target"
        raise SettingError("dataset.ordinal", f"{problem}; remove it there, or name another with --target")
    return Roles(target or outside.target, weight, group, [field for field in free if field is not target])


def _label_of_objects(free: list[Field], table: Table) -> Field | None:
    """Return the only other column of a table of objects, which is far more often their label than a feature."""
    others = []
    has_content = False
    for field in free:
        if is_unused(field, table, is_kept=False):
            continue
        if kind := kind_unless_category(field):
            has_content |= is_content(field, kind)
        elif holds_fingerprints(field):
            has_content = True
        else:
            others.append(field)
        if len(others) > 1:
            return None
    return others[0] if others and has_content else None


def _possible_targets(free: list[Field], task: Task, needs: Needs) -> list[Field]:
    """Return the columns that may be the target. Fingerprints, and objects at the end of the table, are inputs."""
    if any(field.holds for field in free):
        return [field for field in free if field.is_target]
    free = [field for field in free if not holds_fingerprints(field)]
    if task == "unlabelled" and not needs.requests:
        return free
    named = {request.column for request in needs.requests}

    def is_no_target(field: Field) -> bool:
        if field.name in named or field.position + 1 in named:
            return True
        if field.is_target or fold_name(field.name) in TARGET_NAMES:
            return False
        if field.aside or kind_of(field) in (None, "string"):
            return bool(field.aside)
        levels = len(set(field.texts()))
        are_distinct = levels > _NEARLY_ALL * len(field.cells)
        if needs.requests:
            return are_distinct or levels > _FEW
        # No classifier could take so many distinct strings as its classes.
        return are_distinct and len(field.cells) > _FEW

    end = len(free)
    while end and is_no_target(free[end - 1]):
        end -= 1
    return free[:end] or free


def _default_target(
    free: list[Field], spec: DataSpec, task: Task, numbers: NumberReader, needs: Needs
) -> Field | None:
    """Guess the target: the column that the file declares, else one with a usual name, else the last one.

    A task that needs no labels takes the last column only if it holds class names, or if `dataset.anomaly` is set.
    """
    if declared := next((field for field in free if field.is_target), None):
        return declared
    if task in ("unlabelled", "suggest") and len(free) == 1:
        return None
    if not (free := _possible_targets(free, task, needs)):
        return None
    index = FieldIndex(free)
    last = next((field for field in reversed(free) if not field.aside), free[-1])
    if named := index.usual_target():
        if named.name.casefold() == "y" and index.named("x") and named is not last:
            warn(
                f"{named.place.origin}: {named.title} is the target because of its name; if it is a "
                f"coordinate, set dataset.target (the last column is {quoted(last.key)})",
                file=named.place.origin,
            )
        return named
    if task != "unlabelled" or spec.anomaly is not None:
        return last
    if last.declared == "category":
        return None if is_free_text(last, spec) else last
    values, words = numbers.read(last)
    if not words or has_stray_words(last, values, words) or holds_dates(last) or is_free_text(last, spec):
        return None
    return last


def _set_unnamed_aside(table: Table) -> None:
    """Set aside the unnamed columns that are the levels of a row index, or notes beside the table."""
    if not table.header:
        return
    leading = list(takewhile(lambda field: not field.named and not is_empty(field), table.fields))
    if 1 < len(leading) < len(table.fields) - 1:
        for field in leading:
            field.aside = IDENTIFIER
    for field in table.fields:
        if not field.named and 2 * _count_blanks(field) > table.n_rows:
            field.aside = "mostly empty and has no name"


def _count_blanks(field: Field) -> int:
    return field.cells.count("") if isinstance(field.cells, list) else int(np.isnan(field.cells).sum())
