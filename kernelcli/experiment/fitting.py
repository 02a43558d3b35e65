"""One fit, from prepared rows to a trained model, either exact or through an approximation."""

from functools import partial
from typing import Any

import numpy as np
from msgspec import structs

from kernelcli.config import Config
from kernelcli.datasets import Dataset
from kernelcli.experiment.plan import Plan, plan_and_build, plan_fit
from kernelcli.experiment.preparation import Prepared
from kernelcli.kernels import Kernel
from kernelcli.matrices.factored import FactoredGram
from kernelcli.matrices.low_rank.base import Basis
from kernelcli.matrices.tiled import Gram
from kernelcli.models import (
    Fit,
    FitsFeatures,
    HasDecisionRule,
    Model,
    TrainedModel,
    Training,
    optimises_kernel,
)
from kernelcli.models.fit import SolverReport
from kernelcli.solvers.budget import Progress, no_progress
from kernelcli.system.arrays import Floats
from kernelcli.system.errors import SettingError
from kernelcli.system.resources import Resources, single_threaded_blas, until


def training_for(
    config: Config,
    rows: Dataset,
    weights: Floats,
    plan: Plan,
    gram: Gram,
    resources: Resources,
    **fields: Any,
) -> Training:
    """Return the inputs of a fit that follows this plan. `fields` are further fields of Training.

    The targets of `rows` must already be on the model's scale.
    """
    return Training(
        gram=gram,
        method=plan.method,
        y=rows.y,
        logs_target=config.dataset.logs_target,
        classes=rows.classes,
        weights=weights,
        resources=plan.resources(resources),
        seed=config.seed,
        splitter=config.splitter(rows),
        **fields,
    )


def fit_model(
    config: Config,
    prepared: Prepared,
    resources: Resources,
    *,
    verify: bool = False,
    only_predicts: bool = False,
    progress: Progress = no_progress,
    fixed_plan: Plan | None = None,
) -> TrainedModel:
    """Plan and run one fit on the prepared rows. For `threshold: auto`, call `fit_whole` instead."""
    rows = prepared.dataset
    spec = prepared.learning.applied_to(config.model) if prepared.learning else config.model
    if prepared.is_cut_short:
        spec = spec.without_learning()
    if config.approximation and not isinstance(spec, FitsFeatures):
        raise SettingError(
            "approximation", f"does not apply: {spec.name} cannot be fitted on explicit features"
        )

    def plan_training(kernel: Kernel, basis: Basis | None, noise: float | None = None) -> Training:
        tiled = Gram(kernel, prepared.x)
        planner = partial(plan_fit, model, tiled, rows.y, prepared.weights, resources, basis)
        plan, gram = plan_and_build(
            prepared.deadline, lambda: fixed_plan or planner(), tiled, resources, basis
        )
        return training_for(
            config,
            rows,
            prepared.weights,
            plan,
            gram,
            resources,
            verify=verify,
            only_predicts=only_predicts,
            progress=progress,
            spent=prepared.spent,
            optimised_noise=noise,
        )

    model, kernel = spec, prepared.kernel
    basis = noise = optimiser_report = None
    with single_threaded_blas():
        if optimises_kernel(spec):
            from kernelcli.learning.model_optimize import optimise_model

            model, optimiser_report = spec.without_learning(), SolverReport(status="max_seconds")
            with until(prepared.tuning_deadline()):
                model, kernel, noise, optimiser_report = optimise_model(
                    spec, plan_training(kernel, None), on_sample=config.approximation is not None
                )
        if config.approximation:
            with until(prepared.deadline):
                basis = config.approximation.basis(kernel, prepared.source(config.seed), resources)
        training = plan_training(kernel, basis, noise)
        if basis and not isinstance(training.gram, FactoredGram):
            # The time ran out before there were features. An exact fit with no time left gives a constant model.
            basis, training = None, plan_training(kernel, None)
        fit = _fit_on_basis(model, training, kernel, basis, resources) if basis else model.fit(training)
        fit = model.with_rule(fit, training) if isinstance(model, HasDecisionRule) else fit
    del training  # Its matrix may be large.
    if optimiser_report and fit.status == "converged":
        fit.parts[0].solver = optimiser_report
    chosen = basis.rows if basis else fit.support
    targets = prepared.raw_dataset.y
    return TrainedModel(
        spec=spec,
        kernel=kernel,
        fit=fit,
        vectors=basis.vectors if basis else prepared.x[fit.support],
        row_numbers=fit.support + 1 if chosen is None else rows.row_numbers[chosen],
        labels=None if targets is None or chosen is None else targets[chosen],
        layout=rows.layout,
        preprocessor=prepared.preprocessor,
        approximation=config.approximation if basis else None,
        basis=basis,
        logs_target=config.dataset.logs_target,
    )


def _fit_on_basis(
    model: Model, training: Training, kernel: Kernel, basis: Basis, resources: Resources
) -> Fit:
    """Fit the model on an approximation's features, and turn its weights into coefficients on the basis vectors."""
    assert isinstance(model, FitsFeatures) and isinstance(training.gram, FactoredGram)
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be limited.

    with resources.blas():
        fit = model.fit_features(training, training.gram.features)
    count = basis.vectors.shape[0]
    return structs.replace(
        fit,
        support=np.arange(count),
        coefficients=kernel.finite(np.ascontiguousarray(basis.on_vectors(fit.coefficients))),
        block_ends=np.array([count]),
        at_bound=np.zeros(count, np.bool_),
        details=fit.details.on_vectors(basis.on_vectors),
    )
