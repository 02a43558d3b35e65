"""Kernel ridge regression, which also classifies."""

from contextlib import suppress
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from kernelcli import metrics
from kernelcli.arrays import Floats
from kernelcli.datasets import Dataset, Task
from kernelcli.errors import warn
from kernelcli.gram.on_device import whole_on_card
from kernelcli.models.base import Magnitudes, Training
from kernelcli.models.deciding import Costs, Deciding, Threshold
from kernelcli.models.dense.base import WholeMatrix, whole_part
from kernelcli.models.fit import Details, Fit, plain_fit, weight_fit
from kernelcli.models.outputs import Predictions, by_sign
from kernelcli.models.rule import Rule
from kernelcli.resources import Resources
from kernelcli.schema import NonNegative, about
from kernelcli.solvers.linear.features import Features
from kernelcli.solvers.linear.on_card import solve_on_card

LOO_UP_TO_ROWS = 5000
_EIGEN_MATRICES = 3  # That an eigendecomposition holds at once.
# The least shifted eigenvalue, as a share of the largest.
_FLOOR = 1e-15
_FLOOR_WITHOUT_PENALTY = 1e-12

# (K + λ/weight)⁻¹ · right, and that inverse's diagonal if it was wanted.
Solved = tuple[Floats, Floats | None]


class LeaveOneOut(Details, frozen=True, kw_only=True):
    loo_mse: float | None = None
    loo_accuracy: float | None = None


