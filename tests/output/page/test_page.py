"""What a page holds, and what it must not."""

import json
import os
import re
from base64 import b64decode
from contextlib import nullcontext
from html import unescape
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import kernelcli
from kernelcli import InputError
from kernelcli.api.call import command_text
from kernelcli.output import page
from kernelcli.output.page import sliders, trace
from kernelcli.output.page.images import image_html
from kernelcli.output.page.markup import screen_html
from kernelcli.output.screens import terminal
from kernelcli.running.executors import locally

pytestmark = pytest.mark.filterwarnings("ignore::kernelcli.KernelcliWarning")


def read(name="p.html"):
    return Path(name).read_text(encoding="utf-8")


def text_of(html):
    return unescape(re.sub(r"<[^>]*>", "", html))


def tables_of(html):
    return [
        [[text_of(cell) for cell in re.findall(r"<t[dh].*?</t[dh]>", row)] for row in table.split("<tr>")[1:]]
        for table in re.findall(r"<table>.*?</table>", html)
    ]


def call_of(html):
    return text_of(re.search(r"<pre>.*</pre>", html)[0])


def pictures_of(html):
    return [Image.open(BytesIO(b64decode(data))) for data in re.findall(r'base64,([^"]+)', html)]


@pytest.fixture
def private_folder(tmp_path_factory):
    """Return a folder outside the current one, with two data files of three columns that each earn a warning."""
    folder = tmp_path_factory.mktemp("outside") / "my secret, 1"
    folder.mkdir()
    for seed, name in enumerate(("a.csv", "b.csv")):
        x = np.random.default_rng(seed).normal(size=(40, 3)).round(2)
        rows = "".join(f"{row},{a},{b},{c},{'in' if a > 0 else 'out'}\n" for row, (a, b, c) in enumerate(x))
        (folder / name).write_text("id,x,y,z,label\n" + rows)
    return folder


def test_a_page_has_the_command_and_real_tables_and_refers_to_nothing_outside(cli):
    line = "train --dataset xor --kernel poly --degree 2 --gamma 1 --coef0 0 --C 10 --plot p.html"
    cli.ok(line)
    html = read()
    assert call_of(html) == f"kernelcli {line}"
    gram, support, *_ = tables_of(html)
    assert gram[:2] == [["row", "label", "1", "2", "3", "4"], ["1", "1", "4", "4", "0", "0"]]
    assert [row[:2] for row in support[1:]] == [["1", "1"], ["2", "1"], ["3", "-1"], ["4", "-1"]]
    assert "<dt>Model</dt><dd>svc, tol = 0.001, C = 10</dd>" in html
    assert len(pictures_of(html)) == 2
    assert set(re.findall(r'(?:src|href)="(.{5})', html)) == {"data:"}
    assert "<script" not in html


def test_a_page_does_not_depend_on_the_terminal(monkeypatch):
    result = kernelcli.compare(
        ["xor", "moons"], kernels=["linear", "rbf", "laplacian"], grid={"model.C": [1]}
    )
    piped = result.to_html()
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "40")
    assert result.to_html() == piped


def test_a_note_between_rows_stays_in_their_table():
    lines = terminal.table(["step"], [["1"], ["9"]])
    lines.insert(2, terminal.line("and 7 more"))
    assert tables_of(screen_html(lines)) == [[["step"], ["1"], ["and 7 more"], ["9"]]]


def test_a_result_without_a_figure_still_gets_its_page(cli):
    ran = cli(
        "sweep --dataset iris --model nu_svc --grid model.nu=1 --set model.class_weight.setosa=9 --plot p.html"
    )
    assert "the page has no figure" in ran.err
    assert "the page has no figure" in read()
    assert tables_of(read())


@pytest.mark.parametrize(
    "words",
    [
        ["train", "{}/c.yaml", "--save", "{}/m"],
        ["gram", "--dataset", "{}/a.csv", "--out={}/K.npy"],
        ["sweep", "--set", "dataset.train={}/a.csv", "--grid", "model.C=1,2"],
        ["sweep", "--grid", 'dataset=["{}/a.csv", "{}/b.csv"]', "--grid", "model.C=1,2"],
        ["compare", "--dataset", "{}/a.csv", "--dataset", "{}/b.csv", "--kernel=rbf", "--grid", "model.C=1"],
    ],
    ids=["train", "gram", "sweep", "swept data", "compare"],
)
def test_a_page_names_files_without_their_folders(cli, private_folder, words):
    (private_folder / "c.yaml").write_text("dataset: a.csv")
    ran = cli("", *(word.replace("{}", private_folder.as_posix()) for word in words), "--plot", "p.html")
    assert "secret" in ran.err
    assert "…/a.csv: left out column" in read()
    assert "secret" not in re.sub(r'base64,[^"]+', "", read())


def test_a_figure_names_swept_files_without_their_folders(private_folder):
    result = kernelcli.sweep(grid={"dataset": [str(private_folder / name) for name in ("a.csv", "b.csv")]})
    assert [label.get_text() for label in result.plot().axes[0].get_xticklabels()] == ["a.csv", "b.csv"]
    assert os.path.isabs(result.document["cells"][0]["params"]["dataset"])


