"""The planner: the only place that picks a fit's form of matrix, solver, precision, device and memory shares.

Its choices change speed and memory, and never the verdict: the certifier checks whatever they lead to.
"""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from kernelcli.arrays import Floats, Precision, bytes_of, is_sparse
from kernelcli.config import Config
from kernelcli.datasets import Dataset
from kernelcli.gram.cached import CachedGram
from kernelcli.gram.factored import FactoredGram, is_large_and_linear
from kernelcli.gram.low_rank.base import Basis
from kernelcli.gram.low_rank.streamed import StreamedFeatures
from kernelcli.gram.on_device import DeviceGram, StoredDeviceGram
from kernelcli.gram.stored import BYTES_AN_ENTRY, StoredGram
from kernelcli.gram.tiled import Gram
from kernelcli.gram.tiles import EXPENSIVE_ENTRY
from kernelcli.models import Machine
from kernelcli.resources import Resources, block_limit
from kernelcli.solvers.linear.features import HeldFeatures
from kernelcli.solvers.linear.preconditioner import MOST_COLUMNS
from kernelcli.solvers.method import Method

Form = Literal[
    "tiled", "cached", "stored", "linear", "held_features", "streamed_features", "gpu_tiled", "gpu_stored"
]

_FLOAT32_FROM_ROWS = 1001
_FLOAT32_UP_TO_ERROR = 2e-3  # Of an entry, as a share of its size. Past this, refinement seldom gains.
_TIDY_UP_TO_ROWS = 1000
_THREADED_FROM_ROWS = 300  # Smaller problems are all Python, where threads only queue.

# The primal solver needs this many rows in all, and for each column; or, without a preconditioner, the last.
_PRIMAL_FROM_ROWS = 2000
_PRIMAL_FROM_ROWS_EACH = 20
_WIDE_PRIMAL_FROM_ROWS = 10_000

# With more rows for each feature than this, building Φ costs more than the passes that it saves...
_HELD_UP_TO_ROWS_EACH = 20
_HELD_FROM_COST = 200  # ...unless a pass spends this many multiply-adds on an entry.
# Below this many multiply-adds, computing a dot product again is as quick as reading it back.
_KEEP_PRODUCTS_FROM_COST = 60
_COPIES_OF_ROWS = 3  # Scaled, centred, and in float32.

_GPU_THREADS = (
    132  # They mostly wait, so that their problems meet in one launch: one for each multiprocessor.
)
_GPU_SHARE_FOR_MATRICES = 0.75
_GPU_COPIES_TO_FACTOR = 4


class Reuse(Struct, frozen=True):
    """How cross-validation uses its matrices: each of `settings` is fitted on each fold."""

    matrices: int = 1
    folds: int = 1
    settings: int = 1

    @property
    def fits(self) -> int:
        return self.folds * self.settings


class Plan(Struct, frozen=True, kw_only=True):
    form: Form
    method: Method
    device: Literal["cpu", "gpu"]
    threads: int
    fits_at_once: bool  # Whether folds and settings should run side by side.
    working_memory: int  # For each fit.
    cache_memory: int  # For each problem's rows, out of the fit's.
    memo_memory: int  # For what each fold keeps from one setting to the next.

    def resources(self, given: Resources) -> Resources:
        return given.with_memory(self.working_memory).with_threads(self.threads)

    def build(self, tiled: Gram, resources: Resources, basis: Basis | None = None) -> Gram:
        match self.form:
            case "tiled":
                return tiled
            case "cached":
                return CachedGram(tiled, self.cache_memory)
            case "stored":
                return StoredGram(tiled, self.resources(resources))
            case "gpu_tiled":
                return DeviceGram(tiled)
            case "gpu_stored":
                return StoredDeviceGram(tiled, resources)
            case "linear":
                return FactoredGram(tiled, HeldFeatures(tiled.points["float64"].x))
        assert basis is not None
        streamed = StreamedFeatures.of(basis, tiled.x, resources)
        if self.form == "streamed_features":
            return FactoredGram(tiled, streamed)
        return FactoredGram(tiled, HeldFeatures(tiled.kernel.finite(streamed.held())))


def plan_fit(
    machine: Machine,
    tiled: Gram,
    y: Any,
    weights: Floats,
    resources: Resources,
    basis: Basis | None = None,
    reuse: Reuse | None = None,
) -> Plan:
    """`basis` is that of an approximation. Rows of weight 0 are in the matrix, but in no problem."""
    reuse = reuse or Reuse()
    rows = int((weights > 0).sum())
    sizes = machine.problem_sizes(y, weights)
    form = (
        _approximate_form(tiled, basis, resources)
        if basis
        else _exact_form(tiled, bool(sizes), resources, reuse)
    )

    threads = resources.threads
    if form == "gpu_stored" and sizes:
        threads = _GPU_THREADS
    elif len(sizes) > 1 and max(sizes) < _THREADED_FROM_ROWS and not resources.device:
        threads = 1
    fits_at_once = form == "gpu_stored" and bool(sizes)

    # With folds, a third is for their rows and a third for their memos. Stored matrices take half, of all.
    working_memory = resources.memory
    if reuse.fits > 1:
        working_memory //= 6 if form == "stored" else 3
    problems_at_once = max(1, min(threads, len(sizes) * (reuse.fits if fits_at_once else 1)))
    problem_memory = working_memory // problems_at_once

    columns = basis.rank if basis else tiled.x.shape[1]
    method = Method(
        solver=_solver(form, machine.least_memory(rows), resources),
        primal_from_rows=_primal_from_rows(columns),
        precision=_precision(form, tiled, max(sizes, default=0)),
        largest_block=block_limit(problem_memory),
        tidy=rows <= _TIDY_UP_TO_ROWS,
        **_working_sets(form, tiled),
    )
    return Plan(
        form=form,
        method=method,
        device="gpu" if resources.device else "cpu",
        threads=threads,
        fits_at_once=fits_at_once,
        working_memory=working_memory,
        cache_memory=problem_memory // 2,
        memo_memory=resources.memory // (3 * reuse.folds) if reuse.settings > 1 else 0,
    )


