"""Time and peak memory with ten times the rows to predict, and ten times the folds, under --memory 100MB.

python benchmarks/growth.py
"""

import tempfile
from pathlib import Path

import numpy as np
from common import KERNELCLI, compile_package, run_process
from problems import gaussian_classes

LIMITS = ("--memory", "100MB", "--threads", 2)


def show(title, *command):
    seconds, peak, _ = run_process(KERNELCLI, *command, *LIMITS)
    print(f"{title:40}{seconds:8.1f} s{peak / 1e6:8.0f} MB", flush=True)


def write(path, classes, rows):
    problem = gaussian_classes(classes, -(-rows // classes))
    np.savez(path, X=problem.x[:rows], y=problem.y[:rows])
    return path


def main(folder):
    model, rows = folder / "model", folder / "rows.npz"
    show("starting alone", "train", "--dataset", "xor")
    show("train, 300 classes of 10 rows", "train", "--dataset", write(rows, 300, 3000), "--save", model)
    for count in (10_000, 100_000):
        show(
            f"predict {count:,} rows to CSV",
            "predict",
            model,
            write(rows, 300, count),
            "--out",
            folder / "out.csv",
        )
    for folds in (200, 2000):
        show(f"{folds:,} folds of 2,000 rows", "train", "--dataset", write(rows, 2, 2000), "--cv", folds)


if __name__ == "__main__":
    compile_package()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
