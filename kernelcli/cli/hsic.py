"""The command `kernelcli hsic`."""

from typing import Annotated

import kernelcli
from kernelcli.cli import options
from kernelcli.cli.flags import OutputFlags, ResourceFlags, TestFlags
from kernelcli.cli.options import DATA, MODEL, argument, option
from kernelcli.cli.printing import printing


def hsic(
    *,
    data: Annotated[str | None, argument("[DATA_OR_CONFIG]")] = None,
    dataset: options.Dataset = None,
    target: options.Target = None,
    x: Annotated[
        list[str] | None, option("--x COLUMNS", "One variable, as a,b; by default the rest.", DATA)
    ] = None,
    y: Annotated[
        list[str] | None, option("--y COLUMNS", "The other variable; by default the target.", DATA)
    ] = None,
    flags: TestFlags,
    y_kernel: Annotated[str | None, option("--y-kernel KERNEL", "A kernel for y alone.", MODEL)] = None,
    plot: options.Plot = None,
    shown: options.Show = None,
    output: OutputFlags,
    resource_flags: ResourceFlags,
) -> None:
    """Test whether two variables are dependent, and show through which columns.

    It is a permutation test of the Hilbert-Schmidt independence criterion (HSIC).

    Example: kernelcli hsic diabetes --target progression
    """
    if not plot:
        output.check_shown(shown)
    with printing(output):
        kernelcli.hsic(
            data,
            dataset=dataset,
            target=target,
            x=x,
            y=y,
            y_kernel=y_kernel,
            plot=plot,
            show=shown,
            **vars(flags),
            **vars(resource_flags),
        )
