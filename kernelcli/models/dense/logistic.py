"""Kernel logistic regression."""

from typing import Annotated, Any, ClassVar

import numpy as np

from kernelcli.arrays import Floats, Ints
from kernelcli.datasets import Dataset, Task
from kernelcli.models.base import Iterative, Magnitudes, Training
from kernelcli.models.class_weights import ClassWeight, class_factors, factors_in, weights_with_classes
from kernelcli.models.deciding import Costs, Deciding, Threshold
from kernelcli.models.dense.base import WholeMatrix, whole_part
from kernelcli.models.fit import Fit, Part, plain_fit, weight_fit
from kernelcli.models.outputs import Predictions, by_probability, sigmoid
from kernelcli.resources import check_deadline, until
from kernelcli.schema import Positive, about
from kernelcli.solvers.budget import Budget
from kernelcli.solvers.linear.features import Features, HeldFeatures

_ABSENT = -1e3  # The score of a class with no rows: its probability is 0.
_INDEFINITE_FROM = 1e-6  # A square root that misses by this share of the diagonal is not just rounded.


class Logistic(Iterative, WholeMatrix, Deciding, frozen=True, kw_only=True):
    """Minimise ½‖w‖² + C·Σ log-loss in feature space, with an unpenalised intercept; a softmax beyond two classes."""

    name: ClassVar = "logistic"
    aliases: ClassVar = ("klr", "logistic_regression")
    title: ClassVar = "logistic regression"
    needs_psd: ClassVar = True
    C: Annotated[Positive, about("The weight of the log-loss against ½‖w‖².")] = 1.0
    class_weight: ClassWeight = None
    costs: Costs = None
    threshold: Threshold = None

    @property
    def data_task(self) -> Task:
        return "classification"

    def default_grid(self) -> dict[str, Any]:
        return {"C": "log2:-3:13:2"}

    def scaled_grid(self, magnitudes: Magnitudes) -> dict[str, Any]:
        return {"C": magnitudes.costs(unit=4)}  # The log-loss curves a quarter as much as a square.

    @property
    def has_probabilities(self) -> bool:
        return True

    def check_rows(self, rows: Dataset) -> None:
        super().check_rows(rows)
        if isinstance(self.class_weight, dict):
            class_factors(rows.classes or [], self.class_weight)

    def odds_factors(self, training: Training) -> Floats:
        factors = factors_in(training, self.class_weight)
        return np.where(factors > 0, factors, 1)  # A class of weight 0 has no probability to restore.

    def fit(self, training: Training) -> Fit:
        rows = np.flatnonzero(weights_with_classes(training, self.class_weight))
        budget = self.budget(training)
        if budget.is_past_deadline:
            return self._unstarted(training)
        with self.factoring(training):
            if (root := self._root(training, rows, budget)) is None:
                return self._unstarted(training)
            phi, order, miss = root
            if miss > _INDEFINITE_FROM * np.abs(training.gram.diagonal).max():
                raise np.linalg.LinAlgError
            _, multipliers, bias, part = self._solve(training, HeldFeatures(phi), rows[order], budget)
        return plain_fit(rows, multipliers[np.argsort(order)], bias, part, n_classes=training.n_classes)

    def _root(self, training: Training, rows: Ints, budget: Budget) -> tuple[Floats, Ints, float] | None:
        """K = ΦΦᵀ makes the problem a linear one. None if the time runs out before Φ is known."""
        from kernelcli.solvers.linear.dense import square_root

        memo = training.memo
        if memo is None or self.least_memory(len(rows)) > training.memo_bytes:
            memo = {}
        with until(budget.deadline):
            if (key := ("root", rows.tobytes())) not in memo:
                matrix = training.gram.whole(rows, training.resources)
                check_deadline()
                memo[key] = square_root(matrix)
            check_deadline()
            return memo[key]
        return None

    def _unstarted(self, training: Training) -> Fit:
        """A fit that there was no time for, whose probabilities are the classes' shares."""
        n_classes = training.n_classes
        totals = np.bincount(training.y, weights_with_classes(training, self.class_weight), n_classes)
        scores = np.log(totals / totals.sum(), out=np.full(n_classes, _ABSENT), where=totals > 0)
        bias = np.diff(scores) if n_classes == 2 else scores
        rows = training.rows[:0]
        part = whole_part(rows, status="max_seconds")
        return plain_fit(rows, np.zeros((0, len(bias))), bias, part, n_classes=n_classes)

    def fit_features(self, training: Training, phi: Features) -> Fit:
        rows = np.flatnonzero(weights_with_classes(training, self.class_weight))
        w, _, bias, part = self._solve(training, phi.take(rows), rows, self.budget(training))
        return weight_fit(w, bias, part, n_classes=training.n_classes)

    def _solve(
        self, training: Training, phi: Features, rows: Ints, budget: Budget
    ) -> tuple[Floats, Floats, Floats, Part]:
        """w, the multipliers and the bias, with a column for each output."""
        from kernelcli.solvers.linear.logistic import solve_logistic

        n_classes = training.n_classes
        present, y = np.unique(training.y[rows], return_inverse=True)
        costs = self.C * weights_with_classes(training, self.class_weight)[rows]
        radius = float(np.sqrt(np.abs(training.gram.diagonal[rows]).max()))
        found = solve_logistic(phi, y, len(present), costs, radius, budget, training.progress)
        part = whole_part(
            rows,
            status=found.status,
            iterations=found.iterations,
            objective=found.objective,
            kkt_violation=found.violation,
        )
        if len(present) == n_classes:
            return found.w, found.multipliers, found.bias, part
        # Spread the outputs over all classes. Of two present classes, the first has the score 0.
        spread = np.eye(n_classes)[present[-found.w.shape[1] :]]
        bias = np.where(np.isin(np.arange(n_classes), present), found.bias @ spread, _ABSENT)
        contrast = np.array([[-1.0], [1.0]]) if n_classes == 2 else np.eye(n_classes)
        return found.w @ spread @ contrast, found.multipliers @ spread @ contrast, bias @ contrast, part

    def accepts(self, fit: Fit) -> bool:
        return fit.n_classes >= 2 and len(fit.bias) == (fit.n_classes if fit.n_classes > 2 else 1)

    def interpret(self, fit: Fit, decision: Floats) -> Predictions:
        if decision.shape[1] == 1:
            return fit.rule.applied(by_probability(decision, sigmoid(np.hstack([-decision, decision]))))
        odds = np.exp(decision - decision.max(axis=1, keepdims=True))
        return fit.rule.applied(by_probability(decision, odds / odds.sum(axis=1, keepdims=True)))
