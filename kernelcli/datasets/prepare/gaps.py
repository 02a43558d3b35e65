"""Rows with a missing target or a missing feature."""

import numpy as np

from kernelcli.arrays import Floats, Ints, Matrix, is_sparse
from kernelcli.datasets.cells import Place
from kernelcli.datasets.dataset import Dataset
from kernelcli.errors import InputError, warn
from kernelcli.wording import counted, listed, quoted


def is_all_finite(x: Matrix) -> bool:
    """Needs no array as large as `x`."""
    values = x.data if is_sparse(x) else x
    with np.errstate(all="ignore"):  # The sum settles it in one pass, unless it overflows.
        return bool(np.isfinite(values.sum()) or (np.isfinite(values.min()) and np.isfinite(values.max())))


def _locate_gaps(x: Matrix) -> tuple[Ints, Ints]:
    if not is_sparse(x):
        rows, columns = np.nonzero(~np.isfinite(x))
        return rows, columns
    entries = np.flatnonzero(~np.isfinite(x.data))
    return np.searchsorted(x.indptr, entries, side="right") - 1, x.indices[entries]


def incomplete_columns(x: Matrix, weights: Floats | None) -> list[int]:
    """The columns that lack a value in some row whose weight is above 0."""
    rows, columns = _locate_gaps(x)
    return sorted(set((columns if weights is None else columns[weights[rows] > 0]).tolist()))


def drop_unlabelled_rows(dataset: Dataset, place: Place) -> Dataset:
    if dataset.y is None:
        return dataset
    absent = np.isnan(dataset.y) if dataset.classes is None else dataset.y < 0
    if not absent.any():
        return dataset
    target = quoted(dataset.layout.target or "")
    if absent.all():
        problem = f"no rows have a value for the target {target}"
        raise InputError(f"{place.origin}: {problem}; choose another target")
    first = dataset.row_numbers[absent.argmax()]
    warn(f"{place.origin}: dropped {counted(int(absent.sum()), 'row')} with no {target}, first row {first}")
    return dataset.take(np.flatnonzero(~absent))


def refuse_gaps(dataset: Dataset, place: Place, advice: str) -> None:
    if not is_all_finite(dataset.x):
        row, column = (int(places[0]) for places in _locate_gaps(dataset.x))
        problem = "missing (NaN)" if np.isnan(dataset.x[row, column]) else "infinite"
        where = f"{place.row(dataset.row_numbers[row] - 1)}, {dataset.layout.column_title(column)}"
        raise InputError(f"{where}: the value is {problem}; correct it, {advice}")


def settle_gaps(
    dataset: Dataset, place: Place, *, is_training: bool, may_drop: bool = True
) -> tuple[Dataset, list[int]]:
    """Apply the `missing` rule. Also gives the columns that are left with gaps to impute."""
    x = dataset.x
    if is_all_finite(x):
        return dataset, []
    if dataset.layout.missing == "error":
        refuse_gaps(dataset, place, "or set dataset.missing to indicate, impute or drop")
    rows, columns = _locate_gaps(x)
    values = x.data if is_sparse(x) else x
    infinite = np.isinf(values)
    kind = "missing or infinite value" if infinite.any() else "missing value"
    values[infinite] = np.nan
    gappy = sorted(set(columns.tolist()))
    found = f"{counted(len(rows), kind)} in {listed(map(dataset.layout.column_name, gappy))}"
    if dataset.layout.missing == "drop" and may_drop:
        complete = np.flatnonzero(np.bincount(rows, minlength=len(dataset)) == 0)
        if not len(complete):
            raise InputError(f"{place.origin}: no rows are complete ({found}); set dataset.missing to impute")
        warn(f"{place.origin}: dropped {counted(len(dataset) - len(complete), 'row')} for {found}")
        return dataset.take(complete), []
    # A model learns what a missing value means only in the columns where training rows lacked one.
    is_learned = dataset.layout.missing == "indicate" and (
        is_training or set(gappy) <= set(dataset.layout.gaps)
    )
    if infinite.any() or not is_learned:
        warn(f"{place.origin}: {found} will be imputed from the training rows (see dataset.missing)")
    return dataset, gappy
