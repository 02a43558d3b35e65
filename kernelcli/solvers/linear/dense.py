"""Factorisations of a whole symmetric matrix, in place wherever LAPACK allows."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg import blas, eigh, lapack

from kernelcli.arrays import Floats, Ints

_EXACT_EIGENVALUES_UP_TO = 1000
# As shares of the mean of the diagonal: the jitters to try, and a pivot that is only rounding.
_JITTERS = (0.0, 1e-10, 1e-9, 1e-8, 1e-7, 1e-6)
_LEAST_PIVOT = 1e-14


class Cholesky:
    """A = LLᵀ, from A's upper triangle. Its memory then holds L, whose other triangle is left as it was."""

    def __init__(self, matrix: Floats) -> None:
        self.lower, failed = lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the matrix is not positive definite")

    @property
    def pivots(self) -> Floats:
        return self.lower.diagonal() ** 2

    def solve(self, right: Floats) -> Floats:
        return lapack.dpotrs(self.lower, right, lower=True)[0]

    def half_solve(self, right: Floats) -> Floats:
        """L⁻¹ · right"""
        return lapack.dtrtrs(self.lower, right, lower=True)[0]

    def inverse_diagonal(self) -> Floats:
        """The diagonal of A⁻¹. It consumes the factor."""
        inverse = lapack.dtrtri(self.lower, lower=True, overwrite_c=True)[0]
        return np.array([inverse[at:, at] @ inverse[at:, at] for at in range(len(inverse))])

    def upper_of_inverse(self) -> Floats:
        """A matrix whose upper triangle is that of A⁻¹. It consumes the factor."""
        return lapack.dpotri(self.lower, lower=True, overwrite_c=True)[0].T


def cholesky_with_jitter(
    build: Callable[[], Floats], extra: Floats, jitters: Sequence[float] = _JITTERS
) -> tuple[Cholesky, float]:
    """Factor build() + diag(extra), and give the jitter that rounding made it add to the diagonal."""
    for share in jitters:
        matrix = build()
        scale = float(np.abs(matrix.diagonal()).mean()) or 1.0
        matrix[np.diag_indices_from(matrix)] += extra + share * scale
        try:
            factor = Cholesky(matrix)
        except np.linalg.LinAlgError:
            factor = None
        if factor and factor.pivots.min() > _LEAST_PIVOT * scale:
            return factor, share * scale
        del matrix, factor  # Or two matrices would be held at once.
    raise np.linalg.LinAlgError("the matrix is not positive semi-definite")


def square_root(matrix: Floats) -> tuple[Floats, Ints, float]:
    """Φ and an order of rows with ΦΦᵀ = matrix[order][:, order], and how far that misses on the diagonal.

    Pivoting stops at the rank. The matrix is consumed.
    """
    diagonal = matrix.diagonal().copy()
    factor, pivots, rank, _ = lapack.dpstrf(matrix.T, lower=True, overwrite_a=True)
    for column in range(1, rank):
        factor[:column, column] = 0
    phi = factor[:, :rank] if rank else np.zeros((len(matrix), 1))
    order = pivots - 1
    return phi, order, float(np.abs(diagonal[order] - np.einsum("ij,ij->i", phi, phi)).max())


def eigen(matrix: Floats) -> tuple[Floats, Floats]:
    """All eigenvalues, largest first, and their vectors. The matrix is consumed."""
    values, vectors = eigh(matrix.T, overwrite_a=True, check_finite=False, driver="evd")
    return values[::-1], vectors[:, ::-1]


def leading_eigen(matrix: Floats, count: int, seed: int) -> tuple[Floats, Floats]:
    """As `eigen`; but a large matrix gives only its `count` largest, by Lanczos iteration."""
    if len(matrix) <= _EXACT_EIGENVALUES_UP_TO or count > len(matrix) // 10 or not matrix.any():
        return eigen(matrix)
    from scipy.sparse.linalg import LinearOperator, eigsh

    times = LinearOperator(matrix.shape, lambda vector: blas.dsymv(1.0, matrix.T, vector), dtype=np.float64)
    start = np.random.default_rng(seed).normal(size=len(matrix))
    values, vectors = eigsh(times, count, which="LA", tol=1e-12, v0=start)
    return values[::-1], vectors[:, ::-1]
