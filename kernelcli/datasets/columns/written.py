"""Copies of input columns as the file spells them, so that predictions can be joined back to it."""

import numpy as np

from kernelcli.datasets.cells import Field, FieldIndex, Raw, Table
from kernelcli.datasets.dataset import Written
from kernelcli.errors import InputError, SettingError

ALL = "all"
ALL_IF_ANY = "\0"  # No flag can spell it. Data that has no columns to copy then gives none.


def written_columns(raw: Raw, wanted: list[str]) -> Written:
    """`wanted` has the value of each --keep: all, or names and numbers between commas."""
    numbers = np.array([raw.place.number(index) for index in range(raw.n_rows)])
    if not isinstance(raw, Table) and raw.has_sparse_format:
        if ALL_IF_ANY not in wanted:
            raise InputError(
                f"--keep: {raw.place.origin} is sparse data, with no columns to copy; join by `row`"
            )
        return Written(numbers, {})
    fields = (raw if isinstance(raw, Table) else raw.as_table()).fields
    if not any(one.strip().casefold() in (ALL, ALL_IF_ANY) for one in wanted):
        index = FieldIndex(fields)
        fields = [field for one in wanted for field in _chosen(index, one)]
    readable = [field for field in fields if not field.unreadable and field.holds != "graph"]
    return Written(numbers, {field.name: field.texts() for field in readable})


def _chosen(index: FieldIndex, wanted: str) -> list[Field]:
    references = [wanted] if index.named(wanted) else wanted.split(",")  # A name may hold a comma.
    try:
        fields = [index.require("keep", reference.strip()) for reference in references]
    except SettingError as error:
        raise InputError(f"--keep: {error.problem}") from None
    for field in fields:
        if field.unreadable or field.holds == "graph":
            raise InputError(f"--keep: {field.title} holds {field.unreadable or 'graphs'}, which CSV cannot")
    return fields
