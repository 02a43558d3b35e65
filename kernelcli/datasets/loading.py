"""The entry points for loading data. Each passes its rows through the readers, columns and prepare stages."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import structs

from kernelcli.datasets import anomalies
from kernelcli.datasets.cells import Place, Raw, Table
from kernelcli.datasets.columns.matching import match_features
from kernelcli.datasets.columns.precomputed import fit_kernel_values, match_kernel_values
from kernelcli.datasets.columns.raw_columns import raw_columns_of
from kernelcli.datasets.columns.scaffolds import scaffold_source, wants_scaffolds, with_scaffold_groups
from kernelcli.datasets.columns.times import find_time_column, read_times
from kernelcli.datasets.columns.training import fit_features
from kernelcli.datasets.dataset import Data, Dataset, Layout
from kernelcli.datasets.in_memory import hold, holding_data
from kernelcli.datasets.prepare.classes import (
    check_classes,
    warn_of_new_labels,
    with_categories_of,
    with_swapped_classes,
    without_empty_classes,
)
from kernelcli.datasets.prepare.forward import split_last
from kernelcli.datasets.prepare.missing import (
    apply_missing_rule,
    drop_unlabelled_rows,
    incomplete_columns,
    refuse_missing,
)
from kernelcli.datasets.prepare.molecules import (
    drop_missing_molecules,
    mark_missing_molecules,
    molecules_of_compared_kernels,
    smiles_inputs,
)
from kernelcli.datasets.prepare.preprocessing import refuse_scaling
from kernelcli.datasets.prepare.splits import split_rows
from kernelcli.datasets.readers import read_new, read_training
from kernelcli.datasets.readers.checksum import checksum_of
from kernelcli.datasets.readers.labels import read_labels, read_training_labels
from kernelcli.datasets.similar_warnings import group_similar
from kernelcli.datasets.spec import GENERATED_SETS, DataSpec, Source, Task
from kernelcli.objects.column import ObjectColumn
from kernelcli.objects.request import Needs
from kernelcli.system.arrays import Ints, RowForm
from kernelcli.system.errors import InputError, rewriting_warnings, warn
from kernelcli.system.wording import listed

_ONLY_VECTORS = Needs()
# The first index in a LIBSVM file. A row of kernel values always starts with its serial number, at index 0.
_INDEX_BASE: dict[RowForm, int | None] = {"vectors": None, "kernel_values": 0}


def read_cells(spec: DataSpec, seed: int, row_form: RowForm, verbatim: bool = False) -> Raw:
    """Read the cells of the training data, before any column is given a type or a role."""
    return read_training(spec, seed, _INDEX_BASE[row_form], verbatim)


@rewriting_warnings(group_similar)
def read_data(
    spec: DataSpec,
    task: Task,
    *,
    seed: int = 0,
    row_form: RowForm = "vectors",
    needs: Needs = _ONLY_VECTORS,
    keep: list[str] | None = None,
    compared_needs: Sequence[Needs] = (),
    raw: Raw | None = None,
    scores_test: bool = True,
) -> Data:
    """Read all the rows of the training file, and those of the test file if there is one.

    `hold_out` makes the split for `test_size` afterwards. `needs` says which columns of objects the kernel
    reads, and `keep` names the input columns to copy to the output. `compared_needs` are the needs of the kernels
    that this one is compared with. `raw` holds the training cells, if the caller has already read them.
    Without `scores_test`, the test file need not have the target.
    """
    if row_form != "vectors":
        refuse_scaling(spec)
    raw = raw or read_cells(spec, seed, row_form, verbatim=keep is not None)
    checksum = checksum_of(raw) if raw.place.in_memory else None
    raw_columns = None if keep is None else raw_columns_of(raw, keep)
    if spec.test is None:
        spec.check_keys_apply([raw.format])
    by_scaffold = row_form == "vectors" and wants_scaffolds(raw, spec)
    data = _fit_columns(
        row_form, raw, structs.replace(spec, group=None) if by_scaffold else spec, task, needs
    )
    scaffold_column = scaffold_source(raw, data.train, spec) if by_scaffold else None
    compared_columns = molecules_of_compared_kernels(raw, data.train, spec, compared_needs)
    time_column = None
    if spec.order is None and row_form == "vectors" and isinstance(raw, Table):
        time_column = find_time_column(raw, data.train, spec)
    times = read_times(raw, spec) if spec.order is not None else time_column and time_column.times
    train = structs.replace(data.train, times=times, raw_columns=raw_columns)
    place = raw.place
    del raw  # A table's cells take as much memory again as its features.

    smiles = smiles_inputs(train, needs)
    reads_smiles = bool(smiles) or any(isinstance(each, ObjectColumn) for each in compared_columns.values())
    train = drop_unlabelled_rows(train.with_layout(empty_smiles_is_missing=reads_smiles), place)
    train = drop_missing_molecules(train, smiles, place, compared_columns, scaffold_column)
    if scaffold_column is not None:
        train = with_scaffold_groups(train, scaffold_column[1])
    train = _finish_rows(train, place, is_training=True)
    train = without_empty_classes(train)
    # The times were kept in `train` so that they lost the same rows. They move back to `time_column`, because
    # they order the rows only if the config later says so.
    if time_column:
        time_column = structs.replace(time_column, times=train.times)
        train = structs.replace(train, times=None)
    data = structs.replace(data, train=train, time_column=time_column, origin=place.origin, checksum=checksum)
    if task == "classification" or (task in ("auto", "guess") and train.classes is not None):
        check_classes(train, place.origin, warn_if_numeric=task == "classification")
    if spec.test is None:
        return data
    test = _load_test(spec.test, spec, train.layout, task if scores_test else "unlabelled", seed, keep, needs)
    # The test rows may have added a target to the layout, which a saved model must read too.
    return structs.replace(data, train=structs.replace(train, layout=test.layout), test=test)


def split_by(spec: DataSpec, rows: Dataset, seed: int) -> tuple[Ints, Ints]:
    """Return the indices of the rows that `test_size` keeps for training, and of those that it holds out."""
    assert spec.test_size is not None
    if spec.split == "last":
        return split_last(rows, spec.test_size)
    return split_rows(rows, spec.test_size, seed)


@rewriting_warnings(group_similar)
def hold_out(data: Data, spec: DataSpec, seed: int) -> Data:
    """Split off the test rows of `test_size`, and check the result. The categories of `data` are recoded in place."""
    # A generated set changes with the seed, so its hash is not checked.
    if spec.hash is not None and spec.train not in GENERATED_SETS and not _has_hash(data, spec.hash):
        warn(
            f"{data.origin}: is not the data that this config was written for: it has changed, or is now "
            f"read differently; to accept it, remove dataset.hash or set it to {data.hash}",
            file=data.origin,
        )
    if spec.test_size is not None:
        data = structs.replace(data, hash_before_split=data.hash)
        kept, held_out = split_by(spec, data.train, seed)
        rows = with_categories_of(data.train, kept, data.origin)
        data = structs.replace(data, train=rows.take(kept).with_own_objects(), test=rows.take(held_out))
        if data.layout.incomplete_inputs and data.layout.missing == "indicate":
            data = _with_training_indicators(data)
    if data.train.weights is not None and not data.train.weights.any():
        raise InputError(f"{data.origin}: every training row has weight 0; give some a positive weight")
    if spec.anomaly is not None:
        anomalies.check_anomaly(data, spec.anomaly)
    return data


def _with_training_indicators(data: Data) -> Data:
    """Keep a missing-value indicator only for the columns in which some training row lacks a value.

    A value that only held-out rows lack is then imputed, as it would be in a test file.
    """
    assert data.test is not None
    incomplete = incomplete_columns(data.train.x, None)
    if others := [
        data.layout.column_name(at) for at in data.layout.incomplete_inputs if at not in incomplete
    ]:
        message = f"only test rows lack values in {listed(others)}, so those will be imputed"
        warn(f"{data.origin}: {message}", file=data.origin)
    return structs.replace(
        data,
        train=data.train.with_layout(incomplete_inputs=incomplete),
        test=data.test.with_layout(incomplete_inputs=incomplete),
    )


def _has_hash(data: Data, wanted: str) -> bool:
    """Return whether the data has the hash `wanted`, whichever of two classes is the positive one."""
    is_binary = len(data.train.classes or ()) == 2
    return wanted == data.hash or (is_binary and wanted == with_swapped_classes(data.train).hash())


@rewriting_warnings(group_similar)
def load_new(
    source: str,
    layout: Layout,
    spec: DataSpec | None = None,
    *,
    task: Task = "auto",
    keep: list[str] | None = None,
    needs: Needs | None = None,
) -> Dataset:
    """Read every row of a file or held data to predict. A row without a target has y = -1, or NaN in regression.

    If the kernel's `needs` are given, the rows with a missing molecule are marked in `Dataset.lacks_molecule`.
    """
    spec = spec or DataSpec()
    rows, raw = _read_new(source, spec.labels, spec, layout, task, seed=0, keep=keep)
    if needs is not None:
        rows = mark_missing_molecules(rows, smiles_inputs(rows, needs), raw.place)
    return _finish_rows(rows, raw.place, may_drop=False)


def new_rows(data: Any, layout: Layout, task: Task = "auto") -> Dataset:
    """Read every row of a data frame, an array or other data in memory, to predict."""
    with holding_data():
        return load_new(hold(data, "data"), layout, task=task)


@rewriting_warnings(group_similar)
def parse_point(text: str, layout: Layout) -> Dataset:
    """Parse one row in the data's own units: `0.5,red`, `size=0.5,colour=red`, or `3:1,7:2` for a matrix."""
    from kernelcli.datasets.readers.point import read_point

    raw = read_point(text, layout)
    if isinstance(raw, Table) and raw.header is not None:  # The names must be those of the training columns.
        layout = structs.replace(layout, header=layout.header or layout.file_columns or None)
    return _finish_rows(_match_columns(raw, None, layout, DataSpec()), raw.place, may_drop=False)


