"""Code that was written for scikit-learn's classes, run with ours."""

import numpy as np
import pytest
from pytest import approx
from scipy.sparse import csr_matrix
from sklearn import decomposition, kernel_ridge, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.utils import estimator_html_repr

from kernelcli import InputError, Linear, Rbf, estimators
from kernelcli.estimators import SVC, KernelPCA

X, CODES = make_classification(90, 6, n_informative=4, n_redundant=0, n_classes=3, random_state=0)
PEERS = [
    svm.SVC, svm.NuSVC, svm.SVR, svm.NuSVR, svm.OneClassSVM, kernel_ridge.KernelRidge, decomposition.KernelPCA,
]  # fmt: skip


def both(make, y=CODES, rows=X, **keys):
    return (make(home.SVC(tol=1e-9, **keys)).fit(rows, y) for home in (estimators, svm))


@pytest.mark.parametrize("peer", PEERS)
def test_scikit_learns_own_parameters_give_its_results(peer):
    theirs = peer(tol=1e-9) if peer.__module__.startswith("sklearn.svm") else peer()
    ours = clone(getattr(estimators, peer.__name__)(**theirs.get_params())).fit(X, CODES)
    theirs.fit(X, CODES)
    for method in ("predict", "predict_proba", "decision_function", "score_samples", "transform"):
        assert hasattr(ours, method) == hasattr(theirs, method)
        if hasattr(theirs, method):
            assert getattr(ours, method)(X + 0.1) == approx(getattr(theirs, method)(X + 0.1), abs=1e-4)
    assert [name for name in vars(theirs) if name[-1] == "_" != name[0] and not hasattr(ours, name)] == []
    assert peer.__name__ in estimator_html_repr(ours)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        *({"kernel": name} for name in ("linear", "rbf", "poly", "sigmoid")),
        {"kernel": "poly", "degree": 3},
        {"kernel": "poly", "degree": 2, "coef0": 0.5},
    ],
    ids=str,
)
@pytest.mark.parametrize("peer", PEERS)
def test_the_same_call_gives_the_same_model(peer, keys):
    is_svm = peer.__module__.startswith("sklearn.svm")
    rows = X / 2 + 1 if is_svm else X  # Round the origin, a linear one-class boundary is degenerate.
    if keys.get("kernel") == "sigmoid":  # It is not positive semi-definite, so keep it nearly linear.
        keys = keys | {"gamma": 0.001} | ({"n_components": 3} if peer is decomposition.KernelPCA else {})
    keys = keys | ({"tol": 1e-6} if is_svm else {})
    ours, theirs = (kind(**keys).fit(rows, CODES) for kind in (getattr(estimators, peer.__name__), peer))
    for method in ("predict", "decision_function", "transform"):
        if hasattr(theirs, method):
            found, expected = (getattr(model, method)(rows + 0.1) for model in (ours, theirs))
            if method == "transform":  # The last components of a low-rank matrix are rounding.
                found, expected = found[:, :6], expected[:, :6]
            assert found == approx(expected, abs=2e-3)


def test_an_expression_keeps_its_own_values_unless_a_parameter_overrides_them():
    assert SVC(kernel="poly(degree=2, gamma=0.5)").fit(X, CODES).model_.kernel.degree == 2
    assert SVC(kernel="rbf(gamma=0.5)").fit(X, CODES).model_.kernel.gamma == 0.5
    assert SVC(kernel="poly(degree=2)", degree=3).fit(X, CODES).model_.kernel.degree == 3


def test_a_tied_vote_goes_to_the_earlier_class_as_in_scikit_learn():
    ours, theirs = both(lambda svc: svc, kernel="linear")
    rows = np.random.default_rng(0).normal(size=(3000, 6))
    assert ours.predict(rows).tolist() == theirs.predict(rows).tolist()
    assert ours.predict(rows).tolist() != ours.set_params(break_ties=None).predict(rows).tolist()


