"""Rows prepared for kernels. What is derived from them is computed once, and subsets inherit it."""

import threading
from collections.abc import Callable, Hashable
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from kernelcli import backends
from kernelcli.arrays import Floats, Ints, Matrix, is_sparse, to_dense
from kernelcli.backends.reference import Formula, Rows
from kernelcli.limits import check_sparse_size

# Past this ratio of squared norm to squared length scale, a float64 product keeps under 11 digits.
_CANCELLATION_LIMIT = 2.5e4
# Centre when the mean's squared norm is this many times the variance. Only in float64 does it cost a copy.
_CENTRED_FROM = {"f": 0.5, "d": 4.0}


class Points:
    """Rows of `x` in a working precision.

    Points that are to be paired must share a frame (one centre, one storage): make them with `beside`.
    `centred` allows moving the origin to limit cancellation; `exact` takes distances from differences.
    """

    def __init__(self, x: Matrix, dtype: Any = np.float64, *, centred: bool = False, exact: bool = False):
        if is_sparse(x):
            check_sparse_size(x.shape[1], x.nnz)
        self.dtype = np.dtype(dtype)
        self.exact = exact
        self._centred = centred
        self._count: int = x.shape[0]
        self._derived: dict[Hashable, Any] = {"x": x}
        self._of_kernel: dict[Hashable, Any] = {}
        self._frame: Points | None = None
        self._parent: Points | None = None
        self._index: slice | Ints = slice(None)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: slice | Ints) -> "Points":
        subset = Points.__new__(Points)
        subset.dtype, subset.exact, subset._centred = self.dtype, self.exact, self._centred
        subset._count = len(range(self._count)[index]) if isinstance(index, slice) else len(index)
        subset._of_kernel = {}
        subset._derived, subset._frame, subset._parent, subset._index = {}, self.frame, self, index
        return subset

    @property
    def frame(self) -> "Points":
        return self if self._frame is None else self._frame

    def beside(self, x: Matrix) -> "Points":
        """Other rows, in this frame."""
        if is_sparse(self.frame.x) and not is_sparse(x):
            x = to_sparse(x)
        other = self._like(x if is_sparse(self.frame.x) else to_dense(x))
        other._frame = self.frame
        return other

    def for_another_kernel(self) -> "Points":
        """The same whole set. It shares what depends on the rows alone, and nothing that a kernel's parameters made."""
        other = copy(self)
        other._of_kernel = {}
        return other

    def derived(self, key: Hashable, compute: Callable[["Points"], Any]) -> Any:
        """`compute` of the whole set, which must give one item a row, cut down to these rows.

        The key is a word if the result depends on the rows alone, and otherwise a tuple with the parameters.
        """
        known = self._derived if isinstance(key, str) else self._of_kernel
        if key not in known:
            parent = self._parent
            known[key] = (
                compute(self) if parent is None else _taken(parent.derived(key, compute), self._index)
            )
        return known[key]

    def mapped(self, key: Hashable, transform: Callable[[Matrix], Matrix]) -> "Points":
        def compute(whole: Points) -> Points:
            if whole._frame is None:
                return whole._like(transform(whole.x))
            return whole.frame.mapped(key, transform).beside(transform(whole.x))

        return self.derived(key, compute)

    def uncentred(self) -> "Points":
        """For a formula that divides by a row's own size, and so cannot bear an error of the centre's size."""

        def compute(whole: Points) -> Points:
            if whole._frame is None:
                return Points(whole.x, whole.dtype, exact=whole.exact)
            return whole.frame.uncentred().beside(whole.x)

        return self if self.centre is None else self.derived("uncentred", compute)

    def keep_products(self) -> None:
        """Compute all dot products once, when first asked for, so that every kernel on these rows shares them."""
        self._derived["products_lock"] = threading.Lock()

    @property
    def keeps_products(self) -> bool:
        return "products_lock" in self._derived

    def products_with(self, other: "Points") -> Floats:
        """The dot products of the coordinates."""
        if self.frame.keeps_products:
            (whole, rows), (other_whole, columns) = self.origin(), other.origin()
            if whole is other_whole is self.frame:
                with whole._derived["products_lock"]:
                    table = whole.derived("products", lambda w: dot_products(w.coordinates, w.coordinates))
                out = np.empty((len(rows), len(columns)), self.dtype)
                backends.core.gather(table, rows, columns, out)
                return out
        if self.dtype != np.float32 and not is_sparse(self.frame.x):
            return dot_products(self.coordinates, other.coordinates)
        return _products_in_core(self.for_core(), other.for_core())

    def origin(self) -> tuple["Points", Ints]:
        """The whole set that these rows were taken from, and their places in it."""
        whole = self
        while whole._parent is not None:
            whole = whole._parent
        return whole, self.derived("places", lambda points: np.arange(len(points)))

    def for_core(self, norms: bool = False) -> Rows:
        """The coordinates, by their places in the whole set, so that none is copied."""
        whole, places = self.origin()
        return Rows(whole.coordinates, places, whole.half_norms if norms else None)

    def as_given(self) -> Rows:
        whole, places = self.origin()
        return Rows(whole.x, places)

    def _like(self, x: Matrix) -> "Points":
        return Points(x, self.dtype, centred=self._centred, exact=self.exact)

    @property
    def x(self) -> Matrix:
        """The rows as given, in float64."""
        return self.derived("x", lambda whole: whole.x)

    @property
    def width(self) -> int:
        return self.frame.x.shape[1]

    @cached_property
    def centre(self) -> Floats | None:
        """The frame's origin, where the data lie far enough from zero for that to matter."""
        if self._frame is not None:
            return self._frame.centre
        if not self._centred or is_sparse(self.x) or not len(self) or self.dtype.char not in _CENTRED_FROM:
            return None
        sample = self.x[:: max(1, len(self) // 500)]
        mean, spread = sample.mean(axis=0), sample.std(axis=0)
        if not mean @ mean > _CENTRED_FROM[self.dtype.char] * spread @ spread:
            return None
        # A centre with few binary digits leaves whole numbers exact.
        grain = np.exp2(np.floor(np.log2(np.where(spread > 0, spread, 1))) - 2)
        return np.where(spread > 0, np.round(mean / grain) * grain, sample[0])

    @property
    def coordinates(self) -> Matrix:
        """The rows less the centre, in the working precision."""
        return self.derived("coordinates", Points._coordinates)

    def _coordinates(self) -> Matrix:
        if is_sparse(self.x):
            values = self.x.data.astype(self.dtype, copy=False)
            columns, starts = (np.asarray(part, np.int32) for part in (self.x.indices, self.x.indptr))
            return type(self.x)((values, columns, starts), self.x.shape)
        if self.centre is None:
            return np.ascontiguousarray(self.x, self.dtype)
        return np.subtract(self.x, self.centre, out=np.empty(self.x.shape, self.dtype), casting="same_kind")

    @property
    def half_norms(self) -> Floats:
        """½‖coordinates‖²."""
        return self.derived("half_norms", lambda w: (squared_norms(w.coordinates) / 2).astype(w.dtype))

    @cached_property
    def reach(self) -> float:
        """The largest of `half_norms` in the whole set; products lose that much to cancellation."""
        return float(self.half_norms.max(initial=0)) if self._parent is None else self._parent.reach

    def needs_differences(self, rate: float) -> bool:
        """Whether rate·‖x−z‖² would lose too many digits if taken from dot products.

        Float32 always takes the products, and its error bound says whether they will do.
        """
        if rate == np.inf or self.exact:
            return True
        return self.dtype != np.float32 and rate * self.reach > _CANCELLATION_LIMIT


def _taken(whole: Any, index: slice | Ints) -> Any:
    """`take` is several times faster than indexing on narrow rows."""
    return (
        whole.take(index, axis=0)
        if isinstance(whole, np.ndarray) and not isinstance(index, slice)
        else whole[index]
    )


def dot_products(left: Matrix, right: Matrix) -> Floats:
    if not is_sparse(left):
        # NumPy halves the work of a square of one array, then mirrors it so slowly that narrow data loses.
        return left @ (right.copy() if left is right and left.shape[1] < 150 else right).T
    return _products_in_core(Rows(left, np.arange(left.shape[0])), Rows(right, np.arange(right.shape[0])))


def _products_in_core(left: Rows, right: Rows) -> Floats:
    """For sparse rows, and for float32, whose error bound relies on the order in which the core sums."""
    out = np.empty((len(left.places), len(right.places)), left.x.dtype)
    backends.core_for(out.dtype).kernel_values(Formula("dot"), left, right, out)
    return out


def squared_norms(x: Matrix) -> Floats:
    """Summed in float64 at least, so that float32 rows carry one rounding and not one a column."""
    wide = np.promote_types(x.dtype, np.float64)
    if is_sparse(x):
        squares = np.append(np.square(x.data, dtype=wide), 0)
        return np.where(np.diff(x.indptr) > 0, np.add.reduceat(squares, x.indptr[:-1]), 0)
    if x.shape[1] < 32 or x.dtype != wide:
        return np.einsum("ij,ij->i", x, x, dtype=wide)
    return np.vecdot(x, x)


def to_sparse(x: Floats) -> Matrix:
    from scipy.sparse import csr_array

    filled = x != 0
    places = np.flatnonzero(filled)
    starts = np.searchsorted(places, np.arange(len(x) + 1) * x.shape[1]).astype(np.int32)
    return csr_array((x.ravel()[places], (places % x.shape[1]).astype(np.int32), starts), shape=x.shape)
