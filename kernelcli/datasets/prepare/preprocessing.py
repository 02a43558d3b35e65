"""Imputation, scaling and one-hot encoding, fitted on training rows and applied to any rows."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from kernelcli.arrays import Floats, Ints, Matrix, format_bytes, is_sparse, on_columns, to_dense
from kernelcli.datasets.dataset import Dataset, content_hash, matrix_column_name
from kernelcli.datasets.prepare.encodings import fit_encodings
from kernelcli.datasets.prepare.gaps import incomplete_columns, is_all_finite
from kernelcli.datasets.prepare.ranges import Ranges
from kernelcli.datasets.prepare.statistics import Statistics, column_statistics
from kernelcli.datasets.spec import DataSpec, Scale
from kernelcli.errors import InputError, SettingError, warn
from kernelcli.limits import MAX_FEATURE_INDEX
from kernelcli.objects.encoding import Encoding, FeatureNames, side_by_side, spans
from kernelcli.objects.request import Block, Request
from kernelcli.wording import counted, listed

_MAX_DENSE_ONE_HOT = 2000
_MAX_ESTIMATED_RANGES = 100_000
_MISSING_LEVEL = "(missing)"
_MISSING_CODE = 2**31 - 1  # Above the code of any category, even one that only new data has.


class OneHot(msgspec.Struct, frozen=True):
    """The categories of one input column that occur in the training rows."""

    column: int
    codes: list[int]
    levels: list[str]


class _NumberedNames(Sequence[str]):
    """A sparse matrix may have a hundred million columns, so each is named only when asked for."""

    def __init__(self, width: int, index_base: int | None, indicated: list[int]) -> None:
        self._columns = range(width + len(indicated))
        self._indicated = dict(enumerate(indicated, width))
        self._index_base = index_base

    def __len__(self) -> int:
        return len(self._columns)

    def __getitem__(self, column: Any) -> Any:
        if isinstance(column, slice):
            return [self[one] for one in self._columns[column]]
        column = self._columns[column]
        if column in self._indicated:
            return f"{self[self._indicated[column]]}={_MISSING_LEVEL}"
        return matrix_column_name(column, self._index_base)


class Preprocessor(msgspec.Struct, frozen=True, kw_only=True, eq=False):
    """Input column `columns[i]` has its gaps set to `fill[i]`, and under any `scale` but none becomes

        (x - shift[i]) / divisor[i] + offset,

    or 0 where `divisor[i]` is 0, as it is for a constant column. Columns of sparse data that no training row
    uses are not listed, and count as constant. Category columns are one-hot encoded in place, unscaled.

    Under `missing: indicate`, a missing category is filled with a level of its own. Each numeric column in
    `indicated` adds a feature after all the columns' own, which is 1 where the value was missing.

    Columns of objects do not count as inputs here. Each of their `encodings` adds a block after those features.
    """

    n_inputs: int
    names: list[str]  # Empty for a bare matrix.
    index_base: int | None
    precomputed: bool  # A key of the model file. Such rows pass through unchanged.
    scale: Scale
    one_hot: list[OneHot]
    gaps: list[int]  # The inputs that lack a value in some row of the training file.
    columns: Any
    fill: Any
    shift: Any
    divisor: Any
    indicated: list[int] = []
    encodings: list[Encoding] = []
    ranges: Ranges | None = None  # Of the inputs in the training rows. They play no part in a transform.

    @classmethod
    def fit(
        cls, train: Dataset, spec: DataSpec, *, memory: int, requests: Sequence[Request] = ()
    ) -> "Preprocessor":
        layout = train.layout
        others = _other_inputs(train)
        x = train.x[:, others] if train.objects else train.x
        scale = spec.scale
        assert scale != "auto"
        if not len(train) or (train.weights is not None and not train.weights.any()):
            raise InputError("no training row has a positive weight; give more rows one, or use fewer folds")
        if not layout.has_features:
            refuse_scaling(spec)
            found = Statistics(columns=np.empty(0, dtype=np.int64))
        else:
            if is_sparse(x) and scale not in ("none", "maxabs"):
                _check_room_to_fill(x, scale, memory)
            found = column_statistics(
                x, train.weights, extremes=scale != "none", deviation=scale == "standard"
            )
        fill = found.mean.copy()
        shift, divisor = _scaling(scale, found)
        incomplete = (
            incomplete_columns(x, train.weights) if spec.missing == "indicate" and layout.gaps else []
        )
        one_hot = []
        for at, levels in train.levels.items():
            weights = _level_weights(train, at, len(levels))
            column = bisect_left(others, at)
            codes = np.flatnonzero(weights).tolist() or [0]
            names = [levels[code] for code in codes]
            if column in incomplete:
                one_hot.append(OneHot(column, [*codes, _MISSING_CODE], [*names, _MISSING_LEVEL]))
                fill[column] = _MISSING_CODE
            else:
                one_hot.append(OneHot(column, codes, names))
                # The first of the commonest.
                fill[column] = np.argmax(weights >= weights.max() * (1 - 1e-12))
            if scale != "none":
                shift[column] = divisor[column] = 0
        if not all(np.isfinite(numbers).all() for numbers in (fill, shift, divisor)):
            raise InputError("the features are so large that their sums overflow; divide them by a constant")
        has_ranges = layout.has_features and len(others) > 0
        return cls(
            n_inputs=layout.width - len(train.objects),
            names=[feature.name for at, feature in enumerate(layout.features) if at not in train.objects],
            index_base=layout.index_base,
            precomputed=layout.precomputed,
            scale=scale,
            one_hot=one_hot,
            gaps=[bisect_left(others, at) for at in layout.gaps],
            columns=found.columns,
            fill=fill,
            shift=shift,
            divisor=divisor,
            indicated=[column for column in incomplete if others[column] not in train.levels],
            encodings=fit_encodings(train, requests),
            ranges=Ranges.of(x, train.weights, [each.column for each in one_hot]) if has_ranges else None,
        )

    @property
    def offset(self) -> float:
        return -1.0 if self.scale == "symmetric" else 0.0

    @property
    def n_vector_features(self) -> int:
        return self._first_indicator + len(self.indicated)

    @property
    def _first_indicator(self) -> int:
        return self.n_inputs + sum(len(encoding.codes) - 1 for encoding in self.one_hot)

    @property
    def n_features(self) -> int:
        return self.n_vector_features + sum(encoding.n_features for encoding in self.encodings)

    @property
    def width(self) -> int:
        """The columns of a transformed matrix. Encodings have some that a user would not count as features."""
        return self.n_vector_features + sum(encoding.width for encoding in self.encodings)

    def blocks(self) -> Iterator[tuple[Encoding, slice]]:
        return spans(self.n_vector_features, self.encodings)

    def locate(self, request: Request) -> Block:
        heading = request.choose(list(dict.fromkeys(encoding.heading for encoding in self.encodings)))
        for encoding, span in self.blocks():
            if (encoding.heading, encoding.encoder) == (heading, request.encoder):
                return Block(span.start, span.stop, self.width, heading.name)
        raise SettingError("", f"the rows were not prepared for this {request.kernel} kernel")

    def feature_names(self) -> Sequence[str]:
        return self.term_names() if self.encodings else self._vector_names()

    def _features_an_input(self) -> Ints:
        widths = np.ones(self.n_inputs, np.int64)
        for encoding in self.one_hot:
            widths[encoding.column] = len(encoding.codes)
        return widths

    def feature_inputs(self) -> Ints:
        """The input column of each feature that is no object's. An indicator counts as a further column."""
        own = np.repeat(np.arange(self.n_inputs), self._features_an_input())
        return np.append(own, self.n_inputs + np.arange(len(self.indicated)))

    def units(self, features: Ints) -> Floats:
        """What 1 in each of these features is in its column's own units."""
        if self.scale == "none":
            return np.ones(len(features))
        divisors = self._lookup(self.divisor, self.feature_inputs()[features] if self.one_hot else features)
        return np.where(divisors == 0, 1.0, divisors)

    def input_of(self, feature: int) -> tuple[str, float]:
        """The name of a feature's input column, and what 1 in the feature is in that column's own units."""
        column = int(self.feature_inputs()[feature]) if self.one_hot else feature
        name = self.names[column] if column < len(self.names) else self._vector_names()[feature]
        return name, float(self.units(np.array([feature]))[0])

    def term_names(self) -> FeatureNames:
        return FeatureNames(self._vector_names(), self.encodings)

    def _vector_names(self) -> Sequence[str]:
        if self.precomputed:
            return ["position", *(f"k{row}" for row in range(1, self.n_inputs))]
        if not self.names:
            return _NumberedNames(self.n_inputs, self.index_base, self.indicated)
        levels = {encoding.column: encoding.levels for encoding in self.one_hot}
        names = [
            f"{name}={level}" if column in levels else name
            for column, name in enumerate(self.names)
            for level in levels.get(column, [""])
        ]
        return names + [f"{self.names[column]}={_MISSING_LEVEL}" for column in self.indicated]

    def transform(self, dataset: Dataset, *, memory: int) -> Matrix:
        """The rows as a model sees them. May be the dataset's own array, so callers must not write to it."""
        if not dataset.objects:
            return self._transform_vectors(dataset.x, memory)
        vectors = dataset.x[:, _other_inputs(dataset)]
        vectors = self._transform_vectors(vectors, memory) if self.n_inputs else vectors
        blocks = [
            encoding.transform(dataset.objects[encoding.input], dataset.x[:, encoding.input].astype(np.int64))
            for encoding in self.encodings
        ]
        return side_by_side([vectors, *blocks]) if blocks else vectors

    def warn_of_far_rows(self, dataset: Dataset) -> None:
        """Name the columns of new data that lie far outside their training range, as after a change of unit."""
        if not (ranges := self.ranges or self._ranges_from_scaling()):
            return
        inputs = _other_inputs(dataset)
        x = dataset.x[:, inputs] if dataset.objects else dataset.x
        columns, n_rows = ranges.far_outside(x, self.n_inputs)
        if columns:
            names = listed(dataset.layout.column_name(inputs[column]) for column in columns)
            warn(
                f"in {n_rows:,} of {counted(len(dataset), 'row')}, the values of {names} are far outside the training "
                "range, so those predictions are not reliable; check that the units are those of training"
            )

    @np.errstate(all="ignore")
    def _ranges_from_scaling(self) -> Ranges | None:
        """For a model file that holds no ranges."""
        if self.scale == "none" or not 0 < self.n_inputs <= _MAX_ESTIMATED_RANGES:
            return None
        shift, divisor = (self._lookup(each, np.arange(self.n_inputs)) for each in (self.shift, self.divisor))
        return Ranges.from_scaling(self.scale, shift, divisor)

    def naming_only(self, rows: Matrix) -> "Preprocessor":
        """Without the spellings of the terms that these transformed rows lack. It transforms as before."""
        if not self.encodings:
            return self
        is_used = np.zeros(self.width, np.bool_)
        is_used[rows.nonzero()[1]] = True
        encodings = [encoding.naming_only(is_used[span]) for encoding, span in self.blocks()]
        return msgspec.structs.replace(self, encodings=encodings)

    def row_size(self, dataset: Dataset) -> int:
        """About how many numbers a transformed row takes, if the rows are dense."""
        entries = sum(encoding.entries_a_row(dataset.objects[encoding.input]) for encoding in self.encodings)
        return self.n_vector_features + 2 * entries

    def _transform_vectors(self, x: Matrix, memory: int) -> Matrix:
        if x.shape[1] < self.n_inputs:
            raise InputError(f"the data has {x.shape[1]} features, but the model takes {self.n_inputs}")
        if self.precomputed:
            return x
        imputed = x if is_all_finite(x) else self._impute(x)
        scaled = imputed
        if self.scale != "none":
            with np.errstate(all="ignore"):
                scaled = self._scale_sparse(imputed, memory) if is_sparse(x) else self._scale_dense(imputed)
            if not is_all_finite(scaled):
                raise InputError("a feature lies so far outside its training range that scaling overflows")
        encoded = self._encode(scaled, imputed) if self.one_hot else scaled
        return self._with_indicators(encoded, x) if self.indicated else encoded

    def _with_indicators(self, features: Matrix, inputs: Matrix) -> Matrix:
        """They go before any features that only a new LIBSVM file has."""
        indicators = np.isnan(to_dense(on_columns(inputs, np.array(self.indicated)))).astype(np.float64)
        blocks = [features[:, : self._first_indicator], indicators, features[:, self._first_indicator :]]
        return side_by_side(blocks) if is_sparse(features) else np.hstack(blocks)

    def _lookup(self, numbers: Floats, columns: Ints) -> Floats:
        """`numbers` for the given columns, and 0 for those that are not listed."""
        slots = np.searchsorted(self.columns, columns)
        listed = np.append(self.columns, -1)[slots] == columns
        return np.where(listed, np.append(numbers, 0)[slots], 0)

    def _impute(self, x: Matrix) -> Matrix:
        if not is_sparse(x):
            return np.where(np.isnan(x), self._lookup(self.fill, np.arange(x.shape[1])), x)
        x = x.copy()
        gaps = np.isnan(x.data)
        x.data[gaps] = self._lookup(self.fill, x.indices[gaps])
        return x

    def _scale_dense(self, x: Floats, in_place: bool = False) -> Floats:
        everything = np.arange(x.shape[1])
        extra = everything >= self.n_inputs
        divisor = np.where(extra, 1, self._lookup(self.divisor, everything))
        scaled = np.subtract(x, self._lookup(self.shift, everything), out=x if in_place else None)
        scaled /= np.where(divisor == 0, 1, divisor)
        if self.offset:
            scaled += np.where(extra, 0, self.offset)
        scaled[:, divisor == 0] = 0
        return scaled

    def _scale_sparse(self, x: Matrix, memory: int) -> Matrix:
        if self.offset or self.shift[self.divisor != 0].any():
            _check_room_to_fill(x, self.scale, memory)
            return self._scale_dense(x.toarray(), in_place=True)
        divisor = np.where(x.indices < self.n_inputs, self._lookup(self.divisor, x.indices), 1)
        values = np.where(divisor == 0, 0, x.data / divisor)
        return type(x)((values, x.indices, x.indptr), shape=x.shape)

    def _encode(self, scaled: Floats, coded: Floats) -> Matrix:
        """Each input column gives each row one entry, so the result is built as (column, value) pairs."""
        widths = self._features_an_input()
        places = np.tile(np.cumsum(widths) - widths, (len(scaled), 1))
        values = scaled.copy()
        for encoding in self.one_hot:
            codes = np.array(encoding.codes)
            column = coded[:, encoding.column]
            slots = np.minimum(np.searchsorted(codes, column), len(codes) - 1)
            places[:, encoding.column] += slots
            values[:, encoding.column] = codes[slots] == column
        shape = (len(scaled), self._first_indicator)
        if self._first_indicator - self.n_inputs > _MAX_DENSE_ONE_HOT:
            from scipy.sparse import csr_array

            starts = np.arange(0, values.size + 1, self.n_inputs)
            sparse = csr_array((values.ravel(), places.ravel(), starts), shape=shape)
            sparse.eliminate_zeros()
            return sparse
        x = np.zeros(shape)
        np.put_along_axis(x, places, values, axis=1)
        return x

    def fingerprint(self) -> str:
        """Equal for two fits that transform the training file alike.

        The fill of a column with no gaps is never used there, so it does not count: that lets unscaled
        folds share one Gram matrix.
        """
        used_fill = self._lookup(self.fill, np.array(self.gaps, dtype=np.int64))
        scaling = (self.columns, self.shift, self.divisor) if self.scale != "none" else ()
        encodings = [part for encoding in self.encodings for part in encoding.content()]
        columns = self.n_inputs, self.one_hot, self.indicated
        return content_hash(columns, self.offset, used_fill, *scaling, *encodings)

    def state(self) -> dict[str, Any]:
        """Plain values and NumPy arrays, from which `from_state` rebuilds this exactly."""
        encodings = [encoding.state() for encoding in self.encodings]
        state = msgspec.structs.asdict(self)
        if ranges := state.pop("ranges"):
            state |= msgspec.structs.asdict(ranges)
        return state | {"one_hot": msgspec.to_builtins(self.one_hot), "encodings": encodings}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Preprocessor":
        try:
            # The keys of the ranges lie beside the others, and older files lack them.
            restored = msgspec.convert(state | {"ranges": state if "low" in state else None}, cls)
        except msgspec.ValidationError as error:
            raise InputError(f"the saved preprocessing is damaged: {error}") from None
        if not restored._is_consistent():
            raise InputError("the saved preprocessing is damaged: its parts do not agree")
        return restored

    def _is_consistent(self) -> bool:
        arrays = [self.columns, self.fill, self.shift, self.divisor]
        if not all(isinstance(array, np.ndarray) and array.ndim == 1 for array in arrays):
            return False
        count = len(self.columns)
        scaled = 0 if self.scale == "none" else count
        return (
            [array.dtype for array in arrays] == [np.int64, np.float64, np.float64, np.float64]
            and [len(array) for array in arrays] == [count, count, scaled, scaled]
            and all(np.isfinite(array).all() for array in arrays)
            and (0 if self.encodings else 1) <= self.n_inputs <= MAX_FEATURE_INDEX + 1
            and all(encoding.is_consistent for encoding in self.encodings)
            and (self.ranges is None or self.ranges.is_consistent(self.n_inputs))
            and len(self.names) in (0, self.n_inputs)
            and _ascends_below(self.columns.tolist(), self.n_inputs)
            and _ascends_below(self.gaps, self.n_inputs)
            and _ascends_below(self.indicated, self.n_inputs)
            and _ascends_below([encoding.column for encoding in self.one_hot], len(self.names))
            and all(0 < len(encoding.codes) == len(encoding.levels) for encoding in self.one_hot)
            and all(_ascends_below(encoding.codes, 2**31) for encoding in self.one_hot)
        )


