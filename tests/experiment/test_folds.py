import numpy as np
import pytest
from oracles import blobs
from pytest import approx
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from kernelcli.datasets import CvSpec, dataset_of, make_folds
from kernelcli.kernels import points

X, Y = blobs(0, rows=200, columns=80, apart=0.15)


def test_train_computes_one_gram_matrix_for_all_folds(cli, monkeypatch):
    entries, product = [], points.dot_products
    monkeypatch.setattr(points, "dot_products", lambda a, b: entries.append(len(a) * len(b)) or product(a, b))
    command = f"train {cli.points(X, Y)} --gamma 0.01 --threads 1"
    cli.json(command)
    alone = sum(entries)
    entries.clear()
    cli.json(f"{command} --cv 10")
    assert sum(entries) - alone <= 200 * 200 + 10 * 20 * 180  # Once, and each held-out row with its vectors.


@pytest.mark.slow
@pytest.mark.parametrize("memory", ["2GB", "1MB"], ids=["shared", "one at a time"])
@pytest.mark.parametrize(("scale", "gamma"), [("none", 0.01), ("none", "scale"), ("standard", 0.01)])
def test_train_and_sweep_score_as_scikit_learn_does(cli, scale, gamma, memory):
    flags = f"{cli.points(X, Y)} --scale {scale} --gamma {gamma} --memory {memory} --cv 4 --metric roc_auc"
    flags += " --set model.tol=1e-7"
    folds = [
        (one.train, one.held_out) for one in make_folds(dataset_of(X, Y, ["0", "1"]), CvSpec(folds=4), 0)
    ]
    peer = make_pipeline(*[StandardScaler()] * (scale == "standard"), SVC(gamma=gamma, tol=1e-7))
    expected = cross_val_score(peer, X, Y, cv=folds, scoring="roc_auc")
    assert [fold["roc_auc"] for fold in cli.json(f"train {flags}")["folds"]] == approx(expected)
    cells = cli.json(f"sweep {flags} --grid model.C=0.5,1")["cells"]
    assert [cell["score"] for cell in cells if cell["params"]["model"]["C"] == 1] == approx(
        [np.mean(expected)]
    )


@pytest.mark.slow
@pytest.mark.parametrize("far_row", range(2))
def test_folds_that_need_different_plans(cli, far_row):
    """With gamma: scale, only the fold that holds the far row out has a kernel that the core cannot compute."""
    random = np.random.default_rng(0)
    x = random.normal(size=(2600, 400)) * (random.random((2600, 400)) < 0.01)
    x[:, 0] = random.normal(size=2600)
    x[7 + far_row, 3] = 2000
    dump_svmlight_file(x, x[:, 0] > 0, "far.svm", zero_based=False)
    assert cli.json("train --dataset far.svm --cv 3")["metrics"]["cv"]["accuracy"] > 0.9
