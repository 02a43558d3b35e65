"""A sweep: check every trial, score those that the journal lacks, rank them, and refit the best."""

import math
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from msgspec import structs

from kernelcli import backends
from kernelcli.config import Config
from kernelcli.datasets import CvSpec, Dataset, make_folds
from kernelcli.experiment.training import Stages, TrainingRun, run
from kernelcli.learning.remembering import remembering
from kernelcli.learning.result import Learning
from kernelcli.results.merging import sweep_key
from kernelcli.results.outer_folds import nested_row, nested_score
from kernelcli.results.result import Result
from kernelcli.results.settings import settings_text
from kernelcli.results.table import ResultsTable, Row, ranked_rows, unranked_rows
from kernelcli.running.shards import Part
from kernelcli.running.trial import Trial
from kernelcli.system.cupy_errors import gpu_errors
from kernelcli.system.errors import GpuError, InputError, SettingError, out_of_memory, warn
from kernelcli.system.resources import Resources, until
from kernelcli.tuning.advice import warn_about_axes, warn_about_best
from kernelcli.tuning.cells import Cells
from kernelcli.tuning.checks import common_metric, largest_training_set, with_refusals
from kernelcli.tuning.grid import SearchSpace
from kernelcli.tuning.loader import Loader
from kernelcli.tuning.nested import Method, NestedCrossValidation, NestedSearch
from kernelcli.tuning.scored import Scored
from kernelcli.tuning.tuner import Search, Tuner, grid_tasks

_LEAST_REFIT_SECONDS = 5


