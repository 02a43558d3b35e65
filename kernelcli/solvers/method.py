"""The solver settings that the planner chooses. They affect speed and memory."""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

from kernelcli.system.arrays import Precision

# How a model that gives every row a coefficient is solved: by factoring the whole matrix, from products with it, or
# from products for as long as they promise to be quicker.
DenseSolver = Literal["factor", "products", "quicker"]


class Method(Struct, frozen=True, kw_only=True):
    """Which solver to run, in which precision, and with what sizes of working set."""

    # "batch" runs SMO on all of a fit's problems in one compiled call, and "gpu" does the same on the GPU.
    # The others take one problem at a time. Whichever solver goes first, SMO finishes any problem that it
    # leaves.
    solver: Literal["batch", "smo", "primal", "gpu"] = "smo"
    dense: DenseSolver = "factor"
    primal_from_rows: int = 0  # A problem with fewer rows skips the primal solver.
    precision: Precision = "float64"  # The precision that the solver starts in.
    warms_in_float32: bool = False  # Whether "batch" solves in float32 first, to get its starting point.
    most_variables: int = 500_000  # The limit on the total size of the problems in one batch.
    takes_turns: bool = False  # Whether problems that are solved one at a time must all stay on one thread.

    # A working set has twice as many variables as there are free ones, within these two limits.
    smallest_set: int = 256
    largest_set: int = 1024
    # Up to this many variables, one block that holds them all is quicker than working sets.
    one_block_up_to: int = 0
    largest_block: int = 4096  # The most variables whose block of the kernel matrix fits in memory.
    is_eager: bool = False  # Whether a block is computed whole, instead of each row when a step needs it.

    # These turn on the two steps of solvers/qp/tidy.py, for a fit that is small enough to be checked by hand.
    polished_up_to: int = 0
    shares_among_duplicates: bool = False

    # A replacement for `run_phase` of solvers/qp/smo.py. `train --trace` gives one that records each step.
    run_phase: Callable[..., Any] | None = None
