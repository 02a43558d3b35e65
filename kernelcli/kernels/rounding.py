"""Bounds on the rounding of kernel values, derived from the formulas and never from a sample.

They use the standard model of floating point: each operation is off by at most the unit roundoff u of its result,
so a sum of n terms, in any order, is off by at most n·u times the sum of their sizes. What a kernel derives from
one row alone in float64, such as stretched columns or f(x), counts as data.
"""

from typing import Any

import numpy as np
from msgspec import Struct

from kernelcli.arrays import FLOAT64_ROUNDOFF, Floats, is_sparse
from kernelcli.backends.reference import DEPTH
from kernelcli.kernels.points import Points

# Roundings beside the sum over columns: the casts, the centre, the norms and the rate.
_OTHER_ROUNDINGS = 12
# Roundings, for each row of a pair, that cover exp, tanh, log1p and the few operations round them.
FUNCTION_ROUNDINGS = 8
# |t·f′(t)| ≤ 1/e for each stationary profile f, so a relative error in a distance is damped by that much.
_DAMPING = 0.37
# The rules below are of first order. Up to this error, the higher orders add less than the margin.
_FIRST_ORDER_UP_TO = 0.01
_MARGIN = 1.05
# Float32 is trusted for sizes up to this, whose products can neither overflow nor need subnormal weights.
_LARGEST_FLOAT32_SIZE = 1e10


class UnknownRoundingError(Exception):
    """The kernel states no bound, so its float64 values are its definition."""


class Rounding(Struct, frozen=True):
    """Two numbers for each row, such that for any rows x and z

        |K(x,z)| ≤ size(x)·size(z)   and   |computed − K(x,z)| ≤ size(x)·size(z)·(error(x) + error(z)).

    The operators give the bounds of a sum, a product and a power of kernels.
    """

    size: Floats
    error: Floats
    dtype: Any

    @property
    def unit(self) -> float:
        return roundoff(self.dtype)

    def __getitem__(self, rows: Any) -> "Rounding":
        return Rounding(self.size[rows], self.error[rows], self.dtype)

    def __add__(self, other: "Rounding") -> "Rounding":
        return self._next(np.hypot(self.size, other.size), np.maximum(self.error, other.error))

    def __mul__(self, other: "Rounding") -> "Rounding":
        return self._next(self.size * other.size, self.error + other.error)

    def __pow__(self, power: int) -> "Rounding":
        return self._next(self.size**power, power * (self.error + self.unit))

    def times(self, factors: Floats | float) -> "Rounding":
        """Of factor(x)·K·factor(z)."""
        factors = np.abs(factors) + _least_size(self.dtype)
        return self._next(self.size * factors, self.error + self.unit)

    def plus(self, constant: float) -> "Rounding":
        return self._next(np.hypot(self.size, abs(constant) ** 0.5), self.error)

    def with_more_error(self, error: Floats | float) -> "Rounding":
        return Rounding(self.size, self.error + error, self.dtype)

    def _next(self, size: Floats, error: Floats) -> "Rounding":
        """After one more operation, which rounds, and may underflow or overflow."""
        return Rounding(
            size + _least_size(self.dtype), _in_range(error + self.unit, size, self.dtype), self.dtype
        )

    def final(self) -> "Rounding":
        """With the higher orders allowed for. The error is infinite where they could matter."""
        error = np.where(self.error <= _FIRST_ORDER_UP_TO, _MARGIN * self.error, np.inf)
        return Rounding(self.size, error, self.dtype)

    def reach(self, weights: Floats) -> Floats:
        """Σ|weight|·size and Σ|weight|·size·error over these rows: all that they add to a weighted sum's bound."""
        pulls = np.abs(weights).T * self.size
        return np.array([pulls.sum(axis=-1), pulls @ self.error])

    def error_of_sums(self, reach: Floats, summing: float) -> Floats:
        """The bound on K(these rows, others) @ weights. `summing` is the relative error of the sum itself."""
        bound = (np.array([self.error + summing, np.ones(len(self.size))]) * self.size).T @ reach
        return np.fmin(bound, np.inf, out=bound)  # 0·∞ is no bound.


def roundoff(dtype: Any) -> float:
    return float(np.finfo(dtype).eps) / 2


