"""One fit: from prepared rows to a finished model, exactly or through an approximation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import structs

from kernelcli.approx import Approximation
from kernelcli.approx.low_rank import LowRankGram
from kernelcli.arrays import Matrix
from kernelcli.config import Config
from kernelcli.experiment.preparation import Prepared
from kernelcli.gram.blocks import Gram
from kernelcli.gram.cache import exact_gram
from kernelcli.gram.factored import is_large_and_linear, linear_gram
from kernelcli.gram.on_device import DeviceGram
from kernelcli.kernels import Kernel
from kernelcli.models import Machine, Model
from kernelcli.models.base import Fit, Progress, Training, no_progress
from kernelcli.resources import Resources, single_threaded_blas


def fit_model(
    config: Config,
    prepared: Prepared,
    resources: Resources,
    *,
    verify: bool = False,
    progress: Progress = no_progress,
) -> Model:
    rows, kernel, x = prepared.dataset, prepared.kernel, prepared.x

    def training_on(gram: Gram) -> Training:
        given: dict[str, Any] = {
            "y": rows.y,
            "classes": rows.classes,
            "weights": prepared.weights,
            "seed": config.seed,
        }
        return Training(gram=gram, resources=resources, verify=verify, progress=progress, **given)

    with single_threaded_blas():
        if config.approximation:
            fit = _fit_approximately(config, config.approximation, prepared, resources, training_on)
            vectors, chosen = fit.scratch["basis"].vectors, fit.scratch["basis"].rows
        else:
            gram = gram_for(kernel, x, resources)
            batched = isinstance(gram, DeviceGram) and gram.fits
            fit = config.model.fit(
                structs.replace(
                    training_on(gram), resources=resources.for_batching() if batched else resources
                )
            )
            vectors, chosen = x[fit.support], fit.support
    return Model(
        machine=config.model,
        kernel=fit.kernel or kernel,
        fit=fit,
        vectors=vectors,
        row_numbers=fit.support + 1 if chosen is None else rows.row_numbers[chosen],
        labels=None if rows.y is None or chosen is None else rows.y[chosen],
        layout=rows.layout,
        preprocessor=prepared.preprocessor,
        approximation=config.approximation,
    )


def gram_for(kernel: Kernel, x: Matrix, resources: Resources) -> Gram:
    if resources.device:
        return DeviceGram(kernel, x, resources)
    return linear_gram(kernel, x) if is_large_and_linear(kernel, x) else exact_gram(kernel, x)


def _fit_approximately(
    config: Config,
    approximation: Approximation,
    prepared: Prepared,
    resources: Resources,
    training_on: Callable[[Gram], Training],
) -> Fit:
    """The machine is fitted on the features, and its weights become coefficients on the basis."""
    machine: Machine = config.model
    kernel, tuning = prepared.kernel, None
    if machine.changes_kernel and (tuned := machine.tuned(training_on(Gram(kernel, prepared.x)))):
        machine, kernel, tuning = tuned
    gram = LowRankGram(approximation, kernel, prepared.source(config.seed), resources)
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be limited.

    with resources.blas():
        fit = machine.fit_features(training_on(gram), gram.features)
    if tuning:
        fit.parts[0].solver = tuning
    basis, count = gram.basis, gram.basis.vectors.shape[0]
    return structs.replace(
        fit,
        support=np.arange(count),
        coefficients=kernel.finite(np.ascontiguousarray(basis.on_vectors(fit.coefficients))),
        block_ends=np.array([count]),
        at_bound=np.zeros(count, np.bool_),
        extras={
            name: basis.on_vectors(array) if name == "explained" else array
            for name, array in fit.extras.items()
        },
        kernel=kernel,
        scratch={"basis": basis},
    )