def _other_inputs(dataset: Dataset) -> Sequence[int]:
    inputs = range(dataset.x.shape[1])
    return [at for at in inputs if at not in dataset.objects] if dataset.objects else inputs


def refuse_scaling(spec: DataSpec) -> None:
    if spec.scale not in ("none", "auto"):
        raise SettingError("dataset.scale", "does not apply to a precomputed kernel; set it to none")


def _ascends_below(numbers: list[int], end: int) -> bool:
    return all(before < after for before, after in pairwise([-1, *numbers, end]))


def _level_weights(train: Dataset, column: int, n_levels: int) -> Floats:
    present = ~np.isnan(train.x[:, column])
    weights = None if train.weights is None else train.weights[present]
    return np.bincount(train.x[present, column].astype(np.int64), weights, n_levels).astype(np.float64)


@np.errstate(all="ignore")
def _scaling(scale: Scale, found: Statistics) -> tuple[Floats, Floats]:
    """Each column's shift and divisor."""
    if scale == "standard":
        shift = found.mean
        divisor = found.deviation
    elif scale == "maxabs":
        shift = np.zeros_like(found.low)
        divisor = np.maximum(-found.low, found.high)
    else:
        shift = found.low
        divisor = (found.high - found.low) / (2 if scale == "symmetric" else 1)
    return shift.copy(), np.where(found.is_constant, 0, divisor)


def _check_room_to_fill(x: Matrix, scale: Scale, memory: int) -> None:
    needed = 8 * x.shape[0] * x.shape[1]
    if needed > memory:
        raise SettingError(
            "dataset.scale",
            f"{scale} would fill this sparse data, which needs {format_bytes(needed)} where --memory allows "
            f"{format_bytes(memory)}; use maxabs, which keeps it sparse",
        )
