"""Every way of asking for labels gives those of float64."""

import csv
from pathlib import Path

import numpy as np
import pytest
from oracles import blobs
from scipy.spatial.distance import cdist

import kernelcli
from kernelcli import estimators
from kernelcli.models import prediction


def far_apart(seed, rows, distance):
    """Two clouds, of which the smaller is too far out for float32."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 2))
    y = (x[:, 0] + 0.4 * random.normal(size=rows) > 0).astype(int)
    x[random.random(rows) < 0.03, 1] += distance
    return x, y


def naive_decisions(model, gamma, x):
    return np.exp(-gamma * cdist(x, model.vectors, "sqeuclidean")) @ model.fit.by_output() + model.fit.bias


@pytest.mark.parametrize("distance", [30, 3000, 1e5])
def test_train_sweep_predict_the_api_and_the_estimators_agree(cli, distance):
    (x, y), (new_x, new_y) = far_apart(0, 900, distance), far_apart(1, 4000, distance)
    np.savez("train.npz", X=x, y=y)
    np.savez("test.npz", X=new_x, y=new_y)
    flags = "--dataset train.npz --test test.npz --gamma 1 --scale none"
    trained = cli.json(f"train {flags} --save m --cv 3 --out-of-fold held.csv")
    swept = cli.json(f"sweep {flags} --cv 3 --grid model.C=1")
    model = kernelcli.load("m")
    labels = (naive_decisions(model._model, 1, new_x)[:, 0] > 0).astype(int)

    assert (
        trained["metrics"]["test"]["accuracy"]
        == swept["metrics"]["test"]["accuracy"]
        == np.mean(labels == new_y)
    )
    assert cli.json("predict m test.npz")["predictions"] == model.predict(new_x).values.tolist()
    assert model.predict(new_x).values.astype(int).tolist() == labels.tolist()
    assert estimators.SVC(gamma=1).fit(x, y).predict(new_x).tolist() == labels.tolist()

    folds = np.array([int(row["fold"]) for row in csv.DictReader(Path("held.csv").read_text().splitlines())])
    apart = [
        estimators.SVC(gamma=1).fit(x[folds != k], y[folds != k]).score(x[folds == k], y[folds == k])
        for k in (1, 2, 3)
    ]
    assert swept["best"]["score"] == trained["metrics"]["cv"]["accuracy"] == pytest.approx(np.mean(apart))


@pytest.fixture
def rows_by_precision(monkeypatch):
    counts, decisions = {"float32": 0, "float64": 0}, prediction._decisions

    def counting(fit, pairing, targets, resources):
        counts[targets.dtype.name] += len(targets)
        return decisions(fit, pairing, targets, resources)

    monkeypatch.setattr(prediction, "_decisions", counting)
    return counts


@pytest.mark.parametrize("classes", [1, 2, 4])
def test_rows_on_the_boundary_are_decided_again_and_few_others(classes, rows_by_precision):
    x, y = blobs(9, rows=1200, classes=classes, apart=0.5)
    model = (
        estimators.SVC(gamma=0.5, break_ties=None) if classes > 1 else estimators.OneClassSVM(gamma=0.5)
    ).fit(x, y)

    def in_float64(rows):
        found = model.model_.predict(rows).values
        return found.astype(int)

    labels = in_float64(x)
    inside, outside = x[labels == labels[0]][:100], x[labels != labels[0]][:100]
    for _ in range(32):  # Bisection leaves each pair of rows nearer the boundary than float32 can see.
        middle = (inside + outside) / 2
        is_inside = (in_float64(middle) == labels[0])[:, None]
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
    rows = np.vstack([inside, outside, x])
    expected = in_float64(rows)

    rows_by_precision.update(float32=0, float64=0)
    assert model.predict(rows).tolist() == expected.tolist()
    assert rows_by_precision["float32"] == len(rows)
    assert 200 <= rows_by_precision["float64"] < 400
