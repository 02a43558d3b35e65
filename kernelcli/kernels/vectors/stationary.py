"""Kernels that depend only on x − z."""

import math
from collections.abc import Hashable
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import structs

from kernelcli.arrays import Floats, Ints, Matrix, Random, is_sparse, to_dense
from kernelcli.errors import InputError, SettingError
from kernelcli.kernels import features, rounding
from kernelcli.kernels.base import Kernel, PairsOrPoints
from kernelcli.kernels.pairs import Fused, Pairs, SelfPairs
from kernelcli.kernels.points import Points, squared_norms
from kernelcli.kernels.rounding import Rounding
from kernelcli.kernels.rows import TrainingRows
from kernelcli.kernels.seen import Seen, column_variances
from kernelcli.kernels.vectors.heuristics import GammaRule, resolved_gamma
from kernelcli.schema import Positive, about

PerColumn = Positive | tuple[Positive, ...]
LengthScale = Annotated[PerColumn, about("The distance over which it falls; one value, or one a column.")]

_LARGEST_RATE = 1e300  # Finite, so that a distance of 0 still gives 0.

_Gamma = Annotated[PerColumn | GammaRule | None, about("How fast it falls; one value, or one a column.")]
_InPlaceOfGamma = Annotated[PerColumn | None, about("ℓ, in place of gamma; one value, or one a column.")]


class HashedOnce(tuple[Any, ...]):
    """A key that is looked up for every tile. It may hold a value for each of a category's thousands of levels."""

    @cached_property
    def _hash(self) -> int:
        return super().__hash__()

    def __hash__(self) -> int:
        return self._hash


class StationaryKernel(Kernel, frozen=True, kw_only=True, dict=True):
    reads: ClassVar[tuple[str, ...]] = ("distance",)

    @property
    def psd(self) -> bool:
        return True

    def default_grid(self) -> dict[str, Any]:
        gamma = getattr(self, "gamma", None)
        if isinstance(gamma or getattr(self, "length_scale", None), tuple):
            return {}  # A value for each column is the user's design.
        return {"gamma": "log2:-15:3:2"} if gamma else {"length_scale": "log2:-2:7:1"}

    def _resolved_fields(self, rows: TrainingRows) -> dict[str, Any]:
        for key in ("gamma", "length_scale", "period"):
            values = getattr(self, key, None)
            if isinstance(values, tuple) and len(values) != rows.width:
                raise SettingError(
                    key, f"has {len(values)} values for {rows.width} columns; give one, or one each"
                )
        return {}

    @property
    def learns_alike(self) -> Hashable:
        return "distance"

    def start(self, key: str, seen: Seen, per_column: bool) -> Any:
        return seen.length_scales if key == "length_scale" else super().start(key, seen, per_column)

    def dimension_of(self, key: str) -> int:
        return {"length_scale": 1, "gamma": -2}.get(key, 0)

    def column_distances(self, points: Points) -> Floats:
        """Each column's mean term in the distance between two of these rows, up to a common factor."""
        lengths = for_each_column(getattr(self, "length_scale", 1.0), points.x)
        return column_variances(points.x) / lengths / lengths

    def slope(self, key: str, pairs: Pairs, weights: Floats) -> Any:
        # A parameter changes how the kernel falls, and never its value at 0.
        if isinstance(pairs, SelfPairs):
            return np.zeros(np.shape(getattr(self, key)))
        return super().slope(key, pairs, weights)


