"""What every machine is: settings that turn a Gram matrix and targets into coefficients."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Bools, Floats, Ints, Matrix
from kernelcli.datasets import Dataset, Task
from kernelcli.gram.tiled import Gram
from kernelcli.kernels import Kernel
from kernelcli.metrics import Scores, score_classes, score_values
from kernelcli.resources import Resources
from kernelcli.schema import Variant
from kernelcli.solvers.budget import Progress, Status, no_progress, worst_status
from kernelcli.solvers.linear.features import Features
from kernelcli.solvers.method import Method
from kernelcli.solvers.qp.problem import SymmetricMatrix

if TYPE_CHECKING:
    from kernelcli.models.trained import Model

KINDS: dict[str, type["Machine"]] = {}


class Training(Struct, frozen=True, kw_only=True):
    """What a machine learns from. Rows of weight 0 take no part, so a fold is just a set of weights."""

    gram: Gram
    method: Method = Method()
    y: Any  # Class codes, values, or None.
    classes: list[str] | None
    weights: Floats
    resources: Resources
    seed: int = 0
    verify: bool = False
    progress: Progress = no_progress
    # Lasts over the fits of one sweep on these same rows: warm starts, factorisations.
    memo: dict[Any, Any] | None = None
    memo_bytes: int = 0

    @property
    def rows(self) -> Ints:
        return np.flatnonzero(self.weights)

    def matrix(self, rows: Ints, resources: Resources | None = None) -> SymmetricMatrix:
        return self.gram.matrix(rows, resources or self.resources, self.method.precision)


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
    extras: dict[str, Floats] = {}  # Whatever else the machine needs to predict.
    facts: dict[str, Any] = {}  # For the report.
    kernel: Kernel | None = None  # Where it is not the kernel that the fit was given.
    scratch: dict[str, Any] = {}  # Costly things that can be made again, and so are not saved.

    @property
    def status(self) -> Status:
        return worst_status(part.solver.status for part in self.parts)

    def blocks(self) -> list[tuple[slice, Ints]]:
        ends = self.block_ends.tolist()
        return [
            (slice(*span), outputs)
            for *span, outputs in zip([0, *ends], ends, self.block_outputs, strict=False)
        ]

    def by_output(self) -> Floats:
        """The coefficients with a column for each output."""
        spread = np.zeros((len(self.support), len(self.bias)))
        for span, outputs in self.blocks():
            spread[span, outputs] = self.coefficients[span]
        return spread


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


class Predictions(Struct, frozen=True, kw_only=True):
    values: Any  # Class codes, or numbers.
    decision: Floats
    scores: Floats | None = None  # A column a class; higher is likelier.
    probabilities: Floats | None = None
    std: Floats | None = None


class Machine(Variant, frozen=True, kw_only=True):
    """To add a machine, subclass this with a `name`, fields for its settings, `fit` and `interpret`."""

    title: ClassVar[str]
    # Whether a coefficient is y·α with α ≥ 0, so that reports show α.
    sign_is_label: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            KINDS[cls.name] = cls

    @classmethod
    def kinds(cls) -> Mapping[str, type["Machine"]]:
        return KINDS

    @classmethod
    def expand(cls, tree: Any) -> Any:
        if isinstance(tree, Mapping) and tree.get("type") is None:
            return {**tree, "type": "svc"}
        return super().expand(tree)

    @property
    def data_task(self) -> Task:
        raise NotImplementedError

    def metrics(self, n_classes: int) -> tuple[str, ...]:
        """The metrics that it can be scored by, the usual one first. A quantity has 0 classes."""
        raise NotImplementedError

    def check_kernel(self, kernel: Kernel) -> None:
        """Refuse a kernel that it cannot work with."""

    def check_rows(self, rows: Dataset) -> None:
        """Refuse settings that these training rows rule out."""

    def problem_sizes(self, y: Any, weights: Floats) -> list[int]:
        """The rows in each quadratic program that a fit solves; none for a machine that solves otherwise."""
        return []

    def least_memory(self, rows: int) -> int:
        """The bytes that an exact fit cannot do without."""
        return 0

    @property
    def changes_kernel(self) -> bool:
        return False

    def output_classes(self, classes: list[str] | None) -> list[str] | None:
        """The labels that it predicts, given those of the training rows."""
        return classes

    def score(self, predictions: Predictions, rows: Dataset) -> Scores | None:
        if rows.y is None:
            return None
        if rows.classes is None:
            return score_values(rows.y, predictions.values)
        found = predictions
        return score_classes(rows.y, rows.classes, found.values, found.scores, found.probabilities)

    def tuned(self, training: Training) -> "tuple[Machine, Kernel, SolverReport] | None":
        """For a machine that `changes_kernel`: the settings to approximate with, fitted on a sample."""
        return None

    def deviation(self, model: "Model", x: Matrix, resources: Resources) -> Floats | None:
        """The standard deviation of its predictions for preprocessed rows, if it has one."""
        return None

    def fit(self, training: Training) -> Fit:
        raise NotImplementedError

    def fit_features(self, training: Training, phi: Features) -> Fit:
        """On a Gram matrix that is ΦΦᵀ; the result's coefficients are w, on the columns of Φ.

        This default suits any machine that reaches the matrix only through blocks and products.
        """
        dual = self.fit(training)
        w = np.zeros((phi.shape[1], len(dual.bias)))
        for span, outputs in dual.blocks():
            w[:, outputs] += phi.take(dual.support[span]).transposed_times(dual.coefficients[span])
        facts = {"n_support_vectors": len(dual.support), "n_at_bound": int(dual.at_bound.sum())} | dual.facts
        fit = weight_fit(
            w, dual.bias, dual.parts[0], n_classes=dual.n_classes, extras=dual.extras, facts=facts
        )
        return structs.replace(fit, parts=dual.parts)

    def accepts(self, fit: Fit) -> bool:
        """Whether a fit read from a file has the shape that `interpret` needs."""
        raise NotImplementedError

    @property
    def labels_by_sign(self) -> bool:
        """Whether its labels depend only on which side of a threshold each decision value lies."""
        return False

    def has_clear_label(self, fit: Fit, decision: Floats, error: Floats) -> Bools:
        """If `labels_by_sign`: the rows whose label no error up to this bound could change."""
        raise NotImplementedError

    def interpret(self, fit: Fit, decision: Floats) -> Predictions:
        raise NotImplementedError
