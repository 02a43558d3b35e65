"""What a file declares about its columns outranks any guess: Parquet, ARFF, KEEL, Orange and MATLAB."""

import io
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from msgspec import structs
from scipy import sparse
from scipy.io import savemat

from kernelcli.datasets import load_new, parse_point

ALL = slice(None)
FRAME = pd.DataFrame({"u": [0.5, 1.5, 2.5, 3.5], "kind": list("ppqq")})


def parquet(**columns):
    stream = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(columns), stream)
    return stream.getvalue()


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([7, 3, 9, 1], name="sample"),
        pd.Index(list("wwxx"), name="site"),
        pd.date_range("2024-01-01", periods=4, name="day"),
        pd.interval_range(0, 4, name="bin"),
        pd.MultiIndex.from_product([["n", "s"], [1, 2]], names=["site", "visit"]),
    ],
)
def test_parquet_index_is_an_identifier(read, index):
    data = read(FRAME.set_axis(index).to_parquet())
    assert (data.layout.columns, data.layout.target) == (["u"], "kind")
    assert list(data.left_out) == index.names


def test_parquet_index_can_be_asked_for(read):
    content = FRAME.set_axis(pd.Index([7, 7, 9, 9], name="site")).to_parquet()
    assert read(content, keep=["site"]).layout.columns == ["u", "site"]
    assert read(content, target="site").layout.classes == ["7", "9"]


@pytest.mark.parametrize("cells", [[[1], [2, 3]], [{"a": 1}, {"a": 2}], [b"\xff\xd8", b"\xff\xd9"]])
def test_parquet_column_of_another_type_can_be_ignored(read, read_new, refusal, cells):
    content = parquet(u=[1.5, 2], odd=cells, y=["p", "q"])
    assert "column 'odd' holds" in refusal(content)
    assert read_new(content, read(content, ignore=["odd"])).x.tolist() == [[1.5], [2]]


def test_parquet_uuid(read):
    tokens = [uuid.UUID(int=2**128 - 1 - at % 2).bytes for at in range(4)]
    kind = pa.uuid() if hasattr(pa, "uuid") else pa.binary(16)
    content = parquet(u=[1.5, 2, 3, 4], kind=list("ppqq"), token=pa.array(tokens, kind))
    assert read(content).layout.columns == read(content, ignore=["token"]).layout.columns == ["u"]
    assert read(content, group="token").train.groups.tolist() == [1, 0, 1, 0]


def test_parquet_categories_and_nulls(read):
    frame = pd.DataFrame({"zone": pd.Categorical([10, 2, None, 10]), "land": ["NA", "EU", None, "NA"]})
    data = read(frame.assign(y=pd.Categorical(["1.1", "1.10", "1.1", "1.10"])).to_parquet())
    assert data.train.levels == {0: ["2", "10"], 1: ["EU", "NA"]}
    assert data.train.raw_points([2]) == [["?", "?"]]
    assert data.layout.classes == ["1.1", "1.10"]


def test_float32_labels_are_short_and_features_exact(read, write):
    narrow = np.array([0.1, 0.2], np.float32)
    content = parquet(u=narrow, y=narrow)
    data = read(content)
    assert (data.layout.classes, data.train.x[:, 0].tolist()) == (["0.1", "0.2"], narrow.tolist())
    spelled_in_full = structs.replace(data.layout, classes=list(map(str, narrow.tolist())))
    assert load_new(write(content), spelled_in_full).y.tolist() == [0, 1]
    stream = io.BytesIO()
    np.save(stream, np.column_stack([narrow, narrow]))
    assert read(stream.getvalue(), target="2").layout.classes == ["0.1", "0.2"]


def arff(rows, **attributes):
    lines = [f"@attribute {name} {kind}" for name, kind in attributes.items()]
    return "\n".join(["@relation r", *lines, "@data", *rows])


@pytest.mark.parametrize(
    ("first", "second"), [("EU", "NA"), ("1.1", "1.10"), ("'?'", "a"), ("Cat", "cat"), ("01", "1")]
)
def test_arff_levels_are_as_declared(read, read_new, first, second):
    kind = f"{{{second},{first}}}"
    content = arff([f"{first},{first}", f"{second},{second}", f"?,{first}", f"{first},?"], u=kind, y=kind)
    data = read(content)
    levels = [first.strip("'"), second]
    assert data.layout.classes == data.train.levels[0] == levels
    np.testing.assert_array_equal(data.train.x[:, 0], [0, 1, np.nan])
    np.testing.assert_array_equal(read_new(content, data).x[:, 0], [0, 1, np.nan, 0])
    as_csv = read_new("u,y\n" + "".join(f"{level},{level}\n" for level in levels), data)
    assert (as_csv.x[:, 0].tolist(), as_csv.y.tolist()) == ([0, 1], [0, 1])


def test_arff_string_is_never_a_number(read):
    assert read(arff(["'7',p", "NA,q", "7,q"], code="string", y="{p,q}")).train.levels == {0: ["7", "NA"]}


