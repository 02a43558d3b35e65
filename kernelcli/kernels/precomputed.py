"""A kernel given as a matrix."""

from typing import ClassVar

import numpy as np

from kernelcli.arrays import Floats
from kernelcli.errors import SettingError
from kernelcli.kernels.base import Kernel
from kernelcli.kernels.pairs import Pairs, SelfPairs
from kernelcli.kernels.points import Points
from kernelcli.kernels.rounding import Rounding


class Precomputed(Kernel, frozen=True, kw_only=True):
    """The data file is the kernel matrix; a test file is test rows × training rows"""

    name: ClassVar = "precomputed"
    row_form: ClassVar = "kernel_values"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.columns is not None:
            raise SettingError("columns", "a precomputed matrix has no features to choose from")

    def check_composable(self) -> None:
        raise SettingError("", "a precomputed matrix cannot be composed; combine the matrices beforehand")

    def formula(self, pairs: Pairs) -> Floats:
        # As in LIBSVM, a row is its number in the training matrix (0 if new), then its values against
        # that matrix. Splits and folds thus only take rows. The left rows must be training rows.
        numbers = pairs.left.derived("serial", lambda whole: whole.x[:, 0].astype(np.int64))
        whole, rows = pairs.right.origin()
        if isinstance(pairs, SelfPairs):
            return whole.x[rows, numbers].astype(pairs.dtype)
        return np.ascontiguousarray(whole.x[np.ix_(rows, numbers)].T, pairs.dtype)

    def _rounding(self, points: Points) -> Rounding:
        def sizes(whole: Points) -> Floats:
            # A saved model keeps none of the training values, so nothing bounds a new row's.
            values = whole.x[:, 1:]
            largest = max(values.max(initial=0), -values.min(initial=0))
            return np.where(whole.x[:, 0] > 0, np.sqrt(largest), np.inf)

        return Rounding(points.derived("sizes", sizes), np.zeros(len(points)), points.dtype).times(1.0)
