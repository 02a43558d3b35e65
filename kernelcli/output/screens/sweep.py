"""The result of `sweep` and of `report` as a screen."""

from typing import Any

import numpy as np

from kernelcli.evaluation import metrics
from kernelcli.output.documents.sweep import (
    UNRANKED_NOTE,
    axis_title,
    is_by_kernel,
    mark_of,
    shown_rows,
    swept_paths,
)
from kernelcli.output.naming import metric_title
from kernelcli.output.score_grid import score_grid, score_title, tick_texts
from kernelcli.output.screens import terminal
from kernelcli.output.screens.headline import headline, train_headline
from kernelcli.output.screens.learned import learned_screen
from kernelcli.output.screens.scores import scores_screen
from kernelcli.output.screens.settings import choice_lines, data_lines
from kernelcli.output.screens.terminal import Cell, Lines, fact, heading, paragraphs, table
from kernelcli.output.text import count, number_column, p_text, score_column, seconds
from kernelcli.results.settings import axis_text, settings_text
from kernelcli.results.table import ResultsTable, Row
from kernelcli.system.arrays import Floats

_SIGNS = {"best": "*", "tie": "=", None: ""}
_SHORT_TITLES = {"model.type": "model", "dataset.target_transform": "target"}


def sweep_screen(results: ResultsTable, shown: int | None) -> Lines:
    """Return the screen of a ranking. It lists `shown` trials, or by default a few."""
    blocks = [_summary(results)]
    by_kernel = is_by_kernel(results, shown)
    listed = shown_rows(results, shown)
    if listed and (shown or not _is_lone_finalist(results)):
        which = "each kernel's best" if by_kernel else f"first {len(listed)}"
        note = f"{which}; --show all lists every trial" if len(listed) < len(results.rows) else ""
        blocks.append(
            [heading("Ranking" if results.is_ranked else "Trials", note), *_ranking(results, listed)]
        )
    leaders = results.best_of_each_kernel
    if results.is_ranked and len(leaders) > 1 and not by_kernel and list(leaders.values()) != listed:
        blocks.append([heading("Best of each kernel"), *_ranking(results, list(leaders.values()))])
    if results.refit:
        blocks.append(learned_screen(results.refit.prepared.learning))
    blocks.append(_heat_map(results, kernel_names=list(leaders)))
    if results.refit and "test" in results.refit.scores:
        baseline = {part: scores for part, scores in results.refit.metrics.items() if part == "baseline_test"}
        scores = scores_screen({"test": results.refit.scores["test"]}, baseline)
        blocks.append([heading("The best trial, refitted on all training rows"), *scores])
    return paragraphs(*blocks, _headline(results))


def _is_lone_finalist(results: ResultsTable) -> bool:
    """Return whether a kernel search scored only one trial, which the summary then describes in full."""
    return len(results.rows) == 1 and results.best is not None and results.best.is_from_auto


def _headline(results: ResultsTable) -> Lines:
    """Return the least biased score that there is: on test rows, on outer folds, or else the best trial's own."""
    best = results.best
    if best is None or best.split == "train":
        return []
    if results.refit and "test" in results.refit.scores:
        return train_headline(results.refit)
    baseline = best.metrics.get(f"baseline_{best.split}", {})
    if nested := results.nested:
        where = f"over {len(nested.parts)} outer folds"
        return headline(best.metric, nested.metrics["cv"], nested.score_std, baseline, where)
    where = "on its folds" if best.split == "cv" else "on test rows"
    return headline(best.metric, best.metrics[best.split], best.score_std, baseline, where, "Top trial")


