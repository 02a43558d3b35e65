"""Data frames, dicts of columns, rows and pairs (X, y) are read as the same table is read from a file."""

import datetime
import subprocess
import sys
import tracemalloc
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from data_loading import load
from numpy.testing import assert_array_equal
from scipy.sparse import csr_matrix

from kernelcli import Graph, InputError
from kernelcli.datasets import DataSpec, new_rows
from kernelcli.datasets.deferred import CONVERTED_ROWS
from kernelcli.datasets.in_memory import hold, holding_data
from kernelcli.datasets.loading import read_data
from kernelcli.datasets.readers.memory import column_names
from kernelcli.objects.request import Needs
from kernelcli.system.errors import collect_warnings

N = 24
LABELS = ["no", "yes", "yes"] * 8
DAYS = pd.date_range("2024-03-20", periods=N)
FRAME = pd.DataFrame({"size": np.sin(np.arange(N)), "colour": ["red", "blue"] * 12, "kind": LABELS})
FROM_ARROW = {
    "arrow": lambda table: table,
    "polars": pl.from_arrow,
    "lazy": lambda table: pl.from_arrow(table).lazy(),
    "pandas": lambda table: table.to_pandas(integer_object_nulls=True),
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "dict of arrays": lambda table: {name: table[name].combine_chunks() for name in table.column_names},
}


@pytest.fixture(autouse=True)
def warnings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with collect_warnings() as found:
        yield found


def read(data, task="guess", test=None, **keys):
    with holding_data():
        test = None if test is None else hold(test, "test")
        return load(
            DataSpec(train=data if isinstance(data, str) else hold(data, "data"), test=test, **keys), task
        )


def column(values, kind=None):
    """Return an Arrow array that repeats the values, with a null in the fourth row."""
    return pa.array([None if row == 3 else values[row % len(values)] for row in range(N)], kind)


MOMENTS = [datetime.datetime(1969, 12, 31, 23, 59, 58, 250_000), datetime.datetime(2024, 7, 1, 2, 3, 4, 1000)]
TYPES = {
    "bool": column([True, False]),
    "int8": column([-3, 5, 7], pa.int8()),
    "uint64": column([0, 5, 7], pa.uint64()),
    "long": column([2**60 + 1, 2**60 + 2, -(2**60)]),
    "float32": column([0.1, 0.7, float("nan")], pa.float32()),
    "decimal": column([Decimal("1.234"), Decimal("-20.500")]),
    "date": column([moment.date() for moment in MOMENTS]),
    "timestamp": column(MOMENTS, pa.timestamp("ms")),
    "zoned": column(MOMENTS, pa.timestamp("ns", "Asia/Kolkata")),
    "time": column([datetime.time(1, 2), datetime.time(13, 0, 5)]),
    "duration": column([datetime.timedelta(days=2), datetime.timedelta(milliseconds=1500)]),
    "category": column(["NA", "b", "B"]).dictionary_encode(),
    "bytes": column([b"red", b"blue"]),
    "null": pa.nulls(N),
}


@pytest.mark.parametrize("library", FROM_ARROW)
@pytest.mark.parametrize("kind", TYPES)
def test_each_type_is_read_as_parquet_reads_it(library, kind):
    table = pa.table({"value": TYPES[kind], "size": FRAME["size"], "kind": LABELS})
    pyarrow.parquet.write_table(table, "a.parquet")
    frame = FROM_ARROW[library](table)
    expected, found = read("a.parquet"), read(frame)
    assert [each.kind for each in found.layout.features] == [each.kind for each in expected.layout.features]
    assert_array_equal(found.train.x, expected.train.x)
    assert_array_equal(new_rows(frame, expected.layout).x, expected.train.x)
    assert_array_equal(read(frame, test=frame).test.x, expected.train.x)


@pytest.mark.parametrize("make", [pd.Categorical, lambda codes: pa.array(codes).dictionary_encode()])
def test_declared_categories_may_hold_integers(make):
    data = read(
        {"zone": make([10, 2, None] * 8), "size": FRAME["size"], "grade": make(list(range(0, 120, 10)) * 2)}
    )
    assert data.layout.features[0].levels == ["2", "10"]
    assert (len(data.layout.classes), data.layout.label_type) == (12, "int64")


def test_an_enum_keeps_spellings_that_text_would_merge_or_drop():
    frame = pl.DataFrame({"region": ["NA", "eu", "EU", "us"] * 6, "kind": LABELS})
    assert read(frame).layout.features[0].levels == ["eu", "us"]
    declared = frame.cast({"region": pl.Enum(["NA", "eu", "EU", "us", "unused"])})
    assert read(declared).layout.features[0].levels == ["NA", "eu", "EU", "us", "unused"]
    assert read(declared, categorical=["region"]).layout.features[0].levels == ["EU", "NA", "eu", "us"]


