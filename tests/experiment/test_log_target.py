"""A log target must act as a model of a file of logarithms does, with its predictions converted back."""

import csv
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy.stats import lognorm

import kernelcli

LOG = "--dataset prices.csv --set dataset.target_transform=log"


def write(name, x, y):
    lines = [",".join(map(repr, row)) for row in np.column_stack([x, y]).tolist()]
    header = [f"x{at}" for at in range(x.shape[1])]
    Path(name).write_text("\n".join([",".join([*header, "price"]), *lines]) + "\n")


@pytest.fixture
def prices(cli):
    random = np.random.default_rng(0)
    x = random.normal(size=(80, 3)) * [1, 30, 1]
    y = 2 * np.exp(x[:, 0] + np.sin(x[:, 1] / 30) + random.normal(0, 0.2, 80))
    write("prices.csv", x, y)
    write("logs.csv", x, np.log(y))
    return y


def column(path, name):
    return np.array(
        [float(row[name] or "nan") for row in csv.DictReader(Path(path).read_text().splitlines())]
    )


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--model gp",
        "--model ridge --kernel rbf(gamma=learn)",
        "--model ridge --set approximation=nystrom",
    ],
)
def test_a_saved_model_and_its_intervals_are_those_of_the_logarithms(cli, prices, flags):
    cli.ok(f"train {LOG} {flags} --cv 4 --save log.model")
    cli.ok(f"train --dataset logs.csv {flags} --cv 4 --save plain.model")
    found = kernelcli.load("log.model").predict("prices.csv", interval=0.8)
    plain = kernelcli.load("plain.model").predict("logs.csv", interval=0.8)
    for name in ("values", "lower", "upper"):
        assert getattr(found, name) == approx(np.exp(getattr(plain, name)), rel=1e-9)
    assert found.metrics["mae"] == approx(np.abs(found.values - prices).mean())
    if "gp" in flags:
        assert found.std == approx(lognorm(plain.std, scale=found.values).std())
    assert json.loads(zipfile.ZipFile("log.model").read("model.json"))["version"] == 4


@pytest.mark.parametrize(
    "flags", ["", "--model gp", "--set cv.type=forward", "--model gp --set cv.type=forward"]
)
def test_held_out_rows_are_scored_in_the_targets_units(cli, prices, flags):
    flags += " --cv 4 --interval 0.8"
    found = cli.json(f"train {LOG} {flags} --out-of-fold log.csv")["metrics"]
    plain = cli.json(f"train --dataset logs.csv {flags} --out-of-fold plain.csv")["metrics"]
    for name in ("prediction", "target", "lower", "upper"):
        assert column("log.csv", name) == approx(np.exp(column("plain.csv", name)), nan_ok=True)
    assert found["cv"]["mae"] == approx(
        np.abs(column("log.csv", "prediction") - column("log.csv", "target")).mean()
    )
    assert found["cv"]["coverage"] == plain["cv"]["coverage"]
    assert found["baseline_cv"] == cli.json(f"train --dataset prices.csv {flags}")["metrics"]["baseline_cv"]


@pytest.mark.parametrize("flags", ["", "--model gp", "--model ridge --kernel rbf(gamma=learn)"])
def test_a_sweep_ranks_trials_with_and_without_it_as_train_scores_them(cli, prices, flags):
    flags += " --cv 4 --metric mae"
    grid = "--grid dataset.target_transform=none,log"
    trials = cli.json(f"sweep --dataset prices.csv {flags} {grid}")["cells"]
    assert [trial["params"]["dataset"]["target_transform"] for trial in trials] == ["log", "none"]
    for trial, data in zip(trials, [LOG, "--dataset prices.csv"], strict=True):
        assert trial["score"] == approx(cli.json(f"train {data} {flags}")["metrics"]["cv"]["mae"], rel=1e-3)


def test_a_nested_search_can_choose_it(cli, prices):
    flags = "--model ridge --kernel rbf --cv 5 --metric mae"
    fixed, _ = cli.json(f"compare {LOG} {flags} --grid model.lambda=0.1")["results"]
    flags += " --grid model.lambda=0.1 --grid dataset.target_transform=none,log"
    tuned, _ = cli.json(f"compare --dataset prices.csv {flags}")["results"]
    nested = cli.json(f"sweep --dataset prices.csv {flags} --set sweep.nested=5")["nested"]
    assert tuned["score"] == approx(fixed["score"]) == nested["score"]


