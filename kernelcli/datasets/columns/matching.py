"""Reads test and prediction data as the training data was read."""

import numpy as np
from msgspec import structs

from kernelcli.arrays import Floats, Matrix, is_sparse, to_dense
from kernelcli.datasets.cells import Field, FieldIndex, RawMatrix, Table, name_fields
from kernelcli.datasets.columns.dates import read_dates
from kernelcli.datasets.columns.features import code_values, stack_columns
from kernelcli.datasets.columns.levels import match_levels
from kernelcli.datasets.columns.numbers import NumberReader
from kernelcli.datasets.columns.targets import match_target, read_weights
from kernelcli.datasets.columns.training import blank_missing_values, table_of
from kernelcli.datasets.dataset import Dataset, Feature, Layout, matrix_column_names
from kernelcli.datasets.spec import DataSpec
from kernelcli.errors import InputError, warn
from kernelcli.wording import counted, listed

_NUMBER_ADVICE = "the column held numbers in training, so correct it or leave the cell empty"
_MAX_PADDED_CELLS = 50_000_000


def build_matching(raw: Table | RawMatrix, labels: Field | None, layout: Layout, spec: DataSpec) -> Dataset:
    """Every row of `raw`, gaps and all. `labels` are those given apart from the file."""
    weight, levels = None, {}
    if spec.missing_values is not None:
        layout = structs.replace(layout, missing_values=spec.missing_values)
    # Where both files have a header, the headers tell the order, whatever the columns were renamed to.
    renamed = isinstance(raw, Table) and (raw.header is None or layout.header is None)
    if isinstance(raw, Table) and renamed and spec.names and len(spec.names) == len(raw.fields):
        name_fields(raw.fields, spec.names)
    if layout.precomputed and isinstance(raw, Table):
        from kernelcli.datasets.columns.precomputed import kernel_points

        raw = kernel_points(raw, spec, layout)
    if isinstance(raw, RawMatrix):
        labels, weight = labels or raw.labels, raw.extras.get((spec.weight or "").casefold())
        if layout.features:
            raw = _points_as_table(raw, layout)

    if isinstance(raw, Table):
        numbers = NumberReader(raw.fields, spec, layout.missing_values, raw.delimiter, layout.decimal)
        features = layout.features or _numbered_features(raw, layout)
        found = _find_columns(raw, layout, features)
        columns = []
        for at, feature in enumerate(features):
            values, known = _read_feature(found[feature.position], feature, layout, spec, numbers)
            columns.append(values)
            if feature.kind == "category":
                levels[at] = known
        x = _in_training_form(stack_columns(columns), layout, raw.place.origin)
        labels = labels or found.get(_target_position(layout))
        weight = weight or _find_weight(found, layout, spec.weight)
    else:
        numbers = NumberReader([labels] if labels else [], spec, layout.missing_values)
        if layout.precomputed:
            from kernelcli.datasets.columns.precomputed import new_kernel

            x = new_kernel(raw, layout)
        else:
            blank_missing_values(raw, layout.missing_values)
            _check_width(raw, layout)
            x = _in_training_form(raw.x, layout, raw.place.origin)

    y, classes = None, layout.classes
    if labels and layout.target is not None:
        y, classes = match_target(labels, layout, numbers)
        if (np.isnan(y) if classes is None else y < 0).all():
            y = None
    return Dataset(
        x=x,
        layout=layout,
        row_numbers=np.arange(1, raw.n_rows + 1),
        y=y,
        classes=classes,
        weights=read_weights(weight, numbers) if weight else None,
        levels=levels,
    )


def _target_position(layout: Layout) -> int:
    """Labels that lay outside the training matrix count as one more column after it."""
    if layout.target_position is not None:
        return layout.target_position
    return len(layout.file_columns) or layout.n_inputs


def _numbered_features(table: Table, layout: Layout) -> list[Feature]:
    if len(table.fields) < layout.n_inputs:
        raise _wrong_width(table.place.origin, len(table.fields), layout)
    return [
        Feature(name, at) for at, name in enumerate(matrix_column_names(layout.n_inputs, layout.index_base))
    ]


def _find_columns(table: Table, layout: Layout, features: list[Feature]) -> dict[int, Field]:
    """The table's fields, keyed by the position that each had in the training file."""
    index, target = FieldIndex(table.fields), _target_position(layout)
    lacking: list[str] = []
    for names in (layout.file_columns or [feature.name for feature in features], layout.header or []):
        found = {at: field for at, name in enumerate(names) if (field := index.named(name))}
        # Two names that differ only by case must not both claim one column.
        exact = {field for at, field in found.items() if field.name == names[at]}
        found = {at: field for at, field in found.items() if field not in exact or field.name == names[at]}
        for at, (trained, new) in enumerate(zip(layout.header or (), table.header or (), strict=False)):
            if not trained and not new:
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
    if table.header is not None and (layout.header is not None or len(lacking) < len(features)):
        raise InputError(
            f"{table.place.origin}: has no column {listed(lacking)}, which the model needs; its columns are "
            f"{listed((field.key for field in table.fields), 8)}"
        )
    return _by_position(table, layout, features)


