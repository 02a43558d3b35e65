"""ARFF, NumPy files, workbooks, Parquet, precomputed kernels and the built-in sets."""

import io
import subprocess
import sys
from datetime import date

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from scipy import sparse
from sklearn import datasets

from kernelcli.datasets import BUILTIN_SETS, DataSpec, load, parse_point
from kernelcli.errors import InputError

X = np.array([[1.5, 0], [0, 4], [5, 6]])
ARFF = """% A comment
@RELATION drinks
@attribute 'cup size' REAL
@attribute taste {'sweet, mild', 'it\\'s sour', 3}
@ATTRIBUTE class {0,1}
@data
1.5, 'it\\'s sour', 1 % why not
?,"sweet, mild",0
{0 2, 1 3}
{1 'sweet, mild', 2 1}
"""


def saved(save, *args, **arrays):
    stream = io.BytesIO()
    save(stream, *args, **arrays)
    return stream.getvalue()


def test_arff(read):
    data = read(ARFF, "auto")
    assert data.layout.columns == ["cup size", "taste"]
    rows = [[1.5, "it's sour"], ["?", "sweet, mild"], [2, "3"], [0, "sweet, mild"]]
    assert data.train.raw_points(slice(None)) == rows
    assert (data.layout.classes, data.train.y.tolist()) == (["0", "1"], [1, 0, 0, 1])


@pytest.mark.parametrize(
    ("row", "expected"),
    [("1,3", "2 values for 3"), ("1,'open,0", "quote"), ("{7 1}", "index below 3"), ("big,3,0", "'big'")],
)
def test_bad_arff_row(refusal, row, expected):
    message = refusal(ARFF + row)
    assert "line 11" in message
    assert expected in message


def test_npz(read):
    content = saved(np.savez_compressed, X=X.astype("f4"), y=np.array([0.1, 2, 0.1], "f4"), w=[1, 2, 3])
    train = read(content, weight="w").train
    assert (train.x.dtype, train.x.tolist(), train.weights.tolist()) == (np.float64, X.tolist(), [1, 2, 3])
    assert (train.classes, train.y.tolist()) == (["0.1", "2"], [0, 1, 0])
    images = read(saved(np.savez, X=np.ones((2, 3, 3), "u1"), y=["p", "q"]))
    assert images.train.x.shape == (2, 9)


@pytest.mark.parametrize("labels", ["p\nq\np\n", "kind\np\nq\np", "p,q,p", saved(np.save, ["p", "q", "p"])])
def test_npy_with_a_file_of_labels(read, write, labels):
    train = read(saved(np.save, np.asfortranarray(X)), labels=write(labels, "labels")).train
    assert train.x.flags.c_contiguous
    assert (train.x.tolist(), train.y.tolist()) == (X.tolist(), [0, 1, 0])


def test_npy_with_a_target_column(read):
    train = read(saved(np.save, X), "regression", target="2").train
    assert (train.x.tolist(), train.y.tolist()) == ([[1.5], [0], [5]], [0, 4, 6])


def test_sparse_npz(read):
    x = read(saved(sparse.save_npz, sparse.coo_array(X)), y=["p", "q", "p"]).train.x
    assert (x.format, x.toarray().tolist()) == ("csr", X.tolist())


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (saved(np.save, X), "has no labels"),
        (saved(np.save, np.array([{}], dtype=object)), "not a readable .npy"),
        (saved(np.save, X * 1j), "real numbers"),
        (saved(np.save, X[:0]), "no rows"),
        (saved(np.savez, a=X, b=X), "no X"),
        (saved(np.savez, X=X, y=[1, 2]), "X has 3 rows but y has 2"),
        (saved(np.savez, X=X, y=X), "one value a row"),
    ],
)
def test_bad_arrays(refusal, content, expected):
    assert expected in refusal(content)


ROWS = [[1.234, date(2024, 2, 1), "red", 1], [None, date(2024, 3, 1), "blue", 0]]
NAMES = ["size", "when", "hue", "kind"]


def workbook():
    book = openpyxl.Workbook()
    for row in (["Survey"], [], NAMES, *ROWS):
        book.active.append(row)
    other = book.create_sheet("Other")
    for row in (["a", "y"], [7, "p"], [8, "q"]):
        other.append(row)
    return saved(book.save)


def parquet():
    table = pa.table(dict(zip(NAMES, map(list, zip(*ROWS, strict=True)), strict=True)))
    return saved(lambda stream: pyarrow.parquet.write_table(table, stream))


@pytest.mark.parametrize("content", [workbook, parquet])
def test_typed_tables(read, content):
    data = read(content())
    assert data.layout.columns == NAMES[:3]
    assert data.train.raw_points([0, 1]) == [[1.234, "2024-02-01", "red"], ["?", "2024-03-01", "blue"]]
    assert (data.layout.classes, data.train.y.tolist()) == (["0", "1"], [1, 0])


@pytest.mark.parametrize("content", [workbook, parquet])
def test_truncated_typed_tables(refusal, content):
    assert "is not a readable" in refusal(content()[:-40])


def test_sheet_choice(read, refusal):
    for sheet in ("other", "2"):
        assert read(workbook(), sheet=sheet).train.x.tolist() == [[7], [8]]
    assert "did you mean 'Other'" in refusal(workbook(), sheet="Othr")


