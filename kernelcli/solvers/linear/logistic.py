"""Newton's method for logistic regression on explicit features.

    minimise ½‖W‖² + Σ costᵢ · log-loss(Φᵢ·W + b, yᵢ),   with b unpenalised

Two classes have one output, the log-odds of the second; more have one each, under a softmax.
"""

from collections.abc import Callable

import numpy as np
from msgspec import Struct
from scipy.special import expit, logsumexp, softmax

from kernelcli.arrays import Floats, Ints
from kernelcli.solvers.budget import Budget, Status
from kernelcli.solvers.linear.conjugate import Operator, conjugate_gradients
from kernelcli.solvers.linear.features import Features
from kernelcli.solvers.linear.preconditioner import MOST_COLUMNS, penalised, pulled, sampled_inverse

_NEWTON_STEPS = 200
_CONJUGATE_STEPS = 500


class LogisticSolution(Struct):
    w: Floats
    bias: Floats
    multipliers: Floats  # cost·(y − p); at the optimum w = Φᵀ·multipliers.
    objective: float
    violation: float
    status: Status
    iterations: int


def _chances(outputs: Floats, two: bool) -> Floats:
    return expit(outputs) if two else softmax(outputs, axis=1)


def solve_logistic(
    phi: Features,
    y: Ints,
    n_classes: int,
    costs: Floats,
    reach: float,
    budget: Budget,
    watch: Callable[[float], None],
) -> LogisticSolution:
    """`reach` is the largest ‖Φᵢ‖. It stops when no decision value can be off by `tol` for want of w."""
    truth = np.eye(n_classes)[y][:, 1:] if n_classes == 2 else np.eye(n_classes)[y]
    w = np.zeros((phi.shape[1] + 1, truth.shape[1]))  # Its last row is b.
    outputs, steps = np.zeros_like(truth), 0
    status: Status | None = None

    def objective(w: Floats, outputs: Floats) -> float:
        normaliser = np.logaddexp(0, outputs[:, 0]) if n_classes == 2 else logsumexp(outputs, axis=1)
        return float(np.vdot(w[:-1], w[:-1]) / 2 + costs @ (normaliser - (outputs * truth).sum(axis=1)))

    value, first, best, idle = objective(w, outputs), 0.0, np.inf, 0
    while True:
        p = _chances(outputs, n_classes == 2)
        multipliers = costs[:, None] * (truth - p)
        gradient = penalised(w) - pulled(phi, multipliers)
        violation = max(
            float(np.linalg.norm(gradient[:-1])) * reach,
            float(np.abs(gradient[-1]).max() / min(costs.sum(), 1)),
        )
        first, idle, best = (
            max(first, violation),
            0 if violation < 0.9 * best else idle + 1,
            min(best, violation),
        )
        if violation < budget.tol:
            status = "converged"
        elif steps >= (budget.max_iterations or _NEWTON_STEPS):
            status = "max_iterations"
        elif budget.is_past_deadline:
            status = "max_seconds"
        elif idle > 25 or not np.isfinite(violation):
            status = "stalled"
        if status:
            return LogisticSolution(w[:-1], w[-1], multipliers, value, violation, status, steps)
        watch(np.log(first / violation) / np.log(2 * first / budget.tol))

        forcing = min(0.1, (violation / first) ** 0.5)
        step = conjugate_gradients(
            _hessian(phi, p, costs), -gradient, _preconditioner(phi, p, costs), forcing, _CONJUGATE_STEPS
        )[0]
        change, length = phi.times(step[:-1]) + step[-1], 1.0
        slack = 1e-13 * abs(value)  # Near the end, the gain is below the objective's own rounding.
        while (
            trial := objective(w + length * step, outputs + length * change)
        ) > value + slack and length > 1e-9:
            length /= 2
        w, outputs, value, steps = w + length * step, outputs + length * change, trial, steps + 1


def _hessian(phi: Features, p: Floats, costs: Floats) -> Operator:
    def times(v: Floats) -> Floats:
        if v.shape[1] == 1:
            return penalised(v) + phi.normal_times(v, costs * (p * (1 - p))[:, 0])
        change = p * (phi.times(v[:-1]) + v[-1])
        return penalised(v) + pulled(phi, costs[:, None] * (change - p * change.sum(axis=1, keepdims=True)))

    return times


def _preconditioner(phi: Features, p: Floats, costs: Floats) -> Operator:
    """With far more rows than columns, a pass is expensive, so a sample's Hessian is worth factoring."""
    rows, columns = phi.shape
    curvature = costs * (p * (1 - p)).mean(axis=1)
    if columns > MOST_COLUMNS or rows < 4 * columns:
        return lambda residual: residual
    return sampled_inverse(phi, curvature, 1.0, 10 * columns + 1000)