def _summary(results: ResultsTable) -> Lines:
    refit = results.refit
    lines = data_lines(refit.config, refit.data, refit.model.preprocessor) if refit else []
    lines += choice_lines(refit.config.choices) if refit else []
    trials = count(len(results.rows), "trial")
    if results.seconds:
        time = seconds(results.seconds["fit"])
        trials += f": {results.n_computed:,} computed, {results.n_resumed:,} resumed, {time}"
    lines += fact("Trials", trials)
    if _is_lone_finalist(results):
        lines += fact("", "the search cross-validated only its most promising kernel")
    if unfinished := sum(row.status != "converged" for row in results.rows):
        place = ", and rank last" if results.is_ranked else ""
        lines += fact("", f"{unfinished:,} did not converge or failed{place}", "bold red")
    if not results.is_ranked:
        lines += fact("Scores", f"on the rows that each trial was fitted on; {UNRANKED_NOTE}")
    if best := results.best:
        score, deviation, baseline = score_column([best.score, best.score_std, best.baseline])
        if best.score_std is not None:
            score += f" ± {deviation}"
        lines += fact("Best", settings_text(best.settings), "bold")
        if len(best.seeds) > 1:
            score += f", the mean of {len(best.seeds):,} seeds"
        lines += fact("", f"{score_title(results)} {score}")
        if best.is_from_auto and any(_scores_higher(row, best) for row in results.rows[1:2]):
            lines += fact("", "preferred as the plainer kernel, since its score is very close to the top one")
        lines += _ties(results)
        if best.baseline is not None:
            lines += fact("Baseline", f"{baseline}, from one answer for every row")
    if nested := results.nested:
        score = " ± ".join(score_column([nested.score, nested.score_std]))
        lines += fact("Nested", f"{score} over {len(nested.parts)} outer folds, free of selection bias")
    return lines


def _scores_higher(row: Row, other: Row) -> bool:
    if row.score is None or other.score is None or row.status != other.status:
        return False
    return metrics.merit(row.metric, row.score) > metrics.merit(row.metric, other.score)


def _ties(results: ResultsTable) -> Lines:
    if results.n_tied is None:
        return []
    if not results.n_tied:
        return fact("Ties", "none: it leads every other trial by more than chance")
    return fact("Ties", f"these folds cannot tell it from {count(results.n_tied, 'other trial')}, marked =")


def _ranking(results: ResultsTable, rows: list[Row]) -> Lines:
    """Return these rows as a table, with long settings shortened until it fits the terminal."""
    paths = swept_paths(rows)
    if all(row.is_from_auto for row in rows):
        return _ranking_of_auto(results, rows, [path for path in paths if path != "kernel"])
    extras: dict[str, list[str]] = {}
    if results.n_tied is not None:
        extras["p"] = [p_text(row.p_value) if row.rank > 1 else "" for row in rows]
        extras[""] = [_SIGNS[mark_of(row)] for row in rows]
    if any(row.status != "converged" for row in rows):
        extras["status"] = [row.status for row in rows]
    scores, deviations = _score_columns(rows)
    before, after = {}, {score_title(results): scores}
    if results.is_ranked:
        before = {"rank": [str(row.rank) for row in rows]}
        after = {metric_title(results.metric): scores, "± std": deviations}
    after |= extras
    header = [*before, *map(axis_title, paths), *after]
    for longest in (60, 40, 28, 18):
        settings = ([terminal.to_fit(text, longest) for text in _axis_column(rows, path)] for path in paths)
        lines = table(header, zip(*before.values(), *settings, *after.values(), strict=True))
        if terminal.fits(lines):
            break
    return lines


def _score_columns(rows: list[Row]) -> tuple[list[str], list[str]]:
    """Return the scores and their deviations as text, in one format."""
    texts = score_column([*(row.score for row in rows), *(row.score_std for row in rows)])
    return texts[: len(rows)], texts[len(rows) :]


def _axis_column(rows: list[Row], path: str) -> list[str]:
    """Return the values of one swept path as text, with all its numbers in one format."""
    values: list[Any] = [row.settings.get(path) for row in rows]
    # A seed may have more digits than a float keeps.
    if not any(isinstance(value, float) for value in values):
        return [axis_text(row.settings, path) for row in rows]
    numbers = [value for value in values if type(value) in (int, float)]
    texts = dict(zip(numbers, number_column(numbers, of_each=True), strict=True))
    return [
        texts[value] if type(value) in (int, float) else axis_text(row.settings, path)
        for row, value in zip(rows, values, strict=True)
    ]


