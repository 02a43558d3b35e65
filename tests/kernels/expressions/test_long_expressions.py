import numpy as np
import pytest
from pytest import approx

from kernelcli import InputError, Kernel, Linear, Rbf

X = np.random.default_rng(0).normal(size=(5, 2))


@pytest.mark.slow
def test_a_flat_sum_may_have_all_the_parts_allowed(cli):
    text = " + ".join(f"rbf(gamma={n})" for n in range(1, 1000))
    kernel = Kernel.from_tree(text)
    assert kernel(X) == approx(sum(Rbf(gamma=float(n))(X) for n in range(1, 1000)))
    assert str(kernel) == text
    cli.ok("train --dataset xor --save model --kernel", text)
    assert cli.json("predict model xor")["metrics"]["accuracy"] == 1


def test_other_long_chains():
    assert Kernel.from_tree(" * ".join(["rbf(gamma=0.001)"] * 500))(X) == approx(Rbf(gamma=0.5)(X))
    assert Kernel.from_tree(f"rbf(gamma={'+'.join(['0.001'] * 500)})")(X) == approx(Rbf(gamma=0.5)(X))
    outer = Kernel.from_tree(f"outer(linear, f='{'+'.join(['x1'] * 500)}')")
    assert outer(X) == approx(Linear()(X * 500 * X[:, :1]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("+".join(["rbf"] * 1000), "1,000 parts"),
        ("+".join(["rbf"] * 20_000), "1,000 parts"),
        ("rbf" + "*2" * 900, "100 levels"),
        ("(" + "+".join(["rbf"] * 900) + ") % 2", "is not a kernel"),
    ],
    ids=["just over", "far over", "nested scalings", "a bad operator"],
)
def test_limits_are_named(text, cause):
    with pytest.raises(InputError, match=cause):
        Kernel.from_tree(text)
