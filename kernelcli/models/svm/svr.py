"""Support vector regression. Each row has a multiplier that pulls f up and one that pulls it down."""

import math
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import structs

from kernelcli.arrays import Floats, Ints
from kernelcli.errors import warn
from kernelcli.models.base import Magnitudes, Regressor
from kernelcli.models.fit import Fit
from kernelcli.models.svm.base import Nu, Solving, SupportVectorMachine, SvmDetails
from kernelcli.models.svm.duals import Duals, filled, signed_box
from kernelcli.models.svm.samples import Samples, Solved
from kernelcli.schema import NonNegative, Positive, about
from kernelcli.solvers.qp.batch import Batch
from kernelcli.solvers.qp.spans import Spans


class TubeRegressor(Regressor, SupportVectorMachine, frozen=True, kw_only=True):
    in_target_units: ClassVar[tuple[str, ...]] = ("C", "tol")
    C: Annotated[Positive, about("The cost of each unit of error beyond the tube.")] = 1.0

    def default_grid(self) -> dict[str, Any]:
        return {"C": "log2:-3:13:2"}

    def scaled_grid(self, magnitudes: Magnitudes) -> dict[str, Any]:
        return {"C": magnitudes.costs(unit=magnitudes.spread / 4)}

    def problem_sizes(self, y: Any, weights: Floats) -> Ints:
        return 2 * super().problem_sizes(y, weights)

    def _batch(
        self, samples: Samples, epsilon: float, half_start: Floats | None = None
    ) -> tuple[Batch, Ints]:
        """The batch, and each variable's place in `samples`. With a start, each half of a problem keeps its own sum."""
        halves = Spans(samples.spans.sizes.repeat(2))
        owners = halves.ranges(samples.spans.starts.repeat(2))
        signs = halves.spread(np.tile([1.0, -1.0], len(samples.spans)))
        weights = samples.weights[owners]
        batch = Batch(
            grams=samples.grams,
            rows=samples.rows[owners],
            linear=signs * epsilon - samples.targets[owners],
            box=signed_box(
                signs, self.C * weights, Spans(2 * samples.spans.sizes), by_sign=half_start is not None
            ),
            weights=weights,
            start=None if half_start is None else signs * half_start[owners],
            copies=2,
        )
        return batch, owners


class Svr(TubeRegressor, frozen=True, kw_only=True):
    """Minimise ½‖w‖² + C·Σ max(0, |yᵢ − f(xᵢ)| − epsilon).

    The defaults of C, epsilon and tol are multiplied by the target's standard deviation.
    """

    name: ClassVar = "svr"
    aliases: ClassVar = ("epsilon_svr",)
    title: ClassVar = "support vector regression"
    in_target_units: ClassVar = ("C", "epsilon", "tol")
    epsilon: Annotated[NonNegative, about("Errors up to this, in the target's units, cost nothing.")] = 0.1

    def scaled_grid(self, magnitudes: Magnitudes) -> dict[str, Any]:
        deviation = magnitudes.spread * math.sqrt(magnitudes.noise or 0.1)
        return super().scaled_grid(magnitudes) | {"epsilon": [float(f"{deviation / 3:.2g}")]}

    def solve(self, samples: Samples, solving: Solving) -> Solved:
        if (
            samples.spans.max(samples.targets) - samples.spans.min(samples.targets)
        ).min() <= 2 * self.epsilon:
            warn(
                f"the tube of ±{self.epsilon:g} covers every target, so the model is a constant; lower model.epsilon"
            )
        batch, owners = self._batch(samples, self.epsilon)
        return solving.along_costs(batch).solved(owners=owners)


class NuSvr(TubeRegressor, frozen=True, kw_only=True):
    """As svr, with epsilon chosen by the fit at a cost of C·nu·n for each unit."""

    name: ClassVar = "nu_svr"
    aliases: ClassVar = ("nusvr",)
    title: ClassVar = "regression with a share nu outside the tube"
    nu: Nu = 0.5

    def solve(self, samples: Samples, solving: Solving) -> Solved:
        costs = self.C * samples.weights
        half = filled(costs, self.nu * samples.spans.sum(costs) / 2, samples.spans, solving.seed)
        batch, owners = self._batch(samples, 0.0, half)
        return Duals(batch, solving.solver.solve(batch)).solved(owners=owners)

    def finished(self, fit: Fit, solved: Solved) -> Fit:
        below, above = solved.rho[0].tolist()
        return structs.replace(fit, details=SvmDetails(epsilon=max((below - above) / 2, 0.0)))
