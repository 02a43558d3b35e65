"""Learning hyperparameters from the training rows alone: values set to `learn`, and `model.optimize`.

The values minimise the leave-one-out loss of ridge regression with the same kernel, or maximise the marginal likelihood
of a Gaussian process. The modules that do so need SciPy, and are imported only when they are used.
"""

import math
from contextlib import suppress

import numpy as np
from msgspec import Struct, structs

from kernelcli.datasets import Dataset, Preprocessor
from kernelcli.kernels import Kernel
from kernelcli.kernels.statistics import DataStatistics
from kernelcli.learning.settings import LIKELIHOOD_ROWS, LearningSettings
from kernelcli.models import LearnsHyperparameters, Model, SolverReport, Training
from kernelcli.solvers.budget import Progress
from kernelcli.system.arrays import Floats, Ints, Matrix
from kernelcli.system.errors import InputError, SettingError, warn
from kernelcli.system.resources import Resources, single_threaded_blas
from kernelcli.system.schema import LEARN

_LEAST_VARIANCE = 0.1  # A kernel with less variance in feature space is scaled up. A plain rbf has about 0.6.


class Learned(Struct, frozen=True, kw_only=True):
    """One learned value, as reports show it."""

    name: str
    value: float  # It is in the data's own units if it applies to one column.
    parameter: str
    relevance: float | None = None  # A column's share of the scaled distance, or a term's of the variance.
    on_bound: bool = False
    moved: bool = True


class Learning(Struct, frozen=True, kw_only=True):
    """The result of learning: the kernel with its learned values, and figures about the optimisation."""

    objective: str  # `loo` or `likelihood`.
    kernel: Kernel
    learned: list[Learned]
    idle_terms: list[str]  # The terms that have learned values inside them, but a negligible factor.
    amplitude: float
    noise: float
    penalty: float  # The `lambda` of ridge regression that amounts to this amplitude and noise.
    log_likelihood: float
    gain: float  # The objective, less its value for a model that predicts one answer for every row.
    rows: Ints  # The rows that it learned from.
    residuals: Floats  # Their errors when they are left out, in the units of a regression target.
    n_parameters: int
    steps: int
    has_converged: bool  # Whether the optimiser ended where the objective is flat.

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    @property
    def evidence(self) -> float:
        """The `gain`, less Schwarz's (BIC) complexity penalty.

        Each per-column length scale adds only 0.5 to the penalty, since the prior holds it near the others.
        """
        pooled = sum(one.relevance is not None and one.parameter != "factor" for one in self.learned)
        return self.gain - (self.n_parameters - pooled) * math.log(self.n_rows) / 2 - pooled / 2

    @property
    def by_relevance(self) -> list[Learned]:
        """The learned values in order: the terms of a sum and then the columns, each by relevance, then the rest."""
        return sorted(
            self.learned,
            key=lambda one: (one.relevance is None, one.parameter != "factor", -(one.relevance or 0)),
        )

    def applied_to(self, model: Model) -> Model:
        """Return the model with the learned noise and amplitude, or penalty, if it has such settings."""
        if not isinstance(model, LearnsHyperparameters):
            return structs.replace(model, lambda_=self.penalty) if model.learns else model
        amplitude = self.amplitude if model.amplitude is not None else None
        return structs.replace(model, noise=self.noise, amplitude=amplitude, optimize=False)