def _ranking_of_auto(results: ResultsTable, rows: list[Row], paths: list[str]) -> Lines:
    """Return these rows as a table whose last column is the kernel, where a long one can wrap."""
    varied = [path for path in paths if len({axis_text(row.settings, path) for row in results.rows}) > 1]
    header = [
        "rank",
        metric_title(results.metric),
        "± std",
        "",
        *(_SHORT_TITLES.get(path, path.partition(".")[2]) for path in varied),
    ]
    ranks = [str(row.rank) for row in rows]
    marks = [_SIGNS[mark_of(row)] if row.status == "converged" else row.status for row in rows]
    settings = (_axis_column(rows, path) for path in varied)
    figures = list(zip(ranks, *_score_columns(rows), marks, *settings, strict=True))
    room = max(terminal.width() - terminal.width_of(table(header, figures)) - 2, 20)
    lines = []
    for row, own in zip(rows, figures, strict=True):
        first, *rest = terminal.wrapped(axis_text(row.settings, "kernel"), room)
        lines += [[*own, first], *([*[""] * len(own), piece] for piece in rest)]
    return table([*header, "kernel"], lines, left=[len(header)])


def _heat_map(results: ResultsTable, kernel_names: list[str]) -> Lines:
    """Return the scores over two axes as a shaded table. `kernel_names` starts with the best trial's kernel."""
    grid = score_grid(results)
    if grid is None or len(grid.paths) < 2:
        return []
    lower_is_better = results.metric in metrics.LOWER_IS_BETTER
    strengths = _by_rank(-grid.scores if lower_is_better else grid.scores)
    in_percent = np.nanmax(np.abs(grid.scores)) <= 1 and not lower_is_better
    texts = _score_texts(grid.scores, in_percent)
    best_row, best_column = grid.best or (0, 0)
    if grid.best:
        texts[best_row][best_column] = "*" + texts[best_row][best_column]

    down, across = (tick_texts(values, terminal.to_fit) for values in grid.values)
    width = 1 + max(len(text) for row in (*texts, across) for text in row)
    fitting = max(1, (terminal.width() - max(map(len, down)) - 1) // width)
    first = max(0, min(best_column - fitting // 2, len(across) - fitting))  # Centred on the best trial.
    columns = range(first, min(first + fitting, len(across)))
    rows: list[list[Cell]] = [
        [f"{name} ", *(terminal.shaded(texts[i][j], strengths[i, j], width) for j in columns)]
        for i, name in enumerate(down)
    ]
    title = (metric_title(results.metric) if results.is_ranked else score_title(results)) + (
        ", %" if in_percent else ""
    )
    if len(kernel_names) > 1:
        title += f" of {terminal.to_fit(kernel_names[0], 16)}"
    note = f"{grid.paths[0]} down, {grid.paths[1]} across"
    if grid.best:
        note += "; * is the best"
    elif grid.held:
        note += f", at {settings_text(grid.held)}"
    header = ["", *(across[j] for j in columns)]
    return [heading(title[0].upper() + title[1:], note), *table(header, rows, gap=0)]


def _score_texts(scores: Floats, in_percent: bool) -> list[list[str]]:
    known = scores[~np.isnan(scores)].tolist()
    texts = [f"{100 * score:.1f}" for score in known] if in_percent else number_column(known, 3, of_each=True)
    by_score = dict(zip(known, texts, strict=True))
    return [[by_score.get(score, "") for score in row] for row in scores.tolist()]


def _by_rank(merit: Floats) -> Floats:
    """Return shades from 0 to 1 by rank, since a few bad trials would flatten a scale by value."""
    levels = np.unique(merit[~np.isnan(merit)])
    ranks = np.searchsorted(levels, merit) / max(len(levels) - 1, 1)
    return np.where(np.isnan(merit), np.nan, ranks**2)
