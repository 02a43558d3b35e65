"""Kernel principal component analysis."""

from typing import Annotated, ClassVar, Literal

import numpy as np

from kernelcli.arrays import Floats
from kernelcli.datasets import Dataset, Task
from kernelcli.errors import warn
from kernelcli.models.base import Training
from kernelcli.models.dense.base import WholeMatrix, whole_part
from kernelcli.models.fit import Details, Fit, plain_fit, weight_fit
from kernelcli.models.outputs import Predictions
from kernelcli.schema import Count, about
from kernelcli.solvers.linear.features import Features

_LEAST_EIGENVALUE = 1e-13  # As a share of the trace before centring; a smaller one is rounding.
# `all` goes nearer to the rounding, and stops at a share of the largest eigenvalue, as scikit-learn does.
_LEAST_OF_ALL = 1e-14
_LEAST_BESIDE_LARGEST = 1e-12
_TIE = 1e-9  # Projections this close, relatively, are equally far out.


class Components(Details, frozen=True, kw_only=True):
    eigenvalues: list[float]
    explained_variance: list[float]
    negative_mass: float | None  # Known only if every eigenvalue was computed.


class Pca(WholeMatrix, frozen=True, kw_only=True):
    """Eigenvectors of the centred Gram matrix. In each component, the row farthest out is on the positive side."""

    name: ClassVar = "pca"
    aliases: ClassVar = ("kpca", "kernel_pca")
    title: ClassVar = "principal components"
    details_type: ClassVar = Components
    components: Annotated[
        Count | Literal["all"], about("How many to keep; all keeps each that has some variance.")
    ] = 2

    @property
    def data_task(self) -> Task:
        return "unlabelled"

    def metrics(self, n_classes: int) -> tuple[str, ...]:
        return ()

    def output_classes(self, classes: list[str] | None) -> None:
        return None

    def _most(self, rows: int) -> int:
        return rows if self.components == "all" else self.components

    def least_memory(self, rows: int) -> int:
        matrices = 3 if self._most(rows) > rows // 10 else 1  # Lanczos iteration needs no copies.
        return matrices * super().least_memory(rows)

    def fit(self, training: Training) -> Fit:
        rows = training.rows
        weights = training.weights[rows]
        shares = weights / weights.sum()
        roots = np.sqrt(weights)[:, None]
        with self.factoring(training):
            from kernelcli.solvers.linear.dense import leading_eigen

            matrix = training.gram.whole(rows, training.resources)
            means = matrix @ shares
            halves = means - means @ shares / 2  # Centring takes halves[i] + halves[j] from entry (i, j).
            for row, half, root in zip(matrix, halves, roots, strict=True):  # A row at a time stays in cache.
                row -= halves + half
                row *= root * roots[:, 0]
            total = float(matrix.trace())
            values, vectors = leading_eigen(matrix, self._most(len(rows)), training.seed)
        size = float(weights @ np.abs(training.gram.diagonal[rows]))
        values, details = self._kept(values, total, size, complete=len(values) == len(rows))
        vectors = vectors[:, : len(values)]
        lengths = np.divide(1, np.sqrt(values), out=np.zeros(len(values)), where=values > 0)
        a = vectors * roots * _signs(vectors / roots) * lengths
        a -= np.outer(shares, a.sum(axis=0))
        return plain_fit(rows, a, -means @ a, whole_part(rows), details=details)

    def fit_features(self, training: Training, phi: Features) -> Fit:
        rows = training.rows
        phi = phi.take(rows)
        weights = training.weights[rows]
        mean = phi.transposed_times(weights[:, None] / weights.sum())
        moment = phi.second_moment(weights)
        scatter = moment - weights.sum() * mean @ mean.T
        values, vectors = np.linalg.eigh(scatter)
        values = values[::-1].clip(0)
        values, details = self._kept(values, float(scatter.trace()), float(moment.trace()), complete=False)
        w = vectors[:, ::-1][:, : len(values)] * (values > 0)
        w = w * _signs(phi.times(w) - mean.T @ w)
        return weight_fit(w, -(mean.T @ w)[0], whole_part(rows), details=details)

    def _kept(self, values: Floats, total: float, size: float, complete: bool) -> tuple[Floats, Components]:
        """The eigenvalues to keep, and the report. `size` is the trace before centring, which sets the rounding."""
        least = _LEAST_OF_ALL if self.components == "all" else _LEAST_EIGENVALUE
        values = np.where(np.abs(values) > least * size, values, 0.0)
        negative = float(-values[values < 0].sum()) + 0.0  # Adding 0 turns −0 into 0.
        if negative:
            warn(
                f"the centred Gram matrix has negative eigenvalues that sum to -{negative:.6g}; they are left out"
            )
        values = np.maximum(values[: self._count(values)], 0)
        explained = values / (total + negative) if values.any() else values
        return values, Components(
            eigenvalues=values.tolist(),
            explained_variance=explained.tolist(),
            negative_mass=negative if complete else None,
        )

    def _count(self, values: Floats) -> int:
        """How many of these eigenvalues to keep. A model needs one output, even if the rows are all alike."""
        if self.components == "all":
            return max(int((values > _LEAST_BESIDE_LARGEST * max(values[0], 0)).sum()), 1)
        usable = max(int((values > 0).sum()), 1) if values.min() < 0 else len(values)
        if usable < self.components:
            warn(f"these rows give only {usable} of the {self.components} components asked for")
        return min(self.components, usable)

    def accepts(self, fit: Fit) -> bool:
        return not fit.n_classes

    def interpret(self, fit: Fit, decision: Floats) -> Predictions:
        return Predictions(values=decision, decision=decision)

    def score(self, predictions: Predictions, rows: Dataset) -> None:
        return None


def _signs(projections: Floats) -> Floats:
    """For each column, the sign of the first of its largest entries."""
    sizes = np.abs(projections)
    farthest = (sizes >= sizes.max(axis=0) * (1 - _TIE)).argmax(axis=0)
    return np.where(projections[farthest, np.arange(len(farthest))] < 0, -1.0, 1.0)
