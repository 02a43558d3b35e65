"""The function `hsic`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from kernelcli.analyses.hsic import Sides, independence_test
from kernelcli.api.arguments import (
    Column,
    ConfigLike,
    Count,
    Data,
    Device,
    File,
    KernelLike,
    Overrides,
    column_list,
    resources_of,
)
from kernelcli.api.drafts import flag_text
from kernelcli.api.job import running
from kernelcli.api.result import Result
from kernelcli.api.testing import conclude, settings_of, shown_columns
from kernelcli.api.unused import TEST_FILE, refuse_unused
from kernelcli.api.views import Views
from kernelcli.config.overrides import parse_value
from kernelcli.kernels import Kernel
from kernelcli.output.documents.testing import column_rows, hsic_document
from kernelcli.output.plots import Figure
from kernelcli.output.screens.testing import hsic_screen
from kernelcli.system.errors import InputError, SettingError


def hsic(
    data: Data | ConfigLike | None = None,
    *,
    target: Column | None = None,
    x: Column | Sequence[Column] | None = None,
    y: Column | Sequence[Column] | None = None,
    y_kernel: KernelLike | None = None,
    overrides: Overrides | None = None,
    config: ConfigLike | None = None,
    dataset: Data | None = None,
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
    """Test whether two variables are dependent, as `kernelcli hsic` does.

        kernelcli.hsic(frame, target="outcome").document["p_value"]
        kernelcli.hsic(frame, x=["age", "dose"], y=["pulse", "pressure"]).to_frame()

    `to_frame()` has the test of each column of x alone, the most dependent first. The keywords that are not
    listed here are those of `mmd`.

    Args:
        x: The columns of one variable. By default they are all those that are not in the other.
        y: The columns of the other variable. By default it is the target.
        kernel: The one kernel to test with. It serves for y too, unless y holds classes or objects.
        y_kernel: A kernel for y alone.
    """
    arguments = dict(locals())
    with running() as job:
        if y is not None and target is not None:
            raise InputError("--y: names the variable that --target names too; give one of them")
        draft, settings, options = settings_of(arguments, "hsic")
        refuse_unused(draft, TEST_FILE, "`hsic` reads one file")
        # A config's kernel was chosen for its features, so only a kernel in the call itself serves for y too.
        shares_kernel = any(value is not None for value in (kernel, gamma))
        sides = Sides(column_list(x), column_list(y), _y_kernel(y_kernel), shares_kernel)
        shown = shown_columns(show)
        resources = resources_of(threads, memory, device)
        with draft.blaming():
            found = independence_test(settings, sides, options, resources, job.search_stage("permuting"))
        views = Views(
            command="hsic",
            document=partial(hsic_document, found),
            screen=partial(hsic_screen, found, shown),
            rows=partial(column_rows, found.outcome),
            figure=partial(_figure, found, shown),
        )
        return conclude(job, views, found.outcome, arguments)


def _y_kernel(given: KernelLike | None) -> Kernel | None:
    if given is None:
        return None
    try:
        kernel = Kernel.from_tree(parse_value(flag_text(given), "--y-kernel"))
    except SettingError as error:
        raise InputError(f"--y-kernel: {error}") from None
    if kernel.learns or kernel.psd is False or kernel.row_form != "vectors":
        raise InputError(
            "--y-kernel: needs a positive semi-definite kernel on y's values, with nothing to learn"
        )
    return kernel


def _figure(*arguments: Any) -> Figure:
    from kernelcli.output.plots.testing import plot_hsic

    return plot_hsic(*arguments)
