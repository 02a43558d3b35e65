"""The result of a sweep, or of merging journals."""

from msgspec import Struct

from kernelcli.experiment.training import TrainingRun
from kernelcli.metrics import Metrics
from kernelcli.solvers.budget import worst_status
from kernelcli.sweep.records import Record


class NestedScores(Struct, frozen=True):
    """The score of the whole search, on rows that took no part in it."""

    metrics: Metrics
    deviations: Metrics
    choices: list[Record]  # The cell that each outer fold chose.
    scores: list[float | None]
    status: str


class Standings(Struct, frozen=True, kw_only=True):
    records: list[Record]  # Best first.
    metric: str
    split: str = "cv"  # Which scores they are ranked by.
    n_computed: int = 0
    n_resumed: int = 0
    refit: TrainingRun | None = None
    nested: NestedScores | None = None
    seconds: dict[str, float] = {}

    def score(self, record: Record) -> float | None:
        return record.score(self.metric, self.split)

    def score_std(self, record: Record) -> float | None:
        return record.score(self.metric, "cv_std")

    @property
    def best(self) -> Record | None:
        return self.records[0] if self.records and self.score(self.records[0]) is not None else None

    @property
    def status(self) -> str:
        return worst_status(part.status for part in (*self.records, self.refit, self.nested) if part)
