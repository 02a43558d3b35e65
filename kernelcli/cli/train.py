"""The command `kernelcli train`."""

from typing import Annotated

import kernelcli
from kernelcli.api.arguments import ALL
from kernelcli.cli import options
from kernelcli.cli.flags import ConfigFlags, ResourceFlags, TableFlags
from kernelcli.cli.options import FILES, option
from kernelcli.cli.printing import printing
from kernelcli.system.errors import InputError


def train(
    *,
    path: options.ConfigPath = None,
    flags: ConfigFlags,
    save: options.Save = None,
    journal: options.Journal = None,
    plot: options.Plot = None,
    out_of_fold: options.OutOfFold = None,
    errors: Annotated[
        str | None, option("--errors FILE", "Write the held-out mistakes as CSV, worst first.", FILES)
    ] = None,
    curves: Annotated[
        str | None,
        option("--curves FILE", "Write the ROC, precision-recall and reliability points as CSV.", FILES),
    ] = None,
    keep: options.Keep = None,
    interval: options.Interval = None,
    listed: options.SupportVectors = None,
    verify: Annotated[
        bool, option("--verify", "Recompute the KKT violation and duality gap in float64.")
    ] = False,
    trace: Annotated[
        bool, option("--trace", "Show each SMO step of svc, on two classes and at most 200 rows.")
    ] = False,
    output: TableFlags,
    resource_flags: ResourceFlags,
) -> None:
    """Fit a model, and print its solution and accuracy.

    CONFIG is a YAML file, or - for stdin. Flags override it, and may replace it.

    Example: kernelcli train --dataset iris --kernel rbf --C 10 --cv 5
    """
    if listed is not None and output.format not in ("table", "json"):
        raise InputError(f"--support-vectors: --format {output.format} does not list them; use table or json")
    if listed is None and (output.get or "").startswith("support_vectors"):
        listed = ALL
    with printing(output, writes_csv=bool(out_of_fold or errors or curves)):
        kernelcli.train(
            config=path,
            save=save,
            journal=journal,
            plot=plot,
            out_of_fold=out_of_fold,
            errors=errors,
            curves=curves,
            keep=keep,
            interval=interval,
            support_vectors=listed,
            verify=verify,
            trace=trace,
            **vars(flags),
            **vars(resource_flags),
        )
