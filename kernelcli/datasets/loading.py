"""The way in for files and tables. Each function here takes its rows once through readers, columns and prepare."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Ints, RowForm
from kernelcli.datasets import anomalies
from kernelcli.datasets.cells import Field, Place, Raw, Table
from kernelcli.datasets.columns.matching import match_features
from kernelcli.datasets.columns.precomputed import fit_kernel_values, match_kernel_values
from kernelcli.datasets.columns.times import find_time_column, read_times
from kernelcli.datasets.columns.training import fit_features
from kernelcli.datasets.columns.written import written_columns
from kernelcli.datasets.dataset import Data, Dataset, Layout
from kernelcli.datasets.folding import folded_warnings
from kernelcli.datasets.prepare.classes import (
    check_classes,
    warn_of_new_labels,
    with_categories_of,
    with_swapped_classes,
    without_empty_classes,
)
from kernelcli.datasets.prepare.forward import split_last
from kernelcli.datasets.prepare.gaps import drop_unlabelled_rows, incomplete_columns, refuse_gaps, settle_gaps
from kernelcli.datasets.prepare.preprocessing import refuse_scaling
from kernelcli.datasets.prepare.splits import split_rows
from kernelcli.datasets.readers import read_new, read_training, read_training_labels
from kernelcli.datasets.readers.labels import read_labels
from kernelcli.datasets.readers.point import read_point
from kernelcli.datasets.spec import GENERATED_SETS, DataSpec, Source, Task
from kernelcli.errors import InputError, warn
from kernelcli.objects.request import Needs
from kernelcli.wording import listed

_ONLY_VECTORS = Needs()


class _Steps(Struct, frozen=True):
    """The steps that depend on what a row holds."""

    fit: Callable[[Raw, Field | None, DataSpec, Task, Needs], Data]
    match: Callable[[Raw, Field | None, Layout, DataSpec], Dataset]
    index_base: int | None  # Of a LIBSVM file, where the form leaves no choice.


_STEPS: dict[RowForm, _Steps] = {
    "vectors": _Steps(fit_features, match_features, index_base=None),
    "kernel_values": _Steps(fit_kernel_values, match_kernel_values, index_base=0),
}


def load(spec: DataSpec, task: Task, *, seed: int = 0, row_form: RowForm = "vectors") -> Data:
    """The training rows, and the test rows if the spec has a test file or a split."""
    return hold_out(read_data(spec, task, seed=seed, row_form=row_form), spec, seed)


@folded_warnings()
def read_data(
    spec: DataSpec,
    task: Task,
    *,
    seed: int = 0,
    row_form: RowForm = "vectors",
    needs: Needs = _ONLY_VECTORS,
    keep: list[str] | None = None,
) -> Data:
    """All the rows of the training file, and those of the test file if there is one. `keep` names columns to copy."""
    if row_form != "vectors":
        refuse_scaling(spec)
    steps = _STEPS[row_form]
    raw = read_training(spec, seed, steps.index_base, verbatim=keep is not None)
    written = None if keep is None else written_columns(raw, keep)
    if spec.test is None:
        spec.check_keys_apply([raw.format])
    data = _fitted(steps, raw, spec, task, needs)
    found = None
    if spec.order is None and row_form == "vectors" and isinstance(raw, Table):
        found = find_time_column(raw, data.train, spec)
    times = read_times(raw, spec) if spec.order is not None else found and found.times
    train = structs.replace(data.train, times=times, written=written)
    place = raw.place
    del raw  # A table's cells take as much memory again as its features.

    train, gaps = _settled(drop_unlabelled_rows(train, place), place, is_training=True)
    train = without_empty_classes(train.with_layout(gaps=gaps))
    # Its times have lost the same rows as the data, and order them only if the config comes to say so.
    if found:
        found, train = structs.replace(found, times=train.times), structs.replace(train, times=None)
    data = structs.replace(data, train=train, time_column=found, origin=place.origin)
    if task == "classification" or (task in ("auto", "guess") and train.classes is not None):
        check_classes(train, place.origin, may_be_quantity=task == "classification")
    if spec.test is None:
        return data
    test = _load_test(spec.test, spec, train.layout, task, seed, keep)
    # The test rows may have given the layout a target, which a saved model then reads too.
    return structs.replace(data, train=structs.replace(train, layout=test.layout), test=test)


def split_by(spec: DataSpec, rows: Dataset, seed: int) -> tuple[Ints, Ints]:
    """The rows that `test_size` keeps for training, and those that it holds out."""
    assert spec.test_size is not None
    if spec.split == "last":
        return split_last(rows, spec.test_size)
    return split_rows(rows, spec.test_size, seed)


@folded_warnings()
def hold_out(data: Data, spec: DataSpec, seed: int) -> Data:
    """Split off the test rows of `test_size`, and check the result. The categories of `data` are recoded in place."""
    # A generated set changes with the seed, as it should.
    if spec.hash is not None and spec.train not in GENERATED_SETS and not _has_hash(data, spec.hash):
        warn(
            f"{data.origin}: is not the data that this config was written for: it has changed, or is now "
            f"read differently; to accept it, remove dataset.hash or set it to {data.hash}"
        )
    if spec.test_size is not None:
        data = structs.replace(data, hash_before_split=data.hash)
        kept, held_out = split_by(spec, data.train, seed)
        rows = with_categories_of(data.train, kept, data.origin)
        data = structs.replace(data, train=rows.take(kept).with_own_objects(), test=rows.take(held_out))
        if data.layout.gaps and data.layout.missing == "indicate":
            data = _with_gaps_of_training_rows(data)
    if data.train.weights is not None and not data.train.weights.any():
        raise InputError(f"{data.origin}: every training row has weight 0; give some a positive weight")
    if spec.anomaly is not None:
        anomalies.check_anomaly(data, spec.anomaly)
    return data


def _with_gaps_of_training_rows(data: Data) -> Data:
    """A column that only held-out rows lack gets no indicator, so its values are imputed as a test file's would be."""
    assert data.test is not None
    gaps = incomplete_columns(data.train.x, None)
    if others := [data.layout.column_name(at) for at in data.layout.gaps if at not in gaps]:
        warn(f"{data.origin}: only test rows lack values in {listed(others)}, so those will be imputed")
    return structs.replace(
        data, train=data.train.with_layout(gaps=gaps), test=data.test.with_layout(gaps=gaps)
    )


