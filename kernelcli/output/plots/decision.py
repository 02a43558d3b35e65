"""The decision plot: a classifier's f(x) shaded over a plane, with its boundary, its margins and the rows.

The shading's scale does not depend on the values that f takes, so that two fits can be compared by eye.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from msgspec import Struct

from kernelcli.datasets import Dataset, Layout
from kernelcli.datasets.columns.targets import class_index
from kernelcli.matrices.tiles import slices
from kernelcli.models import DetectsAnomalies, TrainedModel
from kernelcli.models.outputs import Predictions
from kernelcli.output.plots import canvas
from kernelcli.output.plots.plane import Plane, draw_rings, scatter_classes
from kernelcli.output.text import shorten
from kernelcli.system.arrays import Bools, Floats, Ints
from kernelcli.system.resources import Resources

_REACH = 2.0  # The colour is full at this distance from the boundary, which is twice an SVM's margin.
_DEEPEST = 0.5  # The shading stays paler than the rows that are drawn on it.
_SHADES = 1025
_VALUES_AT_ONCE = 1_000_000


class DecisionGrid(Struct, frozen=True):
    """The values to shade, with `values[i, j]` at the position (`ticks[0][j]`, `ticks[1][i]`).

    The defaults suit the f(x) of an SVM with two classes.
    """

    ticks: list[Floats]
    values: Floats
    name: str = "f"
    limits: tuple[float, float] = (-_REACH, _REACH)
    boundary: float = 0.0
    has_margins: bool = True
    decision: Floats | None = None  # The margins follow this, if `values` are probabilities.
    # With many classes, the predicted class at each position. `values` is then its lead over its closest rival.
    labels: Ints | None = None
    detects_anomalies: bool = False


def grid_points(plane: Plane, ticks: list[Floats]) -> Floats:
    """Return the preprocessed row at each position of a grid, in the order of its flattened values."""
    return plane.rows_at(*np.meshgrid(*ticks))


def decision_grid(model: TrainedModel, plane: Plane, resources: Resources, count: int = 160) -> DecisionGrid:
    """Evaluate a classifier at `count` by `count` positions. Its probabilities are shaded if they decide its labels."""
    ticks = plane.ticks(count)
    x = grid_points(plane, ticks)
    if model.fit.n_classes > 2:
        return _grid_of_many_classes(model, ticks, x, resources)
    found = model.predict_rows(x, resources)
    decision = found.decision.reshape(count, count)
    if isinstance(model.spec, DetectsAnomalies):
        # Far from all rows f is the bias, whose size grows with the number of rows.
        reach = abs(float(model.fit.bias[0])) or 1.0
        return DecisionGrid(
            ticks, decision, limits=(-reach, reach), has_margins=False, detects_anomalies=True
        )
    cut, has_margins = model.fit.rule.cut, model.spec.sign_is_label
    if found.probabilities is None or model.fit.rule.by_votes:
        cut = 0.0 if cut is None or model.fit.rule.by_votes else cut
        return DecisionGrid(ticks, decision, "f", (cut - _REACH, cut + _REACH), cut, has_margins)
    name = f"P({shorten((model.classes or [])[1], 14)})"
    probabilities = found.probabilities[:, 1].reshape(count, count)
    return DecisionGrid(
        ticks, probabilities, name, (0, 1), 0.5 if cut is None else cut, has_margins, decision
    )


def _grid_of_many_classes(
    model: TrainedModel, ticks: list[Floats], x: Floats, resources: Resources
) -> DecisionGrid:
    labels, leads = np.empty(len(x), np.int64), np.empty(len(x))
    # An SVM has a decision value for each pair of classes, which may be too many to hold for the whole grid.
    for span in slices(len(x), max(1, _VALUES_AT_ONCE // len(model.fit.bias))):
        found = model.predict_rows(x[span], resources)
        labels[span], leads[span] = found.values, _lead(model, found)
    shape = len(ticks[1]), len(ticks[0])
    by_probability = found.probabilities is not None and not model.fit.rule.by_votes
    return DecisionGrid(
        ticks,
        leads.reshape(shape),
        limits=(0, 1 if by_probability else _REACH),
        has_margins=model.spec.sign_is_label and not by_probability,
        labels=labels.reshape(shape),
    )


def _lead(model: TrainedModel, found: Predictions) -> Floats:
    """Return how far each row's predicted class is ahead of its closest rival, which is 0 on a boundary."""
    rule = model.fit.rule
    if found.probabilities is not None and not rule.by_votes:
        scores = found.probabilities * (rule.costs or 1)
        scores /= scores.sum(axis=1, keepdims=True)
    elif model.spec.sign_is_label:
        first, second = np.array(model.spec.part_classes(model.fit.n_classes)).T
        winner = found.values[:, None]
        # A pair's f is positive for its second class.
        own = np.where(winner == second, found.decision, np.where(winner == first, -found.decision, np.inf))
        return np.maximum(own.min(axis=1), 0)
    else:
        scores = found.decision / 2  # With two classes, f is half the difference between their outputs.
    return np.ptp(np.sort(scores, axis=1)[:, -2:], axis=1)


