"""Gaussian process regression."""

import math
from collections.abc import Callable, Container
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from msgspec import structs

from kernelcli.arrays import FLOAT64_ROUNDOFF, Floats, Matrix
from kernelcli.errors import InputError, warn
from kernelcli.gram.pairing import Pairing
from kernelcli.gram.tiled import Gram
from kernelcli.gram.tiles import slices, tiles_for
from kernelcli.kernels import Kernel
from kernelcli.kernels.parameters import at_the_datas_scale, free_parameters
from kernelcli.kernels.seen import Seen
from kernelcli.models.base import Magnitudes, Regressor, Training
from kernelcli.models.dense.base import WholeMatrix, whole_part
from kernelcli.models.fit import Details, Fit, Part, SolverReport, plain_fit, weight_fit
from kernelcli.models.intervals import needed_widening, normal_quantile
from kernelcli.resources import Resources
from kernelcli.schema import LEARN, NonNegative, Positive, about
from kernelcli.solvers.linear.features import Features

if TYPE_CHECKING:
    from kernelcli.models.dense.likelihood import Optimum
    from kernelcli.solvers.linear.dense import Cholesky

_TUNED_ON_ROWS = 1000
LEFT_OUT_ROWS = 2000  # The most whose errors are stored. They measure a coverage of 90% to within a point.
_ENTRIES_AT_ONCE = 4_000_000
_LEAST_NOISE = 1e-12  # Of an approximate fit, as a share of the largest eigenvalue.


def standardised(training: Training) -> tuple[Floats, float, float]:
    """The targets in units of their population deviation about their mean, and those two."""
    y = training.y[training.rows]
    weights = training.weights[training.rows]
    mean = float(np.average(y, weights=weights)) if np.ptp(y) else float(y[0])
    deviation = math.sqrt(np.average((y - mean) ** 2, weights=weights)) or 1.0
    return (y - mean) / deviation, mean, deviation


