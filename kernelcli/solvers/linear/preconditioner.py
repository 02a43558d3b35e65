"""The normal matrix of explicit features, which ridge solves and Newton's method meets at every step:

ridge·I + [Φ 1]ᵀ D [Φ 1],   with no ridge on the last column
"""

import numpy as np

from kernelcli.arrays import Floats
from kernelcli.solvers.linear.conjugate import Operator
from kernelcli.solvers.linear.features import Features

MOST_COLUMNS = 4000  # Of a normal matrix that is worth factoring.
_TINY = 1e-300  # Keeps a divisor above 0.
# Rounding may leave the matrix short of positive definite, so its diagonal grows by these shares in turn.
_JITTERS = 10.0 ** np.arange(-14, 3, 2)


def penalised(w: Floats) -> Floats:
    """`w` without its last row, the intercept."""
    return np.vstack([w[:-1], np.zeros_like(w[-1])])


def adjoint(phi: Features, weights: Floats) -> Floats:
    """[Φ 1]ᵀ @ weights"""
    return np.vstack([phi.transposed_times(weights), weights.sum(axis=0)])


def sampled_inverse(
    phi: Features,
    weights: Floats,
    ridge: float,
    rows: int,
    *,
    intercept: bool = True,
    intercept_ridge: float = 0.0,
) -> Operator:
    """Its inverse, estimated from about `rows` rows drawn in proportion to weight; exact if there are no more."""
    from scipy.linalg import cho_factor, cho_solve

    if rows < len(weights):  # Systematic sampling.
        total = float(weights.sum()) + _TINY
        order = np.random.default_rng(0).permutation(len(weights))  # A file's order may have a period.
        draws = np.diff(np.floor(np.cumsum(weights[order]) * (rows / total) + 0.5), prepend=0)
        weights = draws[np.argsort(order)] * (total / rows)
    chosen = np.flatnonzero(weights)
    sample = phi.take(chosen)
    weights = weights[chosen]
    border = sample.transposed_times(weights[:, None]) * intercept
    matrix = np.block([[sample.second_moment(weights), border], [border.T, np.full((1, 1), weights.sum())]])
    diagonal = matrix.diagonal() + np.append(np.full(len(border), ridge), intercept_ridge) + _TINY
    for jitter in _JITTERS:
        floor = diagonal.mean() if jitter > _JITTERS[0] else 0.0  # It also lifts entries that are 0.
        np.fill_diagonal(matrix, np.abs(diagonal) + jitter * (np.abs(diagonal) + floor))
        try:
            factor = cho_factor(matrix, lower=True, check_finite=False)
        except np.linalg.LinAlgError:
            continue
        return lambda residual: cho_solve(factor, residual, check_finite=False)
    return lambda residual: residual
