"""Where the optimiser starts, and how far each hyperparameter may move from there."""

import math
from collections.abc import Hashable

import numpy as np
from msgspec import Struct, structs

from kernelcli.config.learning import ObjectiveName
from kernelcli.kernels import Kernel
from kernelcli.kernels.algebra import Sum
from kernelcli.kernels.parameters import (
    Parameter,
    Path,
    free_parameters,
    part_at,
    points_at,
    with_scales_from_data,
)
from kernelcli.kernels.statistics import DataStatistics
from kernelcli.models import LearnsHyperparameters, Model, optimises_kernel
from kernelcli.system.arrays import Floats, Matrix
from kernelcli.system.schema import LEARN, under

_RANGE = math.log(1e6)  # How far a hyperparameter may move from its start, in units of its step.
_FIRST_NOISE = 0.1
_SECOND_NOISE_SHARE = 1e-2
_LEAST_NOISE = 1e-8
# The leave-one-out loss often prefers a nearly flat kernel with next to no noise, which a model that keeps its own C or
# lambda would underfit. For such a model the noise stays above this share of a term's mean K(x,x).
_LEAST_NOISE_FOR_OWN_PENALTY = 0.3
# Under the likelihood, the noise takes smaller steps when there is a length scale for each column. Otherwise it falls
# to 0 before the useless columns have faded, and those columns then imitate the noise.
_NOISE_STEP = 0.2
# A length scale that is squared in the distance changes its column's weight twice as fast. The leave-one-out loss
# overfits unless its prior acts on that weight.
_SQUARED_SCALE_STEP = 0.5


class Hyperparameter(Struct, frozen=True):
    """The starting value of the noise or the amplitude, and whether the optimiser may change it."""

    value: float
    is_free: bool = False
    least: float = _LEAST_NOISE  # This applies only to the noise.


class SearchSpace:
    """The values that the optimiser searches over: the kernel's parameters, then the amplitude, then the noise.

    A point has the coordinate log(value / start) / step for each of them, so the start is the origin.
    """

    def __init__(
        self,
        kernel: Kernel,
        parameters: list[Parameter],
        amplitude: Hyperparameter,
        noise: Hyperparameter,
        objective: ObjectiveName = "likelihood",
    ) -> None:
        self.kernel = kernel
        self.parameters = parameters
        self.size = len(parameters) + 2
        self.is_free = np.array([True] * len(parameters) + [amplitude.is_free, noise.is_free])
        # Each pool lists the per-column length scales of one part of the kernel.
        self.pools: dict[Hashable, list[int]] = {}
        for number, parameter in enumerate(parameters):
            if parameter.is_pooled:
                self.pools.setdefault((parameter.path, parameter.key), []).append(number)
        self._least_noise = noise.least
        noise_start = max(noise.value, noise.least) if noise.is_free else noise.value
        self.starts = np.array([*(one.start for one in parameters), amplitude.value, noise_start])
        self.steps = np.array([*(one.step for one in parameters), 1.0, 1.0])
        if objective == "likelihood" and self.pools:
            self.steps[-1] = _NOISE_STEP
        for number, one in enumerate(parameters if objective == "loo" else []):
            if one.is_pooled and "distance" in part_at(kernel, one.path).reads:
                self.steps[number] *= _SQUARED_SCALE_STEP

    def values_at(self, point: Floats) -> list[float]:
        return (self.starts * np.exp(point * self.steps)).tolist()

    def start_at_low_noise(self, noise_found: float) -> Floats | None:
        """Return the origin with a much lower noise. Return None if the noise is fixed, or was found to be as low."""
        noise = self.starts[-1] * _SECOND_NOISE_SHARE
        if not self.is_free[-1] or not self.parameters or noise_found <= noise:
            return None
        return np.append(np.zeros(self.size - 1), math.log(_SECOND_NOISE_SHARE) / self.steps[-1])

    def offsets_in_pools(self, point: Floats) -> Floats:
        """Return each pooled coordinate less the mean of its pool, and 0 for every other coordinate."""
        offsets = np.zeros(self.size)
        for pool in self.pools.values():
            offsets[pool] = point[pool] - point[pool].mean()
        return offsets

    def bounds(self) -> Floats:
        """Return a row with the lower and upper bound of each coordinate. Both are 0 for a fixed value."""
        most = np.array([*(one.most for one in self.parameters), np.inf, np.inf])
        with np.errstate(divide="ignore"):
            upper = np.minimum(_RANGE, np.log(most / self.starts) / self.steps - 1e-12)
            lower = np.append(
                np.full(self.size - 1, -_RANGE), np.log(self._least_noise / self.starts[-1]) / self.steps[-1]
            )
            upper[-1] = (_RANGE - min(np.log(self.starts[-1]), 0)) / self.steps[-1]
        return np.where(self.is_free, [lower, upper], 0.0).T


