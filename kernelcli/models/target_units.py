"""Prediction intervals in the target's own units, for a model that may have been fitted to its logarithm."""

from msgspec import structs

from kernelcli.models import intervals
from kernelcli.models.outputs import Predictions
from kernelcli.models.trained import TrainedModel
from kernelcli.system.resources import Resources


def add_intervals(
    model: TrainedModel, predictions: Predictions, level: float | None, resources: Resources
) -> Predictions:
    """Return the predictions with intervals of this level, or unchanged if the level is None.

    The intervals are made on the model's scale. A rising function of their ends keeps their coverage.
    """
    if level is None or not model.logs_target:
        return intervals.add_intervals(model, predictions, level, resources)
    plain = structs.replace(model, logs_target=False)
    return intervals.add_intervals(plain, predictions.to_log(), level, resources).from_log()
