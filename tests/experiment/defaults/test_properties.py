"""What holds of the defaults on any table."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from pytest import approx

import kernelcli


def random_table(seed, rows=80):
    """Columns in very different units, with a category and missing values. Odd seeds have unequal classes."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(3, rows))
    signal = x[0] + x[1] * x[2] + random.normal(0, 0.3, rows)
    return {
        "u": x[0] * 1000,
        "v": np.where(random.random(rows) < 0.1, np.nan, x[1]),
        "w": x[2] / 100,
        "hue": random.choice(["red", "blue", None], rows),
        "y": np.where(signal > np.quantile(signal, 0.87), "bad", "good") if seed % 2 else signal,
    }


def scores(result):
    name = "roc_auc" if result["dataset"]["classes"] else "r2"
    return [result["metrics"][split][name] for split in ("train", "test", "cv")]


FLAGS = "--cv 3 --set dataset.test_size=0.25"


@pytest.mark.parametrize("seed", range(10))
def test_the_result_does_not_depend_on_units(cli, write, seed):
    table = random_table(seed)
    first = cli.json(f"train {write(**table)} {FLAGS}")
    random = np.random.default_rng([seed, 1])
    for name in ("u", "v", "w") if seed % 2 else ("u", "v", "w", "y"):
        unit = 10 ** random.uniform(*((2, 6) if name == "u" else (-8, 8)))
        table[name] = (table[name] + random.uniform(-50, 50) * np.nanstd(table[name])) * unit
    assert scores(cli.json(f"train {write(**table)} {FLAGS}")) == approx(
        scores(first), abs=1e-3
    )  # The solver's tolerance.


@pytest.mark.parametrize("seed", range(6))
def test_every_written_config_gives_the_result_again(cli, write, seed):
    data = write(**random_table(seed))
    first = cli.json(f"train {data} {FLAGS} --save m")
    Path("c.yaml").write_text(json.dumps(first["config"]))
    assert first["dataset"]["guesses"].pop("target") == first["config"]["dataset"]["target"]
    assert {**cli.json("train c.yaml"), "seconds": 0} == {**first, "seconds": 0}
    assert "Chosen" not in cli.ok("train c.yaml")
    stored = cli.json("info m")["config"]
    assert stored == first["config"] | {"dataset": first["config"]["dataset"] | {"train": "t.csv"}}
    assert (
        kernelcli.train({"dataset": {"train": "t.csv", "test_size": 0.25}, "cv": 3}).metrics
        == first["metrics"]
    )

    starter = yaml.safe_load(cli.ok("init t.csv --set dataset.test_size=0.25"))
    starter["model"].pop("class_weight", None)
    Path("c.yaml").write_text(json.dumps(starter | {"cv": 3}))
    assert cli.json("train c.yaml")["metrics"] == first["metrics"]

    swept = cli.json(f"sweep {data} {FLAGS} --grid kernel.gamma=0.1,1 --out best.yaml")
    assert cli.json("train best.yaml")["metrics"]["test"] == swept["metrics"]["test"]
    Path("c.yaml").write_text(json.dumps(swept["config"]))
    assert cli.json("sweep c.yaml --grid kernel.gamma=0.1,1")["best_config"] == swept["best_config"]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "held_out", ["--test new.csv", "--set dataset.test_size=0.5 --set dataset.split=last"]
)
def test_no_choice_reads_the_test_rows(cli, write, seed, held_out):
    random = np.random.default_rng(seed)
    u, v, y = random.normal(size=(3, 120))
    y = np.where(y > 0, "bad", "good") if seed else y
    found = []
    for _ in range(2):
        write("new.csv", u=u[60:], v=v[60:], y=y[60:])
        rows = slice(60 if "--test" in held_out else None)
        result = cli.json(f"train {write(u=u[rows], v=v[rows], y=y[rows])} {held_out}")
        del result["config"]["dataset"]["hash"]
        found.append((result["config"], result["model"], result["dataset"]["n_features"]))
        u[60:] *= 1e4
        v[60::3] = np.nan
        y[60:] = "good" if seed else y[60:] * 1e3
    assert found[0] == found[1]


def test_scaling_and_indicators_are_fitted_inside_each_fold(cli, write):
    """A fold must score as a model that never met its rows does, even where they hold the only missing value."""
    table = random_table(0)
    table["w"][0] = np.nan
    table["u"][0] *= 100
    whole = cli.json(f"train {write(**table)} --cv 3 --out-of-fold o.csv --set model.tol=1e-9")
    held = np.genfromtxt("o.csv", delimiter=",", names=True)
    is_held = held["fold"] == held["fold"][0]
    write("new.csv", **{name: column[is_held] for name, column in table.items()})
    write(**{name: column[~is_held] for name, column in table.items()})
    Path("c.yaml").write_text(json.dumps(whole["config"]))
    cli.ok("train c.yaml --cv none --save m")
    assert cli.json("predict m new.csv")["predictions"] == approx(held["prediction"][is_held], abs=1e-6)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("flags", ["--cv 3", "--set dataset.test_size=0.3"])
@pytest.mark.parametrize("command", ["train", "sweep --grid model.C=1,10"])
def test_the_last_line_has_the_held_out_score_its_spread_and_the_baseline(cli, write, seed, flags, command):
    line = f"{command} {write(**random_table(seed))} {flags}"
    metrics = cli.json(line)["metrics"]
    metric = "balanced_accuracy" if seed else "mse"
    score, spread, baseline = map(
        float, re.search(r"(\S+) ± (\S+) .*; baseline (\S+)\n\Z", cli.ok(line)).groups()
    )
    held_out = metrics.get("test") or metrics["cv"]
    assert [score, baseline] == approx([held_out[metric], metrics["baseline"][metric]], abs=1e-4)
    assert metrics.get("test") or spread == approx(metrics["cv_std"][metric], abs=1e-4)


def test_the_spread_on_test_rows_is_their_standard_error(cli):
    line = "train --dataset moons --set dataset.noise=0.4 --set dataset.rows=2000 --set dataset.test_size=0.5"
    accuracy, spread = map(float, re.search(r"(\S+) ± (\S+) on test rows", cli.ok(line)).groups())
    assert spread == approx(np.sqrt(accuracy * (1 - accuracy) / 1000), rel=0.2)
    for flags in (
        "--metric roc_auc",
        "--metric log_loss --set model.probability=true",
        "--set model.costs.1=3",
    ):
        assert re.search(r"± 0\.0\d+ on test rows", cli.ok(f"{line} {flags}"))
