"""Kernel logistic regression, against scikit-learn."""

import numpy as np
import pytest
from oracles import blobs
from sklearn.linear_model import LogisticRegression


@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_matches_scikit_learn(cli, classes):
    x, y = blobs(4, rows=90, classes=classes, apart=1)
    cli.train(
        x, y, "--model logistic --kernel linear --C 30 --set model.tol=1e-8 --set model.class_weight.1=2"
    )
    peer = LogisticRegression(C=30, tol=1e-12, solver="newton-cg", class_weight={1: 2}).fit(x, y)
    np.testing.assert_allclose(cli.predict("m", x)["probabilities"], peer.predict_proba(x), atol=1e-6)


@pytest.mark.parametrize("labels", ["aaaaaaab", "abbbbbbb", "aaaabbbc", "abbbcccc"])
def test_logistic_in_a_fold_that_lacks_a_class(cli, labels):
    result = cli.train(range(8), labels, "--model logistic --C 100 --cv 3")
    assert result["metrics"]["cv"]["accuracy"] > 0.6
    assert np.isfinite(result["metrics"]["cv"]["log_loss"])
