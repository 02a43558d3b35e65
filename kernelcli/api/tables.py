"""Turns the results table of `sweep`, `compare` or `report` into a result, and writes the files that go with it."""

from __future__ import annotations

from functools import partial
from typing import Any

import yaml
from msgspec import structs

from kernelcli.api.job import Job
from kernelcli.api.result import Result
from kernelcli.api.views import Views
from kernelcli.config.paths import converted, relative_to, with_paths
from kernelcli.datasets.spec import PATH_KEYS, paths_of
from kernelcli.models import TrainedModel
from kernelcli.output.documents.compare import compare_document, compare_rows, compare_table
from kernelcli.output.documents.formats import Document
from kernelcli.output.documents.sweep import ranking_rows, sweep_document, sweep_table
from kernelcli.output.frames import Library, frame_of_rows
from kernelcli.output.plots import Figure, NothingToPlotError, is_page
from kernelcli.output.screens.compare import compare_screen
from kernelcli.output.screens.sweep import sweep_screen
from kernelcli.results.comparison import Comparison, compare_methods
from kernelcli.results.data_sets import distinct_names
from kernelcli.results.table import ResultsTable, Row
from kernelcli.system.errors import warn
from kernelcli.system.files import is_stream, write_file
from kernelcli.tuning.cells import Cells


def finish_table(
    job: Job,
    command: str,
    table: ResultsTable,
    *,
    out: str | None = None,
    plot: str | None = None,
    shown: int | None = None,
    config: Document | None = None,
    model: TrainedModel | str = "",
    cells: Cells | None = None,
) -> Result:
    """Return the table as a ranking or as a comparison, and write the best config to `out` and a figure to `plot`."""
    comparison = compare_methods(table) if table.is_comparison else None
    if out:
        _add_config(job, comparison.best if comparison else table.best, out)
    if plot and not is_page(plot) and (problem := _nothing_to_plot(table)):
        warn(problem)
        plot = None
    if comparison:
        views = Views(
            command=command,
            document=partial(compare_document, comparison),
            screen=partial(compare_screen, comparison),
            rows=partial(compare_rows, comparison),
            table=partial(compare_table, comparison),
            frame=partial(_comparison_frame, comparison),
            figure=partial(_figure, table, comparison),
            status=table.status,
        )
    else:
        named = _with_file_names(table)
        views = Views(
            command=command,
            document=partial(sweep_document, table, config),
            screen=partial(sweep_screen, named, shown),
            rows=partial(ranking_rows, table),
            table=partial(sweep_table, table, shown),
            figure=partial(_figure, named, None, cells),
            sliders=partial(_sliders, named, cells) if cells else None,
            status=table.status,
        )
    return job.finish(Result(views, model), plot)


def _with_file_names(table: ResultsTable) -> ResultsTable:
    """Return the table with each swept file by its name, since a figure would cut a whole path down to its folders."""
    keys = {"dataset", *(f"dataset.{key}" for key in PATH_KEYS)}
    files = {file for row in table.rows for key in keys for file in paths_of(row.settings.get(key))}
    if not files:
        return table
    names = dict(zip(files, distinct_names([{"train": file} for file in files]), strict=True))

    def renamed(row: Row) -> Row:
        short = {key: converted(row.settings[key], names.__getitem__) for key in keys & row.settings.keys()}
        return structs.replace(row, settings=row.settings | short)

    return structs.replace(table, rows=list(map(renamed, table.rows)))


def _comparison_frame(comparison: Comparison, library: Library | None) -> Any:
    return frame_of_rows(compare_rows(comparison, spells_booleans=False), library)


def _nothing_to_plot(table: ResultsTable) -> str | None:
    """Return the reason that the table has no figure, or None if it has one."""
    if any(row.score is not None for row in table.rows):
        return None
    return f"no {'method' if table.is_comparison else 'trial'} has a score, so there is nothing to plot"


def _figure(table: ResultsTable, comparison: Comparison | None, cells: Cells | None = None) -> Figure:
    from kernelcli.output.plots.compare import plot_comparison
    from kernelcli.output.plots.sweep import plot_sweep

    if problem := _nothing_to_plot(table):
        raise NothingToPlotError(problem)
    return plot_comparison(comparison) if comparison else plot_sweep(table, cells)


def _sliders(table: ResultsTable, cells: Cells) -> Any:
    from kernelcli.output.page.sweep import sweep_sliders

    return sweep_sliders(table, cells)


def _add_config(job: Job, best: Row | None, out: str) -> None:
    if best is None:
        warn(f"no trial has a score, so {out} is not written")
        return
    if out.casefold().endswith((".csv", ".tsv")):
        warn(f"{out} gets the best config, as YAML; for the table of trials, use --format csv")
    tree = best.stamped_config()
    if not is_stream(out):  # A stream has no folder for the paths to be relative to.
        tree = with_paths(tree, relative_to(out))
    text = yaml.safe_dump(tree, sort_keys=False, allow_unicode=True, default_flow_style=None)
    job.add_file(out, lambda file: write_file(file, [text]))