def _left_out_errors(
    training: Training, phi: Features, targets: Floats, w: Floats, root: Floats, noise: float
) -> Floats:
    """For a sample of the rows of `phi`. `root`·`root`ᵀ is (ΦᵀWΦ + noise)⁻¹.

    Without a row of leverage h, its residual and its variance under the features are both 1/(1 − h) times larger.
    """
    rows = training.rows
    sample = np.sort(np.random.default_rng(training.seed).permutation(len(rows))[:LEFT_OUT_ROWS])
    entries_at_once = min(_ENTRIES_AT_ONCE, training.resources.memory // 100)
    errors = []
    for span in slices(len(sample), max(1, entries_at_once // len(w))):
        some = sample[span]
        features = phi.take(some).held()
        weights = training.weights[rows[some]]
        spread = np.square(features @ root).sum(axis=1)
        rest = (1 - weights * spread).clip(FLOAT64_ROUNDOFF)
        unexpressed = training.gram.diagonal[rows[some]] - np.square(features).sum(axis=1)
        variance = (unexpressed + noise * spread / rest).clip(0) + noise / weights
        errors.append(np.abs(targets[some] - features @ w) / rest / np.sqrt(variance))
    return np.concatenate(errors)


class Posterior(Details, frozen=True, kw_only=True, dict=True):
    log_marginal_likelihood: float
    noise: float
    jitter: float
    deviation: Floats  # Of the training targets, times the root of any amplitude; one number.
    variances: Floats | None = None  # For an exact fit: each row's noise.
    explained: Floats | None = None  # For an approximate one: see `explainer`.
    left_out_errors: Floats | None = None  # Where they cannot be worked out later: see `left_out`.

    def on_vectors(self, convert: Callable[[Floats], Floats]) -> Self:
        assert self.explained is not None
        return structs.replace(self, explained=convert(self.explained))

    def keep(self, factor: "Cholesky") -> None:
        """Beside the fields, which keeps n² numbers out of the model file."""
        vars(self)["factor"] = factor

    def explainer(self, support: Gram, resources: Resources) -> Callable[[Floats], Floats]:
        """From a row's kernel values to a vector whose squared length is the variance that the data removes."""
        if self.explained is not None:
            return self.explained.T.dot
        if "factor" not in vars(self):
            self.keep(self._new_factor(support, resources))
        return vars(self)["factor"].half_solve

    def left_out(self, coefficients: Floats, support: Gram, resources: Resources) -> Floats | None:
        """Training rows' absolute errors when each is left out, in deviations of that prediction.

        They are stored for an approximate fit, which keeps no rows, and where whole groups or the future were left out.
        """
        if self.variances is None or self.left_out_errors is not None:
            return self.left_out_errors
        if "residuals" not in vars(self):
            with resources.blas():  # On a factor of its own, since this consumes it.
                precisions = self._new_factor(support, resources).inverse_diagonal()
            vars(self)["residuals"] = np.abs(coefficients) / self.deviation / np.sqrt(precisions)
        return vars(self)["residuals"]

    def _new_factor(self, support: Gram, resources: Resources) -> "Cholesky":
        from kernelcli.solvers.linear.dense import cholesky_with_jitter

        assert self.variances is not None
        rows = np.arange(len(support))
        with resources.blas():
            return cholesky_with_jitter(lambda: support.whole(rows, resources), self.variances)[0]


class Gp(Regressor, WholeMatrix, frozen=True, kw_only=True):
    """K is the prior covariance of the standardised targets, and noise/weight the variance of each one's noise."""

    name: ClassVar = "gp"
    aliases: ClassVar = ("gaussian_process", "gpr")
    title: ClassVar = "Gaussian process regression"
    needs_psd: ClassVar = True
    has_deviation: ClassVar = True
    details_type: ClassVar = Posterior
    noise: Annotated[
        NonNegative,
        about("The noise variance, as a share of the targets'; learned unless it or amplitude is stated."),
    ] = 0.01
    optimize: Annotated[bool, about("Fit the noise and the kernel's parameters by marginal likelihood.")] = (
        False
    )

    amplitude: Annotated[
        Positive | None, about("A factor on the kernel, which is then the prior covariance; 1 by default.")
    ] = None

    @classmethod
    def can_learn(cls, attribute: str) -> bool:
        return True

    @property
    def learns(self) -> bool:
        return self.noise is LEARN or self.amplitude is LEARN

    @property
    def learned_by_default(self) -> tuple[str, ...]:
        return () if self.optimize else ("noise", "amplitude")

    @property
    def takes_part_in_learning(self) -> bool:
        return True

    def default_grid(self) -> dict[str, Any]:
        return {} if self.noise is LEARN else {"noise": "log10:-4:0"}

    def scaled_grid(self, magnitudes: Magnitudes) -> dict[str, Any]:
        return {"noise": [LEARN], "amplitude": [LEARN]}

    def for_learning(self, stated: Container[str]) -> "Gp":
        return structs.replace(
            self, **{key: LEARN for key in ("noise", "amplitude") if f"model.{key}" not in stated}
        )

    def _without_amplitude(self, training: Training) -> tuple[Floats, float, float, float]:
        """The targets, their mean and unit, and the noise, in a unit that makes the amplitude 1."""
        targets, mean, deviation = standardised(training)
        root = math.sqrt(self.amplitude or 1)
        return targets / root, mean, deviation * root, self.noise / root**2

    def _in_own_terms(self, posterior: "Posterior", count: int) -> "Posterior":
        amplitude = self.amplitude or 1
        return structs.replace(
            posterior,
            log_marginal_likelihood=posterior.log_marginal_likelihood - count * math.log(amplitude) / 2,
            noise=posterior.noise * amplitude,
            jitter=posterior.jitter * amplitude,
        )

    def _optimised(self, training: Training, targets: Floats, noise: float) -> "Optimum":
        """From the values given; and from the data's own scale too, if that is the better start."""
        from kernelcli.models.dense.likelihood import THOROUGH, Level, Likelihood

        kernel = training.gram.kernel
        x = training.gram.x[training.rows]
        weights = training.weights[training.rows]
        levels = Level(1.0), Level(noise, is_free=True)
        seen = Seen(kernel.points(x), None, None, np.zeros(0, np.int64))
        starts = [free_parameters(kernel, seen, also_given=True)]
        starts.append(free_parameters(at_the_datas_scale(*starts[0], seen), seen, also_given=True))
        given, *others = (
            Likelihood(start, parameters, x, targets, weights, training.resources, *levels)
            for start, parameters in starts[: 1 + (starts[1][0] != kernel)]
        )
        found = given.maximised(THOROUGH, training.progress)
        for other in others:
            with suppress(InputError, np.linalg.LinAlgError):
                origin = np.zeros(given.size)
                if not all(found.moved[:-2]) or other.at(origin)[0] > given.at(origin)[0]:
                    found = max(found, other.maximised(THOROUGH), key=lambda one: one.log_likelihood)
        return found

    @property
    def changes_kernel(self) -> bool:
        return self.optimize

    def least_memory(self, rows: int) -> int:
        matrices = 4 if self.optimize else 1
        return matrices * super().least_memory(rows)

    def fit(self, training: Training) -> Fit:
        rows = training.rows
        targets, mean, deviation, noise = self._without_amplitude(training)
        gram = training.gram
        report = SolverReport()
        with self.factoring(training):
            from kernelcli.models.dense.likelihood import log_likelihood
            from kernelcli.solvers.linear.dense import cholesky_with_jitter

            if self.optimize:
                found = self._optimised(training, targets, noise)
                noise, report = found.noise, found.report
                gram = Gram(found.kernel, gram.x, gram.points)
            variances = noise / training.weights[rows]
            factor, jitter = cholesky_with_jitter(lambda: gram.whole(rows, training.resources), variances)
            a = factor.solve(targets)
        if jitter:
            warn(f"the covariance is singular, so a jitter of {jitter:.3g} was added to the noise")
        posterior = Posterior(
            log_marginal_likelihood=log_likelihood(factor, targets, a),
            noise=noise,
            jitter=jitter,
            deviation=np.array([deviation]),
            variances=variances + jitter,
        )
        posterior = self._in_own_terms(posterior, len(rows))
        if training.memo is None:  # A fold is never asked for deviations.
            posterior.keep(factor)
        part = Part(solver=report, n_support_vectors=len(rows))
        return plain_fit(rows, a * deviation, mean, part, details=posterior, kernel=gram.kernel)

    def tuned(self, training: Training) -> "tuple[Gp, Kernel, SolverReport] | None":
        if not self.optimize:
            return None
        assert training.splitter is not None
        some = training.restricted_to(training.splitter.sample(training.rows, _TUNED_ON_ROWS))
        _, mean, deviation, noise = self._without_amplitude(training)
        with self.factoring(some):
            found = self._optimised(some, (some.y[some.rows] - mean) / deviation, noise)
        machine = structs.replace(self, noise=found.noise * (self.amplitude or 1), optimize=False)
        return machine, found.kernel, found.report

    def fit_features(self, training: Training, phi: Features) -> Fit:
        """Bayesian linear regression on Φ. Variance that Φ cannot express stays at its prior value."""
        rows = training.rows
        targets, mean, deviation, own_noise = self._without_amplitude(training)
        phi = phi.take(rows)
        weights = training.weights[rows]
        values, directions = np.linalg.eigh(phi.second_moment(weights, precise=True))
        values = values.clip(0)
        noise = max(own_noise, _LEAST_NOISE * float(values[-1]) or _LEAST_NOISE)
        projected = directions.T @ phi.transposed_times((weights * targets)[:, None])[:, 0]
        misfit = (weights @ targets**2 - projected @ (projected / (values + noise))) / noise
        log_normaliser = np.log(2 * np.pi * noise / weights).sum() + np.log1p(values / noise).sum()
        w = directions @ (projected / (values + noise))
        left_out = _left_out_errors(training, phi, targets, w, directions / np.sqrt(values + noise), noise)
        posterior = Posterior(
            log_marginal_likelihood=float(-(misfit + log_normaliser) / 2),
            noise=own_noise,
            jitter=noise - own_noise,
            deviation=np.array([deviation]),
            explained=directions * np.sqrt(values / (values + noise)),
            left_out_errors=left_out,
        )
        details = self._in_own_terms(posterior, len(rows))
        return weight_fit(w * deviation, mean, whole_part(rows), details=details)

    def accepts(self, fit: Fit) -> bool:
        posterior = fit.details
        assert isinstance(posterior, Posterior)
        rows = None if posterior.variances is None else posterior.variances.shape
        if posterior.explained is not None:
            rows = posterior.explained.shape[:-1]
        if (errors := posterior.left_out_errors) is not None and (errors.ndim != 1 or not errors.size):
            return False
        return len(fit.bias) == 1 and posterior.deviation.shape == (1,) and rows == fit.support.shape

    def reach(self, fit: Fit, support: Gram, std: Floats, level: float, resources: Resources) -> Floats:
        deviations = normal_quantile(level) * self.widening(fit, support, level, resources)
        return deviations * self.observation_deviation(fit, std)

    def observation_deviation(self, fit: Fit, std: Floats, weights: Floats | float = 1.0) -> Floats:
        """The standard deviation of a new observation, which adds the noise to the function's own `std`."""
        posterior = fit.details
        assert isinstance(posterior, Posterior)
        noise = (posterior.noise + posterior.jitter) * posterior.deviation[0] ** 2 / (self.amplitude or 1)
        return np.sqrt(std * std + noise / weights)

    def widening(self, fit: Fit, support: Gram, level: float, resources: Resources) -> float:
        assert isinstance(fit.details, Posterior)
        return needed_widening(level, fit.details.left_out(fit.coefficients[:, 0], support, resources))

    def deviation(self, fit: Fit, support: Gram, pairing: Pairing, x: Matrix, resources: Resources) -> Floats:
        """Of the function, without the noise."""
        assert isinstance(fit.details, Posterior)
        explain = fit.details.explainer(support, resources)
        targets = pairing.targets("float64", None)
        variance = support.kernel.diagonal(support.kernel.points(x)).copy()
        entries_at_once = min(_ENTRIES_AT_ONCE, resources.memory // 100)
        for span in slices(len(targets), max(1, entries_at_once // len(support))):
            cross = np.empty((len(support), span.stop - span.start))
            tiles_for(pairing.kernel, targets[span], resources).fill(pairing.sources["float64"], cross)
            with resources.blas():
                variance[span] -= np.square(explain(cross)).sum(axis=0)
        return np.sqrt(np.maximum(variance, 0)) * fit.details.deviation
