"""Files written by earlier releases must open whole. Never rewrite a fixture: add a folder for a new format."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from kernelcli.experiment.folds import CrossValidation
from kernelcli.models import KINDS
from kernelcli.store.model_file import VERSION

FIXTURES = Path(__file__).with_name("fixtures")
MODELS = sorted(FIXTURES.glob("*/*.model"))


def test_every_model_and_the_newest_format_have_fixtures():
    assert set(KINDS) <= {path.stem for path in MODELS if path.parent.name == "format-3"}
    assert any(path.parent.name.startswith(f"format-{VERSION}") for path in MODELS)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_predicts_what_it_did(cli, path):
    case = json.loads((path.parent / "predictions.json").read_text())[path.stem]
    found = cli.json(f"predict {path} {path.parent / case.pop('data')} {case.pop('flags', '')}")
    for key, expected in case.items():
        if key == "predictions" and isinstance(expected[0], str):
            assert found[key] == expected
        else:
            np.testing.assert_allclose(found[key], expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("name", ["graphs", "molecules", "strings"])
def test_a_stored_model_loads_in_a_process_that_has_imported_no_kernel_or_encoder(program, name):
    done = program(f"info {name}.model", cwd=FIXTURES / "format-2/objects")
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/sweep.jsonl")), ids=lambda path: path.parent.name)
def test_a_stored_journal_ranks_and_resumes(cli, path):
    shutil.copy(path, "j")
    scores = [json.loads(line)["metrics"]["cv"]["accuracy"] for line in path.read_text().splitlines()]
    assert [cell["score"] for cell in cli.json("report j")["cells"]] == pytest.approx(
        sorted(scores, reverse=True)
    )
    resumed = cli.json(f"sweep {path.with_suffix('.yaml')} --journal j")
    assert (resumed["n_computed"], resumed["n_resumed"]) == (0, 4)


def test_a_stored_comparison_reports_and_resumes(cli):
    shutil.copy(FIXTURES / "format-2/compare.jsonl", "j")
    resumed = cli.json(f"compare {FIXTURES / 'format-2/compare.yaml'} --journal j")
    assert resumed["n_computed"] == 0
    assert cli.json("report j")["results"] == resumed["results"]


@pytest.mark.parametrize("command", ["sweep", "compare"])
def test_stored_nested_scores_are_reported_and_resumed_with_nothing_computed(cli, monkeypatch, command):
    folder = FIXTURES / "format-3-nested"
    key = {"sweep": "nested", "compare": "results"}[command]
    expected = json.loads((folder / "scores.json").read_text())[command]
    shutil.copy(folder / f"{command}-journal.jsonl", "j")
    monkeypatch.setattr(CrossValidation, "fit", pytest.fail)
    # The data is `moons`. Its last digits come from the system's sine, so elsewhere these are other rows.
    resuming = [f"{command} {folder / command}.yaml --journal j"] if sys.platform == "linux" else []
    for line in ("report j", *resuming):
        found = cli.json(line)[key]
        assert (found if command == "sweep" else found[0])["score"] == pytest.approx(expected)


def test_a_journal_with_a_period_in_scaled_units_is_computed_again(cli):
    shutil.copy(FIXTURES / "format-2-periodic/periods.jsonl", "j")
    line = "sweep --dataset iris --kernel 'periodic(period=3)' --grid dataset.scale=none,standard --journal j"
    resumed = cli.json(line)
    assert (resumed["n_resumed"], resumed["n_computed"]) == (1, 1)
