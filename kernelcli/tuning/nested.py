"""Nested cross-validation: tune on each outer fold's training rows, and score the choice on its held-out rows.

`compare` runs it for several methods on several data sets, and `sweep.nested` for one method on one.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct, structs

from kernelcli import __version__
from kernelcli.config import Config
from kernelcli.datasets import CvSpec, Dataset, Fold, make_folds
from kernelcli.datasets.dataset import content_hash
from kernelcli.evaluation.metrics import LEAST_FOLD_ROWS
from kernelcli.results.data_sets import grouped
from kernelcli.results.result import OuterFold, Result, Shard
from kernelcli.running.keys import fold_id, hash_of_rows, tuning_text
from kernelcli.running.shards import Part
from kernelcli.running.trial import Task, Trial, recorded_config
from kernelcli.solvers.budget import Progress
from kernelcli.system.arrays import bytes_of
from kernelcli.system.errors import InputError, SettingError, warn
from kernelcli.tuning.tuner import Search, Tuner

_SHARE_FOR_COPIES = 0.25  # The share of the memory for copies of outer folds' training rows.
_TRIALS_OF_AUTO = 1000  # The progress bar counts one run of `--kernel auto` as so many trials.


class Method(Struct, frozen=True, eq=False, kw_only=True):
    """One method on one data set, as far as it is known before the data is read."""

    dataset: str
    name: str
    # The positions of the data set and of the method in the comparison's table.
    row: int = 0
    column: int = 0
    config: Config  # Its `cv` and `seed` give the outer folds.
    n_trials: int
    is_auto: bool
    of_sweep: bool = False

    @property
    def title(self) -> str:
        return "the nested score" if self.of_sweep else f"{self.dataset}, {self.name}"

    @property
    def n_folds(self) -> int:
        assert self.config.cv is not None
        return self.config.cv.folds * self.config.cv.repeats

    @property
    def work(self) -> int:
        """The number of trials in one outer fold: the inner ones, if there is a choice, and then the chosen one."""
        if self.is_auto:
            return _TRIALS_OF_AUTO
        return 1 + (self.n_trials if self.n_trials > 1 else 0)

    def outer_fold(self, fold: int, tuning: str) -> OuterFold:
        return OuterFold(
            self.dataset, self.name, self.row, self.column, tuning, fold, self.n_folds, self.of_sweep
        )


class NestedSearch:
    """A search, whose trials' own `cv` gives the inner folds, and the outer folds to repeat it in."""

    def __init__(self, search: Search, cv: CvSpec, folds: list[Fold], key_of_folds: str) -> None:
        """Refuse outer folds that are too small for the inner ones. `key_of_folds` is the config key to blame."""
        self.search = search
        self.cv = cv
        self.folds = folds
        self.rows = search.trials[0].data.train
        self.rows_hash = hash_of_rows(self.rows)
        configs = [trial.config for trial in search.trials]
        texts = sorted((tuning_text(config, self.rows), config.dataset.scale) for config in configs)
        auto = search.auto
        limits: list[object] = [(auto.limits, sorted(auto.stated))] if auto else []
        limits += ["any model"] if auto and auto.chooses_model else []
        self.tuning = content_hash(texts, cv, search.metric, *limits)
        if search.auto or len(configs) > 1:
            self._check_inner_folds(configs, key_of_folds)

    def _check_inner_folds(self, configs: list[Config], key: str) -> None:
        rows = self.rows.without_features()
        specs = {config.cv for config in configs if config.cv}
        for fold in self.folds:
            inner = rows.take(fold.train)
            try:
                for cv in specs:
                    make_folds(inner, cv, configs[0].seed)
            except InputError as error:
                problem = (
                    f"outer fold {fold.number} trains on {len(inner):,} rows, too few for its inner folds"
                )
                advice = (
                    "; if the order in time does not matter, set cv.type=kfold" if self.cv.is_forward else ""
                )
                raise SettingError(key, f"{problem} ({error}){advice}") from None

    @property
    def has_small_folds(self) -> bool:
        """Whether some outer fold lacks a class, or has too few rows for a metric such as R²."""
        y = self.rows.y
        if y is None:
            return False
        if self.rows.classes:
            return any(len(np.unique(y[fold.held_out])) < len(self.rows.classes) for fold in self.folds)
        return any(len(fold.held_out) < LEAST_FOLD_ROWS for fold in self.folds)


