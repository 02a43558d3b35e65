"""Scoring a chain: cells that differ only in the machine's settings, and so share their Gram matrices."""

import threading
import time
from collections.abc import Hashable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Floats, Matrix, bytes_of
from kernelcli.config import Config
from kernelcli.datasets import Dataset, Fold
from kernelcli.errors import InputError, out_of_memory
from kernelcli.experiment.preparation import prepare
from kernelcli.experiment.training import cross_validate
from kernelcli.gram.blocks import Gram, points_for
from kernelcli.gram.cache import StoredGram, exact_gram
from kernelcli.gram.factored import is_large_and_linear
from kernelcli.gram.on_device import DeviceGram
from kernelcli.gram.tiles import entry_cost
from kernelcli.kernels.points import Points
from kernelcli.metrics import Scores, pooled
from kernelcli.models.base import Training, no_progress, worst_status
from kernelcli.resources import Resources, single_threaded_blas
from kernelcli.sweep.records import Record

# Below this many multiply-adds, computing a dot product again is as quick as reading it back.
_SHARE_PRODUCTS_FROM_COST = 60


class Chain(Struct, frozen=True):
    """`rows` is a key into the sweep's data. Each record is a blank to be filled in."""

    rows: str
    folds: list[Fold]
    cells: list[tuple[Config, Record]]

    @property
    def least_memory(self) -> int:
        rows = max(len(fold.train) for fold in self.folds)
        return max(
            32 * min(config.approximation.rank, rows) ** 2
            if config.approximation
            else config.model.least_memory(rows)
            for config, _ in self.cells
        )


class _FoldState(Struct):
    training: Training
    fold: Fold
    held_out: Dataset


class Scorer:
    """Holds the rows, and what the chains of one sweep share: preprocessed folds and their dot products."""

    def __init__(self, datasets: dict[str, Dataset], memory: int) -> None:
        self.datasets = datasets
        self._room = memory // 3
        self._shared: dict[Hashable, tuple[Matrix, dict[str, Points]]] = {}
        self._lock, self._building = threading.Lock(), threading.Lock()

    def run(self, chain: Chain, resources: Resources) -> Iterator[Record]:
        """Yields each cell as it finishes. A failure is recorded, and the rest go on."""
        states = cache(partial(self._fold_states, chain, resources))

        def outcome(cell: tuple[Config, Record], share: Resources) -> Record:
            started = time.perf_counter()
            try:
                with single_threaded_blas():
                    with self._building:
                        ready = states()
                    if share.device and not chain.least_memory:
                        folds = share.map(partial(_score, cell[0]), ready)
                    else:
                        folds = [_score(cell[0], state, state.training.resources) for state in ready]
                    folds = folds or self._plainly(chain, cell[0], resources)
                scores, deviations = pooled([scores for _, scores in folds])
                found: dict[str, Any] = {"status": worst_status(status for status, _ in folds)}
                found["metrics"] = {"cv": scores.metrics, "cv_std": deviations}
            except (InputError, MemoryError) as error:
                found = {
                    "status": "failed",
                    "error": out_of_memory(error) if isinstance(error, MemoryError) else str(error),
                }
            return structs.replace(cell[1], seconds=time.perf_counter() - started, **found)

        if resources.device and not chain.least_memory:  # Every cell and fold at once, to share launches.
            yield from resources.for_batching().map(outcome, chain.cells)
        else:
            yield from (outcome(cell, resources) for cell in chain.cells)

    def _plainly(self, chain: Chain, config: Config, resources: Resources) -> list[tuple[str, Scores]]:
        results = cross_validate(config, self.datasets[chain.rows], chain.folds, resources, no_progress)
        return [(result.status, result.scores) for result in results]

    def _fold_states(self, chain: Chain, resources: Resources) -> list[_FoldState]:
        """A fold is all the rows, with weight 0 on those held out. None are kept if they would not fit."""
        rows, config = self.datasets[chain.rows], chain.cells[0][0]
        shares = all(cell.shares_gram for cell, _ in chain.cells) and not is_large_and_linear(
            config.kernel, rows.x
        )
        if (
            not shares
            or max(bytes_of(rows.x) * 9 * len(chain.folds), 3 * chain.least_memory) > resources.memory
        ):
            return []
        views = []
        for fold in chain.folds:
            prepared = prepare(config, rows.take(fold.train), resources)
            weights = np.zeros(len(rows))
            weights[fold.train] = prepared.weights
            views.append(
                ((prepared.preprocessor.fingerprint(), prepared.kernel), prepared.preprocessor, weights)
            )
        distinct = {key: preprocessor for key, preprocessor, _ in views}
        reused = len(chain.cells) > 1 or len(distinct) < len(views)
        stored = (
            reused
            and not chain.least_memory
            and len(distinct) * len(rows) ** 2 * StoredGram.BYTES_AN_ENTRY <= resources.memory // 2
        )
        solving = resources.with_memory(resources.memory // (6 if stored else 3))
        memo_bytes = resources.memory // (3 * len(views)) if len(chain.cells) > 1 else 0

        grams: dict[Any, Gram] = {}
        for (fingerprint, kernel), preprocessor in distinct.items():
            if resources.device:
                x = preprocessor.transform(rows, memory=resources.memory)
                grams[fingerprint, kernel] = DeviceGram(kernel, x, resources, len(distinct))
                continue
            key = chain.rows, fingerprint, frozenset(kernel.all_reads())
            with self._lock:
                if not (found := self._shared.get(key)):
                    x = preprocessor.transform(rows, memory=resources.memory)
                    found = self._keep(key, x, points_for(kernel, x), stored)
            x, points = found
            grams[fingerprint, kernel] = (
                StoredGram(kernel, x, solving, points) if stored else exact_gram(kernel, x, points)
            )

        def state(fold: Fold, key: Any, weights: Floats) -> _FoldState:
            training = Training(
                gram=grams[key],
                weights=weights,
                resources=solving,
                memo=None if resources.device else {},
                memo_bytes=memo_bytes,
                y=rows.y,
                classes=rows.classes,
                seed=config.seed,
            )
            return _FoldState(training, fold, rows.take(fold.held_out))

        return [state(fold, key, weights) for fold, (key, _, weights) in zip(chain.folds, views, strict=True)]

    def _keep(
        self, key: Hashable, x: Matrix, points: dict[str, Points], stored: bool
    ) -> tuple[Matrix, dict[str, Points]]:
        if 3 * bytes_of(x) <= self._room:
            self._room -= 3 * bytes_of(x)
            self._shared[key] = x, points
            products = x.shape[0] ** 2 * StoredGram.BYTES_AN_ENTRY
            if (
                stored
                and products <= self._room
                and entry_cost(points["float64"].x) >= _SHARE_PRODUCTS_FROM_COST
            ):
                self._room -= products
                for one in points.values():
                    one.keep_products()
        return x, points


def _score(config: Config, state: _FoldState, resources: Resources) -> tuple[str, Scores]:
    training, held = structs.replace(state.training, resources=resources), state.fold.held_out
    fit, gram = config.model.fit(training), training.gram
    precision = max(part.solver.precision for part in fit.parts)
    decision = fit.decide(
        len(held),
        lambda span, weights: gram.products(held, fit.support[span], weights, training.resources, precision),
    )
    scores = config.model.score(config.model.interpret(fit, gram.kernel.finite(decision)), state.held_out)
    assert scores is not None
    return fit.status, scores
