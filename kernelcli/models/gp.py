"""Gaussian process regression."""

import math
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np

from kernelcli.arrays import Floats, Matrix
from kernelcli.errors import warn
from kernelcli.gram.blocks import Gram, Tiles, spans
from kernelcli.models.base import Fit, Part, SolverReport, Training, plain_fit
from kernelcli.models.regressors import Regressor
from kernelcli.models.whole_matrix import WholeMatrix
from kernelcli.resources import Resources
from kernelcli.schema import NonNegative, about

if TYPE_CHECKING:
    from kernelcli.models.trained import Model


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
            from kernelcli.solvers.dense import cholesky_with_jitter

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

    def accepts(self, fit: Fit) -> bool:
        return (
            len(fit.bias) == 1
            and fit.extras["deviation"].shape == (1,)
            and fit.extras["variances"].shape == fit.support.shape
        )

    def deviation(self, model: "Model", x: Matrix, resources: Resources) -> Floats | None:
        """Of the function, without the noise. A precomputed matrix lacks the K(x,x) that this needs."""
        if model.layout.precomputed:
            return None
        from kernelcli.solvers.dense import cholesky_with_jitter

        fit, kernel, count = model.fit, model.kernel, len(model.row_numbers)
        sources = kernel.points(model.vectors_beside(x))
        targets = sources.beside(x)
        variance = kernel.diagonal(targets).copy()
        with resources.blas():
            if (
                "factor" not in fit.scratch
            ):  # Made again after loading, which keeps n² numbers out of the file.
                gram = Gram(kernel, model.vectors)
                fit.scratch["factor"] = cholesky_with_jitter(
                    lambda: gram.whole(np.arange(count), resources), fit.extras["variances"]
                )[0]
            for span in spans(len(targets), max(1, 4_000_000 // count)):
                cross = Tiles(kernel, targets[span], resources).fill(
                    sources, np.empty((count, span.stop - span.start))
                )
                variance[span] -= np.square(fit.scratch["factor"].half_solve(cross)).sum(axis=0)
        return np.sqrt(np.maximum(variance, 0)) * fit.extras["deviation"]
