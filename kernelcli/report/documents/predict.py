"""The result of `predict` as JSON and CSV."""

from collections.abc import Sequence
from typing import Any

from kernelcli.arrays import Ints
from kernelcli.datasets import Dataset
from kernelcli.metrics import Scores
from kernelcli.models import TrainedModel
from kernelcli.models.outputs import Predictions
from kernelcli.report.documents.formats import Document, Rows
from kernelcli.report.documents.scores import details_document


def decode_targets(values: Any, classes: Sequence[str] | None) -> list[Any]:
    """Labels for class codes, and numbers as they are; None where a row has no target."""
    if classes is None:
        return [value if value == value else None for value in values.tolist()]
    return [classes[code] if code >= 0 else None for code in values.tolist()]


def support_targets(model: TrainedModel, chosen: Ints) -> list[Any]:
    """The targets of the chosen support vectors."""
    if model.labels is None:
        return [None] * len(chosen)
    return decode_targets(model.labels[chosen], model.layout.classes)


def predicted(model: TrainedModel, predictions: Predictions) -> list[Any]:
    return decode_targets(predictions.values, model.classes)


def prediction_columns(model: TrainedModel, predictions: Predictions, rows: Dataset) -> dict[str, list[Any]]:
    columns = {"row": rows.row_numbers.tolist()}
    if rows.y is not None:
        columns["label" if rows.classes else "target"] = decode_targets(rows.y, rows.classes)
    if predictions.values.ndim == 2:
        return columns | {f"pc{k}": values for k, values in enumerate(predictions.values.T.tolist(), 1)}
    columns["prediction"] = predicted(model, predictions)
    if model.classes and predictions.decision.shape[1] == 1:
        columns["decision"] = predictions.decision[:, 0].tolist()
    if predictions.probabilities is not None:
        for code, label in enumerate(model.classes or []):
            columns[f"p({label})"] = predictions.probabilities[:, code].tolist()
    if predictions.std is not None:
        columns["std"] = predictions.std.tolist()
    return columns


def predict_rows(model: TrainedModel, predictions: Predictions, rows: Dataset) -> Rows:
    columns = prediction_columns(model, predictions, rows)
    yield list(columns)
    yield from zip(*columns.values(), strict=True)


def predict_document(
    model: TrainedModel, predictions: Predictions, rows: Dataset, scores: Scores | None
) -> Document:
    decision = predictions.decision
    document = {
        "rows": rows.row_numbers,
        "predictions": predicted(model, predictions),
        "decision": decision[:, 0] if decision.shape[1] == 1 else decision,
        "classes": model.classes,
        "probabilities": predictions.probabilities,
        "std": predictions.std,
        "metrics": scores.metrics if scores else None,
        "details": details_document(scores) if scores else None,
    }
    if len(model.fit.parts) > 1 and model.classes:
        pairs = [part.classes or () for part in model.fit.parts]
        document["pairs"] = [{"classes": [model.classes[code] for code in pair]} for pair in pairs]
    return document
