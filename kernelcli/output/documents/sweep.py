"""The result of `sweep` and of `report` as JSON, CSV and a table."""

from collections.abc import Iterable
from typing import Any

from kernelcli import __version__
from kernelcli.evaluation.baseline import with_headline_baseline
from kernelcli.evaluation.significance import LEVEL
from kernelcli.output.documents.formats import Document, Rows
from kernelcli.output.documents.train import (
    dataset_document,
    learned_document,
    model_summary,
    resolved_document,
    solver_summary,
)
from kernelcli.output.documents.typeset import Mark, Marked, TextTable
from kernelcli.output.naming import metric_title
from kernelcli.output.score_grid import score_title
from kernelcli.output.text import p_text, with_spread
from kernelcli.results.settings import as_tree, axis_text, setting_text
from kernelcli.results.table import ResultsTable, Row
from kernelcli.system.schema import to_tree

_SHOWN_TRIALS = 10
_SHOWN_UNRANKED = 25
UNRANKED_NOTE = "a training score rewards memorising the rows, so no trial is called best"
TIE_NOTE = f"A tie has p of {LEVEL} or more in the corrected t-test"


def sweep_document(table: ResultsTable, config: Document | None = None, best: Row | None = None) -> Document:
    """Return the JSON of a table of trials. For several data sets, the caller must pass the `best` row."""
    best = best or table.best
    document: Document = {
        "version": __version__,
        "config": config,
        "dataset": to_tree(next((row.source for row in (best, *table.rows) if row), None)),
        "metric": best.metric if best else table.metric,
        "ranked_by": table.split,
        "cells": [
            ({"dataset": row.dataset} if table.is_comparison else {}) | _trial_document(row)
            for row in table.rows
        ],
        "best": _trial_document(best) if best else None,
        "best_config": best.stamped_config() if best else None,
        "n_computed": table.n_computed,
        "n_resumed": table.n_resumed,
        "metrics": {"test": None, **(best.metrics if best else {})},
        "seconds": table.seconds or {"fit": sum(row.seconds for row in table.rows)},
    }
    if refit := table.refit:
        document["metrics"] |= refit.metrics | (best.metrics if best else {})
        document |= {
            "dataset": dataset_document(refit),
            "resolved": resolved_document(refit),
            **learned_document(refit),
            "solver": solver_summary(refit.model.fit),
            "model": model_summary(refit.model),
        }
    document["metrics"] = with_headline_baseline(document["metrics"])
    if nested := table.nested:
        document["metrics"]["nested"] = nested.metrics["cv"]
        document["nested"] = {
            "score": nested.score,
            "score_std": nested.score_std,
            "folds": [
                {"params": as_tree(one.settings), "score": one.value(table.metric)} for one in nested.parts
            ],
        }
    return document


def _trial_document(row: Row) -> Document:
    return {
        "rank": row.rank or None,
        "params": as_tree(_settings_and_seeds(row)),
        "status": row.status,
        "score": row.score,
        "score_std": row.score_std,
        "folds": list(row.fold_scores.values()),
        "p_value": row.p_value,
        "tied_with_best": row.tied_with_best,
        "seconds": row.seconds,
        "error": row.error,
    }


def _settings_and_seeds(row: Row) -> dict[str, Any]:
    """Return a row's settings, with its seeds added if it is a mean over several."""
    return row.settings | ({"seed": row.seeds} if len(row.seeds) > 1 else {})


def swept_paths(rows: Iterable[Row]) -> list[str]:
    return sorted({path for row in rows for path in row.settings})


def ranking_rows(table: ResultsTable) -> Rows:
    """Yield the CSV of a table of trials. Ranks start again for each data set."""
    paths = sorted({path for row in table.rows for path in _settings_and_seeds(row)})
    nested = {}
    # Only a sweep's own CSV has these columns, which are the same in every row.
    if table.refit and table.nested:
        nested = {"nested": table.nested.score, "nested_std": table.nested.score_std}
    if table.is_ranked:
        yield ["rank", *paths, "status", "metric", "score", "score_std", "seconds", *nested]
    else:
        yield [*paths, "status", "metric", "training_score", "seconds"]
    for row in table.rows:
        values = map(_settings_and_seeds(row).get, paths)
        settings = [
            setting_text(value, None) if isinstance(value, dict | list) else value for value in values
        ]
        cells = [*settings, row.status, row.metric, row.score]
        seconds = round(row.seconds, 6)
        yield [row.rank, *cells, row.score_std, seconds, *nested.values()] if row.rank else [*cells, seconds]


def axis_title(path: str) -> str:
    return path.removeprefix("kernel.").removeprefix("model.")


def mark_of(row: Row) -> Mark | None:
    return "best" if row.is_best else "tie" if row.tied_with_best else None


def is_by_kernel(table: ResultsTable, shown: int | None) -> bool:
    """Return whether the ranking lists each kernel's best trial, in place of the first trials."""
    return table.is_from_auto and shown is None


def shown_rows(table: ResultsTable, shown: int | None) -> list[Row]:
    if shown is None and not table.is_ranked:  # The first few are no more telling than the rest.
        shown = _SHOWN_UNRANKED
    return table.leading_rows(_SHOWN_TRIALS) if shown is None else table.rows[:shown]


def _note_on_scores(table: ResultsTable) -> str:
    if not table.is_ranked:
        return f"Scores are on the training rows; {UNRANKED_NOTE}."
    if table.split != "cv":
        return f"Scores are on the {table.split} rows."
    sizes = {len(row.fold_scores) for row in table.rows} - {0}
    return f"Scores are the mean ± deviation over {sizes.pop() if len(sizes) == 1 else 'the'} folds."


def sweep_table(table: ResultsTable, shown: int | None) -> TextTable:
    """Return the ranking as a table for Markdown or LaTeX."""
    rows = shown_rows(table, shown)
    paths = swept_paths(rows)
    lines: list[list[str | Marked]] = []
    for row in rows:
        score = with_spread(row.score, row.score_std) + (
            "" if row.status == "converged" else f" ({row.status})"
        )
        settings = [axis_text(row.settings, path) for path in paths]
        p_value = p_text(row.p_value) if row.rank > 1 else ""
        lines.append([str(row.rank), *settings, Marked(score, mark_of(row)), p_value])
    blank = [""] * len(paths)
    if table.nested:
        lines.append(["nested", *blank, with_spread(table.nested.score, table.nested.score_std), ""])
    if table.best and table.best.baseline is not None:
        lines.append(["baseline", *blank, with_spread(table.best.baseline, None), ""])
    notes = [_note_on_scores(table)]
    if table.refit and (tested := table.refit.metrics.get("test")):
        lines.append(["test", *blank, with_spread(tested.get(table.metric), None), ""])
        notes.append("The test score is the best trial's, refitted on all the training rows.")
    if table.n_tied is not None:
        notes.append(f"{TIE_NOTE}.")
    if len(rows) < len(table.rows):
        which = "each kernel's best" if is_by_kernel(table, shown) else f"the first {len(rows):,}"
        notes.append(f"These are {which} of {len(table.rows):,} trials.")
    header = ["rank", *map(axis_title, paths), metric_title(table.metric), "p"]
    if not table.is_ranked:
        header = [*header[1:-2], score_title(table)]
        return TextTable(header, [line[1:-1] for line in lines], len(paths), notes)
    return TextTable(header, lines, 1 + len(paths), notes)
