"""The main job: fit a model, and score it on training rows, test rows and folds."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct, structs

from kernelcli import __version__, backends
from kernelcli.config import Config
from kernelcli.config.paths import with_file_names
from kernelcli.config.settings import stamped
from kernelcli.datasets import CvSpec, Data, Dataset, Fold, make_folds
from kernelcli.errors import warn
from kernelcli.experiment.advice import (
    warn_if_indefinite,
    warn_of_learning,
    warn_of_status,
    watched_for_slowness,
)
from kernelcli.experiment.baseline import Baseline, baseline_on, baseline_over, with_headline_baseline
from kernelcli.experiment.coverage import (
    check_intervals_apply,
    first_repeat,
    has_own_intervals,
    intervals_need_folds,
    residuals_of,
    warn_of_low_coverage,
    with_intervals,
)
from kernelcli.experiment.defaults import load_data
from kernelcli.experiment.folds import FoldResult, cross_validate, fit_whole
from kernelcli.experiment.held_out_errors import with_held_out_errors
from kernelcli.experiment.memory import check_room_to_fit
from kernelcli.experiment.preparation import Prepared, prepare
from kernelcli.gram.low_rank.quality import Quality, quality
from kernelcli.metrics import Metrics, Scores, pooled
from kernelcli.models import TrainedModel
from kernelcli.models.trained import Provenance
from kernelcli.resources import Resources, until
from kernelcli.solvers.budget import Progress, no_progress, worst_status

_TRAIN_METRICS_UP_TO_ROWS = 10_000

# Takes the name of a stage, and gives the function that hears of its progress.
Stages = Callable[[str], Progress]


def no_stages(name: str) -> Progress:
    return no_progress


class TrainingRun(Struct, frozen=True, kw_only=True):
    config: Config
    data: Data
    prepared: Prepared
    model: TrainedModel
    scores: dict[str, Scores]  # For train, test and cv, where there are any.
    cv_std: Metrics | None
    folds: list[FoldResult]
    baselines: dict[str, Baseline]  # For test and cv, where there are any.
    seconds: dict[str, float | None]
    verified: bool
    backend: str
    approximation: Quality | None = None
    interval: float | None = None
    widening: float = 1.0  # Of a process's own intervals.

    @property
    def metrics(self) -> dict[str, Metrics]:
        """By split, with the deviations over the folds as `cv_std`, and each split's baseline."""
        by_split = {split: scores.metrics for split, scores in self.scores.items()}
        by_split |= {f"baseline_{split}": baseline.metrics for split, baseline in self.baselines.items()}
        return by_split | ({"cv_std": self.cv_std} if self.cv_std else {})

    def stamped_config(self) -> dict[str, Any]:
        return stamped(self.config.tree(), __version__, self.data.hash)

    def model_to_keep(self) -> TrainedModel:
        """With the record of how it was trained, and how well it scored."""
        data = self.data
        dataset = {"name": data.name, "hash": data.hash, "train_rows": len(data.train)}
        metrics = with_headline_baseline(self.metrics)
        provenance = Provenance(
            version=__version__,
            dataset=dataset,
            config=with_file_names(self.stamped_config()),
            metrics=metrics,
        )
        return structs.replace(self.model, provenance=provenance)

    @property
    def status(self) -> str:
        """The worst of the final fit and the folds."""
        return worst_status([self.model.fit.status, *(fold.status for fold in self.folds)])


