"""The optimiser of hyperparameters: bounded L-BFGS on an objective plus its prior."""

from contextlib import suppress

import numpy as np
from msgspec import Struct, structs
from scipy.optimize import minimize

from kernelcli.kernels import Kernel
from kernelcli.kernels.parameters import with_values
from kernelcli.learning.objective import Effort, Objective
from kernelcli.models import SolverReport
from kernelcli.solvers.budget import Progress, no_progress
from kernelcli.system.arrays import Floats
from kernelcli.system.errors import InputError
from kernelcli.system.resources import Resources, single_threaded_blas

_FAILED_COST = 1e12  # The cost given to a trial step that overflows, so that the line search backs off.
_FLAT_GRADIENT = 1e-2  # For each row.
_REMEMBERED_STEPS = 30
_PROBING_STEPS = 12
_CLEAR_LEAD = 1.0

THOROUGH = Effort(most_steps=500, least_gain=2e-9, least_gradient=1e-6)  # For `model.optimize`.


class Optimum(Struct, frozen=True, kw_only=True):
    """The point at which the optimiser stopped."""

    point: Floats
    kernel: Kernel
    values: list[float]  # The values of the kernel's parameters.
    amplitude: float
    noise: float
    objective: float  # This includes the prior.
    report: SolverReport
    # These have an entry for each of the kernel's parameters, then for the amplitude and the noise.
    on_bound: list[bool]
    moved: list[bool]


def best_of_starts(objective: Objective, resources: Resources, progress: Progress) -> Optimum:
    """Maximise the objective from its origin, and from a low noise if it can mistake a fast signal for noise.

    The second search goes on past a few steps only if it is then ahead.
    """
    space = objective.space
    effort = objective.effort_with_scales if space.pools else objective.effort
    found = maximise(objective, effort, resources, progress)
    if not objective.needs_second_start or (start := space.start_at_low_noise(found.noise)) is None:
        return found
    with suppress(InputError, np.linalg.LinAlgError):
        other = maximise(
            objective, structs.replace(effort, most_steps=_PROBING_STEPS), resources, start=start
        )
        if other.objective > found.objective + _CLEAR_LEAD:
            return maximise(objective, effort, resources, start=other.point)
    return found


def maximise(
    objective: Objective,
    effort: Effort,
    resources: Resources,
    progress: Progress = no_progress,
    start: Floats | None = None,
) -> Optimum:
    """Climb to a local maximum from this point of the objective's search space, or by default from its origin."""
    space, n_rows = objective.space, len(objective.sample)
    start = np.zeros(space.size) if start is None else start
    evaluations = 0

    def with_prior(point: Floats) -> tuple[float, Floats]:
        nonlocal evaluations
        evaluations += 1
        progress(1 - 0.95**evaluations)  # This is a guess, since the number of evaluations is not known.
        resources.check_cancelled()
        value, gradient = objective.at(point)
        prior, prior_gradient = objective.log_prior(space.offsets_in_pools(point))
        return value + prior, gradient + space.offsets_in_pools(prior_gradient)

    def cost(point: Floats) -> tuple[float, Floats]:
        try:
            value, gradient = first if np.array_equal(point, start) else with_prior(point)
        except (InputError, np.linalg.LinAlgError):
            return _FAILED_COST, np.zeros(space.size)
        return (first[0] - value) / unit, -gradient / unit

    bounds = space.bounds()
    with single_threaded_blas():
        first = with_prior(start)
        # The first step is as long as the gradient. In this unit it is never so short that it looks like convergence.
        unit = min(max(float(np.linalg.norm(first[1])), 1.0), n_rows)
        options = {
            "maxiter": effort.most_steps,
            "maxcor": _REMEMBERED_STEPS,
            "ftol": effort.least_gain * n_rows / unit,
            "gtol": effort.least_gradient * n_rows / unit,
        }
        found = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    report = SolverReport(iterations=int(found.get("nit", 0)))
    on_bound = np.isclose(found.x[:, None], bounds).any(axis=1)
    # Rounding often ends the last line search early, at a point that is flat all the same.
    if not found.success and np.abs(found.jac[~on_bound]).max(initial=0) * unit >= _FLAT_GRADIENT * n_rows:
        if found.nit < effort.most_steps:
            report.status = "stalled"
        elif not effort.stops_early:
            report.status = "max_iterations"
    *values, amplitude, noise = space.values_at(found.x)
    return Optimum(
        point=found.x,
        kernel=with_values(space.kernel, space.parameters, values),
        values=values,
        amplitude=amplitude,
        noise=noise,
        objective=first[0] - found.fun * unit,
        report=report,
        on_bound=(on_bound & space.is_free).tolist(),
        moved=(np.abs(found.x) > 1e-4).tolist(),
    )
