"""One fold of a cross-validation, however it was dealt."""

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Ints


class Fold(Struct, frozen=True, eq=False):
    repeat: int
    number: int
    held_out: Ints
    n_rows: int
    past: Ints | None = None  # The rows that it trains on, as a forward fold must say. None is all the rest.

    @property
    def train(self) -> Ints:
        """Made when asked for: with a fold for each row, all these would take the square of the rows."""
        if self.past is not None:
            return np.sort(self.past)
        return np.delete(np.arange(self.n_rows), self.held_out)

    @property
    def n_train(self) -> int:
        return self.n_rows - len(self.held_out) if self.past is None else len(self.past)