def _by_position(table: Table, layout: Layout, features: list[Feature]) -> dict[int, Field]:
    target, fields = _target_position(layout), list(table.fields)
    used = [feature.position for feature in features]
    everything = list(range(len(layout.file_columns) or layout.n_inputs))
    if (
        layout.target_position is None
        and (named := FieldIndex(fields).usual_target())
        and len(fields) > len(used)
    ):
        fields.remove(named)
        fields.append(named)
    choices = [everything, [at for at in everything if at != target], used]
    if layout.target is not None:
        choices += [sorted({*everything, target}), sorted([*used, target])]
    for positions in choices:
        if len(positions) == len(fields):
            return dict(zip(positions, fields, strict=True))
    raise _wrong_width(table.place.origin, len(fields), layout)


def _wrong_width(origin: str, width: int, layout: Layout) -> InputError:
    names = f" ({listed(layout.columns, 8)})" if layout.columns else ""
    return InputError(
        f"{origin}: has {counted(width, 'column')}, but the model takes {counted(layout.n_inputs, 'feature')}"
        f"{names}; give those in order, or name them in a header"
    )


def _find_weight(found: dict[int, Field], layout: Layout, reference: str | None) -> Field | None:
    if reference is None:
        return None
    numbered = {str(at + 1): field for at, field in found.items()}
    named = {name.casefold(): found[at] for at, name in enumerate(layout.file_columns) if at in found}
    return (numbered | named).get(reference.strip().casefold())


def _read_feature(
    field: Field, feature: Feature, layout: Layout, spec: DataSpec, numbers: NumberReader
) -> tuple[Floats, list[str]]:
    if feature.kind == "number":
        return numbers.require(field, _NUMBER_ADVICE), []
    if feature.kind == "date":
        return read_dates(field, spec.date_order, feature.date_order, layout.missing_values)[0], []
    levels, codes = match_levels(field, feature.levels, layout.merge_labels, layout.missing_values)
    warn_of_new_categories(field.place.origin, feature.name, levels[len(feature.levels) :])
    return code_values(codes), levels


def warn_of_new_categories(origin: str, column: str, unseen: list[str]) -> None:
    if unseen:
        warn(f"{origin}: no training row has {listed(unseen)} in column {column!r}; encoded as all zeros")


def _points_as_table(points: RawMatrix, layout: Layout) -> Table:
    if points.format == "libsvm" or is_sparse(points.x):
        if points.x.shape[1] > layout.n_inputs:
            raise _wrong_width(points.place.origin, points.x.shape[1], layout)
        points.x = np.pad(to_dense(points.x), ((0, 0), (0, layout.n_inputs - points.x.shape[1])))
    return table_of(points)


def _check_width(points: RawMatrix, layout: Layout) -> None:
    width = points.x.shape[1]
    if points.format != "libsvm" and width != layout.n_inputs:
        raise _wrong_width(points.place.origin, width, layout)
    if width > layout.n_inputs:
        last = layout.n_inputs - (layout.index_base == 0)
        warn(
            f"{points.place.origin}: has features beyond index {last}, the last in training; they count in "
            "the kernel, unscaled, against zeros in the training rows"
        )


def _in_training_form(x: Matrix, layout: Layout, origin: str) -> Matrix:
    """At least as wide as the training matrix, and sparse exactly if that was."""
    n_rows, width = x.shape[0], max(x.shape[1], layout.n_inputs)
    if layout.sparse:
        from scipy.sparse import csr_array

        x = csr_array(x)
        return csr_array((x.data, x.indices, x.indptr), shape=(n_rows, width))
    if is_sparse(x) and width > 2 * layout.n_inputs:
        # Training rows are zero in every extra column, so the empty ones make no difference to a kernel.
        x = _without_empty_extras(x, layout.n_inputs)
        width = x.shape[1]
        if n_rows * (width - layout.n_inputs) > _MAX_PADDED_CELLS:
            raise InputError(
                f"{origin}: has {width - layout.n_inputs:,} features that the training data lacks; "
                "check that it belongs with this model"
            )
    x = to_dense(x)
    return np.pad(x, ((0, 0), (0, width - x.shape[1]))) if x.shape[1] < width else x


def _without_empty_extras(x: Matrix, n_inputs: int) -> Matrix:
    indices, extra = x.indices.copy(), x.indices >= n_inputs
    occupied, slots = np.unique(indices[extra], return_inverse=True)
    indices[extra] = n_inputs + slots
    return type(x)((x.data, indices, x.indptr), shape=(x.shape[0], n_inputs + len(occupied)))
