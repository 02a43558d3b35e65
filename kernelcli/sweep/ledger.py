"""Scoring cells once: from the journal where it has them, and otherwise through an executor."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from msgspec import Struct, structs

from kernelcli.config import Config
from kernelcli.datasets import Dataset, Fold, make_folds
from kernelcli.experiment.baseline import Baseline, baseline_over
from kernelcli.sweep.chains import Chain, GoesOn
from kernelcli.sweep.executors import Executor
from kernelcli.sweep.grouping import Group
from kernelcli.sweep.journal import append, read_journal
from kernelcli.sweep.records import Record, dealing_of

# Hears of each cell, and whether it was computed just now.
Listener = Callable[[Record, bool], None]


class _Dealt(Struct):
    rows: Dataset
    folds: list[Fold]
    fields: dict[str, Any]
    baselines: dict[Hashable, Baseline] = {}


class Ledger:
    def __init__(self, journal: str | None, retry: bool = False) -> None:
        """With `retry`, a cell that did not converge counts as not done."""
        self.journal = journal
        self.n_computed = 0
        self.n_resumed = 0
        lines = read_journal(journal, missing_ok=True) if journal else []
        latest = {record.key: record for record in lines}
        self._known = {key: one for key, one in latest.items() if one.status == "converged" or not retry}
        self._dealt: dict[Hashable, _Dealt] = {}

    def known(self, key: str) -> Record | None:
        return self._known.get(key)

    def keep(self, record: Record | None) -> None:
        """With no record, it only makes sure that there is a journal, as `report` expects of an empty shard."""
        if self.journal:
            append(self.journal, record)

    def score(
        self,
        groups: Iterable[Group],
        datasets: dict[str, Dataset],
        execute: Executor,
        listener: Listener,
        goes_on: GoesOn = lambda: True,
    ) -> list[Record]:
        """A record for each cell, but those that `goes_on` stops. `datasets` has the rows under each blank's `data`."""
        records: list[Record] = []
        chains = []
        ruled_out = []
        configs: dict[str, Config] = {}
        for group in groups:
            todo = []
            for config, blank in group:
                configs[blank.key] = config
                if (done := self._known.get(blank.key)) is not None:
                    records.append(self._resumed(config, blank, done, datasets))
                    listener(records[-1], False)
                elif blank.error:
                    ruled_out.append(blank)
                else:
                    todo.append((config.as_fitted(), blank))
            if todo:
                chains.append(Chain(todo[0][1].data, self._dealing(*todo[0], datasets).folds, todo))

        def finished(record: Record) -> None:
            record = self._completed(configs[record.key], record, datasets)
            self.keep(record)
            records.append(record)
            self.n_computed += 1
            listener(record, True)

        self.keep(None)
        for record in ruled_out:
            finished(record)
        if chains and goes_on():
            needed = {chain.rows: structs.replace(datasets[chain.rows], written=None) for chain in chains}
            execute(needed, chains, finished, goes_on)
        self._dealt.clear()
        return records

    def _resumed(self, config: Config, blank: Record, done: Record, datasets: dict[str, Dataset]) -> Record:
        self.n_resumed += 1
        outcome = {name: getattr(done, name) for name in ("status", "error", "seconds", "folds")}
        scores = {name: done.metrics[name] for name in ("cv", "cv_std") if name in done.metrics}
        record = self._completed(config, structs.replace(blank, metrics=scores, **outcome), datasets)
        if blank.shard and blank.shard != done.shard:  # Or `report` would find this shard unfinished.
            self.keep(record)
        return record

    def _completed(self, config: Config, record: Record, datasets: dict[str, Dataset]) -> Record:
        """With what it shares with other cells: its folds, and the baseline on them. Only tuning reads an inner one."""
        dealt = self._dealing(config, record, datasets)
        if record.kind == "inner":
            return (
                structs.replace(record, **dealt.fields)
                if record.searched
                else structs.replace(record, folds={})
            )
        if (scoring := config.model.scoring) not in dealt.baselines:
            dealt.baselines[scoring] = baseline_over(config.model, dealt.rows, dealt.folds)
        baseline = dealt.baselines[scoring]
        metrics = record.metrics | {"baseline_cv": baseline.metrics}
        return structs.replace(record, metrics=metrics, baseline_folds=baseline.folds, **dealt.fields)

    def _dealing(self, config: Config, blank: Record, datasets: dict[str, Dataset]) -> _Dealt:
        """An outer record has just its own fold."""
        assert config.cv is not None
        rows = datasets[blank.data]
        if (key := (blank.data, config.cv, config.seed)) not in self._dealt:
            folds = make_folds(rows, config.cv, config.seed)
            self._dealt[key] = _Dealt(rows, folds, dealing_of(rows, folds))
        whole = self._dealt[key]
        if blank.placing is None:
            return whole
        place = blank.placing.fold
        fields = whole.fields | {"fold_ids": whole.fields["fold_ids"][place : place + 1]}
        return self._dealt.setdefault((key, place), _Dealt(rows, [whole.folds[place]], fields))
