"""Fits, predictions and a sweep on the GPU, after a warm-up and with transfers included.

benchmarks/check-gpu runs the GPU's tests first, and then this.
"""

import tempfile
from pathlib import Path

import numpy as np
from common import data_file, kernelcli_json
from problems import PROBLEMS

CPU_CELLS = 6


def train(name, folder):
    problem, files = PROBLEMS[name](), [folder / "train.npz", folder / "test.npz"]
    np.savez(files[0], X=problem.x, y=problem.y)
    np.savez(files[1], X=problem.test_x, y=problem.test_y)
    flags = (
        "--dataset",
        files[0],
        "--test",
        files[1],
        "--C",
        problem.C,
        "--gamma",
        problem.gamma,
        "--threads",
        2,
    )
    for device in ("gpu", "cpu"):
        result = kernelcli_json("train", *flags, "--device", device)[2]
        seconds, accuracy = result["seconds"], result["metrics"]["test"]["accuracy"]
        print(
            f"{name:12} {device}  fit {seconds['fit']:7.3f} s  predict {seconds['predict']:6.3f} s  {accuracy:.2%}"
        )


def sweep(*flags):
    """Seconds for the default sweep on a9a; one shard of one leaves out the refit."""
    command = ("sweep", "--dataset", data_file("a9a.gz"), "--shard", "1/1", "--threads", 2)
    return kernelcli_json(*command, *flags)[2]["seconds"]["fit"]


if __name__ == "__main__":
    print(kernelcli_json("info")[2]["gpu"])
    kernelcli_json("train", "--dataset", "iris", "--device", "gpu")  # CuPy keeps what it compiles.
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("fashion-60k", "letter", "a9a"):
            train(name, Path(scratch))
    whole, part = sweep("--device", "gpu"), sweep("--set", f"sweep.samples={CPU_CELLS}")
    ratio = part * 110 / CPU_CELLS / whole
    print(
        f"a9a sweep: 110 cells in {whole:.1f} s on the GPU, {CPU_CELLS} in {part:.1f} s on 2 threads: {ratio:.0f}x"
    )