@pytest.mark.parametrize("reader", [pd.read_csv, pl.read_csv, pl.scan_csv])
def test_text_is_typed_as_in_the_csv_file(reader):
    rows = [
        f"{row},{'?' if row == 2 else row % 5},{'NA' if row == 5 else row / 4},"
        f"{row % 7} mm,2024-01-{row + 1:02},{label}"
        for row, label in enumerate(LABELS)
    ]
    Path("a.csv").write_text("\n".join(["id,count,mass,width,day,kind", *rows, "", ""]))
    expected, found = read("a.csv"), read(reader("a.csv"))
    assert (found.hash, found.left_out) == (expected.hash, {"id": "an identifier"})
    assert found.time_column.direction == "rising"
    assert len(read(reader("a.csv"), "unlabelled", target="none").train) == N


def test_a_row_of_totals_is_left_out_of_training_but_is_predicted():
    frame = pd.DataFrame({"shop": [*"abcabc", "Total"], "sold": [1, 2, 3, 4, 5, 6, 21], "day": DAYS[:7]})
    data = read(frame, target="sold")
    assert len(data.train) == 6
    assert len(new_rows(frame, data.layout)) == 7


def test_dates_from_memory_match_the_categories_of_a_file():
    frame = FRAME.assign(colour=np.resize(pd.to_datetime(["2024-01-01 00:00", "2024-01-02 10:30"]), N))
    frame.to_csv("a.csv", index=False)
    expected = read("a.csv", categorical=["colour"])
    assert_array_equal(new_rows(frame, expected.layout).x, expected.train.x)


@pytest.mark.parametrize("library", FROM_ARROW)
@pytest.mark.parametrize("cell", [[1, 2], {"a": 1}, b"\xff"])
def test_lists_structs_and_raw_bytes_must_be_ignored(library, cell):
    frame = FROM_ARROW[library](pa.table({"extra": column([cell]), "size": FRAME["size"], "kind": LABELS}))
    with pytest.raises(InputError, match=r"data: column 'extra' holds .*; give one number or word a cell"):
        read(frame)
    assert read(frame, ignore=["extra"]).layout.columns == ["size"]


def test_uuids_are_identifiers():
    assert read(FRAME.assign(colour=[uuid.UUID(int=row) for row in range(N)])).left_out == {
        "colour": "an identifier"
    }


@pytest.mark.parametrize(
    ("index", "key"),
    [
        (DAYS, "index"),
        (DAYS.tz_localize("Europe/Paris").rename("when"), "when"),
        (DAYS.to_period("D"), "index"),
        (pd.MultiIndex.from_arrays([["a", "b"] * 12, DAYS], names=["site", "when"]), "when"),
    ],
)
def test_an_index_of_dates_orders_the_rows_and_is_no_feature(index, key):
    data = read(FRAME.set_axis(index))
    assert (data.layout.columns, data.layout.target) == (["size", "colour"], "kind")
    assert (data.time_column.key, data.time_column.direction) == (key, "rising")
    for rows in (FRAME, FRAME.set_axis(index), FRAME.to_numpy()[:, :2]):
        assert_array_equal(new_rows(rows, data.layout).x, data.train.x)


def test_an_index_is_used_only_if_it_is_named_and_kept():
    assert read(FRAME.set_axis(range(100, 100 + N))).hash == read(FRAME).hash
    assert read(FRAME.set_index("colour", drop=False)).hash == read(FRAME).hash
    indexed = FRAME.set_index("colour")
    assert read(indexed).left_out == {"colour": "an identifier"}
    kept = read(indexed, keep=["colour"])
    assert_array_equal(new_rows(indexed, kept.layout).x, read(FRAME).train.x)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ([0, 1, 2], ["0", "1"]),
        (["a", "a", "b"], ["a", "a (2)"]),
        (pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]), ["('a', 1)", "('a', 2)"]),
    ],
)
def test_unusual_column_names_work(names, expected):
    frame = FRAME.set_axis(names, axis=1)
    data = read(frame)
    assert data.layout.columns == expected
    assert_array_equal(new_rows(frame, data.layout).x, read(FRAME).train.x)


