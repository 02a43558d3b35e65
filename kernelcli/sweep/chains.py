"""Scoring a chain: cells that differ only in the machine's settings, and so share their Gram matrices."""

import time
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any

from msgspec import Struct, structs

from kernelcli.config import Config
from kernelcli.datasets import Dataset, Fold
from kernelcli.errors import InputError, gpu_errors, out_of_memory
from kernelcli.experiment.folds import CrossValidation, SharedRows
from kernelcli.experiment.memory import bytes_to_encode
from kernelcli.experiment.plan import RowBudget
from kernelcli.metrics import by_fold, pooled
from kernelcli.resources import Resources
from kernelcli.solvers.budget import worst_status
from kernelcli.sweep.records import Record

# A journal remembers the failure, so more memory alone would not bring the cell back.
RETRY_ADVICE = "with --journal, --retry then runs this cell again"

# Asked before each cell: whether to start it.
GoesOn = Callable[[], bool]


class Chain(Struct, frozen=True):
    """`rows` is a key into the sweep's data. Each record is a blank to be filled in."""

    rows: str
    folds: list[Fold]
    cells: list[tuple[Config, Record]]

    def least_memory(self, dataset: Dataset) -> int:
        rows = max(fold.n_train for fold in self.folds)
        to_fit = max(
            32 * min(config.approximation.rank, rows) ** 2
            if config.approximation
            else config.model.least_memory(rows)
            for config, _ in self.cells
        )
        return max(to_fit, bytes_to_encode(self.cells[0][0], dataset))


class Scorer:
    """Holds the rows, and what the chains of one sweep share."""

    def __init__(self, datasets: dict[str, Dataset], memory: int) -> None:
        self.datasets = datasets
        budget = RowBudget(memory)
        self._shared = {key: SharedRows(budget) for key in datasets}

    def run(self, chain: Chain, resources: Resources, goes_on: GoesOn) -> Iterator[Record]:
        """Yields each cell as it finishes. A failure is recorded, and the rest go on."""
        if not goes_on():
            return
        configs = [config for config, _ in chain.cells]
        begun = time.perf_counter()
        try:
            validation = CrossValidation(
                configs, self.datasets[chain.rows], chain.folds, resources, self._shared[chain.rows]
            )
        except (InputError, MemoryError) as error:
            yield from (structs.replace(blank, **_failure(error)) for _, blank in chain.cells)
            return
        shared_seconds = (time.perf_counter() - begun) / len(configs)

        def score(cell: tuple[Config, Record]) -> Record:
            config, blank = cell
            started = time.perf_counter()
            try:
                with gpu_errors():
                    results = validation.results(config)
                each = [result.scores for result in results]
                scores, deviations = pooled(each, is_quiet=blank.kind in ("inner", "outer"))
                outcome = {
                    "status": worst_status(result.status for result in results),
                    "metrics": {"cv": scores.metrics, "cv_std": deviations},
                    "folds": by_fold(each, deviations),
                }
            except (InputError, MemoryError) as error:
                outcome = _failure(error)
            return structs.replace(blank, seconds=shared_seconds + time.perf_counter() - started, **outcome)

        first, *others = chain.cells
        yield score(first)
        yield from map(score, takewhile(lambda _: goes_on(), others))


def refused(blank: Record, error: InputError | None) -> Record:
    """With an error, the record of a cell that is known to fail, which the ledger keeps and does not run."""
    return structs.replace(blank, **_failure(error)) if error else blank


def _failure(error: Exception) -> dict[str, Any]:
    cause = out_of_memory(error) if isinstance(error, MemoryError) else str(error)
    # A fit that is refused for its size names the flag that would allow it.
    lacks_memory = isinstance(error, MemoryError) or "--memory" in cause
    return {"status": "failed", "error": f"{cause}; {RETRY_ADVICE}" if lacks_memory else cause}
