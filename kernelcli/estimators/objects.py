"""X for a kernel on objects: a list of strings or graphs, or a table that has such columns."""

from contextlib import suppress
from typing import Any

import numpy as np
from msgspec import structs

from kernelcli.api.rows import table_of
from kernelcli.datasets import Dataset
from kernelcli.datasets.columns.objects import heading_of
from kernelcli.datasets.kinds import kind_of
from kernelcli.datasets.loading import load_inputs
from kernelcli.errors import InputError
from kernelcli.objects.request import Needs, suggested_kernel


def may_hold_objects(X: Any) -> bool:
    return not hasattr(X, "tocsr") and not (isinstance(X, np.ndarray) and X.dtype.kind in "iufbc")


def object_rows(X: Any, needs: Needs) -> Dataset:
    return load_inputs(table_of(X, "X"), needs)


def kernel_for(X: Any) -> str | None:
    """One that reads the objects in X, if it has any. In a table, single words are more likely categories."""
    fields = []
    with suppress(InputError):
        fields = table_of(X).fields if may_hold_objects(X) else []
    is_table = len(fields) > 1
    headings = [
        heading_of(field, kind)
        for field in fields
        if (kind := kind_of(field)) and not (is_table and kind == "string")
    ]
    return suggested_kernel(headings, with_names=is_table) or None


def with_targets(inputs: Dataset, targets: Dataset) -> Dataset:
    """`targets` has the labels and weights of the same rows."""
    layout = structs.replace(inputs.layout, target=targets.layout.target, classes=targets.classes)
    return structs.replace(
        inputs, layout=layout, y=targets.y, classes=targets.classes, weights=targets.weights
    )
