"""What every machine must do."""

from pathlib import Path

import numpy as np
import pytest
from oracles import blobs
from pytest import approx
from sklearn.metrics.pairwise import rbf_kernel

from kernelcli.models import KINDS

X, CLASSES = blobs(11, rows=48, columns=2, classes=3, apart=2)
VALUES = np.sin(X[:, 0]) + X[:, 1] / 3
TIGHT = " --set model.tol=1e-9"
MACHINES = {
    "svc": ("svc" + TIGHT, CLASSES),
    "nu_svc": ("nu_svc" + TIGHT, CLASSES),
    "svr": ("svr" + TIGHT, VALUES),
    "nu_svr": ("nu_svr" + TIGHT, VALUES),
    "one_class": ("one_class" + TIGHT, CLASSES > 0),
    "ridge": ("ridge", VALUES),
    "ridge classes": ("ridge --set model.task=classification", CLASSES),
    "gp": ("gp", VALUES),
    "pca": ("pca", CLASSES),
    "logistic": ("logistic" + TIGHT, CLASSES),
    "logistic of two": ("logistic" + TIGHT, CLASSES > 0),
}


@pytest.fixture(params=MACHINES)
def machine(request):
    flags, y = MACHINES[request.param]
    return f"--model {flags}", y


def decisions(cli, flags, x=X[:9] + 0.2):
    cli.ok(f"train {flags} --save m")
    return np.array(cli.predict("m", x)["decision"])


def test_every_machine_is_covered():
    assert set(KINDS) <= set(MACHINES)


@pytest.mark.slow
def test_a_saved_model_scores_as_it_did_and_the_seed_fixes_it(cli, machine):
    command = f"train {cli.points(X, machine[1])} {machine[0]} --kernel 'rbf + 0.1 * linear' --scale standard --seed 3"
    trained = cli.json(f"{command} --save m --support-vectors all")
    assert cli.json("predict m points.csv")["metrics"] == trained["metrics"].get("train")
    assert (
        max(map(len, (cli.ok(f"{command} --save again") + cli.ok("predict m points.csv")).splitlines())) <= 80
    )
    assert Path("m").read_bytes() == Path("again").read_bytes()
    assert len(cli.ok("predict m points.csv --format csv").splitlines()) == 1 + len(X)


def test_a_weight_is_that_many_copies(cli, machine):
    flags, y = f"{machine[0]} --scale standard", machine[1]
    counts = np.arange(len(X)) % 4
    weighted = decisions(cli, f"{cli.points(X, y, counts)} {flags}")
    copied = decisions(cli, f"{cli.points(np.repeat(X, counts, axis=0), np.repeat(y, counts))} {flags}")
    np.testing.assert_allclose(weighted, copied, atol=1e-6)


@pytest.mark.slow
def test_a_precomputed_matrix_gives_the_same_model(cli, machine):
    direct = decisions(cli, f"{cli.points(X, machine[1])} {machine[0]} --gamma 0.5")
    given = f"{cli.points(rbf_kernel(X, gamma=0.5), machine[1])} {machine[0]} --kernel precomputed"
    np.testing.assert_allclose(
        decisions(cli, given, rbf_kernel(X[:9] + 0.2, X, gamma=0.5)), direct, atol=1e-6
    )


def test_explain_adds_up(cli, machine):
    (decision,) = decisions(cli, f"{cli.points(X, machine[1])} {machine[0]}", [[0.5, -1]])
    found = cli.json("explain m --point 0.5,-1")
    assert sum(term["contribution"] for term in found["contributions"]) + found["bias"] == approx(
        found["decision"]
    )
    assert np.isclose(decision, found["decision"]).any()
    assert "Predicts" in cli.ok("explain m --point 0.5,-1")


@pytest.mark.slow
def test_a_sweep_agrees_with_cross_validation(cli, machine):
    flags = f"{cli.points(X, machine[1])} {machine[0]} --cv 3"
    if "pca" in flags:
        assert "does not apply" in cli.error(f"train {flags}")
        assert "cannot rank" in cli.error("sweep --dataset iris --model pca")
        return
    flags += " --set model.amplitude=1" if "gp" in flags else ""  # Or it learns its noise, and has no grid.
    swept = cli.json(f"sweep {flags} --gamma 0.5")
    assert len(swept["cells"]) > 2
    for cell in swept["cells"][::3]:
        ((key, value),) = cell["params"]["model"].items()
        alone = cli.json(f"train {flags} --gamma 0.5 --set model.{key}={value}")
        assert cell["score"] == approx(alone["metrics"]["cv"][swept["metric"]], rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("columns", [1, 2])
def test_plots(cli, machine, columns):
    flags = machine[0].replace("nu_svc", "nu_svc --set model.nu=0.9")
    cli.ok(f"train {cli.points(X[:, :columns], machine[1])} {flags} --plot p.svg")
    assert "points.csv" in Path("p.svg").read_text()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--model gp --kernel sigmoid", "positive semi-definite"),
        ("--model logistic --kernel 'rbf + sigmoid'", "positive semi-definite"),
        ("--model svr --set model.probability=true", "unknown key"),
        ("--model svr --metric accuracy", "does not apply"),
        ("--model svr --C inf", "finite"),
        ("--metric log_loss", "model.probability"),
        ("--model nu_svc --set model.nu=1.5", "at most 1"),
    ],
)
def test_senseless_combinations_are_refused_before_the_data_is_read(cli, flags, words):
    assert words in cli.error(f"train --dataset absent.csv {flags}")


@pytest.mark.parametrize("model", ["ridge", "gp", "pca", "logistic"])
def test_a_matrix_too_large_is_refused_at_once(cli, model):
    message = cli.error(
        f"train --dataset {'sine' if model == 'gp' else 'moons'} --set dataset.rows=100000 --model {model}"
    )
    assert "80 GB" in message
    assert "approximation" in message
