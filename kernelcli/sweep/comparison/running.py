"""Nested cross-validation of each entrant: tune on an outer fold's training rows, and score on its held-out ones."""

import time
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

import numpy as np
from msgspec import Struct, structs

from kernelcli import backends
from kernelcli.arrays import bytes_of
from kernelcli.config import Choice, Config
from kernelcli.datasets import Data, Dataset, Fold, make_folds
from kernelcli.datasets.dataset import content_hash
from kernelcli.errors import InputError, out_of_memory, warn, warnings_about
from kernelcli.experiment.training import Stages
from kernelcli.metrics import LEAST_FOLD_ROWS, MEANS_OVER_ROWS
from kernelcli.resources import Resources
from kernelcli.sweep.auto.scoring import search_kernels
from kernelcli.sweep.chains import refused
from kernelcli.sweep.comparison.entrants import Entrant, Lineup
from kernelcli.sweep.comparison.gathering import entries_of
from kernelcli.sweep.comparison.table import Comparison, Entry
from kernelcli.sweep.executors import Executor
from kernelcli.sweep.feasibility import largest_training_set, memory_refusals
from kernelcli.sweep.grid import Cell
from kernelcli.sweep.grouping import group_cells
from kernelcli.sweep.keys import data_key, tuning_text
from kernelcli.sweep.ledger import Ledger
from kernelcli.sweep.loader import Loader
from kernelcli.sweep.ranking import ranked
from kernelcli.sweep.records import Placing, Record, Shard, blank_record, fold_id, on_rows
from kernelcli.sweep.search import OTHER_COSTS, common_metric, yardstick

_SHARE_FOR_COPIES = 0.25  # Of the memory, for the outer folds' training rows that are tuned on together.
_CELLS_OF_A_SEARCH = 1000  # For the progress bar: about as long as so many.


class _Ready(Struct, frozen=True, eq=False):
    """An entrant with its data."""

    entrant: Entrant
    data: Data
    key: str  # Of its rows.
    metric: str
    folds: list[Fold]
    inner: list[tuple[Config, Record]]  # Each cell on the inner folds, and a blank that lacks its rows.
    tuning: str


class _Unit(Struct, frozen=True, eq=False):
    """One outer fold of one entrant. It needs no other, so it is what shards share out."""

    ready: _Ready
    placing: Placing

    @property
    def key(self) -> str:
        ready = self.ready
        config = ready.entrant.cells[0].config
        names = ready.entrant.dataset, ready.entrant.method
        return content_hash("outer", names, ready.tuning, ready.key, config.seed, self.placing.fold)


