"""MMD, HSIC and CKA against their naive formulas, on every kind of object."""

import numpy as np
import pytest
from object_oracles import OBJECT_LEAVES, naive_matrix, need_rdkit, random_table
from oracles import naive_cka, naive_hsic, naive_mmd
from pytest import approx

import kernelcli
from kernelcli.kernels import Kernel
from kernelcli.system.schema import to_tree

pytestmark = pytest.mark.filterwarnings("ignore::kernelcli.KernelcliWarning")

# The first three rows are left out, because an empty SMILES is a missing value.
TABLE = {name: cells[3:] for name, cells in random_table(19, 0).items()}
IN_FIRST = np.arange(16) < 7
SIZES = np.outer(TABLE["size"], TABLE["size"])


def part(column, rows=slice(None)):
    return {name: TABLE[name][rows] for name in (column, "size")}


@pytest.mark.parametrize(("leaf", "column"), OBJECT_LEAVES.items())
def test_the_statistics_agree_with_naive_formulas(leaf, column):
    if column == "smiles":
        need_rdkit()
    tree = to_tree(Kernel.from_tree(leaf)) | {"columns": [column]}
    matrix = naive_matrix(tree, TABLE, TABLE)
    kernel = Kernel.from_tree(tree)
    samples = part(column, slice(7)), part(column, slice(7, None))

    found = kernelcli.mmd(
        *samples, kernel=kernel + kernelcli.Linear(), scale="none", permutations=19
    ).document
    assert found["statistic"] == approx(naive_mmd(matrix + SIZES, IN_FIRST))
    expected = approx((naive_hsic(matrix, SIZES), naive_cka(matrix, SIZES)))
    found = kernelcli.hsic(part(column), y="size", kernel=kernel, y_kernel="linear", permutations=19).document
    assert (found["statistic"], found["cka"]) == expected
    found = kernelcli.hsic(part(column), y=column, kernel="linear", y_kernel=kernel, permutations=19).document
    assert (found["statistic"], found["cka"]) == expected
    found = kernelcli.gram(part(column), target="none", kernel=[kernel, kernel + kernelcli.Linear()]).document
    assert found["cka"][0][1] == approx(naive_cka(matrix, matrix + SIZES))


def test_two_sets_of_graphs_keep_their_node_and_edge_labels():
    def path(nodes, bonds):
        return kernelcli.Graph([(at, at + 1) for at in range(len(bonds))], nodes, edge_labels=bonds)

    graphs = [
        path("CCO", "12"),
        path("CO", "2"),
        path("CCC", "11"),
        path("NCO", "32"),
        path("SO", "2"),
        path("NN", "3"),
    ]
    kernel = kernelcli.WeisfeilerLehman(rounds=2, edges=True)
    found = kernelcli.mmd({"g": graphs[:3]}, {"g": graphs[3:]}, kernel=kernel).document
    assert found["statistic"] == approx(naive_mmd(kernel(graphs), np.arange(6) < 3))


def test_by_default_a_column_of_text_or_fingerprints_is_tested_beside_numbers():
    random = np.random.default_rng(0)

    def sample(words, share):
        texts = [
            " ".join(random.choice(f"the item came on time and it was {words}".split(), 9)) for _ in range(40)
        ]
        bits = ["".join(row) for row in np.where(random.random((40, 128)) < share, "1", "0")]
        return {"review": texts, "bits": bits, "size": random.normal(size=40)}

    for second, changed in (
        (sample("bad bad broken", 0.2), "review"),
        (sample("good good fine", 0.35), "bits"),
    ):
        found = kernelcli.mmd(sample("good good fine", 0.2), second, permutations=199).document
        assert [one["column"] for one in found["columns"] if one["p_value"] < 0.02] == [changed]
