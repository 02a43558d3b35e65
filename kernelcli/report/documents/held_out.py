"""Held-out rows as CSV: every prediction, the mistakes, and the curves."""

from itertools import repeat

import numpy as np
from msgspec import structs

from kernelcli.curves import Curve, curves_of
from kernelcli.errors import warn
from kernelcli.experiment.held_out import HeldOut, mistakes
from kernelcli.experiment.training import TrainingRun
from kernelcli.models.outputs import Predictions
from kernelcli.report.documents.formats import Rows
from kernelcli.report.documents.predict import predict_rows


def out_of_fold_rows(result: TrainingRun, held: HeldOut, with_inputs: bool = True) -> Rows:
    rows = held.rows if with_inputs else structs.replace(held.rows, written=None)
    return predict_rows(result.model, held.predictions, rows, after_row=held.folds)


def error_rows(result: TrainingRun, held: HeldOut) -> Rows:
    """A quantity's `error` is the prediction less the target."""
    places = mistakes(result, held)
    arrays = structs.asdict(held.predictions)
    worst = Predictions(**{name: array[places] for name, array in arrays.items() if array is not None})
    rows = held.rows.take(places)
    folds = {name: numbers[places] for name, numbers in held.folds.items()}
    errors = {"error": worst.values - rows.y} if rows.y is not None and result.model.classes is None else {}
    return predict_rows(result.model, worst, rows, after_row=folds, after_prediction=errors)


def held_out_curves(result: TrainingRun, held: HeldOut) -> list[Curve]:
    """The folds' scores are taken together."""
    scores = result.model.machine.score(held.predictions, held.rows)
    if scores is None or scores.classes is None:
        return []
    truth, _, by_class = scores.rows
    return list(curves_of(truth, scores.classes, by_class, held.predictions.probabilities is not None))


def curve_rows(curves: list[Curve]) -> Rows:
    if not curves:
        warn("the held-out rows do not hold two classes, so they have no curve")
    yield ["curve", "class", "x", "y", "threshold", "rows"]
    for curve in curves:
        thresholds = np.full(len(curve.x), None) if curve.thresholds is None else curve.thresholds
        points = (array.tolist() for array in (curve.x, curve.y, thresholds, curve.rows))
        yield from zip(repeat(curve.kind), repeat(curve.label), *points)
