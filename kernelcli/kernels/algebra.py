"""The rules that make valid kernels from valid kernels."""

import math
import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from msgspec import structs

from kernelcli.arrays import Floats, Matrix, Random, is_sparse
from kernelcli.backends.reference import whole_power
from kernelcli.errors import InputError, SettingError
from kernelcli.kernels import features, rounding
from kernelcli.kernels.base import Kernel, refuse_negative
from kernelcli.kernels.expressions.row_function import RowFunction
from kernelcli.kernels.pairs import Pairs, SelfPairs
from kernelcli.kernels.points import Points
from kernelcli.kernels.rounding import FUNCTION_ROUNDINGS, Rounding
from kernelcli.kernels.rows import TrainingRows
from kernelcli.kernels.seen import Seen
from kernelcli.kernels.vectors.dot import inverse_root
from kernelcli.objects.request import Block
from kernelcli.schema import about, under

Passed = Iterator[tuple[Pairs, Floats]]


class Composite(Kernel, frozen=True, kw_only=True):
    reads: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        for part in self.parts:
            part.check_composable()
        if self.columns is not None and (requests := self.needs.requests):
            problem = f"{requests[0].kernel} inside it reads a column of its own"
            raise SettingError("columns", f"{problem}; give `columns` to each part instead")

    def entry_cost(self, x: Matrix) -> float:
        own = super().entry_cost(x)
        return max(own, *(part.entry_cost(x) for part in self.parts)) if is_sparse(x) else own

    @property
    def psd(self) -> bool | None:
        verdicts = {part.psd for part in self.parts}
        if False in verdicts:
            return False
        return None if None in verdicts else True


class Combination(Composite, frozen=True, kw_only=True):
    terms: Annotated[tuple[Kernel, ...], about("The kernels to combine.")]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.terms:
            raise SettingError("terms", "needs at least one kernel")

    @property
    def parts(self) -> tuple[Kernel, ...]:
        return self.terms

    def with_parts(self, parts: Sequence[Kernel]) -> Self:
        return structs.replace(self, terms=tuple(parts))

    def default_grid(self) -> dict[str, Any]:
        """That of the first term that has one; a grid over every term would be too large."""
        for position, term in enumerate(self.terms):
            if grid := term.default_grid():
                return {f"terms.{position}.{key}": values for key, values in grid.items()}
        return {}

    def _resolved_fields(self, rows: TrainingRows) -> dict[str, Any]:
        terms = []
        for position, term in enumerate(self.terms):
            with under(f"terms.{position}"):
                terms.append(term.resolve(rows))
        return {"terms": tuple(terms)}


class Sum(Combination, frozen=True, kw_only=True):
    """K₁ + K₂ + ..."""

    name: ClassVar = "sum"
    adds_its_parts: ClassVar = True

    def formula(self, pairs: Pairs) -> Floats:
        return reduce(np.add, (term.evaluate(pairs) for term in self.terms))

    def _passed_to(self, place: int, pairs: Pairs, weights: Floats, values: Floats) -> Passed:
        yield pairs, weights

    def _rounding(self, points: Points) -> Rounding:
        return reduce(operator.add, (term.rounding(points) for term in self.terms))

    @property
    def only_sums(self) -> bool:
        return all(term.only_sums for term in self.terms)

    def _add_rows(self, pairs: Pairs, weights: Floats, out: Floats) -> None:
        for term in self.terms:
            term.add_rows(pairs, weights, out)

    def _feature_map(self, width: int, order: int | None) -> features.FeatureMap:
        return features.side_by_side([term.feature_map(width, order) for term in self.terms])

    @property
    def spectral_mass(self) -> float:
        return sum(term.spectral_mass for term in self.terms)

    def _frequencies(self, random: Random, count: int, width: int) -> Floats:
        """A mixture. Systematic sampling gives each term its share of the draws."""
        masses = np.array([term.spectral_mass for term in self.terms])
        chosen = np.searchsorted(
            np.cumsum(masses) / masses.sum(), (np.arange(count) + random.random()) / count
        )
        drawn = [
            term.frequencies(random, int((chosen == at).sum()), width) for at, term in enumerate(self.terms)
        ]
        return random.permutation(np.vstack(drawn))


class Product(Combination, frozen=True, kw_only=True):
    """K₁ · K₂ · ..."""

    name: ClassVar = "product"

    def formula(self, pairs: Pairs) -> Floats:
        powers = (whole_power(term.evaluate(pairs), count) for term, count in Counter(self.terms).items())
        return reduce(np.multiply, powers)

    def _passed_to(self, place: int, pairs: Pairs, weights: Floats, values: Floats) -> Passed:
        others = (term.evaluate(pairs) for at, term in enumerate(self.terms) if at != place)
        yield pairs, reduce(np.multiply, others, weights)

    def _rounding(self, points: Points) -> Rounding:
        return reduce(operator.mul, (term.rounding(points) for term in self.terms))

    def _feature_map(self, width: int, order: int | None) -> features.FeatureMap:
        return features.all_products([term.feature_map(width, order) for term in self.terms])

    @property
    def spectral_mass(self) -> float:
        return math.prod(term.spectral_mass for term in self.terms)

    def _frequencies(self, random: Random, count: int, width: int) -> Floats:
        """The densities convolve, so their draws add."""
        return np.sum([term.frequencies(random, count, width) for term in self.terms], axis=0)


