"""Ridge regression on explicit features."""

import numpy as np

from kernelcli.arrays import Floats
from kernelcli.solvers.budget import Progress
from kernelcli.solvers.linear.conjugate import conjugate_gradients
from kernelcli.solvers.linear.features import Features
from kernelcli.solvers.linear.preconditioner import adjoint, penalised, sampled_inverse

TOLERANCE = 1e-6
MOST_STEPS = 300
_SAMPLED_ROWS_EACH = 40
_USUAL_STEPS = 5  # More than the normal equations need.


def solve_ridge(
    phi: Features, targets: Floats, weights: Floats, ridge: float, intercept: bool, progress: Progress
) -> tuple[Floats, int, float]:
    """w with the intercept as its last row, the steps taken, and the relative residual.

    The normal equations of a sample precondition conjugate gradients on all rows. Where it is quicker to sum
    them over all rows, that is the sample, and a step or two only confirms the answer.
    """
    rows, columns = phi.shape
    sample = _SAMPLED_ROWS_EACH * columns
    cost_of_steps = _USUAL_STEPS * rows * (phi.entry_cost + 2 * targets.shape[1])
    if (rows - sample) * columns / 2 < cost_of_steps:
        sample = rows
    inverse = sampled_inverse(phi, weights, ridge, sample, intercept=intercept)
    # Taking the mean out first puts the tolerance on what varies.
    offset = np.average(targets, axis=0, weights=weights) * intercept
    steps = 0

    def pinned(w: Floats) -> Floats:
        """With the intercept held at 0 if there is none."""
        return w if intercept else penalised(w)

    def times(w: Floats) -> Floats:
        nonlocal steps
        steps += 1
        progress(1 - 0.75**steps)  # A guess: the number of steps is not known.
        return pinned(phi.normal_times(w, weights)) + ridge * penalised(w)

    right = pinned(adjoint(phi, (targets - offset) * weights[:, None]))
    w, steps, residual = conjugate_gradients(times, right, inverse, TOLERANCE, MOST_STEPS)
    w[-1] += offset
    return w, steps, residual
