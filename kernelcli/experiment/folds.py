"""Cross-validation, for `train` and `sweep` alike.

Preprocessing and words such as `gamma: scale` are fitted inside each fold, so nothing leaks. Where memory allows,
a fold is all the rows with weight 0 on those held out, so that folds and settings can share a Gram matrix.
"""

import threading
from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Floats, Ints, Precision
from kernelcli.config import Config
from kernelcli.datasets import Dataset, Fold, Preprocessor
from kernelcli.errors import warn
from kernelcli.experiment.fitting import fit_model, training_for
from kernelcli.experiment.plan import Plan, Reuse, RowBudget, may_share_matrices, plan_fit
from kernelcli.experiment.preparation import prepare
from kernelcli.gram.pairing import Pairing
from kernelcli.gram.tiled import Gram
from kernelcli.kernels import Kernel
from kernelcli.kernels.points import Points
from kernelcli.metrics import Scores
from kernelcli.models.base import Training
from kernelcli.models.outputs import Predictions
from kernelcli.models.prediction import decide
from kernelcli.resources import Resources, single_threaded_blas
from kernelcli.solvers.budget import Progress, Tally, no_progress


class FoldResult(Struct, frozen=True):
    fold: Fold
    status: str
    predictions: Predictions
    scores: Scores


class SharedRows:
    """Preprocessed forms of one data set, and their dot products, kept for the other kernels that read them."""

    def __init__(self, budget: RowBudget) -> None:
        self._budget = budget
        self._kept: dict[Hashable, Gram] = {}
        self._lock = threading.Lock()

    def gram(self, rows: Dataset, preprocessor: Preprocessor, kernel: Kernel, memory: int) -> Gram:
        key = preprocessor.fingerprint(), frozenset(kernel.all_reads())
        with self._lock:
            if (kept := self._kept.get(key)) is not None:
                return Gram(kernel, kept.x, kept.points)
            tiled = Gram(kernel, preprocessor.transform(rows, memory=memory))
            if self._budget.admits_rows(tiled):
                self._kept[key] = Gram(kernel, tiled.x, tiled.points)
            return tiled

    def keep_products(self, tiled: Gram, plan: Plan) -> None:
        with self._lock:
            is_kept = any(kept.points is tiled.points for kept in self._kept.values())
            if (
                is_kept
                and not tiled.points["float64"].keeps_products
                and self._budget.admits_products(tiled, plan)
            ):
                tiled.points["float32"].keep_products()
                tiled.points["float64"].keep_products()


class _View(Struct, frozen=True):
    """What one fold makes of the rows. Folds with equal keys have the same Gram matrix."""

    key: Hashable
    preprocessor: Preprocessor
    kernel: Kernel
    weights: Floats


class CrossValidation:
    """The folds of some configs that differ only in their machines."""

    def __init__(
        self,
        configs: Sequence[Config],
        rows: Dataset,
        folds: list[Fold],
        resources: Resources,
        shared: SharedRows | None = None,
    ) -> None:
        """`shared` lasts over a sweep's kernels."""
        self.rows = rows
        self.folds = folds
        self.resources = resources
        self.fits_at_once = False
        self._trainings: list[Training] = []  # None are kept when each fit stands alone.
        if len(configs) * len(folds) > 1 and may_share_matrices(configs, rows, len(folds), resources):
            self._share_matrices(configs, shared)

    def _share_matrices(self, configs: Sequence[Config], shared: SharedRows | None) -> None:
        rows = self.rows
        views = [self._view(configs[0], fold) for fold in self.folds]
        distinct = {view.key: view for view in views}
        reuse = Reuse(matrices=len(distinct), folds=len(views), settings=len(configs))
        if reuse.fits == reuse.matrices and not shared and not self.resources.device:
            return  # Nothing is used twice.
        heaviest = max((config.model for config in configs), key=lambda model: model.least_memory(len(rows)))
        source = shared or SharedRows(RowBudget(0))
        planned = {}
        for key, view in distinct.items():
            tiled = source.gram(rows, view.preprocessor, view.kernel, self.resources.memory)
            plan = plan_fit(heaviest, tiled, rows.y, view.weights, self.resources, reuse=reuse)
            source.keep_products(tiled, plan)
            planned[key] = plan, plan.build(tiled, self.resources)
            self.fits_at_once = plan.fits_at_once
        for view in views:
            plan, gram = planned[view.key]
            training = training_for(configs[0], rows, view.weights, plan, gram, self.resources)
            self._trainings.append(structs.replace(training, memo={}, memo_bytes=plan.memo_memory))

    def _view(self, config: Config, fold: Fold) -> _View:
        prepared = prepare(config, self.rows.take(fold.train), self.resources)
        weights = np.zeros(len(self.rows))
        weights[fold.train] = prepared.weights
        key = prepared.preprocessor.fingerprint(), prepared.kernel
        return _View(key, prepared.preprocessor, prepared.kernel, weights)

    @property
    def side_by_side(self) -> Resources:
        """For running several settings: one at a time, unless the plan wants their problems to meet on a GPU."""
        return self._trainings[0].resources if self.fits_at_once else self.resources.with_threads(1)

    def results(
        self, config: Config, share: Resources | None = None, progress: Progress = no_progress
    ) -> list[FoldResult]:
        """`share` is this setting's part of `side_by_side`."""
        advance = Tally(len(self.folds), progress).advance

        def one(place: int, resources: Resources) -> FoldResult:
            fold = self.folds[place]
            held_out = self.rows.take(fold.held_out)
            if self._trainings:
                training = self._trainings[place]
                if self.fits_at_once:  # They finish in any order, so none is a start for the next.
                    training = structs.replace(training, resources=resources, memo={})
                training = structs.replace(training, progress=partial(advance, place))
                status, predictions = _on_shared_matrix(config, training, fold.held_out)
            else:
                prepared = prepare(config, self.rows.take(fold.train), self.resources)
                model = fit_model(config, prepared, self.resources, progress=partial(advance, place))
                status, predictions = model.fit.status, model.predict(held_out, self.resources)
            advance(place, 1.0)
            scores = config.model.score(predictions, held_out)
            assert scores is not None
            return FoldResult(fold, status, predictions, scores)

        with single_threaded_blas():
            return (share or self.side_by_side).map(one, range(len(self.folds)))


def _on_shared_matrix(config: Config, training: Training, held_out: Ints) -> tuple[str, Predictions]:
    fit = config.model.fit(training)
    gram = training.gram

    def targets(precision: Precision, rows: Ints | None) -> Points:
        return gram.points[precision][held_out if rows is None else held_out[rows]]

    sources = {precision: points[fit.support] for precision, points in gram.points.items()}
    decision = decide(
        config.model, fit, Pairing(gram.kernel, sources, targets, len(held_out)), training.resources
    )
    return fit.status, config.model.interpret(fit, gram.kernel.finite(decision))


def cross_validate(
    config: Config, rows: Dataset, folds: list[Fold], resources: Resources, progress: Progress = no_progress
) -> list[FoldResult]:
    """For one config, with a warning of any fold that did not converge."""
    results = CrossValidation([config], rows, folds, resources).results(config, progress=progress)
    if unfinished := [result.status for result in results if result.status != "converged"]:
        warn(
            f"{len(unfinished)} of {len(folds)} folds did not converge: {', '.join(sorted(set(unfinished)))}"
        )
    return results
