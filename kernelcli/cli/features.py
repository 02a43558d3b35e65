from typing import Annotated

from kernelcli.cli import options
from kernelcli.cli.job import running
from kernelcli.cli.options import ConfigFlags, OutputFlags, ResourceFlags, how_many, whole
from kernelcli.errors import InputError
from kernelcli.experiment.feature_study import DEFAULT_ORDER, Cost, count_features, study_features
from kernelcli.report.documents.formats import Rows
from kernelcli.report.screens.features import features_document, features_view
from kernelcli.report.screens.gram import SHOWN_ROWS


def features(
    *,
    path: options.ConfigPath = None,
    flags: ConfigFlags,
    order: Annotated[
        int | None,
        whole("--order", f"Cut infinite series after this degree; {DEFAULT_ORDER} by default.", 0, 150),
    ] = None,
    rows: Annotated[
        int | None, whole("--rows", "With --columns: cost data of this shape.", 1, 10**15)
    ] = None,
    columns: Annotated[int | None, whole("--columns", "With --rows.", 1, 10**9)] = None,
    show: options.Show = None,
    output: OutputFlags,
    limits: ResourceFlags,
) -> None:
    """Build a kernel's explicit feature map, check it, and cost it. With no data it uses xor.

    \b
    Example: kernelcli features --kernel poly --degree 3 --rows 100000 --columns 784
    """
    with running(output) as job:
        draft, shown = flags.draft(path, default_data="xor"), how_many("--show", show)
        config = draft.build()
        if (rows is None) != (columns is None):
            raise InputError("--rows and --columns go together: they give the shape of data that is not read")
        with draft.blaming():
            if rows and columns:
                study = count_features(config, rows, columns, order)
            else:
                built = shown or (None if output.format == "csv" else SHOWN_ROWS)
                study = study_features(config, limits.resources(), order, built)

        def table() -> Rows:
            if study.matrix is None:
                return [
                    Cost.__struct_fields__,
                    *(cost.values() for cost in features_document(study)["costs"]),
                ]
            return [study.names or [], *study.matrix.tolist()]

        job.show(lambda: features_document(study), lambda: features_view(study, shown is None), table)
