"""A stand-in for CuPy, so that the GPU back end's logic runs on a CPU.

Its arrays refuse to mix with host arrays or to turn into them unasked, as CuPy's do. Its RawKernel compiles the
real CUDA source as C++, and runs a block's threads as coroutines that switch at each barrier. It cannot show that
CuPy accepts every call, nor anything about speed.
"""

import ctypes
import subprocess
import tempfile
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np

SHIM = r"""
#include <math.h>
#include <ucontext.h>
#define __device__ static
#define __global__
#define __shared__ static
#define __launch_bounds__(threads)
static struct { int x; } threadIdx, blockIdx;
static ucontext_t scheduler, contexts[THREADS];
static void __syncthreads() { swapcontext(&contexts[threadIdx.x], &scheduler); }
#include "kernel.cu"
static const Task *tasks;
static long long *steps;
static int finished;
static void thread() { smo(tasks, steps); finished++; }
// Returns 1 if threads disagree about a barrier. Odd blocks run their threads backwards, to expose races.
extern "C" int launch(int blocks, const Task *all_tasks, long long *all_steps) {
    static char stacks[THREADS][65536];
    tasks = all_tasks, steps = all_steps;
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
        for (int t = 0; t < THREADS; t++) {
            getcontext(&contexts[t]);
            contexts[t].uc_stack = {stacks[t], 0, sizeof stacks[t]};
            contexts[t].uc_link = &scheduler;
            makecontext(&contexts[t], thread, 0);
        }
        for (finished = 0; !finished;)
            for (int t = 0; t < THREADS; t++) {
                threadIdx.x = blockIdx.x % 2 ? THREADS - 1 - t : t;
                swapcontext(&scheduler, &contexts[threadIdx.x]);
            }
        if (finished != THREADS) return 1;
    }
    return 0;
}
"""


def unwrapped(value, strict=True):
    if isinstance(value, list | tuple):
        return type(value)(unwrapped(item, strict) for item in value)
    if strict and isinstance(value, np.ndarray):
        raise TypeError("a host array was mixed with a device array")
    return value.host if isinstance(value, DeviceArray) else value


def on_device(function):
    def call(*arguments, **options):
        found = function(*unwrapped(arguments), **{key: unwrapped(value) for key, value in options.items()})
        return DeviceArray(np.asarray(found))

    return call


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, host):
        self.host, self.shape, self.dtype, self.ndim = host, host.shape, host.dtype, host.ndim

    def __array__(self, *arguments, **options):
        raise TypeError("a device array was used as a host array")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return on_device(getattr(ufunc, method))(*inputs, **options)

    def __array_function__(self, function, types, arguments, options):
        assert function in (np.dot, np.where, np.vstack), f"check that CuPy has {function.__name__}"
        return on_device(function)(*arguments, **options)

    def __getitem__(self, index):
        return DeviceArray(self.host[unwrapped(index, strict=False)])

    def __setitem__(self, index, value):
        self.host[unwrapped(index, strict=False)] = unwrapped(value)

    def __len__(self):
        return len(self.host)

    def sum(self, axis):
        return DeviceArray(self.host.sum(axis))

    @property
    def T(self):
        return DeviceArray(self.host.T)

    @property
    def data(self):
        assert self.host.flags.c_contiguous
        return SimpleNamespace(ptr=self.host.ctypes.data)


@cache
def compiled(source, options):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.cu").write_text(source)
        Path(folder, "shim.cpp").write_text(SHIM)
        subprocess.run(
            ["g++", "-O2", "-shared", "-fPIC", *options, "shim.cpp", "-o", "k.so"], cwd=folder, check=True
        )
        return ctypes.CDLL(str(Path(folder, "k.so")))


def make_cupy(free_bytes=10**9):
    cupy = ModuleType("cupy")
    cupy.__spec__, cupy.launches, cupy.free_bytes = ModuleSpec("cupy", None), [], free_bytes

    def allocating(make):
        def allocate(*arguments):
            if (array := make(*arguments)).nbytes > cupy.free_bytes:
                raise type("OutOfMemoryError", (MemoryError,), {"__module__": "cupy.cuda.memory"})
            return DeviceArray(array)

        return allocate

    def raw_kernel(source, name, options):
        def launch(grid, block, arrays):
            cupy.launches.append(grid[0])
            assert not compiled(source, options).launch(
                grid[0], *(ctypes.c_void_p(a.data.ptr) for a in arrays)
            )

        return launch

    cupy.zeros, cupy.empty, cupy.full = map(allocating, (np.zeros, np.empty, np.full))
    cupy.asarray = lambda array: array if isinstance(array, DeviceArray) else allocating(np.array)(array)
    cupy.asnumpy = lambda array: np.array(unwrapped(array, strict=False), order="C")
    cupy.linalg = SimpleNamespace(solve=on_device(np.linalg.solve), inv=on_device(np.linalg.inv))
    cupy.RawKernel = raw_kernel
    cupy.get_default_memory_pool = lambda: SimpleNamespace(free_bytes=lambda: 0)
    runtime = {"getDevice": lambda: 0, "getDeviceProperties": lambda number: {"name": b"emulated"}}
    cupy.cuda = SimpleNamespace(runtime=SimpleNamespace(memGetInfo=lambda: (cupy.free_bytes, 0), **runtime))
    return cupy