def draw_decision(
    axes: Any,
    grid: DecisionGrid,
    positions: Floats,
    rows: Dataset,
    support: Bools | None = None,
    *,
    is_small: bool = False,
) -> canvas.Legend:
    """Draw a decision plot, with the `rows` at their `positions` and a ring around those that `support` marks."""
    lines = _shade_two_classes(axes, grid) if grid.labels is None else _shade_many_classes(axes, grid)
    colours = _colours_by_role(rows.layout) if grid.detects_anomalies else ()
    entries = scatter_classes(axes, positions, rows, colours, is_small=is_small)
    if grid.detects_anomalies:
        for code, name in enumerate(("flagged as anomalies", "taken as inliers")):
            entries.append((Patch(color=canvas.colour(code), alpha=_DEEPEST, linewidth=0), name))
    if support is not None:
        entries += draw_rings(axes, positions, support, is_small=is_small)
    if not is_small and 0.6 < np.ptp(grid.ticks[1]) / np.ptp(grid.ticks[0]) < 1.2:
        axes.set_aspect("equal")  # A circle then looks like one.
    return entries + lines


def add_colour_bar(axes: Any, grid: DecisionGrid) -> None:
    """Show the scale of a decision plot beside it. Many classes have a colour each, and so no one scale."""
    if grid.labels is None:
        is_f = grid.decision is None
        style = {"label": "f(x)", "extend": "both"} if is_f else {"label": grid.name}
        axes.figure.colorbar(axes.images[0], ax=axes, fraction=0.05, pad=0.02, **style).locator.set_params(
            nbins=4
        )


def show_grid(axes: Any, ticks: list[Floats], image: Any, **style: Any) -> None:
    """Fill the axes with an image whose pixels are centred on the grid's positions."""
    extent = [
        edge for along in ticks for edge in along[[0, -1]] + np.array([-0.5, 0.5]) * (along[1] - along[0])
    ]
    axes.imshow(image, origin="lower", aspect="auto", extent=extent, interpolation="bilinear", **style)
    axes.set(xlim=ticks[0][[0, -1]], ylim=ticks[1][[0, -1]])


def _tints(codes: Ints, strengths: Floats) -> Floats:
    """Return these classes' colours, from white at a strength of 0. The square root keeps a weak fit visible."""
    colours = to_rgba_array([canvas.colour(code) for code in range(codes.max() + 1)])
    return 1 - _DEEPEST * np.sqrt(strengths)[..., None] * (1 - colours[codes])


