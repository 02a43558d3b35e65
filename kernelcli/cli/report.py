from typing import Annotated

from kernelcli.cli import options
from kernelcli.cli.flags import OutputFlags
from kernelcli.cli.job import exit_unless_converged, guard_files, running
from kernelcli.cli.options import argument, how_many, option
from kernelcli.cli.standings import BestConfig, present
from kernelcli.datasets.spec import PATH_KEYS, paths_of
from kernelcli.sweep.merging import merge


def report(
    *,
    journals: Annotated[list[str], argument("JOURNAL...")],
    metric: Annotated[str | None, option("--metric NAME", "Rank by this one.")] = None,
    out: BestConfig = None,
    plot: options.Plot = None,
    show: options.Show = None,
    output: OutputFlags,
) -> None:
    """Merge journals, and rank their cells.

    Example: kernelcli report shard-*.jsonl --out best.yaml
    """
    with running(output) as job:
        standings = merge(journals, metric)
        blocks = [record.config.get("dataset", {}) for record in standings.records]
        data_files = {path for block in blocks for key in PATH_KEYS for path in paths_of(block.get(key))}
        guard_files({"--out": out, "--plot": plot}, *journals, *data_files)
        present(job, standings, out, plot, how_many("--show", show))
    exit_unless_converged(standings.status)
