"""The planner's choices that concern a solver."""

from typing import Literal

from msgspec import Struct

from kernelcli.arrays import Precision


class Method(Struct, frozen=True, kw_only=True):
    # What opens the solve. For a support vector machine, SMO then finishes whatever the others leave.
    solver: Literal["smo", "primal", "gpu"] = "smo"
    primal_from_rows: int = 0  # A smaller pair of classes goes straight to SMO.
    precision: Precision = "float64"  # To start in.
    # The floor of a working set's size lies in this range, and grows with the problem.
    smallest_sets: tuple[int, int] = (256, 512)
    one_block_up_to: int = 0  # Up to this many variables, one block of all is quicker than working sets.
    largest_block: int = 4096  # The side that memory allows.
    tidy: bool = False  # Whether the fit is small enough to be checked by hand, and so gets an exact finish.
