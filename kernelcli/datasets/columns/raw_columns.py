"""Copies input columns as the file spells them, so that predictions can be joined back to the file."""

import numpy as np

from kernelcli.datasets.cells import Field, FieldIndex, Raw, Table
from kernelcli.datasets.dataset import RawColumns
from kernelcli.system.errors import InputError, SettingError

ALL = "all"
# Like ALL, but data with no columns to copy is not an error. No flag can hold this character.
ALL_IF_ANY = "\0"


def raw_columns_of(raw: Raw, wanted: list[str]) -> RawColumns:
    """Copy the columns that `wanted` asks for.

    `wanted` has the value of each --keep flag: `all`, or names and numbers separated by commas.
    """
    numbers = np.array([raw.place.number(index) for index in range(raw.n_rows)])
    if not isinstance(raw, Table) and raw.has_sparse_format:
        if ALL_IF_ANY not in wanted:
            raise InputError(
                f"--keep: {raw.place.origin} is sparse data, with no columns to copy; join by `row`"
            )
        return RawColumns(numbers, {})
    fields = (raw if isinstance(raw, Table) else raw.as_table()).fields
    if not any(one.strip().casefold() in (ALL, ALL_IF_ANY) for one in wanted):
        index = FieldIndex(fields)
        fields = [field for one in wanted for field in _copied_fields(index, one)]
    readable = [field for field in fields if not field.unreadable and field.objects is None]
    return RawColumns(numbers, {field.name: field.texts() for field in readable})


def find_fields(index: FieldIndex, wanted: str, flag: str) -> list[Field]:
    """Return the columns that one value of `flag` names: one name, or names and numbers separated by commas."""
    references = [wanted] if index.named(wanted) else wanted.split(",")  # A name may hold a comma.
    try:
        return [index.require(flag.removeprefix("--"), reference.strip()) for reference in references]
    except SettingError as error:
        raise InputError(f"{flag}: {error.problem}") from None


def _copied_fields(index: FieldIndex, wanted: str) -> list[Field]:
    fields = find_fields(index, wanted, "--keep")
    for field in fields:
        contents = field.unreadable if field.objects is None else field.objects.plural
        if contents:
            raise InputError(f"--keep: {field.title} holds {contents}, which CSV cannot")
    return fields
