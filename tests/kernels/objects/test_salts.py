"""Molecules of several unconnected parts."""

from pathlib import Path

import pytest
from object_oracles import need_rdkit


def test_a_salt_is_compared_and_its_substructures_are_named(cli):
    need_rdkit()
    Path("s.csv").write_text("smiles,label\nCC(=O)[O-].[Na+],a\nCCC(=O)O,a\nCl.CCN,b\nCCCN,b\n")
    assert cli.json("gram --dataset s.csv --kernel morgan")["matrix"][0][1] == pytest.approx(0.25)

    def names(row):
        found = cli.json(f"explain --dataset s.csv --kernel morgan --row {row}")["features"]
        return {term["name"] for term in found}

    assert "[Na+]" in names(1)
    assert {"[ClH]", "C(C)N"} <= names(3)
