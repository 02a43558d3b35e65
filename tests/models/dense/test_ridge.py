"""Kernel ridge, against scikit-learn and known answers."""

import numpy as np
import pytest
from oracles import blobs, wavy
from pytest import approx
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge, RidgeClassifier

from kernelcli.solvers.linear import dense


def test_ridge_matches_scikit_learn(cli):
    x, y = wavy(60)
    weights = np.linspace(0.5, 2, 60)
    cli.train(x, y, "--model ridge --gamma 0.3 --set model.lambda=0.2 --set model.intercept=false", weights)
    assert cli.predict("m", x)["predictions"] == approx(
        KernelRidge(0.2, kernel="rbf", gamma=0.3).fit(x, y, weights).predict(x)
    )
    assert cli.train(x, y, "--model ridge --kernel linear")["model"]["w"] == approx(Ridge().fit(x, y).coef_)
    x, y = blobs(0, classes=3)
    cli.train(x, np.array(list("abc"))[y], "--model ridge --kernel linear")
    np.testing.assert_allclose(
        cli.predict("m", x)["decision"], RidgeClassifier().fit(x, y).decision_function(x), atol=1e-9
    )


def test_ridge_keeps_a_constant_and_survives_no_penalty(cli):
    cli.train([0, 1], [100, 100], "--model ridge --gamma 1")
    assert cli.predict("m", [0, 9])["predictions"] == approx([100, 100])
    cli.train([0, 1, 2, 3], [1, 3, 5, 7], "--model ridge --kernel linear --set model.lambda=0")
    assert cli.predict("m", [10])["predictions"] == approx([21], rel=1e-3)


@pytest.mark.parametrize(
    "flags", ["--gamma 0.3", "--gamma 0.3 --set model.intercept=false", "--kernel sigmoid --gamma 0.3"]
)
def test_leave_one_out_equals_leaving_each_row_out(cli, flags):
    result = cli.train(*wavy(25), f"--model ridge --set model.lambda=0.1 --cv 25 {flags}")
    assert result["model"]["loo_mse"] == approx(result["metrics"]["cv"]["mse"])


def test_a_sweep_over_lambda_factors_each_fold_once(cli, monkeypatch):
    calls, eigen = [], dense.eigen
    monkeypatch.setattr(dense, "eigen", lambda matrix: calls.append(1) or eigen(matrix))
    monkeypatch.setattr(dense, "Cholesky", None)
    assert cli.json("sweep --dataset sine --model ridge --gamma 1 --cv 3 --shard 1/1")["n_computed"] == 9
    assert len(calls) == 3
