"""The errors that check a Gaussian process's intervals, where its rows are in groups or in time order.

Leaving out one row at a time would flatter it there, since the row's own group or its neighbours in time stay in.
"""

import numpy as np
from msgspec import structs

from kernelcli.config import Config
from kernelcli.errors import collect_warnings
from kernelcli.experiment.fitting import fit_model
from kernelcli.experiment.preparation import Prepared
from kernelcli.models import TrainedModel
from kernelcli.models.dense.gp import LEFT_OUT_ROWS, Gp, Posterior
from kernelcli.resources import Resources

_FOLDS = 5


def with_held_out_errors(
    model: TrainedModel, config: Config, prepared: Prepared, resources: Resources
) -> TrainedModel:
    """Fit the process again on inner folds, with the same kernel and noise, and keep its standardised errors."""
    rows = prepared.dataset
    splitter = config.splitter(rows)
    posterior = model.fit.details
    if splitter.has_independent_rows or not model.has_own_intervals:
        return model
    assert isinstance(model.machine, Gp) and isinstance(posterior, Posterior) and rows.y is not None
    process = structs.replace(model.machine, noise=posterior.noise, optimize=False)
    settled = structs.replace(config, model=process)
    errors = []
    sample = splitter.sample(np.flatnonzero(prepared.weights), LEFT_OUT_ROWS)
    for train, held_out in splitter.folds(sample, _FOLDS):
        some = Prepared(
            rows.take(train), prepared.preprocessor, prepared.x[train], prepared.weights[train], model.kernel
        )
        with collect_warnings():  # The whole fit has given them already.
            inner = fit_model(settled, some, resources)
        found = inner.predict_rows(prepared.x[held_out], resources, std=True)
        assert found.std is not None
        deviations = process.observation_deviation(inner.fit, found.std, prepared.weights[held_out])
        errors.append(np.abs(rows.y[held_out] - found.values) / deviations.clip(np.finfo(float).tiny ** 0.5))
    if not errors:
        return model
    details = structs.replace(posterior, left_out_errors=np.concatenate(errors))
    return structs.replace(model, fit=structs.replace(model.fit, details=details))
