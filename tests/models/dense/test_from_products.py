"""The dense models when they work from products, against scikit-learn, naive formulas and their own factorisations."""

import time
import tracemalloc

import numpy as np
import pytest
from oracles import blobs, wavy
from plans import force_plan
from pytest import approx
from sklearn.decomposition import KernelPCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import pairwise_kernels

from kernelcli import estimators
from kernelcli.matrices import products
from kernelcli.matrices.products import GramProducts
from kernelcli.models.dense import gp, ridge
from kernelcli.solvers.linear import kernel_ridge, pivoted, vecchia
from kernelcli.solvers.linear.pivoted import PivotedCholesky

X, Y = wavy(300)
NEW = X[:20] + 0.1
WEIGHTS = np.random.default_rng(0).lognormal(size=len(X))
RIDGE = "--model ridge --kernel laplacian --gamma 0.3 --set model.lambda=0.05"


@pytest.fixture
def from_products(monkeypatch):
    force_plan(monkeypatch, dense="products")
    monkeypatch.setattr(products, "_SIDE", 70)
    monkeypatch.setattr(pivoted, "_PIVOTS_AT_ONCE", 10)


def peak_bytes(cli, line):
    cli.ok(line)  # This loads the modules.
    tracemalloc.start()
    try:
        cli.ok(line)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def steps_of(estimator):
    return estimator._model.fit.parts[0].solver.iterations


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "linear", "sigmoid", "precomputed"])
@pytest.mark.parametrize("outputs", [1, 5])
@pytest.mark.filterwarnings("ignore:.*(semi-definite|Singular matrix)")
def test_ridge_matches_scikit_learn(from_products, kernel, outputs):
    x, new = np.vstack([X[:250], X[:50]]), NEW  # Some rows are there twice.
    if kernel == "precomputed":
        x, new = pairwise_kernels(x, metric="rbf"), pairwise_kernels(new, x, metric="rbf")
    y = np.column_stack([Y, 1e-6 * Y**2, 0 * Y, 1e6 + Y, X[:, 0]])[:, :outputs]
    settings = {"alpha": 0.05, "kernel": kernel} | ({"gamma": 0.02} if kernel == "sigmoid" else {})
    own = estimators.KernelRidge(**settings).fit(x, y, WEIGHTS)
    expected = KernelRidge(**settings).fit(x, y, WEIGHTS).predict(new)
    assert steps_of(own) > 0
    assert (np.abs(own.predict(new) - expected) <= 1e-6 * np.abs(expected).max(axis=0)).all()


def test_the_intercept_solves_the_bordered_system(cli, from_products):
    found = cli.train(X, Y + 100, RIDGE, WEIGHTS)
    matrix = pairwise_kernels(X, metric="laplacian", gamma=0.3) + np.diag(0.05 / WEIGHTS)
    ones = np.ones((len(X), 1))
    *a, bias = np.linalg.solve(np.block([[matrix, ones], [ones.T, 0]]), np.append(Y + 100, 0))
    expected = pairwise_kernels(NEW, X, metric="laplacian", gamma=0.3) @ a + bias
    assert cli.predict("m", NEW)["predictions"] == approx(expected, abs=1e-6)
    assert 0 < found["solver"]["kkt_violation"] <= 1e-8
    assert "loo_mse" not in found["model"]
    assert "the leave-one-out error is left out" in found["warnings"][0]


