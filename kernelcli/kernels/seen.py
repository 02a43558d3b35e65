"""The training rows as one part of a kernel sees them, from which a learned parameter takes its start."""

import math

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Floats, Ints, is_sparse
from kernelcli.errors import SettingError
from kernelcli.kernels.points import Points, squared_norms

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
        if self.features is None or self.points.width > MOST_SCALES:
            raise SettingError(
                "",
                f"one value for each of {self.points.width:,} columns is past the limit of {MOST_SCALES:,}; "
                "learn one for all, as rbf(gamma=learn) does, or choose some `columns`",
            )
        return np.unique(self.inputs[self.features], return_inverse=True)[1]

    @property
    def variances(self) -> Floats:
        x = self.points.x
        if not is_sparse(x):
            return x.var(axis=0)
        used = np.unique(x.indices)
        dense = x[:, used].toarray() if x.shape[1] <= MOST_SCALES else None
        if dense is None:  # Only their sum is wanted of so many.
            means = np.bincount(used.searchsorted(x.indices), x.data) / x.shape[0]
            return np.array([max(squared_norms(x).mean() - means @ means, 0.0)])
        found = np.zeros(x.shape[1])
        found[used] = dense.var(axis=0)
        return found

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
        return float(self.variances.sum()) or 1.0
