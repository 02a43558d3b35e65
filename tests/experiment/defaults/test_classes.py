"""The positive class and the metric follow from the sizes of the classes."""

import json
from pathlib import Path

import numpy as np
import pytest

U = np.random.default_rng(0).normal(size=400)
IS_RARE = np.random.default_rng(1).normal(U, 1.5) > 3


@pytest.mark.parametrize(
    ("rare", "common", "positive"),
    [
        ("bad", "good", "bad"),
        ("spam", "ham", "spam"),
        ("no", "yes", "yes"),
        ("no", "Yes", "Yes"),
        ("False", "True", "True"),
        ("tested_negative", "tested_positive", "tested_positive"),
        ("0", "1", "1"),
    ],
)
def test_the_rare_class_is_positive_unless_the_labels_have_an_order(cli, write, rare, common, positive):
    result = cli.json(f"train {write(u=U, y=np.where(IS_RARE, rare, common))}")
    assert result["dataset"]["classes"][1] == positive


def test_very_unequal_classes_get_a_metric_that_a_constant_cannot_win(cli, write):
    data = write(u=U, y=np.where(IS_RARE, "bad", "good"))
    swept = cli.json(f"sweep {data} --grid model.class_weight=balanced --test t.csv")
    assert (swept["metric"], swept["metrics"]["baseline"]["balanced_accuracy"]) == ("balanced_accuracy", 0.5)
    assert swept["metrics"]["baseline"]["recall"] == 0
    assert cli.json(f"train {data} --metric accuracy")["config"]["metric"] == "accuracy"
    assert cli.json(f"train {data} --set model.costs.bad=5")["config"]["metric"] == "cost"
    assert cli.json(f"train {data} --set dataset.positive=good")["dataset"]["classes"] == ["bad", "good"]


def test_classes_of_like_size_keep_their_order_and_accuracy(cli, write):
    result = cli.json(f"train {write(u=U, y=np.where(U > 0.5, 'bad', 'good'))}")
    assert (result["dataset"]["classes"], result["config"]["metric"]) == (["bad", "good"], "accuracy")


def test_a_chosen_positive_class_scores_as_a_stated_one(cli, write):
    data = write(u=U, y=np.where(IS_RARE, "bad", "good"))
    write("new.csv", u=[3, -1, 0], y=["bad", "good", "ugly"])
    for held_out in ("--test new.csv", "--set dataset.test_size=0.3"):
        chosen, stated = (
            cli.json(f"train {data} {held_out} {more}") for more in ("", "--set dataset.positive=bad")
        )
        assert {**chosen, "seconds": 0, "warnings": 0} == {**stated, "seconds": 0, "warnings": 0}


def test_a_config_that_was_written_before_the_choice_is_still_for_this_data(cli, write):
    config = cli.json(f"train {write(u=U, y=np.where(IS_RARE, 'bad', 'good'))} --set dataset.positive=good")[
        "config"
    ]
    del config["dataset"]["positive"]
    Path("c.yaml").write_text(json.dumps(config))
    assert cli.json("train c.yaml")["warnings"] == []
