"""The table of a comparison: each row's best and its ties, the baseline, and ranks across the data sets."""

import math
from collections.abc import Hashable
from statistics import fmean
from typing import Any, Self

import numpy as np
from msgspec import Struct, structs

from kernelcli.config import Choice
from kernelcli.errors import warn
from kernelcli.metrics import merit
from kernelcli.significance import LEAST_DATA_SETS, Ranking, against_best, is_tie, rank_methods, ranks_of
from kernelcli.solvers.budget import worst_status
from kernelcli.sweep.comparison.entrants import BASELINE
from kernelcli.sweep.records import Record
from kernelcli.sweep.standings import Standings
from kernelcli.wording import listed

_IN_UNITS = ("mse", "rmse", "mae")


class Entry(Struct, frozen=True, kw_only=True):
    dataset: str
    method: str
    metric: str | None = None
    status: str  # A solver's, failed, or incomplete where folds are still to be run.
    error: str | None = None
    score: float | None = None
    score_std: float | None = None
    folds: dict[Hashable, float] = {}
    baseline: float | None = None
    baseline_folds: dict[Hashable, float] = {}
    test_ratio: float | None = None
    choices: list[dict[str, Any]] = []  # The settings that each fold used.
    hash: str | None = None  # Of the data.
    p_value: float | None = None
    is_best: bool = False

    @property
    def tied_with_best(self) -> bool | None:
        return self.is_best or is_tie(self.p_value)

    def with_mean(self) -> Self:
        """An entry that lacks some folds has no score, since the others' would not compare with it."""
        if self.status in ("failed", "incomplete") or not self.folds:
            return self
        scores = np.array(list(self.folds.values()))
        baseline = fmean(self.baseline_folds.values()) if self.baseline_folds else None
        return structs.replace(
            self, score=float(scores.mean()), score_std=float(scores.std()), baseline=baseline
        )


class Comparison(Struct, frozen=True, kw_only=True):
    methods: list[str]  # Without the baseline.
    rows: dict[str, list[Entry]]  # For each data set, an entry for each method and then the baseline's.
    mean_ranks: dict[str, float]  # Over the data sets that every scored method has a score on.
    n_ranked: int
    ranking: Ranking | None  # Of the methods in `mean_ranks`, given enough data sets.
    n_computed: int = 0
    n_resumed: int = 0
    seconds: float | None = None
    choices: dict[str, list[Choice]] = {}  # By data set.
    # Where it is made from runs of `sweep` or `train`: those of each data set, and a run of the leading method.
    standings: dict[str, Standings] = {}
    best: Record | None = None

    @classmethod
    def of(cls, entries: list[Entry], datasets: list[str] | None = None, **counts: Any) -> Self:
        methods = list(dict.fromkeys(entry.method for entry in entries))
        found = {(entry.dataset, entry.method): entry for entry in entries}
        rows = {}
        for name in datasets or dict.fromkeys(entry.dataset for entry in entries):
            absent = (Entry(dataset=name, method=method, status="incomplete") for method in methods)
            rows[name] = _judged([found.get((name, blank.method), blank) for blank in absent])
        scored, complete = _rankable(methods, list(rows.values()))
        merits = np.array([_merits([row[at] for at in scored]) for row in complete])
        mean_ranks = ranks_of(merits).mean(axis=0).tolist() if merits.size else []
        is_enough = len(merits) >= LEAST_DATA_SETS and len(scored) > 1
        return cls(
            methods=methods,
            rows=rows,
            mean_ranks={methods[at]: rank for at, rank in zip(scored, mean_ranks, strict=False)},
            n_ranked=len(merits) if scored else 0,
            ranking=rank_methods(merits) if is_enough else None,
            **counts,
        )

    @property
    def entries(self) -> list[Entry]:
        return [entry for row in self.rows.values() for entry in row]

    @property
    def leader(self) -> str | None:
        """The method of the best mean rank."""
        return min(self.mean_ranks, key=self.mean_ranks.__getitem__, default=None)

    def metric_of(self, dataset: str) -> str | None:
        return next((entry.metric for entry in self.rows[dataset] if entry.metric), None)

    @property
    def status(self) -> str:
        statuses = [entry.status for entry in self.entries if entry.status != "incomplete"]
        return worst_status(["converged", *statuses, *(one.status for one in self.standings.values())])


def _rankable(methods: list[str], rows: list[list[Entry]]) -> tuple[list[int], list[list[Entry]]]:
    """The methods that have a score on most data sets, and the data sets on which all of those do."""
    rows = [row for row in rows if any(entry.score is not None for entry in row)]
    counts = [sum(row[at].score is not None for row in rows) for at in range(len(methods))]
    scored = [at for at, count in enumerate(counts) if 2 * count > max(counts)]
    complete = [row for row in rows if all(row[at].score is not None for at in scored)]
    if sparse := [name for at, name in enumerate(methods) if counts[at] and at not in scored]:
        warn(f"the mean ranks leave out {listed(sparse)}, which most data sets have no score for")
    if len(complete) < len(rows):
        warn(
            f"the mean ranks rest on the {len(complete)} of {len(rows)} data sets that every method has a score on"
        )
    return scored, complete


def _judged(methods: list[Entry]) -> list[Entry]:
    """With the baseline added. A method that converged goes before one that did not; the baseline goes by its score."""
    row = [*methods, _baseline(methods)]
    merits = _merits(row)
    scored = [at for at, entry in enumerate(methods) if entry.score is not None]
    if not scored:
        return row
    best = max(scored, key=lambda at: (row[at].status == "converged", merits[at]))
    if row[-1].score is not None:
        idle = [at for at in scored if merits[at] <= merits[-1]]
        if idle:
            verb = "does" if len(idle) == 1 else "do"
            warn(
                f"{row[0].dataset}: {listed(row[at].method for at in idle)} {verb} no better than the baseline"
            )
        if best in idle:
            best = len(methods)
    ratio = row[best].test_ratio
    p_values: list[float | None] = [None] * len(row)
    if ratio is not None and len(row[best].folds) > 1:
        p_values = against_best(
            [{} if one.score is None else one.folds for one in row], best, ratio, adjusted=True
        )
    return [structs.replace(one, p_value=p_values[at], is_best=at == best) for at, one in enumerate(row)]


def _baseline(row: list[Entry]) -> Entry:
    known = next((entry for entry in row if entry.baseline is not None), None)
    if known is None:
        return Entry(dataset=row[0].dataset, method=BASELINE, status="incomplete")
    scores = list(known.baseline_folds.values())
    return structs.replace(
        known,
        method=BASELINE,
        status="converged",
        score=known.baseline,
        score_std=float(np.std(scores)) if len(scores) > 1 else None,
        folds=known.baseline_folds,
        choices=[],
    )


def _merits(row: list[Entry]) -> list[float]:
    """Errors in a target's own units go by their logarithm, so that gaps compare across data sets."""
    found = [merit(str(entry.metric), entry.score or 0.0) for entry in row]
    pairs = zip(found, row, strict=True)
    return [-math.log(max(-one, 1e-300)) if entry.metric in _IN_UNITS else one for one, entry in pairs]