def test_the_default_grid_is_scaled_to_the_logarithms(cli, prices):
    def costs(data):
        return {
            trial["params"]["model"]["C"]
            for trial in cli.json(f"sweep {data} --kernel linear --cv 2 --set sweep.samples=2")["cells"]
        }

    assert costs(LOG) == costs("--dataset logs.csv")


def test_a_journal_tells_log_from_none_and_none_from_nothing(cli, prices):
    sweep = "sweep --dataset prices.csv --grid model.C=1 --set model.epsilon=0.1 --set model.tol=0.01 --journal j.jsonl"
    sizes = []
    for more in ("", "--set dataset.target_transform=none", "--set dataset.target_transform=log"):
        cli.ok(f"{sweep} {more}")
        sizes.append(len({json.loads(line).get("key") for line in Path("j.jsonl").read_text().splitlines()}))
    assert sizes[0] == sizes[1] == sizes[2] - 1
    assert "target_transform" in cli.ok("report j.jsonl")


def test_the_leave_one_out_error_is_in_the_targets_units(cli, prices):
    flags = f"{LOG} --model ridge --scale none --gamma 0.01"
    found = cli.json(f"train {flags} --cv 80")
    assert found["model"]["loo_mse"] == approx(found["metrics"]["cv"]["mse"])


def test_explain_sums_the_logarithm(cli, prices):
    cli.ok(f"train {LOG} --save log.model")
    found = cli.json("explain log.model --point 1,2,3")
    assert found["prediction"] == approx(np.exp(found["decision"]))
    assert {term["label"] for term in found["contributions"]} <= set(prices)
    assert "Predicts  exp(" in cli.ok("explain log.model --point 1,2,3")
    assert cli.json("info log.model")["target_transform"] == "log"
    assert "would predict the target's logarithm" in cli("convert log.model log.libsvm").err


@pytest.mark.parametrize("width", [3, 60])
def test_importance_is_in_the_targets_units(cli, width):
    x = np.random.default_rng(0).normal(size=(50, width))
    write("prices.csv", x, 1000 * np.exp(x[:, 0]))
    cli.ok(f"train {LOG} --save log.model")
    expected = cli.json("predict log.model prices.csv")["metrics"]["mae"]
    assert cli.json("importance log.model prices.csv --metric mae")["score"] == approx(expected)


def test_gram_aligns_the_kernel_with_the_logarithms(cli, prices):
    assert cli.json(f"gram {LOG} --target price")["alignment"] == approx(
        cli.json("gram --dataset logs.csv --target price")["alignment"]
    )


def test_a_wild_extrapolation_stays_finite(cli, prices):
    cli.ok(f"train {LOG} --model gp --kernel linear --save log.model")
    with pytest.warns(UserWarning, match="far outside"):
        found = kernelcli.load("log.model").predict([[1e6, 0, 0], [-1e6, 0, 0]], interval=0.9)
    assert np.isfinite([found.values, found.std, found.upper]).all()
    assert (found.lower > 0).all()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --dataset zero.csv", "the target 'price' is 0 in row 3, and is not above 0 in 1 more"),
        ("sweep --dataset zero.csv", "the target 'price' is 0 in row 3"),
        ("train --dataset iris", "the target 'species' is read as classes"),
        ("train --dataset zero.csv --model pca", "pca does not predict a target"),
    ],
)
def test_targets_without_a_logarithm_are_refused(cli, command, message):
    write("zero.csv", np.arange(30.0)[:, None] % 7, np.r_[1.5, 2.5, 0, -1, np.arange(26) + 3.5])
    ran = cli(f"{command} --set dataset.target_transform=log")
    assert ran.code == 2
    assert message in " ".join(ran.err.split())


def test_the_plotted_tube_is_a_ratio_around_the_prediction(cli):
    x = np.linspace(0, 3, 30)[:, None]
    write("prices.csv", x, np.exp(2 * x[:, 0]))
    settings = {"dataset": {"train": "prices.csv", "target_transform": "log"}, "model": {"epsilon": 0.5}}
    axes = kernelcli.train(settings).plot().axes[0]
    [tube] = [one for one in axes.collections if "Poly" in type(one).__name__]
    heights = tube.get_paths()[0].vertices[:, 1]
    predicted = axes.lines[0].get_ydata()
    assert [heights.min(), heights.max()] == approx(
        [predicted.min() / np.e**0.5, predicted.max() * np.e**0.5]
    )
