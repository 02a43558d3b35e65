import pytest

from kernelcli.datasets.kinds import kind_of_cells


@pytest.mark.parametrize("form", ["n{}", "c{}", "c1-{}", "cn{}", "n1.{}"])
def test_codes_are_not_taken_for_smiles(form):
    assert kind_of_cells([form.format(at) for at in range(12)]) != "smiles"


def test_an_aromatic_ring_is_enough_to_tell_smiles():
    rings = ["c1ccccc1", "n1ccccc1", "c1ccc2ccccc21", "c1ccoc1"]
    assert kind_of_cells(["C" * at + ring for at in range(3) for ring in rings]) == "smiles"
