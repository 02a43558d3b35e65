"""The machines beyond C-SVC, against scikit-learn, naive formulas and known answers."""

import numpy as np
import pytest
from oracles import blobs
from pytest import approx
from sklearn import svm
from sklearn.decomposition import KernelPCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel

from kernelcli.models.svm import calibration
from kernelcli.solvers.linear import dense

CO2_KERNEL = (
    "10 * rbf(length_scale=70) + 0.01 * rbf(length_scale=90) * periodic(length_scale=1.3, period=1)"
    " + 0.001 * rational_quadratic(length_scale=1.2, alpha=0.8)"
)


def train(cli, x, y, flags, weights=None, code=0):
    return cli.json(f"train {cli.points(x, y, weights)} --save m {flags}", code=code)


def wavy(rows, seed=0):
    x = blobs(seed, rows=rows)[0]
    return x, 5 + np.sin(x[:, 0]) * x[:, 1] + np.random.default_rng(seed).normal(0, 0.2, rows)


@pytest.mark.parametrize("rows", [70, 1600])
@pytest.mark.parametrize(
    ("model", "peer"),
    [
        ("nu_svc", svm.NuSVC(nu=0.5)),
        ("svr --C 3", svm.SVR(C=3)),
        ("nu_svr --C 3 --set model.nu=0.3", svm.NuSVR(C=3, nu=0.3)),
        ("one_class --set model.nu=0.2", svm.OneClassSVM(nu=0.2)),
    ],
)
def test_svm_variants_match_scikit_learn_and_keep_the_kkt_promise(cli, model, peer, rows, each_core):
    x, y = wavy(rows) if "svr" in model else blobs(1, rows=rows, apart=1)
    result = train(cli, x, y, f"--model {model} --verify")
    peer.set_params(tol=1e-6).fit(x, y)
    expected = getattr(peer, "decision_function", peer.predict)(x[:50])
    assert cli.predict("m", x[:50])["decision"] == approx(expected, abs=0.02)
    assert result["solver"]["kkt_violation"] <= 2e-3


@pytest.mark.parametrize(
    ("data", "flags", "expected"),
    [
        (
            "heart",
            "nu_svc --set model.nu=0.5",
            {"bias": -0.226564, "counts": (145, 125), "accuracy": 229 / 270},
        ),
        ("heart", "one_class --set model.nu=0.1", {"bias": -8.713238, "counts": (37, 17)}),
        ("heart", "logistic --C 10", {"bias": -0.297652, "accuracy": 243 / 270, "log_loss": 0.269054}),
        (
            "housing",
            "svr --C 10",
            {"objective": 10615.812103, "bias": 23.708166, "counts": (493, 370), "mse": 9.43273},
        ),
        ("housing", "nu_svr --C 10", {"bias": 24.194844, "counts": (303, 208), "mse": 9.33931}),
        ("housing", "ridge --set model.lambda=0.1 --set model.intercept=false", {"mse": 3.988806}),
        ("housing", "gp --set model.noise=0.1", {"mse": 3.640135, "log_marginal_likelihood": -247.631832}),
        ("heart", "pca --set model.components=3", {"eigenvalues": [29.066154, 18.500056, 15.005119]}),
    ],
)
def test_reference_results(cli, public_data, data, flags, expected):
    tight = "" if flags.startswith(("ridge", "gp", "pca")) else "--set model.tol=1e-8"
    gamma = "1/13" if data == "heart" else "0.5"
    result = cli.json(f"train --dataset {public_data}/{data}_scale --gamma {gamma} --model {flags} {tight}")
    found = result["solver"] | result["model"] | result["metrics"].get("train", {})
    found["counts"] = found["n_support_vectors"], found["n_at_bound"]
    for name, value in expected.items():
        assert found[name] == (
            approx(value, abs=2) if name == "counts" else approx(value, rel=2e-6, abs=1e-5)
        ), name


