"""Prediction intervals during training: the errors that set their width, and their coverage on held-out rows."""

import numpy as np
from msgspec import structs

from kernelcli.config import Config
from kernelcli.datasets import Data, Dataset, Fold
from kernelcli.evaluation.metrics import Scores
from kernelcli.experiment.fitting import fit_model
from kernelcli.experiment.folds import FoldResult, cross_validate, score_folds
from kernelcli.experiment.preparation import Prepared
from kernelcli.models import Predictions, TrainedModel
from kernelcli.models.abilities import (
    LEFT_OUT_ROWS,
    LearnsHyperparameters,
    PredictsDeviation,
    optimises_kernel,
)
from kernelcli.models.intervals import (
    add_intervals,
    is_coverage_too_low,
    local_half_width,
    residual_half_width,
    residuals_needed,
    with_half_width,
    with_own_spread,
)
from kernelcli.models.spread import fit_spread
from kernelcli.solvers.budget import Progress
from kernelcli.system.arrays import Floats, Ints
from kernelcli.system.errors import InputError, collect_warnings, warn
from kernelcli.system.resources import Resources

_INNER_FOLDS = 5


def check_intervals_apply(config: Config, data: Data) -> None:
    """Refuse `--interval` unless the model predicts a regression target."""
    if data.train.classes is not None or config.model.data_task == "unlabelled":
        raise InputError(
            f"--interval: applies to regression targets, and this {config.model.name} model does not predict one"
            + ("; for a numeric target, use --model svr" if data.train.classes else "")
        )


def intervals_need_folds(config: Config) -> bool:
    """Return whether intervals need folds: for their residuals, or to measure coverage without test rows."""
    return bool(config.model.all_metrics) and not (_has_own_intervals(config) and config.has_test_rows)


def _has_own_intervals(config: Config) -> bool:
    return isinstance(config.model, PredictsDeviation) and config.kernel.row_form == "vectors"


def _held_out_rows(results: list[FoldResult]) -> tuple[Floats, Floats, Ints]:
    """Return the prediction, absolute residual and fold number of each held-out row of these folds, end to end."""
    truth, values = (np.concatenate([one.scores.rows[at] for one in results]) for at in (0, 1))
    numbers = np.repeat([one.fold.number for one in results], [len(one.fold.held_out) for one in results])
    return values, np.abs(truth - values), numbers


def _is_never_negative(rows: Dataset) -> bool:
    return rows.y is not None and bool(rows.y.min() >= 0)


def with_fold_residuals(model: TrainedModel, rows: Dataset, results: list[FoldResult]) -> TrainedModel:
    """Store a regression's residuals on the folds of these rows, and what else its intervals need from them."""
    # Only the first repeat counts, since further repeats hold out the same rows again.
    values, residuals, numbers = _held_out_rows([one for one in results if one.fold.repeat == 1])
    model = structs.replace(model, residuals=np.sort(residuals))
    if model.has_own_intervals:
        return model
    return structs.replace(
        model, spread=fit_spread(values, residuals, numbers), stops_at_zero=_is_never_negative(rows)
    )


def cross_validate_intervals(
    config: Config, rows: Dataset, folds: list[Fold], resources: Resources, progress: Progress, level: float
) -> list[FoldResult]:
    """Cross-validate one config, and give each held-out row an interval of this level so as to measure coverage."""

    def predict(
        model: TrainedModel, prepared: Prepared, held_out: Dataset, resources: Resources
    ) -> Predictions:
        model = with_own_spread(with_held_out_errors(model, config, prepared, resources), resources)
        predictions = model.predict(held_out, resources, std=True, wanted="scores")
        return add_intervals(model, predictions, level, resources)

    if _has_own_intervals(config):
        return cross_validate(config, rows, folds, resources, progress, predict)
    results = cross_validate(config, rows, folds, resources, progress)
    return _with_residual_intervals(config, rows, results, level)


