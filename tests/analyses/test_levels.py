"""A quick version of benchmarks/null_rates.py: the tests seldom reject when there is nothing to find."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from kernelcli.analyses.permutation import calibration

NULLS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/null_rates.py"))


@pytest.mark.parametrize("design", NULLS["DESIGNS"])
def test_null_p_values_are_spread_evenly(design):
    # The mean of 30 uniform values has a standard deviation of 0.053.
    assert 0.35 < NULLS["p_values"](design, 30, 39).mean() < 0.68


@pytest.mark.parametrize(
    ("design", "change"),
    [
        ("mmd, groups", {"group": None, "overrides": {"dataset.ignore": ["g"]}}),
        ("hsic, groups", {"group": None, "x": "a"}),
        ("mmd, time order", {"block": 1}),
    ],
)
def test_those_problems_mislead_a_test_that_permutes_single_rows(design, change):
    assert np.mean(NULLS["p_values"](design, 12, 39, **change) <= 0.1) > 0.3


def test_the_best_of_many_tests_keeps_its_level_exactly():
    """If each permutation in turn is taken as the observed one, no more than 5% of them may be rejected."""
    random = np.random.default_rng(0)
    statistics = np.vstack([random.chisquare(1, (30, 200)), random.integers(0, 4, (5, 200))])
    p_values = []
    for shift in range(200):
        scores = calibration.evidence(np.roll(statistics, shift, axis=1))
        p_values.append(calibration.combined_p_value([scores[:4], scores[4:]]))
    assert 8 <= np.sum(np.array(p_values) <= 0.05) <= 10
