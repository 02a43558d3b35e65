"""The order in which results rank."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelcli import metrics
from kernelcli.schema import leaves_of
from kernelcli.significance import corrected_t
from kernelcli.sweep.records import Record

# How many standard errors behind a search's top score a kernel may be, and still lead.
_ERRORS_FOR_SIMPLER = 0.25
_ERRORS_FOR_RBF = 1.0

# For a tie: 1 where a smaller value makes the simpler model, −1 where a larger one does. Earlier keys decide.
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


def ranked(records: Sequence[Record], metric: str, split: str = "cv") -> list[Record]:
    """Best first: converged before not, then by score, then the simpler model. The input order never matters."""

    def order(record: Record) -> tuple[Any, ...]:
        score = record.score(metric, split)
        loss = -metrics.merit(metric, score or 0)
        return score is None, record.status != "converged", loss, _complexity(record.config), record.key

    ranking = sorted(records, key=order)
    if ranking and split == "cv" and all(record.searched for record in ranking):
        leader = _leader_of_search(ranking, metric)
        ranking = [leader, *(record for record in ranking if record is not leader)]
    return ranking


def _leader_of_search(ranking: list[Record], metric: str) -> Record:
    top = ranking[0]
    close = [record for record in ranking if _is_close(record, top, metric, _ERRORS_FOR_SIMPLER)]
    simplest = min(close, key=lambda record: _kernel_size(record.config["kernel"]), default=top)
    # A count of wrong labels is so noisy that one of many kernels tops it by luck, so rbf has to be clearly beaten.
    plain = [record for record in ranking if _is_plain_rbf(record.config["kernel"])]
    usual = min(plain, key=lambda record: record.config["dataset"].get("scale") == "none", default=None)
    if usual is None or metric not in metrics.OF_LABELS or not _is_close(usual, top, metric, _ERRORS_FOR_RBF):
        return simplest
    is_linear = simplest.config["kernel"]["type"] == "linear"
    return min(simplest, usual, key=ranking.index) if is_linear else usual


def _is_plain_rbf(kernel: dict[str, Any]) -> bool:
    return kernel["type"] == "rbf" and "length_scale" not in kernel


def _is_close(record: Record, top: Record, metric: str, errors: float) -> bool:
    """Far closer than a tie needs to be, since five folds tie most kernels."""
    top_scores = top.fold_scores(metric)
    pairs = [
        (score, top_scores[fold]) for fold, score in record.fold_scores(metric).items() if fold in top_scores
    ]
    if record.status != top.status or len(pairs) < 2:
        return False
    own, best = np.array(pairs).T
    return abs(corrected_t(np.round(own - best, 12), record.test_ratio or 0)) < errors


def _kernel_size(kernel: dict[str, Any]) -> tuple[int, int, bool]:
    leaves = list(leaves_of(kernel, "kernel"))
    n_parts = sum(path.endswith(".type") for path, _ in leaves)
    n_scales = sum(path.endswith(".length_scale") and value == "learn" for path, value in leaves)
    return n_parts, n_scales, kernel["type"] != "linear"


def _complexity(config: dict[str, Any]) -> tuple[float, ...]:
    blocks = ("kernel", "model", "approximation")
    leaves = [leaf for name in blocks for leaf in leaves_of(config.get(name, {}), name)]
    kinds = [value for path, value in leaves if path.startswith("kernel") and path.endswith(".type")]

    def total(key: str) -> float:
        values = (value for path, value in leaves if key in path.split(".")[-2:])
        return sum(float(value) for value in values if isinstance(value, int | float) or value == "inf")

    return len(kinds), kinds != ["linear"], *(sign * total(key) for key, sign in _SIMPLER.items())
