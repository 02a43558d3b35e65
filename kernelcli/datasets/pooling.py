"""Joins the cells of two sources, so that each column gets its type, its levels and its scale from both together."""

from collections.abc import Sequence

import numpy as np
from msgspec import structs

from kernelcli.datasets.cells import (
    IDENTIFIER,
    Cells,
    Field,
    FieldIndex,
    Place,
    Raw,
    RawMatrix,
    Table,
    column_number,
)
from kernelcli.datasets.columns.features import is_empty, is_unused
from kernelcli.datasets.columns.matching import padded, with_booleans_as_numbers
from kernelcli.datasets.columns.numbers import NumberReader
from kernelcli.datasets.readers.labels import read_labels, read_training_labels
from kernelcli.datasets.spec import DataSpec
from kernelcli.system.arrays import is_sparse
from kernelcli.system.errors import InputError, warn
from kernelcli.system.wording import counted, listed


class PooledPlace(Place, frozen=True):
    """The place of the rows of two sources. It names each row as its own source does."""

    parts: Sequence[Place] = ()
    n_first: int = 0

    def _locate(self, index: int) -> tuple[Place, int]:
        return (self.parts[0], index) if index < self.n_first else (self.parts[1], index - self.n_first)

    def number(self, index: int) -> int:
        place, own = self._locate(index)
        return place.number(own)

    def row(self, index: int) -> str:
        place, own = self._locate(index)
        return place.row(own)


def pooled(first: Raw, second: Raw, spec: DataSpec) -> tuple[Raw, DataSpec]:
    """Return the rows of `first` followed by those of `second`, and the settings that read them.

    Columns are matched by name, or by position if a source has no names. They keep the order of `first`, so that
    numbers in the config refer to its columns. A target, an identifier or an ignored column may be in only one
    source. The returned settings ignore those, and name no target.
    """
    origin = f"{first.place.origin} and {second.place.origin}"
    parts = first.place, second.place
    place = PooledPlace(origin, in_memory=first.place.in_memory, parts=parts, n_first=first.n_rows)
    if isinstance(first, RawMatrix) and isinstance(second, RawMatrix) and not spec.names:
        return _pooled_matrix(first, second, place), spec
    tables = [_as_table(raw) for raw in (first, second)]
    _reconcile_decimal_marks(tables, spec)
    partners = _partners_by_name(*tables)
    if spec.names:
        tables[0].rename(spec.names)
    excused = _unread_fields(tables[0], tables[1], spec, has_labels=first.labels is not None)
    if partners is None:
        is_wider = len(tables[0].fields) > len(tables[1].fields)
        own = [field for field in tables[0].fields if not (is_wider and field in excused)]
        partners = dict(zip(own, tables[1].fields, strict=False))
    lacking = [field for field in tables[0].fields if field not in partners]
    matched = set(partners.values())
    extra = [field for field in tables[1].fields if field not in matched]
    unmatched = [
        [field for field in fields if field not in excused and not is_unused(field, table, is_kept=False)]
        for table, fields in zip(tables, (lacking, extra), strict=True)
    ]
    _check_unmatched(tables, unmatched, may_be_target=spec.target is None)
    fields = [_pooled_field(field, partners.get(field), tables, place) for field in tables[0].fields]
    table = structs.replace(tables[0], place=place, fields=fields, labels=None, weights=None)
    ignore = [field.key for field in tables[0].fields if field in excused or field in lacking]
    return table, structs.replace(spec, ignore=ignore, target=None, weight=None)


def pooled_target(first: Raw, second: Raw, spec: DataSpec, place: Place) -> Field | None:
    """Return the target of the rows of both sources, or None unless both have it. Call this after `pooled`.

    The target is a source's labels, or else the column that the settings name.
    """
    if spec.wants_no_target:
        return None
    own, other = read_training_labels(spec, first) or first.labels, second.labels
    if other is None and own is not None:
        other = read_labels(spec.test_labels, second.n_rows)
    if own is None and spec.target and isinstance(first, Table):
        index = FieldIndex(first.fields)
        is_number = column_number(spec.target) is not None
        own = index.require("target", spec.target) if is_number else index.named(spec.target)
        if own is not None and other is None and isinstance(second, Table):
            if first.header is not None and second.header is not None:
                other = FieldIndex(second.fields).named(own.name)
            elif len(first.fields) == len(second.fields):
                other = second.fields[own.position]
    if own is None or other is None or {own.name, own.key} & set(spec.ignore):
        return None
    return structs.replace(own, cells=_pooled_cells(own, other), place=place)


def _pooled_matrix(first: RawMatrix, second: RawMatrix, place: Place) -> RawMatrix:
    """Stack two matrices. LIBSVM rows leave zeros off their ends, so only they may differ in width."""
    width = max(first.x.shape[1], second.x.shape[1])
    if any(raw.x.shape[1] < width and raw.format != "libsvm" for raw in (first, second)):
        raise InputError(
            f"{first.place.origin} has {counted(first.x.shape[1], 'column')}, but {second.place.origin} has "
            f"{second.x.shape[1]:,}; the samples need the same columns"
        )
    if is_sparse(first.x) or is_sparse(second.x):
        from scipy.sparse import csr_array, vstack

        parts = [csr_array(raw.x) for raw in (first, second)]
        x = vstack([csr_array((one.data, one.indices, one.indptr), (one.shape[0], width)) for one in parts])
    else:
        x = np.vstack([padded(first.x, width), padded(second.x, width)])
    extras = {
        name: structs.replace(field, cells=_pooled_cells(field, second.extras[name]), place=place)
        for name, field in first.extras.items()
        if name in second.extras
    }
    return structs.replace(first, place=place, x=x, labels=None, extras=extras)


