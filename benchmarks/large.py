"""Approximations and the linear kernel on large data.

python benchmarks/large.py [checkerboard] [ridge] [fashion] [linear]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import best_time, compile_package, fashion_mnist, kernelcli_json, run_process
from problems import from_files

from kernelcli.estimators import SVC

HELD_OUT = 20_000
SKLEARN_RIDGE = f"""
import time, numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
x = np.random.default_rng(0).uniform(0, 4, (500_000 + {HELD_OUT}, 2))
y = np.floor(x).sum(axis=1) % 2
started = time.perf_counter()
steps = Nystroem(gamma=8, n_components=1000, random_state=0), RidgeClassifier(0.1)
model = make_pipeline(*steps).fit(x[{HELD_OUT}:], y[{HELD_OUT}:])
print(time.perf_counter() - started, model.score(x[:{HELD_OUT}], y[:{HELD_OUT}]))
"""


def show(title, seconds, peak, accuracy, note=""):
    print(f"  {title:28}{seconds:7.1f} s{peak / 1e9:7.2f} GB{accuracy:9.2%}  {note}", flush=True)
    return seconds


def train(title, *flags):
    _, peak, result = kernelcli_json("train", *flags, "--threads", 2)
    error = (
        f"kernel error {result['approximation']['relative_error']:.2g}" if "approximation" in result else ""
    )
    return show(title, result["seconds"]["fit"], peak, result["metrics"]["test"]["accuracy"], error)


def board(model, rows):
    settings = {
        "dataset.rows": rows + HELD_OUT,
        "dataset.test_size": HELD_OUT / (rows + HELD_OUT),
        "approximation.rank": 1000,
        **({"model.lambda": 0.1} if model == "ridge" else {"model.C": 10}),
    }
    flags = [f"--set={path}={value}" for path, value in settings.items()]
    return train(
        f"{model}, {rows:,} rows",
        "--dataset=checkerboard",
        "--gamma=8",
        "--memory=1GB",
        "--model",
        model,
        *flags,
    )


def checkerboard():
    for model in ("ridge", "svc"):
        for rows in (100_000, 300_000, 1_000_000):
            board(model, rows)


def ridge():
    own = board("ridge", 500_000)
    _, peak, output = run_process(sys.executable, "-c", SKLEARN_RIDGE)
    seconds, accuracy = map(float, output.split())
    show("Nystroem + RidgeClassifier", seconds, peak, accuracy, f"{seconds / own:.1f}x")


def fashion():
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"{part}.npz") for part in ("train", "t10k")]
        for path in files:
            np.savez(path, **dict(zip("Xy", fashion_mnist(path.stem), strict=True)))
        data = ("--dataset", files[0], "--test", files[1], "--gamma", 0.01, "--memory", "4GB")
        train("svc, exact", *data, "--C", 10)
        for rank in (100, 300):
            train(f"svc, nystrom {rank}", *data, "--C", 10, f"--set=approximation.rank={rank}")
        model = ("--model=ridge", "--set=model.task=classification", "--set=model.lambda=0.1")
        for kind, rank in (("nystrom", 300), ("nystrom", 1000), ("nystrom", 3000), ("fourier", 1000)):
            train(
                f"ridge, {kind} {rank}", *data, *model, f"--set=approximation={{type: {kind}, rank: {rank}}}"
            )


def linear():
    from scipy.sparse import csr_matrix
    from sklearn.svm import LinearSVC

    problem = from_files("a9a.gz", "a9a.t.gz", 1, None, dense=False)
    x = csr_matrix(problem.x)
    x.indices, x.indptr = x.indices.astype(np.int32), x.indptr.astype(np.int32)

    def report(title, seconds, w, bias):
        objective = w @ w / 2 + np.maximum(0, 1 - (2 * problem.y - 1) * (x @ w + bias)).sum()
        accuracy = np.mean((problem.test_x @ w + bias > 0) == problem.test_y)
        print(f"  {title:28}{seconds:7.2f} s{accuracy:9.2%}  hinge objective {objective:.2f}")

    seconds, model = best_time(lambda: SVC(kernel="linear", threads=2).fit(x, problem.y), enough=5)
    bias = model.decision_function(np.zeros((1, x.shape[1])))[0]
    report("kernelcli", seconds, model.decision_function(np.eye(x.shape[1])) - bias, bias)
    for loss in ("hinge", "squared_hinge"):
        seconds, peer = best_time(lambda loss=loss: LinearSVC(loss=loss, max_iter=10**6).fit(x, problem.y))
        report(f"LinearSVC, {loss}", seconds, peer.coef_[0], peer.intercept_[0])


if __name__ == "__main__":
    compile_package()
    for part in (checkerboard, ridge, fashion, linear):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            print(part.__name__)
            part()
