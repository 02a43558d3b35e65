"""The result of `compare`, and of `report` over several data sets, as JSON, CSV and a table."""

from collections import Counter
from typing import Any

from kernelcli import __version__
from kernelcli.evaluation.metrics import merit
from kernelcli.evaluation.significance import LEAST_DATA_SETS, LEVEL
from kernelcli.output.documents.formats import Document, Rows
from kernelcli.output.documents.sweep import TIE_NOTE, mark_of, ranking_rows, sweep_document
from kernelcli.output.documents.typeset import Marked, TextTable
from kernelcli.output.naming import metric_title
from kernelcli.output.text import count, p_text, with_spread
from kernelcli.results.comparison import BASELINE, Comparison
from kernelcli.results.settings import as_tree, candidate_text
from kernelcli.results.table import Row

_CSV_COLUMNS = ("dataset", "method", "metric", "score", "score_std", "p_value", "tied_with_best", "status")


def compare_document(comparison: Comparison) -> Document:
    ranking = comparison.ranking
    ranked = list(comparison.mean_ranks)
    pairs = ranking.pairs.items() if ranking else []
    document: Document = {
        "version": __version__,
        "datasets": [
            {
                "name": name,
                "hash": next((one.file_hash for one in peers if one.file_hash), None),
                "metric": comparison.metric_of(name),
            }
            for name, peers in comparison.by_dataset.items()
        ],
        "results": [_result(row) for row in comparison.rows],
        "methods": [
            {"name": name, "mean_rank": comparison.mean_ranks.get(name)}
            for name in (*comparison.methods, BASELINE)
        ],
        "friedman_p": ranking and ranking.friedman_p,
        "pairs": [{"methods": [ranked[first], ranked[second]], "p_value": p} for (first, second), p in pairs],
        "n_computed": comparison.table.n_computed,
        "n_resumed": comparison.table.n_resumed,
        "seconds": {"fit": comparison.table.seconds.get("fit")},
    }
    if comparison.table.is_nested:
        return document
    # A table of trials also gets the keys that `report` prints for a single data set.
    return document | sweep_document(comparison.table, best=comparison.best)


def _result(row: Row) -> Document:
    return {
        "dataset": row.dataset,
        "method": row.method,
        "metric": row.metric or None,
        "score": row.score,
        "score_std": row.score_std,
        "folds": list(row.fold_scores.values()),
        "p_value": row.p_value,
        "best": row.is_best,
        "tied_with_best": row.tied_with_best,
        "status": row.status,
        "error": row.error,
        "params": [as_tree(settings) for settings in row.choices],
    }


def compare_rows(comparison: Comparison, spells_booleans: bool = True) -> Rows:
    """Return the CSV: a line for each method on each data set, or for each trial if the table is of trials."""
    if not comparison.table.is_nested:
        return ranking_rows(comparison.table)
    rows = [[result[column] for column in _CSV_COLUMNS] for result in map(_result, comparison.rows)]
    return [_CSV_COLUMNS, *(list(map(_plain, row)) if spells_booleans else row for row in rows)]


def _plain(value: object) -> object:
    """Spell a boolean as JSON does."""
    return str(value).lower() if isinstance(value, bool) else value


def compare_table(comparison: Comparison) -> TextTable:
    """Return a table with a line for each data set and a column for each method, and the notes below it."""
    metrics = {name: metric_title(comparison.metric_of(name) or "-") for name in comparison.by_dataset}
    known = {metric_title(metric) for name in comparison.by_dataset if (metric := comparison.metric_of(name))}
    is_mixed = len(known) > 1
    rows: list[list[str | Marked]] = [
        [name, *([metrics[name]] if is_mixed else []), *(_score_cell(row, peers) for row in peers)]
        for name, peers in comparison.by_dataset.items()
    ]
    lead = ["data set", "metric"] if is_mixed else ["data set"]
    if comparison.ranking:
        ranks = [comparison.mean_ranks.get(name) for name in comparison.methods]
        texts = ["-" if rank is None else f"{rank:.2f}" for rank in ranks]
        rows.append(["mean rank", *[""] * (len(lead) - 1), *texts, ""])
    title = "Scores" if len(known) != 1 else known.pop()
    notes = [f"{title[0].upper()}{title[1:]}: {_note_on_scores(comparison)}", *_notes(comparison)]
    return TextTable([*lead, *comparison.methods, BASELINE], rows, len(lead), notes)