@pytest.mark.parametrize(
    "line",
    [
        "train --dataset iris --model ridge --cv 3",
        "train --dataset sine --model gp --set model.noise=0.1 --cv 3",
        "train --dataset iris --model logistic --set model.tol=1e-6 --set model.C=50 --cv 3",
        "train --dataset moons --model logistic --set model.tol=1e-6 --set model.class_weight=balanced",
        "train --dataset s.csv --model ridge --kernel subsequence --cv 3",
        "train --dataset s.csv --model ridge --kernel spectrum",
        "train --dataset iris --model ridge --kernel 'linear(columns=[1, 2])'",
    ],
)
def test_products_score_as_a_factorisation_does(cli, monkeypatch, tmp_path, line):
    random = np.random.default_rng(0)
    texts = ["".join(random.choice(list("ACGT"), 30)) for _ in range(60)]
    (tmp_path / "s.csv").write_text(
        "seq,y\n" + "".join(f"{s},{s.count('A') + s.count('CG') / 7}\n" for s in texts)
    )
    expected = cli.json(line)["metrics"]
    force_plan(monkeypatch, dense="products")
    found = cli.json(line)
    assert found["solver"]["iterations"] > 0
    for split, metrics in expected.items():
        assert found["metrics"][split] == approx(metrics, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("flags", ["--model ridge", "--model gp", "--model pca"])
def test_rows_and_targets_that_are_all_alike(cli, from_products, flags):
    cli.train(np.ones((40, 2)), np.full(40, 7.5), f"{flags} --gamma 1")
    assert np.array(cli.predict("m", [[1, 1]])["decision"]) == approx(0 if "pca" in flags else 7.5)


def test_a_large_mean_does_not_loosen_the_tolerance(from_products):
    own, peer = (kind(kernel="laplacian").fit(X, Y + 1e6) for kind in (estimators.KernelRidge, KernelRidge))
    assert own.predict(NEW) - peer.predict(NEW) == approx(0, abs=1e-6)


@pytest.mark.parametrize("model", ["ridge --set model.lambda=0", "gp --set model.noise=0"])
def test_a_system_without_a_solution_does_not_converge(cli, from_products, model):
    flags = f"--model {model} --kernel linear --set model.max_iterations=50"
    assert cli.train(X, Y, flags, code=3)["solver"]["kkt_violation"] > 0.01


def test_the_verdict_comes_from_a_true_residual(cli, from_products, monkeypatch):
    """Products that are off at random leave the recurrence converging, while the true residual stays large."""
    random, times = np.random.default_rng(0), GramProducts.times
    monkeypatch.setattr(GramProducts, "times", lambda *given: times(*given) * (1 + 1e-5 * random.normal()))
    solver = cli.train(X, Y, RIDGE, code=3)["solver"]
    assert (solver["status"], solver["kkt_violation"] > 1e-8) == ("stalled", True)


def test_a_tiny_penalty_converges_as_far_as_float64_can_tell(cli, from_products):
    found = cli.train(X, Y, "--model ridge --kernel linear --set model.lambda=1e-9")
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), Y)[0]
    assert found["model"]["w"] == approx(expected[:-1], abs=1e-3)


@pytest.mark.parametrize("model", ["ridge --set model.lambda=0.01", "gp --set model.optimize=true"])
def test_too_few_steps_are_reported(cli, from_products, model):
    found = cli.train(X, Y, f"--model {model} --kernel laplacian --set model.max_iterations=2", code=3)
    assert (found["solver"]["status"], found["solver"]["iterations"]) == ("max_iterations", 2)
    assert any("raise model.max_iterations, or raise " in warning for warning in found["warnings"])


@pytest.mark.parametrize("model", ["ridge", "gp --set model.noise=1", "logistic"])
def test_a_fit_that_runs_out_of_time_keeps_its_steps(cli, from_products, monkeypatch, model):
    calls, times = [], GramProducts.times
    monkeypatch.setattr(GramProducts, "times", lambda *given: calls.append(1) or times(*given))
    monkeypatch.setattr(time, "monotonic", lambda: len(calls))  # Each product takes a second.
    y = np.median(Y) < Y if "logistic" in model else Y + 100
    flags = f"--model {model} --kernel laplacian --set model.max_seconds=6"
    found = cli.train(X, y, flags, code=3)
    assert (found["solver"]["status"], len(calls) <= 8) == ("max_seconds", True)
    scores = found["metrics"]["train"]
    assert scores.get("r2", scores.get("accuracy")) > 0.7


def test_the_preconditioner_leaves_time_for_steps(cli, from_products, monkeypatch):
    calls, add = [], PivotedCholesky._add_pivots
    monkeypatch.setattr(PivotedCholesky, "_add_pivots", lambda *given: calls.append(1) or add(*given))
    monkeypatch.setattr(time, "monotonic", lambda: len(calls))  # Each block of pivots takes a second.
    cli.train(X, Y, RIDGE)
    assert len(calls) > 4
    assert cli.train(X, Y, f"{RIDGE} --set model.max_seconds=3")["solver"]["status"] == "converged"


def test_a_gp_without_time_to_optimise_is_its_prior(cli):
    cli.train(X, Y, "--model gp --set model.optimize=true --set model.max_seconds=1e-9", code=3)
    found = cli.json("predict m points.csv --interval 0.9")
    assert (found["predictions"], found["std"]) == (approx([Y.mean()] * 300), approx([Y.std()] * 300))


def test_verify_gives_the_residual_of_a_factorisation(cli):
    assert cli.train(X, Y, RIDGE)["solver"]["kkt_violation"] is None
    assert 0 < cli.train(X, Y, f"{RIDGE} --verify")["solver"]["kkt_violation"] < 1e-12


