"""What every kernel is: a small immutable value with a formula."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Self, TypeVar

import numpy as np
from msgspec import structs

from kernelcli.arrays import Floats, Ints, Matrix, Random, RowForm, is_sparse
from kernelcli.errors import InputError, SettingError
from kernelcli.kernels import plugins
from kernelcli.kernels.expressions.trees import parse, unparse
from kernelcli.kernels.features import FeatureMap, NoFeatureMapError
from kernelcli.kernels.pairs import Fused, Pairs, SelfPairs, add_weighted_rows
from kernelcli.kernels.points import Points
from kernelcli.kernels.rounding import Rounding, UnknownRoundingError
from kernelcli.kernels.rows import TrainingRows, as_matrix, take_columns
from kernelcli.kernels.seen import Seen
from kernelcli.kernels.strips import in_strips
from kernelcli.objects.request import Block, Needs, Request
from kernelcli.schema import LEARN, Count, Variant, about, to_tree, under

KINDS: dict[str, type["Kernel"]] = {}

PairsOrPoints = TypeVar("PairsOrPoints", Pairs, Points)

# In multiply-adds: an exponential, and one term of a sparse dot product.
_FUNCTION_COST = 25
_SPARSE_TERM_COST = 2
# Up to this many rows, calling a kernel takes distances from differences, which is slower and more accurate.
_EXACT_UP_TO_ROWS = 1000
_DIFFERENCE_STEP = 1e-5


class Kernel(Variant, frozen=True, kw_only=True):
    """To add a kernel, subclass this with a `name`, fields for its parameters, and a `formula`.

    The other methods have safe defaults. Where there is a pair such as `rounding` and `_rounding`, override
    the second: the first applies `columns` and then calls it.
    """

    columns: Annotated[
        tuple[Count | str, ...] | None, about("The features that it sees, by name or by number from 1.")
    ] = None
    # Set by `resolve` where some columns are objects: the features that it sees, before any `columns`.
    _block: Block | None = None

    # The rows that it takes, which decides how a data file is read.
    row_form: ClassVar[RowForm] = "vectors"
    # The parameters that an optimiser must leave alone: they pick the formula, or move it in jumps.
    fixed_parameters: ClassVar[tuple[str, ...]] = ()
    # Whether it is x·z, so that a model has one weight for each column that it sees.
    is_linear: ClassVar[bool] = False
    # Whether its parts only add up, so that they compete to explain the same targets.
    adds_its_parts: ClassVar[bool] = False
    # Whether it reads counts or positions, which scaling would destroy.
    needs_own_units: ClassVar[bool] = False
    # Which of "dot", "distance" and "entries" the formula reads; rows are laid out to suit.
    reads: ClassVar[tuple[str, ...]] = ("entries",)

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            KINDS[cls.name] = cls

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.columns == ():
            raise SettingError("columns", "lists no column; leave the key out to use them all")
        if self.columns and len(self.columns) > 1 and self.request:
            raise SettingError("columns", f"{self.name} reads one column; add a kernel for each")

    def __repr__(self) -> str:
        fields = (f"{name}={getattr(self, name)!r}" for name in self.__struct_fields__ if name[0] != "_")
        return f"{type(self).__name__}({', '.join(fields)})"

    @classmethod
    def kinds(cls) -> Mapping[str, type["Kernel"]]:
        return KINDS

    @classmethod
    def kind_named(cls, word: object) -> type[Any]:
        with suppress(SettingError):
            return super().kind_named(word)
        if word == "learn":
            problem = (
                "learn is a parameter's value, as in matern(length_scale=learn); auto searches for a kernel"
            )
            raise SettingError("", problem)
        plugins.load_entry_points()
        try:
            return super().kind_named(word)
        except SettingError as error:
            unknown, _, choices = error.problem.rpartition("; ")
            if "did you mean" in choices:
                raise SettingError("", f"{error.problem} ({plugins.ADVICE})") from None
            raise SettingError("", f"{unknown} ({plugins.ADVICE}); {choices}") from None

    @classmethod
    def expand(cls, tree: Any) -> Any:
        return parse(tree) if isinstance(tree, str) else tree

    @classmethod
    def can_learn(cls, attribute: str) -> bool:
        return attribute not in cls.fixed_parameters

    def formula(self, pairs: Pairs) -> Floats:
        raise NotImplementedError

    @property
    def psd(self) -> bool | None:
        """Whether every Gram matrix is positive semi-definite; None if only the numbers can tell."""
        return None

    @property
    def parts(self) -> tuple["Kernel", ...]:
        return ()

    @property
    def request(self) -> Request | None:
        """The column of objects that it reads itself, if any."""
        return None

    @property
    def reads_vectors(self) -> bool:
        """Whether it reads the columns that are not objects itself, and not only through its parts."""
        return not self.parts and self.request is None

    @property
    def needs(self) -> Needs:
        requests = tuple(request for kernel in self.walk() if (request := kernel.request))
        return Needs(requests, not requests or any(kernel.reads_vectors for kernel in self.walk()))

    @property
    def is_plainly_linear(self) -> bool:
        """Whether w has a weight for each of the rows' own features."""
        return self.is_linear and self.columns is None and self._block is None

    @property
    def only_sums(self) -> bool:
        """Whether `add_rows` needs nothing but what SummingPairs does directly."""
        return False

    def entry_cost(self, x: Matrix) -> float:
        """Roughly the multiply-adds in one value on such rows."""
        products = _SPARSE_TERM_COST * x.nnz / max(x.shape[0], 1) if is_sparse(x) else x.shape[1]
        return _FUNCTION_COST + products

    def walk(self) -> Iterator["Kernel"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def all_reads(self) -> set[str]:
        return {quantity for kernel in self.walk() for quantity in kernel.reads}

    def needs_non_negative(self) -> bool:
        return any(part.needs_non_negative() for part in self.parts)

    def check_composable(self) -> None:
        """Refuse to be a part of another kernel."""

    def resolve(self, rows: TrainingRows) -> Self:
        """This kernel with every word replaced by the number that it comes to on these rows."""
        if request := self.request:
            if rows.locate is None:
                raise SettingError(
                    "", f"{self.name} reads texts, sequences, molecules or graphs, and not numbers"
                )
            block = rows.locate(request)
            return structs.replace(self, columns=(block.column,), _block=block)
        if rows.locate and not self.needs.requests and any(kernel.reads_vectors for kernel in self.walk()):
            if not rows.vector_block.stop:
                raise SettingError(
                    "", f"{self} reads numbers and categories, and the data has none; leave it out"
                )
            return structs.replace(self.resolve(rows.vectors), _block=rows.vector_block)
        if self._block is not None:  # It was resolved on a table with objects, and these rows have none.
            return structs.replace(self, _block=None).resolve(rows)
        if self.columns is None:
            return structs.replace(self, **self._resolved_fields(rows))
        numbers = rows.column_numbers(self.columns)
        return structs.replace(self, columns=numbers, **self._resolved_fields(rows.only(numbers)))

    def _resolved_fields(self, rows: TrainingRows) -> dict[str, Any]:
        return {}

    def points(self, x: Matrix, dtype: Any = np.float64, *, exact: bool = False) -> Points:
        return Points(x, dtype, centred=not exact and "distance" in self.all_reads(), exact=exact)

    def beside(self, sources: Points, x: Matrix) -> Points:
        """The rows `x`, ready to be paired with `sources`."""
        return sources.beside(x)

    def evaluate(self, pairs: Pairs) -> Floats:
        """`formula` on its own columns."""
        return pairs.values_of(self, lambda: self.formula(self._own_columns(pairs)))

    def fused(self, pairs: Pairs) -> Fused | None:
        """These values as one of the core's own formulas, if they are. The core then needs no help from Python."""
        return self._fused(self._own_columns(pairs))

    def _fused(self, pairs: Pairs) -> Fused | None:
        return None

    def add_rows(self, pairs: Pairs, weights: Floats, out: Floats) -> None:
        """out += weights @ K. Some kernels can do so without forming K."""
        self._add_rows(self._own_columns(pairs), weights, out)

    def _add_rows(self, pairs: Pairs, weights: Floats, out: Floats) -> None:
        add_weighted_rows(self.formula(pairs), weights, out)

    def _own_columns(self, rows: PairsOrPoints) -> PairsOrPoints:
        if (block := self._block) is not None:
            rows = rows if block.is_whole else rows.mapped(("block", block), block.of)
            if block.column is not None:
                return rows
        if (columns := self.columns) is None:
            return rows
        return rows.mapped(("columns", columns), lambda x: take_columns(x, columns))

    @property
    def learns(self) -> bool:
        """Whether any of its numbers is still left to `learn`."""
        values = (value for kernel in self.walk() for value in structs.astuple(kernel))
        return any(value is LEARN or (isinstance(value, tuple) and LEARN in value) for value in values)

    @property
    def learns_alike(self) -> Hashable:
        """Equal for kernels that would learn the same thing if they started alike."""
        return self.name

    def seen_points(self, points: Points) -> Points:
        return self._own_columns(points)

    def seen_features(self, features: Ints | None) -> Ints | None:
        """Which of those round it it sees; None if it reads an object."""
        if features is None or self.request:
            return None
        return features if self.columns is None else features[np.array(self.columns) - 1]

    def with_parts(self, parts: Sequence["Kernel"]) -> Self:
        raise NotImplementedError

    def start(self, key: str, seen: Seen, per_column: bool) -> Any:
        """Where learning starts: a number, or an array with one for each column. By default the key's default."""
        default = next(field.default for field in structs.fields(self) if field.name == key)
        return default if isinstance(default, float) and default > 0 else 1.0

    def step(self, key: str, start: float, seen: Seen) -> float:
        """The change in the parameter's logarithm that matters about as much as 1 does in a length scale's."""
        return 1.0

    def dimension_of(self, key: str) -> int:
        """The power of a column's unit that the parameter is measured in."""
        return 0

    def slope(self, key: str, pairs: Pairs, weights: Floats) -> Any:
        """⟨weights, ∂K/∂log θ⟩ for the parameter `key`; an array if that is a list."""
        found = self._slope(key, self._own_columns(pairs), weights, self.evaluate(pairs))
        return self._slope_by_differences(key, pairs, weights) if found is None else found

    def _slope(self, key: str, pairs: Pairs, weights: Floats, values: Floats) -> Any:
        """None leaves it to differences."""
        return None

    def _slope_by_differences(self, key: str, pairs: Pairs, weights: Floats) -> Floats:
        """Backward and of second order, so that a parameter at its upper limit stays within it."""
        value = getattr(self, key)
        items = np.ravel(value)

        def total(place: int, steps: int) -> float:
            moved = np.where(np.arange(len(items)) == place, items * np.exp(-steps * _DIFFERENCE_STEP), items)
            other = structs.replace(
                self, **{key: tuple(moved.tolist()) if isinstance(value, tuple) else moved.item()}
            )
            return float(np.vdot(weights, (other if steps else self).evaluate(pairs)))

        differences = [3 * total(at, 0) - 4 * total(at, 1) + total(at, 2) for at in range(len(items))]
        return np.array(differences) / (2 * _DIFFERENCE_STEP)

    def passed_to(self, place: int, pairs: Pairs, weights: Floats) -> Iterator[tuple[Pairs, Floats]]:
        """The chain rule: the weights on that part's values that amount to `weights` on this kernel's."""
        return self._passed_to(place, self._own_columns(pairs), weights, self.evaluate(pairs))

    def _passed_to(
        self, place: int, pairs: Pairs, weights: Floats, values: Floats
    ) -> Iterator[tuple[Pairs, Floats]]:
        raise NotImplementedError

    def rounding(self, points: Points) -> Rounding:
        """How far `evaluate` can be off on these rows, in their precision."""
        return self._rounding(self._own_columns(points))

    def _rounding(self, points: Points) -> Rounding:
        raise UnknownRoundingError

    def feature_map(self, width: int, order: int | None = None) -> FeatureMap:
        """Φ on `width` columns. Infinite series are cut after degree `order`, and refused without one."""
        if (block := self._block) is not None:
            size = block.stop - block.start
            unbound = structs.replace(self, _block=None)
            own = self._feature_map(size, order) if block.column else unbound.feature_map(size, order)
            return structs.replace(
                own,
                build=lambda x: own.build(block.of(x)),
                names=lambda inputs: own.names(inputs[block.start : block.stop]),
            )
        if (columns := self.columns) is None:
            return self._feature_map(width, order)
        inner = self._feature_map(len(columns), order)
        return structs.replace(
            inner,
            build=lambda x: inner.build(take_columns(x, columns)),
            names=lambda inputs: inner.names([inputs[int(number) - 1] for number in columns]),
        )

    def _feature_map(self, width: int, order: int | None) -> FeatureMap:
        raise NoFeatureMapError(
            f"no explicit feature map is known for {self.name}; there is one for linear, poly, tophat, cosine, "
            "constant, the kernels that count words, k-mers, subtrees or paths, and (as a series) rbf, and for "
            "compositions of these"
        )

    @classmethod
    def has_spectral_density(cls) -> bool:
        return cls._frequencies is not Kernel._frequencies

    @property
    def spectral_mass(self) -> float:
        """The integral of the spectral density, which is K(x,x)."""
        return 1.0

    def frequencies(self, random: Random, count: int, width: int) -> Floats:
        """`count` draws of ω, such that K(x,z) = spectral_mass · E cos(ω·(x − z))."""
        if self.columns is None:
            return self._frequencies(random, count, width)
        drawn = self._frequencies(random, count, len(self.columns))
        spread = np.zeros((count, width))
        np.add.at(spread.T, np.array(self.columns) - 1, drawn.T)
        return spread

    def _frequencies(self, random: Random, count: int, width: int) -> Floats:
        raise NotImplementedError

    def diagonal(self, points: Points) -> Floats:
        with np.errstate(all="ignore"):
            return self.finite(self.evaluate(SelfPairs(points, points)))

    def finite(self, values: Floats) -> Floats:
        if not np.isfinite(values).all():
            raise InputError(
                f"the kernel {self} overflows float64 on this data; "
                "scale the data (--scale standard), or lower its degree or gamma"
            )
        return values

    def __call__(self, x: Any, z: Any = None) -> Floats:
        """The matrix of K(xᵢ, zⱼ). Words such as `gamma="scale"` are resolved on `x`.

        A kernel on objects takes lists of strings or of graphs, and its vocabulary is fitted on `x`.
        """
        if self.learns:
            raise InputError(f"{self} has values to learn from a target; train a model, and take its kernel")
        if self.needs.requests:
            return self._on_objects(x, z)
        x = as_matrix(x)
        with under("kernel"):
            kernel = self.resolve(TrainingRows(x))
        left = kernel.points(x, exact=z is None and x.shape[0] <= _EXACT_UP_TO_ROWS)
        right = left if z is None else left.beside(as_matrix(z))
        if right.x.shape[1] != left.width:
            raise InputError(f"x has {left.width} columns, but z has {right.x.shape[1]}")
        with np.errstate(all="ignore"):
            return self.finite(kernel.evaluate(Pairs(left, right)))

    def _on_objects(self, x: Any, z: Any) -> Floats:
        from kernelcli.objects.direct import encode_lists

        (rows, *others), locate = encode_lists(self.needs.requests, x, z)
        with under("kernel"):
            kernel = self.resolve(TrainingRows(rows, locate=locate))
        left = kernel.points(rows)
        kernel.diagonal(left)  # What depends on one row is derived once here, and not by each thread.
        right = left.beside(others[0]) if others else None
        return in_strips(lambda pairs: kernel.finite(kernel.evaluate(pairs)), left, right)

    def __str__(self) -> str:
        return unparse(to_tree(self))

    def __add__(self, other: "Kernel | float") -> "Kernel":
        return self._joined("sum", other if isinstance(other, Kernel) else _make("constant", value=other))

    def __radd__(self, other: float) -> "Kernel":
        return self if other == 0 else _make("constant", value=other) + self

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Kernel):
            return self._joined("product", other)
        return _make("scale", factor=other, kernel=self)

    __rmul__ = __mul__

    def __pow__(self, power: int) -> "Kernel":
        return Kernel.from_tree(f"({self}) ** {power}")

    def _joined(self, name: str, other: "Kernel") -> "Kernel":
        terms = self.parts if self.name == name and self.columns is None else (self,)
        return _make(name, terms=(*terms, other))


def _make(name: str, **fields: Any) -> Kernel:
    """By name, because the algebra imports this module."""
    return KINDS[name](**fields)


def refuse_negative(key: str, number: float) -> None:
    if number < 0:
        raise SettingError(key, f"{number:g} is negative, so the kernel would not be positive semi-definite")
