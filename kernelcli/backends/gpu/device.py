"""One GPU: its arrays, its memory budget, and its kernels.

Use it from one thread. CuPy gives each thread its own cuBLAS handle, whose memory no budget sees.
"""

from pathlib import Path
from typing import Any

import numpy as np

from kernelcli.backends.gpu.budget import CardBudget

SOURCES = {"smo": "smo.cu", "gradients": "smo.cu", "add_column_sums": "column_sums.cu"}
THREADS = 1024  # In a block of smo.cu; a power of two.
SIDE = 16  # Of the square of threads in a block of column_sums.cu.
_USED_SHARE = 0.8


class Device:
    def __init__(self, cupy: Any) -> None:
        self.xp = cupy
        properties = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
        self.name: str = properties["name"].decode()
        self.multiprocessors: int = properties["multiProcessorCount"]
        self._kernels = {name: self._compiled(name) for name in SOURCES}
        self._load_libraries()
        self.release_freed_memory()
        self.memory = int(_USED_SHARE * cupy.cuda.runtime.memGetInfo()[0])
        self.budget = CardBudget(self.memory)

    def _compiled(self, name: str) -> Any:
        source = Path(__file__).with_name(SOURCES[name]).read_text(encoding="utf-8")
        kernel = self.xp.RawKernel(source, name, options=(f"-DTHREADS={THREADS}", f"-DSIDE={SIDE}"))
        kernel.compile()
        return kernel

    def _load_libraries(self) -> None:
        """CuPy looks for cuBLAS, and for the headers of its own kernels, only when it first needs them."""
        square = self.put(np.ones((2, 2)))
        self.get(np.exp(square @ square))

    def put(self, array: Any) -> Any:
        return self.xp.asarray(array)

    def get(self, array: Any) -> Any:
        return self.xp.asnumpy(array)

    def release_freed_memory(self) -> None:
        """CuPy's pool would cut small arrays from a freed matrix's block, which could then hold no other matrix."""
        self.xp.get_default_memory_pool().free_all_blocks()

    def launch(self, name: str, blocks: int, threads: int, *arguments: Any) -> None:
        """Arrays must be contiguous. Whole numbers arrive as `long long`."""
        typed = tuple(np.int64(one) if isinstance(one, int) else one for one in arguments)
        self._kernels[name]((blocks,), (threads,), typed)

    def add_column_sums(self, out: Any, term: int, left: Any, right: Any) -> None:
        """Adds reference.column_sums to `out`. All three arrays are on the card."""
        if squares := -(-len(left) // SIDE) * -(-len(right) // SIDE):
            sides = [self.xp.ascontiguousarray(side) for side in (left, right)]
            sizes = len(left), len(right), left.shape[1]
            self.launch("add_column_sums", squares, SIDE * SIDE, out, *sides, *sizes, term)
