"""Kernels that depend only on x − z."""

import math
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import structs

from kernelcli import backends
from kernelcli.kernels import features, rounding
from kernelcli.kernels.base import Kernel
from kernelcli.kernels.pairs import Fused, Pairs, PairsOrPoints
from kernelcli.kernels.points import CachedHashKey, Points, squared_norms
from kernelcli.kernels.rows import TrainingRows
from kernelcli.kernels.statistics import DataStatistics, column_variances
from kernelcli.kernels.vectors.heuristics import GammaRule, resolved_gamma
from kernelcli.system.arrays import Floats, Ints, Matrix, Random, is_sparse, to_dense
from kernelcli.system.errors import InputError, SettingError
from kernelcli.system.schema import Positive, about

PerColumn = Positive | tuple[Positive, ...]
LengthScale = Annotated[
    PerColumn, about("The distance over which the kernel decays; one value, or one for each column.")
]

# A kernel's rate is the factor that multiplies its distance, such as gamma in exp(−gamma·distance). It is one number,
# or a tuple with one for each column. It is kept finite, so that rate · 0 is 0 and not NaN.
_LARGEST_RATE = 1e300


class StationaryKernel(Kernel, frozen=True, kw_only=True, dict=True):
    """A positive semi-definite kernel that depends only on x − z, and is 1 where x = z."""

    psd: ClassVar[bool] = True
    reads: ClassVar[tuple[str, ...]] = ("distance",)
    # The power of a column's unit that each parameter is measured in. If x is in metres, gamma is in 1/m².
    unit_powers: ClassVar[dict[str, int]] = {"length_scale": 1, "gamma": -2}

    def default_grid(self) -> dict[str, Any]:
        gamma = getattr(self, "gamma", None)
        if isinstance(gamma or getattr(self, "length_scale", None), tuple):
            return {}  # The user chose a value for each column, which a grid would replace.
        return {"gamma": "log2:-15:3:2"} if gamma else {"length_scale": "log2:-2:7:1"}

    def _resolved_fields(self, rows: TrainingRows) -> dict[str, Any]:
        for key in ("gamma", "length_scale", "period"):
            values = getattr(self, key, None)
            if isinstance(values, tuple) and len(values) != rows.width:
                raise SettingError(
                    key, f"has {len(values)} values for {rows.width} columns; give one, or one each"
                )
        return {}

    def learning_start(self, key: str, statistics: DataStatistics, per_column: bool) -> Any:
        return statistics.length_scales if key == "length_scale" else None

    def column_distances(self, points: Points) -> Floats:
        """Return each column's mean contribution to the distance between two rows, up to a common factor."""
        lengths = for_each_column(getattr(self, "length_scale", 1.0), points.x)
        return column_variances(points.x) / lengths / lengths