def learn(
    kernel: Kernel,
    model: Model,
    rows: Dataset,
    preprocessor: Preprocessor,
    x: Matrix,
    weights: Floats,
    settings: LearningSettings,
    resources: Resources,
    progress: Progress,
) -> Learning:
    """Find the values that the kernel and the model set to `learn`.

    `x` and `weights` are the preprocessed features and the weights of `rows`, on which the kernel has been resolved.
    """
    from kernelcli.kernels.parameters import with_values
    from kernelcli.learning import optimiser, relevance, starts
    from kernelcli.learning.leave_one_out import LeaveOneOut
    from kernelcli.learning.likelihood import Likelihood
    from kernelcli.learning.sample import draw_sample

    if rows.y is None:
        raise SettingError("kernel", "`learn` fits the kernel to a target, and this data has none")
    kind = LeaveOneOut if settings.objective == "loo" else Likelihood
    most_rows = settings.rows_among(np.count_nonzero(weights))
    if kind is LeaveOneOut:
        most_rows = min(most_rows, LeaveOneOut.rows_in_memory(resources.memory))
    chosen, sample, target_unit = draw_sample(rows, x, weights, most_rows, settings)
    x = sample.x
    keeps_amplitude = isinstance(model, LearnsHyperparameters)
    weight_unit = 1.0 if keeps_amplitude else float(sample.weights.mean())
    sample = structs.replace(sample, weights=sample.weights / weight_unit)
    mean_weight = float(sample.weights.mean())
    statistics = _statistics(kernel, x, sample.targets, preprocessor)
    space = starts.start_for_learn(kernel, model, x, statistics, mean_weight, settings.objective)
    parameters = space.parameters
    try:
        objective = kind(space, sample, resources)
        found = optimiser.best_of_starts(objective, resources, progress)
        with single_threaded_blas():
            summary = objective.summary_at(found.point)
    except np.linalg.LinAlgError:
        raise InputError("`learn` needs a positive semi-definite Gram matrix, and this one is not") from None

    if isinstance(model, LearnsHyperparameters) and model.noise is LEARN and model.amplitude is LEARN:
        found = structs.replace(
            found, amplitude=found.amplitude * summary.scale, noise=found.noise * summary.scale
        )

    # For a model with no amplitude of its own, the kernel is rescaled so that C and lambda mean what they do with rbf.
    values = found.values
    amplitude = found.amplitude
    points = found.kernel.points(x)
    has_own_scale = starts.learns_own_scale(space.kernel, parameters)
    diagonal = (float(found.kernel.diagonal(points).mean()) or 1.0) if has_own_scale else 1.0
    variance = relevance.feature_variance(found.kernel, points)
    boost = 1.0 if keeps_amplitude else _boost_if_flat(variance / diagonal)
    outermost = starts.outer_factors(space.kernel)
    if has_own_scale and not keeps_amplitude:
        amplitude *= diagonal / boost
        values = [
            value / amplitude if (one.path, one.key) in outermost else value
            for one, value in zip(parameters, values, strict=True)
        ]
    kernel = with_values(space.kernel, parameters, values)

    def entry(at: int, key: str, name: str, value: float, share: float | None = None) -> Learned:
        # Only the ratios of such factors are reported, so their common limit says nothing.
        is_limited = key == "factor" and has_own_scale and starts.limits_scale(model, settings.objective)
        return Learned(
            name=name,
            value=value,
            parameter=key,
            relevance=share,
            on_bound=found.on_bound[at] and not is_limited,
            moved=found.moved[at] or is_limited,
        )

    descriptions = relevance.describe_values(kernel, parameters, values, statistics.points, preprocessor)
    learned = [entry(at, parameters[at].key, *description) for at, description in enumerate(descriptions)]
    # A term cannot be seen in the data if it varies less than the mean of all the rows' noise does.
    least_visible = found.noise / mean_weight / len(sample)
    terms_with_values = {one.path[:1] for one in parameters if one.key != "factor"}
    idle_terms = [
        term.name
        for one, term in zip(parameters, learned, strict=True)
        if one.key == "factor" and one.path[:1] in terms_with_values
        if (term.relevance or 0) * variance * found.amplitude < least_visible
    ]
    if boost > 1 and not has_own_scale:
        kernel, amplitude = boost * kernel, amplitude / boost
    for at, key, value in ((-2, "amplitude", found.amplitude), (-1, "noise", found.noise)):
        if keeps_amplitude and space.is_free[at]:
            learned.append(entry(at, key, key, value))
    penalty = found.noise * weight_unit / amplitude
    if model.learns and not keeps_amplitude:
        learned.append(entry(-1, "lambda", "lambda", penalty))
    return Learning(
        objective=settings.objective,
        kernel=kernel,
        learned=learned,
        idle_terms=idle_terms,
        amplitude=amplitude,
        noise=found.noise,
        penalty=penalty,
        log_likelihood=summary.log_likelihood,
        gain=summary.gain,
        rows=chosen,
        residuals=summary.residuals[:, 0] * target_unit,
        n_parameters=int(space.is_free[:-1].sum()),
        steps=found.report.iterations,
        has_converged=found.report.status == "converged",
    )


def optimise_model(
    model: LearnsHyperparameters, training: Training, on_sample: bool
) -> tuple[Model, Kernel, float, SolverReport]:
    """Carry out `model.optimize`, and return the model and kernel to fit, the standardised noise, and a report.

    The search starts from the given values. A second search starts from the data's own scale if that is the better
    start, or if the first search left a parameter unmoved. `on_sample` limits both to a sample of the rows,
    as does a lack of memory.
    """
    from kernelcli.learning import likelihood, optimiser, starts
    from kernelcli.learning.sample import Sample
    from kernelcli.models.dense.base import factoring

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


def at_start_of_learning(kernel: Kernel, x: Matrix, preprocessor: Preprocessor) -> Kernel:
    """Return the kernel with each `learn` replaced by the value from which learning on the rows `x` starts."""
    from kernelcli.kernels.parameters import free_parameters

    return free_parameters(kernel, _statistics(kernel, x, None, preprocessor))[0]


def _statistics(
    kernel: Kernel, x: Matrix, targets: Floats | None, preprocessor: Preprocessor
) -> DataStatistics:
    inputs = preprocessor.feature_inputs()
    features = None if len(inputs) > x.shape[1] else np.arange(len(inputs))
    return DataStatistics(kernel.points(x), targets, features, inputs)


def _boost_if_flat(variance: float) -> float:
    """Return the power of ten that gives a nearly flat kernel enough variance, or 1 if it has enough.

    Learning finds a nearly flat kernel when the target is almost linear.
    """
    is_flat = 1e-9 < variance < _LEAST_VARIANCE  # A still smaller variance is only rounding error.
    return 10.0 ** math.ceil(math.log10(_LEAST_VARIANCE / variance)) if is_flat else 1.0
