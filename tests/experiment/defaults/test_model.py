"""The model and its settings follow from the target."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from pytest import approx

import kernelcli

RANDOM = np.random.default_rng(0)
AREA, AGE = RANDOM.integers(40, 250, 150), RANDOM.integers(0, 60, 150)
PRICE = np.round(3000 * AREA - 2500 * AGE + RANDOM.normal(2e5, 2e4, 150), -2).astype(int)


def model_type(cli, flags):
    return yaml.safe_load(cli.ok(f"init {flags.removeprefix('--dataset ')}"))["model"]["type"]


@pytest.mark.parametrize("unit", [1, 1e-12])
def test_prices_are_a_regression_in_their_own_units(cli, write, unit):
    data = write(area=AREA, age=AGE, price=PRICE * unit)
    for flags in ("", "--model svr", "--model nu_svr"):
        result = cli.json(f"train {data} --cv 5 {flags}")
        assert (result["metrics"]["cv"]["r2"] > 0.95, result["warnings"]) == (True, [])
        model = result["config"]["model"]
        assert np.array([model["C"], model["tol"]]) / (unit * PRICE.std()) == approx([1, 0.001])
    swept = cli.json(f"sweep {data} --model svr")
    assert swept["metrics"]["cv"]["r2"] > 0.98
    assert swept["best_config"]["model"]["epsilon"] / (unit * PRICE.std()) == approx(0.1)


def test_what_is_stated_stays_literal(cli, write):
    data = write(area=AREA, age=AGE, price=PRICE)
    model = cli.json(f"train {data} --C 2 --set model.tol=0.5")["config"]["model"]
    assert model == {"type": "svr", "C": 2, "tol": 0.5, "epsilon": approx(0.1 * PRICE.std())}
    cells = cli.json(f"sweep {data} --grid model.C=1,10")["cells"]
    assert {cell["params"]["model"]["C"] for cell in cells} == {1, 10}
    Path("c.yaml").write_text("{dataset: t.csv, model: {C: 2}}")
    assert cli.json("train c.yaml --model svr")["config"]["model"]["C"] == 2


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "svc"),
        ("--metric r2", "svr"),
        ("--set model.epsilon=0.2", "svr"),
        ("--set dataset.anomaly=2", "one_class"),
    ],
)
def test_other_keys_can_imply_the_model(cli, write, flags, expected):
    data = write(area=AREA, grade=AREA // 100)
    assert cli.json(f"train {data} {flags}")["config"]["model"]["type"] == expected


def test_a_count_with_a_long_tail_is_a_numeric_target(cli, write):
    x = RANDOM.normal(size=(3000, 2))
    for rate in (np.exp(0.3 + 1.2 * x[:, 0]), np.exp(1 + 0.5 * x[:, 0])):
        assert (
            model_type(cli, write(u=x[:, 0], v=x[:, 1], visits=np.minimum(RANDOM.poisson(rate), 59))) == "svr"
        )


@pytest.mark.parametrize(("relation", "expected"), [("trend", "svr"), ("none", "svr"), ("codes", "svc")])
@pytest.mark.parametrize("rows", [400, 1000])
def test_many_whole_numbers_are_a_numeric_target_unless_their_order_is_arbitrary(
    cli, write, relation, expected, rows
):
    random = np.random.default_rng(0)
    y = np.arange(rows) % 50
    centres = {"trend": np.outer(range(50), [1, -0.1]), "none": np.zeros((50, 2))}
    x = centres.get(relation, random.normal(0, 2, (50, 2)))[y] + random.normal(size=(rows, 2))
    data = write(u=x[:, 0], v=x[:, 1], y=y)
    assert model_type(cli, data) == expected
    assert model_type(cli, f"{data} --set dataset.categorical=y") == "svc"


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        ([1, 2, 3], "svc"),
        ([120, 340, 95, 410, 280], "svr"),
        ([0.5, 1.5, 2.5] * 5, "svc"),
        (list(np.arange(1, 11) / 2) * 5, "svr"),
        (list(range(20)) * 5, "svc"),
    ],
)
def test_targets_with_few_values(cli, write, targets, expected):
    assert model_type(cli, write(u=np.sin(np.arange(len(targets))), y=targets)) == expected


def test_a_leading_class_column_makes_the_target_ambiguous(cli):
    """UCI's wine.data is laid out so."""
    lines = (Path(kernelcli.__file__).parent / "datasets/bundled/wine.csv").read_text().splitlines()[1:]
    Path("wine.data").write_text(
        "".join(f"{int(line[-1]) + 1},{line.rpartition(',')[0]}\n" for line in lines)
    )
    for flags in ("", "--model svc"):
        assert "choose with --target 1 or --target 14" in cli.error(f"train --dataset wine.data {flags}")
    assert cli.json("train --dataset wine.data --target 1 --cv 5")["metrics"]["cv"]["accuracy"] > 0.97
    assert cli.json("train --dataset wine.data --target 14")["config"]["model"]["type"] == "svr"


