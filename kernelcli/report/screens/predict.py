"""Predictions as JSON, CSV and a table."""

from collections.abc import Sequence
from typing import Any

from kernelcli.datasets import Dataset
from kernelcli.metrics import Scores
from kernelcli.models import Model
from kernelcli.models.base import Predictions
from kernelcli.report.documents.formats import Document
from kernelcli.report.screens import terminal
from kernelcli.report.screens.scores import details_document, scores_view
from kernelcli.report.screens.settings import kernel_text, variant_text
from kernelcli.report.screens.terminal import Lines, fact, heading, paragraphs, table
from kernelcli.report.text import count, number, shorten


def spelled_values(values: Any, classes: Sequence[str] | None) -> list[Any]:
    """Labels for class codes, and numbers as they are; None where a row has no target."""
    if classes is None:
        return [value if value == value else None for value in values.tolist()]
    return [classes[code] if code >= 0 else None for code in values.tolist()]


def predicted(model: Model, predictions: Predictions) -> list[Any]:
    return spelled_values(predictions.values, model.classes)


def prediction_columns(model: Model, predictions: Predictions, rows: Dataset) -> dict[str, list[Any]]:
    columns = {"row": rows.row_numbers.tolist()}
    if rows.y is not None:
        columns["label" if rows.classes else "target"] = spelled_values(rows.y, rows.classes)
    if predictions.values.ndim == 2:
        return columns | {
            f"pc{number}": values for number, values in enumerate(predictions.values.T.tolist(), 1)
        }
    columns["prediction"] = predicted(model, predictions)
    if model.classes and predictions.decision.shape[1] == 1:
        columns["decision"] = predictions.decision[:, 0].tolist()
    if predictions.probabilities is not None:
        columns |= {
            f"p({label})": p
            for label, p in zip(model.classes or [], predictions.probabilities.T.tolist(), strict=True)
        }
    if predictions.std is not None:
        columns["std"] = predictions.std.tolist()
    return columns


def predict_document(
    model: Model, predictions: Predictions, rows: Dataset, scores: Scores | None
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
        document["pairs"] = [
            {"classes": [model.classes[c] for c in part.classes or ()]} for part in model.fit.parts
        ]
    return document


def model_facts(model: Model) -> Lines:
    source = model.fit.facts.get("imported_from")  # Such a file does not record its settings.
    text = f"{model.machine.name}, from {source}" if source else variant_text(model.machine)
    if model.machine.changes_kernel:
        text += f"; fitted noise {number(model.fit.facts.get('noise'))}"
    elif model.machine.name == "one_class":
        text += "; 1 is an inlier"
    elif model.classes and len(model.classes) == 2:
        text += f"; {model.classes[1]} is positive"
    lines = fact("Kernel", kernel_text(model.kernel)) + fact("Model", text)
    return lines + (fact("Approx.", variant_text(model.approximation)) if model.approximation else [])


def predict_view(
    model: Model, predictions: Predictions, rows: Dataset, scores: Scores | None, shown: int
) -> Lines:
    columns = prediction_columns(model, predictions, rows)
    cells = [
        [
            shorten(cell, 24)
            if isinstance(cell, str)
            else str(cell)
            if isinstance(cell, int)
            else number(cell, 5)
            for cell in row
        ]
        for row in zip(*(column[:shown] for column in columns.values()), strict=True)
    ]
    listing = table(list(columns), cells)
    if terminal.span_of(listing) > terminal.width():
        listing = table(list(columns)[:3], [row[:3] for row in cells])
    cut = (
        f"first {shown:,} of {len(rows):,}; --out FILE or --format csv gives all" if shown < len(rows) else ""
    )
    return paragraphs(
        model_facts(model) + fact("Data", count(len(rows), "row")),
        [heading("Predictions", cut), *listing] if shown else [],
        scores_view({"data": scores} if scores else {}),
    )
