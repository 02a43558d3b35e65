"""Prediction intervals: a Gaussian process's own, and otherwise from the residuals of held-out rows."""

import math

import numpy as np
from msgspec import structs

from kernelcli.arrays import Floats
from kernelcli.errors import InputError
from kernelcli.models.outputs import Predictions


def residual_reach(residuals: Floats, level: float) -> float | None:
    """The ⌈(n + 1)·level⌉-th smallest of n absolute residuals, as in conformal prediction; None if n is too few."""
    rank = math.ceil(round((len(residuals) + 1) * level, 9))
    return float(np.partition(residuals, rank - 1)[rank - 1]) if 0 < rank <= len(residuals) else None


def too_few_residuals(count: int, level: float) -> InputError:
    needed = math.ceil(round(level / (1 - level), 9))
    problem = f"an interval of {level:g} needs {needed:,} held-out rows, and the folds have {count:,}"
    return InputError(f"{problem}; ask for a lower level, or train on more rows")


def normal_reach(std: Floats, noise_variance: float, level: float) -> Floats:
    """For a new observation, which has the noise on top of the function's own deviation."""
    from statistics import NormalDist

    return -NormalDist().inv_cdf((1 - level) / 2) * np.sqrt(std * std + noise_variance)


def with_reach(predictions: Predictions, reach: Floats | float) -> Predictions:
    return structs.replace(predictions, lower=predictions.values - reach, upper=predictions.values + reach)
