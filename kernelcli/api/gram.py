"""The function `gram`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal

from kernelcli.analyses.gram import DIAGNOSED_ROWS, GramStudy
from kernelcli.api.arguments import (
    Column,
    ConfigLike,
    Count,
    Data,
    Device,
    File,
    KernelLike,
    ModelLike,
    Overrides,
    check_choice,
    count_or_all,
    file_path,
    resources_of,
    whole_number,
)
from kernelcli.api.drafts import draft_of, with_others
from kernelcli.api.job import Job, guard_files, running
from kernelcli.api.result import Result
from kernelcli.api.sources import input_files
from kernelcli.api.unused import refuse_fitting_keys, refuse_unused
from kernelcli.api.views import Views
from kernelcli.output.documents.gram import gram_document, gram_rows, write_matrix
from kernelcli.output.frames import Library, frame_of_matrix, with_index
from kernelcli.output.plots import Figure
from kernelcli.output.screens.gram import gram_screen
from kernelcli.system.errors import InputError, warn_of_unused


def gram(
    data: Data | ConfigLike | None = None,
    overrides: Overrides | None = None,
    *,
    config: ConfigLike | None = None,
    dataset: Data | None = None,
    test: Data | None = None,
    target: Column | None = None,
    group: Column | None = None,
    scale: str | None = None,
    kernel: KernelLike | Sequence[KernelLike] | None = None,
    model: ModelLike | None = None,
    gamma: float | str | Sequence[float] | None = None,
    degree: int | None = None,
    coef0: float | None = None,
    seed: int | None = None,
    part: Literal["train", "test"] | None = None,
    sort: bool = False,
    center: bool = False,
    distances: bool = False,
    sample: int = DIAGNOSED_ROWS,
    show: Count | None = None,
    out: File | None = None,
    plot: File | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device: Device = "auto",
    **others: Any,
) -> Result:
    """Compute a Gram matrix and its diagnostics, as `kernelcli gram` does. With no data it uses xor.

        result = kernelcli.gram(frame, target="species", kernel="poly", degree=2)
        matrix = result.to_frame().to_numpy()

    `to_frame()` has the whole matrix, and labels its columns and a pandas index with the rows' numbers. The data and
    the kernel are given as for `train`. A keyword that would have no effect is refused.

    Args:
        kernel: A kernel, or a list of them to compare. The result then has each one's alignment with the target,
            and the centred kernel alignment (CKA) of each pair, in place of a matrix.
        model: The model that a kernel's "learn" values are for.
        part: The rows to pair with the training rows. By default they are the test rows, if there are any.
        sort: Whether to order the rows by class.
        center: Whether to centre the rows in feature space.
        distances: Whether to give distances in feature space in place of kernel values.
        sample: The most rows to diagnose.
        show: How many rows the screen and the document hold, or "all".
        out, plot: Files to write the whole matrix (.npy or .csv) and the figure to.
    """
    arguments = dict(locals())
    with running() as job:
        arguments = with_others(arguments)
        if isinstance(kernel, list | tuple):
            if len(kernel) > 1:
                return _compare(job, arguments)
            arguments["kernel"] = kernel[0] if kernel else None
        draft = draft_of(arguments, default_data="xor")
        settings = draft.build()
        refuse_fitting_keys(draft, settings, "gram")
        check_choice("--part", part, ("train", "test"))
        if part == "test" and not settings.has_test_rows:
            raise InputError("--part test: needs test rows; add --test FILE or --set dataset.test_size=0.25")
        shown = count_or_all("--show", show)
        sample = whole_number("--sample", sample, 2)
        out, plot = file_path("--out", out), file_path("--plot", plot)
        guard_files({"--out": out, "--plot": plot}, *input_files(arguments), config=settings)
        if out and not out.lower().endswith((".npy", ".csv")):
            raise InputError(f"--out: {out} must end in .npy or .csv")

        resources = resources_of(threads, memory, device)
        with draft.blaming():
            study = GramStudy(
                settings,
                resources,
                sort=sort,
                centre=center,
                distances=distances,
                sample=sample,
                test_rows=part != "train",
            )

        def write(path: str) -> None:
            write_matrix(path, study.shape, study.row_blocks(job.progress.stage("writing", estimates=True)))

        job.add_file(out, write)
        views = Views(
            command="gram",
            document=partial(gram_document, study, shown),
            screen=partial(gram_screen, study, shown, out),
            rows=partial(gram_rows, study, shown),
            frame=partial(_frame, study),
            figure=partial(_figure, study),
        )
        return job.finish(Result(views), plot)


def _compare(job: Job, arguments: Mapping[str, Any]) -> Result:
    """Compare several kernels on the training rows."""
    from kernelcli.analyses.kernel_comparison import compare_kernels
    from kernelcli.output.documents.kernel_comparison import comparison_document, comparison_rows
    from kernelcli.output.screens.kernel_comparison import comparison_screen

    for name in ("test", "part", "sort", "center", "distances", "show", "out"):
        if arguments[name] is not None and arguments[name] is not False:
            raise InputError(
                f"--{name}: applies to the matrix of one kernel, and several are given; leave it out"
            )
    if arguments["config"] == "-" or (isinstance(arguments["data"], str) and arguments["data"] == "-"):
        raise InputError("--kernel: with several kernels the config cannot come from stdin; put it in a file")
    drafts = [draft_of({**arguments, "kernel": one}, "xor", sweeping=True) for one in arguments["kernel"]]
    # A flag such as --degree is for the kernels that have its key, and has no effect only if none has.
    for path, pin in drafts[0].pins.items():
        if all(path in draft.pins and draft.pins[path].complaint for draft in drafts):
            warn_of_unused(f"{pin.origin} applies to none of the kernels")
    configs = [draft.build() for draft in drafts]
    learner = next((at for at, one in enumerate(configs) if one.kernel.learns), 0)
    refuse_fitting_keys(drafts[learner], configs[learner], "gram")
    refuse_unused(drafts[0], ["approximation"], "the exact kernels are compared")
    plot = file_path("--plot", arguments["plot"])
    guard_files({"--plot": plot}, *input_files(arguments), config=configs[0])
    sample = whole_number("--sample", arguments["sample"], 2)
    resources = resources_of(arguments["threads"], arguments["memory"], arguments["device"])
    with drafts[0].blaming():
        found = compare_kernels(configs, sample, resources)
    views = Views(
        command="gram",
        document=partial(comparison_document, found),
        screen=partial(comparison_screen, found),
        rows=partial(comparison_rows, found),
        figure=partial(_comparison_figure, found),
    )
    return job.finish(Result(views), plot)


def _comparison_figure(*arguments: Any) -> Figure:
    from kernelcli.output.plots.kernel_comparison import plot_comparison

    return plot_comparison(*arguments)


def _frame(study: GramStudy, library: Library | None) -> Any:
    frame = frame_of_matrix(study.whole_matrix(), study.rows.row_numbers.tolist(), library)
    return with_index(frame, study.matrix_rows.row_numbers)


def _figure(*arguments: Any) -> Figure:
    from kernelcli.output.plots.gram import plot_gram

    return plot_gram(*arguments)
