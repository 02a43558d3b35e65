import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from kernelcli.config import Draft
from kernelcli.config.overrides import Assignment
from kernelcli.datasets import CvSpec, dataset_of, make_folds
from kernelcli.kernels import Kernel
from kernelcli.learning import learner
from kernelcli.results.ranking import ranked
from kernelcli.results.result import FoldScores, Result
from kernelcli.tuning.methods import plan_methods

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(120, 10)) * RANDOM.uniform(0.1, 100, 10)
Z = X / X.std(axis=0)
WAVY = 50 * (np.sin(2 * Z[:, 0]) + Z[:, 1] ** 2 / 2) + RANDOM.normal(0, 3, 120)
CLASSES = (np.median(WAVY) < WAVY).astype(int)
SKEWED = np.exp(1.5 * Z[:, 0] + Z[:, 1] + RANDOM.normal(0, 0.1, 120))
PRODUCT = np.exp(np.sin(2 * Z[:, 0]) + np.sin(2 * Z[:, 1]))
AUTO = "--kernel auto --cv 3 --set sweep.samples"


def kernel_of(trial):
    return str(Kernel.from_tree(trial["params"]["kernel"]))


@pytest.mark.slow
@pytest.mark.parametrize("model", ["ridge", "svr", "gp", "svc", "logistic", "nu_svc"])
def test_it_learns_scales_where_columns_are_useless(cli, model):
    y = WAVY if model in ("ridge", "svr", "gp") else CLASSES
    flags = f"{cli.points(X, y)} --model {model}"
    found = cli.json(f"sweep {flags} {AUTO}=7 --save m")
    plain = cli.json(f"sweep {flags} --scale standard --cv 3")
    assert "length_scale=learn" in kernel_of(found["best"])
    if y is WAVY:
        assert found["best"]["score"] < plain["best"]["score"] / 4
    else:
        assert found["best"]["score"] > plain["best"]["score"] + 0.05
    importances = cli.json("importance m points.csv")["importances"]
    assert {one["column"] for one in importances[:2]} == {"x1", "x2"}
    assert {one["column"] for one in found["relevance"][:2]} == {"x1", "x2"}


@pytest.mark.slow
def test_it_is_repeatable_and_resumes_saves_and_reports_as_any_sweep(cli):
    line = f"sweep {cli.points(X, WAVY)} --model ridge {AUTO}=6 --journal j"
    first = cli.json(f"{line} --save m --out best.yaml")
    again = cli.json(line)
    assert (again["n_computed"], again["cells"]) == (0, first["cells"])
    assert [trial["score"] for trial in cli.json("report j")["cells"]] == [
        trial["score"] for trial in first["cells"]
    ]
    trained = cli.json("train best.yaml")
    assert trained["metrics"]["cv"]["mse"] == approx(first["best"]["score"])
    assert (trained["resolved"]["kernel"], trained["warnings"]) == (cli.json("info m")["kernel"], [])
    assert kernel_of(first["best"]) in " ".join(cli.ok(line).split())


@pytest.mark.slow
def test_no_outer_row_reaches_a_search_and_compare_agrees_with_nested(cli, monkeypatch):
    learn, seen = learner.learn, []

    def watched(kernel, model, rows, *more):
        seen.append(set(rows.row_numbers - 1))
        return learn(kernel, model, rows, *more)

    flags = f"{cli.points(X, WAVY)} --model ridge {AUTO}=4"
    nested = cli.json(f"sweep {flags} --set sweep.nested=3")["nested"]
    monkeypatch.setattr(learner, "learn", watched)
    compared = cli.json(f"compare {flags} --set compare.inner_folds=3")["results"][0]
    assert compared["folds"] == approx([fold["score"] for fold in nested["folds"]])
    outer = [set(fold.held_out) for fold in make_folds(dataset_of(X, WAVY), CvSpec(folds=3), 0)]
    assert len(seen) > 12
    assert all(any(rows.isdisjoint(held_out) for held_out in outer) for rows in seen)


