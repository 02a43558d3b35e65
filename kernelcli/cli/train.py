from typing import Annotated

from kernelcli.cli import options
from kernelcli.cli.flags import ConfigFlags, ResourceFlags, TableFlags
from kernelcli.cli.held_out import HeldOutFlags
from kernelcli.cli.job import exit_unless_converged, guard_files, running
from kernelcli.cli.options import how_many, option
from kernelcli.experiment.coverage import intervals_need_folds
from kernelcli.experiment.training import run
from kernelcli.report.documents.train import train_document, train_rows, train_table
from kernelcli.report.screens.train import train_screen


def train(
    *,
    path: options.ConfigPath = None,
    flags: ConfigFlags,
    save: options.Save = None,
    journal: options.Journal = None,
    plot: options.Plot = None,
    held: HeldOutFlags,
    interval: options.Interval = None,
    support_vectors: options.SupportVectors = None,
    verify: Annotated[
        bool, option("--verify", "Recompute the KKT violation and duality gap in float64.")
    ] = False,
    output: TableFlags,
    resource_flags: ResourceFlags,
) -> None:
    """Fit a model, and print its solution and accuracy.

    CONFIG is a YAML file, or - for stdin. Flags outrank it, and may replace it.

    Example: kernelcli train --dataset iris --kernel rbf --C 10 --cv 5
    """
    with running(output) as job:
        draft = flags.draft(path)
        resources = resource_flags.resources()
        config = draft.build()
        if not support_vectors and (output.get or "").startswith("support_vectors"):
            support_vectors = "all"
        listed = how_many("--support-vectors", support_vectors or None)
        guard_files(
            {"--save": save, "--plot": plot, "--journal": journal, **held.outputs}, path, config=config
        )
        adds_folds = interval is not None and intervals_need_folds(config)
        held.check(config, has_folds=config.cv is not None or adds_folds)

        with draft.blaming():
            result = run(
                config,
                resources,
                verify=verify,
                stages=job.progress.stage,
                load=held.load,
                interval=interval,
            )
        if save:
            from kernelcli.store.model_file import save_model

            save_model(result.model_to_keep(), save)
        if journal:
            from kernelcli.sweep.journal import append
            from kernelcli.sweep.records import train_record

            append(journal, train_record(result))
        held.write(job, result, resources)
        if plot:
            from kernelcli.report.plots.train import plot_train

            plot_train(result, resources, plot)
        job.show(
            lambda: train_document(result, listed),
            lambda: train_screen(result, listed),
            lambda: train_rows(result, flags.assignments or []),
            lambda: train_table(result),
        )
    exit_unless_converged(result.status)
