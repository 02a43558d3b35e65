"""Cross-validation, for `train` and `sweep` alike.

Preprocessing and words such as `gamma: scale` are fitted inside each fold, so nothing leaks. Where memory allows,
a fold is all the rows with weight 0 on those held out, so that folds and settings can share a Gram matrix.
"""

import threading
import time
from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Floats, Ints
from kernelcli.config import Config
from kernelcli.datasets import Dataset, Fold, Preprocessor
from kernelcli.errors import SettingError, warn
from kernelcli.experiment.fitting import fit_model, training_for
from kernelcli.experiment.held_out_errors import with_held_out_errors
from kernelcli.experiment.learning import Learning
from kernelcli.experiment.memory import check_room_to_encode
from kernelcli.experiment.plan import Plan, Reuse, RowBudget, may_share_matrices, plan_and_build, plan_fit
from kernelcli.experiment.preparation import Prepared, prepare
from kernelcli.gram.tiled import Gram, PointSets
from kernelcli.kernels import Kernel
from kernelcli.metrics import Scores
from kernelcli.models import TrainedModel
from kernelcli.models.base import Machine, Training
from kernelcli.models.deciding import Deciding
from kernelcli.models.fit import Fit
from kernelcli.models.outputs import Predictions
from kernelcli.models.prediction import decide_rows
from kernelcli.models.rule import positive_scores
from kernelcli.models.streaming import in_pieces
from kernelcli.resources import Resources, single_threaded_blas, until
from kernelcli.solvers.budget import Progress, Status, Tally, no_progress, worst_status

_THRESHOLD_FOLDS = 5


class FoldResult(Struct, frozen=True):
    fold: Fold
    status: str
    predictions: Predictions
    scores: Scores


class SharedRows:
    """Preprocessed forms of one data set, and their dot products, kept for the other kernels that read them."""

    def __init__(self, budget: RowBudget) -> None:
        self._budget = budget
        self._kept: dict[Hashable, Gram] = {}
        self._lock = threading.Lock()

    def gram(self, rows: Dataset, preprocessor: Preprocessor, kernel: Kernel, memory: int) -> Gram:
        key = preprocessor.fingerprint(), frozenset(kernel.all_reads())
        with self._lock:
            if (kept := self._kept.get(key)) is not None:
                return Gram(kernel, kept.x, _for_another_kernel(kept.points))
            tiled = Gram(kernel, preprocessor.transform(rows, memory=memory))
            if self._budget.admits_rows(tiled):
                self._kept[key] = Gram(kernel, tiled.x, _for_another_kernel(tiled.points))
            return tiled

    def keep_products(self, tiled: Gram, plan: Plan) -> None:
        with self._lock:
            is_kept = any(kept.x is tiled.x for kept in self._kept.values())
            if (
                is_kept
                and not tiled.points["float64"].keeps_products
                and self._budget.admits_products(tiled, plan)
            ):
                tiled.points["float64"].keep_products()


def _for_another_kernel(points: PointSets) -> PointSets:
    return {precision: rows.for_another_kernel() for precision, rows in points.items()}


class _View(Struct, frozen=True):
    """What one fold makes of the rows. Folds with equal keys have the same Gram matrix."""

    key: Hashable
    preprocessor: Preprocessor
    kernel: Kernel
    weights: Floats
    spent: float  # The seconds that preparing it took.


