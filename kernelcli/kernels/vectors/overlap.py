"""Kernels that divide what two rows share by what they have together, as for fingerprints and counts."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from kernelcli.arrays import Floats
from kernelcli.kernels import rounding
from kernelcli.kernels.pairs import Pairs
from kernelcli.kernels.points import Points, squared_norms
from kernelcli.kernels.rounding import FUNCTION_ROUNDINGS, Rounding
from kernelcli.kernels.vectors.dot import DotKernel
from kernelcli.kernels.vectors.histogram import CountKernel


class Tanimoto(DotKernel, frozen=True, kw_only=True):
    """x·z / (‖x‖² + ‖z‖² − x·z), and 1 for two rows of zeros"""

    name: ClassVar = "tanimoto"
    needs_own_units: ClassVar = True

    def formula(self, pairs: Pairs) -> Floats:
        return _overlap(pairs, pairs.uncentred().dot(), "squared_norms", _squared_norms)

    def _rounding(self, points: Points) -> Rounding:
        return _of_overlap(
            rounding.of_dot_product(points.uncentred()), points.derived("squared_norms", _squared_norms)
        )


class Minmax(CountKernel, frozen=True, kw_only=True):
    """Σ min(x_d, z_d) / Σ max(x_d, z_d), for x, z ≥ 0, and 1 for two rows of zeros"""

    name: ClassVar = "minmax"

    def formula(self, pairs: Pairs) -> Floats:
        return _overlap(pairs, self._sums(pairs, "minimum"), "sums", _sums)

    def _rounding(self, points: Points) -> Rounding:
        return _of_overlap(rounding.of_minima(points), points.derived("sums", _sums))


def _squared_norms(points: Points) -> Floats:
    return squared_norms(points.x)


def _sums(points: Points) -> Floats:
    return np.asarray(points.x.sum(axis=1))


def _overlap(pairs: Pairs, shared: Floats, key: str, own: Callable[[Points], Floats]) -> Floats:
    """S(x,z) / (S(x,x) + S(z,z) − S(x,z)), where `own` gives each row's S(x,x)."""
    left, right = pairs.each(key, own)
    left_empty, right_empty = pairs.each(
        f"{key}_are_zero", lambda whole: 1.0 * (whole.derived(key, own) == 0)
    )
    both_empty = left_empty * right_empty
    return (shared + both_empty) / (left + right - shared + both_empty)


def _of_overlap(shared: Rounding, own: Floats) -> Rounding:
    """The denominator is at least half of S(x,x) + S(z,z), so each error in it or in S counts at most twice."""
    # Sizes allow for underflow, which is no small error in a tiny row.
    excess = np.divide(shared.size**2, own, out=np.ones(len(own)), where=own > 0)
    error = 4 * shared.error * (excess + 1) + FUNCTION_ROUNDINGS * shared.unit
    return Rounding(np.ones(len(own)), error, shared.dtype)
