"""The plane on which rows are drawn: their own two columns, or a projection of more."""

from typing import Any

import numpy as np

from kernelcli.arrays import Floats, Ints, to_dense
from kernelcli.experiment.preparation import Prepared
from kernelcli.experiment.training import Result
from kernelcli.report.text import shorten

MOST_COLUMNS = 3000
_MOST_POINTS = 2000
_GRID = 160


Legend = list[tuple[Any, str]]


def sample_rows(count: int, seed: int) -> Ints:
    return np.sort(np.random.default_rng(seed).permutation(count)[:_MOST_POINTS])


def ring_support(axes: Any, positions: Floats, rows: Ints, result: Result) -> Legend:
    fit = result.model.fit
    if not result.model.has_support_vectors:
        return []
    size = 240 if len(positions) <= 30 else 80 if len(positions) <= 500 else 36
    rings = axes.scatter(
        *positions[np.isin(rows, fit.support)].T,
        s=size,
        facecolors="none",
        edgecolors="black",
        linewidths=0.6,
    )
    return [(rings, "support vector")]


class Plane:
    """A sample of the rows at `positions`. Position p stands for the preprocessed row origin + p @ basis."""

    def __init__(self, prepared: Prepared, seed: int) -> None:
        count, preprocessor = len(prepared.dataset), prepared.preprocessor
        self.rows: Ints = sample_rows(count, seed)
        x = to_dense(prepared.x[self.rows])
        self.floor = 0.0 if x.min() >= 0 and prepared.kernel.needs_non_negative() else -np.inf
        self.projected = x.shape[1] > 2
        if self.projected:
            self.origin = x.mean(axis=0)
            _, spread, directions = np.linalg.svd(x - self.origin, full_matrices=False)
            self.basis = directions[:2]
            self.positions = (x - self.origin) @ self.basis.T
            shares = spread**2 / ((spread**2).sum() or 1)
            self.names = [f"principal component {k + 1} ({shares[k]:.0%} of variance)" for k in range(2)]
            return
        self.names = [shorten(name, 40) for name in preprocessor.feature_names()]
        self.origin, stretch = np.zeros(x.shape[1]), np.ones(x.shape[1])
        if (
            preprocessor.scale != "none"
            and not preprocessor.one_hot
            and np.count_nonzero(preprocessor.divisor) == x.shape[1]
        ):
            stretch = 1 / preprocessor.divisor  # So that the axes are in the data's own units.
            self.origin = preprocessor.offset - preprocessor.shift * stretch
        self.basis, self.positions = np.diag(stretch), (x - self.origin) / stretch

    def ticks(self, count: int = _GRID) -> list[Floats]:
        """Evenly spaced values along each axis, a little past the rows."""
        low, high = self.positions.min(axis=0), self.positions.max(axis=0)
        room = np.where(high > low, high - low, 1) * (0.08 if len(self.rows) > 20 else 0.4)
        return [np.linspace(start, end, count) for start, end in zip(low - room, high + room, strict=True)]

    def rows_at(self, *coordinates: Floats) -> Floats:
        positions = np.column_stack([values.ravel() for values in coordinates])
        return np.maximum(self.origin + positions @ self.basis, self.floor)

    def label(self, axes: Any, title: str, total: int) -> None:
        notes = ["a projection; the shading is the slice through the mean"] if self.projected else []
        notes += [f"{len(self.rows):,} of {total:,} rows"] if len(self.rows) < total else []
        axes.set_title("\n".join([title, *notes]))
        axes.set_xlabel(self.names[0])
        if len(self.names) > 1:
            axes.set_ylabel(self.names[1])
