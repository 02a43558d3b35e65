"""The one way in: every command gets its data from `load`, `load_new` or `parse_point`."""

import os

import numpy as np
from msgspec import structs

from kernelcli.datasets.cells import Field, Place, RawMatrix, Table, make_fields
from kernelcli.datasets.columns.targets import check_classes
from kernelcli.datasets.columns.training import build_training
from kernelcli.datasets.dataset import Data, Dataset, Layout
from kernelcli.datasets.prepare.gaps import drop_unlabelled_rows, settle_gaps
from kernelcli.datasets.prepare.splits import split_rows
from kernelcli.datasets.readers import read, read_labels
from kernelcli.datasets.spec import FORMATS_OF_KEY, DataSpec, Task
from kernelcli.errors import InputError, SettingError
from kernelcli.wording import counted, listed


def load(spec: DataSpec, task: Task, *, seed: int = 0, precomputed: bool = False) -> Data:
    """The training rows, and the test rows if the spec has a test file or a split."""
    if precomputed and spec.scale != "none":
        raise SettingError("dataset.scale", "does not apply to a precomputed kernel; set it to none")
    raw = _read_training(spec, seed, precomputed)
    origin, formats = raw.place.origin, [raw.format]
    if spec.test is None:
        _check_keys_apply(spec, formats)
    training = build_training(raw, _separate_labels(spec, raw), spec, task, precomputed)
    del raw  # A table's cells take as much memory again as its features.
    train, test = training.dataset, None
    if task == "classification" or (task == "auto" and train.classes is not None):
        check_classes(train, origin)

    if spec.test is not None:
        test, test_format = _load_test(spec.test, spec, train.layout, task, seed)
        _check_keys_apply(spec, [*formats, test_format])
    elif spec.test_size is not None:
        kept, held_out = split_rows(train, spec.test_size, seed)
        train = _with_categories_of(train, kept, origin)
        train, test = train.take(kept), train.take(held_out)
    if train.weights is not None and not train.weights.any():
        raise InputError(f"{origin}: every training row has weight 0; give some a positive weight")
    return Data(
        train=train,
        test=test,
        layout=train.layout,
        name=os.path.basename(origin),
        guesses=training.guesses,
        left_out=training.left_out,
    )


def load_new(source: str, layout: Layout, spec: DataSpec | None = None, *, seed: int = 0) -> Dataset:
    """Every row of a file to predict. A row with no target has y = -1, or NaN for a quantity."""
    from kernelcli.datasets.columns.matching import build_matching

    spec = spec or DataSpec()
    raw = read(source, spec, layout, seed=seed, precomputed=layout.precomputed)
    labels = read_labels(spec.labels, raw.n_rows) if spec.labels else None
    return settle_gaps(build_matching(raw, labels, layout, spec), raw.place, may_drop=False)[0]


def parse_point(text: str, layout: Layout) -> Dataset:
    """One row in the data's own units: `0.5,red`, `size=0.5,colour=red`, or `3:1,7:2` for a matrix."""
    from kernelcli.datasets.columns.matching import build_matching
    from kernelcli.datasets.readers.dialect import Dialect
    from kernelcli.datasets.readers.libsvm import read_libsvm

    place = Place("--point")
    delimiter = next((mark for mark in ";," if mark in text), " " if layout.n_inputs > 1 else ",")
    bare = text.strip()[1:-1] if text.strip()[:1] + text.strip()[-1:] in ("()", "[]") else text
    cells = [cell.strip() for cell in Dialect(delimiter, '"').split(" ".join(bare.splitlines()))]
    known = {level for feature in layout.features for level in feature.levels}
    raw: Table | RawMatrix
    if not any(cells):
        raise InputError("--point: is empty; give one value for each feature, as in 0.5,0.5")
    if not layout.features and not layout.precomputed and all(":" in cell for cell in cells):
        raw = read_libsvm([" ".join(cells)], place.origin, 0 if layout.index_base == 0 else 1)
    elif all("=" in cell and cell not in known for cell in cells):
        names, _, values = zip(*(cell.partition("=") for cell in cells), strict=True)
        fields = make_fields([[value] for value in values], names, place)
        raw = Table(format="csv", place=place, fields=fields, header=list(names))
        layout = structs.replace(layout, header=layout.header or layout.file_columns or None)
    elif len(cells) == layout.n_inputs:
        raw = Table(format="csv", place=place, fields=make_fields([[cell] for cell in cells], None, place))
    else:
        columns = f" ({listed(layout.columns, 12)})" if layout.columns else ""
        pairs = ", or index:value pairs" if layout.format == "libsvm" else ""
        raise InputError(
            f"--point: has {counted(len(cells), 'value')}, but the model takes {layout.n_inputs:,}{columns}; "
            f"give them in that order with commas between{pairs}"
        )
    return settle_gaps(build_matching(raw, None, layout, DataSpec()), place, may_drop=False)[0]


