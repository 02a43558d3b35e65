"""Fitting a kernel's parameters, and a noise, by maximising a Gaussian process's marginal likelihood."""

import math
from collections.abc import Hashable
from contextlib import nullcontext
from typing import Any

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Floats, Matrix
from kernelcli.errors import InputError
from kernelcli.gram.tiles import slices
from kernelcli.kernels import Kernel
from kernelcli.kernels.pairs import RecallingPairs
from kernelcli.kernels.parameters import Parameter, Slopes, with_values
from kernelcli.models.fit import SolverReport
from kernelcli.resources import Resources, single_threaded_blas
from kernelcli.solvers.budget import Progress, no_progress
from kernelcli.solvers.linear.dense import Cholesky, cholesky_with_jitter

_RANGE = math.log(1e6)  # How far a parameter may move from its start, in its steps.
_LEAST_NOISE = 1e-8
_PRIOR_DEVIATION = 1.5  # Of learned log length scales about their mean.
# Beside many scales. A freer noise falls to 0 before useless columns have faded, and they then imitate it.
_NOISE_STEP = 0.2
_TILE_ROWS = 200
_RECALLED_UP_TO_ROWS = 1500  # Past this, tiles are computed again for the gradient, and not kept.
_RECALLED_COPIES = 3  # Whole matrices' worth of kept tiles, for each part of the kernel.
_THREADED_FROM_ROWS = 1500
_FAILED_COST = 1e12  # Of a trial step that overflows, so that the line search backs off.
_FLAT_GRADIENT = 1e-2

THOROUGH = {"maxiter": 500, "maxcor": 30, "gtol": 1e-6}
# For many scales: those that are still creeping toward "irrelevant" by then change no prediction.
BRISK = {"maxiter": 100, "maxcor": 30, "gtol": 1e-4, "ftol": 1e-5}
CAREFUL = BRISK | {"gtol": 1e-5, "ftol": 1e-6}  # For a few parameters, of which a forecast may hang on each.


def log_likelihood(factor: Cholesky, targets: Floats, solved: Floats) -> float:
    """Of each column of `targets`, independently."""
    outputs = targets.size // len(targets)
    normaliser = np.log(factor.pivots).sum() + len(targets) * math.log(2 * math.pi)
    return float(-(np.vdot(targets, solved) + outputs * normaliser) / 2)


class Level(Struct, frozen=True):
    """The noise, or the factor on the whole kernel."""

    value: float
    is_free: bool = False


class Optimum(Struct, frozen=True, kw_only=True):
    kernel: Kernel
    values: list[float]  # Of the parameters.
    amplitude: float
    noise: float
    log_likelihood: float
    report: SolverReport
    # For each parameter, and then for the amplitude and the noise.
    on_bound: list[bool]
    moved: list[bool]


