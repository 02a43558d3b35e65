"""Finding the values that are set to `learn`, from the training rows alone.

The values minimise the leave-one-out loss of ridge regression with the same kernel, or maximise the marginal likelihood
of a Gaussian process.
"""

import math

import numpy as np
from msgspec import structs

from kernelcli.config.learning import LearningSettings
from kernelcli.datasets import Dataset, Preprocessor
from kernelcli.kernels import Kernel
from kernelcli.kernels.parameters import free_parameters, with_values
from kernelcli.kernels.statistics import DataStatistics
from kernelcli.learning import optimiser, relevance, starts
from kernelcli.learning.effects import total_effects
from kernelcli.learning.leave_one_out import LeaveOneOut
from kernelcli.learning.likelihood import Likelihood
from kernelcli.learning.objective import Objective
from kernelcli.learning.optimiser import Optimum
from kernelcli.learning.result import Learned, Learning
from kernelcli.learning.sample import draw_sample
from kernelcli.learning.starts import SearchSpace
from kernelcli.models import LearnsHyperparameters, Model
from kernelcli.solvers.budget import Progress
from kernelcli.system.arrays import Floats, Ints, Matrix
from kernelcli.system.errors import InputError, SettingError
from kernelcli.system.resources import Resources, single_threaded_blas
from kernelcli.system.schema import LEARN

_LEAST_VARIANCE = 0.1  # A kernel with less variance in feature space is scaled up. A plain rbf has about 0.6.
_LEAST_PENALTY = 1e-10  # As a share of K(x,x). With less, rounding can swamp the fit.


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
    if rows.y is None:
        raise SettingError("kernel", "`learn` fits the kernel to a target, and this data has none")
    kind = LeaveOneOut if settings.objective == "loo" else Likelihood
    wanted_rows = settings.rows_among(int(np.count_nonzero(weights)))
    most_rows = min(wanted_rows, kind.rows_in_memory(resources.memory))
    chosen, sample, target_unit = draw_sample(rows, x, weights, most_rows, settings)
    is_gp = isinstance(model, LearnsHyperparameters)
    weight_unit = 1.0 if is_gp else float(sample.weights.mean())
    sample = structs.replace(sample, weights=sample.weights / weight_unit)
    mean_weight = float(sample.weights.mean())
    statistics = _statistics(kernel, sample.x, sample.targets, preprocessor)
    space = starts.start_for_learn(kernel, model, sample.x, statistics, mean_weight, settings.objective)
    try:
        objective = kind(space, sample, resources)
        found = optimiser.best_of_starts(objective, resources, progress)
        with single_threaded_blas():
            summary = objective.summary_at(found.point)
            if model.learns and not is_gp:
                found = structs.replace(found, noise=_noise_for_ridge(objective, found))
    except np.linalg.LinAlgError:
        raise InputError("`learn` needs a positive semi-definite Gram matrix, and this one is not") from None
    if isinstance(model, LearnsHyperparameters) and model.noise is LEARN and model.amplitude is LEARN:
        scale = summary.scale
        found = structs.replace(found, amplitude=found.amplitude * scale, noise=found.noise * scale)

    variance = relevance.feature_variance(found.kernel, found.kernel.points(sample.x))
    values, factor, amplitude = (
        (found.values, 1.0, found.amplitude) if is_gp else _rescaled(space, found, sample.x, variance)
    )
    kernel = with_values(space.kernel, space.parameters, values)
    penalty = found.noise * weight_unit / amplitude
    learned = [
        structs.replace(one, on_bound=found.on_bound[at], moved=found.moved[at])
        # Only the ratios of limited factors are reported, so their common limit says nothing.
        if one.parameter != "factor" or not starts.limits_scale(model, settings.objective)
        else one
        for at, one in enumerate(
            relevance.describe_values(kernel, space.parameters, values, statistics.points, preprocessor)
        )
    ]
    # A term cannot be seen in the data if it varies less than the mean of all the rows' noise does.
    least_visible = found.noise / mean_weight / len(sample)
    terms_with_values = {one.path[:1] for one in space.parameters if one.key != "factor"}
    idle_terms = [
        term.name
        for one, term in zip(space.parameters, learned, strict=True)
        if one.key == "factor" and one.path[:1] in terms_with_values
        if (term.relevance or 0) * variance * found.amplitude < least_visible
    ]
    of_gp = [(-2, "amplitude", found.amplitude), (-1, "noise", found.noise)]
    learned += [
        Learned(name=key, value=value, parameter=key, on_bound=found.on_bound[at], moved=found.moved[at])
        for at, key, value in (of_gp if is_gp else [(-1, "lambda", penalty)] if model.learns else [])
        if space.is_free[at]
    ]
    return Learning(
        objective=settings.objective,
        kernel=factor * kernel if factor > 1 else kernel,
        learned=learned,
        effects=_effects(found.kernel, space, learned, sample.x, summary.coefficients, statistics.inputs),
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


def _effects(
    kernel: Kernel, space: SearchSpace, learned: list[Learned], x: Matrix, coefficients: Floats, inputs: Ints
) -> dict[str, float]:
    """Return each scaled column's effect, or nothing if none has two scales. `inputs` has each feature's column."""
    scales = [
        (one.column, own.feature)
        for one, own in zip(learned, space.parameters, strict=False)
        if one.column is not None
    ]
    features = {column: np.flatnonzero(inputs == inputs[feature]) for column, feature in scales}
    if len(features) == len(scales) or len(features) == 1:
        return {}
    with single_threaded_blas():
        shares = total_effects(kernel, x, coefficients, list(features.values()))
    return dict(zip(features, shares.tolist(), strict=True))


def _noise_for_ridge(objective: Objective, found: Optimum) -> float:
    """Return the noise that was found, or the nearest one that serves as the penalty of ridge regression."""
    sample, noise = objective.sample, found.noise
    if isinstance(objective, LeaveOneOut) and sample.classes is not None:
        noise = objective.noise_for_labels(found.point)
    largest = found.amplitude * found.kernel.diagonal(found.kernel.points(sample.x)) * sample.weights
    return max(noise, _LEAST_PENALTY * float(largest.max()))


def _rescaled(
    space: SearchSpace, found: Optimum, x: Matrix, variance: float
) -> tuple[list[float], float, float]:
    """Rescale the kernel so that C and lambda mean about what they do with rbf.

    Return the kernel's values, a factor to multiply it by, and the amplitude that then goes with it. `variance` is that
    of the rows `x` in the feature space of the kernel that was found.
    """
    if not starts.learns_own_scale(space.kernel, space.parameters):
        boost = _boost_if_flat(variance) if space.parameters else 1.0  # A stated kernel stays as it is.
        return found.values, boost, found.amplitude / boost
    diagonal = float(found.kernel.diagonal(found.kernel.points(x)).mean()) or 1.0
    amplitude = diagonal / _boost_if_flat(variance / diagonal)
    outermost = starts.outer_factors(space.kernel)
    values = [
        value / amplitude if (one.path, one.key) in outermost else value
        for one, value in zip(space.parameters, found.values, strict=True)
    ]
    return values, 1.0, amplitude


def at_start_of_learning(kernel: Kernel, x: Matrix, preprocessor: Preprocessor) -> Kernel:
    """Return the kernel with each `learn` replaced by the value from which learning on the rows `x` starts."""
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
