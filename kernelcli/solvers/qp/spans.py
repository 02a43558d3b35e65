"""Arrays that hold several problems end to end, and their sums and extremes problem by problem."""

from typing import Any

import numpy as np

from kernelcli.arrays import Floats, Ints


class Spans:
    """Where each problem lies. None is empty."""

    def __init__(self, sizes: Any) -> None:
        self.sizes: Ints = np.asarray(sizes, np.int64)
        self.ends = self.sizes.cumsum()
        self.starts = self.ends - self.sizes

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, problems: int | slice) -> slice:
        """The items of one problem, or of some in a row."""
        if isinstance(problems, slice):
            return slice(self.starts[problems][0], self.ends[problems][-1])
        return slice(self.starts[problems], self.ends[problems])

    def sum(self, values: Any) -> Any:
        return np.add.reduceat(values, self.starts, dtype=np.int64 if values.dtype == np.bool_ else None)

    def max(self, values: Any) -> Any:
        return np.maximum.reduceat(values, self.starts)

    def min(self, values: Any) -> Any:
        return np.minimum.reduceat(values, self.starts)

    def spread(self, values: Any) -> Any:
        """Each problem's value, for each of its items."""
        return values.repeat(self.sizes)

    def ranges(self, firsts: Ints) -> Ints:
        """For each problem, the numbers that count up from its first."""
        return self.spread(firsts - self.starts) + np.arange(self.sizes.sum())

    def sums_before(self, values: Floats) -> Floats:
        """For each item, the sum of those before it in its problem.

        Each pass doubles the run that is summed. Subtracting from one running sum would lose small items to large.
        """
        places = self.ranges(np.zeros(len(self), np.int64))
        before = np.where(places > 0, np.roll(values, 1), 0.0)
        run = 1
        while run < self.sizes.max(initial=0):
            before[run:] += np.where(places[run:] >= run, before[:-run], 0.0)
            run *= 2
        return before
