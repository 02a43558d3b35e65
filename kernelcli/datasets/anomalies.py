"""The labels that `dataset.anomaly` refers to. A one-class model trains without any, so only test rows need them."""

from msgspec import structs

from kernelcli.datasets.cells import FieldIndex, Raw, Table, column_number
from kernelcli.datasets.columns.levels import find_level
from kernelcli.datasets.dataset import Data, Layout
from kernelcli.datasets.prepare.classes import labels_are_a_quantity
from kernelcli.datasets.spec import DataSpec
from kernelcli.errors import SettingError, suggestion
from kernelcli.wording import quoted

_UNNAMED = "label"  # As a target, it also stands for labels that lie outside the columns.


def names_a_test_column(spec: DataSpec, raw: Raw) -> bool:
    """Whether the stated target is left to the test file, since the training table has no such column."""
    if spec.anomaly is None or spec.test is None or spec.target is None or not isinstance(raw, Table):
        return False
    has_labels_apart = spec.labels is not None or spec.y is not None
    return not (has_labels_apart or column_number(spec.target) or FieldIndex(raw.fields).named(spec.target))


def took_a_feature_for_labels(spec: DataSpec, data: Data) -> bool:
    return spec.anomaly is not None and "target" in data.guesses and labels_are_a_quantity(data.train)


def expecting_labels(layout: Layout, spec: DataSpec, test: Raw) -> Layout:
    """If training had no labels: a layout that reads them from a column that only the test rows have."""
    if spec.anomaly is None or layout.target is not None:
        return layout
    name = None if spec.wants_no_target else spec.target
    if name is None and isinstance(test, Table):
        index = FieldIndex(test.fields)
        shared = {
            index.named(column) for column in (*layout.columns, *layout.file_columns, *(layout.header or ()))
        }
        if extra := [field for field in test.fields if field.named and field not in shared]:
            name = (FieldIndex(extra).usual_target() or extra[-1]).name
    return structs.replace(layout, target=name or _UNNAMED, classes=[])


def check_anomaly(data: Data, label: str) -> None:
    """Training rows may all be normal, and then only later data has the label."""
    classes = (data.test or data.train).classes
    if not classes:
        raise SettingError(
            "dataset.anomaly",
            "needs labels, and the data has none; name their column in `target`, or give labelled rows in `test`",
        )
    if len(classes) > 1 and find_level(classes, label, data.layout.merge_labels) is None:
        problem = f"{quoted(label)} is not a label in the target {quoted(data.layout.target or '')}"
        problem += f"; {suggestion(label, classes)}"
        if "target" in data.guesses:
            problem += " (that column was guessed; if the training rows have no labels, add --target none)"
        raise SettingError("dataset.anomaly", problem)
