"""`model.optimize`, which adjusts the noise and the given parameters of a Gaussian process by marginal likelihood."""

from contextlib import suppress

import numpy as np
from msgspec import structs

from kernelcli.config.learning import LIKELIHOOD_ROWS
from kernelcli.kernels import Kernel
from kernelcli.learning import likelihood, optimiser, starts
from kernelcli.learning.sample import Sample
from kernelcli.models import LearnsHyperparameters, Model, SolverReport, Training
from kernelcli.models.dense.base import factoring
from kernelcli.system.errors import InputError, warn


def optimise_model(
    model: LearnsHyperparameters, training: Training, on_sample: bool
) -> tuple[Model, Kernel, float, SolverReport]:
    """Carry out `model.optimize`, and return the model and kernel to fit, the standardised noise, and a report.

    The search starts from the given values. A second search starts from the data's own scale if that is the better
    start, or if the first search left a parameter unmoved. `on_sample` limits both to a sample of the rows,
    as does a lack of memory.
    """
    targets, mean, unit, noise = model.standardise(training)
    if not on_sample and model.bytes_to_factor(len(targets)) > training.resources.memory:
        on_sample = True
        warn(
            f"model.optimize uses a sample of {LIKELIHOOD_ROWS:,} rows, since all of them would need more --memory"
        )
    if on_sample:
        training = training.restricted_to(training.splitter.sample(training.rows, LIKELIHOOD_ROWS))
        targets = (training.y[training.rows] - mean) / unit
    x = training.gram.x[training.rows]
    resources = training.resources
    data = Sample(x, targets[:, None], training.weights[training.rows]), resources
    with factoring(model, training):
        given, rescaled = starts.starts_for_optimize(training.gram.kernel, x, noise)
        first = likelihood.Likelihood(given, *data)
        found = optimiser.maximise(first, optimiser.THOROUGH, resources, training.progress)
        if rescaled.kernel != training.gram.kernel:
            second = likelihood.Likelihood(rescaled, *data)
            origin = np.zeros(given.size)
            with suppress(InputError, np.linalg.LinAlgError):
                if not all(found.moved[:-2]) or second.at(origin)[0] > first.at(origin)[0]:
                    other = optimiser.maximise(second, optimiser.THOROUGH, resources)
                    found = max(found, other, key=lambda optimum: optimum.objective)
    fitted = structs.replace(model, noise=found.noise * (model.amplitude or 1), optimize=False)
    return fitted, found.kernel, found.noise, found.report
