"""Worked values of the vector kernels, and the rules for gamma."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist

from kernelcli.kernels import Kernel, Linear, Rbf, Sigmoid
from kernelcli.kernels.rows import TrainingRows

X = np.random.default_rng(1).normal(size=(12, 3))
parse = Kernel.from_tree


def test_on_a_sphere_rbf_is_a_function_of_the_dot_product():
    sphere = 2 * X / np.linalg.norm(X, axis=1, keepdims=True)
    np.testing.assert_allclose(Rbf(gamma=0.3)(sphere), np.exp(-0.3 * 2 * (4 - Linear()(sphere))))


def test_worked_values():
    assert parse("tophat(count=10, low=0, high=9, width=3)")([2], [2.2, 3, 7]).tolist() == [[3, 2, 0]]
    assert np.linalg.eigvalsh(Sigmoid(gamma=1)([1, 2, 3]))[0] == pytest.approx(-0.139072, abs=1e-6)


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_close_rows_far_from_each_other_and_the_origin_keep_their_distance(form):
    x = form(np.array([[0.0], [1e9], [1e9 + 1]]))
    assert Rbf(gamma=1)(x, x)[1, 2] == pytest.approx(np.exp(-1), rel=1e-12)


def test_gamma_rules():
    def gamma(rule, x=X):
        return Rbf(gamma=rule).resolve(TrainingRows(x)).gamma

    assert gamma("scale") == pytest.approx(1 / (3 * X.var()))
    assert gamma("scale", csr_array(X * (X > 0))) == pytest.approx(1 / (3 * (X * (X > 0)).var()))
    assert gamma("scale", np.full((3, 2), 0.1)) == gamma("median", np.ones((3, 2))) == 1
    assert gamma("auto") == 1 / 3
    assert gamma("median") == pytest.approx(1 / (2 * np.median(pdist(X, "sqeuclidean"))))
