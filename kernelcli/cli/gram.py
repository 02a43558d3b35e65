from typing import Annotated, Literal

from kernelcli.cli import options
from kernelcli.cli.flags import ConfigFlags, OutputFlags, ResourceFlags
from kernelcli.cli.job import Job, guard_files, running
from kernelcli.cli.options import FILES, how_many, option, whole_number
from kernelcli.cli.unused import refuse_fitting_keys
from kernelcli.errors import InputError
from kernelcli.experiment.gram_study import DIAGNOSED_ROWS, GramStudy
from kernelcli.report.documents.gram import gram_document, gram_rows, write_matrix
from kernelcli.report.screens.gram import gram_screen

_PART_HELP = "Whose rows to pair with the training rows; test if there are any."


def gram(
    *,
    path: options.ConfigPath = None,
    flags: ConfigFlags,
    out: Annotated[str | None, option("--out FILE", "Write the whole matrix as .npy or .csv.", FILES)] = None,
    plot: options.Plot = None,
    show: options.Show = None,
    part: Annotated[Literal["train", "test"] | None, option("--part train|test", _PART_HELP)] = None,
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

    With test rows, the matrix is test rows by training rows, as the kernel `precomputed` takes it.

    Example: kernelcli gram --kernel poly
    """
    with running(output, writes_csv=bool(out and out.lower().endswith(".csv"))) as job:
        draft = flags.draft(path, default_data="xor")
        shown = how_many("--show", show)
        config = draft.build()
        refuse_fitting_keys(draft, config, "gram")
        if part == "test" and not config.has_test_rows:
            raise InputError("--part test: needs test rows; add --test FILE or --set dataset.test_size=0.25")
        guard_files({"--out": out, "--plot": plot}, path, config=config)
        if out and not out.lower().endswith((".npy", ".csv")):
            raise InputError(f"--out: {out} must end in .npy or .csv")

        whole = bool(out) or (output.format == "csv" and shown is None)
        resources = resource_flags.resources()
        with draft.blaming():
            study = GramStudy(
                config,
                resources,
                sort=sort,
                centre=centre,
                distances=distances,
                sample=sample,
                whole=whole,
                test_rows=part != "train",
            )
        if out:
            job.add_file(out, lambda: _write(job, study, out))
        if plot:
            job.add_file(plot, lambda: _plot(study, plot))
        job.finish(
            lambda: gram_document(study, shown),
            lambda: gram_screen(study, shown, out),
            lambda: gram_rows(study, shown),
        )


def _write(job: Job, study: GramStudy, path: str) -> None:
    write_matrix(path, study.shape, study.row_blocks(job.progress.stage("writing", estimates=True)))


def _plot(study: GramStudy, path: str) -> None:
    from kernelcli.report.plots.gram import plot_gram

    plot_gram(study, path)
