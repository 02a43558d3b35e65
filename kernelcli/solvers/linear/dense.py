"""Factorisations of a dense symmetric matrix. They overwrite the matrix wherever LAPACK allows it."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct
from scipy.linalg import blas, eigh, lapack

from kernelcli.solvers.linear.unlocked_lapack import on_lower_triangle
from kernelcli.system.arrays import Floats, Ints

_EXACT_EIGENVALUES_UP_TO = 1000
# Both are fractions of the mean of the diagonal: the jitters to try in turn, and the size at which a pivot
# counts as rounding error.
_JITTERS = (0.0, 1e-10, 1e-9, 1e-8, 1e-7, 1e-6)
_LEAST_PIVOT = 1e-14


class Cholesky(Struct, frozen=True, eq=False):
    """The factorisation A = LLᵀ. `lower` holds L in its lower triangle, and its other triangle is not cleared."""

    lower: Floats

    @property
    def pivots(self) -> Floats:
        return self.lower.diagonal() ** 2

    def solve(self, right: Floats) -> Floats:
        return lapack.get_lapack_funcs("potrs", [self.lower])(self.lower, right, lower=True)[0]

    def half_solve(self, right: Floats) -> Floats:
        """Return L⁻¹ · right."""
        return lapack.dtrtrs(self.lower, right, lower=True)[0]

    def inverse_diagonal(self) -> Floats:
        """Return the diagonal of A⁻¹. This overwrites the factor."""
        inverse = lapack.dtrtri(self.lower, lower=True, overwrite_c=True)[0]
        return np.array([inverse[at:, at] @ inverse[at:, at] for at in range(len(inverse))])

    def upper_of_inverse(self) -> Floats:
        """Return a matrix whose upper triangle is that of A⁻¹. This overwrites the factor."""
        return on_lower_triangle("potri", self.lower)[0].T


def cholesky_with_jitter(
    build: Callable[[], Floats], extra: Floats, jitters: Sequence[float] = _JITTERS
) -> tuple[Cholesky, float]:
    """Factor build() + diag(extra). Return the factor, and the jitter that had to be added to the diagonal.

    Only the upper triangle is read. `build` is called again for each jitter, because the factorisation overwrites
    the matrix even if it fails.
    """
    for share in jitters:
        matrix = build()
        scale = float(np.abs(matrix.diagonal()).mean()) or 1.0
        matrix[np.diag_indices_from(matrix)] += extra + share * scale
        lower, failed = on_lower_triangle("potrf", matrix.T)
        factor = Cholesky(lower)
        if not failed and factor.pivots.min() > _LEAST_PIVOT * scale:
            return factor, share * scale
        del matrix, lower, factor  # Free them first, so that two matrices are never held at once.
    raise np.linalg.LinAlgError("the matrix is not positive semi-definite")


def square_root(matrix: Floats) -> tuple[Floats, Ints, float]:
    """Compute a pivoted Cholesky factor, with as many columns as the matrix's rank. This overwrites the matrix.

    Return Φ, an order of the rows such that ΦΦᵀ = matrix[order][:, order], and the largest error on the
    diagonal.
    """
    diagonal = matrix.diagonal().copy()
    factor, pivots, rank, _ = lapack.dpstrf(matrix.T, lower=True, overwrite_a=True)
    for column in range(1, rank):
        factor[:column, column] = 0
    phi = factor[:, :rank] if rank else np.zeros((len(matrix), 1))
    order = pivots - 1
    return phi, order, float(np.abs(diagonal[order] - np.einsum("ij,ij->i", phi, phi)).max())


def eigen(matrix: Floats) -> tuple[Floats, Floats]:
    """Return all eigenvalues, largest first, and their eigenvectors. This overwrites the matrix."""
    values, vectors = eigh(matrix.T, overwrite_a=True, check_finite=False, driver="evd")
    return values[::-1], vectors[:, ::-1]


def leading_eigen(matrix: Floats, count: int, seed: int) -> tuple[Floats, Floats]:
    """Return at least the `count` largest eigenvalues and their eigenvectors, as `eigen` does.

    If the matrix is large and `count` is small, only those are computed, by Lanczos iteration.
    """
    if len(matrix) <= _EXACT_EIGENVALUES_UP_TO or count > len(matrix) // 10 or not matrix.any():
        return eigen(matrix)
    return lanczos(lambda vector: blas.dsymv(1.0, matrix.T, vector), len(matrix), count, seed)


def lanczos(times: Callable[[Floats], Floats], side: int, count: int, seed: int) -> tuple[Floats, Floats]:
    """Return the `count` largest eigenvalues and their eigenvectors, for the matrix that `times` multiplies by."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    start = np.random.default_rng(seed).normal(size=side)
    operator = LinearOperator((side, side), times, dtype=np.float64)
    values, vectors = eigsh(operator, count, which="LA", tol=1e-12, v0=start)
    return values[::-1], vectors[:, ::-1]
