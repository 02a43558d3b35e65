"""Labels at the speed of float32 and with the outcome of float64, for scoring many rows."""

from collections.abc import Callable

import numpy as np

from kernelcli.arrays import Bools, Floats, Matrix
from kernelcli.kernels.points import Points
from kernelcli.models.base import Fit
from kernelcli.models.multiclass import tally

LEAST_ENTRIES = 500_000
_DOUBTFUL = 0.01
_SAFETY = 20
_PROBED_ROWS = 24


def quick_decisions(fit: Fit, x: Matrix, decide: Callable[[Matrix, str], tuple[Floats, Points]]) -> Floats:
    """`decide(x, precision)` gives decision values, and the rows as it saw them.

    Rows whose label is not clear by a wide gap are decided again in float64. So are a spread of others and
    those farthest out, which round worst; if any moves by more than a small part of that gap, all are.
    """
    rough, points = decide(x, "float32")
    again = ~_is_clear(fit, rough)
    again[:: max(1, len(rough) // _PROBED_ROWS)] = again[points.half_norms.argmax()] = True
    rows = np.flatnonzero(again)
    true = decide(x[rows], "float64")[0]
    if not np.abs(true - rough[rows]).max() < _DOUBTFUL / _SAFETY:
        return decide(x, "float64")[0]
    rough[rows] = true
    return rough


def _is_clear(fit: Fit, decision: Floats) -> Bools:
    """Whether one class beats every other by more than the gap."""
    finite = np.isfinite(decision).all(axis=1)
    if fit.n_classes == 2:
        return finite & (np.abs(decision[:, 0]) > _DOUBTFUL)
    # A class's outputs are its rivals in order, and it is the positive side against those before it.
    winner, rivals = tally(decision, fit.n_classes)[0].argmax(axis=1), np.arange(fit.n_classes - 1)
    leads = np.take_along_axis(decision, fit.block_outputs[winner], axis=1) * np.where(
        rivals < winner[:, None], 1, -1
    )
    return finite & (leads.min(axis=1) > _DOUBTFUL)
