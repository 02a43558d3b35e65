from typing import Annotated

from kernelcli.cli import options
from kernelcli.cli.job import exit_unless_converged, guard_files, running
from kernelcli.cli.options import ConfigFlags, OutputFlags, ResourceFlags, how_many, option
from kernelcli.errors import InputError
from kernelcli.experiment.training import run
from kernelcli.report.documents.train import CSV_COLUMNS, csv_row, out_of_fold_rows, train_document
from kernelcli.report.screens.train import train_view


def train(
    *,
    path: options.ConfigPath = None,
    flags: ConfigFlags,
    save: options.Save = None,
    journal: options.Journal = None,
    plot: options.Plot = None,
    out_of_fold: Annotated[
        str | None, option("--out-of-fold", "FILE", "Write each row's cross-validated prediction as CSV.")
    ] = None,
    support_vectors: options.SupportVectors = None,
    verify: Annotated[
        bool, option("--verify", None, "Recompute the KKT violation and duality gap in float64.")
    ] = False,
    output: OutputFlags,
    limits: ResourceFlags,
) -> None:
    """Fit a model, and print its solution and accuracy.

    CONFIG is a YAML file, or - for stdin. Flags outrank it, and may replace it.

    \b
    Example: kernelcli train --dataset iris --kernel rbf --C 10 --cv 5
    """
    with running(output) as job:
        draft, resources = flags.draft(path), limits.resources()
        config = draft.build()
        asks_for_them = (output.get or "").startswith("support_vectors")
        listed = how_many("--support-vectors", support_vectors or ("all" if asks_for_them else None))
        guard_files(
            {"--save": save, "--plot": plot, "--journal": journal, "--out-of-fold": out_of_fold},
            path,
            config=config,
        )
        if out_of_fold and config.cv is None:
            raise InputError("--out-of-fold: needs cross-validation; add --cv 5")

        with draft.blaming():
            result = run(config, resources, verify=verify, stages=job.bar.stage)
        if save:
            from kernelcli.store.model_file import save_model

            save_model(result.model, save)
        if journal:
            from kernelcli.sweep.journal import append
            from kernelcli.sweep.records import train_record

            append(journal, train_record(result))
        if out_of_fold:
            job.write_csv(out_of_fold, out_of_fold_rows(result))
        if plot:
            from kernelcli.report.plots.train import plot_training

            plot_training(result, resources, plot)
        job.show(
            lambda: train_document(result, listed),
            lambda: train_view(result, listed),
            lambda: [CSV_COLUMNS, csv_row(result, flags.assignments)],
        )
    exit_unless_converged(result.status)
