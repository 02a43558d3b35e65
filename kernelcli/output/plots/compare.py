"""The plot of a comparison: its scores with their spread, and its critical-difference diagram."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from kernelcli.evaluation.significance import Ranking
from kernelcli.output.folders import without_folders
from kernelcli.output.naming import metric_title
from kernelcli.output.plots import canvas
from kernelcli.output.text import p_text, shorten
from kernelcli.results.comparison import Comparison
from kernelcli.results.table import Row
from kernelcli.system.errors import warn

_MOST_ACROSS = 3
_MOST_DATA_SETS = 48
_INCHES_A_METHOD = 0.28


def plot_comparison(comparison: Comparison) -> Figure:
    """Draw a comparison in which at least one method has a score."""
    scored = [
        name for name, rows in comparison.by_dataset.items() if any(row.score is not None for row in rows)
    ]
    if len(scored) > _MOST_DATA_SETS:
        warn(f"the plot has the scores of the first {_MOST_DATA_SETS} data sets, and the ranks of all")
    names = scored[:_MOST_DATA_SETS]
    across = 2 if len(names) == 4 else min(len(names), _MOST_ACROSS)
    heights = [1.1 + _INCHES_A_METHOD * len(comparison.methods)] * -(-len(names) // across)
    if comparison.ranking:
        heights.append(1.7 + _INCHES_A_METHOD * len(comparison.mean_ranks) / 2)
    title = "Mean ± deviation over the folds. The star is the best, and filled points tie with it"
    with canvas.new_figure(title, (3 + 3.2 * across, 0.6 + sum(heights))) as figure:
        parts = [figure]
        if comparison.ranking:
            parts = figure.subfigures(2, 1, height_ratios=[sum(heights[:-1]), heights[-1]])
            _critical_differences(parts[1].add_subplot(), list(comparison.mean_ranks), comparison.ranking)
        grid = parts[0].add_gridspec(-(-len(names) // across), across)
        for index, name in enumerate(names):
            axes = parts[0].add_subplot(grid[divmod(index, across)])
            _scores(axes, comparison.by_dataset[name], has_names=index % across == 0)
            axes.set(
                title=shorten(without_folders(name), 32),
                xlabel=metric_title(comparison.metric_of(name) or ""),
            )
    return figure


def _scores(axes: Any, rows: list[Row], has_names: bool) -> None:
    """Draw each method's mean, deviation and fold scores on one data set, and the baseline."""
    *methods, baseline = rows
    for index, row in enumerate(methods):
        if row.score is None:
            continue
        colour = canvas.ORANGE if row.is_best else canvas.BLUE
        folds = list(row.fold_scores.values())
        axes.scatter(folds, np.full(len(folds), index), s=40, marker="|", color=canvas.GREY, alpha=0.5)
        style = {"marker": "*", "markersize": 13} if row.is_best else {"marker": "o"}
        filling = colour if row.tied_with_best else "white"
        axes.errorbar(row.score, index, xerr=row.score_std, color=colour, markerfacecolor=filling, **style)
    if baseline.score is not None:
        # A distant baseline would squeeze the methods together, so it gets a note and no line.
        low, high = axes.get_xlim()
        if baseline.is_best or low - (high - low) < baseline.score < high + (high - low):
            axes.axvline(baseline.score, color=canvas.GREY, linestyle="dashed", linewidth=1)
        note = f"baseline {baseline.score:.3g}" + (", the best" if baseline.is_best else "")
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        axes.text(0.02, 0.03, note, transform=axes.transAxes, color=canvas.GREY, fontsize=8, bbox=backing)
    axes.set_yticks(range(len(methods)), [shorten(one.method, 36) if has_names else "" for one in methods])
    axes.set_ylim(len(methods) + 0.2, -0.6)
    axes.locator_params(axis="x", nbins=5)


def _critical_differences(axes: Any, names: list[str], ranking: Ranking) -> None:
    """Draw Demšar's critical-difference diagram. A bar joins methods that Wilcoxon's test does not tell apart."""
    ranks = ranking.mean_ranks
    order = np.argsort(ranks, kind="stable").tolist()
    cliques = ranking.cliques()
    for level, clique in enumerate(cliques, 1):
        ends = [ranks[clique[0]] - 0.03, ranks[clique[-1]] + 0.03]
        axes.plot(ends, [0.4 * level] * 2, color=canvas.BLUE, linewidth=4, solid_capstyle="round", zorder=3)
    half = (len(order) + 1) // 2
    top = 0.4 * len(cliques) + 0.7
    for index, method in enumerate(order):
        is_left = index < half
        depth = top + (index if is_left else len(order) - 1 - index)
        edge = 0.9 if is_left else len(order) + 0.1
        axes.plot([ranks[method], ranks[method], edge], [0, depth, depth], color="black", linewidth=0.9)
        text = f" {shorten(names[method], 36)} ({ranks[method]:.2f}) "
        axes.text(edge, depth, text, ha="right" if is_left else "left", va="center")
    axes.set(
        xlim=(0.9, len(order) + 0.1), ylim=(top + half - 0.5, 0), yticks=[], xticks=range(1, len(order) + 1)
    )
    axes.xaxis.tick_top()
    for side, spine in axes.spines.items():
        spine.set_visible(side == "top")
    friedman = f"Friedman's p {p_text(ranking.friedman_p, '= ')}"
    axes.set_title(f"Mean rank. A bar joins methods that are not shown to differ ({friedman})")
