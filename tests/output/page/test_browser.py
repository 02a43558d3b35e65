"""Pages in headless Chromium."""

import os
import shutil
from importlib.util import find_spec
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

import kernelcli

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::kernelcli.KernelcliWarning")]

LABELS = ["</script><b>", '"><img src=//x>']
COLUMNS = ["<!--<script>", "&amp; 核 $^{$"]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program or not find_spec("playwright"):
        give_up = pytest.fail if os.environ.get("KERNELCLI_REQUIRE_BROWSER") else pytest.skip
        give_up("needs chromium on the PATH, and the `browser` extra")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, tmp_path):
    """Return a function that opens a result's page from a file. The page must report no error and fetch nothing."""
    problems = []

    def open_page(result, **options):
        (path := tmp_path / "p.html").write_text(result.to_html(), encoding="utf-8")
        page = browser.new_page(offline=True, **options)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on(
            "request", lambda sent: sent.url.startswith(("data:", path.as_uri())) or problems.append(sent.url)
        )
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert not problems


def rings():
    x = np.random.default_rng(0).normal(size=(30, 2))
    return {**dict(zip(COLUMNS, x.T, strict=True)), "<u>class": np.where((x**2).sum(axis=1) < 1, *LABELS)}


def caption(page):
    return page.inner_text(".caption")


def colour_strength(page):
    """Return how far from grey the frame on the screen is."""
    pixels = np.asarray(Image.open(BytesIO(page.locator(".frames").screenshot())).convert("RGB"))
    return np.ptp(pixels, axis=2).mean()


def test_each_position_of_a_sweeps_sliders_shows_that_trial(visit):
    result = kernelcli.sweep(
        "xor", cv="none", kernel="rbf", grid={"model.C": [10, 0.01], "kernel.gamma": [1, 20]}
    )
    page = visit(result)
    strengths = {}
    for at, cost in enumerate((0.01, 10)):
        page.get_by_label("model.C").fill(str(at))
        for key, gamma in (("End", 20), ("ArrowLeft", 1)):
            page.get_by_label("kernel.gamma").press(key)
            assert caption(page).startswith(f"model.C = {cost}, kernel.gamma = {gamma}: training accuracy")
            assert page.locator(".value").all_inner_texts() == [str(cost), str(gamma)]
            assert page.locator(".frames img:visible").get_attribute("alt") == caption(page)
            strengths[cost, gamma] = colour_strength(page)
    # The size of f grows with C, and a large gamma confines it to the rows' surroundings.
    assert strengths[10, 1] > 2 * max(strengths[0.01, 1], strengths[10, 20])


def test_sliders_step_over_what_was_not_tried(visit):
    grids = [
        {"kernel": ["linear"], "model.C": [1]},
        {"kernel": ["rbf"], "model.C": [5], "kernel.gamma": [1, 2]},
    ]
    result = kernelcli.sweep("moons", {"sweep.grid": grids})
    page = visit(result)
    assert f"{result.document['cells'][0]['score']:.3f}" in caption(page)
    assert caption(page).endswith("the best trial")
    page.get_by_label("kernel.gamma").press("End")
    page.get_by_label("model.C").press("Home")
    assert page.locator(".value").all_inner_texts() == ["linear", "1", "does not apply"]
    assert page.get_by_label("kernel.gamma").is_disabled()
    page.get_by_label("kernel:").press("End")
    assert page.locator(".value").all_inner_texts() == ["rbf", "5", "2"]


def test_the_slider_of_a_trace_goes_from_zero_to_the_answer(visit):
    result = kernelcli.train("xor", kernel="rbf", trace=True)
    page = visit(result)
    last = colour_strength(page)
    page.get_by_label("step").press("Home")
    assert caption(page).startswith("At the start")
    assert colour_strength(page) < last / 4
    for step in result.document["trace"]:
        page.get_by_label("step").press("ArrowRight")
        assert "rows {} and {}".format(*step["rows"]) in caption(page)
        assert f"objective is then {step['objective']:.5g}" in caption(page)
    assert colour_strength(page) == pytest.approx(last, rel=0.05)


def test_the_users_text_stays_text_and_fits_a_phone(visit):
    grid = {f"model.class_weight.{LABELS[0]}": [1, 2], "dataset.positive": LABELS}
    page = visit(
        kernelcli.sweep(rings(), test=rings(), cv=2, grid=grid), viewport={"width": 360, "height": 700}
    )
    for key, label in zip(("Home", "End"), sorted(LABELS), strict=True):
        page.get_by_label("dataset.positive").press(key)
        assert f"dataset.positive = {label}" in caption(page)
        assert label in page.locator(".value").all_inner_texts()
    assert set(LABELS) <= set(page.locator("td").all_inner_texts())
    assert LABELS[0] in page.locator("label").first.inner_text()
    assert LABELS[0] in page.inner_text("pre")
    assert "<u>class" in page.locator("dl").first.inner_text()
    assert page.locator("b, u, img:not([src^='data:'])").count() == 0
    assert page.locator("script").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_without_scripts_the_page_shows_the_best_trial(visit):
    page = visit(kernelcli.sweep("moons", grid={"model.C": [0.01, 10]}), java_script_enabled=False)
    assert page.locator(".frames img:visible").get_attribute("alt") == caption(page)
    assert caption(page).startswith("model.C = 10:")
