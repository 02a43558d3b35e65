"""The planner: the only place that picks a fit's form of matrix, solver, precision, device and memory shares.

Its choices change speed and memory, and never the verdict: the certifier checks whatever they lead to.
"""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from kernelcli import backends
from kernelcli.arrays import Floats, Ints, Precision, bytes_of
from kernelcli.config import Config
from kernelcli.datasets import Dataset
from kernelcli.gram.cached import CachedGram
from kernelcli.gram.factored import FactoredGram, is_large_and_linear
from kernelcli.gram.low_rank.base import Basis
from kernelcli.gram.low_rank.streamed import StreamedFeatures
from kernelcli.gram.on_device import DeviceGram, StoredDeviceGram
from kernelcli.gram.stored import StoredGram
from kernelcli.gram.tiled import Gram
from kernelcli.models import Machine
from kernelcli.resources import Resources, block_limit
from kernelcli.solvers.linear.features import HeldFeatures
from kernelcli.solvers.linear.preconditioner import MOST_COLUMNS
from kernelcli.solvers.method import Method

Form = Literal[
    "tiled", "cached", "stored", "linear", "held_features", "streamed_features", "gpu_tiled", "gpu_stored"
]

# Sizes of a problem, in the multiply-adds of its whole matrix.
_FLOAT32_FROM_WORK = 2e8  # Below this, float32 saves less than its certificate costs.
_FLOAT32_UP_TO_ERROR = 2e-3  # Of an entry, as a share of its size. Past this, refinement seldom gains.
_CACHED_FROM_COST = 80  # In multiply-adds. A cheaper entry is computed about as fast as it is read.
_STORED_FROM_COST = 40
_STORED_UP_TO_ROWS = 2000  # For a single fit, whose kernel only Python can compute.
_STORED_FOR_PAIRS_UP_TO_ROWS = 600  # Or with more rows, if no pair has more than this.
_SHARED_CACHE_FROM_SHARE = 0.25  # Of a pair's rows, that a class's cache must hold.
_TIDY_UP_TO_ROWS = 1000
_POLISHED_UP_TO_VARIABLES = 100
_BYTES_A_VARIABLE = 400  # In all the arrays of a batch, doubled for regression.
_MOST_VARIABLES = 500_000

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
    cache_bytes_a_column: int  # For the row caches, out of the fit's memory.
    classes: Ints | None  # Each row's class, where there are several pairs. A stored matrix is ordered by it.
    shares_caches: bool  # Whether the pairs of a class use one cache in turn.
    stores_at_once: bool
    memo_memory: int  # For what each fold keeps from one setting to the next.

    def resources(self, given: Resources) -> Resources:
        return given.with_memory(self.working_memory).with_threads(self.threads)

    def build(self, tiled: Gram, resources: Resources, basis: Basis | None = None) -> Gram:
        match self.form:
            case "tiled":
                return tiled
            case "cached":
                return CachedGram(
                    tiled, self.cache_bytes_a_column, self.classes if self.shares_caches else None
                )
            case "stored":
                order = np.arange(len(tiled)) if self.classes is None else self.classes.argsort(kind="stable")
                return StoredGram(tiled, self.resources(resources), self.stores_at_once, order)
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
    rows = int(np.count_nonzero(weights))
    sizes = machine.problem_sizes(y, weights)
    largest = int(sizes.max(initial=0))
    form = (
        _approximate_form(tiled, basis, resources) if basis else _exact_form(tiled, largest, resources, reuse)
    )
    precision = _precision(form, tiled, largest)
    fits_at_once = form == "gpu_stored" and largest > 0
    threads = _GPU_THREADS if fits_at_once else resources.threads

    # With folds, a third is for their rows and a third for their memos. Stored matrices take half, of all.
    working_memory = resources.memory // (2 if form == "stored" else 1)
    if reuse.fits > 1:
        working_memory //= 3
    problems = len(sizes) * (reuse.fits if fits_at_once else reuse.folds)
    problems_at_once = max(1, min(threads, problems))
    problem_memory = working_memory // problems_at_once

    # Every class has a cache, and each thread may need a second one of a class that another is using.
    shared_bytes = working_memory // 2 // (rows + problems_at_once * largest // 2 + 1)
    shares_caches = (
        len(sizes) > 1 and shared_bytes >= _SHARED_CACHE_FROM_SHARE * largest * np.dtype(precision).itemsize
    )

    largest_block = block_limit(problem_memory)
    is_tidy = rows <= _TIDY_UP_TO_ROWS
    method = Method(
        solver=_solver(form, tiled, precision, machine.least_memory(rows), resources),
        primal_from_rows=_primal_from_rows(basis.rank if basis else tiled.x.shape[1]),
        precision=precision,
        most_variables=min(_MOST_VARIABLES, working_memory // 4 // _BYTES_A_VARIABLE),
        largest_block=largest_block,
        polished_up_to=min(_POLISHED_UP_TO_VARIABLES, largest_block) if is_tidy else 0,
        shares_among_duplicates=is_tidy
        and reuse.fits == 1,  # It changes no prediction, which is all that folds give.
        **_working_sets(form, tiled, largest),
    )
    return Plan(
        form=form,
        method=method,
        device="gpu" if resources.device else "cpu",
        threads=threads,
        fits_at_once=fits_at_once,
        working_memory=working_memory,
        cache_bytes_a_column=shared_bytes if shares_caches else problem_memory // 2 // max(largest, 1),
        classes=y if len(sizes) > 1 else None,
        shares_caches=shares_caches,
        stores_at_once=reuse.settings > 1 or len(tiled) <= _STORED_UP_TO_ROWS or len(sizes) > 1,
        memo_memory=resources.memory // (3 * reuse.folds) if reuse.settings > 1 else 0,
    )


def _exact_form(tiled: Gram, largest_problem: int, resources: Resources, reuse: Reuse) -> Form:
    """`largest_problem` is 0 for a machine that takes the whole matrix once."""
    table_bytes = 8 * reuse.matrices * len(tiled) ** 2
    if resources.device:
        return (
            "gpu_stored" if table_bytes <= _GPU_SHARE_FOR_MATRICES * resources.device.memory else "gpu_tiled"
        )
    if not largest_problem:
        return "tiled"
    if is_large_and_linear(tiled.kernel, tiled.x):
        return "linear"
    is_fused = tiled.fused is not None and backends.is_compiled()
    if table_bytes <= resources.memory // 2:
        is_reused = reuse.fits > reuse.matrices
        is_small = len(tiled) <= _STORED_UP_TO_ROWS or largest_problem <= _STORED_FOR_PAIRS_UP_TO_ROWS
        if (
            is_reused and (tiled.entry_cost >= _STORED_FROM_COST or len(tiled) <= _STORED_UP_TO_ROWS // 2)
        ) or (not is_fused and (is_reused or is_small)):
            return "stored"
    is_large = largest_problem**2 * tiled.entry_cost >= _FLOAT32_FROM_WORK
    return "cached" if tiled.entry_cost >= _CACHED_FROM_COST and (is_large or not is_fused) else "tiled"


def _approximate_form(tiled: Gram, basis: Basis, resources: Resources) -> Form:
    is_expensive = 2 * basis.evaluator.entry_cost(basis.vectors) > _HELD_FROM_COST
    pays = is_expensive or len(tiled) <= _HELD_UP_TO_ROWS_EACH * basis.rank
    fits = 8 * len(tiled) * basis.rank <= resources.memory // 3
    return "held_features" if pays and fits and not resources.device else "streamed_features"


def _is_factored(form: Form) -> bool:
    return form in ("linear", "held_features", "streamed_features")


def _solver(
    form: Form, tiled: Gram, precision: Precision, whole_bytes: int, resources: Resources
) -> Literal["batch", "smo", "primal", "gpu"]:
    if form == "gpu_stored" and _GPU_COPIES_TO_FACTOR * whole_bytes <= resources.device.memory:
        return "gpu"
    if form == "stored" or (form == "tiled" and precision == "float64" and tiled.fused is not None):
        return "batch"
    return "primal" if _is_factored(form) else "smo"


def _primal_from_rows(columns: int) -> int:
    if columns > MOST_COLUMNS:
        return _WIDE_PRIMAL_FROM_ROWS
    return max(_PRIMAL_FROM_ROWS, _PRIMAL_FROM_ROWS_EACH * columns)


def _precision(form: Form, tiled: Gram, largest_problem: int) -> Precision:
    if form not in ("tiled", "cached") or largest_problem**2 * tiled.entry_cost < _FLOAT32_FROM_WORK:
        return "float64"
    rounding = tiled.rounding("float32")
    is_worth_trying = rounding is not None and rounding.error.max() <= _FLOAT32_UP_TO_ERROR
    return "float32" if is_worth_trying else "float64"


def _working_sets(form: Form, tiled: Gram, largest_problem: int) -> dict[str, Any]:
    """Where entries are cheap, fewer and larger rounds are worth a few wasted rows."""
    if _is_factored(form):
        return {"smallest_set": 128}
    return {"smallest_set": 128, "largest_set": 1024, "one_block_up_to": 700}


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
        return pays and self._take(8 * len(tiled) ** 2)

    def _take(self, size: int) -> bool:
        if size > self._left:
            return False
        self._left -= size
        return True