def _as_table(raw: Raw) -> Table:
    if isinstance(raw, Table):
        return raw
    if raw.has_sparse_format:
        raise InputError(
            f"{raw.place.origin}: is sparse data, which cannot be matched with a table's columns"
        )
    return raw.as_table()


def _reconcile_decimal_marks(tables: list[Table], spec: DataSpec) -> None:
    """If only one table has decimal commas, convert its numbers now, since a joined column has one mark."""
    readers = [NumberReader(table.fields, spec, spec.missing_values, table.delimiter) for table in tables]
    if [reader.decimal for reader in readers].count(",") != 1:
        return
    table, reader = next(pair for pair in zip(tables, readers, strict=True) if pair[1].decimal == ",")
    for field in table.fields:
        if isinstance(field.cells, list) and field not in reader.units and "," in "".join(field.cells):
            values, words = reader.read(field)
            field.cells = field.cells if words else values


def _unread_fields(first: Table, second: Table, spec: DataSpec, has_labels: bool) -> set[Field]:
    """Return the columns that the settings name as the target or the weights, or ignore."""
    stated = [("ignore", reference) for reference in spec.ignore]
    stated += [("weight", spec.weight)] if spec.weight else []
    stated += [("target", spec.target)] if spec.target and not (spec.wants_no_target or has_labels) else []
    own, other = FieldIndex(first.fields), FieldIndex(second.fields)
    return {own.named(name) or other.named(name) or own.require(key, name) for key, name in stated}


def _partners_by_name(first: Table, second: Table) -> dict[Field, Field] | None:
    """Return the column of `second` for each column of `first` that has one, or None if either has no header."""
    if first.header is None or second.header is None:
        return None
    index = FieldIndex(second.fields)
    unnamed = {field.position: field for field in second.fields if not field.named}
    found = {
        field: index.named(field.name) if field.named else unnamed.get(field.position)
        for field in first.fields
    }
    # Two names that differ only by case must not both claim one column.
    exact = {other for field, other in found.items() if other and other.name == field.name}
    return {
        field: other
        for field, other in found.items()
        if other and (other not in exact or other.name == field.name)
    }


def _check_unmatched(tables: list[Table], unmatched: list[list[Field]], may_be_target: bool) -> None:
    """Refuse the columns that only one table has, unless there is just one and it looks like a target."""
    sides = [(table, fields) for table, fields in zip(tables, unmatched, strict=True) if fields]
    if not sides:
        return
    table, (field, *others) = sides[0]
    looks_like_target = field.is_target or field in (
        FieldIndex(table.fields).usual_target(),
        table.fields[-1],
    )
    if may_be_target and looks_like_target and len(sides) == 1 and not others:
        warn(f"only {table.place.origin} has {field.title}, so it is taken as the target and left out")
        return
    problems = (
        f"only {table.place.origin} has {listed(one.key for one in fields)}" for table, fields in sides
    )
    raise InputError(
        f"the columns do not match: {', and '.join(problems)}; rename them, name a target with --target, "
        "or list them under dataset.ignore"
    )


def _pooled_field(field: Field, other: Field | None, tables: list[Table], place: Place) -> Field:
    changes = {"place": place, "days": None, "raw_durations": None}
    if other is None:
        return structs.replace(field, cells=[""] * sum(table.n_rows for table in tables), **changes)
    if (field.objects is None) != (other.objects is None):
        raise InputError(f"{place.origin}: {field.title} holds graphs in only one of them")
    # Two files often number their rows alike, and the joined column would then no longer look like an identifier.
    is_id = any(
        not is_empty(one) and is_unused(one, table, is_kept=False)
        for one, table in zip((field, other), tables, strict=True)
    )
    return structs.replace(
        field,
        cells=_pooled_cells(field, other),
        levels=field.levels | other.levels,
        unreadable=field.unreadable or other.unreadable,
        aside=field.aside or (IDENTIFIER if is_id else None),
        objects=field.objects and other.objects and field.objects.joined(other.objects, place.row),
        **changes,
    )


def _has_numbers_for_booleans(field: Field) -> bool:
    """Return whether the column is stored as numbers, or is text that holds only 0 and 1."""
    if not isinstance(field.cells, list):
        return True
    values = {cell.strip() for cell in set(field.cells)} - {""}
    return bool(values) and values <= {"0", "1", "0.0", "1.0"}


def _pooled_cells(first: Field, second: Field) -> Cells:
    if _has_numbers_for_booleans(first) != _has_numbers_for_booleans(second):
        first, second = with_booleans_as_numbers(first), with_booleans_as_numbers(second)
    if isinstance(first.cells, list) or isinstance(second.cells, list):
        return first.texts() + second.texts()
    parts = [np.asarray(first.cells), np.asarray(second.cells)]
    # If only one source was stored in float32, its rounding alone would set its tied values apart.
    return np.concatenate(parts, dtype=min((part.dtype for part in parts), key=lambda dtype: dtype.itemsize))
