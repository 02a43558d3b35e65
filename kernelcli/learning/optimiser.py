"""The optimiser of hyperparameters: bounded L-BFGS on an objective plus its prior."""

import math
from typing import Any

import numpy as np
from msgspec import Struct
from scipy.optimize import minimize

from kernelcli.kernels import Kernel
from kernelcli.kernels.parameters import with_values
from kernelcli.learning.objective import Objective
from kernelcli.models import SolverReport
from kernelcli.solvers.budget import Progress, no_progress
from kernelcli.system.arrays import Floats
from kernelcli.system.errors import InputError
from kernelcli.system.resources import Resources, single_threaded_blas

_FAILED_COST = 1e12  # The cost given to a trial step that overflows, so that the line search backs off.
_FLAT_GRADIENT = 1e-2

_REMEMBERED_STEPS = 30

# The options of SciPy's L-BFGS-B for `model.optimize`.
THOROUGH = {"maxiter": 500, "gtol": 1e-6}


class Optimum(Struct, frozen=True, kw_only=True):
    """The point at which the optimiser stopped."""

    point: Floats
    kernel: Kernel
    values: list[float]  # The values of the kernel's parameters.
    amplitude: float
    noise: float
    objective: float  # This leaves out the prior.
    report: SolverReport
    # These have an entry for each of the kernel's parameters, then for the amplitude and the noise.
    on_bound: list[bool]
    moved: list[bool]


def maximise(
    objective: Objective, options: dict[str, Any], resources: Resources, progress: Progress = no_progress
) -> Optimum:
    """Climb from the start of the objective's search space to a local maximum."""
    space = objective.space
    n_targets = len(objective.sample)
    evaluations = 0

    def log_prior(point: Floats) -> tuple[float, Floats]:
        """Return the log prior, which pulls the length scales of each pool together, and its gradient."""
        value, gradient = objective.log_prior(space.offsets_in_pools(point))
        return value, space.offsets_in_pools(gradient)

    def cost(point: Floats) -> tuple[float, Floats]:
        nonlocal evaluations
        evaluations += 1
        progress(1 - 0.95**evaluations)  # This is a guess, since the number of evaluations is not known.
        resources.check_cancelled()
        try:
            value, gradient = objective.at(point)
        except (InputError, np.linalg.LinAlgError):
            if evaluations == 1:
                raise
            return _FAILED_COST, np.zeros(space.size)
        prior, prior_gradient = log_prior(point)
        return -(value + prior) / n_targets, -(gradient + prior_gradient) / n_targets

    bounds = space.bounds()
    options = options | {"maxcor": _REMEMBERED_STEPS}
    with single_threaded_blas():
        found = minimize(
            cost, np.zeros(space.size), jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
    report = SolverReport(iterations=int(found.get("nit", 0)))
    on_bound = np.isclose(found.x[:, None], bounds).any(axis=1)
    # Rounding often ends the last line search early, at a point that is flat all the same.
    is_meant_to_stop = found.nfev >= options.get("maxfun", math.inf)
    if (
        not found.success
        and not is_meant_to_stop
        and np.abs(found.jac[~on_bound]).max(initial=0) >= _FLAT_GRADIENT
    ):
        report.status = "max_iterations" if found.nit >= options["maxiter"] else "stalled"
    *values, amplitude, noise = space.values_at(found.x)
    return Optimum(
        point=found.x,
        kernel=with_values(space.kernel, space.parameters, values),
        values=values,
        amplitude=amplitude,
        noise=noise,
        objective=-found.fun * n_targets - log_prior(found.x)[0],
        report=report,
        on_bound=(on_bound & space.is_free).tolist(),
        moved=(np.abs(found.x) > 1e-4).tolist(),
    )
