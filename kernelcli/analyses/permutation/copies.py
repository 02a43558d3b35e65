"""Finds rows that were recorded more than once. They are not independent, so a test must move them together."""

import numpy as np

from kernelcli.system.arrays import Floats, Ints, Matrix, is_sparse
from kernelcli.system.errors import warn
from kernelcli.system.wording import counted

# A row that repeats more often than this, as from a stuck sensor, is part of what the test should find.
_MOST_COPIES = 10
_LEAST_SETS = 5


def groups_of_copies(x: Matrix, against: Matrix) -> Ints | None:
    """Return a group for each row of `x`, which its copies share, or None if chance explains the equal rows.

    `against` has what each row is tested against. Equal rows are taken as copies only if they agree in that far more
    often than chance allows, and if the columns have too many values for so many rows to tie.
    """
    if is_sparse(x) or is_sparse(against):
        return None
    firsts, sides = _first_equal_rows(x), _first_equal_rows(against)
    sizes = np.bincount(firsts, minlength=len(x))
    repeats = (sizes > 1) & (sizes <= _MOST_COPIES)
    agrees = repeats & (np.bincount(firsts, sides != sides[firsts], len(x)) == 0)
    if agrees.sum() < _LEAST_SETS:
        return None
    shares = np.bincount(sides) / len(x)
    chances = np.array([np.sum(shares**size) for size in range(_MOST_COPIES + 1)])[sizes[repeats]]
    if agrees.sum() <= chances.sum() + 3 * np.sqrt(np.sum(chances * (1 - chances))):
        return None
    tied_pairs = len(x) ** 2 / 2 * np.prod([_chance_of_tie(column) for column in x.T])
    if tied_pairs > 0.1 * agrees.sum():
        return None
    rows = counted(int((sizes[agrees] - 1).sum()), "row")
    warn(f"{rows} repeat an earlier row, so copies are permuted together; --block 1 permutes them singly")
    return np.where(agrees[firsts], firsts, np.arange(len(x)))


def _first_equal_rows(x: Floats) -> Ints:
    """Return for each row the index of the first row that equals it."""
    first: dict[int, int] = {}
    return np.array([first.setdefault(hash(row.tobytes()), at) for at, row in enumerate(x)])


def _chance_of_tie(column: Floats) -> float:
    counts = np.unique(column, return_counts=True)[1]
    return float(counts @ (counts - 1)) / len(column) ** 2