class Sweep:
    """Reads the data and checks every trial when it is made, so that a mistake costs no time. `run` does the rest."""

    def __init__(
        self,
        config: Config,
        space: SearchSpace,
        resources: Resources,
        part: Part | None = None,
        keep: list[str] | None = None,
    ) -> None:
        """`space` is the expansion of `config`'s grid, and `keep` names input columns to copy to the output."""
        backends.warn_if_not_as_expected()
        started = time.perf_counter()
        self._config = config
        self._resources = resources
        self._part = part
        self._has_failed_step = False
        self._scored: list[Scored] = []
        self._learned: dict[Hashable, Learning] = {}
        if part and space.auto:
            raise InputError(
                "--shard: each step of --kernel auto depends on the last; use --scheduler to spread it"
            )
        loader = Loader(resources, space.points, keep)
        trials = loader.load(space.points)
        self.fits_a_plane = loader.fits_a_plane()
        self.metric = common_metric(trials)
        trials = [
            structs.replace(one, config=structs.replace(one.config, metric=self.metric)) for one in trials
        ]
        self._has_folds = trials[0].config.cv is not None
        if self._has_folds:
            warn_about_axes(trials)
        elif any(trial.data.test is not None for trial in trials):
            warn("without folds no trial is best, so none is scored on the test rows")
        n_outer_folds = config.sweep.nested if config.sweep else None
        # Any trial may win, and is then fitted on all the rows. Only a shard that has no outer folds is spared that.
        rows = (
            _largest_folds(trials)
            if part and self._has_folds and not n_outer_folds
            else [trial.data.train for trial in trials]
        )
        self._search = Search(with_refusals(trials, rows, resources), self.metric, space.auto)
        self._nested = self._nested_search(n_outer_folds) if n_outer_folds else None
        self._load_seconds = time.perf_counter() - started

    def completed_tree(self) -> dict[str, Any]:
        """Return the sweep's own config as plain data, with the defaults that all its trials share.

        A key that was chosen differently for different trials is left out, so that a rerun chooses it again.
        """
        each = [trial.config.choices for trial in self._search.trials]
        shared = [choice for choice in each[0] if all(choice in own for own in each)]
        if self._search.auto:  # It tries the scalings itself, unless the config states one.
            shared = [choice for choice in shared if choice.key != "dataset.scale"]
        tree = self._config.with_choices(shared).tree()
        varied = {choice.key for own in each for choice in own if choice not in shared}
        for key in varied:
            if key.startswith("model."):
                tree["model"].pop(key.removeprefix("model."), None)
        if self._search.auto and self._search.auto.chooses_model:
            del tree["model"]
        return tree if self._has_folds else tree | {"cv": "none"}

    def cells(self) -> Cells | None:
        """Return the means to fit the trials that `run` scored, if their data has few enough columns to be drawn."""
        trials = {one.result.key: one.trial for one in self._scored}
        return Cells(trials, self._resources, self._learned) if self.fits_a_plane else None

    def run(
        self, tuner: Tuner, stages: Stages, wants_model: bool = False, wants_rows: bool = False
    ) -> ResultsTable:
        """Return the ranking, with the refit and any nested score. A shard makes no refit.

        Without folds there is no ranking, and each trial has only its score on the training rows.

        With `wants_rows`, the refit has each training row's held-out prediction, which intervals need too.
        """
        with remembering(self._learned):
            return self._run(tuner, stages, wants_model, wants_rows)

    def _run(self, tuner: Tuner, stages: Stages, wants_model: bool, wants_rows: bool) -> ResultsTable:
        started = time.perf_counter()
        scored = self._scored = self._tune(tuner, stages)
        as_rows = ranked_rows if self._has_folds else unranked_rows
        table = ResultsTable(
            rows=as_rows([one.result for one in scored], self.metric),
            metric=self.metric,
            n_computed=tuner.runner.n_computed,
            n_resumed=tuner.runner.n_resumed,
        )
        if self._has_folds and any(row.status == "converged" and not row.folds.scores for row in table.rows):
            warn("the journal's older trials hold no fold scores, so they cannot be tested for ties")
        if self._has_folds and table.rows and not table.best and table.status == "converged":
            warn(f"these folds leave {self.metric} undefined, so no trial is best; choose another --metric")
        refit = nested = None
        if table.best and not self._part:
            warn_about_best(scored[0], self._search.trials, self.metric)
            with self._reporting_failure("the refit of the best trial"):
                is_needed = wants_model or wants_rows or scored[0].trial.data.test is not None
                refit = self._refit(scored[0], stages, is_needed, wants_rows)
        if self._nested and (table.best or self._part):
            with self._reporting_failure("the nested score"):
                nested = self._nested_score(self._nested, table, tuner, stages)
        seconds = {"load": self._load_seconds, "fit": time.perf_counter() - started}
        return structs.replace(
            table, refit=refit, nested=nested, seconds=seconds, has_failed_step=self._has_failed_step
        )

    def _nested_search(self, n_outer_folds: int) -> NestedSearch:
        first = self._search.trials[0]
        if any(trial.data is not first.data for trial in self._search.trials):
            raise SettingError("sweep.nested", "needs every trial on the same rows, so no swept data or seed")
        cv = first.config.inner_cv(n_outer_folds)
        return NestedSearch(
            self._search, cv, make_folds(first.data.train, cv, first.config.seed), "sweep.nested"
        )

    def _tune(self, tuner: Tuner, stages: Stages) -> list[Scored]:
        if self._search.auto:
            return tuner.search_kernels(self._search, stages("searching"))

        def on_result(result: Result, is_new: bool) -> None:
            if is_new and result.status != "converged":
                warn(f"{settings_text(result.settings)}: {result.outcome}")

        return tuner.search_grids([self._search], on_result, self._part, stages("sweeping"))[0]

    def _refit(self, best: Scored, stages: Stages, is_needed: bool, with_folds: bool) -> TrainingRun | None:
        """Fit the best trial on all the rows. After `auto`, a refit that nothing needs gets only the search's time."""
        config, data = best.trial.config, best.trial.data
        seconds, expected = math.inf, 0.0
        if not is_needed and (auto := self._search.auto):
            seconds = max(auto.seconds, _LEAST_REFIT_SECONDS)
            # A factorisation cannot be stopped, so its time is estimated. It grows at least as the rows squared.
            n_rows = len(data.train)
            if config.model.bytes_to_factor(n_rows) and not config.approximation:
                growth = (n_rows / auto.rows_to_search(config, n_rows)) ** 2
                expected = best.result.seconds / max(len(best.result.folds.ids), 1) * growth
        if expected <= seconds:
            with until(time.monotonic() + seconds):
                return run(
                    config,
                    self._resources,
                    stages=stages,
                    load=lambda completed: (completed, data),
                    with_folds=with_folds,
                )
        warn(f"the refit on all rows takes over {seconds:g} s, so it is left out; --save would wait for it")
        return None

    def _nested_score(
        self, nested: NestedSearch, table: ResultsTable, tuner: Tuner, stages: Stages
    ) -> Row | None:
        """Score this shard's outer folds. Return the nested score if they are all of them, and none failed."""
        search = nested.search
        keys = [one.key for one in (table.rows if search.auto else grid_tasks(search))]
        method = Method(
            dataset="",
            name=sweep_key(keys, self.metric),
            config=structs.replace(search.trials[0].config, cv=nested.cv),
            n_trials=len(search.trials),
            is_auto=search.auto is not None,
            of_sweep=True,
        )
        # A journal may hold the whole score as one result, under the sweep's key.
        recorded = tuner.runner.journal.find(method.name)
        if recorded and len(recorded.parts) == method.n_folds and not self._part:
            return nested_row(recorded, self.metric)
        validation = NestedCrossValidation([method], tuner, self._part, stages("scoring outer folds"))
        validation.run({method: nested})
        outer_folds = validation.finish()
        self._has_failed_step |= any(result.status == "failed" for result in outer_folds)
        score = nested_score(outer_folds) if outer_folds else None
        return nested_row(score, self.metric) if score and score.metrics else None

    @contextmanager
    def _reporting_failure(self, step: str) -> Iterator[None]:
        """Turn the failure of a step after the ranking into a warning, so that the ranking is still printed."""
        try:
            with gpu_errors():
                yield
        except (InputError, GpuError, MemoryError) as error:
            self._has_failed_step = True
            warn(f"{step} failed: {out_of_memory(error) if isinstance(error, MemoryError) else error}")


def _largest_folds(trials: list[Trial]) -> list[Dataset]:
    """Return, for each trial, the training rows of its largest fold."""

    @cache
    def largest(rows: Dataset, cv: CvSpec, seed: int) -> Dataset:
        return largest_training_set(rows, make_folds(rows, cv, seed))

    return [largest(trial.data.train, trial.config.cv, trial.config.seed) for trial in trials]
