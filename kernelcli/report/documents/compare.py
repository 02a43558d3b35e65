"""The result of `compare`, and of `report` over several data sets, as JSON, CSV and a table."""

from collections import Counter

from kernelcli import __version__
from kernelcli.metrics import merit
from kernelcli.report.documents.formats import Document, Rows
from kernelcli.report.documents.sweep import TIE_NOTE, cell_documents, ranking_rows, sweep_document
from kernelcli.report.documents.typeset import Mark, Marked, ResultTable
from kernelcli.report.naming import metric_title
from kernelcli.report.text import count, p_text, with_spread
from kernelcli.significance import LEAST_DATA_SETS, LEVEL
from kernelcli.sweep.comparison.entrants import BASELINE
from kernelcli.sweep.comparison.table import Comparison, Entry
from kernelcli.sweep.settings import as_tree, candidate_text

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
                "hash": next((one.hash for one in row if one.hash), None),
                "metric": comparison.metric_of(name),
            }
            for name, row in comparison.rows.items()
        ],
        "results": [_result(entry) for entry in comparison.entries],
        "methods": [
            {"name": name, "mean_rank": comparison.mean_ranks.get(name)}
            for name in (*comparison.methods, BASELINE)
        ],
        "friedman_p": ranking and ranking.friedman_p,
        "pairs": [{"methods": [ranked[first], ranked[second]], "p_value": p} for (first, second), p in pairs],
        "n_computed": comparison.n_computed,
        "n_resumed": comparison.n_resumed,
        "seconds": {"fit": comparison.seconds},
    }
    return document | _as_a_ranking(comparison) if comparison.standings else document


def _result(entry: Entry) -> Document:
    return {
        "dataset": entry.dataset,
        "method": entry.method,
        "metric": entry.metric,
        "score": entry.score,
        "score_std": entry.score_std,
        "folds": list(entry.folds.values()),
        "p_value": entry.p_value,
        "best": entry.is_best,
        "tied_with_best": entry.tied_with_best,
        "status": entry.status,
        "error": entry.error,
        "params": [as_tree(settings) for settings in entry.choices],
    }


def _as_a_ranking(comparison: Comparison) -> Document:
    """The keys that `report` has for one data set. `best` is a run of the method with the best mean rank."""
    each = comparison.standings
    home = next((one for one in each.values() if comparison.best in one.records), next(iter(each.values())))
    document = sweep_document(home, best=comparison.best)
    document["cells"] = [
        {"dataset": name, **cell} for name, standings in each.items() for cell in cell_documents(standings)
    ]
    seconds = sum(record.seconds for standings in each.values() for record in standings.records)
    return document | {"n_resumed": comparison.n_resumed, "seconds": {"fit": seconds}}


def compare_rows(comparison: Comparison) -> Rows:
    if comparison.standings:
        return ranking_rows(list(comparison.standings.values()))
    results = map(_result, comparison.entries)
    return [_CSV_COLUMNS, *([_plain(result[column]) for column in _CSV_COLUMNS] for result in results)]


def _plain(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


def compare_table(comparison: Comparison) -> ResultTable:
    metrics = {name: metric_title(comparison.metric_of(name) or "-") for name in comparison.rows}
    known = {metric_title(metric) for name in comparison.rows if (metric := comparison.metric_of(name))}
    is_mixed = len(known) > 1
    rows: list[list[str | Marked]] = [
        [name, *([metrics[name]] if is_mixed else []), *(_score_cell(entry, row) for entry in row)]
        for name, row in comparison.rows.items()
    ]
    lead = ["data set", "metric"] if is_mixed else ["data set"]
    if comparison.ranking:
        ranks = [comparison.mean_ranks.get(name) for name in comparison.methods]
        texts = ["-" if rank is None else f"{rank:.2f}" for rank in ranks]
        rows.append(["mean rank", *[""] * (len(lead) - 1), *texts, ""])
    title = "Scores" if len(known) != 1 else known.pop()
    notes = [f"{title[0].upper()}{title[1:]}: {_method_note(comparison)}", *_notes(comparison)]
    return ResultTable([*lead, *comparison.methods, BASELINE], rows, len(lead), notes)


def _score_cell(entry: Entry, row: list[Entry]) -> Marked:
    if entry.score is None:
        return Marked("failed" if entry.status == "failed" else "-")
    mark: Mark | None = "best" if entry.is_best else "tie" if entry.tied_with_best else None
    signs = ("" if entry.status == "converged" else "†") + ("‡" if _is_untested(entry, row) else "")
    return Marked(with_spread(entry.score, entry.score_std) + signs, mark)


def _is_untested(entry: Entry, row: list[Entry]) -> bool:
    """In a row that has tests, where it would otherwise look like a clear loss."""
    return entry.score is not None and entry.p_value is None and any(one.p_value for one in row)


def _has_loose_tie(row: list[Entry]) -> bool:
    """Whether an entry ties with the best although it scores below one that does not."""
    tested = [(merit(str(one.metric), one.score), one.tied_with_best) for one in row if one.score is not None]
    losses = [score for score, is_tied in tested if is_tied is False]
    return any(is_tied and score < max(losses, default=score) for score, is_tied in tested)


def _method_note(comparison: Comparison) -> str:
    splits = {standings.split for standings in comparison.standings.values()}
    if splits and splits != {"cv"}:
        return f"on the {splits.pop()} rows, as the mean over any seeds."
    sizes = {len(entry.folds) for entry in comparison.entries if entry.score is not None} - {0}
    folds = f"{sizes.pop()} " if len(sizes) == 1 else "the "
    return f"mean ± deviation over {folds}{'folds' if splits else 'outer folds'}."


def _notes(comparison: Comparison) -> list[str]:
    entries = comparison.entries
    notes = (
        [f"{TIE_NOTE}, with Holm's correction."]
        if any(entry.p_value is not None for entry in entries)
        else []
    )
    if any(map(_has_loose_tie, comparison.rows.values())):
        notes.append(
            "A poor score ties where its gap to the best varies too much over the folds to be sure of."
        )
    if any(_is_untested(entry, row) for row in comparison.rows.values() for entry in row):
        notes.append("‡ Not tested, since it was not scored on the same folds as the best.")
    if any(entry.score is not None and entry.status != "converged" for entry in entries):
        notes.append("† Some fits did not converge.")
    if any(entry.status == "incomplete" and entry.method != BASELINE for entry in entries):
        notes.append("A dash was not run." if comparison.standings else "A dash has folds still to be run.")
    if not comparison.standings:
        notes += filter(None, map(_chosen_kernels, entries))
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
    elif len(comparison.rows) >= LEAST_DATA_SETS and len(comparison.methods) > 1:
        notes.append(f"Mean ranks need {LEAST_DATA_SETS} data sets on which every method has a score.")
    return notes


def _chosen_kernels(entry: Entry) -> str | None:
    """For a method that chose its kernel in each outer fold."""
    chosen = Counter(candidate_text(one["kernel"]) for one in entry.choices if one.get("kernel"))
    told = "; ".join(f"{kernel} in {count(n_folds, 'fold')}" for kernel, n_folds in chosen.most_common())
    return f"On {entry.dataset}, {entry.method} chose {told}." if chosen else None
