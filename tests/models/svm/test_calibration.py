"""Probabilities from decision values."""

import numpy as np
import pytest
from oracles import blobs
from pytest import approx
from sklearn.linear_model import LogisticRegression

from kernelcli.models.svm import calibration


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("model", ["svc", "nu_svc --set model.nu=0.8"])
def test_probabilities_are_calibrated_and_pick_the_label(cli, model, classes):
    x, y = blobs(3, rows=1200, classes=classes, apart=1)
    cli.train(x[:600], y[:600], f"--model {model} --kernel linear --set model.probability=true")
    found = cli.predict("m", x[600:])
    p = np.array(found["probabilities"])
    assert p.sum(axis=1) == approx(1)
    assert found["predictions"] == [found["classes"][code] for code in p.argmax(axis=1)]
    # On Gaussian blobs, logistic regression is the true model.
    assert np.abs(p - LogisticRegression().fit(x[:600], y[:600]).predict_proba(x[600:])).mean() < 0.035


@pytest.mark.parametrize("labels", ["ab", "aabb", "aaaaaab", "aabbcc"])
def test_too_few_rows_to_calibrate_are_never_reversed(cli, labels):
    result = cli.train(range(len(labels)), labels, "--kernel linear --C 10 --set model.probability=true")
    assert "too few" in result["warnings"][0]
    first, last = cli.predict("m", [0, len(labels) - 1])["probabilities"]
    assert first[0] > last[0] >= 0


def test_coupling_recovers_consistent_probabilities():
    p = np.array([0.1, 0.2, 0.3, 0.4])
    first, second = np.triu_indices(4, 1)
    found = calibration.couple(np.log(p[second] / p[first])[None, :], np.tile([1.0, 0.0], (6, 1)), 4)
    assert found[0] == approx(p)
