"""One fit: from prepared rows to a finished model, exactly or through an approximation."""

from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec import structs

from kernelcli.arrays import Floats
from kernelcli.config import Config
from kernelcli.datasets import Dataset
from kernelcli.experiment.plan import Plan, plan_and_build, plan_fit
from kernelcli.experiment.preparation import Prepared
from kernelcli.gram.factored import FactoredGram
from kernelcli.gram.low_rank import Approximation
from kernelcli.gram.low_rank.base import Basis
from kernelcli.gram.tiled import Gram
from kernelcli.kernels import Kernel
from kernelcli.models import Machine, TrainedModel
from kernelcli.models.base import Training
from kernelcli.models.fit import Fit
from kernelcli.resources import Resources, single_threaded_blas, until
from kernelcli.solvers.budget import Progress, no_progress


def training_for(
    config: Config, rows: Dataset, weights: Floats, plan: Plan, gram: Gram, resources: Resources
) -> Training:
    return Training(
        gram=gram,
        method=plan.method,
        y=rows.y,
        classes=rows.classes,
        weights=weights,
        resources=plan.resources(resources),
        seed=config.seed,
        splitter=config.splitter(rows),
    )


def fit_model(
    config: Config,
    prepared: Prepared,
    resources: Resources,
    *,
    verify: bool = False,
    progress: Progress = no_progress,
) -> TrainedModel:
    rows = prepared.dataset
    if prepared.learning:
        config = structs.replace(config, model=prepared.learning.applied_to(config.model))

    def planned(kernel: Kernel, basis: Basis | None) -> Training:
        tiled = Gram(kernel, prepared.x)
        planner = partial(plan_fit, config.model, tiled, rows.y, prepared.weights, resources, basis)
        plan, gram = plan_and_build(prepared.deadline, planner, tiled, resources, basis)
        training = training_for(config, rows, prepared.weights, plan, gram, resources)
        return structs.replace(training, verify=verify, progress=progress, spent=prepared.spent)

    basis = approximated = None
    with single_threaded_blas():
        if config.approximation:
            approximated = _fit_approximately(config, config.approximation, prepared, resources, planned)
        if approximated:
            fit, basis = approximated
            vectors, chosen = basis.vectors, basis.rows
        else:  # An approximation that ran out of time leaves an exact fit with none, which is a constant.
            training = planned(prepared.kernel, None)
            fit = config.model.with_rule(config.model.fit(training), training)
            del training  # Its matrix may be large.
            vectors, chosen = prepared.x[fit.support], fit.support
    return TrainedModel(
        machine=config.model,
        kernel=fit.kernel or prepared.kernel,
        fit=fit,
        vectors=vectors,
        row_numbers=fit.support + 1 if chosen is None else rows.row_numbers[chosen],
        labels=None if rows.y is None or chosen is None else rows.y[chosen],
        layout=rows.layout,
        preprocessor=prepared.preprocessor,
        approximation=config.approximation if basis else None,
        basis=basis,
    )


def _fit_approximately(
    config: Config,
    approximation: Approximation,
    prepared: Prepared,
    resources: Resources,
    planned: Callable[[Kernel, Basis | None], Training],
) -> tuple[Fit, Basis] | None:
    """The machine is fitted on the features, and its weights become coefficients on the basis.

    None if the time runs out before there are any features.
    """
    machine: Machine = config.model
    kernel, tuning = prepared.kernel, None
    if machine.changes_kernel and (tuned := machine.tuned(planned(kernel, None))):
        machine, kernel, tuning = tuned
    basis = None
    with until(prepared.deadline):
        basis = approximation.basis(kernel, prepared.source(config.seed), resources)
    training = planned(kernel, basis)
    if basis is None or not isinstance(training.gram, FactoredGram):
        return None
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be limited.

    with resources.blas():
        fit = machine.fit_features(training, training.gram.features)
    if tuning:
        fit.parts[0].solver = tuning
    count = basis.vectors.shape[0]
    fit = structs.replace(
        fit,
        support=np.arange(count),
        coefficients=kernel.finite(np.ascontiguousarray(basis.on_vectors(fit.coefficients))),
        block_ends=np.array([count]),
        at_bound=np.zeros(count, np.bool_),
        details=fit.details.on_vectors(basis.on_vectors),
        kernel=kernel,
    )
    return machine.with_rule(fit, training), basis
