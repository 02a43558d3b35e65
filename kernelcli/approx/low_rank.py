"""An approximation put to work on training rows, and how good it is."""

import numpy as np
from msgspec import Struct

from kernelcli.approx.base import Approximation, Basis, Source
from kernelcli.approx.streamed import StreamedFeatures
from kernelcli.arrays import Matrix
from kernelcli.gram.blocks import block_limit
from kernelcli.gram.diagnostics import exact_block
from kernelcli.gram.factored import FactoredGram
from kernelcli.kernels import Kernel
from kernelcli.resources import Resources
from kernelcli.solvers.features import Features, HeldFeatures

_CHECKED_ROWS = 1000
# With more rows for each feature than this, building Φ costs more than the passes that it saves.
_HELD_UP_TO_ROWS_EACH = 20
_DEAR_ENTRY = 200


class LowRankGram(FactoredGram):
    def __init__(
        self, approximation: Approximation, kernel: Kernel, source: Source, resources: Resources
    ) -> None:
        self.basis = basis = approximation.basis(kernel, source, resources)
        sources = basis.evaluator.points(basis.vectors)
        streamed = StreamedFeatures(basis, sources, source.x, np.arange(len(source.weights)), resources)
        rows, rank = streamed.shape
        pays = rows <= _HELD_UP_TO_ROWS_EACH * rank or streamed.entry_cost > _DEAR_ENTRY
        features: Features = streamed
        if pays and not resources.device and 8 * rows * rank <= resources.memory // 3:
            features = HeldFeatures(kernel.finite(streamed.held()))
        super().__init__(kernel, source.x, features)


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
    # A stream of its own, so that the sample does not follow the landmarks, where Nyström is exact.
    rows = np.sort(
        np.random.default_rng([seed, 1]).choice(
            count, min(count, _CHECKED_ROWS, block_limit(resources)), replace=False
        )
    )
    exact, phi = exact_block(kernel, x, rows), basis.features(x[rows])
    scale = np.abs(exact).max() or 1.0
    error = np.linalg.norm((exact - phi @ phi.T) / scale) / (np.linalg.norm(exact / scale) or 1.0)
    return Quality(
        approximation.name,
        basis.rank,
        float(error),
        len(rows),
        8 * count * basis.vectors.shape[0],
        8 * count**2,
    )
