"""What a sweep refuses beforehand, what it keeps after a failure, and where its budget stops it."""

import os
import time
from pathlib import Path

import pytest

from kernelcli.experiment import training
from kernelcli.running import chains, cluster
from kernelcli.running.journal.file import read_lines
from kernelcli.system.errors import InputError
from kernelcli.tuning import sweep
from kernelcli.tuning.auto.budget import SearchBudget
from kernelcli.tuning.auto.trials import Trials

# The matrix of these 400 rows takes 1.28 MB, that of four fifths of them 0.82 MB, and that of 600 rows' folds 1.84 MB.
TIGHT = "--dataset moons --set dataset.rows=400 --memory 1MB --cv 5 --journal j"
AUTO = "sweep --dataset moons --kernel auto --cv 2 --threads 1"

pytestmark = pytest.mark.usefixtures("needing_whole_matrix")


@pytest.mark.parametrize(
    "flags",
    [
        "--model ridge --kernel auto",
        "--model ridge",
        "--model logistic --set sweep.nested=2",
        "--model ridge --set dataset.rows=600 --shard 1/2",
    ],
)
def test_a_sweep_that_cannot_finish_is_refused_before_any_trial(cli, flags):
    message = cli.error(f"sweep {TIGHT} {flags}")
    assert "rows needs" in message
    assert "add `approximation: nystrom`" in message
    assert not os.path.exists("j")


def test_so_is_an_approximation_whose_rank_is_too_large(cli):
    assert "400 needs" in cli.error(f"sweep {TIGHT} --set approximation=nystrom")
    assert not os.path.exists("j")


def test_a_shard_needs_room_only_for_its_folds(cli):
    assert cli.json(f"sweep {TIGHT} --model ridge --grid model.lambda=1 --shard 1/1")["best"]


def test_a_trial_without_room_for_its_refit_fails_while_the_rest_go_on(cli):
    line = f"sweep {TIGHT} --grid model=logistic,svc"
    found = cli.json(line, code=3)
    assert [trial["status"] for trial in found["cells"]] == ["converged", "failed"]
    assert "on 400 rows needs" in found["cells"][1]["error"]
    assert "--retry" in found["cells"][1]["error"]
    assert found["solver"]["status"] == "converged"
    assert cli.json(f"{line} --retry".replace("1MB", "10MB"))["n_computed"] == 1


def test_a_search_passes_over_a_model_without_room(cli):
    line = "sweep --dataset moons --set dataset.rows=200 --memory 1MB --model gp --kernel auto --cv 2"
    found = cli.json(f"{line} --set sweep.samples=1 --grid model.optimize=true,false")
    assert {trial["params"]["model"]["optimize"] for trial in found["cells"]} == {False}
    assert any("passed over model.optimize = true" in warning for warning in found["warnings"])


def test_a_comparison_refuses_a_method_before_tuning_it(cli):
    line = "compare --dataset moons --set dataset.rows=500 --memory 1MB --cv 5 --journal j --model logistic"
    assert "on 400 rows needs" in cli.error(f"{line} --kernel auto --kernel rbf")
    assert not read_lines("j")
    ran = cli(f"{line} --model svc --set sweep=none")
    assert ran.code == 3
    assert "logistic: failed: exact logistic on 400 rows needs" in ran.err


def test_train_refuses_before_it_learns(cli, monkeypatch):
    monkeypatch.setattr(training, "prepare", pytest.fail)
    assert "400 rows needs" in cli.error(f"train {TIGHT} --model logistic --kernel 'rbf(gamma=learn)'")


@pytest.mark.parametrize(
    ("step", "error", "warning"),
    [
        ("run", InputError("no good"), "the refit of the best trial failed: no good"),
        ("run", MemoryError(), "the refit of the best trial failed: the system ran out of memory"),
        ("nested_score", InputError("no good"), "the nested score failed: no good"),
    ],
)
def test_a_failure_after_the_ranking_keeps_it(cli, monkeypatch, step, error, warning):
    def fail(*_, **__):
        raise error

    line = "sweep --dataset moons --grid model.C=1,10 --set sweep.nested=2"
    expected = [trial["params"] for trial in cli.json(line)["cells"]]
    monkeypatch.setattr(sweep, step, fail)
    found = cli.json(f"{line} --out best.yaml", code=3)
    assert [trial["params"] for trial in found["cells"]] == expected
    assert any(one.startswith(warning) for one in found["warnings"])
    assert Path("best.yaml").exists()
    assert "Ranking" in cli(line).out


