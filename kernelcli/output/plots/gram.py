"""Plots of a Gram matrix: the heat map, its spectrum, and similarity against distance."""

import math
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from kernelcli.analyses.gram import GramStudy
from kernelcli.output.documents.predict import decode_targets
from kernelcli.output.naming import kernel_text, matrix_title, target_text
from kernelcli.output.plots import canvas
from kernelcli.output.plots.decay import draw_decay
from kernelcli.output.text import shorten

_MOST_WRITTEN_ROWS = 12
_MOST_NAMED_ROWS = 20


def plot_gram(study: GramStudy) -> Figure:
    """Draw the panels for the sampled training rows. A precomputed matrix has no panel of distances."""
    sampled = f", on a sample of {len(study.sample):,} rows" if len(study.sample) < len(study.rows) else ""
    has_points = study.data.layout.has_features and len(study.sample) > 1
    rows = study.data.name if study.data.test is None else f"the training rows of {study.data.name}"
    title = f"{kernel_text(study.kernel)} on {rows}{sampled}"
    with canvas.panels(title, 3 if has_points else 2) as (figure, axes):
        _draw_heat_map(axes[0], study)
        _draw_spectrum(axes[1], study)
        if has_points:
            draw_decay(axes[2], study)
    return figure


def _draw_heat_map(axes: Any, study: GramStudy) -> None:
    matrix = study.sample_matrix
    rows = study.rows.take(study.sample)
    if study.distances:
        matrix = np.sqrt(np.maximum(matrix.diagonal() + matrix.diagonal()[:, None] - 2 * matrix, 0))
    largest = np.abs(matrix).max() or 1
    signed = matrix.min() < -0.01 * largest
    scale: dict[str, Any] = (
        {"cmap": "PuOr", "vmin": -largest, "vmax": largest} if signed else {"cmap": "viridis"}
    )
    if not signed:  # From 0, a nearly constant matrix looks so.
        scale["vmin"] = 0
    image = axes.imshow(matrix, **scale)
    axes.figure.colorbar(image, ax=axes, shrink=0.85)
    axes.set_title(matrix_title(study.centred, study.distances, study.approximation is not None))
    if len(rows) <= _MOST_WRITTEN_ROWS:
        canvas.write_values(
            axes,
            image,
            partial(_entry_text, largest=largest, digits=3 if len(rows) <= 7 else 2),
            min(11, 76 / len(rows)),
        )
    if len(rows) <= _MOST_NAMED_ROWS:
        labels, name = [str(row) for row in rows.row_numbers], "row"
        if rows.y is not None:
            targets = map(target_text, decode_targets(rows.y, rows.classes))
            labels = [f"{row}: {shorten(target, 10)}" for row, target in zip(labels, targets, strict=True)]
            name = "row: class" if rows.classes else "row: target"
        canvas.tick_labels(axes, range(len(rows)), labels)
        axes.set(xlabel=name, ylabel=name)
        return
    if rows.classes and rows.y is not None:
        starts = np.flatnonzero(np.diff(rows.y, prepend=-1))
        if len(starts) <= len(rows.classes) <= 30:  # The rows of each class are contiguous.
            middles = (starts + np.append(starts[1:], len(rows)) - 1) / 2
            canvas.tick_labels(axes, middles, [rows.classes[code] for code in rows.y[starts]])
            return
    axes.set(xticks=[], yticks=[], xlabel="rows in order", ylabel="rows in order")


def _entry_text(value: float, largest: float, digits: int) -> str:
    """Return an entry in few characters, rounded to this many places below the largest entry's first digit."""
    rounded = round(value, digits - math.floor(math.log10(largest * 1.001))) + 0.0
    return (
        f"{rounded:.3g}"
        if rounded == 0 or 0.001 <= abs(rounded) < 1000
        else f"{rounded:.2g}".replace("e+0", "e")
    )


def _draw_spectrum(axes: Any, study: GramStudy) -> None:
    values = study.spectrum.eigenvalues
    tolerance = study.spectrum.tolerance or 1e-300
    positions = np.arange(1, len(values) + 1)
    sizes = np.maximum(np.abs(values), tolerance)
    kinds = (
        (values > tolerance, canvas.BLUE, "o", "positive"),
        (values < -tolerance, canvas.ORANGE, "v", "negative (size shown)"),
        (np.abs(values) <= tolerance, canvas.GREY, "x", "zero within rounding"),
    )
    size = 36 if len(values) <= 50 else 8
    entries = [
        (axes.scatter(positions[mask], sizes[mask], size, colour, marker=marker), name)
        for mask, colour, marker, name in kinds
        if mask.any()
    ]
    axes.set_title(f"Spectrum: rank {study.spectrum.rank} of {len(values)}")
    axes.set(yscale="log", xlabel="eigenvalue, largest first")
    axes.set_ylim(sizes.min() / 5, sizes.max() * 5)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    if sizes.max() < 20 * sizes.min():  # Powers of ten alone might give a single tick.
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    canvas.legend(axes, entries)
