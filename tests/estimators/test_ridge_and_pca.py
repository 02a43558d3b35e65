"""KernelRidge and KernelPCA, against scikit-learn's."""

import pickle

import numpy as np
import pytest
from pytest import approx
from scipy.sparse import csr_matrix, issparse
from sklearn import decomposition, kernel_ridge
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel

import kernelcli
from kernelcli import InputError
from kernelcli.estimators import KernelPCA, KernelRidge

X = np.random.default_rng(0).uniform(0, 2, (40, 4))
TARGETS = np.column_stack([np.sin(X[:, 0]), X[:, 1] * X[:, 2], X[:, 3]])
WEIGHTS = np.arange(len(X)) % 3
FORMS = {"dense": ("rbf", X), "sparse": ("rbf", csr_matrix(X)), "precomputed": ("precomputed", rbf_kernel(X))}


def assert_same(ours, theirs, *names):
    for name in names:
        found, expected = getattr(ours, name), getattr(theirs, name)
        if issparse(expected):
            found, expected = found.toarray(), expected.toarray()
        np.testing.assert_allclose(found, expected, atol=1e-7, err_msg=name, strict=True)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("y", "alpha"), [(TARGETS[:, 0], 0.3), (TARGETS[:, :1], [0.3]), (TARGETS, 0.3), (TARGETS, [2, 0.1, 2])]
)
def test_ridge_on_one_target_or_several(y, alpha, form, weights):
    kernel, rows = FORMS[form]
    ours = KernelRidge(alpha, kernel=kernel, gamma=0.4, intercept=False).fit(rows, y, weights)
    theirs = kernel_ridge.KernelRidge(alpha, kernel=kernel, gamma=0.4).fit(rows, y, weights)
    ours = pickle.loads(pickle.dumps(ours))
    np.testing.assert_allclose(ours.predict(rows[:7]), theirs.predict(rows[:7]), strict=True)
    assert_same(ours, theirs, "dual_coef_", "X_fit_")


@pytest.mark.parametrize("approximation", [None, {"type": "nystrom", "rank": 12}])
def test_each_target_is_fitted_as_if_alone(approximation):
    penalties = [2, 0.1, 2]
    together = KernelRidge(penalties, approximation=approximation).fit(X, TARGETS)
    for column, alpha in enumerate(penalties):
        alone = KernelRidge(alpha, approximation=approximation).fit(X, TARGETS[:, column])
        assert together.predict(X)[:, column] == approx(alone.predict(X), abs=1e-5)
        assert together.intercept_[column] == approx(alone.intercept_, abs=1e-5)
    with pytest.raises(InputError, match=r"^alpha\.1: must be at least 0"):
        KernelRidge([1, -1, 1]).fit(X, TARGETS)


def test_only_one_target_can_be_saved(tmp_path):
    with pytest.raises(InputError, match="holds one target"):
        KernelRidge().fit(X, TARGETS).model_.save(tmp_path / "m")
    fitted = KernelRidge().fit(X, TARGETS[:, :1])
    fitted.model_.save(tmp_path / "m")
    assert kernelcli.load(tmp_path / "m").predict(X).values == approx(fitted.predict(X)[:, 0])


@pytest.mark.filterwarnings("ignore:.*not positive semi-definite", "ignore:Singular matrix")
@pytest.mark.parametrize("form", [np.asarray, csr_matrix])
@pytest.mark.parametrize(
    "kernel",
    ["linear", "poly", "polynomial", "rbf", "laplacian", "sigmoid", "cosine", "chi2", "additive_chi2"],
)
def test_every_kernel_name(kernel, form):
    keys = {"kernel": kernel, "gamma": 0.2, "degree": 3, "coef0": 1}
    ours = KernelRidge(intercept=False, **keys).fit(form(X), TARGETS)
    expected = kernel_ridge.KernelRidge(**keys).fit(X, TARGETS).predict(X + 0.1)
    assert ours.predict(form(X + 0.1)) == approx(expected, abs=1e-7)


def test_gamma_auto_is_what_none_means_to_scikit_learn():
    ours = KernelRidge(kernel="rbf", gamma="auto").fit(X, TARGETS)
    assert_same(ours, kernel_ridge.KernelRidge(kernel="rbf").fit(X, TARGETS), "dual_coef_")
    assert KernelPCA(kernel="rbf", gamma="scale").fit(X).gamma_ == approx(1 / (4 * X.var()))


@pytest.mark.parametrize("count", [3, None])
@pytest.mark.parametrize("form", FORMS)
def test_pca_has_the_same_components_and_signs(form, count):
    kernel, rows = FORMS[form]
    ours, theirs = (kind(count, kernel=kernel, gamma=0.4) for kind in (KernelPCA, decomposition.KernelPCA))
    np.testing.assert_allclose(ours.fit_transform(rows), theirs.fit_transform(rows), atol=1e-7, strict=True)
    assert_same(ours, theirs, "eigenvalues_", "eigenvectors_", "gamma_")
    assert ours.X_fit_.shape == rows.shape
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()


@pytest.mark.parametrize(
    ("rows", "keys", "count"),
    [
        (X, {"n_components": None}, 4),
        (X, {"n_components": 6}, 6),
        (X, {"n_components": 6, "remove_zero_eig": True}, 4),
        (np.ones((5, 2)), {"n_components": None}, 0),
    ],
)
def test_components_without_variance(rows, keys, count):
    ours, theirs = (kind(kernel="linear", **keys).fit(rows) for kind in (KernelPCA, decomposition.KernelPCA))
    assert ours.transform(rows).shape == (len(rows), count)
    np.testing.assert_allclose(ours.transform(rows), theirs.transform(rows), atol=1e-7)


def test_all_components_stop_short_of_the_rounding():
    rows = np.random.default_rng(0).normal(size=(150, 3))
    ours, theirs = (kind(None, kernel="rbf", gamma=0.01) for kind in (KernelPCA, decomposition.KernelPCA))
    assert len(ours.fit(rows).eigenvalues_) == len(theirs.fit(rows).eigenvalues_) < 100
    assert len(KernelPCA(None, kernel="linear").fit(rows + 1e4).eigenvalues_) == 3


def test_the_inverse_transform():
    keys = {"kernel": "rbf", "gamma": 0.3, "alpha": 0.01, "fit_inverse_transform": True}
    ours, theirs = (kind(6, **keys).fit(X) for kind in (KernelPCA, decomposition.KernelPCA))
    components = theirs.transform(X + 0.1)
    assert ours.inverse_transform(components) == approx(theirs.inverse_transform(components))
    assert_same(ours, theirs, "dual_coef_", "X_transformed_fit_")
    with pytest.raises(NotFittedError, match="fit_inverse_transform=True"):
        ours.set_params(fit_inverse_transform=False).fit(X).inverse_transform(components)


def test_n_jobs_sets_the_threads():
    every = KernelPCA()._resources().threads
    found = [KernelPCA(n_jobs=jobs)._resources().threads for jobs in (3, -1, -1000)]
    assert found == [3, every, 1]
