"""The figures of `gram` and `features`."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist
from sklearn.svm import SVC

import kernelcli
from kernelcli.output.plots.lifted import section

pytestmark = pytest.mark.filterwarnings("ignore::kernelcli.KernelcliWarning")

X = np.random.default_rng(0).normal(size=(14, 2))
Y = ((X**2).sum(axis=1) > 1.5).astype(int)


def texts(artists):
    return [text.get_text() for text in artists]


def decay(kernel, x=X, **keywords):
    return kernelcli.gram((x, Y), kernel=kernel, scale="none", **keywords).plot().axes[2]


def dots(axes):
    return np.vstack([one.get_offsets() for one in axes.collections])


def test_a_small_matrix_has_its_values_and_classes():
    data = {"a": [0.0, 1.0, 3.0], "kind": ["$x$", "$x$", "другой"]}
    axes = kernelcli.gram(data, target="kind", gamma=0.5).plot().axes[0]
    assert texts(axes.texts) == ["1", "0.607", "0.011", "0.607", "1", "0.135", "0.011", "0.135", "1"]
    assert texts(axes.get_yticklabels()) == ["1: $x$", "2: $x$", "3: другой"]


@pytest.mark.parametrize("form", [np.array, csr_array])
@pytest.mark.parametrize(
    ("kernel", "distances", "profile"),
    [
        ("rbf(gamma=20)", pdist(X), lambda r: np.exp(-20 * r**2)),
        ("laplacian(gamma=0.5)", pdist(X, "cityblock"), lambda r: np.exp(-r / 2)),
        ("rbf(length_scale=[1, 4])", pdist(X / [1, 4]), lambda r: np.exp(-(r**2) / 2)),
        ("laplacian(gamma=[1, 4])", pdist(X * [1, 4], "cityblock"), lambda r: np.exp(-r)),
        ("3 * rbf(gamma=1, columns=[2])", pdist(X[:, 1:]), lambda r: 3 * np.exp(-(r**2))),
        ("rbf(gamma=1) + rbf(gamma=2)", pdist(X), lambda r: np.exp(-(r**2)) + np.exp(-2 * r**2)),
    ],
)
def test_the_decay_is_a_curve_with_the_pairs_on_it(form, kernel, distances, profile):
    axes = decay(kernel, form(X))
    along, values = axes.lines[0].get_data()
    assert (along[0], along[-1] > distances.max()) == (0, True)
    assert values == approx(profile(along))
    across, up = dots(axes).T
    assert np.sort(across).tolist() == approx(np.sort(distances).tolist())
    assert up.tolist() == approx(profile(across).tolist())


@pytest.mark.parametrize("kernel", ["poly", "rbf + laplacian", "periodic"])
def test_there_is_no_curve_if_distance_does_not_decide_the_kernel(kernel):
    assert not decay(kernel).lines


def test_the_pairs_keep_the_kernels_values_when_the_matrix_is_centred():
    assert dots(decay("rbf", center=True)).tolist() == dots(decay("rbf")).tolist()


def lifted_rows(axes):
    """Return the positions of the rows in a space of three dimensions, in order of their class."""
    return np.vstack([np.column_stack(one._offsets3d) for one in axes.collections[:2]])


def test_the_lifted_plane_is_that_of_libsvm():
    axes = kernelcli.features((X, Y), kernel="poly", degree=2, C=5, scale="none").plot().axes[1]
    columns = {"x1^2": X[:, 0] ** 2, "sqrt(2)*x1*x2": 2**0.5 * X[:, 0] * X[:, 1], "x2^2": X[:, 1] ** 2}
    phi = np.column_stack([columns[axis.get_label_text()] for axis in (axes.xaxis, axes.yaxis, axes.zaxis)])
    assert np.asarray(lifted_rows(axes)) == approx(phi[np.argsort(Y, kind="stable")])
    reference = SVC(kernel="linear", C=5, tol=1e-6).fit(phi, Y)
    for level, margin in zip((-1, 1), axes.lines, strict=True):
        assert reference.decision_function(np.column_stack(margin.get_data_3d())) == approx(level, abs=0.02)
    assert "plane, f = 0" in texts(axes.get_legend().get_texts())


def test_a_projection_keeps_each_rows_distance_from_the_plane():
    figure = kernelcli.features((X, Y), kernel="poly", degree=3, coef0=1, C=5, scale="none").plot()
    reference = SVC(kernel="poly", degree=3, gamma=1, coef0=1, C=5, tol=1e-6).fit(X, Y)
    [alphas], vectors = reference.dual_coef_, reference.support_vectors_
    length = np.sqrt(alphas @ (vectors @ vectors.T + 1) ** 3 @ alphas)
    expected = reference.decision_function(X)[np.argsort(Y, kind="stable")] / length
    assert lifted_rows(figure.axes[1])[:, 2].tolist() == approx(expected.tolist(), rel=0.01)


def test_xor_keeps_three_axes_and_its_rows_meet_in_pairs():
    axes = kernelcli.features("xor", kernel="poly").plot().axes[1]
    assert axes.get_zlabel() == "sqrt(2)*x1*x2"
    assert sorted(text.strip() for text in texts(axes.texts)) == ["1, 2", "3, 4"]
    assert axes.get_title().endswith("no row on the wrong side")


def test_a_line_cannot_separate_xor():
    assert "2 rows on the wrong side" in kernelcli.features("xor", kernel="linear").plot().axes[1].get_title()


def test_a_fit_that_did_not_converge_says_so():
    assert (
        "did not converge" in kernelcli.features("xor", kernel="linear", C=np.inf).plot().axes[1].get_title()
    )


def test_a_plane_cuts_a_cube_in_a_hexagon():
    cube = np.array([[-1.0, 1.0]] * 3)
    corners = section(np.ones(3), 0, cube)
    assert corners.sum(axis=1) == approx(np.zeros(6))
    assert np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1) == approx(2**0.5)
    assert not len(section(np.ones(3), 4, cube))


def test_top_hats_are_curves():
    kernel = "tophat(count=4, low=0, high=3, width=1.5)"
    [axes] = kernelcli.features({"a": [0.0, 1.2, 3.0]}, target="none", kernel=kernel).plot().axes
    assert len(axes.lines) == 4
    for centre, line in enumerate(axes.lines):
        along, heights = line.get_data()
        assert (heights > centre).tolist() == (np.abs(along - centre) < 0.75).tolist()


def test_the_command_writes_the_figure_or_says_why_not(cli):
    assert cli.json("features --kernel poly --C 3 --plot a.svg")["warnings"] == []
    assert "C = 3" in Path("a.svg").read_text("utf-8")
    assert "b.svg is not written" in cli("features --kernel matern --plot b.svg").err
    assert "at most 1,000" in cli("features --dataset wine --kernel poly --degree 4 --plot b.svg").err
    assert "--plot" in cli.error("features --rows 5 --columns 2 --plot b.svg")
    assert "no effect" in cli.error("features --model ridge --plot b.svg")
    assert not Path("b.svg").exists()