def test_a_figure_tells_data_sets_apart_without_their_folders(private_folder):
    blocks = []
    for name, labels in (("y", "ab" * 20), ("z", "aabb" * 10)):
        (private_folder / name).write_text("\n".join(labels))
        blocks.append({"train": str(private_folder / "a.csv"), "labels": str(private_folder / name)})
    result = kernelcli.compare(config={"compare": {"datasets": blocks}}, kernels="rbf", grid={"model.C": [1]})
    assert [axes.get_title() for axes in result.plot().axes[:2]] == [
        "a.csv (labels=…/y)",
        "a.csv (labels=…/z)",
    ]
    assert "secret" not in re.sub(r'base64,[^"]+', "", result.to_html())


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        (["--scheduler", "tls://ann:pw@host:1"], "--scheduler …"),
        (["--scheduler=ann:pw@host:1"], "--scheduler=…"),
        (["--scheduler", "local"], "--scheduler local"),
        (["--plugin", "/home/ann/k.py", "data/a.csv"], "--plugin …/k.py data/a.csv"),
        ([r"C:\Users\Ann Lee\a.csv", r"\\server\share\b.csv", "/home/ann/texts/"], "…/a.csv …/b.csv …/texts"),
        (["--grid", "dataset=/home/ann/a.csv,/mnt/b.csv"], "--grid dataset=…/a.csv,…/b.csv"),
        (["--set", "dataset.train={a: /x/y/a, b: /x/b}"], "--set 'dataset.train={a: …/a, b: …/b}'"),
        (["--shard", "1/2", "--set", "dataset.delimiter=/"], "--shard 1/2 --set dataset.delimiter=/"),
        (["--kernel", "rbf + 0.5 * linear"], "--kernel 'rbf + 0.5 * linear'"),
    ],
)
def test_the_command_leaves_out_folders_and_addresses(words, shown):
    assert command_text(["sweep", *words]) == f"kernelcli sweep {shown}"


def test_the_python_call_has_its_settings_and_none_of_its_data(tmp_path):
    columns = {"x": [0, 1, 2, 3], "y": [1, 0, 1, 0], "z": [5, 6, 7, 9], "label": ["a", "a", "b", "b"]}
    kernelcli.sweep(columns, cv=2, grid={"model.C": [1, 10]}, plot=tmp_path / "p.html")
    call = "kernelcli.sweep(data=<dict>, cv=2, grid={'model.C': [1, 10]}, plot='…/p.html')"
    assert call_of(read(tmp_path / "p.html")) == call


def test_the_python_call_leaves_out_a_schedulers_address(monkeypatch):
    monkeypatch.setattr(
        "kernelcli.api.searching.on_dask", lambda _, resources: nullcontext(locally(resources))
    )
    result = kernelcli.sweep("iris", grid={"model.C": [1]}, scheduler="tls://ann:pw@host:1")
    assert call_of(result.to_html()) == "kernelcli.sweep(data='iris', grid={'model.C': [1]}, scheduler='…')"


def test_too_many_trials_are_refused_before_any_is_fitted(cli):
    grid = "--grid model.C=log2:-10:10 --grid kernel.gamma=log2:-5:4"
    error = cli.error(f"sweep --dataset moons {grid} --journal j --plot p.html")
    assert "up to 200, and this sweep has 210" in error
    assert not os.listdir()


def test_the_limit_applies_only_to_a_page_with_frames(monkeypatch, tmp_path):
    monkeypatch.setattr(page, "MOST_FRAMES", 1)
    grid = {"model.C": [1, 10]}
    kernelcli.sweep("iris", grid=grid, plot=tmp_path / "p.html")
    assert "<input" not in read(tmp_path / "p.html")
    result = kernelcli.sweep("moons", grid=grid)
    with pytest.raises(InputError, match="this sweep has 2"):
        result.to_html()


def test_a_long_trace_is_thinned_and_says_so(monkeypatch):
    monkeypatch.setattr(trace, "MOST_FRAMES", 6)
    result = kernelcli.train("moons", trace=True)
    html, last = result.to_html(), len(result.document["trace"])
    shown = [
        int(text.split()[0]) for text in json.loads(unescape(re.search(r'data-values="(.*?)"', html)[1]))
    ]
    assert (shown[:4], len(set(shown)), shown[-1]) == ([0, 1, 2, 3], 6, last)
    assert f"after step 3 it has only some of the {last} steps" in html


def test_a_busy_frame_is_coarsened_to_its_share_of_the_bytes():
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (650, 650, 3), np.uint8))
    share = sliders._MOST_BYTES // page.MOST_FRAMES
    assert len(image_html(noise, "", "")) > 4 * share
    assert len(html := image_html(noise, "", "", share)) < share + 100
    assert 'width="450" height="450"' in html


@pytest.mark.slow
def test_the_default_sweep_makes_a_page_of_a_few_megabytes(cli):
    cli.ok("sweep --dataset moons --plot p.html")
    assert read().count("data-at=") == 110
    assert os.path.getsize("p.html") < 6e6
