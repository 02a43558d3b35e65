from typing import Annotated

from kernelcli.cli import options
from kernelcli.cli.flags import TableFlags
from kernelcli.cli.job import exit_unless_converged, guard_files, running
from kernelcli.cli.options import ALL, argument, how_many, option
from kernelcli.cli.standings import BestConfig, add_config, present, present_comparison
from kernelcli.datasets.spec import PATH_KEYS, paths_of
from kernelcli.errors import InputError
from kernelcli.sweep.merging import merge
from kernelcli.sweep.standings import Standings


def report(
    *,
    journals: Annotated[list[str], argument("JOURNAL...")],
    metric: Annotated[str | None, option("--metric NAME", "Rank by this one.")] = None,
    out: BestConfig = None,
    plot: options.Plot = None,
    show: options.Show = None,
    output: TableFlags,
) -> None:
    """Merge journals, and rank their cells.

    Seeds are averaged. Runs on several data sets make a table, as from `compare`.

    Example: kernelcli report shard-*.jsonl --out best.yaml
    """
    with running(output) as job:
        shown = how_many("--show", show)
        output.check_shown(shown)
        merged = merge(journals, metric)
        each = [merged] if isinstance(merged, Standings) else merged.standings.values()
        blocks = [record.config.get("dataset", {}) for standings in each for record in standings.records]
        data_files = {path for block in blocks for key in PATH_KEYS for path in paths_of(block.get(key))}
        guard_files({"--out": out, "--plot": plot}, *journals, *data_files)
        if isinstance(merged, Standings):
            present(job, merged, out, plot, shown)
        elif out and not each:
            raise InputError(
                "--out: a comparison tunes anew in each fold, so it has no best config; use `sweep`"
            )
        elif shown not in (None, ALL):
            raise InputError(
                "--show: these journals make a comparison, whose table is shown whole; leave it out"
            )
        else:
            add_config(job, merged.best, out)
            present_comparison(job, merged, plot)
    exit_unless_converged(merged.status)
