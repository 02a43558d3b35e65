"""Plots of a model that predicts a quantity."""

from typing import Any

import numpy as np

from kernelcli.arrays import to_dense
from kernelcli.experiment.training import TrainingRun
from kernelcli.report.naming import ROWS_OF
from kernelcli.report.plots import canvas
from kernelcli.report.plots.plane import Plane, ring_support, sample_rows
from kernelcli.report.text import shorten
from kernelcli.resources import Resources

_USUAL_LEVEL = 0.95


def _level(result: TrainingRun) -> float | None:
    """An interval is drawn against observations, so it includes their noise."""
    return result.interval or (_USUAL_LEVEL if result.model.has_own_intervals else None)


def _band_title(level: float) -> str:
    return f"{100 * level:g}% interval"


def curve(axes: Any, result: TrainingRun, plane: Plane, resources: Resources) -> None:
    """The fit along the one column, with its prediction interval or a support vector machine's tube."""
    model = result.model
    rows = result.data.train
    assert rows.y is not None
    points = np.column_stack([plane.positions, rows.y[plane.rows]])
    entries = [(axes.scatter(*points.T, s=10, color=canvas.GREY, linewidths=0), "training rows")]
    (along,) = plane.ticks(1000)
    if result.data.test is not None and result.data.test.y is not None:
        test = sample_rows(result.data.test, result.config.seed)
        x = to_dense(model.preprocessor.transform(test, memory=resources.memory))
        places = (x[:, 0] - plane.origin) / plane.basis[0]
        dots = axes.scatter(places, test.y, s=12, color=canvas.ORANGE, marker="s", linewidths=0)
        entries.append((dots, "test rows"))
        along = np.linspace(min(along[0], places.min()), max(along[-1], places.max()), len(along))
    level = _level(result)
    predictions = model.predict_rows(plane.rows_at(along), resources, interval=level)
    mean = predictions.values
    entries.append((axes.plot(along, mean, color=canvas.BLUE, linewidth=1.3)[0], "prediction"))
    epsilon = getattr(model.machine, "epsilon", model.fit.details.figures().get("epsilon"))
    style = {"color": canvas.BLUE, "alpha": 0.2, "linewidth": 0}
    if level is not None:
        entries.append(
            (axes.fill_between(along, predictions.lower, predictions.upper, **style), _band_title(level))
        )
    elif epsilon is not None:
        entries.append((axes.fill_between(along, mean - epsilon, mean + epsilon, **style), "tube, ±epsilon"))
    plane.label(axes, "The fit")
    axes.set_ylabel(shorten(rows.layout.target or "", 40))
    canvas.legend(axes, entries + ring_support(axes, points, plane.rows, result))


def surface(axes: Any, result: TrainingRun, plane: Plane, resources: Resources) -> None:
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
    split = "train" if result.data.test is None else "test"
    rows = sample_rows(result.data.test or result.data.train, result.config.seed)
    assert rows.y is not None
    level = _level(result)
    predictions = result.model.predict(rows, resources, interval=level)
    bars = None if predictions.upper is None else predictions.upper - predictions.values
    style = {"fmt": "o", "markersize": 3, "color": canvas.BLUE, "elinewidth": 0.4, "alpha": 0.7}
    axes.errorbar(rows.y, predictions.values, bars, **style)
    axes.axline((rows.y[0], rows.y[0]), slope=1, color="black", linewidth=0.8)
    axes.set(title=f"On {ROWS_OF[split]}", xlabel="true")
    axes.set_ylabel("predicted" if level is None else f"predicted, with its {_band_title(level)}")
