"""Decision plots, and a sweep's small multiples."""

import pickle

import numpy as np
import pytest
from pytest import approx
from sklearn.datasets import load_iris
from sklearn.svm import SVC

import kernelcli
from kernelcli.learning import learner
from kernelcli.output.plots import canvas
from kernelcli.output.plots.decision import decision_grid, grid_points
from kernelcli.output.plots.plane import Plane
from kernelcli.system.resources import Resources

pytestmark = pytest.mark.filterwarnings("ignore::kernelcli.KernelcliWarning")

IRIS = load_iris().data[:, :2], load_iris().target


def shading(axes):
    """Return the shaded values, and the position of each."""
    [image] = axes.images
    values = np.asarray(image.get_array())
    ticks = [np.linspace(*limits, len(values)) for limits in (axes.get_xlim(), axes.get_ylim())]
    return values.ravel(), np.column_stack([along.ravel() for along in np.meshgrid(*ticks)])


def lines(axes):
    """Return the points of each contour line, by its level."""
    sets = [one for one in axes.collections if hasattr(one, "levels")]
    return {
        level: path.vertices for one in sets for level, path in zip(one.levels, one.get_paths(), strict=True)
    }


def pictures(figure):
    return [axes for axes in figure.subfigs[1].axes if axes.has_data()]


def test_the_shading_and_the_lines_are_those_of_libsvm():
    x, y = IRIS[0][:100], IRIS[1][:100]
    axes = kernelcli.train((x, y), gamma=2, C=3, scale="none").plot().axes[0]
    reference = SVC(gamma=2, C=3).fit(x, y)
    values, positions = shading(axes)
    assert values == approx(reference.decision_function(positions), abs=0.01)
    assert sorted(lines(axes)) == [-1, 0, 1]
    for level, points in lines(axes).items():
        assert reference.decision_function(points) == approx(level, abs=0.02)


def test_xor_looks_different_at_a_small_and_a_large_gamma():
    wide, narrow = (kernelcli.train("xor", gamma=gamma).plot().axes[0].images[0] for gamma in (0.05, 20))
    assert wide.get_clim() == narrow.get_clim() == (-2, 2)
    tinted = [
        (image.to_rgba(image.get_array())[..., :3].min(axis=2) < 0.96).mean() for image in (wide, narrow)
    ]
    assert tinted[0] > 0.5 > 0.3 > tinted[1]


@pytest.mark.parametrize(
    "model",
    [
        {"type": "svc", "threshold": 0.7},
        {"type": "svc", "probability": True},
        {"type": "svc", "probability": True, "class_weight": {"1": 3}},
        {"type": "logistic", "threshold": 0.8},
        {"type": "logistic", "costs": {"1": 4}},
        {"type": "ridge"},
    ],
)
def test_the_boundary_is_where_the_label_changes(train, model):
    result = train(dataset="moons", model=model)
    plane = Plane(result.prepared, 0)
    grid = decision_grid(result.model, plane, Resources(1), 40)
    labels = result.model.predict_rows(grid_points(plane, grid.ticks), Resources(1)).values
    assert (grid.values.ravel() > grid.boundary).tolist() == (labels == 1).tolist()


def test_a_class_is_shaded_by_its_closest_contest(train):
    x, y = IRIS
    result = train(
        dataset={"x": x.tolist(), "y": y.tolist(), "scale": "none"}, kernel={"type": "rbf", "gamma": 1}
    )
    plane = Plane(result.prepared, 0)
    grid = decision_grid(result.model, plane, Resources(1), 30)
    pairs = (
        SVC(gamma=1, decision_function_shape="ovo")
        .fit(x, y)
        .decision_function(grid_points(plane, grid.ticks))
    )
    a, b, c = pairs.T  # Each is positive for the first class of its pair.
    leads = np.column_stack([np.minimum(a, b), np.minimum(-a, c), np.minimum(-b, -c)])
    assert grid.values.ravel() == approx(np.maximum(leads.max(axis=1), 0), abs=0.01)
    is_clear = leads.max(axis=1) > 0.01
    assert (grid.labels.ravel() == leads.argmax(axis=1))[is_clear].all()


def test_each_small_picture_is_the_fit_that_its_headings_name():
    x, y = IRIS[0][50:], IRIS[1][50:]
    grid = {"kernel.gamma": [0.5, 5], "model.C": [1, 10], "dataset.scale": ["none"]}
    result = pickle.loads(pickle.dumps(kernelcli.sweep((x, y), grid=grid)))
    drawn = pictures(result.plot())
    assert [axes.get_title() for axes in drawn[:2]] == ["gamma = 0.5", "gamma = 5"]
    assert [axes.get_ylabel() for axes in drawn[::2]] == ["C = 10", "C = 1"]
    scores = {
        (cell["params"]["model"]["C"], cell["params"]["kernel"]["gamma"]): cell
        for cell in result.document["cells"]
    }
    for axes, (C, gamma) in zip(drawn, [(10, 0.5), (10, 5), (1, 0.5), (1, 5)], strict=True):
        values, positions = shading(axes)
        assert values == approx(SVC(C=C, gamma=gamma).fit(x, y).decision_function(positions), abs=0.02)
        assert float(axes.get_xlabel()) == approx(scores[C, gamma]["score"], abs=1e-4)
        assert (axes.spines["top"].get_linewidth() > 2) == (scores[C, gamma]["rank"] == 1)


