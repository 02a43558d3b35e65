"""The command `kernelcli mmd`."""

from typing import Annotated

import kernelcli
from kernelcli.cli import options
from kernelcli.cli.flags import OutputFlags, ResourceFlags, TestFlags
from kernelcli.cli.options import DATA, argument, option
from kernelcli.cli.printing import printing


def mmd(
    *,
    first: Annotated[str | None, argument("[DATA_OR_CONFIG]")] = None,
    second: Annotated[str | None, argument("[SECOND]")] = None,
    dataset: options.Dataset = None,
    test: Annotated[str | None, option("--test FILE", "The second sample.", DATA)] = None,
    by: Annotated[
        str | None, option("--by COLUMN", "Split one file by a column of two values.", DATA)
    ] = None,
    target: Annotated[
        str | None, option("--target COLUMN", "The target, which a file may lack.", DATA)
    ] = None,
    flags: TestFlags,
    plot: options.Plot = None,
    shown: options.Show = None,
    output: OutputFlags,
    resource_flags: ResourceFlags,
) -> None:
    """Test whether two samples differ, and show in which columns and rows.

    It is a permutation test of the maximum mean discrepancy (MMD). Give two files, or one file and --by.

    Example: kernelcli mmd january.csv february.csv
    """
    if not plot:
        output.check_shown(shown)
    with printing(output):
        kernelcli.mmd(
            first,
            second,
            dataset=dataset,
            test=test,
            by=by,
            target=target,
            plot=plot,
            show=shown,
            **vars(flags),
            **vars(resource_flags),
        )
