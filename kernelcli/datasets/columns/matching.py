"""Reads test and prediction data as the training data was read."""

import numpy as np
from msgspec import structs

from kernelcli.datasets.cells import (
    IDENTIFIER,
    Column,
    Field,
    FieldIndex,
    Place,
    Raw,
    RawMatrix,
    Table,
    column_number,
)
from kernelcli.datasets.columns.dates import read_dates
from kernelcli.datasets.columns.features import stack_columns
from kernelcli.datasets.columns.levels import code_values, match_levels
from kernelcli.datasets.columns.numbers import NumberReader, blank_missing_values
from kernelcli.datasets.columns.ordinal import read_ordinal
from kernelcli.datasets.columns.roles import Roles, outside_roles
from kernelcli.datasets.columns.targets import match_target, read_weights
from kernelcli.datasets.dataset import Dataset, Feature, Layout, warn_of_new_categories
from kernelcli.datasets.fingerprints import read_fingerprints
from kernelcli.datasets.kinds import read_objects
from kernelcli.datasets.spec import DataSpec
from kernelcli.system.arrays import Floats, Matrix, is_sparse, on_columns, to_dense
from kernelcli.system.errors import InputError, warn
from kernelcli.system.wording import counted, listed

_NUMBER_ADVICE = "the column held numbers in training, so correct it or leave the cell empty"
_BOOLEANS = {"true": 1.0, "false": 0.0, "": np.nan}
_MAX_PADDED_CELLS = 50_000_000


def match_features(raw: Raw, labels: Field | None, layout: Layout, spec: DataSpec) -> Dataset:
    """Read every row of `raw` with the training layout, leaving missing values as NaN.

    `labels` are the labels that were given separately from the file, if any.
    """
    roles = outside_roles(raw, labels, spec)
    if isinstance(raw, Table):
        return _match_table(raw, roles, layout, spec)
    if layout.features:
        return _match_table(_as_table(raw, layout), roles, layout, spec)
    blank_missing_values(raw.x, layout.missing_values)
    _check_width(raw, layout)
    return match_matrix(_in_training_form(raw.x, layout, raw.place.origin), roles, layout, spec)


def match_matrix(x: Matrix, roles: Roles, layout: Layout, spec: DataSpec) -> Dataset:
    """Make a data set from a matrix that needs no conversion, reading only its target and weights."""
    fields = [roles.target] if roles.target else []
    numbers = NumberReader(fields, spec, layout.missing_values, units=_target_unit(roles.target, layout))
    return _match_roles(x, {}, roles, layout, numbers)


def _match_table(table: Table, outside: Roles, layout: Layout, spec: DataSpec) -> Dataset:
    """Find each training feature among the table's columns, and read it as the type that it had in training."""
    features = layout.features or _numbered_features(table, layout)
    for field in table.fields:
        if layout.raw_durations and field.raw_durations is not None:
            field.cells = field.raw_durations
    found = _find_columns(table, layout, features)
    target = outside.target or found.get(_target_position(layout))
    units = {found[feature.position]: feature.unit for feature in features if feature.unit}
    units |= _target_unit(target, layout)
    numbers = NumberReader(table.fields, spec, layout.missing_values, table.delimiter, layout.decimal, units)
    columns: list[Column] = []
    levels: dict[int, list[str]] = {}
    objects = {}
    for at, feature in enumerate(features):
        field = found[feature.position]
        field.check_readable()
        if feature.kind == "number":
            field = with_booleans_as_numbers(field)
            stored = numbers.stored(field)
            columns.append(numbers.require(field, _NUMBER_ADVICE) if stored is None else stored)
        elif feature.kind == "date":
            columns.append(read_dates(field, spec.date_order, feature, layout.missing_values)[0])
        elif feature.kind == "category":
            levels[at], codes = match_levels(
                field, feature.levels, layout.merge_labels, layout.missing_values
            )
            warn_of_new_categories(field.place.origin, feature.name, levels[at][len(feature.levels) :])
            columns.append(code_values(codes))
        elif feature.kind == "ordinal":
            columns.append(read_ordinal(field, feature.levels, layout.merge_labels, layout.missing_values))
        elif feature.kind == "bits":
            levels[at] = read_fingerprints(field, feature.n_bits, layout.missing_values)
            columns.append(np.arange(table.n_rows, dtype=float))
        else:
            objects[at] = read_objects(field, feature.kind)
            columns.append(np.arange(table.n_rows, dtype=float))
    x = _in_training_form(stack_columns(columns), layout, table.place.origin)
    weight = outside.weight or _find_weight(found, layout, spec.weight)
    return structs.replace(_match_roles(x, levels, Roles(target, weight), layout, numbers), objects=objects)


