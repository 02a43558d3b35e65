"""--keep, --errors, --out-of-fold and `info MODEL`."""

import csv
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from kernelcli import __version__

FIXTURES = Path(__file__).parents[1] / "fixtures"


def read(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def write_table(count, name="t.csv"):
    random = np.random.default_rng(count)
    x = random.normal(size=count)
    labels = np.where(x + random.normal(size=count) > 0, "yes", "no")
    lines = [f'{k:05},{v:.2f}0,"a, b",{label}\n' for k, (v, label) in enumerate(zip(x, labels, strict=True))]
    Path(name).write_text('id,size,"note, free",label\n' + "".join(lines))
    return read(name)


@pytest.mark.parametrize("count", [40, 6000])  # The larger is read in bulk when nothing is kept.
def test_kept_columns_are_spelled_as_in_the_file(cli, count):
    write_table(40)
    cli.ok("train --dataset t.csv --save m")
    written = write_table(count)
    cli.ok("predict m t.csv --keep all --out p.csv")
    rows = read("p.csv")
    assert list(rows[0]) == [
        "row",
        "label",
        "prediction",
        "decision",
        "id",
        "size",
        "note, free",
        "input_label",
    ]
    assert [(row["id"], row["size"]) for row in rows] == [(row["id"], row["size"]) for row in written]
    assert list(cli.json("predict m t.csv --keep 'SIZE, 1'")["kept"]) == ["size", "id"]
    assert list(cli.json("predict m t.csv --keep 'note, free'")["kept"]) == ["note, free"]


@pytest.mark.parametrize(
    "command",
    [
        "predict m t.csv --out",
        "train --dataset t.csv --cv 2 --out-of-fold",
        "train --dataset t.csv --test t.csv --errors",
        "sweep --dataset t.csv --grid model.C=1 --out-of-fold",
    ],
)
def test_keep_may_be_repeated(cli, command):
    write_table(40)
    cli.ok("train --dataset t.csv --save m")
    cli.ok(f"{command} p.csv --keep id,size --keep 'note, free' --keep id")
    assert list(read("p.csv")[0])[-4:] == ["decision", "id", "size", "note, free"]


def test_rows_join_back_past_dropped_and_blank_ones(cli):
    write_table(40)
    lines = Path("t.csv").read_text().splitlines(keepends=True)
    lines[3] = lines[3].rpartition(",")[0] + ",\n"
    Path("t.csv").write_text("".join(lines))
    flags = "--dataset t.csv --set dataset.test_size=0.3 --cv 2 --set cv.repeats=2 --keep id"
    cli.ok(f"train {flags} --out-of-fold a.csv --errors e.csv --save m")
    cli.ok(f"sweep {flags} --grid model.C=1 --out-of-fold b.csv")
    Path("t.csv").write_text("".join([*lines[:6], ",,,\n", *lines[6:]]))
    cli.ok("predict m t.csv --keep id --out p.csv")
    assert all(int(row["id"]) + 1 == int(row["row"]) != 3 for name in "abe" for row in read(f"{name}.csv"))
    assert [row["prediction"] for row in read("a.csv")] == [row["prediction"] for row in read("b.csv")]
    assert [(row["row"], row["id"]) for row in read("p.csv")][4:6] == [("5", "00004"), ("7", "00005")]


def test_errors_are_the_held_out_mistakes_worst_first(cli):
    write_table(100)
    cli.ok("train --dataset t.csv --cv 5 --set model.costs.no=2 --errors e.csv --out-of-fold all.csv")
    wrong = [row for row in read("all.csv") if row["label"] != row["prediction"]]
    expected = sorted(wrong, key=lambda row: (row["label"] != "no", -abs(float(row["decision"]))))
    assert [row["row"] for row in read("e.csv")] == [row["row"] for row in expected]
    assert "id" in read("e.csv")[0]
    assert "id" not in wrong[0]


def test_errors_of_a_quantity_go_by_size_and_a_test_file_comes_first(cli):
    write_table(50)
    tested = write_table(20, "u.csv")
    cli.ok("train --dataset t.csv --test u.csv --cv 2 --target size --model ridge --errors e.csv")
    rows = read("e.csv")
    errors = [float(row["error"]) for row in rows]
    assert errors == approx([float(row["prediction"]) - float(row["target"]) for row in rows])
    assert errors == sorted(errors, key=abs, reverse=True)
    assert sorted(row["size"] for row in rows) == sorted(row["size"] for row in tested)


def test_no_mistakes_or_no_columns_still_give_a_file(cli):
    Path("s.libsvm").write_text("".join(f"{k % 2} {1 + k % 2}:1\n" for k in range(20)))
    cli.ok("train --dataset s.libsvm --cv 2 --errors e.csv")
    assert Path("e.csv").read_text() == "row,repeat,fold,label,prediction,decision\n"
    assert "no columns to copy" in cli.error("train --dataset s.libsvm --cv 2 --errors e.csv --keep all")


def test_an_unseen_label_is_a_mistake(cli):
    cli.points([0, 9], ["a", "new"], name="test.csv")
    cli.ok(f"train {cli.points([0, 1, 8, 9], list('aabb'))} --test test.csv --errors e.csv")
    assert [row["label"] for row in read("e.csv")] == ["new"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--cv 2 --keep id", "add --out-of-fold"),
        ("--errors e.csv", "needs held-out rows"),
        ("--cv 2 --errors e.csv --keep sise", "--keep: t.csv has no column 'sise'; did you mean 'size'"),
        ("--cv 2 --errors t.csv", "also an input"),
    ],
)
def test_mistakes_are_named(cli, flags, message):
    write_table(30)
    assert message in cli.error(f"train --dataset t.csv {flags}")


def test_info_says_what_a_model_needs_and_how_it_was_made(cli):
    write_table(40)
    trained = cli.json("train --dataset t.csv --cv 3 --C 2 --save m")
    found = cli.json("info m")
    assert (found["version"], found["columns"], found["classes"]) == (
        __version__,
        ["size", "note, free"],
        ["no", "yes"],
    )
    trained["config"]["dataset"]["train"] = "t.csv"
    assert (found["metrics"], found["config"]) == (trained["metrics"], trained["config"])
    assert (found["model"], found["kernel"]) == (trained["config"]["model"], trained["resolved"]["kernel"])
    assert found["n_support_vectors"] == trained["model"]["n_support_vectors"]
    assert all(text in cli.ok("info m") for text in ("40 rows of t.csv", "category: a, b", "cv mean"))


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*.model")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_info_reads_every_stored_model(cli, path):
    found = cli.json(f"info {path}")
    assert (found["config"] is None) == (found["dataset"]["hash"] is None) == (path.parent.name == "format-1")
    assert found["model"]["type"] in cli.ok(f"info {path}")


def test_a_kept_cell_that_a_spreadsheet_would_run_is_named(cli):
    write_table(30)
    cli.ok("train --dataset t.csv --save m")
    Path("t.csv").write_text(Path("t.csv").read_text().replace("00007", "@anna"))
    assert "join by `row`" in cli("predict m t.csv --keep id --out p.csv").err
    found = cli.json("predict m t.csv --keep id")
    assert (read("p.csv")[7]["id"], found["kept"]["id"][7], found["warnings"]) == ("'@anna", "@anna", [])
