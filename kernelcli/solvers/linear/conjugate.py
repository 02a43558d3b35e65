"""Preconditioned conjugate gradients."""

import math
import time
from collections.abc import Callable

import numpy as np

from kernelcli.arrays import Floats
from kernelcli.resources import check_deadline

Operator = Callable[[Floats], Floats]


def conjugate_gradients(
    times: Operator,
    right: Floats,
    precondition: Operator,
    tolerance: float,
    max_steps: int,
    deadline: float = math.inf,
) -> tuple[Floats, int, float]:
    """Solve A·x = right. Returns x, the steps taken, and the residual as a share of where it began.

    Residuals are measured in the preconditioner's norm. It takes no step after `deadline`, on time.monotonic().
    """
    x = np.zeros_like(right)
    residual = right.copy()
    direction = precondition(residual)
    first_square = square = float(np.vdot(residual, direction))
    steps = 0
    while (
        steps < max_steps and square > tolerance * tolerance * first_square and time.monotonic() <= deadline
    ):
        check_deadline()
        response = times(direction)
        if not (curvature := float(np.vdot(direction, response))) > 0:
            break
        length = square / curvature
        x += length * direction
        residual = residual - length * response
        preconditioned = precondition(residual)
        last_square = square
        square = float(np.vdot(residual, preconditioned))
        direction = preconditioned + square / last_square * direction
        steps += 1
    return x, steps, (max(square, 0) / first_square) ** 0.5 if first_square > 0 else 0.0
