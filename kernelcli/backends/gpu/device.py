"""One GPU: its arrays, its memory budget, and its SMO kernel."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kernelcli.backends.gpu.batching import Batcher

SOURCE = Path(__file__).with_name("smo.cu")
THREADS = 1024  # In a block; a power of two.
_USED_SHARE = 0.8


class Device:
    def __init__(self, cupy: Any) -> None:
        self.xp = cupy
        self.name: str = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())["name"].decode()
        free = cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()
        self.memory = int(_USED_SHARE * free)
        self.batcher = Batcher(self.launch_smo)

    def put(self, array: Any) -> Any:
        return self.xp.asarray(array)

    def get(self, array: Any) -> Any:
        return self.xp.asnumpy(array)

    @cached_property
    def _smo(self) -> Any:
        return self.xp.RawKernel(SOURCE.read_text(), "smo", options=(f"-DTHREADS={THREADS}",))

    def launch_smo(self, tasks: np.ndarray) -> np.ndarray:
        """One block for each row of `tasks`, laid out as smo.cu says. Returns the steps that each took."""
        steps = self.xp.zeros(len(tasks), np.int64)
        self._smo((len(tasks),), (THREADS,), (self.put(tasks), steps))
        return self.get(steps)
