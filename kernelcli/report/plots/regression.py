"""Plots of a model that predicts a quantity."""

from typing import Any

import numpy as np

from kernelcli.arrays import to_dense
from kernelcli.experiment.training import Result
from kernelcli.report.plots import canvas
from kernelcli.report.plots.plane import Plane, ring_support, sample_rows
from kernelcli.report.screens.scores import ROWS_OF
from kernelcli.report.text import shorten
from kernelcli.resources import Resources


def curve(axes: Any, result: Result, plane: Plane, resources: Resources) -> None:
    """The fit along the one column, with a Gaussian process's band or a support vector machine's tube."""
    model, rows, test = result.model, result.data.train, result.data.test
    assert rows.y is not None
    points = np.column_stack([plane.positions, rows.y[plane.rows]])
    entries = [(axes.scatter(*points.T, s=10, color=canvas.GREY, linewidths=0), "training rows")]
    (along,) = plane.ticks(1000)
    if test is not None and test.y is not None:
        test = test.take(sample_rows(len(test), result.config.seed))
        places = (
            to_dense(model.preprocessor.transform(test, memory=resources.memory))[:, 0] - plane.origin
        ) / plane.basis[0]
        entries.append(
            (axes.scatter(places, test.y, s=12, color=canvas.ORANGE, marker="s", linewidths=0), "test rows")
        )
        along = np.linspace(min(along[0], places.min()), max(along[-1], places.max()), len(along))
    found = model.predict_rows(plane.rows_at(along), resources, std=True)
    entries.append((axes.plot(along, found.values, color=canvas.BLUE, linewidth=1.3)[0], "prediction"))
    epsilon = getattr(model.machine, "epsilon", model.fit.facts.get("epsilon"))
    reach, name = (epsilon, "tube, ±epsilon") if found.std is None else (2 * found.std, "±2 std")
    if reach is not None:
        band = axes.fill_between(
            along, found.values - reach, found.values + reach, color=canvas.BLUE, alpha=0.2, linewidth=0
        )
        entries.append((band, name))
    plane.label(axes, "The fit", len(rows))
    axes.set_ylabel(shorten(rows.layout.target or "", 40))
    canvas.legend(axes, entries + ring_support(axes, points, plane.rows, result))


def surface(axes: Any, result: Result, plane: Plane, resources: Resources) -> None:
    rows = result.data.train
    assert rows.y is not None
    across, up = np.meshgrid(*plane.ticks(80))
    heights = result.model.predict_rows(plane.rows_at(across, up), resources).values.reshape(up.shape)
    scale = {"cmap": "viridis", "vmin": rows.y.min(), "vmax": rows.y.max()}
    axes.pcolormesh(across, up, heights, shading="gouraud", rasterized=True, **scale)
    dots = axes.scatter(
        *plane.positions.T, c=rows.y[plane.rows], s=16, edgecolors="white", linewidths=0.4, **scale
    )
    axes.figure.colorbar(dots, ax=axes, label=shorten(rows.layout.target or "", 40))
    plane.label(axes, "Predictions, under the true values", len(rows))


def against_truth(axes: Any, result: Result, resources: Resources) -> None:
    part, rows = ("train", result.data.train) if result.data.test is None else ("test", result.data.test)
    rows = rows.take(sample_rows(len(rows), result.config.seed))
    assert rows.y is not None
    found = result.model.predict(rows, resources, std=True)
    bars = None if found.std is None else 2 * found.std
    axes.errorbar(
        rows.y, found.values, bars, fmt="o", markersize=3, color=canvas.BLUE, elinewidth=0.4, alpha=0.7
    )
    axes.axline((rows.y[0], rows.y[0]), slope=1, color="black", linewidth=0.8)
    axes.set(
        title=f"On {ROWS_OF[part]}", xlabel="true", ylabel="predicted" + ("" if bars is None else ", ±2 std")
    )
