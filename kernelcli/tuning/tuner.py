"""The tuner, which finds the best trial of a search. Sweeps, comparisons and nested folds all go through it."""

from collections.abc import Sequence
from functools import cache
from itertools import chain

from msgspec import Struct

from kernelcli.datasets import Dataset
from kernelcli.results.result import Result
from kernelcli.running.chains import MayStart
from kernelcli.running.keys import hash_of_rows
from kernelcli.running.runner import OnResult, Runner
from kernelcli.running.shards import Part, tasks_of_shard
from kernelcli.running.trial import Task, Trial
from kernelcli.solvers.budget import Progress, no_progress
from kernelcli.system.resources import Resources
from kernelcli.tuning.auto.search import KernelSearch
from kernelcli.tuning.auto.settings import AutoSettings
from kernelcli.tuning.auto.trials import OnScored
from kernelcli.tuning.scored import Scored, best_first


class Search(Struct, frozen=True, eq=False):
    """The trials to choose among, and the metric to choose by.

    With `auto`, the trials hold only what the user fixed, and the tuner proposes kernels for them.
    """

    trials: list[Trial]
    metric: str
    auto: AutoSettings | None = None
    inner_rows: Dataset | None = None  # An outer fold's training rows, to tune on in place of all the data.


class Tuner:
    """Runs searches. Each method returns the scored trials of a search, best first."""

    def __init__(self, runner: Runner, resources: Resources) -> None:
        self.runner = runner
        self.resources = resources

    def search_grids(
        self,
        searches: Sequence[Search],
        on_result: OnResult,
        part: Part | None = None,
        progress: Progress = no_progress,
    ) -> list[list[Scored]]:
        """Score these searches' trials, or only the trials of one shard. They run together to keep workers busy."""
        each = [grid_tasks(search) for search in searches]
        if part:
            each = [tasks_of_shard(tasks, part) for tasks in each]
        results = self.runner.run(chain.from_iterable(each), on_result, progress=progress)
        return [
            best_first([Scored(task.trial, results[task.key]) for task in tasks], search.metric)
            for search, tasks in zip(searches, each, strict=True)
        ]

    def search_kernels(self, search: Search, progress: Progress) -> list[Scored]:
        """Run `--kernel auto`, in which each step depends on the results of the last."""
        assert search.auto is not None

        def score(trials: list[Trial], rows: Dataset, on_scored: OnScored, may_start: MayStart) -> None:
            rows_hash = hash_of_rows(rows)
            tasks = [_task(search, trial, rows, rows_hash) for trial in trials]

            def on_result(result: Result, is_new: bool) -> None:
                for task in tasks:
                    if task.key == result.key:
                        on_scored(Scored(task.trial, result), is_new)

            self.runner.run(tasks, on_result, may_start)

        bases = [trial for trial in search.trials if not trial.refusal]
        rows = bases[0].data.train if search.inner_rows is None else search.inner_rows
        return KernelSearch(bases, search.auto, rows, score, self.resources, progress).run()


def grid_tasks(search: Search) -> list[Task]:
    """Return a task for each distinct trial of a grid."""
    hashed = cache(hash_of_rows)
    tasks: dict[str, Task] = {}
    for trial in search.trials:
        rows = trial.data.train if search.inner_rows is None else search.inner_rows
        task = _task(search, trial, rows, hashed(rows))
        tasks.setdefault(task.key, task)
    return list(tasks.values())


def _task(search: Search, trial: Trial, rows: Dataset, rows_hash: str) -> Task:
    return Task(trial, rows, rows_hash, trial.key(rows, rows_hash), search.inner_rows is not None)