@pytest.mark.parametrize(
    ("factoring_cost", "expected_steps", "most_products", "is_factored"),
    [(1e12, None, 99, False), (1e5, None, 0, True), (2e7, 1.0, 8, True)],
    ids=["products are quicker", "the preconditioner shows that they are not", "the first steps show it"],
)
def test_the_quicker_solver_finishes(monkeypatch, factoring_cost, expected_steps, most_products, is_factored):
    force_plan(monkeypatch, dense="quicker")
    calls, times = [], GramProducts.times
    monkeypatch.setattr(GramProducts, "times", lambda *given: calls.append(1) or times(*given))
    monkeypatch.setattr(products, "_SIDE", 70)
    for module in (pivoted, kernel_ridge):
        monkeypatch.setattr(module, "factoring_cost", lambda rows: factoring_cost)
    if expected_steps:
        monkeypatch.setattr(PivotedCholesky, "expected_steps", lambda *_: np.array(expected_steps))
    settings = {"alpha": 0.001, "kernel": "laplacian"}
    own = estimators.KernelRidge(**settings).fit(X, Y)
    assert (steps_of(own) == 0, len(calls) <= most_products) == (is_factored, True)
    assert own.predict(NEW) == approx(KernelRidge(**settings).fit(X, Y).predict(NEW), abs=1e-6)


@pytest.mark.parametrize(("model", "figure"), [("ridge", "loo_mse"), ("gp", "log_marginal_likelihood")])
def test_what_needs_the_inverse_stays_exact_while_the_matrix_fits(cli, monkeypatch, model, figure):
    expected = cli.train(X, Y, f"--model {model}")["model"][figure]
    force_plan(monkeypatch, dense="quicker")
    monkeypatch.setattr(pivoted, "factoring_cost", lambda rows: 1e12)
    assert cli.train(X, Y, f"--model {model}")["model"][figure] == expected


@pytest.mark.parametrize(
    "command", ["train --cv 3", "sweep --grid model.lambda=1,2", "importance --cv 3", "explain --row 1"]
)
def test_only_a_fit_that_is_reported_wants_the_leave_one_out_error(cli, monkeypatch, command):
    monkeypatch.setattr(ridge, "LOO_UP_TO_ROWS", 600 if "explain" in command else 599)
    found = cli.json(f"{command} {cli.points(*wavy(600))} --model ridge --memory 1MB")
    assert not any("leave-one-out" in warning for warning in found["warnings"])


def test_a_gps_folds_stay_exact_for_intervals(cli, monkeypatch):
    line = f"train {cli.points(X, Y)} --model gp --set model.noise=0.1 --cv 3 --interval 0.9"
    expected = cli.json(line)["metrics"]["cv"]
    force_plan(monkeypatch, dense="quicker")
    monkeypatch.setattr(gp, "_NEIGHBOURS", 5)
    for module in (pivoted, kernel_ridge):
        monkeypatch.setattr(module, "factoring_cost", lambda rows: 1e12)
    assert cli.json(line)["metrics"]["cv"] == expected


@pytest.mark.parametrize(("neighbours", "most_ratio"), [(300, 1 + 1e-6), (60, 2)])
def test_a_gps_mean_is_exact_and_its_std_is_a_bound(cli, from_products, monkeypatch, neighbours, most_ratio):
    monkeypatch.setattr(gp, "_NEIGHBOURS", neighbours)
    flags = "--model gp --gamma 0.5 --set model.noise=0.1"
    model = cli.train(X, Y, flags, WEIGHTS)["model"]
    assert (model["log_marginal_likelihood"], model["std_neighbours"]) == (None, neighbours)
    found = cli.predict("m", NEW)
    centre = np.average(Y, weights=WEIGHTS)
    peer = GaussianProcessRegressor(RBF(1.0), alpha=0.1 / WEIGHTS, optimizer=None).fit(X, Y - centre)
    mean, std = peer.predict(NEW, return_std=True)
    ratios = found["std"] / (std * np.average((Y - centre) ** 2, weights=WEIGHTS) ** 0.5)
    assert found["predictions"] == approx(mean + centre, abs=1e-6)
    assert 1 - 1e-6 <= ratios.min() <= ratios.max() <= most_ratio
    assert "each std is an upper bound" in found["warnings"][0]
    assert "no log likelihood" in " ".join(cli.ok(f"train --dataset points.csv {flags}").split())


def test_a_gps_intervals_are_widened_as_an_exact_ones_are(cli, monkeypatch):
    def intervals():
        cli.train(X[:100], Y[:100], "--model gp --gamma 0.5 --set model.noise=0.0001")
        return cli.json("predict m points.csv --interval 0.9")

    expected = intervals()
    force_plan(monkeypatch, dense="products")
    found = intervals()
    assert any("widened" in warning for warning in found["warnings"])
    assert found["upper"] == approx(expected["upper"], abs=1e-4)


