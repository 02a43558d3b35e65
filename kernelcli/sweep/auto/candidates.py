"""The kernels that suit a table's columns, and the ways in which one can grow."""

import json
from collections.abc import Iterator
from itertools import product

import numpy as np
from msgspec import Struct

from kernelcli.arrays import is_sparse
from kernelcli.datasets import Dataset
from kernelcli.datasets.columns.times import has_time_name
from kernelcli.datasets.dataset import Feature
from kernelcli.experiment.learning import MOST_ROWS, Learning
from kernelcli.experiment.preparation import Prepared
from kernelcli.kernels.vectors.periods import periods_of
from kernelcli.objects.column import Heading
from kernelcli.objects.request import SUITED, on_column

MOST_SCALED_COLUMNS = 300  # With more, a scale for each has too few rows to go by.
_MOST_TERMS = 5
_SINGLED_OUT = 3


Terms = tuple[str, ...]  # A sum, whose weights are learned.


def expression_of(terms: Terms) -> str:
    return terms[0] if len(terms) == 1 else " + ".join(f"learn * {term}" for term in terms)


def scaled(name: str, more_keys: str = "") -> str:
    return f"{name}(length_scale=learn{more_keys})"


_SCALED = [scaled(name) for name in ("laplacian", "matern", "rbf")]


def _columns(name: str) -> str:
    return f"columns=[{json.dumps(name, ensure_ascii=False)}]"


class Candidates(Struct, frozen=True):
    numeric: list[str]  # The columns of numbers and dates.
    n_vector_inputs: int
    is_narrow: bool  # Dense, and with few enough columns for each to have a scale.
    objects: list[list[str]]  # For each such column, the kernels that suit it.
    periods: dict[str, int]  # For each column of times, the peaks of its spectrum.

    @classmethod
    def of(cls, prepared: Prepared) -> "Candidates":
        rows = prepared.dataset
        layout = rows.layout
        n_inputs = prepared.preprocessor.n_inputs
        is_narrow = 0 < n_inputs <= MOST_SCALED_COLUMNS and (not is_sparse(prepared.x) or not layout.features)
        kinds = {feature.name: feature.kind for feature in layout.features}
        numeric = [name for name in layout.columns if kinds.get(name, "number") in ("number", "date")]
        objects = [
            _of_object(heading, rows, at, layout.n_inputs > 1) for at, heading in layout.objects.items()
        ]
        times = _time_columns(rows) if len(numeric) > 1 else [layout.columns.index(name) for name in numeric]
        periods = {layout.column_name(at): count for at in times if (count := _count_periods(rows, at))}
        return cls(numeric, n_inputs, is_narrow, objects, periods)

    def plain(self) -> list[str]:
        """With no value to learn. The search gives gamma a grid."""
        vectors = (
            ["rbf", "linear", *(["laplacian"] if self.is_narrow else [])] if self.n_vector_inputs else []
        )
        return [
            *(kernels[0] for kernels in self.objects),
            *vectors,
            *(one for kernels in self.objects for one in kernels[1:]),
        ]

    def seeds(self, favourites: list[str]) -> Iterator[Terms]:
        """Where learning starts. `favourites` has the best plain kernel of each column of objects."""
        for name in self.periods:
            # A trend alone would follow the wiggles and then forecast nothing, so it needs a rough term beside it.
            own = self._only(name)
            others = (scaled("matern"),) if own else ()
            for rough in (
                f"matern(nu=0.5, length_scale=learn{own})",
                f"rational_quadratic(length_scale=learn, alpha=learn{own})",
            ):
                yield (*others, scaled("rbf", own), self._periodic(name), rough)
        vectors = _SCALED if self.is_narrow else []
        if favourites and self.n_vector_inputs:
            yield from ((*favourites, kernel) for kernel in vectors[:2] or ["rbf(gamma=learn)"])
        elif len(favourites) > 1:
            yield tuple(favourites)
        if not self.periods or self.n_vector_inputs > 1:
            yield from ((kernel,) for kernel in vectors)
        if len(self.objects) == 1 and not self.n_vector_inputs:
            yield (favourites[0], next(one for one in self.objects[0] if one != favourites[0]))

    def grown(self, terms: Terms, learning: Learning, favourites: list[str]) -> Iterator[Terms]:
        """Sums with one more term, and products with one more factor; the likeliest gains first."""
        added = [
            self._periodic(name)
            for name, count in self.periods.items()
            if terms.count(self._periodic(name)) < count
        ]
        others = list(favourites)
        if self.is_narrow and len(self.numeric) > 1:
            relevant = (one.name for one in learning.by_relevance if one.name in self.numeric)
            singled = [scaled("laplacian", self._only(name)) for name in relevant][:_SINGLED_OUT]
            others += [scaled("laplacian"), scaled("matern"), "linear", *singled]
        added += [term for term in others if term not in terms]
        yield from ((*terms, term) for term in added if len(terms) < _MOST_TERMS)

        factors = {self._periodic(name): scaled("rbf", self._only(name)) for name in self.periods}
        if self.n_vector_inputs:
            factors |= dict.fromkeys(favourites, "rbf(gamma=learn)")
        if self.is_narrow and len(self.numeric) > 1:
            factors |= dict.fromkeys(_SCALED, "poly(degree=1, gamma=learn, coef0=1)")
        for (at, term), (known, factor) in product(enumerate(terms), factors.items()):
            if term == known:
                yield (*terms[:at], f"{term} * {factor}", *terms[at + 1 :])

    def _only(self, name: str) -> str:
        return f", {_columns(name)}" if self.n_vector_inputs > 1 else ""

    def _periodic(self, name: str) -> str:
        return f"periodic(period=learn, length_scale=learn{self._only(name)})"


def _of_object(heading: Heading, rows: Dataset, at: int, has_others: bool) -> list[str]:
    templates = list(SUITED[heading.kind])
    if heading.kind == "sequence" and len(set(map(len, rows.objects[at].strings))) == 1:
        templates.insert(1, "normalize(weighted_degree({}))")
    return [on_column(template, heading.name if has_others else None) for template in templates]


def _time_columns(rows: Dataset) -> list[int]:
    """The inputs that hold dates, that are named as times, or that the rows are put in order by."""

    def is_time(at: int, feature: Feature) -> bool:
        is_order = rows.times is not None and np.array_equal(rows.x[:, at], rows.times)
        return feature.kind == "date" or (
            feature.kind == "number" and (is_order or has_time_name(feature.name))
        )

    features = [] if is_sparse(rows.x) else rows.layout.features
    return [at for at, feature in enumerate(features) if is_time(at, feature)]


def _count_periods(rows: Dataset, column: int) -> int:
    if rows.y is None or is_sparse(rows.x):
        return 0
    known = np.flatnonzero(np.isfinite(rows.x[:, column]))
    known = np.random.default_rng(0).permutation(known)[:MOST_ROWS]
    y = rows.y[known, None]
    targets = y if rows.classes is None else 1.0 * (y == np.arange(len(rows.classes)))
    return len(periods_of(rows.x[known, column], targets - targets.mean(axis=0)))