def test_labels_in_scientific_notation_print_as_people_write_them(cli):
    np.savetxt("t.txt", [[0.1, 1], [0.2, 1], [0.8, -1], [0.9, -1]])
    assert cli.json("train --dataset t.txt --save m")["dataset"]["classes"] == ["-1", "1"]
    assert cli.json("predict m t.txt")["metrics"]["accuracy"] == 1


def test_a_process_learns_noise_and_amplitude_unless_one_is_stated(cli):
    line = "train --dataset sine --set dataset.noise=0.3 --model gp"
    result = cli.json(line)
    assert (result["config"]["model"]["noise"], result["config"]["model"]["amplitude"]) == ("learn", "learn")
    assert result["resolved"]["model"]["noise"] == approx(0.09 / 0.59, rel=0.3)
    assert "learned" not in cli.json(f"{line} --set model.noise=0.1")
    assert "learned" not in cli.json(f"{line} --set model.amplitude=2")
    Path("c.yaml").write_text(json.dumps(result["config"]))
    assert (
        cli.json("gram c.yaml")["matrix"] == cli.json("gram --dataset sine --set dataset.noise=0.3")["matrix"]
    )


def test_a_few_whole_numbers_are_a_numeric_target_if_the_features_follow_their_order(cli, write):
    y = np.arange(300) % 15 + 1
    noise = np.random.default_rng(0).normal(0, 0.3, 300)
    assert model_type(cli, write(u=y + noise, y=y)) == "svr"
    assert model_type(cli, write(u=y * 7 % 15 + noise, y=y)) == "svc"


def test_a_sweep_whose_grid_implies_the_model_writes_a_config_that_reruns(cli, write):
    Path("c.yaml").write_text("{dataset: t.csv, sweep: {grid: {model.epsilon: [1, 100]}}}")
    write(area=AREA, age=AGE, price=PRICE)
    first = cli.json("sweep c.yaml")
    Path("c.yaml").write_text(json.dumps(first["config"]))
    assert cli.json("sweep c.yaml")["best_config"] == first["best_config"]
    assert "did you mean 'epsilon'" in cli.error("train --dataset t.csv --set model.epsilom=1")
    assert "did you mean 'r2'" in cli.error("train --dataset t.csv --metric r22")


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        (PRICE, ""),
        (PRICE, "--set dataset.target_transform=log"),
        (1 + AGE // 15, "--model svr"),
        (1 + AGE // 15, "--model svr --set dataset.target_transform=log"),
    ],
)
def test_every_command_reads_a_written_config_as_the_sweep_did(cli, target, flags):
    table = np.column_stack([AREA, AGE, target])
    np.savetxt("homes.csv", table, "%d", ",", header="area,age,worth", comments="")
    np.savetxt("new.csv", table[:5, :2], "%d", ",", header="area,age", comments="")
    found = cli.json(f"sweep --dataset homes.csv --grid kernel.gamma=scale --cv 2 --out best.yaml {flags}")
    assert found["config"]["dataset"]["target"] == "worth"
    assert cli.json("features best.yaml --kernel linear")["dimension"] == 2
    for command in ("gram", "gram --test new.csv", "gram --kernel rbf --kernel linear", "features", "train"):
        assert cli.json(f"{command} best.yaml")["warnings"] == []
