"""The result of `sweep` and of `report` as a screen."""

from typing import Any

import numpy as np

from kernelcli import metrics
from kernelcli.arrays import Floats
from kernelcli.experiment.training import TrainingRun
from kernelcli.report.documents.sweep import axis_title, is_by_kernel, mark_of, shown_ranks, swept_paths
from kernelcli.report.naming import metric_title
from kernelcli.report.score_grid import score_grid, score_title, tick_texts
from kernelcli.report.screens import terminal
from kernelcli.report.screens.headline import headline, train_headline
from kernelcli.report.screens.learned import learned_screen
from kernelcli.report.screens.scores import scores_screen
from kernelcli.report.screens.settings import choice_lines, data_lines
from kernelcli.report.screens.terminal import Cell, Lines, fact, heading, paragraphs, table
from kernelcli.report.text import count, number_column, p_text, score_column, seconds
from kernelcli.sweep.records import Record
from kernelcli.sweep.settings import axis_text, settings_text
from kernelcli.sweep.standings import Standings

_SIGNS = {"best": "*", "tie": "=", None: ""}


def sweep_screen(standings: Standings, shown: int | None) -> Lines:
    blocks = [_summary(standings)]
    by_kernel = is_by_kernel(standings, shown)
    if listed := shown_ranks(standings, shown):
        which = "each kernel's best" if by_kernel else f"first {len(listed)}"
        note = f"{which}; --show all lists every cell" if len(listed) < len(standings.records) else ""
        blocks.append([heading("Ranking", note), *_ranking(standings, listed)])
    leaders = standings.kernel_leaders
    if len(leaders) > 1 and not by_kernel and list(leaders.values()) != listed:
        blocks.append([heading("Best of each kernel"), *_ranking(standings, list(leaders.values()))])
    if standings.refit:
        blocks.append(learned_screen(standings.refit.prepared.learning))
    blocks.append(_heat_map(standings, kernel_names=list(leaders)))
    if standings.refit and "test" in standings.refit.scores:
        scores = scores_screen({"test": standings.refit.scores["test"]}, _test_baseline(standings.refit))
        blocks.append([heading("The best cell, refitted on all training rows"), *scores])
    return paragraphs(*blocks, _headline(standings))


def _headline(standings: Standings) -> Lines:
    """The least biased score that there is: on test rows, on outer folds, or else the best cell's own."""
    best = standings.best
    if best is None or standings.split == "train":
        return []
    if standings.refit and "test" in standings.refit.scores:
        return train_headline(standings.refit)
    metric = standings.metric
    baseline = best.metrics.get(f"baseline_{standings.split}", {})
    if outer := standings.nested:
        rows = f"over {len(outer.scores)} outer folds"
        return headline(metric, outer.metrics, outer.deviations.get(metric), baseline, rows)
    rows = "on its folds" if standings.split == "cv" else "on test rows"
    return headline(
        metric, best.metrics[standings.split], standings.score_std(best), baseline, rows, "Best cell"
    )


def _test_baseline(refit: TrainingRun) -> dict[str, metrics.Metrics]:
    return {part: scores for part, scores in refit.metrics.items() if part == "baseline_test"}


def _summary(standings: Standings) -> Lines:
    metric = standings.metric
    refit = standings.refit
    lines = data_lines(refit.config, refit.data, refit.model.preprocessor.n_features) if refit else []
    lines += choice_lines(refit.config.choices) if refit else []
    cells = count(len(standings.records), "cell")
    if standings.seconds:
        time = seconds(standings.seconds["fit"])
        cells += f": {standings.n_computed:,} computed, {standings.n_resumed:,} resumed, {time}"
    lines += fact("Cells", cells)
    if unfinished := sum(record.status != "converged" for record in standings.records):
        lines += fact("", f"{unfinished:,} did not converge or failed, and rank last", "bold red")
    if best := standings.best:
        figures = [standings.score(best), standings.score_std(best), standings.baseline(best)]
        score, deviation, baseline = score_column(figures)
        if standings.score_std(best) is not None:
            score += f" ± {deviation}"
        lines += fact("Best", settings_text(best.settings), "bold")
        if len(best.seeds) > 1:
            score += f", the mean of {len(best.seeds):,} seeds"
        lines += fact("", f"{score_title(standings)} {score}")
        if best.searched and len(standings.records) > 1 and standings.is_ahead(standings.records[1], best):
            lines += fact("", "preferred as the plainer kernel, within one standard error of the top score")
        lines += _ties(standings)
        if standings.baseline(best) is not None:
            lines += fact("Baseline", f"{baseline}, from one answer for every row")
    if outer := standings.nested:
        score = " ± ".join(score_column([outer.metrics.get(metric), outer.deviations.get(metric)]))
        lines += fact("Nested", f"{score} over {len(outer.scores)} outer folds, free of selection bias")
    return lines


def _ties(standings: Standings) -> Lines:
    if standings.n_tied is None:
        return []
    if not standings.n_tied:
        return fact("Ties", "none: it leads every other cell by more than chance")
    others = count(standings.n_tied, "other cell")
    return fact("Ties", f"these folds cannot tell it from {others}, marked =")


