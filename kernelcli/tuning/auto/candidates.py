"""The kernels that suit a table's columns, and the larger kernels that can be built from one."""

import json
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from kernelcli.config.learning import LIKELIHOOD_ROWS
from kernelcli.datasets import Dataset
from kernelcli.datasets.columns.times import has_time_name
from kernelcli.datasets.dataset import Feature
from kernelcli.datasets.fingerprints import fingerprint_kernels
from kernelcli.datasets.spec import Scale
from kernelcli.experiment.preparation import Prepared
from kernelcli.kernels.vectors.periods import periods_of
from kernelcli.objects.request import on_column
from kernelcli.system.arrays import is_sparse

MOST_SCALED_COLUMNS = 300  # With more columns, there are too few rows to learn a scale for each.
_MOST_TERMS = 5
# The kernels with one width or none, each with the form in which it is learned.
SIMPLE_KERNELS = {"rbf": "rbf(gamma=learn)", "linear": "learn * linear"}

Terms = tuple[str, ...]  # The terms of a sum, whose weights are learned.


class Candidate(Struct, frozen=True):
    """A kernel to try, with the preprocessing of its columns and its target."""

    terms: Terms
    scale: Scale
    logs_target: bool = False

    @property
    def expression(self) -> str:
        terms = self.terms
        return terms[0] if len(terms) == 1 else " + ".join(f"learn * {term}" for term in terms)

    @property
    def is_periodic(self) -> bool:
        return any(term.startswith("periodic(") for term in self.terms)


def scaled(name: str, more_keys: str = "") -> str:
    """Return the expression for a kernel that learns a length scale for each column."""
    return f"{name}(length_scale=learn{more_keys})"


_ROUGH, _SMOOTH = scaled("laplacian"), scaled("rbf")


def _columns(name: str) -> str:
    return f"columns=[{json.dumps(name, ensure_ascii=False)}]"


