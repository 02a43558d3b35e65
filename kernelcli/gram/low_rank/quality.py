"""How good an approximation is."""

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Matrix
from kernelcli.gram.diagnostics import exact_block
from kernelcli.gram.low_rank.base import Approximation, Basis
from kernelcli.kernels import Kernel
from kernelcli.resources import Resources, block_limit

_CHECKED_ROWS = 1000


class Quality(Struct, frozen=True):
    type: str
    rank: int  # Of Φ, which is below the number of landmarks where their matrix is singular.
    relative_error: float  # ‖K − ΦΦᵀ‖ / ‖K‖ in the Frobenius norm, on the sample.
    sampled_rows: int
    bytes: int
    exact_bytes: int


def quality(
    approximation: Approximation, basis: Basis, kernel: Kernel, x: Matrix, seed: int, resources: Resources
) -> Quality:
    count = x.shape[0]
    sampled = min(count, _CHECKED_ROWS, block_limit(resources.memory))
    # A stream of its own, so that the sample does not follow the landmarks, where Nyström is exact.
    rows = np.sort(np.random.default_rng([seed, 1]).choice(count, sampled, replace=False))
    exact = exact_block(kernel, x, rows)
    phi = basis.features(x[rows])
    scale = np.abs(exact).max() or 1.0  # Keeps squares from overflowing.
    error = np.linalg.norm((exact - phi @ phi.T) / scale) / (np.linalg.norm(exact / scale) or 1.0)
    held_bytes = 8 * count * basis.vectors.shape[0]
    return Quality(approximation.name, basis.rank, float(error), sampled, held_bytes, 8 * count**2)
