"""Cross-validation, for `train` and `sweep` alike.

Preprocessing and words such as `gamma: scale` are fitted inside each fold, so nothing leaks. Where memory allows,
a fold is all the rows with weight 0 on those held out, so that folds and settings can share a Gram matrix.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
from msgspec import Struct, structs

from kernelcli.config import Config
from kernelcli.datasets import Dataset, Fold
from kernelcli.datasets.prepare.log_target import on_model_scale
from kernelcli.evaluation.metrics import Scores
from kernelcli.experiment.fitting import fit_model, training_for
from kernelcli.experiment.memory import check_room_to_encode
from kernelcli.experiment.plan import Plan, Reuse, RowBudget, may_share_matrices, plan_and_build, plan_fit
from kernelcli.experiment.preparation import Prepared, prepare
from kernelcli.experiment.shared_rows import SharedRows
from kernelcli.matrices.tiled import Gram
from kernelcli.models import (
    Fit,
    HasDecisionRule,
    Model,
    TrainedModel,
    Training,
    tunes_threshold,
)
from kernelcli.models.fit import FoldFits, SeparateFits
from kernelcli.models.outputs import Predictions, positive_scores
from kernelcli.models.prediction import decide_rows
from kernelcli.models.streaming import in_pieces
from kernelcli.solvers.budget import Progress, Status, Tally, no_progress, worst_status
from kernelcli.system.arrays import Floats, Ints
from kernelcli.system.errors import SettingError, warn
from kernelcli.system.resources import Resources, single_threaded_blas, until

Item = TypeVar("Item")

_THRESHOLD_FOLDS = 5
# Up to so many rows, a fold needs less than this memory to learn and to fit at full speed.
_SIDE_BY_SIDE_UP_TO_ROWS = 5000
_BYTES_TO_LEARN = 500_000_000

# A function that predicts a fold's held-out rows, given the fold's model and its prepared training rows.
PredictFold = Callable[[TrainedModel, Prepared, Dataset, Resources], Predictions]


class FoldResult(Struct, frozen=True):
    """The solver's status on one fold, and the predictions and scores of the rows that it holds out."""

    fold: Fold
    status: str
    predictions: Predictions
    scores: Scores


class Fitted(Struct, frozen=True):
    """One config after all its folds have been fitted, and before they are scored."""

    model: Model
    # Folds that do not share matrices are scored as they are fitted, and have `results` in place of `fits`.
    fits: FoldFits = SeparateFits([])
    results: list[FoldResult] = []