def start_for_learn(
    kernel: Kernel,
    model: Model,
    x: Matrix,
    statistics: DataStatistics,
    mean_weight: float,
    objective: ObjectiveName,
) -> SearchSpace:
    """Return the search space of the values that are set to `learn`, with starts that suit the rows `x`."""
    with under("kernel"):
        kernel, parameters = free_parameters(kernel, statistics, also_given=optimises_kernel(model))
    amplitude = Hyperparameter(1.0)
    if not learns_own_scale(kernel, parameters):
        diagonal = float(kernel.diagonal(kernel.points(x)).mean())
        amplitude = Hyperparameter(1 / (diagonal or 1), is_free=True)
    # A row's noise variance is the noise divided by the row's weight.
    noise = Hyperparameter(_FIRST_NOISE * mean_weight, is_free=True)
    if isinstance(model, LearnsHyperparameters):
        amplitude = amplitude if model.amplitude is LEARN else Hyperparameter(model.amplitude or 1.0)
        noise = noise if model.noise is LEARN else Hyperparameter(model.noise, is_free=model.optimize)
    if limits_scale(model, objective):
        least = _LEAST_NOISE_FOR_OWN_PENALTY * mean_weight
        amplitude, noise = (
            Hyperparameter(amplitude.value),
            Hyperparameter(2 * least, is_free=True, least=least),
        )
        if learns_own_scale(kernel, parameters):
            parameters = [_at_most_unit_diagonal(one, kernel, statistics) for one in parameters]
    return SearchSpace(kernel, parameters, amplitude, noise, objective)


def limits_scale(model: Model, objective: ObjectiveName) -> bool:
    """Return whether the kernel's scale is limited in proportion to the noise."""
    return objective == "loo" and not model.learns and not isinstance(model, LearnsHyperparameters)


def _at_most_unit_diagonal(parameter: Parameter, kernel: Kernel, statistics: DataStatistics) -> Parameter:
    """Return the parameter with an upper limit at which its term's mean K(x,x) is 1, if it is an outer factor."""
    if (parameter.path, parameter.key) not in outer_factors(kernel):
        return parameter
    points = points_at(kernel, parameter.path, statistics.points)
    diagonal = float(part_at(kernel, parameter.path).diagonal(points).mean()) or 1.0
    return structs.replace(parameter, most=parameter.start / min(diagonal, 0.999))


def starts_for_optimize(kernel: Kernel, x: Matrix, noise: float) -> tuple[SearchSpace, SearchSpace]:
    """Return two search spaces for `model.optimize`: from the given values, and from the scale of the rows `x`."""
    statistics = DataStatistics(kernel.points(x), None, None, np.zeros(0, np.int64))
    given = free_parameters(kernel, statistics, also_given=True)
    rescaled = free_parameters(with_scales_from_data(*given, statistics), statistics, also_given=True)
    amplitude_and_noise = Hyperparameter(1.0), Hyperparameter(noise, is_free=True)
    return SearchSpace(*given, *amplitude_and_noise), SearchSpace(*rescaled, *amplitude_and_noise)


def outer_factors(kernel: Kernel) -> set[tuple[Path, str]]:
    """Return the path and key of each parameter that would scale the whole kernel if they all grew together."""
    terms = (
        [((at,), term) for at, term in enumerate(kernel.parts)] if isinstance(kernel, Sum) else [((), kernel)]
    )
    found = set()
    path: Path
    for path, term in terms:
        while term.name == "product":  # `learn * a * b` is a product whose first term has the factor.
            path, term = (*path, 0), term.parts[0]
        found.add((path, "value" if term.name == "constant" else "factor"))
    return found


def learns_own_scale(kernel: Kernel, parameters: list[Parameter]) -> bool:
    """Return whether the free parameters can scale the whole kernel, which makes a free amplitude redundant."""
    return outer_factors(kernel) <= {(one.path, one.key) for one in parameters}
