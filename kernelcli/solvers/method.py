"""The planner's choices that concern a solver."""

from typing import Literal

from msgspec import Struct

from kernelcli.arrays import Precision


class Method(Struct, frozen=True, kw_only=True):
    # "batch" is SMO on all of a fit's problems in one compiled call, and "gpu" the same on the card. The others take
    # one problem at a time, and SMO finishes whatever any of them leaves.
    solver: Literal["batch", "smo", "primal", "gpu"] = "smo"
    primal_from_rows: int = 0  # A smaller pair of classes goes straight to SMO.
    precision: Precision = "float64"  # To start in.
    most_variables: int = 500_000  # In the problems that are posed together.
    takes_turns: bool = False  # Whether problems that go one at a time must also stay on one thread.

    # A working set has twice as many variables as are free, within these limits.
    smallest_set: int = 256
    largest_set: int = 1024
    one_block_up_to: int = 0  # Up to this many variables, one block of all is quicker than working sets.
    largest_block: int = 4096  # The side that memory allows.
    is_eager: bool = False  # Whether a block is computed whole, or each row only when a step needs it.

    # The finishing touches of solvers/qp/tidy.py, for a fit that is small enough to be checked by hand.
    polished_up_to: int = 0
    shares_among_duplicates: bool = False