class CrossValidation:
    """Cross-validation of configs that differ only in their model settings, sharing Gram matrices if it can."""

    def __init__(
        self,
        configs: Sequence[Config],
        rows: Dataset,
        folds: list[Fold],
        resources: Resources,
        shared: SharedRows | None = None,
        predict: PredictFold | None = None,
    ) -> None:
        """Build any shared matrices. `shared` is a cache that lasts over all the kernels of a sweep.

        `predict` replaces the usual prediction of a fold. It needs a TrainedModel, so no matrix is then shared.
        """
        check_room_to_encode(configs[0], rows, resources.memory)
        self._is_cut_short = False  # Whether learning ran out of time for any shared matrix.
        self.rows = rows
        self.folds = folds
        self._labels = rows.without_features()
        self.resources = resources
        self._trainings: list[Training] = []  # This stays empty if matrices are not shared.
        self._predict = predict or _predict_scores
        if (
            not predict
            and len(configs) * len(folds) > 1
            and may_share_matrices(configs, rows, len(folds), resources)
        ):
            self._share_matrices(configs, shared or SharedRows(RowBudget(0)))

    def _share_matrices(self, configs: Sequence[Config], source: SharedRows) -> None:
        rows = self.rows
        fitted_rows = on_model_scale(rows, configs[0].dataset)
        longest_running = max(configs, key=lambda config: config.model.time_limit)
        prepared_folds = self._for_each_fold(
            longest_running, lambda at, share: source.fold(longest_running, rows, self.folds[at], share)
        )
        self._is_cut_short = any(prepared.is_cut_short for prepared in prepared_folds)
        distinct = {prepared.key: prepared for prepared in prepared_folds}
        reuse = Reuse(matrices=len(distinct), folds=len(prepared_folds), settings=len(configs))
        heaviest = max(
            (config.model for config in configs), key=lambda model: model.bytes_to_factor(len(rows))
        )

        def planner(tiled: Gram, weights: Floats) -> Plan:
            plan = plan_fit(heaviest, tiled, rows.y, weights, self.resources, reuse=reuse)
            source.keep_products(tiled, plan)
            return plan

        planned = {}
        for key, prepared in distinct.items():
            started = time.monotonic() - prepared.spent
            tiled = source.gram(rows, prepared, self.resources.memory)
            deadline = started + longest_running.model.time_limit
            plan, gram = plan_and_build(
                deadline, partial(planner, tiled, prepared.weights), tiled, self.resources
            )
            planned[key] = plan, gram, time.monotonic() - started
        for prepared in prepared_folds:
            # Each fit is charged for the matrix that it reads, as it would be if the matrix were its own.
            plan, gram, spent = planned[prepared.key]
            training = training_for(
                configs[0],
                fitted_rows,
                prepared.weights,
                plan,
                gram,
                self.resources,
                spent=spent,
                only_predicts=True,
                memo={},
                memo_bytes=plan.memo_memory,
            )
            self._trainings.append(training)

    def fit(self, config: Config, progress: Progress = no_progress) -> Fitted:
        """Fit every fold for one of the configs."""
        with single_threaded_blas():
            if not self._trainings:
                return Fitted(config.model, results=self._one_at_a_time(config, progress))
            trainings = [structs.replace(training, progress=progress) for training in self._trainings]
            return Fitted(config.model, config.model.fit_folds(trainings))

    def score(self, first: Fitted, *later: Fitted) -> list[list[FoldResult]]:
        """Predict and score the folds of one config, and of any later ones whose fits join its own.

        Return a list of the folds for each config.
        """
        if first.results:
            return [first.results]
        model = first.model
        at_best: Status = "max_seconds" if self._is_cut_short else "converged"
        with single_threaded_blas():
            fits = first.fits.joined([one.fits for one in later])
            by_fold = [
                _predict_held_out(model, fit, 1 + len(later), training, fold.held_out)
                for fit, training, fold in zip(fits, self._trainings, self.folds, strict=True)
            ]
        cases = [
            (fold, worst_status([status, at_best]), each[at])
            for at, one in enumerate((first, *later))
            for fold, status, each in zip(self.folds, one.fits.statuses, by_fold, strict=True)
        ]
        results = score_folds(model, self._labels, cases)
        return [results[at : at + len(self.folds)] for at in range(0, len(results), len(self.folds))]

    def _one_at_a_time(self, config: Config, progress: Progress) -> list[FoldResult]:
        advance = Tally(len(self.folds), progress).advance

        def run(index: int, resources: Resources) -> FoldResult:
            fold = self.folds[index]
            prepared = prepare(config, self.rows.take(fold.train), resources)
            model = fit_whole(
                config,
                prepared,
                resources,
                only_predicts=self._predict is _predict_scores,
                progress=partial(advance, index),
            )
            predictions = self._predict(model, prepared, self.rows.take(fold.held_out), resources)
            advance(index, 1.0)
            return score_folds(config.model, self._labels, [(fold, model.fit.status, predictions)])[0]

        return self._for_each_fold(config, run)

    def _for_each_fold(self, config: Config, work: Callable[[int, Resources], Item]) -> list[Item]:
        """Run `work` on the index of each fold.

        A fit uses all the threads, but learning cannot. So folds that learn run side by side if memory allows.
        """
        n_rows = len(self.rows)
        least_memory = self.resources.memory
        if (
            config.learns
            and not self.resources.device
            and not self.rows.objects
            and n_rows <= _SIDE_BY_SIDE_UP_TO_ROWS
        ):
            least_memory = _BYTES_TO_LEARN
        return self.resources.map(work, range(len(self.folds)), least_memory)


def score_folds(
    model: Model, rows: Dataset, cases: Sequence[tuple[Fold, str, Predictions]]
) -> list[FoldResult]:
    """Score predictions for the rows that their folds hold out of `rows`. Each comes with its fold and status."""
    held_out = {fold: rows.take(fold.held_out) for fold in {fold for fold, _, _ in cases}}
    scores = model.score_folds([case[2] for case in cases], [held_out[case[0]] for case in cases])
    return [FoldResult(*case, own) for case, own in zip(cases, scores, strict=True)]


