"""The kernel that repeats."""

import math
from collections.abc import Hashable
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import structs

from kernelcli.arrays import Floats, Ints, Matrix, is_sparse, to_dense
from kernelcli.kernels import rounding
from kernelcli.kernels.base import PairsOrPoints
from kernelcli.kernels.pairs import Pairs
from kernelcli.kernels.points import Points
from kernelcli.kernels.rounding import Rounding
from kernelcli.kernels.rows import TrainingRows
from kernelcli.kernels.seen import Seen, column_variances
from kernelcli.kernels.vectors.periods import periods_of, strongest_period
from kernelcli.kernels.vectors.stationary import (
    HashedOnce,
    LengthScale,
    PerColumn,
    StationaryKernel,
    for_each_column,
)
from kernelcli.schema import about


class Periodic(StationaryKernel, frozen=True, kw_only=True):
    """exp(−2 Σ sin²(π(x_d − z_d)/period) / ℓ²)"""

    name: ClassVar = "periodic"
    reads: ClassVar = ("entries", "distance")
    length_scale: LengthScale = 1.0
    period: Annotated[
        PerColumn,
        about("The distance at which it repeats, in the column's own units; one value, or one a column."),
    ] = 1.0
    # Set by `resolve` on scaled data: what 1 in each feature is in its column's own units.
    _units: PerColumn = 1.0

    def _resolved_fields(self, rows: TrainingRows) -> dict[str, Any]:
        units = 1.0 if rows.units is None else tuple(rows.units(np.arange(rows.width)).tolist())
        return super()._resolved_fields(rows) | {"_units": units}

    def from_scaled_period(self) -> "Periodic":
        """Convert the period of a resolved kernel from scaled units to those of its columns."""
        periods = np.ravel(np.multiply(self.period, self._units)).tolist()
        return structs.replace(self, period=periods[0] if len(set(periods)) == 1 else tuple(periods))

    def _scaled_periods(self, x: Matrix) -> Floats:
        return for_each_column(self.period, x) / for_each_column(self._units, x)

    def formula(self, pairs: Pairs) -> Floats:
        # A chord of the unit circle has squared length 4·sin²(half its angle), so this is an rbf on circles.
        return self._wrapped(pairs).gaussian(0.5)

    @property
    def learns_alike(self) -> Hashable:
        return self.name

    def start(self, key: str, seen: Seen, per_column: bool) -> Any:
        """A period is a peak of the targets' spectrum along its column; or else a quarter of the range."""
        if key == "length_scale":
            return np.full(len(seen.groups), math.sqrt(seen.groups.max() + 1))
        starts = []
        x = seen.points.x
        for column, unit in enumerate(for_each_column(self._units, x)[: None if per_column else 1]):
            times = to_dense(x[:, [column]])[:, 0] * unit
            peaks = (
                []
                if seen.targets is None
                else periods_of(times, seen.targets) or strongest_period(times, seen.targets)
            )
            starts.append(
                peaks[seen.earlier]
                if seen.earlier < len(peaks)
                else (np.ptp(times) or 1) / 4 / 3**seen.earlier
            )
        return np.array(starts)

    def step(self, key: str, start: float, seen: Seen) -> float:
        """A period's error builds up over all the cycles in the data."""
        if key != "period":
            return 1.0
        spread = float((np.sqrt(seen.variances) * self._units).max())
        return min(1.0, start / (2 * np.pi * spread or start))

    def dimension_of(self, key: str) -> int:
        """The length scale is an angle, and the period is in the column's own units already."""
        return 0

    def _slope(self, key: str, pairs: Pairs, weights: Floats, values: Floats) -> Any:
        # With a and b the rows' angles, each term splits into a function of a times one of b: a matrix product.
        weights = weights * values
        rates = 2 * np.pi / self._scaled_periods(pairs.left.x)

        def sums(x: Floats, z: Floats, columns: Ints) -> Floats:
            a, b = (x - x[0]) * rates[columns], (z - x[0]) * rates[columns]
            turns = np.exp(1j * a)
            backs = np.exp(-1j * b)
            if key == "period":  # (a − b)·sin(a − b)
                return (turns * (a * _times(weights, backs) - _times(weights, b * backs))).imag.sum(axis=0)
            return 2 * (weights.sum() - (turns * _times(weights, backs)).real.sum(axis=0))  # 2 − 2·cos(a − b)

        return pairs.by_column(sums) / for_each_column(self.length_scale, pairs.left.x) ** 2

    def column_distances(self, points: Points) -> Floats:
        return column_variances(self._on_circles(points.x)).reshape(2, -1).sum(axis=0)

    def _rounding(self, points: Points) -> Rounding:
        return rounding.of_distance_profile(self._wrapped(points), 0.5)

    def _wrapped(self, rows: PairsOrPoints) -> PairsOrPoints:
        return rows.mapped(self._circles_key, self._on_circles)

    @cached_property
    def _circles_key(self) -> Hashable:
        return HashedOnce(("circles", self.period, self._units, self.length_scale))

    def _on_circles(self, x: Matrix) -> Matrix:
        def circle(values: Floats, period: Floats, length: Floats) -> list[Floats]:
            angles = 2 * np.pi * (np.fmod(values, period) / period)
            return [(np.cos(angles) - 1) / length, np.sin(angles) / length]  # Zeros stay zeros.

        period = self._scaled_periods(x)
        length = for_each_column(self.length_scale, x)
        if not is_sparse(x):
            return np.hstack(circle(x, period, length))
        from scipy.sparse import hstack

        halves = circle(x.data, period[x.indices], length[x.indices])
        return hstack([type(x)((half, x.indices, x.indptr), shape=x.shape) for half in halves], format="csr")


def _times(weights: Floats, waves: Any) -> Any:
    """Without a complex copy of the weights."""
    return weights @ waves.real + 1j * (weights @ waves.imag)
