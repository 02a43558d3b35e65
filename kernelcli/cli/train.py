from typing import Annotated

from kernelcli.cli import options
from kernelcli.cli.flags import ConfigFlags, ResourceFlags, TableFlags
from kernelcli.cli.job import exit_unless_converged, guard_files, running
from kernelcli.cli.options import FILES, how_many, option
from kernelcli.errors import InputError
from kernelcli.experiment.training import run
from kernelcli.report.documents.train import out_of_fold_rows, train_document, train_rows, train_table
from kernelcli.report.screens.train import train_screen


def train(
    *,
    path: options.ConfigPath = None,
    flags: ConfigFlags,
    save: options.Save = None,
    journal: options.Journal = None,
    plot: options.Plot = None,
    out_of_fold: Annotated[
        str | None, option("--out-of-fold FILE", "Write each row's cross-validated prediction as CSV.", FILES)
    ] = None,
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
        outputs = {"--save": save, "--plot": plot, "--journal": journal, "--out-of-fold": out_of_fold}
        guard_files(outputs, path, config=config)
        if out_of_fold and config.cv is None:
            raise InputError("--out-of-fold: needs cross-validation; add --cv 5")

        with draft.blaming():
            result = run(config, resources, verify=verify, stages=job.progress.stage)
        if save:
            from kernelcli.store.model_file import save_model

            save_model(result.model_to_keep(), save)
        if journal:
            from kernelcli.sweep.journal import append
            from kernelcli.sweep.records import train_record

            append(journal, train_record(result))
        if out_of_fold:
            job.write_csv(out_of_fold, out_of_fold_rows(result))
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
