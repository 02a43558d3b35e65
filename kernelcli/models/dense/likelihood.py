"""Fitting a Gaussian process's noise and kernel by maximising the marginal likelihood."""

import math

import numpy as np

from kernelcli.arrays import Floats, Matrix
from kernelcli.errors import InputError
from kernelcli.gram.tiled import Gram
from kernelcli.gram.tiles import slices
from kernelcli.kernels import Kernel
from kernelcli.kernels.pairs import RecallingPairs
from kernelcli.kernels.parameters import tunable_values, with_values
from kernelcli.models.base import Training
from kernelcli.models.fit import SolverReport
from kernelcli.solvers.linear.dense import Cholesky, cholesky_with_jitter

_STEPS = 500
_RANGE = math.log(1e6)  # How far a parameter may move from its start.
_LEAST_NOISE = 1e-8
_DIFFERENCE_STEP = 1e-5
_TILE_ROWS = 160
_FAILED_COST = 1e12  # Of a trial step that overflows, so that the line search backs off.
_FLAT_GRADIENT = 1e-2
_LBFGS_OPTIONS = {"maxiter": _STEPS, "maxcor": 30, "gtol": 1e-6}


def log_likelihood(factor: Cholesky, targets: Floats, solved: Floats) -> float:
    return float(-(targets @ solved + np.log(factor.pivots).sum() + len(targets) * math.log(2 * math.pi)) / 2)


@np.errstate(all="ignore")
def _differences(kernels: list[tuple[Kernel, Kernel]], x: Matrix, weights: Floats) -> Floats:
    """⟨weights, K₊ − K₋⟩ for each pair of kernels, over the lower triangle in tiles that they all share."""
    sums = np.zeros(len(kernels))
    if not kernels:
        return sums
    points = kernels[0][0].points(x)
    pieces = slices(len(weights), _TILE_ROWS)
    for at, down in enumerate(pieces):
        for across in pieces[: at + 1]:
            pairs = RecallingPairs(points[down], points[across])
            tile = weights[down, across] * (1 if down == across else 2)
            sums += [np.vdot(tile, above.evaluate(pairs) - below.evaluate(pairs)) for above, below in kernels]
    return sums


def maximise(training: Training, targets: Floats, noise: float) -> tuple[Kernel, float, SolverReport]:
    """L-BFGS on the logarithms, from the values given; so it finds a local maximum.

    ∂K/∂θ is taken by central differences, so that any kernel works with no derivative of its own.
    """
    from scipy.optimize import minimize

    gram = training.gram
    rows = training.rows
    noise_factors = 1 / training.weights[rows]
    start = np.log([*tunable_values(gram.kernel), max(noise, _LEAST_NOISE)])
    evaluations = 0

    def kernel_at(logs: Floats) -> Kernel:
        return with_values(gram.kernel, np.exp(logs[:-1]).tolist())

    def matrix_at(logs: Floats) -> Floats:
        return Gram(kernel_at(logs), gram.x).whole(rows, training.resources)

    def cost(logs: Floats) -> tuple[float, Floats]:
        nonlocal evaluations
        evaluations += 1
        training.progress(1 - 0.97**evaluations)  # A guess: their number is not known.
        variances = math.exp(logs[-1]) * noise_factors
        try:
            factor, _ = cholesky_with_jitter(lambda: matrix_at(logs), variances)
            solved = factor.solve(targets)
            sensitivity = np.outer(solved, solved) - factor.inverse()  # 2·∂(log likelihood)/∂K
            steps = _DIFFERENCE_STEP * np.eye(len(logs))[:-1]
            neighbours = [(kernel_at(logs + step), kernel_at(logs - step)) for step in steps]
            slopes = _differences(neighbours, gram.x[rows], sensitivity) / (2 * _DIFFERENCE_STEP)
        except (InputError, np.linalg.LinAlgError):
            return _FAILED_COST, np.zeros(len(logs))
        gradient = np.array([*slopes, sensitivity.diagonal() @ variances]) / 2
        return -log_likelihood(factor, targets, solved) / len(rows), -gradient / len(rows)

    bounds = [(value - _RANGE, value + _RANGE) for value in start[:-1]]
    bounds.append((math.log(_LEAST_NOISE), max(start[-1], 0) + _RANGE))
    found = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=_LBFGS_OPTIONS)
    report = SolverReport(iterations=int(found.nit))
    # Rounding often ends the last line search early, at a point that is flat all the same.
    at_bound = np.isclose(found.x[:, None], bounds).any(axis=1)
    is_flat = np.abs(found.jac[~at_bound]).max(initial=0) < _FLAT_GRADIENT
    if not found.success and not is_flat:
        report.status = "max_iterations" if found.nit >= _STEPS else "stalled"
    return kernel_at(found.x), math.exp(found.x[-1]), report
