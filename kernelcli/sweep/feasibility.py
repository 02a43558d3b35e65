"""Which cells the memory budget rules out. It is known from the rows alone, before any cell is scored."""

from collections.abc import Sequence

from kernelcli.datasets import Dataset, Fold
from kernelcli.errors import InputError, warn
from kernelcli.experiment.memory import check_room_to_fit
from kernelcli.resources import Resources
from kernelcli.sweep.grid import Cell
from kernelcli.sweep.settings import settings_text


def memory_refusals(
    cells: Sequence[Cell], rows: Sequence[Dataset], resources: Resources
) -> list[InputError | None]:
    """For each cell, why it cannot be fitted on its `rows`, or None. If no cell can be, the first cause is raised."""
    refusals: list[InputError | None] = []
    passed_over = []
    for cell, own in zip(cells, rows, strict=True):
        try:
            check_room_to_fit(cell.config, own, resources)
            refusals.append(None)
        except InputError as error:
            refusals.append(error)
            if cell.search:  # A grid reports the cell with its record, but a search makes none of it.
                passed_over.append(f"the search passed over {settings_text(cell.settings)}: {error}")
    if refusals[0] and all(refusals):
        raise refusals[0]
    for message in passed_over:
        warn(message)
    return refusals


def largest_training_set(rows: Dataset, folds: Sequence[Fold]) -> Dataset:
    return rows.take(max(folds, key=lambda fold: fold.n_train).train)
