"""`sweep --cv none`, which shows each trial's training score and calls none of them best."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from sklearn.svm import SVC

import kernelcli

GRID = "--grid kernel.gamma=20,0.05,1 --grid model.C=100,1"
SWEEP = f"sweep --dataset moons --cv none {GRID}"


def scores(document):
    return [(cell["params"], cell["score"]) for cell in document["cells"]]


def test_the_scores_are_those_of_libsvm_on_all_rows(cli):
    x = np.random.default_rng(0).normal(size=(60, 2))
    y = np.arange(60) % 3
    found = cli.json(f"sweep {cli.points(x, y)} --scale none --cv none {GRID}")
    assert scores(found) == [
        (
            {"kernel": {"gamma": gamma}, "model": {"C": C}},
            approx(SVC(C=C, gamma=gamma, break_ties=True).fit(x, y).score(x, y)),
        )
        for gamma in (0.05, 1, 20)
        for C in (1, 100)
    ]
    assert (found["ranked_by"], found["best"], found["best_config"], found["warnings"]) == (
        "train",
        None,
        None,
        [],
    )
    assert {(cell["rank"], cell["p_value"], cell["tied_with_best"]) for cell in found["cells"]} == {
        (None,) * 3
    }


@pytest.mark.parametrize(
    "flags",
    [
        "--dataset sine --model gp",
        "--dataset sine --model svr",
        "--dataset iris --model logistic --metric log_loss",
        "--dataset moons --set approximation.rank=5",
        "--dataset moons --set model.threshold=auto",
    ],
)
def test_a_trial_scores_as_train_does(cli, flags):
    found = cli.json(f"sweep {flags} --cv none --grid kernel.gamma=0.5,2")
    trained = cli.json(f"train {flags} --gamma 2")
    assert found["cells"][1]["score"] == approx(trained["metrics"]["train"][found["metric"]], rel=1e-2)


@pytest.mark.parametrize("form", ["table", "markdown", "latex"])
def test_a_table_names_the_score_and_marks_no_trial(cli, form):
    text = " ".join(cli.ok(f"{SWEEP} --format {form}").split())
    assert "training accuracy" in text
    rest = text.replace("no trial is called best", "").casefold()
    assert not [
        word for word in ("best", "rank", "*", "textbf", "±", "top") if word in rest.replace("toprule", "")
    ]


def test_csv(cli):
    header, *rows = csv.reader(cli.ok(f"{SWEEP} --format csv").splitlines())
    assert header == ["kernel.gamma", "model.C", "status", "metric", "training_score", "seconds"]
    assert [float(row[4]) for row in rows] == [score for _, score in scores(cli.json(SWEEP))]


@pytest.mark.parametrize(
    "flag", ["--save m", "--out c.yaml", "--out-of-fold o.csv", "--kernel auto", "--set sweep.nested=3"]
)
def test_what_needs_a_best_trial_is_refused(cli, flag):
    assert "no trial is best" in cli.error(f"sweep --dataset moons --cv none {flag}")
    assert not list(Path().iterdir())


def test_the_result_has_no_model():
    with pytest.raises(AttributeError, match="no trial is best"):
        _ = kernelcli.sweep("xor", cv="none", grid={"model.C": [1, 2]}).model


def test_a_journal_resumes_and_reports_and_keeps_folds_apart(cli):
    cli.ok(f"{SWEEP} --journal j --shard 1/2")
    first = cli.json(f"{SWEEP} --journal j")
    assert 0 < first["n_resumed"] < 6
    assert scores(first) == scores(cli.json(SWEEP))
    report = cli.json("report j")
    assert (scores(report), report["best"], report["warnings"]) == (scores(first), None, [])
    assert "none of them is best" in cli.error("report j --out c.yaml")
    assert cli.json(f"sweep --dataset moons {GRID} --journal j")["n_resumed"] == 0
    assert cli.json("report j")["ranked_by"] == "cv"


def test_a_train_run_without_training_scores_is_not_resumed(cli, monkeypatch):
    monkeypatch.setattr("kernelcli.experiment.training._TRAIN_METRICS_UP_TO_ROWS", 0)
    cli.ok("train --dataset moons --test moons --gamma 1 --journal j")
    cli.ok("train --dataset moons --gamma 2 --journal j")
    found = cli.json("sweep --dataset moons --cv none --grid kernel.gamma=1,2 --journal j")
    assert (found["n_computed"], found["n_resumed"]) == (1, 1)
    assert all(score > 0.9 for _, score in scores(found))


def test_only_a_stated_none_turns_the_folds_off(cli):
    config = cli.json(SWEEP)["config"]
    for cv, split in ((config["cv"], "train"), (None, "cv")):
        Path("c.json").write_text(json.dumps(config | {"cv": cv}))
        assert cli.json(f"sweep c.json {GRID}")["ranked_by"] == split
    for flags, split in (
        ("--set cv=none", "train"),
        ("--set cv=null", "cv"),
        ("--cv none --set cv.folds=3", "cv"),
    ):
        assert cli.json(f"sweep --dataset moons {GRID} {flags}")["ranked_by"] == split
    assert "sweeps the folds" in cli.error(f"{SWEEP} --grid cv.repeats=1,2")


def test_unused_test_rows_are_named(cli):
    assert "test rows" in cli.json(f"{SWEEP} --test moons")["warnings"][0]
