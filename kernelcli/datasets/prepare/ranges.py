"""Notices unscaled columns whose ranges differ so much that the wide ones drown the rest."""

import numpy as np

from kernelcli.arrays import Matrix, is_sparse
from kernelcli.datasets.dataset import matrix_column_name
from kernelcli.datasets.prepare.preprocessing import Preprocessor
from kernelcli.datasets.prepare.statistics import column_statistics
from kernelcli.errors import warn
from kernelcli.wording import quoted

_WILD_RATIO = 100
_RANGE_SAMPLE_ROWS = 5000


def wild_ranges(x: Matrix, preprocessor: Preprocessor) -> str | None:
    """Says which unscaled numeric columns of the transformed `x` differ wildly in range, if any do."""
    if preprocessor.scale != "none" or not len(preprocessor.columns):
        return None
    sample = x[:: max(1, x.shape[0] // _RANGE_SAMPLE_ROWS)]
    if preprocessor.encodings:
        sample = sample[:, : preprocessor.n_vector_features]
    found = column_statistics(sample, None, extremes=True, deviation=False)
    varying = ~found.is_constant
    if not varying.any():
        return None
    columns = found.columns[varying]
    with np.errstate(over="ignore"):
        ranges = (found.high - found.low)[varying]
    # Among many columns, such as pixels or words, some are always nearly constant: compare with a quartile.
    order = np.argsort(ranges, kind="stable")
    narrow = order[len(order) // 4] if len(order) > 50 else order[0]
    wide = order[-1]
    if ranges[wide] / _WILD_RATIO < ranges[narrow]:
        return None

    def name(at: int) -> str:
        if preprocessor.names:
            return quoted(preprocessor.feature_names()[columns[at]])
        return quoted(matrix_column_name(columns[at], preprocessor.index_base))

    return f"{name(wide)} spans {ranges[wide]:.3g} but {name(narrow)} only {ranges[narrow]:.3g}"


def warn_of_unscaled_ranges(x: Matrix, preprocessor: Preprocessor) -> None:
    if contrast := wild_ranges(x, preprocessor):
        warn(
            f"the columns differ wildly in range ({contrast}), so the wide ones dominate the kernel; "
            f"try --scale {'maxabs' if is_sparse(x) and not preprocessor.encodings else 'standard'}"
        )
