"""The default 110-cell, 5-fold sweep on svmguide1 beside GridSearchCV(n_jobs=2), on the same folds.

python benchmarks/sweep.py
"""

import tempfile
from pathlib import Path

import numpy as np
from common import best_time, data_file
from problems import PROBLEMS
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from kernelcli.config import Draft
from kernelcli.datasets import CvSpec, make_folds
from kernelcli.errors import collect_warnings
from kernelcli.resources import Resources
from kernelcli.sweep.executors import locally
from kernelcli.sweep.grid import expand
from kernelcli.sweep.search import Search


def compare(title, dataset, steps):
    resources = Resources(2)

    def ours():
        search = Search(expand(Draft({"dataset": dataset})), resources, None)
        return search, search.run(locally(resources))

    own, (search, standings) = best_time(ours, repeats=3, enough=20)
    scores = {
        (r.settings["model.C"], r.settings["kernel.gamma"]): r.score("accuracy") for r in standings.records
    }
    rows = search.data[0].train
    folds = [(fold.train, fold.held_out) for fold in make_folds(rows, CvSpec(), 0)]
    grid = {"svc__C": 2.0 ** np.arange(-5, 16, 2), "svc__gamma": 2.0 ** np.arange(-15, 4, 2)}
    peer = GridSearchCV(make_pipeline(*steps, SVC(cache_size=4000)), grid, cv=folds, n_jobs=2)
    theirs, _ = best_time(lambda: peer.fit(rows.x, rows.y), repeats=1)
    cells = zip(peer.cv_results_["params"], peer.cv_results_["mean_test_score"], strict=True)
    gap = max(abs(scores[cell["svc__C"], cell["svc__gamma"]] - score) for cell, score in cells)
    print(
        f"{title}: kernelcli {own:.2f} s, GridSearchCV {theirs:.1f} s, {theirs / own:.1f}x"
        f"; cells differ by at most {gap:.4f}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, collect_warnings():
        problem, scaled = PROBLEMS["svmguide1"](), Path(scratch, "scaled.npz")
        np.savez(scaled, X=problem.x, y=problem.y)
        compare("scaled beforehand", str(scaled), [])
        compare(
            "scaled in each fold",
            {"train": data_file("svmguide1"), "scale": "symmetric"},
            [MinMaxScaler((-1, 1))],
        )
