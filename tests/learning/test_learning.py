import pickle
import re
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from pytest import approx
from sklearn.datasets import make_friedman1
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

import kernelcli
from kernelcli.config.json_schema import json_schema
from kernelcli.estimators import SVC
from kernelcli.kernels import Kernel, Matern, Rbf
from kernelcli.kernels.vectors.periods import periods_of
from kernelcli.learning.leave_one_out import LeaveOneOut
from kernelcli.learning.likelihood import Likelihood
from kernelcli.learning.objective import Effort

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(80, 4))
VALUES = np.sin(2 * X[:, 0]) + X[:, 1] + RANDOM.normal(0, 0.1, 80)
MORE_X = RANDOM.normal(size=(500, 4))
MORE_CLASSES = (np.sin(2 * MORE_X[:, 0]) + MORE_X[:, 1] + RANDOM.normal(0, 0.1, 500) > 0).astype(int)
SCALES = "--kernel 'matern(length_scale=learn)'"


def learned(result):
    return {one["name"]: one["value"] for one in result["learned"]}


@pytest.mark.parametrize(
    "text",
    ["learn * words + learn * rbf(gamma=learn)", "constant(value=learn) + laplacian(gamma=[learn, 1])"],
)
def test_learn_survives_printing_and_pickling_and_is_not_one(text):
    kernel = Kernel.from_tree(text)
    assert Kernel.from_tree(str(kernel)) == pickle.loads(pickle.dumps(kernel)) == kernel
    assert kernel != Kernel.from_tree(text.replace("learn", "1"))
    assert Kernel.from_tree("rbf * learn") == "learn" * Rbf() == Kernel.from_tree("learn * rbf")
    jsonschema.validate(
        {"kernel": {"type": "rbf", "gamma": "learn"}, "model": {"type": "gp", "noise": "learn"}},
        json_schema(),
    )


def test_a_gp_reaches_scikit_learns_optimum(cli):
    result = cli.train(X[:, :2], VALUES, "--model gp --kernel 'rbf(gamma=learn)'")
    theirs = GaussianProcessRegressor(ConstantKernel() * RBF() + WhiteKernel(0.1), normalize_y=True).fit(
        X[:, :2], VALUES
    )
    amplitude, length, noise = np.exp(theirs.kernel_.theta)
    assert learned(result) == approx(
        {"gamma": 0.5 / length**2, "amplitude": amplitude, "noise": noise}, rel=0.03
    )
    assert result["model"]["log_marginal_likelihood"] == approx(
        theirs.log_marginal_likelihood_value_, abs=1e-3
    )
    found = cli.json("predict m points.csv")
    mean, std = theirs.predict(X[:, :2], return_std=True)
    assert found["predictions"] == approx(mean, abs=2e-3)
    assert np.square(found["std"]) + noise * VALUES.var() == approx(std**2, rel=0.02)
    assert cli.json("predict m points.csv --interval 0.9")["upper"] == approx(mean + 1.6449 * std, abs=5e-3)


def test_a_given_noise_is_kept_and_the_resolved_config_needs_no_learning(cli):
    result = cli.train(X, VALUES, f"--model gp {SCALES} --set model.noise=0.2")
    assert (result["resolved"]["model"]["noise"], "noise" in learned(result)) == (0.2, False)
    again = kernelcli.train(result["resolved"]).document
    assert (again["metrics"]["train"], "learned" in again) == (approx(result["metrics"]["train"]), False)


@pytest.mark.parametrize(
    "model", ["svc", "logistic", "ridge", "svr", "gp", "pca", "ridge --set approximation=nystrom"]
)
@pytest.mark.parametrize("objective", ["loo", "likelihood"])
def test_every_model_learns_that_two_columns_are_useless(cli, model, objective):
    is_classifier = model in ("svc", "logistic")
    y = (VALUES > 0).astype(int) if is_classifier else VALUES
    result = cli.train(X, y, f"--model {model} {SCALES} --set learning={objective}")
    scales = learned(result)
    # The log loss of classes that are almost separated gains little from longer scales.
    ratio = 2 if is_classifier and objective == "loo" else 3
    assert min(scales["x3"], scales["x4"]) > ratio * max(scales["x1"], scales["x2"])
    resolved = result["resolved"]["kernel"]
    assert resolved.get("kernel", resolved)["length_scale"] == [scales[f"x{k}"] for k in (1, 2, 3, 4)]
    assert cli.json("info m")["kernel"] == result["resolved"]["kernel"]


