"""Probabilities from decision values: Platt's sigmoid for each pair of classes, then pairwise coupling."""

import numpy as np

from kernelcli.arrays import Bools, Floats, Ints
from kernelcli.models.outputs import sigmoid

FOLDS = 5
LEAST_ROWS = 5
_FLOOR = 1e-7


def deal(signs: Floats, seed: int) -> Ints:
    """A fold for each row, stratified."""
    order = np.random.default_rng(seed).permutation(len(signs))
    folds = np.empty(len(signs), np.int64)
    folds[order[np.argsort(signs[order], kind="stable")]] = np.arange(len(signs)) % FOLDS
    return folds


def fit_sigmoid(decision: Floats, positive: Bools, weights: Floats) -> Floats:
    """Slope and offset of P(positive) = sigmoid(slope·f + offset).

    The targets stop short of 0 and 1 as Platt's do, which keeps the fit finite on separable rows.
    """
    hits, misses = weights[positive].sum(), weights[~positive].sum()
    targets = np.where(positive, (hits + 1) / (hits + 2), 1 / (misses + 2))
    centre, spread = decision.mean(), decision.std() or 1.0
    design = np.column_stack([(decision - centre) / spread, np.ones(len(decision))])

    def loss(line: Floats) -> float:
        return float(weights @ (np.logaddexp(0, design @ line) - targets * (design @ line)))

    line = np.zeros(2)
    for _ in range(100):
        p = sigmoid(design @ line)
        hessian = design.T @ (design * (weights * p * (1 - p))[:, None]) + 1e-12 * weights.sum() * np.eye(2)
        step = np.linalg.solve(hessian, design.T @ (weights * (targets - p)))
        while loss(line + step) > loss(line) and np.abs(step).max() > 1e-10:
            step /= 2
        line = line + step
        if np.abs(step).max() <= 1e-10:
            break
    return np.array([line[0] / spread, line[1] - line[0] * centre / spread])


def couple(decision: Floats, sigmoids: Floats, n_classes: int) -> Floats:
    """Class probabilities p that minimise ΣΣ (rⱼᵢpᵢ − rᵢⱼpⱼ)², the second method of Wu, Lin and Weng."""
    later = np.clip(sigmoid(decision * sigmoids[:, 0] + sigmoids[:, 1]), _FLOOR, 1 - _FLOOR)
    if n_classes == 2:
        return np.hstack([1 - later, later])
    first, second = np.triu_indices(n_classes, 1)
    diagonal, pieces, step = np.arange(n_classes), [], 1 + 1_000_000 // n_classes**2
    for start in range(0, len(later), step):
        part = later[start : start + step]
        beats = np.zeros((len(part), n_classes, n_classes))
        beats[:, second, first], beats[:, first, second] = part, 1 - part
        system = 1 - beats * beats.transpose(0, 2, 1)  # Adding 11ᵀ makes it regular, and only rescales p.
        system[:, diagonal, diagonal] += np.square(beats).sum(axis=1)
        p = np.linalg.solve(system, np.ones((len(part), n_classes, 1)))[:, :, 0].clip(0)
        pieces.append(p / p.sum(axis=1, keepdims=True))
    return np.vstack(pieces)
