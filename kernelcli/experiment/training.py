"""The work of `train`: fit a model, and score it on training rows, test rows and folds."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from kernelcli import __version__, backends
from kernelcli.config import Config
from kernelcli.config.paths import with_file_names
from kernelcli.config.settings import stamped
from kernelcli.datasets import CvSpec, Data, make_folds
from kernelcli.evaluation.baseline import Baseline, baseline_on, baseline_over, with_headline_baseline
from kernelcli.evaluation.metrics import Metrics, Scores, pooled
from kernelcli.experiment.advice import (
    warn_if_indefinite,
    warn_of_learning,
    warn_of_status,
    watch_for_slowness,
)
from kernelcli.experiment.defaults import load_data
from kernelcli.experiment.folds import FoldResult, cross_validate, fit_whole, in_target_units
from kernelcli.experiment.intervals import (
    check_intervals_apply,
    cross_validate_intervals,
    intervals_need_folds,
    warn_of_low_coverage,
    with_fold_residuals,
    with_held_out_errors,
)
from kernelcli.experiment.memory import check_room_to_fit
from kernelcli.experiment.preparation import Prepared, prepare
from kernelcli.matrices.low_rank.quality import Quality, quality
from kernelcli.models import TrainedModel, add_intervals
from kernelcli.models.abilities import Iterative, grace_seconds
from kernelcli.models.intervals import check_interval, widening_factor, with_own_spread
from kernelcli.models.trained import Provenance
from kernelcli.solvers.budget import Progress, no_progress, worst_status
from kernelcli.system.errors import warn
from kernelcli.system.resources import Resources, until

if TYPE_CHECKING:
    from kernelcli.experiment.tracing import Trace

_TRAIN_METRICS_UP_TO_ROWS = 10_000

# A function that takes the name of a stage, and returns the callback that reports that stage's progress.
Stages = Callable[[str], Progress]


def no_stages(name: str) -> Progress:
    return no_progress


class TrainingRun(Struct, frozen=True, kw_only=True):
    """Everything that one training run produced. Screens, documents and plots are made from it."""

    config: Config
    data: Data
    prepared: Prepared
    model: TrainedModel
    scores: dict[str, Scores]  # The keys are train, test and cv, for those that were scored.
    cv_std: Metrics | None
    folds: list[FoldResult]
    baselines: dict[str, Baseline]  # The keys are test and cv, for those that were scored.
    seconds: dict[str, float | None]
    verified: bool
    backend: str
    resources: Resources
    approximation: Quality | None = None
    interval: float | None = None  # The level of the prediction intervals, if any were asked for.
    widening: float = 1.0  # The factor by which the model's own intervals were widened.
    trace: "Trace | None" = None

    @property
    def metrics(self) -> dict[str, Metrics]:
        """The metrics of each split and of its baseline, with the standard deviations over folds as `cv_std`."""
        by_split = {split: scores.metrics for split, scores in self.scores.items()}
        by_split |= {f"baseline_{split}": baseline.metrics for split, baseline in self.baselines.items()}
        return by_split | ({"cv_std": self.cv_std} if self.cv_std else {})

    def stamped_config(self) -> dict[str, Any]:
        """Return the config as a tree, stamped with kernelcli's version and the data's hash."""
        return stamped(self.config.tree(), __version__, self.data.hash)

    def model_with_spread(self) -> TrainedModel:
        """Return the model, ready to give intervals. A run without intervals puts this off, as it costs a fit."""
        with until(_deadline_for_extras(self.model)):
            return with_own_spread(self.model, self.resources)
        return self.model

    def model_to_keep(self) -> TrainedModel:
        """Return the model with a record of how it was trained and how well it scored."""
        data = self.data
        dataset = {"name": data.name, "hash": data.hash, "train_rows": len(data.train)}
        metrics = with_headline_baseline(self.metrics)
        provenance = Provenance(
            version=__version__,
            dataset=dataset,
            config=with_file_names(self.stamped_config()),
            metrics=metrics,
        )
        return structs.replace(self.model_with_spread(), provenance=provenance)

    @property
    def status(self) -> str:
        """The worst solver status of the final fit and the folds."""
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
    traces: bool = False,
) -> TrainingRun:
    """Load the data, fit the config's model, and score it on the training rows, test rows and folds.

    `interval` is the level of prediction intervals, such as 0.9. If `with_folds` is false there is no
    cross-validation, and the config's `cv` only sets the kind of any inner folds. With `traces`, the SMO steps of
    the fit on all the training rows are recorded.
    """
    backends.warn_if_not_as_expected()
    started = time.perf_counter()
    if interval is not None and config.cv is None and intervals_need_folds(config):
        config = structs.replace(config, cv=CvSpec())
    config, data = load(config)
    trace = None
    if traces:
        from kernelcli.experiment.tracing import Trace, check_traceable

        check_traceable(config, data.train)
        trace = Trace()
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
    progress = watch_for_slowness(config, prepared, stages("fitting"))
    plan = trace.plan(resources) if trace else None
    model = fit_whole(config, prepared, resources, verify=verify, progress=progress, fixed_plan=plan)
    seconds["fit"] = time.perf_counter() - started
    warn_of_status(model)
    # The errors that set the width of intervals are measured on the model's scale, so any transform is set aside.
    plain = config.without_target_transform()
    model = with_held_out_errors(structs.replace(model, logs_target=False), plain, prepared, resources)

    fold_results: list[FoldResult] = []
    if folds:
        started = time.perf_counter()
        validate = cross_validate if interval is None else partial(cross_validate_intervals, level=interval)
        fold_results = validate(plain, prepared.dataset, folds, resources, stages("cross-validating"))
        seconds["cv"] = time.perf_counter() - started
        if model.classes is None:
            model = with_fold_residuals(model, prepared.dataset, fold_results)
        fold_results = in_target_units(config, data.train, fold_results)
    if interval is not None:
        model = with_own_spread(model, resources)
    model = structs.replace(model, logs_target=config.dataset.logs_target)
    check_interval(model, interval)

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
            data.test,
            resources,
            stages("testing"),
            std=interval is not None,
            labels_only=True,
            wanted="metrics",
        )
        predictions = add_intervals(model, predictions, interval, resources)
        seconds["predict"] = time.perf_counter() - started
        scores["test"] = config.model.score(predictions, data.test)
        baselines["test"] = baseline_on(config.model, data.train, data.test) if scores["test"] else None
    cv_std = None
    if folds:
        scores["cv"], cv_std = pooled([result.scores for result in fold_results])
        baselines["cv"] = baseline_over(config.model, data.train, folds)
    for split, baseline in baselines.items():
        if baseline and config.metric and (found := scores[split]):
            baseline.warn_unless_beaten("the model", config.metric, found.metrics.get(config.metric), split)
    if interval is not None and (found := scores.get("test") or scores.get("cv")):
        warn_of_low_coverage(config, found, len(data.test or data.train), interval)
    approximation_quality = None
    if config.approximation and model.basis:
        with until(_deadline_for_extras(model)):
            approximation_quality = quality(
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
        verified=verify and isinstance(config.model, Iterative),
        backend="gpu" if resources.device else backends.name,
        resources=resources,
        approximation=approximation_quality,
        interval=interval,
        widening=1.0 if interval is None else widening_factor(model, interval, resources),
        trace=trace,
    )


def _deadline_for_extras(model: TrainedModel) -> float:
    """Return the deadline for optional figures on the training rows, which may cost as much as the fit.

    There is a deadline only if the fit itself ran out of time.
    """
    return (
        time.monotonic() + grace_seconds(model.spec.time_limit)
        if model.fit.status == "max_seconds"
        else math.inf
    )
