"""The function `mmd`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from kernelcli.analyses.mmd import two_sample_test
from kernelcli.api.arguments import (
    Column,
    ConfigLike,
    Count,
    Data,
    Device,
    File,
    KernelLike,
    Overrides,
    resources_of,
)
from kernelcli.api.job import running
from kernelcli.api.result import Result
from kernelcli.api.testing import conclude, settings_of, shown_columns
from kernelcli.api.unused import TEST_FILE, refuse_unused
from kernelcli.api.views import Views
from kernelcli.output.documents.testing import column_rows, mmd_document
from kernelcli.output.plots import Figure
from kernelcli.output.screens.testing import mmd_screen
from kernelcli.system.errors import InputError


def mmd(
    data: Data | ConfigLike | None = None,
    second: Data | None = None,
    *,
    by: Column | None = None,
    overrides: Overrides | None = None,
    config: ConfigLike | None = None,
    dataset: Data | None = None,
    test: Data | None = None,
    target: Column | None = None,
    group: Column | None = None,
    scale: str | None = None,
    kernel: KernelLike | None = None,
    gamma: float | str | Sequence[float] | None = None,
    degree: int | None = None,
    coef0: float | None = None,
    permutations: int = 999,
    block: int | None = None,
    alpha: float = 0.05,
    fail_if_significant: bool = False,
    seed: int | None = None,
    show: Count | None = None,
    plot: File | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device: Device = "auto",
) -> Result:
    """Test whether two samples differ, as `kernelcli mmd` does.

        kernelcli.mmd(january, february).document["p_value"]
        kernelcli.mmd(trial, by="arm").to_frame()

    `to_frame()` has the test of each column alone, the most different first.

    Args:
        data: The first sample, or a config whose training data is the first sample.
        second: The second sample, which may also be given as `test`. By default it is a config's test data.
        by: A column of two values, which splits `data` into the samples.
        target: A column that is no input of the kernel. It is tested alone if two samples are given and both have it.
        group: A column of groups, each of which is permuted as a whole.
        kernel: The one kernel to test with. By default several widths and each column are tested together.
        block: How many consecutive rows to permute together. By default it is 1, unless they are in time order.
        alpha: The level below which a p-value is significant.
        fail_if_significant: Whether to raise `SignificantError` then. The error's `result` is the result.
        show: How many columns the screen and the figure show, or "all".
        plot: A file to write the figure to.
    """
    arguments = dict(locals())
    with running() as job:
        if second is not None:
            if test is not None:
                raise InputError("--test: the second sample is already given; give it once")
            arguments["test"] = second
        if by is not None and arguments["test"] is not None:
            raise InputError("--by: splits one file into two samples, so leave out the second file")
        draft, settings, options = settings_of(arguments, "mmd")
        if by is not None:
            refuse_unused(draft, TEST_FILE, "--by gives the samples")
        shown = shown_columns(show)
        resources = resources_of(threads, memory, device)
        with draft.blaming():
            column = None if by is None else str(by)
            found = two_sample_test(settings, column, options, resources, job.search_stage("permuting"))
        views = Views(
            command="mmd",
            document=partial(mmd_document, found),
            screen=partial(mmd_screen, found, shown),
            rows=partial(column_rows, found.outcome),
            figure=partial(_figure, found, shown),
        )
        return conclude(job, views, found.outcome, arguments)


def _figure(*arguments: Any) -> Figure:
    from kernelcli.output.plots.testing import plot_mmd

    return plot_mmd(*arguments)
