"""Held-out rows never reach the learning, whether it is done afresh or recalled from the cache."""

import numpy as np
import pytest
from msgspec import structs
from pytest import approx

from kernelcli.config import Config
from kernelcli.datasets import CvSpec, dataset_of, make_folds
from kernelcli.experiment.preparation import prepare
from kernelcli.learning import learner, optimiser
from kernelcli.learning.remembering import remembering
from kernelcli.system.resources import Resources

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(80, 3))
Y = np.sin(2 * X[:, 0]) + X[:, 1] + RANDOM.normal(0, 0.1, 80)
SCALES = "--kernel 'matern(length_scale=learn)'"
OBJECTIVES = pytest.mark.parametrize("objective", ["loo", "likelihood"])


@pytest.fixture
def samples(monkeypatch):
    """The sample of each objective that is optimised."""
    seen, best_of_starts = [], optimiser.best_of_starts

    def watched(objective, *more):
        seen.append(objective.sample)
        return best_of_starts(objective, *more)

    monkeypatch.setattr(optimiser, "best_of_starts", watched)
    return seen


def rows_of(sample):
    """Return the rows of X in a sample, after checking that its targets were standardised on those alone."""
    rows = np.flatnonzero(np.isin(X[:, 0], sample.x[:, 0]))
    assert np.array_equal(sample.x, X[rows])
    assert sample.targets[:, 0] == approx((Y[rows] - Y[rows].mean()) / Y[rows].std())
    return tuple(rows)


def training_parts(rows, n_folds):
    folds = make_folds(dataset_of(X[list(rows)], Y[list(rows)]), CvSpec(folds=n_folds), 0)
    return [tuple(np.take(rows, fold.train)) for fold in folds]


@OBJECTIVES
@pytest.mark.parametrize(
    "command",
    [
        f"train {SCALES}",
        f"train {SCALES} --threads 1 --model svr",
        f"sweep {SCALES} --grid model.lambda=0.1,1",
        f"sweep {SCALES} --grid model.lambda=0.1,1 --memory 1MB --set approximation=nystrom",
        "sweep --kernel auto --set sweep.samples=1",
    ],
)
def test_each_fold_and_the_final_fit_learn_once_from_their_own_rows(cli, samples, command, objective):
    cli.points(X[60:], Y[60:], name="test.csv")
    model = "" if "--model" in command else "--model ridge"
    flags = f"{cli.points(X[:60], Y[:60])} --test test.csv --scale none --cv 3 --set learning={objective}"
    cli.ok(f"{command} {model} {flags}")
    whole = tuple(range(60))
    assert sorted(map(rows_of, samples)) == sorted([whole, *training_parts(whole, 3)])


@OBJECTIVES
@pytest.mark.parametrize(
    "flags", [f"{SCALES} --model ridge --grid model.lambda=0.1,1", "--kernel auto --set sweep.samples=1"]
)
def test_a_comparison_learns_within_each_outer_fold(cli, samples, flags, objective):
    folds = "--cv 2 --set compare.inner_folds=2"
    cli.ok(f"compare {cli.points(X, Y)} {flags} {folds} --scale none --set learning={objective}")
    outer = training_parts(range(80), 2)
    inner = [part for rows in outer for part in training_parts(rows, 2)]
    assert set(map(rows_of, samples)) == {*outer, *inner}


def test_test_rows_change_nothing_that_a_search_finds(cli):
    def found(x, y):
        cli.points(x, y, name="test.csv")
        flags = "--test test.csv --kernel auto --cv 2 --set sweep.samples=3"
        result = cli.json(f"sweep {cli.points(X[:60], np.exp(Y[:60]))} {flags}")
        return result["learned"], result["resolved"]["kernel"], [trial["folds"] for trial in result["cells"]]

    assert found(X[60:], np.exp(Y[60:])) == found(9 * X[60:], np.exp(-Y[60:]))


ROWS = structs.replace(dataset_of(X[:40], np.exp(Y[:40])), times=np.arange(40.0))
FORWARD = {"cv": {"type": "forward"}}
GP = {"type": "gp", "noise": "learn"}
# For each thing that learning reads: the keys under which it matters, then other keys, then other rows.
CHANGES = {
    "rows": ({}, {}, ROWS.take(np.arange(39))),
    "features": ({}, {}, structs.replace(ROWS, x=X[40:])),
    "targets": ({}, {}, structs.replace(ROWS, y=Y[:40])),
    "weights": ({}, {}, structs.replace(ROWS, weights=np.linspace(1, 3, 40))),
    "groups": ({}, {}, structs.replace(ROWS, groups=np.arange(40) // 4)),
    "times": (FORWARD, {}, structs.replace(ROWS, times=X[:40, 1])),
    "time order": ({}, FORWARD, ROWS),
    "kernel": ({}, {"kernel": "laplacian(gamma=learn)"}, ROWS),
    "scale": ({}, {"dataset": {"train": "sine", "scale": "rank"}}, ROWS),
    "log target": ({}, {"dataset": {"train": "sine", "scale": "none", "target_transform": "log"}}, ROWS),
    "objective": ({}, {"learning": "likelihood"}, ROWS),
    "number of rows": ({}, {"learning_rows": 30}, ROWS),
    "seed": ({"learning_rows": 30}, {"seed": 1}, ROWS),
    "learned lambda": ({}, {"model": {"type": "ridge", "lambda": "learn"}}, ROWS),
    "noise": ({"model": GP}, {"model": GP | {"noise": 0.5}}, ROWS),
    "amplitude": ({"model": GP}, {"model": GP | {"amplitude": 9}}, ROWS),
}


def learning_of(keys, rows=ROWS):
    usual = {"dataset": {"train": "sine", "scale": "none"}, "kernel": "rbf(gamma=learn)", "model": "svr"}
    return prepare(Config.from_tree(usual | keys), rows, Resources(1)).learning


@pytest.mark.parametrize("name", CHANGES)
def test_the_cache_tells_apart_all_that_learning_reads(name):
    keys, changed, rows = CHANGES[name]
    fresh = learning_of(keys | changed, rows)
    with remembering():
        assert learning_of(keys).kernel != fresh.kernel
        assert learning_of(keys | changed, rows).kernel == fresh.kernel


def test_the_cache_serves_another_penalty_and_ends_with_its_block(monkeypatch):
    with remembering():
        first = learning_of({})
        with monkeypatch.context() as patch:
            patch.setattr(learner, "learn", pytest.fail)
            assert learning_of({"model": {"type": "svr", "C": 7}}) is first
    assert learning_of({}) is not first
