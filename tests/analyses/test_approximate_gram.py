"""With an approximation, the matrix that is shown is the one that a model is fitted with."""

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics.pairwise import rbf_kernel

import kernelcli

pytestmark = pytest.mark.filterwarnings("ignore::kernelcli.KernelcliWarning")

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(10, 2)), RANDOM.normal(size=(4, 2))
Y = RANDOM.normal(size=10)


def settings(method, **more):
    return {"gamma": 0.5, "scale": "none", "overrides": {"approximation": {"type": method, "rank": 4}}} | more


def matrix(data=(X, Y), **keywords):
    return kernelcli.gram(data, **keywords).to_frame().to_numpy()


@pytest.mark.parametrize("method", ["nystrom", "fourier"])
def test_ridge_by_hand_on_the_shown_matrices_predicts_as_the_model_does(method):
    square, cross = matrix(**settings(method)), matrix(**settings(method, test=(NEW, Y[:4])))
    system = np.block([[square + 0.3 * np.eye(10), np.ones((10, 1))], [np.ones((1, 10)), 0]])
    *alphas, bias = np.linalg.solve(system, [*Y, 0])
    trained = kernelcli.train((X, Y), **settings(method, model={"type": "ridge", "lambda": 0.3}))
    assert trained.model.predict(NEW).document["predictions"] == approx(cross @ alphas + bias, abs=1e-5)
    assert np.abs(square - rbf_kernel(X, gamma=0.5)).max() > 0.1
    assert kernelcli.gram((X, Y), **settings(method)).document["rank"] == 4
    first_row = str(trained).split("Gram matrix, as approximated")[1].splitlines()[2].split()
    assert list(map(float, first_row[2:6])) == approx(square[0, :4], abs=0.01)


@pytest.mark.parametrize("method", ["nystrom", "fourier"])
@pytest.mark.parametrize("sample", [3, 1000])
def test_centring_and_distances_follow_the_approximation(method, sample):
    square, centring = matrix(**settings(method)), np.eye(10) - 0.1
    assert matrix(**settings(method, center=True, sample=sample)) == approx(centring @ square @ centring)
    squares = square.diagonal() + square.diagonal()[:, None] - 2 * square
    assert matrix(**settings(method, distances=True, sample=sample)) ** 2 == approx(squares, abs=1e-9)


@pytest.mark.parametrize("sample", [3, 1000])
def test_a_precomputed_matrix_of_low_rank_is_recovered(sample):
    keywords = {"kernel": "precomputed", "overrides": {"approximation.rank": 4}, "sample": sample}
    assert matrix((X @ X.T, Y), **keywords) == approx(X @ X.T)
    assert matrix((X @ X.T, Y), test=(NEW @ X.T, Y[:4]), **keywords) == approx(NEW @ X.T)