class Candidates(Struct, frozen=True):
    """What the search needs to know about a table in order to propose kernels for it."""

    n_vector_inputs: int
    is_narrow: bool  # Whether it is dense, with few enough columns for each to have a scale.
    objects: list[list[str]]  # For each column of objects, the kernels that suit it.
    periods: dict[str, int]  # For each column of times, the number of peaks in its spectrum.

    @classmethod
    def of(cls, prepared: Prepared) -> "Candidates":
        rows = prepared.dataset
        layout = rows.layout
        n_inputs = prepared.preprocessor.n_inputs
        is_narrow = 0 < n_inputs <= MOST_SCALED_COLUMNS and (not is_sparse(prepared.x) or not layout.features)
        kinds = {feature.name: feature.kind for feature in layout.features}
        numeric = [name for name in layout.columns if kinds.get(name, "number") in ("number", "date")]
        objects = [
            [
                on_column(template, heading.name if layout.n_inputs > 1 else None)
                for template in rows.objects[at].candidate_kernels()
            ]
            for at, heading in layout.objects.items()
        ]
        objects += [[kernel] for kernel in fingerprint_kernels(layout)]
        times = _time_columns(rows) if len(numeric) > 1 else [layout.columns.index(name) for name in numeric]
        periods = {layout.column_name(at): count for at in times if (count := _count_periods(rows, at))}
        return cls(n_inputs, is_narrow, objects, periods)

    @property
    def has_sums(self) -> bool:
        """Whether there are several kinds of column, whose weights in a sum can be learned."""
        return len(self.objects) + bool(self.n_vector_inputs) > 1

    def plain(self, scales: list[Scale]) -> list[Candidate]:
        """Return the kernels that learn nothing, in the order to try them. `rbf` is tried with each scaling."""
        kernels = [
            *(kernels[0] for kernels in self.objects),
            *(SIMPLE_KERNELS if self.n_vector_inputs else []),
            *(one for kernels in self.objects for one in kernels[1:]),
        ]
        others = [Candidate(("rbf",), scale) for scale in scales[1:] if self.n_vector_inputs > 1]
        return [Candidate((kernel,), scales[0]) for kernel in kernels] + others

    def families(self, object_kernels: list[str]) -> Iterator[list[Terms]]:
        """Yield lists of kernels to start learning from, the strongest first. Each list leads to one finalist.

        `object_kernels` has the best plain kernel for each column of objects.
        """
        if self.periods:
            yield [start for name in self.periods for start in self._with_period(name)]
        if self.has_sums:
            vectors = [_ROUGH if self.is_narrow else SIMPLE_KERNELS["rbf"]] if self.n_vector_inputs else []
            yield [(*object_kernels, *vectors), *([(_ROUGH,)] if self.is_narrow else [])]
        elif self.objects:
            [kernels] = self.objects
            yield from (
                [(*object_kernels, one)] for one in [one for one in kernels if one not in object_kernels][:1]
            )
        elif self.is_narrow:
            yield [(_ROUGH,)]

    def _with_period(self, name: str) -> Iterator[Terms]:
        own = self._only(name)
        others = (scaled("matern"),) if own else ()
        # A trend alone would follow the wiggles and then forecast nothing, so it needs a rough term beside it.
        for rough in (
            f"matern(nu=0.5, length_scale=learn{own})",
            f"rational_quadratic(length_scale=learn, alpha=learn{own})",
        ):
            yield (*others, scaled("rbf", own), self._periodic(name), rough)

    def grown(self, terms: Terms, object_kernels: list[str]) -> list[Terms]:
        """Return the larger kernels that are worth trying after this one, the most promising first."""
        if terms == (_ROUGH,):
            return [(_ROUGH, _SMOOTH)]
        sums, factors = [], {}
        if any(term.startswith("periodic(") for term in terms):
            for name, count in self.periods.items():
                periodic = self._periodic(name)
                sums += [periodic] if terms.count(periodic) < count else []
                factors[periodic] = scaled("rbf", self._only(name))  # It lets the cycle's shape drift.
            sums += [kernel for kernel in object_kernels if kernel not in terms]
        elif self.n_vector_inputs:
            sums += [_SMOOTH] if _ROUGH in terms and _SMOOTH not in terms else []
            factors = dict.fromkeys(object_kernels, SIMPLE_KERNELS["rbf"])
        return [(*terms, term) for term in sums if len(terms) < _MOST_TERMS] + [
            (*terms[:at], f"{term} * {factors[term]}", *terms[at + 1 :])
            for at, term in enumerate(terms)
            if term in factors
        ]

    def _only(self, name: str) -> str:
        """Return the argument that restricts a kernel to one column, or nothing if there is no other column."""
        return f", {_columns(name)}" if self.n_vector_inputs > 1 else ""

    def _periodic(self, name: str) -> str:
        return f"periodic(period=learn, length_scale=learn{self._only(name)})"


def _time_columns(rows: Dataset) -> list[int]:
    """Return the inputs that hold dates, that are named as times, or that the rows are ordered by."""

    def is_time(at: int, feature: Feature) -> bool:
        is_order = rows.times is not None and np.array_equal(rows.x[:, at], rows.times)
        return feature.kind == "date" or (
            feature.kind == "number" and (is_order or has_time_name(feature.name))
        )

    features = [] if is_sparse(rows.x) else rows.layout.features
    return [at for at, feature in enumerate(features) if is_time(at, feature)]


def _count_periods(rows: Dataset, column: int) -> int:
    """Return the number of periods with which the target varies along this column."""
    if rows.y is None or is_sparse(rows.x):
        return 0
    known = np.flatnonzero(np.isfinite(rows.x[:, column]))
    known = np.random.default_rng(0).permutation(known)[:LIKELIHOOD_ROWS]
    y = rows.y[known, None]
    targets = y if rows.classes is None else 1.0 * (y == np.arange(len(rows.classes)))
    return len(periods_of(rows.x[known, column], targets - targets.mean(axis=0)))
