"""Support vector classification."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from kernelcli import metrics
from kernelcli.arrays import Floats, Ints, is_sparse
from kernelcli.datasets import Task
from kernelcli.datasets.levels import find_level
from kernelcli.errors import SettingError, suggestion
from kernelcli.models.base import Fit, Predictions, Progress, Training
from kernelcli.models.multiclass import Solved, fit_pairs, vote
from kernelcli.models.svm import Dual, Iterative, solve_dual
from kernelcli.resources import Resources
from kernelcli.schema import NonNegative, PositiveOrInfinite, about
from kernelcli.solvers.problem import Box, Problem

ClassWeight = Annotated[
    Literal["balanced"] | dict[str, NonNegative] | None,
    about("A weight for each label, or balanced to give every class the same total."),
]


def class_factors(classes: list[str], class_weight: dict[str, float]) -> Floats:
    factors = np.ones(len(classes))
    for label, weight in class_weight.items():
        if (code := find_level(classes, label, True)) is None:
            raise SettingError(
                f"model.class_weight.{label}", f"the data has no such label; {suggestion(label, classes)}"
            )
        factors[code] = weight
    if np.count_nonzero(factors) < 2:
        raise SettingError("model.class_weight", "leaves fewer than two classes with a weight above 0")
    return factors


def weights_with_classes(training: Training, class_weight: str | dict[str, float] | None) -> Floats:
    if not class_weight:
        return training.weights
    if isinstance(class_weight, dict):
        return training.weights * class_factors(training.classes or [], class_weight)[training.y]
    totals = np.bincount(training.y, training.weights)
    return (
        training.weights
        * (totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, 1)))[training.y]
    )


def signed_box(signs: Floats, costs: Floats, group: Ints | None = None) -> Box:
    """0 ≤ α ≤ cost, for β = sign·α."""
    group = np.zeros(len(signs), np.uint8) if group is None else group
    return Box(np.where(signs > 0, 0.0, -costs), np.where(signs > 0, costs, 0.0), group)


class Svc(Iterative, frozen=True, kw_only=True):
    """Maximise Σα − ½ΣΣ αᵢαⱼyᵢyⱼK(xᵢ,xⱼ) subject to Σαᵢyᵢ = 0 and 0 ≤ αᵢ ≤ C·weightᵢ."""

    name: ClassVar = "svc"
    aliases: ClassVar = ("c_svc", "svm")
    title: ClassVar = "support vector classification"
    sign_is_label: ClassVar = True
    C: Annotated[PositiveOrInfinite, about("The cost of a margin error; inf is the hard margin.")] = 1.0
    class_weight: ClassWeight = None

    @property
    def data_task(self) -> Task:
        return "classification"

    def default_grid(self) -> dict[str, Any]:
        return {"C": "log2:-5:15:2"}

    def metrics(self, classifies: bool) -> tuple[str, ...]:
        return metrics.CLASSIFICATION

    def check_labels(self, classes: list[str] | None) -> None:
        if isinstance(self.class_weight, dict):
            class_factors(classes or [], self.class_weight)

    def fit(self, training: Training) -> Fit:
        weights, budget = weights_with_classes(training, self.class_weight), self.budget()

        def solve_pair(
            pair: tuple[int, int], rows: Ints, signs: Floats, share: Resources, progress: Progress
        ) -> Solved:
            problem = Problem(
                training.gram.matrix(rows, share), -signs, signed_box(signs, self.C * weights[rows])
            )
            dual = solve_dual(problem, training, budget, weights[rows], progress, key=(pair, rows.tobytes()))
            if np.inf == self.C:
                _report_hard_margin(dual, training)
            return dual.solved(rows, -dual.levels[0])

        return fit_pairs(training, weights, solve_pair)

    def accepts(self, fit: Fit) -> bool:
        return fit.n_classes >= 2 and len(fit.bias) == fit.n_classes * (fit.n_classes - 1) // 2

    def interpret(self, fit: Fit, decision: Floats) -> Predictions:
        return vote(decision, fit.n_classes)


def _report_hard_margin(dual: Dual, training: Training) -> None:
    # The primal is feasible only once (w, b) is stretched until every row clears the margin.
    signs = -dual.problem.linear
    least = float((signs * (dual.gradient - dual.levels[0]) + 1).min())
    primal = dual.squared_norm / (2 * least * least) if least > 1e-100 else np.inf
    dual.report.duality_gap = max(primal - (dual.report.objective or 0), 0.0)

    if dual.report.status == "not_separable" and _too_far_out(training):
        dual.report.status = "stalled"


def _too_far_out(training: Training) -> bool:
    """Far enough from the origin, dot products cannot tell rows apart, though a margin may well exist."""
    x = training.gram.x
    if is_sparse(x) or "dot" not in training.gram.kernel.all_reads():
        return False
    return bool(0 < np.ptp(x, axis=0).max() < 1e-5 * np.abs(x).max())
