"""A whole matrix of kernel values, filled on threads a strip at a time."""

from collections.abc import Callable

import numpy as np

from kernelcli.arrays import Floats
from kernelcli.kernels.pairs import Pairs
from kernelcli.kernels.points import Points
from kernelcli.resources import Resources

_ROWS_A_STRIP = 256


def in_strips(evaluate: Callable[[Pairs], Floats], left: Points, right: Points | None) -> Floats:
    """With no `right`, the matrix is symmetric: it is computed below its diagonal, and mirrored."""
    across = left if right is None else right
    out = np.empty((len(left), len(across)))

    def fill(start: int, share: Resources) -> None:
        span = slice(start, start + _ROWS_A_STRIP)
        first = start if right is None else 0
        with np.errstate(all="ignore"):
            values = evaluate(Pairs(left[first:], across[span]))
        if right is None:
            out[span, first:] = values.T
        out[first:, span] = values

    Resources().map(fill, range(0, len(across), _ROWS_A_STRIP))
    return out
