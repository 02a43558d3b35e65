"""A sweep's scores over its grid."""

import re
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.patches import Rectangle

from kernelcli import metrics
from kernelcli.errors import warn
from kernelcli.report.plots import canvas
from kernelcli.report.score_grid import ScoreGrid, score_grid, score_title, tick_texts
from kernelcli.report.text import safe, shorten
from kernelcli.sweep.settings import axis_text, settings_text
from kernelcli.sweep.standings import Standings

_MOST_RANKED = 12


def plot_sweep(standings: Standings, path: str) -> None:
    if standings.best is None:
        warn("no cell has a score, so there is nothing to plot")
        return
    grid = score_grid(standings)
    with canvas.panels(path, f"Best: {settings_text(standings.best.settings)}", 2 if grid else 1) as axes:
        if grid:
            draw = _heat_map if len(grid.paths) == 2 else _curve
            draw(axes[0], grid, standings)
        _leaders(axes[-1], standings)


def _heat_map(axes: Any, grid: ScoreGrid, standings: Standings) -> None:
    lower_is_better = standings.metric in metrics.LOWER_IS_BETTER
    best = grid.scores[grid.best]
    # The scale is centred on the median, so that a few bad cells saturate and do not flatten it.
    worst = np.clip(2 * np.nanmedian(grid.scores) - best, np.nanmin(grid.scores), np.nanmax(grid.scores))
    limits = {"vmin": min(worst, best), "vmax": max(worst, best)} if worst != best else {}
    colours = "viridis_r" if lower_is_better else "viridis"
    image = axes.imshow(grid.scores, cmap=colours, origin="lower", aspect="auto", **limits)
    axes.figure.colorbar(image, ax=axes, extend="max" if lower_is_better else "min")
    corner = (grid.best[1] - 0.5, grid.best[0] - 0.5)
    axes.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor="black", linewidth=2))
    _ticks(axes.yaxis, grid.values[0], grid.paths[0])
    _ticks(axes.xaxis, grid.values[1], grid.paths[1], rotation=45)
    kernel = standings.records[0].config["kernel"]["type"]
    axes.set_title(f"{score_title(standings)}, {kernel} kernel")


def _curve(axes: Any, grid: ScoreGrid, standings: Standings) -> None:
    axes.plot(grid.scores, "o-", color=canvas.BLUE)
    axes.plot(*grid.best, grid.scores[grid.best], "*", color=canvas.ORANGE, markersize=18)
    _ticks(axes.xaxis, grid.values[0], grid.paths[0], rotation=45)
    axes.set_title(score_title(standings))


def _ticks(axis: Any, values: list[Any], path: str, **style: Any) -> None:
    step = 1 + len(values) // 16
    axis.set_ticks(range(0, len(values), step), tick_texts(values)[::step], **style)
    axis.set_label_text(safe(path))


def _leaders(axes: Any, standings: Standings) -> None:
    leading = (standings.records[rank - 1] for rank in standings.leading_ranks(_MOST_RANKED))
    records = [record for record in leading if standings.score(record) is not None]
    scores = [standings.score(record) for record in records]
    spreads = [standings.score_std(record) or 0 for record in records]
    axes.errorbar(scores, range(len(records)), xerr=spreads, fmt="o", color=canvas.BLUE)
    names, n_lines = [], 5 if standings.is_search else 1
    for record in records:
        text = ", ".join(axis_text(record.settings, path, digits=5) for path in record.settings)
        if standings.is_search and " + " in text:  # Every term says this, which would crowd out what differs.
            text = re.sub(r"learn \* |\w+=learn, ", "", text)
        names.append(fill(shorten(text, 36 * n_lines), 36))
    axes.set_yticks(range(len(records)), names, fontsize=8)
    axes.set_ylabel(shorten(", ".join(records[0].settings), 50))
    axes.invert_yaxis()
    title = "Each kernel's best cell" if standings.is_search else "The leading cells"
    axes.set(title=f"{title}, ± deviation over folds", xlabel=score_title(standings))
