"""What a model has to beat: one answer for every row, taken from the training rows' targets alone."""

import numpy as np
from msgspec import Struct, structs

from kernelcli.datasets import Dataset, Fold
from kernelcli.errors import warn
from kernelcli.metrics import Metrics, Scores, by_fold, merit, pooled
from kernelcli.models import Machine
from kernelcli.models.outputs import Predictions
from kernelcli.wording import quoted

_ROWS_OF = {"test": "the test rows", "cv": "the held-out folds"}


class Baseline(Struct, frozen=True):
    answer: str  # In words.
    metrics: Metrics
    folds: dict[str, list[float | None]] = {}

    def warn_unless_beaten(self, who: str, metric: str, score: float | None, split: str) -> None:
        own = self.metrics.get(metric)
        if metric == "inlier_share" or score is None or own is None:  # More inliers are not better.
            return
        if merit(metric, score) <= merit(metric, own):
            warn(
                f"{who} does no better than the baseline: its {metric} on {_ROWS_OF[split]} is {score:.4g}, "
                f"and always predicting {self.answer} gives {own:.4g}"
            )


def with_headline_baseline(metrics: dict[str, Metrics]) -> dict[str, Metrics]:
    """`baseline` is that of the test rows where there are any, and else that of the folds."""
    headline = metrics.get("baseline_test") or metrics.get("baseline_cv")
    return metrics | ({"baseline": headline} if headline else {})


def baseline_on(machine: Machine, train: Dataset, test: Dataset) -> Baseline | None:
    """None where nothing can be scored."""
    scores = _scores(machine, train, test) if machine.all_metrics else None
    return Baseline(in_words(machine, train), scores.metrics) if scores else None


def baseline_over(machine: Machine, rows: Dataset, folds: list[Fold]) -> Baseline:
    rows = rows.without_features()
    each = []
    for fold in folds:
        scores = _scores(machine, rows.take(fold.train), rows.take(fold.held_out))
        assert scores is not None
        each.append(structs.replace(scores, confusion=None))
    whole, deviations = pooled(each, is_quiet=True)
    return Baseline(in_words(machine, rows), whole.metrics, by_fold(each, deviations))


def _scores(machine: Machine, train: Dataset, held_out: Dataset) -> Scores | None:
    answer = machine.baseline(train)
    arrays = {name: array for name, array in structs.asdict(answer).items() if array is not None}
    count = len(held_out)
    repeated = {name: np.broadcast_to(array, (count, *array.shape[1:])) for name, array in arrays.items()}
    return machine.score(Predictions(**repeated), held_out)


def in_words(machine: Machine, train: Dataset) -> str:
    classes = machine.output_classes(train.classes)
    return quoted(classes[machine.baseline(train).values[0]]) if classes else "the mean"
