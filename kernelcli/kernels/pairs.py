"""The quantities that kernels are written in: dot products, distances and sums over columns.

Each is computed once for a tile and shared by all parts of a composite kernel, so never write to one.
"""

from collections.abc import Callable, Container, Hashable, Iterator
from typing import Any

import numpy as np
from msgspec import Struct

from kernelcli import backends
from kernelcli.arrays import Floats, Ints, Matrix, is_sparse, on_columns, without_empty_columns
from kernelcli.backends.reference import RUN, TERMS, Formula, Rows
from kernelcli.kernels.points import Points, squared_norms

_SPARSE_COLUMNS_AT_ONCE = 256
_DENSE_W_UP_TO_COLUMNS = 200_000


class Fused(Struct, frozen=True):
    """Kernel values as the core computes them, with no tile in between."""

    formula: Formula
    left: Rows
    right: Rows


class Pairs:
    """Every left row with every right row. Results are left × right, in the working precision."""

    def __init__(self, left: Points, right: Points) -> None:
        self.left = left
        self.right = right
        self.dtype = left.dtype
        self._core = backends.core_for(left.dtype)
        self._shared: dict[Hashable, Any] = {}

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.left), len(self.right)

    def _once(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]

    def _like(self, left: Points, right: Points) -> "Pairs":
        return type(self)(left, right)

    def _half_norms(self) -> tuple[Floats, Floats]:
        return self.left.half_norms, self.right.half_norms

    def placed(self, array: Floats) -> Floats:
        """A host array, where the results are."""
        return array

    def filled(self, value: float) -> Floats:
        """A new array of one value."""
        return np.full(self.shape, value, self.dtype)

    def values_of(self, kernel: Hashable, compute: Callable[[], Floats]) -> Floats:
        return compute()

    def mapped(self, key: Hashable, transform: Callable[[Matrix], Matrix]) -> "Pairs":
        """The same pairs after a transform of the rows. `key` must identify the transform."""
        left, right = self.left, self.right
        return self._once(key, lambda: self._like(left.mapped(key, transform), right.mapped(key, transform)))

    def uncentred(self) -> "Pairs":
        return self if self.left.centre is None else self._like(self.left.uncentred(), self.right.uncentred())

    def with_right(self, right: Points) -> "Pairs":
        return self._like(self.left, right)

    def each(self, key: Hashable, function: Callable[[Points], Floats]) -> tuple[Floats, Floats]:
        """A value for each row of both sides, shaped to broadcast against results."""
        left, right = (side.derived(key, function).astype(self.dtype) for side in (self.left, self.right))
        return left[:, None], right

    def dot(self) -> Floats:
        """x·z"""
        centre = self.left.centre
        if centre is None:
            return self._product()

        def uncentred() -> Floats:
            left, right = self.each("shift", lambda whole: (whole.x - centre / 2) @ centre)
            return self._product() + left + right

        return self._once("dot", uncentred)

    def leading_dot(self) -> Floats:
        """x·z as a new array, for dense rows, over the columns that the right ones have. The left may have more."""
        return self.left.x[:, : self.right.width] @ self.right.x.T

    def squared_distance(self, gamma: float = np.inf) -> Floats:
        """‖x−z‖², accurate enough to be multiplied by `gamma`: by default, to the last digits."""
        if self._cancels(gamma):
            return self.column_sums("squared")

        def from_product() -> Floats:
            left, right = self._half_norms()
            halves = left[:, None] + right - self._product()
            return np.maximum(np.add(halves, halves, out=halves), 0, out=halves)

        return self._once("squared_distance", from_product)

    def gaussian(self, gamma: float) -> Floats:
        """exp(−gamma‖x−z‖²)"""
        if self._cancels(gamma):
            return self.exponential(self.squared_distance(), gamma)
        out = np.empty(self.shape, self.dtype)
        self._core.gaussian(self._product(), *self._half_norms(), 2 * gamma, out)
        return out

    def fused_gaussian(self, gamma: float) -> Fused | None:
        left, right = self.left, self.right
        if not self._cancels(gamma):
            return Fused(Formula("gaussian", gamma), left.for_core(norms=True), right.for_core(norms=True))
        if is_sparse(left.frame.x) or self.dtype == np.float32:
            return None
        return Fused(Formula("gaussian_of_differences", gamma), left.as_given(), right.as_given())

    def fused_product(self, formula: Formula) -> Fused | None:
        """For a formula of x·z."""
        if self.left.centre is not None:
            return None
        return Fused(formula, self.left.for_core(), self.right.for_core())

    def add_gaussian_rows(self, gamma: float, weights: Floats, out: Floats) -> None:
        """out += weights @ gaussian(gamma)"""
        add_weighted_rows(self.gaussian(gamma), weights, out)

    def add_dot_rows(self, weights: Floats, out: Floats) -> None:
        """out += weights @ dot()"""
        add_weighted_rows(self.dot(), weights, out)

    def exponential(self, distances: Floats, rate: float) -> Floats:
        """exp(−rate · distances) for distances ≥ 0, several times faster than NumPy's exp."""
        out, zeros = np.empty_like(distances), np.zeros(distances.size, self.dtype)
        self._core.gaussian(distances.reshape(1, -1), zeros[:1], zeros, -rate, out.reshape(1, -1))
        return out

    def column_sums(self, term: str) -> Floats:
        """Σ_d term(x_d, z_d), for a term of backends.reference.TERMS."""
        return self._once(term, lambda: self._column_sums(term))

    def _cancels(self, gamma: float) -> bool:
        return self.left.needs_differences(gamma) or self.right.needs_differences(gamma)

    def _product(self) -> Floats:
        return self._once("product", lambda: self.left.products_with(self.right))

    def _column_sums(self, term: str) -> Floats:
        def sums(left: Floats, right: Floats) -> Floats:
            out = np.empty(self.shape, self.dtype)
            left, right = (np.ascontiguousarray(side, self.dtype) for side in (left, right))
            self._core.column_sums(out, list(TERMS).index(term), left, right)
            return out

        if not is_sparse(self.left.x):
            return sums(self.left.x, self.right.x)
        total = np.zeros(self.shape, self.dtype)
        for _, left, right in self._dense_blocks():  # Every term is 0 where both rows are.
            total += sums(left, right)
        return total

    def by_column(self, compute: Callable[[Floats, Floats, Ints], Floats]) -> Floats:
        """A number for each column, from `compute` of both sides' dense entries in some columns, and their places.

        A column in which sparse rows have no entry gets 0.
        """
        found = np.zeros(self.left.width)
        for columns, left, right in self._dense_blocks():
            found[columns] = compute(left, right, columns)
        return found

    def _dense_blocks(self) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Dense rows whole; and sparse rows a few columns at a time, without those that are empty on both sides."""
        left, right = self.left.x, self.right.x
        if not is_sparse(left):
            yield np.arange(left.shape[1]), left, right
            return
        used = np.union1d(left.indices, right.indices)
        left, right = on_columns(left, used), on_columns(right, used)
        for start in range(0, len(used), _SPARSE_COLUMNS_AT_ONCE):
            span = slice(start, start + _SPARSE_COLUMNS_AT_ONCE)
            yield used[span], left[:, span].toarray(), right[:, span].toarray()


class SummingPairs(Pairs):
    """For kernels that only ever add up rows of these two quantities: no tile is formed, so it may be large."""

    def add_gaussian_rows(self, gamma: float, weights: Floats, out: Floats) -> None:
        if fused := self.fused_gaussian(gamma):
            ends, outputs = np.array([len(weights)]), np.zeros((1, 1), np.int64)
            weights = np.ascontiguousarray(weights[:, None])
            self._core.add_kernel_sums(
                fused.formula, fused.left, fused.right, weights, ends, outputs, out[None]
            )
            return
        for start in range(0, len(weights), RUN):
            some = slice(start, start + RUN)
            Pairs(self.left[some], self.right).add_gaussian_rows(gamma, weights[some], out)

    def add_dot_rows(self, weights: Floats, out: Floats) -> None:
        left, right = self.left.x, self.right.x
        if self.left.width > _DENSE_W_UP_TO_COLUMNS:
            left, columns = without_empty_columns(left)
            right = right if columns is None else on_columns(right, columns)
        out += right @ (left.T @ weights)


class RecallingPairs(Pairs):
    """Keeps the values of every part, for its slopes. Those of the `fixed` parts go in `lasting`, which outlives it."""

    def __init__(
        self,
        left: Points,
        right: Points,
        fixed: Container[Hashable] = (),
        lasting: dict[Hashable, Floats] | None = None,
    ) -> None:
        super().__init__(left, right)
        self._fixed = fixed
        self._lasting = {} if lasting is None else lasting
        self._transforms: tuple[Hashable, ...] = ()

    def values_of(self, kernel: Hashable, compute: Callable[[], Floats]) -> Floats:
        if kernel not in self._fixed:
            return self._once(kernel, compute)
        if (key := (self._transforms, kernel)) not in self._lasting:
            self._lasting[key] = compute()
        return self._lasting[key]

    def mapped(self, key: Hashable, transform: Callable[[Matrix], Matrix]) -> Pairs:
        pairs = super().mapped(key, transform)
        assert isinstance(pairs, RecallingPairs)
        pairs._fixed = self._fixed
        pairs._lasting = self._lasting
        pairs._transforms = (*self._transforms, key)
        return pairs


class SelfPairs(Pairs):
    """Each row with itself, so that a kernel's formula also gives its diagonal."""

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.left),)

    def each(self, key: Hashable, function: Callable[[Points], Floats]) -> tuple[Floats, Floats]:
        _, values = super().each(key, function)
        return values, values

    def dot(self) -> Floats:
        return self.each("squared_norms", lambda whole: squared_norms(whole.x))[0]

    def _cancels(self, gamma: float) -> bool:
        return True

    def _column_sums(self, term: str) -> Floats:
        if term == "minimum":
            return np.asarray(self.left.x.sum(axis=1), self.dtype)
        return np.zeros(self.shape, self.dtype)


def add_weighted_rows(values: Floats, weights: Floats, out: Floats) -> None:
    """out += weights @ values, summed in the precision of `out`."""
    backends.core_for(values.dtype).add_rows(
        np.ascontiguousarray(values), np.arange(len(weights)), weights, out
    )
