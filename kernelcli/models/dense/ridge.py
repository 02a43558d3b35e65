"""Kernel ridge regression, which also classifies."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from kernelcli import metrics
from kernelcli.arrays import Floats
from kernelcli.datasets import Task
from kernelcli.gram.on_device import whole_on_card
from kernelcli.models.base import Training
from kernelcli.models.dense.base import WholeMatrix
from kernelcli.models.fit import Details, Fit, Part, SolverReport, plain_fit, weight_fit
from kernelcli.models.outputs import Predictions, by_sign
from kernelcli.schema import NonNegative, about
from kernelcli.solvers.budget import Status
from kernelcli.solvers.linear.features import Features
from kernelcli.solvers.linear.on_card import solve_on_card

LOO_UP_TO_ROWS = 5000


class LeaveOneOut(Details, frozen=True, kw_only=True):
    loo_mse: float | None = None
    loo_accuracy: float | None = None


class Ridge(WholeMatrix, frozen=True, kw_only=True):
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

    @property
    def data_task(self) -> Task:
        return self.task

    def default_grid(self) -> dict[str, Any]:
        return {"lambda": "log10:-6:2"}

    def metrics(self, n_classes: int) -> tuple[str, ...]:
        classifies = n_classes > 0 if self.task == "auto" else self.task == "classification"
        return metrics.CLASSIFICATION if classifies else metrics.REGRESSION

    def targets(self, training: Training) -> Floats:
        y, count = training.y[training.rows], len(training.classes or ())
        return y[:, None] if not count else np.where(y[:, None] == np.arange(count == 2, count), 1.0, -1.0)

    def fit(self, training: Training) -> Fit:
        rows, targets = training.rows, self.targets(training)
        wants_loo = training.memo is None and (
            len(rows) <= LOO_UP_TO_ROWS if self.loo == "auto" else self.loo
        )
        right, gram = np.column_stack([targets, np.ones(len(rows))]), training.gram
        if training.method.solver == "gpu" and self.lambda_ > 0:
            matrix = whole_on_card(gram, rows, training.resources)
            diagonal = gram.diagonal[rows] + self.lambda_ / training.weights[rows]
            solved, inverse_diagonal = solve_on_card(
                training.resources.device, matrix, diagonal, right, bool(wants_loo)
            )
            gram.kernel.finite(solved)
        else:
            with self.factoring(training):
                solved, inverse_diagonal = self._solve(training, right, bool(wants_loo))
        a, ones, bias = solved[:, :-1], solved[:, -1], np.zeros(targets.shape[1])
        if self.intercept:
            bias = a.sum(axis=0) / ones.sum()
            a = a - np.outer(ones, bias)
        details = LeaveOneOut()
        if inverse_diagonal is not None and len(rows) > 1:
            leverage = inverse_diagonal - (ones * ones / ones.sum() if self.intercept else 0)
            details = self._leave_one_out(training, targets, a, leverage)
        status: Status = "stalled" if self._is_lost_in_rounding(training, targets, a) else "converged"
        part = Part(solver=SolverReport(status=status), n_support_vectors=len(rows))
        return plain_fit(rows, a, bias, part, n_classes=len(training.classes or ()), details=details)

    def fit_features(self, training: Training, phi: Features) -> Fit:
        from kernelcli.solvers.linear.least_squares import MOST_STEPS, TOLERANCE, solve_ridge

        rows, targets = training.rows, self.targets(training)
        w, steps, residual = solve_ridge(
            phi.take(rows), targets, training.weights[rows], self.lambda_, self.intercept, training.progress
        )
        report = SolverReport(iterations=steps, kkt_violation=residual)
        if residual > TOLERANCE:
            report.status = "max_iterations" if steps >= MOST_STEPS else "stalled"
        return weight_fit(
            w[:-1],
            w[-1],
            Part(solver=report, n_support_vectors=len(rows)),
            n_classes=len(training.classes or ()),
        )

    def _is_lost_in_rounding(self, training: Training, targets: Floats, a: Floats) -> bool:
        """Whether the rounding of K drowns the penalty, or moves predictions by a thousandth of the targets."""
        rows = training.rows
        rounding = np.finfo(float).eps * np.abs(training.gram.diagonal[rows]).max()
        drowned = 0 < self.lambda_ < 10 * rounding * training.weights[rows].max()
        return bool(drowned or not rounding * np.linalg.norm(a) <= 1e-3 * np.abs(targets).max())

    def _solve(self, training: Training, right: Floats, diagonal: bool) -> tuple[Floats, Floats | None]:
        """(K + λ/weight)⁻¹ · right, and that inverse's diagonal if asked."""
        from kernelcli.solvers.linear.dense import cholesky_with_jitter, eigen

        rows, memo = training.rows, training.memo
        weights = training.weights[rows]
        reuses = memo is not None and 8 * len(rows) ** 2 <= training.memo_bytes
        if not reuses or 3 * self.least_memory(len(rows)) > training.resources.memory:
            try:
                factor, _ = cholesky_with_jitter(
                    lambda: training.gram.whole(rows, training.resources), self.lambda_ / weights, 0
                )
                return factor.solve(right), factor.inverse_diagonal() if diagonal else None
            except np.linalg.LinAlgError:  # An indefinite kernel, or a singular one with no penalty.
                memo = {}
        assert memo is not None
        roots = np.sqrt(weights)[:, None]
        if "eigen" not in memo:  # One decomposition serves every lambda.
            matrix = training.gram.whole(rows, training.resources)
            matrix *= roots
            matrix *= roots.T
            values, vectors = eigen(matrix)
            memo["eigen"] = values, np.ascontiguousarray(vectors) * roots
        values, vectors = memo["eigen"]
        floor = (1e-15 if self.lambda_ else 1e-12) * np.abs(values).max() or 1e-12
        shifted = np.where(np.abs(values + self.lambda_) > floor, values + self.lambda_, floor)
        solved = vectors @ (vectors.T @ right / shifted[:, None])
        return solved, np.einsum("ij,ij,j->i", vectors, vectors, 1 / shifted) if diagonal else None

    def _leave_one_out(self, training: Training, targets: Floats, a: Floats, leverage: Floats) -> LeaveOneOut:
        """Without row i, its prediction would miss by aᵢ over the i-th diagonal entry of the inverse."""
        with np.errstate(all="ignore"):
            left_out = targets - a / leverage[:, None]
            if not np.isfinite(left_out).all():
                return LeaveOneOut()
            if training.classes is None:
                return LeaveOneOut(loo_mse=float(np.square(left_out - targets).mean()))
        is_right = _classes(left_out).values == training.y[training.rows]
        return LeaveOneOut(loo_accuracy=float(is_right.mean()))

    def accepts(self, fit: Fit) -> bool:
        return len(fit.bias) == (fit.n_classes if fit.n_classes > 2 else 1)

    def interpret(self, fit: Fit, decision: Floats) -> Predictions:
        return _classes(decision) if fit.n_classes else Predictions(values=decision[:, 0], decision=decision)


def _classes(decision: Floats) -> Predictions:
    if decision.shape[1] == 1:
        return by_sign(decision)
    return Predictions(values=decision.argmax(axis=1), decision=decision, scores=decision)
