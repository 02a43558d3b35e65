"""Draws the permutations of a test, in a way that respects groups of rows and time order."""

import numpy as np
from msgspec import Struct

from kernelcli.system.arrays import Bools, Floats, Ints, Random


class Units(Struct, frozen=True):
    """What a permutation moves as a whole: "rows", "groups", or "blocks" of consecutive rows."""

    kind: str
    codes: Ints  # The unit of each row, from 0.
    block_rows: int | None = None
    time_column: str | None = None  # The column that the rows are in order of, if any.

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1


def units_of(
    groups: Ints | None, sample: Ints, block_rows: int, times: Floats | None, time_column: str | None
) -> Units:
    """Return the groups if there are any, and otherwise blocks of about `block_rows` rows of one sample.

    The rows of a block are neighbours in `times`, or else in the data.
    """
    if groups is not None:
        return Units("groups", np.unique(groups, return_inverse=True)[1])
    codes = np.arange(len(sample))
    if block_rows == 1:
        return Units("rows", codes, time_column=time_column)
    order = codes.copy() if times is None else np.argsort(times, kind="stable")
    n_blocks = 0
    for value in range(int(sample.max()) + 1):
        rows = order[sample[order] == value]
        count = max(1, round(len(rows) / block_rows))
        codes[rows] = n_blocks + np.arange(len(rows)) * count // len(rows)
        n_blocks += count
    return Units("blocks", codes, block_rows, time_column)


class Shuffler:
    """Draws permutations of `values`, which has a column for each row, and holds what the rows are tested against.

    A unit is uniform if all its rows have the same value. Uniform units exchange their values, whatever their sizes.
    For the other units there are two designs:

    - With `within`, their values are shuffled inside each unit, as in a paired test of two samples.
    - Otherwise every unit exchanges all its values with another unit of its size, which keeps any structure inside
      the units. A unit whose size no other has is rotated.
    """

    def __init__(self, units: Units, values: Floats, within: bool) -> None:
        self.values = values
        codes = units.codes
        by_unit = np.argsort(codes, kind="stable")
        sizes = np.bincount(codes)
        starts = sizes.cumsum() - sizes
        firsts = by_unit[starts]
        differs = np.abs(values - values[:, firsts[codes]]).max(axis=0) > 1e-9 * np.abs(values).max()
        is_uniform: Bools = np.bincount(codes, differs) == 0
        self.n_mixed = int(np.count_nonzero(~is_uniform))
        # The rows of the units of each size, with a row of the array for each unit.
        self._by_size: list[Ints] = []
        if self.n_mixed and not within:
            self._by_size = [
                by_unit[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes)
            ]
        self._firsts = firsts[is_uniform]
        self._uniform_rows = np.flatnonzero(is_uniform[codes])
        self._uniform_units = (is_uniform.cumsum() - 1)[codes[self._uniform_rows]]
        self._mixed_rows = by_unit[~is_uniform[codes[by_unit]]]
        self._mixed_units = codes[self._mixed_rows]

    def draw(self, random: Random) -> Floats:
        """Return the values after one permutation."""
        source = np.empty(self.values.shape[1], np.int64)
        for rows in self._by_size:
            is_alone = len(rows) == 1
            source[rows] = np.roll(rows, random.integers(rows.size)) if is_alone else random.permutation(rows)
        if not self._by_size:
            source[self._uniform_rows] = random.permutation(self._firsts)[self._uniform_units]
            keys = self._mixed_units + random.random(len(self._mixed_rows))
            source[self._mixed_rows] = self._mixed_rows[np.argsort(keys)]
        return self.values.take(source, axis=1)