def _score_cell(row: Row, peers: list[Row]) -> Marked:
    if row.score is None:
        return Marked("failed" if row.status == "failed" else "-")
    signs = ("" if row.status == "converged" else "†") + ("‡" if _is_untested(row, peers) else "")
    return Marked(with_spread(row.score, row.score_std) + signs, mark_of(row))


def _is_untested(row: Row, peers: list[Row]) -> bool:
    """Return whether a score was not tested although others on its data set were. It would look like a clear loss."""
    return row.score is not None and row.p_value is None and any(one.p_value for one in peers)


def _has_loose_tie(peers: list[Row]) -> bool:
    """Return whether a method ties with the best although it scores below one that does not."""
    tested = [(merit(one.metric, one.score), one.tied_with_best) for one in peers if one.score is not None]
    losses = [score for score, is_tied in tested if is_tied is False]
    return any(is_tied and score < max(losses, default=score) for score, is_tied in tested)


def _note_on_scores(comparison: Comparison) -> str:
    table = comparison.table
    if table.split != "cv":
        return f"on the {table.split} rows, as the mean over any seeds."
    sizes = {len(row.fold_scores) for row in comparison.rows if row.score is not None} - {0}
    folds = f"{sizes.pop()} " if len(sizes) == 1 else "the "
    return f"mean ± deviation over {folds}{'outer folds' if table.is_nested else 'folds'}."


def _notes(comparison: Comparison) -> list[str]:
    rows = comparison.rows
    notes = [f"{TIE_NOTE}, with Holm's correction."] if any(row.p_value is not None for row in rows) else []
    if any(map(_has_loose_tie, comparison.by_dataset.values())):
        notes.append("A poor score ties where its difference from the best varies too much over the folds.")
    if any(_is_untested(row, peers) for peers in comparison.by_dataset.values() for row in peers):
        notes.append("‡ Not tested, since it was not scored on the same folds as the best.")
    if any(row.score is not None and row.status != "converged" for row in rows):
        notes.append("† Some fits did not converge.")
    if any(row.status == "incomplete" and row.method != BASELINE for row in rows):
        notes.append(
            "A dash has folds still to be run." if comparison.table.is_nested else "A dash was not run."
        )
    if comparison.table.is_nested:
        notes += filter(None, map(_chosen_kernels, rows))
    if ranking := comparison.ranking:
        over = count(comparison.n_ranked, "data set")
        test = f"Friedman's test over {over} gives p {p_text(ranking.friedman_p, '= ')}"
        names = list(comparison.mean_ranks)
        differing = [
            f"{names[one]} and {names[other]}" for one, other in ranking.pairs if ranking.differ(one, other)
        ]
        verdict = (
            f"these differ by Wilcoxon's test: {'; '.join(differing)}"
            if differing
            else "no two methods are shown to differ"
        )
        if not differing and 2 ** (1 - comparison.n_ranked) * len(ranking.pairs) >= LEVEL:
            verdict = "so few cannot show which two methods differ"
        notes.append(f"{test}; {verdict}.")
    elif len(comparison.by_dataset) >= LEAST_DATA_SETS and len(comparison.methods) > 1:
        notes.append(f"Mean ranks need {LEAST_DATA_SETS} data sets on which every method has a score.")
    return notes


def _chosen_kernels(row: Row) -> str | None:
    """Return a sentence on the kernels that a method chose in its outer folds, if it chose any."""
    chosen = Counter(_choice_text(one) for one in row.choices if one.get("kernel"))
    told = "; ".join(f"{kernel} in {count(n_folds, 'fold')}" for kernel, n_folds in chosen.most_common())
    return f"On {row.dataset}, {row.method} chose {told}." if chosen else None


def _choice_text(settings: dict[str, Any]) -> str:
    """Return one fold's kernel as text, with the model and the log target if the search chose those too."""
    model = f"{settings['model.type']} with " if "model.type" in settings else ""
    target = " on the log target" if settings.get("dataset.target_transform") == "log" else ""
    return f"{model}{candidate_text(settings['kernel'])}{target}"
