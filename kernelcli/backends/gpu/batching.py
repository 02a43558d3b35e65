"""Problems that lie end to end on the card, and the launches of smo.cu that take them all at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelcli.arrays import Floats, Ints
from kernelcli.backends.gpu import device as gpu

# A launch is kept this short, in variables that one multiprocessor visits, so that the clock and Ctrl-C are heard.
VISITS_A_LAUNCH = 50_000_000
_VISITS_BESIDES = 5000  # What a step costs whatever the problem's size.


class CardBatch:
    """`tables` has a Gram matrix on the card for each problem, and `rows` each variable's row in its matrix.

    `state` is beta, gradient, lower, upper, group and diagonal. A problem is solved when its gap is at its target.
    """

    def __init__(
        self,
        device: gpu.Device,
        tables: Sequence[Any],
        sizes: Ints,
        targets: Floats,
        rows: Ints,
        state: Sequence[Any],
    ) -> None:
        self._device = device
        self._tables = tables  # The tasks hold only their addresses.
        self._sizes = sizes
        self._rows = device.put(rows.astype(np.int64))
        self._state = device.put(np.array(state, np.float64))
        addresses = np.array([table.data.ptr for table in tables], np.int64)
        strides = [table.shape[1] for table in tables]
        firsts = sizes.cumsum() - sizes
        target_bits = targets.astype(np.float64).view(np.int64)
        self._tasks = np.column_stack([addresses, strides, firsts, sizes, target_bits])

    def steps_a_launch(self, problems: Ints) -> int:
        waves = -(-len(problems) // self._device.multiprocessors)
        return max(1, VISITS_A_LAUNCH // (waves * (int(self._sizes[problems].max()) + _VISITS_BESIDES)))

    def step(self, problems: Ints, allowed: Ints) -> Ints:
        """One block for each problem. Returns the steps taken, which are fewer than allowed if no more will help."""
        steps = self._device.put(allowed.astype(np.int64))
        self._launch("smo", problems, 1, steps)
        return self._device.get(steps)

    def restart(self, problems: Ints, beta: Floats, linear: Floats) -> None:
        """Go to `beta`, and compute these problems' gradients from scratch."""
        self._state[0] = self._device.put(beta)
        self._state[1] = self._device.put(linear)
        if beta.any():
            blocks_each = -(-int(self._sizes[problems].max()) // gpu.THREADS)
            self._launch("gradients", problems, blocks_each, blocks_each)

    def beta_and_gradient(self) -> tuple[Floats, Floats]:
        beta, gradient = self._device.get(self._state[:2])
        return beta, gradient

    def _launch(self, name: str, problems: Ints, blocks_each: int, last_argument: Any) -> None:
        tasks = self._device.put(np.ascontiguousarray(self._tasks[problems]))
        arguments = tasks, self._rows, self._state, len(self._rows), last_argument
        self._device.launch(name, len(problems) * blocks_each, gpu.THREADS, *arguments)
