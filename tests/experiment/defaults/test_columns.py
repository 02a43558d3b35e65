"""Scaling, missing values, periods and the kernel follow from the columns."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from pytest import approx
from sklearn.impute import SimpleImputer
from sklearn.svm import SVC

REVIEWS = Path(__file__).parents[3] / "data/reviews.csv"
RANDOM = np.random.default_rng(0)
U, V = RANDOM.normal(size=(2, 300))
LABELS = np.where(U + V > 0, "p", "q")


def scale_of(cli, flags, command="train"):
    return cli.json(f"{command} {flags}")["config"]["dataset"]["scale"]


@pytest.mark.parametrize("name", ["xor", "iris", "digits", "moons"])
def test_textbook_data_is_not_scaled(cli, name):
    assert scale_of(cli, f"--dataset {name}") == "none"


def test_wine_is_scaled_by_every_command_whatever_gamma_is(cli):
    result = cli.json("train --dataset wine --cv 5")
    assert (result["metrics"]["cv"]["accuracy"] > 0.97, result["warnings"]) == (True, [])
    for command in ("train --gamma 0.1", "train --scale auto", "gram", "sweep --grid model.C=1"):
        assert scale_of(cli, "--dataset wine", command) == "standard"
    for command in ("features --kernel linear", "explain --row 1", "importance", "compare --set sweep=none"):
        assert "dataset.scale=standard" in cli.ok(f"{command} --dataset wine")
    assert cli.json("train --dataset wine --cv 5 --scale none")["metrics"]["cv"]["accuracy"] < 0.75


@pytest.mark.parametrize("kernel", ["chi2", "tanimoto", "tophat", "minmax", "intersection + rbf"])
def test_kernels_on_counts_and_positions_get_unscaled_columns(cli, kernel):
    assert scale_of(cli, f"--dataset wine --kernel '{kernel}'", "gram") == "none"


def test_each_swept_kernel_gets_its_own_scaling(cli):
    swept = cli.json("sweep --dataset wine --grid kernel=rbf,tanimoto --journal j")
    configs = [json.loads(line)["config"] for line in Path("j").read_text().splitlines()]
    scales = {config["kernel"]["type"]: config["dataset"]["scale"] for config in configs}
    assert scales == {"rbf": "standard", "tanimoto": "none"}
    assert swept["config"]["dataset"]["scale"] == "auto"


def test_distant_means_and_a_number_beside_categories_call_for_scaling(cli, write):
    assert scale_of(cli, write(u=U, v=V, y=LABELS)) == "none"
    assert scale_of(cli, write(u=U + 2000, v=V, y=LABELS)) == "standard"
    assert scale_of(cli, write(u=U * 1e4, hue=np.where(V > 0, "red", "blue"), y=LABELS)) == "standard"


def test_sparse_data_stays_sparse(cli):
    lines = (f"{int(u > 0)} 1:{1000 * u + 5000:g} {2 + row % 200}:1" for row, u in enumerate(U))
    Path("s.libsvm").write_text("\n".join(lines))
    assert scale_of(cli, "--dataset s.libsvm") == "maxabs"


def test_a_few_inline_points_are_taken_as_written(cli):
    Path("c.yaml").write_text("dataset: {x: [[1, 100], [2, 900], [3, 400]]}\nkernel: linear")
    assert cli.json("gram c.yaml")["matrix"][0] == [10001, 90002, 40003]


@pytest.mark.parametrize("unit", [1e-5, 1e5])
def test_the_default_grid_follows_columns_that_are_all_huge_or_all_tiny(cli, write, unit):
    data = write(u=U * unit, v=V * unit, y=np.where(U * V > 0, "p", "q"))
    assert cli.json(f"sweep {data} --C 10")["best"]["score"] > 0.9


def test_a_stated_period_is_in_the_columns_own_units(cli, write):
    day = RANDOM.uniform(0, 2000, 300)
    data = write(day=day, u=U, y=np.sin(2 * np.pi * day / 365) + V / 10)
    line = f"train {data} --model ridge --kernel 'periodic(period=365, columns=[day])' --cv 5"
    results = [cli.json(f"{line} --scale {scale} --save {scale}") for scale in ("none", "standard", "minmax")]
    assert [one["metrics"]["cv"]["r2"] for one in results] == approx([results[0]["metrics"]["cv"]["r2"]] * 3)
    assert results[1]["metrics"]["cv"]["r2"] > 0.95
    assert (results[1]["resolved"]["kernel"]["period"], results[1]["warnings"]) == (365, [])
    plain, scaled = (cli.json(f"predict {scale} t.csv")["predictions"] for scale in ("none", "standard"))
    assert scaled == approx(plain)


@pytest.mark.parametrize(
    "present", [RANDOM.choice(["red", "blue"], 300), RANDOM.normal(size=300)], ids=["category", "number"]
)
def test_a_missing_value_can_tell_the_label(cli, write, present):
    is_missing = U > 0
    labels = np.where(is_missing ^ (RANDOM.random(300) < 0.05), "p", "q")
    data = write(told=np.where(is_missing, None, present), v=V, y=labels)
    result = cli.json(f"train {data} --cv 5 --save m")
    assert (result["metrics"]["cv"]["accuracy"] > 0.92, result["warnings"]) == (True, [])
    write("new.csv", told=[None, present[0]], v=[0, 0])
    found = cli.json("predict m new.csv")
    assert (found["predictions"], found["warnings"]) == (["p", "q"], [])
    imputed = cli.json(f"train {data} --cv 5 --set dataset.missing=impute")
    assert imputed["dataset"]["n_features"] == result["dataset"]["n_features"] - 1


def test_indicators_are_those_of_scikit_learns_imputer(cli, write):
    x = np.where(RANDOM.random((300, 2)) < [0.2, 0], np.nan, np.column_stack([U, V]))
    cli.ok(f"train {write(u=x[:, 0], v=x[:, 1], y=LABELS)} --save m --set model.tol=1e-8")
    write("new.csv", u=[np.nan, 1, 0], v=[0.5, np.nan, -1])
    imputer = SimpleImputer(add_indicator=True).fit(x)
    peer = SVC(tol=1e-8).fit(imputer.transform(x), LABELS)
    found = cli.json("predict m new.csv")
    expected = peer.decision_function(imputer.transform([[np.nan, 0.5], [1, np.nan], [0, -1]]))
    assert found["decision"] == approx(expected, abs=1e-5)
    assert "will be imputed" in found["warnings"][0]  # No training row lacked v.


def test_a_journal_tells_indicated_values_from_imputed_ones(cli, write):
    line = f"sweep {write(u=np.where(U > 1, None, U), v=V, y=LABELS)} --grid model.C=1 --journal j"
    cli.ok(f"{line} --set dataset.missing=impute")
    assert [cli.json(line)["n_computed"] for _ in range(2)] == [1, 0]


def test_text_beside_numbers_is_read_with_the_kernel_that_init_writes(cli):
    written = yaml.safe_load(cli.ok(f"init {REVIEWS}"))["kernel"]
    assert written == "words(columns=[body]) + rbf"
    chosen, stated = (
        cli.json(f"train --dataset {REVIEWS} --cv 5", *more) for more in ([], ["--kernel", written])
    )
    assert (chosen["config"], chosen["metrics"], chosen["warnings"]) == (
        stated["config"],
        stated["metrics"],
        [],
    )


def test_a_sweep_on_a_pipe_gets_the_same_defaults(shell):
    for source in (f"<(cat {REVIEWS})", f"- < {REVIEWS}"):
        done = shell(
            f"kernelcli sweep --grid model.C=1 --get best_config.kernel.terms.0.type --dataset {source}"
        )
        assert done.stdout == "words\n", done.stderr


@pytest.mark.parametrize("model", ["pca", "one_class"])
@pytest.mark.parametrize("labels", [("ham", "spam"), (0, 1)])
def test_the_label_of_a_text_file_is_no_feature_without_supervision(cli, write, model, labels):
    texts = [f"message number w{row} about topic t{row % 7}" for row in range(60)]
    data = write(kind=labels * 30, text=texts)
    for kernel in ("", "--kernel words"):
        result = cli.json(f"train {data} --model {model} {kernel}")
        assert (result["dataset"]["target"], result["config"]["kernel"]["type"]) == ("kind", "words")


def test_row_numbers_in_a_sorted_table_are_left_out_unless_kept(cli, write):
    data = write(plot=range(501, 801), u=U, y=["p"] * 150 + ["q"] * 150)
    result = cli.json(f"train {data} --cv 5")
    assert (list(result["dataset"]["left_out"]), result["metrics"]["cv"]["accuracy"] < 0.65) == (
        ["plot"],
        True,
    )
    assert cli.json(f"train {data} --cv 5 --set dataset.keep=plot")["metrics"]["cv"]["accuracy"] > 0.95


def test_a_list_with_a_value_for_each_column_gets_no_indicators(cli, write):
    data = write(u=[None, *U[1:]], v=V, y=LABELS)
    result = cli.json(f"train {data} --cv 3 --kernel 'rbf(gamma=[1, 2])'")
    assert (result["config"]["dataset"]["missing"], result["dataset"]["n_features"]) == ("impute", 2)


def test_a_named_column_brings_its_indicator(cli, write):
    line = f"train {write(u=np.where(U > 0, None, V), v=V, y=np.where(U > 0, 'p', 'q'))} --cv 3 --kernel"
    assert cli.json(line, "linear(columns=[u])")["metrics"]["cv"]["accuracy"] == 1


def test_a_value_that_only_a_held_out_row_lacks_is_no_reason_for_an_indicator(cli, write):
    ran = cli(
        f"train {write(u=[*U[1:], None], v=V, y=LABELS)} --set dataset.test_size=0.2 --set dataset.split=last"
    )
    assert ("only test rows lack values in 'u'" in ran.err, "dataset.missing" in ran.out) == (True, False)