def test_an_infeasible_nu_names_the_pair_and_its_limit(cli):
    message = cli.error(f"train {cli.points([0, 1, 2, 3, 9], [0, 0, 0, 0, 1])} --model nu_svc")
    assert all(words in message for words in ("'0' and '1'", "0.4"))


def test_a_nu_too_small_for_overlapping_classes_is_not_called_converged(cli):
    result = train(
        cli, *blobs(0, rows=80, apart=0.1), "--model nu_svc --kernel linear --set model.nu=0.1", code=3
    )
    assert "raise model.nu" in result["warnings"][-1]


def test_equal_rows_are_all_inliers(cli):
    assert (
        train(cli, [2, 2, 2], None, "--model one_class --set model.nu=0.1")["metrics"]["train"][
            "inlier_share"
        ]
        == 1
    )
    assert cli.predict("m", [2, 9])["predictions"] == ["1", "-1"]


def test_a_tube_that_covers_everything(cli):
    result = train(cli, [0, 1, 2], [0.01, 0.02, 0.03], "--model svr")
    assert (result["model"]["n_support_vectors"], "covers every target" in result["warnings"][0]) == (0, True)
    assert cli.predict("m", [0, 7])["predictions"] == approx([0.02, 0.02])
    assert cli.json("explain m --point 1")["contributions"] == []


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("model", ["svc", "nu_svc --set model.nu=0.8"])
def test_probabilities_are_calibrated_and_pick_the_label(cli, model, classes):
    x, y = blobs(3, rows=1200, classes=classes, apart=1)
    train(cli, x[:600], y[:600], f"--model {model} --kernel linear --set model.probability=true")
    found = cli.predict("m", x[600:])
    p = np.array(found["probabilities"])
    assert p.sum(axis=1) == approx(1)
    assert found["predictions"] == [found["classes"][code] for code in p.argmax(axis=1)]
    # On Gaussian blobs, logistic regression is the true model.
    assert np.abs(p - LogisticRegression().fit(x[:600], y[:600]).predict_proba(x[600:])).mean() < 0.035


@pytest.mark.parametrize("labels", ["ab", "aabb", "aaaaaab", "aabbcc"])
def test_too_few_rows_to_calibrate_are_never_reversed(cli, labels):
    result = train(cli, range(len(labels)), labels, "--kernel linear --C 10 --set model.probability=true")
    assert "too few" in result["warnings"][0]
    first, last = cli.predict("m", [0, len(labels) - 1])["probabilities"]
    assert first[0] > last[0] >= 0


def test_coupling_recovers_consistent_probabilities():
    p = np.array([0.1, 0.2, 0.3, 0.4])
    first, second = np.triu_indices(4, 1)
    found = calibration.couple(np.log(p[second] / p[first])[None, :], np.tile([1.0, 0.0], (6, 1)), 4)
    assert found[0] == approx(p)


def test_ridge_matches_scikit_learn(cli):
    x, y = wavy(60)
    weights = np.linspace(0.5, 2, 60)
    train(cli, x, y, "--model ridge --gamma 0.3 --set model.lambda=0.2 --set model.intercept=false", weights)
    assert cli.predict("m", x)["predictions"] == approx(
        KernelRidge(0.2, kernel="rbf", gamma=0.3).fit(x, y, weights).predict(x)
    )
    assert train(cli, x, y, "--model ridge --kernel linear")["model"]["w"] == approx(Ridge().fit(x, y).coef_)
    x, y = blobs(0, classes=3)
    train(cli, x, np.array(list("abc"))[y], "--model ridge --kernel linear")
    np.testing.assert_allclose(
        cli.predict("m", x)["decision"], RidgeClassifier().fit(x, y).decision_function(x), atol=1e-9
    )


