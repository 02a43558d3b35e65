"""The rows of many problems end to end, and their solutions in the same order."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Bools, Floats, Ints
from kernelcli.models.base import Training
from kernelcli.models.fit import Fit, Part, plain_fit
from kernelcli.solvers.qp.batch import GramMatrix
from kernelcli.solvers.qp.spans import Spans


class Samples(Struct, frozen=True):
    grams: list[GramMatrix]  # One for each problem.
    spans: Spans
    rows: Ints
    targets: Floats  # Signs for a pair of classes, values for regression, and ones without labels.
    weights: Floats

    @classmethod
    def joined(cls, several: Sequence["Samples"]) -> "Samples":
        if len(several) == 1:
            return several[0]
        grams = [gram for one in several for gram in one.grams]
        spans = Spans(np.concatenate([one.spans.sizes for one in several]))
        return cls(grams, spans, *_concatenated(several, "rows", "targets", "weights"))

    def __getitem__(self, problems: slice) -> "Samples":
        items = self.spans[problems]
        spans = Spans(self.spans.sizes[problems])
        return Samples(
            self.grams[problems], spans, self.rows[items], self.targets[items], self.weights[items]
        )

    def runs(self, most_rows: int) -> Iterator[slice]:
        """Its problems in runs of at most this many rows, or of one problem."""
        first = 0
        while first < len(self.spans):
            stop = int(self.spans.ends.searchsorted(self.spans.starts[first] + most_rows, side="right"))
            yield slice(first, max(stop, first + 1))
            first = max(stop, first + 1)


class Solved(Struct, frozen=True):
    """Machines f = bias + Σ β·K. The first two arrays run along the rows, and the rest along the problems."""

    beta: Floats
    at_bound: Bools
    bias: Floats
    rho: Floats  # A column for each group.
    parts: list[Part]

    @classmethod
    def joined(cls, several: Sequence["Solved"]) -> "Solved":
        if len(several) == 1:
            return several[0]
        beta, at_bound, bias, rho = _concatenated(several, "beta", "at_bound", "bias", "rho")
        return cls(beta, at_bound, bias, rho, [part for one in several for part in one.parts])

    def only(self, items: slice, problems: slice) -> "Solved":
        return Solved(
            self.beta[items],
            self.at_bound[items],
            self.bias[problems],
            self.rho[problems],
            self.parts[problems],
        )


def _concatenated(several: Sequence[Any], *fields: str) -> list[Any]:
    return [np.concatenate([getattr(one, field) for one in several]) for field in fields]


class Arrangement(Protocol):
    """How the rows of one fit are dealt into problems, and their solutions put together again."""

    samples: Samples

    def fit(self, solved: Solved) -> Fit: ...


class OneProblem:
    def __init__(self, training: Training) -> None:
        rows = training.rows
        has_values = training.y is not None and training.classes is None
        targets = training.y[rows] if has_values else np.ones(len(rows))
        self.samples = Samples([training.gram], Spans([len(rows)]), rows, targets, training.weights[rows])

    def fit(self, solved: Solved) -> Fit:
        used = np.flatnonzero(solved.beta)
        support = self.samples.rows[used]
        return plain_fit(
            support, solved.beta[used], solved.bias, solved.parts[0], at_bound=solved.at_bound[used]
        )
