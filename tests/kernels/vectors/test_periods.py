import numpy as np
import pytest
from pytest import approx
from scipy.signal import lombscargle

from kernelcli.kernels.vectors.periods import periods_of, strongest_period

EVEN = np.arange(240.0)


def wave(times, period):
    return np.sin(2 * np.pi * times / period + 1)


def periods(times, values):
    return periods_of(times, values[:, None])


@pytest.mark.parametrize("is_even", [True, False])
@pytest.mark.parametrize("sizes", [{1: 0.5, 2: 1}, {1: 0.4, 3: 1}, {2: 0.7, 3: 1}, {1: 1, 2: 0.5, 3: 0.3}])
def test_the_period_is_the_one_that_all_the_harmonics_share(sizes, is_even):
    random = np.random.default_rng(0)
    times = EVEN if is_even else random.uniform(0, 240, 150)
    values = sum(size * wave(times, 21.7 / harmonic) for harmonic, size in sizes.items())
    assert periods(times, values + random.normal(0, 0.2, len(times))) == approx([21.7], rel=0.005)


def test_unrelated_periods_stay_apart():
    values = wave(EVEN, 7) + 0.5 * wave(EVEN, 30.4) + np.random.default_rng(0).normal(0, 0.2, 240)
    assert periods(EVEN, values) == approx([7, 30.4], rel=0.01)


@pytest.mark.parametrize("is_nightly", [True, False])
@pytest.mark.parametrize("period", [0.31, 0.83, 2.9, 41])
def test_uneven_times_give_the_period_of_lomb_and_scargle(period, is_nightly):
    random = np.random.default_rng(1)
    times = random.choice(300, 100, replace=False) + random.uniform(0, 0.3 if is_nightly else 1, 100)
    values = wave(times, period) + random.normal(0, 0.3, 100)
    rates = np.arange(0.01, 4, 1 / 3000)
    theirs = rates[lombscargle(times, values - values.mean(), 2 * np.pi * rates).argmax()]
    assert theirs == approx(1 / period, abs=1 / 3000)
    assert 1 / np.array(periods(times, values)) == approx([theirs], abs=1 / 3000)
    assert 1 / np.array(strongest_period(times, values[:, None])) == approx([theirs], abs=1 / 1000)


@pytest.mark.parametrize("seed", range(5))
def test_a_sample_of_a_grid_gives_no_alias(seed):
    random = np.random.default_rng(seed)
    times = 1.0 * random.choice(1000, 100, replace=False)
    assert periods(times, wave(times, 3.3) + random.normal(0, 0.3, 100)) == approx([3.3], rel=1e-3)


def test_noise_seldom_has_a_period():
    random = np.random.default_rng(0)
    assert sum(bool(periods(random.uniform(size=100), random.normal(size=100))) for _ in range(60)) <= 4


def test_a_random_walk_seldom_multiplies_a_period_or_adds_one():
    random = np.random.default_rng(0)
    found = [periods(EVEN, 3 * wave(EVEN, 12) + random.normal(0, 0.3, 240).cumsum()) for _ in range(30)]
    assert sum(one == approx([12], rel=0.01) for one in found) >= 26


@pytest.mark.parametrize(("period", "is_even"), [(16, True), (0.7, False)])
def test_a_process_learns_the_period(cli, period, is_even):
    random = np.random.default_rng(2)
    times = EVEN[:120] if is_even else random.uniform(0, 200, 120)
    values = 0.6 * wave(times, period) + wave(times, period / 2) + random.normal(0, 0.1, 120)
    result = cli.train(times, values, "--model gp --kernel 'periodic(period=learn)'")
    assert result["learned"][0]["value"] == approx(period, rel=1e-3)