class ExponentialKernel(StationaryKernel, frozen=True, kw_only=True):
    """A kernel exp(−gamma·distance), which takes either gamma or a length scale."""

    # The rule that is used if neither parameter is given.
    default_gamma: ClassVar[GammaRule] = "scale"
    # Whether the distance adds up the "squared" or the "absolute" differences, as `Pairs.column_sums` names them.
    distance_term: ClassVar[str] = "squared"
    gamma: Annotated[
        PerColumn | GammaRule | None, about("How fast the kernel decays; one value, or one for each column.")
    ] = None
    length_scale: Annotated[
        PerColumn | None, about("The length scale ℓ, in place of gamma; one value, or one for each column.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gamma is not None and self.length_scale is not None:
            raise SettingError("length_scale", "says the same as gamma; give only one of them")
        if self.gamma is None and self.length_scale is None:
            structs.force_setattr(self, "gamma", self.default_gamma)

    def _resolved_fields(self, rows: TrainingRows) -> dict[str, Any]:
        return super()._resolved_fields(rows) | {
            "gamma": resolved_gamma(self.gamma, rows, self.distance_term)
        }


class Rbf(ExponentialKernel, frozen=True, kw_only=True):
    """exp(−gamma‖x−z‖²), where a length_scale ℓ means gamma = 1/(2ℓ²)"""

    name: ClassVar = "rbf"
    aliases: ClassVar = ("gaussian", "radial", "squared_exponential")

    @cached_property
    def rate(self) -> Any:
        """The value of gamma, whether it was given directly or as a length scale."""
        return _as_key(self.gamma) if self.length_scale is None else _rate_of(self.length_scale, 0.5)

    def formula(self, pairs: Pairs) -> Floats:
        pairs, gamma = _isotropic(pairs, self.rate)
        return pairs.gaussian(gamma)

    def learning_start(self, key: str, statistics: DataStatistics, per_column: bool) -> Any:
        if key == "gamma" and not per_column:
            return 0.5 / ((statistics.total_variance or 1.0) * statistics.shrinkage**2)
        return statistics.length_scales if key == "length_scale" else 0.5 / statistics.length_scales**2

    def parameter_gradient(self, key: str, pairs: Pairs, weights: Floats, values: Floats) -> Any:
        return _sum_squared_terms(pairs, self.rate, weights * values) * (-1 if key == "gamma" else 2)

    def fused_formula(self, pairs: Pairs) -> Fused | None:
        pairs, gamma = _isotropic(pairs, self.rate)
        return pairs.fused_gaussian(gamma)

    def rounding_bound(self, points: Points) -> rounding.Rounding:
        return rounding.of_distance_profile(*_isotropic(points, self.rate))

    def add_row_sums(self, pairs: Pairs, weights: Floats, out: Floats) -> None:
        pairs, gamma = _isotropic(pairs, self.rate)
        pairs.add_gaussian_rows(gamma, weights, out)

    def sample_spectrum(self, random: Random, count: int, width: int) -> Floats:
        return random.normal(size=(count, width)) * np.sqrt(2 * np.array(self.rate))

    def explicit_features(self, width: int, order: int | None) -> features.FeatureMap:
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
        whole = features.tensor_product([series, features.row_factor(f"exp(-{gamma:.6g}*norm^2)", envelope)])

        def names(inputs: features.Names) -> list[str]:
            if per_column:
                inputs = [f"({s:.6g}*{name})" for s, name in zip(np.ravel(stretch), inputs, strict=True)]
            return whole.names(inputs)

        return features.FeatureMap(whole.dimension, lambda x: whole.build(to_dense(x) * stretch), names, True)


class Laplacian(ExponentialKernel, frozen=True, kw_only=True):
    """exp(−gamma Σ|x_d − z_d|), where a length_scale ℓ means gamma = 1/ℓ"""

    name: ClassVar = "laplacian"
    aliases: ClassVar = ("laplace",)
    reads: ClassVar = ("entries",)
    unit_powers: ClassVar = {"length_scale": 1, "gamma": -1}
    default_gamma: ClassVar = "auto"
    distance_term: ClassVar = "absolute"

    @cached_property
    def rate(self) -> Any:
        """The value of gamma, whether it was given directly or as a length scale."""
        return _as_key(self.gamma) if self.length_scale is None else _rate_of(self.length_scale, 1.0, power=1)

    def formula(self, pairs: Pairs) -> Floats:
        pairs, gamma = _isotropic(pairs, self.rate, power=1)
        return pairs.exponential(pairs.column_sums("absolute"), gamma)

    def learning_start(self, key: str, statistics: DataStatistics, per_column: bool) -> Any:
        if key == "gamma" and not per_column:
            rows = TrainingRows(statistics.points.x)
            return resolved_gamma("median", rows, self.distance_term) / statistics.shrinkage
        # This distance adds up differences and not their squares, so it grows faster with the number of columns.
        lengths = statistics.length_scales * math.sqrt(statistics.groups.max() + 1)
        return lengths if key == "length_scale" else 1 / lengths

    def column_distances(self, points: Points) -> Floats:
        # In sorted order, a value is added once for each value below it, and taken away for each one above.
        signs = 2.0 * np.arange(len(points)) - len(points) + 1
        differences = Pairs(points, points).by_column(lambda x, *_: signs @ np.sort(x - x[0], axis=0))
        return differences * for_each_column(self.rate, points.x)

    def parameter_gradient(self, key: str, pairs: Pairs, weights: Floats, values: Floats) -> Any:
        stretched, rate = _isotropic(pairs, self.rate, power=1)
        weights = weights * values * (-rate if key == "gamma" else rate)
        if not isinstance(self.rate, tuple):
            return np.vdot(weights, stretched.column_sums("absolute"))
        return _sum_absolute_terms(stretched, weights)

    def rounding_bound(self, points: Points) -> rounding.Rounding:
        return rounding.of_difference_profile(*_isotropic(points, self.rate, power=1))

    def sample_spectrum(self, random: Random, count: int, width: int) -> Floats:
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
        """Return s = √(2·nu)·‖x−z‖/ℓ."""
        pairs, rate = _isotropic(pairs, self._rate)
        # With nu 0.5 the kernel has a corner at 0, where the root would magnify the rounding of a dot product.
        return np.sqrt(pairs.squared_distance(np.inf if self.nu == 0.5 else rate) * rate)

    def formula(self, pairs: Pairs) -> Floats:
        s = self._distances(pairs)
        decay = pairs.exponential(s, 1.0)
        if self.nu == 0.5:
            return decay
        return decay * (1 + s if self.nu == 1.5 else 1 + s + s * s / 3)

    def parameter_gradient(self, key: str, pairs: Pairs, weights: Floats, values: Floats) -> Any:
        s = self._distances(pairs)
        # The decay rate is −2·∂K/∂(s²), divided by K.
        if self.nu == 0.5:
            decay_rate = np.divide(1, s, out=np.zeros_like(s), where=s > 0)
        else:
            decay_rate = 1 / (1 + s) if self.nu == 1.5 else (1 + s) / (3 + s * (3 + s))
        return _sum_squared_terms(pairs, self._rate, weights * values * decay_rate)

    def rounding_bound(self, points: Points) -> rounding.Rounding:
        points, rate = _isotropic(points, self._rate)
        if self.nu == 0.5:
            return rounding.of_difference_profile(points, math.sqrt(rate))
        return rounding.of_distance_profile(points, rate)

    def sample_spectrum(self, random: Random, count: int, width: int) -> Floats:
        # The density is Student's t, which is drawn as a mixture of normals.
        precisions = self.nu / random.gamma(self.nu, size=(count, 1))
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

    def parameter_gradient(self, key: str, pairs: Pairs, weights: Floats, values: Floats) -> Any:
        stretched, rate = _isotropic(pairs, self._rate)
        t = stretched.squared_distance(rate) * (rate / self.alpha)
        if key == "alpha":
            return self.alpha * np.vdot(weights * values, t / (1 + t) - np.log1p(t))
        return 2 * _sum_squared_terms(pairs, self._rate, weights * values / (1 + t))

    def rounding_bound(self, points: Points) -> rounding.Rounding:
        points, rate = _isotropic(points, self._rate)
        # With a more extreme alpha, rate/alpha may leave the range of float32.
        in_range = points.dtype != np.float32 or 1e-10 < self.alpha < 1e10
        return rounding.of_distance_profile(points, rate).with_more_error(0 if in_range else np.inf)

    def sample_spectrum(self, random: Random, count: int, width: int) -> Floats:
        # This kernel is a mixture of rbf kernels.
        precisions = random.gamma(self.alpha, size=(count, 1)) / self.alpha
        return random.normal(size=(count, width)) * np.sqrt(precisions) / self.length_scale


def _sum_squared_terms(pairs: Pairs, rate: Any, weights: Floats) -> Any:
    """Return ⟨weights, rate·‖x−z‖²⟩, or each column's share of it if each column has its own rate.

    The shares of all columns take only one matrix product.
    """
    stretched, gamma = _isotropic(pairs, rate)
    if not isinstance(rate, tuple):
        return gamma * np.vdot(weights, stretched.squared_distance(gamma))
    row_totals, column_totals = weights.sum(axis=1), weights.sum(axis=0)

    def sums(x: Floats, z: Floats, columns: Ints) -> Floats:
        x, z = x - x[0], z - x[0]  # Far from the origin, the three sums would cancel.
        return row_totals @ (x * x) + column_totals @ (z * z) - 2 * np.einsum("ij,ij->j", x, weights @ z)

    return stretched.by_column(sums)


def _sum_absolute_terms(pairs: Pairs, weights: Floats) -> Floats:
    """Return ⟨weights, |x_d − z_d|⟩ for each column d."""

    def sums(x: Floats, z: Floats, columns: Ints) -> Floats:
        found = np.zeros(len(columns))
        arrays = (np.ascontiguousarray(array, pairs.dtype) for array in (x, z, weights))
        backends.core.add_absolute_differences(*arrays, found)
        return found

    return pairs.by_column(sums)


def _rate_of(length_scale: Any, factor: float, power: int = 2) -> Any:
    """Return factor / ℓ^power for a power of 1 or 2, for one length scale or for a tuple of them."""
    lengths = np.array(length_scale)
    with np.errstate(over="ignore"):
        rates = factor / lengths if power == 1 else factor / lengths / lengths
    return _as_key(np.minimum(rates, _LARGEST_RATE).tolist())


def _as_key(rate: Any) -> Any:
    """Return a rate in a form that is quick to use as a cache key."""
    return CachedHashKey(rate) if isinstance(rate, tuple | list) else rate


def _isotropic(rows: PairsOrPoints, rate: Any, power: int = 2) -> tuple[PairsOrPoints, float]:
    """Return rows and a single rate that together are equivalent to `rate`.

    If each column has its own rate, the columns are stretched and the single rate is 1. `power` is the exponent on
    each column's difference in the distance.
    """
    if not isinstance(rate, tuple):
        return rows, rate

    def stretch(x: Matrix) -> Matrix:
        factors = for_each_column(rate, x) ** (1 / power)
        if is_sparse(x):
            return type(x)((x.data * factors[x.indices], x.indices, x.indptr), shape=x.shape)
        return x * factors

    return rows.mapped(("stretch", rate, power), stretch), 1.0


def for_each_column(values: Any, x: Matrix) -> Floats:
    """Return an array with a value for each column of `x`, from one value or from a tuple of the right length."""
    if isinstance(values, tuple) and len(values) != x.shape[1]:
        raise InputError(
            f"the kernel has a value for each of {len(values)} columns, but the data has {x.shape[1]}"
        )
    return np.broadcast_to(np.asarray(values, np.float64), x.shape[1:])