class Wrapper(Composite, frozen=True, kw_only=True):
    kernel: Annotated[Kernel, about("The kernel that it applies to.")]

    @property
    def parts(self) -> tuple[Kernel, ...]:
        return (self.kernel,)

    def with_parts(self, parts: Sequence[Kernel]) -> Self:
        return structs.replace(self, kernel=parts[0])

    def default_grid(self) -> dict[str, Any]:
        return {f"kernel.{key}": values for key, values in self.kernel.default_grid().items()}

    def _resolved_fields(self, rows: TrainingRows) -> dict[str, Any]:
        with under("kernel"):
            return {"kernel": self.kernel.resolve(rows)}


class Scale(Wrapper, frozen=True, kw_only=True):
    """factor · K"""

    name: ClassVar = "scale"
    adds_its_parts: ClassVar = True
    factor: Annotated[float, about("A number above 0.")]

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_negative("factor", self.factor)
        if self.factor == 0:
            raise SettingError("factor", "must be above 0; leave the term out instead")

    def formula(self, pairs: Pairs) -> Floats:
        return self.kernel.evaluate(pairs) * self.factor

    def start(self, key: str, seen: Seen, per_column: bool) -> Any:
        """So that the term's values are about 1."""
        return seen.fineness / (float(np.abs(self.kernel.diagonal(seen.points)).mean()) or 1.0)

    def _slope(self, key: str, pairs: Pairs, weights: Floats, values: Floats) -> Any:
        return np.vdot(weights, values)

    def _passed_to(self, place: int, pairs: Pairs, weights: Floats, values: Floats) -> Passed:
        yield pairs, weights * self.factor

    def _rounding(self, points: Points) -> Rounding:
        return self.kernel.rounding(points).times(math.sqrt(self.factor))

    @property
    def only_sums(self) -> bool:
        return self.kernel.only_sums

    def _add_rows(self, pairs: Pairs, weights: Floats, out: Floats) -> None:
        self.kernel.add_rows(pairs, weights * self.factor, out)

    def _feature_map(self, width: int, order: int | None) -> features.FeatureMap:
        return features.all_products([features.constant(self.factor), self.kernel.feature_map(width, order)])

    @property
    def spectral_mass(self) -> float:
        return self.factor * self.kernel.spectral_mass

    def _frequencies(self, random: Random, count: int, width: int) -> Floats:
        return self.kernel.frequencies(random, count, width)


class Outer(Wrapper, frozen=True, kw_only=True):
    """f(x) · K · f(z)"""

    name: ClassVar = "outer"
    f: Annotated[str, about("Arithmetic over norm, x1, x2, ... such as exp(-0.5 * norm**2).")]
    # Set by `resolve` where the kernel inside it reads objects: the other features, which are all that f sees.
    _vectors: Block | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        with under("f"):
            RowFunction(self.f)

    @property
    def reads_vectors(self) -> bool:
        return True

    def _resolved_fields(self, rows: TrainingRows) -> dict[str, Any]:
        block = rows.vector_block if rows.locate else None
        width = block.stop if block else rows.width
        if (last := RowFunction(self.f).last_column) > width:
            raise SettingError("f", f"uses x{last}, but there are {width} columns")
        return super()._resolved_fields(rows) | {"_vectors": block}

    def formula(self, pairs: Pairs) -> Floats:
        left, right = pairs.each(("f", self.f), self._factors)
        return self.kernel.evaluate(pairs) * left * right

    def _passed_to(self, place: int, pairs: Pairs, weights: Floats, values: Floats) -> Passed:
        left, right = pairs.each(("f", self.f), self._factors)
        yield pairs, weights * left * right

    def _rounding(self, points: Points) -> Rounding:
        return self.kernel.rounding(points).times(points.derived(("f", self.f), self._factors))

    def _factors(self, points: Points) -> Floats:
        return self._f(points.x)

    def _f(self, x: Matrix) -> Floats:
        return RowFunction(self.f)(self._vectors.of(x) if self._vectors else x)

    def _feature_map(self, width: int, order: int | None) -> features.FeatureMap:
        factor = features.row_factor(f"({self.f})", self._f)
        return features.all_products([self.kernel.feature_map(width, order), factor])


