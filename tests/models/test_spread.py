"""Intervals whose width follows the prediction."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

import kernelcli
from kernelcli.models.intervals import local_half_width
from kernelcli.models.spread import fit_spread
from kernelcli.store.model_file import load_model


def prices(count, seed=0):
    """Return rows whose target is positive, with noise in proportion to it."""
    random = np.random.default_rng(seed)
    x = random.uniform(0, 3, (count, 1))
    return x, np.exp(x[:, 0] + random.normal(0, 0.25, count))


def coverage_by_fifth(x, y):
    found = kernelcli.load("m").predict(x, interval=0.9)
    is_covered = (found.lower <= y) & (y <= found.upper)
    return [is_covered[rows].mean() for rows in np.array_split(np.argsort(x[:, 0]), 5)], found


@pytest.mark.parametrize(
    "flags",
    [
        "--model svr --cv 5",
        "--model ridge --set cv.type=forward",
        "--model gp --set model.noise=0.1",
        "--model gp --set model.noise=0.1 --set cv.type=forward",
        "--model gp --set model.noise=0.1 --set approximation=nystrom",
    ],
)
def test_each_fifth_of_the_predictions_is_covered(cli, flags):
    cli.train(*prices(800), flags)
    coverages, found = coverage_by_fifth(*prices(2000, seed=1))
    assert coverages == approx([0.9] * 5, abs=0.07)
    assert found.lower.min() >= 0


def test_groups_and_weights_keep_the_coverage(cli):
    x, y = prices(800)
    table = np.c_[x, np.arange(800) % 40, 1 + np.arange(800) % 3, y]
    np.savetxt("t.csv", table, delimiter=",", header="x,site,w,y", comments="")
    cli.ok("train --dataset t.csv --group site --set dataset.weight=w --model ridge --cv 5 --save m")
    assert coverage_by_fifth(*prices(2000, seed=1))[0] == approx([0.9] * 5, abs=0.07)


def test_each_error_is_scaled_by_a_curve_that_never_saw_its_fold():
    values, folds = np.linspace(1, 9, 300), np.arange(300) // 3 % 5
    # Errors in proportion to the prediction scale to 1. Those of one fold are 50% larger.
    spread = fit_spread(values, values * np.where(folds == 0, 1.5, 1), folds)
    assert np.median(spread.scaled_errors[-60:]) == approx(1.5)


def test_small_samples_keep_the_overall_coverage():
    random = np.random.default_rng(0)
    coverages = []
    for _ in range(300):
        values = random.uniform(0.1, 1, 600)
        errors = np.abs(random.normal(0, values**2))
        if spread := fit_spread(values[:99], errors[:99]):
            coverages.append(np.mean(errors[99:] <= local_half_width(spread, values[99:], 0.9)))
    assert len(coverages) > 280
    assert 0.895 < np.mean(coverages) < 0.92


@pytest.mark.parametrize("count", [20, 60, 200, 2000])
def test_errors_of_one_size_keep_one_width(count):
    random = np.random.default_rng(count)
    spreads = [fit_spread(random.normal(size=count), np.abs(random.standard_t(4, count))) for _ in range(50)]
    assert spreads.count(None) >= 48


def test_exact_and_equal_predictions_give_a_usable_spread_or_none():
    values = np.repeat([0.0, 1.0], 100)
    assert fit_spread(values, np.zeros(200)) is None
    assert fit_spread(np.ones(200), np.tile([1.0, 2, 3, 4], 50)) is None
    assert fit_spread(values, values).is_valid


def test_a_gps_spread_comes_from_leaving_each_row_out(cli):
    x, y = prices(100)
    cli.train(x, y, "--model gp --gamma 0.5 --set model.noise=0.1")
    z = (y - y.mean()) / y.std()
    process = GaussianProcessRegressor(RBF(1) + WhiteKernel(0.1), alpha=0, optimizer=None)
    left_out = [
        process.fit(np.delete(x, at, 0), np.delete(z, at)).predict(x[[at]], True) for at in range(100)
    ]
    means, deviations = np.array(left_out)[:, :, 0].T
    expected = fit_spread(y.mean() + y.std() * means, np.abs(z - means) / deviations)
    found = load_model("m").spread
    assert (found.knots, found.sizes) == (approx(expected.knots), approx(expected.sizes))


def test_a_fold_is_measured_without_its_own_errors(cli):
    x, y = prices(300)
    screen = cli.ok(f"train {cli.points(x, y)} --model ridge --interval 0.9 --out-of-fold held.csv")
    assert "the width follows" in screen
    held = np.genfromtxt("held.csv", delimiter=",", names=True)
    own, others = held[held["fold"] == 1], held[held["fold"] != 1]
    errors = np.abs(others["target"] - others["prediction"])
    spread = fit_spread(others["prediction"], errors, others["fold"].astype(int))
    assert own["upper"] - own["prediction"] == approx(local_half_width(spread, own["prediction"], 0.9))


@pytest.mark.parametrize("model", ["ridge --cv 5", "gp"])
@pytest.mark.parametrize("least", [0, -0.01])
def test_intervals_stop_at_zero_only_if_no_target_is_negative(cli, model, least):
    x = np.linspace(0, 1, 40)[:, None]
    y = (4 * x[:, 0] + np.random.default_rng(0).normal(size=40)).clip(least)
    cli.train(x, y, f"--model {model} --kernel linear")
    found = kernelcli.load("m").predict([[0.1], [-50]], interval=0.9)
    assert np.sign(found.lower[0]) == np.sign(least)
    assert found.lower[1] < found.upper[1] < 0


def test_only_a_file_that_an_earlier_release_would_misread_has_the_new_version(cli):
    def version(model):
        model.save("copy")
        with zipfile.ZipFile("copy") as archive:
            return json.loads(archive.read("model.json"))["version"]

    x, y = prices(200)
    cli.train(x, y - 5, "--model ridge --cv 5")
    assert version(kernelcli.load("m")) == 4
    assert version(kernelcli.load(Path(__file__).parents[1] / "fixtures/format-3-intervals/gp.model")) == 3


@pytest.mark.parametrize("damage", [{"sizes": 1}, {"sizes": "scaled_errors"}, {"knots": None}])
def test_a_damaged_spread_is_refused(cli, damage):
    cli.train(*prices(200), "--model ridge --cv 5")
    with zipfile.ZipFile("m") as good, zipfile.ZipFile("bad", "w") as bad:
        header = json.loads(good.read("model.json"))
        header["spread"] |= {key: header["spread"].get(value, value) for key, value in damage.items()}
        for name in good.namelist():
            bad.writestr(name, json.dumps(header) if name == "model.json" else good.read(name))
    assert "damaged" in cli.error("predict bad points.csv --interval 0.9")
