"""Support vector regression. Each row has a multiplier that pulls f up and one that pulls it down."""

from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import structs

from kernelcli.arrays import Floats
from kernelcli.errors import warn
from kernelcli.models.base import Regressor, Training
from kernelcli.models.fit import Fit
from kernelcli.models.svm.base import (
    Dual,
    Nu,
    SupportVectorMachine,
    SvmDetails,
    filled,
    signed_box,
    solve_along_costs,
    solve_dual,
)
from kernelcli.schema import NonNegative, Positive, about
from kernelcli.solvers.qp.doubled import Doubled
from kernelcli.solvers.qp.problem import Problem


class TubeRegressor(Regressor, SupportVectorMachine, frozen=True, kw_only=True):
    C: Annotated[Positive, about("The cost of each unit of error beyond the tube.")] = 1.0

    def default_grid(self) -> dict[str, Any]:
        return {"C": "log2:-3:13:2"}

    def _solve(self, training: Training, epsilon: float, start: Floats | None = None) -> Dual:
        """With a `start`, each half keeps its own sum."""
        rows = training.rows
        signs, weights = np.repeat([1.0, -1.0], len(rows)), np.tile(training.weights[rows], 2)
        box = signed_box(signs, self.C * weights, None if start is None else (signs < 0).view(np.uint8))
        linear = signs * epsilon - np.tile(training.y[rows], 2)
        problem = Problem(Doubled(training.matrix(rows)), linear, box, weights, start)
        solve = solve_along_costs if start is None else solve_dual
        return solve(problem, training, self.budget(), training.progress)


class Svr(TubeRegressor, frozen=True, kw_only=True):
    """Minimise ½‖w‖² + C·Σ max(0, |yᵢ − f(xᵢ)| − epsilon)."""

    name: ClassVar = "svr"
    aliases: ClassVar = ("epsilon_svr",)
    title: ClassVar = "support vector regression"
    epsilon: Annotated[NonNegative, about("Errors up to this, in the target's units, cost nothing.")] = 0.1

    def fit(self, training: Training) -> Fit:
        if np.ptp(training.y[training.rows]) <= 2 * self.epsilon:
            warn(
                f"the tube of ±{self.epsilon:g} covers every target, so the model is a constant; lower model.epsilon"
            )
        dual = self._solve(training, self.epsilon)
        return dual.solved(training.rows, -dual.rho[0]).as_fit()


class NuSvr(TubeRegressor, frozen=True, kw_only=True):
    """As svr, with epsilon chosen by the fit at a cost of C·nu·n for each unit."""

    name: ClassVar = "nu_svr"
    aliases: ClassVar = ("nusvr",)
    title: ClassVar = "regression with a share nu outside the tube"
    nu: Nu = 0.5

    def fit(self, training: Training) -> Fit:
        costs = self.C * training.weights[training.rows]
        half = filled(costs, self.nu * costs.sum() / 2, training.seed)
        dual = self._solve(training, 0.0, np.concatenate([half, -half]))
        above, below = dual.rho
        fit = dual.solved(training.rows, -(above + below) / 2).as_fit()
        return structs.replace(fit, details=SvmDetails(epsilon=max(float(below - above) / 2, 0.0)))
