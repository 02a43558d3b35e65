"""A kernel's free parameters as one flat list for an optimiser, and the values from which they start."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from msgspec import Struct, structs

from kernelcli.kernels.algebra import Scale, Sum
from kernelcli.kernels.base import Kernel
from kernelcli.kernels.composite import Composite
from kernelcli.kernels.points import Points
from kernelcli.kernels.statistics import DataStatistics
from kernelcli.kernels.vectors.periodic import Periodic
from kernelcli.kernels.vectors.stationary import StationaryKernel
from kernelcli.system.schema import LEARN, alternatives, bounds_of, fields_of, under

# The indices into `parts` that lead from a kernel to one of the kernels inside it. () is the kernel itself.
Path = tuple[int, ...]


class Parameter(Struct, frozen=True):
    """One number that an optimiser may change: all or part of the field `key` of the part at `path`."""

    path: Path
    key: str
    # The items that it sets, if the field is a list. A category's one-hot features share one parameter.
    indices: tuple[int, ...] | None
    start: float
    # The upper limit that the field allows.
    most: float
    # Whether it is one of the per-column values of a single `learn`. A prior pulls those toward each other.
    is_pooled: bool = False
    # The first feature that it applies to, if all of its features come from one input column.
    feature: int | None = None
    # The change in its logarithm that matters about as much as a change of 1 in the logarithm of a length scale.
    step: float = 1.0


@runtime_checkable
class ChoosesStart(Protocol):
    """A kernel that derives its parameters' starting values from the training data."""

    def learning_start(self, key: str, statistics: DataStatistics, per_column: bool) -> Any:
        """Return the start of the parameter `key`: a number, or an array with a value for each column.

        `per_column` says whether the field was written as a list. Returning None asks for the usual start, which
        is the field's default if that is a positive float, and otherwise 1.
        """


def part_at(kernel: Kernel, path: Path) -> Kernel:
    return part_at(kernel.parts[path[0]], path[1:]) if path else kernel


def points_at(kernel: Kernel, path: Path, points: Points) -> Points:
    """Return the rows as the part at `path` receives them, after each enclosing kernel has selected its columns."""
    return points_at(kernel.parts[path[0]], path[1:], kernel.select_columns(points)) if path else points


def with_values(
    kernel: Kernel, parameters: Sequence[Parameter], values: Sequence[Any], path: Path = ()
) -> Kernel:
    """Return a copy of the kernel with each parameter set to its value."""
    changes: dict[str, Any] = {}
    for parameter, value in zip(parameters, values, strict=True):
        if parameter.path == path and parameter.indices is None:
            changes[parameter.key] = value
        elif parameter.path == path:
            items = changes.setdefault(parameter.key, list(getattr(kernel, parameter.key)))
            for index in parameter.indices or ():
                items[index] = value
    if isinstance(kernel, Composite):
        parts = [with_values(part, parameters, values, (*path, at)) for at, part in enumerate(kernel.parts)]
        kernel = kernel.with_parts(parts)
    fields = {key: tuple(value) if isinstance(value, list) else value for key, value in changes.items()}
    return structs.replace(kernel, **fields) if fields else kernel


def unit_power(kernel: Kernel, key: str) -> int:
    """Return the power of a column's unit that a parameter is measured in, such as 1 for a length scale.

    A kernel class lists the powers that are not 0 in a dictionary called `unit_powers`.
    """
    return getattr(kernel, "unit_powers", {}).get(key, 0)


def free_parameters(
    kernel: Kernel, statistics: DataStatistics, also_given: bool = False
) -> tuple[Kernel, list[Parameter]]:
    """Return the kernel with a starting value in place of each `learn`, and the list of its free parameters.

    With `also_given`, every positive float is free too, and starts from the value that was given.
    """
    finder = _ParameterFinder(also_given, parameters=[])
    return finder.visit(kernel, statistics, (), Counter()), finder.parameters


def with_scales_from_data(
    kernel: Kernel, parameters: Sequence[Parameter], statistics: DataStatistics
) -> Kernel:
    """Return the kernel with its gammas and length scales set from the spread of the rows.

    A single value stays a single value, and a list stays a list.
    """
    values = []
    for one in parameters:
        part = part_at(kernel, one.path)
        points = part.select_columns(points_at(kernel, one.path, statistics.points))
        power = unit_power(part, one.key)
        own = structs.replace(statistics, points=points, features=None)
        if one.indices and len(getattr(part, one.key)) == points.width:
            extent = own.variances[one.indices[0]] * points.width
        else:
            extent = own.total_variance
        values.append(float(extent) ** (power / 2) if power and extent > 0 else one.start)
    return with_values(kernel, parameters, values)


