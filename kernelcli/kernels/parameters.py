"""A kernel's free parameters as one flat list for an optimiser: their starts, and their slopes."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Floats
from kernelcli.kernels.base import Kernel
from kernelcli.kernels.pairs import Pairs
from kernelcli.kernels.points import Points
from kernelcli.kernels.seen import Seen
from kernelcli.schema import LEARN, alternatives, bounds_of, fields_of, under

Path = tuple[int, ...]  # The places of a part, and of the parts round it, from the outside in.


class Parameter(Struct, frozen=True):
    path: Path
    key: str
    places: tuple[int, ...] | None  # In a list of values. A category's one-hot features share one parameter.
    start: float
    most: float  # That its key allows.
    is_learned: bool  # Otherwise it was given as a number, and starts from that.
    is_pooled: bool = False  # One of a `length_scale: learn`, which a prior pulls toward the others.
    feature: int | None = None  # The first that it applies to, if they are all of one input column.
    step: float = 1.0  # In its logarithm: a change that matters about as much as for any other parameter.


class _Starting:
    def __init__(self, also_given: bool) -> None:
        self.also_given = also_given
        self.parameters: list[Parameter] = []

    def visit(self, kernel: Kernel, outside: Seen, path: Path, siblings: Counter[Hashable]) -> Kernel:
        """Its parts go first, since a factor's start depends on them."""
        seen = outside.taken(kernel.seen_points(outside.points), kernel.seen_features(outside.features))
        earlier = 0
        if kernel.parts:
            shared = siblings if kernel.adds_its_parts else None
            before = Counter(siblings)
            parts = [
                self.visit(part, seen, (*path, at), Counter() if shared is None else shared)
                for at, part in enumerate(kernel.parts)
            ]
            earlier = max((before[mark] for mark in siblings - before), default=0)
            kernel = kernel.with_parts(parts)
        elif kernel.learns:
            mark = kernel.learns_alike, None if seen.features is None else seen.features.tobytes()
            earlier = siblings[mark]
            siblings[mark] += 1
        seen = structs.replace(seen, earlier=earlier)
        values = {}
        for key, attribute, annotation in fields_of(type(kernel)):
            if attribute not in kernel.fixed_parameters:
                with under(key):
                    values[attribute] = self._started(kernel, attribute, annotation, seen, path)
        return structs.replace(kernel, **values)

    def _started(self, kernel: Kernel, key: str, annotation: Any, seen: Seen, path: Path) -> Any:
        value = getattr(kernel, key)
        items = value if isinstance(value, tuple) else (value,)
        is_free = [item is LEARN or (self.also_given and type(item) is float and item > 0) for item in items]
        if not any(is_free):
            return value
        limits = (bound for _, metas in alternatives(annotation) for bound in bounds_of(metas))
        most = min((bound for relation, bound in limits if relation in ("le", "lt")), default=math.inf)
        has_learned = any(item is LEARN for item in items)
        start = kernel.start(key, seen, per_column=isinstance(value, tuple)) if has_learned else value
        inputs = seen.inputs[:0] if seen.features is None or kernel.parts else seen.inputs[seen.features]

        def note(places: Any, number: float, is_learned: bool, is_pooled: bool = False) -> float:
            own = inputs if places is None or not len(inputs) else inputs[list(places)]
            first = places[0] if places else 0
            feature = (
                int(seen.features[first]) if seen.features is not None and len(np.unique(own)) == 1 else None
            )
            step = kernel.step(key, number, seen)
            self.parameters.append(
                Parameter(path, key, places, number, most, is_learned, is_pooled, feature, step)
            )
            return number

        if isinstance(value, tuple):
            starts = np.broadcast_to(start, len(items)).tolist()
            each = zip(items, starts, is_free, strict=True)
            return tuple(
                note((at,), number if item is LEARN else item, item is LEARN) if free else item
                for at, (item, number, free) in enumerate(each)
            )
        if np.size(start) == 1:
            return note(None, float(np.ravel(start)[0]), has_learned)
        groups = seen.groups
        for group in range(groups.max() + 1):
            places = tuple(np.flatnonzero(groups == group).tolist())
            note(places, float(start[places[0]]), True, is_pooled=True)
        return tuple(start.tolist())


