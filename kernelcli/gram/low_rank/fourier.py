"""Random Fourier features: a stationary kernel is the mean of cos(ω·(x − z)) over its spectral density."""

from typing import ClassVar

import numpy as np

from kernelcli.arrays import Floats, Matrix, is_sparse
from kernelcli.errors import SettingError
from kernelcli.gram.low_rank.base import Approximation, Basis, BasisRows, check_memory
from kernelcli.kernels import KINDS, Kernel, Pairs
from kernelcli.kernels.algebra import Composite
from kernelcli.kernels.points import Points
from kernelcli.resources import Resources


class Waves(Kernel, frozen=True, kw_only=True):
    """cos(ω·x + φ), where each left row is ω and then φ. It is no kernel, and only evaluates a basis."""

    def beside(self, sources: Points, x: Matrix) -> Points:
        return Points(x if x.shape[1] == sources.width - 1 else x[:, : sources.width - 1])

    def formula(self, pairs: Pairs) -> Floats:
        waves = pairs.left.x
        x = pairs.right.x
        angles = (
            pairs.placed(np.ascontiguousarray(waves[:, :-1] @ x.T)) if is_sparse(x) else pairs.leading_dot()
        )
        angles += pairs.placed(waves[:, -1:])
        return np.cos(angles, out=angles)

    def __str__(self) -> str:
        return "of Fourier features"


class Fourier(Approximation, frozen=True, kw_only=True):
    """Random cosines and sines, chosen without looking at the data; for stationary kernels."""

    name: ClassVar = "fourier"
    aliases: ClassVar = ("rff", "random_fourier")

    def check_kernel(self, kernel: Kernel) -> None:
        for part in kernel.walk():
            if not part.has_spectral_density():
                leaves = (kind for kind in KINDS.values() if not issubclass(kind, Composite))
                names = ", ".join(kind.name for kind in leaves if kind.has_spectral_density())
                raise SettingError(
                    "approximation",
                    f"fourier has no features for {part.name}: it takes {names} "
                    "and their sums, products and scalings; use nystrom",
                )

    def evaluator(self, kernel: Kernel) -> Kernel:
        return Waves()

    def basis(self, kernel: Kernel, rows: BasisRows, resources: Resources) -> Basis:
        """A cosine and a sine for each frequency, which varies less than random phases do."""
        width = rows.x.shape[1]
        random = np.random.default_rng(rows.seed)
        check_memory(self.rank, 24 * self.rank * width, resources)  # Three copies of the frequencies.
        frequencies = kernel.frequencies(random, (self.rank + 1) // 2, width)
        phases = np.where(np.arange(self.rank) % 2, -np.pi / 2, 0.0)
        if self.rank % 2:  # The last cosine has no sine, so only a random phase leaves it unbiased.
            phases[-1] = random.uniform(0, 2 * np.pi)
        waves = np.column_stack([np.repeat(frequencies, 2, axis=0)[: self.rank], phases])
        return Basis(Waves(), waves, np.array(np.sqrt(2 * kernel.spectral_mass / self.rank)))
