"""Kernels that depend only on x − z."""

import math
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import structs

from kernelcli.arrays import Floats, Matrix, Random, is_sparse, to_dense
from kernelcli.errors import InputError, SettingError
from kernelcli.kernels import features, rounding
from kernelcli.kernels.base import Kernel, PairsOrPoints, TrainingRows
from kernelcli.kernels.pairs import Fused, Pairs
from kernelcli.kernels.points import Points, squared_norms
from kernelcli.kernels.rounding import Rounding
from kernelcli.kernels.vectors.heuristics import GammaRule, resolved_gamma
from kernelcli.schema import Positive, about

PerColumn = Positive | tuple[Positive, ...]
LengthScale = Annotated[PerColumn, about("The distance over which it falls; one value, or one a column.")]

_LARGEST_RATE = 1e300  # Finite, so that a distance of 0 still gives 0.


class StationaryKernel(Kernel, frozen=True, kw_only=True):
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


class Rbf(StationaryKernel, frozen=True, kw_only=True):
    """exp(−gamma‖x−z‖²), where a length_scale ℓ means gamma = 1/(2ℓ²)"""

    name: ClassVar = "rbf"
    aliases: ClassVar = ("gaussian", "radial", "squared_exponential")
    gamma: Annotated[
        PerColumn | GammaRule | None, about("How fast it falls; one value, or one a column.")
    ] = None
    length_scale: Annotated[PerColumn | None, about("ℓ, in place of gamma; one value, or one a column.")] = (
        None
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gamma is not None and self.length_scale is not None:
            raise SettingError("length_scale", "says the same as gamma; give only one of them")
        if self.gamma is None and self.length_scale is None:
            structs.force_setattr(self, "gamma", "scale")

    def _resolved_fields(self, rows: TrainingRows) -> dict[str, Any]:
        return super()._resolved_fields(rows) | {"gamma": resolved_gamma(self.gamma, rows)}

    @property
    def rate(self) -> Any:
        """gamma, however it was given."""
        return self.gamma if self.length_scale is None else _rate_of(self.length_scale, 0.5)

    def formula(self, pairs: Pairs) -> Floats:
        pairs, gamma = _isotropic(pairs, self.rate)
        return pairs.gaussian(gamma)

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
    """exp(−gamma Σ|x_d − z_d|)"""

    name: ClassVar = "laplacian"
    aliases: ClassVar = ("laplace",)
    reads: ClassVar = ("entries",)
    gamma: Annotated[PerColumn | GammaRule, about("How fast it falls; one value, or one a column.")] = "auto"

    def _resolved_fields(self, rows: TrainingRows) -> dict[str, Any]:
        return super()._resolved_fields(rows) | {"gamma": resolved_gamma(self.gamma, rows, "absolute")}

    def formula(self, pairs: Pairs) -> Floats:
        pairs, gamma = _isotropic(pairs, self.gamma, power=1)
        return pairs.exponential(pairs.column_sums("absolute"), gamma)

    def _rounding(self, points: Points) -> Rounding:
        return rounding.of_difference_profile(*_isotropic(points, self.gamma, power=1))

    def _frequencies(self, random: Random, count: int, width: int) -> Floats:
        return random.standard_cauchy((count, width)) * np.array(self.gamma)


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

    def formula(self, pairs: Pairs) -> Floats:
        pairs, rate = _isotropic(pairs, _rate_of(self.length_scale, 2 * self.nu))
        # nu 0.5 has a corner at 0, where the root would magnify a product's rounding.
        s = np.sqrt(pairs.squared_distance(np.inf if self.nu == 0.5 else rate) * rate)
        decay = pairs.exponential(s, 1.0)
        if self.nu == 0.5:
            return decay
        return decay * (1 + s if self.nu == 1.5 else 1 + s + s * s / 3)

    def _rounding(self, points: Points) -> Rounding:
        points, rate = _isotropic(points, _rate_of(self.length_scale, 2 * self.nu))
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

    def formula(self, pairs: Pairs) -> Floats:
        pairs, rate = _isotropic(pairs, _rate_of(self.length_scale, 0.5))
        return pairs.exponential(np.log1p(pairs.squared_distance(rate) * (rate / self.alpha)), self.alpha)

    def _rounding(self, points: Points) -> Rounding:
        points, rate = _isotropic(points, _rate_of(self.length_scale, 0.5))
        in_range = points.dtype != np.float32 or 1e-10 < self.alpha < 1e10  # Or rate/alpha may leave float32.
        return rounding.of_distance_profile(points, rate).with_more_error(0 if in_range else np.inf)

    def _frequencies(self, random: Random, count: int, width: int) -> Floats:
        precisions = random.gamma(self.alpha, size=(count, 1)) / self.alpha  # It is a mixture of rbf kernels.
        return random.normal(size=(count, width)) * np.sqrt(precisions) / self.length_scale


class Periodic(StationaryKernel, frozen=True, kw_only=True):
    """exp(−2 Σ sin²(π(x_d − z_d)/period) / ℓ²)"""

    name: ClassVar = "periodic"
    reads: ClassVar = ("entries", "distance")
    length_scale: LengthScale = 1.0
    period: Annotated[PerColumn, about("The distance at which it repeats; one value, or one a column.")] = 1.0

    def formula(self, pairs: Pairs) -> Floats:
        # A chord of the unit circle has squared length 4·sin²(half its angle), so this is an rbf on circles.
        return self._wrapped(pairs).gaussian(0.5)

    def _rounding(self, points: Points) -> Rounding:
        return rounding.of_distance_profile(self._wrapped(points), 0.5)

    def _wrapped(self, rows: PairsOrPoints) -> PairsOrPoints:
        return rows.mapped(("circles", self.period, self.length_scale), self._on_circles)

    def _on_circles(self, x: Matrix) -> Matrix:
        def circle(values: Floats, period: Floats, length: Floats) -> list[Floats]:
            angles = 2 * np.pi * (np.fmod(values, period) / period)
            return [(np.cos(angles) - 1) / length, np.sin(angles) / length]  # Zeros stay zeros.

        period = _per_column(self.period, x)
        length = _per_column(self.length_scale, x)
        if not is_sparse(x):
            return np.hstack(circle(x, period, length))
        from scipy.sparse import hstack

        halves = circle(x.data, period[x.indices], length[x.indices])
        return hstack([type(x)((half, x.indices, x.indptr), shape=x.shape) for half in halves], format="csr")


def _rate_of(length_scale: Any, factor: float) -> Any:
    """factor / ℓ²"""
    if isinstance(length_scale, tuple):
        return tuple(_rate_of(length, factor) for length in length_scale)
    return min(factor / length_scale / length_scale, _LARGEST_RATE)


def _isotropic(rows: PairsOrPoints, rate: Any, power: int = 2) -> tuple[PairsOrPoints, float]:
    """Rows on which one rate does the work of one a column. Distances grow as stretch^power."""
    if not isinstance(rate, tuple):
        return rows, rate

    def stretch(x: Matrix) -> Matrix:
        factors = _per_column(rate, x) ** (1 / power)
        if is_sparse(x):
            return type(x)((x.data * factors[x.indices], x.indices, x.indptr), shape=x.shape)
        return x * factors

    return rows.mapped(("stretch", rate, power), stretch), 1.0


def _per_column(values: Any, x: Matrix) -> Floats:
    if isinstance(values, tuple) and len(values) != x.shape[1]:
        raise InputError(
            f"the kernel has a value for each of {len(values)} columns, but the data has {x.shape[1]}"
        )
    return np.broadcast_to(np.asarray(values, np.float64), x.shape[1:])
