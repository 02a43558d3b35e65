"""Choosing a few hundred variables, and solving for them while the rest stand still."""

import numpy as np

from kernelcli import backends
from kernelcli.arrays import Bools, Floats, Ints
from kernelcli.solvers.method import Method
from kernelcli.solvers.qp.newton import newton_walk
from kernelcli.solvers.qp.problem import Box

# Bounds the time between two looks at the clock and at Ctrl-C.
_MOST_VISITS_A_ROUND = {"numpy": 2_000_000, "baseline": 100_000_000, "avx2": 200_000_000}
_MOST_FREE_FOR_NEWTON = 700
_USUAL_SET = 1024
_LARGEST_SET = 2048


def set_size(method: Method, variables: int, free: int, *, is_cold: bool) -> int:
    """Small sets waste the least on variables that end at zero, but many free ones need to move together."""
    low, high = method.smallest_sets
    smallest = min(max(variables // 32, low), high)
    largest = min(max(variables // 20, _USUAL_SET), _LARGEST_SET)
    size = min(max(2 * free, smallest), largest)
    if variables <= 1.5 * size or (is_cold and variables <= method.one_block_up_to):
        size = variables
    return min(size, method.largest_block)


def select(rise: Floats, fall: Floats, free: Bools, previous: Ints, size: int) -> Ints:
    """The worst violators on each side, then up to half kept from the last round, newest first.

    Keeping the free variables stops the rounds from undoing one another.
    """
    kept = previous[free[previous]][: size // 2]
    chosen = np.zeros(len(rise), np.bool_)
    chosen[kept] = True
    newcomers = []
    for violations in (rise, fall):
        candidates = np.flatnonzero((violations > -np.inf) & ~chosen)
        if len(candidates) > (wanted := (size - len(kept)) // 2):
            candidates = candidates[np.argpartition(violations[candidates], -wanted)[-wanted:]]
        chosen[candidates] = True
        newcomers.append(candidates)
    return np.concatenate([*newcomers, kept])


def solve_block(
    block: Floats, gradient: Floats, beta: Floats, box: Box, target: float, max_steps: int
) -> int:
    """Lower the block's violation to `target`, changing `beta` in place. Returns the steps taken."""
    size = len(beta)
    max_steps = min(max_steps, _MOST_VISITS_A_ROUND[backends.name] // (size + 200))
    steps, burst = 0, 10 * size + 100
    for _ in range(20):
        burst = min(burst, max_steps - steps)
        taken = backends.core.smo(block, gradient, beta, box.lower, box.upper, box.group, target, burst)
        steps += taken
        if taken < burst or steps >= max_steps:
            break
        # Newton waits until SMO has spent about what a walk costs, so neither can waste more than half.
        free = int(box.free(beta).sum())
        owed = (free**3 + 20_000 * free) // (size + 200) if backends.name != "numpy" else 0
        if free <= _MOST_FREE_FOR_NEWTON and taken >= owed / 2:
            newton_walk(block, gradient, beta, box)
        burst = max(owed, 10 * size + 100)
    return steps
