"""Kernel PCA, against scikit-learn and known answers."""

import numpy as np
import pytest
from oracles import blobs
from pytest import approx
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import rbf_kernel


@pytest.mark.parametrize("rows", [50, 1300])
def test_pca_matches_scikit_learn_with_either_eigensolver(cli, rows):
    x = blobs(2, rows=rows)[0]
    result = cli.train(x, None, "--model pca --gamma 0.2 --set model.components=3")
    peer = KernelPCA(3, kernel="rbf", gamma=0.2).fit(x)
    assert result["model"]["eigenvalues"] == approx(peer.eigenvalues_)
    gram = rbf_kernel(x, gamma=0.2)
    assert result["model"]["explained_variance"] == approx(peer.eigenvalues_ / (rows - gram.sum() / rows))
    np.testing.assert_allclose(
        cli.predict("m", x[:9] + 1)["predictions"], peer.transform(x[:9] + 1), atol=1e-8
    )


def test_all_components_are_those_with_some_variance(cli):
    x = blobs(2, rows=40, columns=3)[0]
    found = cli.train(x, None, "--model pca --kernel linear --set model.components=all")
    assert found["model"]["eigenvalues"] == approx(KernelPCA().fit(x).eigenvalues_)
    assert np.shape(cli.predict("m", x[:5])["predictions"]) == (5, 3)


def test_pca_edge_cases(cli):
    assert cli.train([1, 2, 3], None, "--model pca --kernel linear")["model"]["eigenvalues"] == [
        approx(2),
        0,
    ]
    np.testing.assert_allclose(cli.predict("m", [1, 3])["predictions"], [[1, 0], [-1, 0]], atol=1e-12)
    found = cli.train([1, 2, 3], None, "--model pca --kernel sigmoid --gamma 1")["model"]
    assert found["eigenvalues"] == approx([0.002024], abs=1e-6)
    assert found["negative_mass"] > 0.1
