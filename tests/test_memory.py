"""`--memory` holds for every command. Allocations are traced, so the tests do not depend on the machine."""

import csv
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy.sparse import csr_array
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import roc_auc_score

import kernelcli
from kernelcli import estimators
from kernelcli.models import KINDS, streaming

BUDGET = 20_000_000
# For the data and its copies, the model, a few numbers a row, and what is printed.
ALLOWANCE = 12_000_000


@pytest.fixture
def within_budget(cli):
    def run(line, budget=BUDGET):
        cli.ok("train --dataset iris --model logistic --save warm")  # Imports are not counted.
        tracemalloc.start()
        try:
            ran = cli(f"{line} --memory {budget / 1e6}MB --threads 2")
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert ran.code == 0, ran.err
        assert peak < budget + ALLOWANCE
        return ran.out

    return run


def write_classes(name, classes, rows, seed=1):
    centres = 2 * np.random.default_rng(0).normal(size=(classes, 6))
    y = np.arange(rows) % classes
    np.savez(name, X=centres[y] + np.random.default_rng(seed).normal(size=(rows, 6)), y=y)


# Classes, training rows, rows to predict, flags, and an axis to sweep.
JOBS = {
    "svc": (80, 320, 2500, "", "model.C=1,10"),
    "svc with probabilities": (50, 250, 5000, "--set model.probability=true", "model.C=1,10"),
    "nu_svc": (80, 320, 2500, "", "model.nu=0.3,0.5"),
    "svr": (2, 3600, 8000, "", "model.C=0.1,1"),
    "nu_svr": (2, 3600, 8000, "", "model.C=0.1,1"),
    "one_class": (2, 3600, 8000, "--kernel laplacian", "model.nu=0.3,0.5"),
    "ridge": (40, 1300, 8000, "--set model.task=classification", "model.lambda=0.1,1"),
    "gp": (2, 1300, 8000, "", "model.noise=0.1,1"),
    "pca": (2, 1300, 8000, "", None),
    "logistic": (3, 700, 20_000, "", "model.C=0.1,1"),
}


def test_every_model_has_a_job():
    assert set(KINDS) <= set(JOBS)


@pytest.mark.slow
@pytest.mark.parametrize("job", JOBS)
def test_every_model_keeps_to_the_budget(within_budget, job):
    classes, rows, new_rows, flags, axis = JOBS[job]
    write_classes("rows.npz", classes, rows)
    write_classes("new.npz", classes, new_rows, seed=2)
    settings = f"--dataset rows.npz --test new.npz --model {job.split()[0]} {flags}"
    within_budget(f"train {settings} --save model" + " --cv 3" * bool(axis))
    within_budget("predict model new.npz --out predictions.csv")
    if axis:
        within_budget(f"sweep {settings} --cv 3 --grid {axis} --grid kernel.gamma=0.05,0.1")


@pytest.fixture
def many_classes(cli):
    write_classes("rows.npz", 40, 240)
    write_classes("new.npz", 40, 1000, seed=2)
    return cli.ok("train --dataset rows.npz --test new.npz --save model")


def test_many_classes_fit_a_screen(many_classes):
    assert len(many_classes.splitlines()) <= 32
    assert "Weakest classes" in many_classes
    assert "Most confused" in many_classes


@pytest.mark.slow
def test_predictions_in_pieces_and_on_disk_are_the_same(cli, many_classes, monkeypatch):
    spilled = []
    table = streaming.SpilledTable
    monkeypatch.setattr(streaming, "SpilledTable", lambda *shape: spilled.append(shape) or table(*shape))
    whole = cli.json("predict model new.npz")
    assert np.shape(whole["decision"]) == (1000, 780)
    in_pieces = cli.ok("predict model new.npz --memory 1MB --out out.csv --get metrics.roc_auc")
    assert spilled == [(1000, 40)]
    written = [row["prediction"] for row in csv.DictReader(Path("out.csv").read_text().splitlines())]
    assert written == whole["predictions"]
    rows, new = np.load("rows.npz"), np.load("new.npz")
    scores = estimators.SVC().fit(rows["X"], rows["y"]).decision_function(new["X"])
    assert float(in_pieces) == approx(roc_auc_score(np.eye(40)[new["y"]], scores))
    assert float(cli.ok("predict model new.npz --memory 1MB --get decision.999.779")) == approx(
        whole["decision"][-1][-1]
    )


