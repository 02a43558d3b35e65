import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from pytest import approx
from sklearn.metrics import average_precision_score, recall_score, roc_auc_score

RANDOM = np.random.default_rng(0)
Y = (np.arange(100) % 10 == 0).astype(int)
X = RANDOM.normal(size=(100, 2)) * np.where(Y, 6, 1)[:, None]
MODEL = "--model one_class --set model.nu=0.1 --gamma 0.05"


def test_the_minority_is_the_anomalies_unless_the_positive_class_is_stated(cli):
    line = f"train {cli.points(X, Y)} {MODEL}"
    chosen, stated = cli.json(line), cli.json(f"{line} --set dataset.anomaly=1")
    assert (chosen["config"], chosen["metrics"]) == (stated["config"], stated["metrics"])
    assert (chosen["metrics"]["train"]["roc_auc"] > 0.9, chosen["warnings"]) == (True, [])
    assert "where 1 is taken as the inliers" in cli.ok(f"{line} --set dataset.positive=1")
    assert "where 1 is taken as the inliers" in cli.ok(f"train {cli.points(X, 1 - Y)} {MODEL}")


@pytest.mark.parametrize("labels", [Y, np.where(Y, 1, 2 + np.arange(100) % 2)])
def test_scores_describe_the_anomalies(cli, labels):
    trained = cli.train(X, labels, f"{MODEL} --set dataset.anomaly=1")
    found = cli.json("predict m points.csv")
    strangeness = -np.array(found["decision"])
    expected = {
        "roc_auc": roc_auc_score(Y, strangeness),
        "average_precision": average_precision_score(Y, strangeness),
        "recall": recall_score(Y, np.array(found["predictions"]) == "-1"),
    }
    for metrics in (trained["metrics"]["train"], found["metrics"]):
        assert {name: metrics[name] for name in expected} == approx(expected)
    assert expected["roc_auc"] > 0.9
    assert trained["warnings"] == []


def test_a_sweep_picks_the_best_cell_and_its_journal_knows_the_label(cli):
    line = f"sweep {cli.points(X, Y)} --model one_class --grid kernel.gamma=0.05,500 --journal j"
    cli.ok(f"{line} --metric roc_auc --set dataset.positive=1")
    swept = cli.json(f"{line} --set dataset.anomaly=1")
    assert (swept["metric"], swept["n_resumed"], swept["best"]["params"]["kernel"]["gamma"]) == (
        "roc_auc",
        0,
        0.05,
    )


@pytest.mark.parametrize("stated", ["", "--set dataset.anomaly=odd"])
def test_training_on_normal_rows_and_testing_on_both_needs_no_warning(cli, stated):
    labels = np.where(Y, "odd", "usual")
    cli.points(X, labels, name="both.csv")
    trained = cli.train(X[Y == 0], labels[Y == 0], f"{MODEL} --test both.csv {stated}")
    assert trained["warnings"] == cli.json("predict m both.csv")["warnings"] == []
    assert trained["metrics"]["test"]["roc_auc"] > 0.9
    assert "rows are flagged" in cli.ok("predict m both.csv")


def test_one_training_label_allows_every_metric_that_train_reports(cli):
    labels = np.where(Y, "odd", "usual")
    cli.points(X, labels, name="both.csv")
    reported = cli.train(X[Y == 0], labels[Y == 0], f"{MODEL} --test both.csv")["metrics"]["test"]
    flags = f"--dataset points.csv {MODEL} --test both.csv"
    for line in ("importance m both.csv", f"importance {flags}"):
        assert cli.json(line)["metric"] == "accuracy"
        for metric, score in reported.items():
            assert cli.json(f"{line} --metric {metric} --repeats 1")["score"] == approx(score)
    assert cli.json(f"train {flags} --metric roc_auc")["config"]["metric"] == "roc_auc"
    assert cli.json("importance m points.csv")["metric"] == "inlier_share"


@pytest.mark.parametrize(
    ("labels", "flags", "anomalous"),
    [
        (["ok"] * 100, "", []),
        (np.where(Y, "bad", "ok"), "", ["bad"]),
        (np.where(Y, "odd", "fine"), "--set dataset.anomaly=odd", ["odd"]),
        (np.where(Y, 5, np.arange(100) % 3), "--set dataset.anomaly=5", ["5"]),
    ],
)
def test_only_anomalies_are_drawn_in_the_colour_of_their_region(cli, monkeypatch, labels, flags, anomalous):
    from matplotlib.colors import to_hex

    from kernelcli.output.plots import canvas

    legends = []
    monkeypatch.setattr(canvas, "legend", lambda axes, entries: legends.append((axes, entries)))
    cli.train(X, labels, f"{MODEL} {flags} --plot p.png")
    axes, entries = legends[0]
    outside = to_hex(next(drawn for drawn, name in entries if name == "flagged as anomalies").get_facecolor())
    red, _, blue, _ = axes.images[0].cmap(0.0)
    assert outside == canvas.ORANGE.lower()
    assert red > blue
    dots = {name: to_hex(drawn.get_facecolor()[0]) for drawn, name in entries[: len(set(labels))]}
    assert [name for name, colour in dots.items() if colour == outside] == anomalous
    assert len(set(dots.values())) == len(dots)


