"""`model.max_seconds`, on a clock that only the work on kernel values moves."""

import time
from pathlib import Path

import numpy as np
import pytest
from plans import force_plan
from pytest import approx

from kernelcli import CustomKernel, estimators
from kernelcli.experiment import folds
from kernelcli.kernels import KINDS
from kernelcli.kernels.objects import compared
from kernelcli.learning import learner
from kernelcli.models import TrainedModel
from kernelcli.system.resources import OutOfTimeError, Resources, check_deadline, until

ROWS = 60
WHOLE = ROWS * ROWS  # The seconds that the matrix takes.
FLAGS = "--dataset s.csv --threads 1"


class Clock:
    seconds = 0


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(time, "monotonic", lambda: clock.seconds)
    return clock


@pytest.fixture
def slow(cli, clock, monkeypatch):
    """Each pair of sequences takes a second, and the core takes a few pairs at a time. Two thirds are labelled 0."""
    random = np.random.default_rng(0)
    lines = ["".join(random.choice(list("ACGT"), 30)) + f",{int(row % 3 == 0)}\n" for row in range(ROWS)]
    Path("s.csv").write_text("seq,label\n" + "".join(lines))
    compare = compared.Subsequence.compare

    def counted(self, left, right):
        clock.seconds += len(left) * len(right)
        return compare(self, left, right)

    monkeypatch.setattr(compared.Subsequence, "compare", counted)
    monkeypatch.setattr(compared, "_LETTER_PAIRS_AT_ONCE", 1)
    return clock


@pytest.mark.parametrize("limit", [20, 300])
@pytest.mark.parametrize(
    "flags",
    [
        "--kernel subsequence",
        "--kernel 'normalize(subsequence)' --set model.probability=true",
        "--kernel subsequence --set model.threshold=auto",
        "--kernel subsequence --set approximation=nystrom",
        "--kernel subsequence --set approximation=nystrom --model logistic",
        "--kernel 'learn * subsequence + learn * spectrum'",
        *(
            f"--kernel subsequence --model {model}"
            for model in ("nu_svc", "svr", "nu_svr", "one_class", "logistic", "ridge", "gp")
        ),
    ],
)
def test_the_limit_covers_making_the_matrix(cli, slow, flags, limit):
    found = cli.json(f"train {FLAGS} {flags} --set model.max_seconds={limit} --save m", code=3)
    assert found["solver"]["status"] == "max_seconds"
    assert slow.seconds <= 1.1 * limit + 20
    assert any("the model is a constant" in warning for warning in found["warnings"])
    cli.ok("predict m s.csv")


def test_a_model_without_time_predicts_the_shares_of_the_classes(cli, slow):
    line = f"train {FLAGS} --kernel subsequence --set model.max_seconds=100 --model"
    assert cli.json(f"{line} svc", code=3)["metrics"]["train"]["accuracy"] == approx(2 / 3)
    entropy = -(np.log(1 / 3) + 2 * np.log(2 / 3)) / 3
    assert cli.json(f"{line} logistic", code=3)["metrics"]["train"]["log_loss"] == approx(entropy)


def test_a_limit_that_is_not_reached_changes_nothing(cli, slow):
    line = f"train {FLAGS} --kernel subsequence --cv 3"
    limited = cli.json(f"{line} --set model.max_seconds={2 * WHOLE}")
    assert (limited["solver"]["status"], limited["metrics"]) == ("converged", cli.json(line)["metrics"])


@pytest.mark.parametrize("command", ["train", "sweep --grid model.C=1,10,100"])
def test_folds_and_trials_are_charged_for_the_matrix_that_they_share(cli, slow, command):
    found = cli.json(f"{command} {FLAGS} --kernel subsequence --cv 3 --set model.max_seconds=300", code=3)
    assert {one["status"] for one in found.get("cells") or found["folds"]} == {"max_seconds"}
    assert slow.seconds <= 2 * 320  # Once for the folds, and once for the whole fit.


def test_the_folds_that_tune_a_threshold_share_the_limit(cli, slow):
    flags = "--kernel subsequence --model logistic --set model.threshold=auto --set model.max_seconds=300"
    cli.json(f"train {FLAGS} {flags}", code=3)
    assert slow.seconds <= 320


