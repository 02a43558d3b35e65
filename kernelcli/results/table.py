"""The results table: one row for each data set, method and setting, with its score on every fold."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

from msgspec import Struct, structs

from kernelcli.config import Choice
from kernelcli.config.paths import with_file_names
from kernelcli.evaluation.baseline import with_headline_baseline
from kernelcli.evaluation.significance import against_best, is_tie
from kernelcli.experiment.training import TrainingRun
from kernelcli.models import TrainedModel
from kernelcli.results.data_sets import grouped
from kernelcli.results.ranking import ranked
from kernelcli.results.result import Result
from kernelcli.results.settings import candidate_text, outline, settings_order
from kernelcli.solvers.budget import worst_status


class Row(Result, frozen=True, kw_only=True):
    """A result in the table, with the metric and split that it is scored by."""

    dataset: str = ""
    method: str = ""
    metric: str = ""  # Empty if nothing was scored.
    split: str = "cv"
    # The settings that were used: one set, or one for each outer fold.
    choices: Sequence[dict[str, Any]] = ()
    # The rest compare it with the other rows of its data set.
    rank: int = 1  # It is 0 in a table that is not ranked.
    is_best: bool = False
    p_value: float | None = None  # None if it has too few folds in common with the best.

    @classmethod
    def of(cls, result: Result, **labels: Any) -> Self:
        return cls(**structs.asdict(result), **labels)

    @property
    def score(self) -> float | None:
        return self.value(self.metric, self.split)

    @property
    def score_std(self) -> float | None:
        return self.value(self.metric, f"{self.split}_std")

    @property
    def baseline(self) -> float | None:
        return self.value(self.metric, f"baseline_{self.split}")

    @property
    def fold_scores(self) -> dict[str, float]:
        return self.values_by_fold(self.metric, self.split)

    @property
    def tied_with_best(self) -> bool | None:
        """Whether it is the best or ties with it; None if it could not be tested."""
        return self.is_best or is_tie(self.p_value)

    @property
    def test_ratio(self) -> float | None:
        """The number of held-out rows divided by that of training rows, if that is known."""
        if self.split.endswith("cv"):
            return self.folds.test_ratio
        share = self.config["dataset"].get("test_size")
        return share / (1 - share) if share and self.split.endswith("test") else None


def tested_against(rows: Sequence[Row], best: int, *, adjusted: bool) -> list[Row]:
    """Return the rows with their p-values against `rows[best]`, `adjusted` by Holm's method or not."""
    scores: list[Any] = [{} if row.score is None else row.fold_scores for row in rows]
    ratio = rows[best].test_ratio
    p_values: list[float | None] = [None] * len(rows)
    if ratio is not None and len(scores[best]) > 1:
        p_values = against_best(scores, best, ratio, adjusted=adjusted)
    return [structs.replace(row, p_value=p_values[at], is_best=at == best) for at, row in enumerate(rows)]


def ranked_rows(results: Sequence[Result], metric: str, split: str = "cv", dataset: str = "") -> list[Row]:
    """Return the results on one data set as rows, best first, each tested against the best."""
    rows = [
        Row.of(result, dataset=dataset, metric=metric, split=split, choices=[result.settings], rank=rank)
        for rank, result in enumerate(ranked(results, metric, split), 1)
    ]
    if not rows or rows[0].score is None:
        return rows
    # A grid has so many trials that Holm's correction would tie the worst with the best.
    return tested_against(rows, 0, adjusted=False)


def unranked_rows(results: Sequence[Result], metric: str) -> list[Row]:
    """Return results that have only training scores as rows, in order of their settings.

    Such a score rises as a model memorises its rows, so no row is called best.
    """
    rows = [Row.of(one, metric=metric, split="train", choices=[one.settings], rank=0) for one in results]
    return sorted(rows, key=lambda row: settings_order(row.settings))


class ResultsTable(Struct, frozen=True, kw_only=True, dict=True):
    """The outcome of `sweep`, `compare` or `report`.

    The rows are either trials, ranked within each data set, or the nested scores of methods. A table of trials
    on one data set is shown as a ranking. Any other is shown by data set and method; see `compare_methods`.
    """

    rows: list[Row]
    metric: str = ""  # For a table of one data set. With several, each row states its own.
    is_nested: bool = False  # Whether each row is a method that was tuned anew in every outer fold.
    n_computed: int = 0
    n_resumed: int = 0
    seconds: dict[str, float] = {}  # By stage; empty if the table was read from journals.
    defaults: dict[str, list[Choice]] = {}  # The keys that were chosen from each data set of a comparison.
    # A sweep adds the nested score of its whole search, and its best trial refitted on all training rows.
    nested: Row | None = None
    refit: TrainingRun | None = None
    has_failed_step: bool = False  # Whether the refit or the nested score failed.

    @cached_property
    def by_dataset(self) -> dict[str, list[Row]]:
        return grouped(self.rows, lambda row: row.dataset)

    @property
    def is_comparison(self) -> bool:
        return self.is_nested or len(self.by_dataset) > 1

    @property
    def is_ranked(self) -> bool:
        """Whether the rows have ranks, which those of a sweep without folds lack."""
        return all(row.rank for row in self.rows)

    def in_order_of_settings(self) -> list[Row]:
        return sorted(self.rows, key=lambda row: settings_order(row.settings))

    @property
    def split(self) -> str:
        """The split that the rows' scores are on."""
        return self.rows[0].split if self.rows else "cv"

    @property
    def status(self) -> str:
        """The worst status of any part. Of the trials of `--kernel auto`, only the chosen one counts."""
        if self.has_failed_step:
            return "failed"
        rows = [row for row in self.rows if row.rank == 1 or not row.is_from_auto]
        statuses = [part.status for part in (*rows, self.refit, self.nested) if part]
        return worst_status(status for status in statuses if status != "incomplete")

    # The members below describe a ranking, so they apply to the trials of one data set.

    @property
    def best(self) -> Row | None:
        return self.rows[0] if self.rows and self.rows[0].is_best else None

    @property
    def n_tied(self) -> int | None:
        """The number of other rows that tie with the best; None if none could be tested."""
        verdicts = [row.tied_with_best for row in self.rows[1:] if row.p_value is not None]
        return verdicts.count(True) if verdicts else None

    @property
    def is_from_auto(self) -> bool:
        return all(row.is_from_auto for row in self.rows)

    def model_to_keep(self) -> TrainedModel | None:
        """Return the refit's model, with the config and the scores of the best trial as its provenance."""
        if self.refit is None or self.best is None:
            return None
        model = self.refit.model_to_keep()
        metrics = self.refit.metrics | self.best.metrics
        if self.nested:
            metrics["nested"] = self.nested.metrics["cv"]
        provenance = structs.replace(
            model.provenance,
            config=with_file_names(self.best.stamped_config()),
            metrics=with_headline_baseline(metrics),
        )
        return structs.replace(model, provenance=provenance)

    @cached_property
    def best_of_each_kernel(self) -> dict[str, Row]:
        """Each kernel's best row, by the kernel's name. After `auto`, a learned kernel differs from a plain one."""
        name_of = candidate_text if any(row.is_from_auto for row in self.rows) else outline
        leaders: dict[str, Row] = {}
        for row in self.rows:
            leaders.setdefault(name_of(row.config["kernel"]), row)
        return leaders

    def leading_rows(self, most: int) -> list[Row]:
        """Return the rows for a short list.

        The first trials of `auto` are mostly of one kernel, so there the list has each kernel's best.
        """
        rows = list(self.best_of_each_kernel.values()) if self.is_from_auto else self.rows
        return rows[:most]
