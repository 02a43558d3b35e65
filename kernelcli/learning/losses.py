"""The losses of held-out residuals. Each is a negative log likelihood, so differences between them are in nats."""

import math

import numpy as np

from kernelcli.learning.sample import Sample
from kernelcli.system.arrays import Floats, Ints

_LEAST_VARIANCE = 1e-300
_PENALTY = 1e-2  # A weak penalty keeps the slope and the intercepts finite when the classes are separated.
_NEWTON_STEPS = 30
_NEWTON_TOLERANCE = 1e-10


def loss_of(residuals: Floats, sample: Sample) -> tuple[float, Floats]:
    """Return the loss of the sample's residuals, and its gradient with respect to them."""
    if sample.classes is None:
        return _squared_loss(residuals, sample.weights)
    predictions = sample.targets - residuals
    # Two classes share one output, which is the score of the second.
    scores = np.hstack([0 * predictions, predictions]) if predictions.shape[1] == 1 else predictions
    loss, gradient = _log_loss(scores, sample.classes, sample.weights / sample.weights.mean())
    return loss, -gradient[:, -predictions.shape[1] :]


def _squared_loss(residuals: Floats, weights: Floats) -> tuple[float, Floats]:
    """Return the loss of normal residuals whose variance is fitted to them, less a constant."""
    weighted = residuals * weights[:, None]
    variance = max(float(np.vdot(weighted, residuals)) / residuals.size, _LEAST_VARIANCE)
    return residuals.size / 2 * math.log(variance), weighted / variance


def _log_loss(scores: Floats, classes: Ints, weights: Floats) -> tuple[float, Floats]:
    """Return the log loss of softmax(slope·scores + intercepts), and its gradient with respect to the scores.

    Newton's method fits the slope and the intercepts. At their optimum, their own change adds nothing to the gradient.
    """
    truth = classes[:, None] == np.arange(scores.shape[1])

    def at(point: Floats) -> tuple[float, Floats]:
        logits = point[0] * scores + point[1:]
        logits -= logits.max(axis=1, keepdims=True)
        odds = np.exp(logits)
        totals = odds.sum(axis=1)
        loss = weights @ (np.log(totals) - logits[truth]) + _PENALTY / 2 * point @ point
        return float(loss), odds / totals[:, None]

    point = np.zeros(1 + scores.shape[1])
    point[1:] = np.log(weights @ truth + 0.5)
    point[1:] -= point[1:].mean()
    loss, probabilities = at(point)
    for _ in range(_NEWTON_STEPS):
        errors = (probabilities - truth) * weights[:, None]
        gradient = np.append(np.vdot(errors, scores), errors.sum(axis=0)) + _PENALTY * point
        step = np.linalg.solve(_hessian(scores, probabilities, weights), gradient)
        if step @ gradient < _NEWTON_TOLERANCE:
            break
        while (trial := at(point - step))[0] > loss and step @ gradient > _NEWTON_TOLERANCE:
            step /= 2
        point -= step
        loss, probabilities = trial
    if point[0] < 0 and scores.any():
        # Leaving a row out moves the mean away from its class, which a negative slope would take for skill.
        return _log_loss(0 * scores, classes, weights)[0], 0 * scores
    return loss, point[0] * (probabilities - truth) * weights[:, None]


def _hessian(scores: Floats, probabilities: Floats, weights: Floats) -> Floats:
    """Return the Hessian of the penalised log loss with respect to the slope and the intercepts."""
    weighted = probabilities * weights[:, None]
    centred = scores - np.einsum("ij,ij->i", probabilities, scores)[:, None]
    hessian = np.diag(np.append(np.vdot(weighted, centred * centred), weighted.sum(axis=0)) + _PENALTY)
    hessian[0, 1:] = hessian[1:, 0] = np.einsum("ij,ij->j", weighted, centred)
    hessian[1:, 1:] -= weighted.T @ probabilities
    return hessian
