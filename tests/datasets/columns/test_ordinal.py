import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import kernelcli

SIZES = ["small", "medium", "large"]
ORDINAL = "--set dataset.ordinal.size=small,medium,large"


def write(cells, name="a.csv"):
    rows = [f"{cell},{row % 4},{row * 7 % 11 + row / 100}" for row, cell in enumerate(cells * 8)]
    Path(name).write_text("\n".join(["size,mass,price", *rows, ""]))


def positions(cli, levels, more=""):
    """Return the unscaled features of a.csv, with these levels for its first column."""
    Path("a.yaml").write_text(
        f"dataset:\n  train: a.csv\n  scale: none\n  ordinal:\n    size: {levels}\n{more}"
    )
    found = cli.json("features a.yaml --kernel linear --target price")
    return pd.DataFrame(found["matrix"], columns=found["names"])


@pytest.mark.parametrize(
    ("levels", "cells", "expected"),
    [
        ("[small, medium, large]", ["large", "small", "medium"], [2, 0, 1]),
        ("[Very good, Ideal]", ["IDEAL", " very  Good ", "Ideal"], [1, 0, 1]),
        ("[no, maybe, yes]", ["Yes", "No", "maybe"], [2, 0, 1]),
        ("[false, true]", ["TRUE", "False"], [1, 0]),
        ("[100, 2.5, 1]", ["1.0", "100", "2.50"], [2, 0, 1]),
        ("[0, 1, 2+]", ["2+", "0", "1"], [2, 0, 1]),
        ("[a, A, unused, b]", ["A", "a", "b"], [1, 0, 3]),
        ("[NA, None, Po, Gd]", ["Gd", "NA", "None"], [3, 0, 1]),
    ],
)
def test_a_level_becomes_its_position_however_it_is_spelled(cli, levels, cells, expected):
    write(cells)
    assert positions(cli, levels)["size"].tolist()[: len(cells)] == expected


def test_a_missing_level_is_imputed_beside_an_indicator(cli):
    write(["small", "", "large", "NA", "unknown"])
    found = positions(cli, SIZES, "  missing_values: [NA, unknown]")
    assert found["size"].tolist()[:5] == [0, 1, 2, 1, 1]
    assert found["size=(missing)"].tolist()[:5] == [0, 1, 0, 1, 1]


@pytest.mark.parametrize("scale", ["standard", "rank"])
def test_a_saved_model_predicts_as_one_of_the_positions_does(cli, scale):
    write(["large", "small", ""])
    write(["2", "0", ""], "numbers.csv")
    flags = f"--scale {scale} --set dataset.test_size=0.25"
    cli.ok(f"train --dataset a.csv {ORDINAL} {flags} --save a.model")
    cli.ok(f"train --dataset numbers.csv {flags} --save numbers.model")
    found = kernelcli.load("a.model").predict({"size": ["Medium", "large", None], "mass": [1, 2, 3]})
    expected = kernelcli.load("numbers.model").predict({"size": [1, 2, None], "mass": [1, 2, 3]})
    assert found.values.tolist() == expected.values.tolist()
    assert cli.json("explain a.model --point medium,1")["prediction"] == pytest.approx(found.values[0])
    assert json.loads(zipfile.ZipFile("a.model").read("model.json"))["version"] == 4
    assert "ordinal: small, medium, large" in cli.ok("info a.model")
    assert "reads ordered levels from 'size'" in cli("convert a.model a.libsvm").err
    assert "'huge' is not among the ordered levels" in cli("explain a.model --point huge,1").err


def test_a_sweep_can_try_a_column_with_and_without_its_order(cli):
    write(SIZES)
    grid = "[{dataset.ordinal.size: [[small, medium, large], [small, large, medium]]}, {model.C: [1]}]"
    trials = cli.json("sweep --dataset a.csv --set", f"sweep.grid={grid}")["cells"]
    assert len({trial["score"] for trial in trials}) == 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("dataset.ordinal.sise=small,large", "has no column 'sise'; did you mean"),
        (
            "dataset.ordinal.size=small,large",
            "line 3 (row 2), column 'size': 'medium' is not among the ordered",
        ),
        ("dataset.ordinal.size=small,medium,large,Small", "the level 'Small' repeats an earlier one"),
        ("dataset.ordinal.mass=0,1,1.0", "the level '1.0' repeats an earlier one"),
        ("dataset.ordinal.size=small", "needs two or more levels"),
        ("dataset.ordinal.size=small,,large", "has a blank level"),
        ("dataset.ordinal.price=1,2", "column 'price' is the target"),
        (f"dataset.ordinal.1=a,b {ORDINAL}", "column 'size' is listed twice"),
        (f"dataset.categorical=size {ORDINAL}", "is also under dataset.categorical"),
    ],
)
def test_mistakes_are_named(cli, flags, message):
    write(SIZES)
    ran = cli(f"train --dataset a.csv --set {flags}")
    assert ran.code == 2
    assert message in ran.err


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(pd.Categorical(["large", "small", None] * 8, SIZES, ordered=True)),
        pd.Series(pd.Categorical([0.5, 7.0, None] * 8, [7.0, 2.0, 0.5], ordered=True)),
        pd.cut(pd.Series([25, 5, np.nan] * 8), [0, 10, 20, 30]),
        pl.Series(["large", "small", None] * 8, dtype=pl.Enum(SIZES)),
    ],
)
def test_an_ordered_type_of_a_frame_gives_the_levels(column):
    library = pd if isinstance(column, pd.Series) else pl
    rest = {"mass": np.arange(24) % 4, "price": np.sin(np.arange(24))}
    frames = [library.DataFrame({"size": own} | rest) for own in (column, [2, 0, None] * 8)]
    found, expected = (kernelcli.train(dataset=frame).model.predict(frame).values for frame in frames)
    assert found.tolist() == expected.tolist()


def test_an_unordered_categorical_stays_one_hot():
    frame = pd.DataFrame({"size": pd.Categorical(SIZES * 8, SIZES), "price": np.sin(np.arange(24))})
    assert kernelcli.train(dataset=frame).document["dataset"]["n_features"] == 3
