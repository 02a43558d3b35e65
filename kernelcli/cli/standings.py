"""What `sweep` and `report` both do with their result."""

from typing import Annotated

import yaml

from kernelcli.cli.job import Job, write_file
from kernelcli.cli.options import FILES, option
from kernelcli.errors import warn
from kernelcli.report.documents.formats import Document
from kernelcli.report.documents.sweep import sweep_document, sweep_rows
from kernelcli.report.screens.sweep import sweep_screen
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
    if out and standings.best:
        best = standings.best.config
        write_file(out, [yaml.safe_dump(best, sort_keys=False, allow_unicode=True, default_flow_style=None)])
    elif out:
        warn(f"no cell has a score, so {out} is not written")
    if plot:
        from kernelcli.report.plots.sweep import plot_sweep

        plot_sweep(standings, plot)
    job.show(
        lambda: sweep_document(standings, config),
        lambda: sweep_screen(standings, shown),
        lambda: sweep_rows(standings),
    )
