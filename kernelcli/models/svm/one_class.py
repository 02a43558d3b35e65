"""The one-class machine: a region of feature space that holds most of the rows."""

from typing import Any, ClassVar

import numpy as np
from msgspec import structs

from kernelcli import metrics
from kernelcli.arrays import Bools, Floats
from kernelcli.datasets import Dataset, Task
from kernelcli.datasets.columns.levels import find_level
from kernelcli.metrics import Metrics, Scores
from kernelcli.models.fit import Fit
from kernelcli.models.outputs import Predictions, by_sign
from kernelcli.models.svm.base import UNPROVABLE, Nu, Solving, SupportVectorMachine
from kernelcli.models.svm.duals import Duals, filled, signed_box
from kernelcli.models.svm.samples import Samples, Solved
from kernelcli.solvers.qp.batch import Batch

LABELS = ["-1", "1"]  # Outlier and inlier, as in LIBSVM.


class OneClass(SupportVectorMachine, frozen=True, kw_only=True):
    """Minimise ½ΣΣ αᵢαⱼK(xᵢ,xⱼ) subject to Σα = nu·n and 0 ≤ α ≤ 1. An inlier has f ≥ −tol."""

    name: ClassVar = "one_class"
    aliases: ClassVar = ("oneclass",)
    title: ClassVar = "outlier detection"
    legend: ClassVar = "1 is an inlier, and -1 an anomaly"
    remedies: ClassVar = {"stalled": f"{UNPROVABLE}; ask for a larger tol"}
    nu: Nu = 0.5

    @property
    def data_task(self) -> Task:
        return "unlabelled"

    def default_grid(self) -> dict[str, Any]:
        return {"nu": [0.02, 0.05, 0.1, 0.2, 0.3, 0.5]}

    def metrics(self, n_classes: int) -> tuple[str, ...]:
        return (*(metrics.CLASSIFICATION if n_classes == 2 else ()), "inlier_share")

    def output_classes(self, classes: list[str] | None) -> list[str]:
        return LABELS

    def solve(self, samples: Samples, solving: Solving) -> Solved:
        weights = samples.weights
        spans = samples.spans
        batch = Batch(
            grams=samples.grams,
            rows=samples.rows,
            linear=np.zeros(len(weights)),
            box=signed_box(np.ones(len(weights)), weights, spans),
            weights=weights,
            start=filled(weights, self.nu * spans.sum(weights), spans, solving.seed),
        )
        return Duals(batch, solving.solver.solve(batch)).solved()

    def accepts(self, fit: Fit) -> bool:
        return len(fit.bias) == 1

    @property
    def labels_by_sign(self) -> bool:
        return True

    def has_clear_label(self, fit: Fit, decision: Floats, error: Floats) -> Bools:
        return np.abs(decision[:, 0] + self.tol) > error[:, 0]

    def interpret(self, fit: Fit, decision: Floats) -> Predictions:
        return structs.replace(by_sign(decision), values=(decision[:, 0] >= -self.tol).astype(np.int64))

    def baseline(self, rows: Dataset) -> Predictions:
        """Every row is an inlier."""
        return by_sign(np.ones((1, 1)))

    def scored_classes(self, rows: Dataset) -> list[str] | None:
        """Two, if the labels tell the inliers from the rest, even where training saw only the inliers."""
        has_both = rows.y is not None and len(rows.classes or ()) > 1
        return ["outlier", "inlier"] if has_both and len(rows.layout.classes or ()) in (1, 2) else None

    def score(self, predictions: Predictions, rows: Dataset) -> Scores:
        """Training ignores labels. Scores describe the anomalies if their label is stated.

        Otherwise they describe the inliers, which are the positive class or the only one.
        """
        share: Metrics = {"inlier_share": float(predictions.values.mean())}
        classes = rows.classes or []
        known = rows.layout.classes or []
        found = None
        if rows.y is not None and rows.layout.anomaly is not None:
            if (code := find_level(classes, rows.layout.anomaly, rows.layout.merge_labels)) is not None:
                truth = np.where(rows.y < 0, -1, rows.y == code)
                flagged = 1 - predictions.values
                found = metrics.score_classes(
                    truth, ["normal", "anomaly"], flagged, -predictions.scores, None
                )
        elif rows.y is not None and (sides := self.scored_classes(rows)):
            truth = np.where(rows.y < 0, -1, rows.y == len(known) - 1)
            found = metrics.score_classes(truth, sides, predictions.values, predictions.scores, None)
        return structs.replace(found, metrics=found.metrics | share) if found else Scores(share)
