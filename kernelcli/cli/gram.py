"""The command `kernelcli gram`."""

from typing import Annotated, Literal

import kernelcli
from kernelcli.analyses.gram import DIAGNOSED_ROWS
from kernelcli.cli import options
from kernelcli.cli.flags import GramFlags, OutputFlags, ResourceFlags
from kernelcli.cli.options import FILES, MODEL, option
from kernelcli.cli.printing import printing

_PART_HELP = "The rows to pair with the training rows; by default the test rows, if any."


class _Flags(GramFlags):
    """The config flags of `gram`, where --kernel may be repeated."""

    kernel: Annotated[
        list[str] | None, option("--kernel KERNEL", "A name or an expression; repeat it to compare.", MODEL)
    ] = None  # type: ignore[assignment]


def gram(
    *,
    path: options.ConfigPath = None,
    flags: _Flags,
    out: Annotated[str | None, option("--out FILE", "Write the whole matrix as .npy or .csv.", FILES)] = None,
    plot: options.Plot = None,
    shown: options.Show = None,
    part: Annotated[Literal["train", "test"] | None, option("--part train|test", _PART_HELP)] = None,
    sort: Annotated[bool, option("--sort", "Order the rows by class.")] = False,
    centre: Annotated[bool, option("--center --centre", "Centre the rows in feature space.")] = False,
    distances: Annotated[bool, option("--distances", "Show distances in feature space.")] = False,
    sample: Annotated[
        int,
        option("--sample N", f"The most rows to diagnose; {DIAGNOSED_ROWS} by default.", parser=str),
    ] = DIAGNOSED_ROWS,
    output: OutputFlags,
    resource_flags: ResourceFlags,
) -> None:
    """Print a Gram matrix and its diagnostics. With no data it uses xor.

    With test rows, the matrix is test rows by training rows, as the kernel `precomputed` takes it. With
    several kernels, it prints each one's alignment with the target, and how alike each pair is (CKA).

    Example: kernelcli gram --kernel poly
    """
    with printing(output, writes_csv=bool(out and out.lower().endswith(".csv"))):
        kernelcli.gram(
            config=path,
            out=out,
            plot=plot,
            show=shown,
            part=part,
            sort=sort,
            center=centre,
            distances=distances,
            sample=sample,
            **vars(flags),
            **vars(resource_flags),
        )