def test_columns_are_matched_by_position_if_either_side_has_no_names():
    FRAME.to_csv("bare.csv", index=False, header=False)
    expected = read("bare.csv")
    for frame in (pd.read_csv("bare.csv", header=None), pl.read_csv("bare.csv", has_header=False)):
        assert new_rows(frame, expected.layout).x == pytest.approx(expected.train.x)
    assert_array_equal(new_rows(FRAME.set_axis(range(3), axis=1), read(FRAME).layout).x, expected.train.x)


X = np.column_stack([np.sin(np.arange(N)), np.cos(np.arange(N))])


@pytest.mark.parametrize("y", [LABELS, np.array(LABELS), FRAME["kind"], FRAME[["kind"]], pl.Series(LABELS)])
@pytest.mark.parametrize("rows", [X, X.tolist(), csr_matrix(X), pd.DataFrame(X), pl.DataFrame(X).lazy()])
def test_a_pair_serves_for_training_testing_and_predicting(rows, y):
    data = read((rows, y), test=(rows, y))
    for found in (data.train, data.test, new_rows((rows, y), data.layout)):
        assert_array_equal(csr_matrix(found.x).toarray(), X)
        assert [found.classes[code] for code in found.y] == LABELS
    assert new_rows(rows, data.layout).y is None


@pytest.mark.parametrize(
    "items",
    [
        [f"the cat number {row} sat on a mat by the door" for row in range(N)],
        pd.Series([f"the cat number {row} sat on a mat by the door" for row in range(N)], name="message"),
        [Graph([(0, 1), (1, 2 + row % 3)]) for row in range(N)],
    ],
)
def test_strings_and_graphs_are_objects(items):
    with holding_data():
        data = read_data(DataSpec(train=hold((items, LABELS), "data")), "guess", needs=Needs(is_default=True))
    assert len(data.layout.objects) == 1
    assert len(new_rows(list(items)[:2], data.layout)) == len(new_rows(tuple(items)[:2], data.layout)) == 2


def test_two_rows_in_a_tuple_are_no_pair():
    layout = read((X, LABELS)).layout
    for rows in (((1, 2), (3, 4)), ([1, 2], [3, 4]), (np.array([1, 2]), np.array([3, 4]))):
        assert new_rows(rows, layout).x.tolist() == [[1, 2], [3, 4]]


def test_two_texts_with_labels_are_told_from_two_rows_of_text_and_label():
    texts = [f"the cat number {row} sat on a mat by the door" for row in range(N)]
    with holding_data():
        spec = DataSpec(train=hold({"message": texts, "kind": LABELS}, "data"))
        layout = read_data(spec, "guess", needs=Needs(is_default=True)).layout
    for data in ((["a cat", "a mat"], ["yes", "no"]), (["a cat", "yes"], ["a mat", "no"])):
        rows = new_rows(data, layout)
        assert (rows.objects[0].texts(), rows.y.tolist()) == (["a cat", "a mat"], [1, 0])


def test_bare_rows_have_a_target_only_if_one_is_named():
    assert read(X, "unlabelled").train.y is None
    assert_array_equal(read(X, target="2", test=X).test.y, X[:, 1])


def test_a_frame_of_kernel_values_takes_its_labels_from_y():
    with holding_data():
        spec = DataSpec(train=hold((pd.DataFrame(X @ X.T), LABELS), "data"), scale="none")
        assert load(spec, "guess", row_form="kernel_values").train.classes == ["no", "yes"]


@pytest.mark.parametrize(
    ("data", "keys", "message"),
    [
        ((X, LABELS[1:]), {}, "X has 24 rows but y has 23 values"),
        ((FRAME, FRAME["kind"]), {}, "y is column 'kind', which is still in X"),
        ((pd.DataFrame(X), pd.DataFrame(X)[1]), {}, "y is column '1', which is still in X"),
        ((FRAME, LABELS), {"target": "size"}, r"is a pair \(X, y\), so y is the target"),
        ((X, LABELS), {"y": LABELS}, "the config gives labels too"),
        ((X, X), {}, r"y has the shape \(24, 2\)"),
        ((X, FRAME), {}, "y has 3 columns"),
        ((X, None), {}, "y is None"),
        (X, {}, r"has no labels.*give the pair \(X, y\)"),
        (FRAME[:0], {}, "has no rows"),
        (X[:0], {}, "has no rows"),
        (pl.DataFrame(), {}, "has no columns"),
        ({"a": [1, 2], "b": [1]}, {}, "same length, but 'b' has 1 value"),
        ({"a": 1}, {}, "'a' has a single value"),
        ({"wait": np.arange(N).astype("m8[M]"), "kind": LABELS}, {}, "holds durations in months or years"),
        (7, {}, "expected a data frame"),
        (FRAME[["kind"]], {}, "no column left to use as a feature; check dataset.target"),
        (FRAME.assign(size=[*range(23), "x"]), {}, "data, row 24, column 'size': 'x' is not a number"),
        (FRAME, {"delimiter": ";"}, "delimiter: applies only to a file, and this data is in memory"),
        (FRAME, {"format": "csv"}, "format: applies only to a file"),
        (
            FRAME,
            {"test": FRAME[["size", "colour"]]},
            r"test: has no values of the target .* in a pair \(X, y\)",
        ),
    ],
)
def test_mistakes_are_named(data, keys, message):
    with pytest.raises(InputError, match=message):
        read(data, **keys)


