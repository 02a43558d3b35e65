import numpy as np
import pytest
from pytest import approx

from kernelcli.output.plots import check_plot_path
from kernelcli.output.plots.explain import plot_explain
from kernelcli.output.plots.gram import plot_gram
from kernelcli.output.plots.plane import Plane
from kernelcli.output.plots.sweep import plot_sweep
from kernelcli.output.plots.train import plot_train
from kernelcli.system.errors import InputError
from kernelcli.system.resources import Resources


def draw(plot, *arguments):
    return plot(*arguments).axes


def legend(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def test_the_extension_names_the_format():
    assert check_plot_path("a.b.SVG") == "svg"
    with pytest.raises(InputError, match="must end in"):
        check_plot_path("a.jpg")


@pytest.mark.parametrize("scale", ["standard", "symmetric", "rank"])
def test_a_plane_is_in_the_units_of_the_data(train, scale):
    x = [[0, 10], [1, 30], [2, 20], [3, 50]]
    result = train(dataset={"x": x, "y": [0, 0, 1, 1], "scale": scale})
    plane = Plane(result.prepared, seed=0)
    assert plane.positions == approx(np.array(x))
    assert plane.rows_at(*plane.positions.T) == approx(result.prepared.x)


def test_a_classifier(xor):
    regions, confusion, _ = draw(plot_train, xor, Resources(1))
    assert legend(regions) == ["-1", "1", "support vector", "boundary, f = 0", "margins, f = ±1"]
    assert regions.collections[3].get_offsets().tolist() == [[1, 1], [-1, -1]]
    assert [text.get_text() for text in confusion.texts] == ["2", "0", "0", "2"]


def test_a_regression_on_one_column(train):
    data = {"x": [[0], [1], [2], [3]], "y": [1, 3, 5, 7]}
    result = train(dataset=data, kernel="linear", model={"type": "svr", "C": 100, "epsilon": 0.01})
    curve, against_truth, _ = draw(plot_train, result, Resources(1))
    along, fitted = curve.lines[0].get_data()
    assert fitted == approx(2 * along + 1, abs=0.05)
    assert "tube, ±epsilon" in legend(curve)
    assert against_truth.get_title() == "On training rows"


@pytest.mark.parametrize("keys", [{}, {"cv": 4}])
def test_a_regression_shows_its_residuals_held_out_if_it_can(train, keys):
    x, y = np.arange(12.0)[:, None], np.arange(12.0) ** 2
    result = train(dataset={"x": x.tolist(), "y": y.tolist()}, kernel="linear", model="ridge", **keys)
    predicted = result.model.predict(result.data.train, Resources(1)).values
    for one in result.folds:
        predicted[one.fold.held_out] = one.predictions.values
    *_, residuals = draw(plot_train, result, Resources(1))
    assert residuals.get_title() == f"Residuals on {'held-out folds' if keys else 'training rows'}"
    assert np.array(residuals.collections[0].get_offsets()) == approx(np.c_[predicted, y - predicted])


def test_gram(xor_gram):
    heat_map, spectrum, *_ = draw(plot_gram, xor_gram)
    assert heat_map.images[0].get_array()[0].tolist() == [4, 4, 0, 0]
    assert spectrum.get_title() == "Spectrum: rank 2 of 4"
    assert legend(spectrum) == ["positive", "zero within rounding"]


def test_explain(xor, xor_explained):
    (axes,) = draw(plot_explain, xor.model, xor_explained, "0.5,0.5", 0)
    assert [bar.get_width() for bar in axes.patches] == approx([0.25, 0, 0.25])
    assert axes.figure.get_suptitle() == "At 0.5,0.5, the prediction is 1"


def test_sweep(results):
    heat_map, leaders = draw(plot_sweep, results)
    assert [text.get_text() for text in heat_map.texts] == ["0.8", "0.7", "0.9", "0.6"]
    assert heat_map.images[0].get_array().tolist() == [[0.8, 0.7], [0.9, 0.6]]
    assert heat_map.patches[0].get_xy() == (-0.5, 0.5)
    assert list(leaders.lines[0].get_xdata()) == [0.9, 0.8, 0.7, 0.6]
