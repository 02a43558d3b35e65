import numpy as np
import pytest
from exact import exact
from numpy._core._multiarray_umath import __cpu_features__
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from kernelcli import backends
from kernelcli.backends import reference
from kernelcli.backends.reference import Formula, Rows

COMPILED = [name for name in backends.available() if name != "numpy"]
SHAPES = [(1, 1), (3, 7), (5, 33), (9, 130)]


@pytest.fixture(params=COMPILED)
def core(request):
    return backends.available()[request.param]


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


def test_the_compiled_cores_are_those_that_numpy_finds_the_processor_can_run():
    needs = {"baseline": [], "avx2": ["AVX2", "FMA3"], "avx512": ["AVX512F", "AVX512DQ", "AVX512BW"]}
    runnable = [name for name, features in needs.items() if all(map(__cpu_features__.get, features))]
    assert runnable == COMPILED


def test_exponential_is_right_to_a_few_units_in_the_last_place(core, dtype):
    x = np.append(-np.geomspace(1e-12, 55 if dtype == np.float32 else 680, 5000), 0).astype(dtype)[None, :]
    out, zeros = np.empty_like(x), np.zeros(x.size, dtype)
    core.gaussian(x, zeros[:1], zeros, 1.0, out)
    # One unit in the last place of x is already |x| units of exp(x).
    assert (
        np.abs(exact(out) / np.exp(exact(x)) - 1).astype(float) <= (2 + np.abs(x)) * np.finfo(dtype).eps
    ).all()
    core.gaussian(np.array([[-1e30, -np.inf, -800, 1e-3]], dtype), zeros[:1], zeros[:4], 1.0, out[:, :4])
    assert out[0, :4].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(("n", "m"), SHAPES)