class Series(Wrapper, frozen=True, kw_only=True):
    """Σ aₖ Kᵏ from k = 0"""

    name: ClassVar = "series"
    coefficients: Annotated[tuple[float, ...], about("a₀, a₁, ...; none may be negative.")]

    def __post_init__(self) -> None:
        super().__post_init__()
        for position, coefficient in enumerate(self.coefficients):
            refuse_negative(f"coefficients.{position}", coefficient)
        if not any(self.coefficients):
            raise SettingError("coefficients", "needs at least one coefficient above 0")

    def formula(self, pairs: Pairs) -> Floats:
        inner = self.kernel.evaluate(pairs)
        total = pairs.filled(self.coefficients[-1])
        for coefficient in self.coefficients[-2::-1]:  # Horner's rule.
            total *= inner
            total += coefficient
        return total

    def _slope(self, key: str, pairs: Pairs, weights: Floats, values: Floats) -> Any:
        inner = self.kernel.evaluate(pairs)
        return np.array([a * np.vdot(weights, inner**power) for power, a in enumerate(self.coefficients)])

    def _passed_to(self, place: int, pairs: Pairs, weights: Floats, values: Floats) -> Passed:
        derivative = np.polynomial.polynomial.polyder(self.coefficients)
        yield pairs, weights * np.polynomial.polynomial.polyval(self.kernel.evaluate(pairs), derivative)

    def _rounding(self, points: Points) -> Rounding:
        inner = self.kernel.rounding(points)
        total = rounding.of_constant(points, self.coefficients[-1])
        for coefficient in self.coefficients[-2::-1]:
            total = (total * inner).plus(coefficient)
        return total

    def _feature_map(self, width: int, order: int | None) -> features.FeatureMap:
        return features.power_series(self.kernel.feature_map(width, order), self.coefficients)


class Exp(Wrapper, frozen=True, kw_only=True):
    """exp(K)"""

    name: ClassVar = "exp"

    def formula(self, pairs: Pairs) -> Floats:
        return np.exp(self.kernel.evaluate(pairs))

    def _passed_to(self, place: int, pairs: Pairs, weights: Floats, values: Floats) -> Passed:
        yield pairs, weights * values

    def _rounding(self, points: Points) -> Rounding:
        # The absolute error of K becomes a relative one. ab ≤ (a²/t + b²·t)/2 splits it, and K, between the rows.
        inner = self.kernel.rounding(points)
        halves = inner.size**2 / 2
        t = 16 * inner.unit  # Any t is valid; one near the inner error is tightest.
        error = halves * (inner.error**2 / t + t) + FUNCTION_ROUNDINGS * inner.unit
        return Rounding(np.exp(halves), error, inner.dtype).times(1.0)

    def _feature_map(self, width: int, order: int | None) -> features.FeatureMap:
        if order is None:
            raise features.NoFeatureMapError("exp has infinitely many features")
        taylor = [1 / math.factorial(k) for k in range(order + 1)]
        series = features.power_series(self.kernel.feature_map(width, order), taylor)
        return structs.replace(series, truncated=True)


class Normalize(Wrapper, frozen=True, kw_only=True):
    """K(x,z) / √(K(x,x) K(z,z)), and 0 where that is 0/0"""

    name: ClassVar = "normalize"
    aliases: ClassVar = ("normalise",)

    def formula(self, pairs: Pairs) -> Floats:
        left, right = pairs.each(("inverse_lengths", self.kernel), self._inverse_lengths)
        return self.kernel.evaluate(pairs) * left * right

    def _passed_to(self, place: int, pairs: Pairs, weights: Floats, values: Floats) -> Passed:
        left, right = pairs.each(("inverse_lengths", self.kernel), self._inverse_lengths)
        if isinstance(pairs, SelfPairs):  # These are 1, whatever the kernel inside.
            return
        yield pairs, weights * left * right
        # Each row's length changes too, with its own K(x,x).
        shares = weights * values / -2
        yield SelfPairs(pairs.left, pairs.left), shares.sum(axis=1) * left[:, 0] ** 2
        yield SelfPairs(pairs.right, pairs.right), shares.sum(axis=0) * right**2

    def _rounding(self, points: Points) -> Rounding:
        # The lengths come from K(x,x), which is rounded like any other value.
        inner = self.kernel.rounding(points)
        scaled = inner.times(self._inverse_lengths(Points(points.x)))
        return scaled.with_more_error(inner.error * scaled.size**2 + 2 * inner.unit)

    def _feature_map(self, width: int, order: int | None) -> features.FeatureMap:
        shrink = features.row_factor("(1/length)", lambda x: self._inverse_lengths(Points(x)))
        return features.all_products([self.kernel.feature_map(width, order), shrink])

    def _inverse_lengths(self, points: Points) -> Floats:
        diagonal = self.kernel.evaluate(SelfPairs(points, points))
        if (diagonal < 0).any():
            raise InputError(f"normalize needs K(x,x) ≥ 0, but {self.kernel} gives {diagonal.min():g}")
        return np.where(np.isfinite(diagonal), inverse_root(diagonal), np.nan)  # Overflow must show.