def _read_training(spec: DataSpec, seed: int, precomputed: bool) -> Table | RawMatrix:
    if spec.x is not None:
        return RawMatrix(format="inline", place=Place("inline"), x=np.array(spec.x, dtype=np.float64))
    if spec.train is None:
        raise InputError("no data is given; name a file or a built-in set with --dataset, or in the config")
    return read(spec.train, spec, seed=seed, precomputed=precomputed)


def _separate_labels(spec: DataSpec, raw: Table | RawMatrix) -> Field | None:
    if spec.y is None:
        return read_labels(spec.labels, raw.n_rows) if spec.labels else None
    if len(spec.y) != raw.n_rows:
        raise SettingError(
            "dataset.y", f"has {len(spec.y)} labels for {raw.n_rows} rows of {raw.place.origin}"
        )
    return Field("y", [str(label) for label in spec.y], Place("dataset.y"))


def _check_keys_apply(spec: DataSpec, formats: list[str]) -> None:
    for key, applicable in FORMATS_OF_KEY.items():
        if getattr(spec, key) is not None and not set(formats) & set(applicable):
            problem = f"applies to {' and '.join(applicable)} files, and this data is {formats[0]}; remove it"
            raise SettingError(f"dataset.{key}", problem)


def _load_test(path: str, spec: DataSpec, layout: Layout, task: Task, seed: int) -> tuple[Dataset, str]:
    from kernelcli.datasets.columns.matching import build_matching

    raw = read(path, spec, layout, seed=seed + 1, precomputed=layout.precomputed)
    labels = read_labels(spec.test_labels, raw.n_rows) if spec.test_labels else None
    test = build_matching(raw, labels, layout, spec)
    if test.y is None and task != "unlabelled":
        raise InputError(
            f"{raw.place.origin}: has no values of the target {layout.target!r} to test against; give them "
            "in the file or in dataset.test_labels, or save the model and use `kernelcli predict`"
        )
    return settle_gaps(drop_unlabelled_rows(test, raw.place), raw.place)[0], raw.format


def _with_categories_of(dataset: Dataset, rows: np.ndarray, origin: str) -> Dataset:
    """Recode so that the layout knows only the categories that occur in `rows`, the training rows."""
    if not dataset.levels:
        return dataset
    from kernelcli.datasets.columns.matching import warn_of_new_categories

    features, levels = list(dataset.layout.features), {}
    for at, names in dataset.levels.items():
        column = dataset.x[:, at]
        present = ~np.isnan(column)
        seen = np.bincount(column[rows][present[rows]].astype(int), minlength=len(names)) > 0
        order = np.argsort(~seen, kind="stable")
        column[present] = np.argsort(order)[column[present].astype(int)]
        levels[at] = [names[code] for code in order]
        features[at] = structs.replace(features[at], levels=levels[at][: seen.sum()])
        warn_of_new_categories(origin, features[at].name, levels[at][seen.sum() :])
    return structs.replace(dataset, levels=levels, layout=structs.replace(dataset.layout, features=features))
