"""A kernel on each input column alone, as explicit features, with which a test says where a difference lies."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from numpy.polynomial.legendre import legvander

from kernelcli.analyses.permutation.forms import FeatureMap, approximate_features
from kernelcli.datasets import Dataset
from kernelcli.datasets.fingerprints import fingerprint_kernels
from kernelcli.experiment.preparation import Prepared
from kernelcli.kernels import Kernel
from kernelcli.kernels.algebra import Normalize
from kernelcli.matrices.low_rank import Nystrom
from kernelcli.models.trained import training_rows
from kernelcli.system.arrays import Floats, is_sparse, to_dense
from kernelcli.system.resources import Resources

# Legendre polynomials of a column's ranks respond to its location, its spread, its skew and its tails, in that
# order (Neyman's smooth test). These weights give the polynomial of degree k the variance 1/k.
_DEGREES = np.arange(1, 5)
_DEGREE_WEIGHTS = np.sqrt((2 * _DEGREES + 1) / _DEGREES)
_MOST_LEVELS = 50  # The rarer levels of a category are taken together.
# Levels are weighted as in the chi-squared test. This is added to their shares, so that a stray row counts for little.
_SMALL_SHARE = 0.01
_OBJECT_RANK = 200


class Target(Struct, frozen=True):
    """A target that both samples have. It is tested as one more column, but is no input of the kernel."""

    name: str
    values: Floats  # Numbers, or the codes of the levels. NaN is a missing value.
    levels: list[str] | None

    def features(self) -> FeatureMap:
        return (_rank_features if self.levels is None else _level_features)(self.values)


def column_values(rows: Dataset) -> Iterator[Floats]:
    """Yield each named input column of the rows, as `Dataset.x` holds it."""
    x = rows.x.tocsc() if is_sparse(rows.x) else rows.x
    return (to_dense(x[:, [at]]).ravel() for at in range(len(rows.layout.columns)))


def column_features(prepared: Prepared, seed: int, resources: Resources) -> list[FeatureMap]:
    """Return a feature map for each of the layout's `columns`."""
    rows = prepared.dataset
    kernels = _object_kernels(prepared)
    return [
        approximate_features(Nystrom(rank=_OBJECT_RANK), kernels[at], prepared.source(seed), resources)
        if at in kernels
        else (_level_features if at in rows.levels else _rank_features)(values)
        for at, values in enumerate(column_values(rows))
    ]


def _object_kernels(prepared: Prepared) -> dict[int, Kernel]:
    """Return the kernel for each input of objects or fingerprints. For objects it is a part of the test's kernel."""
    layout = prepared.dataset.layout
    parts = {part.columns: part for part in reversed(list(prepared.kernel.walk())) if part.request}
    kernels: dict[int, Kernel] = {
        at: Normalize(kernel=parts[one.name,]) for at, one in layout.objects.items()
    }
    rows = training_rows(prepared.x, None, prepared.preprocessor)
    for at, expression in zip(layout.fingerprints, fingerprint_kernels(layout), strict=True):
        kernels[at] = Kernel.from_tree(expression).resolve(rows)
    return kernels


def _rank_features(values: Floats) -> FeatureMap:
    """Return polynomials of each value's mid-rank, and an indicator if any value is missing."""
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    codes = codes.astype(np.min_scalar_type(len(distinct)))
    is_missing = np.isnan(distinct)
    n_missing = counts[is_missing].sum()
    ranks = (2 * counts.cumsum() - counts) / max(len(values) - n_missing, 1) - 1

    def features(span: slice) -> Floats:
        own = codes[span]
        polynomials = legvander(ranks[own], len(_DEGREES))[:, 1:] * _DEGREE_WEIGHTS
        if not n_missing:
            return polynomials
        polynomials[is_missing[own]] = 0
        return np.column_stack(
            [polynomials, is_missing[own] / np.sqrt(n_missing / len(values) + _SMALL_SHARE)]
        )

    return features


def _level_features(values: Floats) -> FeatureMap:
    """Return a weighted indicator for each level of a category. A missing value is a level too."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    by_size = np.argsort(np.argsort(-counts, kind="stable"))
    codes = np.minimum(by_size, _MOST_LEVELS)[codes].astype(np.uint8)
    table = np.diag((np.bincount(codes) / len(codes) + _SMALL_SHARE) ** -0.5)
    return lambda span: table[codes[span]]
