"""A bar for each input column."""

from typing import Any

from kernelcli.experiment.importance import Importances
from kernelcli.experiment.learning import Learned
from kernelcli.report.naming import ROWS_OF, loss_title
from kernelcli.report.plots import canvas
from kernelcli.report.text import shorten

_MOST_BARS = 60
_MOST_LEARNED = 20


def plot_importances(found: Importances, shown: int, path: str) -> None:
    columns = found.columns[: max(1, min(shown, _MOST_BARS))]
    some = (
        f", the first {len(columns)} of {len(found.columns):,}" if len(columns) < len(found.columns) else ""
    )
    title = f"Permutation importance on {ROWS_OF[found.split]}{some}"
    with canvas.sheet(path, title, (7, 1.4 + 0.28 * len(columns))) as figure:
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


def draw_relevance(axes: Any, learned: list[Learned]) -> None:
    """`learned` all have a relevance, and the most relevant come first."""
    shown = learned[:_MOST_LEARNED]
    colours = [canvas.ORANGE if one.parameter == "factor" else canvas.BLUE for one in shown]
    bars = axes.barh(range(len(shown)), [100 * (one.relevance or 0) for one in shown], color=colours)
    axes.bar_label(bars, [f" {one.value:.3g}" for one in shown], fontsize=8, color=canvas.GREY)
    axes.set_yticks(range(len(shown)), [shorten(one.name, 32) for one in shown], fontsize=9)
    axes.margins(x=0.15)
    some = f", the first {len(shown)} of {len(learned):,}" if len(shown) < len(learned) else ""
    axes.set(
        ylim=(len(shown) - 0.4, -0.6), title=f"Learned relevance{some}", xlabel="%, with the learned value"
    )
