"""Ridge regression on several targets at once. Configs and model files have only one, so they do not know it."""

from collections.abc import Callable

import numpy as np
from msgspec import structs

from kernelcli.arrays import Floats
from kernelcli.datasets import Dataset
from kernelcli.models import Ridge
from kernelcli.models.base import Training
from kernelcli.models.fit import Fit, plain_fit
from kernelcli.models.outputs import Predictions
from kernelcli.schema import NonNegative
from kernelcli.solvers.linear.features import Features


class ManyTargets(Ridge, frozen=True, kw_only=True):
    alpha: tuple[NonNegative, ...]  # The penalty of each target.

    def targets(self, training: Training) -> Floats:
        return training.y[training.rows]

    def fit(self, training: Training) -> Fit:
        return self._by_penalty(training, Ridge.fit)

    def fit_features(self, training: Training, phi: Features) -> Fit:
        return self._by_penalty(training, lambda machine, some: Ridge.fit_features(machine, some, phi))

    def _by_penalty(self, training: Training, solve: Callable[[Ridge, Training], Fit]) -> Fit:
        """The targets with one penalty share a factorisation."""
        groups = {penalty: np.flatnonzero(np.equal(self.alpha, penalty)) for penalty in set(self.alpha)}
        fits = [
            solve(structs.replace(self, lambda_=penalty), structs.replace(training, y=training.y[:, columns]))
            for penalty, columns in groups.items()
        ]
        order = np.concatenate(list(groups.values())).argsort()
        coefficients = np.hstack([fit.coefficients for fit in fits])[:, order]
        bias = np.concatenate([fit.bias for fit in fits])[order]
        parts = [fit.parts[0] for fit in fits]
        return structs.replace(plain_fit(fits[0].support, coefficients, bias, parts[0]), parts=parts)

    def interpret(self, fit: Fit, decision: Floats) -> Predictions:
        return Predictions(values=decision, decision=decision)

    def score(self, predictions: Predictions, rows: Dataset) -> None:
        return None