def test_a_long_axis_is_sampled_and_keeps_the_best():
    result = kernelcli.sweep("moons", grid={"kernel.gamma": "log2:-20:9:1"})
    drawn = pictures(result.plot())
    [best] = [axes for axes in drawn if axes.spines["top"].get_linewidth() > 2]
    assert len(drawn) == 12
    assert best.get_title() == f"gamma = {result.document['best']['params']['kernel']['gamma']:.3g}"


def test_without_folds_no_picture_is_marked():
    figure = kernelcli.sweep(
        "xor", kernel=["linear", "rbf"], C=1, cv="none", grid={"kernel.gamma": [1]}
    ).plot()
    assert figure.get_suptitle() == "Scores on the training rows"
    assert [axes.get_xlabel() for axes in pictures(figure)] == ["0.5000", "1.0000"]
    assert all(axes.spines["top"].get_linewidth() < 2 for axes in figure.axes)


def test_a_trial_that_failed_says_so():
    figure = kernelcli.sweep(
        (IRIS[0][29:100], IRIS[1][29:100]), model="nu_svc", grid={"model.nu": [0.2, 0.59]}
    ).plot()
    assert [[text.get_text() for text in axes.texts] for axes in figure.subfigs[1].axes] == [
        [],
        ["the fit failed"],
    ]


def test_a_regression_on_one_column_is_drawn_as_curves():
    x = np.arange(10.0)[:, None]
    result = kernelcli.sweep(
        (x, 2.5 * x[:, 0]), kernel="linear", model="ridge", grid={"model.lambda": [1e-6, 1e6]}
    )
    (along, fitted), (_, flat) = (axes.lines[0].get_data() for axes in pictures(result.plot()))
    assert (fitted, flat) == (approx(2.5 * along, abs=1e-3), approx(11.25, abs=0.01))


def test_a_log_target_is_drawn_in_its_own_units():
    x = np.random.default_rng(0).uniform(size=(20, 2))
    y = 1000 * np.exp(x[:, 0])
    settings = {"overrides": {"dataset.target_transform": "log"}, "model": "ridge", "kernel": "linear"}
    grid = {"model.lambda": [1e-6, 1]}
    curve = pictures(kernelcli.sweep((x[:, :1], y), grid=grid, **settings).plot())[0]
    along, fitted = curve.lines[0].get_data()
    assert np.array(curve.collections[0].get_offsets())[:, 1] == approx(y)
    assert fitted == approx(1000 * np.exp(along), rel=1e-3)
    surface = pictures(kernelcli.sweep((x, y), grid=grid, **settings).plot())[0]
    values, positions = shading(surface)
    assert np.array(surface.collections[0].get_array()) == approx(y)
    assert values == approx(1000 * np.exp(positions[:, 0]), rel=1e-3)


def test_more_columns_get_only_the_scores():
    assert not kernelcli.sweep("iris", grid={"model.C": [1, 2]}).plot().subfigs


def test_pictures_reuse_what_the_sweep_and_earlier_pictures_learned(monkeypatch):
    calls, learn = [], learner.learn
    monkeypatch.setattr(learner, "learn", lambda *given: calls.append(given) or learn(*given))
    rows = {"dataset.rows": 30}
    kernels = ["rbf(gamma=learn)", "laplacian(gamma=learn)"]
    result = kernelcli.sweep("moons", rows, kernel=kernels, grid={"model.C": [1, 10]}, cv=2)
    calls.clear()
    result.plot()
    assert len(calls) == 1  # The refit has learned the best kernel on all the rows, and C plays no part.
    result.plot()
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("laplacian(length_scale=learn)", ["laplacian(", "length_scale=learn)"]),
        ("rbf(gamma=1) + poly(degree=3, coef0=1)", ["rbf(gamma=1) + poly(", "degree=3, coef0=1)"]),
        ("x" * 30, ["x" * 24, "x" * 6]),
    ],
)
def test_captions_break_between_words(text, lines):
    assert canvas.wrapped(text, 24).splitlines() == lines


def test_the_title_and_legend_of_a_projection_have_room(public_data):
    figure = kernelcli.train(public_data / "penguins.csv", target="species").plot()
    figure.draw_without_rendering()
    panel = figure.axes[0].get_tightbbox()
    assert panel.y0 >= 0
    assert panel.y1 <= figure.texts[0].get_window_extent().y0
