"""A sweep's cells as fitted models, for pictures. The sweep itself keeps only their scores."""

from collections.abc import Hashable, Iterable, Iterator

from msgspec import Struct

from kernelcli.experiment.folds import fit_whole
from kernelcli.experiment.preparation import Prepared, prepare
from kernelcli.learning.remembering import remembering
from kernelcli.learning.result import Learning
from kernelcli.models import TrainedModel
from kernelcli.results.table import Row
from kernelcli.running.trial import Trial
from kernelcli.system.errors import InputError, collect_warnings
from kernelcli.system.resources import Resources


class Cell(Struct, frozen=True):
    """A row of a sweep's table, with its model fitted on all the training rows. A fit that failed has none."""

    row: Row
    prepared: Prepared | None = None
    model: TrainedModel | None = None


class Cells(Struct, frozen=True):
    """The trials of a sweep, by the keys of their results."""

    trials: dict[str, Trial]
    resources: Resources
    learned: dict[Hashable, Learning]  # What the sweep and earlier pictures have learned.

    def fitted(self, rows: Iterable[Row]) -> Iterator[Cell]:
        """Yield the cell of each of these rows, fitting it only when it is asked for."""
        return map(self._fit, rows)

    def _fit(self, row: Row) -> Cell:
        if row.status == "failed":
            return Cell(row)
        trial = self.trials[row.key]
        try:
            # The sweep has already given the warnings.
            with collect_warnings(), remembering(self.learned):
                prepared = prepare(trial.config, trial.data.train, self.resources)
                return Cell(row, prepared, fit_whole(trial.config, prepared, self.resources))
        except InputError:
            return Cell(row)
