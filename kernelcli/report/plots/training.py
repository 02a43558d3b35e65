"""Plots of a trained model."""

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D

from kernelcli.arrays import Floats, Ints
from kernelcli.experiment.training import Result
from kernelcli.models.trained import Scores
from kernelcli.report.plots import canvas
from kernelcli.report.plots.plane import MOST_COLUMNS, Plane
from kernelcli.report.scores import ROWS_OF, most_telling
from kernelcli.report.settings_view import kernel_text
from kernelcli.resources import Resources

Legend = list[tuple[Any, str]]


def plot_training(result: Result, resources: Resources, path: str) -> None:
    model = result.model
    drawable = not model.layout.precomputed and model.preprocessor.n_features <= MOST_COLUMNS
    title = f"{model.machine.name} on {result.data.name}: {kernel_text(result.prepared.kernel)}"
    with canvas.panels(path, title, 1 + drawable) as axes:
        if drawable:
            plane = Plane(result.prepared, result.config.seed)
            (_regions if len(plane.names) == 2 else _profile)(axes[0], result, plane, resources)
        part = most_telling(result.scores)
        _confusion(axes[-1], result.scores[part], ROWS_OF[part])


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


def ring_support(axes: Any, positions: Floats, rows: Ints, result: Result) -> Legend:
    fit = result.model.fit
    if fit.parts[0].n_at_bound is None:  # Only the SMO machines have sparse solutions.
        return []
    size = 240 if len(positions) <= 30 else 80 if len(positions) <= 500 else 36
    rings = axes.scatter(
        *positions[np.isin(rows, fit.support)].T,
        s=size,
        facecolors="none",
        edgecolors="black",
        linewidths=0.6,
    )
    return [(rings, "support vector")]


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
