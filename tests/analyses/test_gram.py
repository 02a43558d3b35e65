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
    assert (found["alignment"], found["effective_rank"]) == approx((1, 2))
    assert found["uncentred_alignment"] == approx(0.5**0.5)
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
