"""The default 110-cell, 5-fold sweep on svmguide1 beside GridSearchCV(n_jobs=2), on the same folds.

python benchmarks/sweep.py
"""

import csv
import tempfile
from pathlib import Path

import numpy as np
from common import best_time, compile_package, kernelcli_json
from problems import from_files
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC


def compare(title, problem, scale, steps, folder):
    """kernelcli's time is that of its whole process, and GridSearchCV's that of `fit` alone."""
    data, held_out = folder / "rows.npz", folder / "held_out.csv"
    np.savez(data, X=problem.x, y=problem.y)
    flags = ("--dataset", data, "--scale", scale, "--cv", 5, "--threads", 2)
    own, _, swept = min((kernelcli_json("sweep", *flags) for _ in range(3)), key=lambda run: run[0])
    scores = {(c["params"]["model"]["C"], c["params"]["kernel"]["gamma"]): c["score"] for c in swept["cells"]}

    kernelcli_json("train", *flags, "--out-of-fold", held_out)
    folds = PredefinedSplit([int(row["fold"]) for row in csv.DictReader(held_out.read_text().splitlines())])
    grid = {"svc__C": 2.0 ** np.arange(-5, 16, 2), "svc__gamma": 2.0 ** np.arange(-15, 4, 2)}
    peer = GridSearchCV(make_pipeline(*steps, SVC(cache_size=4000)), grid, cv=folds, n_jobs=2)
    theirs, _ = best_time(lambda: peer.fit(problem.x, problem.y), repeats=1)
    cells = zip(peer.cv_results_["params"], peer.cv_results_["mean_test_score"], strict=True)
    gap = max(abs(scores[cell["svc__C"], cell["svc__gamma"]] - score) for cell, score in cells)
    print(
        f"{title}: kernelcli {own:.2f} s, GridSearchCV {theirs:.1f} s, {theirs / own:.1f}x"
        f"; cells differ by at most {gap:.4f}"
    )


if __name__ == "__main__":
    compile_package()
    scaled, raw = (from_files("svmguide1", "svmguide1.t", None, None, how) for how in ("symmetric", "none"))
    with tempfile.TemporaryDirectory() as scratch:
        compare("scaled beforehand", scaled, "none", [], Path(scratch))
        compare("scaled in each fold", raw, "symmetric", [MinMaxScaler((-1, 1))], Path(scratch))