class Rbf(StationaryKernel, frozen=True, kw_only=True):
    """exp(−gamma‖x−z‖²), where a length_scale ℓ means gamma = 1/(2ℓ²)"""

    name: ClassVar = "rbf"
    aliases: ClassVar = ("gaussian", "radial", "squared_exponential")
    gamma: _Gamma = None
    length_scale: _InPlaceOfGamma = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _settle_gamma(self, "scale")

    def _resolved_fields(self, rows: TrainingRows) -> dict[str, Any]:
        return super()._resolved_fields(rows) | {"gamma": resolved_gamma(self.gamma, rows)}

    @cached_property
    def rate(self) -> Any:
        """gamma, however it was given."""
        return _as_key(self.gamma) if self.length_scale is None else _rate_of(self.length_scale, 0.5)

    def formula(self, pairs: Pairs) -> Floats:
        pairs, gamma = _isotropic(pairs, self.rate)
        return pairs.gaussian(gamma)

    def start(self, key: str, seen: Seen, per_column: bool) -> Any:
        if key == "length_scale" or per_column:
            return seen.length_scales if key == "length_scale" else 0.5 / seen.length_scales**2
        return 0.5 / (seen.squared_extent * seen.fineness**2)

    def _slope(self, key: str, pairs: Pairs, weights: Floats, values: Floats) -> Any:
        return _rate_slope(pairs, self.rate, weights * values) * (-1 if key == "gamma" else 2)

    def _fused(self, pairs: Pairs) -> Fused | None:
        pairs, gamma = _isotropic(pairs, self.rate)
        return pairs.fused_gaussian(gamma)

    def _rounding(self, points: Points) -> Rounding:
        return rounding.of_distance_profile(*_isotropic(points, self.rate))

    @property
    def only_sums(self) -> bool:
        return True

    def _add_rows(self, pairs: Pairs, weights: Floats, out: Floats) -> None:
        pairs, gamma = _isotropic(pairs, self.rate)
        pairs.add_gaussian_rows(gamma, weights, out)

    def _frequencies(self, random: Random, count: int, width: int) -> Floats:
        return random.normal(size=(count, width)) * np.sqrt(2 * np.array(self.rate))

    def _feature_map(self, width: int, order: int | None) -> features.FeatureMap:
        if order is None:
            raise features.NoFeatureMapError("rbf has infinitely many features")
        # exp(−γ‖x−z‖²) = exp(−γ‖x‖²) · exp(2γ x·z) · exp(−γ‖z‖²), and the middle factor is a power series.
        per_column = isinstance(self.rate, tuple)
        gamma = 1.0 if per_column else self.rate
        stretch = np.sqrt(self.rate) if per_column else 1.0

        def log_coefficient(power: int) -> float:
            return power * math.log(2 * gamma) - math.lgamma(power + 1)

        def envelope(x: Matrix) -> Floats:
            return np.exp(-gamma * squared_norms(x))

        series = features.monomials(width, range(order + 1), log_coefficient)
        whole = features.all_products([series, features.row_factor(f"exp(-{gamma:.6g}*norm^2)", envelope)])

        def names(inputs: features.Names) -> list[str]:
            if per_column:
                inputs = [f"({s:.6g}*{name})" for s, name in zip(np.ravel(stretch), inputs, strict=True)]
            return whole.names(inputs)

        return features.FeatureMap(whole.dimension, lambda x: whole.build(to_dense(x) * stretch), names, True)


class Laplacian(StationaryKernel, frozen=True, kw_only=True):
    """exp(−gamma Σ|x_d − z_d|), where a length_scale ℓ means gamma = 1/ℓ"""

    name: ClassVar = "laplacian"
    aliases: ClassVar = ("laplace",)
    reads: ClassVar = ("entries",)
    gamma: _Gamma = None
    length_scale: _InPlaceOfGamma = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _settle_gamma(self, "auto")

    def _resolved_fields(self, rows: TrainingRows) -> dict[str, Any]:
        return super()._resolved_fields(rows) | {"gamma": resolved_gamma(self.gamma, rows, "absolute")}

    @cached_property
    def rate(self) -> Any:
        """gamma, however it was given."""
        if self.length_scale is None:
            return _as_key(self.gamma)
        return _as_key(np.minimum(1 / np.array(self.length_scale), _LARGEST_RATE).tolist())

    def formula(self, pairs: Pairs) -> Floats:
        pairs, gamma = _isotropic(pairs, self.rate, power=1)
        return pairs.exponential(pairs.column_sums("absolute"), gamma)

    def start(self, key: str, seen: Seen, per_column: bool) -> Any:
        if key == "gamma" and not per_column:
            return resolved_gamma("median", TrainingRows(seen.points.x), "absolute") / seen.fineness
        # Here gaps add, and not their squares.
        lengths = seen.length_scales * math.sqrt(seen.groups.max() + 1)
        return lengths if key == "length_scale" else 1 / lengths

    def dimension_of(self, key: str) -> int:
        return 1 if key == "length_scale" else -1

    def column_distances(self, points: Points) -> Floats:
        # In sorted order, a value is added once for each value below it, and taken away for each one above.
        signs = 2.0 * np.arange(len(points)) - len(points) + 1
        gaps = Pairs(points, points).by_column(lambda x, *_: signs @ np.sort(x - x[0], axis=0))
        return gaps * for_each_column(self.rate, points.x)

    def _slope(self, key: str, pairs: Pairs, weights: Floats, values: Floats) -> Any:
        own, rate = _isotropic(pairs, self.rate, power=1)
        weights = weights * values * (-rate if key == "gamma" else rate)
        if not isinstance(self.rate, tuple):
            return np.vdot(weights, own.column_sums("absolute"))
        return _absolute_gaps(own, weights)

    def _rounding(self, points: Points) -> Rounding:
        return rounding.of_difference_profile(*_isotropic(points, self.rate, power=1))

    def _frequencies(self, random: Random, count: int, width: int) -> Floats:
        return random.standard_cauchy((count, width)) * np.array(self.rate)


