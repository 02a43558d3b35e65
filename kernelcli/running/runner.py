"""Getting the results of tasks: from the journal where it has them, and otherwise from an executor."""

from collections.abc import Callable, Hashable, Iterable

import numpy as np
from msgspec import Struct, structs

from kernelcli import __version__
from kernelcli.datasets import Fold, make_folds
from kernelcli.evaluation.baseline import Baseline, baseline_over
from kernelcli.results.result import FoldScores, Result, Source
from kernelcli.running.chains import Chain, MayStart, failure, group_into_chains
from kernelcli.running.executors import Executor
from kernelcli.running.journal import Journal
from kernelcli.running.keys import identify_folds
from kernelcli.running.trial import Task
from kernelcli.solvers.budget import Progress, no_progress
from kernelcli.system.schema import json_safe

# It is given each result, and whether that was computed just now.
OnResult = Callable[[Result, bool], None]


class _Folds(Struct):
    """Folds that several tasks share, with their description and the baselines scored on them."""

    folds: list[Fold]
    description: FoldScores
    baselines: dict[Hashable, Baseline] = {}


class Runner:
    """Runs tasks, records their results in the journal, and counts those that it computed and resumed."""

    def __init__(self, journal: Journal, execute: Executor) -> None:
        self.journal = journal
        self.n_computed = 0
        self.n_resumed = 0
        self._execute = execute
        self._folds: dict[Hashable, _Folds] = {}

    def run(
        self,
        tasks: Iterable[Task],
        on_result: OnResult,
        may_start: MayStart = lambda: True,
        progress: Progress = no_progress,
    ) -> dict[str, Result]:
        """Return each task's result by its key. A task that `may_start` holds back has none."""
        by_key: dict[str, Task] = {}
        for task in tasks:
            by_key.setdefault(task.key, task)
        results = {}
        waiting: list[Task] = []

        def finish(scores: Result, is_new: bool = True) -> None:
            task = by_key[scores.key]
            result = results[task.key] = self._completed(task, scores)
            # A result from another shard is recorded again, or `report` would find this shard unfinished.
            if is_new or (task.shard and task.shard != scores.shard):
                self.journal.add(result, is_inner=task.is_inner)
            self.n_computed += is_new
            self.n_resumed += not is_new
            on_result(result, is_new)

        def finish_waiting(scores: Result) -> None:
            finish(scores)
            progress(1 - (len(by_key) - len(results)) / len(waiting))

        self.journal.create()
        for task in by_key.values():
            recorded = self.journal.find(task.key)
            # A `train` run with this key may have left its training rows unscored.
            if recorded and (task.trial.config.cv or recorded.error or "train" in recorded.metrics):
                finish(recorded, is_new=False)
            elif task.trial.refusal:
                finish(failure(task.key, task.trial.refusal))
            else:
                waiting.append(task)
        if waiting and may_start():
            # Fitting never reads the raw columns, so workers are not sent them.
            rows = {task.rows_hash: task.rows for task in waiting}
            rows = {name: structs.replace(dataset, raw_columns=None) for name, dataset in rows.items()}
            self._execute(rows, list(map(self._chain, group_into_chains(waiting))), finish_waiting, may_start)
        self._folds.clear()
        return results

    def _chain(self, tasks: list[Task]) -> Chain:
        first = tasks[0]
        configs = {task.key: task.trial.fitted_config for task in tasks}
        is_quiet = first.is_inner or first.outer_fold is not None or first.trial.config.cv is None
        return Chain(
            first.rows_hash,
            self._folds_of(first).folds,
            configs,
            is_quiet,
            first.keeps_predictions,
            first.trial.is_from_auto,
        )

    def _completed(self, task: Task, scores: Result) -> Result:
        """Return the whole result of a task, given the status and scores from an executor or the journal."""
        trial = task.trial
        shared = self._folds_of(task)
        metrics = {split: values for split, values in scores.metrics.items() if split in ("cv", "cv_std")}
        folds = structs.replace(
            shared.description, scores=scores.folds.scores, held_out=scores.folds.held_out
        )
        if trial.config.cv is None:
            # An executor reports the one fold of all the rows as it does any other.
            found = scores.metrics.get("train") or metrics.get("cv")
            metrics, folds = {"train": found} if found else {}, FoldScores()
        elif not task.is_inner:
            model = trial.config.model
            if model.scoring not in shared.baselines:
                shared.baselines[model.scoring] = baseline_over(model, task.rows, shared.folds)
            baseline = shared.baselines[model.scoring]
            metrics["baseline_cv"] = baseline.metrics
            folds = structs.replace(folds, baseline=baseline.folds)
        elif not trial.is_from_auto:  # A grid's choice needs only the mean, and the journal stays smaller.
            folds = FoldScores()
        return Result(
            key=task.key,
            config=trial.tree,
            settings=json_safe(trial.settings),
            version=__version__,
            source=Source(trial.data.name, trial.data.hash, trial.data.checksum),
            train_hash=task.rows_hash,
            status=scores.status,
            error=scores.error,
            metrics=metrics,
            seconds=scores.seconds,
            folds=folds,
            is_from_auto=trial.is_from_auto,
            outer_fold=task.outer_fold,
            shard=task.shard,
        )

    def _folds_of(self, task: Task) -> _Folds:
        """Return the folds that a task is scored on: all of its config's, or its one outer fold.

        A config without `cv` has one fold, which both trains on all the rows and scores them.
        """
        config = task.trial.config
        if config.cv is None:
            every = np.arange(len(task.rows))
            return _Folds([Fold(1, 1, every, len(every), every)], FoldScores())
        key = task.rows_hash, config.cv, config.seed
        if key not in self._folds:
            folds = make_folds(task.rows, config.cv, config.seed)
            self._folds[key] = _Folds(folds, identify_folds(task.rows, folds))
        whole = self._folds[key]
        if task.outer_fold is None:
            return whole
        at = task.outer_fold.fold
        description = structs.replace(whole.description, ids=[whole.description.ids[at]])
        return self._folds.setdefault((key, at), _Folds([whole.folds[at]], description))