def run(
    config: Config,
    resources: Resources,
    *,
    verify: bool = False,
    stages: Stages = no_stages,
    load: Callable[[Config], tuple[Config, Data]] = load_data,
    interval: float | None = None,
    with_folds: bool = True,
) -> TrainingRun:
    """`interval` is a level. Without `with_folds`, `cv` only says what kind any inner folds are."""
    backends.warn_if_not_as_expected()
    started = time.perf_counter()
    if interval is not None and config.cv is None and intervals_need_folds(config):
        config = structs.replace(config, cv=CvSpec())
    config, data = load(config)
    # Test rows may allow a metric that the training rows do not, but they never change the default.
    classes = config.model.scored_classes(data.test) if config.metric and data.test else None
    config = structs.replace(config, metric=config.metric_for(classes or data.train.classes))
    config.model.check_rows(data.train)
    check_room_to_fit(config, data.train, resources)
    if interval is not None:
        check_intervals_apply(config, data)
    folds = make_folds(data.train, config.cv, config.seed) if config.cv and with_folds else []
    seconds: dict[str, float | None] = {"load": time.perf_counter() - started, "fit": None, "predict": None}

    started = time.perf_counter()
    prepared = prepare(config, data.train, resources, stages("learning") if config.learns else no_progress)
    warn_of_learning(prepared)
    warn_if_indefinite(prepared)
    progress = watched_for_slowness(config, prepared, stages("fitting"))
    model = fit_whole(config, prepared, resources, verify=verify, progress=progress)
    seconds["fit"] = time.perf_counter() - started
    warn_of_status(model)
    model = with_held_out_errors(model, config, prepared, resources)

    fold_results: list[FoldResult] = []
    if folds:
        started = time.perf_counter()
        fold_results = _validated(config, data.train, folds, resources, stages("cross-validating"), interval)
        seconds["cv"] = time.perf_counter() - started
        if model.classes is None:
            model = structs.replace(model, residuals=np.sort(residuals_of(first_repeat(fold_results))))
    if interval is not None:
        model.check_interval(interval)

    scores: dict[str, Scores | None] = {}
    baselines: dict[str, Baseline | None] = {}
    if config.metric and (len(data.train) <= _TRAIN_METRICS_UP_TO_ROWS or not (data.test or config.cv)):
        with until(_deadline_for_extras(model)):
            scores["train"] = model.score(data.train, resources, stages("scoring"))
        if "train" not in scores:
            warn("there was no time to score the training rows")
    if data.test is not None:
        if config.dataset.test is not None:
            model.preprocessor.warn_of_far_rows(data.test)
        started = time.perf_counter()
        predictions = model.predict(
            data.test, resources, stages("testing"), labels_only=True, wanted="metrics", interval=interval
        )
        seconds["predict"] = time.perf_counter() - started
        scores["test"] = config.model.score(predictions, data.test)
        baselines["test"] = baseline_on(config.model, data.train, data.test)
    cv_std = None
    if folds:
        scores["cv"], cv_std = pooled([result.scores for result in fold_results])
        baselines["cv"] = baseline_over(config.model, data.train, folds)
    for split, baseline in baselines.items():
        if baseline and config.metric and (found := scores[split]):
            baseline.warn_unless_beaten("the model", config.metric, found.metrics.get(config.metric), split)
    if interval is not None and (found := scores.get("test") or scores.get("cv")):
        warn_of_low_coverage(config, found, len(data.test or data.train), interval)
    fidelity = None
    if config.approximation and model.basis:
        with until(_deadline_for_extras(model)):
            fidelity = quality(
                config.approximation, model.basis, model.kernel, prepared.x, config.seed, resources
            )
    return TrainingRun(
        config=config,
        data=data,
        prepared=prepared,
        model=model,
        scores={name: found for name, found in scores.items() if found is not None},
        cv_std=cv_std,
        folds=fold_results,
        baselines={name: found for name, found in baselines.items() if found is not None},
        seconds=seconds,
        verified=verify and config.model.can_verify,
        backend="gpu" if resources.device else backends.name,
        approximation=fidelity,
        interval=interval,
        widening=1.0 if interval is None else model.widening(interval, resources),
    )


def _deadline_for_extras(model: TrainedModel) -> float:
    """Figures on the training rows may cost as much as the fit, so one that ran out of time gets only quick ones."""
    return time.monotonic() + model.machine.grace if model.fit.status == "max_seconds" else math.inf


def _validated(
    config: Config,
    rows: Dataset,
    folds: list[Fold],
    resources: Resources,
    progress: Progress,
    interval: float | None,
) -> list[FoldResult]:
    if interval is None or has_own_intervals(config):
        return cross_validate(config, rows, folds, resources, progress, interval)
    return with_intervals(config, rows, cross_validate(config, rows, folds, resources, progress), interval)
