"""The plot of `gram` with several kernels: each one's alignment with the target, and the CKA of each pair."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from kernelcli.analyses.kernel_comparison import KernelComparison
from kernelcli.output.naming import kernel_text
from kernelcli.output.plots import canvas
from kernelcli.output.text import shorten

_MOST_WITH_FIGURES = 12


def plot_comparison(found: KernelComparison) -> Figure:
    names = [f"{at}. {shorten(kernel_text(one.kernel), 34)}" for at, one in enumerate(found.kernels, 1)]
    has_target = any(one.alignment is not None for one in found.kernels)
    sampled = f", on a sample of {found.diagnosed_rows:,} rows" if found.diagnosed_rows < found.n_rows else ""
    with canvas.panels(f"{len(names)} kernels on {found.data.name}{sampled}", 1 + has_target) as (
        figure,
        axes,
    ):
        if has_target:
            _draw_alignments(axes[0], found)
        _draw_cka(axes[-1], found)
        axes[0].set_yticks(range(len(names)), names)
    return figure


def _draw_alignments(axes: Any, found: KernelComparison) -> None:
    alignments = [one.alignment for one in found.kernels]
    bars = axes.barh(range(len(alignments)), [value or 0 for value in alignments], 0.6, color=canvas.BLUE)
    axes.bar_label(bars, ["" if value is None else f" {value:z.3f}" for value in alignments], fontsize=9)
    axes.set(ylim=(len(alignments) - 0.5, -0.5), title="Alignment with the target", xlabel="1 is ideal")
    axes.set_xlim(right=1)


def _draw_cka(axes: Any, found: KernelComparison) -> None:
    positions = range(len(found.cka))
    axes.imshow(found.cka, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    canvas.tick_labels(axes, positions, [str(at + 1) for at in positions])
    axes.set(title="CKA between kernels", xlabel="1 if two kernels see the rows alike")
    if len(positions) <= _MOST_WITH_FIGURES:
        for (row, column), value in np.ndenumerate(found.cka):
            text = "-" if np.isnan(value) else f"{value:z.2f}"
            axes.text(column, row, text, ha="center", va="center", color="white" if value > 0.6 else "black")
