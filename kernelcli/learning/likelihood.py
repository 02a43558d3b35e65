"""The log marginal likelihood of a Gaussian process, with its gradient."""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import ClassVar

import numpy as np

from kernelcli.config.learning import LIKELIHOOD_ROWS
from kernelcli.learning.covariance import Covariance
from kernelcli.learning.objective import Effort, Objective, Summary
from kernelcli.learning.sample import Sample
from kernelcli.learning.starts import SearchSpace
from kernelcli.models.dense.base import log_likelihood
from kernelcli.system.arrays import Floats
from kernelcli.system.resources import Resources

_THREADED_FROM_ROWS = 1500
_BYTES_AN_ENTRY = 8  # The covariance is factored and inverted in place.
_PRIOR_DEVIATION = 1.5  # The standard deviation of a normal prior on the log length scales about their mean.


class Likelihood(Objective):
    """The log marginal likelihood of targets whose covariance is amplitude·K + noise/weight."""

    # A forecast may depend strongly on each of a few parameters.
    effort: ClassVar = Effort(least_gain=1e-6, least_gradient=1e-5)
    # Length scales that are still growing slowly when the optimiser stops change no prediction.
    effort_with_scales: ClassVar = Effort(least_gain=1e-5)
    needs_second_start: ClassVar = True

    def __init__(self, space: SearchSpace, sample: Sample, resources: Resources) -> None:
        self.space = space
        self.sample = sample
        self._resources = resources
        self._covariance = Covariance(space, sample.x, sample.weights, resources.memory)

    @staticmethod
    def rows_in_memory(memory: int) -> int:
        """Return the most rows that fit in so many bytes. The default number is small, and is always allowed."""
        return max(math.isqrt(memory // _BYTES_AN_ENTRY), LIKELIHOOD_ROWS)

    @np.errstate(all="ignore")
    def at(self, point: Floats) -> tuple[float, Floats]:
        """With P the covariance's inverse and a = Py, the derivative for the covariance is (aaᵀ − P)/2."""
        targets = self.sample.targets
        likelihood, a, inverse = self._solve(point)

        def derivative(rows: slice, columns: slice) -> Floats:
            return (a[rows] @ a[columns].T - targets.shape[1] * inverse[rows, columns]) / 2

        return likelihood, self._covariance.gradient(derivative, (np.vdot(targets, a) - targets.size) / 2)

    @np.errstate(all="ignore")
    def summary_at(self, point: Floats) -> Summary:
        targets, weights = self.sample.targets, self.sample.weights
        likelihood, a, inverse = self._solve(point)
        variance = float(np.mean(weights[:, None] * targets**2)) or 1.0
        of_noise = -targets.shape[1] * float(np.sum(np.log(2 * math.pi * variance / weights) + 1)) / 2
        return Summary(
            gain=likelihood - of_noise,
            log_likelihood=likelihood,
            coefficients=a,
            residuals=a / inverse.diagonal()[:, None],
        )

    def log_prior(self, offsets: Floats) -> tuple[float, Floats]:
        return -float(offsets @ offsets) / (2 * _PRIOR_DEVIATION**2), -offsets / _PRIOR_DEVIATION**2

    def _solve(self, point: Floats) -> tuple[float, Floats, Floats]:
        """Return the log likelihood, the covariance's inverse times the targets, and that inverse."""
        targets = self.sample.targets
        threads: AbstractContextManager[None] = (
            self._resources.blas() if len(targets) >= _THREADED_FROM_ROWS else nullcontext()
        )
        with threads:
            factor = self._covariance.factor_at(point)
            a = factor.solve(targets)
            return log_likelihood(factor.pivots, targets, a), a, self._covariance.inverse(factor)