def test_values_are_in_the_datas_units_whatever_the_scaling(cli):
    plain = learned(cli.train(X, VALUES, f"--model ridge {SCALES}"))
    for scale in ("none", "standard", "minmax"):
        found = learned(
            cli.train(X * [1000, 1, 1, 1] + 500, VALUES, f"--model ridge {SCALES} --scale {scale}")
        )
        assert found == approx(plain | {"x1": 1000 * plain["x1"]}, rel=0.02)


def test_a_category_has_one_scale_and_a_sum_is_named_by_term(cli):
    random = np.random.default_rng(1)
    colours = random.choice(["red", "green", "blue"], 80)
    lines = [
        f"{colour},{x},seen as {'good' if x > 0 else 'bad'} {k},{x > 0}\n"
        for k, (colour, x) in enumerate(zip(colours, VALUES, strict=True))
    ]
    Path("t.csv").write_text("colour,size,note,y\n" + "".join(lines))
    result = cli.json(f"train --dataset t.csv --set dataset.ignore=note {SCALES}")
    assert result["resolved"]["kernel"]["length_scale"] == [
        learned(result)[name] for name in ["colour"] * 3 + ["size"]
    ]
    line = "train --dataset t.csv --kernel 'learn * words(columns=[note]) + learn * rbf(columns=[colour])'"
    # Any weights separate these classes, so only the likelihood has a reason to prefer one term.
    for flags in ("--set learning=likelihood", "--target size --set dataset.ignore=y"):
        weights = learned(cli.json(f"{line} {flags}"))
        assert weights["words(note)"] > 0.95
        assert sum(weights.values()) == approx(1)


@pytest.mark.parametrize(
    ("flags", "objective", "n_rows"),
    [
        ("--model svr", "loo", 80),
        ("--model gp", "likelihood", 80),
        ("--model svr --set learning=likelihood --set learning_rows=50", "likelihood", 50),
        ("--model gp --set learning=loo --set learning_rows=60", "loo", 60),
    ],
)
def test_the_objective_follows_the_model_unless_it_is_given(cli, flags, objective, n_rows):
    result = cli.train(X, VALUES, f"{flags} {SCALES}")
    assert (result["learning"]["objective"], result["learning"]["n_rows"]) == (objective, n_rows)
    assert result["config"]["learning"] == objective
    assert {one["column"] for one in result["relevance"][:2]} == {"x1", "x2"}


def test_a_fast_signal_is_not_taken_for_noise(cli, monkeypatch):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (300, 3))
    y = 5 * x[:, 0] + 0.3 * np.sin(12 * x[:, 1]) + random.normal(0, 0.05, 300)
    cli.points(x[150:], y[150:], name="test.csv")

    def rmse():
        return cli.train(x[:150], y[:150], f"--model gp {SCALES} --test test.csv")["metrics"]["test"]["rmse"]

    assert rmse() < 0.08
    monkeypatch.setattr(Likelihood, "needs_second_start", False)
    assert rmse() > 0.2  # The wave has a deviation of 0.21, and the first start misses it.


def test_a_column_with_two_scales_is_shown_once_with_its_effect(cli):
    kernel = "learn * laplacian(length_scale=learn) + learn * rbf(length_scale=learn)"
    line = f"train {cli.points(X, VALUES)} --model ridge --kernel '{kernel}'"
    result = cli.json(line)
    shares = {one["column"]: one["relevance"] for one in result["relevance"]}
    assert list(shares.values()) == sorted(shares.values(), reverse=True)
    assert (len(shares), sum(shares.values())) == (4, approx(1))
    variances = np.array([np.sin(2 * X[:, 0]).var(), X[:, 1].var(), 0, 0])
    assert [shares[f"x{k}"] for k in (1, 2, 3, 4)] == approx(variances / variances.sum(), abs=0.07)
    assert cli.ok(line).partition("Learned")[2].count("x1") == 1