@pytest.mark.slow
def test_a_line_stays_a_line(cli):
    random = np.random.default_rng(0)
    x = random.normal(size=(120, 3))
    y = x @ [1, 2, 3] + random.normal(0, 1, 120)
    assert (
        kernel_of(cli.json(f"sweep {cli.points(x, y)} --model ridge {AUTO}=10")["best"]) == "learn * linear"
    )


def record(kernel, folds, metric="accuracy"):
    config = {"kernel": Kernel.expand(kernel), "model": {"type": "svc"}, "dataset": {"scale": "standard"}}
    by_fold = FoldScores(ids=list("abcdefghij"), scores={metric: folds}, test_ratio=0.5)
    more = {"metrics": {"cv": {metric: np.mean(folds)}}, "folds": by_fold}
    return Result(key=kernel, config=config, status="converged", is_from_auto=True, **more)


def test_of_close_kernels_the_simpler_leads():
    top = record("learn * rbf + learn * linear", [0.9, 0.8, 0.86])
    close, far = record("laplacian", [0.88, 0.82, 0.85]), record("linear", [0.85, 0.78, 0.8])
    assert ranked([far, top, close], "accuracy") == [close, top, far]


def test_rbf_gets_no_preference():
    """The gap of 0.01 is over half of the corrected standard error."""
    rival, rbf = record("laplacian", [0.9, 0.9, 0.9]), record("rbf", [0.87, 0.89, 0.91])
    assert ranked([rbf, rival], "accuracy") == [rival, rbf]


@pytest.mark.parametrize("y", [WAVY, CLASSES], ids=["regression", "classes"])
def test_the_first_kernel_is_laplacian_with_learned_scales_on_ranks(cli, y):
    [trial] = cli.json(f"sweep {cli.points(X, y)} {AUTO}=1")["cells"]
    assert kernel_of(trial) == "laplacian(length_scale=learn)"
    assert (trial["params"]["dataset"]["scale"], trial["params"]["model"]) == ("rank", {"type": "ridge"})


@pytest.mark.parametrize(
    ("flags", "config", "model"),
    [
        ("", "", "ridge"),
        ("--metric accuracy", "", "ridge"),
        ("--model svc", "", "svc"),
        ("--model logistic --C 1", "", "logistic"),
        ("--C 1", "", "svc"),
        ("--grid model.C=1,2", "", "svc"),
        ("--set model.probability=true", "", "svc"),
        ("", "model: svc", "svc"),
        ("", "model: {class_weight: balanced}", "svc"),
    ],
)
def test_it_chooses_the_model_only_if_neither_that_nor_a_key_of_it_is_named(cli, flags, config, model):
    Path("c.yaml").write_text(f"seed: 0\n{config}")
    found = cli.json(f"sweep c.yaml {cli.points(X[:40, :2], CLASSES[:40])} {AUTO}=1 {flags}")
    assert found["best_config"]["model"]["type"] == model
    assert ("model" in found["config"]) == (model != "ridge")


@pytest.mark.parametrize(
    ("y", "flags", "is_logged"),
    [
        (SKEWED, "", True),
        (PRODUCT, "--model svr", True),
        (PRODUCT, "--model svr --C 5", False),  # This C is in the target's own units.
        (SKEWED, "--set dataset.target_transform=none", False),
        (SKEWED - SKEWED.min(), "", False),
        (1 + 50 * (Z[:, 0] > 1) + RANDOM.uniform(0, 9, 120), "", False),
    ],
    ids=["skewed", "svr", "given C", "given none", "with a zero", "skewed but additive"],
)
def test_it_takes_a_targets_logarithm_if_that_is_allowed_and_helps(cli, y, flags, is_logged):
    best = cli.json(f"sweep {cli.points(X[:, :2], y)} {AUTO}=2 {flags}")["best_config"]
    assert (best["dataset"].get("target_transform") == "log") == is_logged


