"""What `--kernel auto` chooses and shows when no model is named."""

import re

import numpy as np
import pytest


@pytest.fixture
def growth(cli):
    """A positive target that is far from linear, and whose logarithm is much easier to fit."""
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, (90, 3))
    y = np.exp(x[:, 0] + np.sin(3 * x[:, 1]) + 0.05 * random.normal(size=90))
    return f"{cli.points(x, y)} --kernel auto"


def unwrapped(screen):
    return " ".join(screen.split())


def test_a_lone_finalist_is_explained_and_not_ranked(cli, growth):
    screen = cli.ok(f"sweep {growth} --set sweep.samples=1")
    assert "cross-validated only its most promising kernel" in screen
    assert "Ranking" not in screen
    assert "Ranking" in cli.ok(f"sweep {growth} --set sweep.samples=1 --show all")


def test_a_small_lambda_does_not_put_the_length_scales_in_exponents(cli):
    x = np.random.default_rng(0).uniform(-2, 2, (60, 2))
    data = cli.points(x, np.sin(x).sum(axis=1))
    screen = cli.ok(f"train {data} --model ridge --kernel 'rbf(length_scale=learn)'")
    assert re.search(r"\nlambda +[\d.]+e-", screen)
    assert re.search(r"\nx1 +length_scale +[\d.]+ ", screen)


def test_a_comparison_names_the_model_and_the_target_that_the_search_chose(cli, growth):
    screen = unwrapped(cli.ok(f"compare {growth} --kernel linear --cv 2 --set compare.inner_folds=2"))
    assert re.search(r"auto chose ridge with .* on the log target in", screen)


@pytest.mark.parametrize(("metric", "least"), [("f1", 0.4), ("mcc", 0.4)])
def test_the_threshold_suits_the_metric_on_a_rare_class(cli, metric, least):
    random = np.random.default_rng(1)
    y = random.random(1300) < 0.1
    x = random.normal(size=(1300, 10)) + 0.6 * y[:, None]
    cli.points(x[200:], y[200:], name="test.csv")
    line = f"sweep {cli.points(x[:200], y[:200])} --test test.csv --kernel auto --metric {metric} --cv 2"
    screen = unwrapped(cli.ok(line))
    assert re.search(rf"model.threshold=-0\.\d+: it suits {metric}", screen)
    assert float(re.search(r"Result \w+ ([\d.]+)", screen)[1]) > least


def test_several_unequal_classes_get_costs_for_their_balanced_accuracy(cli):
    y = np.repeat([0, 1, 2], [100, 20, 10])
    x = np.random.default_rng(1).normal(size=(130, 3)) + 1.6 * np.eye(3)[y]
    line = f"sweep {cli.points(x, y)} --kernel auto --cv 2 --set sweep.samples=1"
    assert "model.costs={1: 5, 2: 10}: it suits balanced_accuracy" in unwrapped(cli.ok(line))
    assert "costs" not in cli.ok(f"{line} --metric accuracy")