def test_a_value_that_stays_or_ends_on_a_bound_says_so(cli):
    result = cli.train(
        np.column_stack([X[:, 0], np.ones(80)]),
        X[:, 0],
        "--model gp --kernel 'linear(columns=[1]) + rbf(columns=[2], gamma=learn)'",
    )
    assert any("did not move 'rbf(x2): gamma'" in warning for warning in result["warnings"])
    assert any("ended on a bound for 'noise'" in warning for warning in result["warnings"])


@pytest.mark.parametrize(("kind", "model"), [(LeaveOneOut, "ridge"), (Likelihood, "gp")])
def test_an_optimiser_that_was_cut_short_says_so(cli, monkeypatch, kind, model):
    line = f"train --model {model} {cli.points(X, VALUES)} {SCALES}"
    assert "still improving" not in cli(line).err
    monkeypatch.setattr(kind, "effort_with_scales", Effort(most_steps=2, least_gain=0))
    assert "learning stopped after 2 steps while it was still improving" in cli(line).err


@pytest.mark.parametrize("command", ["train --model ridge", "gram"])
def test_values_learned_from_noise_say_so(cli, command):
    noises = (np.random.default_rng(seed).normal(size=80) for seed in range(1, 7))
    errors = [cli(f"{command} {cli.points(X, noise)} {SCALES}").err for noise in noises]
    assert sum("no better than chance" in text for text in errors) >= 5  # Chance fools any test at times.
    found = cli(f"{command} {cli.points(X, VALUES)} {SCALES}")
    assert "chance" not in found.err
    assert re.search("x1 +length_scale", found.out)


@pytest.mark.slow
def test_the_relevance_is_shown_and_drawn(cli):
    screen = cli.ok(f"train {cli.points(X, VALUES)} --model ridge {SCALES} --plot p.svg")
    assert re.search("(?s)x1 +length_scale.*x3 +length_scale", screen)
    assert "Learned relevance" in Path("p.svg").read_text()
    assert all("share of the scaled distance" in text for text in (screen, Path("p.svg").read_text()))


def test_an_estimator_learns():
    model = SVC(kernel=Matern(length_scale="learn")).fit(MORE_X[:150], MORE_CLASSES[:150])
    assert len(model.model_.kernel.length_scale) == 4
    assert model.score(MORE_X[150:], MORE_CLASSES[150:]) > 0.9


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--kernel 'matern(nu=learn)'", "cannot be learned"),
        ("--C learn", "cannot be learned"),
        ("--kernel 'sigmoid(gamma=learn)'", "positive semi-definite"),
        ("--gamma learn --model pca --target none --set dataset.ignore=label", "has none"),
        ("--kernel auto", "run it with `kernelcli sweep`"),
        ("--kernel 'auto + linear'", "whole kernel"),
    ],
)
def test_mistakes_are_named(cli, flags, message):
    assert message in cli.error(f"train {cli.points(X, (VALUES > 0).astype(int))} {flags}")


def test_optimize_also_starts_from_the_datas_own_scale(cli):
    cli.points([50, 250, 550], [0.25, 0.95, 0.38], name="test.csv")
    flags = "--model gp --kernel matern --set model.optimize=true --test test.csv"
    assert (
        cli.train(range(0, 700, 100), [0, 0.48, 0.84, 1, 0.91, 0.6, 0.14], flags)["metrics"]["test"]["r2"]
        > 0.99
    )


