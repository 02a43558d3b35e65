import itertools

import numpy as np
import pandas as pd
import pytest
from oracles import naive_cka, naive_hsic
from pytest import approx
from sklearn.metrics.pairwise import rbf_kernel

import kernelcli

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(RANDOM.normal(size=(300, 4)), columns=list("abcd"))
FRAME["kind"] = RANDOM.choice(["p", "q", "r"], 300, p=[0.6, 0.3, 0.1])


def hsic(data, **options):
    return kernelcli.hsic(data, **{"permutations": 199} | options).document


@pytest.mark.parametrize("flags", ["--x x1 --y label", "--target label", "", "--x 1 --target 2"])
def test_the_worked_example(cli, flags):
    data = cli.points([-2, -1, 0, 1, 2], [4, 1, 0, 1, 4])
    found = cli.json(f"hsic {data} {flags} --kernel 'rbf(gamma=0.5)'")
    assert (found["statistic"], found["cka"]) == approx((0.068220, 0.421713), abs=1e-6)


@pytest.mark.parametrize("side", ["target", "y"])
def test_the_kernel_of_classes_is_one_within_a_class(side):
    found = hsic(FRAME, gamma=0.5, permutations=39, memory="3MB", **{side: "kind"})
    matrices = (
        rbf_kernel(FRAME[list("abcd")], gamma=0.5),
        np.equal.outer(*[FRAME["kind"].to_numpy()] * 2) * 1.0,
    )
    assert (found["statistic"], found["cka"]) == approx((naive_hsic(*matrices), naive_cka(*matrices)))
    assert found["y_kernel"] is None


def test_several_columns_on_each_side_with_a_kernel_for_each(cli):
    FRAME.to_csv("t.csv", index=False)
    found = cli.json("hsic t.csv --x a,b --y c --y d --gamma 0.5 --y-kernel linear --permutations 99")
    y = FRAME[["c", "d"]].to_numpy()
    assert found["statistic"] == approx(naive_hsic(rbf_kernel(FRAME[["a", "b"]], gamma=0.5), y @ y.T))
    assert ({one["column"] for one in found["columns"]}, found["y"]) == ({"a", "b"}, ["c", "d"])
    assert "does not prove that they are independent" in cli.ok(
        "hsic t.csv --x a,b --y c,d --permutations 99"
    )


def test_the_p_value_is_that_of_all_the_arrangements():
    x, y = np.array([0, 1, 2, 3, 4, 5.5]), np.array([0.3, 0.1, 2.1, 1.2, 3.3, 2.4])
    first, second = (rbf_kernel(one[:, None], gamma=0.5) for one in (x, y))
    every = [naive_hsic(first, second[np.ix_(order, order)]) for order in itertools.permutations(range(6))]
    found = hsic({"x": x, "y": y}, gamma=0.5, permutations=9999)
    assert found["p_value"] == approx(np.mean(np.array(every) >= every[0]), abs=0.012)


def test_a_dependence_without_correlation_is_found_in_one_of_fifty_columns():
    x = np.random.default_rng(1).normal(size=(200, 51))
    found = hsic((x[:, :50], np.abs(x[:, 6]) + 0.7 * x[:, 50]))
    assert found["p_value"] <= 0.01
    assert [one["column"] for one in found["columns"] if one["p_value"] < 0.05] == ["x7"]


def test_a_dependence_on_no_single_column_is_found():
    a, b = np.array(list(itertools.product(np.linspace(-1, 1, 10), repeat=2))).T
    result = kernelcli.hsic({"a": a, "b": b, "y": a * b > 0}, permutations=199)
    assert str(result).startswith("'y' depends on 'a' and 'b' (p ≤ 0.005), though on no single column alone.")


def test_an_approximation_comes_close():
    frame = FRAME.assign(y=FRAME["a"] ** 2)
    exact = hsic(frame, x=["a", "b"], y="y", gamma=0.5)
    found = hsic(frame, x=["a", "b"], y="y", gamma=0.5, overrides={"approximation.rank": 100})
    assert (found["statistic"], found["cka"]) == approx((exact["statistic"], exact["cka"]), rel=0.01)


@pytest.mark.filterwarnings("ignore::kernelcli.KernelcliWarning")
def test_rows_that_one_side_drops_leave_the_other_too():
    frame = FRAME.assign(a=FRAME["a"].mask(FRAME.index < 9), c=FRAME["c"].mask(FRAME.index > 280))
    options = {"x": "a", "y": "c", "gamma": 0.5}
    found = hsic(frame, overrides={"dataset.missing": "drop"}, **options)
    assert found["statistic"] == approx(hsic(frame.dropna(), **options)["statistic"])


def test_a_constant_column_among_others_has_no_evidence():
    assert hsic(FRAME.assign(a=0.1), target="kind")["columns"].count(
        {"column": "a", "statistic": 0, "p_value": 1}
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target same", "'same' is constant"),
        ("--x a --y same", "'same' is constant"),
        ("--x same --y a", "'same' is constant"),
        ("--x a,b --y b", "column 'b' is also in the other variable"),
        ("--x a", "--x: needs the other variable too"),
        ("--x a --y e", "--y: t.csv has no column 'e'"),
        ("--y a --target b", "give one of them"),
        ("--target none", "has no target to test against"),
        ("--target name", "if it is text, name it with --y"),
        ("--y a --y-kernel sigmoid", "--y-kernel: needs a positive semi-definite kernel"),
    ],
)
def test_errors(cli, flags, message):
    FRAME.assign(same=2.5, name=[f"item_{at}" for at in range(300)]).to_csv("t.csv", index=False)
    assert message in cli.error(f"hsic t.csv {flags}")


def test_one_row_is_refused(cli):
    assert "has 1 row, and the test needs 3 or more" in cli.error(f"hsic {cli.points([1], [2])}")