class Contest:
    def __init__(
        self,
        lineup: Lineup,
        resources: Resources,
        ledger: Ledger,
        stages: Stages,
        shard: tuple[int, int] | None,
    ) -> None:
        backends.warn_if_not_as_expected()
        self.lineup = lineup
        self.resources = resources
        self.ledger = ledger
        self.stages = stages
        self.failures: dict[Entrant, InputError] = {}
        self._passed_over: Counter[Entrant] = Counter()

        cv = lineup.entrants[0].cells[0].config.cv
        assert cv is not None
        self.n_folds = cv.folds * cv.repeats
        work = [(entrant, fold) for entrant in lineup.entrants for fold in range(self.n_folds)]
        number, count = shard or (1, 1)
        self._own: dict[Entrant, list[int]] = {}
        for entrant, fold in (own := work[number - 1 :: count]):
            self._own.setdefault(entrant, []).append(fold)
        whole = content_hash([(one.dataset, one.method) for one in lineup.entrants], cv, self._seed)
        self._shard = Shard(whole, number, min(count, len(work)), len(own))
        self._total = sum(_fits(entrant) for entrant, _ in own)
        self._done = 0

    @property
    def _seed(self) -> int:
        return self.lineup.entrants[0].cells[0].config.seed

    def run(self, execute: Executor) -> Comparison:
        started = time.perf_counter()
        self._progress = self.stages("comparing")
        self.ledger.keep(None)
        records = []
        for _, row in groupby(self.lineup.entrants, key=lambda entrant: entrant.row):
            units = [unit for ready in self._load(list(row)) for unit in self._units(ready)]
            for batch in self._batches(units):
                records += self._score(batch, execute)
        if self._own and all(entrant in self.failures for entrant in self._own):
            raise self.failures[next(iter(self._own))]
        for entrant, count in self._passed_over.items():
            warn(f"{_title(entrant)}: {count:,} inner cells did not converge or failed, and were passed over")
        records += [record for entrant in self.failures for record in self._failed_folds(entrant)]
        entries = {(entry.dataset, entry.method): entry for entry in entries_of(records, None)}
        for one in self.lineup.entrants:  # In the order given, with those that fell to other shards.
            blank = Entry(dataset=one.dataset, method=one.method, status="incomplete")
            entries[one.dataset, one.method] = entries.pop((one.dataset, one.method), blank)
        return Comparison.of(
            list(entries.values()),
            n_computed=self.ledger.n_computed,
            n_resumed=self.ledger.n_resumed,
            seconds=time.perf_counter() - started,
            choices=self._choices(),
        )

    def _choices(self) -> dict[str, list[Choice]]:
        """For each data set, what was chosen for any of its methods."""
        found: dict[str, dict[Choice, None]] = {}
        for entrant in self.lineup.entrants:
            found.setdefault(entrant.dataset, {}).update(dict.fromkeys(entrant.cells[0].config.choices))
        return {name: list(choices) for name, choices in found.items()}

    def _failed_folds(self, entrant: Entrant) -> Iterator[Record]:
        """For `report` to show. Their keys are no unit's, so the next run tries again."""
        blank = blank_record("outer", entrant.cells[0].config, "", {}, None)
        for fold in self._own.get(entrant, []):
            placing = Placing(
                entrant.dataset, entrant.method, entrant.row, entrant.column, "", fold, self.n_folds
            )
            key = content_hash("failed", placing, self._seed)
            record = structs.replace(
                blank, key=key, error=str(self.failures[entrant]), placing=placing, shard=self._shard
            )
            if self.ledger.known(key) != record:
                self.ledger.keep(record)
            yield record

    def _load(self, row: list[Entrant]) -> list[_Ready]:
        """The first method that loads sets the rows and the metric for the others."""
        loader = Loader(self.resources)
        found: list[_Ready] = []
        for entrant in row if any(entrant in self._own for entrant in row) else []:
            try:
                with entrant.draft.blaming(), warnings_about(entrant.dataset):
                    found.append(self._ready(entrant, loader, found[0] if found else None))
            except (InputError, MemoryError) as error:
                self.failures[entrant] = (
                    error if isinstance(error, InputError) else InputError(out_of_memory(error))
                )
                self._advance(_fits(entrant) * len(self._own.get(entrant, ())))
        failed = {entrant: str(self.failures[entrant]) for entrant in row if entrant in self.failures}
        for entrant, cause in failed.items():
            is_common = list(failed.values()).count(cause) == len(row)
            warn(f"{entrant.dataset if is_common else _title(entrant)}: failed: {cause}")
        return found

    def _ready(self, entrant: Entrant, loader: Loader, first: _Ready | None) -> _Ready:
        entrant.cells[:], loaded = loader.load(entrant.cells)
        data = loaded[0]
        if any(other is not data for other in loaded):
            raise InputError("its cells read the data in different ways; make them separate methods")
        metric = common_metric(entrant.cells, loaded)
        config = entrant.cells[0].config
        assert config.cv is not None
        if first:
            _check_comparable(config, data.train, metric, first)
        folds = first.folds if first else make_folds(data.train, config.cv, config.seed)
        _warn_of_small_folds(entrant, data.train, folds, metric)
        inner_cv = config.inner_cv(self.lineup.inner_folds)
        configs = [structs.replace(cell.config, cv=inner_cv, metric=metric) for cell in entrant.cells]
        # Any cell may be chosen, so each must have room for an outer fold.
        largest = [largest_training_set(data.train, folds)] * len(configs)
        refusals = memory_refusals(entrant.cells, largest, self.resources)
        inner = [
            (one, refused(blank_record("inner", one, "", cell.settings, data), refusal))
            for one, cell, refusal in zip(configs, entrant.cells, refusals, strict=True)
        ]
        texts = [(tuning_text(one), one.dataset.scale) for one in configs]
        limits = [(cell.search, sorted(cell.stated)) for cell in entrant.cells[:1] if cell.search]
        tuning = content_hash(sorted(texts), config.cv, metric, *limits)
        return _Ready(entrant, data, data_key(data.train), metric, folds, inner, tuning)

    def _units(self, ready: _Ready) -> Iterator[_Unit]:
        one = ready.entrant
        for fold in self._own.get(one, []):
            yield _Unit(
                ready, Placing(one.dataset, one.method, one.row, one.column, ready.tuning, fold, self.n_folds)
            )

    def _batches(self, units: list[_Unit]) -> Iterator[list[_Unit]]:
        """Whole outer folds, so that methods share a fold's rows; as many as fit, to keep every worker busy."""
        size = max((bytes_of(unit.ready.data.train.x) for unit in units), default=0)
        at_once = max(1, int(_SHARE_FOR_COPIES * self.resources.memory) // (size + 1))
        in_order = sorted(units, key=lambda unit: unit.placing.fold)
        return (list(batch) for _, batch in groupby(in_order, key=lambda unit: unit.placing.fold // at_once))

    def _score(self, units: list[_Unit], execute: Executor) -> list[Record]:
        resumed = [self._resumed(unit, done) for unit in units if (done := self.ledger.known(unit.key))]
        units = [unit for unit in units if not self.ledger.known(unit.key)]
        grids = [
            unit for unit in units if len(unit.ready.inner) > 1 and not unit.ready.entrant.cells[0].search
        ]
        chosen = self._tune(grids, execute)
        chosen |= {unit: cell for unit in units if (cell := self._search(unit, execute))}
        groups = []
        for unit in units:
            ready = unit.ready
            if ready.entrant in self.failures:
                continue
            first = ready.entrant.cells[0]
            cell = chosen.get(unit, first)
            config = structs.replace(cell.config, cv=first.config.cv, metric=ready.metric)
            blank = blank_record("outer", config, ready.key, cell.settings, ready.data)
            groups.append(
                [(config, structs.replace(blank, key=unit.key, placing=unit.placing, shard=self._shard))]
            )

        def listen(record: Record, is_new: bool) -> None:
            self._advance(1)
            if record.status != "converged" and record.placing:
                cause = f": {record.error}" if record.error else ""
                warn(f"{record.placing.dataset}, {record.placing.method}: {record.status}{cause}")

        datasets = {unit.ready.key: unit.ready.data.train for unit in units}
        return resumed + self.ledger.score(groups, datasets, execute, listen)

    def _resumed(self, unit: _Unit, done: Record) -> Record:
        self._total -= _fits(unit.ready.entrant)
        self.ledger.n_resumed += 1 if unit.ready.entrant.cells[0].search else _fits(unit.ready.entrant)
        ready = unit.ready
        fold_ids = [fold_id(ready.data.train, ready.folds[unit.placing.fold])]
        record = structs.replace(done, placing=unit.placing, shard=self._shard, fold_ids=fold_ids)
        if record != done:  # The table has changed round it, and `report` should show today's.
            self.ledger.keep(record)
        return record

    def _tune(self, units: list[_Unit], execute: Executor) -> dict[_Unit, Cell]:
        """Each unit's best cell. Only a copy of the fold's training rows is handed on."""
        copies: dict[tuple[str, int], str] = {}
        datasets: dict[str, Dataset] = {}
        distinct: dict[str, tuple[Config, Record]] = {}
        blanks: dict[_Unit, list[Record]] = {}
        for unit in units:
            ready = unit.ready
            if (place := (ready.key, unit.placing.fold)) not in copies:
                rows = ready.data.train.take(ready.folds[unit.placing.fold].train)
                copies[place] = data_key(rows)
                datasets[copies[place]] = rows
            if self._can_deal(ready, datasets[copies[place]]):
                cells = [(config, on_rows(blank, config, copies[place])) for config, blank in ready.inner]
                distinct |= {blank.key: (config, blank) for config, blank in cells}
                blanks[unit] = [blank for _, blank in cells]
        self._total -= sum(len(unit.ready.inner) for unit in units) - len(distinct)
        scored = self.ledger.score(
            group_cells(distinct.values()), datasets, execute, lambda *_: self._advance(1)
        )
        by_key = {record.key: record for record in scored}
        chosen = {}
        for unit, own in blanks.items():
            records = [by_key[blank.key] for blank in own]
            chosen[unit] = unit.ready.entrant.cells[records.index(ranked(records, unit.ready.metric)[0])]
            if unfinished := sum(record.status != "converged" for record in records):
                self._passed_over[unit.ready.entrant] += unfinished
        return chosen

    def _search(self, unit: _Unit, execute: Executor) -> Cell | None:
        """The best cell, if the method is `--kernel auto`."""
        ready = unit.ready
        if not ready.entrant.cells[0].search:
            return None
        rows = ready.data.train.take(ready.folds[unit.placing.fold].train)
        if not self._can_deal(ready, rows):
            return None
        bases = [
            structs.replace(cell, config=config)
            for cell, (config, blank) in zip(ready.entrant.cells, ready.inner, strict=True)
            if not blank.error
        ]
        weight = _fits(ready.entrant) - 1

        def progress(share: float) -> None:
            self._progress((self._done + share * weight) / max(self._total, 1))

        try:
            found = search_kernels(
                bases, ready.data, rows, "inner", self.ledger, execute, self.resources, progress
            )
        except InputError as error:
            self.failures[ready.entrant] = error
            warn(f"{_title(ready.entrant)}: failed: {error}")
            return None
        self._advance(weight)
        return found[0][0]

    def _can_deal(self, ready: _Ready, rows: Dataset) -> bool:
        config = ready.inner[0][0]
        assert config.cv is not None
        if ready.entrant in self.failures:
            return False
        try:
            make_folds(rows, config.cv, config.seed)
        except InputError as error:
            self.failures[ready.entrant] = InputError(f"too few rows for compare.inner_folds ({error})")
            warn(f"{_title(ready.entrant)}: failed: {self.failures[ready.entrant]}")
        return ready.entrant not in self.failures

    def _advance(self, fits: int) -> None:
        self._done += fits
        self._progress(self._done / max(self._total, 1))


def _fits(entrant: Entrant) -> int:
    """The cells that one outer fold scores: the inner ones, if there is a choice, and the chosen one."""
    if entrant.cells[0].search:
        return _CELLS_OF_A_SEARCH
    return 1 + (len(entrant.cells) if len(entrant.cells) > 1 else 0)


def _title(entrant: Entrant) -> str:
    return f"{entrant.dataset}, {entrant.method}"


def _check_comparable(config: Config, rows: Dataset, metric: str, first: _Ready) -> None:
    other = first.entrant.method
    if metric != first.metric:
        raise InputError(
            f"it is scored by {metric}, and '{other}' by {first.metric}; give one --metric, "
            "and a ridge its model.task"
        )
    if yardstick(config, metric) != yardstick(first.entrant.cells[0].config, metric):
        raise InputError(f"beside '{other}', model.costs {OTHER_COSTS}; set the costs outside `methods`")
    if not np.array_equal(rows.row_numbers, first.data.train.row_numbers):
        raise InputError(
            f"it keeps other rows than '{other}' does, so they cannot share folds; impute the gaps"
        )


def _warn_of_small_folds(entrant: Entrant, rows: Dataset, folds: list[Fold], metric: str) -> None:
    if metric in MEANS_OVER_ROWS or rows.y is None:
        return
    least = len(rows.classes) if rows.classes else LEAST_FOLD_ROWS
    sizes = (len(np.unique(rows.y[fold.held_out]) if rows.classes else fold.held_out) for fold in folds)
    if min(sizes) < least:
        fault = "lack a class" if rows.classes else f"have under {least} rows"
        warn(f"{entrant.dataset}: some outer folds {fault}, so their {metric} means little; use fewer folds")