class CrossValidation:
    """The folds of some configs that differ only in their machines."""

    def __init__(
        self,
        configs: Sequence[Config],
        rows: Dataset,
        folds: list[Fold],
        resources: Resources,
        shared: SharedRows | None = None,
        interval: float | None = None,
    ) -> None:
        """`shared` lasts over a sweep's kernels. `interval` asks each fold's model for its own intervals."""
        check_room_to_encode(configs[0], rows, resources.memory)
        self.interval = interval
        self._is_cut_short = False  # Whether learning ran out of time for any shared matrix.
        self.rows = rows
        self.folds = folds
        self._learned: dict[int, Learning | None] = {}  # By fold, for fits that stand alone.
        self._labels = rows.without_features()
        self.resources = resources
        self._trainings: list[Training] = []  # None are kept when each fit stands alone.
        is_worth_sharing = len(configs) * len(folds) > 1 and interval is None
        if is_worth_sharing and may_share_matrices(configs, rows, len(folds), resources):
            self._share_matrices(configs, shared)

    def _share_matrices(self, configs: Sequence[Config], shared: SharedRows | None) -> None:
        rows = self.rows
        longest_running = max(configs, key=lambda config: config.model.time_limit)
        views = [self._view(longest_running, fold) for fold in self.folds]
        distinct = {view.key: view for view in views}
        reuse = Reuse(matrices=len(distinct), folds=len(views), settings=len(configs))
        heaviest = max((config.model for config in configs), key=lambda model: model.least_memory(len(rows)))
        source = shared or SharedRows(RowBudget(0))

        def planner(tiled: Gram, weights: Floats) -> Plan:
            plan = plan_fit(heaviest, tiled, rows.y, weights, self.resources, reuse=reuse)
            source.keep_products(tiled, plan)
            return plan

        planned = {}
        for key, view in distinct.items():
            started = time.monotonic() - view.spent
            tiled = source.gram(rows, view.preprocessor, view.kernel, self.resources.memory)
            deadline = started + longest_running.model.time_limit
            plan, gram = plan_and_build(
                deadline, partial(planner, tiled, view.weights), tiled, self.resources
            )
            planned[key] = plan, gram, time.monotonic() - started
        for view in views:
            # Each fit is charged for the matrix that it reads, as it would be if it stood alone.
            plan, gram, spent = planned[view.key]
            training = training_for(configs[0], rows, view.weights, plan, gram, self.resources)
            self._trainings.append(
                structs.replace(training, spent=spent, memo={}, memo_bytes=plan.memo_memory)
            )

    def _view(self, config: Config, fold: Fold) -> _View:
        prepared = prepare(config, self.rows.take(fold.train), self.resources)
        self._is_cut_short |= prepared.is_cut_short
        weights = np.zeros(len(self.rows))
        weights[fold.train] = prepared.weights
        key = prepared.preprocessor.fingerprint(), prepared.kernel
        return _View(key, prepared.preprocessor, prepared.kernel, weights, prepared.spent)

    def results(self, config: Config, progress: Progress = no_progress) -> list[FoldResult]:
        with single_threaded_blas():
            if self._trainings:
                return self._on_shared_matrices(config, progress)
            return self._one_at_a_time(config, progress)

    def _result(self, config: Config, fold: Fold, status: Status, predictions: Predictions) -> FoldResult:
        scores = config.model.score(predictions, self._labels.take(fold.held_out))
        assert scores is not None
        # A confusion matrix for each of many folds would be large, and `pooled` needs none.
        return FoldResult(fold, status, predictions, structs.replace(scores, confusion=None))

    def _on_shared_matrices(self, config: Config, progress: Progress) -> list[FoldResult]:
        trainings = [structs.replace(training, progress=progress) for training in self._trainings]
        at_best: Status = "max_seconds" if self._is_cut_short else "converged"
        return [
            self._result(
                config,
                fold,
                worst_status([fit.status, at_best]),
                _predict_held_out(config.model, fit, training, fold.held_out),
            )
            for fold, training, fit in zip(
                self.folds, trainings, config.model.fit_all(trainings), strict=True
            )
        ]

    def _one_at_a_time(self, config: Config, progress: Progress) -> list[FoldResult]:
        advance = Tally(len(self.folds), progress).advance
        results = []
        for place, fold in enumerate(self.folds):
            prepared = prepare(
                config, self.rows.take(fold.train), self.resources, known=self._learned.get(place)
            )
            if not config.model.takes_part_in_learning:
                self._learned[place] = prepared.learning
            model = fit_whole(config, prepared, self.resources, progress=partial(advance, place))
            if self.interval is not None:
                model = with_held_out_errors(model, config, prepared, self.resources)
            held_out = self.rows.take(fold.held_out)
            predictions = model.predict(held_out, self.resources, wanted="scores", interval=self.interval)
            results.append(self._result(config, fold, model.fit.status, predictions))
            del prepared, model  # Or they would still be held while the next fold is fitted.
            advance(place, 1.0)
        return results


def _predict_held_out(machine: Machine, fit: Fit, training: Training, rows: Ints) -> Predictions:
    fit = machine.with_rule(fit, training)

    def predict(span: slice) -> Predictions:
        return machine.interpret(fit, decide_rows(fit, training.gram, rows[span], training.resources))

    return in_pieces(predict, len(rows), 0, fit, training.resources.memory, "scores")


def cross_validate(
    config: Config,
    rows: Dataset,
    folds: list[Fold],
    resources: Resources,
    progress: Progress = no_progress,
    interval: float | None = None,
) -> list[FoldResult]:
    """For one config, with a warning of any fold that did not converge."""
    results = CrossValidation([config], rows, folds, resources, None, interval).results(config, progress)
    if unfinished := [result.status for result in results if result.status != "converged"]:
        warn(
            f"{len(unfinished)} of {len(folds)} folds did not converge: {', '.join(sorted(set(unfinished)))}"
        )
    return results


def fit_whole(
    config: Config,
    prepared: Prepared,
    resources: Resources,
    *,
    verify: bool = False,
    progress: Progress = no_progress,
) -> TrainedModel:
    """`fit_model`, once `threshold: auto` has been settled on inner folds of these same rows."""
    is_cut_short = prepared.is_cut_short
    if config.model.tunes_threshold:
        threshold = None
        with until(prepared.tuning_deadline()):
            threshold = _tuned_threshold(config, prepared.dataset, resources)
        if threshold is None:
            warn("choosing the threshold ran out of time, so the usual one is kept; raise model.max_seconds")
            is_cut_short = True
        config = structs.replace(config, model=structs.replace(config.model, threshold=threshold))
    model = fit_model(config, prepared, resources, verify=verify, progress=progress)
    if is_cut_short:
        for part in model.fit.parts:
            part.solver.status = worst_status([part.solver.status, "max_seconds"])
    return model


def _tuned_threshold(config: Config, rows: Dataset, resources: Resources) -> float:
    machine = config.model
    assert isinstance(machine, Deciding)
    pairs = config.splitter(rows).folds(np.arange(len(rows)), _THRESHOLD_FOLDS)
    if not pairs or len(rows) < _THRESHOLD_FOLDS:
        raise SettingError("model.threshold", "auto has too few rows, groups or times to choose on")
    folds = [Fold(1, number, held_out, len(rows), train) for number, (train, held_out) in enumerate(pairs, 1)]
    plain = structs.replace(config, model=structs.replace(machine, threshold=None))
    results = cross_validate(plain, rows, folds, resources)
    truth = np.concatenate([result.scores.rows[0] for result in results])
    scores = np.concatenate([positive_scores(result.predictions) for result in results])
    return machine.best_threshold(truth, scores, str(config.metric_for(rows.classes)), rows.classes or [])
