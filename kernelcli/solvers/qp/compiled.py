"""SMO in the compiled core, which takes many problems in one call and holds no GIL. smo.py states the algorithm."""

import time
from typing import Any

import numpy as np
from msgspec import Struct

from kernelcli import backends
from kernelcli.arrays import Floats, Ints
from kernelcli.solvers.budget import Budget, Progress
from kernelcli.solvers.method import Method
from kernelcli.solvers.qp import smo
from kernelcli.solvers.qp.doubled import Doubled
from kernelcli.solvers.qp.problem import Box, Iterate, Problem


class Workload(Struct, frozen=True, kw_only=True):
    """The arrays that the core reads and writes, for problems that lie end to end."""

    # For each variable. `rows` are those of the compiled matrix.
    rows: Ints
    diagonal: Floats
    linear: Floats
    box: Box
    start: Floats | None = None  # Where to move before the first step.
    weights: Floats | None = None  # Given these, duplicate rows share their multipliers.
    beta: Floats
    gradient: Floats
    travel: Floats  # How far it has moved, which the gradient's rounding grows with.

    # For each problem.
    tols: Floats
    step_limits: Ints
    iterations: Ints
    additions: Ints  # The terms that were added to each entry of the gradient.
    endings: Ints  # Places in smo.ENDINGS.

    copies: int  # The variables for each row.
    polished_up_to: int = 0

    @classmethod
    def of(cls, box: Box, budget: Budget, **given: Any) -> "Workload":
        count = len(box.spans)
        return cls(
            box=box,
            travel=np.zeros(len(box.lower)),
            step_limits=smo.step_limits(budget, box.spans.sizes),
            additions=np.zeros(count, np.int64),
            endings=np.zeros(count, np.int64),
            **given,
        )


class Queue:
    """The numbers of some of a workload's problems, which threads take in turn."""

    def __init__(self, problems: Ints) -> None:
        self.problems = problems
        self.taken = np.zeros(1, np.int64)

    @property
    def is_empty(self) -> bool:
        return bool(self.taken[0] >= len(self.problems))


def work_on(
    workload: Workload, queue: Queue, matrix: Any, method: Method, budget: Budget, progress: Progress
) -> None:
    """Until the queue is empty. `progress` is called every few hundredths of a second, and may raise."""
    rules = {
        "aim": smo.AIM,
        "cut_a_round": smo.CUT_A_ROUND,
        "progress_share": smo.PROGRESS_SHARE,
        "shrink_within_tols": smo.SHRINK_WITHIN_TOLS,
        "shrink_margin": smo.SHRINK_MARGIN,
        "shrink_to_share": smo.SHRINK_TO_SHARE,
        "shrink_from_round": smo.SHRINK_FROM_ROUND,
        "shrink_from_variables": smo.SHRINK_FROM_VARIABLES,
        "unbounded": smo.UNBOUNDED,
        "smallest_set": method.smallest_set,
        "largest_set": method.largest_set,
        "one_block_up_to": method.one_block_up_to,
        "largest_block": method.largest_block,
    }
    backends.core.solve_batch(matrix, workload, queue, rules, budget.deadline - time.monotonic(), progress)


def run_phase(
    problem: Problem, method: Method, budget: Budget, iterate: Iterate, progress: Progress
) -> smo.Ending:
    """smo.run_phase, as a batch of one."""
    first_gradient = np.abs(iterate.gradient)
    with problem.matrix.compiled(method.is_eager) as (matrix, rows):
        workload = Workload.of(
            problem.box,
            budget,
            rows=rows,
            diagonal=problem.matrix.diagonal,
            linear=problem.linear,
            beta=iterate.beta,
            gradient=iterate.gradient,
            tols=np.array([budget.tol]),
            iterations=np.array([iterate.iterations]),
            copies=2 if isinstance(problem.matrix, Doubled) else 1,
        )
        work_on(workload, Queue(np.zeros(1, np.int64)), matrix, method, budget, progress)
    iterate.iterations = int(workload.iterations[0])
    iterate.widen_error(problem.matrix, workload.travel, int(workload.additions[0]), first_gradient)
    return smo.ENDINGS[workload.endings[0]]
