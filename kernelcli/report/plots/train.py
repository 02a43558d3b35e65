"""Plots of a trained model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D

from kernelcli.arrays import Floats
from kernelcli.experiment.training import Result
from kernelcli.metrics import Scores
from kernelcli.report.plots import canvas, regression
from kernelcli.report.plots.plane import MOST_COLUMNS, Legend, Plane, ring_support, sample_rows
from kernelcli.report.screens.scores import ROWS_OF, most_telling
from kernelcli.report.screens.settings import kernel_text
from kernelcli.report.text import shorten
from kernelcli.resources import Resources


def plot_training(result: Result, resources: Resources, path: str) -> None:
    model = result.model
    title = f"{model.machine.name} on {result.data.name}: {kernel_text(model.kernel)}"
    painters: list[Callable[[Any], None]] = []
    if "eigenvalues" in model.fit.facts:
        painters += [
            partial(_components, result=result, resources=resources),
            partial(_variances, result=result),
        ]
    elif not model.layout.precomputed and model.preprocessor.n_features <= MOST_COLUMNS:
        plane = Plane(result.prepared, result.config.seed)
        flat, curved = (_regions, _profile) if model.classes else (regression.surface, regression.curve)
        painters.append(
            partial(
                flat if len(plane.names) == 2 else curved, result=result, plane=plane, resources=resources
            )
        )
    if result.scores and result.scores[part := most_telling(result.scores)].classes:
        painters.append(partial(_confusion, scores=result.scores[part], rows=ROWS_OF[part]))
    elif result.scores:
        painters.append(
            partial(
                _spread if model.classes else regression.against_truth, result=result, resources=resources
            )
        )
    with canvas.panels(path, title, len(painters)) as panels:
        for paint, axes in zip(painters, panels, strict=True):
            paint(axes)


def _components(axes: Any, result: Result, resources: Resources) -> None:
    rows = result.data.train.take(sample_rows(len(result.data.train), result.config.seed))
    found, shares = (
        result.model.predict(rows, resources).decision,
        result.model.fit.facts["explained_variance"],
    )
    positions = np.hstack([found, np.zeros_like(found)])[:, :2]
    if rows.y is not None and rows.classes is None:
        axes.figure.colorbar(
            axes.scatter(*positions.T, c=rows.y, s=14), ax=axes, label=shorten(rows.layout.target or "", 30)
        )
    else:
        canvas.legend(axes, scatter_classes(axes, positions, rows.y, rows.classes))
    names = [f"component {at} ({share:.0%} of variance)" for at, share in enumerate(shares[:2], 1)]
    axes.set(title="Rows in feature space", **dict(zip(("xlabel", "ylabel"), names, strict=False)))


def _variances(axes: Any, result: Result) -> None:
    shares = 100 * np.array(result.model.fit.facts["explained_variance"])
    axes.bar(range(1, len(shares) + 1), shares, color=canvas.BLUE)
    axes.locator_params(axis="x", integer=True)
    axes.set(title="Explained variance", xlabel="component", ylabel="%")


def _spread(axes: Any, result: Result, resources: Resources) -> None:
    rows = result.data.train.take(sample_rows(len(result.data.train), result.config.seed))
    axes.hist(result.model.predict(rows, resources).decision[:, 0], bins=40, color=canvas.BLUE)
    axes.axvline(0, color="black", linewidth=1)
    axes.set(title="Outliers lie left of 0", xlabel="decision value", ylabel="training rows")


def scatter_classes(axes: Any, positions: Floats, codes: Any, classes: list[str] | None) -> Legend:
    size = 60 if len(positions) <= 30 else 20 if len(positions) <= 500 else 9
    if classes is None:
        axes.scatter(*positions.T, s=size, color=canvas.BLUE, linewidths=0)
        return []
    return [
        (
            axes.scatter(
                *positions[codes == code].T,
                s=size,
                color=canvas.colour(code),
                marker=canvas.marker(code),
                linewidths=0,
            ),
            label,
        )
        for code, label in enumerate(classes)
    ]


def _regions(axes: Any, result: Result, plane: Plane, resources: Resources) -> None:
    model, rows = result.model, result.data.train
    across, up = np.meshgrid(*plane.ticks())
    found = model.predict_rows(plane.rows_at(across, up), resources)
    classes = model.classes or []
    colours = ListedColormap([canvas.colour(code) for code in range(len(classes))])
    extent = (across.min(), across.max(), up.min(), up.max())
    style = {"origin": "lower", "aspect": "auto", "extent": extent, "alpha": 0.2, "interpolation": "nearest"}
    axes.imshow(found.values.reshape(up.shape), cmap=colours, vmin=-0.5, vmax=len(classes) - 0.5, **style)
    entries = scatter_classes(
        axes, plane.positions, None if rows.y is None else rows.y[plane.rows], rows.classes
    )
    entries += ring_support(axes, plane.positions, plane.rows, result)
    if found.decision.shape[1] == 1:
        decision = found.decision.reshape(up.shape)
        for levels, dashes, name in _levels(result):
            if crossed := [level for level in levels if decision.min() < level < decision.max()]:
                axes.contour(across, up, decision, crossed, colors="black", linestyles=dashes, linewidths=1)
                entries.append((Line2D([], [], color="black", linestyle=dashes, linewidth=1), name))
    plane.label(axes, "Decision regions", len(rows))
    canvas.legend(axes, entries)


def _levels(result: Result) -> list[tuple[list[float], Any, str]]:
    margins = [([-1.0, 1.0], "dashed", "margins, f = ±1")] if result.model.machine.sign_is_label else []
    return [([0.0], "solid", "boundary, f = 0"), *margins]


def _profile(axes: Any, result: Result, plane: Plane, resources: Resources) -> None:
    """With one column, the decision values along it."""
    model, rows = result.model, result.data.train
    (along,) = plane.ticks(600)
    axes.plot(along, model.decide(plane.rows_at(along), resources), color=canvas.GREY, linewidth=1)
    for levels, dashes, _ in _levels(result):
        axes.hlines(levels, along[0], along[-1], colors="black", linestyles=dashes, linewidths=0.7)
    heights = model.decide(result.prepared.x[plane.rows], resources)
    positions = np.hstack(
        [plane.positions, heights if heights.shape[1] == 1 else np.zeros_like(plane.positions)]
    )
    entries = scatter_classes(axes, positions, None if rows.y is None else rows.y[plane.rows], rows.classes)
    plane.label(axes, "Decision values", len(rows))
    axes.set_ylabel("f(x)")
    canvas.legend(axes, entries + ring_support(axes, positions, plane.rows, result))


def _confusion(axes: Any, scores: Scores, rows: str) -> None:
    confusion, classes = scores.confusion, scores.classes
    assert confusion is not None and classes is not None
    shares = confusion / confusion.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(classes) <= 40:
        canvas.tick_labels(axes, range(len(classes)), classes)
    if len(classes) <= 15:
        for (i, j), rows_there in np.ndenumerate(confusion):
            ink = "white" if shares[i, j] > 0.6 else "black" if rows_there else "#bbbbbb"
            axes.text(
                j, i, rows_there, ha="center", va="center", color=ink, fontsize=12 if len(classes) < 6 else 8
            )
    axes.set(title=f"Confusion on {rows}", xlabel="predicted", ylabel="true")
