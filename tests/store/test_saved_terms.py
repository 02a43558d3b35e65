"""A model file spells only the terms of its support vectors."""

from pathlib import Path

import numpy as np
import pytest
from object_oracles import need_rdkit

import kernelcli
from kernelcli import estimators
from kernelcli.objects.graphs import Graph
from kernelcli.objects.vocabulary import as_text
from kernelcli.store.model_file import load_model

RANDOM = np.random.default_rng(0)
Y = np.arange(60) % 2
TEXTS = [
    f"{['win cash prize', 'see you soon'][at % 2]} " * (1 + at % 7) + f"0770090{at:04}" for at in range(60)
]
BASES = [["AAAAAAAA", "CCCCCCCC"][y] + "".join(RANDOM.choice(list("ACGT"), 6)) for y in Y]
SMILES = [["c1ccccc1", "OC(=O)"][y] + "".join(RANDOM.choice(list("CNOS"), 3)) for y in Y]
GRAPHS = [
    Graph([(0, 1), (1, 2), (2, 3), (3, 4)], labels=[*"ab"[y] * 4, f"n{at % 31}"]) for at, y in enumerate(Y)
]
CASES = {
    "words": TEXTS,
    "words(ngrams=2) + spectrum(k=4)": TEXTS,
    "spectrum(k=4)": BASES,
    "spectrum(k=4, reverse_complement=true)": BASES,
    "weighted_degree": BASES,
    "morgan": SMILES,
    "weisfeiler_lehman": GRAPHS,
    "shortest_path": GRAPHS,
}


@pytest.mark.parametrize("kernel", CASES)
def test_other_terms_are_not_spelled_and_predictions_keep_every_bit(tmp_path, kernel):
    if kernel == "morgan":
        need_rdkit()
    rows = CASES[kernel]
    fitted = estimators.SVR(kernel=kernel, epsilon=0.3).fit(rows[:50], Y[:50] * np.linspace(0.5, 1, 50))
    fitted.model_.save(tmp_path / "m")
    assert kernelcli.load(tmp_path / "m").predict(rows).decision.tobytes() == fitted.predict(rows).tobytes()

    saved = load_model(str(tmp_path / "m"))
    used = set(saved.vectors.indices.tolist())
    before, after = fitted._fitted.preprocessor.term_names(), saved.preprocessor.term_names()
    terms = [
        span.start + at for each, span in saved.preprocessor.blocks() for at in range(len(each.vocabulary))
    ]
    assert 0 < len(used) < len(terms)
    assert [after[at] for at in terms] == [before[at] if at in used else "(not saved)" for at in terms]


def test_the_file_has_no_phone_number_of_another_row(cli):
    Path("t.csv").write_text(
        "text,label\n" + "".join(f"{text},{y}\n" for text, y in zip(TEXTS, Y, strict=True))
    )
    flags = "--dataset t.csv --kernel words --model svc"
    cli.ok(f"train {flags} --save m")
    saved = load_model("m")
    spelled = as_text(saved.preprocessor.encodings[0].vocabulary.letters)
    named = [row for row, text in enumerate(TEXTS, 1) if text.split()[-1] in spelled]
    assert named == sorted(saved.row_numbers.tolist())
    assert len(named) < len(TEXTS)
    explained = cli.json("explain m --dataset t.csv --row 60")["features"]
    assert explained == cli.json(f"explain {flags} --row 60")["features"]


@pytest.mark.filterwarnings("ignore:the tube")
def test_a_model_without_support_vectors_still_predicts(tmp_path):
    fitted = estimators.SVR(kernel="weighted_degree", epsilon=5).fit(BASES, Y)
    fitted.model_.save(tmp_path / "m")
    assert kernelcli.load(tmp_path / "m").predict(BASES).values.tolist() == fitted.predict(BASES).tolist()


@pytest.mark.parametrize(
    ("flags", "held"),
    [
        ("", "support vectors"),
        ("--model logistic", "terms"),
        ("--set approximation.type=nystrom", "landmarks"),
        (
            "--set approximation.type=nystrom --set approximation.landmarks=kmeans --set approximation.rank=5",
            None,
        ),
        ("--set approximation.type=fourier", None),
    ],
)
def test_info_says_whether_the_model_holds_training_rows(cli, flags, held):
    cli.ok(f"train --dataset iris {flags} --save m")
    assert cli.json("info m")["holds_training_rows"] == bool(held)
    shown = cli.ok("info m")
    assert f"its {held} are training rows" in shown if held else "training rows" not in shown
