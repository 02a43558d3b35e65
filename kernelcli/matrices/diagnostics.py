"""Checks on a Gram matrix: whether the kernel is valid, and whether it suits the data."""

from typing import Any

import numpy as np
from msgspec import Struct

from kernelcli.kernels import Kernel, Pairs
from kernelcli.system.arrays import Floats, Ints, Matrix

_EXACT_UP_TO_WORK = 2e9
_ASYMMETRY = 1e-9  # As a share of the largest entry.
_NEARLY = 0.01
_MOST_ROWS = 0.9


def exact_block(kernel: Kernel, x: Matrix, rows: Ints) -> Floats:
    """Return K[rows, rows] in float64. Small blocks take distances from differences, which is more accurate."""
    points = kernel.points(x[rows], exact=len(rows) ** 2 * x.shape[1] < _EXACT_UP_TO_WORK)
    with np.errstate(all="ignore"):
        return kernel.finite(np.array(kernel.evaluate(Pairs(points, points))))


class Spectrum:
    """The eigenvalues of a Gram matrix, largest first, and whether it is positive semi-definite.

    Rounding moves them by up to about n·ε times the size of the matrix, so anything smaller counts as zero.
    `size` is that of the matrix before centring, which shrinks the entries but not their errors.
    """

    def __init__(self, matrix: Floats, size: float = 0.0) -> None:
        largest = float(np.abs(matrix).max()) or 1.0
        unit = matrix / largest  # Keeps squares from overflowing.
        self.eigenvalues = np.linalg.eigvalsh((unit + unit.T) / 2)[::-1] * largest
        self.tolerance = 4 * len(matrix) * np.finfo(float).eps * max(np.abs(self.eigenvalues).max(), size)
        self.symmetric = bool(np.abs(unit - unit.T).max() <= _ASYMMETRY * max(size / largest, 1))
        self.psd = self.symmetric and bool(self.eigenvalues[-1] >= -self.tolerance)
        sizes = np.abs(self.eigenvalues)
        sizes = sizes[sizes > self.tolerance]
        self.rank = len(sizes)
        self.condition_number = float(sizes.max() / sizes.min()) if self.rank == len(matrix) else np.inf
        shares = sizes / largest / (sizes / largest).sum() if self.rank else sizes
        # The exponential of the eigenvalues' entropy.
        self.effective_rank = float(np.exp(-shares @ np.log(shares))) if self.rank else 0.0


class Suitability(Struct, frozen=True):
    """How well a Gram matrix matches the targets. A figure is None if the targets do not define it."""

    alignment: float | None = None
    within_class: float | None = None
    between_class: float | None = None
    uncentred_alignment: float | None = None


def centred_unit(matrix: Floats) -> Floats | None:
    """Return the matrix centred in feature space and scaled to norm 1, or None if it is constant.

    The inner product of two such matrices is their centred kernel alignment, or CKA (Cortes and others, 2012).
    """
    centred = matrix / (np.abs(matrix).max() or 1)
    centred -= centred.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    norm = np.linalg.norm(centred)
    return centred / norm if norm > 4 * len(matrix) * np.finfo(float).eps else None


def suitability(matrix: Floats, y: Any, has_classes: bool) -> Suitability:
    """Return the kernel-target alignment, and the mean kernel values within and between classes.

    The alignment is ⟨K, T⟩ / (‖K‖‖T‖), after both are centred. T is 1 within a class and −1/(classes − 1) between
    classes. In regression it is yyᵀ for the centred targets y.
    """
    if y is None:
        return Suitability()
    within = between = None
    if has_classes:
        same = y[:, None] == y
        n_classes = len(
            set(y.tolist())
        )  # np.unique imports numpy.ma, which takes longer than a small `gram`.
        target = np.where(same, 1.0, -1 / max(n_classes - 1, 1))
        others = same & ~np.eye(len(y), dtype=np.bool_)
        within = float(matrix[others].mean()) if others.any() else None
        between = float(matrix[~same].mean()) if not same.all() else None
    else:
        centred = (y - y.mean()) / (np.abs(y).max() or 1)
        target = np.outer(centred, centred)
    unit = matrix / (np.abs(matrix).max() or 1)
    norms = np.linalg.norm(unit) * np.linalg.norm(target)
    uncentred = float(np.vdot(unit, target) / norms) if norms else None
    first, second = centred_unit(matrix), centred_unit(target)
    alignment = None if first is None or second is None else round(float(np.vdot(first, second)), 14) + 0.0
    return Suitability(alignment, within, between, uncentred)


def degeneracy(matrix: Floats) -> str | None:
    """Return a warning if the matrix is nearly constant or nearly the identity, and otherwise None."""
    if len(matrix) < 2:
        return None
    scale = np.abs(matrix).max()
    if np.ptp(matrix) <= _NEARLY * scale:
        return (
            "the Gram matrix is nearly constant: all rows look alike to this kernel; "
            "raise gamma, shorten the length scale, or scale the data"
        )
    nearest = np.abs(matrix - np.diag(matrix.diagonal())).max(axis=1)
    if np.mean(nearest < _NEARLY * np.abs(matrix.diagonal())) > _MOST_ROWS:
        return (
            "the Gram matrix is nearly the identity: each row is similar only to itself, so a model can only "
            "memorise; lower gamma, lengthen the length scale, or scale the data"
        )
    return None
