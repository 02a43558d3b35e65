"""A sweep's fits as small multiples, for data with one or two columns."""

from typing import Any

import numpy as np
from matplotlib.patches import Rectangle
from msgspec import Struct

from kernelcli.models import TrainedModel
from kernelcli.output.plots import canvas
from kernelcli.output.plots.decision import (
    add_colour_bar,
    decision_grid,
    draw_decision,
    draw_profile,
    grid_points,
)
from kernelcli.output.plots.plane import Plane
from kernelcli.output.plots.regression import draw_surface
from kernelcli.output.score_grid import score_grid, score_title, tick_texts
from kernelcli.output.text import score_column, shorten
from kernelcli.results.settings import axis_text, setting_text
from kernelcli.results.table import ResultsTable, Row
from kernelcli.system.resources import Resources
from kernelcli.tuning.cells import Cell, Cells

_MOST_A_SIDE = 5
_MOST_LISTED = 12


class Arrangement(Struct, frozen=True):
    """The trials to draw, in lines. On a grid of two axes, the lines and the columns have headings."""

    lines: list[list[Row | None]]
    down: list[str] = []
    across: list[str] = []

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.lines), len(self.lines[0])


def arrange(table: ResultsTable) -> Arrangement:
    """Choose a few trials that span the sweep and include any best one, and lay them out as its scores are."""
    grid = score_grid(table)
    has_one_kernel = len(table.best_of_each_kernel) == 1
    if grid and len(grid.paths) == 2 and has_one_kernel:
        down, across = (
            _spread(len(values), _MOST_A_SIDE, grid.best[axis] if grid.best else None)
            for axis, values in enumerate(grid.values)
        )
        down.reverse()  # The heat map's values rise upwards.
        headings = [
            [
                f"{path.partition('.')[2] or path} = {_short(tick_texts(values)[at], values[at])}"
                for at in chosen
            ]
            for path, values, chosen in zip(grid.paths, grid.values, (down, across), strict=True)
        ]
        return Arrangement([[grid.rows.get((i, j)) for j in across] for i in down], *headings)
    rows: list[Any]
    if table.best and not has_one_kernel and (table.is_from_auto or len(table.rows) > _MOST_LISTED):
        rows = list(table.best_of_each_kernel.values())[:_MOST_LISTED]
    else:
        rows = table.in_order_of_settings()
        best = rows.index(table.best) if table.best else None
        rows = [rows[at] for at in _spread(len(rows), _MOST_LISTED, best)]
    width = len(rows) if len(rows) <= 3 else 2 if len(rows) == 4 else 3 if len(rows) <= 9 else 4
    rows += [None] * (-len(rows) % width)
    return Arrangement([rows[at : at + width] for at in range(0, len(rows), width)])


def _short(tick: str, value: Any) -> str:
    """Return a tick's text without the zeros that align it with the others."""
    return tick if "^" in tick else setting_text(value, 3)


def _spread(count: int, most: int, kept: int | None) -> list[int]:
    """Return at most `most` evenly spread indices below `count`. `kept` replaces the nearest of them."""
    chosen = np.linspace(0, count - 1, min(count, most)).round().astype(int)
    if kept is not None:
        chosen[np.abs(chosen - kept).argmin()] = kept
    return chosen.tolist()


def draw_multiples(figure: Any, arrangement: Arrangement, table: ResultsTable, cells: Cells) -> None:
    """Fit the arranged trials, and draw each with its score. The best has a frame."""
    panels = figure.subplots(*arrangement.shape, squeeze=False)
    rows = [row for line in arrangement.lines for row in line]
    fitted = cells.fitted(filter(None, rows))
    entries: dict[str, Any] = {}
    scores = score_column([row.score if row else None for row in rows])
    for axes, row, score in zip(panels.flat, rows, scores, strict=True):
        axes.set(xticks=[], yticks=[], box_aspect=1)
        axes.spines[:].set(visible=row is not None, color="#BBBBBB")
        if row is None:
            continue
        drawn = draw_cell(axes, next(fitted), cells.resources, is_small=True)
        entries |= {name: artist for artist, name in drawn}
        status = "" if row.status == "converged" else f" ({row.status})"
        axes.set_xlabel(
            score * (row.score is not None) + status,
            fontsize=9,
            labelpad=2,
            fontweight="bold" if row.is_best else None,
        )
        if not arrangement.across:
            axes.set_title(_caption(row), fontsize=8)
        if row.is_best:
            axes.spines[:].set(color="black", linewidth=2.5)
    if table.best:
        entries["the best trial"] = Rectangle((0, 0), 1, 1, fill=False, linewidth=2)
    for axes, heading in zip(panels[0], arrangement.across, strict=False):
        axes.set_title(shorten(heading, 22), fontsize=10)
    for axes, heading in zip(panels[:, 0], arrangement.down, strict=False):
        axes.set_ylabel(shorten(heading, 20), fontsize=10)
    n_drawn = len(rows) - rows.count(None)
    which = f"{n_drawn} of {len(table.rows):,} trials" if n_drawn < len(table.rows) else "Each trial"
    figure.suptitle(
        f"{which}, fitted on all the training rows\nUnder each is its {score_title(table)}", fontsize=11
    )
    canvas.legend(figure, [(artist, name) for name, artist in entries.items()])


def _caption(row: Row) -> str:
    """Return a line or more for each setting. The name of a kernel or a model speaks for itself."""
    keys = {path: path.removesuffix(".type").partition(".")[2] for path in row.settings}
    parts = [f"{key} = " * bool(key) + axis_text(row.settings, path, digits=3) for path, key in keys.items()]
    return "\n".join(canvas.wrapped(shorten(part, 64), 24) for part in parts)


def draw_cell(axes: Any, cell: Cell, resources: Resources, is_small: bool = False) -> canvas.Legend:
    """Draw one cell's fit over its data. A picture that is not small has labelled axes and a colour bar."""
    model = cell.model
    if model is None or cell.prepared is None:
        axes.text(0.5, 0.5, "the fit failed", ha="center", color=canvas.GREY, transform=axes.transAxes)
        return []
    plane = Plane(cell.prepared, cell.row.seed)
    count = 80 if is_small else 160
    if not model.classes:
        entries = _draw_regression(axes, model, plane, resources, is_small)
    elif len(plane.names) == 1:
        entries = draw_profile(axes, model, plane, resources, is_small=is_small)
    else:
        grid = decision_grid(model, plane, resources, count)
        support = plane.support_of(model)
        # Rings would hide a small picture of many rows.
        support = None if is_small and len(plane.rows) > 100 else support
        entries = draw_decision(axes, grid, plane.positions, plane.dataset, support, is_small=is_small)
        if not is_small:
            add_colour_bar(axes, grid)
    if not is_small:
        plane.label(axes, "")
    return entries


def _draw_regression(
    axes: Any, model: TrainedModel, plane: Plane, resources: Resources, is_small: bool
) -> canvas.Legend:
    """Draw the predictions on the scale of the targets, which is the same in every cell."""
    if len(plane.names) == 2:
        draw_surface(axes, model, plane, resources, is_small)
        return []
    ticks = plane.ticks(400)
    predicted = model.predict_rows(grid_points(plane, ticks), resources).values
    dots = axes.scatter(plane.positions, plane.dataset.y, 5 if is_small else 16, canvas.GREY, linewidths=0)
    axes.set(ylim=axes.get_ylim(), ylabel="" if is_small else shorten(plane.dataset.layout.target or "", 40))
    return [(dots, "training rows"), (axes.plot(*ticks, predicted, color=canvas.BLUE)[0], "prediction")]
