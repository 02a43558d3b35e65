"""The speed of `mmd` and `hsic` against hyppo's, and the memory and the power of `mmd`.

python benchmarks/permutation_tests.py speed
python benchmarks/permutation_tests.py memory
python benchmarks/permutation_tests.py power
"""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from common import best_time, kernelcli_json

import kernelcli

PERMUTATIONS = 999
# hyppo would take minutes for 999, so its time is extrapolated along the line through these two counts.
HYPPO_PERMUTATIONS = (2, 22)


def hyppo_seconds(test, *arrays):
    warnings.simplefilter("ignore")  # It warns of so few permutations.
    test.test(*(array[:50] for array in arrays), reps=2, auto=False)  # numba compiles here.
    # Without auto=False it would make no permutations, and would approximate the null distribution.
    few, more = (
        best_time(partial(test.test, *arrays, reps=reps, auto=False), 1)[0] for reps in HYPPO_PERMUTATIONS
    )
    each = (more - few) / np.ptp(HYPPO_PERMUTATIONS)
    return few + each * (PERMUTATIONS - HYPPO_PERMUTATIONS[0])


def speed():
    from hyppo.independence import Hsic
    from hyppo.ksample import MMD

    random = np.random.default_rng(0)
    x, y = random.normal(size=(2000, 10)), random.normal(size=(2000, 3))
    first, second = x[:1000], x[1000:]
    table = dict(zip("abcdefghijuvw", np.hstack([x, y]).T, strict=True))
    problems = {
        "mmd": (partial(kernelcli.mmd, first, second), MMD(), (first, second)),
        "hsic, y of 1 column": (partial(kernelcli.hsic, (x, y[:, 0])), Hsic(), (x, y[:, :1])),
        "hsic, y of 3 columns": (partial(kernelcli.hsic, table, y=list("uvw")), Hsic(), (x, y)),
    }
    for name, (ours, theirs, arrays) in problems.items():
        peer = hyppo_seconds(theirs, *arrays)
        print(f"{name}: hyppo {peer:.0f} s", end="")
        for label, options in (("default", {}), ("one rbf", {"gamma": "median"})):
            seconds = best_time(partial(ours, threads=1, **options), 2)[0]
            print(f"; {label} {seconds:.2f} s, {peer / seconds:.0f}x", end="")
        print(flush=True)


def memory():
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"{name}.npy") for name in ("a", "b", "c", "d")]
        for path, rows in zip(files, (20_000, 20_000, 20, 20), strict=True):
            np.save(path, random.normal(size=(rows, 10)))
        _, least, _ = kernelcli_json("mmd", *files[2:])
        for label, flags in (("default", ()), ("one exact rbf", ("--kernel", "rbf"))):
            seconds, peak, _ = kernelcli_json("mmd", *files[:2], "--memory", "200MB", *flags)
            print(
                f"{label}: {seconds:.1f} s, peak {peak / 1e6:.0f} MB, {(peak - least) / 1e6:.0f} MB above a tiny run"
            )


def power():
    """Print how often a shift of half a standard deviation in one of 50 columns is found, with 200 rows a sample."""
    for label, options in (("default", {}), ("one rbf", {"gamma": "median"})):
        found = 0
        for seed in range(100):
            first, second = np.random.default_rng(seed).normal(size=(2, 200, 50))
            second[:, 0] += 0.5
            found += kernelcli.mmd(first, second, **options).document["significant"]
        print(f"{label}: {found} of 100")


if __name__ == "__main__":
    {"speed": speed, "memory": memory, "power": power}[sys.argv[1]]()
