import re
from contextlib import nullcontext
from typing import Annotated

from kernelcli.cli import options
from kernelcli.cli.flags import ConfigFlags, OutputFlags, ResourceFlags
from kernelcli.cli.job import exit_unless_converged, guard_files, running
from kernelcli.cli.options import how_many, option
from kernelcli.cli.standings import BestConfig, present
from kernelcli.errors import InputError, warn
from kernelcli.experiment.preparation import name_default_kernel
from kernelcli.store.model_file import save_model
from kernelcli.sweep.cluster import on_dask
from kernelcli.sweep.executors import locally
from kernelcli.sweep.grid import expand
from kernelcli.sweep.search import Search


def sweep(
    *,
    path: options.ConfigPath = None,
    flags: ConfigFlags,
    grid: Annotated[
        list[str] | None, option("--grid PATH=VALUES", "An axis, as 1,10,100 or log2:-15:3:2; repeatable.")
    ] = None,
    journal: options.Journal = None,
    retry: Annotated[bool, option("--retry", "Run again the journal's cells that did not converge.")] = False,
    shard: Annotated[
        str | None, option("--shard I/N", "Run the I-th of N parts; `report` merges them.")
    ] = None,
    scheduler: Annotated[
        str | None, option("--scheduler ADDRESS", "Run on Dask; local starts a cluster.")
    ] = None,
    save: options.Save = None,
    out: BestConfig = None,
    plot: options.Plot = None,
    show: options.Show = None,
    output: OutputFlags,
    resource_flags: ResourceFlags,
) -> None:
    """Cross-validate a grid of settings, rank them, and refit the best.

    Example: kernelcli sweep --dataset wine --scale standard --grid model.C=1,10
    """
    with running(output) as job:
        draft = flags.draft(path, sweeping=True)
        resources = resource_flags.resources()
        shown = how_many("--show", show)
        name_default_kernel(draft)
        config = draft.build()
        cells = expand(draft, grid or [])
        part = _parse_shard(shard)
        if part and (save or out):
            fix = "use `kernelcli report --out FILE` afterwards"
            raise InputError(f"--shard: one part cannot know the best cell; {fix}")
        if scheduler and resources.device:
            raise InputError("--scheduler: Dask workers use their CPUs; leave out --device gpu")
        outputs = {"--save": save, "--out": out, "--plot": plot, "--journal": journal}
        guard_files(outputs, path, *(file for cell in cells for file in cell.config.files()))

        outer_folds = config.sweep.nested if config.sweep else None
        with draft.blaming():
            search = Search(
                cells, resources, journal, lambda name: job.progress.stage(name, estimates=name != "fitting")
            )
            with on_dask(scheduler, resources) if scheduler else nullcontext(locally(resources)) as execute:
                standings = search.run(execute, shard=part, outer_folds=outer_folds, retry=retry)
        if save and standings.refit:
            save_model(standings.refit.model, save)
        elif save:
            warn(f"no cell has a score, so {save} is not written")
        present(job, standings, out, plot, shown, config.tree())
    exit_unless_converged(standings.status)


def _parse_shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard: expected I/N with I from 1 to N, as in 2/8; got '{text}'")
    return int(match[1]), int(match[2])