def in_target_units(config: Config, rows: Dataset, results: list[FoldResult]) -> list[FoldResult]:
    """Return the results of folds that were run on the model's scale, converted and scored against these rows."""
    if not config.dataset.logs_target:
        return results
    cases = [(one.fold, one.status, one.predictions.from_log()) for one in results]
    converted = score_folds(config.model, rows.without_features(), cases)
    for old, new in zip(results, converted, strict=True):
        # A fold without intervals still lists their metrics, as unknown.
        new.scores.metrics.update(
            dict.fromkeys(key for key in old.scores.metrics if key not in new.scores.metrics)
        )
    return converted


def _predict_scores(
    model: TrainedModel, prepared: Prepared, held_out: Dataset, resources: Resources
) -> Predictions:
    return model.predict(held_out, resources, wanted="scores")


def _predict_held_out(
    model: Model, fit: Fit, n_settings: int, training: Training, rows: Ints
) -> list[Predictions]:
    """Return each setting's predictions for these rows, given a Fit that has the outputs of each setting in turn."""
    fit = model.with_rule(fit, training) if isinstance(model, HasDecisionRule) else fit

    def predict(span: slice) -> Predictions:
        decision = decide_rows(fit, training.gram, rows[span], training.resources)
        # Each row is interpreted as one row for each setting.
        found = model.interpret(fit, decision.reshape(len(decision) * n_settings, -1))
        found = found.from_log() if training.logs_target else found
        return found.mapped(lambda array: array.reshape(len(decision), n_settings, *array.shape[1:]))

    found = in_pieces(predict, len(rows), 0, fit, training.resources.memory, "scores")
    # Decision values that were not kept have no columns.
    return [
        found.mapped(lambda array, at=at: array[:, at] if array.size else array) for at in range(n_settings)
    ]


def cross_validate(
    config: Config,
    rows: Dataset,
    folds: list[Fold],
    resources: Resources,
    progress: Progress = no_progress,
    predict: PredictFold | None = None,
) -> list[FoldResult]:
    """Cross-validate one config, and warn if any fold did not converge."""
    validation = CrossValidation([config], rows, folds, resources, predict=predict)
    [results] = validation.score(validation.fit(config, progress))
    if statuses := [result.status for result in results if result.status != "converged"]:
        warn(f"{len(statuses)} of {len(results)} folds did not converge: {', '.join(sorted(set(statuses)))}")
    return results


def fit_whole(
    config: Config,
    prepared: Prepared,
    resources: Resources,
    *,
    verify: bool = False,
    only_predicts: bool = False,
    progress: Progress = no_progress,
    fixed_plan: Plan | None = None,
) -> TrainedModel:
    """Fit a model on all the prepared rows, first choosing any `threshold: auto` on inner folds of those rows.

    If learning or choosing the threshold ran out of time, the fit's status says so.
    """
    is_cut_short = prepared.is_cut_short
    if tunes_threshold(config.model):
        threshold = None
        with until(prepared.tuning_deadline()):
            threshold = _tune_threshold(config, prepared.dataset, resources)
        if threshold is None:
            warn("choosing the threshold ran out of time, so the usual one is kept; raise model.max_seconds")
            is_cut_short = True
        config = structs.replace(config, model=structs.replace(config.model, threshold=threshold))
    model = fit_model(
        config,
        prepared,
        resources,
        verify=verify,
        only_predicts=only_predicts,
        progress=progress,
        fixed_plan=fixed_plan,
    )
    if is_cut_short:
        for part in model.fit.parts:
            part.solver.status = worst_status([part.solver.status, "max_seconds"])
    return model


def _tune_threshold(config: Config, rows: Dataset, resources: Resources) -> float:
    """Return the threshold that gives the best value of the config's metric on inner folds of these rows."""
    model = config.model
    assert isinstance(model, HasDecisionRule)
    pairs = config.splitter(rows).folds(np.arange(len(rows)), _THRESHOLD_FOLDS)
    if not pairs or len(rows) < _THRESHOLD_FOLDS:
        raise SettingError("model.threshold", "auto has too few rows, groups or times to choose on")
    folds = [Fold(1, number, held_out, len(rows), train) for number, (train, held_out) in enumerate(pairs, 1)]
    plain = structs.replace(config, model=structs.replace(model, threshold=None))
    results = cross_validate(plain, rows, folds, resources)
    truth = np.concatenate([result.scores.rows[0] for result in results])
    scores = np.concatenate([positive_scores(result.predictions) for result in results])
    return model.best_threshold(truth, scores, str(config.metric_for(rows.classes)), rows.classes or [])
