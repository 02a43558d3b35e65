"""The core in NumPy: the reference implementation of `native/`, its test oracle, and the fallback without a compiler.

Matrices are C-ordered, and float32 or float64 alike. Gradients, multipliers and sums are always float64.
"""

from collections.abc import Callable

import numpy as np

from kernelcli.arrays import Floats, Ints, Matrix, to_dense

RUN = 64  # Rows that are summed at once.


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


def add_gaussian_sums(
    left_halves: Floats,
    right_halves: Floats,
    left: Matrix,
    right: Matrix,
    scale: float,
    weights: Floats,
    out: Floats,
) -> None:
    """Add to `out` the weighted rows of `gaussian`, on the dot products of `left` and `right`."""
    for start in range(0, len(weights), RUN):
        rows = slice(start, start + RUN)
        dots = to_dense(left[rows] @ right.T)
        gaussian(dots, left_halves[rows], right_halves, scale, dots)
        out += weights[rows] @ dots


def add_rows(table: Floats, rows: Ints, weights: Floats, out: Floats) -> None:
    """Add the chosen rows of `table`, weighted, to `out`."""
    for start in range(0, len(rows), RUN):
        out += weights[start : start + RUN] @ table[rows[start : start + RUN]]


def gather(table: Floats, rows: Ints, columns: Ints, out: Floats) -> None:
    out[:] = table[np.ix_(rows, columns)]


def sparse_dots(out: Floats, left: Matrix, right: Matrix) -> None:
    out[:] = (left @ right.T).toarray()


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
