"""A whole sweep: check every cell, score those that the journal lacks, rank them, and refit the best."""

import math
import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from msgspec import structs

from kernelcli import backends
from kernelcli.config import Config
from kernelcli.datasets import CvSpec, Data, Dataset, make_folds
from kernelcli.errors import GpuError, InputError, SettingError, gpu_errors, out_of_memory, warn
from kernelcli.experiment.baseline import Baseline, in_words
from kernelcli.experiment.folds import cross_validate
from kernelcli.experiment.training import Stages, TrainingRun, run
from kernelcli.metrics import OF_LABELS, OF_THE_POSITIVE, by_fold, pooled
from kernelcli.resources import Resources, until
from kernelcli.solvers.budget import no_progress, worst_status
from kernelcli.sweep.auto.scoring import search_kernels
from kernelcli.sweep.auto.search import budget_of, rows_to_search
from kernelcli.sweep.chains import refused
from kernelcli.sweep.executors import Executor
from kernelcli.sweep.feasibility import largest_training_set, memory_refusals
from kernelcli.sweep.grid import Cell, warn_of_edges
from kernelcli.sweep.grouping import group_cells
from kernelcli.sweep.keys import data_key
from kernelcli.sweep.ledger import Ledger
from kernelcli.sweep.loader import Loader
from kernelcli.sweep.ranking import ranked
from kernelcli.sweep.records import Kind, Record, blank_record
from kernelcli.sweep.settings import settings_text
from kernelcli.sweep.shards import shard_of
from kernelcli.sweep.standings import NestedScores, Standings, nested_key

OTHER_COSTS = "differs between them, and each would be scored by its own, so that the lowest costs win"

_LEAST_REFIT_SECONDS = 5


