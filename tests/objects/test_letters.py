"""How the string kernels read letters: case in SMILES, U in bases, and letters that training never saw."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import kernelcli
from kernelcli import Kernel

FIXTURES = Path(__file__).parents[1] / "fixtures/format-3-strings"
KERNELS = ["spectrum", "weighted_degree", "gapped(length=4, k=2)", "subsequence"]
AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"


def sequences(letters, motif, count=40):
    draw = random.Random(0)
    flanks = [["".join(draw.choices(letters, k=size)) for size in (8, len(motif), 8)] for _ in range(count)]
    return [left + (motif if row % 2 else other) + right for row, (left, other, right) in enumerate(flanks)]


def write_fasta(name, items):
    Path(name).write_text("".join(f">{'ab'[row % 2]}\n{item}\n" for row, item in enumerate(items)), "utf-8")


DNA = sequences("ACGT", "TTGACTCATT")
RNA = [item.replace("T", "U") for item in DNA]


@pytest.mark.parametrize("kernel", KERNELS)
def test_case_counts_in_smiles_by_default(cli, kernel):
    smiles = ["c1ccccc1", "C1CCCCC1"]
    Path("t.csv").write_text("molecule,y\n{},1\n{},2\n".format(*smiles))
    kernel = Kernel.from_tree(kernel)
    expected = Kernel.from_tree(str(kernel).replace("=auto", "=true"))(smiles)
    found = cli.json("gram --dataset t.csv --kernel", str(kernel))
    assert found["matrix"] == kernel(smiles).tolist() == expected.tolist()
    assert expected[0, 1] < expected[0, 0]
    assert not any("case" in warning for warning in found["warnings"])


@pytest.mark.parametrize("kernel", KERNELS)
def test_case_counts_if_either_list_holds_smiles(kernel):
    kernel = Kernel.from_tree(kernel)
    benzene, cyclohexane = ["c1ccccc1"], ["C1CCCCC1"]
    expected = kernel(benzene + cyclohexane)[0, 1]
    assert kernel(benzene, cyclohexane).item() == kernel(cyclohexane, benzene).item() == expected


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("trained", "new"), [(DNA, RNA), (RNA, DNA), (DNA[:20] + RNA[20:], RNA)])
def test_u_is_t_in_bases(cli, kernel, trained, new):
    write_fasta("train.fa", trained)
    write_fasta("new.fa", [item.lower() for item in new])
    cli.ok("train --dataset train.fa --save m --kernel", f"normalize({kernel})")
    found = cli.json("predict m new.fa")
    assert found["metrics"]["accuracy"] > 0.9
    assert not found["warnings"]
    assert found["decision"] == pytest.approx(kernelcli.load("m").predict(DNA).decision)
    kernel = Kernel.from_tree(kernel)
    np.testing.assert_allclose(kernel(trained, new), kernel(DNA))


def test_u_is_t_in_short_strings_of_capitals():
    assert kernelcli.Spectrum()(["ACGT"], ["ACGU"]) == 2


@pytest.mark.parametrize(
    "pair", [("MKTAYIAKQR", "MKUAYIAKQR"), ("cat", "cut"), ("a cat cut a tag", "a cat ctt a uag")]
)
def test_u_is_not_t_in_proteins_or_words(pair):
    matrix = kernelcli.Spectrum()(pair)
    assert matrix[0, 1] < matrix[0, 0]


def test_a_peptide_that_looks_like_bases_is_still_a_peptide(cli):
    write_fasta("train.fa", sequences(AMINO_ACIDS, "GACTACGA"))
    cli.ok("train --dataset train.fa --kernel spectrum --save m")
    with pytest.warns(kernelcli.KernelcliWarning, match="never saw \\('U'\\)"):
        decision = kernelcli.load("m").predict(["GACTACGA", "GACUACGA"]).decision
    assert decision[0] != decision[1]


def test_the_terms_of_rna_keep_their_u(cli):
    write_fasta("t.fa", RNA)
    assert "U" in cli.json("features --dataset t.fa --kernel spectrum(k=8)")["features"][0]["name"]


@pytest.mark.parametrize("kernel", [[], ["--kernel", "gapped"]])
def test_letters_that_training_never_saw_get_one_warning(cli, kernel):
    write_fasta("train.fa", DNA)
    write_fasta("new.fa", [DNA[0], "NR" + DNA[1][2:]])
    assert not cli.json("train --dataset train.fa --cv 2 --save m", *kernel)["warnings"]
    for command in ("predict m new.fa", "train --dataset train.fa --test new.fa"):
        (warning,) = (text for text in cli.json(command)["warnings"] if "never saw" in text)
        assert "in 1 of 2 rows, 'sequence' has letters that training never saw ('N', 'R')" in warning


@pytest.mark.parametrize(
    ("data", "kernel", "resumes"),
    [
        ("plain.csv", "words", True),
        ("scripts.csv", "words", False),
        ("scripts.csv", "words(split=simple)", True),
        ("scripts.csv", "spectrum", True),
        ("smiles.csv", "spectrum", False),
        ("smiles.csv", "spectrum(case_sensitive=false)", True),
        ("dna.fa", "normalize(spectrum)", True),
        ("rna.fa", "normalize(spectrum)", True),
        ("mixed.fa", "normalize(spectrum)", False),
    ],
)
def test_a_stored_journal_resumes_only_where_the_scores_are_the_same(cli, data, kernel, resumes):
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True)
    line = f"sweep --dataset {data} --kernel {kernel} --grid model.C=1,10 --cv 2 --journal journal.jsonl"
    assert cli.json(line)["n_resumed"] == 2 * resumes


def test_a_stored_model_keeps_its_rules_when_it_is_saved_again(cli):
    texts = ["it was बहुत अच्छा 😍 :)"]
    model = kernelcli.load(FIXTURES / "words.model")
    model.save("again")
    assert kernelcli.load("again").kernel.split == "simple"
    assert kernelcli.load("again").predict(texts).decision == model.predict(texts).decision


def test_the_search_tries_gapped_on_proteins_with_few_positives(cli):
    draw = random.Random(0)
    motif = "W.C.H.MW.C.Y.FW.H.C.M"
    patterns = [motif] * 8 + ["." * len(motif)] * 60
    items = ["".join(draw.choice(AMINO_ACIDS) if c == "." else c for c in pattern) for pattern in patterns]
    records = (f">{int(row < 8)}\n{'A' * (row % 5)}{item}\n" for row, item in enumerate(items))
    Path("t.fa").write_text("".join(records))
    found = cli.json("sweep --dataset t.fa --kernel auto --cv 4 --set sweep.samples=5")
    assert all(name in str(found["cells"]) for name in ("spectrum", "gapped", "subsequence"))
    assert found["cells"][0]["score"] > 0.9


def test_the_search_names_a_kernel_that_is_too_slow_to_start(cli, monkeypatch):
    monkeypatch.setattr("kernelcli.tuning.auto.plain._OPERATIONS_A_SECOND", 1e-3)
    write_fasta("t.fa", DNA)
    found = cli.json("sweep --dataset t.fa --kernel auto --cv 2")
    assert "gapped" not in str(found["cells"])
    assert any("no time for normalize(gapped)" in warning for warning in found["warnings"])


@pytest.mark.parametrize(
    ("letters", "k"),
    [
        ("ACGT", 5),
        ("ACGUacgu" * 20 + "RYKMSWBDHVN", 5),
        ("HEC", 5),
        (AMINO_ACIDS, 3),
        (AMINO_ACIDS.lower(), 3),
    ],
)
def test_the_default_k_suits_the_alphabet(cli, letters, k):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list(letters), 60 + row)) for row in range(12)]
    Path("s.fa").write_text("".join(f">{'ab'[row % 2]}\n{each}\n" for row, each in enumerate(texts)))
    kernel = f"normalize(spectrum(k={k}))"
    default = cli.json("gram --show all --dataset s.fa")["matrix"]
    assert default == cli.json("gram --show all --dataset s.fa --kernel", kernel)["matrix"]
    assert kernel in cli.json("gram --dataset s.fa --kernel rbf")["warnings"][0]
