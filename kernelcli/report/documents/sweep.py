"""The result of `sweep` and of `report` as JSON, CSV and a table."""

from collections.abc import Iterable
from typing import Any

from kernelcli import __version__
from kernelcli.experiment.baseline import with_headline_baseline
from kernelcli.report.documents.formats import Document, Rows
from kernelcli.report.documents.train import (
    dataset_document,
    learned_document,
    model_summary,
    resolved_document,
    solver_summary,
)
from kernelcli.report.documents.typeset import Mark, Marked, ResultTable
from kernelcli.report.naming import metric_title
from kernelcli.report.text import p_text, with_spread
from kernelcli.schema import to_tree
from kernelcli.significance import LEVEL, is_tie
from kernelcli.sweep.records import Record
from kernelcli.sweep.settings import as_tree, axis_text, setting_text
from kernelcli.sweep.standings import Standings

_SHOWN_CELLS = 10
TIE_NOTE = f"A tie has p of {LEVEL} or more in the corrected t-test"


def sweep_document(
    standings: Standings, config: Document | None = None, best: Record | None = None
) -> Document:
    """`best` stands in for the first record."""
    best = best or standings.best
    cells = cell_documents(standings)
    document: Document = {
        "version": __version__,
        "config": config,
        "dataset": to_tree(next((one.dataset for one in (best, *standings.records) if one), None)),
        "metric": standings.metric,
        "ranked_by": standings.split,
        "cells": cells,
        "best": cells[standings.records.index(best)] if best else None,
        "best_config": best.stamped_config() if best else None,
        "n_computed": standings.n_computed,
        "n_resumed": standings.n_resumed,
        "metrics": {"test": None, **(best.metrics if best else {})},
        "seconds": standings.seconds or {"fit": sum(record.seconds for record in standings.records)},
    }
    if refit := standings.refit:
        document["dataset"] = dataset_document(refit)
        document["metrics"] |= refit.metrics | (best.metrics if best else {})
        document["resolved"] = resolved_document(refit)
        document |= learned_document(refit)
        document["solver"] = solver_summary(refit.model.fit)
        document["model"] = model_summary(refit.model)
    document["metrics"] = with_headline_baseline(document["metrics"])
    if outer := standings.nested:
        folds = zip(outer.choices, outer.scores, strict=True)
        document["metrics"]["nested"] = outer.metrics
        document["nested"] = {
            "score": outer.metrics.get(standings.metric),
            "score_std": outer.deviations.get(standings.metric),
            "folds": [{"params": as_tree(choice), "score": score} for choice, score in folds],
        }
    return document


def cell_documents(standings: Standings) -> list[Document]:
    return [
        {
            "rank": rank,
            "params": as_tree(_settings(record)),
            "status": record.status,
            "score": standings.score(record),
            "score_std": standings.score_std(record),
            "folds": standings.fold_scores(record),
            "p_value": p_value,
            "tied_with_best": record is standings.best or is_tie(p_value),
            "seconds": record.seconds,
            "error": record.error,
        }
        for rank, (record, p_value) in enumerate(zip(standings.records, standings.p_values, strict=True), 1)
    ]


def _settings(record: Record) -> dict[str, Any]:
    """With the seeds that it is the mean over."""
    return record.settings | ({"seed": record.seeds} if len(record.seeds) > 1 else {})


def swept_paths(records: Iterable[Record]) -> list[str]:
    return sorted({path for record in records for path in record.settings})


def ranking_rows(each: list[Standings]) -> Rows:
    """Ranks start again for each data set. Only a sweep's own CSV has its nested score."""
    paths = sorted({path for standings in each for record in standings.records for path in _settings(record)})
    whole_search = {}  # The same in every row.
    if each[0].refit and (outer := each[0].nested):
        whole_search = {
            "nested": outer.metrics[each[0].metric],
            "nested_std": outer.deviations[each[0].metric],
        }
    yield ["rank", *paths, "status", "metric", "score", "score_std", "seconds", *whole_search]
    for standings in each:
        for rank, record in enumerate(standings.records, 1):
            values = map(_settings(record).get, paths)
            cells = [
                setting_text(value, None) if isinstance(value, dict | list) else value for value in values
            ]
            scores = [standings.metric, standings.score(record), standings.score_std(record)]
            yield [rank, *cells, record.status, *scores, round(record.seconds, 6), *whole_search.values()]


def axis_title(path: str) -> str:
    return path.removeprefix("kernel.").removeprefix("model.")


def mark_of(standings: Standings, rank: int) -> Mark | None:
    if rank == 1 and standings.best:
        return "best"
    return "tie" if is_tie(standings.p_values[rank - 1]) else None


def is_by_kernel(standings: Standings, shown: int | None) -> bool:
    """Whether the ranking has a line for each kernel, in place of the first cells."""
    return standings.is_search and shown is None


def shown_ranks(standings: Standings, shown: int | None) -> list[int]:
    if shown is None:
        return standings.leading_ranks(_SHOWN_CELLS)
    return list(range(1, min(shown, len(standings.records)) + 1))


def _method_note(standings: Standings) -> str:
    if standings.split != "cv":
        return f"Scores are on the {standings.split} rows."
    sizes = {len(standings.fold_scores(record)) for record in standings.records} - {0}
    return f"Scores are the mean ± deviation over {sizes.pop() if len(sizes) == 1 else 'the'} folds."


def sweep_table(standings: Standings, shown: int | None) -> ResultTable:
    ranks = shown_ranks(standings, shown)
    records = [standings.records[rank - 1] for rank in ranks]
    paths = swept_paths(records)
    rows: list[list[str | Marked]] = []
    for rank, record in zip(ranks, records, strict=True):
        score = with_spread(standings.score(record), standings.score_std(record))
        score += "" if record.status == "converged" else f" ({record.status})"
        p_value = p_text(standings.p_values[rank - 1]) if rank > 1 else ""
        settings = [axis_text(record.settings, path) for path in paths]
        rows.append([str(rank), *settings, Marked(score, mark_of(standings, rank)), p_value])
    blank = [""] * len(paths)
    if outer := standings.nested:
        nested = with_spread(outer.metrics.get(standings.metric), outer.deviations.get(standings.metric))
        rows.append(["nested", *blank, nested, ""])
    if standings.best and (baseline := standings.baseline(standings.best)) is not None:
        rows.append(["baseline", *blank, with_spread(baseline, None), ""])
    notes = [_method_note(standings)]
    if standings.refit and (tested := standings.refit.metrics.get("test")):
        rows.append(["test", *blank, with_spread(tested.get(standings.metric), None), ""])
        notes.append("The test score is the best cell's, refitted on all the training rows.")
    if standings.n_tied is not None:
        notes.append(f"{TIE_NOTE}.")
    if len(records) < len(standings.records):
        which = "each kernel's best" if is_by_kernel(standings, shown) else f"the first {len(ranks):,}"
        notes.append(f"These are {which} of {len(standings.records):,} cells.")
    header = ["rank", *map(axis_title, paths), metric_title(standings.metric), "p"]
    return ResultTable(header, rows, 1 + len(paths), notes)
