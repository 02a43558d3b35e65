"""Turns statistics and their permutations into p-values, for one test and for the best of several.

The smallest p-value of several tests is calibrated by the same permutations, as in MMDAgg (Schrab and others, 2023)
and in Westfall and Young's minP (1993). An array of statistics has a row for each test. Its first column holds the
observed statistics, and the others hold the permutations'. Every step treats all columns alike, which makes the
level exact.
"""

import numpy as np

from kernelcli.system.arrays import Floats

# Statistics that differ by less than this share of their size are tied, since sums in another order round otherwise.
_TIED = 1e-9


def _counts_at_least(values: Floats, among: Floats, tolerance: float) -> Floats:
    return (len(among) - np.searchsorted(np.sort(among), values - tolerance)).astype(np.float64)


def p_value(statistics: Floats) -> float:
    """Return the share of one test's statistics that are at least the observed one, which counts too."""
    return float(np.mean(statistics >= statistics[0] - _TIED * np.abs(statistics).max()))


def evidence(statistics: Floats) -> Floats:
    """Return a score for each statistic that can be compared between tests. The smallest p-value scores highest.

    Among 50 tests, up to 50 permutations share the smallest p-value possible, and so no result could be significant.
    Such ties are broken by how many standard deviations each statistic lies above its test's mean.
    """
    scores = np.empty_like(statistics)
    for score, row in zip(scores, statistics, strict=True):
        size = np.abs(row).max() or 1.0
        unit = row / size
        # Among N values none lies √N standard deviations from their mean, so this term is within ±1/2.
        deviations = (unit - unit.mean()) / (unit.std() + 1e-4) / (2 * np.sqrt(len(row)))
        score[:] = deviations - _counts_at_least(unit, unit, _TIED)
    return scores


def adjusted_p_values(scores: Floats) -> Floats:
    """Return each test's p-value, adjusted for the number of tests, from their `evidence`."""
    return _counts_at_least(scores[:, 0], scores.max(axis=0), _TIED) / scores.shape[1]


def combined_p_value(families: list[Floats]) -> float:
    """Return one p-value from the `evidence` of several families of tests. Each family has the same weight."""
    ranks = []
    for scores in families:
        best = scores.max(axis=0)
        # The fraction that breaks ties among a family's tests also breaks those between the families.
        ranks.append(best - np.round(best) - _counts_at_least(best, best, _TIED))
    return float(adjusted_p_values(np.array(ranks)).min())