def test_keys_about_text_apply():
    frame = FRAME.assign(size=["1,234", "2,500"] * 12, colour=["01/02/2024", "02/01/2024"] * 12)
    assert read(frame, decimal="comma", date_order="dmy").train.x[0].tolist() == [1.234, 19754]


def test_y_may_be_named_as_the_target_or_ignored_in_x():
    assert read((FRAME, FRAME["kind"]), ignore=["kind"], target="kind").layout.columns == ["size", "colour"]
    assert read((X, FRAME["kind"]), target="kind").layout.target == "kind"


def test_indexes_in_different_orders_draw_a_warning(warnings):
    read((FRAME[["size"]], FRAME["kind"][::-1]))
    assert "paired by position" in warnings[0]


def test_the_callers_data_is_neither_changed_nor_kept():
    values = np.column_stack([X, X + 2])
    values[0, 0], values[1, 0] = np.inf, -999
    before = values.copy()
    frame = pd.DataFrame(values, columns=["a", "b", "weight", "y"], copy=False)
    for data, keys in (((values, values[:, 3]), {}), (frame, {"weight": "weight"})):
        rows = read(data, missing_values=["-999"], **keys).train
        assert_array_equal(values, before)
        assert not any(np.shares_memory(values, each) for each in (rows.x, rows.y, rows.weights))


def test_a_lazy_frame_is_collected_once():
    calls = []
    lazy = pl.from_pandas(FRAME).lazy().map_batches(lambda frame: calls.append(1) or frame)
    assert column_names(lazy) == list(FRAME)
    with holding_data():
        spec = DataSpec(train=hold(lazy, "data"))
        assert load(spec, "guess").hash == load(spec, "guess").hash
    assert calls == [1]


@pytest.mark.parametrize("library", ["arrow", "polars", "pandas", "pandas on arrow"])
def test_a_long_frame_in_chunks_is_read_as_its_file_is_with_one_copy(library):
    random = np.random.default_rng(0)
    n_rows = 4 * CONVERTED_ROWS + 5
    columns = {f"count{at}": random.integers(0, 99, n_rows) for at in range(28)}
    columns["count1"] = pa.array(columns["count1"], mask=np.arange(n_rows) % 1000 == 0)
    columns["single"] = random.random(n_rows, np.float32)
    pyarrow.parquet.write_table(pa.table(columns | {"kind": np.arange(n_rows) % 3}), "a.parquet", 50_000)
    frame = FROM_ARROW[library](pyarrow.parquet.read_table("a.parquet"))
    if library == "pandas":
        frame = frame.astype({"count1": "Int64"})
    tracemalloc.start()
    found = read(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * found.train.x.nbytes
    assert found.hash == read("a.parquet").hash
    assert_array_equal(new_rows(frame, found.layout).x, found.train.x)
    keys = {
        "missing_values": ["7"],
        "categorical": ["count0"],
        "weight": "single",
        "ignore": list(columns)[3:28],
    }
    assert read(frame, **keys).hash == read("a.parquet", **keys).hash


@pytest.mark.slow
def test_narwhals_is_imported_only_for_a_frame_and_pandas_needs_no_pyarrow():
    script = """if True:
        import sys
        sys.modules["pyarrow"] = None
        from kernelcli.datasets import DataSpec, new_rows
        from kernelcli.datasets.loading import read_data
        layout = read_data(DataSpec(train="xor"), "guess").layout
        new_rows(({"x1": [0], "x2": [1]}, [1]), layout)
        assert "narwhals" not in sys.modules
        import pandas
        frame = pandas.DataFrame({"x1": ["0"], "x2": pandas.Categorical([1]), "day": pandas.to_datetime([0], utc=True)})
        assert new_rows(frame, layout).x.tolist() == [[0, 1]]
    """
    subprocess.run([sys.executable, "-c", script], check=True)
