"""Prediction intervals for regression.

A model that predicts a standard deviation has intervals of its own, which are widened if they miss too many left-out
training rows. Any other model's intervals come from its residuals on held-out folds, as in conformal prediction.
If the errors of either kind vary with the prediction, the model has a `Spread`, and its intervals vary with them.
"""

import math

import numpy as np
from msgspec import structs

from kernelcli.matrices.tiled import Gram
from kernelcli.models.abilities import PredictsDeviation
from kernelcli.models.outputs import Predictions
from kernelcli.models.spread import Spread, fit_spread
from kernelcli.models.trained import TrainedModel
from kernelcli.system.arrays import Floats
from kernelcli.system.errors import InputError, warn
from kernelcli.system.resources import Resources

_STANDARD_ERRORS = 3


def check_interval(model: TrainedModel, level: float | None) -> None:
    """Raise an InputError if a level is given and the model cannot give intervals of that level."""
    if level is None:
        return
    if model.classes is not None or not model.spec.all_metrics:
        raise InputError(
            f"intervals apply to regression targets, and this {model.spec.name} model does not predict one"
        )
    if model.has_own_intervals:
        return
    if model.residuals is None:
        raise InputError(
            "this model has no intervals, since they come from its errors on held-out folds; "
            "train it again with --cv 5, or with --interval"
        )
    if residual_half_width(model.residuals, level) is None:
        raise InputError(
            f"an interval of {level:g} needs {residuals_needed(level):,} held-out rows, and the folds have "
            f"{len(model.residuals):,}; ask for a lower level, or train on more rows"
        )


def add_intervals(
    model: TrainedModel, predictions: Predictions, level: float | None, resources: Resources
) -> Predictions:
    """Return the predictions with intervals of this level, or unchanged if the level is None.

    The level must have passed `check_interval`, and the predictions must have been made with `std=True`.
    """
    if level is None:
        return predictions
    half_width = local_half_width(model.spread, predictions.values, level)
    if isinstance(model.spec, PredictsDeviation) and predictions.std is not None:
        if half_width is None:
            half_width = _normal_quantile(level) * widening_factor(model, level, resources)
        half_width = half_width * model.spec.observation_deviation(model.fit, predictions.std)
    elif half_width is None:
        assert model.residuals is not None and not model.has_own_intervals
        half_width = residual_half_width(model.residuals, level) or 0.0
    return with_half_width(predictions, half_width, model.stops_at_zero)


def local_half_width(spread: Spread | None, values: Floats, level: float) -> Floats | float | None:
    """Return the half-width at each predicted value, or None if there is no spread or it has too few errors."""
    if spread is None or (quantile := residual_half_width(spread.scaled_errors, level)) is None:
        return None
    return quantile * spread.at(values)


def with_own_spread(model: TrainedModel, resources: Resources) -> TrainedModel:
    """Return a newly fitted model with the spread of its leave-one-out errors, if it has intervals of its own."""
    if not (isinstance(model.spec, PredictsDeviation) and model.has_own_intervals):
        return model
    errors, predictions = model.spec.left_out_errors(model.fit, Gram(model.kernel, model.vectors), resources)
    if errors is None or predictions is None:
        return model
    return structs.replace(model, spread=fit_spread(predictions, errors))


def follows_spread(model: TrainedModel, level: float) -> bool:
    """Return whether the model's intervals of this level are scaled by a spread."""
    return model.spread is not None and len(model.spread.scaled_errors) >= residuals_needed(level)


def widening_factor(model: TrainedModel, level: float, resources: Resources) -> float:
    """Return the factor by which a model's own intervals must be widened to cover its left-out training rows.

    The factor is 1 if they already cover enough of those rows, if the model has no intervals of its own, or if
    a spread sets their width.
    """
    if not (isinstance(model.spec, PredictsDeviation) and model.has_own_intervals) or follows_spread(
        model, level
    ):
        return 1.0
    errors, _ = model.spec.left_out_errors(model.fit, Gram(model.kernel, model.vectors), resources)
    if errors is None:
        warn(
            "this model file has no leave-one-out errors to check its intervals by, so they may be too narrow; "
            "train it again"
        )
        return 1.0
    quantile = _normal_quantile(level)
    if not is_coverage_too_low(float(np.mean(errors <= quantile)), level, len(errors)):
        return 1.0
    warn(
        "the process's own intervals miss too many training rows when those are left out, so they are widened to "
        "fit; its noise or kernel does not suit the data"
    )
    return (residual_half_width(errors, level) or float(errors.max())) / quantile


def residual_half_width(residuals: Floats, level: float) -> float | None:
    """Return the ⌈(n + 1)·level⌉-th smallest of n absolute residuals, or None if there are too few."""
    rank = math.ceil(round((len(residuals) + 1) * level, 9))
    return float(np.partition(residuals, rank - 1)[rank - 1]) if 0 < rank <= len(residuals) else None


def residuals_needed(level: float) -> int:
    """Return the fewest residuals from which an interval of this level can be made."""
    return math.ceil(round(level / (1 - level), 9))


def is_coverage_too_low(coverage: float, level: float, count: int) -> bool:
    """Return whether the coverage of `count` rows is further below the level than chance would explain."""
    return coverage < level - _STANDARD_ERRORS * math.sqrt(level * (1 - level) / count)


def _normal_quantile(level: float) -> float:
    from statistics import NormalDist

    return -NormalDist().inv_cdf((1 - level) / 2)


def with_half_width(predictions: Predictions, half_width: Floats | float, stops_at_zero: bool) -> Predictions:
    """Return the predictions with intervals that extend this far to either side of each value.

    With `stops_at_zero` no interval extends below 0, unless its prediction is itself negative.
    """
    values = predictions.values
    lower = values - half_width
    if stops_at_zero:
        lower = np.where(values < 0, lower, lower.clip(0))
    return structs.replace(predictions, lower=lower, upper=values + half_width)
