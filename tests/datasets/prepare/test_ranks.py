import json
import zipfile

import numpy as np
import pytest
from data_loading import load
from msgspec import structs
from scipy.sparse import csr_array
from scipy.stats import rankdata, zscore

import kernelcli
from kernelcli.datasets import DataSpec, Preprocessor
from kernelcli.datasets.prepare.ranks import MAX_KNOTS
from kernelcli.system.errors import InputError, MemoryLimitError


def points(x, weights=None):
    rows = load(DataSpec(x=np.asarray(x, dtype=float).tolist()), "unlabelled").train
    return structs.replace(rows, weights=weights)


def fit(rows, memory=10**9):
    return Preprocessor.fit(rows, DataSpec(scale="rank"), memory=memory)


def ranked(train, new=None):
    return fit(train).transform(train if new is None else new, memory=10**9)


def by_scipy(x):
    return (zscore(x) + zscore(rankdata(x, axis=0))) / 2


def skewed(n_rows, seed=0):
    random = np.random.default_rng(seed)
    heavy = random.lognormal(0, 2, n_rows)
    mostly_zero = random.normal(size=n_rows) * (random.random(n_rows) < 0.4)
    return np.column_stack([heavy, random.poisson(2, n_rows), mostly_zero, random.random(n_rows) < 0.1])


@pytest.mark.parametrize("as_sparse", [False, True])
def test_a_column_is_the_mean_of_its_standardised_values_and_mid_ranks(as_sparse):
    x = skewed(200)
    rows = structs.replace(points(x), x=csr_array(x)) if as_sparse else points(x)
    np.testing.assert_allclose(ranked(rows), by_scipy(x), atol=1e-12)


def test_many_rows_take_few_knots_and_stay_close_to_their_ranks():
    x = skewed(20_000)
    assert np.diff(fit(points(x)).ranks.ends, prepend=0).max() <= MAX_KNOTS
    assert np.abs(ranked(points(x)) - by_scipy(x)).max() < 0.02


def test_new_rows_keep_their_order_inside_and_outside_the_training_range():
    x = skewed(1000)
    new = np.linspace(x.min(axis=0) - 5, x.max(axis=0) + 5, 5000)
    assert (np.diff(ranked(points(x), points(new)), axis=0) > 0).all()
    # The values 0 and 2 standardise to ∓1, and so do their ranks, which stop rising at the ends.
    assert ranked(points([[0], [2]]), points([[-2], [0.5], [10]]))[:, 0].tolist() == [-2, -0.5, 5]


def test_a_weight_counts_as_so_many_rows():
    x = skewed(600)
    x[::7, 0] = np.nan
    weights = np.random.default_rng(1).integers(0, 4, len(x))
    repeated = ranked(points(x.repeat(weights, axis=0)), points(x))
    np.testing.assert_allclose(ranked(points(x, weights * 2.0**1000), points(x)), repeated, atol=1e-9)


@pytest.mark.parametrize(("values", "median"), [([1, 2, 90], 2), ([1, 2, 4, 90], 3)])
def test_a_missing_value_is_the_median_beside_an_indicator(values, median):
    train = points([[value] for value in [*values, np.nan]])
    missing, present = ranked(train, points([[np.nan], [median]]))
    assert missing.tolist() == [present[0], 1]
    assert present[1] == 0


def test_constant_columns_and_rounding_make_no_ranks():
    train = points([[0.3, 0.3, 5], [0.1 + 0.2, 0.1 + 0.2, 5], [0.3, 1, 5]])
    x = ranked(train)
    assert not x[:, [0, 2]].any()
    assert x[0, 1] == pytest.approx(x[1, 1])
    assert ranked(points([[5], [5]]), points([[9]])).tolist() == [[0]]


def test_sparse_rows_that_would_not_fit_as_dense_are_refused():
    x = skewed(100)
    with pytest.raises(MemoryLimitError, match="rank would fill this sparse data"):
        fit(structs.replace(points(x), x=csr_array(x)), memory=x.nbytes)


def test_a_unit_is_the_step_across_the_middle_half_of_the_rows():
    x = skewed(5000)[:, :1]
    quartiles = np.quantile(x, [[0.25], [0.75]])
    rise = np.ptp(ranked(points(x), points(quartiles)))
    assert fit(points(x)).input_of(0)[1] == pytest.approx(np.ptp(quartiles) / rise, rel=0.05)


def test_folds_with_other_ranks_have_other_fingerprints():
    # The two have the same mean and deviation.
    assert fit(points([[-1], [-1], [2]])).fingerprint() != fit(points([[1], [1], [-2]])).fingerprint()


@pytest.mark.parametrize(
    "damage",
    [
        lambda ranks: None,
        lambda ranks: ranks | {"values": ranks["values"][::-1]},
        lambda ranks: ranks | {"ends": ranks["ends"] + 1},
        lambda ranks: ranks | {"columns": ranks["columns"] + 1},
        lambda ranks: ranks | {"ranks": ranks["ranks"] * np.nan},
    ],
)
def test_damaged_knots_are_refused(damage):
    state = fit(points(skewed(50))).state()
    with pytest.raises(InputError, match="damaged"):
        Preprocessor.from_state(state | {"ranks": damage(state["ranks"])})


def test_a_saved_model_predicts_the_same_and_needs_format_4(cli):
    for scale, version in [("standard", 3), ("rank", 4)]:
        trained = kernelcli.train(dataset="wine", scale=scale, save="wine.model")
        assert json.loads(zipfile.ZipFile("wine.model").read("model.json"))["version"] == version
    loaded = kernelcli.load("wine.model")
    assert (loaded.predict("wine").decision == trained.model.predict("wine").decision).all()
    assert "cannot scale by rank" in cli("convert wine.model wine.libsvm").err


def test_a_fold_is_ranked_on_its_own_training_rows():
    x = skewed(60)
    y = np.log(x[:, 0]) + x[:, 1]
    settings = {"scale": "rank", "model": "ridge", "gamma": 0.3}
    found = kernelcli.train((x, y), config={"cv": {"folds": 3, "shuffle": False}}, **settings)
    errors = []
    for held_out in np.arange(60) // 20 == np.arange(3)[:, None]:
        model = kernelcli.train((x[~held_out], y[~held_out]), **settings).model
        errors.append(np.abs(model.predict(x[held_out]).values - y[held_out]))
    assert found.document["metrics"]["cv"]["mae"] == pytest.approx(np.mean(errors))


def test_a_period_is_refused(cli):
    assert "rank scaling is uneven" in cli("train --dataset iris --scale rank --kernel periodic").err