def of_constant(points: Points, value: float) -> Rounding:
    zeros = np.zeros(len(points))
    return Rounding(zeros, zeros, points.dtype).plus(value)


def of_dot_product(points: Points) -> Rounding:
    """Of x·z. With a centre c it is computed as (x−c)·(z−c) plus a shift for each row, so c adds to the size."""
    centre = points.centre
    size = np.sqrt(2 * points.half_norms, dtype=np.float64)
    size += 0 if centre is None else np.linalg.norm(centre)
    # The norms may have underflowed, each of their terms by less than the least size squared.
    size += _least_size(points.dtype) * np.sqrt(_terms(points))
    return Rounding(size, _product_error(points) / 2, points.dtype).times(1.0)


def of_distance_profile(points: Points, rate: float) -> Rounding:
    """Of f(rate·‖x−z‖²) as `Pairs.squared_distance(rate)` gives it, where 0 ≤ f ≤ 1 and |f′| ≤ 1.

    Taken from a dot product, the distance is off in proportion to the rows' squared norms.
    """
    by_differences = points.needs_differences(rate)
    summing = _summing_error(points) if by_differences else _product_error(points)
    error = summing * _DAMPING / 2 + FUNCTION_ROUNDINGS * roundoff(points.dtype)
    if not by_differences:
        # A term that underflows is off by less than the least size squared, which is far under u times this.
        underflow = (_least_size(points.dtype) / roundoff(points.dtype)) ** 2
        half_norms = points.half_norms.astype(np.float64) + underflow
        error += _in_range(summing * 2 * rate * half_norms, np.sqrt(half_norms), points.dtype)
    return Rounding(np.ones(len(points)), error, points.dtype)


def of_difference_profile(points: Points, slope: float) -> Rounding:
    """Of a value from 0 to 1 that is computed from x − z, and moves by at most `slope` for a unit of any entry."""
    unit = roundoff(points.dtype)
    error = _summing_error(points) * _DAMPING + FUNCTION_ROUNDINGS * unit
    if points.dtype == np.float32:  # Only there are the rows themselves rounded.
        sums = _absolute_sums(points)
        error += _in_range(
            slope * (unit * sums + _least_size(points.dtype) * _terms(points)), sums, points.dtype
        )
    return Rounding(np.ones(len(points)), error, points.dtype)


def of_minima(points: Points) -> Rounding:
    """Of Σ min(x_d, z_d), which is at most √(Σx·Σz)."""
    return Rounding(np.sqrt(_absolute_sums(points)), _summing_error(points), points.dtype).times(1.0)


def _summing_error(points: Points) -> Floats:
    """The relative error of a sum over a row's columns. Norms are such sums too, in at least float64."""
    unit, terms = roundoff(points.dtype), _terms(points)
    return terms * (unit + min(unit, FLOAT64_ROUNDOFF)) + _OTHER_ROUNDINGS * unit


def _product_error(points: Points) -> Floats:
    """Dense float32 products are summed in two stages, so each term meets far fewer roundings than columns."""
    if points.dtype != np.float32 or is_sparse(points.frame.x) or points.width <= DEPTH:
        return _summing_error(points)
    roundings = DEPTH + points.width / DEPTH + _OTHER_ROUNDINGS
    return np.full(len(points), roundings * roundoff(np.float32) + points.width * FLOAT64_ROUNDOFF)


def _terms(points: Points) -> Floats:
    if is_sparse(points.frame.x):
        return points.derived("terms", lambda whole: np.diff(whole.x.indptr).astype(np.float64))
    return np.full(len(points), float(points.width))


def _absolute_sums(points: Points) -> Floats:
    return points.derived("absolute_sums", lambda whole: np.asarray(abs(whole.x).sum(axis=1)))


def _in_range(error: Floats, size: Floats, dtype: Any) -> Floats:
    return np.where(size < _LARGEST_FLOAT32_SIZE, error, np.inf) if dtype == np.float32 else error


def _least_size(dtype: Any) -> float:
    """Added to each size, so that the relative bounds also cover underflow."""
    return float(np.finfo(np.float32 if dtype == np.float32 else np.float64).tiny) ** 0.5