def test_a_trial_with_a_longer_limit_gets_its_matrix(cli, slow):
    line = f"sweep {FLAGS} --kernel subsequence --cv 3 --grid model.max_seconds=300,{2 * WHOLE}"
    assert [trial["status"] for trial in cli.json(line, code=3)["cells"]] == ["converged", "max_seconds"]


@pytest.mark.parametrize(("form", "solver"), [("cached", "smo"), ("tiled", "smo"), ("stored", "batch")])
def test_a_solver_that_makes_rows_as_it_goes_is_cut_off(cli, slow, monkeypatch, form, solver):
    force_plan(monkeypatch, form=form, solver=solver, stores_at_once=False)
    found = cli.json(f"train {FLAGS} --kernel subsequence --set model.max_seconds=300", code=3)
    assert (found["solver"]["status"], found["solver"]["kkt_violation"]) == ("max_seconds", None)
    assert slow.seconds <= 360


def test_a_fit_that_is_cut_off_keeps_its_steps_and_is_not_scored_at_length(cli, slow, monkeypatch):
    force_plan(monkeypatch, form="tiled", solver="smo", smallest_set=16, largest_set=16, one_block_up_to=0)
    found = cli.json(f"train {FLAGS} --kernel subsequence --set model.max_seconds=2000", code=3)
    assert found["solver"]["status"] == "max_seconds"
    assert found["model"]["n_support_vectors"] > 0
    assert not found["metrics"].get("train")
    assert slow.seconds <= 1.2 * 2000 + 20


def test_each_block_ends_at_its_own_deadline_on_every_thread(clock):
    reached = []
    with until(10):
        with until(5):
            clock.seconds = 6
            Resources(2).map(lambda item, _: reached.append(item), [1, 2])
        reached.append("after the inner")
        with until(20):
            clock.seconds = 11
            check_deadline()
        reached.append("after the outer's deadline")
    check_deadline()
    assert reached == ["after the inner"]


def test_a_users_kernel_is_cut_off_too(clock):
    class Slow(CustomKernel, frozen=True, kw_only=True):
        def matrix(self, x, z):
            clock.seconds += len(x) * len(z)
            return x @ z.T

    x = np.random.default_rng(0).normal(size=(200, 2))
    try:
        with pytest.warns(Warning, match="max_seconds"):
            estimators.SVC(kernel=Slow(), max_seconds=2000).fit(x, x[:, 0] > 0)
    finally:
        del KINDS["slow"]
    assert clock.seconds <= 2400


@pytest.mark.parametrize(
    ("module", "stage", "flags"),
    [(learner, "learn", "--gamma learn"), (folds, "_tune_threshold", "--set model.threshold=auto")],
)
def test_slow_tuning_leaves_time_for_the_fit(cli, clock, monkeypatch, module, stage, flags):
    def endless(*_):
        while True:
            clock.seconds += 1
            check_deadline()

    monkeypatch.setattr(module, stage, endless)
    found = cli.json(f"train --dataset moons {flags} --cv 2 --set model.max_seconds=100", code=3)
    assert {one["status"] for one in (found["solver"], *found["folds"])} == {"max_seconds"}
    assert found["metrics"]["train"]["accuracy"] > 0.85
    assert "ran out of time, so the" in found["warnings"][0]


def test_pairs_that_never_started_have_no_certificate(cli):
    solver = cli.json("train --dataset iris --set model.max_seconds=1e-9", code=3)["solver"]
    assert (solver["kkt_violation"], solver["duality_gap"]) == (None, None)


def test_unfinished_calibration_is_named(cli):
    found = cli.json(
        "train --dataset moons --set model.probability=true --set model.max_iterations=2", code=3
    )
    assert any("calibrate the probabilities" in warning for warning in found["warnings"])


@pytest.mark.parametrize("output", ["--plot p.png", "--format markdown", "--format latex", "--format csv"])
def test_every_output_copes_without_training_scores(cli, slow, monkeypatch, output):
    def late(*_):
        raise OutOfTimeError

    monkeypatch.setattr(TrainedModel, "score", late)
    ran = cli(f"train {FLAGS} --kernel subsequence --set model.max_seconds=300 {output}")
    assert (ran.code, "no time to score the training rows" in ran.err) == (3, True)