def unlabelled_and_labelled(cli):
    """Flags that train on the normal rows, without labels. both.csv has all the rows, with labels."""
    cli.points(X, np.where(Y, "odd", "usual"), name="both.csv")
    return f"{cli.points(X[Y == 0])} {MODEL}"


@pytest.mark.parametrize("target", ["", "--target none", "--target label"])
def test_only_the_test_rows_need_labels(cli, target):
    flags = f"{unlabelled_and_labelled(cli)} --test both.csv --set dataset.anomaly=odd {target}"
    trained = cli.json(f"train {flags} --save m --errors e.csv --plot p.svg")
    found = cli.json("predict m both.csv")
    expected = approx(roc_auc_score(Y, -np.array(found["decision"])))
    assert trained["metrics"]["test"]["roc_auc"] == found["metrics"]["roc_auc"] == expected
    assert cli.json("importance m both.csv")["score"] == cli.json(f"importance {flags}")["score"] == expected
    assert (trained["dataset"]["n_features"], trained["warnings"]) == (2, [])
    assert list(cli.json("predict m points.csv")["metrics"]) == ["inlier_share"]
    Path("again.json").write_text(json.dumps(trained["resolved"]))
    assert cli.json("train again.json")["metrics"] == trained["metrics"]


@pytest.mark.parametrize("form", ["named", "headerless", "apart", "libsvm"])
def test_the_test_rows_labels_are_found(cli, form):
    rows = [(a, b, label) for (a, b), label in zip(X, Y, strict=True)]
    header, train, test = {
        "named": (("a,b\n", "a,is_odd,b\n"), "{0},{1}\n", "{0},{2},{1}\n"),
        "headerless": (("", ""), "{0},{1}\n", "{0},{1},{2}\n"),
        "apart": (("a,b\n", "a,b\n"), "{0},{1}\n", "{0},{1}\n"),
        "libsvm": (("", ""), "0 1:{0} 2:{1}\n", "{2} 1:{0} 2:{1}\n"),
    }[form]
    Path("train").write_text(header[0] + "".join(train.format(*row) for row in rows if not row[2]))
    Path("test").write_text(header[1] + "".join(test.format(*row) for row in rows))
    np.savetxt("labels", Y, "%d")
    apart = "--set dataset.test_labels=labels" * (form == "apart")
    flags = f"--dataset train --test test --target none --set dataset.anomaly=1 {apart}"
    trained = cli.json(f"train {flags} {MODEL} --save m")
    strangeness = -np.array(cli.json("predict m test")["decision"])
    assert trained["metrics"]["test"]["roc_auc"] == approx(roc_auc_score(Y, strangeness))


def test_a_feature_is_not_offered_as_labels(cli):
    flags = unlabelled_and_labelled(cli)
    assert "choose from odd, usual" in cli.error(f"train {flags} --test both.csv --set dataset.anomaly=zzz")
    for more in ("", "--test points.csv"):
        assert "needs labels" in cli.error(f"train {flags} --set dataset.anomaly=odd {more}")
    assert "--target none" in cli.error(f"train {cli.points(X.round())} {MODEL} --set dataset.anomaly=odd")


def test_a_classifier_still_warns_of_a_label_that_it_never_saw(cli):
    cli.points(X, Y + 1, name="other.csv")
    assert "cannot be predicted" in cli.train(X, Y, "--test other.csv")["warnings"][0]
    assert "cannot be predicted" in cli("predict m other.csv").err


def test_mistakes_are_named(cli):
    data = cli.points(X, np.where(Y, "fraud", "fine"))
    assert "did you mean 'fraud'" in cli.error(f"train {data} {MODEL} --set dataset.anomaly=frauds")
    assert "applies to the model one_class" in cli.error(
        f"train {data} --model svc --set dataset.anomaly=fraud"
    )
    assert "needs labels" in cli.error(
        f"train {data} {MODEL} --set dataset.anomaly=1 --target none --set dataset.ignore=label"
    )


@pytest.mark.parametrize(
    ("labels", "flags", "expected"),
    [
        (["ok"] * 100, "", {"type": "one_class", "nu": 0.05}),
        (Y, "--set dataset.anomaly=1", {"type": "one_class", "nu": 0.1}),
        (np.where(Y, "a", "b"), "", {"type": "svc", "C": 1, "class_weight": "balanced"}),
    ],
)
def test_init_fits_one_class_and_imbalanced_data(cli, labels, flags, expected):
    cli.points(X, labels)
    cli.ok(f"init points.csv --out c.yaml {flags}")
    written = yaml.safe_load(Path("c.yaml").read_text())
    assert written["model"] == expected
    assert written["dataset"].get("positive") == ("a" if expected["type"] == "svc" else None)
    assert cli.json("train c.yaml")["warnings"] == []
