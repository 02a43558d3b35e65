from functools import partial

from kernelcli.cli import options
from kernelcli.cli.flags import ResourceFlags, SweepFlags, TableFlags
from kernelcli.cli.held_out import HeldOutFlags, OutOfFold
from kernelcli.cli.job import exit_unless_converged, guard_files, running
from kernelcli.cli.options import how_many
from kernelcli.cli.searching import SearchFlags
from kernelcli.cli.standings import BestConfig, present
from kernelcli.cli.unused import refuse_no_folds, refuse_unused
from kernelcli.errors import InputError, warn
from kernelcli.input_file import keeping_pipes
from kernelcli.metrics import REGRESSION
from kernelcli.store.model_file import save_model
from kernelcli.sweep.grid import expand
from kernelcli.sweep.search import Search


def sweep(
    *,
    path: options.ConfigPath = None,
    flags: SweepFlags,
    search_flags: SearchFlags,
    save: options.Save = None,
    out: BestConfig = None,
    out_of_fold: OutOfFold = None,
    keep: options.Keep = None,
    plot: options.Plot = None,
    show: options.Show = None,
    output: TableFlags,
    resource_flags: ResourceFlags,
) -> None:
    """Cross-validate a grid of settings, rank them, and refit the best.

    --kernel auto searches for the kernel too, for 60 s or --set sweep.budget=SECONDS.

    Example: kernelcli sweep --dataset wine --grid model.C=1,10
    """
    with running(output, writes_csv=bool(out_of_fold)) as job, keeping_pipes():
        single_flags, grid = flags.split(search_flags.grid or [])
        draft = single_flags.draft(path, sweeping=True)
        refuse_unused(draft, ["compare"], "only `compare` reads it")
        refuse_no_folds(draft, "a sweep ranks its cells on folds")
        resources = resource_flags.resources()
        shown = how_many("--show", show)
        output.check_shown(shown)
        config = draft.build()
        cells = expand(draft, grid)
        part = search_flags.part()
        held = HeldOutFlags(out_of_fold=out_of_fold, keep=keep)
        held.check(config, has_folds=True)
        if part and (save or out or out_of_fold):
            fix = "use `kernelcli report --out FILE` afterwards"
            raise InputError(f"--shard: one part cannot know the best cell; {fix}")
        executor = search_flags.executor(resources)
        outputs = {"--save": save, "--out": out, "--plot": plot, "--journal": search_flags.journal}
        guard_files(outputs | held.outputs, path, *(file for cell in cells for file in cell.config.files()))

        outer_folds = config.sweep.nested if config.sweep else None
        with draft.blaming():
            search = Search(cells, resources, search_flags.ledger(job), job.search_stage, keep)
            has_intervals = save and search.metric in REGRESSION
            with executor as execute:
                standings = search.run(
                    execute,
                    shard=part,
                    outer_folds=outer_folds,
                    wants_model=bool(save),
                    wants_rows=bool(out_of_fold or has_intervals),
                )
        cause = "the refit failed" if standings.best else "no cell has a score"
        if save and (model := standings.model_to_keep()):
            job.add_file(save, partial(save_model, model, save))
        elif save:
            warn(f"{cause}, so {save} is not written")
        if standings.refit:
            held.add_files(job, standings.refit, resources)
        elif out_of_fold:
            warn(f"{cause}, so {out_of_fold} is not written")
        present(job, standings, out, plot, shown, search.completed_tree(config))
    exit_unless_converged(standings.status)
