"""Prediction intervals: a Gaussian process's own, and otherwise from the residuals of held-out rows."""

import math

import numpy as np
from msgspec import structs

from kernelcli.arrays import Floats
from kernelcli.errors import InputError, warn
from kernelcli.models.outputs import Predictions

_STANDARD_ERRORS = 3


def residual_reach(residuals: Floats, level: float) -> float | None:
    """The ⌈(n + 1)·level⌉-th smallest of n absolute residuals, as in conformal prediction; None if n is too few."""
    rank = math.ceil(round((len(residuals) + 1) * level, 9))
    return float(np.partition(residuals, rank - 1)[rank - 1]) if 0 < rank <= len(residuals) else None


def residuals_needed(level: float) -> int:
    return math.ceil(round(level / (1 - level), 9))


def too_few_residuals(count: int, level: float) -> InputError:
    needed = residuals_needed(level)
    problem = f"an interval of {level:g} needs {needed:,} held-out rows, and the folds have {count:,}"
    return InputError(f"{problem}; ask for a lower level, or train on more rows")


def falls_short(coverage: float, level: float, count: int) -> bool:
    """By more than chance would explain in `count` rows."""
    return coverage < level - _STANDARD_ERRORS * math.sqrt(level * (1 - level) / count)


def normal_quantile(level: float) -> float:
    from statistics import NormalDist

    return -NormalDist().inv_cdf((1 - level) / 2)


def needed_widening(level: float, left_out: Floats | None) -> float:
    """1; unless the absolute standardised residuals of rows `left_out` show the normal quantile to be too small."""
    if left_out is None:
        warn(
            "this model file has no leave-one-out errors to check its intervals by, so they may be too narrow; "
            "train it again"
        )
        return 1.0
    quantile = normal_quantile(level)
    if not falls_short(float(np.mean(left_out <= quantile)), level, len(left_out)):
        return 1.0
    warn(
        "the process's own intervals miss too many training rows when those are left out, so they are widened to "
        "fit; its noise or kernel does not suit the data"
    )
    return (residual_reach(left_out, level) or float(left_out.max())) / quantile


def with_reach(predictions: Predictions, reach: Floats | float) -> Predictions:
    return structs.replace(predictions, lower=predictions.values - reach, upper=predictions.values + reach)
