import mmap
import tracemalloc

import numpy as np
import pytest
from oracles import blobs
from pytest import approx
from scipy.sparse import random_array, save_npz
from sklearn.linear_model import Ridge

from kernelcli.datasets import DataSpec, load
from kernelcli.experiment import advice
from kernelcli.gram import factored
from kernelcli.gram.low_rank import Fourier, Nystrom
from kernelcli.gram.low_rank.base import BasisRows
from kernelcli.kernels import Kernel
from kernelcli.resources import Resources
from kernelcli.solvers.linear import least_squares

X, CLASSES = blobs(8, rows=90, columns=3, classes=3, apart=1.2)
VALUES = np.sin(X[:, 0]) + X[:, 1] / 3
MACHINES = [
    ("svc --set model.tol=1e-8", CLASSES),
    ("svc --set model.tol=1e-8 --set model.probability=true", CLASSES > 0),
    ("nu_svc --set model.tol=1e-8", CLASSES),
    ("svr --set model.tol=1e-8", VALUES),
    ("one_class --set model.tol=1e-8", None),
    ("logistic --set model.tol=1e-8", CLASSES),
    ("ridge", VALUES),
    ("ridge --set model.intercept=false --set model.task=classification", CLASSES),
    ("gp", VALUES),
    ("pca", None),
]


def features(approximation, kernel, x, seed=0):
    source = BasisRows(x, np.ones(len(x)), np.arange(1, len(x) + 1), seed)
    return approximation.basis(kernel, source, Resources(1, 10**11)).features(x)


@pytest.mark.parametrize("memory", ["2GB", "1MB"])
@pytest.mark.parametrize(("model", "y"), MACHINES, ids=[model for model, _ in MACHINES])
def test_nystrom_on_every_row_is_the_exact_machine(cli, monkeypatch, model, y, memory):
    if memory == "1MB":
        monkeypatch.setattr("kernelcli.experiment.plan._HELD_UP_TO_ROWS_EACH", 0)
    command = f"train {cli.points(X, y, 1 + np.arange(90) % 3)} --kernel 'rbf + 0.1 * linear' --model {model} --save m"
    exact, expected = cli.json(command), cli.predict("m", X[:9] + 0.3)
    low, found = (
        cli.json(f"{command} --set approximation=nystrom --memory {memory}"),
        cli.predict("m", X[:9] + 0.3),
    )
    assert low["approximation"]["relative_error"] < 1e-8
    for key in ("decision", "probabilities", "std"):
        if expected[key] is not None:
            np.testing.assert_allclose(found[key], expected[key], atol=1e-4)
    for key in ("log_marginal_likelihood", "eigenvalues", "explained_variance"):
        assert low["model"].get(key, 0) == approx(exact["model"].get(key, 0), rel=1e-6)


@pytest.mark.parametrize("approximation", ["{type: fourier, rank: 301}", "{rank: 30, landmarks: kmeans}"])
@pytest.mark.parametrize(("model", "y"), MACHINES, ids=[model for model, _ in MACHINES])
def test_approximate_models_save_explain_and_stay_near_the_exact(cli, model, y, approximation):
    command = f"train {cli.points(X, y)} --gamma 0.1 --model {model} --save m"
    cli.ok(command)
    expected = np.array(cli.predict("m", X)["decision"])
    assert "relative error" in cli.ok(f"{command} --set 'approximation={approximation}' --support-vectors 3")
    assert np.linalg.norm(cli.predict("m", X)["decision"] - expected) < 0.4 * np.linalg.norm(expected)
    found = cli.json("explain m --point 0,1,0")
    assert sum(term["contribution"] for term in found["contributions"]) + found["bias"] == approx(
        found["decision"]
    )


@pytest.mark.parametrize(
    "text",
    [
        "rbf(gamma=[0.1, 0.5, 1])",
        "laplacian(gamma=0.3)",
        "matern(nu=0.5)",
        "matern(nu=2.5, length_scale=2)",
        "rational_quadratic(alpha=0.7, length_scale=1.5)",
        "3 * rbf(gamma=0.2, columns=[2]) * matern + 0.5 * laplacian(gamma=1)",
    ],
)
def test_fourier_error_falls_as_one_over_the_root_of_the_rank(text):
    kernel, ranks = Kernel.from_tree(text), [50, 800, 12_800]

    def error(rank):
        maps = [features(Fourier(rank=rank), kernel, X[:40], seed) for seed in range(5)]
        return np.mean([np.linalg.norm(phi @ phi.T - kernel(X[:40])) for phi in maps])

    assert np.polyfit(np.log(ranks), np.log([error(rank) for rank in ranks]), 1)[0] == approx(-0.5, abs=0.07)


def test_a_hundred_fourier_features_solve_xor(cli):
    result = cli.json(
        "train --dataset xor --gamma 0.5 --set approximation=fourier --set approximation.rank=100"
    )
    assert result["metrics"]["train"]["accuracy"] == 1


def test_singular_landmarks_are_harmless():
    x, kernel = np.repeat(X[:10], 5, axis=0), Kernel.from_tree("poly")
    phi = features(Nystrom(rank=40), kernel, x)
    assert phi.shape[1] == 6
    np.testing.assert_allclose(phi @ phi.T, kernel(x), atol=1e-8)


