from collections.abc import Sequence
from typing import Annotated

from kernelcli.cli import options
from kernelcli.cli.job import exit_unless_converged, guard_files, running
from kernelcli.cli.options import OutputFlags, argument, how_many, option
from kernelcli.cli.standings import BestConfig, present
from kernelcli.sweep.merging import merge


def report(
    *,
    journals: Annotated[Sequence[str], argument("JOURNAL...", nargs=-1, required=True)],
    metric: Annotated[str | None, option("--metric", "NAME", "Rank by this one.")] = None,
    out: BestConfig = None,
    plot: options.Plot = None,
    show: options.Show = None,
    output: OutputFlags,
) -> None:
    """Merge journals, and rank their cells.

    \b
    Example: kernelcli report shard-*.jsonl --out best.yaml
    """
    with running(output) as job:
        standings = merge(journals, metric)
        data = (value for record in standings.records for value in record.config.get("dataset", {}).values())
        guard_files(
            {"--out": out, "--plot": plot}, *journals, *{value for value in data if isinstance(value, str)}
        )
        present(job, standings, out, plot, how_many("--show", show))
    exit_unless_converged(standings.status)