class Matern(StationaryKernel, frozen=True, kw_only=True):
    """exp(−s) times 1, 1 + s or 1 + s + s²/3 for nu 0.5, 1.5 or 2.5, where s = √(2·nu)·‖x−z‖/ℓ"""

    name: ClassVar = "matern"
    fixed_parameters: ClassVar = ("nu",)
    length_scale: LengthScale = 1.0
    nu: Annotated[float, about("Smoothness: 0.5, 1.5 or 2.5.")] = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nu not in (0.5, 1.5, 2.5):
            raise SettingError("nu", f"must be 0.5, 1.5 or 2.5, got {self.nu:g}")

    @cached_property
    def _rate(self) -> Any:
        return _rate_of(self.length_scale, 2 * self.nu)

    def _distances(self, pairs: Pairs) -> Floats:
        pairs, rate = _isotropic(pairs, self._rate)
        # nu 0.5 has a corner at 0, where the root would magnify a product's rounding.
        return np.sqrt(pairs.squared_distance(np.inf if self.nu == 0.5 else rate) * rate)

    def formula(self, pairs: Pairs) -> Floats:
        s = self._distances(pairs)
        decay = pairs.exponential(s, 1.0)
        if self.nu == 0.5:
            return decay
        return decay * (1 + s if self.nu == 1.5 else 1 + s + s * s / 3)

    def _slope(self, key: str, pairs: Pairs, weights: Floats, values: Floats) -> Any:
        s = self._distances(pairs)
        # −2·∂K/∂(s²), as a share of K.
        if self.nu == 0.5:
            falls = np.divide(1, s, out=np.zeros_like(s), where=s > 0)
        else:
            falls = 1 / (1 + s) if self.nu == 1.5 else (1 + s) / (3 + s * (3 + s))
        return _rate_slope(pairs, self._rate, weights * values * falls)

    def _rounding(self, points: Points) -> Rounding:
        points, rate = _isotropic(points, self._rate)
        if self.nu == 0.5:
            return rounding.of_difference_profile(points, math.sqrt(rate))
        return rounding.of_distance_profile(points, rate)

    def _frequencies(self, random: Random, count: int, width: int) -> Floats:
        precisions = self.nu / random.gamma(self.nu, size=(count, 1))  # Student's t, as a mixture of normals.
        return random.normal(size=(count, width)) * np.sqrt(precisions) / self.length_scale


