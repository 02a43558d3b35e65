from typing import Annotated

from kernelcli.cli import options
from kernelcli.cli.flags import ConfigFlags, OutputFlags, ResourceFlags
from kernelcli.cli.job import running
from kernelcli.cli.options import how_many, option, whole_number
from kernelcli.cli.unused import TEST_FILE, refuse_fitting_keys, refuse_unused
from kernelcli.errors import InputError
from kernelcli.experiment.feature_study import DEFAULT_ORDER, count_features, study_features
from kernelcli.report.documents.features import features_document, features_rows
from kernelcli.report.documents.gram import SHOWN_ROWS
from kernelcli.report.screens.features import features_screen

_ORDER_HELP = f"Cut infinite series after this degree; {DEFAULT_ORDER} by default."


def features(
    *,
    path: options.ConfigPath = None,
    flags: ConfigFlags,
    order: Annotated[int | None, option("--order N", _ORDER_HELP, parser=whole_number(0, 150))] = None,
    rows: Annotated[
        int | None,
        option("--rows N", "With --columns: cost data of this shape.", parser=whole_number(1, 10**15)),
    ] = None,
    columns: Annotated[
        int | None, option("--columns N", "With --rows.", parser=whole_number(1, 10**9))
    ] = None,
    show: options.Show = None,
    output: OutputFlags,
    resource_flags: ResourceFlags,
) -> None:
    """Build a kernel's explicit feature map, check it, and cost it. With no data it uses xor.

    Example: kernelcli features --kernel poly --degree 3 --rows 5000 --columns 784
    """
    with running(output) as job:
        draft = flags.draft(path, default_data="xor")
        shown = how_many("--show", show)
        config = draft.build()
        if (rows is None) != (columns is None):
            raise InputError("--rows and --columns go together: they give the shape of data that is not read")
        resources = resource_flags.resources()
        refuse_fitting_keys(draft, config, "features")
        refuse_unused(draft, [*TEST_FILE, "approximation"], "`features` maps the training rows exactly")
        if rows:
            refuse_unused(draft, ["dataset"], "with --rows and --columns no data is read")
            if shown is not None:
                raise InputError("--show: with --rows and --columns no features are built; leave it out")
        with draft.blaming():
            if rows and columns:
                study = count_features(config, rows, columns, order)
            else:
                built = shown or (None if output.format == "csv" else SHOWN_ROWS)
                study = study_features(config, resources, order, built)
        if order is not None and study.order is None:
            raise InputError(f"--order: {study.kernel.name} has no infinite series to cut; leave it out")
        job.finish(
            lambda: features_document(study),
            lambda: features_screen(study, cut_to_fit=shown is None),
            lambda: features_rows(study),
        )
