"""The result of `sweep` and of `report` as JSON and CSV."""

from collections.abc import Iterable

from kernelcli.report.documents.formats import Document, Rows
from kernelcli.report.documents.train import model_summary, resolved_document, solver_summary
from kernelcli.sweep.records import Record
from kernelcli.sweep.settings import as_tree, setting_text
from kernelcli.sweep.standings import Standings


def sweep_document(standings: Standings, config: Document | None = None) -> Document:
    best = standings.best
    document: Document = {
        "config": config,
        "metric": standings.metric,
        "ranked_by": standings.split,
        "cells": [_cell(standings, record) for record in standings.records],
        "best": _cell(standings, best) if best else None,
        "best_config": best.config if best else None,
        "n_computed": standings.n_computed,
        "n_resumed": standings.n_resumed,
        "metrics": {"test": None, **(best.metrics if best else {})},
        "seconds": standings.seconds or {"fit": sum(record.seconds for record in standings.records)},
    }
    if refit := standings.refit:
        document["metrics"] |= refit.metrics
        document["resolved"] = resolved_document(refit)
        document["solver"] = solver_summary(refit.model.fit)
        document["model"] = model_summary(refit.model)
    if outer := standings.nested:
        folds = zip(outer.choices, outer.scores, strict=True)
        document["metrics"]["nested"] = outer.metrics
        document["nested"] = {
            "score": outer.metrics[standings.metric],
            "score_std": outer.deviations[standings.metric],
            "folds": [{"params": as_tree(choice.settings), "score": score} for choice, score in folds],
        }
    return document


def _cell(standings: Standings, record: Record) -> Document:
    return {
        "params": as_tree(record.settings),
        "status": record.status,
        "score": standings.score(record),
        "score_std": standings.score_std(record),
        "seconds": record.seconds,
        "error": record.error,
    }


def swept_paths(records: Iterable[Record]) -> list[str]:
    return sorted({path for record in records for path in record.settings})


def sweep_rows(standings: Standings) -> Rows:
    paths = swept_paths(standings.records)
    metric = standings.metric
    whole_search = {}  # The same in every row.
    if outer := standings.nested:
        whole_search = {"nested": outer.metrics[metric], "nested_std": outer.deviations[metric]}
    yield ["rank", *paths, "status", "metric", "score", "score_std", "seconds", *whole_search]
    for rank, record in enumerate(standings.records, 1):
        values = [record.settings.get(path) for path in paths]
        cells = [setting_text(value, None) if isinstance(value, dict | list) else value for value in values]
        scores = [standings.score(record), standings.score_std(record)]
        yield [rank, *cells, record.status, metric, *scores, round(record.seconds, 6), *whole_search.values()]
