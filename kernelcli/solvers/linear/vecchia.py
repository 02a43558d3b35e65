"""A preconditioner for matrices that no low-rank factor comes close to, such as a rough kernel with little noise.

What the low-rank factor leaves out is mostly local. So its inverse is close to GᵀG for a sparse G, in which each row is
regressed on its nearest neighbours among the rows before it. This is Vecchia's approximation; see Zhao, Xu, Huang, Chow
and Xi, "An adaptive factorized Nyström preconditioner for regularized kernel matrices" (2024).
"""

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from kernelcli.solvers.linear.conjugate import Operator
from kernelcli.solvers.linear.dense import cholesky_with_jitter
from kernelcli.solvers.linear.pivoted import ProductMatrix
from kernelcli.system.arrays import Floats, Ints
from kernelcli.system.resources import Resources

RANK = 500  # The rank of the factor that it goes with.
_NEIGHBOURS = 60
_ROWS_AT_ONCE = 64


def bytes_needed(count: int, threads: int) -> int:
    """Return the peak memory for a matrix of this many rows: three copies of the factor, G, and each thread's rows."""
    return 8 * count * (3 * RANK + 4 * _NEIGHBOURS + 4 * _ROWS_AT_ONCE * threads)


def vecchia_inverse(
    matrix: ProductMatrix, roots: Floats, factor: Floats, penalty: float, seed: int
) -> Operator:
    """Return a function that applies an approximate inverse of RKR + penalty·I, given a factor with FᵀF ≈ RKR.

    The approximation is FᵀF + (GᵀG)⁻¹. With W = GFᵀ, its inverse is Gᵀ(I + WWᵀ)⁻¹G.
    """
    by_row = np.ascontiguousarray(factor.T)
    sparse = _sparse_factor(matrix, roots, by_row, penalty, seed)
    whitened = sparse @ by_row
    with matrix.resources.blas():
        moment = whitened.T @ whitened
    small, _ = cholesky_with_jitter(moment.copy, np.ones(len(moment)))

    def apply(vectors: Floats) -> Floats:
        vectors = sparse @ vectors
        return sparse.T @ (vectors - whitened @ small.solve(whitened.T @ vectors))

    return apply


def _sparse_factor(
    matrix: ProductMatrix, roots: Floats, by_row: Floats, penalty: float, seed: int
) -> csr_array:
    """Return G for the remainder RKR + penalty·I − FᵀF, with the rows in a random order. `by_row` is Fᵀ."""
    count = len(roots)
    order = np.random.default_rng(seed).permutation(count)
    lengths = np.sqrt(matrix.diagonal.clip(np.finfo(float).tiny))

    def regress(rows: Ints, resources: Resources) -> Floats:
        """Return the row of G that belongs to the last of these rows."""
        known = by_row[rows]
        remainder = matrix.block(rows, rows, resources) * np.outer(roots[rows], roots[rows]) - known @ known.T
        remainder[np.diag_indices(len(rows))] += penalty
        last = np.zeros(len(rows))
        last[-1] = 1
        lower, failed = lapack.dpotrf(remainder, lower=True)
        if failed:  # Rounding has swamped the remainder, so the row is only scaled.
            return last / np.sqrt(max(remainder[-1, -1], penalty))
        return lapack.dtrtrs(lower, last, lower=True, trans=1)[0]

    def some_rows(start: int, resources: Resources) -> list[tuple[Ints, Floats]]:
        stop = min(start + _ROWS_AT_ONCE, count)
        similarities = matrix.block(order[start:stop], order[:stop], resources) / lengths[order[:stop]]
        found = []
        for at, own in enumerate(similarities, start):
            nearest = (
                np.argpartition(own[:at], -_NEIGHBOURS)[-_NEIGHBOURS:] if at > _NEIGHBOURS else np.arange(at)
            )
            rows = order[np.append(nearest, at)]
            found.append((rows, regress(rows, resources)))
        return found

    pieces = matrix.resources.map(some_rows, range(0, count, _ROWS_AT_ONCE))
    columns, values = zip(*(one for piece in pieces for one in piece), strict=True)
    starts = np.cumsum([0, *map(len, columns)])
    return csr_array((np.concatenate(values), np.concatenate(columns), starts), shape=(count, count))