def test_named_landmarks_and_the_reported_error(cli):
    flags = f"{cli.points(X, CLASSES)} --gamma 0.2 --set 'approximation.landmarks=[4, 9, 30]'"
    gram, rows = Kernel.from_tree("rbf(gamma=0.2)")(X), [3, 8, 29]
    error = np.linalg.norm(
        gram - gram[:, rows] @ np.linalg.solve(gram[np.ix_(rows, rows)], gram[rows])
    ) / np.linalg.norm(gram)
    for command in ("train", "gram"):
        found = cli.json(f"{command} {flags}")["approximation"]
        assert (found["relative_error"], found["bytes"], found["exact_bytes"]) == (
            approx(error),
            8 * 90 * 3,
            8 * 90**2,
        )
    assert {term["row"] for term in cli.json(f"explain {flags} --row 1")["contributions"]} == {4, 9, 30}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--kernel 'rbf + poly' --set approximation=fourier", "use nystrom"),
        ("--kernel sigmoid --set approximation=nystrom", "positive semi-definite"),
        ("--set approximation.landmarks=[999]", "none of these rows"),
        ("--set approximation=fourier --set approximation.rank=50000", "--memory"),
    ],
)
def test_refusals(cli, flags, words):
    assert words in cli.error(f"train --dataset iris {flags}")


def test_rank_can_be_swept(cli):
    swept = cli.json(
        "sweep --dataset checkerboard --set dataset.rows=600 --gamma 4 --C 10 --grid approximation.rank=3,100"
    )
    assert [cell["params"]["approximation"]["rank"] for cell in swept["cells"]] == [100, 3]


def test_gp_tunes_on_a_sample_before_approximating(cli):
    command = "train --dataset sine --set dataset.rows=150 --model gp --set model.optimize=true"
    exact, low = cli.json(command), cli.json(f"{command} --set approximation.rank=30")
    assert low["resolved"]["kernel"] == exact["resolved"]["kernel"]
    assert low["model"]["log_marginal_likelihood"] == approx(
        exact["model"]["log_marginal_likelihood"], rel=1e-4
    )


def test_conjugate_gradients_and_normal_equations_agree_with_scikit_learn(cli, monkeypatch):
    x, y = blobs(0, rows=4000, columns=2)
    phi = features(Fourier(rank=40), Kernel.from_tree("rbf(gamma=0.5)"), x)
    command = f"train {cli.points(x, y)} --model ridge --gamma 0.5 --save m"
    command += " --set 'approximation={type: fourier, rank: 40}'"
    steps = []
    for usual in (1000, 0):
        monkeypatch.setattr(least_squares, "_USUAL_STEPS", usual)
        steps.append(cli.json(command)["solver"]["iterations"])
        assert cli.predict("m", x[:50])["predictions"] == approx(
            Ridge().fit(phi, y).predict(phi[:50]), abs=1e-4
        )
    assert steps[0] < steps[1]


@pytest.mark.parametrize(
    "model",
    ["svc --C 10 --verify", "svr --verify", "ridge --set model.task=classification", "logistic --C 10"],
)
def test_the_features_are_never_held_whole(cli, model):
    command = (
        f"train --dataset checkerboard --gamma 2 --set approximation.rank=120 --memory 8MB --model {model}"
    )
    cli.json(f"{command} --set dataset.rows=3000")  # Imports what it needs.
    tracemalloc.start()
    result = cli.json(f"{command} --set dataset.rows=40000")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < result["approximation"]["bytes"] * 0.6
    assert result["solver"]["kkt_violation"] <= 2e-3
    assert result["metrics"]["train"].get("accuracy", 1) > 0.93


def test_a_large_npy_file_is_mapped_and_not_read(tmp_path):
    np.save(tmp_path / "x.npy", blobs(0, rows=50_000)[0])
    holder = load(DataSpec(train=str(tmp_path / "x.npy")), "unlabelled").train.x
    while isinstance(holder, np.ndarray):
        holder = holder.base
    assert isinstance(holder, mmap.mmap)


def test_a_long_exact_fit_names_the_option_but_stays_exact(cli, monkeypatch):
    monkeypatch.setattr(advice, "_LONG_ROWS", 100)
    result = cli.json("train --dataset moons")
    assert ("approximation: nystrom" in result["warnings"][0], "approximation" in result) == (True, False)


@pytest.mark.parametrize(
    "model",
    [
        "svc --C 0.01",
        "svc --C 30",
        "svr --C 0.5",
        "nu_svc --set model.nu=0.9",
        "svc --C 1 --set model.class_weight=balanced",
    ],
)
def test_the_linear_primal_path_reaches_the_objective_of_smo(cli, monkeypatch, model):
    x, y = blobs(5, rows=2400, columns=6, apart=0.7)
    data = cli.points(x + 3, x[:, 0] + y if "svr" in model else y)
    command = f"train {data} --kernel linear --verify --model {model}"
    primal = cli.json(command)
    monkeypatch.setattr(factored, "_FROM_ROWS", 10**9)
    dual = cli.json(command)
    assert primal["solver"]["objective"] == approx(dual["solver"]["objective"], rel=1e-4)
    assert primal["solver"]["kkt_violation"] <= 2e-3
    assert primal["metrics"]["train"] == approx(dual["metrics"]["train"], abs=5e-3)


def test_the_primal_path_on_wide_sparse_rows(cli):
    random = np.random.default_rng(0)
    x = random_array((10_000, 5000), density=0.002, rng=random, format="csr")
    y = (x @ random.normal(size=5000) + random.normal(0, 0.3, 10_000) > 0).astype(int)
    save_npz("x.npz", x)
    np.save("y.npy", y)
    result = cli.json("train --dataset x.npz --set dataset.labels=y.npy --kernel linear --C 0.3 --verify")
    w = np.array(result["model"]["w"])
    primal = w @ w / 2 + 0.3 * np.maximum(0, 1 - (2 * y - 1) * (x @ w + result["model"]["bias"])).sum()
    assert result["solver"]["objective"] == approx(primal, rel=1e-4)
