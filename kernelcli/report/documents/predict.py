"""The result of `predict` as JSON and CSV."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from kernelcli.arrays import Ints
from kernelcli.datasets import Dataset
from kernelcli.metrics import Scores
from kernelcli.models import TrainedModel
from kernelcli.models.outputs import Predictions
from kernelcli.report.documents.formats import Document, Rows
from kernelcli.report.documents.scores import details_document

_ROWS_AT_ONCE = 256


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


def _columns(
    model: TrainedModel, predictions: Predictions, rows: Dataset, span: slice
) -> dict[str, list[Any]]:
    values = predictions.values[span]
    columns = {}
    if rows.y is not None:
        columns["label" if rows.classes else "target"] = decode_targets(rows.y[span], rows.classes)
    if values.ndim == 2:
        return columns | {f"pc{k}": component for k, component in enumerate(values.T.tolist(), 1)}
    columns["prediction"] = decode_targets(values, model.classes)
    if model.classes and predictions.decision.shape[1] == 1:
        columns["decision"] = predictions.decision[span, 0].tolist()
    if predictions.probabilities is not None:
        for code, label in enumerate(model.classes or []):
            columns[f"p({label})"] = predictions.probabilities[span, code].tolist()
    if predictions.std is not None:
        columns["std"] = predictions.std[span].tolist()
    if predictions.lower is not None and predictions.upper is not None:
        columns["lower"] = decode_targets(predictions.lower[span], None)
        columns["upper"] = decode_targets(predictions.upper[span], None)
    return columns


def predict_rows(
    model: TrainedModel,
    predictions: Predictions,
    rows: Dataset,
    after_row: Mapping[str, Any] = {},
    after_prediction: Mapping[str, Any] = {},
) -> Rows:
    """The last two are arrays of more columns. Kept input columns come last of all."""
    for first in range(0, len(rows) or 1, _ROWS_AT_ONCE):
        span = slice(first, first + _ROWS_AT_ONCE)
        columns = {
            name: array[span].tolist() for name, array in {"row": rows.row_numbers, **after_row}.items()
        }
        columns |= _columns(model, predictions, rows, span)
        columns |= {name: array[span].tolist() for name, array in after_prediction.items()}
        kept = rows.written.of(rows.row_numbers[span]) if rows.written else {}
        for name, cells in kept.items():
            title = name
            while title in columns or (title != name and title in kept):
                title = f"input_{title}"
            columns[title] = cells
        if first == 0:
            yield list(columns)
        yield from zip(*columns.values(), strict=True)


def predict_document(
    model: TrainedModel, predictions: Predictions, rows: Dataset, scores: Scores | None
) -> Document:
    decision = predictions.decision
    document = {
        "rows": rows.row_numbers,
        "predictions": partial(predicted, model, predictions),
        "decision": decision[:, 0] if decision.shape[1] == 1 else decision,
        "classes": model.classes,
        "probabilities": predictions.probabilities,
        "std": predictions.std,
        "metrics": scores.metrics if scores else None,
        "details": details_document(scores) if scores else None,
    }
    if predictions.lower is not None:
        document |= {"lower": predictions.lower, "upper": predictions.upper}
    if rows.written:
        document["kept"] = partial(rows.written.of, rows.row_numbers)
    if len(model.fit.parts) > 1 and model.classes:
        document["pairs"] = partial(_pairs, model, model.classes)
    return document


def _pairs(model: TrainedModel, classes: list[str]) -> list[Document]:
    return [{"classes": [classes[code] for code in part.classes or ()]} for part in model.fit.parts]
