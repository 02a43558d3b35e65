"""Permutation importance: how much worse a model scores on held-out rows when one input column is shuffled."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Bools, Floats, Ints, Matrix, is_sparse, to_dense
from kernelcli.config import Choice, Config
from kernelcli.datasets import CvSpec, Dataset, Layout, make_folds
from kernelcli.errors import InputError, warn
from kernelcli.experiment.advice import warn_of_status
from kernelcli.experiment.baseline import baseline_on, baseline_over
from kernelcli.experiment.defaults import load_data
from kernelcli.experiment.folds import fit_whole
from kernelcli.experiment.preparation import prepare
from kernelcli.experiment.shuffled_scores import Shuffle, scorer_for
from kernelcli.experiment.time_estimate import TimeEstimate
from kernelcli.metrics import LOWER_IS_BETTER, Scores
from kernelcli.models import TrainedModel
from kernelcli.resources import Resources
from kernelcli.solvers.budget import Progress, Tally, worst_status

MOST_COLUMNS = 10_000
_FEW_ROWS = 10


class Importance(Struct, frozen=True):
    column: str
    mean: float
    std: float  # Over the shuffles, and the folds.


class Importances(Struct, frozen=True, kw_only=True):
    columns: list[Importance]  # Largest first. A sparse matrix lists only the columns that these rows use.
    metric: str
    score: float  # With nothing shuffled.
    split: str
    n_rows: int
    repeats: int
    status: str
    choices: list[Choice] = []


class Shuffler:
    """Shuffles a column over all the held-out rows, and scores each fold's share of them by that fold's model.

    Within one fold a column may be constant, as whatever describes a group is. A column's one-hot features or
    words move together.
    """

    def __init__(
        self,
        rows: Dataset,
        metric: str | None,
        repeats: int,
        seed: int,
        resources: Resources,
        n_folds: int = 1,
    ) -> None:
        """`rows` are all those that will be held out."""
        if metric is None:
            raise InputError(
                "this model predicts nothing that could be scored, so no column is important to it"
            )
        self._columns = _input_columns(rows.x, rows.layout)
        self._varying = np.flatnonzero(_varies(rows.x, self._columns))
        self._pool = rows
        self._metric = metric
        self._repeats = repeats
        self._seed = seed
        self._estimate = TimeEstimate(n_folds)
        self._resources = resources
        self._falls: list[Floats] = []
        self._scores: list[float] = []
        self._statuses: list[str] = []
        self._is_scored = np.zeros(len(rows), np.bool_)
        if len(rows) < _FEW_ROWS:
            warn(f"shuffling fewer than {_FEW_ROWS} held-out rows changes little; hold more out")

    def add(self, model: TrainedModel, rows: Dataset, progress: Progress) -> None:
        """Score one model on all the held-out `rows`."""
        self.add_fold(model, np.arange(len(rows)), 0, progress)

    def add_fold(self, model: TrainedModel, places: Ints, cv_repeat: int, progress: Progress) -> None:
        """Score a fold's model on the held-out rows at these `places`."""
        scorer = scorer_for(model, self._pool, places, self._resources)
        score = self._value_of(scorer.unshuffled())
        total = len(self._varying) * self._repeats
        scores: list[float] = []

        def advance(done: int, count: int, share: float) -> None:
            share_of_fold = (done + count * share) / total
            progress(share_of_fold)
            self._estimate.advance(share_of_fold)

        self._estimate.start_shuffling()
        shuffles = self._shuffles(places, cv_repeat)
        while batch := list(islice(shuffles, scorer.batch_size)):
            advance_batch = partial(advance, len(scores), len(batch))
            scores += map(self._value_of, scorer.scores(batch, advance_batch))
            advance_batch(1.0)
        falls = np.zeros((len(self._columns), self._repeats))
        falls[self._varying] = score - np.reshape(scores, (-1, self._repeats))
        self._falls.append(-falls + 0.0 if self._metric in LOWER_IS_BETTER else falls)
        self._scores.append(score)
        self._statuses.append(model.fit.status)
        self._is_scored[places] = True

    def _shuffles(self, places: Ints, cv_repeat: int) -> Iterator[Shuffle]:
        """The folds of one cross-validation draw the same permutations, so that each value is used once."""
        random = np.random.default_rng([self._seed, cv_repeat])
        for column in self._columns[self._varying].tolist():
            order = np.arange(len(self._pool))
            for _ in range(self._repeats):
                order = order[random.permutation(len(order))]
                yield Shuffle(column, order[places])

    def _value_of(self, scores: Scores | None) -> float:
        if scores is None or (score := scores.metrics.get(self._metric)) is None:
            raise InputError(
                f"the held-out rows leave {self._metric} undefined; choose another --metric, or add rows"
            )
        return score

    def result(self, split: str) -> Importances:
        falls = np.hstack(self._falls)
        names = map(self._pool.layout.column_name, self._columns.tolist())
        columns = list(map(Importance, names, falls.mean(axis=1).tolist(), falls.std(axis=1).tolist()))
        return Importances(
            columns=sorted(columns, key=lambda one: -one.mean),
            metric=self._metric,
            score=float(np.mean(self._scores)),
            split=split,
            n_rows=int(self._is_scored.sum()),
            repeats=self._repeats,
            status=worst_status(self._statuses),
        )


