import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy.sparse import csr_array

from kernelcli.config import Draft
from kernelcli.datasets.prepare import one_hot
from kernelcli.experiment.defaults import load_data
from kernelcli.experiment.preparation import prepare
from kernelcli.kernels import statistics
from kernelcli.learning.leave_one_out import LeaveOneOut
from kernelcli.learning.likelihood import Likelihood
from kernelcli.learning.objective import Effort
from kernelcli.system.resources import Resources


def write_table(levels, size, y):
    lines = [f"{a},k{level},{target}\n" for a, level, target in zip(size, levels, y, strict=True)]
    Path("t.csv").write_text("size,kind,y\n" + "".join(lines))


def learning_of(kernel, memory=None, **keys):
    config, data = load_data(
        Draft({"dataset": {"train": "t.csv", "scale": "none"}, "kernel": kernel, **keys}).build()
    )
    return prepare(config, data.train, Resources(1, memory)).learning


@pytest.mark.parametrize("name", ["matern", "laplacian", "periodic"])
def test_relevance_counts_each_features_variance(cli, name):
    random = np.random.default_rng(0)
    size, is_rare = random.normal(size=200), np.arange(200) < 2
    write_table(is_rare, size, np.sin(size) + 2 * is_rare + 0.05 * random.normal(size=200))
    keys = ", period=9" if name == "periodic" else ""
    found = {one.name: one for one in learning_of(f"{name}(length_scale=learn{keys})").learned}

    def distance(values, length):
        values = np.exp(2j * np.pi * values / 9) if keys else 1.0 * values
        return np.mean(
            np.abs(np.subtract.outer(values, values) / length) ** (1 if name == "laplacian" else 2)
        )

    of_size = distance(size, found["size"].value)
    of_kind = 2 * distance(is_rare, found["kind"].value)  # It has two one-hot features.
    assert found["size"].relevance == approx(of_size / (of_size + of_kind))
    assert found["size"].relevance > found["kind"].relevance


def write_many_levels(n_levels, n_rows):
    random = np.random.default_rng(0)
    size, levels = random.normal(size=n_rows), np.arange(n_rows) % n_levels
    write_table(levels, size, size + random.normal(size=n_levels)[levels] + 0.1 * random.normal(size=n_rows))


@pytest.mark.parametrize("objective", ["loo", pytest.param("likelihood", marks=pytest.mark.slow)])
def test_a_category_of_5000_levels_is_one_scale_and_stays_sparse(cli, monkeypatch, objective):
    kind = LeaveOneOut if objective == "loo" else Likelihood
    monkeypatch.setattr(kind, "effort_with_scales", Effort(most_steps=2, least_gain=0))
    write_many_levels(5000, 15_000)
    learning_of(
        "rbf(gamma=learn, columns=[size])", learning_rows=50
    )  # What this imports is not counted below.
    tracemalloc.start()
    try:
        learning = learning_of("matern(length_scale=learn)", memory=25_000_000, learning=objective)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert [one.name for one in learning.learned] == ["size", "kind"]
    assert peak < 25_000_000  # Dense, even 1,000 rows would take 40 MB.


@pytest.mark.parametrize("name", ["rbf", "laplacian", "periodic"])
def test_sparse_levels_learn_what_dense_ones_do(cli, name, monkeypatch):
    write_many_levels(30, 120)
    dense = learning_of(f"{name}(length_scale=learn)")
    monkeypatch.setattr(one_hot, "_MAX_DENSE_ONE_HOT", 0)
    monkeypatch.setattr(statistics, "MOST_SCALES", 2)
    monkeypatch.setattr("kernelcli.kernels.pairs._SPARSE_COLUMNS_AT_ONCE", 7)
    sparse = learning_of(f"{name}(length_scale=learn)")
    for ours, theirs in zip(sparse.learned, dense.learned, strict=True):
        assert (ours.value, ours.relevance) == approx((theirs.value, theirs.relevance), rel=1e-4)


def test_the_limit_counts_input_columns(cli, monkeypatch):
    write_many_levels(30, 120)
    monkeypatch.setattr(statistics, "MOST_SCALES", 1)
    assert "each of 2 columns" in cli.error("train --dataset t.csv --kernel 'rbf(length_scale=learn)'")


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_a_constant_column_has_no_variance(form):
    x = np.column_stack([np.full(7, 0.1), np.zeros(7), np.arange(7.0), np.arange(7.0) + 1e9])
    assert statistics.column_variances(form(x)).tolist() == [0, 0, approx(4), approx(4)]
