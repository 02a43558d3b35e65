"""An explicit feature map and its cost, as JSON and as a screen."""

from msgspec import structs

from kernelcli.arrays import format_bytes
from kernelcli.experiment.feature_study import FeatureStudy
from kernelcli.report.documents.formats import Document
from kernelcli.report.screens.matrices import shaded_table
from kernelcli.report.screens.settings import kernel_text
from kernelcli.report.screens.terminal import Lines, fact, heading, paragraphs, table
from kernelcli.report.text import big, count, number
from kernelcli.schema import to_tree


def _whole(amount: int | None) -> int | str | None:
    """Python refuses to print the longest integers, and no JSON reader holds them."""
    return big(amount) if amount is not None and amount > 10**300 else amount


def features_document(study: FeatureStudy) -> Document:
    return {
        "resolved": {"kernel": to_tree(study.kernel)},
        "n_rows": study.n_rows,
        "n_columns": study.n_columns,
        "dimension": _whole(study.dimension),
        "order": study.order,
        "names": study.names,
        "matrix": study.matrix,
        "max_error": study.max_error,
        "checked_rows": study.checked_rows,
        "costs": [
            {
                key: value if isinstance(value, str) else _whole(value)
                for key, value in structs.asdict(cost).items()
            }
            for cost in study.costs
        ],
    }


def features_view(study: FeatureStudy, cut_to_fit: bool) -> Lines:
    shape = f"{count(study.n_rows, 'row')}, {count(study.n_columns, 'column')}"
    facts = fact("Data", f"{study.data_name}: {shape}" if study.data_name else shape)
    facts += fact("Kernel", kernel_text(study.kernel))
    if study.dimension is not None:
        cut = (
            f", from an infinite series cut after degree {study.order} (--order)"
            if study.order is not None
            else ""
        )
        facts += fact("Dimension", big(study.dimension) + cut)
    phi: Lines = []
    if study.matrix is not None and study.rows is not None and study.names is not None:
        most = 40 if cut_to_fit else len(study.names)
        lines, columns = shaded_table(
            study.matrix[:, :most], study.rows, study.names[:most], cut_to_fit=cut_to_fit
        )
        partial = (len(study.matrix), columns) != (study.n_rows, study.dimension)
        phi = [
            heading(
                "Features Φ",
                f"{len(study.matrix)} × {columns} corner; --format csv gives all" if partial else "",
            ),
            *lines,
        ]
        rows = "all rows" if study.checked_rows == study.n_rows else f"the first {study.checked_rows} rows"
        facts += fact("Check", f"ΦΦᵀ differs from K by at most {number(study.max_error, 3)}, on {rows}")
    costs = [
        [
            cost.method,
            big(cost.columns),
            format_bytes(cost.bytes) if cost.bytes < 10**18 else f"{big(cost.bytes)} B",
            big(cost.work),
        ]
        for cost in study.costs
    ]
    header = ["", "columns", "memory", "multiply-adds"]
    return paragraphs(
        facts, phi, [heading("Cost", "to build and hold, in float64"), *table(header, costs, left=[0])]
    )
