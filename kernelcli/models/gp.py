"""Gaussian process regression."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from msgspec import structs

from kernelcli.arrays import Floats, Matrix
from kernelcli.errors import warn
from kernelcli.gram.tiled import Gram
from kernelcli.gram.tiles import spans, tiles_for
from kernelcli.kernels import Kernel
from kernelcli.models.base import Fit, Part, SolverReport, Training, plain_fit, weight_fit
from kernelcli.models.regressors import Regressor
from kernelcli.models.whole_matrix import WholeMatrix
from kernelcli.resources import Resources
from kernelcli.schema import NonNegative, about
from kernelcli.solvers.linear.features import Features

if TYPE_CHECKING:
    from kernelcli.models.trained import Model

_TUNED_ON_ROWS = 1000


def standardised(training: Training) -> tuple[Floats, float, float]:
    """The targets in units of their population deviation about their mean, and those two."""
    y, weights = training.y[training.rows], training.weights[training.rows]
    mean = float(np.average(y, weights=weights)) if np.ptp(y) else float(y[0])
    deviation = math.sqrt(np.average((y - mean) ** 2, weights=weights)) or 1.0
    return (y - mean) / deviation, mean, deviation


class Gp(Regressor, WholeMatrix, frozen=True, kw_only=True):
    """K is the prior covariance of the standardised targets, and noise/weight the variance of each one's noise."""

    name: ClassVar = "gp"
    aliases: ClassVar = ("gaussian_process", "gpr")
    title: ClassVar = "Gaussian process regression"
    needs_psd: ClassVar = True
    noise: Annotated[NonNegative, about("The noise variance, as a share of the targets' variance.")] = 0.01
    optimize: Annotated[bool, about("Fit the noise and the kernel's parameters by marginal likelihood.")] = (
        False
    )

    def default_grid(self) -> dict[str, Any]:
        return {"noise": "log10:-4:0"}

    @property
    def changes_kernel(self) -> bool:
        return self.optimize

    def least_memory(self, rows: int) -> int:
        return (4 if self.optimize else 1) * 8 * rows * rows

    def fit(self, training: Training) -> Fit:
        rows, (targets, mean, deviation) = training.rows, standardised(training)
        gram, noise, report = training.gram, self.noise, SolverReport()
        with self.factoring(training):
            from kernelcli.models.likelihood import log_likelihood, maximise
            from kernelcli.solvers.linear.dense import cholesky_with_jitter

            if self.optimize:
                kernel, noise, report = maximise(training, targets, noise)
                gram = Gram(kernel, gram.x, gram.points)
            variances = noise / training.weights[rows]
            factor, jitter = cholesky_with_jitter(lambda: gram.whole(rows, training.resources), variances)
            a = factor.solve(targets)
        if jitter:
            warn(f"the covariance is singular, so a jitter of {jitter:.3g} was added to the noise")
        return plain_fit(
            rows,
            a * deviation,
            mean,
            Part(solver=report, n_support_vectors=len(rows)),
            extras={"variances": variances + jitter, "deviation": np.array([deviation])},
            facts={
                "log_marginal_likelihood": log_likelihood(factor, targets, a),
                "noise": noise,
                "jitter": jitter,
            },
            kernel=gram.kernel,
            scratch={"factor": factor} if training.memo is None else {},
        )

    def tuned(self, training: Training) -> "tuple[Gp, Kernel, SolverReport] | None":
        if not self.optimize:
            return None
        weights = np.zeros(len(training.weights))
        sample = np.random.default_rng(training.seed).permutation(training.rows)[:_TUNED_ON_ROWS]
        weights[sample] = training.weights[sample]
        some, (_, mean, deviation) = structs.replace(training, weights=weights), standardised(training)
        with self.factoring(some):
            from kernelcli.models.likelihood import maximise

            kernel, noise, report = maximise(some, (some.y[some.rows] - mean) / deviation, self.noise)
        return structs.replace(self, noise=noise, optimize=False), kernel, report

    def fit_features(self, training: Training, phi: Features) -> Fit:
        """Bayesian linear regression on Φ. Variance that Φ cannot express stays at its prior value."""
        rows, (targets, mean, deviation) = training.rows, standardised(training)
        phi, weights = phi.take(rows), training.weights[rows]
        values, directions = np.linalg.eigh(phi.second_moment(weights, precise=True))
        values = values.clip(0)
        noise = max(self.noise, 1e-12 * float(values[-1]) or 1e-12)
        pull = directions.T @ phi.transposed_times((weights * targets)[:, None])[:, 0]
        misfit = (weights @ targets**2 - pull @ (pull / (values + noise))) / noise
        volume = np.log(2 * np.pi * noise / weights).sum() + np.log1p(values / noise).sum()
        return weight_fit(
            directions @ (pull / (values + noise)) * deviation,
            mean,
            Part(solver=SolverReport(), n_support_vectors=len(rows)),
            extras={
                "deviation": np.array([deviation]),
                "explained": directions * np.sqrt(values / (values + noise)),
            },
            facts={
                "log_marginal_likelihood": float(-(misfit + volume) / 2),
                "noise": self.noise,
                "jitter": noise - self.noise,
            },
        )

    def accepts(self, fit: Fit) -> bool:
        extras = fit.extras
        sized = extras["explained"].shape[:-1] if "explained" in extras else extras["variances"].shape
        return len(fit.bias) == 1 and extras["deviation"].shape == (1,) and sized == fit.support.shape

    def deviation(self, model: "Model", x: Matrix, resources: Resources) -> Floats | None:
        """Of the function, without the noise. A precomputed matrix lacks the K(x,x) that this needs."""
        if model.layout.precomputed:
            return None
        count, explain = len(model.row_numbers), self._explainer(model, resources)
        sources, targets = model.paired(x)
        variance = model.kernel.diagonal(model.kernel.points(x)).copy()
        for span in spans(len(targets), max(1, 4_000_000 // count)):
            cross = np.empty((count, span.stop - span.start))
            tiles_for(model.evaluator, targets[span], resources).fill(sources, cross)
            with resources.blas():
                variance[span] -= np.square(explain(cross)).sum(axis=0)
        return np.sqrt(np.maximum(variance, 0)) * model.fit.extras["deviation"]

    def _explainer(self, model: "Model", resources: Resources) -> Callable[[Floats], Floats]:
        """From a row's kernel values to a vector whose squared length is the variance that the data removes."""
        from kernelcli.solvers.linear.dense import cholesky_with_jitter

        fit = model.fit
        if "explained" in fit.extras:
            return lambda cross: fit.extras["explained"].T @ cross
        if "factor" not in fit.scratch:  # Made again after loading, which keeps n² numbers out of the file.
            gram, rows = Gram(model.kernel, model.vectors), np.arange(len(model.row_numbers))
            with resources.blas():
                fit.scratch["factor"] = cholesky_with_jitter(
                    lambda: gram.whole(rows, resources), fit.extras["variances"]
                )[0]
        return fit.scratch["factor"].half_solve
