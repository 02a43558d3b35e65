"""Peak memory of training on all of Fashion-MNIST within --memory 2GB.

python benchmarks/memory.py
"""

import tempfile
from pathlib import Path

import numpy as np
from common import fashion_mnist, kernelcli_json

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        train, test = Path(scratch, "train.npz"), Path(scratch, "t10k.npz")
        for path in (train, test):
            x, y = fashion_mnist(path.stem)
            np.savez(path, X=x, y=y)
        settings = ("--C", 10, "--gamma", 0.01, "--memory", "2GB", "--threads", 2)
        _, peak, result = kernelcli_json("train", "--dataset", train, "--test", test, *settings)
    accuracy = result["metrics"]["test"]["accuracy"]
    print(f"peak {peak / 1e9:.2f} GB, fit {result['seconds']['fit']:.1f} s, test accuracy {accuracy:.2%}")