def _ranking(standings: Standings, ranks: list[int]) -> Lines:
    records = [standings.records[rank - 1] for rank in ranks]
    paths = swept_paths(records)
    if all(record.searched for record in records):
        return _searched_ranking(standings, ranks, [path for path in paths if path != "kernel"])
    header = ["rank", *map(axis_title, paths)]
    header += [metric_title(standings.metric), "± std"]
    extras: dict[str, list[str]] = {}
    if standings.n_tied is not None:
        extras["p"] = [p_text(standings.p_values[rank - 1]) if rank > 1 else "" for rank in ranks]
        extras[""] = [_SIGNS[mark_of(standings, rank)] for rank in ranks]
    if any(record.status != "converged" for record in records):
        extras["status"] = [record.status for record in records]
    header += extras
    for longest in (60, 40, 28, 18):
        settings = (
            [terminal.to_fit(text, longest) for text in _axis_column(records, path)] for path in paths
        )
        rows = zip(
            map(str, ranks), *settings, *_score_columns(standings, records), *extras.values(), strict=True
        )
        if terminal.fits(lines := table(header, rows)):
            break
    return lines


def _score_columns(standings: Standings, records: list[Record]) -> tuple[list[str], list[str]]:
    """The scores and their deviations, which share a format."""
    texts = score_column([*map(standings.score, records), *map(standings.score_std, records)])
    return texts[: len(records)], texts[len(records) :]


def _axis_column(records: list[Record], path: str) -> list[str]:
    """The values of one swept path. Its numbers share a format."""
    values: list[Any] = [record.settings.get(path) for record in records]
    # A seed may have more digits than a float keeps.
    if not any(isinstance(value, float) for value in values):
        return [axis_text(record.settings, path) for record in records]
    numbers = [value for value in values if type(value) in (int, float)]
    texts = dict(zip(numbers, number_column(numbers, of_each=True), strict=True))
    return [
        texts[value] if type(value) in (int, float) else axis_text(record.settings, path)
        for record, value in zip(records, values, strict=True)
    ]


def _searched_ranking(standings: Standings, ranks: list[int], paths: list[str]) -> Lines:
    """The kernel comes last, where a long one pushes no figure aside. A terminal wraps it under itself."""
    varied = [path for path in paths if len({axis_text(one.settings, path) for one in standings.records}) > 1]
    header = [
        "rank",
        metric_title(standings.metric),
        "± std",
        "",
        *(path.partition(".")[2] for path in varied),
    ]
    records = [standings.records[rank - 1] for rank in ranks]
    marks = [
        _SIGNS[mark_of(standings, rank)] if record.status == "converged" else record.status
        for rank, record in zip(ranks, records, strict=True)
    ]
    settings = (_axis_column(records, path) for path in varied)
    rows = list(zip(map(str, ranks), *_score_columns(standings, records), marks, *settings, strict=True))
    room = max(terminal.width() - terminal.width_of(table(header, rows)) - 2, 20)
    lines = []
    for rank, row in zip(ranks, rows, strict=True):
        first, *rest = terminal.wrapped(axis_text(standings.records[rank - 1].settings, "kernel"), room)
        lines += [[*row, first], *([*[""] * len(row), piece] for piece in rest)]
    return table([*header, "kernel"], lines, left=[len(header)])


def _heat_map(standings: Standings, kernel_names: list[str]) -> Lines:
    """`kernel_names` starts with that of the best cell."""
    grid = score_grid(standings)
    if grid is None or len(grid.paths) < 2:
        return []
    lower_is_better = standings.metric in metrics.LOWER_IS_BETTER
    strengths = _by_rank(-grid.scores if lower_is_better else grid.scores)
    in_percent = np.nanmax(np.abs(grid.scores)) <= 1 and not lower_is_better
    texts = _score_texts(grid.scores, in_percent)
    best_row, best_column = grid.best
    texts[best_row][best_column] = "*" + texts[best_row][best_column]

    down, across = (tick_texts(values, terminal.to_fit) for values in grid.values)
    width = 1 + max(len(text) for row in (*texts, across) for text in row)
    fitting = max(1, (terminal.width() - max(map(len, down)) - 1) // width)
    first = max(0, min(best_column - fitting // 2, len(across) - fitting))  # Centred on the best cell.
    columns = range(first, min(first + fitting, len(across)))
    rows: list[list[Cell]] = [
        [f"{name} ", *(terminal.shaded(texts[i][j], strengths[i, j], width) for j in columns)]
        for i, name in enumerate(down)
    ]
    title = metric_title(standings.metric) + (", %" if in_percent else "")
    if len(kernel_names) > 1:
        title += f" of {terminal.to_fit(kernel_names[0], 16)}"
    note = f"{grid.paths[0]} down, {grid.paths[1]} across; * is the best"
    header = ["", *(across[j] for j in columns)]
    return [heading(title[0].upper() + title[1:], note), *table(header, rows, gap=0)]


def _score_texts(scores: Floats, in_percent: bool) -> list[list[str]]:
    known = scores[~np.isnan(scores)].tolist()
    texts = [f"{100 * score:.1f}" for score in known] if in_percent else number_column(known, 3, of_each=True)
    by_score = dict(zip(known, texts, strict=True))
    return [[by_score.get(score, "") for score in row] for row in scores.tolist()]


def _by_rank(merit: Floats) -> Floats:
    """Shading from 0 to 1 by rank, since a few bad cells would flatten a scale by value."""
    levels = np.unique(merit[~np.isnan(merit)])
    ranks = np.searchsorted(levels, merit) / max(len(levels) - 1, 1)
    return np.where(np.isnan(merit), np.nan, ranks**2)
