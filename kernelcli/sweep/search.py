"""A whole sweep: check every cell, score those that the journal lacks, rank them, and refit the best."""

import json
import time
from typing import Any

from msgspec import Struct, structs

from kernelcli import backends
from kernelcli.datasets import CvSpec, Data, Dataset, Fold, make_folds, warn_of_unscaled_ranges
from kernelcli.errors import SettingError, warn
from kernelcli.experiment.folds import cross_validate
from kernelcli.experiment.preparation import load_data, prepare
from kernelcli.experiment.training import Stages, TrainingRun, no_stages, run
from kernelcli.kernels.expression import unparse
from kernelcli.metrics import pooled
from kernelcli.resources import Resources
from kernelcli.schema import json_safe, to_tree
from kernelcli.solvers.budget import no_progress, worst_status
from kernelcli.sweep import journal as journals
from kernelcli.sweep.chains import Chain
from kernelcli.sweep.executors import Executor
from kernelcli.sweep.grid import Cell
from kernelcli.sweep.records import Record, cell_key, data_key, ranked


class Nested(Struct, frozen=True):
    """The score of the whole search, on rows that took no part in it."""

    metrics: dict[str, float | None]
    deviations: dict[str, float | None]
    choices: list[Record]
    scores: list[float | None]
    status: str


class Standings(Struct, frozen=True, kw_only=True):
    records: list[Record]  # Best first.
    metric: str
    rows: str = "cv"  # Which scores they are ranked by.
    n_computed: int = 0
    n_resumed: int = 0
    refit: TrainingRun | None = None
    nested: Nested | None = None
    seconds: dict[str, float] = {}

    @property
    def best(self) -> Record | None:
        return (
            self.records[0]
            if self.records and self.records[0].score(self.metric, self.rows) is not None
            else None
        )

    @property
    def status(self) -> str:
        others = [part.status for part in (self.refit, self.nested) if part]
        return worst_status([*(record.status for record in self.records), *others])


class Search:
    def __init__(
        self, cells: list[Cell], resources: Resources, journal: str | None, stages: Stages = no_stages
    ):
        """Loads the data and checks each cell against it, so that a mistake costs no time."""
        backends.warn_if_not_as_expected()
        started = time.perf_counter()
        self.resources, self.journal, self.stages = resources, journal, stages
        self.known = {
            record.key: record for record in (journals.read_journal(journal, True) if journal else [])
        }
        self.n_computed = self.n_resumed = 0
        loaded: dict[str, Data] = {}
        checked: dict[str, Any] = {}
        self.data: list[Data] = []
        for cell in cells:
            config = cell.config
            source = to_tree(structs.replace(config.dataset, scale="none"))
            key = json.dumps(
                [source, config.seed, config.model.data_task, config.kernel.name == "precomputed"]
            )
            data = loaded[key] = loaded.get(key) or load_data(config)
            self.data.append(data)
            if (view := f"{key}{config.dataset.scale}") not in checked:
                checked[view] = prepare(config, data.train, resources)
                warn_of_unscaled_ranges(checked[view].x, checked[view].preprocessor)
            checked[view].check(config)
        metrics = {c.config.metric_for(d.train.classes) for c, d in zip(cells, self.data, strict=True)}
        if "inlier_share" in metrics:
            raise SettingError(
                "model",
                "ranking one_class needs labels that mark the outliers: two classes, with inliers positive",
            )
        if len(metrics) > 1:
            raise SettingError("metric", "the swept models have no metric in common; sweep them apart")
        self.metric = str(metrics.pop())
        self.cells = [
            structs.replace(cell, config=structs.replace(cell.config, metric=self.metric)) for cell in cells
        ]
        self.load_seconds = time.perf_counter() - started

    def run(
        self,
        execute: Executor,
        *,
        shard: tuple[int, int] | None = None,
        outer_folds: int | None = None,
        retry: bool = False,
    ) -> Standings:
        started = time.perf_counter()
        if retry:
            self.known = {key: record for key, record in self.known.items() if record.status == "converged"}
        if outer_folds and (shard or any(data is not self.data[0] for data in self.data)):
            raise SettingError(
                "sweep.nested", "needs every cell, on the same rows: no --shard, and no swept data or seed"
            )
        records, places = self._score([data.train for data in self.data], execute, "cell", "sweeping", shard)
        standings = Standings(
            records=records, metric=self.metric, n_computed=self.n_computed, n_resumed=self.n_resumed
        )
        refit = None
        if records and not standings.best and standings.status == "converged":
            warn(f"these folds leave {self.metric} undefined, so no cell is best; choose another --metric")
        if standings.best and not shard:
            place = places[standings.best.key]
            _warn_of_edges(self.cells[place], self.cells)
            refit = run(
                structs.replace(self.cells[place].config, cv=None),
                self.resources,
                stages=self.stages,
                data=self.data[place],
            )
        nested = self._nested(outer_folds, execute) if outer_folds and standings.best else None
        seconds = {"load": self.load_seconds, "fit": time.perf_counter() - started}
        return structs.replace(standings, refit=refit, nested=nested, seconds=seconds)

    def _score(
        self,
        rows: list[Dataset],
        execute: Executor,
        kind: Any,
        stage: str,
        shard: tuple[int, int] | None = None,
    ) -> tuple[list[Record], dict[str, int]]:
        """Each cell on its own `rows`: the ranked records, and the place in `cells` of each key."""
        hashes = {id(one): data_key(one) for one in {id(one): one for one in rows}.values()}
        blanks = [_blank(cell, hashes[id(one)], kind) for cell, one in zip(self.cells, rows, strict=True)]
        places = {blank.key: place for place, blank in reversed(list(enumerate(blanks)))}
        groups = _chains_of(self.cells, sorted(places.values()), blanks)
        records, chains, folds = [], [], {}
        for group in _share_of(groups, *shard) if shard else groups:
            done = [place for place in group if blanks[place].key in self.known]
            for place in done:
                outcome = {
                    name: getattr(self.known[blanks[place].key], name)
                    for name in ("status", "error", "metrics", "seconds")
                }
                records.append(structs.replace(blanks[place], **outcome))
            if todo := [(self.cells[place].config, blanks[place]) for place in group if place not in done]:
                config, data = todo[0][0], todo[0][1].data
                assert config.cv is not None
                if (dealt := (data, config.cv, config.seed)) not in folds:
                    folds[dealt] = make_folds(rows[group[0]], config.cv, config.seed)
                chains.append(Chain(data, folds[dealt], todo))
        if self.journal and not chains:
            journals.append(self.journal, None)  # An empty shard still leaves a journal for `report`.
        resumed, total = len(records), sum(len(chain.cells) for chain in chains)
        progress = self.stages(stage)

        def finished(record: Record) -> None:
            if self.journal:
                journals.append(self.journal, record)
            records.append(record)
            if record.status != "converged":
                warn(
                    f"{settings_text(record.settings)}: {record.status}"
                    + (f": {record.error}" if record.error else "")
                )
            progress((len(records) - resumed) / total)

        if chains:
            execute({hashes[id(one)]: one for one in rows}, chains, finished)
        self.n_computed, self.n_resumed = self.n_computed + total, self.n_resumed + resumed
        return ranked(records, self.metric), places

    def _nested(self, outer_folds: int, execute: Executor) -> Nested:
        rows, choices, results = self.data[0].train, [], []
        folds: list[Fold] = make_folds(rows, CvSpec(folds=outer_folds), self.cells[0].config.seed)
        for fold in folds:
            inner = [rows.take(fold.train)] * len(self.cells)
            records, places = self._score(
                inner, execute, "inner", f"outer fold {fold.number} of {outer_folds}"
            )
            choices.append(records[0])
            results += cross_validate(
                self.cells[places[records[0].key]].config, rows, [fold], self.resources, no_progress
            )
        scores, deviations = pooled([result.scores for result in results])
        each = [result.scores.metrics[self.metric] for result in results]
        return Nested(
            scores.metrics, deviations, choices, each, worst_status(result.status for result in results)
        )