def test_tile_passes_match_numpy(core, dtype, n, m):
    random = np.random.default_rng(n)
    table, left, right = (random.random(shape).astype(dtype) for shape in ((n, m), n, m))
    weights, rows, columns = random.normal(size=n), random.integers(n, size=n), random.integers(m, size=m)
    x, z = random.random((n, 6)).astype(dtype), random.random((m, 6)).astype(dtype)
    tile, sums = np.zeros((n, m), dtype), np.ones(m)
    calls = [
        (tile, lambda c, out: c.gaussian(table, left, right, 1.5, out)),
        (sums, lambda c, out: c.add_rows(table, rows, weights, out)),
        (tile, lambda c, out: c.gather(table, rows, columns, out)),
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


@pytest.mark.parametrize(("n", "m"), SHAPES)
@pytest.mark.parametrize("width", [1, 6])
def test_weighted_absolute_differences_are_added_for_each_column(each_core, dtype, n, m, width):
    random = np.random.default_rng(n)
    x, z, weights = (random.normal(size=shape).astype(dtype) for shape in ((n, width), (m, width), (n, m)))
    ours, theirs = np.ones(width), np.ones(width)
    backends.core.add_absolute_differences(x, z, weights, ours)
    reference.add_absolute_differences(x, z, weights, theirs)
    naive = 1 + np.einsum("ij,ijd->d", weights, np.abs(x[:, None].astype(float) - z))
    for expected in (theirs, naive):
        np.testing.assert_allclose(ours, expected, rtol=0, atol=4 * n * m * np.finfo(dtype).eps)


FORMULAS = {
    Formula("dot"): lambda x, z: x @ z.T,
    Formula("polynomial", 0.05, 0.5, 5): lambda x, z: (0.05 * x @ z.T + 0.5) ** 5,
    Formula("gaussian", 0.05): lambda x, z: np.exp(-0.05 * cdist(x, z, "sqeuclidean")),
    Formula("gaussian_of_differences", 0.05): lambda x, z: np.exp(-0.05 * cdist(x, z, "sqeuclidean")),
}
# Columns, and how often each is filled. Sparse rows then have lines and postings, with and without hashing.
LAYOUTS = {
    "narrow": np.ones(3),
    "wide": np.ones(150),
    "sparse": np.geomspace(0.9, 0.002, 200),
    "text": np.append(np.full(5, 0.8), np.full(30_000, 2e-4)),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", backends.available())
@pytest.mark.parametrize("formula", FORMULAS, ids=lambda formula: formula.shape)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_formulas_match_their_definitions(name, dtype, formula, layout):
    core, random, fill = backends.available()[name], np.random.default_rng(0), LAYOUTS[layout]
    x = (random.random((90, len(fill))) * (random.random((90, len(fill))) < fill)).astype(dtype)
    x[0] = 0
    is_sparse = fill.min() < 1 and formula.shape != "gaussian_of_differences"
    whole = Rows(csr_array(x) if is_sparse else x, np.arange(90), (x * x).sum(axis=1) / 2)
    exact = FORMULAS[formula](x.astype(float), x.astype(float))
    tolerance = {"rtol": 40 * np.finfo(dtype).eps, "atol": 40 * np.finfo(dtype).eps * exact.max()}
    for n, m in [(1, 1), (5, 65), (107, 17), (7, 600)] if layout != "text" else [(1, 1), (53, 70)]:
        left, right = random.integers(90, size=n), random.integers(90, size=m)
        expected, padded = exact[np.ix_(left, right)], np.full((n, m + 2), -1, dtype)
        core.kernel_values(formula, whole[left], whole[right], padded[:, 1:-1])
        np.testing.assert_allclose(padded[:, 1:-1], expected, **tolerance)
        assert (padded[:, [0, -1]] == -1).all()

        weights, sums, half = random.random((n, 2)), np.ones((3, m)), n // 2
        ends, outputs = np.array([half, n]), np.array([[0, 1], [2, 0]])
        core.add_kernel_sums(formula, whole[left], whole[right], weights, ends, outputs, sums)
        spread = np.zeros((n, 3))
        spread[:half, [0, 1]], spread[half:, [2, 0]] = weights[:half], weights[half:]
        np.testing.assert_allclose(sums, 1 + spread.T @ expected, **tolerance)


@pytest.mark.parametrize("count", [1, 17, 64, 333, 1100])
def test_long_rows_of_rare_columns_have_exact_products(core, dtype, count):
    """Each row meets thousands of postings, and the columns have postings of every length that a pack allows."""
    random, fill = np.random.default_rng(0), np.linspace(0, 0.3, 900)
    x = (random.integers(1, 9, (count, 900)) * (random.random((count, 900)) < fill)).astype(dtype)
    rows, out = Rows(csr_array(x), np.arange(count)), np.empty((min(count, 53), count), dtype)
    core.kernel_values(Formula("dot"), rows[:53], rows, out)
    assert np.array_equal(out, x[:53].astype(np.int64) @ x.T.astype(np.int64))


@pytest.mark.parametrize("name", backends.available())
@pytest.mark.parametrize("layout", ["narrow", "wide", "sparse"])
def test_a_symmetric_strip_adds_its_rows_and_its_columns(name, layout):
    core, random, fill = backends.available()[name], np.random.default_rng(0), LAYOUTS[layout]
    x = random.random((90, len(fill))) * (random.random((90, len(fill))) < fill)
    whole = Rows(csr_array(x) if fill.min() < 1 else x, np.arange(90), (x * x).sum(axis=1) / 2)
    values = FORMULAS[Formula("gaussian", 0.05)](x, x)
    # The last strip is wider than a pack of any layout.
    for count, width in [(1, 1), (70, 0), (70, 69), (131, 37), (1150, 1100)]:
        rows, weights, sums = random.integers(90, size=count), random.normal(size=count), np.ones(count)
        core.add_symmetric_sums(Formula("gaussian", 0.05), whole[rows], width, weights, sums)
        strip = values[np.ix_(rows, rows)]
        strip[width:, width:] = 0
        np.testing.assert_allclose(sums, 1 + strip @ weights, atol=1e-11)


@pytest.mark.parametrize("name", backends.available())
def test_columns_are_summed_and_their_ranges_ignore_missing_values(name):
    x = np.random.default_rng(0).normal(size=(5, 11))
    x[0, 3] = x[4, 4] = x[:, 10] = np.nan
    low, high = np.full(11, -0.5), np.full(11, 0.5)
    weights, sums = np.linspace(0.1, 1, 5), np.ones(11)
    backends.available()[name].summarise_columns(x, weights, sums, low, high)
    np.testing.assert_allclose(sums, 1 + weights @ x, atol=1e-14)
    assert low.tolist() == np.nanmin(x, axis=0, initial=-0.5).tolist()
    assert high.tolist() == np.nanmax(x, axis=0, initial=0.5).tolist()


ROWS = Rows(np.ones((3, 2)), np.arange(3))
TABLE, THREE, ONES = np.ones((3, 3)), np.arange(3), np.ones(3)
MISMATCHES = {
    "a place past the rows": lambda core: core.kernel_values(
        Formula("dot"), Rows(ROWS.x, THREE + 1), ROWS, TABLE.copy()
    ),
    "another width": lambda core: core.kernel_values(Formula("dot"), Rows(TABLE, THREE), ROWS, TABLE.copy()),
    "too small a result": lambda core: core.kernel_values(Formula("dot"), ROWS, ROWS, np.ones((3, 2))),
    "a narrower result": lambda core: core.kernel_values(
        Formula("dot"), ROWS, ROWS, TABLE.astype(np.float32)
    ),
    "columns past 32 bits": lambda core: core.kernel_values(
        Formula("dot"), *[Rows(csr_array((ONES, THREE << 32, np.arange(4))), THREE)] * 2, TABLE.copy()
    ),
    "a strip past the rows": lambda core: core.add_symmetric_sums(Formula("dot"), ROWS, 4, ONES, ONES.copy()),
    "a symmetric strip in float32": lambda core: core.add_symmetric_sums(
        Formula("dot"), Rows(ROWS.x.astype(np.float32), THREE), 1, ONES, ONES.copy()
    ),
    "too few ranges": lambda core: core.summarise_columns(TABLE, ONES, ONES.copy(), ONES.copy(), np.ones(2)),
    "a negative row": lambda core: core.add_rows(TABLE, THREE - 1, ONES, ONES.copy()),
    "too few weights": lambda core: core.add_rows(TABLE, THREE, ONES[:2], ONES.copy()),
    "integers for weights": lambda core: core.add_rows(TABLE, THREE, THREE, ONES.copy()),
    "a column past the table": lambda core: core.gather(TABLE, THREE, THREE + 1, TABLE.copy()),
    "too few norms": lambda core: core.gaussian(TABLE, ONES, ONES[:2], 1.0, TABLE.copy()),
    "an output past the sums": lambda core: core.add_kernel_sums(
        Formula("dot"), ROWS, ROWS, ONES[:, None], np.array([3]), np.array([[3]]), TABLE.copy()
    ),
}


@pytest.mark.skipif(not backends.is_compiled(), reason="needs the compiled core")
@pytest.mark.parametrize("mismatch", MISMATCHES)
def test_the_bindings_refuse_arrays_that_do_not_fit(mismatch):
    with pytest.raises((ValueError, TypeError, IndexError), match=r"expected|outside"):
        MISMATCHES[mismatch](backends.core)
