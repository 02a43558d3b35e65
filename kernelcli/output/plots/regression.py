"""Plots of a regression model."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from kernelcli.datasets.prepare.log_target import from_log
from kernelcli.experiment.held_out import out_of_fold
from kernelcli.experiment.training import TrainingRun
from kernelcli.models import Predictions, TrainedModel, add_intervals
from kernelcli.output.naming import ROWS_OF
from kernelcli.output.plots import canvas
from kernelcli.output.plots.decision import grid_points, show_grid
from kernelcli.output.plots.plane import Plane, ring_support, sample_rows
from kernelcli.output.text import shorten
from kernelcli.system.arrays import Floats, Ints
from kernelcli.system.resources import Resources

_USUAL_LEVEL = 0.95
_MOST_TICKS = 5  # More would overlap if the target has six digits.
_PALE_BLUE = "#CCE3F0"
_DOTS = {"s": 10, "alpha": 0.7, "linewidths": 0}


class _Errors(NamedTuple):
    """The rows whose errors are drawn."""

    truth: Floats | Ints
    predictions: Predictions
    rows: str  # Which rows these are, in words.
    target: str
    level: float | None


def _interval_level(result: TrainingRun) -> float | None:
    """Return the level of the prediction interval to draw, or None if there is none to draw.

    The interval is drawn against observations, so it includes their noise.
    """
    return result.interval or (_USUAL_LEVEL if result.model.has_own_intervals else None)


def _band_title(level: float) -> str:
    return f"{100 * level:g}% interval"


def curve(axes: Any, result: TrainingRun, plane: Plane, resources: Resources) -> None:
    """Draw the fit against its one input column, with the prediction interval or the ε-tube of an SVM."""
    model = result.model_with_spread()
    rows = result.data.train
    assert rows.y is not None
    points = np.column_stack([plane.positions, rows.y[plane.rows]])
    entries = [(axes.scatter(*points.T, s=10, color=canvas.GREY, linewidths=0), "training rows")]
    (along,) = plane.ticks(1000)
    if result.data.test is not None and result.data.test.y is not None:
        test = sample_rows(result.data.test, result.config.seed)
        test_positions = plane.place(test)[:, 0]
        dots = axes.scatter(test_positions, test.y, s=12, color=canvas.ORANGE, marker="s", linewidths=0)
        entries.append((dots, "test rows"))
        along = np.linspace(
            min(along[0], test_positions.min()), max(along[-1], test_positions.max()), len(along)
        )
    level = _interval_level(result)
    predictions = model.predict_rows(plane.rows_at(along), resources, std=True)
    predictions = add_intervals(model, predictions, level, resources)
    mean = predictions.values
    entries.append((axes.plot(along, mean, color=canvas.BLUE, linewidth=1.3)[0], "prediction"))
    epsilon = getattr(model.spec, "epsilon", model.fit.details.figures().get("epsilon"))
    style = {"color": canvas.BLUE, "alpha": 0.2, "linewidth": 0}
    if level is not None:
        entries.append(
            (axes.fill_between(along, predictions.lower, predictions.upper, **style), _band_title(level))
        )
    elif epsilon is not None:
        edges = [predictions.decision[:, 0] + step for step in (-epsilon, epsilon)]
        tube = axes.fill_between(along, *(map(from_log, edges) if model.logs_target else edges), **style)
        entries.append((tube, "tube, ±epsilon"))
    plane.label(axes, "The fit")
    axes.set_ylabel(shorten(rows.layout.target or "", 40))
    canvas.legend(axes, entries + ring_support(axes, points, plane.rows, result))


def surface(axes: Any, result: TrainingRun, plane: Plane, resources: Resources) -> None:
    draw_surface(axes, result.model, plane, resources)
    plane.label(axes, "Predictions, under the true values")


def draw_surface(
    axes: Any, model: TrainedModel, plane: Plane, resources: Resources, is_small: bool = False
) -> None:
    """Draw the predictions as a colour map, with the true targets as dots on it. The targets alone set the scale."""
    targets = plane.dataset.y
    assert targets is not None
    ticks = plane.ticks(80)
    predicted = model.predict_rows(grid_points(plane, ticks), resources).values
    scale = {"cmap": "viridis", "vmin": targets.min(), "vmax": targets.max()}
    show_grid(axes, ticks, predicted.reshape(len(ticks[1]), -1), **scale)
    size = 5 if is_small else 16
    dots = axes.scatter(*plane.positions.T, size, targets, edgecolors="white", linewidths=0.3, **scale)
    if not is_small:
        axes.figure.colorbar(dots, ax=axes, label=shorten(plane.dataset.layout.target or "", 40))


def error_painters(result: TrainingRun, resources: Resources) -> list[Callable[[Any], None]]:
    """Return the painters of two panels: the predicted against the true targets, and the residuals.

    They show a sample of the test rows, or else of the folds' held-out rows, or else of the training rows.
    """
    seed = result.config.seed
    if result.data.test is None and result.folds:
        held = out_of_fold(result)
        # Numbering the rows by position lets the sample of rows pick its own predictions.
        rows = sample_rows(structs.replace(held.rows, row_numbers=np.arange(len(held.rows))), seed)
        split, level, predictions = "cv", result.interval, held.predictions.take(rows.row_numbers)
    else:
        rows = sample_rows(result.data.test or result.data.train, seed)
        split, level = "train" if result.data.test is None else "test", _interval_level(result)
        model = result.model_with_spread()
        predictions = add_intervals(model, model.predict(rows, resources, std=True), level, resources)
    assert rows.y is not None
    shown = _Errors(rows.y, predictions, ROWS_OF[split], shorten(rows.layout.target or "target", 30), level)
    return [partial(_against_truth, shown=shown), partial(_residuals, shown=shown)]


def _against_truth(axes: Any, shown: _Errors) -> None:
    values = shown.predictions.values
    axes.scatter(shown.truth, values, color=canvas.BLUE, **_DOTS)
    axes.axline((values[0], values[0]), slope=1, color="black", linewidth=0.8)
    axes.set(title=f"On {shown.rows}", xlabel=f"true {shown.target}", ylabel=f"predicted {shown.target}")
    axes.locator_params(axis="x", nbins=_MOST_TICKS)


def _residuals(axes: Any, shown: _Errors) -> None:
    """Plot the residuals against the predictions, each over its interval if there is one."""
    found = shown.predictions
    residuals = shown.truth - found.values
    axes.scatter(found.values, residuals, color=canvas.BLUE, **_DOTS)
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set(
        title=f"Residuals on {shown.rows}", xlabel=f"predicted {shown.target}", ylabel="true − predicted"
    )
    axes.locator_params(axis="x", nbins=_MOST_TICKS)
    if shown.level is None or found.lower is None or found.upper is None:
        return
    ends = found.lower - found.values, found.upper - found.values
    bars = axes.vlines(found.values, *ends, color=_PALE_BLUE, linewidth=1.5, zorder=0)
    is_missed = (shown.truth < found.lower) | (shown.truth > found.upper)
    missed = axes.scatter(
        found.values[is_missed], residuals[is_missed], s=12, color=canvas.ORANGE, marker="s", linewidths=0
    )
    canvas.legend(axes, [(bars, _band_title(shown.level)), (missed, "outside it")])
