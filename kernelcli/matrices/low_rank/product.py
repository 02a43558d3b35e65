"""The matrix ΦΦᵀ that an approximation puts in place of the Gram matrix. No fit forms it, so it is only for showing."""

from collections.abc import Callable

import numpy as np

from kernelcli.kernels import Kernel, Pairs
from kernelcli.kernels.pairs import SelfPairs
from kernelcli.system.arrays import Floats, Matrix


class ProductOfFeatures(Kernel, frozen=True, kw_only=True):
    """Φ(x)·Φ(z). It computes Φ for one tile at a time, since that of all the rows may not fit in memory."""

    _features: Callable[[Matrix], Floats]

    def formula(self, pairs: Pairs) -> Floats:
        left = self._features(pairs.left.x)
        right = left if pairs.right is pairs.left else self._features(pairs.right.x)
        return np.einsum("ij,ij->i", left, right) if isinstance(pairs, SelfPairs) else left @ right.T

    def __str__(self) -> str:
        return "of the approximation"