@pytest.mark.parametrize(
    ("source", "flags", "scale"),
    [("ranks", "", "rank"), ("values", "", "standard"), ("ranks", "--scale minmax", "minmax")],
)
def test_it_ranks_the_columns_unless_their_values_do_better(cli, source, flags, scale):
    x, y = np.exp(2 * Z[:, :2]), np.sin(2 * Z[:, 0]) * np.sin(2 * Z[:, 1])
    if source == "values":
        # Most values of the first column are close to 0, and ranks would only magnify their noise.
        x = np.c_[np.where(Z[:, 2] > 0.8, Z[:, 0], Z[:, 0] / 1000), Z[:, 1]]
        y = x[:, 0] + np.sin(3 * x[:, 1])
    found = cli.json(f"sweep {cli.points(x, y)} {AUTO}=2 {flags}")
    assert found["best_config"]["dataset"]["scale"] == scale


RARE = (np.quantile(WAVY, 0.88) < WAVY).astype(int)


@pytest.mark.parametrize("y", [SKEWED, CLASSES, RARE], ids=["log target", "classes", "rare class"])
def test_all_that_a_search_writes_repeats_its_result(cli, y):
    line = f"sweep {cli.points(X[:, :3], y)} {AUTO}=3 --journal j"
    first = cli.json(f"{line} --save m --out best.yaml")
    score, metric = first["best"]["score"], first["metric"]
    resumed = cli.json(line)
    assert (resumed["n_computed"], resumed["cells"]) == (0, first["cells"])

    Path("search.yaml").write_text(json.dumps(first["config"]))
    again = cli.json("sweep search.yaml")
    assert (again["best"]["score"], again["best_config"]) == (approx(score), first["best_config"])

    Path("json.yaml").write_text(json.dumps(first["best_config"]))
    Path("saved.yaml").write_text(json.dumps(cli.json("info m")["config"]))
    cli.ok("report j --out journal.yaml")
    decisions = cli.json("predict m points.csv")["decision"]
    for name in ("best", "json", "saved", "journal"):
        assert cli.json(f"train {name}.yaml --save n")["metrics"]["cv"][metric] == approx(score)
        assert cli.json("predict n points.csv")["decision"] == approx(decisions)


def test_the_ranking_has_a_line_for_each_kernel_until_asked_for_trials(cli, without_scales):
    line = f"sweep --dataset moons --scale standard {AUTO}=3 --journal j"
    for text in (cli.ok(line), cli.ok("report j")):
        ranking = text.partition("Ranking")[2]
        assert (ranking.count("rbf("), ranking.count("linear")) == (1, 1)
    assert cli.ok(f"{line} --format markdown").count("rbf(") == 1
    assert cli.ok(f"{line} --show 5 --format markdown").count("rbf(") == 5


def test_a_comparison_says_what_each_fold_chose(cli):
    text = cli.ok(f"compare --dataset moons --kernel linear {AUTO}=1 --C 1")
    assert "On moons, auto chose laplacian(length_scale=learn) in 3 folds." in " ".join(text.split())
    assert "linear chose" not in text


def test_a_count_of_kernels_does_not_thin_the_grids_of_its_rivals():
    def n_trials(*methods):
        draft = Draft({"dataset": "iris", "compare": {"methods": dict(zip("abcd", methods, strict=False))}})
        plans = plan_methods(draft, {}, [Assignment("sweep.samples", 2)], [], [], [], [])
        return [len(plan.space.points) for plan in plans]

    rivals = {"kernel": "rbf"}, {"sweep": {"samples": 3}}, {"sweep": "none"}
    assert n_trials({"kernel": "auto"}, *rivals) == [1, 110, 3, 1]
    assert n_trials(*rivals) == [2, 2, 1]


