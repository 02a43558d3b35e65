"""Support vector regression. Each row has a multiplier that pulls f up and one that pulls it down."""

import math
from typing import Annotated, Any, ClassVar

from msgspec import structs

from kernelcli.models.base import GridScale, Regressor
from kernelcli.models.fit import Fit
from kernelcli.models.svm.base import Nu, Solving, SupportVectorMachine, SvmDetails
from kernelcli.models.svm.duals import Duals, feasible_start, signed_box
from kernelcli.models.svm.samples import Samples, Solved
from kernelcli.solvers.qp.batch import Batch
from kernelcli.system.arrays import Floats, Ints
from kernelcli.system.errors import warn
from kernelcli.system.schema import NonNegative, Positive, about


class TubeRegressor(Regressor, SupportVectorMachine, frozen=True, kw_only=True):
    """The base of the SVM regressors, for which errors inside a tube of ±epsilon cost nothing."""

    in_target_units: ClassVar[tuple[str, ...]] = ("C", "tol")
    C: Annotated[Positive, about("The cost of each unit of error beyond the tube.")] = 1.0

    def default_grid(self) -> dict[str, Any]:
        return {"C": "log2:-3:13:2"}

    def scaled_grid(self, grid_scale: GridScale) -> dict[str, Any]:
        return {"C": grid_scale.costs(unit=grid_scale.spread / 4)}

    def problem_sizes(self, y: Any, weights: Floats) -> Ints:
        return 2 * super().problem_sizes(y, weights)

    def _batch(
        self, samples: Samples, epsilon: float, half_start: Floats | None = None
    ) -> tuple[Batch, Ints]:
        """Return the batch of problems, and each variable's index in `samples`.

        If `half_start` is given, the upward and the downward multipliers both start from it, and each keep their
        own sum.
        """
        placement, owners, signs = samples.doubled
        weights = samples.weights[owners]
        batch = Batch(
            placement=placement,
            linear=signs * epsilon - samples.targets[owners],
            box=signed_box(signs, self.C * weights, placement.spans, by_sign=half_start is not None),
            weights=weights,
            start=None if half_start is None else signs * half_start[owners],
        )
        return batch, owners


class Svr(TubeRegressor, frozen=True, kw_only=True):
    """Epsilon-SVR, which minimises ½‖w‖² + C·Σ max(0, |yᵢ − f(xᵢ)| − epsilon).

    The defaults of C, epsilon and tol are multiplied by the target's standard deviation.
    """

    name: ClassVar = "svr"
    aliases: ClassVar = ("epsilon_svr",)
    title: ClassVar = "support vector regression"
    in_target_units: ClassVar = ("C", "epsilon", "tol")
    epsilon: Annotated[NonNegative, about("Errors up to this, in the target's units, cost nothing.")] = 0.1

    def scaled_grid(self, grid_scale: GridScale) -> dict[str, Any]:
        deviation = grid_scale.error or grid_scale.spread * math.sqrt(0.1)
        return super().scaled_grid(grid_scale) | {"epsilon": [float(f"{deviation / 3:.2g}")]}

    def solve(self, samples: Samples, solving: Solving) -> Duals:
        ranges = samples.spans.max(samples.targets) - samples.spans.min(samples.targets)
        if ranges.min() <= 2 * self.epsilon:
            warn(
                f"the tube of ±{self.epsilon:g} covers every target, so the model is a constant; lower model.epsilon"
            )
        batch, owners = self._batch(samples, self.epsilon)
        return Duals(batch, solving.solve_warm(batch), owners)


class NuSvr(TubeRegressor, frozen=True, kw_only=True):
    """Nu-SVR, in which the fit chooses epsilon, at a cost of C·nu·n for each unit."""

    name: ClassVar = "nu_svr"
    aliases: ClassVar = ("nusvr",)
    title: ClassVar = "regression with a share nu outside the tube"
    nu: Nu = 0.5

    def solve(self, samples: Samples, solving: Solving) -> Duals:
        costs = self.C * samples.weights
        half = feasible_start(costs, self.nu * samples.spans.sum(costs) / 2, samples.spans, solving.seed)
        batch, owners = self._batch(samples, 0.0, half)
        return Duals(batch, solving.solver.solve(batch), owners)

    def add_details(self, fit: Fit, solved: Solved) -> Fit:
        below, above = solved.rho[0].tolist()
        return structs.replace(fit, details=SvmDetails(epsilon=max((below - above) / 2, 0.0)))
