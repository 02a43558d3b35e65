"""Kernels given as Python functions."""

import pickle

import numpy as np
import pytest
from pytest import approx
from scipy.sparse import csr_matrix
from sklearn import decomposition, kernel_ridge, svm
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score

from kernelcli import InputError, estimators
from kernelcli.estimators import SVC, KernelPCA, KernelRidge

X = np.random.default_rng(0).normal(size=(30, 3))
Y = (X[:, 0] > X[:, 1] ** 2 - 1).astype(int)


def shared_letters(words, others):
    return [[len(set(word) & set(other)) for other in others] for word in words]


def bell(row, other, rate=1.0):
    return np.exp(-rate * np.sum((row - other) ** 2))


@pytest.mark.parametrize("form", [np.asarray, csr_matrix])
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_an_svm_calls_it_on_whole_sets(name, form):
    ours, theirs = (
        getattr(home, name)(kernel=rbf_kernel, gamma=7, tol=1e-9).fit(form(X), Y)
        for home in (estimators, svm)
    )
    ours = pickle.loads(pickle.dumps(ours))
    method = "predict" if name.endswith("R") else "decision_function"
    new = form(X[:9] + 0.1)
    assert getattr(ours, method)(new) == approx(getattr(theirs, method)(new), abs=1e-4)
    assert ours.support_.tolist() == theirs.support_.tolist()
    assert (ours.support_vectors_.shape, ours.shape_fit_) == (
        theirs.support_vectors_.shape,
        theirs.shape_fit_,
    )
    assert ours.n_features_in_ == 3


def test_the_rows_may_be_texts():
    words = ["cab", "abbey", "back", "bead", "dab", "ace", "zoo", "sow", "ozone", "wooly", "soy", "toy"]
    labels = [0] * 6 + [1] * 6
    ours, theirs = (
        home.SVC(kernel=shared_letters, tol=1e-9).fit(words, labels) for home in (estimators, svm)
    )
    new = ["cabby", "woozy", "boat"]
    assert ours.decision_function(new) == approx(theirs.decision_function(new), abs=1e-5)
    assert not hasattr(ours, "n_features_in_")
    assert cross_val_score(ours, words, labels, cv=2, error_score="raise").min() > 0.8


@pytest.mark.parametrize("keys", [{"kernel": bell, "kernel_params": {"rate": 0.3}}, {"kernel": Matern(2.0)}])
def test_ridge_and_pca_call_it_on_pairs_of_rows(keys):
    ours = KernelRidge(intercept=False, **keys).fit(X, Y)
    assert ours.predict(X[:9] + 0.1) == approx(
        kernel_ridge.KernelRidge(**keys).fit(X, Y).predict(X[:9] + 0.1)
    )
    assert np.array_equal(ours.X_fit_, X)

    keys = keys | {"fit_inverse_transform": True}
    ours, theirs = (kind(3, **keys).fit(X) for kind in (KernelPCA, decomposition.KernelPCA))
    components = theirs.transform(X[:9] + 0.1)
    assert ours.transform(X[:9] + 0.1) == approx(components)
    assert ours.inverse_transform(components) == approx(theirs.inverse_transform(components))


def test_single_rows_may_be_sparse():
    rows = csr_matrix(X[:12])
    ours = KernelRidge(kernel=lambda row, other: row @ other.T).fit(rows, Y[:12])
    assert ours.predict(rows[:3]) == approx(KernelRidge(kernel="linear").fit(X[:12], Y[:12]).predict(X[:3]))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (SVC(kernel=bell), r"gave the shape \(\), but must give \(30, 30\)"),
        (SVC(kernel=lambda x, z: x @ z.T * np.nan), "gave NaN"),
        (SVC(kernel=lambda x, z: x @ (z + 1).T), "^kernel: the kernel matrix is not symmetric"),
        (KernelRidge(kernel=np.outer), "calls it on two single rows"),
    ],
)
def test_a_faulty_function_is_named(estimator, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(X, Y)
