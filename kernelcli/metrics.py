"""Scores of predictions. Every row counts once. A score that the rows do not define is None."""

from typing import Any

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Bools, Floats, Ints
from kernelcli.errors import warn

CLASSIFICATION = (
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "f1",
    "mcc",
    "roc_auc",
    "average_precision",
)
PROBABILITY = ("log_loss", "brier")
REGRESSION = ("mse", "rmse", "mae", "r2")
LOWER_IS_BETTER = ("log_loss", "brier", "mse", "rmse", "mae")
_MEANS_OVER_ROWS = ("accuracy", "log_loss", "brier", "mse", "mae", "inlier_share")
_LEAST_FOLD_ROWS = 10

Metrics = dict[str, float | None]


class Scores(Struct, frozen=True):
    metrics: Metrics
    confusion: Ints | None = None
    classes: list[str] | None = None
    rows: tuple[
        Any, ...
    ] = ()  # The true and predicted values, and for classes the scores, of the rows scored.


class ClassScores(Struct, frozen=True):
    precision: Floats
    recall: Floats
    f1: Floats
    rows: Ints


def confusion_matrix(truth: Ints, predicted: Ints, n_classes: int) -> Ints:
    """True classes down, predicted classes across."""
    return np.bincount(truth * n_classes + predicted, minlength=n_classes**2).reshape(n_classes, n_classes)


def class_scores(confusion: Ints) -> ClassScores:
    hits, actual, called = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    precision, recall = hits / np.maximum(called, 1), hits / np.maximum(actual, 1)
    return ClassScores(precision, recall, 2 * hits / np.maximum(actual + called, 1), actual)


def label_metrics(confusion: Ints, binary: bool) -> Metrics:
    """With `binary`, precision, recall and F1 are those of class 1; otherwise their means over classes."""
    scores, total, hits = class_scores(confusion), float(confusion.sum()), float(confusion.trace())
    actual, called = confusion.sum(axis=1).astype(float), confusion.sum(axis=0).astype(float)
    counted = [1] if binary else np.flatnonzero(actual + called)
    spread = np.sqrt((total**2 - called @ called) * (total**2 - actual @ actual))
    return {
        "accuracy": hits / total,
        "balanced_accuracy": float(scores.recall[actual > 0].mean()),
        "precision": float(scores.precision[counted].mean()),
        "recall": float(scores.recall[counted].mean()),
        "f1": float(scores.f1[counted].mean()),
        "mcc": float((hits * total - actual @ called) / spread) if spread else 0.0,
    }


def ranking_metrics(truth: Ints, scores: Floats) -> Metrics:
    """`scores` has a column a class. Beyond two classes, the mean of each class against the rest."""
    codes = [1] if scores.shape[1] == 2 else range(scores.shape[1])
    areas = [
        _areas(truth == code, scores[:, code]) for code in codes if 0 < (truth == code).sum() < len(truth)
    ]
    roc_auc, average_precision = np.mean(areas, axis=0).tolist() if areas else (None, None)
    return {"roc_auc": roc_auc, "average_precision": average_precision}


def _areas(positive: Bools, scores: Floats) -> tuple[float, float]:
    order = np.argsort(-scores)
    cuts = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)  # Tied rows pass a cut together.
    hits = np.cumsum(positive[order])[cuts]
    misses = cuts + 1 - hits
    new_hits = np.diff(hits, prepend=0)
    roc = np.diff(misses, prepend=0) @ (hits - new_hits / 2) / (hits[-1] * misses[-1])
    return roc, new_hits @ (hits / (cuts + 1)) / hits[-1]


def probability_metrics(truth: Ints, probabilities: Floats) -> Metrics:
    """Brier's score is on the positive class for two classes, and summed over classes for more."""
    happened = truth[:, None] == np.arange(probabilities.shape[1])
    of_truth = np.clip((probabilities * happened).sum(axis=1), np.finfo(float).eps, 1)
    brier = np.square(probabilities - happened).sum(axis=1).mean() / (2 if probabilities.shape[1] == 2 else 1)
    return {"log_loss": float(-np.log(of_truth).mean()), "brier": float(brier)}


def regression_metrics(truth: Floats, predicted: Floats) -> Metrics:
    with np.errstate(over="ignore", invalid="ignore"):
        mse, variance = float(np.square(truth - predicted).mean()), float(truth.var())
        mae = float(np.abs(truth - predicted).mean())
    return {
        "mse": mse,
        "rmse": mse**0.5,
        "mae": mae,
        "r2": 1 - mse / variance if 0 < variance < np.inf else None,
    }


def score_classes(
    truth: Any, classes: list[str], predicted: Ints, scores: Any, probabilities: Floats | None
) -> Scores | None:
    """Over the rows that have a label, which is those with a code of 0 or more."""
    if not (known := truth >= 0).any():
        return None
    confusion = confusion_matrix(truth[known], predicted[known], len(classes))
    found = label_metrics(confusion, binary=scores.shape[1] == 2) | ranking_metrics(
        truth[known], scores[known]
    )
    if probabilities is not None:
        found |= probability_metrics(truth[known], probabilities[known])
    return Scores(found, confusion, classes, (truth[known], predicted[known], scores[known]))


def score_values(truth: Any, predicted: Floats) -> Scores | None:
    known = ~np.isnan(truth)
    return (
        Scores(regression_metrics(truth[known], predicted[known]), rows=(truth[known], predicted[known]))
        if known.any()
        else None
    )


def _summarise(folds: list[Metrics]) -> tuple[Metrics, Metrics]:
    """Each metric's mean and population deviation over the folds that define it."""
    means: Metrics = {}
    deviations: Metrics = {}
    for name in folds[0]:
        values = [value for fold in folds if (value := fold.get(name)) is not None]
        with np.errstate(over="ignore", invalid="ignore"):
            means[name] = float(np.mean(values)) if values else None
            deviations[name] = float(np.std(values)) if values else None
    return means, deviations


def pooled(folds: list[Scores]) -> tuple[Scores, Metrics]:
    """Mean metrics with the confusion matrices added up, and the metrics' deviations.

    A fold that lacks a class, or has only a few values, gives no meaningful F1 or R². Such metrics are then
    taken over all held-out rows together, and have no deviation.
    """
    means, deviations = _summarise([fold.metrics for fold in folds])
    matrices: Any = [fold.confusion for fold in folds]
    confusion, classes = None if matrices[0] is None else np.sum(matrices, axis=0), folds[0].classes
    if confusion is not None:
        too_small = any(
            ((matrix.sum(axis=1) == 0) & (confusion.sum(axis=1) > 0)).any() for matrix in matrices
        )
    else:
        too_small = any(fold.rows and len(fold.rows[0]) < _LEAST_FOLD_ROWS for fold in folds)
    if too_small:
        warn(
            "some folds are too small for metrics such as F1 and R², so those are taken over all held-out rows at once"
        )
        truth, predicted, *scores = (
            np.concatenate(parts) for parts in zip(*(fold.rows for fold in folds), strict=True)
        )
        whole = (
            score_classes(truth, classes, predicted, scores[0], None)
            if classes
            else score_values(truth, predicted)
        )
        for name in set(whole.metrics if whole else ()) - set(_MEANS_OVER_ROWS):
            means[name], deviations[name] = whole.metrics[name] if whole else None, None
    return Scores(means, confusion, classes), deviations