@pytest.mark.parametrize(
    ("pattern", "cell", "moment"),
    [
        ("yyyyMMdd", "20240201", "2024-02-01"),
        ("dd/MM/yy % day first", "01/02/24", "2024-02-01"),
        ("MM/dd/yyyy", "01/02/2024", "2024-01-02"),
        ("yyyy", "2024", "2024-01-01"),
        ("\"yyyyMMdd'T'HHmmZ\"", "20240201T0630+0100", "2024-02-01T05:30:00"),
        ("", "2024-02-01T06:30:00", "2024-02-01T06:30:00"),
    ],
)
def test_arff_dates(read, pattern, cell, moment):
    data = read(arff([f"{cell},p", "?,q"], when=f"date {pattern}", y="{p,q}"))
    assert data.train.raw_points(ALL) == [[moment], ["?"]]
    for text in (cell, moment):
        assert parse_point(text, data.layout).raw_points(ALL) == [[moment]]


def test_arff_date_that_breaks_its_pattern(refusal):
    assert "'20241301' is not a date" in refusal(arff(["20241301,p"], when="date yyyyMMdd", y="{p,q}"))


def test_arff_date_stays_a_number_for_a_model_trained_so(read, read_new):
    content = arff(["20240201,p"], when="date yyyyMMdd", y="{p,q}")
    assert read_new(content, read("when,y\n20240101,p\n20240301,q\n")).x.tolist() == [[20240201]]


def test_arff_row_weights_and_comments(read, refusal):
    rows = ["0.1,a,{5}", "0.2,'5%' % {9}", "{0 3, 1 '5%'} % sparse", "{0 4}, {0.5} % both", "5 a {2}"]
    train = read(arff(rows, u="real", y="{a,'5%'}")).train
    assert (train.x[:, 0].tolist(), train.y.tolist()) == ([0.1, 0.2, 3, 4, 5], [1, 0, 0, 1, 1])
    assert train.weights.tolist() == [5, 1, 1, 0.5, 2]
    assert "the weight is negative" in refusal(arff(["1,a,{-1}"], u="real", y="{a,b}"))


KEEL = """@relation r
@attribute kind{p, q}
@attribute u real [0.0, 1.0]
@attribute v integer[1,9]
@attribute unused real
@inputs u, v
@outputs kind
@data
p, 0.5, <null>, 7
q, 0.25, 2, 8
"""


def test_keel(read, refusal):
    data = read(KEEL)
    assert (data.layout.target, data.train.raw_points(ALL)) == ("kind", [[0.5, "?"], [0.25, 2]])
    assert "@outputs lists 'sort'" in refusal(KEEL.replace("@outputs kind", "@output sort"))


@pytest.mark.parametrize(
    "declared",
    ["c\tc\td\n\t\tclass", "continuous\tcontinuous\ta b\n\t\tc", "c\tc\td\n\t\t", "\t\t\n\t\tclass"],
)
def test_orange_header_rows_are_not_data(read, warned, declared):
    data = read(f"u\tv\tkind\n{declared}\n0.1\t5\ta\n0.2\t6\tb\n")
    assert (data.train.x.tolist(), data.layout.classes, warned) == ([[0.1, 5], [0.2, 6]], ["a", "b"], [])


def test_orange_flags(read, read_new):
    content = (
        "kind\tzone\tu\tw\tnote\nd\td\tc\tc\ts\nclass\t\t\tweight\tmeta\na\t1\t0.5\t2\thi\nb\t2\t0.7\t3\tho\n"
    )
    data = read(content)
    assert (data.layout.target, data.train.weights.tolist()) == ("kind", [2, 3])
    assert data.train.raw_points(ALL) == read_new(content, data).raw_points(ALL) == [["1", 0.5], ["2", 0.7]]


def test_letters_are_not_taken_for_oranges_types(read):
    assert len(read("cap\tkind\nc\td\nm\tc\nc\td\nm\tc\n").train) == 4


def mat(**arrays):
    stream = io.BytesIO()
    savemat(stream, arrays, do_compression=True)
    return stream.getvalue()


X = np.array([[1.5, 0], [0, 4], [5, 6]])


@pytest.mark.parametrize("x", [X, sparse.csc_array(X)])
@pytest.mark.parametrize(
    ("y", "classes"),
    [
        ([1, 2, 1], ["1", "2"]),
        ([[1.0], [2], [1]], ["1", "2"]),
        (["cat", "horse", "cat"], ["cat", "horse"]),
        (np.array(["cat", "horse", "cat"], object), ["cat", "horse"]),
    ],
)
def test_matlab(read, x, y, classes):
    train = read(mat(X=x, Y=y, w=[1, 2, 3], notes={"by": "me"}), weight="w").train
    assert (train.raw_points(ALL), train.classes, train.y.tolist()) == (X.tolist(), classes, [0, 1, 0])
    assert train.weights.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (mat(fea=X, gnd=[1, 2, 1]), "holds 'fea', 'gnd' but no X"),
        (mat(X=X.T, y=[1, 2, 1]), "save X transposed"),
        (mat(X=X, y=[1, 2, 1])[:-20], "not a readable MATLAB file"),
        (b"MATLAB 7.3 MAT-file" + bytes(500), "'-v7'"),
        (b"X\n\0\0\0\3" + bytes(50), "an R data file"),
    ],
    ids=range(5),
)
def test_unusable_binary_files(refusal, content, expected):
    assert expected in refusal(content)


def test_a_class_called_class_is_data(read):
    assert len(read("u,kind\n\n5,class\n6,method\n7,class\n").train) == 3
