"""What `sweep`, `compare` and `report` do with their result."""

from typing import Annotated

import yaml

from kernelcli.cli.job import Job, write_file
from kernelcli.cli.options import FILES, option
from kernelcli.config.paths import relative_to, with_paths
from kernelcli.errors import warn
from kernelcli.files import is_stream
from kernelcli.report.documents.compare import compare_document, compare_rows, compare_table
from kernelcli.report.documents.formats import Document
from kernelcli.report.documents.sweep import ranking_rows, sweep_document, sweep_table
from kernelcli.report.screens.compare import compare_screen
from kernelcli.report.screens.sweep import sweep_screen
from kernelcli.sweep.comparison.table import Comparison
from kernelcli.sweep.records import Record
from kernelcli.sweep.standings import Standings

BestConfig = Annotated[
    str | None, option("--out --save-config FILE", "Write the best cell's config as YAML.", FILES)
]


def present(
    job: Job,
    standings: Standings,
    out: str | None,
    plot: str | None,
    shown: int | None,
    config: Document | None = None,
) -> None:
    def draw(path: str) -> None:
        from kernelcli.report.plots.sweep import plot_sweep

        plot_sweep(standings, path)

    add_config(job, standings.best, out)
    if plot and standings.best:
        job.add_file(plot, lambda: draw(plot))
    elif plot:
        warn("no cell has a score, so there is nothing to plot")
    job.finish(
        lambda: sweep_document(standings, config),
        lambda: sweep_screen(standings, shown),
        lambda: ranking_rows([standings]),
        lambda: sweep_table(standings, shown),
    )


def present_comparison(job: Job, comparison: Comparison, plot: str | None) -> None:
    def draw(path: str) -> None:
        from kernelcli.report.plots.compare import plot_comparison

        plot_comparison(comparison, path)

    if plot and any(one.score is not None for row in comparison.rows.values() for one in row):
        job.add_file(plot, lambda: draw(plot))
    elif plot:
        warn("no method has a score, so there is nothing to plot")
    job.finish(
        lambda: compare_document(comparison),
        lambda: compare_screen(comparison),
        lambda: compare_rows(comparison),
        lambda: compare_table(comparison),
    )


def add_config(job: Job, best: Record | None, out: str | None) -> None:
    if out and best:
        if out.casefold().endswith((".csv", ".tsv")):
            warn(f"{out} gets the best config, as YAML; for the table of cells, use --format csv")
        tree = best.stamped_config()
        if not is_stream(out):  # Where a stream's text will be kept is unknown.
            tree = with_paths(tree, relative_to(out))
        job.add_file(out, lambda: write_file(out, [_as_yaml(tree)]))
    elif out:
        warn(f"no cell has a score, so {out} is not written")


def _as_yaml(tree: Document) -> str:
    return yaml.safe_dump(tree, sort_keys=False, allow_unicode=True, default_flow_style=None)