@pytest.mark.parametrize(
    "flags", ["--gamma 0.3", "--gamma 0.3 --set model.intercept=false", "--kernel sigmoid --gamma 0.3"]
)
def test_leave_one_out_equals_leaving_each_row_out(cli, flags):
    result = train(cli, *wavy(25), f"--model ridge --set model.lambda=0.1 --cv 25 {flags}")
    assert result["model"]["loo_mse"] == approx(result["metrics"]["cv"]["mse"])


def test_a_sweep_over_lambda_factors_each_fold_once(cli, monkeypatch):
    calls, eigen = [], dense.eigen
    monkeypatch.setattr(dense, "eigen", lambda matrix: calls.append(1) or eigen(matrix))
    monkeypatch.setattr(dense, "Cholesky", None)
    assert cli.json("sweep --dataset sine --model ridge --gamma 1 --cv 3 --shard 1/1")["n_computed"] == 9
    assert len(calls) == 3


def test_ridge_keeps_a_constant_and_survives_no_penalty(cli):
    train(cli, [0, 1], [100, 100], "--model ridge --gamma 1")
    assert cli.predict("m", [0, 9])["predictions"] == approx([100, 100])
    train(cli, [0, 1, 2, 3], [1, 3, 5, 7], "--model ridge --kernel linear --set model.lambda=0")
    assert cli.predict("m", [10])["predictions"] == approx([21], rel=1e-3)


def test_gp_matches_scikit_learn_plain_and_optimised(cli):
    x, y = wavy(80)
    result = train(cli, x, y, "--model gp --kernel '2 * rbf(length_scale=1.5)' --set model.noise=0.05")
    peer = GaussianProcessRegressor(2 * RBF(1.5), alpha=0.05, normalize_y=True, optimizer=None).fit(x, y)
    found = cli.predict("m", x + 0.3)
    np.testing.assert_allclose(
        [found["predictions"], found["std"]], peer.predict(x + 0.3, return_std=True), rtol=1e-7
    )
    assert result["model"]["log_marginal_likelihood"] == approx(peer.log_marginal_likelihood_value_)

    result = train(
        cli, x, y, "--model gp --kernel '1 * rbf(length_scale=[1, 1, 1])' --set model.optimize=true"
    )
    kernel = ConstantKernel() * RBF([1, 1, 1], (1e-6, 1e8)) + WhiteKernel(0.01)
    peer = GaussianProcessRegressor(kernel, normalize_y=True).fit(x, y)
    assert result["model"]["log_marginal_likelihood"] == approx(peer.log_marginal_likelihood_value_, abs=0.01)
    assert result["resolved"]["kernel"]["kernel"]["length_scale"][:2] == approx(
        peer.kernel_.k1.k2.length_scale[:2], rel=0.02
    )
    assert cli.predict("m", x)["predictions"] == approx(peer.predict(x), abs=0.01)


def test_gp_edge_cases(cli):
    result = train(cli, [1, 1], [2, 4], "--model gp --set model.noise=0")
    assert (0 < result["model"]["jitter"] <= 1e-6, "jitter" in result["warnings"][0]) == (True, True)
    found = cli.predict("m", [1])
    assert (found["predictions"], found["std"]) == (approx([3], abs=1e-4), approx([0], abs=1e-3))
    train(cli, [0, 1], [-500, 500], "--model gp --kernel 'rbf(length_scale=1)'")
    assert cli.predict("m", [50])["std"] == approx([500])
    train(cli, [0, 1, 2], [0.1] * 3, "--model gp")
    found = cli.predict("m", [50])
    assert (found["predictions"], found["std"]) == ([0.1], [1])


@pytest.mark.parametrize("optimize", [False, True])
def test_gp_on_the_co2_series(cli, public_data, optimize):
    lines = (public_data / "co2_mm_mlo.csv").read_text().splitlines()
    year, ppm = np.loadtxt([line for line in lines if line[:1].isdigit()], delimiter=",", usecols=(2, 3)).T
    later = (year >= 2010) & (year < 2015)
    cli.points(year[later], ppm[later], name="later.csv")
    flags = f"--model gp --kernel '{CO2_KERNEL}' --test later.csv"
    flags += f" --set model.noise=1e-4 --set model.optimize={optimize}"
    result = train(cli, year[year < 2010], ppm[year < 2010], flags)
    if optimize:
        assert result["model"]["log_marginal_likelihood"] >= 1770
    else:
        assert result["metrics"]["test"]["rmse"] == approx(1.65, abs=0.005)


