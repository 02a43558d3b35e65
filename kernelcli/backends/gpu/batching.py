"""Joins the problems of many threads (class pairs, folds and grid cells) into shared launches."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from kernelcli.arrays import Floats, Ints

# A launch is kept this short, in variables visited by its largest problem, so that newcomers can join
# and the clock and Ctrl-C are heard.
VISITS_A_LAUNCH = 50_000_000


class Task:
    """One problem, on the card. `columns` are beta, gradient, lower, upper, group and diagonal."""

    def __init__(
        self, device: Any, matrix: Any, rows: Ints, columns: list[Any], target: float, max_steps: int
    ):
        self.device = device
        self.matrix = matrix
        self.size = len(rows)
        self.rows = device.put(rows.astype(np.int64))
        self.state = device.put(np.concatenate([*columns, [target]]))
        self.steps = 0
        self.max_steps = max_steps
        self.finished = False

    def table_row(self, most_steps: int) -> list[int]:
        steps = min(most_steps, self.max_steps - self.steps)
        return [
            self.matrix.data.ptr,
            self.matrix.shape[1],
            self.rows.data.ptr,
            self.state.data.ptr,
            self.size,
            steps,
        ]

    def beta_and_gradient(self) -> tuple[Floats, Floats]:
        both = self.device.get(self.state[: 2 * self.size])
        return both[: self.size], both[self.size :]


class Batcher:
    """Whichever thread finds the card idle launches for all that are waiting, so none waits for a full batch."""

    def __init__(self, launch_smo: Callable[[Ints], Ints]) -> None:
        self._launch_smo = launch_smo
        self._waiting: list[Task] = []
        self._launching = False
        self._changed = threading.Condition()

    def solve(self, task: Task, goes_on: Callable[[], bool]) -> None:
        """Returns when the task is finished, or `goes_on` says to stop; no launch is then using it."""
        with self._changed:
            self._waiting.append(task)
            try:
                while not task.finished and goes_on():
                    if self._launching:
                        self._changed.wait()
                    else:
                        self._launch()
            finally:
                self._waiting = [other for other in self._waiting if other is not task]
                self._changed.wait_for(lambda: task.finished or not self._launching)

    def _launch(self) -> None:
        tasks = [task for task in self._waiting if not task.finished]
        most_steps = max(1, VISITS_A_LAUNCH // (max(task.size for task in tasks) + 5000))
        table = np.array([task.table_row(most_steps) for task in tasks], np.int64)
        self._launching = True
        self._changed.release()
        try:
            taken = self._launch_smo(table).tolist()
        finally:
            self._changed.acquire()
            self._launching = False
            self._changed.notify_all()
        for task, steps, allowed in zip(tasks, taken, table[:, -1].tolist(), strict=True):
            task.steps += steps
            task.finished = steps < allowed or task.steps >= task.max_steps
        self._changed.wait(0)  # Lets the others in, to leave or to join the next launch.
