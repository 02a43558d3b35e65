"""Places rows on a plane for plotting: by their own columns if there are at most two, and otherwise by PCA."""

import sys
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from kernelcli.datasets import Dataset
from kernelcli.experiment.preparation import Prepared
from kernelcli.experiment.training import TrainingRun
from kernelcli.kernels.vectors.histogram import needs_non_negative
from kernelcli.models import TrainedModel
from kernelcli.output.plots import canvas
from kernelcli.output.text import shorten
from kernelcli.system.arrays import Bools, Floats, Ints, to_dense

MOST_COLUMNS = 3000
# Days from 1970. Matplotlib fails on an axis that passes the year 9999, which some data uses to mean "never".
_MOST_DAYS = 300_000
_MOST_POINTS = 2000
_MOST_NUMBERED = 12


def sample_indices(count: int, seed: int) -> Ints:
    return np.sort(np.random.default_rng(seed).permutation(count)[:_MOST_POINTS])


def sample_rows(rows: Dataset, seed: int) -> Dataset:
    return rows.take(sample_indices(len(rows), seed))


def _marker_size(count: int, is_small: bool = False) -> float:
    return (60 if count <= 30 else 22 if count <= 500 else 9) / (3 if is_small else 1)


def scatter_classes(
    axes: Any, positions: Floats, rows: Dataset, colours: Sequence[str] = (), *, is_small: bool = False
) -> canvas.Legend:
    """Draw each class with its own colour and marker, on axes of two or three dimensions."""
    # An edge keeps a marker visible on shading of its own colour.
    style = {"s": _marker_size(len(positions), is_small), "edgecolors": "white", "linewidths": 0.3}
    if rows.classes is None:
        axes.scatter(*positions.T, color=canvas.BLUE, **style)
    entries = []
    for code, label in enumerate(rows.classes or []):
        members = positions[rows.y == code]
        colour = colours[code] if colours else canvas.colour(code)
        dots = axes.scatter(*members.T, color=colour, marker=canvas.marker(code), **style)
        entries.append((dots, label))
    return entries


def scatter_rows(axes: Any, positions: Floats, rows: Dataset) -> canvas.Legend:
    """Draw the rows by their classes, or with a colour bar if their target is a number."""
    if rows.y is None or rows.classes is not None:
        return scatter_classes(axes, positions, rows)
    dots = axes.scatter(*positions.T, c=rows.y, s=_marker_size(len(rows)))
    axes.figure.colorbar(dots, ax=axes, shrink=0.8, label=shorten(rows.layout.target or "", 30))
    return []


def number_rows(axes: Any, positions: Floats, rows: Dataset) -> None:
    """Write each row's number beside it, if there are few. Rows in one place share a text."""
    if len(rows) > _MOST_NUMBERED:
        return
    places = np.round(positions / (np.ptp(positions) or 1), 6) + 0.0
    for place in np.unique(places, axis=0):
        here = (places == place).all(axis=1)
        text = ", ".join(map(str, rows.row_numbers[here]))
        axes.text(*positions[here][0], f"    {text}", va="center", fontsize=9)


def draw_rings(axes: Any, positions: Floats, support: Bools, *, is_small: bool = False) -> canvas.Legend:
    """Draw a ring around each position that `support` marks, and return the legend entry."""
    size = 3.8 * _marker_size(len(positions), is_small)
    width = 0.6 if support.sum() <= 200 else 0.25  # Many thick rings would hide the classes.
    rings = axes.scatter(
        *positions[support].T, s=size, facecolors="none", edgecolors="black", linewidths=width
    )
    return [(rings, "support vector")]


def ring_support(axes: Any, positions: Floats, rows: Ints, result: TrainingRun) -> canvas.Legend:
    """Draw a ring around each support vector among `rows`, if the model has any."""
    model = result.model
    return draw_rings(axes, positions, np.isin(rows, model.fit.support)) if model.has_support_vectors else []


