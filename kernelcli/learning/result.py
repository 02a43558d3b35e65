"""The result of learning, as reports and the kernel search read it."""

import math

from msgspec import Struct, structs

from kernelcli.kernels import Kernel
from kernelcli.models import LearnsHyperparameters, Model
from kernelcli.system.arrays import Floats, Ints


class Learned(Struct, frozen=True, kw_only=True):
    """One learned value, as reports show it."""

    name: str
    value: float  # It is in the data's own units if it applies to one column.
    parameter: str
    relevance: float | None = None  # A column's share of the scaled distance, or a term's of the variance.
    column: str | None = None  # The column that it is the length scale of, if it has a relevance.
    on_bound: bool = False
    moved: bool = True


class Learning(Struct, frozen=True, kw_only=True):
    """The result of learning: the kernel with its learned values, and figures about the optimisation."""

    objective: str  # `loo` or `likelihood`.
    kernel: Kernel
    learned: list[Learned]
    # If a column has a scale in several terms, each column's share of what the fitted function depends on.
    effects: dict[str, float]
    idle_terms: list[str]  # The terms that have learned values inside them, but a negligible factor.
    amplitude: float
    noise: float
    penalty: float  # The `lambda` of ridge regression that amounts to this amplitude and noise.
    log_likelihood: float
    gain: float  # The objective, less its value for a model that predicts one answer for every row.
    rows: Ints  # The rows that it learned from.
    residuals: Floats  # Their errors when they are left out, in the units of a regression target.
    n_parameters: int
    steps: int
    has_converged: bool  # Whether the optimiser ended where the objective is flat.

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    @property
    def evidence(self) -> float:
        """The `gain`, less Schwarz's (BIC) complexity penalty.

        Each per-column length scale adds only 0.5 to the penalty, since the prior holds it near the others.
        """
        pooled = sum(one.relevance is not None and one.parameter != "factor" for one in self.learned)
        return self.gain - (self.n_parameters - pooled) * math.log(self.n_rows) / 2 - pooled / 2

    @property
    def by_relevance(self) -> list[Learned]:
        """The learned values in order: the terms of a sum and then the columns, each by relevance, then the rest."""
        return sorted(self.learned, key=_order)

    @property
    def by_column(self) -> list[tuple[str, float]]:
        """Each column that has a length scale, with its one relevance or else its effect, highest first."""
        shares = self.effects or {
            one.column: one.relevance or 0 for one in self.learned if one.column is not None
        }
        return sorted(shares.items(), key=lambda item: -item[1])

    @property
    def merged_by_column(self) -> list[tuple[Learned, list[float]]]:
        """The entries of `by_relevance`, each with its values. A column's scales in several terms are one entry."""
        totals = dict(self.effects)
        entries = []
        for one in self.by_relevance:
            if one.column is None or not self.effects:
                entries.append((one, [one.value]))
            elif one.column in totals:
                same = [other for other in self.learned if other.column == one.column]
                merged = structs.replace(one, name=one.column, relevance=totals.pop(one.column))
                entries.append((merged, [other.value for other in same]))
        return sorted(entries, key=lambda entry: _order(entry[0]))

    def applied_to(self, model: Model) -> Model:
        """Return the model with the learned noise and amplitude, or penalty, if it has such settings."""
        if not isinstance(model, LearnsHyperparameters):
            return structs.replace(model, lambda_=self.penalty) if model.learns else model
        amplitude = self.amplitude if model.amplitude is not None else None
        return structs.replace(model, noise=self.noise, amplitude=amplitude, optimize=False)


def _order(one: Learned) -> tuple[bool, bool, float]:
    return one.relevance is None, one.parameter != "factor", -(one.relevance or 0)
