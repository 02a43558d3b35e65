"""Plots of a regression model."""

from typing import Any

import numpy as np

from kernelcli.datasets.prepare.log_target import from_log
from kernelcli.experiment.training import TrainingRun
from kernelcli.models import add_intervals
from kernelcli.output.naming import ROWS_OF
from kernelcli.output.plots import canvas
from kernelcli.output.plots.plane import Plane, ring_support, sample_rows
from kernelcli.output.text import shorten
from kernelcli.system.resources import Resources

_USUAL_LEVEL = 0.95


def _interval_level(result: TrainingRun) -> float | None:
    """Return the level of the prediction interval to draw, or None if there is none to draw.

    The interval is drawn against observations, so it includes their noise.
    """
    return result.interval or (_USUAL_LEVEL if result.model.has_own_intervals else None)


def _band_title(level: float) -> str:
    return f"{100 * level:g}% interval"


def curve(axes: Any, result: TrainingRun, plane: Plane, resources: Resources) -> None:
    """Draw the fit against its one input column, with the prediction interval or the ε-tube of an SVM."""
    model = result.model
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
    """Draw the predictions over the plane as a colour map, with the true targets as dots on it."""
    rows = result.data.train
    assert rows.y is not None
    across, up = np.meshgrid(*plane.ticks(80))
    heights = result.model.predict_rows(plane.rows_at(across, up), resources).values.reshape(up.shape)
    scale = {"cmap": "viridis", "vmin": rows.y.min(), "vmax": rows.y.max()}
    axes.pcolormesh(across, up, heights, shading="gouraud", rasterized=True, **scale)
    targets = rows.y[plane.rows]
    dots = axes.scatter(*plane.positions.T, c=targets, s=16, edgecolors="white", linewidths=0.4, **scale)
    axes.figure.colorbar(dots, ax=axes, label=shorten(rows.layout.target or "", 40))
    plane.label(axes, "Predictions, under the true values")


def against_truth(axes: Any, result: TrainingRun, resources: Resources) -> None:
    """Plot the predicted against the true targets, for the test rows or else the training rows."""
    split = "train" if result.data.test is None else "test"
    rows = sample_rows(result.data.test or result.data.train, result.config.seed)
    assert rows.y is not None
    level = _interval_level(result)
    predictions = add_intervals(
        result.model, result.model.predict(rows, resources, std=True), level, resources
    )
    bars = None if predictions.upper is None else predictions.upper - predictions.values
    style = {"fmt": "o", "markersize": 3, "color": canvas.BLUE, "elinewidth": 0.4, "alpha": 0.7}
    axes.errorbar(rows.y, predictions.values, bars, **style)
    axes.axline((rows.y[0], rows.y[0]), slope=1, color="black", linewidth=0.8)
    axes.set(title=f"On {ROWS_OF[split]}", xlabel="true")
    axes.set_ylabel("predicted" if level is None else f"predicted, with its {_band_title(level)}")
