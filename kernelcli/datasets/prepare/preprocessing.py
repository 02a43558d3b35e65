"""Fits the preprocessing on training rows, and turns any rows into the features that a model sees."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from kernelcli.datasets.dataset import Dataset, content_hash, matrix_column_name
from kernelcli.datasets.prepare.encodings import fit_encodings
from kernelcli.datasets.prepare.missing import incomplete_columns
from kernelcli.datasets.prepare.one_hot import OneHot, encode_one_hot, features_per_input, fit_one_hot
from kernelcli.datasets.prepare.ranges import Ranges
from kernelcli.datasets.prepare.ranks import Ranks
from kernelcli.datasets.prepare.scaling import Scaler, check_room_to_densify, shift_and_divisor
from kernelcli.datasets.prepare.statistics import Statistics, column_statistics
from kernelcli.datasets.spec import DataSpec
from kernelcli.objects.encoding import Encoding, FeatureNames, hstack_blocks, spans
from kernelcli.objects.request import Block, Request
from kernelcli.system.arrays import Floats, Ints, Matrix, is_sparse, on_columns, to_dense
from kernelcli.system.errors import InputError, SettingError, warn
from kernelcli.system.limits import MAX_FEATURE_INDEX
from kernelcli.system.wording import counted, indicator_name, listed

_MAX_ESTIMATED_RANGES = 100_000


class Preprocessor(Scaler, frozen=True, kw_only=True, eq=False):
    """A scaler together with the steps that add features. A transformed row holds, in this order:

    1. The input columns, imputed and scaled. A categorical column is one-hot encoded in place, and is not scaled.
       Under `missing: indicate`, its missing values are a category of their own. A column of fingerprints
       becomes its bits in the same way.
    2. An indicator for each numeric column in `indicated`, which is 1 where the value was missing.
    3. A block of features for each of the `encodings` of objects.

    The first two are the vector features. Columns of objects do not count as inputs here.
    """

    names: list[str]  # The inputs' names. Empty for a matrix without column names.
    index_base: int | None
    precomputed: bool  # Whether the rows hold kernel values, which pass through unchanged.
    one_hot: list[OneHot]
    # The inputs that have a missing value in some row of the training file.
    incomplete_inputs: list[int] = msgspec.field(name="gaps")
    indicated: list[int] = msgspec.field(default_factory=list)
    encodings: list[Encoding] = msgspec.field(default_factory=list)
    ranges: Ranges | None = None  # The inputs' ranges in the training rows. Only warnings use them.

    @classmethod
    def fit(
        cls, train: Dataset, spec: DataSpec, *, memory: int, requests: Sequence[Request] = ()
    ) -> "Preprocessor":
        """Fit every step to the training rows. `requests` say which columns of objects the kernel reads."""
        layout = train.layout
        inputs, x = _vector_inputs(train)
        scale = spec.scale
        assert scale != "auto"
        if not len(train) or (train.weights is not None and not train.weights.any()):
            raise InputError("no training row has a positive weight; give more rows one, or use fewer folds")
        if not layout.has_features:
            refuse_scaling(spec)
            statistics = Statistics(columns=np.empty(0, dtype=np.int64))
        else:
            if is_sparse(x) and scale not in ("none", "maxabs"):
                check_room_to_densify(x, scale, memory)
            statistics = column_statistics(
                x, train.weights, extremes=scale != "none", deviation=scale in ("standard", "rank")
            )
        fill = statistics.mean.copy()
        shift, divisor = shift_and_divisor(scale, statistics)
        indicates = spec.missing == "indicate" and layout.incomplete_inputs
        incomplete = incomplete_columns(x, train.weights) if indicates else []
        one_hot = []
        for at in train.levels:
            column = bisect_left(inputs, at)
            encoding, fill[column] = fit_one_hot(train, at, column, indicates_missing=column in incomplete)
            one_hot.append(encoding)
            if scale != "none":
                shift[column] = divisor[column] = 0
        if not np.isfinite(np.concatenate([fill, shift, divisor])).all():
            raise InputError("the features are so large that their sums overflow; divide them by a constant")
        ranks = None
        if scale == "rank":
            is_ranked = divisor != 0
            ranks, fill[is_ranked] = Ranks.fit(to_dense(x), train.weights, statistics.columns[is_ranked])
        has_ranges = layout.has_features and len(inputs) > 0
        categories = [each.column for each in one_hot]
        return cls(
            n_inputs=layout.width - len(train.objects),
            names=[feature.name for at, feature in enumerate(layout.features) if at not in train.objects],
            index_base=layout.index_base,
            precomputed=layout.precomputed,
            scale=scale,
            one_hot=one_hot,
            incomplete_inputs=[bisect_left(inputs, at) for at in layout.incomplete_inputs],
            columns=statistics.columns,
            fill=fill,
            shift=shift,
            divisor=divisor,
            ranks=ranks,
            indicated=[column for column in incomplete if inputs[column] not in train.levels],
            encodings=fit_encodings(train, requests),
            ranges=Ranges.of(x, train.weights, statistics, categories) if has_ranges else None,
        )

    @property
    def n_vector_features(self) -> int:
        return self._first_indicator + len(self.indicated)

    @property
    def _first_indicator(self) -> int:
        return self.n_inputs + sum(len(encoding.codes) - 1 for encoding in self.one_hot)

    @property
    def n_features(self) -> int:
        """The number of features as a user would count them."""
        return self.n_vector_features + sum(encoding.n_features for encoding in self.encodings)

    @property
    def width(self) -> int:
        """The number of columns in a transformed matrix. Encodings have some that `n_features` does not count."""
        return self.n_vector_features + sum(encoding.width for encoding in self.encodings)

    def blocks(self) -> Iterator[tuple[Encoding, slice]]:
        """Yield each encoding of objects with the slice of its features."""
        return spans(self.n_vector_features, self.encodings)

    def locate(self, request: Request) -> Block:
        """Return the block of features that answers a kernel's request for a column of objects."""
        heading = request.choose(list(dict.fromkeys(encoding.heading for encoding in self.encodings)))
        for encoding, span in self.blocks():
            if (encoding.heading, encoding.encoder) == (heading, request.encoder):
                return Block(span.start, span.stop, self.width, heading.name)
        raise SettingError("", f"the rows were not prepared for this {request.kernel} kernel")

    def feature_inputs(self) -> Ints:
        """Return the input column of each vector feature. Each indicator counts as a further column."""
        own = np.repeat(np.arange(self.n_inputs), features_per_input(self.one_hot, self.n_inputs))
        return np.append(own, self.n_inputs + np.arange(len(self.indicated)))

    def units(self, features: Ints) -> Floats:
        """Return the size of a step of 1 in each of these features, in the original units of its column."""
        if self.scale == "none":
            return np.ones(len(features))
        divisors = self._lookup(self.divisor, self.feature_inputs()[features] if self.one_hot else features)
        return np.where(divisors == 0, 1.0, divisors)

    def even_units(self, features: Ints) -> Floats:
        """Return `units` for a kernel that needs them to hold along the whole column, as a period does."""
        if self.ranks:
            raise SettingError(
                "", "a period needs evenly scaled columns, and rank scaling is uneven; use --scale standard"
            )
        return self.units(features)

    def input_of(self, feature: int) -> tuple[str, float]:
        """Return the name of a feature's input column, and the feature's `units`.

        A step in a ranked feature has no one size, so its average across the middle half of the rows is returned.
        """
        column = int(self.feature_inputs()[feature]) if self.one_hot else feature
        name = self.names[column] if column < len(self.names) else self._vector_names()[feature]
        unit = float(self.units(np.array([feature]))[0])
        slope = self.ranks.slope(column) if self.ranks else None
        return name, unit if slope is None else 2 / (1 / unit + slope)

    def feature_names(self) -> Sequence[str]:
        """Return a name for each column of a transformed matrix."""
        return self.term_names() if self.encodings else self._vector_names()

    def term_names(self) -> FeatureNames:
        """Return the same names as `feature_names`, in a form that can also name a term's family."""
        return FeatureNames(self.n_vector_features, self._vector_names().__getitem__, self.encodings)

    def _vector_names(self) -> Sequence[str]:
        if self.precomputed:
            return ["position", *(f"k{row}" for row in range(1, self.n_inputs))]
        if not self.names:
            return FeatureNames(self.n_vector_features, self._numbered_name, [])
        levels = {encoding.column: encoding.levels for encoding in self.one_hot}
        names = [
            f"{name}={level}" if column in levels else name
            for column, name in enumerate(self.names)
            for level in levels.get(column, [""])
        ]
        return names + [indicator_name(self.names[column]) for column in self.indicated]

    def _numbered_name(self, feature: int) -> str:
        """Return the name of a feature of a matrix without column names."""
        if feature < self.n_inputs:
            return matrix_column_name(feature, self.index_base)
        return indicator_name(self._numbered_name(self.indicated[feature - self.n_inputs]))

    def transform(self, dataset: Dataset, *, memory: int) -> Matrix:
        """Return the rows as a model sees them. The result may be the dataset's own array, so never write to it."""
        inputs, x = _vector_inputs(dataset)
        fingerprints = {
            each.column: dataset.levels[inputs[each.column]] for each in self.one_hot if each.is_bits
        }
        vectors = self._transform_vectors(x, fingerprints, memory) if self.n_inputs else x
        blocks = [
            encoding.transform(dataset.objects[encoding.input], dataset.x[:, encoding.input].astype(np.int64))
            for encoding in self.encodings
        ]
        return hstack_blocks([vectors, *blocks]) if blocks else vectors

    def _transform_vectors(self, x: Matrix, fingerprints: dict[int, list[str]], memory: int) -> Matrix:
        if x.shape[1] < self.n_inputs:
            raise InputError(f"the data has {x.shape[1]} features, but the model takes {self.n_inputs}")
        if self.precomputed:
            return x
        imputed = self.imputed(x)
        scaled = self.scaled(imputed, memory)
        encoded = encode_one_hot(self.one_hot, scaled, imputed, fingerprints) if self.one_hot else scaled
        return self._with_indicators(encoded, x) if self.indicated else encoded

    def _with_indicators(self, features: Matrix, inputs: Matrix) -> Matrix:
        """Insert the missing-value indicators, before any extra features that only a new LIBSVM file has."""
        indicators = np.isnan(to_dense(on_columns(inputs, np.array(self.indicated)))).astype(np.float64)
        blocks = [features[:, : self._first_indicator], indicators, features[:, self._first_indicator :]]
        return hstack_blocks(blocks) if is_sparse(features) else np.hstack(blocks)

    def row_size(self, dataset: Dataset) -> int:
        """Return about how many numbers a transformed row takes, if its vector features are dense."""
        entries = sum(
            encoding.entries_per_row(dataset.objects[encoding.input]) for encoding in self.encodings
        )
        # A sparse entry takes a value and an index.
        return self.n_vector_features + 2 * entries

    def warn_of_far_rows(self, dataset: Dataset) -> None:
        """Warn of the columns of new data that lie far outside their training range, as after a change of unit."""
        if not (ranges := self.ranges or self._ranges_from_scaling()):
            return
        inputs, x = _vector_inputs(dataset)
        columns, n_rows = ranges.far_outside(x, self.n_inputs)
        if columns:
            names = listed(dataset.layout.column_name(inputs[column]) for column in columns)
            warn(
                f"in {n_rows:,} of {counted(len(dataset), 'row')}, the values of {names} are far outside the training "
                "range, so those predictions are not reliable; check that the units are those of training"
            )

    @np.errstate(all="ignore")
    def _ranges_from_scaling(self) -> Ranges | None:
        """Estimate the training ranges of a model whose file does not hold them."""
        if self.scale == "none" or not 0 < self.n_inputs <= _MAX_ESTIMATED_RANGES:
            return None
        shift, divisor = (self._lookup(each, np.arange(self.n_inputs)) for each in (self.shift, self.divisor))
        return Ranges.from_scaling(self.scale, shift, divisor)

    def naming_only(self, rows: Matrix) -> "Preprocessor":
        """Return a copy that transforms alike, but can name only the terms that these transformed rows have."""
        if not self.encodings:
            return self
        is_used = np.zeros(self.width, np.bool_)
        is_used[rows.nonzero()[1]] = True
        encodings = [encoding.naming_only(is_used[span]) for encoding, span in self.blocks()]
        return msgspec.structs.replace(self, encodings=encodings)

    def fingerprint(self) -> str:
        """Return a hash that is equal for two fits if they transform the training file alike.

        The fill value of a column without missing values is never used on that file, so it is left out. Unscaled
        folds can then share one Gram matrix.
        """
        used_fill = self._lookup(self.fill, np.array(self.incomplete_inputs, dtype=np.int64))
        scaling: tuple[Any, ...] = (self.columns, self.shift, self.divisor) if self.scale != "none" else ()
        scaling += msgspec.structs.astuple(self.ranks) if self.ranks else ()
        encodings = [part for encoding in self.encodings for part in encoding.hash_parts()]
        columns = self.n_inputs, self.one_hot, self.indicated
        return content_hash(columns, self.offset, used_fill, *scaling, *encodings)

    def state(self) -> dict[str, Any]:
        """Return plain values and NumPy arrays, from which `from_state` rebuilds this exactly."""
        encodings = [encoding.state() for encoding in self.encodings]
        state = {field.encode_name: getattr(self, field.name) for field in msgspec.structs.fields(self)}
        if ranges := state.pop("ranges"):
            state |= msgspec.structs.asdict(ranges)
        if ranks := state.pop("ranks"):
            state["ranks"] = msgspec.structs.asdict(ranks)
        return state | {"one_hot": msgspec.to_builtins(self.one_hot), "encodings": encodings}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Preprocessor":
        """Rebuild a preprocessor from the result of `state`, and refuse one that is damaged."""
        try:
            encodings = [Encoding.from_state(each) for each in state.get("encodings", [])]
            # The keys of the ranges are at the top level, and older files lack them.
            ranges = state if "low" in state else None
            restored = msgspec.convert(state | {"ranges": ranges, "encodings": encodings}, cls)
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
            and (self.ranks is not None) == (self.scale == "rank")
            and (self.ranks is None or self.ranks.is_consistent(self.n_inputs))
            and len(self.names) in (0, self.n_inputs)
            and _ascends_below(self.columns.tolist(), self.n_inputs)
            and _ascends_below(self.incomplete_inputs, self.n_inputs)
            and _ascends_below(self.indicated, self.n_inputs)
            and _ascends_below([encoding.column for encoding in self.one_hot], len(self.names))
            and all(0 < len(encoding.codes) == len(encoding.levels) for encoding in self.one_hot)
            and all(_ascends_below(encoding.codes, 2**31) for encoding in self.one_hot)
        )


def _vector_inputs(dataset: Dataset) -> tuple[Sequence[int], Matrix]:
    """Return the indices and the values of the columns of `dataset.x` that do not hold objects."""
    if not dataset.objects:
        return range(dataset.x.shape[1]), dataset.x
    inputs = [at for at in range(dataset.x.shape[1]) if at not in dataset.objects]
    return inputs, dataset.x[:, inputs]


def refuse_scaling(spec: DataSpec) -> None:
    """Refuse any scaling of a precomputed kernel matrix."""
    if spec.scale not in ("none", "auto"):
        raise SettingError("dataset.scale", "does not apply to a precomputed kernel; set it to none")


def _ascends_below(numbers: list[int], end: int) -> bool:
    """Return whether the numbers rise strictly, and lie from 0 to `end` - 1."""
    return all(before < after for before, after in pairwise([-1, *numbers, end]))
