from typing import Annotated

from kernelcli.cli import options
from kernelcli.cli.flags import ConfigFlags, OutputFlags, ResourceFlags
from kernelcli.cli.job import guard_files, running
from kernelcli.cli.options import FILES, how_many, option, whole_number
from kernelcli.errors import InputError
from kernelcli.experiment.gram_study import DIAGNOSED_ROWS, GramStudy
from kernelcli.report.documents.gram import gram_document, gram_rows, write_matrix
from kernelcli.report.screens.gram import gram_screen


def gram(
    *,
    path: options.ConfigPath = None,
    flags: ConfigFlags,
    out: Annotated[str | None, option("--out FILE", "Write the whole matrix as .npy or .csv.", FILES)] = None,
    plot: options.Plot = None,
    show: options.Show = None,
    sort: Annotated[bool, option("--sort", "Order the rows by class.")] = False,
    centre: Annotated[bool, option("--center --centre", "Centre the rows in feature space.")] = False,
    distances: Annotated[bool, option("--distances", "Show distances in feature space.")] = False,
    sample: Annotated[
        int,
        option(
            "--sample N", f"The most rows to diagnose; {DIAGNOSED_ROWS} by default.", parser=whole_number(2)
        ),
    ] = DIAGNOSED_ROWS,
    output: OutputFlags,
    resource_flags: ResourceFlags,
) -> None:
    """Print a Gram matrix and its diagnostics. With no data it uses xor.

    Example: kernelcli gram --kernel poly
    """
    with running(output) as job:
        draft = flags.draft(path, default_data="xor")
        shown = how_many("--show", show)
        config = draft.build()
        guard_files({"--out": out, "--plot": plot}, path, config=config)
        if out and not out.lower().endswith((".npy", ".csv")):
            raise InputError(f"--out: {out} must end in .npy or .csv")

        whole = bool(out) or (output.format == "csv" and shown is None)
        resources = resource_flags.resources()
        with draft.blaming():
            study = GramStudy(
                config, resources, sort=sort, centre=centre, distances=distances, sample=sample, whole=whole
            )
        if out:
            blocks = study.row_blocks(job.progress.stage("writing", estimates=True))
            write_matrix(out, len(study.rows), blocks)
        if plot:
            from kernelcli.report.plots.gram import plot_gram

            plot_gram(study, plot)
        job.show(
            lambda: gram_document(study, shown),
            lambda: gram_screen(study, shown),
            lambda: gram_rows(study, shown),
        )
