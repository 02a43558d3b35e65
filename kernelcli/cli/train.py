from typing import Annotated

from kernelcli.cli import options
from kernelcli.cli.flags import ConfigFlags, ResourceFlags, TableFlags
from kernelcli.cli.held_out import HeldOutFlags
from kernelcli.cli.job import exit_unless_converged, guard_files, running
from kernelcli.cli.options import how_many, option
from kernelcli.cli.unused import refuse_no_folds, refuse_search_keys
from kernelcli.config import Config, Draft
from kernelcli.errors import InputError, warn
from kernelcli.experiment.coverage import intervals_need_folds
from kernelcli.experiment.training import TrainingRun, run
from kernelcli.report.documents.train import train_document, train_rows, train_table
from kernelcli.report.screens.train import train_screen
from kernelcli.resources import Resources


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
    with running(output, writes_csv=any(held.outputs.values())) as job:
        draft = flags.draft(path)
        resources = resource_flags.resources()
        config = draft.build()
        _check_flags(draft, config, output, support_vectors, verify)
        if support_vectors is None and (output.get or "").startswith("support_vectors"):
            support_vectors = "all"
        listed = how_many("--support-vectors", support_vectors)
        guard_files(
            {"--save": save, "--plot": plot, "--journal": journal, **held.outputs}, path, config=config
        )
        adds_folds = interval is not None and intervals_need_folds(config)
        if adds_folds:
            refuse_no_folds(draft, "--interval takes its errors from folds")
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
            job.add_file(save, lambda: _save(result, save))
        if journal:
            job.add_file(journal, lambda: _append(result, journal))
        held.add_files(job, result, resources)
        if plot:
            job.add_file(plot, lambda: _plot(result, resources, plot))
        job.finish(
            lambda: train_document(result, listed),
            lambda: train_screen(result, listed),
            lambda: train_rows(result, flags.assignments or []),
            lambda: train_table(result),
        )
    exit_unless_converged(result.status)


def _check_flags(
    draft: Draft, config: Config, output: TableFlags, support_vectors: str | None, verify: bool
) -> None:
    refuse_search_keys(draft)
    model = config.model
    if output.format in ("markdown", "latex") and not model.all_metrics:
        raise InputError(f"--format: {model.name} has no scores to make a table of; use json")
    if support_vectors is not None and output.format not in ("table", "json"):
        raise InputError(f"--support-vectors: --format {output.format} does not list them; use table or json")
    if verify and not model.can_verify:  # As with --C, one loop may cover several models.
        warn(f"--verify does not apply to the {model.name} model, and is ignored")


def _save(result: TrainingRun, path: str) -> None:
    from kernelcli.store.model_file import save_model

    save_model(result.model_to_keep(), path)


def _append(result: TrainingRun, journal: str) -> None:
    from kernelcli.sweep.journal import append
    from kernelcli.sweep.records import train_record

    append(journal, train_record(result))


def _plot(result: TrainingRun, resources: Resources, path: str) -> None:
    from kernelcli.report.plots.train import plot_train

    plot_train(result, resources, path)
