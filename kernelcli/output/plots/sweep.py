"""The plot of a sweep: its scores over the grid, its leading trials, and some of its fits."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from kernelcli.evaluation import metrics
from kernelcli.output.plots import canvas
from kernelcli.output.plots.cells import arrange, draw_multiples
from kernelcli.output.score_grid import ScoreGrid, score_grid, score_title, tick_texts
from kernelcli.output.text import safe, shorten
from kernelcli.results.settings import axis_text, settings_text
from kernelcli.results.table import ResultsTable
from kernelcli.tuning.cells import Cells

_MOST_RANKED = 12
_MOST_WRITTEN_A_SIDE = 6
_INCHES_A_CELL = 1.7


def plot_sweep(table: ResultsTable, cells: Cells | None = None) -> Figure:
    """Draw a table of trials in which at least one has a score. With `cells`, draw some of their fits too."""
    grid = score_grid(table)
    painters: list[Callable[[Any], None]] = []
    if grid:
        painters.append(partial(_heat_map if len(grid.paths) == 2 else _curve, grid=grid, table=table))
    if table.is_ranked or not grid:
        painters.append(partial(_leaders, table=table))
    title = f"Best: {settings_text(table.best.settings)}" if table.best else "Scores on the training rows"
    if cells is None:
        with canvas.panels(title, len(painters)) as (figure, panels):
            for paint, axes in zip(painters, panels, strict=True):
                paint(axes)
        return figure
    arrangement = arrange(table)
    n_lines, n_columns = arrangement.shape
    # A few pictures grow to fill the height of the scores beside them.
    side = np.clip(min(3.4 * len(painters) / n_lines, 8 / n_columns), _INCHES_A_CELL, 3.2)
    caption = 0.3 if arrangement.across else 0.7
    widths = (5.6, max(side * n_columns, 5))
    height = max((side + caption) * n_lines + 1.4, 4.2 * len(painters))
    with canvas.new_figure(title, (sum(widths), height)) as figure:
        scores, fits = figure.subfigures(1, 2, width_ratios=widths)
        figure.panels = [*scores.subplots(len(painters), squeeze=False).flat, fits]
        for paint, axes in zip(painters, figure.panels, strict=False):
            paint(axes)
            axes.set_box_aspect(0.9)
        draw_multiples(fits, arrangement, table, cells)
    return figure


def _heat_map(axes: Any, grid: ScoreGrid, table: ResultsTable) -> None:
    lower_is_better = table.metric in metrics.LOWER_IS_BETTER
    lowest, highest = np.nanmin(grid.scores), np.nanmax(grid.scores)
    top = lowest if lower_is_better else highest
    # The scale is centred on the median, so that a few bad trials saturate and do not flatten it.
    worst = np.clip(2 * np.nanmedian(grid.scores) - top, lowest, highest)
    limits = {"vmin": min(worst, top), "vmax": max(worst, top)} if worst != top else {}
    colours = "viridis_r" if lower_is_better else "viridis"
    image = axes.imshow(grid.scores, cmap=colours, origin="lower", aspect="auto", **limits)
    if max(grid.scores.shape) <= _MOST_WRITTEN_A_SIDE:
        canvas.write_values(axes, image, lambda score: f"{score:.3g}")
    else:
        bar = axes.inset_axes((1.04, 0, 0.045, 1))
        axes.figure.colorbar(image, cax=bar, extend="max" if lower_is_better else "min")
    if grid.best:
        corner = (grid.best[1] - 0.5, grid.best[0] - 0.5)
        axes.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor="black", linewidth=2))
    _ticks(axes.yaxis, grid.values[0], grid.paths[0])
    _ticks(axes.xaxis, grid.values[1], grid.paths[1], rotation=45)
    held = f"\nat {shorten(settings_text(grid.held), 50)}" if grid.held else ""
    axes.set_title(f"{score_title(table)}, {grid.kernel} kernel{held}")


def _curve(axes: Any, grid: ScoreGrid, table: ResultsTable) -> None:
    axes.plot(grid.scores, "o-", color=canvas.BLUE)
    if grid.best:
        axes.plot(*grid.best, grid.scores[grid.best], "*", color=canvas.ORANGE, markersize=18)
    _ticks(axes.xaxis, grid.values[0], grid.paths[0], rotation=45)
    axes.set_title(
        score_title(table) + (f", {grid.kernel} kernel" if len(table.best_of_each_kernel) > 1 else "")
    )


def _ticks(axis: Any, values: list[Any], path: str, **style: Any) -> None:
    step = 1 + len(values) // 16
    axis.set_ticks(range(0, len(values), step), tick_texts(values)[::step], **style)
    axis.set_label_text(safe(path))


def _leaders(axes: Any, table: ResultsTable) -> None:
    rows = [row for row in table.leading_rows(len(table.rows)) if row.score is not None][:_MOST_RANKED]
    scores = [row.score for row in rows]
    spreads = [row.score_std or 0 for row in rows]
    axes.errorbar(scores, range(len(rows)), xerr=spreads, fmt="o", color=canvas.BLUE)
    names = []
    n_lines = 5 if table.is_from_auto else 1
    for row in rows:
        text = ", ".join(axis_text(row.settings, path, digits=5) for path in row.settings)
        # Every term of a sum repeats `learn`, which would crowd out the parts that differ.
        if table.is_from_auto and " + " in text:
            text = re.sub(r"learn \* |\w+=learn, ", "", text)
        names.append(canvas.wrapped(shorten(text, 36 * n_lines), 36))
    axes.set_yticks(range(len(rows)), names, fontsize=8)
    axes.set_ylabel(shorten(", ".join(rows[0].settings), 50))
    axes.invert_yaxis()
    title = "Each kernel's best trial" if table.is_from_auto else "The leading trials"
    title = f"{title},\n± deviation over folds" if table.is_ranked else "Trials in order of their settings"
    axes.set(title=title, xlabel=score_title(table))
