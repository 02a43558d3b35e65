"""Imputation and scaling of the input columns, for dense and sparse rows."""

from typing import Any

import numpy as np
from msgspec import Struct

from kernelcli.datasets.prepare.missing import is_all_finite
from kernelcli.datasets.prepare.ranks import Ranks
from kernelcli.datasets.prepare.statistics import Statistics
from kernelcli.datasets.spec import Scale
from kernelcli.system.arrays import Floats, Ints, Matrix, format_bytes, is_sparse
from kernelcli.system.errors import InputError, MemoryLimitError


class Scaler(Struct, frozen=True, kw_only=True, eq=False):
    """The numbers that impute and scale each input column.

    Missing values in column `columns[i]` are set to `fill[i]`. Unless `scale` is none, a value x then becomes

        (x - shift[i]) / divisor[i] + offset,

    or 0 where `divisor[i]` is 0, as it is for a constant column. Columns of sparse data that no training row uses
    are not listed, and count as constant. Columns past `n_inputs`, which a new LIBSVM file may have, are not scaled.

    Under `scale: rank`, that value is then averaged with the standardised rank of x, which `ranks` gives.
    """

    n_inputs: int
    scale: Scale
    columns: Any
    fill: Any
    shift: Any
    divisor: Any
    ranks: Ranks | None = None

    @property
    def offset(self) -> float:
        return -1.0 if self.scale == "symmetric" else 0.0

    def _lookup(self, numbers: Floats, columns: Ints) -> Floats:
        """Return the entries of `fill`, `shift` or `divisor` for these columns, with 0 for an unlisted column."""
        slots = np.searchsorted(self.columns, columns)
        is_listed = np.append(self.columns, -1)[slots] == columns
        return np.where(is_listed, np.append(numbers, 0)[slots], 0)

    def imputed(self, x: Matrix) -> Matrix:
        """Return `x` with its missing values filled in. If it has none, return `x` itself."""
        if is_all_finite(x):
            return x
        if not is_sparse(x):
            return np.where(np.isnan(x), self._lookup(self.fill, np.arange(x.shape[1])), x)
        x = x.copy()
        is_missing = np.isnan(x.data)
        x.data[is_missing] = self._lookup(self.fill, x.indices[is_missing])
        return x

    def scaled(self, x: Matrix, memory: int) -> Matrix:
        """Scale imputed rows. Sparse rows become dense if a column is shifted, provided that they fit in `memory`."""
        if self.scale == "none":
            return x
        with np.errstate(all="ignore"):
            scaled = self._scale_sparse(x, memory) if is_sparse(x) else self._scale_dense(x)
        if not is_all_finite(scaled):
            raise InputError("a feature lies so far outside its training range that scaling overflows")
        return scaled

    def _scale_dense(self, x: Floats, in_place: bool = False) -> Floats:
        columns = np.arange(x.shape[1])
        is_extra = columns >= self.n_inputs
        divisor = np.where(is_extra, 1, self._lookup(self.divisor, columns))
        scaled = np.subtract(
            x, self._lookup(self.shift, columns), out=x if in_place and not self.ranks else None
        )
        scaled /= np.where(divisor == 0, 1, divisor)
        if self.offset:
            scaled += np.where(is_extra, 0, self.offset)
        scaled[:, divisor == 0] = 0
        if self.ranks:
            self.ranks.blend(scaled, x)
        return scaled

    def _scale_sparse(self, x: Matrix, memory: int) -> Matrix:
        if self.offset or self.ranks or self.shift[self.divisor != 0].any():
            check_room_to_densify(x, self.scale, memory)
            return self._scale_dense(x.toarray(), in_place=True)
        divisor = np.where(x.indices < self.n_inputs, self._lookup(self.divisor, x.indices), 1)
        values = np.where(divisor == 0, 0, x.data / divisor)
        return type(x)((values, x.indices, x.indptr), shape=x.shape)


@np.errstate(all="ignore")
def shift_and_divisor(scale: Scale, statistics: Statistics) -> tuple[Floats, Floats]:
    """Return each column's shift and divisor under `scale`. A constant column gets the divisor 0."""
    if scale == "none":
        return np.empty(0), np.empty(0)
    if scale in ("standard", "rank"):
        shift = statistics.mean
        divisor = statistics.deviation
    elif scale == "maxabs":
        shift = np.zeros_like(statistics.low)
        divisor = np.maximum(-statistics.low, statistics.high)
    else:
        shift = statistics.low
        divisor = (statistics.high - statistics.low) / (2 if scale == "symmetric" else 1)
    return shift.copy(), np.where(statistics.is_constant, 0, divisor)


def check_room_to_densify(x: Matrix, scale: Scale, memory: int) -> None:
    """Refuse to shift the columns of sparse rows if the dense result would not fit in `memory`."""
    # Ranks are read from one dense copy while another is written.
    needed = (16 if scale == "rank" else 8) * x.shape[0] * x.shape[1]
    if needed > memory:
        raise MemoryLimitError(
            "dataset.scale",
            f"{scale} would fill this sparse data, which needs {format_bytes(needed)} where --memory allows "
            f"{format_bytes(memory)}; use maxabs, which keeps it sparse",
        )
