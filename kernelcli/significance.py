"""Whether a gap between scores is more than chance: over the folds of one data set, and over several data sets."""

import math
from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Floats

LEVEL = 0.05  # A p-value of this or more is a tie.
LEAST_DATA_SETS = 5

FoldScores = Mapping[Hashable, float]  # Two methods' scores pair up where they have the same key.


def corrected_t(differences: Floats, test_ratio: float) -> float:
    """Nadeau and Bengio's statistic. `test_ratio` is a fold's held-out rows over its training rows.

    Folds share training rows, so their differences vary less than those of independent samples would.
    """
    mean = float(differences.mean())
    variance = (1 / len(differences) + test_ratio) * float(differences.var(ddof=1))
    if not variance:
        return math.copysign(math.inf, mean) if mean else 0.0
    return mean / math.sqrt(variance)


def student_p(t: float, degrees: int) -> float:
    """Two-sided, by the finite series for whole degrees of freedom. Importing SciPy would outlast a small sweep."""
    angle = math.atan(abs(t) / math.sqrt(degrees))
    powers = np.arange(degrees % 2, degrees - 1, 2)
    factors = np.cumprod(np.where(powers > 1, (powers - 1) / np.maximum(powers, 1), 1))
    inside = math.sin(angle) * float(factors @ math.cos(angle) ** powers)
    return max(0.0, 1 - (2 / math.pi * (angle + inside) if degrees % 2 else inside))


def corrected_p(first: FoldScores, second: FoldScores, test_ratio: float) -> float | None:
    """Two-sided; None with fewer than two folds in common."""
    pairs = np.array([(score, second[fold]) for fold, score in first.items() if fold in second])
    if len(pairs) < 2:
        return None
    size = np.abs(pairs).max() or 1.0
    differences = np.round((pairs[:, 0] - pairs[:, 1]) / size, 12)  # Rounding error is no gap.
    return student_p(corrected_t(differences, test_ratio), len(pairs) - 1)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjusted for being one family of tests. None is no test."""
    tested = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    adjusted = list(p_values)
    highest = 0.0
    for smaller, (p, place) in enumerate(tested):
        highest = max(highest, min(1.0, (len(tested) - smaller) * p))
        adjusted[place] = highest
    return adjusted


def against_best(
    scores: Sequence[FoldScores], best: int, test_ratio: float, *, adjusted: bool
) -> list[float | None]:
    """Each one's p-value against the best, whose own is 1. They are `adjusted` by Holm's method, or not at all."""
    p_values = [
        None if at == best else corrected_p(scores[best], one, test_ratio) for at, one in enumerate(scores)
    ]
    p_values = holm(p_values) if adjusted else p_values
    p_values[best] = 1.0
    return p_values


def is_tie(p_value: float | None) -> bool | None:
    return None if p_value is None else p_value >= LEVEL


class Ranking(Struct, frozen=True):
    """Of several methods over several data sets."""

    mean_ranks: list[float]
    friedman_p: float
    pairs: dict[tuple[int, int], float]  # Wilcoxon's p-value for each two methods, with Holm's correction.

    def differ(self, first: int, second: int) -> bool:
        """A pair counts only once Friedman's test has found some difference."""
        return self.friedman_p < LEVEL and self.pairs[min(first, second), max(first, second)] < LEVEL

    def cliques(self) -> list[list[int]]:
        """The longest runs of methods, in order of rank, in which no two differ."""
        order = sorted(range(len(self.mean_ranks)), key=self.mean_ranks.__getitem__)
        found: list[list[int]] = []
        for start, first in enumerate(order):
            run = [first]
            for method in order[start + 1 :]:
                if any(self.differ(method, other) for other in run):
                    break
                run.append(method)
            if len(run) > 1 and not (found and run[-1] in found[-1]):
                found.append(run)
        return found


def ranks_of(merits: Floats) -> Floats:
    """Along each row, from 1 for the highest. Equal ones share their mean rank."""
    higher = (merits[:, None, :] > merits[:, :, None]).sum(axis=2)
    equal = (merits[:, None, :] == merits[:, :, None]).sum(axis=2)
    return higher + (equal + 1) / 2


def rank_methods(merits: Floats) -> Ranking:
    """`merits` has a row for each data set and a column for each method; higher is better."""
    from scipy.stats import chi2, wilcoxon

    ranks = ranks_of(merits)
    count = merits.shape[1]
    # Friedman's statistic in the form that allows for ties. SciPy's own refuses two methods.
    centred = ranks - (count + 1) / 2
    spread = np.square(centred).sum()
    statistic = (count - 1) * np.square(centred.sum(axis=0)).sum() / spread if spread else 0.0

    def signed_rank_p(first: int, second: int) -> float:
        differences = np.round(merits[:, first] - merits[:, second], 12)
        return float(wilcoxon(differences[differences != 0]).pvalue) if differences.any() else 1.0

    pairs = list(combinations(range(count), 2))
    adjusted = holm([signed_rank_p(*pair) for pair in pairs])
    by_pair = {pair: p for pair, p in zip(pairs, adjusted, strict=True) if p is not None}
    return Ranking(ranks.mean(axis=0).tolist(), float(chi2.sf(statistic, count - 1)), by_pair)