def _has_hash(data: Data, wanted: str) -> bool:
    """Which of two classes is the positive one changes the hash, but is no change in the data."""
    is_binary = len(data.train.classes or ()) == 2
    return wanted == data.hash or (is_binary and wanted == with_swapped_classes(data.train).hash())


@folded_warnings()
def load_new(
    source: str,
    layout: Layout,
    spec: DataSpec | None = None,
    *,
    seed: int = 0,
    task: Task = "auto",
    keep: list[str] | None = None,
) -> Dataset:
    """Every row of a file to predict. A row with no target has y = -1, or NaN for a quantity."""
    spec = spec or DataSpec()
    rows, raw = _read_new(source, spec.labels, spec, layout, task, seed, keep)
    return _settled(rows, raw.place, may_drop=False)[0]


def parse_point(text: str, layout: Layout) -> Dataset:
    """One row in the data's own units: `0.5,red`, `size=0.5,colour=red`, or `3:1,7:2` for a matrix."""
    return load_cells(read_point(text, layout), layout)


@folded_warnings()
def load_cells(raw: Raw, layout: Layout) -> Dataset:
    """Rows to predict that come from no file. Any names in them must be those of the training columns."""
    if isinstance(raw, Table) and raw.header is not None:
        layout = structs.replace(layout, header=layout.header or layout.file_columns or None)
    return _settled(_matched(raw, None, layout, DataSpec()), raw.place, may_drop=False)[0]


@folded_warnings()
def load_inputs(table: Table, needs: Needs) -> Dataset:
    """Training rows that come from no file, and whose target is given apart."""
    rows = fit_features(table, None, DataSpec(target="none", missing="impute"), "unlabelled", needs).train
    rows, gaps = _settled(rows, table.place, is_training=True)
    return rows.with_layout(gaps=gaps)


def _fitted(steps: _Steps, raw: Raw, spec: DataSpec, task: Task, needs: Needs) -> Data:
    if not anomalies.names_a_test_column(spec, raw):
        data = steps.fit(raw, read_training_labels(spec, raw), spec, task, needs)
        if not anomalies.took_a_feature_for_labels(spec, data):
            return data
    return steps.fit(raw, None, structs.replace(spec, target="none"), task, needs)


def _read_new(
    path: Source,
    labels: str | None,
    spec: DataSpec,
    layout: Layout,
    task: Task,
    seed: int,
    keep: list[str] | None,
) -> tuple[Dataset, Raw]:
    raw = read_new(path, spec, layout, seed, _STEPS[layout.row_form].index_base, verbatim=keep is not None)
    written = None if keep is None else written_columns(raw, keep)
    layout = anomalies.expecting_labels(layout, spec, raw)
    rows = structs.replace(_matched(raw, labels, layout, spec), written=written)
    if task != "unlabelled":  # A one-class model is meant to meet labels that it was not trained on.
        warn_of_new_labels(rows, raw.place.origin)
    return rows, raw


def _load_test(
    path: Source, spec: DataSpec, layout: Layout, task: Task, seed: int, keep: list[str] | None
) -> Dataset:
    test, raw = _read_new(path, spec.test_labels, spec, layout, task, seed + 1, keep)
    if test.y is None and task != "unlabelled":
        raise InputError(
            f"{raw.place.origin}: has no values of the target {layout.target!r} to test against; give them "
            "in the file or in dataset.test_labels, or save the model and use `kernelcli predict`"
        )
    test, _ = _settled(drop_unlabelled_rows(test, raw.place), raw.place)
    spec.check_keys_apply([layout.format, raw.format])
    return test


def _matched(raw: Raw, labels_path: str | None, layout: Layout, spec: DataSpec) -> Dataset:
    if spec.missing_values is not None:
        layout = structs.replace(layout, missing_values=spec.missing_values)
    return _STEPS[layout.row_form].match(raw, read_labels(labels_path, raw.n_rows), layout, spec)


def _settled(
    dataset: Dataset, place: Place, *, is_training: bool = False, may_drop: bool = True
) -> tuple[Dataset, list[int]]:
    if dataset.layout.row_form == "kernel_values":
        refuse_gaps(dataset, place, "a kernel matrix must be finite")
    dataset, gaps = settle_gaps(dataset, place, is_training=is_training, may_drop=may_drop)
    if place.blank_lines:
        numbers = [place.number(row - 1) for row in dataset.row_numbers.tolist()]
        dataset = structs.replace(dataset, row_numbers=np.array(numbers))
    return dataset, gaps
