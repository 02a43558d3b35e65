"""What learning does for a model's penalty: it finds ridge's lambda, and keeps a kernel within reach of a fixed C."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

import kernelcli

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(150, 4))
Y = np.sin(2 * X[:, 0]) + X[:, 1] + RANDOM.normal(0, 0.3, 150)
LAMBDA = "--model ridge --set model.lambda=learn --gamma 0.3 --scale none"


@pytest.mark.parametrize("weights", [None, RANDOM.uniform(5, 20, 40)], ids=["unweighted", "weighted"])
def test_a_learned_lambda_has_the_least_error_in_refits_without_each_row(cli, weights):
    x, y = X[:40, :2], Y[:40]
    result = cli.train(x, y, LAMBDA, weights)
    [found] = result["learned"]
    assert (found["name"], found["value"]) == ("lambda", result["resolved"]["model"]["lambda"])
    assert result["resolved"]["kernel"] == {"type": "rbf", "gamma": 0.3}
    weights = np.ones(40) if weights is None else weights
    gram, centred = rbf_kernel(x, gamma=0.3), y - np.average(y, weights=weights)

    def error(penalty):
        peer, total = KernelRidge(alpha=penalty, kernel="precomputed"), 0
        for row in range(40):
            kept = np.arange(40) != row
            peer.fit(gram[kept][:, kept], centred[kept], weights[kept])
            total += weights[row] * (centred[row] - peer.predict(gram[[row]][:, kept])[0]) ** 2
        return total

    assert error(found["value"]) < min(error(found["value"] * 1.3), error(found["value"] / 1.3))


@pytest.mark.parametrize(
    "kernel", ["rbf(length_scale=learn)", "learn * linear", "learn * rbf + learn * linear"]
)
def test_lambda_is_learned_beside_a_kernel_unless_it_is_given(cli, kernel):
    flags = f"--model ridge --kernel '{kernel}'"
    result = cli.train(X, Y, flags)
    assert (result["config"]["model"]["lambda"], result["learned"][-1]["name"]) == ("learn", "lambda")
    for config in ("config", "resolved"):
        again = kernelcli.train(result[config]).document
        assert again["metrics"]["train"] == approx(result["metrics"]["train"])
        assert ("learned" in again) == (config == "config")
    given = cli.train(X, Y, f"{flags} --set model.lambda=0.5")
    assert given["resolved"]["model"]["lambda"] == 0.5
    assert "lambda" not in [one["name"] for one in given["learned"]]


def test_lambda_is_not_learned_beside_a_fixed_kernel(cli):
    result = cli.train(X, Y, "--model ridge")
    assert (result["resolved"]["model"]["lambda"], "learned" in result) == (1, False)


@pytest.mark.parametrize("order", ["", "--set cv.type=forward", "--set dataset.order=x4 --set cv.type=kfold"])
def test_a_sweep_scores_a_learned_lambda_as_train_does(cli, order):
    flags = f"{cli.points(X, Y)} --model ridge --kernel 'rbf(gamma=learn)' --cv 3 {order}"
    [trial] = cli.json(f"sweep {flags}")["cells"]
    assert trial["score"] == approx(cli.json(f"train {flags}")["metrics"]["cv"]["mse"])


def test_a_learned_lambda_can_be_one_value_of_a_grid(cli):
    flags = f"{cli.points(X, Y)} --model ridge --kernel 'rbf(gamma=learn)' --cv 3"
    Path("c.yaml").write_text("sweep: {grid: {model.lambda: [5, learn, 0.01]}}")
    for trial in cli.json(f"sweep c.yaml {flags}")["cells"]:
        alone = cli.json(f"train {flags} --set model.lambda={trial['params']['model']['lambda']}")
        assert trial["score"] == approx(alone["metrics"]["cv"]["mse"])


@pytest.mark.parametrize("model", ["svc", "logistic", "svr"])
@pytest.mark.parametrize(
    "kernel",
    [
        "laplacian(length_scale=learn)",
        "rbf(length_scale=learn)",
        "learn * laplacian(length_scale=learn) + learn * rbf(length_scale=learn)",
    ],
)
def test_a_model_with_its_default_penalty_is_not_underfitted(cli, model, kernel):
    """On a smooth target with no noise, the loss alone would choose a nearly flat kernel."""
    x = np.random.default_rng(1).normal(size=(500, 4))
    y = x[:, 0] + x[:, 1] ** 2 - 1
    y, metric = (y, "r2") if model == "svr" else ((y > 0).astype(int), "accuracy")
    cli.points(x[150:], y[150:], name="test.csv")

    def score(name):
        flags = f"--model {model} --kernel '{name}' --test test.csv"
        return cli.train(x[:150], y[:150], flags)["metrics"]["test"][metric]

    assert score(kernel) > score("rbf")
