"""gram, features and explain."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from oracles import blobs
from pytest import approx
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import KernelCenterer

from kernelcli.kernels import pairs

XOR = [[1, 1], [-1, -1], [1, -1], [-1, 1]]


def test_xor_matrices(cli):
    found = cli.json("gram --kernel poly")
    assert found["matrix"] == [[4, 4, 0, 0], [4, 4, 0, 0], [0, 0, 4, 4], [0, 0, 4, 4]]
    assert (found["n_rows"], found["rank"], found["psd"], found["condition_number"]) == (4, 2, True, "inf")
    assert (found["alignment"], found["effective_rank"]) == approx((0.5**0.5, 2))
    assert (found["within_class"], found["between_class"]) == (4, 0)
    assert re.search(r"3 -1 +0 +0 +4 +4", cli.ok("gram --kernel poly"))
    assert cli.json("gram --gamma 0.5")["matrix"][0] == approx([1, 0.018316, 0.135335, 0.135335], abs=1e-6)
    assert cli.json("gram --kernel poly --coef0 1")["matrix"] == (1 + 8 * np.eye(4)).tolist()
    assert cli.json(f"gram --kernel poly {cli.points([*XOR, [2, 2]])}")["matrix"][4] == [16, 16, 0, 0, 64]


def test_mercers_check_scales_with_the_matrix(cli):
    failed = cli.json(f"gram {cli.points([1, 2, 3])} --kernel sigmoid --gamma 1")
    assert (failed["psd"], failed["min_eigenvalue"]) == (False, approx(-0.139072, abs=1e-6))
    assert not cli.json(f"gram {cli.points([1, 2, 3])} --kernel '1e-30 * sigmoid(gamma=1)'")["psd"]
    for flags in ("--kernel '1e30 * linear'", "--kernel linear --center"):
        passed = cli.json(f"gram {cli.points(blobs(0)[0] + 1000)} {flags}")
        assert (passed["psd"], passed["rank"]) == (True, 3)


@pytest.mark.parametrize(
    ("gamma", "words"), [(1e-6, "nearly constant"), (1e4, "nearly the identity"), (0.2, None)]
)
def test_a_useless_gamma_gets_a_plain_warning(cli, gamma, words):
    warnings = cli.json(f"gram --dataset iris --gamma {gamma}")["warnings"]
    assert words in warnings[0] if words else not warnings


@pytest.mark.slow
@pytest.mark.parametrize("rows", [40, 1100])
@pytest.mark.parametrize("view", ["", "--center", "--distances", "--sort"])
def test_views_are_written_whole(cli, view, rows):
    x, y = blobs(1, rows=rows, classes=3)
    expected = rbf_kernel(x[np.argsort(y, kind="stable")] if view == "--sort" else x, gamma=0.3)
    if view == "--center":
        expected = KernelCenterer().fit_transform(expected)
    if view == "--distances":
        expected = np.sqrt(2 - 2 * expected)
    shown = cli.json(f"gram {cli.points(x, y)} --gamma 0.3 {view} --memory 8MB --out K.npy")
    np.testing.assert_allclose(np.load("K.npy"), expected, atol=1e-10)
    np.testing.assert_allclose(shown["matrix"], expected[:12, :12], atol=1e-10)


def test_csv_holds_every_digit_and_reads_back_as_precomputed(cli):
    x, y = blobs(2, rows=20)
    cli.ok(f"gram {cli.points(x, y)} --kernel linear --distances --out D.csv")
    np.testing.assert_allclose(np.loadtxt("D.csv", delimiter=","), cdist(x, x), atol=1e-12)
    direct = cli.json("gram --dataset points.csv --out K.csv")
    assert cli.ok("gram --dataset points.csv --format csv --no-header") == Path("K.csv").read_text()
    assert cli.json("gram --dataset K.csv --kernel precomputed")["matrix"] == direct["matrix"]


def test_a_large_matrix_is_sampled_and_never_built(cli, monkeypatch):
    entries, start = [], pairs.Pairs.__init__
    monkeypatch.setattr(
        pairs.Pairs, "__init__", lambda self, a, b: entries.append(len(a) * len(b)) or start(self, a, b)
    )
    screen = cli.ok("gram --dataset moons --set dataset.rows=200000 --sample 300")
    assert "corner of 200,000 × 200,000" in screen
    assert "sample of 300 rows" in screen
    assert 0 < sum(entries) < 100_000


@pytest.mark.parametrize("form", ["npy", "csv", "libsvm"])
def test_a_precomputed_matrix_trains_like_its_kernel(cli, form):
    x, y = blobs(3, rows=45, classes=3, apart=1)
    flags = "--cv 3 --set model.tol=1e-8 --save m"
    direct = cli.json(f"train {cli.points(x, y)} --gamma 0.5 {flags}")
    decisions = cli.predict("m", x[:5] + 0.1)["decision"]
    for name, matrix in (
        ("train", rbf_kernel(x, gamma=0.5)),
        ("test", rbf_kernel(x[:5] + 0.1, x, gamma=0.5)),
    ):
        if form == "npy":
            np.save(name, matrix)
        elif form == "csv":
            cli.points(matrix, y[: len(matrix)], name=f"{name}.csv")
        else:
            lines = (
                f"{y[i]} 0:{i + 1} " + " ".join(f"{j + 1}:{v}" for j, v in enumerate(row))
                for i, row in enumerate(matrix)
            )
            Path(f"{name}.libsvm").write_text("\n".join(lines))
    labels = f"--set dataset.y={','.join(map(str, y))}" if form == "npy" else ""
    given = cli.json(f"train --dataset train.{form} --kernel precomputed {labels} {flags}")
    assert given["metrics"]["cv"] == approx(direct["metrics"]["cv"])
    np.testing.assert_allclose(cli.json(f"predict m test.{form}")["decision"], decisions, atol=1e-6)


def test_bad_precomputed_matrices(cli):
    train = "train --kernel precomputed --dataset K.npy --set dataset.y="
    np.save("K", [[1, 0.9], [0.1, 1]])
    assert "symmetric" in cli.error(f"{train}a,b")
    np.save("K", [[1, 2, 0], [2, 1, 0], [0, 0, 1]])
    assert "not positive semi-definite" in cli(f"{train}a,b,a --save m").err
    np.save("T", np.eye(2))
    assert re.search("2 ?[x×] ?3", cli.error("predict m T.npy"))


def test_explicit_features_of_the_square_kernel(cli):
    found = cli.json(f"features --kernel poly --coef0 3 {cli.points([[2, 5]])}")
    assert found["names"] == ["x1^2", "sqrt(2)*x1*x2", "x2^2", "sqrt(6)*x1", "sqrt(6)*x2", "3"]
    assert found["matrix"] == [approx([4, 10 * 2**0.5, 25, 2 * 6**0.5, 5 * 6**0.5, 3])]
    assert cli.json("features --kernel '2 * poly * linear + tophat'")["max_error"] < 1e-12


def test_the_rbf_series_converges(cli):
    data = cli.points([0.5, -1])
    found = cli.json(f"features {data} --gamma 0.7 --order 3")
    assert found["matrix"][0] == approx(
        [math.exp(-0.7 / 4) * math.sqrt(1.4**k / math.factorial(k)) / 2**k for k in range(4)]
    )
    assert found["max_error"] > 0.01
    assert cli.json("features --kernel 'rbf(gamma=[0.2, 0.5])' --order 25")["max_error"] < 1e-12


def test_a_huge_dimension_is_counted_and_not_built(cli):
    counted = cli.json("features --kernel poly --degree 5 --rows 100000 --columns 784")
    assert (counted["dimension"], counted["matrix"]) == (math.comb(784 + 4, 5), None)
    assert [cost["bytes"] for cost in counted["costs"][1:]] == [80 * 10**9, 8 * 10**8]
    assert cli.json("features --dataset digits --kernel poly --degree 9 --coef0 1")["dimension"] == math.comb(
        64 + 9, 9
    )
    assert "e" in cli.ok("features --kernel poly --degree 9000 --rows 10 --columns 9000")


def test_explain_xor(cli):
    assert "0.125 + 0.125 + 0 + 0 = 0.25" in cli.ok("explain --kernel poly --point 0.5,0.5")
    found = cli.json("explain --kernel poly --point 0.5,0.5")
    assert [(term["row"], term["kernel"]) for term in found["contributions"]] == [
        (1, 1),
        (2, 1),
        (3, 0),
        (4, 0),
    ]
    assert (found["prediction"], found["decision"], found["bias"]) == ("1", approx(0.25), approx(0))


@pytest.mark.parametrize("data", ["breast_cancer", "wine"])
def test_contributions_add_up_to_the_decision(cli, data):
    flags = f"--dataset {data} --scale standard --kernel 'rbf + 0.1 * linear'"
    cli.ok(f"train {flags} --save m")
    predicted = cli.json(f"predict m {data}")
    for source in (flags, f"m --dataset {data}"):
        found = cli.json(f"explain {source} --row 70")
        decision = predicted["decision"][69]
        if "pair" in found:
            decision = decision[predicted["pairs"].index({"classes": found["pair"]})]
            assert found["prediction"] in found["pair"]
        terms = [term["contribution"] for term in found["contributions"]]
        assert sum(terms) + found["bias"] == approx(decision, abs=1e-9)
        assert np.abs(terms).tolist() == sorted(np.abs(terms), reverse=True)
        assert found["prediction"] == predicted["predictions"][69]
    assert re.search(r"\d+ more", cli.ok(f"explain {flags} --row 70"))


def test_explain_says_what_it_needs(cli):
    cli.ok("train --dataset iris --save m")
    assert "--point" in cli.error("explain m")
    assert "takes 4" in cli.error("explain m --point 1,2")
    assert "--dataset" in cli.error("explain m --row 1")
    assert "the last is 4" in cli.error("explain --row 5")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("train --dataset moons --scale standard", ["support vector", "margins", "Confusion"]),
        ("train --dataset iris", ["a projection", "setosa"]),
        ("gram --dataset iris --sort", ["Gram matrix", "Spectrum", "Similarity against distance"]),
        ("explain --kernel poly --point 0.5,0.5", ["row 1 (1)", "0.25"]),
    ],
)
def test_plots(cli, command, words):
    cli.ok(f"{command} --plot p.svg")
    assert all(word in Path("p.svg").read_text() for word in words)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "magic"), [("p.png", b"\x89PNG"), ("p.PDF", b"%PDF")])
def test_plot_formats(cli, name, magic):
    cli.ok(f"train --dataset xor --plot {name}")
    assert Path(name).read_bytes().startswith(magic)
