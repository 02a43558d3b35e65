"""The training rows as one part of a kernel sees them, from which a learned parameter takes its start."""

import math

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Floats, Ints, Matrix, is_sparse, without_empty_columns
from kernelcli.errors import SettingError
from kernelcli.kernels.points import Points

MOST_SCALES = 2000
_FINER = 0.1  # Like terms of a sum would stay alike, so each starts at this share of the last one's scale.


class Seen(Struct, frozen=True):
    points: Points
    targets: Floats | None  # A column for each output.
    features: Ints | None  # Its columns' places among the table's features; None for the terms of an object.
    inputs: Ints  # Each of the table's features' input column. A category has several.
    earlier: int = 0  # The terms of its sum that learn the same thing on the same columns, before it.

    def taken(self, points: Points, columns: Ints | None) -> "Seen":
        return structs.replace(self, points=points, features=columns)

    @property
    def fineness(self) -> float:
        return _FINER**self.earlier

    @property
    def groups(self) -> Ints:
        """For each column, the number of its input among those seen, from 0."""
        count = self.points.width
        if self.features is not None:
            inputs = self.inputs[self.features]
            is_seen = np.bincount(inputs) > 0
            count = int(is_seen.sum())
            if count <= MOST_SCALES:
                return np.flatnonzero(is_seen).searchsorted(inputs)
        raise SettingError(
            "",
            f"one value for each of {count:,} columns is past the limit of {MOST_SCALES:,}; "
            "learn one for all, as rbf(gamma=learn) does, or choose some `columns`",
        )

    @property
    def variances(self) -> Floats:
        return column_variances(self.points.x)

    @property
    def total_variance(self) -> float:
        """The sum of `variances`, found without an entry for each empty column of a very wide matrix."""
        return float(column_variances(without_empty_columns(self.points.x)[0]).sum())

    @property
    def spreads(self) -> Floats:
        """Each column's deviation. The one-hot features of a category count as one column of deviation 1."""
        groups = self.groups
        spreads = np.sqrt(self.variances)
        return np.where((np.bincount(groups)[groups] > 1) | (spreads == 0), 1.0, spreads)

    @property
    def length_scales(self) -> Floats:
        """Those at which two typical rows are about one scale apart."""
        return math.sqrt(self.groups.max() + 1) * self.spreads * self.fineness

    @property
    def squared_extent(self) -> float:
        """Half the mean squared distance between two rows."""
        return self.total_variance or 1.0


def column_variances(x: Matrix) -> Floats:
    """Each column's variance, which is exactly 0 for a constant one. Sparse rows stay sparse."""
    if not is_sparse(x):
        return np.where((x == x[0]).all(axis=0), 0.0, x.var(axis=0))
    count, width = x.shape
    zeros = count - np.bincount(x.indices, minlength=width)
    # Measuring a full column from one of its entries leaves no rounding in a constant one.
    anchors = np.where(zeros, 0.0, x[:1].toarray()[0])
    entries = x.data - anchors[x.indices]
    means = np.bincount(x.indices, entries, width) / count
    return (np.bincount(x.indices, (entries - means[x.indices]) ** 2, width) + zeros * means**2) / count