class Ridge(WholeMatrix, Deciding, frozen=True, kw_only=True):
    """Solve (K + λ/weight)·a + b = y with Σa = 0. Classes are targets of ±1, each against the rest."""

    name: ClassVar = "ridge"
    aliases: ClassVar = ("krr", "kernel_ridge")
    title: ClassVar = "ridge regression and classification"
    details_type: ClassVar = LeaveOneOut
    lambda_: Annotated[NonNegative, about("The penalty on ‖w‖²; larger is smoother.")] = 1.0
    intercept: Annotated[bool, about("Fit an unpenalised constant.")] = True
    task: Annotated[
        Literal["auto", "regression", "classification"], about("auto is regression for numeric targets.")
    ] = "auto"
    loo: Annotated[
        bool | Literal["auto"], about("Report the leave-one-out error; auto does up to 5,000 rows.")
    ] = "auto"
    costs: Costs = None
    threshold: Threshold = None

    @property
    def data_task(self) -> Task:
        return self.task

    def default_grid(self) -> dict[str, Any]:
        return {"lambda": "log10:-6:2"}

    def scaled_grid(self, magnitudes: Magnitudes) -> dict[str, Any]:
        centre = magnitudes.diagonal * (magnitudes.noise_ratio or 0.03)
        return {"lambda": [float(f"{centre * 10 ** (step / 2):.2g}") for step in range(-3, 4)]}

    def metrics(self, n_classes: int) -> tuple[str, ...]:
        classifies = n_classes > 0 if self.task == "auto" else self.task == "classification"
        return super().metrics(n_classes) if classifies else metrics.REGRESSION

    def check_memory(self, rows: Dataset, resources: Resources) -> None:
        if not (resources.device and self.lambda_ > 0):  # A card may hold the matrix instead.
            super().check_memory(rows, resources)

    def targets(self, training: Training) -> Floats:
        y = training.y[training.rows, None]
        if not training.n_classes:
            return y
        positives = [1] if training.n_classes == 2 else np.arange(training.n_classes)
        return np.where(y == positives, 1.0, -1.0)

    def fit(self, training: Training) -> Fit:
        training = self.weighted_by_costs(training)
        rows = training.rows
        targets = self.targets(training)
        right = np.column_stack([targets, np.ones(len(rows))])
        solve = self._solve_on_card if training.method.solver == "gpu" and self.lambda_ > 0 else self._solve
        solved, inverse_diagonal = solve(training, right, self._reports_loo(training))
        a = solved[:, :-1]
        ones = solved[:, -1]
        bias = np.zeros(targets.shape[1])
        if self.intercept:
            bias = a.sum(axis=0) / ones.sum()
            a = a - np.outer(ones, bias)
        details = LeaveOneOut()
        if inverse_diagonal is not None and len(rows) > 1:
            diagonal = inverse_diagonal - (ones * ones / ones.sum() if self.intercept else 0)
            details = self._leave_one_out(training, targets, a, diagonal)
        status = "stalled" if self._is_lost_in_rounding(training, targets, a) else "converged"
        part = whole_part(rows, status=status)
        return plain_fit(rows, a, bias, part, n_classes=training.n_classes, details=details)

    def _reports_loo(self, training: Training) -> bool:
        if training.memo is not None:  # A fold never reports it.
            return False
        if training.splitter is None or training.splitter.has_independent_rows:
            return len(training.rows) <= LOO_UP_TO_ROWS if self.loo == "auto" else self.loo
        if self.loo is True:
            warn(
                "model.loo is left out, since one row's group or its future would stay in training; use --cv"
            )
        return False

    def fit_features(self, training: Training, phi: Features) -> Fit:
        from kernelcli.solvers.linear.least_squares import MOST_STEPS, TOLERANCE, solve_ridge

        training = self.weighted_by_costs(training)
        rows = training.rows
        targets = self.targets(training)
        w, steps, residual = solve_ridge(
            phi.take(rows), targets, training.weights[rows], self.lambda_, self.intercept, training.progress
        )
        part = whole_part(rows, iterations=steps, kkt_violation=residual)
        if residual > TOLERANCE:
            part.solver.status = "max_iterations" if steps >= MOST_STEPS else "stalled"
        return weight_fit(w[:-1], w[-1], part, n_classes=training.n_classes)

    def _is_lost_in_rounding(self, training: Training, targets: Floats, a: Floats) -> bool:
        """Whether the rounding of K drowns the penalty, or moves predictions by a thousandth of the targets."""
        rows = training.rows
        rounding = np.finfo(float).eps * np.abs(training.gram.diagonal[rows]).max()
        drowned = 0 < self.lambda_ < 10 * rounding * training.weights[rows].max()
        return bool(drowned or not rounding * np.linalg.norm(a) <= 1e-3 * np.abs(targets).max())

    def _solve(self, training: Training, right: Floats, wants_diagonal: bool) -> Solved:
        rows = training.rows
        size = self.least_memory(len(rows))
        has_room = size <= training.memo_bytes and _EIGEN_MATRICES * size <= training.resources.memory
        with self.factoring(training):
            from kernelcli.solvers.linear.dense import cholesky_with_jitter

            if training.memo is not None and has_room:  # One decomposition serves every lambda of a sweep.
                return self._solve_by_eigen(training, right, wants_diagonal, training.memo)
            with suppress(np.linalg.LinAlgError):  # An indefinite kernel, or a singular one with no penalty.
                whole = partial(training.gram.whole, rows, training.resources)
                factor, _ = cholesky_with_jitter(whole, self.lambda_ / training.weights[rows], jitters=[0.0])
                return factor.solve(right), factor.inverse_diagonal() if wants_diagonal else None
            return self._solve_by_eigen(training, right, wants_diagonal, {})

    def _solve_by_eigen(
        self, training: Training, right: Floats, wants_diagonal: bool, memo: dict[Any, Any]
    ) -> Solved:
        from kernelcli.solvers.linear.dense import eigen

        if "eigen" not in memo or memo["costs"] != self.costs:  # Costs change the weights.
            memo["costs"] = self.costs
            roots = np.sqrt(training.weights[training.rows])[:, None]
            matrix = training.gram.whole(training.rows, training.resources)
            matrix *= roots
            matrix *= roots.T
            values, vectors = eigen(matrix)
            memo["eigen"] = values, np.ascontiguousarray(vectors) * roots
        values, vectors = memo["eigen"]
        share = _FLOOR if self.lambda_ else _FLOOR_WITHOUT_PENALTY
        floor = share * np.abs(values).max() or _FLOOR_WITHOUT_PENALTY
        shifted = np.where(np.abs(values + self.lambda_) > floor, values + self.lambda_, floor)
        solved = vectors @ (vectors.T @ right / shifted[:, None])
        return solved, np.einsum("ij,ij,j->i", vectors, vectors, 1 / shifted) if wants_diagonal else None

    def _solve_on_card(self, training: Training, right: Floats, wants_diagonal: bool) -> Solved:
        rows = training.rows
        device = training.resources.device
        matrix = whole_on_card(training.gram, rows, training.resources)
        diagonal = training.gram.diagonal[rows] + self.lambda_ / training.weights[rows]
        solved, inverse_diagonal = solve_on_card(device, matrix, diagonal, right, wants_diagonal)
        # CuPy does not raise for a singular matrix, which needs eigenvalues.
        if not np.isfinite(solved).all():
            return self._solve(training, right, wants_diagonal)
        return solved, inverse_diagonal

    def _leave_one_out(self, training: Training, targets: Floats, a: Floats, diagonal: Floats) -> LeaveOneOut:
        """Without row i, its prediction would miss by aᵢ over the i-th diagonal entry of the inverse."""
        with np.errstate(all="ignore"):
            left_out = targets - a / diagonal[:, None]
            if not np.isfinite(left_out).all():
                return LeaveOneOut()
            if training.classes is None:
                return LeaveOneOut(loo_mse=float(np.square(left_out - targets).mean()))
        rule = Rule(threshold=self.threshold if isinstance(self.threshold, float) else None)
        is_right = rule.applied(_classes(left_out)).values == training.y[training.rows]
        return LeaveOneOut(loo_accuracy=float(is_right.mean()))

    def accepts(self, fit: Fit) -> bool:
        return len(fit.bias) == (fit.n_classes if fit.n_classes > 2 else 1)

    def interpret(self, fit: Fit, decision: Floats) -> Predictions:
        if not fit.n_classes:
            return Predictions(values=decision[:, 0], decision=decision)
        return fit.rule.applied(_classes(decision))


def _classes(decision: Floats) -> Predictions:
    if decision.shape[1] == 1:
        return by_sign(decision)
    return Predictions(values=decision.argmax(axis=1), decision=decision, scores=decision)