class _ParameterFinder(Struct, frozen=True):
    """Walks a kernel, fills in starting values, and collects the free parameters in `parameters`."""

    also_given: bool
    parameters: list[Parameter]

    def visit(
        self, kernel: Kernel, enclosing: DataStatistics, path: Path, siblings: Counter[Hashable]
    ) -> Kernel:
        """Return the kernel with its starting values. Its parts go first, because a factor's start depends on them.

        `siblings` counts the terms so far in the enclosing sum, by what they learn. Terms that are added compete to
        explain the same targets, and similar ones would stay equal if they started equal.
        """
        statistics = _on_own_columns(kernel, enclosing)
        earlier = 0
        if isinstance(kernel, Composite):
            is_additive = isinstance(kernel, Sum | Scale)
            before = Counter(siblings)
            parts = [
                self.visit(part, statistics, (*path, at), siblings if is_additive else Counter())
                for at, part in enumerate(kernel.parts)
            ]
            earlier = max((before[similar] for similar in siblings - before), default=0)
            kernel = kernel.with_parts(parts)
        elif kernel.learns:
            similar = _similarity_key(kernel, statistics)
            earlier = siblings[similar]
            siblings[similar] += 1
        statistics = structs.replace(statistics, similar_terms=earlier)
        values = {}
        for key, attribute, annotation in fields_of(type(kernel)):
            if kernel.can_learn(attribute):
                with under(key):
                    values[attribute] = self._start_field(kernel, attribute, annotation, statistics, path)
        return structs.replace(kernel, **values)

    def _start_field(
        self, kernel: Kernel, key: str, annotation: Any, statistics: DataStatistics, path: Path
    ) -> Any:
        """Return the starting value of one field, and record a parameter for each free number in it."""
        value = getattr(kernel, key)
        is_list = isinstance(value, tuple)
        items = value if is_list else (value,)
        is_free = [item is LEARN or (self.also_given and type(item) is float and item > 0) for item in items]
        if not any(is_free):
            return value
        limits = (bound for _, metas in alternatives(annotation) for bound in bounds_of(metas))
        most = min((bound for relation, bound in limits if relation in ("le", "lt")), default=math.inf)
        start = _start(kernel, key, statistics, is_list) if LEARN in items else value

        def record(indices: tuple[int, ...] | None, number: float, is_pooled: bool = False) -> float:
            feature = None if kernel.parts else statistics.feature_of_one_input(indices)
            step = kernel.optimiser_step(key, number, statistics) if isinstance(kernel, Periodic) else 1.0
            self.parameters.append(Parameter(path, key, indices, number, most, is_pooled, feature, step))
            return number

        if is_list:
            starts = np.broadcast_to(start, len(items)).tolist()
            return tuple(
                record((at,), starts[at] if item is LEARN else item) if is_free[at] else item
                for at, item in enumerate(items)
            )
        if np.size(start) == 1:
            return record(None, float(np.ravel(start)[0]))
        # A single `learn` has become a list, with one parameter for each input column.
        groups = statistics.groups
        for group in range(groups.max() + 1):
            indices = tuple(np.flatnonzero(groups == group).tolist())
            record(indices, float(start[indices[0]]), is_pooled=True)
        return tuple(start.tolist())


def _on_own_columns(kernel: Kernel, enclosing: DataStatistics) -> DataStatistics:
    """Narrow the enclosing kernel's statistics to the columns that this kernel reads."""
    features = None if kernel.request else enclosing.features
    if features is not None and kernel.columns is not None:
        features = features[np.array(kernel.columns) - 1]
    return structs.replace(enclosing, points=kernel.select_columns(enclosing.points), features=features)


def _similarity_key(kernel: Kernel, statistics: DataStatistics) -> Hashable:
    """Return a key that is equal for kernels that would learn the same thing from the same start."""
    decays_with_distance = isinstance(kernel, StationaryKernel) and not isinstance(kernel, Periodic)
    features = None if statistics.features is None else statistics.features.tobytes()
    if not decays_with_distance:
        return kernel.name, features
    # On several columns, the sum of absolute differences is another distance than the Euclidean one.
    return kernel.reads if statistics.points.width > 1 else "distance", features


def _start(kernel: Kernel, key: str, statistics: DataStatistics, per_column: bool) -> Any:
    """Return the start that the kernel chooses for a parameter, or else the usual start."""
    start = kernel.learning_start(key, statistics, per_column) if isinstance(kernel, ChoosesStart) else None
    if start is not None:
        return start
    default = next(field.default for field in structs.fields(kernel) if field.name == key)
    return default if isinstance(default, float) and default > 0 else 1.0
