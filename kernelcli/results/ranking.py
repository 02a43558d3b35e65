"""The order in which the results on one data set rank."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelcli.evaluation import metrics
from kernelcli.evaluation.significance import corrected_t
from kernelcli.results.result import Result
from kernelcli.system.schema import leaves_of

# After `--kernel auto`, a simpler kernel wins if it is within so many standard errors of the top score.
_ERRORS_FOR_SIMPLER = 0.25

# The keys that break a tie, in order: 1 where a smaller value makes the simpler model, −1 where a larger one does.
_SIMPLER = {
    "degree": 1,
    "C": 1,
    "lambda": -1,
    "nu": -1,
    "noise": -1,
    "epsilon": -1,
    "gamma": 1,
    "length_scale": -1,
    "rank": 1,
}


def ranked(results: Sequence[Result], metric: str, split: str = "cv") -> list[Result]:
    """Return the results best first, whatever order they came in.

    Those that converged come before those that did not. Then the score decides, and then the simpler model.
    """

    def order(result: Result) -> tuple[Any, ...]:
        score = result.value(metric, split)
        loss = -metrics.merit(metric, score or 0)
        return score is None, result.status != "converged", loss, _complexity(result.config), result.key

    ranking = sorted(results, key=order)
    if ranking and split == "cv" and all(result.is_from_auto for result in ranking):
        winner = _winner_of_auto(ranking, metric)
        ranking = [winner, *(result for result in ranking if result is not winner)]
    return ranking


def _winner_of_auto(ranking: list[Result], metric: str) -> Result:
    """Return the simplest kernel whose score is close to the top one."""
    top = ranking[0]
    close = [result for result in ranking if _is_close(result, top, metric)]
    return min(close, key=lambda result: _kernel_size(result.config["kernel"]), default=top)


def _is_close(result: Result, top: Result, metric: str) -> bool:
    """Return whether the two differ by only a small part of a standard error.

    This is far stricter than the test for a tie, which most kernels would pass on five folds.
    """
    own_scores, top_scores = result.values_by_fold(metric), top.values_by_fold(metric)
    differences = [score - top_scores[fold] for fold, score in own_scores.items() if fold in top_scores]
    if result.status != top.status or len(differences) < 2:
        return False
    return abs(corrected_t(np.round(differences, 12), result.folds.test_ratio or 0)) < _ERRORS_FOR_SIMPLER


def _kernel_size(kernel: dict[str, Any]) -> tuple[int, int, bool]:
    """Return a sort key that puts first the kernels with fewer parts, then with fewer learned scales, then linear."""
    leaves = list(leaves_of(kernel, "kernel"))
    n_parts = sum(path.endswith(".type") for path, _ in leaves)
    n_scales = sum(path.endswith(".length_scale") and value == "learn" for path, value in leaves)
    return n_parts, n_scales, kernel["type"] != "linear"


def _complexity(config: dict[str, Any]) -> tuple[float, ...]:
    """Return a sort key that puts the simpler of two configs first."""
    blocks = ("kernel", "model", "approximation")
    leaves = [leaf for name in blocks for leaf in leaves_of(config.get(name, {}), name)]
    kinds = [value for path, value in leaves if path.startswith("kernel") and path.endswith(".type")]

    totals = dict.fromkeys(_SIMPLER, 0.0)
    for path, value in leaves:
        if isinstance(value, int | float) or value == "inf":
            for key in totals.keys() & path.split(".")[-2:]:
                totals[key] += _SIMPLER[key] * float(value)
    return len(kinds), kinds != ["linear"], *totals.values()
