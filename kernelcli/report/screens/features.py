"""The result of `features` as a screen."""

from kernelcli.arrays import format_bytes
from kernelcli.experiment.feature_study import Cost, FeatureStudy
from kernelcli.report.naming import kernel_text
from kernelcli.report.screens.matrices import shaded_table
from kernelcli.report.screens.terminal import Lines, fact, heading, paragraphs, table
from kernelcli.report.text import big, count, number

_MOST_COLUMNS = 40


def features_screen(study: FeatureStudy, cut_to_fit: bool) -> Lines:
    shape = f"{count(study.n_rows, 'row')}, {count(study.n_columns, 'column')}"
    lines = fact("Data", f"{study.data_name}: {shape}" if study.data_name else shape)
    lines += fact("Kernel", kernel_text(study.kernel))
    if study.dimension is not None:
        series = f", from an infinite series cut after degree {study.order} (--order)"
        lines += fact("Dimension", big(study.dimension) + ("" if study.order is None else series))
    if study.matrix is not None and study.rows is not None and study.names is not None:
        rows = "all rows" if study.checked_rows == study.n_rows else f"the first {study.checked_rows} rows"
        lines += fact("Check", f"ΦΦᵀ differs from K by at most {number(study.max_error, 3)}, on {rows}")
        names = study.names[:_MOST_COLUMNS] if cut_to_fit else study.names
        matrix, columns = shaded_table(study.matrix[:, : len(names)], study.rows, names, cut_to_fit)
        is_whole = (len(study.matrix), columns) == (study.n_rows, study.dimension)
        note = "" if is_whole else f"{len(study.matrix)} × {columns} corner; --format csv gives all"
        lines = paragraphs(lines, [heading("Features Φ", note), *matrix])
    costs = table(["", "columns", "memory", "multiply-adds"], map(_cost_row, study.costs), left=[0])
    return paragraphs(lines, [heading("Cost", "to build and hold, in float64"), *costs])


def _cost_row(cost: Cost) -> list[str]:
    memory = format_bytes(cost.bytes) if cost.bytes < 10**18 else f"{big(cost.bytes)} B"
    return [cost.method, big(cost.columns), memory, big(cost.work)]