@pytest.mark.slow
def test_an_estimator_labels_many_classes_within_its_memory():
    draw = np.random.default_rng(0).normal
    model = estimators.SVC(memory=BUDGET).fit(draw(size=(300, 4)), np.arange(300) % 100)
    tracemalloc.start()
    model.predict(draw(size=(3000, 4)))
    model.decision_function(draw(size=(3000, 4)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < BUDGET


@pytest.mark.slow
@pytest.mark.parametrize(
    "kernel", ["linear", "rbf", "laplacian", "'rbf + linear'", "'linear(columns=[1, 2])'"]
)
def test_one_far_feature_costs_nothing(within_budget, kernel):
    Path("far.svm").write_text("1 1:1\n0 100000000:1\n")
    within_budget(f"train --dataset far.svm --kernel {kernel} --scale maxabs --save model --format json")
    within_budget("predict model far.svm")
    within_budget("explain model --row 1")


def test_wide_weights_are_named_and_stay_sparse(within_budget, cli):
    Path("far.svm").write_text("1 1:1\n0 100000000:1\n")
    screen = within_budget("train --dataset far.svm --kernel linear --C 10")
    assert re.search(r"w +x1: 1, x100000000: -1 \(largest of 100,000,000\)", screen)
    found = cli.json("train --dataset far.svm --kernel linear --C 10")["model"]
    assert (found["w"], found["w_nonzero"]) == (None, approx({"x1": 1, "x100000000": -1}))


def test_many_rows_on_far_features_give_the_model_of_near_ones(within_budget, cli):
    random = np.random.default_rng(0)
    near = csr_array(random.normal(size=(2100, 10)) * (random.random((2100, 10)) < 0.5))
    far = csr_array((near.data, near.indices * 10_000_000, near.indptr), (2100, 90_000_001))
    for name, x in (("near.svm", near), ("far.svm", far)):
        dump_svmlight_file(x, near.sum(axis=1) > 0, name, zero_based=False)
    found = within_budget("train --dataset far.svm --kernel linear --cv 2 --get model.w_nonzero.x90000001")
    assert float(found) == approx(cli.json("train --dataset near.svm --kernel linear")["model"]["w"][9], 1e-2)


@pytest.mark.slow
def test_a_sweep_forgets_each_kernel(within_budget):
    np.savez("rows.npz", X=np.random.default_rng(0).normal(size=(100, 400)), y=np.arange(100) % 2)
    within_budget("sweep --dataset rows.npz --kernel periodic --cv 2 --grid kernel.period=lin:1:100:1")


@pytest.mark.slow
def test_leave_one_out_holds_one_fold_at_a_time(within_budget):
    write_classes("rows.npz", 2, 2000)
    within_budget(
        "train --dataset rows.npz --kernel linear --model ridge --set approximation.rank=6 --cv 2000",
        2_000_000,
    )


def test_tophat_never_holds_all_its_hats(within_budget):
    within_budget("train --dataset iris --kernel 'tophat(count=100000, width=0.5)' --cv 2")
    x = np.random.default_rng(0).normal(size=(30, 3))
    hats = (np.abs(x[:, :, None] - np.linspace(-2, 2, 5000)) < 0.3).reshape(30, -1) * 1.0
    assert (kernelcli.Tophat(count=5000, low=-2.0, high=2.0, width=0.6)(x) == hats @ hats.T).all()
