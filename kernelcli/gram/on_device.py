"""A Gram matrix on a GPU, in float64: whole if it fits the card, and otherwise in tiles."""

import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from kernelcli.arrays import Floats, Ints, Matrix
from kernelcli.backends.gpu.batching import Task
from kernelcli.gram.blocks import Gram, KernelMatrix
from kernelcli.gram.tiles import DeviceTiles, spans
from kernelcli.kernels import Kernel
from kernelcli.resources import Resources
from kernelcli.solvers.problem import Problem, Strip, SymmetricMatrix
from kernelcli.solvers.smo import Budget, Solution

# A problem still unsolved after this many steps a variable needs Newton's steps, which the host takes.
_STEPS_EACH = 30
_GATHERED_ENTRIES = 4_000_000


class DeviceGram(Gram):
    def __init__(self, kernel: Kernel, x: Matrix, resources: Resources, sharers: int = 1) -> None:
        """`sharers` is how many such matrices must be on the card at once."""
        super().__init__(kernel, x, {"float64": kernel.points(x)})
        self.resources, self.device = resources, resources.device
        self.fits = 8 * len(self) ** 2 * sharers <= self.device.memory * 3 // 4
        self._stored: Any = None
        self._lock = threading.Lock()

    @property
    def stored(self) -> Any:
        with self._lock:
            if self._stored is None:
                self._stored = self.on_card(np.arange(len(self)))
        return self._stored

    def on_card(self, rows: Ints) -> Any:
        points = self.points["float64"][rows]
        return DeviceTiles(self.kernel, points, self.resources).on_card(points)

    def matrix(self, rows: Ints, resources: Resources, precision: str | None = None) -> SymmetricMatrix:
        return (_StoredMatrix if self.fits else KernelMatrix)(self, rows, resources, "float64")

    def gathered(self, rows: Ints, columns: Ints) -> Any:
        return self.stored[self.device.put(rows)[:, None], self.device.put(columns)]

    def products(
        self, targets: Ints, sources: Ints, weights: Floats, resources: Resources, precision: str
    ) -> Floats:
        if self._stored is None:
            return super().products(targets, sources, weights, resources, "float64")
        out = self.device.xp.zeros((len(targets), weights.shape[1]))
        for span in spans(len(sources), max(1, _GATHERED_ENTRIES // len(targets))):
            out += self.gathered(sources[span], targets).T @ self.device.put(weights[span])
        return self.device.get(out)

    def solve_shifted(
        self, rows: Ints, shift: Floats, right: Floats, diagonal: bool
    ) -> tuple[Floats, Floats | None]:
        """(K[rows, rows] + diag(shift))⁻¹ · right, and that inverse's diagonal if asked."""
        device, matrix, places = self.device, self.on_card(rows), self.device.put(np.arange(len(rows)))
        matrix[places, places] = device.put(self.diagonal[rows] + shift)
        solved = self.kernel.finite(device.get(device.xp.linalg.solve(matrix, device.put(right))))
        return solved, device.get(device.xp.linalg.inv(matrix)[places, places]) if diagonal else None

    def head_start(self, problem: Problem, budget: Budget, start: Any, watch: Callable[[float], None]) -> Any:
        if not self.fits:
            return start
        size, box = len(problem.linear), problem.box
        single: Any = getattr(problem.matrix, "single", problem.matrix)
        beta = np.zeros(size) if start is None else getattr(start, "beta", start)
        stored = self.stored
        gradient = problem.gradient_in_float64(beta) if beta.any() else problem.linear
        columns = [beta, gradient, box.lower, box.upper, box.group, problem.matrix.diagonal]
        most = min(_STEPS_EACH * size + 1000, budget.max_iterations or 2**62)
        task = Task(self.device, stored, np.resize(single.rows, size), columns, 0.9 * budget.tol, most)

        def goes_on() -> bool:
            single.resources.check_cancelled()
            watch(0.9 * task.steps / (task.steps + size))
            return time.monotonic() <= budget.deadline

        self.device.batcher.solve(task, goes_on)
        beta, gradient = task.beta_and_gradient()
        if not np.isfinite(gradient).all() or not np.abs(beta).max() < 1e50:  # Unbounded; the host says so.
            return start
        return Solution(beta, gradient, "max_iterations", task.steps, "float64")


class _StoredMatrix(KernelMatrix):
    gram: DeviceGram

    def block(self, rows: Ints) -> Floats:
        return self.gram.device.get(self.gram.gathered(self.rows[rows], self.rows[rows]))

    def strip(self, rows: Ints) -> Strip:
        gram, targets = self.gram, self.rows[rows]
        return lambda columns, weights: gram.products(
            targets, self.rows[columns], weights[:, None], self.resources, "float64"
        )[:, 0]
