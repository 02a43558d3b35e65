"""Labels at the speed of float32 and with the outcome of float64, for scoring many rows."""

from collections.abc import Callable

import numpy as np

from kernelcli.arrays import Bools, Floats, Matrix
from kernelcli.kernels.points import Points
from kernelcli.models.base import Fit

_LEAST_ENTRIES = 500_000
_LARGEST_COEFFICIENTS = 1000
_FIRST_GAP, _WIDEST_GAP = 0.005, 0.1
_SAFETY = 10
_PROBED_ROWS = 24


def is_worth_trying(fit: Fit, rows: int) -> bool:
    """Large coefficients cancel, which float32 would not survive."""
    largest = np.linalg.norm(fit.coefficients, axis=0).max()
    return bool(rows * len(fit.support) >= _LEAST_ENTRIES and largest < _LARGEST_COEFFICIENTS)


def quick_decisions(fit: Fit, x: Matrix, decide: Callable[[Matrix, str], tuple[Floats, Points]]) -> Floats:
    """`decide(x, precision)` gives decision values, and the rows as it saw them.

    Rows whose label is not clear by a gap are decided again in float64. So are a spread of others and the one
    farthest out, which rounds worst; the gap then widens to many times the largest error that they show.
    """
    rough, points = decide(x, "float32")
    again = ~_is_clear(fit, rough, _FIRST_GAP)
    again[:: max(1, len(rough) // _PROBED_ROWS)] = again[points.half_norms.argmax()] = True
    rows = np.flatnonzero(again)
    true = decide(x[rows], "float64")[0]
    gap = _SAFETY * float(np.abs(true - rough[rows]).max())
    rough[rows] = true
    if not gap <= _FIRST_GAP:
        rows = np.flatnonzero(~again & ~_is_clear(fit, rough, gap if gap < _WIDEST_GAP else np.inf))
        rough[rows] = decide(x[rows], "float64")[0] if len(rows) else 0
    return rough


def _is_clear(fit: Fit, decision: Floats, gap: float) -> Bools:
    """Whether one class beats every other by more than the gap."""
    clear = np.abs(decision[:, 0]) > gap
    if fit.n_classes > 2:
        # A class's outputs are its rivals in order, and it is the positive side against those before it.
        above, below = gap < decision.T, -gap > decision.T
        wins = [
            above[rivals[:code]].all(axis=0) & below[rivals[code:]].all(axis=0)
            for code, rivals in enumerate(fit.block_outputs)
        ]
        clear = np.logical_or.reduce(wins)
    return clear & np.isfinite(decision.sum(axis=1))
