"""The support vector machines beyond C-SVC, against scikit-learn and known answers."""

import pytest
from oracles import blobs, wavy
from pytest import approx
from sklearn import svm


@pytest.mark.slow
@pytest.mark.parametrize("rows", [70, 1600])
@pytest.mark.parametrize(
    ("model", "peer"),
    [
        ("nu_svc", svm.NuSVC(nu=0.5)),
        ("svr --C 3 --set model.epsilon=0.1", svm.SVR(C=3)),
        ("nu_svr --C 3 --set model.nu=0.3", svm.NuSVR(C=3, nu=0.3)),
        ("one_class --set model.nu=0.2", svm.OneClassSVM(nu=0.2)),
    ],
)
def test_svm_variants_match_scikit_learn_and_keep_the_kkt_promise(cli, model, peer, rows, each_core):
    x, y = wavy(rows) if "svr" in model else blobs(1, rows=rows, apart=1)
    result = cli.train(x, y, f"--model {model} --set model.tol=0.001 --verify")
    peer.set_params(tol=1e-6).fit(x, y)
    expected = getattr(peer, "decision_function", peer.predict)(x[:50])
    assert cli.predict("m", x[:50])["decision"] == approx(expected, abs=0.02)
    assert result["solver"]["kkt_violation"] <= 2e-3


def test_an_infeasible_nu_names_the_pair_and_its_limit(cli):
    message = cli.error(f"train {cli.points([0, 1, 2, 3, 9], [0, 0, 0, 0, 1])} --model nu_svc")
    assert all(words in message for words in ("'0' and '1'", "0.4"))


def test_a_nu_too_small_for_overlapping_classes_is_not_called_converged(cli):
    result = cli.train(
        *blobs(0, rows=80, apart=0.1), "--model nu_svc --kernel linear --set model.nu=0.1", code=3
    )
    assert "raise model.nu" in result["warnings"][-1]


def test_nu_svc_on_a_matrix_of_zeros(cli):
    assert (
        cli.train([0] * 4, "aabb", "--model nu_svc --kernel linear", code=3)["solver"]["status"]
        == "not_separable"
    )


def test_equal_rows_are_all_inliers(cli):
    assert (
        cli.train([2, 2, 2], None, "--model one_class --set model.nu=0.1")["metrics"]["train"]["inlier_share"]
        == 1
    )
    assert cli.predict("m", [2, 9])["predictions"] == ["1", "-1"]


def test_a_tube_that_covers_everything(cli):
    result = cli.train([0, 1, 2], [0.01, 0.02, 0.03], "--model svr --set model.epsilon=0.1")
    assert (result["model"]["n_support_vectors"], "covers every target" in result["warnings"][0]) == (0, True)
    assert cli.predict("m", [0, 7])["predictions"] == approx([0.02, 0.02])
    assert cli.json("explain m --point 1")["contributions"] == []


def test_an_optimum_that_rounding_hides_is_explained(cli):
    """Its bias is about 1e14, where float64 steps by more than tol."""
    result = cli.json("train --dataset breast_cancer --model one_class --kernel poly --scale none", code=3)
    assert "even a small KKT violation proves nothing" in result["warnings"][-1]
    assert "--scale standard" in result["warnings"][-1]
