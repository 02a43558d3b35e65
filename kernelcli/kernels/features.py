"""Explicit feature maps: Φ with Φ(x)·Φ(z) = K(x,z). A map is counted at once, and built only on request."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations_with_replacement

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Floats, Matrix, to_dense
from kernelcli.errors import InputError

Names = Sequence[str]


class NoFeatureMapError(InputError):
    """The kernel has no finite feature map that can be written down."""


class _One(str):
    """The number 1, which a product leaves out. A column or a term may be called 1 too."""


_ONE = _One("1")


class FeatureMap(Struct, frozen=True):
    dimension: int
    build: Callable[[Matrix], Floats]
    names: Callable[[Names], list[str]]  # From the names of the input columns.
    truncated: bool = False


def monomials(width: int, degrees: range, log_coefficient: Callable[[int], float]) -> FeatureMap:
    """The map of Σ cₖ(x·z)ᵏ over `degrees`, where `log_coefficient(k)` is log cₖ."""

    def terms() -> Iterator[tuple[Counter[int], float]]:
        """Each monomial's power of each column, and the square of its factor."""
        for degree in degrees:
            for columns in combinations_with_replacement(range(width), degree):
                powers = Counter(columns)
                orderings = math.lgamma(degree + 1) - sum(math.lgamma(power + 1) for power in powers.values())
                yield powers, float(np.exp(log_coefficient(degree) + orderings))

    def build(x: Matrix) -> Floats:
        x = to_dense(x)
        phi = np.empty((len(x), dimension))
        for place, (powers, square) in enumerate(terms()):
            phi[:, place] = math.sqrt(square) * np.prod(x[:, list(powers)] ** list(powers.values()), axis=1)
        return phi

    def names(inputs: Names) -> list[str]:
        return [
            _joined(_root(square), *(inputs[c] + (f"^{p}" if p > 1 else "") for c, p in powers.items()))
            for powers, square in terms()
        ]

    def count_up_to(degree: int) -> int:
        return math.comb(width + degree, degree) if degree >= 0 else 0

    dimension = count_up_to(max(degrees)) - count_up_to(min(degrees) - 1)
    return FeatureMap(dimension, build, names)


def constant(value: float) -> FeatureMap:
    return FeatureMap(1, lambda x: np.full((x.shape[0], 1), math.sqrt(value)), lambda inputs: [_root(value)])


def row_factor(name: str, function: Callable[[Matrix], Floats]) -> FeatureMap:
    return FeatureMap(1, lambda x: function(x)[:, None], lambda inputs: [name])


def side_by_side(maps: Sequence[FeatureMap]) -> FeatureMap:
    """The map of a sum."""
    return FeatureMap(
        sum(part.dimension for part in maps),
        lambda x: np.hstack([part.build(x) for part in maps]),
        lambda inputs: [name for part in maps for name in part.names(inputs)],
        any(part.truncated for part in maps),
    )


def all_products(maps: Sequence[FeatureMap]) -> FeatureMap:
    """The map of a product."""

    def build(x: Matrix) -> Floats:
        phi = np.ones((x.shape[0], 1))
        for part in maps:
            phi = (phi[:, :, None] * part.build(x)[:, None, :]).reshape(x.shape[0], -1)
        return phi

    def names(inputs: Names) -> list[str]:
        joined: list[str] = [_ONE]
        for part in maps:
            seconds = part.names(inputs)
            joined = [_joined(first, second) for first in joined for second in seconds]
        return joined

    dimension = math.prod(part.dimension for part in maps)
    return FeatureMap(dimension, build, names, any(part.truncated for part in maps))


def power_series(inner: FeatureMap, coefficients: Sequence[float]) -> FeatureMap:
    """The map of Σ aₖKᵏ."""
    return side_by_side([all_products([constant(a), *[inner] * k]) for k, a in enumerate(coefficients) if a])


def _root(square: float) -> str:
    root = math.sqrt(square)
    text = f"{root:.6g}" if math.isclose(root, float(f"{root:.6g}")) else f"sqrt({square:.6g})"
    return _ONE if text == "1" else text


def _joined(*factors: str) -> str:
    return "*".join(factor for factor in factors if factor is not _ONE) or _ONE