class _Unit(NamedTuple):
    """One outer fold of one method. It needs no other, so it is what shards divide and what a journal resumes."""

    method: Method
    nested: NestedSearch
    fold: int

    @property
    def outer_fold(self) -> OuterFold:
        return self.method.outer_fold(self.fold, self.nested.tuning)

    @property
    def key(self) -> str:
        method, nested = self.method, self.nested
        # A sweep's name is a hash of its trials, and those of `auto` vary with the time that they take.
        names = (method.dataset, "" if method.of_sweep else method.name)
        return content_hash("outer", names, nested.tuning, nested.rows_hash, method.config.seed, self.fold)


class NestedCrossValidation:
    """Scores those outer folds of the methods that fall to this shard.

    Call `run` for each data set, and `fail` for each method that cannot be run. Then `finish` returns the results.
    """

    def __init__(
        self, methods: Sequence[Method], tuner: Tuner, part: Part | None, progress: Progress
    ) -> None:
        self.failures: dict[Method, InputError] = {}
        self._tuner = tuner
        self._runner = tuner.runner
        self._progress = progress
        self._results: list[Result] = []
        self._n_passed_over: Counter[Method] = Counter()
        number, total = part or Part(1, 1)
        work = [(method, fold) for method in methods for fold in range(method.n_folds)]
        own = work[number - 1 :: total]
        self.own_folds: dict[Method, list[int]] = {}
        for method, fold in own:
            self.own_folds.setdefault(method, []).append(fold)
        config = methods[0].config
        whole = content_hash([(method.dataset, method.name) for method in methods], config.cv, config.seed)
        self._shard = Shard(whole, number, min(total, len(work)), len(own))
        self._total_work = sum(method.work for method, _ in own)
        self._work_done = 0

    def run(self, searches: dict[Method, NestedSearch]) -> None:
        """Tune and score methods that share a data set."""
        units = []
        for method, nested in searches.items():
            for fold in self.own_folds.get(method, []):
                unit = _Unit(method, nested, fold)
                if recorded := self._runner.journal.find(unit.key):
                    self._resume(unit, recorded)
                else:
                    units.append(unit)
        # A batch has whole outer folds, so that methods share a fold's rows; and as many as fit, to keep workers busy.
        size = max((bytes_of(unit.nested.rows.x) for unit in units), default=0)
        at_once = max(1, int(_SHARE_FOR_COPIES * self._tuner.resources.memory) // (size + 1))
        in_order = sorted(units, key=lambda unit: unit.fold)
        for batch in grouped(in_order, lambda unit: unit.fold // at_once).values():
            self._score(self._tune(batch))

    def fail(self, method: Method, error: InputError) -> None:
        """Record that a method cannot be run, so that the others go on without it."""
        self.failures[method] = error
        self._total_work -= method.work * len(self.own_folds.get(method, []))

    def finish(self) -> list[Result]:
        """Return a result for each of this shard's outer folds."""
        for method, count in self._n_passed_over.items():
            warn(f"{method.title}: {count:,} inner trials did not converge or failed, and were passed over")
        return [
            *self._results,
            *(result for method in self.failures for result in self._failed_folds(method)),
        ]

    def _resume(self, unit: _Unit, recorded: Result) -> None:
        self._total_work -= unit.method.work
        self._runner.n_resumed += 1 if unit.method.is_auto else unit.method.work
        folds = structs.replace(recorded.folds, ids=[fold_id(unit.nested.rows, unit.nested.folds[unit.fold])])
        result = structs.replace(recorded, outer_fold=unit.outer_fold, shard=self._shard, folds=folds)
        if (
            result != recorded
        ):  # Its position in the table or its shard has changed, and `report` should know.
            self._runner.journal.add(result)
        self._results.append(result)

    def _tune(self, units: list[_Unit]) -> dict[_Unit, Trial]:
        """Return each unit's best trial. Tuning is given only a copy of the outer fold's training rows."""
        copies: dict[tuple[str, int], Dataset] = {}

        def inner_search(unit: _Unit) -> Search:
            nested = unit.nested
            if (key := (nested.rows_hash, unit.fold)) not in copies:
                copies[key] = nested.rows.take(nested.folds[unit.fold].train)
            return structs.replace(nested.search, inner_rows=copies[key])

        chosen = {unit: unit.nested.search.trials[0] for unit in units}
        grids = [unit for unit in units if not unit.method.is_auto and unit.method.n_trials > 1]
        rankings = self._tuner.search_grids(list(map(inner_search, grids)), lambda *_: self._advance(1))
        for unit, ranking in zip(grids, rankings, strict=True):
            chosen[unit] = ranking[0].trial
            if unfinished := sum(scored.result.status != "converged" for scored in ranking):
                self._n_passed_over[unit.method] += unfinished
        for unit in units:
            if unit.method.is_auto and unit.method not in self.failures:
                try:
                    chosen[unit] = self._tuner.search_kernels(inner_search(unit), self._show_search)[0].trial
                    self._advance(_TRIALS_OF_AUTO - 1)
                except InputError as error:
                    self.fail(unit.method, error)
                    warn(f"{unit.method.title}: failed: {error}")
        return {unit: trial for unit, trial in chosen.items() if unit.method not in self.failures}

    def _score(self, chosen: dict[_Unit, Trial]) -> None:
        """Fit each chosen trial on its outer fold's training rows, and score it on the held-out ones."""
        tasks = {}
        for unit, trial in chosen.items():
            nested = unit.nested
            tasks[unit.key] = Task(
                Trial(structs.replace(trial.config, cv=nested.cv), trial.settings, trial.data),
                nested.rows,
                nested.rows_hash,
                unit.key,
                outer_fold=unit.outer_fold,
                # A sweep pools small folds, as its trials do. A comparison's tests need a score for every fold.
                keeps_predictions=unit.method.of_sweep and nested.has_small_folds,
                shard=self._shard,
            )
        titles = {unit.key: unit.method.title for unit in chosen}

        def on_result(result: Result, is_new: bool) -> None:
            self._advance(1)
            if result.status != "converged":
                warn(f"{titles[result.key]}: {result.outcome}")

        self._results += self._runner.run(tasks.values(), on_result).values()

    def _failed_folds(self, method: Method) -> Iterator[Result]:
        """Record and yield a failed result for each outer fold. Their keys are no unit's, so a rerun tries again."""
        for fold in self.own_folds.get(method, []):
            outer_fold = method.outer_fold(fold, tuning="")
            result = Result(
                key=content_hash("failed", structs.astuple(outer_fold), method.config.seed),
                config=recorded_config(method.config),
                version=__version__,
                status="failed",
                error=str(self.failures[method]),
                outer_fold=outer_fold,
                shard=self._shard,
            )
            if self._runner.journal.find(result.key) != result:
                self._runner.journal.add(result)
            yield result

    def _advance(self, n_trials: int) -> None:
        self._work_done += n_trials
        self._show_search(0)

    def _show_search(self, share: float) -> None:
        """Show the progress, counting this share of a run of `auto` that is under way."""
        self._progress(min((self._work_done + share * _TRIALS_OF_AUTO) / max(self._total_work, 1), 1))