def test_a_period_on_a_scaled_column_is_given_in_the_datas_units(cli):
    line = f"train {cli.points(range(41), np.arange(41) % 4)} --model ridge --kernel"
    assert learned(cli.json(f"{line} 'periodic(period=learn)' --scale minmax"))["period"] == approx(
        4, rel=1e-3
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_spectrum_finds_periods_at_uneven_times_and_none_in_noise(seed):
    random = np.random.default_rng(seed)
    t = random.uniform(0, 400, 600)
    noise = random.normal(size=600) + (t / 100) ** 2
    waves = 3 * np.sin(2 * np.pi * t / 30) + 2 * np.cos(4 * np.pi * t / 30) + np.sin(2 * np.pi * t / 7.3)
    assert periods_of(t, (noise + waves)[:, None])[0] == approx(30, rel=0.01)
    assert periods_of(t, noise[:, None]) == []


@pytest.mark.slow
def test_friedmans_problem(cli):
    line = (
        f"train {cli.points(*make_friedman1(1000, 50, noise=1, random_state=0))} --model gp {SCALES} --cv 5"
    )
    rmse = float(cli.ok(f"{line} --get metrics.cv.rmse"))
    print("RMSE", rmse)
    assert rmse <= 1.2


@pytest.mark.slow
def test_concrete(cli, public_data):
    rmse = float(
        cli.ok(
            f"train --dataset {public_data}/concrete_bom.csv --model gp {SCALES} --cv 5 --get metrics.cv.rmse"
        )
    )
    print("RMSE", rmse)
    assert rmse <= 5.15


@pytest.mark.parametrize("model", ["svr", "ridge"])
@pytest.mark.parametrize(
    "kernel", ["matern(length_scale=learn)", "rbf(gamma=learn)", "learn * rbf(gamma=learn)"]
)
def test_the_long_scale_that_suits_a_line_does_not_flatten_the_model(cli, model, kernel):
    flags = f"train {cli.points(X, 3 * X[:, 0] + VALUES / 5)} --model {model} --cv 3"
    plain = cli.json(f"{flags} --kernel rbf")["metrics"]["cv"]["rmse"]
    assert cli.json(f"{flags} --kernel '{kernel}'")["metrics"]["cv"]["rmse"] < plain


def test_what_is_constant_has_no_relevance(cli):
    x = np.column_stack([X[:, :2], np.full(80, 7.0)])
    result = cli.train(x, VALUES, f"--model gp {SCALES}")
    assert [one["relevance"] > 0 for one in result["learned"] if one["parameter"] == "length_scale"].count(
        False
    ) == 1
    result = cli.train(x, VALUES + 9, "--model gp --kernel 'learn * rbf + learn * linear(columns=[3])'")
    shares = [one["relevance"] for one in result["learned"] if one["parameter"] == "factor"]
    assert sorted(shares) == approx([0, 1], abs=1e-9)


def test_auto_has_no_matrix():
    with pytest.raises(kernelcli.InputError, match="auto is a search"):
        Kernel.from_tree("auto")(X)


MONTHS = np.arange(84.0)[:, None]
SEASONS = (
    0.1 * MONTHS[:, 0] + 10 * np.sin(MONTHS[:, 0] * np.pi / 6) + np.random.default_rng(2).normal(size=84)
)
TREND_AND_PERIOD = "'learn * rbf(length_scale=learn) + learn * periodic(length_scale=learn, period=learn)'"


def test_a_period_is_found_in_little_over_two_cycles(cli):
    result = cli.json(f"train --model gp {cli.points(MONTHS[:28], SEASONS[:28])} --kernel {TREND_AND_PERIOD}")
    assert {one["name"]: one["value"] for one in result["learned"]}["periodic: period"] == approx(12, abs=0.3)


@pytest.mark.parametrize("weight", [1e-3, 1e3])
@pytest.mark.parametrize("model", ["gp", "ridge"])
def test_a_common_factor_in_the_weights_changes_no_learned_scale(cli, model, weight):
    def learned(weights):
        result = cli.json(f"train --model {model} {cli.points(X, VALUES, weights)} {SCALES}")
        return [one["value"] for one in result["learned"] if one["parameter"] == "length_scale"]

    assert learned(np.full(len(X), weight)) == approx(learned(np.ones(len(X))), rel=1e-3)


def test_a_term_that_is_switched_off_says_so_and_lends_no_column_relevance(cli):
    x = np.c_[MONTHS, np.random.default_rng(3).normal(size=(84, 2))]
    kernel = "learn * periodic(period=learn, columns=[1]) + learn * linear(columns=[1]) + learn * "
    kernel += "rbf(length_scale=learn, columns=[2, 3])"
    result = cli.json(f"train --model gp {cli.points(x, SEASONS)} --kernel '{kernel}'")
    assert sum(one["relevance"] for one in result["learned"] if one["parameter"] == "length_scale") < 1e-3
    [warning] = [one for one in result["warnings"] if "switched off" in one]
    assert ("'rbf(" in warning, "periodic" in warning) == (True, False)


def test_a_typeset_table_names_the_learned_values(cli):
    line = f"train --model ridge {cli.points(X, VALUES)} {SCALES}"
    first = max(cli.json(line)["learned"], key=lambda one: one["relevance"] or 0)
    assert f"Learned: {first['name']} = {first['value']:.4g};" in cli.ok(f"{line} --format markdown")
