from pathlib import Path

import numpy as np
import pytest
from oracles import naive_cka
from pytest import approx
from sklearn.datasets import load_wine
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale


def test_xor(cli):
    found = cli.json("gram --kernel poly --kernel 'rbf(gamma=0.5)' --kernel linear")
    expected = [[1, 0.474145, 0], [0.474145, 1, 0.880447], [0, 0.880447, 1]]
    assert np.array(found["cka"]) == approx(np.array(expected), abs=1e-6)
    assert [one["alignment"] for one in found["kernels"]] == approx(expected[0], abs=1e-6)
    assert found["kernels"][1]["kernel"] == "rbf(gamma=0.5)"


def test_the_alignment_is_the_cka_with_the_classes_and_is_that_of_one_kernel(cli):
    x, y = load_wine(return_X_y=True)
    found = cli.json("gram --dataset wine --kernel rbf --kernel linear --gamma 0.1 --plot both.png")
    assert found["kernels"][0]["alignment"] == approx(
        naive_cka(rbf_kernel(scale(x), gamma=0.1), y[:, None] == y)
    )
    assert (found["warnings"], Path("both.png").exists()) == ([], True)
    sampled = cli.json("gram --dataset wine --kernel rbf --kernel linear --sample 120")
    assert sampled["kernels"][0]["alignment"] == approx(
        cli.json("gram --dataset wine --sample 120")["alignment"]
    )


def test_the_alignment_is_with_the_logarithm_of_a_log_target(cli):
    x = np.arange(12.0)
    np.savetxt("a.csv", np.c_[x, np.exp(x)], delimiter=",", header="x,y", comments="")
    line = "gram --dataset a.csv --target y --set dataset.target_transform=log --kernel linear"
    assert cli.json(line)["alignment"] == approx(1)
    assert cli.json(f"{line} --kernel rbf")["kernels"][0]["alignment"] == approx(1)


def test_a_constant_kernel_has_no_cka(cli):
    line = "gram --kernel poly --kernel constant"
    found = cli.json(line)
    assert (found["cka"], found["kernels"][1]["alignment"]) == ([[1, None], [None, None]], None)
    assert "nearly constant" in found["warnings"][0]
    assert "nan" not in cli.ok(line) + cli.ok(f"{line} --format csv")


@pytest.mark.parametrize("flag", ["--out K.npy", "--distances", "--show 0", "--sort"])
def test_flags_for_one_matrix_are_refused(cli, flag):
    assert "applies to the matrix of one kernel" in cli.error(f"gram --kernel rbf --kernel linear {flag}")