@pytest.mark.parametrize(("flags", "least"), [("svr --C 100", 0.85), ("ridge --set model.lambda=0.1", 0.85)])
def test_regression_on_concrete(cli, public_data, flags, least):
    result = cli.json(
        f"train --dataset {public_data}/concrete_bom.csv --scale standard --cv 5 --model {flags}"
    )
    assert result["metrics"]["cv"]["r2"] > least


@pytest.mark.parametrize("rows", [50, 1300])
def test_pca_matches_scikit_learn_with_either_eigensolver(cli, rows):
    x = blobs(2, rows=rows)[0]
    result = train(cli, x, None, "--model pca --gamma 0.2 --set model.components=3")
    peer = KernelPCA(3, kernel="rbf", gamma=0.2).fit(x)
    assert result["model"]["eigenvalues"] == approx(peer.eigenvalues_)
    gram = rbf_kernel(x, gamma=0.2)
    assert result["model"]["explained_variance"] == approx(peer.eigenvalues_ / (rows - gram.sum() / rows))
    np.testing.assert_allclose(
        cli.predict("m", x[:9] + 1)["predictions"], peer.transform(x[:9] + 1), atol=1e-8
    )


def test_pca_edge_cases(cli):
    assert train(cli, [1, 2, 3], None, "--model pca --kernel linear")["model"]["eigenvalues"] == [
        approx(2),
        0,
    ]
    np.testing.assert_allclose(cli.predict("m", [1, 3])["predictions"], [[1, 0], [-1, 0]], atol=1e-12)
    found = train(cli, [1, 2, 3], None, "--model pca --kernel sigmoid --gamma 1")["model"]
    assert found["eigenvalues"] == approx([0.002024], abs=1e-6)
    assert found["negative_mass"] > 0.1


@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_matches_scikit_learn(cli, classes):
    x, y = blobs(4, rows=90, classes=classes, apart=1)
    train(
        cli, x, y, "--model logistic --kernel linear --C 30 --set model.tol=1e-8 --set model.class_weight.1=2"
    )
    peer = LogisticRegression(C=30, tol=1e-12, solver="newton-cg", class_weight={1: 2}).fit(x, y)
    np.testing.assert_allclose(cli.predict("m", x)["probabilities"], peer.predict_proba(x), atol=1e-6)


@pytest.mark.parametrize("labels", ["aaaaaaab", "abbbbbbb", "aaaabbbc", "abbbcccc"])
def test_logistic_in_a_fold_that_lacks_a_class(cli, labels):
    result = train(cli, range(8), labels, "--model logistic --C 100 --cv 3")
    assert result["metrics"]["cv"]["accuracy"] > 0.6
    assert np.isfinite(result["metrics"]["cv"]["log_loss"])


@pytest.mark.parametrize("model", ["ridge", "svr"])
def test_a_fit_lost_in_rounding_is_not_called_converged(cli, model):
    result = train(
        cli, 1.7e9 + 60 * np.arange(60), 2 * np.arange(60), f"--model {model} --kernel linear", code=3
    )
    assert (result["solver"]["status"], "--scale" in result["warnings"][-1]) == ("stalled", True)


def test_nu_svc_on_a_matrix_of_zeros(cli):
    assert (
        train(cli, [0] * 4, "aabb", "--model nu_svc --kernel linear", code=3)["solver"]["status"]
        == "not_separable"
    )


def test_a_target_whose_squares_overflow(cli):
    assert "the target is so large" in cli.error(f"train {cli.points([0, 1], [-1e200, 1e200])} --model gp")
