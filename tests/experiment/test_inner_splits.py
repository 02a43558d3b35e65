"""Groups and time hold in every split, and a statistic counts each row and each held-out set once."""

import re
from pathlib import Path

import numpy as np
import pytest
from msgspec import structs
from pytest import approx

from kernelcli.datasets import CvSpec, Splitter, dataset_of
from kernelcli.experiment import folds
from kernelcli.models import TrainedModel, prediction
from kernelcli.models.svm import calibration

GROUP, TIME = 0, 1


def write(name, **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


@pytest.fixture
def held_out(monkeypatch):
    """For each prediction of rows that a fit did not train on: its support vectors, and those rows.

    It watches the predictions and not the splitter, so that it sees a split however that was made.
    """
    seen = []

    def note(trained, predicted):
        if not np.isin(predicted[:, 2], trained[:, 2]).any():
            seen.append((trained, predicted))

    def decide_rows(fit, gram, rows, resources):
        note(gram.x[fit.support], gram.x[rows])
        return prediction.decide_rows(fit, gram, rows, resources)

    def decide(self, x, *more, original=TrainedModel.decide):
        note(self.vectors, x)
        return original(self, x, *more)

    for module in (folds, calibration):
        monkeypatch.setattr(module, "decide_rows", decide_rows)
    monkeypatch.setattr(TrainedModel, "decide", decide)
    return seen


CLASSES = "--target kind --set dataset.ignore=value"
VALUES = "--target value --set dataset.ignore=kind"
# Each command, with the fewest splits that it must make.
COMMANDS = {
    f"train {CLASSES} --cv 3": 3,
    f"train {CLASSES} --set dataset.test_size=0.25": 1,
    f"train {CLASSES} --set model.probability=true": 5,
    f"train {CLASSES} --set model.probability=true --cv 3 --set dataset.test_size=0.25": 24,
    f"train {CLASSES} --set model.threshold=auto": 5,
    f"train {CLASSES} --set model.threshold=auto --set model.probability=true --cv 2": 40,
    f"train {CLASSES} --kernel rbf(gamma=learn) --cv 2": 2,
    f"train {VALUES} --model ridge --interval 0.8": 5,
    f"train {VALUES} --model gp --set model.noise=0.1 --interval 0.8 --cv 2": 17,
    f"sweep {CLASSES} --cv 2 --grid model.C=1,2 --set model.probability=true --set sweep.nested=2": 60,
    f"sweep {VALUES} --cv 2 --kernel auto --set sweep.samples=1 --grid model.C=1,2,3,4": 8,
    f"compare {CLASSES} --cv 2 --grid model.C=1,2 --set compare.inner_folds=2": 6,
    f"explain {CLASSES} --row 1 --set model.probability=true": 5,
}


@pytest.mark.parametrize(("command", "fewest"), COMMANDS.items())
@pytest.mark.parametrize("structure", ["groups", "oldest first", "newest first"])
def test_no_split_divides_a_group_or_trains_on_the_future(cli, held_out, structure, command, fewest):
    random = np.random.default_rng(0)
    group = random.permutation(240) % 24
    time = {"groups": random.permutation(240), "oldest first": np.arange(240) // 3}.get(
        structure, -(np.arange(240) // 3)
    )
    u = random.normal(size=240)
    columns = {"copy_of_site": group, "when" if structure == "groups" else "day": time, "u": u}
    write(
        "t.csv",
        **columns,
        site=group,
        kind=np.where(u + random.normal(size=240) > 0, "p", "q"),
        value=np.sin(u),
    )
    flags = "--dataset t.csv --scale none" + (" --group site" if structure == "groups" else "")
    cli.ok(f"{command} {flags}")

    assert len(held_out) >= fewest
    for trained, predicted in held_out:
        if structure == "groups":
            assert not set(trained[:, GROUP]) & set(predicted[:, GROUP])
        else:
            assert trained[:, TIME].max() < predicted[:, TIME].min()


def visits(seed, subjects):
    """Ten nearly equal rows for each subject, whose label the features hardly tell."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(subjects, 5))
    label = 1 * (x[:, 0] + random.normal(0, 2, subjects) > 0)
    value = x[:, 0] + random.normal(size=subjects)
    rows = x.repeat(10, axis=0) + random.normal(0, 0.05, (10 * subjects, 5))
    features = {f"x{at}": column for at, column in enumerate(rows.T)}
    extras = {"subject": np.arange(subjects).repeat(10), "label": label.repeat(10)}
    return features | extras | {"value": value.repeat(10) + random.normal(0, 0.1, 10 * subjects)}


def test_probabilities_and_intervals_hold_for_new_subjects(cli):
    write("t.csv", **visits(0, 60))
    write("new.csv", **visits(1, 200))
    line = "train --dataset t.csv --test new.csv --group subject"
    found = cli.json(f"{line} --set dataset.ignore=value --C 10 --set model.probability=true")
    assert found["metrics"]["test"]["log_loss"] < 0.72

    process = "--model gp --set model.noise=0.01 --gamma 0.05 --interval 0.9 --save m"
    found = cli.json(f"{line} --target value --set dataset.ignore=label {process}")
    assert found["metrics"]["test"]["coverage"] > 0.8
    assert cli.json("predict m new.csv --interval 0.9")["metrics"] == approx(found["metrics"]["test"])


@pytest.mark.parametrize("groups", [2, 3])
@pytest.mark.parametrize("model", ["svc", "nu_svc --set model.nu=0.6"])
def test_calibration_makes_do_with_few_and_lopsided_groups(cli, groups, model):
    random = np.random.default_rng(0)
    site = np.arange(120) % groups
    u = random.normal(np.where(site == 0, 1.2, -1.2 / (groups - 1)), 1)
    write("t.csv", u=u, site=site, y=1 * (u > 0))
    found = cli.json(f"train --dataset t.csv --group site --model {model} --set model.probability=true")
    assert found["metrics"]["train"]["log_loss"] < 0.69


def test_a_sample_takes_whole_groups_unless_too_few_would_fit():
    rows = dataset_of(np.zeros((3000, 1)))
    for size, is_whole in ((7, True), (600, False)):
        groups = np.arange(3000) // size
        sample = Splitter(structs.replace(rows, groups=groups), CvSpec(), 0).sample(np.arange(3000), 1000)
        assert 990 < len(sample) <= 1000
        assert (np.isin(groups, groups[sample]).sum() == len(sample)) == is_whole


def test_repeats_of_the_same_folds_add_no_evidence(cli):
    random = np.random.default_rng(0)
    x = random.normal(size=(2, 150))
    write(
        "t.csv",
        u=x[0],
        v=x[1],
        site=np.arange(150) % 5,
        y=1 * (x[0] + x[1] ** 2 / 2 > random.normal(0.5, 0.7, 150)),
    )
    flags = "--dataset t.csv --group site --cv 5"

    def p_values(document):
        return [one["p_value"] for one in document.get("results") or document["cells"]]

    for command in (
        "compare --kernel linear --kernel rbf --set sweep=none",
        "sweep --grid kernel=linear,rbf",
    ):
        once = p_values(cli.json(f"{command} {flags}"))
        assert any(0.01 < p < 1 for p in once)
        assert p_values(cli.json(f"{command} {flags} --set cv.repeats=10")) == approx(once)
        journal = command.split()[0]
        for seed in range(4):
            cli.ok(f"{command} {flags} --seed {seed} --journal {journal}")
        assert p_values(cli.json(f"report {journal}")) == approx(once)

        cli.ok(f"{command} {flags} --set cv.repeats=10 --journal repeated")
        Path("older").write_text(re.sub(r',"fold_ids":\[.*?\]', "", Path("repeated").read_text()))
        assert "fold_ids" not in Path("older").read_text()
        assert p_values(cli.json("report older")) == approx(once)
        Path("repeated").unlink()


def test_repeats_add_no_rows_to_an_interval(cli):
    line = "train --dataset sine --set dataset.rows=20 --model ridge --cv 5"
    for repeats in (1, 5):
        assert "the folds have 20" in cli.error(f"{line} --interval 0.99 --set cv.repeats={repeats}")
    cli.ok(f"{line} --set cv.repeats=5 --save m")
    assert "the folds have 20" in cli.error("predict m sine --interval 0.99")


def test_a_poor_cell_does_not_tie_with_the_best(cli):
    cells = cli.json("sweep --dataset wine --scale standard")["cells"]
    assert min(cell["score"] for cell in cells if cell["tied_with_best"]) > 0.95


@pytest.mark.parametrize("structure", ["--group subject", "--set dataset.order=subject"])
def test_ridge_leaves_one_row_out_only_where_rows_are_independent(cli, structure):
    write("t.csv", **visits(0, 20))
    line = "train --dataset t.csv --model ridge"
    assert cli.json(line)["model"]["loo_mse"] > 0
    assert cli.json(f"{line} {structure}")["model"].get("loo_mse") is None
    found = cli.json(f"{line} {structure} --set model.loo=true")
    assert found["model"].get("loo_mse") is None
    assert any("model.loo is left out" in warning for warning in found["warnings"])


def test_repeats_are_not_counted_as_more_folds_or_rows(cli):
    write("t.csv", **visits(0, 5))
    flags = "--dataset t.csv --group subject --model ridge --cv 5 --set cv.repeats=4"
    assert "over 5 folds" in cli.ok(f"train {flags}")
    assert "(50 rows)" in cli.ok(f"importance {flags}")