class Search:
    def __init__(
        self,
        cells: list[Cell],
        resources: Resources,
        ledger: Ledger,
        stages: Stages,
        keep: list[str] | None = None,
    ) -> None:
        """`keep` names input columns to copy."""
        backends.warn_if_not_as_expected()
        started = time.perf_counter()
        self.resources = resources
        self.ledger = ledger
        self.stages = stages
        cells, self.data = Loader(resources, keep).load(cells)
        self.metric = common_metric(cells, self.data)
        self.cells = [
            structs.replace(cell, config=structs.replace(cell.config, metric=self.metric)) for cell in cells
        ]
        if len({cell.config.seed for cell in cells}) > 1:
            warn(
                "the seed is swept, so the best cell is also the luckiest; to average over deals of the folds, "
                "use cv.repeats, or run `kernelcli report` on a journal"
            )
        if len({cell.config.dataset.train for cell in cells}) > 1:
            warn(
                "the data is swept, so the best cell is also on the easiest; `kernelcli compare` ranks within each"
            )
        self._refusals: list[InputError | None] = []  # For each cell, why memory rules it out.
        self._has_failed_step = False
        self.load_seconds = time.perf_counter() - started

    def completed_tree(self, config: Config) -> dict[str, Any]:
        """The sweep's own config as plain data, with the choices that all its cells share.

        A key that was chosen differently for different cells is left out, so that a rerun chooses it again.
        """
        each = [cell.config.choices for cell in self.cells]
        shared = [choice for choice in each[0] if all(choice in own for own in each)]
        if self.cells[0].search:  # It tries the scalings itself, unless the config states one.
            shared = [choice for choice in shared if choice.key != "dataset.scale"]
        tree = config.with_choices(shared).tree()
        varied = {choice.key for own in each for choice in own if choice not in shared}
        for key in varied:
            if key.startswith("model."):
                tree["model"].pop(key.removeprefix("model."), None)
        return tree

    def run(
        self,
        execute: Executor,
        *,
        shard: tuple[int, int] | None,
        outer_folds: int | None,
        wants_model: bool = False,
        wants_rows: bool = False,
    ) -> Standings:
        """With `wants_rows`, the refit has each row's held-out prediction, as intervals need too."""
        started = time.perf_counter()
        if outer_folds and (shard or any(data is not self.data[0] for data in self.data)):
            problem = "needs every cell, on the same rows: no --shard, and no swept data or seed"
            raise SettingError("sweep.nested", problem)
        if outer_folds:
            self._check_inner_folds(outer_folds)
        if shard and self.cells[0].search:
            raise InputError(
                "--shard: each step of --kernel auto depends on the last; use --scheduler to spread it"
            )
        rows = [data.train for data in self.data]
        # Any cell may win, so each must have room for the refit. A shard makes none.
        self._refusals = memory_refusals(self.cells, self._largest_folds() if shard else rows, self.resources)
        records, origins = self._score(rows, execute, "cell", "sweeping", shard)
        if any(record.status == "converged" and not record.folds for record in records):
            warn("the journal's older cells hold no fold scores, so they cannot be tested for ties")
        counts: dict[str, Any] = {"n_computed": self.ledger.n_computed, "n_resumed": self.ledger.n_resumed}
        standings = Standings(records=records, metric=self.metric, **counts)
        if standings.records and not standings.best and standings.status == "converged":
            warn(f"these folds leave {self.metric} undefined, so no cell is best; choose another --metric")
        refit = nested = None
        if (best := standings.best) and not shard:
            cell, data = origins[best.key]
            config = cell.config
            if not best.searched:
                warn_of_edges(cell, self.cells)
            _warn_of_unranked_cut(best, self.metric)
            baseline = Baseline(in_words(config.model, data.train), best.metrics["baseline_cv"])
            baseline.warn_unless_beaten("the best cell", self.metric, standings.score(best), "cv")
            with self._keeping_the_ranking("the refit of the best cell"):
                is_needed = wants_model or wants_rows or data.test is not None
                refit = self._refit(best, config, data, is_needed, wants_rows)
        if outer_folds and standings.best:
            with self._keeping_the_ranking("the nested score"):
                nested = self._nested(outer_folds, execute, records)
        seconds = {"load": self.load_seconds, "fit": time.perf_counter() - started}
        return structs.replace(
            standings, refit=refit, nested=nested, seconds=seconds, has_failed_step=self._has_failed_step
        )

    def _refit(
        self, best: Record, config: Config, data: Data, is_needed: bool, with_folds: bool
    ) -> TrainingRun | None:
        """After a search, a refit that nothing needs may take only as long as the search was given."""
        seconds, expected = math.inf, 0.0
        if not is_needed and (search := self.cells[0].search):
            seconds = max(budget_of(search), _LEAST_REFIT_SECONDS)
            # A factorisation cannot be stopped, so its time is estimated. It grows at least as the rows squared.
            if config.model.least_memory(n_rows := len(data.train)) and not config.approximation:
                growth = (n_rows / rows_to_search(config, search, n_rows)) ** 2
                expected = best.seconds / max(len(best.fold_ids), 1) * growth
        if expected <= seconds:
            with until(time.monotonic() + seconds):
                return run(
                    config,
                    self.resources,
                    stages=self.stages,
                    load=lambda completed: (completed, data),
                    with_folds=with_folds,
                )
        warn(f"the refit on all rows takes over {seconds:g} s, so it is left out; --save would wait for it")
        return None

    @contextmanager
    def _keeping_the_ranking(self, step: str) -> Iterator[None]:
        """A step that fails after the cells are ranked is reported, and the sweep goes on without it."""
        try:
            with gpu_errors():
                yield
        except (InputError, GpuError, MemoryError) as error:
            self._has_failed_step = True
            warn(f"{step} failed: {out_of_memory(error) if isinstance(error, MemoryError) else error}")

    def _largest_folds(self) -> list[Dataset]:
        """For each cell, the most rows that any of its folds trains on."""

        @cache
        def largest(rows: Dataset, cv: CvSpec, seed: int) -> Dataset:
            return largest_training_set(rows, make_folds(rows, cv, seed))

        pairs = zip(self.cells, self.data, strict=True)
        return [largest(data.train, cell.config.cv, cell.config.seed) for cell, data in pairs]

    def _score(
        self, rows: list[Dataset], execute: Executor, kind: Kind, stage: str, shard: tuple[int, int] | None
    ) -> tuple[list[Record], dict[str, tuple[Cell, Data]]]:
        """Each cell on its own `rows`, best first. Also gives the cell and the data of each record's key."""
        if self.cells[0].search:
            progress = self.stages("searching" if kind == "cell" else stage)
            bases = [cell for cell, refusal in zip(self.cells, self._refusals, strict=True) if not refusal]
            found = search_kernels(
                bases, self.data[0], rows[0], kind, self.ledger, execute, self.resources, progress
            )
            return [record for _, record in found], {
                record.key: (cell, self.data[0]) for cell, record in found
            }
        hashes = {dataset: data_key(dataset) for dataset in dict.fromkeys(rows)}
        origins: dict[str, tuple[Cell, Data]] = {}
        distinct: list[tuple[Config, Record]] = []
        for place, cell in enumerate(self.cells):
            blank = blank_record(kind, cell.config, hashes[rows[place]], cell.settings, self.data[place])
            if blank.key not in origins:
                origins[blank.key] = cell, self.data[place]
                distinct.append((cell.config, refused(blank, self._refusals[place])))
        groups = shard_of(group_cells(distinct), *shard) if shard else group_cells(distinct)
        waiting = sum(not self.ledger.known(blank.key) for group in groups for _, blank in group)
        before = self.ledger.n_computed
        progress = self.stages(stage)

        def listen(record: Record, is_new: bool) -> None:
            if is_new:
                progress((self.ledger.n_computed - before) / waiting)
            if is_new and record.status != "converged":
                cause = f": {record.error}" if record.error else ""
                warn(f"{settings_text(record.settings)}: {record.status}{cause}")

        records = self.ledger.score(
            groups, {key: dataset for dataset, key in hashes.items()}, execute, listen
        )
        return ranked(records, self.metric), origins

    def _check_inner_folds(self, outer_folds: int) -> None:
        """Now, so that no sweep is run for nothing."""
        rows = self.data[0].train.without_features()
        first = self.cells[0].config
        specs = {cell.config.cv for cell in self.cells if cell.config.cv}
        for fold in make_folds(rows, first.inner_cv(outer_folds), first.seed):
            inner = rows.take(fold.train)
            try:
                for cv in specs:
                    make_folds(inner, cv, first.seed)
            except InputError as error:
                problem = (
                    f"outer fold {fold.number} trains on {len(inner):,} rows, too few for its inner folds"
                )
                raise SettingError("sweep.nested", f"{problem} ({error})") from None

    def _nested(self, outer_folds: int, execute: Executor, cells: list[Record]) -> NestedScores:
        rows = self.data[0].train
        first = self.cells[0].config
        outer = first.inner_cv(outer_folds)
        choices = []
        results = []
        for fold in make_folds(rows, outer, first.seed):
            inner = [rows.take(fold.train)] * len(self.cells)
            stage = f"outer fold {fold.number} of {outer_folds}"
            records, origins = self._score(inner, execute, "inner", stage, shard=None)
            choices.append(records[0].settings)
            results += cross_validate(
                origins[records[0].key][0].config, rows, [fold], self.resources, no_progress
            )
        each = [result.scores for result in results]
        scores, deviations = pooled(each)
        record = structs.replace(
            blank_record("nested", structs.replace(first, cv=outer), cells[0].data, {}, self.data[0]),
            key=nested_key(cells, self.metric),
            status=worst_status(result.status for result in results),
            metrics={"cv": scores.metrics, "cv_std": deviations},
            folds=by_fold(each, deviations) | {self.metric: [one.metrics[self.metric] for one in each]},
            choices=choices,
        )
        known = self.ledger.known(record.key)
        if known is None or known.folds != record.folds:
            self.ledger.keep(record)
        return NestedScores.of([record], self.metric)


