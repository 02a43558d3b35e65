"""The function `report`."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable

from kernelcli.api.arguments import ALL, Count, File, count_or_all, file_path, required_path
from kernelcli.api.job import guard_files, running
from kernelcli.api.result import Result
from kernelcli.api.tables import finish_table
from kernelcli.datasets.spec import PATH_KEYS, paths_of
from kernelcli.running.journal.merging import merge_journals
from kernelcli.system.errors import InputError


def report(
    journals: File | Iterable[File],
    *more: File,
    metric: str | None = None,
    show: Count | None = None,
    out: File | None = None,
    plot: File | None = None,
) -> Result:
    """Merge journals and rank their trials, as `kernelcli report` does.

        kernelcli.report(["shard-1.jsonl", "shard-2.jsonl"]).to_frame()

    Runs that differ only in their seed are averaged. Runs on several data sets make a table, as from `compare`.

    Args:
        journals: A journal, a pattern such as `shard-*.jsonl`, or a list of them. More may follow as further
            arguments.
        metric: The score to rank by.
        show: How many trials the screen lists, or "all".
        out, plot: Files to write the best trial's config and the figure to.
    """
    with running() as job:
        given = (
            [*journals, *more]
            if isinstance(journals, Iterable) and not isinstance(journals, str)
            else [journals, *more]
        )
        paths = [path for one in given for path in _matches(required_path("journals", one))]
        if not paths:
            raise InputError("journals: give at least one journal")
        shown = count_or_all("--show", show)
        out, plot = file_path("--out", out), file_path("--plot", plot)
        table = merge_journals(paths, metric)
        blocks = [row.config.get("dataset", {}) for row in table.rows]
        data_files = {path for block in blocks for key in PATH_KEYS for path in paths_of(block.get(key))}
        guard_files({"--out": out, "--plot": plot}, *paths, *data_files)
        if out and table.is_nested:
            raise InputError(
                "--out: a comparison tunes anew in each fold, so it has no best config; use `sweep`"
            )
        if out and not table.is_ranked:
            raise InputError("--out: these trials were swept with --cv none, so none of them is best")
        if table.is_comparison and shown not in (None, ALL):
            raise InputError(
                "--show: these journals make a comparison, whose table is shown whole; leave it out"
            )
        return finish_table(job, "report", table, out=out, plot=plot, shown=shown)


def _matches(pattern: str) -> list[str]:
    """Return the files that a pattern matches, since Windows' shells leave that to the program. A name is itself."""
    if glob.escape(pattern) == pattern or os.path.exists(pattern):
        return [pattern]
    if paths := sorted(glob.glob(pattern)):
        return paths
    raise InputError(f"{pattern}: no file matches this pattern")