def _match_roles(
    x: Matrix, levels: dict[int, list[str]], roles: Roles, layout: Layout, numbers: NumberReader
) -> Dataset:
    """Make a data set from `x` with its target and weights. It has no target if every row lacks one."""
    y = None
    classes = layout.classes
    if roles.target and layout.target is not None:
        y, classes = match_target(roles.target, layout, numbers)
        if (np.isnan(y) if classes is None else y < 0).all():
            y = None
    rows = np.arange(1, x.shape[0] + 1)
    weights = read_weights(roles.weight, numbers) if roles.weight else None
    return Dataset(x=x, layout=layout, row_numbers=rows, y=y, classes=classes, weights=weights, levels=levels)


def _target_unit(target: Field | None, layout: Layout) -> dict[Field, str]:
    return {target: layout.target_unit} if target and layout.target_unit else {}


def _target_position(layout: Layout) -> int:
    """Return the target's position in the training file. Separate labels count as a column after the last."""
    if layout.target_position is not None:
        return layout.target_position
    return len(layout.file_columns) or layout.n_inputs


def _numbered_features(table: Table, layout: Layout) -> list[Feature]:
    """Return numeric features that stand for the columns of a training matrix, which had no names."""
    if len(table.fields) < layout.n_inputs:
        raise _wrong_width(table.place, len(table.fields), layout)
    return [Feature(layout.column_name(at), at) for at in range(layout.n_inputs)]


def _find_columns(table: Table, layout: Layout, features: list[Feature]) -> dict[int, Field]:
    """Return the table's fields, keyed by the position that each had in the training file.

    Columns are matched by name. If that fails and the headers do not conflict, they are matched by position.
    """
    index = FieldIndex(table.fields)
    target = _target_position(layout)
    lacking: list[str] = []
    for names in (layout.file_columns or [feature.name for feature in features], layout.header or []):
        found = {at: field for at, name in enumerate(names) if (field := index.named(name))}
        # Two names that differ only by case must not both claim one column.
        exact = {field for at, field in found.items() if field.name == names[at]}
        found = {at: field for at, field in found.items() if field not in exact or field.name == names[at]}
        for at, (trained, new) in enumerate(zip(layout.header or (), table.header or (), strict=False)):
            if not trained and not new:  # Neither file names this column.
                found[at] = table.fields[at]
        absent = [feature.name for feature in features if feature.position not in found]
        if not absent:
            if layout.target_position is None:
                used = set(found.values())
                spare = FieldIndex([field for field in table.fields if field not in used])
                if field := spare.named(layout.target or "") or spare.usual_target():
                    found[target] = field
            return found
        lacking = lacking or absent
    # A header may be a guess, but the names of a frame are not, so they must match any that training had.
    has_names = layout.header is not None or (table.place.in_memory and layout.has_given_names)
    if table.header is not None and (has_names or len(lacking) < len(features)):
        raise InputError(
            f"{table.place.origin}: has no column {listed(lacking)}, which the model needs; its columns are "
            f"{listed((field.key for field in table.fields), 8)}"
        )
    found = _by_position(table, layout, features)
    for feature in features:
        if (field := found[feature.position]).aside == IDENTIFIER and not field.named:
            raise InputError(
                f"{table.place.origin}: has no column {listed([feature.name])}, which the model needs; {field.title} "
                "holds serial numbers, which are taken as names; if they are that feature, name the columns in a header"
            )
    return found


