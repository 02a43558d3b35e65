"""Gaussian process regression."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from msgspec import structs

from kernelcli.kernels import Kernel
from kernelcli.kernels.points import Points
from kernelcli.matrices.pairing import Pairing
from kernelcli.matrices.tiled import Gram
from kernelcli.matrices.tiles import slices, tiles_for
from kernelcli.models.abilities import LEFT_OUT_ROWS, FitsFeatures, LearnsHyperparameters, PredictsDeviation
from kernelcli.models.base import GridScale, Regressor, Training
from kernelcli.models.dense.base import factoring, log_likelihood, whole_part
from kernelcli.models.dense.least_squares import LeastSquares, Solution, remedies_by
from kernelcli.models.fit import Details, Fit, plain_fit, weight_fit
from kernelcli.solvers.linear.features import Features
from kernelcli.solvers.linear.ridge_system import RidgeSystem
from kernelcli.system.arrays import FLOAT64_ROUNDOFF, Floats, Matrix
from kernelcli.system.errors import warn
from kernelcli.system.resources import Resources
from kernelcli.system.schema import LEARN

if TYPE_CHECKING:
    from kernelcli.models.dense.neighbours import Neighbours
    from kernelcli.solvers.linear.dense import Cholesky

_ENTRIES_AT_ONCE = 4_000_000
_NEIGHBOURS = 300
_LEAST_NOISE = 1e-12  # The least noise of an approximate fit, as a share of the largest eigenvalue.


def _approximate_left_out_errors(
    training: Training, phi: Features, targets: Floats, w: Floats, root: Floats, noise: float
) -> tuple[Floats, Floats]:
    """Return the standardised leave-one-out errors and means of an approximate fit, for a sample of its rows.

    `root`·`root`ᵀ is (ΦᵀWΦ + noise)⁻¹. Leaving out a row of leverage h multiplies both its residual and its
    variance under the features by 1/(1 − h).
    """
    rows = training.rows
    sample = np.sort(np.random.default_rng(training.seed).permutation(len(rows))[:LEFT_OUT_ROWS])
    entries_at_once = min(_ENTRIES_AT_ONCE, training.resources.memory // 100)
    errors, means = [], []
    for span in slices(len(sample), max(1, entries_at_once // len(w))):
        some = sample[span]
        features = phi.take(some).held()
        weights = training.weights[rows[some]]
        spread = np.square(features @ root).sum(axis=1)
        rest = (1 - weights * spread).clip(FLOAT64_ROUNDOFF)
        unexpressed = training.gram.diagonal[rows[some]] - np.square(features).sum(axis=1)
        variance = (unexpressed + noise * spread / rest).clip(0) + noise / weights
        residuals = (targets[some] - features @ w) / rest
        errors.append(np.abs(residuals) / np.sqrt(variance))
        means.append(targets[some] - residuals)
    return np.concatenate(errors), np.concatenate(means)


def _columns(
    kernel: Kernel, sources: Points, targets: Points, resources: Resources
) -> Iterator[tuple[slice, Floats]]:
    """Yield K(sources, targets) a few columns at a time, each with its span of the targets."""
    entries_at_once = min(_ENTRIES_AT_ONCE, resources.memory // 100)
    for span in slices(len(targets), max(1, entries_at_once // len(sources))):
        cross = np.empty((len(sources), span.stop - span.start))
        yield span, tiles_for(kernel, targets[span], resources).fill(sources, cross)


class Posterior(Details, frozen=True, kw_only=True, dict=True):
    """The details of a Gaussian process's fit.

    Values that can be computed again, such as the n² numbers of the Cholesky factor, are cached in the instance's
    `__dict__`. They are not fields, which keeps them out of the model file.
    """

    log_marginal_likelihood: float | None  # It is None if the covariance was not factored.
    noise: float
    jitter: float
    deviation: Floats  # One number: the training targets' standard deviation times √amplitude.
    # If the covariance was not factored, each std is an upper bound from this many training rows.
    std_neighbours: int | None = None
    variances: Floats | None = None  # An exact fit has each row's noise variance here.
    explained: Floats | None = None  # An approximate fit has the matrix of `explained_variance` here.
    # These are stored only if they cannot be computed later: for an approximate fit, which keeps no training rows,
    # and where whole groups or later times were left out.
    left_out_errors: Floats | None = None
    left_out_predictions: Floats | None = None

    def on_vectors(self, convert: Callable[[Floats], Floats]) -> Self:
        assert self.explained is not None
        return structs.replace(self, explained=convert(self.explained))

    def explained_variance(self, support: Gram, cross: Floats, resources: Resources) -> Floats:
        """Return the variance that the fit explains in some rows. `cross` has each one's kernel values as a column."""
        if self.std_neighbours:
            return self._neighbours(support).condition(cross, np.zeros(len(support)), resources)[0]
        if self.explained is None and "factor" not in vars(self):
            vars(self)["factor"] = self.new_factor(support, resources)
        with resources.blas():
            roots = (
                vars(self)["factor"].half_solve(cross) if self.explained is None else self.explained.T @ cross
            )
        return np.square(roots).sum(axis=0)

    def leave_one_out(self, a: Floats, support: Gram, resources: Resources) -> tuple[Floats, Floats]:
        """Return the standardised leave-one-out errors and means of an exact fit, given its coefficients in that unit.

        If the covariance was not factored, they are those of a sample of rows, each predicted from its neighbours.
        """
        assert self.variances is not None
        points = support.points["float64"]
        targets = tiles_for(support.kernel, points, resources).weighted_sums(points, a) + self.variances * a
        if not self.std_neighbours:
            if 2 * 8 * len(support) ** 2 > resources.memory:  # There is no room for a second factor.
                vars(self).pop("factor", None)
            with resources.blas():  # `inverse_diagonal` overwrites its factor, so it is given a new one.
                precisions = self.new_factor(support, resources).inverse_diagonal()
            return np.abs(a) / np.sqrt(precisions), targets - a / precisions
        sample = np.sort(np.random.default_rng(0).permutation(len(support))[:LEFT_OUT_ROWS])
        errors, all_means = [], []
        for span, cross in _columns(support.kernel, points, points[sample], resources):
            rows = sample[span]
            cross[rows, np.arange(len(rows))] = 0  # A row is not its own neighbour.
            explained, means = self._neighbours(support).condition(cross, targets, resources)
            variance = (support.diagonal[rows] - explained).clip(FLOAT64_ROUNDOFF) + self.variances[rows]
            errors.append(np.abs(targets[rows] - means) / np.sqrt(variance))
            all_means.append(means)
        return np.concatenate(errors), np.concatenate(all_means)

    def _neighbours(self, support: Gram) -> "Neighbours":
        from kernelcli.models.dense.neighbours import Neighbours

        assert self.variances is not None and self.std_neighbours
        return Neighbours(support, self.variances, self.std_neighbours)

    def new_factor(self, support: Gram, resources: Resources) -> "Cholesky":
        """Return a new Cholesky factorisation of an exact fit's covariance."""
        from kernelcli.solvers.linear.dense import cholesky_with_jitter

        assert self.variances is not None
        rows = np.arange(len(support))
        with resources.blas():
            return cholesky_with_jitter(lambda: support.whole(rows, resources), self.variances)[0]


