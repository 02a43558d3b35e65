"""The result of a sweep, or of merging journals."""

from functools import cached_property
from typing import Any, Self

from msgspec import Struct, structs

from kernelcli.config.paths import with_file_names
from kernelcli.datasets.dataset import content_hash
from kernelcli.experiment.baseline import with_headline_baseline
from kernelcli.experiment.training import TrainingRun
from kernelcli.metrics import Metrics, merit
from kernelcli.models import TrainedModel
from kernelcli.significance import against_best, is_tie
from kernelcli.solvers.budget import worst_status
from kernelcli.sweep.records import Record
from kernelcli.sweep.runs import over_seeds, test_ratio
from kernelcli.sweep.settings import candidate_text, outline
from kernelcli.sweep.shards import keys_hash


class NestedScores(Struct, frozen=True):
    """The score of the whole search, on rows that took no part in it."""

    metrics: Metrics
    deviations: Metrics
    choices: list[dict[str, Any]]  # The settings that each outer fold chose.
    scores: list[float | None]
    status: str

    @classmethod
    def of(cls, records: list[Record], metric: str) -> Self:
        """From the nested record of each seed."""
        mean = over_seeds(records, "cv")[0]
        choices = [choice for record in records for choice in record.choices]
        scores = [score for one in records for score in one.folds.get(metric) or [None] * len(one.choices)]
        return cls(mean.metrics["cv"], mean.metrics["cv_std"], choices, scores, mean.status)


def nested_key(cells: list[Record], metric: str) -> str:
    return content_hash("nested", keys_hash(cells), metric)


class Standings(Struct, frozen=True, kw_only=True, dict=True):
    records: list[Record]  # Best first.
    metric: str
    split: str = "cv"  # Which scores they are ranked by.
    n_computed: int = 0
    n_resumed: int = 0
    refit: TrainingRun | None = None
    nested: NestedScores | None = None
    has_failed_step: bool = False  # Whether the refit or the nested score failed.
    seconds: dict[str, float] = {}

    @property
    def is_search(self) -> bool:
        return all(record.searched for record in self.records)

    @cached_property
    def kernel_leaders(self) -> dict[str, int]:
        """The rank of each kernel's best cell. A search tells learned kernels from plain ones."""
        name_of = candidate_text if any(record.searched for record in self.records) else outline
        leaders: dict[str, int] = {}
        for rank, record in enumerate(self.records, 1):
            leaders.setdefault(name_of(record.config["kernel"]), rank)
        return leaders

    def leading_ranks(self, most: int) -> list[int]:
        """Those worth a short list. A search's first cells are mostly one kernel, so each kernel gets a line."""
        ranks = self.kernel_leaders.values() if self.is_search else range(1, len(self.records) + 1)
        return list(ranks)[:most]

    def score(self, record: Record) -> float | None:
        return record.score(self.metric, self.split)

    def score_std(self, record: Record) -> float | None:
        return record.score(self.metric, f"{self.split}_std")

    def is_ahead(self, record: Record, other: Record) -> bool:
        own, theirs = self.score(record), self.score(other)
        return own is not None and theirs is not None and merit(self.metric, own) > merit(self.metric, theirs)

    def baseline(self, record: Record) -> float | None:
        return record.score(self.metric, f"baseline_{self.split}")

    def fold_scores(self, record: Record) -> list[float]:
        return list(record.fold_scores(self.metric, self.split).values())

    @cached_property
    def p_values(self) -> list[float | None]:
        """Of each record against the best. None where the two have too few folds in common."""
        ratio = test_ratio(self.best, self.split) if self.best else None
        scores = [record.fold_scores(self.metric, self.split) for record in self.records]
        if ratio is None or len(scores[0]) < 2:
            return [None] * len(scores)
        # A grid has so many cells that Holm's correction would tie the worst with the best.
        return against_best(scores, 0, ratio, adjusted=False)

    @property
    def n_tied(self) -> int | None:
        """The other records that tie with the best; None if none could be tested."""
        verdicts = [is_tie(p) for p in self.p_values[1:] if p is not None]
        return verdicts.count(True) if verdicts else None

    @property
    def best(self) -> Record | None:
        return self.records[0] if self.records and self.score(self.records[0]) is not None else None

    def model_to_keep(self) -> TrainedModel | None:
        """The refit, with the config and the scores of the best cell."""
        if self.refit is None or self.best is None:
            return None
        model = self.refit.model_to_keep()
        metrics = (
            self.refit.metrics | self.best.metrics | ({"nested": self.nested.metrics} if self.nested else {})
        )
        provenance = structs.replace(
            model.provenance,
            config=with_file_names(self.best.stamped_config()),
            metrics=with_headline_baseline(metrics),
        )
        return structs.replace(model, provenance=provenance)

    @property
    def status(self) -> str:
        """A search answers only for the cell that it chose."""
        if self.has_failed_step:
            return "failed"
        cells = (record for place, record in enumerate(self.records) if not (place and record.searched))
        return worst_status(part.status for part in (*cells, self.refit, self.nested) if part)