def test_missing_extra_says_what_to_install(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    assert "`tables` extra" in refusal(workbook())


K = [[2, 1, 0], [1, 3, 0.5], [0, 0.5, 4]]
KERNEL_FILES = {
    "target last": ("2,1,0,1\n1,3,.5,2\n0,.5,4,1\n", "7,8,9,2\n", {}),
    "target first": ("1,2,1,0\n2,1,3,.5\n1,0,.5,4\n", "2,7,8,9\n", {"target": "1"}),
    "named": ("y,a,b,c\n1,2,1,0\n2,1,3,.5\n1,0,.5,4\n", "y,a,b,c\n2,7,8,9\n", {}),
    "npz": (saved(np.savez, X=K, y=[1, 2, 1]), saved(np.savez, X=[[7, 8, 9]], y=[2]), {}),
    "libsvm": ("1 0:1 1:2 2:1\n2 0:2 1:1 2:3 3:.5\n1 0:3 2:.5 3:4\n", "2 0:? 1:7 2:8 3:9\n", {}),
    "serials": ("1 0:2 1:1 2:2\n2 0:1 1:3 2:1 4:.5\n1 0:4 1:.5 4:4\n", "2 0:0 1:8 2:7 3:1 4:9\n", {}),
}


@pytest.mark.parametrize("form", KERNEL_FILES)
def test_precomputed(read, prepare, form):
    train, test, keys = KERNEL_FILES[form]
    data = read(train, test=test, precomputed=True, **keys)
    assert prepare(data.train).tolist() == [[at, *row] for at, row in enumerate(K, 1)]
    assert prepare(data.train.take([0, 2]), data.test).tolist() == [[0, 7, 8, 9]]
    assert (data.train.y.tolist(), data.test.y.tolist()) == ([0, 1, 0], [1])


def test_precomputed_inline_and_at_a_point():
    data = load(DataSpec(x=K, y=["p", "q", "p"]), "classification", precomputed=True)
    assert data.train.take([2]).x.tolist() == [[3, *K[2]]]
    assert parse_point("7,8,9", data.layout).x.tolist() == [[0, 7, 8, 9]]


@pytest.mark.parametrize(
    ("content", "keys", "expected"),
    [
        (KERNEL_FILES["target last"][0], {"test": "1,2\n3,4\n"}, "is 2×2, but 2×3 is needed"),
        ("1,0.9\n0.1,1\n", {}, "not symmetric: row 1, column 2"),
        ("1,2\n2,1\n3,3\n", {}, "must be square"),
        ("1,nan\nnan,1\n", {}, "must be finite"),
        ("1 1:1 2:0\n2 1:0 2:1\n", {}, "0:SERIAL"),
        ("1,0\n0,1\n", {"scale": "standard"}, "does not apply"),
    ],
)
def test_bad_precomputed(refusal, content, keys, expected):
    assert expected in refusal(content, "unlabelled", precomputed=True, **keys)


def builtin(name, seed=0, **keys):
    return load(DataSpec(train=name, **keys), "auto", seed=seed).train


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_real_sets_equal_scikit_learns(name):
    ours = builtin(name)
    theirs = getattr(datasets, f"load_{name}")(**({"scaled": False} if name == "diabetes" else {}))
    np.testing.assert_array_equal(ours.x, theirs.data)
    if name == "diabetes":
        np.testing.assert_array_equal(ours.y, theirs.target)
    else:
        assert [ours.classes[code] for code in ours.y] == list(map(str, theirs.target_names[theirs.target]))


def test_xor():
    xor = builtin("xor")
    assert xor.x.tolist() == [[1, 1], [-1, -1], [1, -1], [-1, 1]]
    assert ([xor.classes[code] for code in xor.y], xor.layout.columns) == (
        ["1", "1", "-1", "-1"],
        ["x1", "x2"],
    )


def test_generated_shapes():
    board = builtin("checkerboard", rows=500)
    assert 0 <= board.x.min() < board.x.max() < 4
    np.testing.assert_array_equal(board.y, np.floor(board.x).sum(axis=1) % 2)
    circles, moons, spirals, sine = (
        builtin(name, noise=0) for name in ("circles", "moons", "spirals", "sine")
    )
    np.testing.assert_allclose(np.hypot(*circles.x.T), np.where(circles.y, 0.5, 1))
    np.testing.assert_allclose(np.hypot(*(moons.x - np.outer(moons.y, [1, 0.5])).T), 1)
    arm = (spirals.x @ [1, 1j]) * np.where(spirals.y, -1, 1)
    np.testing.assert_allclose(arm / abs(arm), np.exp(2j * np.pi * abs(arm)))
    np.testing.assert_allclose(sine.y, np.sin(sine.x[:, 0]))


@pytest.mark.parametrize("name", [name for name, about in BUILTIN_SETS.items() if "generated" in about])
def test_generators_follow_their_seed(name):
    assert len(builtin(name, rows=31)) == 31
    assert builtin(name, 1).fingerprint() == builtin(name, 1).fingerprint() != builtin(name, 2).fingerprint()


def test_a_path_is_never_a_builtin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="no such file"):
        builtin("./iris")


def test_small_inputs_import_nothing_slow(write):
    paths = ["iris", write("a,hue,y\n1,red,p\n,blue,q\n", "table"), write("1 1:.5\n-1 2:1\n", "pairs")]
    script = f"""
import sys
from kernelcli.datasets import *
for path in {paths!r}:
    spec = DataSpec(train=path, scale="standard")
    train = load(spec, "classification").train
    Preprocessor.fit(train, spec, memory=0).transform(train, memory=0)
print(*{{"scipy", "pyarrow", "numpy.random", "numpy.ma", "zipfile", "gzip"}} & set(sys.modules), end="done")
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "done"
