"""The table, the figure, the text and the notebook display of each kind of result."""

import io
import pickle
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure

import kernelcli
from kernelcli import InputError

pytestmark = pytest.mark.filterwarnings("ignore::kernelcli.KernelcliWarning")

MARKUP = ["</pre><script>1</script>", r"$\frac{$ [red]"]
RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame({"<b>a</b>": RANDOM.normal(size=40), "$b^{$": RANDOM.normal(size=40)})
FRAME["<i>label"] = np.where(FRAME["<b>a</b>"] > 0, *MARKUP)
GRID = {"model.C": [1, 10]}
CALLS = {
    "train": lambda: kernelcli.train(FRAME, cv=3),
    "sweep": lambda: kernelcli.sweep(FRAME, grid=GRID | {"kernel.gamma": ["scale", 0.5]}),
    "compare": lambda: kernelcli.compare({"<u>$x^{$": FRAME}, kernels=["linear", "rbf"], grid=GRID),
    "gram": lambda: kernelcli.gram(FRAME, sort=True),
    "explain": lambda: kernelcli.explain(FRAME, row=2),
    "importance": lambda: kernelcli.importance(FRAME),
    "gram of several": lambda: kernelcli.gram(FRAME, kernel=["rbf", "linear"]),
    "mmd": lambda: kernelcli.mmd(FRAME, by="<i>label", permutations=99),
    "hsic": lambda: kernelcli.hsic(FRAME, permutations=99),
    "predict": lambda: kernelcli.train(FRAME).model.predict(FRAME),
}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.text += text


@pytest.fixture(scope="module", params=CALLS)
def result(request):
    return CALLS[request.param]()


def test_the_display_has_the_screens_text_and_none_of_the_users_markup(result):
    page = Page(result._repr_html_())
    assert page.tags <= {"pre", "span"}
    assert page.text.split() == str(result).split()
    assert "<" in page.text


def test_the_figure_is_drawn_with_the_users_text_as_it_is(result):
    figure = result.plot()
    assert isinstance(figure, Figure)
    assert figure._repr_png_().startswith(b"\x89PNG")  # Read as mathematics, the labels would be an error.


def test_the_page_has_the_screens_tables_and_none_of_the_users_markup(result):
    page = Page(html := result.to_html())
    assert {"table", "img"} <= page.tags
    assert not page.tags & {"b", "i", "u"}
    assert html.count("<script") == ("input" in page.tags)
    assert "<" in page.text


def test_the_table_is_the_same_in_each_library(result):
    frame = result.to_frame()
    assert isinstance(frame, pd.DataFrame)
    assert isinstance(arrow := result.to_frame("pyarrow"), pa.Table)
    assert isinstance(polars := result.to_frame("polars"), pl.DataFrame)
    assert arrow.to_pydict() == polars.to_dict(as_series=False)
    assert (list(frame), len(frame)) == (polars.columns, len(polars))


def test_a_result_can_come_back_from_another_process(result):
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.document, str(copy)) == (result.document, str(result))


@pytest.mark.parametrize(
    ("line", "call"),
    [
        ("compare --dataset iris --grid model.C=1,10", lambda: kernelcli.compare("iris", grid=GRID)),
        ("importance --dataset iris", lambda: kernelcli.importance("iris")),
        ("gram --dataset iris", lambda: kernelcli.gram("iris")),
    ],
)
def test_the_table_is_the_commands_csv(cli, line, call):
    printed = pd.read_csv(io.StringIO(cli.ok(f"{line} --format csv")))
    pd.testing.assert_frame_equal(
        call().to_frame().reset_index(drop=True).fillna(-1), printed.fillna(-1), check_dtype=False
    )


def test_the_text_is_the_commands_screen(cli):
    assert f"{kernelcli.gram(kernel='poly')}\n" == cli.ok("gram --kernel poly")


def test_a_table_keeps_text_that_csv_must_escape():
    model = kernelcli.train(([[0], [1], [2], [3]], ["=a", "=a", "@b", "@b"]), C=100).model
    assert model.predict([[0], [3]]).to_frame()["prediction"].tolist() == ["=a", "@b"]


@pytest.mark.parametrize("labels", [[3, 3, 10, 10], [False, False, True, True], ["3", "3", "10", "10"]])
def test_labels_keep_their_type_in_values_and_tables(labels):
    x = [[0], [1], [2], [3]]
    for data in ((x, labels), {"dataset": {"x": x, "y": labels}}):
        found = kernelcli.train(data, C=100).model.predict((x, labels))
        table = found.to_frame()
        for column in (found.values, table["prediction"], table["label"]):
            assert list(map(repr, column.tolist())) == list(map(repr, labels))


@pytest.mark.parametrize(
    ("data", "model", "has_truth", "x_label"),
    [
        ("iris", "svc", True, "predicted"),
        ("iris", "svc", False, "rows"),
        ("iris", "pca", False, "component 1"),
        ("sine", "ridge", True, "true"),
        ("sine", "ridge", False, "predicted"),
    ],
)
def test_the_figure_of_predictions_suits_them(data, model, has_truth, x_label):
    fitted = kernelcli.train(data, model=model).model
    rows = data if has_truth else RANDOM.random((9, len(fitted.columns)))
    assert fitted.predict(rows).plot().axes[0].get_xlabel() == x_label


def test_a_form_that_a_result_lacks_says_so():
    with pytest.raises(AttributeError, match="`gram` keeps no model"):
        _ = kernelcli.gram().model
    with pytest.raises(AttributeError, match="a shard does not refit"):
        _ = kernelcli.sweep("iris", grid=GRID, shard="1/2").model
    with pytest.raises(InputError, match="is no table"):
        kernelcli.info().to_frame()
    with pytest.raises(InputError, match="has no figure"):
        kernelcli.info().plot()


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_kept_columns_have_their_types_so_that_predictions_join_back(library):
    extra = {
        "id": range(100, 140),
        "day": pd.date_range("2024-01-01", periods=40),
        "prediction": [0.5, None] * 20,
    }
    frame = FRAME.assign(**extra)
    given = pl.from_pandas(frame) if library == "polars" else frame
    table = kernelcli.predict(kernelcli.train(FRAME).model, given, keep=list(extra)).to_frame()
    kept = table[["id", "day", "input_prediction"]].set_axis(list(extra), axis=1)
    pd.testing.assert_frame_equal(kept, frame[list(extra)])


def test_predictions_line_up_with_a_shuffled_frame():
    shuffled = FRAME.sample(frac=1, random_state=0)
    found = kernelcli.train(FRAME, C=1000).model.predict(shuffled)
    for column in (found, found.to_frame()["prediction"]):
        assert shuffled.assign(found=column)["found"].tolist() == shuffled["<i>label"].tolist()


def test_a_centred_matrix_is_the_same_in_every_form_and_names_its_rows():
    result = kernelcli.gram(FRAME, {"dataset.test_size": 0.25}, center=True, sample=5)
    frame = result.to_frame()
    assert frame.index.tolist() == result.document["rows"]
    np.testing.assert_allclose(frame.iloc[:, :12], result.document["matrix"], atol=1e-12)
    np.testing.assert_allclose(frame.mean(axis=1), 0, atol=1e-12)