def _blank(cell: Cell, data: str, kind: Any) -> Record:
    config, settings = json_safe(cell.config.tree()), json_safe(cell.settings)
    return Record(
        kind=kind,
        key=cell_key(cell.config, data),
        data=data,
        config=config,
        settings=settings,
        status="failed",
    )


def _chains_of(cells: list[Cell], places: list[int], blanks: list[Record]) -> list[list[int]]:
    """Places grouped by everything but the machine's settings, with C rising within each group."""
    groups: dict[str, list[int]] = {}
    for place in places:
        shared = {
            name: tree for name, tree in blanks[place].config.items() if name not in ("model", "dataset")
        }
        key = json.dumps([shared, cells[place].config.dataset.scale, blanks[place].data])
        groups.setdefault(key, []).append(place)

    def order(place: int) -> tuple[str, float]:
        others = {key: value for key, value in blanks[place].config["model"].items() if key != "C"}
        return json.dumps(others), getattr(cells[place].config.model, "C", 0.0)

    return [sorted(group, key=order) for group in groups.values()]


def _share_of(groups: list[list[int]], number: int, count: int) -> list[list[int]]:
    """Shards take whole chains in turn; chains are halved only while there are too few to go round."""
    groups = list(groups)
    while len(groups) < count and len(longest := max(groups, key=len)) > 1:
        at, half = groups.index(longest), len(longest) // 2
        groups[at : at + 1] = [longest[:half], longest[half:]]
    return groups[number - 1 :: count]


def _warn_of_edges(best: Cell, cells: list[Cell]) -> None:
    for path, value in best.settings.items():
        tried = [cell.settings[path] for cell in cells if cell.grid == best.grid and path in cell.settings]
        numbers = {one for one in tried if isinstance(one, int | float)}
        if (
            path != "seed"
            and not path.startswith("cv")
            and len(numbers) > 1
            and value in (min(numbers), max(numbers))
            and 0 < abs(value) < float("inf")
        ):
            side = "smallest" if value == min(numbers) else "largest"
            warn(
                f"the best cell lies on the grid's edge: {path} = {value:g} is the {side} tried, so try beyond it"
            )


def setting_text(value: Any, digits: int | None = 6) -> str:
    if isinstance(value, dict) and "type" in value:
        return unparse(value, digits)
    return (
        f"{value:.{digits or 17}g}"
        if isinstance(value, float)
        else value
        if isinstance(value, str)
        else json.dumps(value)
    )


def own_part(settings: dict[str, Any], path: str) -> Any:
    """A swept block without the keys that are swept on their own."""
    value = settings.get(path, "")
    return (
        {k: item for k, item in value.items() if f"{path}.{k}" not in settings}
        if isinstance(value, dict)
        else value
    )


def settings_text(settings: dict[str, Any]) -> str:
    return (
        ", ".join(f"{path} = {setting_text(own_part(settings, path))}" for path in settings)
        or "the only cell"
    )