@pytest.mark.parametrize("model", ["gp --set model.noise=0.01", "logistic"])
def test_an_indefinite_matrix_is_refused(cli, from_products, model):
    matrix = np.tanh(X[:60] @ X[:60].T) + np.eye(60)
    flags = cli.points(matrix, X[:60, 0] > 0 if model == "logistic" else Y[:60])
    assert "positive semi-definite" in cli.error(f"train {flags} --kernel precomputed --model {model}")


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_pca_matches_scikit_learn(from_products, kernel):
    count = X.shape[1] + 1  # The linear kernel's last component has no variance.
    own, peer = (kind(count, kernel=kernel).fit(X) for kind in (estimators.KernelPCA, KernelPCA))
    assert own.eigenvalues_ == approx(peer.eigenvalues_, abs=1e-8)
    assert np.abs(own.transform(NEW)) == approx(np.abs(peer.transform(NEW)), abs=1e-6)


def test_weighted_pca_is_the_same_from_products(cli, monkeypatch):
    def projections():
        return cli.train(X, Y, "--model pca", WEIGHTS)["model"], np.array(cli.predict("m", NEW)["decision"])

    model, expected = projections()
    force_plan(monkeypatch, dense="products")
    found_model, found = projections()
    assert found == approx(expected)
    assert found_model["explained_variance"] == approx(model["explained_variance"])


@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_matches_scikit_learn_on_the_matrixs_root(from_products, classes):
    x, y = blobs(0, rows=200, classes=classes)
    values, vectors = np.linalg.eigh(pairwise_kernels(x, metric="laplacian", gamma=0.5))
    root = vectors * np.sqrt(values)
    expected = LogisticRegression(C=30, tol=1e-10, max_iter=5000).fit(root, y).predict_proba(root)
    own = estimators.KernelLogistic(C=30, kernel="laplacian", gamma=0.5, tol=1e-6).fit(x, y)
    assert own.predict_proba(x) == approx(expected, abs=1e-5)


@pytest.mark.parametrize("model", ["ridge", "gp --set model.noise=0.1", "pca", "logistic"])
def test_a_matrix_that_does_not_fit_is_never_held(cli, model):
    x, y = wavy(1500)
    line = f"train {cli.points(x, y > y.mean() if model == 'logistic' else y)} --model {model} --memory 4MB --threads 2"
    assert peak_bytes(cli, line) < 5e6  # The matrix has 18 MB.


def test_a_gps_intervals_hold_one_matrix_if_two_do_not_fit(cli):
    x, y = wavy(1000)
    cli.train(x, y, "--model gp --set model.noise=0.1")
    assert peak_bytes(cli, "predict m points.csv --interval 0.9 --memory 12MB") < 12e6  # The matrix has 8 MB.


def test_optimize_takes_a_sample_if_it_must(cli, monkeypatch):
    monkeypatch.setattr("kernelcli.learning.model_optimize.LIKELIHOOD_ROWS", 100)
    found = cli.train(X, Y, "--model gp --set model.optimize=true --memory 1MB")
    assert "model.optimize uses a sample of 100 rows" in found["warnings"][0]
    assert found["model"]["log_marginal_likelihood"] is not None  # One matrix still fits.


def test_pca_refuses_only_components_that_do_not_fit(cli):
    line = f"train {cli.points(X, Y)} --model pca --memory 1MB --set model.components="
    assert len(cli.json(f"{line}40")["model"]["eigenvalues"]) == 40
    assert "lower model.components" in cli.error(f"{line}all")


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_a_rough_kernel_with_little_penalty_takes_few_steps(from_products, monkeypatch, weights):
    monkeypatch.setattr(vecchia, "RANK", 30)
    monkeypatch.setattr(vecchia, "_NEIGHBOURS", 20)
    monkeypatch.setattr(pivoted, "_HOPELESS_STEPS", 10)
    # This stands for a memory that holds a factor of only a small rank.
    grow = PivotedCholesky.grow
    monkeypatch.setattr(
        PivotedCholesky, "grow", lambda *given, **named: grow(*given, **named, most_share=1e-4)
    )
    settings = {"alpha": 1e-3, "kernel": "laplacian", "gamma": 0.5}
    expected = KernelRidge(**settings).fit(X, Y, weights).predict(NEW)
    sparse = estimators.KernelRidge(**settings).fit(X, Y, weights)
    monkeypatch.setattr(pivoted, "_HOPELESS_STEPS", np.inf)
    low_rank = estimators.KernelRidge(**settings).fit(X, Y, weights)
    assert sparse.predict(NEW) == approx(expected, abs=1e-6)
    assert steps_of(sparse) < steps_of(low_rank) / 2
