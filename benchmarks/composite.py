"""The cost of a kernel entry on a9a: `rbf + 0.1 * linear` beside plain `rbf`.

python benchmarks/composite.py
"""

import numpy as np
from common import best_time
from problems import PROBLEMS

from kernelcli.gram.tiled import Gram
from kernelcli.kernels import Linear, Rbf
from kernelcli.resources import Resources, single_threaded_blas


def nanoseconds(kernel, x):
    """For each entry of a gradient update, and of a working-set block."""
    everyone, some = np.arange(len(x)), np.arange(0, len(x), 32)
    matrix = Gram(kernel, x).matrix(everyone, Resources(2))
    strip = matrix.strip(everyone)
    update = best_time(lambda: strip(some, np.ones(len(some))), repeats=20)[0] / (len(some) * len(x))
    block = best_time(lambda: matrix.block(some[:512]), repeats=200)[0] / 512**2
    return np.array([update, block]) * 1e9


if __name__ == "__main__":
    x, rbf = PROBLEMS["a9a"]().x, Rbf(gamma=1 / 123)
    with single_threaded_blas():
        plain, composite = nanoseconds(rbf, x), nanoseconds(rbf + 0.1 * Linear(), x)
    for name, one, other in zip(("gradient update", "block"), plain, composite, strict=True):
        print(f"{name:16} rbf {one:.2f} ns, rbf + 0.1 * linear {other:.2f} ns an entry: {other / one:.2f}x")
