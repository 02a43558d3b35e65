"""The command `kernelcli features`."""

from typing import Annotated

import kernelcli
from kernelcli.analyses.features import DEFAULT_ORDER
from kernelcli.cli import options
from kernelcli.cli.flags import FeaturesFlags, OutputFlags, ResourceFlags
from kernelcli.cli.options import option
from kernelcli.cli.printing import printing

_ORDER_HELP = f"Cut infinite series after this degree; {DEFAULT_ORDER} by default."


def features(
    *,
    path: options.ConfigPath = None,
    flags: FeaturesFlags,
    order: Annotated[int | None, option("--order N", _ORDER_HELP, parser=str)] = None,
    rows: Annotated[
        int | None,
        option("--rows N", "With --columns: estimate the cost for this shape.", parser=str),
    ] = None,
    columns: Annotated[
        int | None,
        option("--columns N", "With --rows: the number of columns.", parser=str),
    ] = None,
    shown: options.Show = None,
    plot: options.Plot = None,
    output: OutputFlags,
    resource_flags: ResourceFlags,
) -> None:
    """Build a kernel's explicit feature map, check it, and show its cost. With no data it uses xor.

    Example: kernelcli features --kernel poly --degree 3 --rows 5000 --columns 784
    """
    with printing(output):
        kernelcli.features(
            config=path,
            order=order,
            rows=rows,
            columns=columns,
            show=shown,
            plot=plot,
            **vars(flags),
            **vars(resource_flags),
        )