@pytest.mark.parametrize("grid", ["{kernel.gamma: [1, 2]", "{kernel: [poly, linear]"])
def test_the_flag_takes_the_place_of_a_configs_kernel_axes(cli, grid):
    Path("c.yaml").write_text(f"dataset: moons\nsweep:\n  grid: {grid}, model.C: [3, 7]}}")
    trials = cli.json(f"sweep c.yaml {AUTO}=1")["cells"]
    assert {(trial["params"]["kernel"]["type"], trial["params"]["model"]["C"]) for trial in trials} == {
        ("laplacian", 3),
        ("laplacian", 7),
    }


def test_a_config_written_to_a_table_is_pointed_out(cli):
    assert "use --format csv" in cli.json(f"sweep --dataset moons {AUTO}=1 --C 1 --out a.csv")["warnings"][0]


def test_flags_and_grids_take_the_place_of_its_own(cli):
    trials = cli.json(f"sweep --dataset moons {AUTO}=2 --scale minmax --grid model.C=3,7")["cells"]
    assert {(trial["params"]["model"]["C"], trial["params"]["dataset"]["scale"]) for trial in trials} == {
        (3, "minmax"),
        (7, "minmax"),
    }
    assert cli.json(f"sweep --dataset moons {AUTO}=1 --C 5")["best_config"]["model"]["C"] == 5


def test_many_rows_are_searched_on_a_sample_and_fitted_whole(cli, monkeypatch):
    monkeypatch.setattr("kernelcli.tuning.auto.settings._ROWS", 500)
    found = cli.json(f"sweep --dataset moons --set dataset.rows=900 {AUTO}=1 --C 1")
    assert "ranked on about 500 rows" in found["warnings"][0]
    assert found["dataset"]["train_rows"] == 900


@pytest.mark.slow
def test_it_weighs_a_text_against_numbers(cli):
    random = np.random.default_rng(1)
    moods = random.choice(["was really very good indeed", "was not good at all sadly"], 120)
    notes = [f"order number {k} of the day {mood}" for k, mood in enumerate(moods)]
    y = 3 * np.char.endswith(moods, "indeed") + np.sin(2 * Z[:, 0])
    Path("t.csv").write_text(
        "note,size,y\n" + "".join(f"{a},{b},{c}\n" for a, b, c in zip(notes, X[:, 0], y, strict=True))
    )
    found = cli.json(f"sweep --dataset t.csv --model ridge {AUTO}=14 --out best.yaml")
    assert all(part in kernel_of(found["best"]) for part in ("columns=[note]", "length_scale=learn", " + "))
    assert cli.json("train best.yaml")["metrics"]["cv"]["r2"] > 0.99


@pytest.mark.slow
def test_it_finds_the_year_in_co2_and_forecasts_five(cli, public_data):
    rows = [
        line.split(",")
        for line in (public_data / "co2_mm_mlo.csv").read_text().splitlines()
        if line[0].isdigit()
    ]
    t, ppm = np.array([row[2:4] for row in rows], float).T
    cli.points(t[(t >= 2010) & (t < 2015)], ppm[(t >= 2010) & (t < 2015)], name="test.csv")
    found = cli.json(f"sweep {cli.points(t[t < 2010], ppm[t < 2010])} --test test.csv --model gp {AUTO}=4")
    assert [one["value"] for one in found["learned"] if one["parameter"] == "period"] == approx(
        [1], abs=0.002
    )
    assert found["metrics"]["test"]["rmse"] <= 2.5


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--kernel auto --shard 1/2", "depends on the last"),
        ("--kernel auto --grid model.type=svc,logistic", "the model's type cannot be swept"),
        ("--kernel rbf --gamma lern", "'median' or 'learn', got 'lern'"),
        ("--kernel auto --grid kernel.gamma=1,2", "kernel.gamma cannot be swept with --kernel auto"),
        ("--kernel learn", "learn is a parameter's value"),
        ("--grid kernel=auto,rbf", "one value of a grid"),
        ("--kernel auto --grid seed=1,2", "cannot be swept with --kernel auto"),
    ],
)
def test_mistakes_are_named(cli, flags, message):
    assert message in cli.error(f"sweep --dataset moons {flags}")