def _input_columns(x: Matrix, layout: Layout) -> Ints:
    if not layout.has_features:
        raise InputError("a precomputed kernel has no input columns to shuffle")
    columns = np.unique(x.indices) if is_sparse(x) else np.arange(layout.n_inputs)
    columns = columns[columns < layout.n_inputs]
    if len(columns) > MOST_COLUMNS:
        raise InputError(
            f"the rows use {len(columns):,} columns, over the limit of {MOST_COLUMNS:,} for importance"
        )
    return columns


def _varies(x: Matrix, columns: Ints) -> Bools:
    """For each of these columns, whether it holds more than one value. A gap counts as a value."""
    x = x.tocsc() if is_sparse(x) else x
    each = (to_dense(x[:, at : at + 1]) for at in columns.tolist())
    return np.array([len(np.unique(values)) > 1 for values in each], np.bool_)


def importances_of_config(
    config: Config, repeats: int, resources: Resources, progress: Progress
) -> Importances:
    """On the test rows if there are any, and else on each fold's."""
    if not config.has_test_rows and config.model.all_metrics:
        config = structs.replace(config, cv=config.cv or CvSpec())
    config, data = load_data(config)
    metric = config.metric_for(config.model.scored_classes(data.test or data.train))
    config = structs.replace(config, metric=metric)
    config.model.check_rows(data.train)
    folds = make_folds(data.train, config.cv, config.seed) if config.cv and data.test is None else []

    def fitted(train: Dataset) -> TrainedModel:
        model = fit_whole(config, prepare(config, train, resources), resources)
        warn_of_status(model)
        return model

    if folds:
        # Forward folds never hold out the earliest rows.
        held_out = np.unique(np.concatenate([fold.held_out for fold in folds]))
        pool = data.train if len(held_out) == len(data.train) else data.train.take(held_out)
        shuffler = Shuffler(pool, metric, repeats, config.seed, resources, len(folds))
        advance = Tally(len(folds), progress).advance
        for place, fold in enumerate(folds):
            model = fitted(data.train.take(fold.train))
            shuffler.add_fold(
                model, held_out.searchsorted(fold.held_out), fold.repeat, partial(advance, place)
            )
    else:
        rows = data.test or data.train
        shuffler = Shuffler(rows, metric, repeats, config.seed, resources)
        shuffler.add(fitted(data.train), rows, progress)
    found = shuffler.result("cv" if folds else "test")
    machine = config.model
    baseline = (
        baseline_over(machine, data.train, folds)
        if data.test is None
        else baseline_on(machine, data.train, data.test)
    )
    if baseline:
        baseline.warn_unless_beaten("the model", found.metric, found.score, found.split)
    return structs.replace(found, choices=config.choices)
