"""Accuracy tables."""

from collections.abc import Mapping
from typing import Any

from kernelcli import metrics
from kernelcli.metrics import Scores
from kernelcli.report.screens import terminal
from kernelcli.report.screens.terminal import Cell, Lines, beside, heading, paragraphs, table
from kernelcli.report.text import fixed, shorten

_TITLES = {
    "balanced_accuracy": "balanced accuracy",
    "f1": "F1",
    "inlier_share": "share of inliers",
    "mcc": "MCC",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "log_loss": "log-loss",
    "brier": "Brier score",
    "mse": "MSE",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}
_COLUMNS = {"train": "training", "cv": "cv mean"}
ROWS_OF = {"train": "training rows", "test": "test rows", "cv": "held-out folds", "data": "these rows"}
_MOST_MISTAKES = 8


def metric_title(name: str) -> str:
    return _TITLES.get(name, name)


def most_telling(scores: Mapping[str, Scores]) -> str:
    return next(name for name in ("test", "cv", "data", "train") if name in scores)


def scores_view(scores: Mapping[str, Scores], cv_std: metrics.Metrics | None = None) -> Lines:
    if not scores:
        return []
    part = most_telling(scores)
    detailed = scores[part]
    header = ["", *(_COLUMNS.get(name, name) for name in scores), *(["± std"] if cv_std else [])]
    columns = [*(found.metrics for found in scores.values()), *([cv_std] if cv_std else [])]
    rows = [
        [metric_title(name), *(fixed(column.get(name)) for column in columns)] for name in detailed.metrics
    ]
    summary = [
        heading("Accuracy" if detailed.classes else "Errors" if "mse" in detailed.metrics else "Scores"),
        *table(header, rows, left=[0]),
    ]
    note = (
        [terminal.line("Training scores flatter a model: add --cv 5 or --test FILE.", "dim")]
        if part == "train"
        else []
    )
    if detailed.classes is None:
        return summary + note
    classes, confusion = _per_class(detailed, part), _confusion(detailed, part)
    if terminal.span_of(summary) + 4 + max(map(terminal.span_of, (classes, confusion))) <= terminal.width():
        return beside(summary, paragraphs(classes, confusion)) + note
    return paragraphs(summary, beside(classes, confusion)) + note


def _per_class(scores: Scores, part: str) -> Lines:
    found = per_class(scores)
    rows = [
        [
            shorten(label, 20),
            *(fixed(values[key]) for key in ("precision", "recall", "f1")),
            str(values["rows"]),
        ]
        for label, values in found.items()
    ]
    return [
        heading("By class", f"on {ROWS_OF[part]}"),
        *table(["class", "precision", "recall", "F1", "rows"], rows, [0]),
    ]


def _confusion(scores: Scores, part: str) -> Lines:
    confusion, classes = scores.confusion, scores.classes
    assert confusion is not None and classes is not None
    shares = confusion / confusion.sum(axis=1, keepdims=True).clip(1)
    for longest in (16, 10, 6):
        names = [shorten(label, longest) for label in classes]
        if len(set(names)) < len(names):
            break
        widths = [max(len(name), len(str(confusion.max()))) + 1 for name in names]
        if sum(widths) + max(*map(len, names), 4) > terminal.width():
            continue
        rows: list[list[Cell]] = [
            [name, *(terminal.shaded(str(n), s, w) for n, s, w in zip(counts, share, widths, strict=True))]
            for name, counts, share in zip(names, confusion, shares, strict=True)
        ]
        return [heading("Confusion", "true down, predicted across"), *table(["", *names], rows, [0], gap=0)]
    mistakes = [(-int(confusion[i, j]), i, j) for i, j in zip(*confusion.nonzero(), strict=True) if i != j]
    listed = [
        [shorten(classes[i], 30), shorten(classes[j], 30), str(-n)]
        for n, i, j in sorted(mistakes)[:_MOST_MISTAKES]
    ]
    title = heading("Most confused", "(all in the JSON)")
    return [title, *table(["true", "predicted", "rows"], listed, [0, 1])] if listed else []


def per_class(scores: Scores) -> dict[str, dict[str, Any]]:
    assert scores.confusion is not None and scores.classes is not None
    found = metrics.class_scores(scores.confusion)
    return {
        label: {key: getattr(found, key)[code].item() for key in found.__struct_fields__}
        for code, label in enumerate(scores.classes)
    }


def details_document(scores: Scores) -> dict[str, Any]:
    if scores.classes is None:
        return {}
    return {
        "per_class": per_class(scores),
        "confusion": {"classes": scores.classes, "matrix": scores.confusion},
    }
