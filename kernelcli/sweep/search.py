"""A whole sweep: check every cell, score those that the journal lacks, rank them, and refit the best."""

import json
import time
from collections.abc import Iterable
from typing import Any

from msgspec import structs

from kernelcli import backends
from kernelcli.config import Config
from kernelcli.datasets import CvSpec, Data, Dataset, make_folds, warn_of_unscaled_ranges
from kernelcli.errors import SettingError, warn
from kernelcli.experiment.folds import cross_validate
from kernelcli.experiment.preparation import load_data, prepare
from kernelcli.experiment.training import Stages, run
from kernelcli.metrics import pooled
from kernelcli.resources import Resources
from kernelcli.schema import to_tree
from kernelcli.solvers.budget import no_progress, worst_status
from kernelcli.sweep.chains import Chain
from kernelcli.sweep.executors import Executor
from kernelcli.sweep.grid import Cell, warn_of_edges
from kernelcli.sweep.grouping import group_cells, shard_of
from kernelcli.sweep.journal import append, read_journal
from kernelcli.sweep.records import Kind, Record, blank_record, data_key, ranked
from kernelcli.sweep.settings import settings_text
from kernelcli.sweep.standings import NestedScores, Standings

_OUTCOME = ("status", "error", "metrics", "seconds")  # What a resumed cell takes from the journal.


