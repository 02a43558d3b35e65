"""An opening on a GPU that holds the whole matrix: plain SMO, with one thread block for each problem."""

import numpy as np

from kernelcli.arrays import Floats
from kernelcli.backends.gpu.batching import Task
from kernelcli.solvers.budget import Budget, Progress
from kernelcli.solvers.qp.problem import Problem
from kernelcli.solvers.qp.smo import AIM

# A problem still unsolved after this many steps needs Newton's steps, which the host takes.
_STEPS_EACH = 30
_STEPS_BESIDES = 1000
_RUNAWAY_MULTIPLIER = 1e50


def solve(problem: Problem, start: Floats, budget: Budget, progress: Progress) -> tuple[Floats, int] | None:
    """Feasible multipliers at or near the optimum, and the steps taken; None if they run away."""
    card = problem.matrix.on_card
    assert card is not None
    box = problem.box
    gradient = problem.iterate_at(start, problem.matrix).gradient
    state = [start, gradient, box.lower, box.upper, box.group, problem.matrix.diagonal]
    most_steps = _STEPS_EACH * len(start) + _STEPS_BESIDES
    most_steps = min(most_steps, budget.max_iterations or most_steps)
    task = Task(card.device, card.table, card.places, state, AIM * budget.tol, most_steps)

    def goes_on() -> bool:
        card.check_cancelled()
        progress(0.9 * task.steps / (task.steps + len(start)))
        return not budget.is_past_deadline

    card.device.batcher.solve(task, goes_on)
    beta, gradient = task.beta_and_gradient()
    if np.isfinite(gradient).all() and np.abs(beta).max() < _RUNAWAY_MULTIPLIER:
        return beta, task.steps
    return None