class Likelihood:
    """The covariance is amplitude·K + noise/weight. An optimiser's point holds logarithms, less their starts."""

    def __init__(
        self,
        kernel: Kernel,
        parameters: list[Parameter],
        x: Matrix,
        targets: Floats,
        weights: Floats,
        resources: Resources,
        amplitude: Level,
        noise: Level,
    ) -> None:
        self._kernel = kernel
        self._parameters = parameters
        self._targets = targets.reshape(len(targets), -1)
        self._weights = weights
        self._resources = resources
        self._is_free = np.array([True] * len(parameters) + [amplitude.is_free, noise.is_free])
        noise_start = max(noise.value, _LEAST_NOISE) if noise.is_free else noise.value
        self._starts = np.array([*(one.start for one in parameters), amplitude.value, noise_start])
        noise_step = _NOISE_STEP if any(one.is_pooled for one in parameters) else 1.0
        self._steps = np.array([*(one.step for one in parameters), 1.0, noise_step])
        self._slopes = Slopes(parameters)
        self._points = kernel.points(x)
        pieces = slices(len(targets), _TILE_ROWS)
        self._tiles = [(down, across) for at, down in enumerate(pieces) for across in pieces[at:]]
        # One for every step, since fresh memory is slow to touch.
        self._matrix = np.zeros((len(targets), len(targets)))
        recalled_bytes = self._matrix.nbytes * (1 + _RECALLED_COPIES * sum(1 for _ in kernel.walk()))
        self._recalls = len(targets) <= _RECALLED_UP_TO_ROWS and recalled_bytes <= resources.memory
        self._fixed = frozenset(self._slopes.fixed_parts(kernel)) if self._recalls else frozenset()
        self._fixed_values: list[dict[Hashable, Floats]] = [{} for _ in self._tiles]
        pools: dict[Hashable, list[int]] = {}
        for number, parameter in enumerate(parameters):
            if parameter.is_pooled:
                pools.setdefault((parameter.path, parameter.key), []).append(number)
        self._pools = list(pools.values())

    @property
    def size(self) -> int:
        return len(self._starts)

    def _values(self, point: Floats) -> Floats:
        return self._starts * np.exp(point * self._steps)

    @np.errstate(all="ignore")
    def at(self, point: Floats) -> tuple[float, Floats]:
        """The log likelihood and its gradient.

        With a = K⁻¹y and W = aaᵀ − K⁻¹, each derivative is ½⟨W, ∂K⟩. Only tiles of the upper triangle are formed.
        """
        *values, amplitude, noise = self._values(point).tolist()
        kernel = with_values(self._kernel, self._parameters, values)
        points = self._points.for_another_kernel()
        count, outputs = self._targets.shape
        recalled: dict[int, RecallingPairs] = {}

        def pairs_of(tile: int) -> RecallingPairs:
            if (pairs := recalled.get(tile)) is None:
                down, across = self._tiles[tile]
                pairs = RecallingPairs(points[down], points[across], self._fixed, self._fixed_values[tile])
            return recalled.setdefault(tile, pairs) if self._recalls else pairs

        def upper_triangle() -> Floats:
            matrix = self._matrix
            for tile, place in enumerate(self._tiles):
                np.multiply(kernel.finite(kernel.evaluate(pairs_of(tile))), amplitude, out=matrix[place])
            return matrix

        variances = noise / self._weights
        with self._resources.blas() if count >= _THREADED_FROM_ROWS else nullcontext():
            factor, _ = cholesky_with_jitter(upper_triangle, variances)
            solved = factor.solve(self._targets)
            likelihood = log_likelihood(factor, self._targets, solved)
            inverse = factor.upper_of_inverse()

        slopes = np.zeros(self.size)
        for tile, (down, across) in enumerate(self._tiles if self._parameters else []):
            block = inverse[down, across]
            if down == across:
                block = np.triu(block) + np.triu(block, 1).T
            weights = solved[down] @ solved[across].T - outputs * block
            weights *= amplitude * (1 if down == across else 2)
            self._slopes.add(kernel, pairs_of(tile), weights, slopes)
        slopes[-1] = (np.square(solved).sum(axis=1) - outputs * inverse.diagonal()) @ variances
        # ⟨W, covariance⟩ is known without the matrix, and the noise's part of it is not the amplitude's.
        slopes[-2] = np.vdot(self._targets, solved) - outputs * count - slopes[-1]
        return likelihood, slopes * self._steps * self._is_free / 2

    def _prior(self, point: Floats) -> tuple[float, Floats]:
        gaps = np.zeros(self.size)
        for pool in self._pools:
            gaps[pool] = point[pool] - point[pool].mean()
        return -float(gaps @ gaps) / (2 * _PRIOR_DEVIATION**2), -gaps / _PRIOR_DEVIATION**2

    def _bounds(self) -> Floats:
        most = np.array([*(one.most for one in self._parameters), np.inf, np.inf])
        with np.errstate(divide="ignore"):
            upper = np.minimum(_RANGE, np.log(most / self._starts) / self._steps - 1e-12)
            lower = np.append(
                np.full(self.size - 1, -_RANGE), np.log(_LEAST_NOISE / self._starts[-1]) / self._steps[-1]
            )
            upper[-1] = (_RANGE - min(np.log(self._starts[-1]), 0)) / self._steps[-1]
        return np.where(self._is_free, [lower, upper], 0.0).T

    def maximised(self, options: dict[str, Any], progress: Progress = no_progress) -> Optimum:
        """By L-BFGS, so at a local maximum."""
        from scipy.optimize import minimize

        evaluations = 0

        def cost(point: Floats) -> tuple[float, Floats]:
            nonlocal evaluations
            evaluations += 1
            progress(1 - 0.95**evaluations)  # A guess: their number is not known.
            self._resources.check_cancelled()
            try:
                likelihood, gradient = self.at(point)
            except (InputError, np.linalg.LinAlgError):
                if evaluations == 1:
                    raise
                return _FAILED_COST, np.zeros(self.size)
            prior, pull = self._prior(point)
            return -(likelihood + prior) / self._targets.size, -(gradient + pull) / self._targets.size

        bounds = self._bounds()
        with single_threaded_blas():
            found = minimize(
                cost, np.zeros(self.size), jac=True, method="L-BFGS-B", bounds=bounds, options=options
            )
        report = SolverReport(iterations=int(found.get("nit", 0)))
        on_bound = np.isclose(found.x[:, None], bounds).any(axis=1)
        # Rounding often ends the last line search early, at a point that is flat all the same.
        if not found.success and np.abs(found.jac[~on_bound]).max(initial=0) >= _FLAT_GRADIENT:
            report.status = "max_iterations" if found.nit >= options["maxiter"] else "stalled"
        *values, amplitude, noise = self._values(found.x).tolist()
        return Optimum(
            kernel=with_values(self._kernel, self._parameters, values),
            values=values,
            amplitude=amplitude,
            noise=noise,
            log_likelihood=-found.fun * self._targets.size - self._prior(found.x)[0],
            report=report,
            on_bound=(on_bound & self._is_free).tolist(),
            moved=(np.abs(found.x) > 1e-4).tolist(),
        )