class RationalQuadratic(StationaryKernel, frozen=True, kw_only=True):
    """(1 + ‖x−z‖² / (2·alpha·ℓ²))^−alpha"""

    name: ClassVar = "rational_quadratic"
    aliases: ClassVar = ("rq",)
    length_scale: LengthScale = 1.0
    alpha: Annotated[Positive, about("The mix of length scales; a large value tends to rbf.")] = 1.0

    @cached_property
    def _rate(self) -> Any:
        return _rate_of(self.length_scale, 0.5)

    def formula(self, pairs: Pairs) -> Floats:
        pairs, rate = _isotropic(pairs, self._rate)
        return pairs.exponential(np.log1p(pairs.squared_distance(rate) * (rate / self.alpha)), self.alpha)

    def _slope(self, key: str, pairs: Pairs, weights: Floats, values: Floats) -> Any:
        own, rate = _isotropic(pairs, self._rate)
        t = own.squared_distance(rate) * (rate / self.alpha)
        if key == "alpha":
            return self.alpha * np.vdot(weights * values, t / (1 + t) - np.log1p(t))
        return 2 * _rate_slope(pairs, self._rate, weights * values / (1 + t))

    def _rounding(self, points: Points) -> Rounding:
        points, rate = _isotropic(points, self._rate)
        in_range = points.dtype != np.float32 or 1e-10 < self.alpha < 1e10  # Or rate/alpha may leave float32.
        return rounding.of_distance_profile(points, rate).with_more_error(0 if in_range else np.inf)

    def _frequencies(self, random: Random, count: int, width: int) -> Floats:
        precisions = random.gamma(self.alpha, size=(count, 1)) / self.alpha  # It is a mixture of rbf kernels.
        return random.normal(size=(count, width)) * np.sqrt(precisions) / self.length_scale


def _settle_gamma(kernel: "Rbf | Laplacian", rule: GammaRule) -> None:
    if kernel.gamma is not None and kernel.length_scale is not None:
        raise SettingError("length_scale", "says the same as gamma; give only one of them")
    if kernel.gamma is None and kernel.length_scale is None:
        structs.force_setattr(kernel, "gamma", rule)


def _rate_slope(pairs: Pairs, rate: Any, weights: Floats) -> Any:
    """⟨weights, rate·(x − z)²⟩ for each column if each has a rate, and that takes only one matrix product."""
    own, gamma = _isotropic(pairs, rate)
    if not isinstance(rate, tuple):
        return gamma * np.vdot(weights, own.squared_distance(gamma))
    down, across = weights.sum(axis=1), weights.sum(axis=0)

    def sums(x: Floats, z: Floats, columns: Ints) -> Floats:
        x, z = x - x[0], z - x[0]  # Far from the origin, the three sums would cancel.
        return down @ (x * x) + across @ (z * z) - 2 * np.einsum("ij,ij->j", x, weights @ z)

    return own.by_column(sums)


def _absolute_gaps(pairs: Pairs, weights: Floats) -> Floats:
    """⟨weights, |x_d − z_d|⟩ for each column."""
    down, across = weights.sum(axis=1), weights.sum(axis=0)

    def sums(x: Floats, z: Floats, columns: Ints) -> Floats:
        # This holds where one side is all zeros, as it is for most levels of a large category.
        found = down @ np.abs(x) + across @ np.abs(z)
        for column in np.flatnonzero(x.any(axis=0) & z.any(axis=0)):
            gaps = np.subtract.outer(x[:, column], z[:, column].copy())
            found[column] = np.vdot(weights, np.abs(gaps, out=gaps))
        return found

    return pairs.by_column(sums)


def _rate_of(length_scale: Any, factor: float) -> Any:
    """factor / ℓ²"""
    if not isinstance(length_scale, tuple):
        return min(factor / length_scale / length_scale, _LARGEST_RATE)
    lengths = np.array(length_scale)
    with np.errstate(over="ignore"):
        return _as_key(np.minimum(factor / lengths / lengths, _LARGEST_RATE).tolist())


def _as_key(rate: Any) -> Any:
    return HashedOnce(rate) if isinstance(rate, tuple | list) else rate


def _isotropic(rows: PairsOrPoints, rate: Any, power: int = 2) -> tuple[PairsOrPoints, float]:
    """Rows on which one rate does the work of one a column. Distances grow as stretch^power."""
    if not isinstance(rate, tuple):
        return rows, rate

    def stretch(x: Matrix) -> Matrix:
        factors = for_each_column(rate, x) ** (1 / power)
        if is_sparse(x):
            return type(x)((x.data * factors[x.indices], x.indices, x.indptr), shape=x.shape)
        return x * factors

    return rows.mapped(("stretch", rate, power), stretch), 1.0


def for_each_column(values: Any, x: Matrix) -> Floats:
    if isinstance(values, tuple) and len(values) != x.shape[1]:
        raise InputError(
            f"the kernel has a value for each of {len(values)} columns, but the data has {x.shape[1]}"
        )
    return np.broadcast_to(np.asarray(values, np.float64), x.shape[1:])
