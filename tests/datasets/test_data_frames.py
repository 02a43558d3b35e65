"""Random tables, as pandas and R write them by default, reach `train` whole, with or without `init`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kernelcli.store.model_file import load_model

WORDS = ["red", "New York", "a,b", "none"]
LABELS = [["no", "yes"], ["setosa", "virginica", "versicolor"], [0, 1], [1, 2, 3], [False, True]]


def random_table(random):
    """Features, of which the first is never missing, and then the label."""
    n = int(random.integers(12, 40))
    makers = [
        lambda: random.normal(size=n).round(3),
        lambda: random.integers(0, 9, n),
        lambda: random.permutation(np.resize(WORDS, n)),
    ]
    columns = [pd.Series(makers[kind]()) for kind in random.integers(0, 3, random.integers(3, 6))]
    for column in range(1, len(columns)):
        if random.random() < 0.4:
            columns[column] = columns[column].mask(np.isin(range(n), random.integers(0, n, 2)))
    labels = np.resize(LABELS[random.integers(len(LABELS))], n)
    columns.append(pd.Series(np.sort(labels) if random.random() < 0.5 else random.permutation(labels)))
    frame = pd.concat(columns, axis=1)
    numbers = list(frame.columns)
    names = [
        numbers,
        [*numbers[:-1], "kind"],
        [f"x{at + 1}" for at in numbers],
        [f"V{at + 1}" for at in numbers],
    ]
    indexes = [range(n), random.permutation(3 * n)[:n], [f"s{at}" for at in range(n)]]
    return frame.set_axis(names[random.integers(4)], axis=1).set_axis(indexes[random.integers(3)])


def as_r_writes(frame, delimiter, corner):
    def spelled(cell):
        if isinstance(cell, str):
            return f'"{cell}"'
        return "NA" if pd.isna(cell) else str(cell).upper().removesuffix(".0")

    names = [f"X{name}" if isinstance(name, int) else name for name in frame.columns]
    index = range(1, len(frame) + 1) if pd.api.types.is_integer_dtype(frame.index) else frame.index
    rows = ([str(name), *row] for name, row in zip(index, frame.itertuples(index=False), strict=True))
    return "".join(delimiter.join(map(spelled, row)) + "\n" for row in [corner + names, *rows]).encode()


WRITERS = {
    "to_csv": lambda frame: frame.to_csv().encode(),
    "to_csv without the index": lambda frame: frame.to_csv(index=False).encode(),
    "to_parquet": lambda frame: frame.rename(columns=str).to_parquet(),
    "to_parquet with a named index": lambda frame: frame.rename(columns=str).rename_axis("case").to_parquet(),
    "write.csv": lambda frame: as_r_writes(frame, ",", [""]),
    "write.table": lambda frame: as_r_writes(frame, " ", []),
}


@pytest.mark.slow
@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("seed", [0, 1, 2, *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 25))])
def test_train_sees_the_table(cli, writer, seed):
    frame = random_table(np.random.default_rng([seed, list(WRITERS).index(writer)]))
    Path("table").write_bytes(WRITERS[writer](frame))
    features = [column for _, column in frame.iloc[:, :-1].items()]
    # A column with missing values gets an indicator, or a level for them.
    widths = [(1 if column.dtype.kind in "if" else column.nunique()) + column.hasnans for column in features]
    classes = sorted({str(label).lower() for label in frame.iloc[:, -1]})
    cli.ok("init table --out c.yaml")
    for source in ("--dataset table", "c.yaml --cv none"):
        seen = cli.json(f"train {source} --save m")["dataset"]
        assert (seen["train_rows"], seen["n_features"]) == (len(frame), sum(widths))
        assert [label.lower() for label in seen["classes"]] == classes
        names = [name.removeprefix("X") for name in load_model("m").layout.columns]
        assert names == [str(column.name) for column in features]
        assert cli.json("predict m table")["rows"] == list(range(1, len(frame) + 1))
