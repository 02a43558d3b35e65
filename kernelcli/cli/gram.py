from collections.abc import Iterator
from typing import Annotated, Any

from kernelcli.cli import options
from kernelcli.cli.job import guard_files, running
from kernelcli.cli.options import ConfigFlags, OutputFlags, ResourceFlags, how_many, option, whole
from kernelcli.errors import InputError
from kernelcli.experiment.gram_study import DIAGNOSED_ROWS, GramStudy
from kernelcli.report.screens.gram import gram_document, gram_view
from kernelcli.report.screens.matrices import write_matrix


def gram(
    *,
    path: options.ConfigPath = None,
    flags: ConfigFlags,
    out: Annotated[str | None, option("--out", "FILE", "Write the whole matrix as .npy or .csv.")] = None,
    plot: options.Plot = None,
    show: options.Show = None,
    sort: Annotated[bool, option("--sort", None, "Order the rows by class.")] = False,
    centre: Annotated[bool, option("--center --centre", None, "Centre the rows in feature space.")] = False,
    distances: Annotated[bool, option("--distances", None, "Show distances in feature space.")] = False,
    sample: Annotated[
        int, whole("--sample", f"The most rows to diagnose; {DIAGNOSED_ROWS} by default.", 2)
    ] = DIAGNOSED_ROWS,
    output: OutputFlags,
    limits: ResourceFlags,
) -> None:
    """Print a Gram matrix and its diagnostics. With no data it uses xor.

    \b
    Example: kernelcli gram --kernel poly
    """
    with running(output) as job:
        draft, shown = flags.draft(path, default_data="xor"), how_many("--show", show)
        config = draft.build()
        guard_files({"--out": out, "--plot": plot}, path, config=config)
        if out and not out.lower().endswith((".npy", ".csv")):
            raise InputError(f"--out: {out} must end in .npy or .csv")

        everything = bool(out) or (output.format == "csv" and shown is None)
        with draft.blaming():
            study = GramStudy(
                config,
                limits.resources(),
                sort=sort,
                centre=centre,
                distances=distances,
                sample=sample,
                whole=everything,
            )
        if out:
            write_matrix(
                out, (len(study.rows),) * 2, study.row_blocks(job.bar.stage("writing", estimates=True))
            )
        if plot:
            from kernelcli.report.plots.gram import plot_gram

            plot_gram(study, plot)

        def rows() -> Iterator[list[Any]]:
            yield study.rows.row_numbers[:shown].tolist()
            for block in study.row_blocks() if shown is None else [study.corner(shown or 1)]:
                yield from (row.tolist() for row in block)

        job.show(lambda: gram_document(study, shown), lambda: gram_view(study, shown), rows)
