"""Preconditioned conjugate gradients."""

from collections.abc import Callable

import numpy as np

from kernelcli.arrays import Floats

Operator = Callable[[Floats], Floats]


def conjugate_gradients(
    times: Operator, right: Floats, precondition: Operator, tolerance: float, max_steps: int
) -> tuple[Floats, int, float]:
    """Solve A·x = right. Returns x, the steps taken, and the residual as a share of where it began.

    Residuals are measured in the preconditioner's norm.
    """
    x, residual = np.zeros_like(right), right.copy()
    direction = precondition(residual)
    first = size = float(np.vdot(residual, direction))
    steps = 0
    while steps < max_steps and size > tolerance * tolerance * first:
        response = times(direction)
        if not (curvature := float(np.vdot(direction, response))) > 0:
            break
        x += size / curvature * direction
        residual = residual - size / curvature * response
        eased = precondition(residual)
        last, size, steps = size, float(np.vdot(residual, eased)), steps + 1
        direction = eased + size / last * direction
    return x, steps, (max(size, 0) / first) ** 0.5 if first > 0 else 0.0
