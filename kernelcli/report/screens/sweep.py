"""The standings of a sweep, or of merged journals, as JSON, CSV and a screen."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import Struct

from kernelcli import metrics
from kernelcli.arrays import Floats
from kernelcli.report.documents.formats import Document
from kernelcli.report.documents.train import model_summary, resolved_document, solver_summary
from kernelcli.report.screens import terminal
from kernelcli.report.screens.scores import metric_title, scores_view
from kernelcli.report.screens.settings import data_facts
from kernelcli.report.screens.terminal import Cell, Lines, fact, heading, paragraphs, table
from kernelcli.report.text import count, fixed, seconds, shorten
from kernelcli.sweep.grid import nested
from kernelcli.sweep.records import Record
from kernelcli.sweep.search import Standings, own_part, setting_text, settings_text

SHOWN_CELLS = 10
_BASIS = {"cv": "cross-validated", "test": "test", "train": "training"}


def _cell(standings: Standings, record: Record) -> Document:
    return {
        "params": nested(record.settings),
        "status": record.status,
        "score": record.score(standings.metric, standings.rows),
        "score_std": record.score(standings.metric, "cv_std"),
        "seconds": record.seconds,
        "error": record.error,
    }


def sweep_document(standings: Standings, config: Document | None = None) -> Document:
    best, refit, outer = standings.best, standings.refit, standings.nested
    found: Document = {"test": None} | (best.metrics if best else {})
    found |= {name: scores.metrics for name, scores in refit.scores.items()} if refit else {}
    document = {
        "config": config,
        "metric": standings.metric,
        "ranked_by": standings.rows,
        "cells": [_cell(standings, record) for record in standings.records],
        "best": _cell(standings, best) if best else None,
        "best_config": best.config if best else None,
        "n_computed": standings.n_computed,
        "n_resumed": standings.n_resumed,
        "metrics": found,
        "seconds": standings.seconds or {"fit": sum(record.seconds for record in standings.records)},
    }
    if refit:
        fit = refit.model.fit
        document |= {"resolved": resolved_document(refit), "solver": solver_summary(fit)}
        document["model"] = model_summary(fit, refit.model.feature_weights()) | fit.facts
    if outer:
        found["nested"] = outer.metrics
        document["nested"] = {
            "score": outer.metrics[standings.metric],
            "score_std": outer.deviations[standings.metric],
            "folds": [
                {"params": nested(r.settings), "score": s}
                for r, s in zip(outer.choices, outer.scores, strict=True)
            ],
        }
    return document


def _paths(records: list[Record]) -> list[str]:
    return sorted({path for record in records for path in record.settings})


def sweep_rows(standings: Standings) -> Iterator[list[Any]]:
    paths, outer = _paths(standings.records), {}
    if search := standings.nested:  # Of the whole search, so the same in every row.
        outer = {
            "nested": search.metrics[standings.metric],
            "nested_std": search.deviations[standings.metric],
        }
    yield ["rank", *paths, "status", "metric", "score", "score_std", "seconds", *outer]
    for rank, record in enumerate(standings.records, 1):
        values = (record.settings.get(path) for path in paths)
        spelled = (setting_text(value, None) if isinstance(value, dict | list) else value for value in values)
        cell = _cell(standings, record)
        yield [
            rank,
            *spelled,
            record.status,
            standings.metric,
            cell["score"],
            cell["score_std"],
            round(record.seconds, 6),
            *outer.values(),
        ]


class Slice(Struct, frozen=True):
    """Scores over one or two swept paths, with the others as in the best cell. NaN marks a missing cell."""

    paths: list[str]
    values: list[list[Any]]
    scores: Floats
    best: tuple[int, ...]

    def strengths(self, metric: str) -> Floats:
        """From 0 to 1 by rank, since a few bad cells would flatten a scale by value."""
        merit = -self.scores if metric in metrics.LOWER_IS_BETTER else self.scores
        levels = np.unique(merit[~np.isnan(merit)])
        return np.where(
            np.isnan(merit), np.nan, (np.searchsorted(levels, merit) / max(len(levels) - 1, 1)) ** 2
        )


def best_slice(standings: Standings) -> Slice | None:
    if (best := standings.best) is None:
        return None

    def kind(record: Record) -> Any:
        return [record.config[name]["type"] for name in ("kernel", "model")], sorted(record.settings)

    kin = [record for record in standings.records if kind(record) == kind(best)]
    singles = [
        path for path in best.settings if not any(isinstance(r.settings[path], dict | list) for r in kin)
    ]
    tried = {
        path: sorted({record.settings[path] for record in kin}, key=lambda v: (isinstance(v, str), v or 0))
        for path in singles
    }
    paths = sorted(
        sorted((path for path in tried if len(tried[path]) > 1), key=lambda p: -len(tried[p]))[:2],
        reverse=True,
    )
    if not paths:
        return None
    pinned = [
        path
        for path in best.settings
        if path not in paths and not any(p.startswith(f"{path}.") for p in paths)
    ]
    scores = np.full([len(tried[path]) for path in paths], np.nan)

    def place(record: Record) -> tuple[int, ...]:
        return tuple(tried[path].index(record.settings[path]) for path in paths)

    for record in reversed(kin):
        if all(record.settings[path] == best.settings[path] for path in pinned):
            scores[place(record)] = record.score(standings.metric, standings.rows)
    return Slice(paths, [tried[path] for path in paths], scores, place(best))


def tick_texts(values: list[Any]) -> list[str]:
    """As powers of two where they all are and some would be long."""
    if all(isinstance(value, int | float) and value > 0 for value in values):
        powers = np.log2(values)
        if (powers == np.round(powers)).all() and (powers.min() < -2 or powers.max() > 10):
            return [f"2^{power:.0f}" for power in powers]
        return [f"{value:.3g}" for value in values]
    return [shorten(setting_text(value), 12) for value in values]


def score_title(standings: Standings) -> str:
    return f"{_BASIS[standings.rows]} {metric_title(standings.metric)}"


def sweep_view(standings: Standings, shown: int | None) -> Lines:
    records, best, refit = standings.records, standings.best, standings.refit
    facts = data_facts(refit.config, refit.data, refit.model.preprocessor.n_features) if refit else []
    work = (
        f": {standings.n_computed:,} computed, {standings.n_resumed:,} resumed, {seconds(standings.seconds['fit'])}"
        if standings.seconds
        else ""
    )
    facts += fact("Cells", count(len(records), "cell") + work)
    if unfinished := sum(record.status != "converged" for record in records):
        facts += fact("", f"{unfinished:,} did not converge or failed, and rank last", "bold red")
    if best:
        spread = f" ± {fixed(std)}" if (std := best.score(standings.metric, "cv_std")) is not None else ""
        facts += fact("Best", settings_text(best.settings), "bold")
        facts += fact(
            "", f"{score_title(standings)} {fixed(best.score(standings.metric, standings.rows))}{spread}"
        )
    if outer := standings.nested:
        figures = (fixed(found[standings.metric]) for found in (outer.metrics, outer.deviations))
        facts += fact(
            "Nested", " ± ".join(figures) + f" over {len(outer.scores)} outer folds, free of selection bias"
        )

    numbered = list(enumerate(records, 1))
    listed = numbered[: SHOWN_CELLS if shown is None else shown]
    note = f"first {len(listed)}; --show all lists every cell" if len(listed) < len(records) else ""
    leaders = list({_kernel_name(record): (rank, record) for rank, record in reversed(numbered)}.values())
    tested = {"test": refit.scores["test"]} if refit and "test" in refit.scores else {}
    return paragraphs(
        facts,
        [heading("Ranking", note), *_ranking(standings, listed)] if listed else [],
        [heading("Best of each kernel"), *_ranking(standings, sorted(leaders, key=lambda pair: pair[0]))]
        if len(leaders) > 1
        else [],
        _grid(standings),
        [heading("The best cell, refitted on all training rows"), *scores_view(tested)] if tested else [],
    )


def _kernel_name(record: Record) -> str:
    """The kernel without its numbers."""

    def outline(tree: Document) -> str:
        parts = tree.get("terms") or ([tree["kernel"]] if "kernel" in tree else [])
        return tree["type"] + (f"({', '.join(map(outline, parts))})" if parts else "")

    return outline(record.config["kernel"])


def _ranking(standings: Standings, listed: list[tuple[int, Record]]) -> Lines:
    paths = _paths([record for _, record in listed])
    troubled = any(record.status != "converged" for _, record in listed)
    header = ["rank", *(path.removeprefix("kernel.").removeprefix("model.") for path in paths)]
    header += [metric_title(standings.metric), "± std", *(["status"] if troubled else [])]

    def text(record: Record, path: str, longest: int) -> str:
        return shorten(setting_text(own_part(record.settings, path)), longest)

    for longest in (60, 40, 28, 18):
        rows = [
            [str(rank), *(text(record, path, longest) for path in paths)]
            + [fixed(record.score(standings.metric, part)) for part in (standings.rows, "cv_std")]
            + ([record.status] if troubled else [])
            for rank, record in listed
        ]
        if terminal.span_of(lines := table(header, rows)) <= terminal.width():
            break
    return lines


def _grid(standings: Standings) -> Lines:
    found = best_slice(standings)
    if found is None or len(found.paths) < 2:
        return []
    down, across = map(tick_texts, found.values)
    scores, strengths = found.scores, found.strengths(standings.metric)
    shares = np.nanmax(np.abs(scores)) <= 1 and standings.metric not in metrics.LOWER_IS_BETTER
    texts = [
        ["" if np.isnan(s) else f"{100 * s:.1f}" if shares else f"{s:.3g}" for s in row] for row in scores
    ]
    texts[found.best[0]][found.best[1]] = "*" + texts[found.best[0]][found.best[1]]
    width = 1 + max(len(text) for row in (*texts, across) for text in row)
    fitting = max(1, (terminal.width() - max(map(len, down)) - 1) // width)
    first = max(0, min(found.best[1] - fitting // 2, len(across) - fitting))
    columns = range(first, min(first + fitting, len(across)))
    rows: list[list[Cell]] = [
        [f"{name} ", *(terminal.shaded(texts[i][j], strengths[i, j], width) for j in columns)]
        for i, name in enumerate(down)
    ]
    title = metric_title(standings.metric) + (", %" if shares else "")
    note = f"{found.paths[0]} down, {found.paths[1]} across; * is the best"
    if standings.best and len({_kernel_name(record) for record in standings.records}) > 1:
        title += f" of {shorten(_kernel_name(standings.best), 16)}"
    return [
        heading(title[0].upper() + title[1:], note),
        *table(["", *(across[j] for j in columns)], rows, gap=0),
    ]
