"""Naming the learned values for a report, and measuring how much each column or term matters."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cache

import numpy as np

from kernelcli.datasets import Preprocessor
from kernelcli.kernels import Kernel, Pairs
from kernelcli.kernels.algebra import Scale, Sum
from kernelcli.kernels.parameters import Parameter, Path, part_at, points_at, unit_power
from kernelcli.kernels.points import Points
from kernelcli.kernels.vectors.stationary import StationaryKernel
from kernelcli.learning.result import Learned
from kernelcli.learning.starts import outer_factors
from kernelcli.system.arrays import Floats

_ROWS_FOR_VARIANCE = 300


def feature_variance(kernel: Kernel, points: Points) -> float:
    """Return the variance of the rows in feature space, from a sample. A constant term adds nothing to it."""
    some = points[np.arange(0, len(points), math.ceil(len(points) / _ROWS_FOR_VARIANCE))]
    with np.errstate(all="ignore"):
        matrix = kernel.evaluate(Pairs(some, some))
    return max(float(matrix.diagonal().mean() - matrix.mean()), 0.0)


def describe_values(
    kernel: Kernel,
    parameters: list[Parameter],
    values: list[float],
    points: Points,
    preprocessor: Preprocessor,
) -> Iterator[Learned]:
    """Yield each parameter's name, its value in the data's own units, and its relevance if it has one.

    A parameter is named by its column where that is unambiguous, and otherwise by its term too.
    """
    terms = _term_names(kernel, [one.path for one in parameters], preprocessor)
    has_one_set = len({(one.path, one.key) for one in parameters if one.indices}) == 1
    contributions = _contributions(kernel, parameters, values, points)
    # Relevance is a share within a family: all the factors, or the length scales of one part of the kernel.
    totals: Counter[object] = Counter()
    families = [one.key if one.key == "factor" else (one.path, one.key) for one in parameters]
    for family, weight in zip(families, contributions, strict=True):
        totals[family] += weight or 0  # type: ignore[assignment]
    outermost = outer_factors(kernel) if isinstance(kernel, Sum) and totals["factor"] else set()
    term_shares = {
        one.path[:1]: (weight or 0) / totals["factor"]
        for one, weight in zip(parameters, contributions, strict=True)
        if (one.path, one.key) in outermost
    }
    for one, value, weight, family in zip(parameters, values, contributions, families, strict=True):
        column, unit = (None, 1.0) if one.feature is None else preprocessor.input_of(one.feature)
        if one.key == "factor":
            name = terms[one.path]
        elif one.indices and has_one_set and column is not None:
            name = column
        else:
            name = f"{terms[one.path]}: {one.key}" if one.path else one.key
            if one.indices:
                name += f" of {column}" if column is not None else f" {one.indices[0] + 1}"
        in_units = value * unit ** unit_power(part_at(kernel, one.path), one.key)
        term_share = 1.0 if one.key == "factor" else term_shares.get(one.path[:1], 1.0)
        relevance = term_share * weight / totals[family] if weight is not None and totals[family] else None
        scaled_column = column if one.is_pooled and relevance is not None else None
        yield Learned(name=name, value=in_units, parameter=one.key, relevance=relevance, column=scaled_column)


def _contributions(
    kernel: Kernel, parameters: list[Parameter], values: list[float], points: Points
) -> list[float | None]:
    """Return the amount that each parameter's relevance is computed from, or None if it has no relevance.

    A factor's amount is the variance of its term. A length scale's is what its features add to the mean distance.
    """

    @cache
    def distances(path: Path) -> Floats:
        part = part_at(kernel, path)
        assert isinstance(part, StationaryKernel)
        return part.column_distances(part.select_columns(points_at(kernel, path, points)))

    def weight(one: Parameter, value: float) -> float | None:
        part = part_at(kernel, one.path)
        if one.key == "factor" and isinstance(part, Scale):
            return feature_variance(part, points_at(kernel, one.path, points))
        if not one.is_pooled or not one.indices:
            return None
        if isinstance(part, StationaryKernel):
            return float(distances(one.path).take(one.indices).sum())
        return (one.start / value) ** 2  # A plugin's kernel may have no distance.

    return list(map(weight, parameters, values))


def _term_names(kernel: Kernel, paths: list[Path], preprocessor: Preprocessor) -> dict[Path, str]:
    """Return a name for the term at each path: its expression without numbers. Equal names are numbered."""

    def text(part: Kernel) -> str:
        if isinstance(part, Scale):
            return text(part.kernel)
        own = list(map(text, part.parts))
        if part.columns and not part.parts:
            columns = (
                one if isinstance(one, str) else preprocessor.input_of(one - 1)[0] for one in part.columns
            )
            own = list(dict.fromkeys(columns))[:3]
        return f"{part.name}({', '.join(own)})" if own else part.name

    def term_of(path: Path) -> Path:
        """Return the path of the kernel inside any factors, since a factor and its kernel are one term."""
        return term_of((*path, 0)) if isinstance(part_at(kernel, path), Scale) else path

    names = {term: text(part_at(kernel, term)) for term in sorted(map(term_of, paths))}
    counts = Counter(names.values())
    numbers: Counter[str] = Counter()
    for term, name in names.items():
        numbers[name] += 1
        names[term] = f"{name} {numbers[name]}" if counts[name] > 1 else name
    return {path: names[term_of(path)] for path in paths}
