"""Intervals for the rows that folds hold out, so that their coverage can be measured."""

import numpy as np
from msgspec import structs

from kernelcli.arrays import Floats
from kernelcli.config import Config
from kernelcli.datasets import Data, Dataset
from kernelcli.errors import InputError, warn
from kernelcli.experiment.folds import FoldResult
from kernelcli.metrics import Scores
from kernelcli.models.intervals import falls_short, residual_reach, residuals_needed, with_reach


def check_intervals_apply(config: Config, data: Data) -> None:
    if data.train.classes is not None or config.model.data_task == "unlabelled":
        raise InputError(
            f"--interval: applies to quantities, and this {config.model.name} model does not predict one"
            + ("; for a numeric target, use --model svr" if data.train.classes else "")
        )


def intervals_need_folds(config: Config) -> bool:
    """For their residuals; or else to measure coverage, where there are no test rows."""
    return bool(config.model.all_metrics) and not (has_own_intervals(config) and config.has_test_rows)


def has_own_intervals(config: Config) -> bool:
    return config.model.has_deviation and config.kernel.row_form == "vectors"


def first_repeat(results: list[FoldResult]) -> list[FoldResult]:
    """The folds in which each row is held out once. Further repeats add errors, but no new rows."""
    return [one for one in results if one.fold.repeat == 1]


def residuals_of(results: list[FoldResult]) -> Floats:
    """Absolute, over all the folds."""
    return np.concatenate(
        [np.zeros(0), *(np.abs(one.scores.rows[0] - one.scores.rows[1]) for one in results)]
    )


def with_intervals(
    config: Config, rows: Dataset, results: list[FoldResult], level: float
) -> list[FoldResult]:
    """A fold's come from the other folds' residuals, since its own would cover its rows by construction.

    A forward fold has only the earlier ones.
    """
    residuals = residuals_of(results)
    sizes = [len(one.fold.held_out) for one in results]
    repeats = np.repeat([one.fold.repeat for one in results], sizes)
    numbers = np.repeat([one.fold.number for one in results], sizes)
    labels = rows.without_features()
    found = []
    most = 0
    for one in results:
        fold = one.fold
        is_other = numbers != fold.number if fold.past is None else numbers < fold.number
        others = residuals[is_other & (repeats == fold.repeat)]
        most = max(most, len(others))
        reach = residual_reach(others, level)
        predictions = one.predictions if reach is None else with_reach(one.predictions, reach)
        scores = config.model.score(predictions, labels.take(fold.held_out))
        assert scores is not None
        unknown = dict.fromkeys(("coverage", "interval_width")) if reach is None else {}
        scores = structs.replace(scores, metrics=scores.metrics | unknown)
        found.append(structs.replace(one, predictions=predictions, scores=scores))
    # With fewer, the interval is refused.
    if most < (needed := residuals_needed(level)) <= np.count_nonzero(repeats == 1):
        warn(
            f"the folds cannot measure coverage or width: a fold's interval of {level:g} needs {needed:,} errors "
            f"from the other folds, which have at most {most:,}; use more folds or rows, or a lower level"
        )
    return found


def warn_of_low_coverage(config: Config, scores: Scores, count: int, level: float) -> None:
    coverage = scores.metrics.get("coverage")
    if coverage is None or not falls_short(coverage, level, count):
        return
    cause = "those rows are harder than the ones that set the width"
    if config.model.has_deviation:
        cause = "the noise or the kernel does not suit the data"
        cause += "" if config.model.changes_kernel or config.learns else "; set model.optimize to true"
    warn(f"the {100 * level:g}% intervals cover only {coverage:.1%} of the held-out rows: {cause}")
