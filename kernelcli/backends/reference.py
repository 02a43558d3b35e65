"""The core in NumPy: the reference implementation of `native/`, its test oracle, and the fallback without a compiler.

Matrices are C-ordered, and float32 or float64 alike. Gradients, multipliers and sums are always float64.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Literal

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Floats, Ints, Matrix, is_sparse, to_dense

RUN = 64  # Rows that are summed at once.
DEPTH = 64  # Columns of a dense dot product that are summed at once, which limits its rounding in float32.
SHAPES = ("dot", "polynomial", "gaussian", "gaussian_of_differences")


class Formula(Struct, frozen=True):
    """A kernel that the core computes by itself: x·z, (gamma·x·z + coef0)^degree, or exp(−gamma‖x−z‖²).

    The Gaussian takes its distances from dot products, or from the differences of dense rows.
    """

    shape: Literal["dot", "polynomial", "gaussian", "gaussian_of_differences"]
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1

    @property
    def code(self) -> int:
        return SHAPES.index(self.shape)


class Rows(Struct, frozen=True):
    """The rows `places` of `x`. `half_norms` runs along all of `x`, and only the shape "gaussian" needs it."""

    x: Matrix
    places: Ints
    half_norms: Floats | None = None

    def __getitem__(self, index: slice | Ints) -> "Rows":
        return Rows(self.x, self.places[index], self.half_norms)


def smo(
    block: Floats,
    gradient: Floats,
    beta: Floats,
    lower: Floats,
    upper: Floats,
    group: Ints,
    target: float,
    max_steps: int,
) -> int:
    """Move pairs of one group, in place, until no pair's gradients differ by more than `target`.

    Raising β_i and lowering β_j by t changes the objective by −t·slope + ½t²·curvature. Returns the steps taken.
    """
    diagonal = block.diagonal().astype(np.float64)
    # Flat and concave directions get a sliver of curvature, which sends the step to a bound.
    flat = np.finfo(block.dtype).eps * np.abs(diagonal) + (1e-30 if block.dtype == np.float32 else 1e-100)
    memberships = [group == number for number in np.unique(group)]
    for steps in range(max_steps):
        gap, i, partners = -np.inf, 0, gradient
        for members in memberships:
            rising = np.where(members & (beta < upper), gradient, np.inf)
            falling = np.where(members & (beta > lower), gradient, -np.inf)
            if (group_gap := falling.max() - rising.min()) > gap:
                gap, i, partners = group_gap, int(rising.argmin()), falling
        if not gap > target:
            return steps
        slope = np.maximum(partners - gradient[i], 0)
        curvature = np.maximum(diagonal + diagonal[i] - 2 * block[i], flat + flat[i])
        j = int((slope * slope / curvature).argmax())

        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        step = min(slope[j] / curvature[j], room_i, room_j)
        beta[i] = upper[i] if step == room_i else min(beta[i] + step, upper[i])
        beta[j] = lower[j] if step == room_j else max(beta[j] - step, lower[j])
        gradient += step * (block[i] - block[j])
    return max_steps


def gaussian(dots: Floats, left: Floats, right: Floats, scale: float, out: Floats) -> None:
    """exp(scale · (dots − left − right)), capped at 1. `left` and `right` are half squared norms."""
    np.exp(np.minimum((dots - left[:, None] - right) * scale, 0), out=out)


def kernel_values(formula: Formula, left: Rows, right: Rows, out: Floats) -> None:
    """out = K(left, right). Only each row of `out` need be contiguous."""
    x = left.x[left.places]
    z = right.x[right.places]
    if formula.shape == "gaussian_of_differences":
        column_sums(out, list(TERMS).index("squared"), x, z)
        np.exp(-formula.gamma * out, out=out)
        return
    if is_sparse(x) or x.dtype != np.float32:
        out[:] = to_dense(x @ z.T)
    else:
        out[:] = sum(x[:, k : k + DEPTH] @ z[:, k : k + DEPTH].T for k in range(0, x.shape[1], DEPTH))
    if formula.shape == "polynomial":
        out[:] = whole_power(out * formula.gamma + formula.coef0, formula.degree)
    elif formula.shape == "gaussian":
        assert left.half_norms is not None and right.half_norms is not None
        gaussian(out, left.half_norms[left.places], right.half_norms[right.places], 2 * formula.gamma, out)


def add_kernel_sums(
    formula: Formula, left: Rows, right: Rows, weights: Floats, ends: Ints, outputs: Ints, out: Floats
) -> None:
    """The left rows come in blocks, which stop at `ends`. Each adds weightsᵀ @ K to its own `outputs` of `out`."""
    for start, end, rows in zip([0, *ends], ends, outputs, strict=False):
        for first in range(start, end, RUN):
            run = slice(first, min(first + RUN, end))
            values = np.empty((run.stop - first, len(right.places)), left.x.dtype)
            kernel_values(formula, left[run], right, values)
            out[rows] += weights[run].T @ values


def whole_power(base: Floats, power: int) -> Floats:
    """By repeated squaring, which is many times faster than `**`."""
    result = base
    for bit in bin(power)[3:]:
        result = result * result
        if bit == "1":
            result *= base
    return result


def add_rows(table: Floats, rows: Ints, weights: Floats, out: Floats) -> None:
    """Add the chosen rows of `table`, weighted, to `out`."""
    for start in range(0, len(rows), RUN):
        out += weights[start : start + RUN] @ table[rows[start : start + RUN]]


def gather(table: Floats, rows: Ints, columns: Ints, out: Floats) -> None:
    out[:] = table[np.ix_(rows, columns)]


TERMS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "squared": lambda x, z: (x - z) ** 2,
    "absolute": lambda x, z: np.abs(x - z),
    "chi2": lambda x, z: (x - z) ** 2 / np.where(x + z > 0, x + z, 1),
    "minimum": np.minimum,
}


def column_sums(out: Floats, term: int, left: Floats, right: Floats) -> None:
    """For each pair of rows, the sum over columns of the `term`-th function of TERMS."""
    function = list(TERMS.values())[term]
    out[:] = 0
    for column in range(left.shape[1]):
        out += function(left[:, column, None], right[:, column])


class Strings(Struct, frozen=True):
    """String i is letters[starts[i]:starts[i + 1]]. The letters are int32, and the starts int64."""

    letters: Ints
    starts: Ints

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[Ints]:
        return (self.letters[start:stop] for start, stop in pairwise(self.starts))

    def __getitem__(self, span: slice) -> "Strings":
        starts = self.starts[span.start : span.stop + 1]
        return Strings(self.letters[starts[0] : starts[-1]], starts - starts[0])


def gapped_values(left: Strings, right: Strings, weights: Floats, out: Floats) -> None:
    """Each window of a left string and each of a right one add weights[m], where they match in m places.

    A window has one letter fewer than there are weights.
    """
    length = len(weights) - 1
    out[:] = 0
    for i, x in enumerate(left):
        for j, z in enumerate(right):
            if min(len(x), len(z)) >= length:
                equal = (x[:, None] == z).view(np.uint8)
                rows = len(x) - length + 1
                columns = len(z) - length + 1
                out[i, j] = weights[sum(equal[t : t + rows, t : t + columns] for t in range(length))].sum()


def subsequence_values(left: Strings, right: Strings, length: int, decay: float, out: Floats) -> None:
    """Common subsequences of `length` letters, each weighted by `decay` to the power of its span in both strings."""
    from scipy.signal import lfilter

    out[:] = 0
    for i, x in enumerate(left):
        for j, z in enumerate(right):
            if min(len(x), len(z)) < length:
                continue
            matches = decay**2 * (x[:, None] == z)
            ending = matches  # The weight of the subsequences that end at each pair of places.
            for _ in range(length - 1):
                for axis in (0, 1):  # Sums over all earlier places, decayed by the gap.
                    ending = lfilter([0, 1], [1, -decay], ending, axis)
                ending = ending * matches
            out[i, j] = ending.sum()
