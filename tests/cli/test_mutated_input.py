"""Damaged input gives a result or a message, never a traceback."""

import json
import random
import zipfile
from pathlib import Path

import pytest

DATA = Path(__file__).parents[2] / "data"
CONFIG = b"""dataset:
  x: [[0, 1], [1, 0], [2, 2], [3, 1]]
  y: [a, b, a, b]
  scale: minmax
kernel:
  type: sum
  terms:
    - {type: rbf, gamma: 0.5, columns: [1]}
    - 0.1 * poly(degree=3)
model: {type: svc, C: 10, class_weight: {a: 2}}
cv: {folds: 2}
metric: f1
seed: 1
"""
EXPRESSION = (
    b'0.5 * rbf(gamma=[1, 2]) + outer(series(linear, coefficients=[1, 2]), f="exp(-x1)") ** 2 + tophat'
)
PIECES = [
    *(bytes([byte]) for byte in b"\0\n\t ,:-.09e[]{}()*&!'\"\xff"),
    b"null",
    b"1e308",
    b"inf",
    b"[]",
    b"{}",
    b"rbf",
]


def mutations(content, count):
    for seed in range(count):
        chance, mutated = random.Random(seed), bytearray(content)
        for _ in range(chance.randint(1, 2)):
            at = chance.randrange(len(mutated))
            mutated[at : at + chance.choice([0, 1, 1, 4])] = chance.choice([b"", chance.choice(PIECES)])
        yield bytes(mutated)


def check(cli, runs):
    codes = []
    for arguments in runs:
        ran = cli(*arguments)
        assert ran.code in (0, 2), ran.err
        assert ran.code == 0 or ran.err.splitlines()[-1].startswith("error: ")
        codes.append(ran.code)
    assert {0, 2} == set(codes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "command"),
    [
        (CONFIG, "train f"),
        (
            b"\n".join((DATA / "pumps.csv").read_bytes().splitlines()[:14]),
            "train --dataset f --scale standard",
        ),
        (b"+1 1:0.5 3:1\n-1 2:1\n+1 1:1 # note\n-1 qid:3 2:2 3:-1\n", "train --dataset f --scale maxabs"),
    ],
    ids=["config", "table", "libsvm"],
)
def test_files(cli, content, command):
    check(cli, ((command,) for mutated in mutations(content, 150) if Path("f").write_bytes(mutated)))


@pytest.mark.slow
def test_expressions(cli):
    check(
        cli,
        (
            ("gram", f"--kernel={text.decode(errors='surrogateescape')}")
            for text in mutations(EXPRESSION, 200)
        ),
    )


@pytest.mark.slow
def test_model_files(cli):
    data = DATA / "pumps.csv"
    cli.ok(f"train --dataset {data} --scale standard --save m")
    with zipfile.ZipFile("m") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["model.json"] = json.dumps(json.loads(members["model.json"])).encode()

    def runs():
        for mutated in mutations(Path("m").read_bytes(), 40):
            Path("f").write_bytes(mutated)
            yield (f"predict f {data}",)
        for name, content in members.items():  # Behind a true checksum.
            for mutated in mutations(content, 150 if name == "model.json" else 6):
                with zipfile.ZipFile("f", "w") as archive:
                    for member, kept in (members | {name: mutated}).items():
                        archive.writestr(member, kept)
                yield (f"predict f {data}",)

    check(cli, runs())
