"""Plots of `mmd` and `hsic`: the statistic among its permutations, and the columns with the most evidence."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from kernelcli.analyses.hsic import IndependenceTest
from kernelcli.analyses.mmd import TwoSampleTest
from kernelcli.analyses.permutation.study import Outcome
from kernelcli.output.answers import hsic_answer, mmd_answer
from kernelcli.output.plots import canvas
from kernelcli.output.text import number, shorten

_MOST_BARS = 25


def plot_mmd(found: TwoSampleTest, shown: int) -> Figure:
    return _plot(found.outcome, mmd_answer(found), "MMD²", shown)


def plot_hsic(found: IndependenceTest, shown: int) -> Figure:
    return _plot(found.outcome, hsic_answer(found), "HSIC", shown)


def _plot(outcome: Outcome, answer: str, statistic: str, shown: int) -> Figure:
    has_columns = len(outcome.columns) > 1 and shown > 0
    with canvas.panels(answer, 2 if has_columns else 1) as (figure, axes):
        _draw_permutations(axes[0], outcome, statistic)
        if has_columns:
            _draw_columns(axes[1], outcome, statistic, min(shown, _MOST_BARS))
    return figure


def _draw_permutations(axes: Any, outcome: Outcome, statistic: str) -> None:
    """Draw the test that decided the answer: the kernel's, or one column's if only that is significant."""
    statistics, title = outcome.kernel_statistics, "All columns together"
    is_by_column = outcome.is_significant and outcome.kernel_p_value >= outcome.options.alpha
    if is_by_column and outcome.top_column_statistics is not None:
        statistics, title = outcome.top_column_statistics, f"{shorten(outcome.columns[0].column, 36)} alone"
    # The edge keeps the bars visible when the observed statistic is so far away that they become very thin.
    bars = axes.hist(statistics[1:], 30, histtype="stepfilled", color=canvas.GREY, edgecolor=canvas.GREY)[2]
    observed = axes.axvline(statistics[0], color=canvas.ORANGE, linewidth=2)
    axes.set(title=title, xlabel=statistic, ylabel="permutations")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    canvas.legend(axes, [(bars[0], "by chance"), (observed, f"observed, {number(statistics[0], 3)}")])


def _draw_columns(axes: Any, outcome: Outcome, statistic: str, shown: int) -> None:
    columns, alpha = outcome.columns[:shown], outcome.options.alpha
    colours = [canvas.BLUE if one.p_value < alpha else canvas.GREY for one in columns]
    bars = axes.barh(range(len(columns)), [one.statistic for one in columns], color=colours)
    axes.bar_label(bars, [f" p = {number(one.p_value, 3)} " for one in columns], fontsize=8)
    axes.set_yticks(range(len(columns)), [shorten(one.column, 28) for one in columns])
    axes.margins(x=0.25)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    some = (
        f", the first {len(columns)} of {len(outcome.columns):,}"
        if len(columns) < len(outcome.columns)
        else ""
    )
    axes.set(ylim=(len(columns) - 0.4, -0.6), title=f"Each column alone{some}", xlabel=statistic)
    entries = [
        (Patch(color=canvas.BLUE), f"adjusted p < {alpha:g}"),
        (Patch(color=canvas.GREY), "not significant"),
    ]
    canvas.legend(axes, entries)
