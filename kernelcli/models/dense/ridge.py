"""Kernel ridge regression, which also classifies."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from kernelcli.datasets import Task
from kernelcli.datasets.prepare.log_target import from_log
from kernelcli.evaluation import metrics
from kernelcli.matrices.on_device import whole_on_device
from kernelcli.models.abilities import FitsFeatures
from kernelcli.models.base import GridScale, Training
from kernelcli.models.deciding import Costs, HasDecisionRule, Threshold
from kernelcli.models.dense.base import factoring, whole_part
from kernelcli.models.dense.least_squares import LeastSquares, Solution, remedies_by
from kernelcli.models.fit import Details, Fit, plain_fit, weight_fit
from kernelcli.models.outputs import Rule, by_largest
from kernelcli.solvers.linear.features import Features
from kernelcli.solvers.linear.on_device import solve_on_device
from kernelcli.solvers.linear.ridge_system import RidgeSystem
from kernelcli.system.arrays import Floats, format_bytes
from kernelcli.system.errors import warn
from kernelcli.system.schema import NonNegative, about

LOO_UP_TO_ROWS = 5000
_EIGEN_MATRICES = 3  # An eigendecomposition holds this many matrices at once.
# These are floors on eigenvalue + lambda, as shares of the largest eigenvalue.
_FLOOR = 1e-15
_FLOOR_WITHOUT_PENALTY = 1e-12

# A factorisation gives (K + λ/weight)⁻¹ · [targets 1], and the diagonal of that inverse if it was asked for.
Solved = tuple[Floats, Floats | None]


class LeaveOneOut(Details, frozen=True, kw_only=True):
    """The leave-one-out score of a ridge fit, if it was computed."""

    loo_mse: float | None = None
    loo_accuracy: float | None = None


class Ridge(LeastSquares, HasDecisionRule, FitsFeatures, frozen=True, kw_only=True):
    """Kernel ridge regression, which solves (K + λ/weight)·a + b = y with Σa = 0.

    To classify, it fits targets of ±1 for each class against the rest.
    """

    name: ClassVar = "ridge"
    aliases: ClassVar = ("krr", "kernel_ridge")
    title: ClassVar = "ridge regression and classification"
    details_type: ClassVar = LeaveOneOut
    remedies: ClassVar = remedies_by("lambda")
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

    def scaled_grid(self, grid_scale: GridScale) -> dict[str, Any]:
        centre = grid_scale.diagonal * (grid_scale.noise_ratio or 0.03)
        return {"lambda": [float(f"{centre * 10 ** (step / 2):.2g}") for step in range(-3, 4)]}

    def metrics(self, n_classes: int) -> tuple[str, ...]:
        classifies = n_classes > 0 if self.task == "auto" else self.task == "classification"
        return super().metrics(n_classes) if classifies else metrics.REGRESSION

    def targets(self, training: Training) -> Floats:
        """Return the targets of the rows in the fit, with a column for each output."""
        y = training.y[training.rows, None]
        if not training.n_classes:
            return y
        positives = [1] if training.n_classes == 2 else np.arange(training.n_classes)
        return np.where(y == positives, 1.0, -1.0)

    def fit(self, training: Training) -> Fit:
        training = self.weighted_by_costs(training)
        rows = training.rows
        targets = self.targets(training)
        system = RidgeSystem(targets, training.weights[rows], self.lambda_, self.intercept)
        wants_loo = self._reports_loo(training)
        is_on_device = training.method.solver == "gpu" and self.lambda_ > 0
        found: Solution | None
        if is_on_device and (solved := self._solve_on_device(training, targets, wants_loo)):
            found = self.verified(training, system, self._solution(training, targets, *solved))
        else:
            by_factoring = partial(self._solve_whole, training, targets, wants_loo)
            needs_inverse = wants_loo or self._shares_eigenvectors(training)
            found = self.solve(training, system, by_factoring, needs_inverse)
        if found is None:
            part = whole_part(rows[:0], status="max_seconds")
            mean = system.bias_for(targets)
            return plain_fit(
                rows[:0], targets[:0], mean, part, n_classes=training.n_classes, details=LeaveOneOut()
            )
        if wants_loo and found.details is None:
            warn(
                "the leave-one-out error is left out, since it needs the whole kernel matrix; use --cv, or raise "
                f"--memory to {format_bytes(self.bytes_to_factor(len(rows)))}"
            )
        if found.part.solver.status == "converged" and self._is_lost_in_rounding(training, targets, found.a):
            found.part.solver.status = "stalled"
        details = found.details or LeaveOneOut()
        return plain_fit(rows, found.a, found.bias, found.part, n_classes=training.n_classes, details=details)

    def _solution(
        self, training: Training, targets: Floats, solved: Floats, inverse_diagonal: Floats | None
    ) -> Solution:
        """Return the coefficients, the intercept and any leave-one-out score, from the result of a factorisation."""
        a = solved[:, :-1]
        ones = solved[:, -1]
        bias = np.zeros(targets.shape[1])
        if self.intercept:
            bias = a.sum(axis=0) / ones.sum()
            a = a - np.outer(ones, bias)
        details = LeaveOneOut()
        if inverse_diagonal is not None and len(a) > 1:
            diagonal = inverse_diagonal - (ones * ones / ones.sum() if self.intercept else 0)
            details = self._leave_one_out(training, targets, a, diagonal)
        return Solution(a, bias, whole_part(training.rows), details)

    def _reports_loo(self, training: Training) -> bool:
        if training.only_predicts:
            return False
        if training.splitter.has_independent_rows:
            return len(training.rows) <= LOO_UP_TO_ROWS if self.loo == "auto" else self.loo
        if self.loo is True:
            warn(
                "model.loo is left out, since one row's group or its future would stay in training; use --cv"
            )
        return False

    def fit_features(self, training: Training, phi: Features) -> Fit:
        from kernelcli.solvers.linear.least_squares import solve_ridge

        training = self.weighted_by_costs(training)
        rows = training.rows
        targets = self.targets(training)
        system = RidgeSystem(targets, training.weights[rows], self.lambda_, self.intercept)
        w, status, steps, residual = solve_ridge(
            phi.take(rows), system, self.budget(training), training.progress
        )
        part = whole_part(rows, status=status, iterations=steps, kkt_violation=residual)
        return weight_fit(w[:-1], w[-1], part, n_classes=training.n_classes)

    def _is_lost_in_rounding(self, training: Training, targets: Floats, a: Floats) -> bool:
        """Return whether K's rounding error swamps the penalty, or moves predictions by 0.1% of the targets."""
        rows = training.rows
        rounding = np.finfo(float).eps * np.abs(training.gram.diagonal[rows]).max()
        drowned = 0 < self.lambda_ < 10 * rounding * training.weights[rows].max()
        return bool(drowned or not rounding * np.linalg.norm(a) <= 1e-3 * np.abs(targets).max())

    def _shares_eigenvectors(self, training: Training) -> bool:
        """Return whether there is room for one eigendecomposition to serve every lambda of a sweep."""
        size = self.bytes_to_factor(len(training.rows))
        has_room = size <= training.memo_bytes and _EIGEN_MATRICES * size <= training.resources.memory
        return training.memo is not None and has_room

    def _solve_whole(
        self, training: Training, targets: Floats, wants_diagonal: bool, whole: Callable[[], Floats]
    ) -> Solution:
        """Solve by Cholesky factorisation, or by eigendecomposition if that fails or if a sweep can reuse it."""
        right = np.column_stack([targets, np.ones(len(targets))])
        memo = training.memo if self._shares_eigenvectors(training) else None
        with factoring(self, training):
            from kernelcli.solvers.linear.dense import cholesky_with_jitter

            if memo is None:
                # This fails for an indefinite kernel, or for a singular one with no penalty.
                with suppress(np.linalg.LinAlgError):
                    penalties = self.lambda_ / training.weights[training.rows]
                    factor, _ = cholesky_with_jitter(whole, penalties, jitters=[0.0])
                    solved = factor.solve(right), factor.inverse_diagonal() if wants_diagonal else None
                    return self._solution(training, targets, *solved)
            solved = self._solve_by_eigen(training, right, wants_diagonal, {} if memo is None else memo)
        return self._solution(training, targets, *solved)

    def _solve_by_eigen(
        self, training: Training, right: Floats, wants_diagonal: bool, memo: dict[Any, Any]
    ) -> Solved:
        from kernelcli.solvers.linear.dense import eigen

        if "eigen" not in memo or memo["costs"] != self.costs:  # Costs change the weights.
            roots = np.sqrt(training.weights[training.rows])[:, None]
            matrix = training.gram.whole(training.rows, training.resources)
            matrix *= roots
            matrix *= roots.T
            values, vectors = eigen(matrix)
            memo["eigen"] = values, np.ascontiguousarray(vectors) * roots
            memo["costs"] = self.costs
        values, vectors = memo["eigen"]
        share = _FLOOR if self.lambda_ else _FLOOR_WITHOUT_PENALTY
        floor = share * np.abs(values).max() or _FLOOR_WITHOUT_PENALTY
        shifted = np.where(np.abs(values + self.lambda_) > floor, values + self.lambda_, floor)
        solved = vectors @ (vectors.T @ right / shifted[:, None])
        return solved, np.einsum("ij,ij,j->i", vectors, vectors, 1 / shifted) if wants_diagonal else None

    def _solve_on_device(self, training: Training, targets: Floats, wants_diagonal: bool) -> Solved | None:
        """Solve on the GPU. Return None if the matrix is singular, which CuPy reports only by its result."""
        rows = training.rows
        right = np.column_stack([targets, np.ones(len(rows))])
        matrix = whole_on_device(training.gram, rows, training.resources)
        diagonal = training.gram.diagonal[rows] + self.lambda_ / training.weights[rows]
        solved, inverse_diagonal = solve_on_device(
            training.resources.device, matrix, diagonal, right, wants_diagonal
        )
        return (solved, inverse_diagonal) if np.isfinite(solved).all() else None

    def _leave_one_out(self, training: Training, targets: Floats, a: Floats, diagonal: Floats) -> LeaveOneOut:
        """Return the leave-one-out score, given the diagonal of the inverse matrix.

        Without row i in training, its prediction would be off by aᵢ / diagonalᵢ.
        """
        with np.errstate(all="ignore"):
            left_out: Floats = targets - a / diagonal[:, None]
            if not np.isfinite(left_out).all():
                return LeaveOneOut()
            if training.classes is None:
                if training.logs_target:
                    left_out, targets = from_log(left_out), from_log(targets)
                return LeaveOneOut(loo_mse=float(np.square(left_out - targets).mean()))
        rule = Rule(threshold=self.threshold if isinstance(self.threshold, float) else None)
        is_right = rule.apply(by_largest(left_out)).values == training.y[training.rows]
        return LeaveOneOut(loo_accuracy=float(is_right.mean()))
