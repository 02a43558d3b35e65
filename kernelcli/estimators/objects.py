"""X for a kernel on objects: a list of strings or graphs, or a table that has such columns."""

from typing import Any

import numpy as np
from msgspec import structs

from kernelcli.api.rows import table_of
from kernelcli.datasets import Dataset
from kernelcli.datasets.loading import load_inputs
from kernelcli.objects.request import Needs


def may_hold_objects(X: Any) -> bool:
    return not hasattr(X, "tocsr") and not (isinstance(X, np.ndarray) and X.dtype.kind in "iufb")


def object_rows(X: Any, needs: Needs) -> Dataset:
    return load_inputs(table_of(X, "X"), needs)


def with_targets(inputs: Dataset, targets: Dataset) -> Dataset:
    """`targets` has the labels and weights of the same rows."""
    layout = structs.replace(inputs.layout, target=targets.layout.target, classes=targets.classes)
    return structs.replace(
        inputs, layout=layout, y=targets.y, classes=targets.classes, weights=targets.weights
    )
