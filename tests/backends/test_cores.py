import os
import shutil

import numpy as np
import pytest
from scipy.sparse import random_array

from kernelcli import backends
from kernelcli.backends import reference

COMPILED = [name for name in backends.available() if name != "numpy"]
SHAPES = [(1, 1), (3, 7), (5, 33), (9, 130)]


@pytest.fixture(params=COMPILED)
def core(request):
    return backends.available()[request.param]


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


@pytest.mark.skipif(not shutil.which(os.environ.get("CC", "cc")), reason="there is no C compiler")
def test_the_core_was_compiled():
    assert "baseline" in COMPILED


def test_exponential_is_right_to_a_few_units_in_the_last_place(core, dtype):
    x = np.append(-np.geomspace(1e-12, 55 if dtype == np.float32 else 680, 20_000), 0).astype(dtype)[None, :]
    out, zeros = np.empty_like(x), np.zeros(x.size, dtype)
    core.gaussian(x, zeros[:1], zeros, 1.0, out)
    # One unit in the last place of x is already |x| units of exp(x).
    assert (np.abs(out / np.exp(x.astype(np.longdouble)) - 1) <= (2 + np.abs(x)) * np.finfo(dtype).eps).all()
    core.gaussian(np.array([[-1e30, -np.inf, -800, 1e-3]], dtype), zeros[:1], zeros[:4], 1.0, out[:, :4])
    assert out[0, :4].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(("n", "m"), SHAPES)
def test_tile_passes_match_numpy(core, dtype, n, m):
    random = np.random.default_rng(n)
    table, left, right = (random.random(shape).astype(dtype) for shape in ((n, m), n, m))
    weights, rows, columns = random.normal(size=n), random.integers(n, size=n), random.integers(m, size=m)
    x, z = random.random((n, 6)).astype(dtype), random.random((m, 6)).astype(dtype)
    sparse = [random_array((k, 40), density=0.5, rng=random, dtype=dtype, format="csr") for k in (n, m)]
    tile, sums = np.zeros((n, m), dtype), np.ones(m)
    calls = [
        (tile, lambda c, out: c.gaussian(table, left, right, 1.5, out)),
        (sums, lambda c, out: c.add_gaussian_sums(left + 1, right + 1, x, z, 0.5, weights, out)),
        (sums, lambda c, out: c.add_gaussian_sums(left + 1, right + 1, *sparse, 0.5, weights, out)),
        (sums, lambda c, out: c.add_rows(table, rows, weights, out)),
        (tile, lambda c, out: c.gather(table, rows, columns, out)),
        (tile, lambda c, out: c.sparse_dots(out, *sparse)),
        *(
            (tile, lambda c, out, term=term: c.column_sums(out, term, x, z))
            for term in range(len(reference.TERMS))
        ),
    ]
    for start, call in calls:
        ours, theirs = start.copy(), start.copy()
        call(core, ours)
        call(reference, theirs)
        assert not np.array_equal(theirs, start)
        np.testing.assert_allclose(ours, theirs, atol=50 * np.finfo(dtype).eps)


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("n", [4, 5, 17, 64])
def test_smo_takes_the_same_steps_as_numpy(core, n, groups):
    random = np.random.default_rng(n)
    x, linear = random.normal(size=(n, 3)), random.normal(size=n)
    block = np.exp(-((x[:, None] - x) ** 2).sum(axis=2))
    group = (np.arange(n) % groups).astype(np.uint8)
    found = []
    for one in (core, reference):
        gradient, beta = linear.copy(), np.zeros(n)
        steps = one.smo(block, gradient, beta, np.full(n, -0.5), np.ones(n), group, 1e-6, n // 2)
        np.testing.assert_allclose(gradient, block @ beta + linear, atol=1e-12)
        np.testing.assert_allclose(np.bincount(group, beta), 0, atol=1e-12)
        found.append((steps, beta))
    assert found[0][0] == found[1][0] > 0
    np.testing.assert_allclose(found[0][1], found[1][1], atol=1e-9)