class Gp(
    Regressor, LeastSquares, LearnsHyperparameters, PredictsDeviation, FitsFeatures, frozen=True, kw_only=True
):
    """Gaussian process regression.

    amplitude·K is the prior covariance of the standardised targets, and noise/weight is each target's noise
    variance.
    """

    name: ClassVar = "gp"
    aliases: ClassVar = ("gaussian_process", "gpr")
    title: ClassVar = "Gaussian process regression"
    needs_psd: ClassVar = True
    details_type: ClassVar = Posterior
    remedies: ClassVar = remedies_by("noise")

    def default_grid(self) -> dict[str, Any]:
        return {} if self.noise is LEARN else {"noise": "log10:-4:0"}

    def scaled_grid(self, grid_scale: GridScale) -> dict[str, Any]:
        return {"noise": [LEARN], "amplitude": [LEARN]}

    def _posterior(
        self, count: int, likelihood: float | None, noise: float, jitter: float, unit: float, **fields: Any
    ) -> Posterior:
        """Return the details of a fit on `count` rows, from figures that were computed with an amplitude of 1."""
        amplitude = self.amplitude or 1
        if likelihood is not None:
            likelihood -= count * math.log(amplitude) / 2
        return Posterior(
            log_marginal_likelihood=likelihood,
            noise=noise * amplitude,
            jitter=jitter * amplitude,
            deviation=np.array([unit]),
            **fields,
        )

    def bytes_to_factor(self, rows: int) -> int:
        matrices = 4 if self.optimize else 1
        return matrices * super().bytes_to_factor(rows)

    def fit(self, training: Training) -> Fit:
        rows = training.rows
        targets, mean, unit, own_noise = self.standardise(training)
        noise = training.optimised_noise or own_noise
        variances = noise / training.weights[rows]

        def by_factoring(whole: Callable[[], Floats]) -> Solution:
            with factoring(self, training):
                from kernelcli.solvers.linear.dense import cholesky_with_jitter

                factor, jitter = cholesky_with_jitter(whole, variances)
                a = factor.solve(targets)
            if jitter:
                warn(f"the covariance is singular, so a jitter of {jitter:.3g} was added to the noise")
            likelihood = log_likelihood(factor.pivots, targets, a)
            posterior = self._posterior(
                len(rows), likelihood, noise, jitter, unit, variances=variances + jitter
            )
            if not training.only_predicts:
                vars(posterior)["factor"] = factor
            return Solution(a[:, None], np.zeros(1), whole_part(rows), posterior)

        system = RidgeSystem(targets[:, None], training.weights[rows], noise, intercept=False)
        found = self.solve(training, system, by_factoring, needs_inverse=not training.only_predicts)
        if found is None:  # With no time to start, the fit is the prior.
            prior = self._posterior(0, None, noise, 0.0, unit, variances=variances[:0])
            return plain_fit(
                rows[:0], targets[:0], mean, whole_part(rows[:0], status="max_seconds"), details=prior
            )
        details = found.details or self._posterior(
            len(rows), None, noise, 0.0, unit, variances=variances, std_neighbours=min(_NEIGHBOURS, len(rows))
        )
        return plain_fit(rows, found.a * unit, mean, found.part, details=details)

    def fit_features(self, training: Training, phi: Features) -> Fit:
        """Fit a Bayesian linear regression on Φ. Variance that Φ cannot express stays at its prior value."""
        rows = training.rows
        targets, mean, unit, own_noise = self.standardise(training)
        phi = phi.take(rows)
        weights = training.weights[rows]
        values, directions = np.linalg.eigh(phi.second_moment(weights, precise=True))
        values = values.clip(0)
        noise = max(own_noise, _LEAST_NOISE * float(values[-1]) or _LEAST_NOISE)
        projected = directions.T @ phi.transposed_times((weights * targets)[:, None])[:, 0]
        misfit = (weights @ targets**2 - projected @ (projected / (values + noise))) / noise
        log_normaliser = np.log(2 * np.pi * noise / weights).sum() + np.log1p(values / noise).sum()
        w = directions @ (projected / (values + noise))
        left_out, means = _approximate_left_out_errors(
            training, phi, targets, w, directions / np.sqrt(values + noise), noise
        )
        details = self._posterior(
            len(rows),
            likelihood=float(-(misfit + log_normaliser) / 2),
            noise=own_noise,
            jitter=noise - own_noise,
            unit=unit,
            explained=directions * np.sqrt(values / (values + noise)),
            left_out_errors=left_out,
            left_out_predictions=mean + unit * means,
        )
        return weight_fit(w * unit, mean, whole_part(rows), details=details)

    def accepts(self, fit: Fit) -> bool:
        posterior = cast(Posterior, fit.details)
        rows = None if posterior.variances is None else posterior.variances.shape
        if posterior.explained is not None:
            rows = posterior.explained.shape[:-1]
        if (errors := posterior.left_out_errors) is not None and (errors.ndim != 1 or not errors.size):
            return False
        if (count := posterior.std_neighbours) is not None and (
            posterior.variances is None or not 0 < count <= len(fit.support)
        ):
            return False
        return len(fit.bias) == 1 and posterior.deviation.shape == (1,) and rows == fit.support.shape

    def observation_deviation(self, fit: Fit, std: Floats, weights: Floats | float = 1.0) -> Floats:
        posterior = cast(Posterior, fit.details)
        noise = (posterior.noise + posterior.jitter) * posterior.deviation[0] ** 2 / (self.amplitude or 1)
        return np.sqrt(std * std + noise / weights)

    def left_out_errors(
        self, fit: Fit, support: Gram, resources: Resources
    ) -> tuple[Floats | None, Floats | None]:
        """Return the stored errors, or else compute an exact fit's leave-one-out errors from its matrix."""
        posterior = cast(Posterior, fit.details)
        if posterior.variances is None or posterior.left_out_errors is not None:
            return posterior.left_out_errors, posterior.left_out_predictions
        if not len(fit.support):
            return None, None
        cache = vars(posterior)
        if "errors" not in cache:
            cache["errors"] = posterior.leave_one_out(
                fit.coefficients[:, 0] / posterior.deviation, support, resources
            )
        errors, means = cache["errors"]
        return errors, fit.bias + posterior.deviation * means

    def with_left_out_errors(self, fit: Fit, errors: Floats) -> Fit:
        details = structs.replace(fit.details, left_out_errors=errors, left_out_predictions=None)
        return structs.replace(fit, details=details)

    def deviation(self, fit: Fit, support: Gram, pairing: Pairing, x: Matrix, resources: Resources) -> Floats:
        assert isinstance(fit.details, Posterior)
        if count := fit.details.std_neighbours:
            warn(
                f"each std is an upper bound, from the {count:,} nearest training rows, since the kernel matrix did "
                "not fit in --memory when the model was trained"
            )
        variance = support.kernel.diagonal(support.kernel.points(x)).copy()
        if len(support):
            targets = pairing.targets("float64", None)
            for span, cross in _columns(pairing.kernel, pairing.sources["float64"], targets, resources):
                variance[span] -= fit.details.explained_variance(support, cross, resources)
        return np.sqrt(np.maximum(variance, 0)) * fit.details.deviation
