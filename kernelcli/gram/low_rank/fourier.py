"""Random Fourier features: a stationary kernel is the mean of cos(ω·(x − z)) over its spectrum."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from kernelcli.arrays import Floats, Matrix, is_sparse
from kernelcli.errors import SettingError
from kernelcli.gram.low_rank.base import Approximation, Basis, Source, check_memory
from kernelcli.kernels import Kernel, Pairs
from kernelcli.kernels.points import Points
from kernelcli.resources import Resources


class Waves(Kernel, frozen=True, kw_only=True):
    """cos(ω·x + φ), where each left row is ω and then φ. It is no kernel, and only evaluates a basis."""

    def beside(self, sources: Points, x: Matrix) -> Points:
        return Points(x if x.shape[1] == sources.width - 1 else x[:, : sources.width - 1])

    def formula(self, pairs: Pairs) -> Floats:
        waves, x = pairs.left.x, pairs.right.x
        if is_sparse(x):
            angles = pairs.placed(np.ascontiguousarray(waves[:, :-1] @ x.T))
        else:
            angles = pairs.placed(waves[:, :-1]) @ pairs.placed(x).T
        angles += pairs.placed(waves[:, -1:])
        return np.cos(angles, out=angles)

    def __str__(self) -> str:
        return "of Fourier features"


def _height(kernel: Any) -> float:
    """K(x,x), which is the whole mass of the spectrum."""
    heights = [_height(part) for part in kernel.parts]
    return sum(heights) if kernel.name == "sum" else getattr(kernel, "factor", 1.0) * float(np.prod(heights))


def _mixture(kernel: Any, random: Any, shape: tuple[int, int]) -> Floats:
    heights = np.array([_height(part) for part in kernel.parts])
    chosen = np.searchsorted(
        np.cumsum(heights) / heights.sum(), (np.arange(shape[0]) + random.random()) / shape[0]
    )
    drawn = [
        frequencies(part, random, (int((chosen == at).sum()), shape[1]))
        for at, part in enumerate(kernel.parts)
    ]
    return random.permutation(np.vstack(drawn))


def _convolution(kernel: Any, random: Any, shape: tuple[int, int]) -> Floats:
    return np.sum([frequencies(part, random, shape) for part in kernel.parts], axis=0)


def _gaussian(random: Any, shape: tuple[int, int], precision: Floats, length_scale: Any) -> Floats:
    return random.normal(size=shape) * np.sqrt(precision)[:, None] / length_scale


_SPECTRA: dict[str, Callable[[Any, Any, tuple[int, int]], Floats]] = {
    "rbf": lambda k, random, shape: random.normal(size=shape) * np.sqrt(2 * np.array(k.rate)),
    "laplacian": lambda k, random, shape: random.standard_cauchy(shape) * k.gamma,
    "matern": lambda k, random, shape: _gaussian(
        random, shape, k.nu / random.gamma(k.nu, size=shape[0]), k.length_scale
    ),
    "rational_quadratic": lambda k, random, shape: _gaussian(
        random, shape, random.gamma(k.alpha, size=shape[0]) / k.alpha, k.length_scale
    ),
    "sum": _mixture,
    "product": _convolution,
    "scale": _convolution,
}


def frequencies(kernel: Kernel, random: Any, shape: tuple[int, int]) -> Floats:
    if kernel.columns is None:
        return _SPECTRA[kernel.name](kernel, random, shape)
    spread = np.zeros(shape)
    drawn = _SPECTRA[kernel.name](kernel, random, (shape[0], len(kernel.columns)))
    np.add.at(spread.T, np.array(kernel.columns) - 1, drawn.T)
    return spread


class Fourier(Approximation, frozen=True, kw_only=True):
    """Random cosines and sines, chosen without looking at the data; for stationary kernels."""

    name: ClassVar = "fourier"
    aliases: ClassVar = ("rff", "random_fourier")

    def check_kernel(self, kernel: Kernel) -> None:
        for part in kernel.walk():
            if part.name not in _SPECTRA:
                raise SettingError(
                    "approximation",
                    f"fourier has no features for {part.name}: it takes rbf, laplacian, matern, rational_quadratic "
                    "and their sums, products and scalings; use nystrom",
                )

    def evaluator(self, kernel: Kernel) -> Kernel:
        return Waves()

    def basis(self, kernel: Kernel, source: Source, resources: Resources) -> Basis:
        """A cosine and a sine for each frequency, which varies less than random phases do."""
        width, random = source.x.shape[1], np.random.default_rng(source.seed)
        check_memory(self.rank, 24 * self.rank * width, resources)
        drawn = np.repeat(frequencies(kernel, random, ((self.rank + 1) // 2, width)), 2, axis=0)[: self.rank]
        phases = np.where(np.arange(self.rank) % 2, -np.pi / 2, 0.0)
        if self.rank % 2:
            phases[-1] = random.uniform(0, 2 * np.pi)
        return Basis(
            Waves(), np.column_stack([drawn, phases]), np.array(np.sqrt(2 * _height(kernel) / self.rank))
        )
