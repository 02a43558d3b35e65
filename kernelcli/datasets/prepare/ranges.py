"""Notices unscaled columns whose ranges differ so much that the wide ones drown the rest."""

import numpy as np

from kernelcli.arrays import Matrix, is_sparse
from kernelcli.datasets.prepare.preprocessing import Preprocessor
from kernelcli.datasets.prepare.statistics import column_statistics
from kernelcli.errors import warn
from kernelcli.wording import quoted

_WILD_RATIO = 100
_RANGE_SAMPLE_ROWS = 5000


def wild_ranges(x: Matrix, preprocessor: Preprocessor) -> str | None:
    """Says which unscaled numeric columns of the transformed `x` differ wildly in range, if any do."""
    if preprocessor.scale != "none" or preprocessor.precomputed:
        return None
    sample = x[:: max(1, x.shape[0] // _RANGE_SAMPLE_ROWS)]
    found = column_statistics(sample, None, extremes=True, deviation=False)
    varying = found.high > found.low
    if not varying.any():
        return None
    with np.errstate(over="ignore"):
        columns, ranges = found.columns[varying], (found.high - found.low)[varying]
    # Among many columns, such as pixels or words, some are always nearly constant: compare with a quartile.
    order = np.argsort(ranges, kind="stable")
    narrow, wide = order[len(order) // 4 if len(order) > 50 else 0], order[-1]
    if ranges[wide] / _WILD_RATIO < ranges[narrow]:
        return None
    names = preprocessor.feature_names() if preprocessor.names else None
    first = 0 if preprocessor.index_base == 0 else 1
    wide_name, narrow_name = (
        names[columns[at]] if names else f"x{columns[at] + first}" for at in (wide, narrow)
    )
    return f"{quoted(wide_name)} spans {ranges[wide]:.3g} but {quoted(narrow_name)} only {ranges[narrow]:.3g}"


def warn_of_unscaled_ranges(x: Matrix, preprocessor: Preprocessor) -> None:
    if contrast := wild_ranges(x, preprocessor):
        warn(
            f"the columns differ wildly in range ({contrast}), so the wide ones dominate the kernel; "
            f"try --scale {'maxabs' if is_sparse(x) else 'standard'}"
        )
