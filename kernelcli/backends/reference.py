"""The core in NumPy. It is the reference for `native/`, its test oracle, and the fallback if its build fails.

Matrices are C-ordered, and may be float32 or float64. Gradients, multipliers and sums are always float64.
"""

from collections.abc import Callable, Iterator
from itertools import islice, pairwise
from typing import Literal

import numpy as np
from msgspec import Struct

from kernelcli.system.arrays import Floats, Ints, Matrix, is_sparse, to_dense

RUN = 64  # The number of rows that are summed at once.
# The number of columns of a dense dot product that are summed at once. This limits rounding in float32.
DEPTH = 64
SHAPES = ("dot", "polynomial", "gaussian", "gaussian_of_differences")


class Formula(Struct, frozen=True):
    """A kernel that the core can compute by itself: x·z, (gamma·x·z + coef0)^degree, or exp(−gamma‖x−z‖²).

    "gaussian" computes its distances from dot products, and "gaussian_of_differences" by subtracting dense
    rows.
    """

    shape: Literal["dot", "polynomial", "gaussian", "gaussian_of_differences"]
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1

    @property
    def code(self) -> int:
        return SHAPES.index(self.shape)


class Rows(Struct, frozen=True):
    """A selection of rows: those of `x` at the indices `places`.

    `half_norms` holds ‖x‖²/2 for every row of `x`. Only the shape "gaussian" needs it.
    """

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
    """Take SMO steps in place until the KKT gap is at most `target`, and return the number of steps."""
    return sum(1 for _ in islice(smo_steps(block, gradient, beta, lower, upper, group, target), max_steps))


def smo_steps(
    block: Floats, gradient: Floats, beta: Floats, lower: Floats, upper: Floats, group: Ints, target: float
) -> Iterator[tuple[int, int, float, bool]]:
    """Take SMO steps in place until the KKT gap is at most `target`. Yield i, j, t and whether t was clipped.

    A step raises β_i and lowers β_j by t, within one group, which changes the objective by −t·descent +
    ½t²·curvature. The pair is chosen as in LIBSVM (Fan, Chen and Lin, 2005): i has the lowest gradient of the
    variables that can rise, and j is the partner whose unclipped step gains the most.
    """
    diagonal = block.diagonal().astype(np.float64)
    # A flat or concave direction gets a tiny positive curvature, like LIBSVM's TAU, so the step goes to a bound.
    flat = np.finfo(block.dtype).eps * np.abs(diagonal) + (1e-30 if block.dtype == np.float32 else 1e-100)
    memberships = [group == number for number in np.unique(group)]
    while True:
        gap, i, partners = -np.inf, 0, gradient
        for members in memberships:
            rising = np.where(members & (beta < upper), gradient, np.inf)
            falling = np.where(members & (beta > lower), gradient, -np.inf)
            if (group_gap := falling.max() - rising.min()) > gap:
                gap, i, partners = group_gap, int(rising.argmin()), falling
        if not gap > target:
            return
        descent = np.maximum(partners - gradient[i], 0)
        curvature = np.maximum(diagonal + diagonal[i] - 2 * block[i], flat + flat[i])
        j = int((descent * descent / curvature).argmax())

        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        best = descent[j] / curvature[j]
        step = min(best, room_i, room_j)
        beta[i] = upper[i] if step == room_i else min(beta[i] + step, upper[i])
        beta[j] = lower[j] if step == room_j else max(beta[j] - step, lower[j])
        gradient += step * (block[i] - block[j])
        yield i, j, step, step < best


def gaussian(dots: Floats, left: Floats, right: Floats, scale: float, out: Floats) -> None:
    """Set `out` to exp(scale · (dots − left − right)), capped at 1. `left` and `right` are half squared norms."""
    np.exp(np.minimum((dots - left[:, None] - right) * scale, 0), out=out)


def kernel_values(formula: Formula, left: Rows, right: Rows, out: Floats) -> None:
    """Set `out` to K(left, right). Only each row of `out` need be contiguous."""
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
    """Add weighted sums of kernel values to `out`.

    The left rows are divided into blocks that stop at `ends`. Block k adds weightsᵀ @ K(block, right) to the
    rows `outputs[k]` of `out`.
    """
    for start, end, rows in zip([0, *ends], ends, outputs, strict=False):
        for first in range(start, end, RUN):
            run = slice(first, min(first + RUN, end))
            values = np.empty((run.stop - first, len(right.places)), left.x.dtype)
            kernel_values(formula, left[run], right, values)
            out[rows] += weights[run].T @ values


def add_symmetric_sums(formula: Formula, rows: Rows, width: int, weights: Floats, out: Floats) -> None:
    """Add the part of K(rows, rows) @ weights that comes from the first `width` rows and columns to `out`.

    The rows must be in float64. By symmetry, only the columns are computed.
    """
    values = np.empty((len(weights), width))
    kernel_values(formula, rows, rows[:width], values)
    out[:width] += weights @ values
    out[width:] += values[width:] @ weights[:width]


def whole_power(base: Floats, power: int) -> Floats:
    """Return base**power by repeated squaring, which is many times faster than `**`."""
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
    """Set `out` to the given rows and columns of `table`."""
    out[:] = table[np.ix_(rows, columns)]


def summarise_columns(x: Floats, weights: Floats, sums: Floats, low: Floats, high: Floats) -> None:
    """Add weights @ x to `sums`, and widen each column's range from `low` to `high` to hold all but its NaNs."""
    sums += np.einsum("i,ij->j", weights, x)
    np.fmin(low, np.fmin.reduce(x), out=low)
    np.fmax(high, np.fmax.reduce(x), out=high)


TERMS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "squared": lambda x, z: (x - z) ** 2,
    "absolute": lambda x, z: np.abs(x - z),
    "chi2": lambda x, z: (x - z) ** 2 / np.where(x + z > 0, x + z, 1),
    "minimum": np.minimum,
}


def column_sums(out: Floats, term: int, left: Floats, right: Floats) -> None:
    """Set `out` to the sum over columns of the `term`-th function of TERMS, for each pair of rows."""
    function = list(TERMS.values())[term]
    out[:] = 0
    for column in range(left.shape[1]):
        out += function(left[:, column, None], right[:, column])


def add_absolute_differences(left: Floats, right: Floats, weights: Floats, out: Floats) -> None:
    """Add Σ weights[i, j]·|left[i, d] − right[j, d]| to out[d], for each column d."""
    for column in range(left.shape[1]):
        out[column] += np.vdot(weights, np.abs(left[:, column, None] - right[:, column]))


class Strings(Struct, frozen=True):
    """Concatenated strings: string i is letters[starts[i]:starts[i + 1]]. Letters are int32, and starts int64."""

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
    """Set `out` to the gapped k-mer kernel of each pair of strings.

    Each pair of windows, one from each string, adds weights[m] if they match in m positions. A window has
    len(weights) − 1 letters.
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
    """Set `out` to the subsequence kernel of each pair of strings.

    It sums over the common subsequences of `length` letters. Each is weighted by `decay` to the power of its
    total span in the two strings.
    """
    from scipy.signal import lfilter

    out[:] = 0
    for i, x in enumerate(left):
        for j, z in enumerate(right):
            if min(len(x), len(z)) < length:
                continue
            matches = decay**2 * (x[:, None] == z)
            ending = matches  # The total weight of the subsequences that end at each pair of positions.
            for _ in range(length - 1):
                for axis in (0, 1):  # Sum over all earlier positions, decayed by their distance.
                    ending = lfilter([0, 1], [1, -decay], ending, axis)
                ending = ending * matches
            out[i, j] = ending.sum()
