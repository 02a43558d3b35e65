"""Data on which the leave-one-out loss, taken as it stands, would lead to a poor model."""

import numpy as np
import pytest
from pytest import approx

import kernelcli

CLASSIFIER = {"type": "ridge", "task": "classification"}


def fitted(x, y, **settings):
    return kernelcli.train((x, y), threads=1, **settings)


@pytest.mark.parametrize("shares", [[0.75, 0.25], [0.6, 0.2, 0.2]])
def test_a_learned_lambda_does_not_give_every_row_to_the_largest_class(shares):
    # Among spherical classes, the most shrunken scores have the best direction.
    random = np.random.default_rng(1)
    y = random.choice(len(shares), 1200, p=shares)
    centres = 0.4 * random.choice([-1, 1], (len(shares), 30)) * (np.arange(len(shares)) > 0)[:, None]
    x = centres[y] + random.normal(size=(1200, 30))
    rows = {"test": (x[200:], y[200:]), "model": CLASSIFIER}
    learned = fitted(x[:200], y[:200], kernel="learn * linear", **rows).metrics["test"]["accuracy"]
    assert learned > shares[0] + 0.07


def test_copies_of_a_row_are_left_out_together():
    random = np.random.default_rng(1)
    x = random.normal(size=(600, 4))
    y = x[:, 0] + np.sin(2 * x[:, 1]) + 0.5 * random.normal(size=600)
    settings = {"test": (x[100:], y[100:]), "kernel": "laplacian(length_scale=learn)", "model": "ridge"}
    once = fitted(x[:100], y[:100], **settings).metrics["test"]["mse"]
    twice = fitted(np.tile(x[:100], (2, 1)), np.tile(y[:100], 2), **settings).metrics["test"]["mse"]
    assert twice == approx(once, rel=0.15)


def test_rows_that_are_equal_by_chance_still_predict_one_another():
    x = np.random.default_rng(0).integers(0, 2, (120, 3))
    parity = x.sum(axis=1) % 2
    result = fitted(x, parity, kernel="rbf(gamma=learn)", model="ridge", cv=3)
    assert result.metrics["cv"]["mse"] < 1e-3


@pytest.mark.filterwarnings("ignore")
def test_a_learned_lambda_is_not_lost_in_rounding():
    random = np.random.default_rng(0)
    x = random.normal(size=(120, 4))
    score = x[:, 0] + np.sin(2 * x[:, 1]) + 0.2 * random.normal(size=120)
    y = np.where(score > np.sort(score)[-5], "p", "q")
    assert fitted(x, y, model=CLASSIFIER, gamma="learn", cv=5, scale="standard").status == "converged"


def test_a_learned_lambda_is_that_of_the_stated_kernel():
    random = np.random.default_rng(0)
    x = random.normal(size=(80, 3))
    y = x[:, 0] + 0.3 * random.normal(size=80)
    learned = fitted(x, y, gamma=0.001, model={"type": "ridge", "lambda": "learn"})
    [entry] = learned.document["learned"]
    stated = fitted(x, y, gamma=0.001, model={"type": "ridge", "lambda": entry["value"]})
    assert learned.metrics["train"]["mse"] == approx(stated.metrics["train"]["mse"])


@pytest.mark.parametrize("key", ["learning=loo", "learning_rows=50"])
@pytest.mark.parametrize("command", ["train", "sweep", "compare", "gram", "importance", "explain --row 1"])
def test_a_key_of_learning_is_refused_if_nothing_is_learned(cli, command, key):
    assert "no value is set to `learn`" in cli.error(f"{command} --dataset iris --kernel rbf --set {key}")


@pytest.mark.parametrize(
    "line",
    [
        "train --dataset iris --gamma learn",
        "train --dataset wave.csv --model gp",
        "sweep --dataset iris --kernel linear --kernel 'rbf(gamma=learn)' --C 1 --cv 2",
    ],
)
def test_a_key_of_learning_is_accepted_if_anything_is_learned(cli, line):
    x = np.linspace(0, 6, 40)
    np.savetxt("wave.csv", np.column_stack([x, np.sin(x)]), delimiter=",")
    assert cli(f"{line} --set learning_rows=30").code == 0


def test_the_likelihood_uses_no_more_rows_than_fit_in_memory(cli):
    x = np.random.default_rng(0).normal(size=1200)
    flags = "--model ridge --set model.lambda=learn --set learning=likelihood --set learning_rows=5000"
    assert "Learned on 1,000 rows" in cli.ok(
        f"train {cli.points(x, np.sin(x) + x % 0.3)} {flags} --memory 7MB"
    )


def test_a_leave_one_out_score_after_learning_is_called_flattering(cli):
    line = "train --dataset iris --model ridge"
    assert "that score flatters" in cli.ok(f"{line} --gamma learn")
    assert "that score flatters" not in cli.ok(line)