@pytest.mark.parametrize("form", [np.asarray, csr_matrix])
@pytest.mark.parametrize("y", [CODES, CODES == 1])
def test_features_are_selected_by_their_weights(y, form):
    ours, theirs = both(lambda svc: RFE(svc, n_features_to_select=2), y, form(X), kernel="linear")
    assert ours.ranking_.tolist() == theirs.ranking_.tolist()
    if form is np.asarray:
        ours, theirs = both(SelectFromModel, y, kernel="linear")
        assert ours.get_support().tolist() == theirs.get_support().tolist()


@pytest.mark.parametrize(
    ("make", "method"),
    [
        (lambda svc: CalibratedClassifierCV(svc, cv=3), "predict_proba"),
        (OneVsRestClassifier, "decision_function"),
        (OneVsOneClassifier, "decision_function"),
        (lambda svc: BaggingClassifier(svc, 3, random_state=0), "decision_function"),
    ],
)
def test_estimators_that_wrap_others(make, method):
    ours, theirs = both(make, gamma=0.2)
    assert getattr(ours, method)(X + 0.1) == approx(getattr(theirs, method)(X + 0.1), abs=1e-3)


def test_a_precomputed_matrix_is_split_on_both_sides():
    matrix = rbf_kernel(X)
    ours, theirs = both(OneVsOneClassifier, rows=matrix, kernel="precomputed")
    assert ours.decision_function(matrix) == approx(theirs.decision_function(matrix), abs=1e-4)


def test_a_grid_may_hold_keys_that_some_kernels_lack():
    grid = {"kernel": ["linear", "rbf", "poly"], "gamma": [0.1, "auto"], "degree": [3], "coef0": [1]}
    ours, theirs = both(lambda svc: GridSearchCV(svc, grid, cv=3, error_score="raise"), break_ties=False)
    assert ours.cv_results_["mean_test_score"] == approx(theirs.cv_results_["mean_test_score"])


@pytest.mark.parametrize(
    "kernel",
    [
        "2 * rbf + linear",
        2 * Rbf(length_scale=3) + Linear(),
        {"type": "sum", "terms": ["2 * rbf", Linear()]},
    ],
)
def test_gamma_reaches_the_parts_that_have_one(kernel):
    assert SVC(kernel=kernel, gamma=0.3).fit(X, CODES).model_.kernel == 2 * Rbf(gamma=0.3) + Linear()


@pytest.mark.parametrize(
    ("y", "weights"),
    [
        (CODES == 1, {0: 1, 1: 3}),
        (CODES == 1, {1.0: 3}),
        ((CODES == 1).astype(int), {True: 3}),
        ((CODES == 1).astype(float), {np.True_: 3}),
        (CODES % 2, {0: 1, 1: 3, 2: 5}),
    ],
)
def test_class_weights_find_labels_that_are_equal(y, weights):
    ours, theirs = both(lambda svc: svc, y, class_weight=weights)
    assert ours.class_weight_.tolist() == theirs.class_weight_.tolist() == [1, 3]
    assert ours.decision_function(X) == approx(theirs.decision_function(X), abs=1e-4)


def test_a_refused_fit_leaves_no_model_behind():
    fitted = SVC().fit(X, CODES)
    with pytest.raises(InputError):
        fitted.set_params(C=-1).fit(X, CODES + 5)
    with pytest.raises(NotFittedError):
        fitted.predict(X)


@pytest.mark.filterwarnings("error")
def test_data_frames_go_in_and_come_out():
    frame = pytest.importorskip("pandas").DataFrame(X, columns=list("abcdef"), index=range(100, 190))
    ours, theirs = (
        kind(2, kernel="rbf", gamma=0.1, fit_inverse_transform=True).set_output(transform="pandas").fit(frame)
        for kind in (KernelPCA, decomposition.KernelPCA)
    )
    found, expected = ours.transform(frame), theirs.transform(frame)
    assert (list(found.columns), list(found.index)) == (list(expected.columns), list(expected.index))
    assert ours.inverse_transform(found) == approx(theirs.inverse_transform(expected))
    for kernel in ("rbf", rbf_kernel):
        with pytest.raises(ValueError, match="feature names should match"):
            SVC(kernel=kernel).fit(frame, CODES).predict(frame[list("bacdef")])
