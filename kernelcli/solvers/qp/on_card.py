"""A batch on a GPU that holds its matrices: plain SMO, with one thread block for each problem.

The steps give only multipliers. Their gradient is then computed afresh, with its error bound, for the certifier.
"""

from typing import Any

import numpy as np

from kernelcli.arrays import Floats, Ints
from kernelcli.backends.gpu.batching import CardBatch
from kernelcli.solvers.budget import Budget, Progress
from kernelcli.solvers.qp.problem import Box
from kernelcli.solvers.qp.smo import AIM, step_limits

# A problem still unsolved after this many steps needs Newton's steps, which the host takes.
_STEPS_EACH = 30
_STEPS_BESIDES = 1000
_RUNAWAY_MULTIPLIER = 1e50


class OnCard:
    """`tables` has each problem's Gram matrix. The other arrays are those of a Batch."""

    def __init__(
        self,
        device: Any,
        tables: list[Any],
        box: Box,
        *,
        rows: Ints,
        diagonal: Floats,
        linear: Floats,
        tols: Floats,
    ) -> None:
        self._spans = box.spans
        self._linear = linear
        state = [np.zeros(len(rows)), linear, box.lower, box.upper, box.group, diagonal]
        self._card = CardBatch(device, tables, box.spans.sizes, AIM * tols, rows, state)

    def solve(
        self, problems: Ints, start: Floats, iterations: Ints, budget: Budget, progress: Progress
    ) -> tuple[Floats, Floats]:
        """Feasible multipliers at or near the optimum, and their gradient. Adds the steps to `iterations`.

        A problem whose multipliers run away is left at `start`.
        """
        spans = self._spans
        self._card.restart(problems, start, self._linear)
        left = step_limits(budget, spans.sizes) - iterations
        limits = np.minimum(_STEPS_EACH * spans.sizes + _STEPS_BESIDES, left)
        steps = self._step(problems, limits, budget, progress)

        beta, gradient = self._card.beta_and_gradient()
        is_sound = spans.min(np.isfinite(gradient) & (np.abs(beta) < _RUNAWAY_MULTIPLIER))
        iterations += steps * is_sound
        self._card.restart(problems, np.where(spans.spread(is_sound), beta, start), self._linear)
        return self._card.beta_and_gradient()

    def _step(self, problems: Ints, limits: Ints, budget: Budget, progress: Progress) -> Ints:
        """Each launch takes all the problems that are unfinished. Returns the steps of each."""
        steps = np.zeros(len(limits), np.int64)
        active = problems[limits[problems] > 0]
        while len(active) and not budget.is_past_deadline:
            allowed = np.minimum(self._card.steps_a_launch(active), limits[active] - steps[active])
            taken = self._card.step(active, allowed)
            steps[active] += taken
            active = active[(taken == allowed) & (steps[active] < limits[active])]
            shares_left = self._spans.sizes[active] / (steps[active] + self._spans.sizes[active])
            progress(0.9 * (1 - float(shares_left.sum()) / len(problems)))
        return steps
