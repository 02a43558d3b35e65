"""Charts by column or class: permutation importance, learned relevance, and the confusion matrix."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from kernelcli.analyses.importance import Importances
from kernelcli.evaluation.metrics import Scores
from kernelcli.learning.result import Learned
from kernelcli.output.naming import ROWS_OF, loss_title, relevance_meaning
from kernelcli.output.plots import canvas
from kernelcli.output.text import shorten

_MOST_BARS = 60
_MOST_LEARNED = 20


def plot_importances(found: Importances, shown: int) -> Figure:
    columns = found.columns[: max(1, min(shown, _MOST_BARS))]
    some = ""
    if len(columns) < len(found.columns):
        some = f", the first {len(columns)} of {len(found.columns):,}"
    title = f"Permutation importance on {ROWS_OF[found.split]}{some}"
    with canvas.new_figure(title, (7, 1.4 + 0.28 * len(columns))) as figure:
        axes = figure.add_subplot()
        means = [one.mean for one in columns]
        colours = [canvas.BLUE if mean >= 0 else canvas.ORANGE for mean in means]
        spreads = [one.std for one in columns]
        axes.barh(range(len(columns)), means, xerr=spreads, color=colours, error_kw={"linewidth": 0.8})
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_yticks(range(len(columns)), [shorten(one.column, 36) for one in columns])
        axes.set(
            ylim=(len(columns) - 0.4, -0.6), xlabel=f"{loss_title(found.metric)} when shuffled, ± deviation"
        )
    return figure


def draw_relevance(axes: Any, learned: list[tuple[Learned, list[float]]]) -> None:
    """Draw a bar for each of these entries of `Learning.merged_by_column`, which must all have a relevance."""
    shown = [one for one, _ in learned[:_MOST_LEARNED]]
    colours = [canvas.ORANGE if one.parameter == "factor" else canvas.BLUE for one in shown]
    bars = axes.barh(range(len(shown)), [100 * (one.relevance or 0) for one in shown], color=colours)
    values = [
        f" {one.parameter.replace('_', ' ')} " + ", ".join(f"{value:.3g}" for value in own)
        for one, own in learned[:_MOST_LEARNED]
    ]
    axes.bar_label(bars, values, fontsize=8, color=canvas.GREY)
    axes.set_yticks(range(len(shown)), [shorten(one.name, 32) for one in shown], fontsize=9)
    axes.margins(x=0.4)
    some = f", the first {len(shown)} of {len(learned):,}" if len(shown) < len(learned) else ""
    axes.set(ylim=(len(shown) - 0.4, -0.6), title=f"Learned relevance{some}")
    axes.set_xlabel(textwrap.fill(relevance_meaning(learned), 56), fontsize=9)
    axes.xaxis.set_major_formatter("{x:g}%")
    axes.set_xticks([tick for tick in axes.get_xticks() if tick <= min(100, axes.get_xlim()[1])])


def draw_confusion(axes: Any, scores: Scores, rows: str) -> None:
    """Draw the confusion matrix. `rows` says in words which rows it is of."""
    confusion = scores.confusion
    classes = scores.classes
    assert confusion is not None and classes is not None
    shares = confusion / confusion.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(classes) <= 40:
        canvas.tick_labels(axes, range(len(classes)), classes)
    if len(classes) <= 15:
        size = 12 if len(classes) < 6 else 8
        for (i, j), count in np.ndenumerate(confusion):
            ink = "white" if shares[i, j] > 0.6 else "black"
            axes.text(j, i, count, ha="center", va="center", color=ink if count else "#bbbbbb", fontsize=size)
    axes.set(title=f"Confusion on {rows}", xlabel="predicted", ylabel="true")