def _by_position(table: Table, layout: Layout, features: list[Feature]) -> dict[int, Field]:
    """Match columns by their order, using the table's width to tell which of the training file's columns it has."""
    target = _target_position(layout)
    fields = list(table.fields)
    used = [feature.position for feature in features]
    everything = list(range(len(layout.file_columns) or layout.n_inputs))
    named = FieldIndex(fields).usual_target()
    if named and layout.target_position is None and len(fields) > len(used):
        fields.remove(named)
        fields.append(named)
    choices = [everything, [at for at in everything if at != target], used]
    if layout.target is not None:
        choices += [sorted({*everything, target}), sorted([*used, target])]
    for positions in choices:
        if len(positions) == len(fields):
            return dict(zip(positions, fields, strict=True))
    raise _wrong_width(table.place, len(fields), layout)


def _wrong_width(place: Place, width: int, layout: Layout) -> InputError:
    names = f" ({listed(layout.columns, 8)})" if layout.columns else ""
    header = "" if place.in_memory else " in a header"
    return InputError(
        f"{place.origin}: has {counted(width, 'column')}, but the model takes "
        f"{counted(layout.n_inputs, 'feature')}{names}; give those in order, or name them{header}"
    )


def _find_weight(found: dict[int, Field], layout: Layout, reference: str | None) -> Field | None:
    if reference is None:
        return None
    named = {name.casefold(): found[at] for at, name in enumerate(layout.file_columns) if at in found}
    return named.get(reference.strip().casefold()) or found.get((column_number(reference) or 0) - 1)


def with_booleans_as_numbers(field: Field) -> Field:
    """Convert a column of True and False to 1 and 0, as an estimator did with the data frame it was fitted to."""
    if isinstance(field.cells, list) and all(cell.strip().casefold() in _BOOLEANS for cell in field.cells):
        values = np.array([_BOOLEANS[cell.strip().casefold()] for cell in field.cells], np.float64)
        return structs.replace(field, cells=values)
    return field


def _as_table(matrix: RawMatrix, layout: Layout) -> Table:
    if matrix.has_sparse_format:
        if matrix.x.shape[1] > layout.n_inputs:
            raise _wrong_width(matrix.place, matrix.x.shape[1], layout)
        matrix.x = padded(matrix.x, layout.n_inputs)
    return matrix.as_table()


def padded(x: Matrix, width: int) -> Floats:
    """Return a dense array at least `width` wide, with zeros for the values that LIBSVM rows leave off their ends."""
    x = to_dense(x)
    return np.pad(x, ((0, 0), (0, width - x.shape[1]))) if x.shape[1] < width else x


def _check_width(matrix: RawMatrix, layout: Layout) -> None:
    """Refuse a matrix of the wrong width. A LIBSVM file may have any width, and extra features get a warning."""
    width = matrix.x.shape[1]
    if matrix.format != "libsvm" and width != layout.n_inputs:
        raise _wrong_width(matrix.place, width, layout)
    if width > layout.n_inputs:
        last = layout.n_inputs - (layout.index_base == 0)
        warn(
            f"{matrix.place.origin}: has features beyond index {last}, the last in training; they count in "
            "the kernel, unscaled, against zeros in the training rows"
        )


def _in_training_form(x: Matrix, layout: Layout, origin: str) -> Matrix:
    """Return `x` at least as wide as the training matrix, and sparse only if the training matrix was."""
    width = max(x.shape[1], layout.n_inputs)
    if layout.sparse:
        from scipy.sparse import csr_array

        x = csr_array(x)
        return csr_array((x.data, x.indices, x.indptr), shape=(x.shape[0], width))
    if is_sparse(x) and width > 2 * layout.n_inputs:
        # Training rows are zero in every extra column, so the empty ones make no difference to a kernel.
        x = on_columns(x, np.union1d(np.arange(layout.n_inputs), x.indices))
        width = x.shape[1]
        if x.shape[0] * (width - layout.n_inputs) > _MAX_PADDED_CELLS:
            raise InputError(
                f"{origin}: has {width - layout.n_inputs:,} features that the training data lacks; "
                "check that it belongs with this model"
            )
    return padded(x, width)
