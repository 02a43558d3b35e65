"""What a machine finds: coefficients on some rows, a report from each solver, and details of its own."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import msgspec
import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Bools, Floats, Ints
from kernelcli.gram.tiles import Blocks
from kernelcli.kernels import Kernel
from kernelcli.models.rule import Rule
from kernelcli.solvers.budget import Status, worst_status


class SolverReport(Struct, kw_only=True):
    status: Status = "converged"
    iterations: int = 0
    objective: float | None = None
    kkt_violation: float | None = None
    duality_gap: float | None = None
    precision: str = "float64"


class Part(Struct, kw_only=True):
    """One optimisation: the whole fit, or one pair of classes."""

    solver: SolverReport
    classes: tuple[int, int] | None = None
    n_support_vectors: int = 0
    n_at_bound: int | None = None
    margin: float | None = None


class Details(Struct, frozen=True, kw_only=True):
    """What one kind of machine finds beside its coefficients. Each kind has a subclass.

    Arrays are what it needs to predict. The other fields are figures, which reports show under their names.
    """

    @classmethod
    def of(cls, arrays: Mapping[str, Floats], figures: Mapping[str, Any]) -> Self:
        return msgspec.convert({**figures, **arrays}, cls, strict=False)

    def arrays(self) -> dict[str, Floats]:
        return {name: value for name, value in structs.asdict(self).items() if isinstance(value, np.ndarray)}

    def figures(self) -> dict[str, Any]:
        """Without those that are still at their defaults, which do not apply."""
        values = zip(structs.fields(self), structs.astuple(self), strict=True)
        return {
            field.name: value
            for field, value in values
            if value is not field.default and not isinstance(value, np.ndarray)
        }

    def on_vectors(self, convert: Callable[[Floats], Floats]) -> Self:
        """For an approximation: `convert` takes an array with a row a feature to one with a row a vector."""
        return self


class Fit(Struct, frozen=True, kw_only=True):
    """Decision values f(x) = bias + Σ coefficientᵢ·K(xᵢ, x), one for each output.

    Support rows come in blocks, and a block's coefficients feed only its own outputs. With many classes a
    block is a class and its outputs are the pairs that it is in, so each kernel value is computed once.
    """

    support: Ints
    coefficients: Floats
    block_ends: Ints
    block_outputs: Ints
    bias: Floats
    at_bound: Bools
    n_classes: int = 0
    parts: list[Part]
    details: Details = Details()
    kernel: Kernel | None = None  # Where it is not the kernel that the fit was given.
    rule: Rule = Rule()

    @property
    def status(self) -> Status:
        return worst_status(part.solver.status for part in self.parts)

    @property
    def blocks(self) -> Blocks:
        return Blocks(self.coefficients, self.block_ends, self.block_outputs)

    def by_output(self, chosen: Ints | None = None) -> Floats:
        """The coefficients with a column for each output. With many classes that is large, so choose few rows."""
        chosen = np.arange(len(self.support)) if chosen is None else chosen
        spread = np.zeros((len(chosen), len(self.bias)))
        outputs = self.block_outputs[self.block_ends.searchsorted(chosen, side="right")]
        np.put_along_axis(spread, outputs, self.coefficients[chosen], axis=1)
        return spread

    def of_output(self, output: int) -> Floats:
        """Every support row's coefficient in one output."""
        found = np.zeros(len(self.support))
        for span, outputs in self.blocks.each():
            found[span] = self.coefficients[span][:, outputs == output].sum(axis=1)
        return found


def plain_fit(support: Ints, coefficients: Floats, bias: Any, part: Part, **fields: Any) -> Fit:
    """A fit whose rows all feed every output."""
    coefficients = np.ascontiguousarray(coefficients[:, None] if coefficients.ndim == 1 else coefficients)
    fields.setdefault("at_bound", np.zeros(len(support), np.bool_))
    return Fit(
        support=support,
        coefficients=coefficients,
        block_ends=np.array([len(support)]),
        block_outputs=np.arange(coefficients.shape[1])[None, :],
        bias=np.atleast_1d(np.asarray(bias, np.float64)),
        parts=[part],
        **fields,
    )


def weight_fit(w: Floats, bias: Any, part: Part, **fields: Any) -> Fit:
    return plain_fit(np.arange(len(w)), w, bias, part, **fields)