def _exact_form(tiled: Gram, reads_rows: bool, resources: Resources, reuse: Reuse) -> Form:
    """`reads_rows` is false for a machine that takes the whole matrix once."""
    entries = reuse.matrices * len(tiled) ** 2
    if resources.device:
        fits = 8 * entries <= _GPU_SHARE_FOR_MATRICES * resources.device.memory
        return "gpu_stored" if fits else "gpu_tiled"
    if not reads_rows:
        return "tiled"
    if is_large_and_linear(tiled.kernel, tiled.x):
        return "linear"
    if reuse.fits > reuse.matrices and BYTES_AN_ENTRY * entries <= resources.memory // 2:
        return "stored"
    return "cached" if tiled.entry_cost >= EXPENSIVE_ENTRY else "tiled"


def _approximate_form(tiled: Gram, basis: Basis, resources: Resources) -> Form:
    is_expensive = 2 * basis.evaluator.entry_cost(basis.vectors) > _HELD_FROM_COST
    pays = is_expensive or len(tiled) <= _HELD_UP_TO_ROWS_EACH * basis.rank
    fits = 8 * len(tiled) * basis.rank <= resources.memory // 3
    return "held_features" if pays and fits and not resources.device else "streamed_features"


def _is_factored(form: Form) -> bool:
    return form in ("linear", "held_features", "streamed_features")


def _solver(form: Form, whole_bytes: int, resources: Resources) -> Literal["smo", "primal", "gpu"]:
    if form == "gpu_stored" and _GPU_COPIES_TO_FACTOR * whole_bytes <= resources.device.memory:
        return "gpu"
    return "primal" if _is_factored(form) else "smo"


def _primal_from_rows(columns: int) -> int:
    if columns > MOST_COLUMNS:
        return _WIDE_PRIMAL_FROM_ROWS
    return max(_PRIMAL_FROM_ROWS, _PRIMAL_FROM_ROWS_EACH * columns)


def _precision(form: Form, tiled: Gram, largest_problem: int) -> Precision:
    if form not in ("tiled", "cached", "stored") or largest_problem < _FLOAT32_FROM_ROWS:
        return "float64"
    rounding = tiled.rounding("float32")
    is_worth_trying = rounding is not None and rounding.error.max() <= _FLOAT32_UP_TO_ERROR
    return "float32" if is_worth_trying else "float64"


def _working_sets(form: Form, tiled: Gram) -> dict[str, Any]:
    """Where entries are cheap, fewer and larger rounds are worth a few wasted rows."""
    if _is_factored(form):
        return {"smallest_sets": (128, 128), "one_block_up_to": 0}
    one_block = min(1400, int(1e4 / tiled.entry_cost**0.5))
    if tiled.entry_cost < EXPENSIVE_ENTRY:
        return {"smallest_sets": (256, 512), "one_block_up_to": one_block}
    # Wide sparse rows are nearly orthogonal, so most become support vectors and the whole is needed anyway.
    is_text = is_sparse(tiled.points["float64"].x)
    return {"smallest_sets": (128, 128), "one_block_up_to": 2500 if is_text else one_block}


def may_share_matrices(configs: Sequence[Config], rows: Dataset, folds: int, resources: Resources) -> bool:
    """Whether every fold's matrix can span all the rows, and all be at hand together."""
    if not all(config.shares_gram for config in configs) or is_large_and_linear(configs[0].kernel, rows.x):
        return False
    whole_bytes = max(config.model.least_memory(len(rows)) for config in configs)
    return max(_COPIES_OF_ROWS * bytes_of(rows.x) * folds, whole_bytes) <= resources.memory // 3


class RowBudget:
    """The memory for preprocessed rows, and their dot products, that several kernels share."""

    def __init__(self, memory: int) -> None:
        self._left = memory // 3

    def admits_rows(self, tiled: Gram) -> bool:
        return self._take(_COPIES_OF_ROWS * bytes_of(tiled.x))

    def admits_products(self, tiled: Gram, plan: Plan) -> bool:
        pays = plan.form == "stored" and tiled.entry_cost >= _KEEP_PRODUCTS_FROM_COST
        return pays and self._take(BYTES_AN_ENTRY * len(tiled) ** 2)

    def _take(self, size: int) -> bool:
        if size > self._left:
            return False
        self._left -= size
        return True