def with_held_out_errors(
    model: TrainedModel, config: Config, prepared: Prepared, resources: Resources
) -> TrainedModel:
    """Store what a model's own intervals need from its training rows.

    If the rows are in groups or in time order, this includes the errors that check those intervals. Leave-one-out
    errors would be too small for such rows, since a row's group or its neighbours in time stay in training. So the
    model is fitted again on inner folds, with the same kernel and noise.
    """
    if not model.has_own_intervals:
        return model
    rows = prepared.dataset
    model = structs.replace(model, stops_at_zero=_is_never_negative(rows))
    splitter = config.splitter(rows)
    spec = model.spec
    if splitter.has_independent_rows:
        return model
    assert isinstance(spec, PredictsDeviation) and rows.y is not None
    fitted = spec.as_fitted(model.fit) if isinstance(spec, LearnsHyperparameters) else spec
    errors, values = [], []
    sample = splitter.sample(np.flatnonzero(prepared.weights), LEFT_OUT_ROWS)
    for train, held_out in splitter.folds(sample, _INNER_FOLDS):
        subset = Prepared(
            rows.take(train), prepared.preprocessor, prepared.x[train], prepared.weights[train], model.kernel
        )
        with collect_warnings():  # The fit on all the rows has already given these warnings.
            inner = fit_model(structs.replace(config, model=fitted), subset, resources)
        found = inner.predict_rows(prepared.x[held_out], resources, std=True)
        assert found.std is not None
        deviations = spec.observation_deviation(inner.fit, found.std, prepared.weights[held_out])
        errors.append(np.abs(rows.y[held_out] - found.values) / deviations.clip(np.finfo(float).tiny ** 0.5))
        values.append(found.values)
    if not errors:
        return model
    numbers = np.repeat(np.arange(len(errors)), list(map(len, errors)))
    return structs.replace(
        model,
        fit=spec.with_left_out_errors(model.fit, np.concatenate(errors)),
        spread=fit_spread(np.concatenate(values), np.concatenate(errors), numbers),
    )


def _with_residual_intervals(
    config: Config, rows: Dataset, results: list[FoldResult], level: float
) -> list[FoldResult]:
    """Give each fold intervals made from the other folds' residuals and their spread, and score it again.

    A fold's own residuals would cover its rows by construction. A forward fold uses only the earlier folds.
    """
    values, residuals, numbers = _held_out_rows(results)
    sizes = [len(one.fold.held_out) for one in results]
    repeats = np.repeat([one.fold.repeat for one in results], sizes)
    labels = rows.without_features()
    found = []
    most = 0
    for one in results:
        fold = one.fold
        is_other = numbers != fold.number if fold.past is None else numbers < fold.number
        others = np.flatnonzero(is_other & (repeats == fold.repeat))
        most = max(most, len(others))
        spread = fit_spread(values[others], residuals[others], numbers[others])
        half_width = local_half_width(spread, one.predictions.values, level)
        if half_width is None:
            half_width = residual_half_width(residuals[others], level)
        if half_width is None:
            unknown = one.scores.metrics | {"coverage": None, "interval_width": None}
            found.append(structs.replace(one, scores=structs.replace(one.scores, metrics=unknown)))
        else:
            stops_at_zero = _is_never_negative(labels.take(fold.train))
            predictions = with_half_width(one.predictions, half_width, stops_at_zero)
            found += score_folds(config.model, labels, [(fold, one.status, predictions)])
    # If all the folds together have too few residuals, `check_interval` refuses the interval instead.
    if most < (needed := residuals_needed(level)) <= np.count_nonzero(repeats == 1):
        warn(
            f"the folds cannot measure coverage or width: a fold's interval of {level:g} needs {needed:,} errors "
            f"from the other folds, which have at most {most:,}; use more folds or rows, or a lower level"
        )
    return found


def warn_of_low_coverage(config: Config, scores: Scores, count: int, level: float) -> None:
    """Warn if the intervals cover significantly fewer of the `count` held-out rows than their level promises."""
    coverage = scores.metrics.get("coverage")
    if coverage is None or not is_coverage_too_low(coverage, level, count):
        return
    cause = "those rows are harder than the ones that set the width"
    if isinstance(config.model, PredictsDeviation):
        cause = "the noise or the kernel does not suit the data"
        cause += "" if optimises_kernel(config.model) or config.learns else "; set model.optimize to true"
    warn(f"the {100 * level:g}% intervals cover only {coverage:.1%} of the held-out rows: {cause}")