@rewriting_warnings(group_similar)
def load_inputs(table: Table, needs: Needs) -> Dataset:
    """Load training rows that are already in memory, and whose target the caller holds separately."""
    rows = fit_features(table, None, DataSpec(target="none", missing="impute"), "unlabelled", needs).train
    return _finish_rows(rows, table.place, is_training=True)


def _fit_columns(row_form: RowForm, raw: Raw, spec: DataSpec, task: Task, needs: Needs) -> Data:
    """Decide the types of the training columns, with no target if only the test rows label the anomalies."""
    fit = fit_features if row_form == "vectors" else fit_kernel_values
    if not anomalies.target_is_only_in_test_file(spec, raw):
        data = fit(raw, read_training_labels(spec, raw), spec, task, needs)
        if not anomalies.took_a_feature_for_labels(spec, data):
            return data
    return fit(raw, None, structs.replace(spec, target="none"), task, needs)


def _read_new(
    path: Source,
    labels: str | None,
    spec: DataSpec,
    layout: Layout,
    task: Task,
    seed: int,
    keep: list[str] | None,
) -> tuple[Dataset, Raw]:
    """Read a test or prediction file with the training layout. Return its rows and its raw cells."""
    raw = read_new(path, spec, layout, seed, _INDEX_BASE[layout.row_form], verbatim=keep is not None)
    raw_columns = None if keep is None else raw_columns_of(raw, keep)
    layout = anomalies.with_test_target(layout, spec, raw)
    rows = structs.replace(_match_columns(raw, labels, layout, spec), raw_columns=raw_columns)
    # A one-class model is expected to meet labels that it was not trained on.
    if task != "unlabelled":
        warn_of_new_labels(rows, raw.place.origin)
    return rows, raw


