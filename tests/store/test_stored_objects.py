"""Stored models of strings and graphs hold hashes of their terms, which every later release must reproduce."""

import json
from pathlib import Path

import pytest
from object_oracles import need_rdkit

FOLDER = Path(__file__).parents[1] / "fixtures" / "format-2" / "objects"
CASES = json.loads((FOLDER / "predictions.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_a_stored_model_predicts_and_explains_what_it_did(cli, name):
    if name == "molecules":
        need_rdkit()
    case = CASES[name]
    model = FOLDER / f"{name}.model"
    data = FOLDER / case["data"]
    assert cli.json(f"predict {model} {data}")["decision"] == pytest.approx(case["decision"], rel=1e-7)
    terms = cli.json(f"explain {model} --dataset {data} --row 1")["features"]
    assert {term["name"] for term in terms} == set(case["terms"])
