"""A bar for each input column."""

from kernelcli.experiment.importance import Importances
from kernelcli.report.naming import ROWS_OF, loss_title
from kernelcli.report.plots import canvas
from kernelcli.report.text import shorten

_MOST_BARS = 60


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
