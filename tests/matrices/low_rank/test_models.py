"""Every model on low-rank features."""

import numpy as np
import pytest
from oracles import blobs
from plans import force_plan
from pytest import approx

from kernelcli.experiment import advice

X, CLASSES = blobs(8, rows=90, columns=3, classes=3, apart=1.2)
VALUES = np.sin(X[:, 0]) + X[:, 1] / 3
MODELS = [
    ("svc --set model.tol=1e-8", CLASSES),
    ("svc --set model.tol=1e-8 --set model.probability=true", CLASSES > 0),
    ("nu_svc --set model.tol=1e-8", CLASSES),
    ("svr --set model.tol=1e-8", VALUES),
    ("one_class --set model.tol=1e-8", None),
    ("logistic --set model.tol=1e-8", CLASSES),
    ("ridge", VALUES),
    ("ridge --set model.intercept=false --set model.task=classification", CLASSES),
    ("gp", VALUES),
    ("pca", None),
]


@pytest.mark.slow
@pytest.mark.parametrize(("form", "memory"), [("held_features", "2GB"), ("streamed_features", "1MB")])
@pytest.mark.parametrize(("model", "y"), MODELS, ids=[model for model, _ in MODELS])
def test_nystrom_on_every_row_is_the_exact_model(cli, monkeypatch, model, y, form, memory):
    command = f"train {cli.points(X, y, 1 + np.arange(90) % 3)} --kernel 'rbf + 0.1 * linear' --model {model} --save m"
    exact, expected = cli.json(command), cli.predict("m", X[:9] + 0.3)
    force_plan(monkeypatch, form=form)
    low, found = (
        cli.json(f"{command} --set approximation=nystrom --memory {memory}"),
        cli.predict("m", X[:9] + 0.3),
    )
    assert low["approximation"]["relative_error"] < 1e-8
    for key in ("decision", "probabilities", "std"):
        if expected[key] is not None:
            np.testing.assert_allclose(found[key], expected[key], atol=1e-4)
    for key in ("log_marginal_likelihood", "eigenvalues", "explained_variance"):
        assert low["model"].get(key, 0) == approx(exact["model"].get(key, 0), rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("approximation", ["{type: fourier, rank: 301}", "{rank: 30, landmarks: kmeans}"])
@pytest.mark.parametrize(("model", "y"), MODELS, ids=[model for model, _ in MODELS])
def test_approximate_models_save_explain_and_stay_near_the_exact(cli, model, y, approximation):
    command = f"train {cli.points(X, y)} --gamma 0.1 --model {model} --save m"
    cli.ok(command)
    expected = np.array(cli.predict("m", X)["decision"])
    assert "relative error" in cli.ok(f"{command} --set 'approximation={approximation}' --support-vectors 3")
    assert np.linalg.norm(cli.predict("m", X)["decision"] - expected) < 0.4 * np.linalg.norm(expected)
    found = cli.json("explain m --point 0,1,0")
    assert sum(term["contribution"] for term in found["contributions"]) + found["bias"] == approx(
        found["decision"]
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--kernel 'rbf + poly' --set approximation=fourier", "use nystrom"),
        ("--kernel sigmoid --set approximation=nystrom", "positive semi-definite"),
        ("--set approximation.landmarks=[999]", "none of these rows"),
        ("--set approximation=fourier --set approximation.rank=50000", "--memory"),
    ],
)
def test_refusals(cli, flags, words):
    assert words in cli.error(f"train --dataset iris {flags}")


def test_rank_can_be_swept(cli):
    swept = cli.json(
        "sweep --dataset checkerboard --set dataset.rows=600 --gamma 4 --C 10 --grid approximation.rank=3,100"
    )
    assert [trial["params"]["approximation"]["rank"] for trial in swept["cells"]] == [100, 3]


def test_gp_tunes_on_a_sample_before_approximating(cli):
    command = "train --dataset sine --set dataset.rows=150 --model gp --set model.optimize=true"
    exact, low = cli.json(command), cli.json(f"{command} --set approximation.rank=30")
    assert low["resolved"]["kernel"] == exact["resolved"]["kernel"]
    assert low["model"]["log_marginal_likelihood"] == approx(
        exact["model"]["log_marginal_likelihood"], rel=1e-4
    )


def test_a_long_exact_fit_names_the_option_but_stays_exact(cli, monkeypatch):
    monkeypatch.setattr(advice, "_LONG_ROWS", 100)
    result = cli.json("train --dataset moons")
    assert ("approximation: nystrom" in result["warnings"][0], "approximation" in result) == (True, False)
