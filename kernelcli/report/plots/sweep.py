"""A sweep's scores over its grid."""

from typing import Any

import numpy as np
from matplotlib.patches import Rectangle

from kernelcli import metrics
from kernelcli.errors import warn
from kernelcli.report.plots import canvas
from kernelcli.report.screens.sweep import Slice, best_slice, score_title, tick_texts
from kernelcli.report.text import safe, shorten
from kernelcli.sweep.search import Standings, own_part, setting_text, settings_text

_MOST_RANKED = 12


def plot_sweep(standings: Standings, path: str) -> None:
    if standings.best is None:
        warn("no cell has a score, so there is nothing to plot")
        return
    found = best_slice(standings)
    with canvas.panels(path, f"Best: {settings_text(standings.best.settings)}", 2 if found else 1) as axes:
        if found:
            (_heat_map if len(found.paths) == 2 else _curve)(axes[0], found, standings)
        _leaders(axes[-1], standings)


def _heat_map(axes: Any, found: Slice, standings: Standings) -> None:
    lower = standings.metric in metrics.LOWER_IS_BETTER
    middle, best = np.nanmedian(found.scores), found.scores[found.best]
    worst = np.clip(
        2 * middle - best, np.nanmin(found.scores), np.nanmax(found.scores)
    )  # Bad cells may saturate.
    limits = {"vmin": min(worst, best), "vmax": max(worst, best)} if worst != best else {}
    image = axes.imshow(
        found.scores, cmap="viridis_r" if lower else "viridis", origin="lower", aspect="auto", **limits
    )
    axes.figure.colorbar(image, ax=axes, extend="max" if lower else "min")
    axes.add_patch(
        Rectangle(
            (found.best[1] - 0.5, found.best[0] - 0.5), 1, 1, fill=False, edgecolor="black", linewidth=2
        )
    )
    _ticks(axes.yaxis, found.values[0], found.paths[0])
    _ticks(axes.xaxis, found.values[1], found.paths[1], rotation=45)
    kernel = standings.records[0].config["kernel"]["type"]
    axes.set_title(f"{score_title(standings)}, {kernel} kernel")


def _curve(axes: Any, found: Slice, standings: Standings) -> None:
    axes.plot(found.scores, "o-", color=canvas.BLUE)
    axes.plot(*found.best, found.scores[found.best], "*", color=canvas.ORANGE, markersize=18)
    _ticks(axes.xaxis, found.values[0], found.paths[0], rotation=45)
    axes.set_title(score_title(standings))


def _ticks(axis: Any, values: list[Any], path: str, **style: Any) -> None:
    step = 1 + len(values) // 16
    axis.set_ticks(range(0, len(values), step), tick_texts(values)[::step], **style)
    axis.set_label_text(safe(path))


def _leaders(axes: Any, standings: Standings) -> None:
    metric, rows = standings.metric, standings.rows
    records = [record for record in standings.records if record.score(metric, rows) is not None][
        :_MOST_RANKED
    ]
    spreads = [record.score(metric, "cv_std") or 0 for record in records]
    axes.errorbar(
        [r.score(metric, rows) for r in records],
        range(len(records)),
        xerr=spreads,
        fmt="o",
        color=canvas.BLUE,
    )
    names = [
        shorten(", ".join(setting_text(own_part(r.settings, path), 5) for path in r.settings), 36)
        for r in records
    ]
    axes.set_yticks(range(len(records)), names, fontsize=8)
    axes.set_ylabel(shorten(", ".join(records[0].settings), 50))
    axes.invert_yaxis()
    axes.set(title="The leading cells, ± deviation over folds", xlabel=score_title(standings))