def _load_test(
    path: Source, spec: DataSpec, layout: Layout, task: Task, seed: int, keep: list[str] | None, needs: Needs
) -> Dataset:
    """Load the test file, which must have a target unless the model needs none."""
    test, raw = _read_new(path, spec.test_labels, spec, layout, task, seed + 1, keep)
    if test.y is None and task != "unlabelled":
        advice = "in the file or in dataset.test_labels, or save the model and use `kernelcli predict`"
        if raw.place.in_memory:
            advice = "as a column or in a pair (X, y), or use the model's `predict`"
        problem = f"has no values of the target {layout.target!r} to test against"
        raise InputError(f"{raw.place.origin}: {problem}; give them {advice}")
    test = drop_unlabelled_rows(test, raw.place)
    test = _finish_rows(drop_missing_molecules(test, smiles_inputs(test, needs), raw.place), raw.place)
    spec.check_keys_apply([layout.format, raw.format])
    return test


def _match_columns(raw: Raw, labels_path: str | None, layout: Layout, spec: DataSpec) -> Dataset:
    if spec.missing_values is not None:
        layout = structs.replace(layout, missing_values=spec.missing_values)
    match = match_features if layout.row_form == "vectors" else match_kernel_values
    return match(raw, read_labels(labels_path, raw.n_rows), layout, spec)


def _finish_rows(
    dataset: Dataset, place: Place, *, is_training: bool = False, may_drop: bool = True
) -> Dataset:
    """Apply the `dataset.missing` rule, and renumber the rows to count any empty ones that were skipped."""
    if dataset.layout.row_form == "kernel_values":
        refuse_missing(dataset, place, "a kernel matrix must be finite")
    dataset = apply_missing_rule(dataset, place, is_training=is_training, may_drop=may_drop)
    if place.blank_lines:
        numbers = [place.number(row - 1) for row in dataset.row_numbers.tolist()]
        dataset = structs.replace(dataset, row_numbers=np.array(numbers))
    return dataset
