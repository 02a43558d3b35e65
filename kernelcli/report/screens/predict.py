"""The result of `predict` as a screen."""

from itertools import islice

from kernelcli.datasets import Dataset
from kernelcli.metrics import Scores
from kernelcli.models import TrainedModel
from kernelcli.models.outputs import Predictions
from kernelcli.report.documents.predict import predict_rows
from kernelcli.report.screens import terminal
from kernelcli.report.screens.scores import scores_screen
from kernelcli.report.screens.settings import anomaly_lines, anomaly_text, model_lines
from kernelcli.report.screens.terminal import Lines, fact, heading, paragraphs, table
from kernelcli.report.text import count, number, shorten


def predict_screen(
    model: TrainedModel, predictions: Predictions, rows: Dataset, scores: Scores | None, shown: int
) -> Lines:
    header, *first_rows = islice(predict_rows(model, predictions, rows), min(shown, len(rows)) + 1)
    cells = [[_cell_text(value) for value in row] for row in first_rows]
    listing = table(header, cells)
    if not terminal.fits(listing):
        listing = table(header[:3], [row[:3] for row in cells])
    summary = model_lines(model) + fact("Data", count(len(rows), "row"))
    if scores and "inlier_share" in scores.metrics:
        if scores.classes and (roles := anomaly_text(model.layout)):
            summary += fact("Target", f"{model.layout.target}, {roles}")
        summary += anomaly_lines(scores.metrics["inlier_share"], len(rows), "row")
    note = f"first {shown:,} of {len(rows):,}; --out FILE or --format csv gives all"
    return paragraphs(
        summary,
        [heading("Predictions", note if shown < len(rows) else ""), *listing] if shown else [],
        scores_screen({"data": scores}) if scores else [],
    )


def _cell_text(value: str | float | None) -> str:
    if isinstance(value, str):
        return shorten(value, 24)
    return str(value) if isinstance(value, int) else number(value, 5)