def _warn_of_unranked_cut(best: Record, metric: str) -> None:
    """In `one_class`, nu sets the share of rows that are flagged."""
    inliers = best.score("inlier_share")
    if inliers is not None and "model.nu" in best.settings and metric not in OF_LABELS:
        warn(
            f"the best cell flags {1 - inliers:.0%} of the rows, since {metric} ignores where nu puts the cut; "
            "to choose the cut too, rank by --metric f1"
        )


def common_metric(cells: Sequence[Cell], loaded: Sequence[Data]) -> str:
    metrics = {cell.config.metric_for(data.train.classes) for cell, data in zip(cells, loaded, strict=True)}
    if "inlier_share" in metrics:
        problem = "ranking one_class needs labels that mark the outliers; name theirs in dataset.anomaly"
        raise SettingError("model", problem)
    if any(data.layout.anomaly and len(np.unique(np.asarray(data.train.y))) < 2 for data in loaded):
        problem = "ranking one_class needs both anomalies and normal rows among the training rows"
        raise SettingError("dataset.anomaly", f"{problem}; to score on a test file alone, use `train`")
    if metrics == {"accuracy", "balanced_accuracy"}:  # Only some of the swept data sets have unequal classes.
        metrics.remove("accuracy")
    if len(metrics) > 1:
        raise SettingError("metric", "the swept models have no metric in common; sweep them apart")
    metric = str(metrics.pop())
    if len({yardstick(cell.config, metric) for cell in cells}) > 1:
        raise SettingError(
            "model.costs", f"{OTHER_COSTS}; rank by another --metric, or sweep model.threshold"
        )
    if (
        metric in OF_THE_POSITIVE
        and len({(tuple(data.train.classes or ()), data.layout.anomaly) for data in loaded}) > 1
    ):
        warn(f"the cells differ in their classes or in which is positive, so their {metric} does not compare")
    return metric


def yardstick(config: Config, metric: str) -> Hashable:
    """Equal for two configs whose scores by this metric mean the same."""
    return frozenset((getattr(config.model, "costs", None) or {}).items()) if metric == "cost" else None
