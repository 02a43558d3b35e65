"""Reading several journals as one results table, which is what `report` does."""

import json
from collections.abc import Sequence

from msgspec import structs

from kernelcli.results.data_sets import grouped
from kernelcli.results.merging import table_of_outer_folds, table_of_runs
from kernelcli.results.outer_folds import latest_run, nested_score, outer_fold_of
from kernelcli.results.result import Result
from kernelcli.results.table import ResultsTable
from kernelcli.running.journal.file import read_lines
from kernelcli.running.journal.lines import Line, result_of
from kernelcli.running.shards import warn_of_missing_shards
from kernelcli.system.errors import InputError, warn
from kernelcli.system.wording import counted


def merge_journals(paths: Sequence[str], metric: str | None) -> ResultsTable:
    """Return the table of all that these journals hold, scored by `metric` if that is given."""
    lines = _with_fold_ids([line for path in paths for line in read_lines(path)])

    def results(*kinds: str) -> list[Result]:
        return [result_of(line) for line in lines if line.kind in kinds]

    runs = list(map(result_of, _latest([line for line in lines if line.kind in ("cell", "train")])))
    outer_folds = results("outer")
    compared = [result for result in outer_folds if not outer_fold_of(result).of_sweep]
    if not runs and not compared:
        raise InputError(f"{', '.join(paths)}: no finished trial can be read there")
    warn_of_missing_shards(results("cell", "outer"), trials=results("cell"))
    if not compared:
        nested = {result.key: result for result in results("nested")} | _nested_scores(outer_folds)
        return table_of_runs(runs, nested, metric, has_cells=any(line.kind == "cell" for line in lines))
    if runs:
        warn(f"left out {counted(len(runs), 'run')} of sweep or train, which are no part of the comparison")
    return table_of_outer_folds(compared, metric)


def _nested_scores(outer_folds: list[Result]) -> dict[str, Result]:
    """Return the nested score of each sweep whose outer folds are all there, by the sweep's key."""
    by_sweep = grouped(outer_folds, lambda result: outer_fold_of(result).method)
    scores = {key: nested_score(latest_run(results)) for key, results in by_sweep.items()}
    return {key: score for key, score in scores.items() if score.metrics}


def _with_fold_ids(lines: list[Line]) -> list[Line]:
    """Give the lines that store no fold ids those of any line with the same folds, so that their scores pair up."""
    known = {
        (line.dealing, position): fold_id
        for line in lines
        for position, fold_id in zip(line.fold_positions, line.fold_ids, strict=False)
    }

    def completed(line: Line) -> Line:
        folds = [(line.dealing, position) for position in line.fold_positions]
        if line.fold_ids or not all(fold in known for fold in folds):
            return line
        return structs.replace(line, fold_ids=[known[fold] for fold in folds])

    return list(map(completed, lines))


def _latest(lines: list[Line]) -> list[Line]:
    """Return the last line of each run.

    A key leaves out the test rows, so `train` runs with one key and different test rows are different runs.
    """
    runs = [(line.key, _test_source(line)) for line in lines]
    # A line with no hash of its test rows stands for the same run as a line that has one.
    hashes = {run: line.test_data for run, line in zip(runs, lines, strict=True) if line.test_data}
    tested = {(line.key, line.status) for line in lines if line.metrics.get("test")}
    latest = {}
    for run, line in zip(runs, lines, strict=True):
        # A trial adds nothing to a `train` run with the same key that has test scores too.
        if line.kind == "train" or (line.key, line.status) not in tested:
            latest[run, line.test_data or hashes.get(run)] = line
    return list(latest.values())


def _test_source(line: Line) -> str | None:
    """Return the test file that a `train` run scored and the keys that it was read with, as one text."""
    data = line.config["dataset"]
    if line.kind != "train" or "test" not in data:
        return None
    return json.dumps({key: value for key, value in data.items() if key not in ("train", "labels", "x", "y")})