class Plane:
    """A sample of the training rows and their `positions` in the plot.

    The position p stands for the preprocessed row `origin + p @ basis`. If the columns were only scaled, a position
    is instead in the data's own units, and stands for that row after scaling.
    """

    def __init__(self, prepared: Prepared, seed: int) -> None:
        preprocessor = prepared.preprocessor
        self.total = len(prepared.dataset)
        self.rows = sample_indices(self.total, seed)
        self.dataset = prepared.raw_dataset.take(self.rows)
        x = to_dense(prepared.x[self.rows])
        self.floor = 0.0 if x.min() >= 0 and needs_non_negative(prepared.kernel) else -np.inf
        self.projected = x.shape[1] > 2
        self.are_dates = [False, False]
        self._preprocessor = preprocessor
        self._undoes_scaling = False
        if self.projected:
            self.origin = x.mean(axis=0)
            _, spread, directions = np.linalg.svd(x - self.origin, full_matrices=False)
            self.basis = directions[:2]
            self.positions = (x - self.origin) @ self.basis.T
            shares = spread**2 / ((spread**2).sum() or 1)
            self.names = [f"principal component {k + 1} ({shares[k]:.0%} of variance)" for k in range(2)]
            return
        self.names = [shorten(name, 40) for name in preprocessor.feature_names()]
        self.origin = np.zeros(x.shape[1])
        self.basis = np.eye(x.shape[1])
        self._undoes_scaling = (
            np.count_nonzero(preprocessor.divisor) == x.shape[1] == prepared.dataset.x.shape[1]
        )
        if preprocessor.scale == "none" or self._undoes_scaling:
            dates = {one.name for one in prepared.dataset.layout.features if one.kind == "date"}
            self.are_dates = [name in dates for name in preprocessor.feature_names()]
        self.positions = self.place(self.dataset) if self._undoes_scaling else x

    def place(self, rows: Dataset) -> Floats:
        """Return the positions of other rows, on a plane that is not a projection."""
        if self._undoes_scaling:
            return to_dense(self._preprocessor.imputed(rows.x))
        return to_dense(self._preprocessor.transform(rows, memory=sys.maxsize))

    def ticks(self, count: int) -> list[Floats]:
        """Return `count` evenly spaced values along each axis, extending a little past the rows."""
        low = self.positions.min(axis=0)
        high = self.positions.max(axis=0)
        room = np.where(high > low, high - low, 1) * (0.08 if len(self.rows) > 20 else 0.4)
        return [np.linspace(start, end, count) for start, end in zip(low - room, high + room, strict=True)]

    def rows_at(self, *coordinates: Floats) -> Floats:
        """Return the preprocessed rows that these plot coordinates stand for."""
        positions = np.column_stack([values.ravel() for values in coordinates])
        if self._undoes_scaling:
            positions = self._preprocessor.scaled(positions, sys.maxsize)
        return np.maximum(self.origin + positions @ self.basis, self.floor)

    def support_of(self, model: TrainedModel) -> Bools | None:
        """Return a mask of the sampled rows that are support vectors, or None if the model has no such thing."""
        return np.isin(self.rows, model.fit.support) if model.has_support_vectors else None

    def label(self, axes: Any, title: str) -> None:
        notes = ["a projection; the shading is the slice through the mean"] if self.projected else []
        notes += [f"{len(self.rows):,} of {self.total:,} rows"] if len(self.rows) < self.total else []
        axes.set_title("\n".join([title, *notes]))
        axes.set_xlabel(self.names[0])
        if len(self.names) > 1:
            axes.set_ylabel(self.names[1])
        for axis in compress((axes.xaxis, axes.yaxis), self.are_dates):
            if np.abs(axis.get_view_interval()).max() < _MOST_DAYS:
                locator = AutoDateLocator()  # type: ignore[no-untyped-call]
                axis.set_major_locator(locator)
                axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