@pytest.fixture
def a_second_a_trial(monkeypatch):
    seconds = [0.0]
    fit = chains.CrossValidation.fit

    def counted(*arguments):
        seconds[0] += 1
        return fit(*arguments)

    monkeypatch.setattr(chains.CrossValidation, "fit", counted)
    monkeypatch.setattr(time, "perf_counter", lambda: seconds[0])


@pytest.mark.parametrize(("budget", "trials"), [(1e-9, 1), (3, 3), (8.5, 8)])
def test_the_clock_is_read_between_the_trials_of_the_first_grid(
    cli, a_second_a_trial, without_scales, budget, trials
):
    found = cli.json(f"{AUTO} --model logistic --set sweep.budget={budget}")
    assert len(found["cells"]) == trials
    assert found["solver"]["status"] == "converged"
    assert any("no time for the rest of a grid, linear" in warning for warning in found["warnings"])


def test_a_short_budget_goes_to_the_strongest_kernel_and_a_long_one_is_not_used_up(cli, a_second_a_trial):
    short = cli.json(f"{AUTO} --model svc --set sweep.budget=0.001")
    assert [trial["params"]["kernel"]["type"] for trial in short["cells"]] == ["laplacian"]
    assert short["warnings"][0].endswith("some learned kernels; raise sweep.budget from 0.001 s")
    long = cli.json(f"{AUTO} --model svc --set sweep.budget=500")
    assert 6 < len(long["cells"]) < 250
    assert not any("no time" in warning for warning in long["warnings"])


@pytest.mark.parametrize("model", ["svc", "logistic"])
@pytest.mark.parametrize("need", ["", "--save m", "--out-of-fold o.csv", "--test moons"])
def test_a_long_refit_is_stopped_unless_something_needs_it(cli, monkeypatch, model, need):
    prepare, monotonic = training.prepare, time.monotonic

    def slow(*arguments):
        monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 100)
        return prepare(*arguments)

    monkeypatch.setattr(training, "prepare", slow)
    found = cli.json(f"{AUTO} --model {model} --set sweep.budget=0.01 {need}")
    assert found["best"]["status"] == "converged"
    assert ("solver" in found) == bool(need)
    assert any("takes over 5 s" in warning for warning in found["warnings"]) == (not need)


def test_a_factorisation_that_would_take_too_long_is_not_begun(cli, a_second_a_trial, monkeypatch):
    monkeypatch.setattr(sweep, "run", pytest.fail)
    found = cli.json(f"{AUTO} --model ridge --set dataset.rows=3000 --set sweep.budget=1")
    assert any("takes over 5 s" in warning for warning in found["warnings"])


def test_a_failed_trial_is_no_result(cli, a_second_a_trial, without_scales):
    line = f"{AUTO} --set sweep.budget=0.5"
    fit = chains.CrossValidation.fit
    calls = []

    def failing_twice(*arguments):
        calls.append(fit(*arguments))
        if len(calls) <= 2:
            raise InputError("no good")
        return calls[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chains.CrossValidation, "fit", failing_twice)
        assert [trial["status"] for trial in cli.json(line)["cells"]] == ["converged", "failed", "failed"]


def test_a_resumed_search_stops_where_the_first_did_and_goes_on_with_more_time(
    cli, a_second_a_trial, without_scales
):
    def counts(budget):
        found = cli.json(f"{AUTO} --journal j --set sweep.budget={budget}")
        return found["n_computed"], found["n_resumed"]

    assert [counts(3), counts(3), counts(5)] == [(3, 0), (0, 3), (2, 3)]


def test_a_count_of_kernels_reads_no_clock(cli, a_second_a_trial, without_scales):
    line = f"{AUTO} --set sweep.samples=1 --grid model.C=log2:-10:10:1"
    assert len(cli.json(line)["cells"]) >= 4 * 21  # They take longer than the usual budget.


@pytest.mark.slow
def test_dask_workers_stop_between_trials(cli, monkeypatch, without_scales):
    pytest.importorskip("distributed")
    kept, keep = [], Trials._keep
    monkeypatch.setattr(Trials, "_keep", lambda *arguments: kept.append(keep(*arguments)))
    monkeypatch.setattr(SearchBudget, "spent", property(lambda _: len(kept)))
    monkeypatch.setattr(cluster, "_POLL_SECONDS", 0.01)
    line = f"{AUTO} --set dataset.rows=500 --grid model.C=log2:-10:10:0.25 --set sweep.budget=2"
    assert 2 <= len(cli.json(f"{line} --scheduler local")["cells"]) < 4 * 81