def _shade_two_classes(axes: Any, grid: DecisionGrid) -> canvas.Legend:
    low, high = grid.limits
    sides = np.interp(np.linspace(low, high, _SHADES), (low, grid.boundary, high), (-1, 0, 1))
    colours = ListedColormap(_tints((sides > 0).astype(int), np.abs(sides)))
    show_grid(axes, grid.ticks, grid.values, cmap=colours, vmin=low, vmax=high)
    name = f"boundary, {grid.name} = {grid.boundary:.3g}"
    entries = _draw_lines(axes, grid, [grid.values], [grid.boundary], "solid", name)
    if grid.has_margins:
        decision = grid.values if grid.decision is None else grid.decision
        entries += _draw_lines(axes, grid, [decision], [-1, 1], "dashed", "margins, f = ±1")
    return entries


def _shade_many_classes(axes: Any, grid: DecisionGrid) -> canvas.Legend:
    assert grid.labels is not None
    show_grid(axes, grid.ticks, _tints(grid.labels, np.minimum(grid.values / grid.limits[1], 1)))
    # A lead that changes sign at a region's edge puts the line between the grid's positions, and so keeps it smooth.
    lead = np.maximum(grid.values, 1e-3 * grid.values.max() or 1)
    regions = [np.where(grid.labels == code, lead, -lead) for code in np.unique(grid.labels)]
    entries = _draw_lines(axes, grid, regions, [0], "solid", "boundaries")
    if grid.has_margins:
        entries += _draw_lines(axes, grid, [grid.values], [1], "dashed", "margins, f = ±1")
    return entries


def _draw_lines(
    axes: Any, grid: DecisionGrid, surfaces: Sequence[Floats], levels: list[float], dashes: Any, name: str
) -> canvas.Legend:
    """Draw the contours at those levels that the surfaces cross, and return their legend entry if there are any."""
    width = 1.3 if dashes == "solid" else 0.8
    entries: canvas.Legend = []
    for surface in surfaces:
        if crossed := [level for level in levels if surface.min() < level < surface.max()]:
            axes.contour(*grid.ticks, surface, crossed, colors="black", linestyles=dashes, linewidths=width)
            entries = [(Line2D([], [], color="black", linestyle=dashes, linewidth=width), name)]
    return entries


def _colours_by_role(layout: Layout) -> list[str]:
    """Return the colours of the data's classes for an anomaly detector, whose regions are not those classes.

    Only the class of anomalies is orange, which is the colour of the region that is flagged.
    """
    classes = layout.classes or []
    unstated = 0 if len(classes) == 2 else None
    anomalies = unstated if layout.anomaly is None else class_index(layout, layout.anomaly)
    others = canvas.colours_but_orange()
    return [canvas.ORANGE if code == anomalies else next(others) for code in range(len(classes))]


def draw_profile(
    axes: Any, model: TrainedModel, plane: Plane, resources: Resources, *, is_small: bool = False
) -> canvas.Legend:
    """Draw a classifier's decision values along the only column of the data, with the rows on the curve."""
    (along,) = plane.ticks(600)
    axes.plot(along, model.decide(plane.rows_at(along), resources), color=canvas.GREY, linewidth=1)
    cut = model.fit.rule.cut
    # A threshold on a probability is no level of f.
    is_level = cut is not None and "log_loss" not in model.spec.all_metrics
    axes.axhline(
        cut if is_level else 0, color="black", linewidth=0.7, ls="-" if is_level or cut is None else ":"
    )
    for level in (-1, 1) if model.spec.sign_is_label else ():
        axes.axhline(level, color="black", linestyle="dashed", linewidth=0.7)
    heights = model.decide(plane.rows_at(*plane.positions.T), resources)
    if heights.shape[1] > 1:
        heights = np.zeros_like(plane.positions)
    positions = np.hstack([plane.positions, heights])
    entries = scatter_classes(axes, positions, plane.dataset, is_small=is_small)
    if (support := plane.support_of(model)) is not None:
        entries += draw_rings(axes, positions, support, is_small=is_small)
    return entries