class Search:
    def __init__(self, cells: list[Cell], resources: Resources, journal: str | None, stages: Stages) -> None:
        backends.warn_if_not_as_expected()
        started = time.perf_counter()
        self.resources = resources
        self.journal = journal
        self.stages = stages
        journalled = read_journal(journal, missing_ok=True) if journal else []
        self.known = {record.key: record for record in journalled}
        self.data = self._load(cells)
        self.metric = _common_metric(cells, self.data)
        self.cells = [
            structs.replace(
                cell, config=structs.replace(cell.config.suited_to(data.layout), metric=self.metric)
            )
            for cell, data in zip(cells, self.data, strict=True)
        ]
        self.load_seconds = time.perf_counter() - started

    def _load(self, cells: list[Cell]) -> list[Data]:
        """Each cell's data. The cell is checked against it now, so that a mistake costs no time."""
        loaded: dict[str, Data] = {}
        checked: dict[str, Any] = {}
        of_each_cell = []
        for cell in cells:
            config = cell.config
            source = to_tree(structs.replace(config.dataset, scale="none"))
            key = json.dumps(
                [source, config.seed, config.model.data_task, config.kernel.row_form, config.needs.reading]
            )
            data = loaded[key] = loaded.get(key) or _once(load_data(config), loaded.values())
            of_each_cell.append(data)
            if (view := f"{key}{config.dataset.scale}") not in checked:
                checked[view] = prepare(config, data.train, self.resources)
                warn_of_unscaled_ranges(checked[view].x, checked[view].preprocessor)
            checked[view].check(config)
        return of_each_cell

    def run(
        self, execute: Executor, *, shard: tuple[int, int] | None, outer_folds: int | None, retry: bool
    ) -> Standings:
        started = time.perf_counter()
        if retry:
            self.known = {key: record for key, record in self.known.items() if record.status == "converged"}
        if outer_folds and (shard or any(data is not self.data[0] for data in self.data)):
            problem = "needs every cell, on the same rows: no --shard, and no swept data or seed"
            raise SettingError("sweep.nested", problem)
        rows = [data.train for data in self.data]
        standings, places = self._score(rows, execute, "cell", "sweeping", shard)
        if standings.records and not standings.best and standings.status == "converged":
            warn(f"these folds leave {self.metric} undefined, so no cell is best; choose another --metric")
        refit = None
        if standings.best and not shard:
            place = places[standings.best.key]
            warn_of_edges(self.cells[place], self.cells)
            config = structs.replace(self.cells[place].config, cv=None)
            refit = run(config, self.resources, stages=self.stages, data=self.data[place])
        nested = self._nested(outer_folds, execute) if outer_folds and standings.best else None
        seconds = {"load": self.load_seconds, "fit": time.perf_counter() - started}
        return structs.replace(standings, refit=refit, nested=nested, seconds=seconds)

    def _score(
        self, rows: list[Dataset], execute: Executor, kind: Kind, stage: str, shard: tuple[int, int] | None
    ) -> tuple[Standings, dict[str, int]]:
        """Each cell on its own `rows`. Also gives the place in `cells` of each record's key."""
        hashes = {dataset: data_key(dataset) for dataset in dict.fromkeys(rows)}
        datasets = {key: dataset for dataset, key in hashes.items()}
        places: dict[str, int] = {}
        distinct: list[tuple[Config, Record]] = []
        for place, cell in enumerate(self.cells):
            blank = blank_record(kind, cell.config, hashes[rows[place]], cell.settings)
            if blank.key not in places:
                places[blank.key] = place
                distinct.append((cell.config, blank))
        groups = group_cells(distinct)

        resumed = []
        chains = []
        folds = {}
        for group in shard_of(groups, *shard) if shard else groups:
            resumed += [self._resumed(blank) for _, blank in group if blank.key in self.known]
            if todo := [(config, blank) for config, blank in group if blank.key not in self.known]:
                config, blank = todo[0]
                assert config.cv is not None
                if (dealt := (blank.data, config.cv, config.seed)) not in folds:
                    folds[dealt] = make_folds(datasets[blank.data], config.cv, config.seed)
                chains.append(Chain(blank.data, folds[dealt], todo))
        computed = self._compute(datasets, chains, execute, stage)
        records = ranked(resumed + computed, self.metric)
        standings = Standings(records=records, metric=self.metric)
        return structs.replace(standings, n_computed=len(computed), n_resumed=len(resumed)), places

    def _resumed(self, blank: Record) -> Record:
        return structs.replace(blank, **{name: getattr(self.known[blank.key], name) for name in _OUTCOME})

    def _compute(
        self, datasets: dict[str, Dataset], chains: list[Chain], execute: Executor, stage: str
    ) -> list[Record]:
        records: list[Record] = []
        total = sum(len(chain.cells) for chain in chains)
        progress = self.stages(stage)

        def finished(record: Record) -> None:
            if self.journal:
                append(self.journal, record)
            records.append(record)
            if record.status != "converged":
                cause = f": {record.error}" if record.error else ""
                warn(f"{settings_text(record.settings)}: {record.status}{cause}")
            progress(len(records) / total)

        if chains:
            execute(datasets, chains, finished)
        elif self.journal:
            append(self.journal, None)  # An empty shard still leaves a journal for `report`.
        return records

    def _nested(self, outer_folds: int, execute: Executor) -> NestedScores:
        rows = self.data[0].train
        choices = []
        results = []
        for fold in make_folds(rows, CvSpec(folds=outer_folds), self.cells[0].config.seed):
            inner = [rows.take(fold.train)] * len(self.cells)
            stage = f"outer fold {fold.number} of {outer_folds}"
            standings, places = self._score(inner, execute, "inner", stage, shard=None)
            choices.append(standings.records[0])
            config = self.cells[places[choices[-1].key]].config
            results += cross_validate(config, rows, [fold], self.resources, no_progress)
        scores, deviations = pooled([result.scores for result in results])
        each = [result.scores.metrics[self.metric] for result in results]
        status = worst_status(result.status for result in results)
        return NestedScores(scores.metrics, deviations, choices, each, status)


def _once(data: Data, earlier: Iterable[Data]) -> Data:
    """Kernels that ask for different kinds of objects may come to the same column, and then share the rows."""
    if not data.train.objects:
        return data

    def content(some: Data) -> tuple[object, ...]:
        return some.layout, some.train.fingerprint(), some.test and some.test.fingerprint()

    return next((other for other in earlier if content(other) == content(data)), data)


def _common_metric(cells: list[Cell], loaded: list[Data]) -> str:
    metrics = {cell.config.metric_for(data.train.classes) for cell, data in zip(cells, loaded, strict=True)}
    if "inlier_share" in metrics:
        problem = "ranking one_class needs labels that mark the outliers: two classes, with inliers positive"
        raise SettingError("model", problem)
    if len(metrics) > 1:
        raise SettingError("metric", "the swept models have no metric in common; sweep them apart")
    return str(metrics.pop())