def free_parameters(kernel: Kernel, seen: Seen, also_given: bool = False) -> tuple[Kernel, list[Parameter]]:
    """The kernel with a start in place of each `learn`. With `also_given`, every positive number is free too."""
    starting = _Starting(also_given)
    return starting.visit(kernel, seen, (), Counter()), starting.parameters


def at_the_datas_scale(kernel: Kernel, parameters: Sequence[Parameter], seen: Seen) -> Kernel:
    """With its given gammas and length scales at the spread of the rows, each still one value or a list."""
    values = []
    for one in parameters:
        part = part_at(kernel, one.path)
        points = part.seen_points(points_at(kernel, one.path, seen.points))
        power = part.dimension_of(one.key)
        own = seen.taken(points, None)
        is_per_column = one.places and len(getattr(part, one.key)) == points.width
        extent = (
            own.variances[one.places[0]] * points.width
            if one.places and is_per_column
            else own.total_variance
        )
        values.append(float(extent) ** (power / 2) if power and extent > 0 else one.start)
    return with_values(kernel, parameters, values)


def part_at(kernel: Kernel, path: Path) -> Kernel:
    return part_at(kernel.parts[path[0]], path[1:]) if path else kernel


def points_at(kernel: Kernel, path: Path, points: Points) -> Points:
    """What the kernels round that part hand down to it."""
    return points_at(kernel.parts[path[0]], path[1:], kernel.seen_points(points)) if path else points


def with_values(
    kernel: Kernel, parameters: Sequence[Parameter], values: Sequence[Any], path: Path = ()
) -> Kernel:
    changes: dict[str, Any] = {}
    for parameter, value in zip(parameters, values, strict=True):
        if parameter.path == path and parameter.places is None:
            changes[parameter.key] = value
        elif parameter.path == path:
            items = changes.setdefault(parameter.key, list(getattr(kernel, parameter.key)))
            for place in parameter.places or ():
                items[place] = value
    if kernel.parts:
        parts = [with_values(part, parameters, values, (*path, at)) for at, part in enumerate(kernel.parts)]
        kernel = kernel.with_parts(parts)
    fields = {key: tuple(value) if isinstance(value, list) else value for key, value in changes.items()}
    return structs.replace(kernel, **fields) if fields else kernel


class Slopes:
    """⟨weights, ∂K/∂log θ⟩ for every parameter θ, in one pass back from the whole kernel to its parts."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self._parameters = parameters
        self._keys: dict[Path, dict[str, list[int]]] = {}
        for number, parameter in enumerate(parameters):
            for depth in range(len(parameter.path)):
                self._keys.setdefault(parameter.path[:depth], {})
            self._keys.setdefault(parameter.path, {}).setdefault(parameter.key, []).append(number)

    def fixed_parts(self, kernel: Kernel, path: Path = ()) -> Iterator[Kernel]:
        """The largest that hold no parameter."""
        if path not in self._keys:
            yield kernel
            return
        for at, part in enumerate(kernel.parts):
            yield from self.fixed_parts(part, (*path, at))

    def add(self, kernel: Kernel, pairs: Pairs, weights: Floats, out: Floats, path: Path = ()) -> None:
        for key, numbers in self._keys.get(path, {}).items():
            found = np.ravel(kernel.slope(key, pairs, weights))
            for number in numbers:
                places = self._parameters[number].places
                out[number] += found.sum() if places is None else found.take(places).sum()
        for at, part in enumerate(kernel.parts):
            if (*path, at) in self._keys:
                for own_pairs, own_weights in kernel.passed_to(at, pairs, weights):
                    self.add(part, own_pairs, own_weights, out, (*path, at))
